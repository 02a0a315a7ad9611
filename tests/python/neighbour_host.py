"""A process with PyTorch or CuPy and the plugin in it. It drives GStreamer through ctypes."""

import ctypes
import importlib
import sys
from ctypes import c_void_p

import numpy as np

PLAYING, NULL, EOS, ERROR = 4, 1, 1, 2
library, first = sys.argv[1:]
gst, cuda = ctypes.CDLL("libgstreamer-1.0.so.0"), ctypes.CDLL("libcuda.so.1")
for function in (gst.gst_parse_launch, gst.gst_element_get_bus, gst.gst_bus_timed_pop_filtered):
    function.restype = c_void_p


def current():
    context, device = c_void_p(), ctypes.c_int(-1)
    cuda.cuCtxGetCurrent(ctypes.byref(context))
    cuda.cuCtxGetDevice(ctypes.byref(device))
    return context.value, device.value


def run_plugin():
    before = current()
    a = np.random.default_rng().random(1 << 20, dtype=np.float32)
    a.tofile("a.f32")
    gst.gst_init(None, None)
    description = (
        b"filesrc location=a.f32 blocksize=1048576 ! cudaadd backend=cuda operand-location=a.f32"
        b" ! filesink location=sum.f32"
    )
    pipeline = c_void_p(gst.gst_parse_launch(description, None))
    gst.gst_element_set_state(pipeline, PLAYING)
    bus = c_void_p(gst.gst_element_get_bus(pipeline))
    assert gst.gst_bus_timed_pop_filtered(bus, ctypes.c_uint64(60 * 10**9), EOS | ERROR)
    gst.gst_element_set_state(pipeline, NULL)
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
