"""Scores the kernels for cameras, for docs/cameras.md.

    GST_PLUGIN_PATH=target/plugin python3 benches/camera_quality.py

It needs a GPU, git, and PyPI's scikit-image, opencv-python-headless and cptv.
"""

import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from denoise_clips import Frames
from denoise_real import lepton_clips
from skimage import data

KERNELS = Path(__file__).resolve().parents[1] / "examples/kernels"


def through(kernel: str, frames: Frames, caps: str, parameters: str = "") -> Frames:
    """The result is bytes, by frame, row and column."""
    count, height, width = frames.shape[:3]
    with tempfile.TemporaryDirectory() as folder:
        frames.tofile(f"{folder}/in")
        source = f"filesrc location=in blocksize={frames[0].nbytes}"
        words = (
            f"{source} ! {caps},width={width},height={height},framerate=9/1 ! cudakernel".split()
        )
        words += [f"location={KERNELS}/{kernel}.cu", f"parameters=p{parameters}"]
        subprocess.run(
            ["gst-launch-1.0", "-q", *words, "!", "filesink", "location=out"],
            cwd=folder,
            check=True,
        )
        return np.fromfile(f"{folder}/out", np.uint8).reshape(count, height, width, -1)


def develop() -> None:
    scores = []
    for photograph in (data.astronaut(), data.chelsea(), data.coffee(), data.rocket()):
        y, x = np.indices(photograph.shape[:2])
        mosaic, plain = photograph[y, x, y % 2 + x % 2], ",black=0,gains=<1,1,1>,exposure=1,gamma=1"
        errors = (
            through("develop", mosaic[None], "video/x-bayer,format=rggb", plain)[0, ..., :3]
            - 1.0 * photograph
        )
        scores.append(10 * np.log10(255**2 / (errors[8:-8, 8:-8] ** 2).mean()))
    print(f"develop: {np.mean(scores):.1f} dB")


def levels() -> None:
    for name, frames in lepton_clips():
        shown = through("levels", frames, "video/x-raw,format=GRAY16_LE")[..., 0] * 1.0
        span = np.median(np.ptp(np.percentile(shown, [1, 99], axis=(1, 2)), axis=0))
        steps = abs(np.median(np.diff(shown, axis=0), axis=(1, 2)))
        print(
            f"levels, {name}: spans {span:.0f}, and steps by {steps.mean():.2f}, at most {steps.max():.0f}"
        )


def defects() -> None:
    for name in ("hubble_deep_field", "camera", "page"):
        clean = np.atleast_3d(getattr(data, name)())[:500, :384, 0]
        spoilt, places = clean.copy(), np.s_[5::17, 5::17]
        spoilt[places] = np.where(clean[places] < 128, 255, 0)
        kept, mended = through("defects", np.stack([clean, spoilt]), "video/x-raw,format=GRAY8")[
            ..., 0
        ]
        share = np.mean(mended[places] != spoilt[places])
        print(
            f"defects, {name}: {share:.0%} go, and {np.sum(kept != clean)} of {clean.size} good pixels change"
        )


def undistort() -> None:
    noise = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    camera, lens = (
        np.array([[1210.3, 0, 950.2], [0, 1215.1, 561.7], [0, 0, 1]]),
        [-0.3, 0.1, 0.002, -0.001, 0.02],
    )
    settings = f",fx=1210.3,fy=1215.1,cx=950.2,cy=561.7,distortion=<{','.join(map(str, lens))}>"
    ours = through("undistort", noise[None], "video/x-raw,format=RGB", settings)[0]
    print(
        f"undistort: within {abs(1.0 * ours - cv2.undistort(noise, camera, np.array(lens))).max():.0f}"
    )


if __name__ == "__main__":
    for section in (develop, levels, defects, undistort):
        section()
