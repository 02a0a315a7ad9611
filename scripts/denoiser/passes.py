"""The filter and its networks, as merge.cu and wiener.cu in kernels/denoise/ run them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blocks import BAND_SIZES, BANDS, IN_BAND, analysed, around, at, synthesised
from draws import pooled
from jax import Array
from meter import SUMMARY, Measured, Weights, joined, nearness
from motion import by_tile, warped, warped_states

# The width of each network of each `quality`.
WIDTHS = {"high": {"blend": 24, "fade": 8, "wiener": 24}, "fast": {"blend": 4, "fade": 4}}
TRAITS = 4
# A block's share of one frame's noise, and then what the network remembers of it.
STATE = 4
USELESS = 2.0**20
SURELY_REAL = 64
# The blocks whose means a block's own is compared with lie on these octagons.
RINGS = np.array([[1.5, 0.5], [3.5, 1.5], [6.5, 2.5]])
DETAILS = BANDS - 1
# Before training: each band's output, the one on a coefficient's own energy, and the others.
UNTRAINED = {
    "blend": [0] * BANDS + [-4] + [0] * (STATE - 1),
    "fade": [-1] * DETAILS + [-5],
    "wiener": [0] * DETAILS + [1, 1] + [-3] * len(RINGS),
}


class Noise(NamedTuple):
    measured: Measured
    is_measured: Array
    is_colour: bool


class Averaged(NamedTuple):
    canvas: Array
    states: Array


class Frames(NamedTuple):
    """Of one channel."""

    # The current one, and then the later ones.
    canvases: Array
    # These two are for the past, and then for the later frames.
    vectors: Array
    are_there: Array
    # The first channel's canvas, how many times as wide that is, and its states unless this is it.
    first: Array
    scale: Array | int
    guide: Array | None


def shapes(quality: str) -> dict[str, tuple[int, int]]:
    """The inputs and outputs of each layer, in the order of the file."""
    inputs = {
        "blend": BANDS + 1 + DETAILS * (quality == "high"),
        "fade": DETAILS,
        "wiener": DETAILS + BANDS + 2 * len(RINGS),
    }
    layers = {"traits": (SUMMARY, TRAITS)}
    for name, width in WIDTHS[quality].items():
        outputs = len(UNTRAINED[name])
        layers[f"{name} biases"] = (BANDS + TRAITS + 4, 2 * width + outputs)
        layers[f"{name} first"] = (inputs[name] + 2 * STATE, width)
        layers[f"{name} middle"] = (width, width)
        layers[f"{name} last"] = (width, outputs)
        layers[f"{name} direct"] = (1, BANDS if name == "blend" else DETAILS)
    return layers


def for_plugin(trained: Weights) -> Weights:
    """Training wants inputs near 1 and a sound filter at 0. The plugin need not know of that."""
    layers = trained | {"traits": trained["traits"] / 4}
    for name, outputs in UNTRAINED.items():
        if f"{name} first" in trained:
            biases = trained[f"{name} biases"].at[:BANDS].divide(4)
            layers[f"{name} biases"] = biases.at[-1, -len(outputs) :].add(np.array(outputs))
            layers[f"{name} first"] = trained[f"{name} first"] / 4
            layers[f"{name} direct"] = trained[f"{name} direct"] + 0.5
    return layers


def octaves(energies: Array) -> Array:
    return jnp.minimum(jnp.log2(energies + 0.125), 12)


def bands(energies: Array) -> Array:
    return octaves(energies @ (IN_BAND.T / BAND_SIZES))


def power(exponents: Array) -> Array:
    return 2 ** exponents.clip(-30, 30)


def described(states: Array) -> Array:
    return states.at[..., 0].set(jnp.log2(jnp.minimum(states[..., 0], 2)))


class Filter:
    """For one frame of one channel."""

    def __init__(self, layers: Weights, noise: Noise, frames: Frames) -> None:
        self.layers, self.noise, self.frames = layers, noise, frames
        self.is_fast = "wiener first" not in layers
        # These are for the second pass's blocks. The first pass has a row and a column fewer.
        j, i = jnp.indices([side // 4 + 2 for side in frames.canvases.shape[1:]]) * frames.scale
        model, brightness = noise.measured, at(around(pooled(frames.first, 4)), j, i)
        variances = nearness(brightness, model.darkest, model.span) @ 2**model.by_level + 1e-4
        self.units = 2 ** -(model.by_band @ IN_BAND) / variances[..., None]
        self.guides = jnp.zeros((*j.shape, STATE))
        if frames.guide is not None:
            self.guides = described(at(frames.guide, j, i))

    def network(
        self, name: str, inputs: list[Array], energies: Array, is_later: bool = False
    ) -> tuple[Array, Array]:
        """Returns a factor for each coefficient, and the other outputs."""
        model, is_measured, is_colour = self.noise
        first, middle, last, direct = (
            self.layers[f"{name} {layer}"] for layer in ("first", "middle", "last", "direct")
        )
        traits = jnp.tanh(model.summary @ self.layers["traits"]) * is_measured
        facts = joined(model.by_band, traits, is_measured, is_colour, is_later, True)
        biases = jnp.split(facts @ self.layers[f"{name} biases"], [len(last), 2 * len(last)])
        hidden = jax.nn.relu(jnp.dstack(inputs) @ first + biases[0])
        hidden += jax.nn.relu(hidden @ middle + biases[1])
        outputs, count = hidden @ last + biases[2], direct.size
        by_band = power(outputs[..., :count] + inputs[0] * direct[0]) @ IN_BAND[-count:]
        on_energy = power(outputs[..., count, None]) + 1 / SURELY_REAL
        return by_band + on_energy * energies, outputs[..., count + 1 :]

    def blend(
        self, spectra: Array, states: Array, other: Array, other_share: Array, is_later: bool
    ) -> tuple[Array, Array]:
        unit, share, is_there = self.units[:-1, :-1], states[..., :1], other_share < 2
        difference = (analysed(other, 4) - spectra) * is_there
        energies = difference**2 * unit / (share + other_share)
        inputs = [bands(energies), described(other_share), described(states), self.guides[:-1, :-1]]
        if not self.is_fast:
            mean = spectra + difference * share / (share + other_share)
            inputs.append(bands(mean**2 * unit)[..., 1:])
        factors, outputs = self.network("blend", inputs, energies, is_later)
        gains = share / (share + (other_share + 0.01) * factors) * is_there
        share = jnp.maximum(share * (1 - gains.mean(-1, keepdims=True)), 0.01)
        return spectra + gains * difference, jnp.dstack([share, 4 * outputs / (1 + abs(outputs))])

    def faded(self, spectra: Array, states: Array) -> Array:
        """What the first pass removes."""
        details = spectra.at[..., 0].set(0)
        energies = details**2 * self.units[:-1, :-1] / states[..., :1]
        inputs = [bands(energies)[..., 1:], described(states), self.guides[:-1, :-1]]
        return synthesised(details / (1 + self.network("fade", inputs, energies)[0] ** 2), 4)

    def wiener(self, merged: Averaged, faded: Array, means: Array) -> Array:
        states = around(merged.states)
        unit = self.units / states[..., :1]
        spectra, removed = analysed(merged.canvas, 6), analysed(faded, 6)
        energies = (spectra - removed).at[..., 0].set(0) ** 2 * unit
        signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
        turns = [(a * s, b * t) for a, b in (RINGS.T, RINGS.T[::-1]) for s, t in signs]
        down, across = (np.array(turns) - 0.5).astype(int).transpose(1, 2, 0)
        rows, columns = jnp.indices(unit.shape[:2])[..., None, None]
        others = at(jax.lax.stop_gradient(means), rows + down, columns + across)
        apart = others - spectra[..., 0, None, None]
        weights = 1 / (1 + apart**2 * unit[..., 0, None, None] / 16) ** 2
        likeness, pulls = weights.mean(-1), (weights * apart).mean(-1)
        rings = jnp.stack([4 * likeness, octaves(pulls**2 * unit[..., :1])], -1)
        inputs = [bands(energies)[..., 1:], bands(removed**2 * unit), described(states)]
        inputs += [self.guides, rings.reshape(*unit.shape[:2], -1)]
        factors, outputs = self.network("wiener", inputs, energies)
        change = -spectra / (1 + factors)
        change += (outputs[..., :1] / 4).clip(0, 1) * (-removed - change)
        trust = power(outputs[..., 1:])
        pull = (trust * pulls).sum(-1) / (1 + (trust * likeness).sum(-1))
        return merged.canvas + synthesised(change.at[..., 0].set(pull), 6)

    def denoised(self, past: Averaged) -> tuple[Array, Averaged]:
        """Returns the output, and the next frame's past."""
        canvases, vectors, are_there, _, scale, _ = self.frames
        current, own = canvases[0], analysed(canvases[0], 4)
        tiles = [by_tile(one, scale, current.shape) for one in vectors]
        states = around(warped_states(past.states, tiles[0]))
        share = jnp.where(are_there[0], states[..., :1], USELESS)
        states = (states * are_there[0]).at[..., 0].set(1)
        spectra, states = self.blend(own, states, warped(past.canvas, tiles[0]), share, False)
        # Only the change is transformed back, so that a GPU's rounding stays small beside it.
        merged = past = Averaged(current + synthesised(spectra - own, 4), states)
        for later in range(1, len(canvases)):
            other = warped(canvases[later], tiles[later])
            share = jnp.full_like(share, jnp.where(are_there[later], 1, USELESS))
            spectra, after = self.blend(spectra, states, other, share, True)
            states = states.at[..., 0].set(after[..., 0])
            merged = Averaged(current + synthesised(spectra - own, 4), states)
        faded = self.faded(spectra, states)
        if self.is_fast:
            return merged.canvas - faded, past
        return self.wiener(merged, faded, spectra[..., 0]), past
