"""Runs the kernels for cameras on NumPy arrays."""

import numpy as np
from conftest import ROOT
from launch import launch


def mosaic_of(rgb, order):
    sites = np.reshape(["rgb".index(site) for site in order], (2, 2))
    y, x = np.indices(rgb.shape[-3:-1])
    return rgb[..., y, x, sites[y % 2, x % 2]]


def run(folder, name, frames, format_name, *properties, dtype="u1"):
    """`frames` are by frame, row and column. The result is by frame and sample."""
    frames.tofile(folder / "in.raw")
    media = "x-bayer" if format_name.islower() else "x-raw"
    caps = f"video/{media},format={format_name},width={frames.shape[2]},height={frames.shape[1]}"
    source = f"filesrc location=in.raw blocksize={frames[0].nbytes} ! {caps},framerate=30/1 !"
    kernel = ["cudakernel", f"location={ROOT}/examples/kernels/{name}.cu", *properties]
    launch(folder, *source.split(), *kernel, "!", "filesink", "location=out.raw")
    return np.fromfile(folder / "out.raw", dtype).reshape(len(frames), -1)
