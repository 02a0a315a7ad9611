"""Makes a process's first calls to the examples' filter from many threads at once."""

import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from picture_filter import filter_picture
from PIL import Image

THREADS = 16
start = Barrier(THREADS)


def filtered_level(level):
    picture = Image.new("RGB", (8, 8), (level, 0, 0))
    start.wait()
    return filter_picture(picture, "lowpass", 0.1)[0].getpixel((4, 4))[0]


# Lets threads interrupt each other wherever they can.
sys.setswitchinterval(1e-6)
with ThreadPoolExecutor(THREADS) as threads:
    assert list(threads.map(filtered_level, range(THREADS))) == list(range(THREADS))
