"""The network that measures noise, as src/elements/denoise/noise/ runs it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blocks import BAND_SIZES, BANDS, DETAIL, at, band_energies, spectra_of, squares
from draws import pooled
from jax import Array

Weights = dict[str, Array]

KNOTS = 9
WIDTH = 24
SUMMARY = 48
ROUNDS = 3
# Patches across and down.
LATTICE = 23
# The frame, its difference from the last, and the frame at a quarter of its size.
VIEWS = 3
LEAST_ENERGY = 0.01
LEAST_SHARE = 0.004


class Patches(NamedTuple):
    # By patch, view and band.
    energies: Array
    levels: Array
    # The share of neighbouring samples that are equal.
    ties: Array


class Measured(NamedTuple):
    """Variances are logarithms to base 2."""

    by_level: Array
    by_band: Array
    # Of the levels.
    darkest: Array
    span: Array
    # What the network made of it all, which the filter's traits are taken from.
    summary: Array
    correlation: Array
    variance: Array


def shapes() -> dict[str, tuple[int, int]]:
    """The inputs and outputs of each layer, in the order of the file."""
    layers = {"patch": (VIEWS * BANDS + 7, WIDTH)}
    for number in range(ROUNDS):
        layers[f"context{number}"] = (2 * WIDTH + 1, WIDTH)
        layers[f"round{number}"] = (WIDTH + 2, WIDTH)
        # The plugin works out four outputs at a time, though two would do.
        layers[f"vote{number}"] = (WIDTH, 4)
    layers["summary"] = (2 * WIDTH + VIEWS * BANDS + SUMMARY + 3, SUMMARY)
    layers["afterthought"] = (SUMMARY + 1, SUMMARY)
    return layers | {"verdict": (SUMMARY + 1, 2 * BANDS + 1)}


def joined(*parts: Array | float) -> Array:
    return jnp.concatenate([jnp.atleast_1d(part) for part in parts])


def corners(height: Array | int, width: Array | int) -> tuple[Array, Array]:
    j, i = jnp.indices((LATTICE, LATTICE)).reshape(2, -1)
    return 1 + j * (height - 9) // (LATTICE - 1), 1 + i * (width - 9) // (LATTICE - 1)


def spectrum(blocks: Array) -> Array:
    return band_energies(spectra_of(blocks))


def unexplained(differences: Array, sums: Array) -> Array:
    """Less what a shift by a fraction of a sample explains."""
    for slopes in jnp.gradient(sums, axis=(2, 1)):
        shifts = (differences * slopes).sum((1, 2)) / ((slopes**2).sum((1, 2)) + 1e-3)
        differences -= shifts[:, None, None] * slopes
    return differences


def noted(
    frames: Array, vectors: Array, first: Array, scale: Array | int, y: Array, x: Array
) -> Patches:
    """Of the second frame of a channel. `first` is the first channel."""
    before, blocks = (squares(frame, y, x, 8) for frame in frames)
    moved = jnp.rint(at(vectors, (y + 4) * scale // 8, (x + 4) * scale // 8) / scale).astype(int)
    difference = blocks - squares(frames[0], y + moved[:, 0], x + moved[:, 1], 8)
    costs = [(one**2).sum((1, 2), keepdims=True) for one in (difference, blocks - before)]
    difference = jnp.where(costs[0] < 2 * costs[1], difference, blocks - before)
    difference = unexplained(difference * 0.5**0.5, 2 * blocks - difference)
    coarse = 4 * squares(pooled(frames[1], 4), y // 4 - 3, x // 4 - 3, 8)
    ties = sum((jnp.diff(blocks, axis=axis) == 0).mean((1, 2)) for axis in (1, 2)) / 2
    levels = squares(pooled(first, 4), (y + 4) * scale // 4 - 1, (x + 4) * scale // 4 - 1, 2)
    energies = jnp.stack([spectrum(view) for view in (blocks, difference, coarse)], 1)
    # The means of a patch and of its surroundings are the picture.
    return Patches(energies.at[:, ::2, 0].set(0), levels.mean((1, 2)), ties)


def nearness(levels: Array, darkest: Array, span: Array) -> Array:
    """Each level's weights on the knots, for linear interpolation."""
    positions = jnp.sqrt(((levels - darkest) / span).clip(0, 1)) * (KNOTS - 1)
    return jax.nn.relu(1 - abs(positions[..., None] - jnp.arange(KNOTS)))


