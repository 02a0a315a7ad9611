#!/usr/bin/env python3
"""Scores mode=deblur and psf=auto, and prints the tables on blur in docs/repair.md.

It uses repair_quality.py's pictures, and the 32 real camera shakes of Levin, Weiss, Durand and
Freeman (2009). The constants were fitted to the first half of each set, which is scored apart.
Set GST_PLUGIN_PATH to a release build.
"""

import io
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from repair_quality import FOLDER, Picture, cloned, photographs, psnr, read, repaired, stills
from scipy import ndimage, signal

LEVIN = "https://github.com/csdwren/SelfDeblur"
# Of the pictures in which the PSFs are drawn, and cropped off a blurred photograph.
RADIUS = 32
Random = np.random.Generator
# A blurred picture, the sharp one and the PSF.
Case = tuple[Picture, Picture, Picture]


def path(x: Picture, y: Picture) -> Picture:
    """The PSF of a camera that points at each of these in turn."""
    edges = [(-RADIUS - 0.5, RADIUS + 0.5)] * 2
    fine = np.histogram2d(y - y.mean(), x - x.mean(), 4 * (2 * RADIUS + 1), edges)[0]
    return ndimage.gaussian_filter(fine, 1.5).reshape(2 * RADIUS + 1, 4, -1, 4).sum((1, 3))


def motion(random: Random) -> Picture:
    along, angle = np.linspace(0, random.uniform(7, 62), 2000), random.uniform(0, np.pi)
    return path(along * np.cos(angle), along * np.sin(angle))


def disk(random: Random) -> Picture:
    y, x = (np.indices((4 * (2 * RADIUS + 1),) * 2) + 0.5) / 4 - RADIUS - 0.5
    is_covered = np.hypot(x, y) < random.uniform(5, 25) / 2
    return is_covered.reshape(2 * RADIUS + 1, 4, -1, 4).sum((1, 3)).astype(float)


def shake(random: Random) -> Picture:
    speeds = ndimage.gaussian_filter1d(random.normal(size=(2, 2000)), random.uniform(75, 300))
    places = speeds.cumsum(1) - speeds.cumsum(1).mean(1, keepdims=True)
    return path(*places * random.uniform(5, 20) / abs(places).max())


def recorded(light: Picture, noise: float, random: Random) -> Picture:
    return np.rint(light + random.normal(0, noise, light.shape)).clip(0, 255)


def simulated(kind: Callable[[Random], Picture], most_noise: float) -> list[Case]:
    def case(number: int, file: Path) -> Case:
        random, sharp = np.random.default_rng(number), read(file, "L")
        psf = kind(random)
        light = signal.fftconvolve(sharp, psf / psf.sum(), "valid")
        blurred = recorded(light, random.uniform(0.5, most_noise), random)
        return blurred, sharp[RADIUS:-RADIUS, RADIUS:-RADIUS], psf

    return [case(*numbered) for numbered in enumerate(photographs())]


def as_jpeg(case: Case) -> Case:
    file = io.BytesIO()
    Image.fromarray(case[0].astype(np.uint8)).save(file, "jpeg", quality=85)
    return np.asarray(Image.open(file)).astype(float), case[1], case[2]


def levin() -> list[Case]:
    folder = cloned(LEVIN, "SelfDeblur") / "datasets/levin"

    def case(scene: int, blur: int) -> Case:
        names = [f"im{scene}_kernel{blur}_img", f"gt/im{scene}", f"gt/kernel{blur}"]
        blurred, sharp, psf = (read(folder / f"{name}.png", "L") for name in names)
        # This copy has six of the eight upside down.
        return blurred, sharp, psf if blur % 4 == 0 else psf[::-1, ::-1]

    return [case(scene, blur) for scene in range(1, 5) for blur in range(1, 9)]


