"""cudafftfilter on arrays of two dimensions, against SciPy in float64."""

import numpy as np
import pytest
from arrays import noise, transform
from conftest import ROOT
from launch import Refused, video
from PIL import Image
from scipy import fft, ndimage

PHOTO = np.asarray(Image.open(ROOT / "tests/pictures/coffee.png").convert("L"))[100:164, 200:296]


def filtered(folder, pictures, *settings):
    name = {"f": f"f{8 * pictures.itemsize}", "u": f"u{8 * pictures.itemsize}"}[pictures.dtype.kind]
    height, width = pictures.shape[-2:]
    caps = f"application/octet-stream,sample-format={name},shape=<{height},{width}>"
    output = transform(folder, pictures, pictures.dtype, caps, "!", "cudafftfilter", *settings)
    return output.reshape(pictures.shape)


def with_gain(picture, gain):
    """The cosine transform is the spectrum of a mirrored picture."""
    fy, fx = (np.arange(side) / (2 * side) for side in picture.shape)
    return fft.idctn(fft.dctn(picture.astype(float)) * gain(np.hypot(fy[:, None], fx)))


def low(f, cutoff):
    return 2 ** -((f / cutoff) ** 2)


@pytest.mark.parametrize(
    "settings, gain",
    [
        ("cutoff=0.1", lambda f: low(f, 0.1)),
        ("mode=highpass cutoff=0.02 keep-mean=false", lambda f: 1 - low(f, 0.02)),
        ("mode=highpass cutoff=0.1 stop-gain=1 pass-gain=10", lambda f: 10 - 9 * low(f, 0.1)),
        (
            "mode=bandpass cutoff=0.05 cutoff-high=0.2 keep-mean=true",
            lambda f: (1 - low(f, 0.05)) * low(f, 0.2) + (f == 0),
        ),
        ("order=8 cutoff=0.3", lambda f: 1 / (1 + (f / 0.3) ** 16)),
    ],
)
def test_floats_of_any_range_follow_the_formula(tmp_path, backend, settings, gain):
    scene, star = PHOTO[:45, :61].astype(float), np.zeros((45, 61))
    star[20, 30] = 1e12
    pictures = np.array([scene * 1e-9, noise(scene.shape, "f8"), scene - 5000, star], "f4")
    outputs = filtered(tmp_path, pictures, backend, *settings.split())
    for picture, output in zip(pictures, outputs, strict=True):
        assert np.abs(output - with_gain(picture, gain)).max() <= np.ptp(picture) / 1000


def test_a_flat_picture_stays_flat_and_takes_the_offset(tmp_path, backend):
    output = filtered(tmp_path, np.full((7, 5), -2.5, "f4"), backend, "offset=0.25")
    assert np.abs(output + 2.25).max() < 1e-5


def test_floats_are_convolved_with_a_lopsided_psf(tmp_path, backend):
    psf, picture = abs(noise([5, 7], "f4")) / 100, noise([40, 33], "f4")
    np.save(tmp_path / "psf.npy", psf)
    output = filtered(tmp_path, picture, backend, "mode=convolve", "psf-location=psf.npy")
    assert np.abs(output - ndimage.convolve(picture, psf / psf.sum())).max() <= 0.2


@pytest.mark.parametrize("mode", ["deconvolve", "deblur"])
def test_blur_is_undone_beyond_the_inputs_range(tmp_path, backend, mode):
    sharp = (PHOTO - 300.0) / 7
    sharp[30:33, 40:43] += 60
    blurred = ndimage.gaussian_filter(sharp, 1.5) + noise(sharp.shape, "f8") / 2000
    settings = [backend, f"mode={mode}", "psf=gaussian", "psf-size=1.5"]
    output = filtered(tmp_path, blurred.astype("f4"), *settings)
    assert np.std(output - sharp) < 0.8 * np.std(blurred - sharp)
    assert abs(output.mean() - sharp.mean()) < 0.1 and output.max() > blurred.max() + 5


def test_a_small_gain_hides_no_clipping(tmp_path, backend):
    star = np.zeros((40, 40), "f4")
    star[20, 20] = 1
    blurred, settings = ndimage.gaussian_filter(star, 2), "mode=deblur psf=gaussian psf-size=2"
    whole, half = (
        filtered(tmp_path, blurred, backend, *settings.split(), f"pass-gain={gain}").max()
        for gain in (1, 0.5)
    )
    assert whole > 2 * blurred.max() and half == pytest.approx(whole / 2, rel=0.05)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("mode", ["highpass", "destripe"])
def test_integers_are_grey_video(tmp_path, backend, dtype, mode):
    picture = PHOTO.astype(dtype) * (np.iinfo(dtype).max // 255)
    wanted = video(tmp_path, picture, "cudafftfilter", backend, f"mode={mode}")
    assert np.array_equal(filtered(tmp_path, picture, backend, f"mode={mode}"), wanted)


def test_integer_rows_need_no_padding(tmp_path, backend):
    picture = PHOTO[:21, :13]
    wanted = with_gain(picture, lambda f: low(f, 0.1))
    assert np.abs(filtered(tmp_path, picture, backend, "cutoff=0.1") - wanted).max() <= 1


@pytest.mark.parametrize(
    "value, dtype, mode, problem",
    [
        (np.nan, "f4", "lowpass", "NaN or infinity"),
        (np.inf, "f4", "lowpass", "NaN or infinity"),
        (0, "f4", "destripe", "mode=destripe measures in levels"),
        (0, "f8", "lowpass", "f32, u8 or u16"),
    ],
)
def test_refusals(tmp_path, backend, value, dtype, mode, problem):
    picture = noise([20, 20], dtype)
    picture[11, 3] = value
    with pytest.raises(Refused, match=problem):
        filtered(tmp_path, picture, backend, f"mode={mode}")
