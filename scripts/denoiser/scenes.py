"""Clean clips: photographs, films, screens and drawings that move over each other."""

import jax
import jax.numpy as jnp
import numpy as np
from draws import Draws, blurred
from jax import Array
from sources import LENGTH, Sources

SIDE = 256
# Where in a pixel the light is sampled, each at another moment of the exposure.
SUBSAMPLES = np.array([[-1, -3], [3, -1], [-3, 1], [1, 3]]) / 8 @ np.array([1, 1j])


def sampled(pictures: Array, number: Array, places: Array) -> Array:
    """At complex places, mirrored beyond the edges."""
    number, last = number % len(pictures), pictures.shape[1] - 1.001
    x, y = (abs((axis + last) % (2 * last) - last) for axis in (places.real, places.imag))
    i, j, u, v = x.astype(int), y.astype(int), x[..., None] % 1, y[..., None] % 1
    upper, lower = (
        pictures[number, row, i] * (1 - u) + pictures[number, row, i + 1] * u for row in (j, j + 1)
    )
    return (upper * (1 - v) + lower * v) / 255


class Look:
    """Some part of a texture or a film."""

    def __init__(self, draws: Draws, sources: Sources) -> None:
        self.sources, self.is_filmed = sources, draws.chance(0.3)
        angle = jnp.floor(draws.between(0, 4)) * np.pi / 2
        angle += draws.between(-0.8, 0.8) * draws.chance(0.5)
        zoom = jnp.where(draws.chance(0.65), draws.between(2, 4.5), draws.factor(0.6, 2))
        # The films are compressed, and must shrink to be clean.
        self.zoom = jnp.where(self.is_filmed, draws.between(1.8, 3.2), zoom) * jnp.exp(1j * angle)
        self.centre = draws.between(0.3, 0.7) + 1j * draws.between(0.3, 0.7)
        self.number = draws.between(0, 1e5).astype(int)

    def at(self, places: Array, frame: Array, is_after_cut: Array) -> Array:
        number = self.number + 7 * is_after_cut
        still, filmed = (
            sampled(pictures, index, places * self.zoom + self.centre * pictures.shape[1])
            for pictures, index in zip(self.sources, (number, number * LENGTH + frame), strict=True)
        )
        return jnp.where(self.is_filmed, filmed, still)


