"""Runs an element on NumPy arrays, through gst-launch-1.0."""

import subprocess

import numpy as np


class Refused(Exception):
    """With what gst-launch-1.0 printed."""


def launch(folder, *words, option="-q"):
    run = subprocess.run(
        ["gst-launch-1.0", option, *words], cwd=folder, capture_output=True, text=True, timeout=100
    )
    assert "panicked" not in run.stderr, run.stderr
    if run.returncode:
        raise Refused(run.stderr)
    return run.stdout


def through(folder, array, parser, *element, blocksize=4096):
    """`parser` gives the raw bytes their caps, and may be empty."""
    array.tofile(folder / "in.raw")
    source = ["filesrc", "location=in.raw", f"blocksize={blocksize}", "!"]
    source += [*parser.split(), "!"] if parser else []
    launch(folder, *source, *element, "!", "filesink", "location=out.raw")
    return np.fromfile(folder / "out.raw", array.dtype).reshape(array.shape)


def video(folder, frame, *element):
    """Grey of 8 or 16 bits, or RGB. Rows must be a multiple of four bytes."""
    name = "rgb" if frame.ndim == 3 else {1: "gray8", 2: "gray16-le"}[frame.itemsize]
    parser = f"rawvideoparse format={name} width={frame.shape[1]} height={frame.shape[0]}"
    return through(folder, frame, parser, *element)
