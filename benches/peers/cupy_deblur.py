"""The rounds of mode=deblur in CuPy, on the device. Prints the median microseconds of a frame.

python3 cupy_deblur.py COMPONENTS,WIDTH,HEIGHT,ROUNDS ...

Each argument is one transform. It uses cuFFT's real transforms and fused elementwise kernels, and
leaves out the plugin's floors and highlights. Its result is checked on a blurred picture first.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import TypeAlias

import cupy
from cupyx.scipy import ndimage

Array: TypeAlias = cupy.ndarray
GAP = 24


@cupy.fuse()
def edges_of(
    x: Array, y: Array, xx: Array, xy: Array, yy: Array, energy: Array
) -> tuple[Array, Array]:
    xx, yy = xx + energy, yy + energy
    share = energy / (xx * yy - xy * xy)
    return x - share * (yy * x - xy * y), y - share * (xx * y - xy * x)


@cupy.fuse()
def pursued(target: Array, levels: Array, reblurred: Array, is_seen: Array) -> Array:
    pushed = 0.96 * (target + levels) - 0.92 * reblurred
    return cupy.where(is_seen, pushed, reblurred)


@cupy.fuse()
def solved(target: Array, pull: Array, psf: Array, stiffness: Array) -> tuple[Array, Array]:
    sharp = (cupy.conj(psf) * target + pull) / stiffness
    return sharp, sharp * psf


def prepared(count: int, width: int, height: int, rounds: int) -> Callable[[], Array]:
    shape = (height, width)
    motion = cupy.zeros(shape, cupy.float32)
    motion[0, cupy.arange(-7, 8)] = 1 / 15
    psf = cupy.fft.rfft2(motion)
    fy, fx = cupy.fft.fftfreq(height)[:, None], cupy.fft.rfftfreq(width)
    roughness = 4 - 2 * cupy.cos(2 * cupy.pi * fx) - 2 * cupy.cos(2 * cupy.pi * fy)
    progress = [(index - 0.5) / (rounds - 1) - 0.444 for index in range(1, rounds)]
    weights = [0.25, *(0.038 * 2.718 ** (at * (at + 3.6)) for at in progress)]
    energies = [cupy.float32(count * 1930 * 2.718 ** (at * (0.7 * at - 4.32))) for at in progress]
    stiffnesses = [(abs(psf) ** 2 + weight * roughness).astype(cupy.float32) for weight in weights]
    is_seen = (cupy.arange(height)[:, None] < height - GAP) & (cupy.arange(width) < width - GAP)

    blocks = cupy.random.default_rng(0).uniform(0, 255, (count, height // 16, width // 16))
    scene = blocks.repeat(16, 1).repeat(16, 2).astype(cupy.float32)
    frame = cupy.rint(cupy.fft.irfft2(cupy.fft.rfft2(scene) * psf)).astype(cupy.uint8)

    def deblurred() -> Array:
        target = levels = frame.astype(cupy.float32)
        spectra = solved(cupy.fft.rfft2(target), cupy.complex64(0), psf, stiffnesses[0])
        for weight, energy, stiffness in zip(weights[1:], energies, stiffnesses[1:], strict=True):
            sharp, reblurred = (cupy.fft.irfft2(spectrum) for spectrum in spectra)
            x, y = (cupy.roll(sharp, -1, axis) - sharp for axis in (2, 1))
            products = (x * x, x * y, y * y)
            sums = (each.sum(0) if count > 1 else each[0] for each in products)
            tensor = (ndimage.uniform_filter(each, 3, mode="wrap") for each in sums)
            x, y = edges_of(x, y, *tensor, energy / cupy.float32(9))
            pull = weight * (cupy.roll(x, 1, 2) - x + cupy.roll(y, 1, 1) - y)
            target = pursued(target, levels, reblurred, is_seen)
            spectra = solved(cupy.fft.rfft2(target), cupy.fft.rfft2(pull), psf, stiffness)
        return cupy.rint(cupy.fft.irfft2(spectra[0])).clip(0, 255).astype(cupy.uint8)

    before, after = (
        float((((each - scene) * is_seen) ** 2).mean()) for each in (frame, deblurred())
    )
    if not after < before / 2:
        sys.exit(f"The peer leaves an error of {after}, from {before}")
    return deblurred


def main() -> None:
    parts = {argument: prepared(*map(int, argument.split(","))) for argument in set(sys.argv[1:])}
    times = []
    for _ in range(30):
        start = time.perf_counter()
        for argument in sys.argv[1:]:
            parts[argument]()
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    print(statistics.median(times) * 1e6)


if __name__ == "__main__":
    main()
