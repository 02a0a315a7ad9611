"""A process with PyTorch or CuPy and the plugin in it."""

import ctypes
import importlib
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_void_p

import numpy as np
from gst_ctypes import play

library, first = sys.argv[1:]
cuda = ctypes.CDLL("libcuda.so.1")


def current():
    context, device = c_void_p(), ctypes.c_int(-1)
    cuda.cuCtxGetCurrent(ctypes.byref(context))
    cuda.cuCtxGetDevice(ctypes.byref(device))
    return context.value, device.value


def run_plugin():
    before = current()
    a = np.random.default_rng().random(1 << 20, dtype=np.float32)
    a.tofile("a.f32")
    play(
        "filesrc location=a.f32 blocksize=1048576 ! cudaadd backend=cuda operand-location=a.f32"
        " ! filesink location=sum.f32"
    )
    assert np.array_equal(np.fromfile("sum.f32", np.float32), a + a)
    assert current() == before


if first == "plugin":
    run_plugin()
module = importlib.import_module(library)
numbers = module.arange(1000, device="cuda") if library == "torch" else module.arange(1000)
for _ in range(2):
    assert int((numbers * numbers).sum()) == 332_833_500
    assert current()[0] is not None
    run_plugin()
assert int(numbers.sum()) == 499_500

if library == "torch":
    # Whole pipelines, with their allocations and waits, while a graph is being captured.
    graph, sizes = module.cuda.CUDAGraph(), ["width=320,height=240", "width=1920,height=1080"]
    pipelines = [
        f"videotestsrc num-buffers=5 ! video/x-raw,{size} ! cudafftfilter backend=cuda mode={mode}"
        " ! cudaadd backend=cuda ! fakesink"
        for size in sizes
        for mode in ("lowpass", "autonotch", "deconvolve")
    ]
    with module.cuda.graph(graph), ThreadPoolExecutor(3) as threads:
        numbers += 1
        list(threads.map(play, pipelines))
        numbers *= 2
    graph.replay()
    assert int(numbers.sum()) == 1_001_000
