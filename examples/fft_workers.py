"""Windows, pads and transforms radar cubes in a pool of worker processes, each with the GPU.

python3 fft_workers.py --window w.npy first.cf64 second.cf64
"""

import argparse
import multiprocessing
from functools import partial
from pathlib import Path

import numpy as np
from gst_array import run


def transform(path: Path, shape: str, size: str, window: str) -> str:
    cubes, target = np.fromfile(path, np.complex128), f"{path}.spectrum"
    run(cubes, "cudafft", shape=shape, size=size, window_location=window).tofile(target)
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes NAME.spectrum beside each file of cubes.")
    parser.add_argument("--start-method", choices=multiprocessing.get_all_start_methods())
    parser.add_argument("--shape", default="256,256,8")
    parser.add_argument("--size", default="256,256,32")
    parser.add_argument("--window", default="", help="an array of that shape, raw or .npy")
    parser.add_argument("files", nargs="+", type=Path)
    given = parser.parse_args()
    work = partial(transform, shape=given.shape, size=given.size, window=given.window)
    with multiprocessing.get_context(given.start_method).Pool(4) as pool:
        print(*pool.map(work, given.files), sep="\n")


if __name__ == "__main__":
    main()
