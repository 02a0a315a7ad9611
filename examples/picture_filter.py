"""Filters one picture through a pipeline of its own. Any thread or worker process may call it."""

import threading

import gi
from PIL import Image

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

PATIENCE = 60 * Gst.SECOND
# gst-python's Gst.init returns early while another thread's is still loading the registry.
INIT_LOCK = threading.Lock()

# PyGObject builds each class on first use, which breaks if two threads do so at once.
for name in dir(Gst):
    getattr(Gst, name)


def filter_picture(picture: Image.Image, mode: str, cutoff: float) -> tuple[Image.Image, str]:
    """Returns the filtered picture and the back end that ran."""
    # Here and not on import, so that nothing has started when a parent forks its workers.
    with INIT_LOCK:
        Gst.init(None)
    pipeline = Gst.parse_launch(
        "appsrc name=source ! cudafftfilter name=filter ! appsink name=sink sync=false"
    )
    source, element, sink = map(pipeline.get_by_name, ("source", "filter", "sink"))
    # Set as properties, a client's values can never become part of the pipeline's text.
    Gst.util_set_object_arg(element, "mode", mode)
    element.props.cutoff = cutoff
    source.props.caps = Gst.Caps.from_string(
        f"video/x-raw,format=RGBA,width={picture.width},height={picture.height}"
    )
    try:
        pipeline.set_state(Gst.State.PLAYING)
        source.emit("push-buffer", Gst.Buffer.new_wrapped(picture.convert("RGBA").tobytes()))
        source.emit("end-of-stream")
        message = pipeline.get_bus().timed_pop_filtered(
            PATIENCE, Gst.MessageType.ASYNC_DONE | Gst.MessageType.ERROR
        )
        if message is None or message.type == Gst.MessageType.ERROR:
            raise RuntimeError(message.parse_error()[0].message if message else "timed out")
        buffer = sink.emit("pull-sample").get_buffer()
        result = Image.frombytes("RGBA", picture.size, buffer.extract_dup(0, buffer.get_size()))
        return result, element.props.active_backend.value_nick
    finally:
        pipeline.set_state(Gst.State.NULL)
