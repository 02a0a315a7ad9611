"""DFTTest2 and V-BM3D on arrays of 8-bit grey frames."""

from typing import Any

import dfttest2
import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

core = vs.core


def to_clip(frames: NDArray[Any]) -> Any:
    length, height, width = frames.shape
    blank = core.std.BlankClip(width=width, height=height, length=length, format=vs.GRAY8)

    def fill(n: int, f: Any) -> Any:
        frame = f.copy()
        np.asarray(frame[0])[:] = frames[n]
        return frame

    return core.std.ModifyFrame(blank, blank, fill)


def to_array(clip: Any) -> NDArray[Any]:
    return np.stack([np.array(frame[0]) for frame in clip.frames()])


def dfttest(clip: Any, sigma: float, streams: int = 1) -> Any:
    """Three frames. Its `sigma` is a power."""
    has_gpu = hasattr(core, "dfttest2_nvrtc")
    backend = dfttest2.Backend.NVRTC(num_streams=streams) if has_gpu else dfttest2.Backend.CPU()
    return dfttest2.DFTTest(clip, sigma=sigma**2, tbsize=3, backend=backend)


def vbm3d(clip: Any, sigma: float) -> Any:
    """Both stages, with two frames on each side. Its default `block_step` of 8 would cost 1 dB."""
    plugin = core.bm3dcuda if hasattr(core, "bm3dcuda") else core.bm3dcpu
    floats = core.std.Expr(clip, "x 255 /", vs.GRAYS)
    basic = plugin.BM3Dv2(floats, sigma=sigma, radius=2, block_step=4)
    final = plugin.BM3Dv2(floats, ref=basic, sigma=sigma, radius=2, block_step=4)
    return core.std.Expr(final, "x 255 *", vs.GRAY8)
