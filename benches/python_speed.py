"""Times the examples' `run` beside CuPy, both from NumPy and back, once their results agree.

GST_PLUGIN_PATH=target/release PYTHONPATH=examples python3 benches/python_speed.py
"""

from collections.abc import Callable
from functools import partial

import cupy
import numpy as np
from cupyx.scipy import ndimage
from gst_array import run
from peers.cupy_peer import from_numpy, microseconds

THERE_AND_BACK = "cudafft ! cudafft direction=inverse"
Work = Callable[[cupy.ndarray], cupy.ndarray]


def there_and_back(array: cupy.ndarray) -> cupy.ndarray:
    return cupy.fft.irfftn(cupy.fft.rfftn(array), array.shape, range(array.ndim))


def blur(cutoff: float) -> Work:
    sigma = np.sqrt(np.log(2) / 2) / (np.pi * cutoff)
    return partial(ndimage.gaussian_filter, sigma=sigma)


CASES: list[tuple[str, tuple[int, ...], str, Work]] = [
    ("cudafft", (1024, 1024), "float32", cupy.fft.rfft2),
    ("cudafft", (1 << 20,), "complex64", cupy.fft.fft),
    ("cudafft", (1 << 20,), "float64", cupy.fft.rfft),
    ("cudafft", (64, 64), "float32", cupy.fft.rfft2),
    (THERE_AND_BACK, (1024, 1024), "float32", there_and_back),
    (THERE_AND_BACK, (99, 101, 105), "float32", there_and_back),
    (THERE_AND_BACK, (4096, 4096), "float32", there_and_back),
    (THERE_AND_BACK, (4096,), "float32", there_and_back),
    ("cudafftfilter cutoff=0.1", (1024, 1024), "float32", blur(0.1)),
    ("cudafftfilter cutoff=0.01", (3000, 4000), "float32", blur(0.01)),
]


def main() -> None:
    print("| Elements | Array | µs | CuPy, µs | Speed-up |\n|---|---|---|---|---|")
    for description, shape, dtype, work in CASES:
        array = np.random.default_rng(0).normal(size=shape).astype(dtype)
        ours, theirs = partial(run, description=description, backend="cuda"), from_numpy(work)
        scale = max(np.abs(theirs(array)).max(), np.abs(array).max())
        assert np.abs(ours(array) - theirs(array)).max() < 1e-3 * scale, description
        own, peer = (microseconds(array, each) for each in (ours, theirs))
        name = f"{'×'.join(map(str, shape))} {dtype}"
        print(f"| `{description}` | {name} | {own:.0f} | {peer:.0f} | {peer / own:.2f}× |")


if __name__ == "__main__":
    main()
