"""Runs a NumPy array through GStreamer elements. Any thread or worker process may call `run`.

spectrum = run(picture, "cudafft shape=256,256")

It calls GStreamer's C functions through ctypes, so it needs no PyGObject.
"""

from __future__ import annotations

import atexit
import math
import os
import re
import threading
import warnings
import weakref
from ctypes import CDLL, Structure, byref, c_char, c_char_p, c_int, c_size_t, c_uint64, c_void_p

import numpy as np

DTYPES = {"u8": "u1", "u16": "u2", "s16": "i2", "u32": "u4", "s32": "i4", "f32": "f4", "f64": "f8"}
DTYPES.update(cf32="c8", cf64="c16")
PIXEL_BYTES = {"GRAY8": 1, "GRAY16_LE": 2, "RGB": 3, "BGR": 3, "RGBA": 4, "BGRA": 4}
MOST_IDLE, MOST_LENT = 8, 4
# GStreamer's states, kinds of message, format of a segment, and flags of a memory and of a map.
NULL, PLAYING, ERROR, WARNING, BYTES, READ_ONLY, READ_WRITE = 1, 4, 2, 4, 2, 2, 3


class Pointer(c_void_p):
    """A result that ctypes does not turn into a number, which it would cut to 32 bits."""


class GError(Structure):
    _fields_ = [("domain", c_int), ("code", c_int), ("message", c_char_p)]


class MapInfo(Structure):
    _fields_ = [("head", c_void_p * 2), ("data", c_void_p), ("rest", c_void_p * 10)]


gst = CDLL("libgstapp-1.0.so.0")  # It brings in GStreamer's core and GLib.
for function in """parse_launch_full bin_get_by_name element_get_bus element_get_static_pad
    bus_pop_filtered message_get_structure caps_from_string caps_to_string segment_new
    event_new_stream_start event_new_caps event_new_segment event_new_eos event_new_flush_start
    event_new_flush_stop buffer_new_wrapped_full app_sink_try_pull_sample sample_get_buffer
    sample_get_caps pad_get_peer object_get_parent buffer_peek_memory""".split():
    getattr(gst, f"gst_{function}").restype = Pointer
gst.gst_buffer_get_size.restype = c_size_t
gst.g_object_class_find_property.restype = Pointer


def take_text(error: c_void_p) -> str:
    text = GError.from_address(error.value or 0).message.decode(errors="replace")
    gst.g_error_free(error)
    return str(text)


lent: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()


def give_back(buffer: Pointer, memory: Pointer, mapped: MapInfo) -> None:
    gst.gst_memory_unmap(memory, byref(mapped))
    gst.gst_mini_object_unref(buffer)


def bytes_of(buffer: Pointer) -> np.ndarray:
    """A copy would take longer than the GPU's work. But the memory is pinned, so few are lent."""
    size, mapped = gst.gst_buffer_get_size(buffer), MapInfo()
    if len(lent) < MOST_LENT and size > 1 << 18 and gst.gst_buffer_n_memory(buffer) == 1:
        memory = gst.gst_buffer_peek_memory(buffer, 0)
        if gst.gst_memory_map(memory, byref(mapped), READ_WRITE):
            gst.gst_mini_object_ref(buffer)
            lent[mapped.data] = view = (c_char * size).from_address(mapped.data)
            finalizer = weakref.finalize(view, give_back, buffer, memory, mapped)
            finalizer.atexit = False  # type: ignore[misc]
            return np.frombuffer(view, np.uint8)
    copy = np.empty(size, np.uint8)
    gst.gst_buffer_extract(buffer, None, c_void_p(copy.ctypes.data), c_size_t(size))
    return copy


def set_property(element: Pointer, name: str, text: str) -> bool:
    """GLib itself would pass over a value that is out of range, and keep the old one."""
    kind, value = c_void_p.from_address(element.value or 0), (c_uint64 * 3)()
    if not (spec := gst.g_object_class_find_property(kind, name.encode())):
        return False
    gst.g_object_get_property(element, name.encode(), value)
    gst.g_value_reset(value)
    is_read = gst.gst_value_deserialize(value, os.fsencode(text))
    if is_valid := is_read and not gst.g_param_value_validate(spec, value):
        gst.g_object_set_property(element, name.encode(), value)
    gst.g_value_unset(value)
    return bool(is_valid)


