"""Runs an element on NumPy arrays, through gst-launch-1.0."""

import signal
import subprocess
import time

import numpy as np


class Refused(Exception):
    """With what gst-launch-1.0 printed."""


def launch(folder, *words, option="-q"):
    command, deadline = ["gst-launch-1.0", option, *words], time.monotonic() + 100
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as run:
        is_interrupted = False
        while True:
            try:
                output, errors = run.communicate(timeout=2)
                break
            except subprocess.TimeoutExpired as so_far:
                if time.monotonic() > deadline:
                    run.kill()
                    raise
                # gst-launch-1.0 prints an error that comes before its main loop runs, and then waits on.
                if b"want to preroll" in (so_far.stderr or b"") and not is_interrupted:
                    run.send_signal(signal.SIGINT)
                    is_interrupted = True
    assert "panicked" not in errors, errors
    if run.returncode or is_interrupted:
        raise Refused(errors)
    return output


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
