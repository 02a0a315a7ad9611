"""Finds and follows motion much as `quality=high` does, so that the networks meet its mistakes."""

import jax
import jax.numpy as jnp
import numpy as np
from blocks import at, between, squares
from draws import pooled
from jax import Array

SPLINE = np.array([[81, -149, 4, 64], [-44, 101, -57, 0], [15, -30, 15, 0]]) / 64


def offsets(reach: int) -> np.ndarray:
    return np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach


def tracked(current: Array, other: Array, guide: Array, variance: Array) -> Array:
    """A vector, down and across, for each 8×8."""
    vectors = jnp.zeros((1, 1, 2), int)
    for halvings in (3, 2, 1, 0):
        ours, theirs = (pooled(x, 1 << halvings) for x in (current, other if halvings else guide))
        j, i = jnp.indices((-(-ours.shape[0] // 8), -(-ours.shape[1] // 8)))
        windows, unit = squares(ours, 8 * j - 4, 8 * i - 4, 16), variance * (256 >> 2 * halvings)

        def costs(trials: Array, known: tuple[Array, ...] = (windows, theirs, j, i)) -> Array:
            windows, theirs, j, i = known
            found = squares(theirs, 8 * j - 4 + trials[..., 0], 8 * i - 4 + trials[..., 1], 16)
            return ((found - windows) ** 2).sum((-2, -1))

        def best(trials: Array, charges: Array) -> Array:
            chosen = (costs(trials) + charges[:, None, None]).argmin(0)
            return jnp.take_along_axis(trials, chosen[None, ..., None], 0)[0]

        near = np.indices((2, 2)).reshape(2, 4, 1, 1)
        starts = 2 * at(vectors, (j - 1) // 2 + near[0], (i - 1) // 2 + near[1])
        vectors = best(jnp.concatenate([0 * starts[:1], starts]), -0.05 * unit * jnp.eye(5)[0])
        steps = offsets(3 if halvings == 3 else 1)
        vectors = best(vectors + steps[:, None, None], 0.04 * unit * abs(steps).sum(1))

    steps = offsets(1)[:, None, None]
    nine = costs(vectors + steps)
    before, after = nine[np.array([1, 3])], nine[np.array([7, 5])]
    slopes = 0.5 * (before - after)
    curvatures = jnp.maximum(before + after - 2 * nine[4], 0) + 0.04 * unit
    most = 0.8 * jnp.sqrt(curvatures.prod(0))
    twist = (0.35 * (nine[0] + nine[8] - nine[2] - nine[6])).clip(-most, most)
    fractions = (slopes * curvatures[::-1] - twist * slopes[::-1]) / (curvatures.prod(0) - twist**2)
    vectors += jnp.moveaxis(fractions.clip(-0.7, 0.7), 0, -1)
    others = at(vectors, j + steps[..., 0], i + steps[..., 1])
    weights = 1 / (1 + 4 * ((others - vectors) ** 2).sum(-1, keepdims=True) ** 2)
    vectors = (weights * others).sum(0) / weights.sum(0)
    lengths = (vectors**2).sum(-1, keepdims=True)
    return vectors * lengths / (lengths + 0.005)


def by_tile(vectors: Array, scale: Array | int, shape: tuple[int, ...]) -> Array:
    """For each 4×4 of a channel of this shape, in its own samples."""
    places = (jnp.indices((shape[0] // 4, shape[1] // 4)) + 0.5) * scale / 2
    cells = (jnp.floor(places - 0.5) + np.array(list(np.ndindex(2, 2)))[..., None, None]).astype(
        int
    )
    own, others = at(vectors, *places.astype(int)), at(vectors, cells[:, 0], cells[:, 1])
    nearness = (1 - abs(cells + 0.5 - places)).prod(1)[..., None]
    weights = nearness / (8 + ((others - own) ** 2).sum(-1, keepdims=True) ** 2)
    return (weights * others).sum(0) / weights.sum(0) / scale


def warped(canvas: Array, tile_vectors: Array) -> Array:
    whole, fraction = jnp.floor(tile_vectors).astype(int), tile_vectors % 1
    taps = [jnp.polyval(jnp.array(cubic), fraction) for cubic in SPLINE[::-1]]
    taps += [jnp.polyval(jnp.array(cubic), 1 - fraction) for cubic in SPLINE]
    j, i = jnp.indices(whole.shape[:2])
    areas = squares(canvas, 4 * j + whole[..., 0] - 2, 4 * i + whole[..., 1] - 2, 9)
    rows = sum(tap[..., 1, None, None] * areas[..., k : k + 4] for k, tap in enumerate(taps))
    tiles = sum(tap[..., 0, None, None] * rows[..., k : k + 4, :] for k, tap in enumerate(taps))
    return jax.lax.transpose(tiles, (0, 2, 1, 3)).reshape(canvas.shape)


def warped_states(states: Array, tile_vectors: Array) -> Array:
    steps, (j, i) = jnp.rint(tile_vectors / 4).astype(int), jnp.indices(tile_vectors.shape[:2])
    return at(between(states), j + steps[..., 0], i + steps[..., 1])