def measure(
    weights: Weights, patches: Patches, is_there: Array, first: Measured | None
) -> Measured:
    """`first` is what was measured in the first channel, unless this is it."""
    darkest = jnp.where(is_there, patches.levels, jnp.inf).min()
    span = jnp.where(is_there, patches.levels, -jnp.inf).max() - darkest + 1
    is_varied = is_there * (patches.ties < 1)
    usual = is_varied @ jnp.log2(patches.energies[:, 0] @ DETAIL + LEAST_ENERGY)
    usual = 2 ** (usual / jnp.maximum(is_varied.sum(), 1))
    divisor = jnp.maximum(jnp.minimum((span / 255) ** 2, usual / 4), 1)
    energies = patches.energies / divisor
    details = energies @ DETAIL
    has_difference = ((details[:, 1] > LEAST_ENERGY) * is_there).sum() > 0.05 * is_there.sum()
    counts = is_there * (details[:, 2] > LEAST_ENERGY) + 1e-9
    counts /= counts.sum()
    energies += LEAST_ENERGY
    near = nearness(patches.levels, darkest, span)
    scores = jnp.log2(energies[:, 0]) @ DETAIL
    is_seen = jnp.array([1, has_difference, 1])[:, None]

    def feature(logarithms: Array) -> Array:
        return logarithms.clip(-14, 14) / 4

    spectra = feature(jnp.log2(energies) - scores[:, None, None]) * is_seen
    others = [feature(scores), patches.ties, near @ jnp.linspace(0, 1, KNOTS)]
    others += [0 * scores + same for same in (has_difference, first is not None, span > 510, 1)]
    inputs = jnp.hstack([spectra.reshape(len(scores), -1), jnp.stack(others, 1)])
    hidden = jax.nn.relu(inputs @ weights["patch"])
    trust, overall = counts, counts @ scores
    by_level = jnp.full(KNOTS, overall)
    spread = 1 / (1 + 4 * (np.arange(KNOTS) - np.arange(KNOTS)[:, None]) ** 4)
    for number in range(ROUNDS):
        context = joined(counts @ hidden, trust @ hidden, 1.0) @ weights[f"context{number}"]
        above = feature(scores[:, None] - jnp.stack([near @ by_level, overall + 0 * scores], 1))
        hidden += jax.nn.relu(jnp.hstack([hidden, above]) @ weights[f"round{number}"] + context)
        votes = hidden @ weights[f"vote{number}"]
        trust = counts * 2 ** votes[:, 0].clip(-12, 12)
        trust /= trust.sum()
        opinions = scores + votes[:, 1]
        overall = trust @ opinions
        by_level = (trust * opinions) @ near @ spread / (trust @ near @ spread)

    typical = jnp.log2(jnp.tensordot(trust * 2 ** -(near @ by_level), energies, 1))
    known = (
        (first.summary, feature(first.variance - jnp.log2(divisor)))
        if first
        else (jnp.zeros(SUMMARY), 0.0)
    )
    inputs = joined(
        counts @ hidden,
        trust @ hidden,
        (feature(typical) * is_seen).ravel(),
        *known,
        feature(overall),
        1.0,
    )
    summary = jax.nn.relu(inputs @ weights["summary"])
    summary += jax.nn.relu(joined(summary, 1.0) @ weights["afterthought"])
    verdict = joined(summary, 1.0) @ weights["verdict"]
    views = typical[:2].at[0, 0].set(jnp.maximum(typical[0, 1], typical[0, 4]))
    leaning = has_difference * (0.5 + 0.5 * jnp.tanh(verdict[:BANDS]))
    by_band = views[0] + leaning * (views[1] - views[0]) + verdict[BANDS:-1]
    by_band = jnp.where(
        has_difference, jnp.minimum(by_band, views[1] + 4 + 3 / BAND_SIZES), by_band
    )
    mean = jnp.log2(2**by_band @ DETAIL)
    by_level += mean + jnp.log2(divisor)
    by_band = jnp.log2(2 ** (by_band - mean) + LEAST_SHARE)
    shares = counts * jnp.maximum(patches.ties < 1, 1e-3)
    variance = jnp.log2(shares @ near @ 2**by_level / shares.sum())
    return Measured(by_level, by_band, darkest, span, summary, verdict[-1], variance)


def error(
    measured: Measured, patches: Patches, noise: Array, is_there: Array, floor: Array
) -> Array:
    """How far, in octaves of variance, it is from the energies of the patches' true `noise`."""
    counts = is_there * (patches.energies[:, 2] @ DETAIL > LEAST_ENERGY) + 1e-9
    counts /= counts.sum()
    near = nearness(patches.levels, measured.darkest, measured.span)
    found = (near @ 2**measured.by_level)[:, None] * 2**measured.by_band
    floor += 0.01 * counts @ noise @ DETAIL
    by_band = jnp.log2((counts @ found + floor) / (counts @ noise + floor))
    whitening = DETAIL / (counts @ noise + floor)
    ours, true = ((counts * ((x + floor) @ whitening)) @ near + 1e-6 for x in (found, noise))
    bands = np.sqrt(DETAIL + 1 / 63) / np.sqrt(DETAIL + 1 / 63).sum()
    return bands @ jnp.hypot(by_band, 0.15) + counts @ near @ jnp.hypot(jnp.log2(ours / true), 0.15)