class Pipeline:
    """The caller's own thread pushes each array through it, so no other has to be woken."""

    def __init__(self, description: str, caps: str, settings: dict[str, str]) -> None:
        self.key, error = (description, caps, settings), c_void_p()
        sink = "appsink name=_out sync=false async=false wait-on-eos=false enable-last-sample=false"
        text = os.fsencode(f"identity name=_in ! {description}\n! {sink}")
        self.bin = gst.gst_parse_launch_full(text, None, 1, byref(error))
        if error:
            raise ValueError(take_text(error))
        source, self.sink = (gst.gst_bin_get_by_name(self.bin, name) for name in (b"_in", b"_out"))
        self.pad = gst.gst_element_get_static_pad(source, b"sink")
        self.bus = gst.gst_element_get_bus(self.bin)
        inlet = gst.gst_element_get_static_pad(self.sink, b"sink")
        outlet = gst.gst_pad_get_peer(inlet)
        last = gst.gst_object_get_parent(outlet)
        refused = [name for name, text in settings.items() if not set_property(last, name, text)]
        for part in (source, inlet, outlet, last):
            gst.gst_object_unref(part)
        if refused:
            self.close()
            raise ValueError(f"The last element does not take {refused[0]}={settings[refused[0]]}")
        gst.gst_element_set_state(self.bin, PLAYING)

    def close(self) -> None:
        gst.gst_element_set_state(self.bin, NULL)
        for part in (self.pad, self.bus, self.sink, self.bin):
            gst.gst_object_unref(part)

    def check_bus(self) -> None:
        while message := gst.gst_bus_pop_filtered(self.bus, ERROR | WARNING):
            fields, error = gst.gst_message_get_structure(message), c_void_p()
            is_error = gst.gst_structure_has_name(fields, b"GstMessageError")
            parse = gst.gst_message_parse_error if is_error else gst.gst_message_parse_warning
            parse(message, byref(error), None)
            gst.gst_mini_object_unref(message)
            if is_error:
                raise RuntimeError(take_text(error))
            warnings.warn(take_text(error), RuntimeWarning, stacklevel=4)

    def start_stream(self) -> bool:
        caps = gst.gst_caps_from_string(self.key[1].encode())
        gst.gst_pad_send_event(self.pad, gst.gst_event_new_stream_start(b"array"))
        are_caps_taken = gst.gst_pad_send_event(self.pad, gst.gst_event_new_caps(caps))
        gst.gst_mini_object_unref(caps)
        return bool(are_caps_taken)

    def push(self, array: np.ndarray) -> bool:
        """Makes the array a whole stream, and returns whether that was taken."""
        if not (gst.gst_pad_has_current_caps(self.pad) or self.start_stream()):
            return False
        segment = gst.gst_segment_new()
        gst.gst_segment_init(segment, BYTES)
        gst.gst_pad_send_event(self.pad, gst.gst_event_new_segment(segment))
        gst.gst_segment_free(segment)
        data, size = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
        buffer = gst.gst_buffer_new_wrapped_full(READ_ONLY, data, size, None, size, None, None)
        flow = gst.gst_pad_chain(self.pad, buffer)
        gst.gst_pad_send_event(self.pad, gst.gst_event_new_eos())
        return bool(flow >= 0)

    def process(self, array: np.ndarray) -> tuple[np.ndarray, str]:
        """The bytes that come out, and their caps."""
        is_taken, parts, caps = self.push(array), [], ""
        self.check_bus()
        if not is_taken:
            raise RuntimeError(f"The elements do not take {self.key[1]}")
        while not gst.gst_app_sink_is_eos(self.sink):
            if sample := gst.gst_app_sink_try_pull_sample(self.sink, c_uint64(10**8)):
                parts.append(bytes_of(gst.gst_sample_get_buffer(sample)))
                text = gst.gst_caps_to_string(gst.gst_sample_get_caps(sample))
                caps = (c_char_p(text.value).value or b"").decode()
                gst.g_free(text)
                gst.gst_mini_object_unref(sample)
            self.check_bus()
        # The elements let go of the array, and forget it.
        gst.gst_pad_send_event(self.pad, gst.gst_event_new_flush_start())
        gst.gst_pad_send_event(self.pad, gst.gst_event_new_flush_stop(True))
        if not parts:
            raise RuntimeError("The elements gave nothing for this array")
        return parts[0] if len(parts) == 1 else np.concatenate(parts), caps


