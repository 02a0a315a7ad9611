"""Arrays of noise, and pipelines that take and give arrays."""

import numpy as np
from launch import launch

TYPES = {
    "u8": "u1",
    "s16": "i2",
    "u32": "u4",
    "f32": "f4",
    "f64": "f8",
    "cf32": "c8",
    "cf64": "c16",
}
WINDOWS = {"hann": np.hanning, "hamming": np.hamming, "blackman": np.blackman}


def noise(shape, dtype, seed=1):
    re, im = np.random.default_rng(seed).uniform(-100, 100, (2, *shape))
    kind = np.dtype(dtype).kind
    return {"c": re + 1j * im, "u": abs(re)}.get(kind, re).astype(dtype)


def transform(folder, array, dtype, *words):
    array.tofile(folder / "in.raw")
    launch(folder, "filesrc", "location=in.raw", "!", *words, "!", "filesink", "location=out.raw")
    return np.fromfile(folder / "out.raw", dtype)


def lengths(sides):
    return ",".join(map(str, sides))


def assert_close(got, wanted):
    assert got.size == wanted.size
    bound = 1e-12 if got.real.itemsize == 8 else 5e-6
    assert np.abs(got.ravel() - wanted.ravel()).max() <= bound * np.abs(wanted).max()
