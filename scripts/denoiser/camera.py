"""What cameras and codecs do to a clean clip."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blocks import COSINES
from draws import Draws, blurred, pooled
from jax import Array
from scenes import SIDE
from sources import LENGTH

YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])
# How the plugin mixes R, G and B.
OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])


class Recording(NamedTuple):
    """In levels, by frame and channel. Halved chroma lies in the top left quarter."""

    noisy: Array
    clean: Array
    # 2 for I420, and 1 for RGB.
    scale: Array
    # Of white noise, if that is all there is, or else 0.
    sigma: Array
    is_from_sensor: Array
    is_for_x264: Array


def mixed(matrix: np.ndarray | Array, frames: Array) -> Array:
    return sum(matrix[:, k, None, None] * frames[:, k, None] for k in range(3))


def sensor_noise(draws: Draws, rgb: Array) -> Array:
    """In YCbCr: shot and read noise after a debayer, white balance, a colour matrix and gamma."""
    light, electrons = rgb**2.2, draws.factor(40, 3000)
    variance = light / electrons + (draws.factor(0.7, 6) / electrons) ** 2
    sites = (np.indices((SIDE, SIDE)) % 2).sum(0) == np.arange(3)[:, None, None]
    gains = jnp.array([draws.between(1.2, 2.4), 1, draws.between(1.2, 2.4)])[:, None, None]
    # Some sensors have streaks along their rows or columns.
    length, is_across = draws.factor(3, 60), draws.chance(0.5)
    white = draws.normal(LENGTH, 1, SIDE, SIDE)
    streaks = blurred(white[::-1], length * is_across, length * ~is_across)
    streaks *= draws.between(0, 0.45) * draws.chance(0.15) / streaks.std()
    noise = (white + streaks) * jnp.sqrt(variance * gains)
    width = draws.between(0.55, 1.1)
    full = blurred(noise * sites, width) / blurred(1.0 * sites, width)
    # A good debayer gives all colours the finest detail of the one that was sampled.
    full += draws.between(0, 1) * ((noise - full) * sites).sum(1, keepdims=True)
    full += draws.between(0, 0.8) * (full - full.mean(1, keepdims=True))
    toe = draws.factor(0.002, 0.05)
    return 255 * mixed(YCBCR, full / 2.2 * (light + toe) ** (1 / 2.2 - 1))


def smoothed_by_camera(draws: Draws, noise: Array, clean: Array) -> Array:
    """Its own denoiser takes the finest grain, most of all in chroma and away from edges."""
    luma, chroma = noise[:, :1], noise[:, 1:]
    fine = luma - blurred(luma, draws.factor(0.6, 2))
    detail = blurred((clean[:, :1] - blurred(clean[:, :1], 1.5) + fine) ** 2, draws.factor(0.5, 2))
    limit = (fine**2).mean() * draws.factor(1, 50)
    luma -= draws.between(0.2, 1) * draws.chance(0.6) * fine * limit / (detail + limit)
    luma += draws.between(0, 1.2) * draws.chance(0.5) * (luma - blurred(luma, 1.0))
    width = draws.factor(0.8, 6) * draws.chance(0.75)
    chroma += draws.between(0.7, 1) * (blurred(chroma, width) - chroma)
    # It leaves blotches that only a very noisy sensor would give.
    chroma *= 1 + width * draws.between(0, 0.4)
    stretch = draws.factor(0.4, 1.6) * draws.chance(0.35)
    return blurred(jnp.concatenate([luma, chroma], 1), stretch, stretch * draws.factor(0.75, 1.3))


def lasting(draws: Draws, noise: Array, probability: float) -> Array:
    """As after a camera's own running average."""
    kept = (1 - draws.factor(0.04, 0.7)) * draws.chance(probability)

    def step(last: Array, new: Array) -> tuple[Array, Array]:
        return kept * last + jnp.sqrt(1 - kept**2) * new, last

    return jax.lax.scan(step, noise[-1], noise)[1]


