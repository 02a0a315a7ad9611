"""Real clips, the noise that is added to them, and how the denoiser is run and scored."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Frames = NDArray[Any]

LENGTH = 30
# Every method has the frames that it wants on both sides of these.
SCORED = slice(8, 27)


class Clip(NamedTuple):
    file: str
    first_frame: int
    # Compressed clips are halved, to lose their artefacts.
    width: int
    height: int

    def read(self, folder: Path, pixels: str = "gray") -> Frames:
        """The luma as it is stored, or `rgb24`. It is kept in `folder`, for next time."""
        kept = folder / f"{self.file}-{self.first_frame}-{pixels}.npz"
        if not kept.exists():
            np.savez_compressed(kept, frames=self.decode(folder, pixels))
        frames: Frames = np.load(kept)["frames"]
        return frames

    def decode(self, folder: Path, pixels: str) -> Frames:
        steps = [
            f"trim=start_frame={self.first_frame}",
            f"scale={self.width}:{self.height}:flags=area",
        ]
        steps += ["format=yuv420p", "extractplanes=y"] if pixels == "gray" else []
        command = ["ffmpeg", "-v", "fatal", "-i", str(folder / self.file), "-vf", ",".join(steps)]
        command += [
            "-vsync",
            "0",
            "-frames:v",
            str(LENGTH),
            "-f",
            "rawvideo",
            "-pix_fmt",
            pixels,
            "-",
        ]
        data = np.frombuffer(subprocess.check_output(command), np.uint8)
        frames = data.reshape(LENGTH, self.height, self.width, -1)
        return frames[..., 0] if pixels == "gray" else frames


# The search for motion was tuned on these. The networks were trained on none.
TUNED = {
    "carphone": Clip("carphone_pristine.mp4", 0, 176, 144),
    "walkers": Clip("vtest.avi", 100, 384, 288),
    "bunny": Clip("bigbuckbunny.mp4", 20, 640, 360),
    "traffic": Clip("bikes.mp4", 32, 320, 136),
    "cyclist": Clip("bikes.mp4", 140, 320, 136),
    "box": Clip("box.mp4", 100, 320, 240),
}
UNSEEN = {
    "cup": Clip("cup.mp4", 60, 320, 240),
    "cartoon": Clip("Megamind.avi", 30, 360, 264),
    "street": Clip("bikes.mp4", 80, 320, 136),
    "railings": Clip("bikes.mp4", 195, 320, 136),
}


def to_bytes(levels: Frames) -> Frames:
    rounded: Frames = np.clip(np.rint(levels), 0, 255).astype(np.uint8)
    return rounded


def with_white_noise(clean: Frames, sigma: float) -> Frames:
    return to_bytes(clean + np.random.default_rng(1).normal(0, sigma, clean.shape))


def through_camera(rgb: Frames, electrons: float | None) -> Frames:
    """I420 from a sensor whose white is so many electrons, or which has no noise.

    It has shot noise and 2 electrons of read noise, a bilinear debayer and a gamma of 2.2.
    """
    light = (rgb / 255.0) ** 2.2
    if electrons:
        random = np.random.default_rng(1)
        light = (random.poisson(light * electrons) + random.normal(0, 2, rgb.shape)) / electrons
    length, height, width, _ = rgb.shape
    sites = (np.indices((height, width)) % 2).sum(axis=0)
    mosaic = light * (sites[..., None] == np.arange(3))
    edged = np.pad(mosaic, [(0, 0), (1, 1), (1, 1), (0, 0)], mode="reflect")
    square, cross = np.outer([1, 2, 1], [1, 2, 1]), np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]])
    weights = np.stack([square, cross, square], axis=-1) / 4
    full = sum(weights[y, x] * edged[:, y : y + height, x : x + width] for y, x in np.ndindex(3, 3))
    levels = to_bytes(255 * np.clip(full, 0, 1) ** (1 / 2.2))
    return convert(levels, raw("rgb24", width, height), raw("yuv420p")).reshape(length, -1, width)


def through_h264(i420: Frames, crf: int) -> Frames:
    _, rows, width = i420.shape
    encoder = [
        "-c:v",
        "libx264",
        "-threads",
        "1",
        "-preset",
        "veryfast",
        "-crf",
        str(crf),
        "-f",
        "h264",
    ]
    coded = convert(i420, raw("yuv420p", width, rows * 2 // 3), encoder)
    return convert(coded, ["-f", "h264"], raw("yuv420p")).reshape(i420.shape)


def raw(pixels: str, *size: int) -> list[str]:
    return ["-f", "rawvideo", "-pix_fmt", pixels, *(["-s", "{}x{}".format(*size)] if size else [])]


def convert(data: Frames, source: list[str], target: list[str]) -> Frames:
    command = ["ffmpeg", "-v", "error", *source, "-i", "-", *target, "-"]
    return np.frombuffer(subprocess.check_output(command, input=data.tobytes()), np.uint8)


def denoise(frames: Frames, settings: str, pixels: str = "gray8") -> Frames:
    _, rows, width = frames.shape[:3]
    height = rows * 2 // 3 if pixels == "i420" else rows
    with tempfile.TemporaryDirectory() as folder:
        frames.tofile(f"{folder}/in")
        pipeline = (
            f"filesrc location=in ! rawvideoparse format={pixels} width={width} height={height}"
            f" ! cudadenoise {settings} ! filesink location=out"
        )
        command = ["gst-launch-1.0", "-q", *pipeline.split()]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return np.fromfile(f"{folder}/out", frames.dtype).reshape(frames.shape)


def climb(score: Callable[[int], float], start: int) -> tuple[int, float]:
    """The step near `start` that scores better than its neighbours, and that score."""
    step, scores = start, dict[int, float]()
    while missing := {step - 1, step, step + 1} - scores.keys():
        scores |= {other: score(other) for other in missing}
        step = max(scores, key=scores.__getitem__)
    return step, scores[step]


def psnr(frames: Frames, clean: Frames) -> float:
    """The mean over the scored frames, in decibels."""
    errors = (frames[SCORED].astype(float) - clean[SCORED]) ** 2
    mean_squares = np.maximum(errors.reshape(len(errors), -1).mean(axis=1), 1e-5)
    return float(np.mean(10 * np.log10(255**2 / mean_squares)))
