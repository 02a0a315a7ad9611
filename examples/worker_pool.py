"""Blurs pictures in a pool of worker processes, each of which gets the GPU.

python3 worker_pool.py --start-method fork photo.png other.jpg
"""

import argparse
import multiprocessing
from pathlib import Path

import numpy as np
from gst_array import run
from PIL import Image


def blur(path: Path) -> str:
    pixels, target = np.asarray(Image.open(path).convert("RGBA")), f"{path}.blurred.png"
    Image.fromarray(run(pixels, "cudafftfilter cutoff=0.05", video="RGBA")).save(target)
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes NAME.blurred.png beside each picture.")
    parser.add_argument("--start-method", choices=multiprocessing.get_all_start_methods())
    parser.add_argument("pictures", nargs="+", type=Path)
    arguments = parser.parse_args()
    # The parent makes no element. If it did, only spawned workers could use the GPU.
    with multiprocessing.get_context(arguments.start_method).Pool(4) as pool:
        print(*pool.map(blur, arguments.pictures), sep="\n")


if __name__ == "__main__":
    main()
