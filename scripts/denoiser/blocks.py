"""The plugin's transform and bands of frequency. src/elements/denoise/tuning.rs explains them."""

import jax.numpy as jnp
import numpy as np
from jax import Array

PHASES = np.pi * (np.arange(8) + 0.5) / 8
COSINES = np.cos(np.arange(8)[:, None] * PHASES) * np.sqrt([1 / 8] + [1 / 4] * 7)[:, None]


def basis() -> tuple[np.ndarray, np.ndarray]:
    both = np.sin(PHASES) ** 1.2
    analysis = COSINES * np.sin(PHASES) ** 0.4
    synthesis = COSINES * np.sin(PHASES) ** 0.8 / (both + np.roll(both, 4))
    leaks = analysis[1:].sum(1) / analysis[0].sum()
    analysis[1:] -= leaks[:, None] * analysis[0]
    synthesis[0] += leaks @ synthesis[1:]
    norms = np.linalg.norm(analysis, axis=1, keepdims=True)
    return np.kron(analysis / norms, analysis / norms), np.kron(*[synthesis * norms] * 2)


ANALYSIS, SYNTHESIS = basis()


def banding(ranges: list[int]) -> np.ndarray:
    """For each band and coefficient, whether it is in it."""
    is_in = np.array(ranges) == np.arange(ranges[-1] + 1)[:, None]
    return 1.0 * np.kron(is_in, is_in)


IN_BAND = banding([0, 1, 2, 2, 3, 3, 3, 3])
BANDS = len(IN_BAND)
BAND_SIZES = IN_BAND.sum(1)
# Weights for a mean over a block's coefficients, without its own mean.
DETAIL = np.append(0, BAND_SIZES[1:]) / 63


def band_energies(spectra: Array) -> Array:
    return spectra**2 @ (IN_BAND.T / BAND_SIZES)


def spectra_of(blocks: Array) -> Array:
    # A GPU's usual precision would add noise of its own.
    return jnp.matmul(blocks.reshape(*blocks.shape[:-2], 64), ANALYSIS.T, precision="highest")


def analysed(canvas: Array, lead: int) -> Array:
    """The spectra of the blocks, 4 samples apart, of which the first starts so far before the canvas."""
    padded = jnp.pad(canvas, lead, "edge")
    tiles = padded.reshape(len(padded) // 4, 4, -1, 4).transpose(0, 2, 1, 3)
    pairs = jnp.concatenate([tiles[:, :-1], tiles[:, 1:]], 3)
    blocks = jnp.concatenate([pairs[:-1], pairs[1:]], 2)
    return spectra_of(blocks)


def synthesised(spectra: Array, lead: int) -> Array:
    blocks = (spectra @ SYNTHESIS).reshape(*spectra.shape[:2], 8, 8)
    halves = blocks[1:, :, :4] + blocks[:-1, :, 4:]
    tiles = halves[:, 1:, :, :4] + halves[:, :-1, :, 4:]
    canvas = tiles.transpose(0, 2, 1, 3).reshape(4 * len(tiles), -1)
    extra = lead - 4
    return canvas[extra : canvas.shape[0] - extra, extra : canvas.shape[1] - extra]


def at(entries: Array, rows: Array, columns: Array) -> Array:
    """Beyond its edges, a map repeats them."""
    return entries[rows.clip(0, len(entries) - 1), columns.clip(0, entries.shape[1] - 1)]


def squares(picture: Array, rows: Array, columns: Array, side: int) -> Array:
    """Those with these top left corners."""
    steps = jnp.arange(side)
    return at(picture, rows[..., None, None] + steps[:, None], columns[..., None, None] + steps)


def between(entries: Array) -> Array:
    """The mean of each 2×2."""
    return (entries[:-1, :-1] + entries[:-1, 1:] + entries[1:, :-1] + entries[1:, 1:]) / 4


def around(entries: Array) -> Array:
    """The same at every corner of an entry, so with a row and a column more."""
    return between(jnp.pad(entries, [(1, 1), (1, 1)] + [(0, 0)] * (entries.ndim - 2), "edge"))
