"""Does one job on NumPy arrays with CuPy, the usual way. Prints the median microseconds.

python3 cupy_peer.py filter | cube | spectrogram | picture | round-trip
"""

import statistics
import sys
import time
from collections.abc import Callable

import cupy
import numpy

ROTATED_BYTES = 256 << 20
Job = tuple[numpy.ndarray, Callable[[cupy.ndarray], cupy.ndarray]]
random = numpy.random.default_rng(0)


def low_pass() -> Job:
    squared = cupy.fft.fftfreq(2160)[:, None] ** 2 + cupy.fft.rfftfreq(3840) ** 2
    response = cupy.exp2(-squared / 0.01).astype(cupy.float32)

    def work(frame: cupy.ndarray) -> cupy.ndarray:
        spectrum = cupy.fft.rfft2(frame.astype(cupy.float32)) * response
        return cupy.rint(cupy.fft.irfft2(spectrum, s=frame.shape)).clip(0, 255).astype(cupy.uint8)

    return random.integers(0, 256, (2160, 3840), dtype=numpy.uint8), work


def cube() -> Job:
    window = cupy.hanning(256)[:, None, None] * cupy.hanning(256)[:, None] * cupy.hanning(8)
    samples = random.random((256, 256, 16)).view(complex)
    return samples, lambda cube: cupy.fft.fftn(cube * window, (256, 256, 32), (0, 1, 2))


def spectrogram() -> Job:
    window = cupy.hanning(2048).astype(cupy.float32)
    samples = random.random((512, 2048), numpy.float32)
    return samples, lambda rows: 20 * cupy.log10(abs(cupy.fft.rfft(rows * window)))


def picture() -> Job:
    return random.random((1024, 1024), numpy.float32), cupy.fft.rfft2


def round_trip() -> Job:
    return picture()[0], lambda array: cupy.fft.irfft2(cupy.fft.rfft2(array), array.shape)


def from_numpy(work: Callable[[cupy.ndarray], cupy.ndarray]) -> Callable[..., numpy.ndarray]:
    return lambda array: cupy.asnumpy(work(cupy.asarray(array)))


def microseconds(array: numpy.ndarray, work: Callable[[numpy.ndarray], numpy.ndarray]) -> float:
    arrays = [array.copy() for _ in range(min(ROTATED_BYTES // array.nbytes, 100))]
    times = []
    for turn in range(100):
        start = time.perf_counter()
        work(arrays[turn % len(arrays)])
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main() -> None:
    jobs = {"filter": low_pass, "cube": cube, "spectrogram": spectrogram, "picture": picture}
    array, work = {**jobs, "round-trip": round_trip}[sys.argv[1]]()
    print(microseconds(array, from_numpy(work)))


if __name__ == "__main__":
    main()
