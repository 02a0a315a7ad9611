"""Scores cudadenoise on noise that real cameras made, for docs/elements/cudadenoise.md.

    GST_PLUGIN_PATH=target/plugin python3 benches/denoise_real.py [SECTION...]

It needs FFmpeg, NumPy, Pillow and PyPI's cptv, and clones its data to target/pictures. Nam's and
PolyU's photographs are for non-commercial use. Nothing was trained on any of it.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from denoise_clips import Frames, climb, convert, denoise, raw
from repair_quality import FOLDER, cloned, psnr, read

Method = Callable[[Frames], Frames]

SETTINGS = ["quality=fast", "quality=high"]


def repository(name: str) -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    return cloned(f"https://github.com/{name}", name.split("/")[1])


def ours(settings: str, picture: Frames) -> Frames:
    denoised: Frames = denoise(picture[None], settings, "rgb")[0]
    return denoised


def nlmeans(strength: float, picture: Frames) -> Frames:
    height, width, _ = picture.shape
    target = ["-vf", f"format=gbrp,nlmeans={strength}", *raw("rgb24")]
    return convert(picture, raw("rgb24", width, height), target).reshape(picture.shape)


def scores(method: Method, pairs: Sequence[tuple[Path, Path]]) -> Frames:
    def score(pair: tuple[Path, Path]) -> float:
        return psnr(method(read(pair[0], "RGB").astype(np.uint8)), read(pair[1], "RGB"))

    with ThreadPoolExecutor() as threads:
        return np.array(list(threads.map(score, pairs)))


def best(method: Callable[[int], Method], start: int, pairs: Sequence[tuple[Path, Path]]) -> str:
    """Climbs to the one whole strength that is best for all the pairs."""
    strength, mean = climb(lambda step: scores(method(step), pairs).mean() if step else 0, start)
    return f"{mean:.2f} at {strength}"


def photographs() -> None:
    """Each shot is scored against the mean of some hundreds of the same scene."""
    nam = repository("csjunxu/MCWNNM-ICCV2017") / "Real_ccnoise_denoised_part"
    polyu = repository("csjunxu/PolyU-Real-World-Noisy-Images-Dataset") / "CroppedImages"
    nam_pairs, polyu_pairs = (
        [(file, file.with_name(file.name.replace("_real", "_mean"))) for file in sorted(files)]
        for files in (nam.glob("*_real.png"), polyu.glob("*_real.JPG"))
    )
    print("| PSNR, dB | Input | nlmeans | One sigma |", " | ".join(SETTINGS), "|")
    sets = {"Nam": nam_pairs, "PolyU 1 to 50": polyu_pairs[:50], "51 to 100": polyu_pairs[50:]}
    for name, pairs in sets.items():
        row = [f"{scores(lambda picture: picture, pairs).mean():.2f}"]
        row.append(best(lambda strength: partial(nlmeans, strength), 4, pairs))
        row.append(best(lambda step: partial(ours, f"sigma={3 * step}"), 5, pairs) + " × 3")
        row += [f"{scores(partial(ours, settings), pairs).mean():.2f}" for settings in SETTINGS]
        print(f"| {name} |", " | ".join(row), "|", flush=True)


def lepton_clips() -> Iterator[tuple[str, Frames]]:
    from cptv import CPTVReader

    clips = repository("TheCacophonyProject/classifier-pipeline") / "tests/clips"
    for file in sorted(clips.glob("*.cptv")):
        with file.open("rb") as stream:
            frames = [one.pix for one in CPTVReader(stream) if not one.background_frame]
        yield file.stem, np.stack(frames)


def thermal() -> None:
    """What is left of the flicker on the still pixels of two FLIR Lepton clips."""

    def flicker(frames: Frames) -> Frames:
        """For each pixel, from frame to frame and over each second. The whole picture drifts."""
        levels = frames[9 : len(frames) // 9 * 9].astype(float)
        levels -= np.median(levels - levels.mean(0), axis=(1, 2), keepdims=True)
        seconds = levels.reshape(-1, 9, *levels.shape[1:])
        return np.stack([np.diff(levels, axis=0).std(0), np.sqrt(seconds.var(1).mean(0))])

    for name, frames in lepton_clips():
        before = flicker(frames)
        is_still = before[1] < 1.5 * np.median(before[1])
        for settings in [*SETTINGS, "lookahead=2", "sigma=3", "sigma=6"]:
            after = flicker(denoise(frames, settings, "gray16-le"))
            steps, spread = after[:, is_still].mean(1) / before[:, is_still].mean(1)
            print(f"{name}, {settings}: {steps:.2f} by frame, {spread:.2f} by second")


def clean() -> None:
    files = sorted((repository("cszn/FFDNet") / "testsets/Kodak24").glob("*.png"))
    for settings in SETTINGS:
        found = scores(partial(ours, settings), [(file, file) for file in files])
        print(f"Kodak, {settings}: {found.mean():.1f} dB, and {found.min():.1f} at worst")


if __name__ == "__main__":
    for section in (photographs, thermal, clean):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
