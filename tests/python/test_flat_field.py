"""cudaadd flat-location= against its formula."""

import numpy as np
import pytest
from conftest import ROOT
from launch import Refused, through, video
from PIL import Image

SCENE = np.asarray(Image.open(ROOT / "tests/pictures/coffee.png").convert("RGB"))[100:220, 200:360]
Y, X = np.mgrid[-1:1:120j, -1:1:160j]
VIGNETTE = 1 - 0.25 * (X**2 + Y**2)


def correct(folder, flat, dark=None):
    np.save(folder / "flat.npy", flat)
    if dark is None:
        return ["cudaadd", "flat-location=flat.npy"]
    np.save(folder / "dark.npy", dark)
    return ["cudaadd", "flat-location=flat.npy", "operand-location=dark.npy", "weight=-1"]


def assert_rounded(got, wanted, top=255):
    assert np.abs(got - np.clip(wanted, 0, top)).max() <= 0.52


@pytest.mark.parametrize("level", [200, 1 / VIGNETTE.mean()])
def test_a_vignette_goes_whatever_the_flats_scale(tmp_path, backend, level):
    dimmed = np.round(SCENE * VIGNETTE[..., None]).astype(np.uint8)
    corrected = video(tmp_path, dimmed, *correct(tmp_path, VIGNETTE * level), backend)
    error = corrected - SCENE * VIGNETTE.mean()
    assert 10 * np.log10(255**2 / np.mean(error**2)) > 55


def test_with_a_dark_frame_dead_pixels_and_a_value(tmp_path, backend):
    random = np.random.default_rng(1)
    raw, dark = (random.integers(0, top, (120, 158), np.uint16) for top in (40000, 900))
    flat = np.round(30000 * VIGNETTE[:, :158] + dark).astype(np.uint16)
    flat[5, 5:7] = 0, dark[5, 6]
    field = flat.astype(float) - dark
    gain = np.where(field > 0, field.mean() / np.maximum(field, 1), 1)
    got = video(tmp_path, raw, *correct(tmp_path, flat, dark), backend, "value=7")
    assert_rounded(got, (raw.astype(float) - dark) * gain + 7, 65535)


@pytest.mark.parametrize(
    "scale, bias, has_own_dark",
    [(1, 0, False), (0.3, 0, False), (20000, 500, True), (20000, 1, True), (0.25, 0.01, True)],
)
def test_a_flat_loses_only_the_dark_that_it_has(tmp_path, backend, scale, bias, has_own_dark):
    dark, response = np.full((120, 160), 500, np.uint16), VIGNETTE / VIGNETTE.mean()
    dark[7, 7], response[9, 9] = 9000, 3
    light = np.round(3000 * response + dark).astype(np.uint16)
    np.save(tmp_path / "bias.npy", np.full((120, 160), bias))
    words = correct(tmp_path, scale * response + bias, dark)
    words += ["flat-dark-location=bias.npy"] if has_own_dark else []
    assert np.abs(video(tmp_path, light, *words, backend) - 3000.0).max() <= 1


def test_a_flat_round_one_can_have_no_dark(tmp_path):
    words = correct(tmp_path, VIGNETTE / VIGNETTE.mean(), np.zeros((120, 160), np.uint8))
    with pytest.raises(Refused, match="taken off already"):
        video(tmp_path, SCENE, *words, "flat-dark-location=dark.npy")


def test_each_bayer_site_has_its_own_mean(tmp_path, backend):
    flat = VIGNETTE * np.tile([[90, 200], [190, 120]], (60, 80))
    wanted = SCENE[..., 1] / flat
    for row, column in np.ndindex(2, 2):
        wanted[row::2, column::2] *= flat[row::2, column::2].mean()
    caps = "video/x-bayer,format=grbg,width=160,height=120,framerate=1/1"
    got = through(tmp_path, SCENE[..., 1], caps, *correct(tmp_path, flat), backend, blocksize=19200)
    assert_rounded(got, wanted)


def test_chroma_takes_lumas_gain_and_alpha_none(tmp_path, backend):
    random, words = np.random.default_rng(2), [*correct(tmp_path, 200 * VIGNETTE), backend]
    gain = VIGNETTE.mean() / VIGNETTE
    frame = random.integers(16, 236, (180, 160), np.uint8)
    got = through(tmp_path, frame, "rawvideoparse format=nv12 width=160 height=120", *words)
    assert_rounded(got[:120], (frame[:120] - 16.0) * gain + 16)
    halved = VIGNETTE.mean() / VIGNETTE.reshape(60, 2, 80, 2).mean((1, 3))
    assert_rounded(got[120:], (frame[120:] - 128.0) * halved.repeat(2, 1) + 128)

    frame = random.integers(0, 256, (120, 160, 4), np.uint8)
    got = through(tmp_path, frame, "rawvideoparse format=argb width=160 height=120", *words)
    assert_rounded(got, frame * np.dstack([np.ones_like(gain), gain, gain, gain]))


def test_it_is_for_video_of_its_own_size(tmp_path):
    with pytest.raises(Refused, match="flat-location .* is 160x120 but the video is 8x8"):
        video(tmp_path, SCENE[:8, :8], *correct(tmp_path, VIGNETTE))
    with pytest.raises(Refused, match="for video"):
        through(tmp_path, np.zeros(4, "f4"), "", *correct(tmp_path, VIGNETTE))
