"""The kernels that take a raw or thermal camera to the screen."""

import numpy as np
import pytest
from cameras import mosaic_of, run
from conftest import ROOT
from PIL import Image
from scipy import ndimage

PHOTO = np.asarray(Image.open(ROOT / "tests/pictures/coffee.png").convert("RGB"))[60:196, 140:340]
AS_IT_IS = "parameters=p,black=0,gains=<1,1,1>,exposure=1,gamma=1"
# What a sensor makes of white, and its black level in 12 bits.
SENSOR, BLACK = np.array([0.5, 1, 0.65]), 200
random = np.random.default_rng(0)


def develop(folder, frames, name, *properties):
    return run(folder, "develop", frames, name, *properties).reshape(*frames.shape, 4)


def psnr(a, b):
    return 10 * np.log10(255**2 / np.mean((a - b.astype(float)) ** 2))


@pytest.mark.parametrize("order", ["rggb", "bggr", "grbg", "gbrg"])
def test_demosaicing_keeps_the_samples_and_beats_bilinear(tmp_path, order):
    # The frame has odd sides, and deep samples are big-endian.
    photo = PHOTO[:-1, :-3]
    mosaic = mosaic_of(photo, order)
    shallow = develop(tmp_path, mosaic[None], order, AS_IT_IS)[0]
    deep = develop(tmp_path, (mosaic * 257.0).astype(">u2")[None], f"{order}16be", AS_IT_IS)[0]
    assert np.abs(deep - shallow.astype(int)).max() <= 1 and (shallow[..., 3] == 255).all()
    assert np.array_equal(mosaic_of(shallow[..., :3], order), mosaic)

    sites = mosaic_of(np.broadcast_to(np.arange(3), photo.shape), order)
    tent = np.outer([1, 2, 1], [1, 2, 1])
    sums = [
        [ndimage.convolve((sites == c) * one, tent, mode="mirror") for c in range(3)]
        for one in (1.0 * mosaic, 1.0)
    ]
    assert psnr(shallow[..., :3], photo) > psnr(np.dstack(sums[0]) / np.dstack(sums[1]), photo) + 4


def test_each_parameter_follows_its_formula(tmp_path):
    colour, matrix = (
        np.array([900, 2000, 600]),
        np.array([[1.5, -0.4, -0.1], [-0.2, 1.4, -0.2], [0, -0.5, 1.5]]),
    )
    mosaic = mosaic_of(np.broadcast_to(colour, (8, 8, 3)), "gbrg").astype("u2")
    numbers = ",".join(map(str, matrix.ravel()))
    settings = f"parameters=p,black=256,gains=<2,1,3>,exposure=1.25,matrix=<{numbers}>,gamma=2.4"
    wanted = 255 * (matrix @ ((colour - 256) / (4095 - 256) * [2, 1, 3] * 1.25)) ** (1 / 2.4)
    assert (
        np.abs(develop(tmp_path, mosaic[None], "gbrg12le", settings)[..., :3] - wanted).max() < 0.55
    )


@pytest.mark.parametrize(
    ("name", "colorimetry", "red", "blue"),
    [
        ("NV12", "bt709", 0.2126, 0.0722),
        ("NV12", "bt601", 0.299, 0.114),
        ("I420", "bt709", 0.2126, 0.0722),
    ],
)
def test_yuv_is_the_same_picture(tmp_path, name, colorimetry, red, blue):
    mosaic = mosaic_of(PHOTO, "rggb")[None]
    rgb = develop(tmp_path, mosaic, "rggb", AS_IT_IS)[0, ..., :3] / 255
    caps = f"output-caps=video/x-raw,format={name},colorimetry={colorimetry}"
    luma = rgb @ [red, 1 - red - blue, blue]
    chroma = (rgb[..., [2, 0]] - luma[..., None]) / [2 - 2 * blue, 2 - 2 * red]
    chroma = 128 + 224 * chroma.reshape(68, 2, 100, 2, 2).mean((1, 3))
    wanted = np.append(16 + 219 * luma, chroma if name == "NV12" else np.moveaxis(chroma, 2, 0))
    assert np.abs(run(tmp_path, "develop", mosaic, "rggb", AS_IT_IS, caps)[0] - wanted).max() < 1


def test_with_nothing_set_greys_are_neutral_and_the_exposure_eases(tmp_path):
    scene = np.tile(np.repeat([0.02, 0.06, 0.12, 0.2, 0.4, 0.7, 0.9, 0.2], 8)[:, None], (32, 1, 3))
    scene[:8, 56:] = [0.6, 0.1, 0.05]
    lights = np.array([0.2] * 4 + [0.4] * 60)[:, None, None, None]
    frames = mosaic_of(BLACK + (4095 - BLACK) * lights * scene * SENSOR, "bggr").astype("u2")
    greys = develop(tmp_path, frames, "bggr12le")[:, 20, 4::8, :3].astype(int)
    assert np.ptp(greys[0], axis=1).max() <= 4
    middle = greys[:, 3, 1]
    assert 110 < middle[0] < 125 and abs(middle[-1] - middle[0]) <= 2
    assert np.abs(np.diff(middle[4:])).max() <= 5


