"""Gradient descent, and the files that it leaves."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from meter import Weights

OPTIMISER = optax.chain(optax.clip_by_global_norm(1), optax.contrib.muon(1.0, weight_decay=0.02))
# These layers start at 0, and so give what is sensible without training.
SILENT = ("vote", "verdict", "last", "biases", "direct")
COMPILERS = ThreadPoolExecutor()


class Compiled:
    """Compiling would take longer than training, so it goes on in the background."""

    def __init__(self, function: Callable[..., Any], *examples: Any) -> None:
        lowered = jax.jit(function).lower(*examples)
        self.future = COMPILERS.submit(lowered.compile)
        self.shapes = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), lowered.out_info
        )

    def __call__(self, *arguments: Any) -> Any:
        return self.future.result()(*arguments)


def picked(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def untrained(shapes: dict[str, tuple[int, int]]) -> tuple[Weights, Any]:
    """The weights, and the optimiser's moments."""
    random, weights = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        spread = 0 if any(word in name for word in SILENT) else shape[0] ** -0.5
        weights[name] = jnp.array(random.normal(0, spread, shape), jnp.float32)
    return weights, jax.jit(OPTIMISER.init)(weights)


def rates(steps: int, highest: float) -> Iterator[float]:
    """The learning rate rises quickly, stays a while, and falls in a straight line."""
    return (highest * min((step + 1) / 30, 1, (1 - step / steps) / 0.75) for step in range(steps))


def descend(loss: Callable[..., Any], state: Any, rate: float, shared: Any, examples: Any) -> Any:
    """`loss` takes the weights, what is shared and one example, and returns a by-product too."""
    weights, moments = state
    each = jax.vmap(jax.grad(loss, has_aux=True), (None, None, 0))
    gradients, results = each(weights, shared, examples)
    # No one example may outweigh the others by much.
    norms = jnp.sqrt(sum((leaf**2).sum((1, 2)) for leaf in gradients.values()))
    shares = 1 / jnp.maximum(norms, 3 * jnp.nanmedian(norms))
    shares = (jnp.nan_to_num(shares) / jnp.nansum(shares))[:, None, None]
    mean = jax.tree.map(lambda leaf: (jnp.nan_to_num(leaf) * shares).sum(0), gradients)
    updates, moments = OPTIMISER.update(mean, moments, weights)
    return (jax.tree.map(lambda old, by: old + rate * by, weights, updates), moments), results


def write(file: Path, layers: Weights, shapes: dict[str, tuple[int, int]]) -> None:
    """As kernels/denoise/networks.rs reads it."""
    floats = np.concatenate([np.append(shapes[name], layers[name]) for name in shapes])
    floats.astype("<f4").tofile(file)
