"""The pictures and films that the scenes are made of."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image, ImageDraw, ImageFilter

# The frames of a clip.
LENGTH = 24
# Twice that of the photographs, so that linear interpolation hardly blurs them.
TEXTURE_SIDE = 1152
FILM_SIDE = 480
FILMS = ["asl_gestures/*.mkv", "bottle-*.mp4", "car-*.mp4", "one-by-one-*.mp4"]


class Sources(NamedTuple):
    """Square pictures of RGB bytes."""

    textures: Array
    # The frames of one take after another.
    films: Array


def drawing(random: np.random.Generator, colours: np.ndarray) -> Image.Image:
    """Discs of all sizes, with some patches of lines, as on blinds or a fence."""
    picture = Image.new("RGB", (2 * TEXTURE_SIDE,) * 2, "grey")
    pen = ImageDraw.Draw(picture)
    smallest = random.uniform(8, 40)
    count = int(4e6 / smallest**2)
    radii = np.minimum(smallest / random.random(count) ** 0.5, 500)
    centres = random.uniform(0, picture.width, (count, 2))
    for radius, centre, colour in zip(radii, centres, random.choice(colours, count), strict=True):
        if radius > 100 and random.random() < 0.5:
            pitch = random.uniform(12, 60)
            for offset in np.arange(-radius, radius, pitch):
                ends = [*(centre + [-radius, offset]), *(centre + [radius, offset])]
                pen.line(ends, tuple(colour), int(pitch / 3))
        else:
            pen.ellipse([*(centre - radius), *(centre + radius)], tuple(colour))
    return picture.reduce(2)


def fabric(seed: int, picture: Image.Image) -> Image.Image:
    """With a nap, as of plush, wood or concrete. Nothing is more like a camera's noise."""
    random = np.random.default_rng(seed)
    across, down = np.meshgrid(*[np.fft.fftfreq(TEXTURE_SIDE, 1)] * 2)

    def field(width: float, stretch: float = 1) -> np.ndarray:
        turned = (across + 1j * down) * np.exp(1j * random.uniform(0, np.pi))
        response = np.exp(-20 * width**2 * (turned.real**2 + (stretch * turned.imag) ** 2))
        found = np.fft.ifft2(np.fft.fft2(random.normal(size=across.shape)) * response).real
        return (found - found.mean()) / found.std()

    width, stretch = random.uniform(1, 3), random.uniform(1, 3)
    turn = field(60)
    nap = np.cos(turn) * field(width, stretch) + np.sin(turn) * field(width, stretch)
    depth = random.uniform(0.02, 0.1) * np.exp(0.3 * field(25))
    smooth = picture.filter(ImageFilter.GaussianBlur(random.uniform(1, 8)))
    return Image.fromarray((np.exp(depth * nap)[..., None] * smooth).clip(0, 255).astype(np.uint8))


def texture(file: Path) -> Image.Image:
    picture = Image.open(file).convert("RGB")
    side = min(*picture.size, 900)
    return picture.resize((TEXTURE_SIDE,) * 2, Image.Resampling.LANCZOS, (0, 0, side, side))


def takes(file: Path) -> np.ndarray:
    """The middle of a video, where most moves in it."""
    video, frames = cv2.VideoCapture(str(file)), []
    while (frame := video.read()[1]) is not None:
        margin = (frame.shape[1] - len(frame)) // 2
        frames.append(cv2.resize(frame[:, margin:-margin, ::-1], (FILM_SIDE,) * 2))
    whole = len(frames) // LENGTH * LENGTH
    found = np.stack(frames[:whole]).reshape(-1, LENGTH, *frames[0].shape)
    motion = abs(np.diff(found[:, :, ::8, ::8].astype(int), axis=1)).mean((1, 2, 3, 4))
    return np.concatenate(found[np.argsort(-motion)[: 1 + len(found) // 3]])


def read(folder: Path) -> Sources:
    random = np.random.default_rng(0)
    with ThreadPoolExecutor() as threads:
        videos = [file for name in FILMS for file in sorted(folder.glob(f"sample-videos/{name}"))]
        films = threads.map(takes, videos)
        photographs, screens = (
            list(threads.map(texture, sorted(folder.glob(f"gb82-image-set/{kind}/*.png"))))
            for kind in ("png", "sc-png")
        )
        fabrics = threads.map(fabric, range(len(photographs)), photographs[::2])
        palettes = [np.asarray(one)[::9, ::9].reshape(-1, 3) for one in photographs[::3]]
        textures = 3 * photographs + screens + [drawing(random, colours) for colours in palettes]
        textures += fabrics
        return Sources(jnp.asarray(np.stack(textures)), jnp.asarray(np.concatenate(list(films))))
