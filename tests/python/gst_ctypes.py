"""Plays a pipeline in this process, on a machine that has no PyGObject."""

import ctypes
from ctypes import c_void_p

PLAYING, NULL, EOS = 4, 1, 1
gst = ctypes.CDLL("libgstreamer-1.0.so.0")
for function in (gst.gst_parse_launch, gst.gst_element_get_bus, gst.gst_bus_timed_pop_filtered):
    function.restype = c_void_p


def play(description):
    gst.gst_init(None, None)
    pipeline = c_void_p(gst.gst_parse_launch(description.encode(), None))
    gst.gst_element_set_state(pipeline, PLAYING)
    bus = c_void_p(gst.gst_element_get_bus(pipeline))
    # After an error there is no end of stream.
    has_ended = gst.gst_bus_timed_pop_filtered(bus, ctypes.c_uint64(30 * 10**9), EOS)
    gst.gst_element_set_state(pipeline, NULL)
    assert has_ended
