"""Remakes the denoiser's weights.

    git clone https://github.com/gianni-rosato/gb82-image-set DATA/gb82-image-set
    git clone https://github.com/intel-iot-devkit/sample-videos DATA/sample-videos
    python3 scripts/denoiser/train.py DATA kernels/denoise/weights

CREDITS.md, beside the weights, gives the credit and terms for that data. All noise is simulated.

It needs the x264 program, and PyPI's jax with CUDA, optax, opencv-python-headless and pillow. It
takes about five minutes on an H100. The seeds are fixed, but a GPU adds in no fixed order, so two
runs differ a little.
"""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import meter
import numpy as np
import passes
from blocks import BAND_SIZES, BANDS
from clips import CROP, MEASURED, Clip, Studio
from draws import Draws
from jax import Array
from learning import Compiled, descend, picked, rates, untrained, write
from meter import Measured, Patches, Weights
from passes import Averaged, Filter, Frames, Noise
from sources import LENGTH

# Batches, and the clips in each.
CLIPS = 72, 32
STEPS = {"meter": 14000, "high": 11000, "fast": 4500}
METER_BATCH, FILTER_BATCH = 256, 32
# The filter's gradient is followed through so many frames.
UNROLLED = 3
# The later frames of each step in turn. Steps with any take twice as long.
LOOKAHEADS = [0, 0, 0, 2]
START = time.time()


def say(words: str) -> None:
    print(f"{time.time() - START:4.0f} s: {words}", flush=True)


def measured(weights: Weights, patches: Patches, is_there: Array) -> tuple[Measured, Measured]:
    first = meter.measure(weights, picked(patches, 0), is_there, None)
    return first, meter.measure(weights, picked(patches, 1), is_there, first)


def metered(weights: Weights, clips: Clip) -> Any:
    everywhere = jnp.ones(meter.LATTICE**2, bool)
    return jax.vmap(jax.vmap(partial(measured, weights, is_there=everywhere)))(clips.patches)


def meter_loss(weights: Weights, clips: Clip, seed: Array) -> tuple[Array, Array]:
    draws = Draws(jax.random.key(seed))
    when = jnp.where(draws.chance(0.4), 0, draws.between(1, len(MEASURED)).astype(int))
    index = draws.between(0, len(clips.scale)).astype(int), when
    patches, noise = picked((clips.patches, clips.noise), index)
    are_scored, correlation = picked((clips.are_scored, clips.correlation), index)
    # Deeper formats, part of a picture, and one that is turned on its side.
    gain = jnp.where(draws.chance(0.15), draws.factor(1, 256), 1)
    order = np.arange(BANDS).reshape(4, 4)
    order = jnp.where(draws.chance(0.5), order, order.T).ravel()
    levels = patches.levels * gain
    # In 16 bits there is room for far more contrast beside the noise, and for something very hot.
    levels *= jnp.where(draws.chance(0.05), draws.factor(1, 100), 1)
    heat = draws.factor(300, 60000) * draws.chance(0.07) * jnp.array([draws.between(0, 1), 1])
    edges = heat[:, None, None] ** 2 * draws.factor(1e-3, 0.3) * draws.chance(0.8) / BAND_SIZES
    energies = patches.energies[..., order].at[:, :2, ::2, 1:].add(edges[..., 1:]) * gain**2
    patches = Patches(energies, levels.at[:, :2].add(gain * heat), patches.ties)
    sides = jnp.where(
        draws.chance(0.5), 1, jnp.array([draws.between(0.15, 1), draws.between(0.3, 1)])
    )
    places = jnp.indices((meter.LATTICE,) * 2).reshape(2, -1).T / meter.LATTICE
    is_there = ((places + draws.between(0, 1)) % 1 < sides).all(1)
    errors = []
    for k, found in enumerate(measured(weights, patches, is_there)):
        truth, counted = noise[k][:, order] * gain**2, is_there & are_scored[k]
        error = meter.error(found, picked(patches, k), truth, counted, 0.15 * gain**2)
        # The plugin has no use for the correlation, but guessing it puts that into the summary.
        errors.append(error + 0.5 * (when > 0) * (found.correlation - correlation[k]) ** 2)
    return errors[0] + 0.6 * errors[1], errors[0]


class MeterCourse:
    def __init__(self, clips: Clip) -> None:
        self.state, self.seeds = untrained(meter.shapes()), np.arange(METER_BATCH)
        self.step = Compiled(partial(descend, meter_loss), self.state, 0.0, clips, self.seeds)

    def scores(self, clips: Clip) -> Iterator[Array]:
        """Trains, and gives each step's errors in octaves."""
        for number, rate in enumerate(rates(STEPS["meter"], 0.01)):
            self.state, errors = self.step(
                self.state, rate, clips, self.seeds + METER_BATCH * number
            )
            yield errors


class Turn(NamedTuple):
    """What each member of a batch does in a step."""

    clip: Any
    frame: Any
    is_photograph: Any
    # Whether it has `sigma` set, if its noise is white.
    is_told: Any
    # Whether the noise is well known from the first frame on.
    follows_cut: Any
    # In octaves of variance. A user is further out than the meter.
    misjudgement: Any


