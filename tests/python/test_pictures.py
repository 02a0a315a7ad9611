"""The plugin against SciPy, through gst-launch-1.0 and with files that another library wrote."""

import subprocess

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image, ImageDraw
from scipy import ndimage

GREY = np.asarray(Image.open(ROOT / "tests/pictures/coffee.png").convert("L"))[100:300, 200:500]


def filtered(folder, *settings):
    Image.fromarray(GREY).save(folder / "in.png")
    pipeline = ["filesrc", "location=in.png", "!", "pngdec", "!", "cudafftfilter", *settings]
    pipeline += ["!", "pngenc", "!", "filesink", "location=out.png"]
    subprocess.run(["gst-launch-1.0", "-q", *pipeline], cwd=folder, check=True, timeout=60)
    return np.asarray(Image.open(folder / "out.png")).astype(float)


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
@pytest.mark.parametrize("shape", [(5, 5), (4, 6), (1, 2), (9, 30), (64, 3)])
def test_convolve_matches_scipy(tmp_path, backend, shape):
    psf = (np.random.default_rng(1).random(shape) ** 4 * 255).astype(np.uint8)
    Image.fromarray(psf).save(tmp_path / "psf.png")
    settings = [f"backend={backend}", "mode=convolve", "psf=image", "psf-location=psf.png"]
    expected = ndimage.convolve(GREY.astype(float), psf / psf.sum(), mode="reflect")
    assert np.abs(filtered(tmp_path, *settings) - expected).max() <= 1


@pytest.mark.parametrize("sigma", [0.6, 2, 31])
def test_the_gaussian_psf_matches_scipy(tmp_path, sigma):
    expected = ndimage.gaussian_filter(GREY.astype(float), sigma, mode="reflect")
    assert np.abs(filtered(tmp_path, "mode=convolve", f"psf-size={sigma}") - expected).max() <= 1


def test_masks_as_editors_save_them(tmp_path):
    mask = Image.new("L", (150, 100), 255)
    ImageDraw.Draw(mask).ellipse((78, 40, 100, 60), fill=0)
    on_transparent = mask.point(lambda level: level // 255)
    on_transparent.putpalette([0] * 6)
    files = {
        "grey.png": (mask, {}),
        "one bit.png": (mask.convert("1"), {}),
        "palette.png": (mask.convert("RGB").quantize(2), {}),
        "transparent palette.png": (on_transparent, {"transparency": 1}),
        "lzw é.tif": (mask.convert("RGB"), {"compression": "tiff_lzw"}),
        "one bit.tif": (mask.convert("1"), {}),
        "deflate.tif": (mask.convert("RGBA"), {"compression": "tiff_adobe_deflate"}),
        "a png named.jpg": (mask, {"format": "PNG"}),
        "progressive.jpg": (mask.convert("RGB"), {"progressive": True, "quality": 100}),
    }
    results = {}
    for name, (picture, options) in files.items():
        picture.save(tmp_path / name, **options)
        results[name] = filtered(tmp_path, "backend=cpu", "mode=mask", f"mask-location={name}")
    assert np.abs(results["grey.png"] - GREY).max() > 20
    for name, result in results.items():
        assert np.abs(result - results["grey.png"]).max() <= 1, name