lock = threading.Lock()
idle: list[Pipeline] = []


def close_idle(kept: int = 0) -> None:
    with lock:
        while len(idle) > kept:
            idle.pop(0).close()


def forget_the_parent() -> None:
    global lock, idle
    lock, idle = threading.Lock(), []


atexit.register(close_idle)
os.register_at_fork(after_in_child=forget_the_parent)


def caps_for(array: np.ndarray, description: str, video: str) -> str:
    if video:
        is_picture = array.ndim > 1 and array.size and array.dtype.kind == "u"
        if not is_picture or array[0, 0].nbytes != PIXEL_BYTES.get(video):
            raise ValueError(f"Give unsigned integers that make one of {', '.join(PIXEL_BYTES)}")
        # GStreamer would take such rows to be padded.
        if array[0].nbytes % 4:
            raise ValueError("Give a picture whose rows are a multiple of four bytes, as in RGBA")
        return f"video/x-raw,format={video},height={len(array)},width={array.shape[1]}"
    # NumPy has no type for a radio's pairs of integers.
    if re.search("sample-format=c[su]", description) and array.dtype.kind in "iu":
        return "application/octet-stream"
    names = [name for name, dtype in DTYPES.items() if array.dtype == dtype]
    if not names or not array.size:
        raise ValueError(f"Give an array that is not empty, of {', '.join(DTYPES.values())}")
    shape = ",".join(map(str, array.shape))
    return f"application/octet-stream,sample-format={names[0]},shape=<{shape}>"


def shaped(data: np.ndarray, caps: str, given: np.ndarray) -> np.ndarray:
    name = re.search(r"sample-format=\(string\)(\w+)", caps)
    result = data.view(DTYPES.get(name[1], given.dtype) if name else given.dtype)
    if not (sides := re.search(r"shape=\(int\)<(.*?)>", caps)):
        return result.reshape(given.shape if result.size == given.size else -1)
    shape = [int(side) for side in sides[1].split(",")]
    count, outer = result.size // math.prod(shape), given.shape[: -len(shape)]
    return result.reshape(*(outer if math.prod(outer) == count else [count] * (count > 1)), *shape)


def run(array: np.ndarray, description: str, video: str = "", **settings: object) -> np.ndarray:
    """Returns what the elements, written as for gst-launch-1.0, make of the array.

    `video` makes it a frame in that format, such as RGBA. `settings` go to the last element, and
    stay values whatever they hold. The bus's error is raised, and its warnings are Python's.
    """
    texts = {name.replace("_", "-"): str(value) for name, value in settings.items() if str(value)}
    array = np.ascontiguousarray(array, np.asarray(array).dtype.newbyteorder("="))
    words = f"{description} sample-format={texts.get('sample-format')}"
    key = description, caps_for(array, words, video), texts
    with lock:
        # Here and not on import, so that nothing has started when a parent forks its workers.
        gst.gst_init(None, None)
        known = next((pipeline for pipeline in idle if pipeline.key == key), None)
        if known:
            idle.remove(known)
    pipeline = known or Pipeline(*key)
    try:
        data, output_caps = pipeline.process(array)
    except BaseException:
        pipeline.close()
        raise
    if re.search(r"\wsrc\s", description):
        pipeline.close()  # Its own source has run dry.
    else:
        with lock:
            idle.append(pipeline)
        close_idle(MOST_IDLE)
    return shaped(data, output_caps, array)