def turns(clips: int) -> Iterator[Turn]:
    """A member stays with a clip for some steps, so that its average can grow old."""
    random, size = np.random.default_rng(0), FILTER_BATCH
    is_photograph = np.arange(size) < size // 4
    turn = Turn(np.zeros(size, int), np.full(size, LENGTH), *[is_photograph] * 4)
    while True:
        is_new = (turn.frame + 2 * UNROLLED > LENGTH) | is_photograph | (random.random(size) < 0.03)
        turn = Turn(
            np.where(is_new, random.integers(clips, size=size), turn.clip),
            np.where(is_new, 0, turn.frame + UNROLLED),
            is_photograph,
            np.where(is_new, random.random(size) < 0.25, turn.is_told),
            random.random(size) < 0.5,
            np.where(is_new, random.normal(0, 0.1, size), turn.misjudgement),
        )
        yield turn


def decibels(errors: Array) -> Array:
    """Errors that rounding would hide count for little."""
    return 10 * jnp.log10((errors[4:-4, 4:-4] ** 2).mean() + 0.4)


def filter_loss(lookahead: int, weights: Weights, shared: Any, example: Any) -> tuple[Array, Any]:
    (clips, meterings), (turn, pasts) = shared, example
    layers, sigma = passes.for_plugin(weights), clips.sigma[turn.clip]
    is_told = turn.is_told & (sigma > 0)

    def denoise(pasts: list[Averaged], frame: Array) -> tuple[list[Averaged], Array]:
        numbers = frame + jnp.arange(1 + lookahead)
        are_there = (numbers < LENGTH).at[0].set(frame > 0) & ~turn.is_photograph
        when = jnp.maximum((frame >= MEASURED).sum() - 1, turn.follows_cut) * ~turn.is_photograph
        vectors = clips.vectors[turn.clip, frame, : 1 + lookahead]
        first = clips.noisy[0][turn.clip, frame] + 128
        futures: list[Averaged] = []
        gains = []
        for k, past in enumerate(pasts):
            model = picked(meterings[k], (turn.clip, when))
            # Rounding adds a little to the noise.
            by_level = jnp.where(is_told, jnp.log2(sigma**2 + 0.1), model.by_level)
            by_level += turn.misjudgement * (1 + 2 * is_told)
            model = model._replace(by_level=by_level, by_band=model.by_band * ~is_told)
            noisy = clips.noisy[k][turn.clip, jnp.minimum(numbers, LENGTH - 1)]
            scale, guide = (clips.scale[turn.clip], futures[0].states) if k else (1, None)
            frames = Frames(noisy, vectors, are_there, first, scale, guide)
            output, future = Filter(layers, Noise(model, ~is_told, k > 0), frames).denoised(past)
            clean = clips.clean[k][turn.clip, frame]
            futures.append(future)
            gains.append(decibels(noisy[0] - clean) - decibels(output - clean))
        return futures, jnp.array(gains)

    pasts, gains = jax.lax.scan(denoise, pasts, turn.frame + jnp.arange(UNROLLED))
    luma, colour = gains.mean(0)
    return -(luma + 0.4 * colour) / 4, (pasts, luma)


class FilterCourse:
    def __init__(self, quality: str, clips: Clip, meterings: Any) -> None:
        self.quality, self.state = quality, untrained(passes.shapes(quality))
        self.pasts = [
            Averaged(
                jnp.zeros((FILTER_BATCH, side, side)),
                jnp.ones((FILTER_BATCH, side // 4 + 1, side // 4 + 1, passes.STATE)),
            )
            for side in (CROP, CROP // 2)
        ]
        examples = self.state, 0.0, (clips, meterings), (next(turns(1)), self.pasts)
        self.steps = {
            lookahead: Compiled(partial(descend, partial(filter_loss, lookahead)), *examples)
            for lookahead in set(LOOKAHEADS)
        }

    def scores(self, clips: Clip, meterings: Any) -> Iterator[Array]:
        """Trains, and gives each step's gains in decibels."""
        schedule = zip(rates(STEPS[self.quality], 0.02), turns(len(clips.scale)), strict=False)
        for number, (rate, turn) in enumerate(schedule):
            step = self.steps[LOOKAHEADS[number % len(LOOKAHEADS)]]
            self.state, results = step(self.state, rate, (clips, meterings), (turn, self.pasts))
            self.pasts, gains = results
            yield gains


def follow(name: str, scores: Iterator[Array]) -> None:
    recent = []
    for number, score in enumerate(scores, 1):
        recent.append(score)
        # The GPU is kept a few steps behind, and no more.
        jax.block_until_ready(recent[-3:][0])
        if number % 500 == 0:
            say(f"{name}, step {number}: {np.mean(jax.device_get(recent)):.3f}")
            recent.clear()


def main(data: Path, target: Path) -> None:
    studio = Studio(data, *CLIPS)
    with ThreadPoolExecutor(1) as thread:
        filming = thread.submit(studio.clips)
        for_meter = MeterCourse(studio.shapes)
        measure = Compiled(metered, for_meter.state[0], studio.shapes)
        courses = [FilterCourse(name, studio.shapes, measure.shapes) for name in passes.WIDTHS]
        clips = filming.result()
    say(f"{len(clips.scale)} clips")
    follow("meter", for_meter.scores(clips))
    write(target / "meter.f32", for_meter.state[0], meter.shapes())
    meterings = measure(for_meter.state[0], clips)
    for course in courses:
        follow(course.quality, course.scores(clips, meterings))
        layers = passes.for_plugin(course.state[0])
        write(target / f"{course.quality}.f32", layers, passes.shapes(course.quality))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
