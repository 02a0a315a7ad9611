"""cudafft against NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from arrays import TYPES, WINDOWS, assert_close, lengths, noise, transform
from conftest import HAS_GPU, ROOT
from launch import Refused, launch


@pytest.mark.parametrize(
    "name, shape, size, window, shift",
    [
        ("f32", [1024], [1024], None, False),
        ("f32", [97], [131], "hann", True),
        ("u8", [6, 10], [7, 11], "hamming", True),
        ("s16", [3, 1, 5], [4, 1, 8], "blackman", False),
        ("u32", [1], [1], "hann", False),
        ("f64", [5, 4, 2], [5, 4, 2], None, True),
        ("cf32", [9, 8], [9, 8], "hann", True),
        ("cf64", [4, 6, 3], [5, 6, 16], "blackman", True),
    ],
)
def test_forward(tmp_path, backend, name, shape, size, window, shift):
    arrays, axes = noise([5, *shape], TYPES[name]), list(range(1, len(shape) + 1))
    weighted = arrays.astype(complex if name[0] == "c" else float)
    for axis in axes if window else []:
        weighted *= np.expand_dims(
            WINDOWS[window](shape[axis - 1]), list(range(1, len(shape) - axis + 1))
        )
    wanted = (np.fft.fftn if name[0] == "c" else np.fft.rfftn)(weighted, size, axes)
    turned = axes if name[0] == "c" else axes[:-1]
    if shift and turned:
        wanted = np.fft.fftshift(wanted, turned)
    words = [f"sample-format={name}", f"shape={lengths(shape)}", f"size={lengths(size)}"]
    words += [f"window={window or 'none'}", f"shift={shift}"]
    dtype = "c16" if name in ("u32", "f64", "cf64") else "c8"
    assert_close(transform(tmp_path, arrays, dtype, "cudafft", backend, *words), wanted)


@pytest.mark.parametrize("name", ["f32", "f64"])
def test_magnitude_power_and_decibels(tmp_path, backend, name):
    arrays = noise([3, 60], TYPES[name]) * np.array([[1], [1e-9], [0]], TYPES[name])
    power = abs(np.fft.rfft(arrays.astype(float))) ** 2
    decibels = 10 * np.log10(np.maximum(power, 1e-30))
    for output, wanted in [("magnitude", power**0.5), ("power", power), ("decibels", decibels)]:
        words = ["cudafft", backend, f"sample-format={name}", "shape=60", f"output={output}"]
        assert_close(transform(tmp_path, arrays, TYPES[name], *words), wanted)


def test_the_inverse_follows_the_caps_and_undoes_a_shift(tmp_path, backend):
    pairs = noise([4, 5, 6, 2], "i2")
    there = ["cudafft", backend, "sample-format=cs16", "shape=5,6", "shift=true"]
    back = ["cudafft", backend, "direction=inverse", "shift=true"]
    assert_close(transform(tmp_path, pairs, "c8", *there, "!", *back), pairs @ [1, 1j])
    real = noise([2, 12], "f4")
    words = ["cudafft", backend, "shape=12", "size=15", "direction=inverse"]
    assert_close(transform(tmp_path, real, "c8", *words), np.fft.ifft(real, 15))


def test_windows_from_files(tmp_path, backend):
    arrays, window = noise([2, 4, 6], "c16"), noise([4, 6], "c16", 2)
    window.tofile(tmp_path / "raw")
    np.save(tmp_path / "complex.npy", np.asfortranarray(window))
    np.save(tmp_path / "real.npy", window.real.astype(">i4"))
    np.save(tmp_path / "turned.npy", window.T)
    words = ["cudafft", backend, "sample-format=cf64", "shape=4,6"]
    for name, weights in [
        ("raw", window),
        ("complex.npy", window),
        ("real.npy", window.real.astype(int)),
    ]:
        got = transform(tmp_path, arrays, "c16", *words, f"window-location={name}")
        assert_close(got, np.fft.fft2(arrays * weights))
    with pytest.raises(Refused, match=r"shape \[6, 4\], but the arrays have \[4, 6\]"):
        transform(tmp_path, arrays, "c16", *words, "window-location=turned.npy")


def test_each_channel_of_audio(tmp_path, backend):
    sound = noise([3000, 2], "i2")
    padded = np.pad(sound, [(0, 72), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, 256, axis=0)[::128]
    parser = "rawaudioparse pcm-format=s16le num-channels=2 sample-rate=8000 !".split()
    got = transform(
        tmp_path, sound, "c8", *parser, "cudafft", backend, "shape=256", "hop=128", "window=hann"
    )
    assert_close(got, np.fft.rfft(windows * np.hanning(256)))


@pytest.mark.skipif(not HAS_GPU, reason="needs a real GPU")
@pytest.mark.parametrize(
    "name, shape", [("cf64", [1 << 27]), ("cf32", [1000003]), ("cf32", [512, 512, 512])]
)
def test_the_largest_sizes(tmp_path, name, shape):
    """A single 1 among zeros becomes a wave."""
    points = int(np.prod(shape))
    if points == 1 << 27 and os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 30e9:
        pytest.skip("needs a machine with 32 GB")
    np.eye(1, 2, 1, TYPES[name]).tofile(tmp_path / "in.raw")
    words = [
        f"sample-format={name}",
        f"shape={lengths([1] * (len(shape) - 1) + [2])}",
        f"size={lengths(shape)}",
    ]
    launch(
        tmp_path,
        "filesrc",
        "location=in.raw",
        "!",
        "cudafft",
        "backend=cuda",
        *words,
        "!",
        "filesink",
        "location=out.raw",
    )
    spectrum, bins = np.memmap(tmp_path / "out.raw", TYPES[name], "r"), np.arange(0, points, 997)
    assert spectrum.size == points
    assert_close(spectrum[bins], np.exp(-2j * np.pi * (bins % shape[-1]) / shape[-1]))
    (tmp_path / "out.raw").unlink()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_worker_equals_numpy(tmp_path, method):
    name = 'w \\ ! fakesink name="ü".npy'
    window, cubes = (
        noise([8, 6, 4], "f8"),
        {tmp_path / f"{n}": noise([2, 8, 6, 4], "c16", n) for n in range(5)},
    )
    np.save(tmp_path / name, window)
    for path, cube in cubes.items():
        cube.tofile(path)
    words = [
        "--start-method",
        method,
        "--shape=8,6,4",
        "--size=8,6,16",
        "--window",
        tmp_path / name,
    ]
    command = [sys.executable, ROOT / "examples/fft_workers.py", *words, *cubes]
    subprocess.run(command, check=True, timeout=120)
    for path, cube in cubes.items():
        assert_close(
            np.fromfile(f"{path}.spectrum", "c16"),
            np.fft.fftn(cube * window, [8, 6, 16], [1, 2, 3]),
        )


@pytest.mark.parametrize("name, shape", [("f32", [255]), ("f64", [1031]), ("f32", [3, 2205])])
def test_no_array_leaks_into_the_next(tmp_path, backend, name, shape):
    arrays = noise([6, *shape], TYPES[name])
    arrays[0].flat[7], arrays[3] = np.nan, 0
    words = ["cudafft", backend, f"sample-format={name}", f"shape={lengths(shape)}"]
    got = transform(tmp_path, arrays, TYPES[f"c{name}"], *words).reshape(6, -1)
    assert np.isnan(got[0]).all() and not got[3].any()
    assert_close(got[1:].ravel(), np.fft.rfftn(arrays[1:], axes=range(1, arrays.ndim)))


@pytest.mark.parametrize("name, powers", [("cf32", range(-37, 38)), ("cf64", range(-307, 308))])
def test_magnitudes_hold_wherever_the_type_does(tmp_path, backend, name, powers):
    bins = np.array([(0.6 + 0.8j) * 10.0**power for power in powers], TYPES[name])
    words = ["cudafft", backend, f"sample-format={name}", "shape=1"]
    got = transform(tmp_path, bins, bins.real.dtype, *words, "output=magnitude")
    assert np.abs(got / np.abs(bins.astype("c16")) - 1).max() <= 4 * np.finfo(got.dtype).eps
    got = transform(tmp_path, bins, bins.real.dtype, *words, "output=decibels")
    assert np.abs(got - np.maximum(20 * np.array(powers), -300)).max() < 1e-3