def thermal_clip(length):
    scene = 3000 + 0.6 * PHOTO[:48, :64, 1] + random.normal(0, 2, (length, 48, 64))
    return scene + 9.3 * np.arange(length)[:, None, None]


def levels(folder, frames, *properties):
    return run(folder, "levels", frames.astype("u2"), "GRAY16_LE", *properties).reshape(
        frames.shape
    )


@pytest.mark.parametrize(("low", "high"), [(1, 99), (10, 80)])
def test_the_percentiles_become_black_and_white(tmp_path, low, high):
    frame = np.rint(20000 + 20 * ndimage.gaussian_filter(PHOTO[..., 1] * 1.0, 1))
    black, white = np.percentile(frame, [low, high])
    output = levels(tmp_path, frame[None], f"parameters=p,low={low},high={high}")
    assert np.abs(output - 255 * np.clip((frame - black) / (white - black), 0, 1)).max() < 4


def test_drift_leaves_no_flicker_and_a_flame_does_not_black_out(tmp_path):
    frames = thermal_clip(24)
    frames[6:] -= 300
    frames[:, 3, 3] = 65535
    frames[10:, 28:, 40:] += 30000
    brightness = levels(tmp_path, frames)[:, :24].mean((1, 2))
    assert np.ptp(brightness[:10]) < 1.5 and brightness.min() > 0.5 * brightness[0]


def test_a_scene_that_follows_a_closed_shutter_is_shown_at_once(tmp_path):
    frames = thermal_clip(4)
    frames[:2] = 3000
    assert np.abs(levels(tmp_path, frames)[2] * 1.0 - levels(tmp_path, frames[2:])[0]).max() <= 1


def test_levels_gives_grey_nv12(tmp_path):
    frames, caps = thermal_clip(1).astype("u2"), "output-caps=video/x-raw,format=NV12"
    luma, chroma = np.split(run(tmp_path, "levels", frames, "GRAY16_LE", caps)[0], [48 * 64])
    assert np.abs(luma - (16 + 219 / 255 * levels(tmp_path, frames).ravel())).max() < 1
    assert (chroma == 128).all()


@pytest.mark.parametrize("name", ["GRAY16_LE", "rggb12le"])
def test_defects_go_and_what_the_lens_saw_stays(tmp_path, name):
    y, x = np.indices((96, 128))
    sky = 400 + 0.5 * x + random.normal(0, 2, x.shape)
    for number, width in enumerate([0.5, 0.6, 0.8, 1.5]):
        sky += 900 * np.exp(-((x - 20.1 - 25 * number) ** 2 + (y - 15) ** 2) / (2 * width**2))
    sky[30, 10:60] = sky[28:50, 70] = sky[
        np.arange(30, 50), np.arange(80, 120, 2) - np.arange(20) % 3
    ] = 2000
    # An i.
    sky[60:66, 20] = sky[58, 20] = 100
    clean = (
        sky * (mosaic_of(np.broadcast_to(SENSOR, (96, 128, 3)), "rggb") if name.islower() else 1)
    ).astype("u2")
    spoilt, places = clean.copy(), ([0, 75, 76, 80, 94, 95], [0, 1, 51, 71, 100, 127])
    spoilt[places] = [4095, 0, 4095, clean[80, 71] + 60, 0, 4095]
    output = run(tmp_path, "defects", spoilt[None], name, dtype="u2").reshape(clean.shape)
    assert np.abs(output - clean.astype(int)).max() < 10
    kept = run(tmp_path, "defects", spoilt[None], name, "parameters=p,threshold=5000", dtype="u2")
    assert np.array_equal(kept.ravel(), spoilt.ravel())


def test_undistort_is_opencvs_model_at_a_32nd_of_a_pixel(tmp_path):
    frame = random.integers(0, 256, (120, 160, 3)).astype("u1")
    k1, k2, p1, p2, k3 = 0.25, -0.1, 0.004, -0.002, 0.03
    v, u = (np.indices((120, 160)).T - [61.5, 77.25]).T / np.reshape([131, 128], (2, 1, 1))
    r2 = u * u + v * v
    radial = 1 + k1 * r2 + k2 * r2**2 + k3 * r2**3
    x = 77.25 + 128 * (u * radial + 2 * p1 * u * v + p2 * (r2 + 2 * u * u))
    y = 61.5 + 131 * (v * radial + 2 * p2 * u * v + p1 * (r2 + 2 * v * v))
    places = np.rint(32 * np.stack([y, x])) / 32
    planes = [
        ndimage.map_coordinates(frame[..., c] * 1.0, places, order=1, mode="grid-constant")
        for c in range(3)
    ]
    lens = f"parameters=p,fx=128,fy=131,cx=77.25,cy=61.5,distortion=<{k1},{k2},{p1},{p2},{k3}>"
    assert (
        np.abs(
            run(tmp_path, "undistort", frame[None], "RGB", lens)[0] - np.dstack(planes).ravel()
        ).max()
        < 0.51
    )
    assert np.array_equal(run(tmp_path, "undistort", frame[None], "RGB")[0], frame.ravel())