def through_jpeg(planes: Array, step: Array, slope: Array) -> Array:
    blocks = planes.reshape(LENGTH, -1, SIDE // 8, 8, SIDE // 8, 8)
    steps = jnp.ceil(step * (1 + slope * np.hypot(*np.indices((8, 8)))))[:, None]
    spectra = jnp.einsum("vy,...yix,ux->...viu", COSINES, blocks, COSINES)
    rounded = jnp.rint(spectra / steps) * steps
    return jnp.einsum("vy,...viu,ux->...yix", COSINES, rounded, COSINES).reshape(planes.shape)


def record(key: Array, rgb: Array) -> Recording:
    draws = Draws(key)
    kind, is_planar = draws.between(0, 1), draws.chance(0.6)
    is_from_sensor, is_plain, is_white = kind < 0.44, kind > 0.54, kind > 0.67
    clean = 255 * mixed(YCBCR, rgb)
    noise = smoothed_by_camera(draws, sensor_noise(draws, rgb), clean)
    noise *= draws.factor(1.2, 18) / noise[:, 0].std()
    noisy = clean + lasting(draws, noise, 0.3) * is_from_sensor

    # Luma and chroma are added alike, so that the rest of this need not tell them apart.
    def halved(planes: Array) -> Array:
        corner = jnp.tile(pooled(planes[:, 1:], 2), (2, 2))
        return planes.at[:, 1:].set(corner)

    def doubled(planes: Array) -> Array:
        corner = planes[:, 1:, : SIDE // 2, : SIDE // 2]
        return planes.at[:, 1:].set(jax.image.resize(corner, planes[:, 1:].shape, "linear"))

    is_for_x264 = is_planar & ~is_plain & draws.chance(0.5)
    is_jpeg = ~is_for_x264 & ~is_plain & jnp.where(is_planar, draws.chance(0.4), draws.chance(0.7))
    is_halved = is_planar | is_jpeg & draws.chance(0.6)
    noisy = jnp.where(is_halved, halved(noisy), noisy)
    step = draws.factor(0.6, 8) * jnp.where(is_from_sensor, 1, 0.4)
    noisy = jnp.where(is_jpeg, through_jpeg(noisy, step, draws.between(0.2, 1)), noisy)
    noisy = jnp.where(is_halved & ~is_planar, doubled(noisy), noisy)
    middle = np.array([0, 128, 128])[:, None, None]
    noisy = jnp.where(is_planar, noisy + middle, mixed(np.linalg.inv(YCBCR), noisy))
    clean = jnp.where(is_planar, halved(clean) + middle, 255 * rgb)

    # Raw, grey and thermal cameras give noise that is nearly white.
    sigma = jnp.where(draws.chance(0.6), draws.factor(6, 35), draws.factor(1, 50))
    white = draws.normal(*clean.shape)
    floor, power = draws.factor(0.02, 2), draws.between(0.5, 2)
    shot = jnp.sqrt(((abs(clean) / 128) ** power + floor) / (1 + floor))
    # A thermal sensor's columns and whole areas drift too.
    drift = blurred(white[::-1], draws.factor(2, 8))
    drift *= draws.between(0, 0.4) / drift.std()
    drift += draws.normal(LENGTH, 3, 1, SIDE) * draws.between(0, 0.25)
    other = blurred(white, draws.between(0, 0.7)) + drift * draws.chance(0.4)
    other = lasting(draws, other, 0.65) * shot
    noisy += is_plain * sigma * jnp.where(is_white, white, other)
    noisy = jnp.rint(noisy).clip(0, 255)

    bars = jnp.array([draws.between(0, 130), draws.between(-130, 130)]) * draws.chance(0.1)
    is_bar = (np.indices((SIDE, SIDE)) < bars[:, None, None]).any(0)
    bar = jnp.rint(draws.between(0, 255))
    noisy, clean = (jnp.where(is_bar, bar, frames) for frames in (noisy, clean))
    noisy, clean = (jnp.where(is_planar, x, mixed(OPPONENTS, x)) for x in (noisy, clean))
    return Recording(noisy, clean, 1 + is_planar, sigma * is_white, is_from_sensor, is_for_x264)


def through_x264(planes: np.ndarray, is_from_sensor: bool, seed: int) -> np.ndarray:
    """Bytes, laid out as in a `Recording`."""
    random, half = np.random.default_rng(seed), SIDE // 2
    parts = planes[:, 0].reshape(LENGTH, -1), planes[:, 1:, :half, :half].reshape(LENGTH, -1)
    options = (
        f"--crf {random.uniform(14, 29) if is_from_sensor else random.uniform(10, 20):.1f}"
        f" --preset {random.choice(['ultrafast', 'superfast', 'veryfast', 'veryfast', 'faster'])}"
        f" --bframes {random.choice([0, 0, 3])} --keyint {random.choice([12, 250, 250])}"
        f" --input-res {SIDE}x{SIDE} --threads 1 --dump-yuv out.yuv -o out.264 in.yuv"
    )
    with tempfile.TemporaryDirectory() as folder:
        np.hstack(parts).tofile(Path(folder, "in.yuv"))
        subprocess.run(["x264", *options.split()], cwd=folder, check=True, capture_output=True)
        coded = np.fromfile(Path(folder, "out.yuv"), np.uint8).reshape(LENGTH, -1)
    luma, chroma = coded[:, : SIDE**2], coded[:, SIDE**2 :].reshape(LENGTH, 2, half, half)
    return np.hstack([luma.reshape(LENGTH, 1, SIDE, SIDE), np.tile(chroma, (2, 2))])
