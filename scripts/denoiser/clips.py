"""The training set: simulated recordings, with their motion and what the meter sees of them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import camera
import jax
import jax.numpy as jnp
import meter
import numpy as np
import scenes
import sources
from blocks import squares
from jax import Array
from learning import Compiled
from meter import Patches
from motion import tracked
from scenes import SIDE
from sources import LENGTH

# The frames whose noise is measured. The first is taken as a photograph.
MEASURED = np.array([0, 1, 9, 18])
# The filter learns from the middle of each clip.
CROP = 128


class Clip(NamedTuple):
    """The first channel and one other, whose frames are half as large."""

    noisy: tuple[Array, Array]
    clean: tuple[Array, Array]
    # To the previous frame and to the next two.
    vectors: Array
    scale: Array
    sigma: Array
    # These are by measurement and channel.
    patches: Patches
    noise: Array
    # Not the patches that a bar reaches into, whose noise is not that of the picture.
    are_scored: Array
    correlation: Array


def prepared(recording: camera.Recording, channel: Array) -> Clip:
    noisy, clean = (frames[:, jnp.array([0, channel])] for frames in recording[:2])
    scale, luma, numbers = recording.scale, noisy[:, 0], np.arange(LENGTH)
    variance = ((luma - clean[:, 0]) ** 2).mean()
    others = (numbers[:, None] + [-1, 1, 2]).clip(0, LENGTH - 1)

    def track(frame: Array, other: Array) -> Array:
        # The plugin matches a frame with its last output, or with a later frame as it is.
        left = jnp.where(other < frame, 0.2, 1)
        guide = clean[other, 0] + left * (luma[other] - clean[other, 0])
        return tracked(luma[frame], luma[other], guide, variance * (1 + (other > frame)))

    vectors = jax.vmap(jax.vmap(track, (None, 0)))(numbers, others)

    def survey(pair: Array, channel: Array, scale: Array) -> tuple[Any, ...]:
        y, x = meter.corners(SIDE // scale, SIDE // scale)
        frames = noisy[pair, channel]
        patches = meter.noted(frames, vectors[pair[1], 0], luma[pair[1]], scale, y, x)
        old, new = (squares(error, y, x, 8) for error in frames - clean[pair, channel])
        # Detail that a codec has lost is an error, but not one that can be filtered out.
        most = 2 * patches.energies[:, 0].at[:, 0].set(jnp.inf)
        correlation = (old * new).sum() / ((old**2 + new**2).sum() / 2 + 1e-6)
        are_scored = (new != 0).any(1).all(1) & (new != 0).any(2).all(1)
        return patches, jnp.minimum(meter.spectrum(new), most), are_scored, correlation

    pairs = (MEASURED[:, None] + [-1, 0]).clip(0)
    surveys = jax.vmap(jax.vmap(survey, (None, 0, 0)), (0, None, None))
    found = surveys(pairs, jnp.arange(2), jnp.array([1, scale]))

    def cropped(frames: Array) -> tuple[Array, Array]:
        first = (SIDE - CROP) // 2
        starts, sizes = (0, first // scale, first // scale), (LENGTH, CROP // 2, CROP // 2)
        parts = (
            frames[:, 0, first:-first, first:-first],
            jax.lax.dynamic_slice(frames[:, 1], starts, sizes),
        )
        return parts[0] - 128, parts[1] - 128 * (scale - 1)

    cells = (SIDE - CROP) // 16
    vectors = vectors[:, :, cells:-cells, cells:-cells]
    return Clip(cropped(noisy), cropped(clean), vectors, scale, recording.sigma, *found)


class Studio:
    """Makes so many batches of clips."""

    def __init__(self, folder: Path, batches: int, size: int) -> None:
        self.sources = sources.read(folder)
        self.keys = jax.random.split(jax.random.key(0), (batches, 2, size))
        self.channels, keys = 1 + jnp.arange(size) % 2, self.keys[0, 0]
        self.film = Compiled(jax.vmap(scenes.scene, (0, None)), keys, self.sources)
        self.record = Compiled(jax.vmap(camera.record), keys, self.film.shapes)
        self.prepare = Compiled(jax.vmap(prepared), self.record.shapes, self.channels)
        self.shapes: Clip = jax.tree.map(
            lambda leaf: leaf.update(shape=(batches * size, *leaf.shape[1:])), self.prepare.shapes
        )

    def batch(self, number: int) -> Clip:
        recordings = self.record(
            self.keys[number, 1], self.film(self.keys[number, 0], self.sources)
        )
        planes = np.array(recordings.noisy.astype(jnp.uint8))
        coded, are_noisy = (
            np.flatnonzero(recordings.is_for_x264),
            np.array(recordings.is_from_sensor),
        )
        seeds = coded + number * len(planes)
        with ThreadPoolExecutor() as threads:
            results = threads.map(camera.through_x264, planes[coded], are_noisy[coded], seeds)
            for index, result in zip(coded, results, strict=True):
                planes[index] = result
        noisy = jnp.where(recordings.is_for_x264.reshape(-1, 1, 1, 1, 1), planes, recordings.noisy)
        return self.prepare(recordings._replace(noisy=noisy), self.channels)

    def clips(self) -> Clip:
        with ThreadPoolExecutor(4) as threads:
            parts = list(threads.map(self.batch, range(len(self.keys))))
        return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *parts)
