"""examples/kernels/ against NumPy, each with `location` alone."""

import re
import subprocess
import sys

import numpy as np
import pytest
from conftest import HAS_GPU, ROOT, needs
from launch import launch
from PIL import Image
from scipy import ndimage

PHOTO = np.asarray(Image.open(ROOT / "tests/pictures/coffee.png").convert("RGB"))[60:240, 140:460]
GREY = PHOTO[..., 1]
FRAMES = "rawvideoparse format=gray8 width=320 height=180"


def settings(name):
    return [f"location={ROOT}/examples/kernels/{name}.cu"]


def run(folder, frames, parser, name, *more, dtype="u1", option="-q"):
    frames.tofile(folder / "in.raw")
    source = f"filesrc location=in.raw blocksize={frames.nbytes if frames.ndim < 3 else GREY.size} ! {parser} ! cudakernel".split()
    printed = launch(
        folder, *source, *settings(name), *more, "!", "filesink", "location=out.raw", option=option
    )
    return np.fromfile(folder / "out.raw", dtype), printed


def test_letterbox(tmp_path):
    red, green, blue = np.moveaxis(PHOTO / 255, 2, 0)
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    chroma = np.dstack([(blue - luma) / 1.8556, (red - luma) / 1.5748])[::2, ::2]
    luma, chroma = np.round(16 + 219 * luma), np.round(128 + 224 * chroma)
    frame = np.concatenate([luma.ravel(), chroma.ravel()]).astype(np.uint8)
    caps = "video/x-raw,format=NV12,width=320,height=180,colorimetry=bt709,framerate=1/1"
    tensor, _ = run(tmp_path, frame, caps, "letterbox", dtype="f4")

    planes = [(luma - 16) / 219, *np.moveaxis((chroma.repeat(2, 0).repeat(2, 1) - 128) / 224, 2, 0)]
    y, u, v = (ndimage.zoom(plane, 2, order=1, mode="nearest", grid_mode=True) for plane in planes)
    rgb = np.clip([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u], 0, 1)
    padded = np.pad(rgb, [(0, 0), (140, 140), (0, 0)], constant_values=114 / 255)
    wanted = (padded.T - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert np.abs(tensor.reshape(3, 640, 640) - wanted.T).max() < 1e-4


@pytest.mark.parametrize("order", ["rggb", "gbrg"])
def test_debayer(tmp_path, order):
    sites = np.tile(np.reshape(["rgb".index(site) for site in order], (2, 2)), (90, 160))
    mosaic = np.take_along_axis(PHOTO, sites[..., None], 2)[..., 0]
    caps = f"video/x-bayer,format={order},width=320,height=180,framerate=1/1"
    rgb, _ = run(tmp_path, mosaic, caps, "debayer")
    tent, cross = (
        np.outer([1, 2, 1], [1, 2, 1]) / 4,
        np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4,
    )
    planes = [
        ndimage.convolve(mosaic * (sites == c) * 1.0, weights, mode="mirror")
        for c, weights in enumerate([tent, cross, tent])
    ]
    assert np.array_equal(rgb.reshape(180, 320, 3), np.floor(np.dstack(planes) + 0.5))


def test_measure(tmp_path):
    frames = np.stack([GREY, ndimage.gaussian_filter(GREY, 2)])
    output, printed = run(tmp_path, frames, FRAMES, "measure", option="-m")
    messages = re.findall(
        r"cudakernel-results.*histogram=\(uint\)<(.*)>, focus=\(double\)([^;]*)", printed
    )
    assert np.array_equal(output, frames.ravel()) and len(messages) == 2
    for frame, (histogram, focus) in zip(frames, messages, strict=True):
        assert np.array_equal(
            np.array(histogram.split(","), int), np.bincount(frame.ravel(), minlength=256)
        )
        assert float(focus) == pytest.approx(
            np.mean(ndimage.laplace(frame * 1.0, mode="nearest") ** 2), rel=1e-4
        )


def test_background(tmp_path):
    frames = np.stack([GREY] * 6)
    for index in range(1, 6):
        frames[index, 40:60, 30 * index : 30 * index + 20] ^= 128
    output = run(tmp_path, frames, FRAMES, "background")[0].reshape(frames.shape)
    assert not output[0].any()
    for index in range(1, 6):
        mean = np.average(frames[:index], 0, 0.95 ** np.arange(index)[::-1])
        assert np.array_equal(
            output[index], np.where(abs(frames[index] - mean) > 20, frames[index], 0)
        )


def test_blur(tmp_path):
    weights = np.array([1, 4, 6, 4, 1]) / 16
    wanted = ndimage.convolve(GREY * 1.0, np.outer(weights, weights), mode="nearest")
    assert np.abs(run(tmp_path, GREY, FRAMES, "blur")[0] - wanted.ravel()).max() <= 0.5


def test_difference(tmp_path):
    PHOTO[..., 0].tofile(tmp_path / "a.raw")
    PHOTO[..., 2].tofile(tmp_path / "b.raw")
    cameras = " ".join(f"filesrc location={name}.raw ! {FRAMES} ! mux." for name in "ab").split()
    launch(
        tmp_path,
        "cudakernelmux",
        "name=mux",
        *settings("difference"),
        "!",
        "filesink",
        "location=out.raw",
        *cameras,
    )
    wanted = abs(PHOTO[..., 0].astype(int) - PHOTO[..., 2])
    assert np.array_equal(np.fromfile(tmp_path / "out.raw", "u1"), wanted.ravel())


KEEPS_TENSORS = """
import torch, cupy, to_torch
wrap = [lambda frame: torch.as_tensor(frame, device="cuda"), cupy.asarray]
numbered = to_torch.PIPELINE.replace("255-v", "rintf(30*t)").replace("1280", "1270")
kept = [wrap[index % 2](frame) for index, frame in enumerate(to_torch.frames(numbered))]
assert len(kept) == 30 and all((tensor[..., :3] == index).all() for index, tensor in enumerate(kept))
frame = next(to_torch.frames(numbered))
assert wrap[0](frame).data_ptr() == frame.map.data
to_torch.main()
"""


@pytest.mark.skipif(not HAS_GPU, reason="needs a real GPU")
@needs("torch")
@needs("cupy")
def test_a_tensor_is_the_buffer_and_keeps_it():
    printed = subprocess.check_output(
        [sys.executable, "-c", KEEPS_TENSORS], cwd=ROOT / "examples", timeout=200
    )
    assert printed.count(b"(720, 1280, 4)") == 30
