"""Prints the bytes that a pipeline moves over PCIe, as seen by PyTorch's CUDA profiler."""

import json
import sys
from pathlib import Path

import torch
from gst_ctypes import play

torch.zeros(1, device="cuda")
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    play(sys.argv[1])
profile.export_chrome_trace("trace.json")
events = json.loads(Path("trace.json").read_text())["traceEvents"]
copies = [event for event in events if event.get("cat") == "gpu_memcpy"]
counts = {
    way: sum(copy["args"]["bytes"] for copy in copies if way in copy["name"])
    for way in ("HtoD", "DtoH")
}
counts["adds"] = sum(event.get("name", "").startswith("add_") for event in events)
print(json.dumps(counts))
