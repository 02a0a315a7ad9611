"""Filters 4K grey NumPy frames with CuPy, the usual way. Prints the median microseconds."""

import statistics
import time

import cupy
import numpy

HEIGHT, WIDTH = 2160, 3840


def main() -> None:
    frames = numpy.random.default_rng(0).integers(0, 256, (32, HEIGHT, WIDTH), dtype=numpy.uint8)
    squared = cupy.fft.fftfreq(HEIGHT)[:, None] ** 2 + cupy.fft.rfftfreq(WIDTH) ** 2
    response = cupy.exp2(-squared / 0.01).astype(cupy.float32)
    times = []
    for turn in range(100):
        start = time.perf_counter()
        picture = cupy.asarray(frames[turn % len(frames)]).astype(cupy.float32)
        filtered = cupy.fft.irfft2(cupy.fft.rfft2(picture) * response, s=picture.shape)
        cupy.asnumpy(cupy.rint(filtered).clip(0, 255).astype(cupy.uint8))
        times.append(time.perf_counter() - start)
    print(statistics.median(times) * 1e6)


if __name__ == "__main__":
    main()
