"""Random numbers and smoothing, for the simulations."""

import jax
import jax.numpy as jnp
from jax import Array


class Draws:
    """A JAX key that splits itself."""

    def __init__(self, key: Array) -> None:
        self.root, self.count = key, 0
        # Each call of the generator takes long to compile, so single numbers come from a stock.
        self.stock, self.taken = jax.random.uniform(self.key(), (256,)), 0

    def key(self) -> Array:
        self.count += 1
        return jax.random.fold_in(self.root, self.count)

    def between(self, low: float, high: float) -> Array:
        self.taken += 1
        assert self.taken < len(self.stock)
        return low + (high - low) * self.stock[self.taken]

    def factor(self, low: float, high: float) -> Array:
        """Evenly spread in its logarithm."""
        return low * (high / low) ** self.between(0, 1)

    def chance(self, probability: float) -> Array:
        return self.between(0, 1) < probability

    def normal(self, *shape: int) -> Array:
        return jax.random.normal(self.key(), shape)


def blurred(pictures: Array, across: float | Array, down: float | Array | None = None) -> Array:
    """By a Gaussian on the last two axes, which are equally long."""
    places = jnp.arange(pictures.shape[-1])

    def matrix(width: float | Array) -> Array:
        return jax.nn.softmax(-0.5 * ((places - places[:, None]) / (width + 1e-2)) ** 2)

    with jax.default_matmul_precision("highest"):
        return matrix(across if down is None else down) @ pictures @ matrix(across).T


def pooled(pictures: Array, side: int) -> Array:
    """The means of squares on the last two axes."""
    *rest, height, width = pictures.shape
    return pictures.reshape(*rest, height // side, side, width // side, side).mean((-3, -1))
