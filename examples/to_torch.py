"""Hands frames in CUDAMemory to PyTorch with no copy. `cupy.asarray(frame)` works likewise.

python3 to_torch.py

PyGObject cannot map a buffer on the device, so this calls GStreamer through ctypes.
"""

import ctypes
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p

PIPELINE = """videotestsrc num-buffers=30 ! video/x-raw,format=RGBA,width=1280,height=720
    ! cudakernel expression=255-v output-caps=video/x-raw(memory:CUDAMemory)
    ! appsink name=sink max-buffers=2 sync=false"""
NULL, PLAYING = 1, 4
MAP_READ, MAP_CUDA = 1, 1 << 17

gst, app, video = (
    ctypes.CDLL(f"lib{name}-1.0.so.0") for name in ("gstreamer", "gstapp", "gstvideo")
)
for function in (
    gst.gst_parse_launch,
    gst.gst_bin_get_by_name,
    gst.gst_sample_get_buffer,
    app.gst_app_sink_try_pull_sample,
    video.gst_buffer_get_video_meta,
):
    function.restype = c_void_p


class MapInfo(ctypes.Structure):
    _fields_ = [("memory", c_void_p), ("flags", c_int), ("data", c_size_t), ("rest", c_void_p * 10)]


class VideoMeta(ctypes.Structure):
    _fields_ = [
        ("header", c_int * 9),
        ("width", c_uint),
        ("height", c_uint),
        ("planes", c_uint),
        ("offset", c_size_t * 4),
        ("stride", c_int * 4),
    ]


class Frame:
    """An RGBA frame on the device. A tensor made from it holds it, and so holds the buffer."""

    def __init__(self, sample: c_void_p) -> None:
        self.sample, self.map = sample, MapInfo()
        self.buffer = c_void_p(gst.gst_sample_get_buffer(sample))
        if not gst.gst_buffer_map(self.buffer, byref(self.map), MAP_READ | MAP_CUDA):
            raise RuntimeError("The buffer cannot be mapped on the device")
        meta = VideoMeta.from_address(video.gst_buffer_get_video_meta(self.buffer))
        # Our elements push a buffer only once it is written, so there is no stream to wait for.
        self.__cuda_array_interface__ = {
            "version": 2,
            "shape": (meta.height, meta.width, 4),
            "strides": (meta.stride[0], 4, 1),
            "typestr": "|u1",
            "data": (self.map.data + meta.offset[0], False),
        }

    def __del__(self) -> None:
        # The pool may now have the buffer written again, after the work on the default stream.
        gst.gst_buffer_unmap(self.buffer, byref(self.map))
        gst.gst_mini_object_unref(self.sample)


def frames(description: str) -> Iterator[Frame]:
    gst.gst_init(None, None)
    pipeline = c_void_p(gst.gst_parse_launch(description.encode(), None))
    sink = c_void_p(gst.gst_bin_get_by_name(pipeline, b"sink"))
    gst.gst_element_set_state(pipeline, PLAYING)
    try:
        while sample := app.gst_app_sink_try_pull_sample(sink, ctypes.c_uint64(30 * 10**9)):
            yield Frame(c_void_p(sample))
        if not app.gst_app_sink_is_eos(sink):
            raise RuntimeError("The pipeline failed. Run it with gst-launch-1.0 to see why")
    finally:
        gst.gst_element_set_state(pipeline, NULL)
        gst.gst_object_unref(sink)
        gst.gst_object_unref(pipeline)


def main() -> None:
    import torch

    for frame in frames(PIPELINE):
        pixels = torch.as_tensor(frame, device="cuda")
        print(tuple(pixels.shape), pixels[..., :3].float().mean().item())


if __name__ == "__main__":
    main()
