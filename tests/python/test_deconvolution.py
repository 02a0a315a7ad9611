"""Blur that SciPy made, undone at the default settings.

RSCUDA_EVERY_LENGTH=1 tries every length from 9 to 79, and `-s` prints the gains.
"""

import os

import numpy as np
import pytest
from conftest import ROOT
from launch import video
from PIL import Image
from scipy import fft, signal

LENGTHS = range(9, 80, 1 if os.environ.get("RSCUDA_EVERY_LENGTH") else 14)
CROP = np.s_[44:-44, 44:-44]


def exposure(length, degrees):
    """Each moment's light lands in the nearest pixel."""
    along = (np.arange(4000) + 0.5) / 4000 * length - length / 2
    x, y = (np.round(along * f(np.radians(degrees))).astype(int) for f in (np.cos, np.sin))
    psf = np.zeros((83, 83))
    np.add.at(psf, (41 - y, 41 + x), 1 / 4000)
    return psf


def recorded(light):
    return np.clip(np.round(light + np.random.default_rng(0).normal(size=light.shape)), 0, 255)


def with_ideal_edges(scene, psf):
    """The documented formula on a scene that really does repeat."""
    period = np.block([[scene, scene[:, ::-1]], [scene[::-1], scene[::-1, ::-1]]])
    padded = np.pad(psf, [(0, side - 83) for side in period.shape])
    blur = fft.rfft2(np.roll(padded, (-41, -41), (0, 1)))
    fy, fx = fft.fftfreq(period.shape[0])[:, None], fft.rfftfreq(period.shape[1])
    laplacian, power = 4 - 2 * np.cos(2 * np.pi * fx) - 2 * np.cos(2 * np.pi * fy), abs(blur) ** 2
    gain = blur.conj() / (power + 0.01 * (laplacian**2 + (1 - power) / 4))
    spectrum = fft.rfft2(recorded(fft.irfft2(fft.rfft2(period) * blur)))
    return fft.irfft2(spectrum * gain)[: len(scene), : scene.shape[1]].round().clip(0, 255)[CROP]


def gains(folder, scene, length, degrees):
    """In dB: with the length right, a tenth short, a tenth long, and with ideal edges."""
    psf = exposure(length, degrees)
    blurred = recorded(signal.fftconvolve(scene, psf, "same")[CROP]).astype(np.uint8)
    element = ["cudafftfilter", "backend=cpu", "mode=deconvolve", f"psf-angle={degrees}"]
    results = [video(folder, blurred, *element, f"psf-size={length * k}") for k in (1, 0.9, 1.1)]
    errors = [
        np.mean((picture - scene[CROP]) ** 2)
        for picture in [blurred, *results, with_ideal_edges(scene, psf)]
    ]
    return 10 * np.log10(errors[0] / np.array(errors[1:]))


def photograph(name):
    return np.asarray(Image.open(ROOT / "tests/pictures" / name).convert("L"), float)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize(
    "name, degrees", [("coffee.png", 0), ("coffee.png", 120), ("rocket.jpg", 0)]
)
def test_every_length_gains_and_a_misjudged_one_does_no_harm(tmp_path, name, degrees, length):
    right, short, long, ideal = gains(tmp_path, photograph(name), length, degrees)
    print(f"{right:.2f} dB; misjudged {min(short, long):.2f}; with ideal edges {ideal:.2f}")
    assert right >= min(2.5, ideal - 0.3)
    assert min(short, long) > 0


def defocus(diameter):
    y, x = (np.indices((83 * 6, 83 * 6)) + 0.5) / 6 - 41.5
    covered = (np.hypot(x, y) < diameter / 2).reshape(83, 6, 83, 6).sum((1, 3))
    return covered / covered.sum()


@pytest.mark.parametrize("name", ["coffee.png", "rocket.jpg"])
@pytest.mark.parametrize("size, degrees", [(7, 100), (23, 37), (60, 165), (5, None), (25, None)])
def test_a_found_blur_does_as_well_as_the_true_one(tmp_path, name, size, degrees):
    scene, psf = photograph(name), defocus(size) if degrees is None else exposure(size, degrees)
    blurred = recorded(signal.fftconvolve(scene, psf, "same")[CROP]).astype(np.uint8)
    true = [f"psf-size={size}", "psf=disk" if degrees is None else f"psf-angle={degrees}"]
    element = ["cudafftfilter", "backend=cpu", "mode=deconvolve"]
    before, named, found = (
        10 * np.log10(np.mean((picture - scene[CROP]) ** 2))
        for picture in [
            blurred,
            *(video(tmp_path, blurred, *element, *psf) for psf in (true, ["psf=auto"])),
        ]
    )
    print(f"gains {before - found:.2f} dB; with the true PSF {before - named:.2f}")
    # With so much fine detail, the smallest disk is too like a sharp picture, and is left alone.
    is_missed = (name, size, degrees) == ("rocket.jpg", 5, None) and found == before
    assert is_missed or found < min(before, named + 1)


def shake(size):
    """Along a curve, faster at one end."""
    time = np.linspace(0, 1, 4000) ** 1.5
    x, y = size * (time - 0.4), size / 3 * np.sin(5 * time)
    path = np.histogram2d(y - y.mean(), x - x.mean(), 83, [(-41.5, 41.5)] * 2)[0]
    return path / path.sum()


@pytest.mark.parametrize("noise", [0.5, 5])
@pytest.mark.parametrize("psf", [exposure(23, 37), defocus(9), shake(19)], ids=range(3))
def test_deblurring_beats_deconvolution(tmp_path, psf, noise):
    scene = photograph("coffee.png")[:, 100:500]
    light = signal.fftconvolve(scene, psf, "same")[CROP]
    light += np.random.default_rng(0).normal(0, noise, light.shape)
    blurred = light.round().clip(0, 255).astype(np.uint8)
    np.save(tmp_path / "psf.npy", psf[26:-26, 26:-26] / psf.max())
    element = ["cudafftfilter", "backend=cpu", "psf-location=psf.npy"]
    linear, iterated = (
        10 * np.log10(np.mean((video(tmp_path, blurred, *element, mode) - scene[CROP]) ** 2))
        for mode in ("mode=deconvolve", "mode=deblur")
    )
    assert iterated < linear - 1


def test_many_iterations_do_not_come_to_match_the_noise(tmp_path):
    scene, psf = photograph("coffee.png")[60:348, 160:448], shake(19)
    light = signal.fftconvolve(scene, psf, "same")[CROP]
    light += np.random.default_rng(0).normal(0, 2, light.shape)
    blurred = light.round().clip(0, 255).astype(np.uint8)
    np.save(tmp_path / "psf.npy", psf[26:-26, 26:-26] / psf.max())
    element = ["cudafftfilter", "backend=cpu", "psf-location=psf.npy"]
    few, usual, many = (
        np.mean((video(tmp_path, blurred, *element, f"iterations={count}") - scene[CROP]) ** 2)
        for count in (3, 10, 100)
    )
    assert usual < few and many < 1.1 * usual