def aligned_psnr(result: Picture, sharp: Picture) -> float:
    """At the best shift, to a quarter of a pixel, less 20 pixels a side."""
    inner = np.s_[20:-20, 20:-20]
    shifts, (height, width) = [(y, x) for y in range(-9, 10) for x in range(-9, 10)], sharp.shape

    def roughly(by: tuple[int, int]) -> float:
        rows, columns = (
            slice(20 - own, side - 20 - own, 3)
            for own, side in zip(by, (height, width), strict=True)
        )
        return psnr(result[rows, columns], sharp[inner][::3, ::3])

    y, x = max(shifts, key=roughly)
    quarters = np.arange(-3, 4) / 4

    def shifted(picture: Picture, by: float, axis: int) -> Picture:
        before, after = (np.roll(picture, int(by // 1) + step, axis) for step in (0, 1))
        return before + by % 1 * (after - before)

    lowered = (shifted(result, y + v, 0) for v in quarters)
    moved = (shifted(each, x + u, 1) for each in lowered for u in quarters)
    return max(psnr(each[inner], sharp[inner]) for each in moved)


def scores(cases: Sequence[Case], settings: str, score: Callable[..., float]) -> Picture:
    """With no settings, the input's. `PSF` in them stands for the case's own."""

    def one(case: Case) -> float:
        blurred, sharp, psf = case
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file.name, psf / psf.max())
            named = settings.replace("PSF", f"psf-location={file.name}")
            return score(repaired(blurred, named) if named else blurred, sharp)

    with ThreadPoolExecutor(2) as pool:
        return np.array(list(pool.map(one, cases)))


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def halves(values: Picture) -> str:
    return f"{values.mean():.1f} ({values[len(values) // 2 :].mean():.1f})"


def known(name: str, cases: list[Case], score: Callable[..., float]) -> None:
    settings = ["", "mode=deconvolve PSF", "mode=deblur PSF"]
    before, linear, iterated = (scores(cases, each, score) for each in settings)
    row(name, *map(halves, (before, linear, iterated)), f"{min(iterated - linear):.1f}")


def unknown(name: str, cases: list[Case]) -> None:
    settings = ["", "psf=auto", "mode=deblur"]
    before, linear, iterated = (scores(cases, each, aligned_psnr) for each in settings)
    gains = iterated - before
    counts = (f"{np.sum(each)}" for each in (gains >= 3, gains == 0, gains < 0))
    row(name, *map(halves, (before, linear, iterated)), *counts, f"{gains.min():.1f}")


def with_sharp_subject(number: int, sharp: Picture) -> Picture:
    random = np.random.default_rng(100 + number)
    psf = [disk, motion][number % 2](random)
    behind = signal.fftconvolve(np.pad(sharp, RADIUS, "reflect"), psf / psf.sum(), "valid")
    y, x = np.indices(sharp.shape) - (random.uniform(0.3, 0.7, 2) * sharp.shape)[:, None, None]
    outside = (np.hypot(x, y) - random.uniform(25, 90)).clip(0, 1)
    return recorded(behind * outside + sharp * (1 - outside), 1, random)


def changed(name: str, pictures: dict[str, Picture]) -> None:
    kept = scores(
        [(each, each, np.ones((1, 1))) for each in pictures.values()], "mode=deblur", psnr
    )
    names = [own for own, score in zip(pictures, kept, strict=True) if score < np.inf]
    print(f"{name}: {len(names)} of {len(pictures)} change", *names, flush=True)


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    kinds = {"Motion": motion, "Defocus": disk, "Curved shake": shake}
    row("Known blur", "Input", "`deconvolve`", "`deblur`", "Its least lead")
    known("Levin's 32", levin(), aligned_psnr)
    for name, kind in kinds.items():
        known(name, simulated(kind, 5), psnr)

    print()
    row(
        "Unknown blur", "Input", "`psf=auto`", "`deblur`", "Gain 3 dB", "Unchanged", "Lose", "Worst"
    )
    unknown("Levin's 32", levin())
    for name, kind in kinds.items():
        unknown(name, simulated(kind, 3))
    unknown("The same as JPEG", [as_jpeg(case) for case in simulated(shake, 3)])

    print()
    changed("As they are", {file.name: read(file, "RGB") for file in stills() + photographs()})
    grey = [(file.name, read(file, "L")) for file in photographs()]
    subjects = {name: with_sharp_subject(n, each) for n, (name, each) in enumerate(grey)}
    changed("A sharp subject", subjects)
    enlarged = (each.repeat(2 + n % 7, 0).repeat(2 + n % 7, 1) for n, (_, each) in enumerate(grey))
    changed(
        "Enlarged", {name: each[:600, :600] for (name, _), each in zip(grey, enlarged, strict=True)}
    )


if __name__ == "__main__":
    main()