class Layer:
    """Moves, turns, zooms and bends."""

    def __init__(self, draws: Draws, moves: Array) -> None:
        self.numbers = draws.normal(LENGTH + 12, 3, 2) @ jnp.array([1, 1j])
        speeds = self.numbers[0] + 0.25 * self.numbers[-LENGTH - 1 :].cumsum(0)
        bend = draws.factor(0.01, 0.6) * draws.chance(0.6)
        paces = jnp.array([draws.factor(0.1, 5), draws.factor(2e-4, 5e-3), bend])
        paths = (speeds * paces * moves).cumsum(0)
        self.paths = paths - paths[LENGTH // 2]

    def waves(self, places: Array, first: int, frequency: float) -> Array:
        """A smooth random field, whose values are about as large as 1."""
        return 0.6 * sum(
            jnp.sin((places * direction).real * frequency * (1 + row) + 9 * direction.imag)
            for row in range(2)
            for direction in self.numbers[first + row]
        )

    def places(self, pixels: Array, frame: Array, delay: Array) -> Array:
        shift, turn, bend = self.paths[frame] * (1 - delay) + self.paths[frame + 1] * delay
        return (pixels + shift + bend * self.waves(pixels, 1, 0.025)) * jnp.exp(turn)


def specks(places: Array, spacing: Array, stretch: Array) -> Array:
    """Stars, snow or rain: one in each square, mostly faint."""
    cells = places / spacing
    corner = jnp.floor(cells.real) + 1j * jnp.floor(cells.imag)
    x, y, strength = (
        jnp.sin((corner * seed).real) * 4375.85 % 1
        for seed in (12.9 + 78.2j, 39.3 + 11.1j, 7 + 53j)
    )
    offset = (cells - corner - (0.2 + 0.2j) - 0.6 * (x + 1j * y)) * spacing
    return strength**3 * jnp.exp(-(offset.real**2) - (offset.imag / stretch) ** 2)


class Weave:
    """A fine and regular pattern, as of a screen, a mesh or a mosaic."""

    def __init__(self, draws: Draws) -> None:
        is_upright = draws.chance(0.4)
        self.turn = jnp.exp(1j * draws.between(0, np.pi) * ~is_upright)
        finest = draws.factor(0.6, 3.6).clip(max=np.pi)
        self.frequencies = finest, finest * draws.between(-1, 2).clip(0, 1)
        self.hardness = draws.factor(0.3, 5)
        self.depth = draws.factor(0.02, 0.8) * draws.chance(0.08)

    def at(self, places: Array) -> Array:
        turned, (across, down) = places * self.turn, self.frequencies
        wave = jnp.cos(turned.real * across) * jnp.cos(turned.imag * down)
        return 1 + self.depth * jnp.tanh(self.hardness * wave) / jnp.tanh(self.hardness)


def scene(key: Array, sources: Sources) -> Array:
    """RGB from 0 to 1, by frame, colour, row and column."""
    draws = Draws(key)
    axis = jnp.arange(SIDE) - SIDE / 2
    pixels = axis + 1j * axis[:, None]
    layers = [Layer(draws, draws.chance(moves)) for moves in (0.6, 0.9, 0.9)]
    shutter = draws.between(0, 0.7) * draws.chance(0.6)
    cut = draws.between(0, 4 * LENGTH)
    looks = [Look(draws, sources) for _ in range(2)]
    weaves = [Weave(draws) for _ in range(2)]
    edge = jnp.where(draws.chance(0.7), draws.between(0, 1.5), 9), draws.factor(3, 40)
    sky = draws.factor(7, 40), draws.factor(1, 5), draws.factor(0.15, 1) * draws.chance(0.15)

    def light(frame: Array, subsample: Array, delay: Array) -> Array:
        places = [layer.places(pixels + subsample, frame, delay * shutter) for layer in layers]
        back, front = (
            looks[k].at(places[k], frame, frame > cut) * weaves[k].at(places[k])[..., None]
            for k in range(2)
        )
        cover = jax.nn.sigmoid((layers[1].waves(places[1], 3, 0.02) - edge[0]) * edge[1])
        both = back + cover[..., None] * (front - back)
        return both + (1 - both) * sky[2] * specks(places[2], *sky[:2])[..., None]

    def exposure(frame: Array) -> Array:
        return jax.vmap(light, (None, 0, 0))(frame, SUBSAMPLES, jnp.arange(4) / 4).mean(0)

    frames = jnp.moveaxis(jax.vmap(exposure)(jnp.arange(LENGTH)), -1, 1)
    frames = jnp.roll(frames, jnp.floor(draws.between(-1, 2)).astype(int) * draws.chance(0.3), 1)
    grey = frames.mean(1, keepdims=True)
    frames = grey + draws.between(0.3, 1.5) * (frames - grey)
    # A soft lens, or a sharpened picture.
    softness = jnp.where(draws.chance(0.5), draws.between(-0.6, 0.2), 1)
    frames += softness * (blurred(frames, draws.factor(0.45, 1.8)) - frames)
    # Little that is real stays quite the same from frame to frame.
    grain = draws.factor(5e-4, 5e-3) * draws.chance(0.6)
    frames += grain * blurred(draws.normal(LENGTH, 1, SIDE, SIDE), 0.7)
    contrast = jnp.where(draws.chance(0.6), draws.between(0.8, 1.2), draws.factor(0.12, 0.8))
    flicker = 1 + draws.normal(LENGTH).cumsum() * draws.factor(1e-3, 1e-2) * draws.chance(0.3)
    lift = (1 - contrast) * draws.between(0, 0.8) ** 2
    return (frames * contrast * flicker[:, None, None, None] + lift).clip(0, 1)
