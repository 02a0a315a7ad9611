"""Windows, pads and transforms radar cubes in a pool of worker processes, each with the GPU.

python3 fft_workers.py --window w.npy first.cf64 second.cf64
"""

import argparse
import multiprocessing
from functools import partial
from pathlib import Path

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

PIPELINE = """filesrc name=source blocksize=8388608
    ! cudafft name=fft sample-format=cf64 ! filesink name=sink"""


def transform(path: Path, shape: str, size: str, window: str) -> str:
    # Only here, in the worker: CUDA does not survive a fork, so the parent must not start it.
    Gst.init(None)
    pipeline = Gst.parse_launch(PIPELINE)
    fft, target = pipeline.get_by_name("fft"), f"{path}.spectrum"
    pipeline.get_by_name("source").props.location = str(path)
    pipeline.get_by_name("sink").props.location = target
    fft.props.shape, fft.props.size, fft.props.window_location = shape, size, window
    try:
        pipeline.set_state(Gst.State.PLAYING)
        ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
        message = pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, ends)
        if message.type == Gst.MessageType.ERROR:
            raise RuntimeError(message.parse_error()[0].message)
        return f"{target} on {fft.props.active_backend.value_nick}"
    finally:
        pipeline.set_state(Gst.State.NULL)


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
