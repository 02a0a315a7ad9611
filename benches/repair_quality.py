#!/usr/bin/env python3
"""Scores autonotch and destripe on the pictures that their thresholds were fitted to, and on others.

It prints the table under "On other pictures" in docs/repair.md. The pictures go to target/pictures:
the samples in Debian 12's opencv-doc and python3-skimage, and Berkeley's CBSD68.
Set GST_PLUGIN_PATH to a release build.
"""

import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Picture = NDArray[Any]
# From a picture's number and its file to a PSNR, which is infinite if nothing differs.
Trial = Callable[[int, Path], float]

FOLDER = Path(__file__).resolve().parent.parent / "target/pictures"
PACKAGES = {
    "opencv-doc": "usr/share/doc/opencv-doc/examples/data",
    "python3-skimage": "usr/lib/python3/dist-packages/skimage/data",
}
CBSD68 = "https://github.com/clausmichele/CBSD68-dataset"


def stills() -> list[Path]:
    for package, inside in PACKAGES.items():
        if not (FOLDER / inside).exists():
            subprocess.run(["apt-get", "download", package], cwd=FOLDER, check=True)
            subprocess.run(["dpkg", "-x", next(FOLDER.glob(f"{package}_*")), FOLDER], check=True)
    files = (file for inside in PACKAGES.values() for file in (FOLDER / inside).iterdir())
    pictures = sorted(file for file in files if file.suffix in (".png", ".jpg"))
    pictures = [file for file in pictures if file.name != "truncated.jpg"]
    return [file for file in pictures if min(Image.open(file).size) >= 64]


def cloned(address: str, name: str) -> Path:
    if not (FOLDER / name).exists():
        subprocess.run(["git", "clone", "--depth=1", address, FOLDER / name], check=True)
    return FOLDER / name


def photographs() -> list[Path]:
    return sorted(cloned(CBSD68, "CBSD68").rglob("original_png/*.png"))


def read(file: Path, mode: str) -> Picture:
    return np.asarray(Image.open(file).convert(mode)).astype(float)


def repaired(levels: Picture, settings: str) -> Picture:
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(np.rint(levels).clip(0, 255).astype(np.uint8)).save(f"{folder}/in.png")
        pipeline = f"filesrc location=in.png ! pngdec ! cudafftfilter backend=cpu {settings}"
        pipeline += " ! pngenc compression-level=0 ! filesink location=out.png"
        subprocess.run(["gst-launch-1.0", "-q", *pipeline.split()], cwd=folder, check=True)
        return np.asarray(Image.open(f"{folder}/out.png")).astype(float)


def psnr(result: Picture, truth: Picture) -> float:
    error = np.mean((result - truth) ** 2)
    return float(10 * np.log10(255**2 / error)) if error else np.inf


def untouched(settings: str) -> Trial:
    return lambda _, file: psnr(repaired(read(file, "RGB"), settings), read(file, "RGB"))


def flicker(number: int, file: Path) -> float:
    # Dimmed, so that the bright bands do not clip.
    clean, random = np.rint(0.8 * read(file, "L")), np.random.default_rng(number)
    cycles = random.uniform(8, 20) * np.linspace(0, 1, len(clean)) + random.random()
    gain = 1 + 0.2 * np.sin(2 * np.pi * cycles)
    return psnr(repaired(clean * gain[:, None], "mode=autonotch"), clean)


def columns(number: int, file: Path) -> float:
    clean = np.rint(0.8 * read(file, "L") + 25)
    offsets = np.random.default_rng(number).normal(0, 5, clean.shape[1])
    return psnr(repaired(clean + offsets, "mode=destripe"), clean)


def scores(trial: Trial, files: list[Path]) -> Picture:
    with ThreadPoolExecutor(2) as pool:
        return np.array(list(pool.map(trial, range(len(files)), files)))


def harmed(settings: str, files: list[Path]) -> str:
    scored = zip(files, scores(untouched(settings), files), strict=True)
    named = [f"{file.name} ({score:.0f} dB)" for file, score in scored if score < 60]
    return f"Under 60 dB: {', '.join(named) or 'none'}"


def restored(trial: Trial, files: list[Path]) -> str:
    found = scores(trial, files)
    median, lowest, poor = np.median(found), found.min(), np.sum(found < 42)
    return f"Median {median:.1f} dB; {poor} under 42 dB, the lowest {lowest:.1f}"


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    sets = [stills(), photographs()]

    def row(*cells: str) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    row("Setting", "Input", f"{len(sets[0])} stills", "CBSD68")
    print("|---|---|---|---|")
    row("`autonotch`", "As they are", *(harmed("mode=autonotch", files) for files in sets))
    row("`autonotch`", "8 to 20 bands of flicker, ±20%", *(restored(flicker, s) for s in sets))
    row("`destripe`", "As they are", *(harmed("mode=destripe", files) for files in sets))
    row("`destripe`", "Column offsets of 5 levels", *(restored(columns, files) for files in sets))


if __name__ == "__main__":
    main()
