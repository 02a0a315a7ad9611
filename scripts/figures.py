"""Makes the pictures in docs/pictures, with the plugin, and the chart of docs/performance.md.

It needs NumPy, Pillow and Matplotlib:  GST_PLUGIN_PATH=target/plugin python3 scripts/figures.py
"""

import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
PICTURES = ROOT / "docs/pictures"


def through(pixels: np.ndarray, element: str, dark: np.ndarray | None = None) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        to_image(pixels).save(f"{folder}/in.png")
        if dark is not None:
            to_image(dark).save(f"{folder}/dark.png")
        pipeline = (
            f"filesrc location=in.png ! pngdec ! {element} ! pngenc ! filesink location=o.png"
        )
        subprocess.run(["gst-launch-1.0", "-q", *shlex.split(pipeline)], cwd=folder, check=True)
        return np.asarray(Image.open(f"{folder}/o.png")).astype(float)


def to_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def save(name: str, *panels: np.ndarray) -> None:
    gap = np.full((panels[0].shape[0], 6, 3), 255)
    row = np.hstack([part for panel in panels for part in (gap, panel)][1:])
    to_image(row).save(PICTURES / f"{name}.jpg", quality=82)


def filmed(frames: np.ndarray, caps: str, elements: str) -> np.ndarray:
    """The last frame, by row, column and channel. Kernels are named as in their own folder."""
    height, width = frames.shape[1:]
    with tempfile.TemporaryDirectory() as folder:
        frames.round().clip(0).astype("<u2").tofile(f"{folder}/in")
        source = f"filesrc location={folder}/in blocksize={2 * width * height}"
        caps += f",width={width},height={height},framerate=9/1"
        words = f"{source} ! {caps} ! {elements} ! filesink location={folder}/out".split()
        subprocess.run(["gst-launch-1.0", "-q", *words], cwd=ROOT / "examples/kernels", check=True)
        last = np.fromfile(f"{folder}/out", np.uint8).reshape(len(frames), height, width, -1)[-1]
    return np.broadcast_to(last[..., :3], (height, width, 3))


def camera_pictures() -> None:
    photograph = Image.open(ROOT / "tests/pictures/rocket.jpg").convert("RGB")
    light = (np.asarray(photograph.resize((392, 260))) / 255) ** 2.2
    random, (y, x) = np.random.default_rng(0), np.indices(light.shape[:2])
    electrons = (300 * light * [0.9, 1, 0.55])[y, x, y % 2 + x % 2]
    raw = 200 + 2.0 * random.poisson(electrons, (8, *y.shape))
    raw[:, random.random(y.shape) < 0.001] = 4095
    bayer, develop = "video/x-bayer,format=rggb12le", "cudakernel location=develop.cu"
    mended = f"cudakernel location=defects.cu ! cudadenoise ! {develop}"
    save(
        "develop",
        np.dstack([raw[-1] / 16] * 3),
        *(filmed(raw, bayer, one) for one in (develop, mended)),
    )

    heat = 29500 + 300 * light[..., 0] ** 0.3 + random.normal(0, 4, x.shape[1])
    heat = heat + random.normal(0, 4, (8, *y.shape))
    grey, levels = "video/x-raw,format=GRAY16_LE", "cudakernel location=levels.cu"
    mended = f"cudafftfilter mode=destripe ! cudadenoise ! {levels}"
    save(
        "thermal",
        np.dstack([heat[-1] / 257] * 3),
        *(filmed(heat, grey, one) for one in (levels, mended)),
    )


def guide_pictures() -> None:
    photograph = Image.open(ROOT / "tests/pictures/coffee.png").convert("RGB")
    clean = np.asarray(photograph.resize((390, 260))).astype(float)
    y, x = np.indices(clean.shape[:2])[..., None]
    random = np.random.default_rng(0)

    striped = clean + 20 * np.sin(2 * np.pi * (0.11 * x + 0.07 * y))
    notch = "cudafftfilter mode=autonotch"
    save("stripes", striped, through(striped, notch))
    save(
        "spectrum", *(through(striped, f"{notch} view={view}") for view in ("spectrum", "response"))
    )

    def ink(degrees: float) -> np.ndarray:
        sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
        return np.cos(1.5 * (x * cosine + y * sine)) + np.cos(1.5 * (y * cosine - x * sine))

    dots = 127.5 + 64 * np.concatenate([ink(degrees) for degrees in (15, 75, 45)], axis=2)
    printed = 255 / (1 + np.exp((dots - clean) / 45))
    save("halftone", printed, through(printed, notch))

    banded = 0.8 * clean * (1 + 0.25 * np.clip(2 * np.sin(2 * np.pi * 9.5 * y / 260), -1, 1))
    save("flicker", banded, through(banded, notch))

    lines = np.random.default_rng(1).normal(0, 7, 650)
    lined = 0.8 * clean + 25 + lines[x] + 0.5 * lines[390 + y]
    save("destripe", lined, through(lined, "cudafftfilter mode=destripe"))

    clock = np.asarray(Image.open(ROOT / "tests/pictures/clock_motion.png").convert("RGB"))
    save("clock", clock[20:280], through(clock, "cudafftfilter mode=deblur")[20:280])

    lit = 0.6 * clean + 110 * np.exp(-((x - 40) ** 2 + (y - 30) ** 2) / 200**2)
    save("lighting", lit, through(lit, "cudafftfilter mode=highpass cutoff=0.003"))

    time = np.linspace(0, 1, 300) ** 1.5
    path = zip(7 * np.sin(5 * time), 19 * (time - 0.4), strict=True)
    pixels = np.asarray(photograph).astype(float)
    moved = [np.roll(pixels, (round(down), round(right)), (0, 1)) for down, right in path]
    shaken = (np.mean(moved, 0) + random.normal(0, 1, pixels.shape))[20:-20, 20:-20]
    sharp = through(shaken, "cudafftfilter mode=deblur")
    save("deblur", *(each[20:280, 90:480] for each in (shaken, sharp)))

    save("sharpen", clean, through(clean, "cudafftfilter mode=highpass stop-gain=1 pass-gain=2"))

    dark = random.uniform(0, 45, (1, 390, 1)) + 150 * (random.random(clean.shape) < 0.002)
    noisy = 0.8 * clean + dark
    save("dark", noisy, through(noisy, "cudaadd operand-location=dark.png weight=-1", dark))


def spectrogram() -> None:
    time = np.arange(12 * 8000) / 8000
    phase = 2 * np.pi * (150 * time + 35 * time**2 + 8 * np.sin(5 * time))
    sound = sum(np.sin(harmonic * phase) / harmonic**2 for harmonic in (1, 2, 3)) / 2
    sound += 0.9 * (np.arange(time.size) % 12000 == 6000) + np.random.default_rng(0).normal(
        0, 5e-4, time.size
    )
    command = (
        "gst-launch-1.0 -q fdsrc ! cudafft shape=510 hop=170 window=hann output=decibels ! fdsink"
    )
    samples = sound[: 170 * 560].astype("f4").tobytes()
    decibels = np.frombuffer(subprocess.check_output(command.split(), input=samples), "f4")
    rows = decibels.reshape(-1, 256).T[::-1]
    imsave(PICTURES / "spectrogram.png", rows, vmin=-50, vmax=35, cmap="magma")
    Image.open(PICTURES / "spectrogram.png").quantize(64).save(PICTURES / "spectrogram.png")


def denoise_picture() -> None:
    """A pan with noise of 25 levels: its last frame, that frame denoised alone, and in its stream."""
    photograph = np.asarray(Image.open(ROOT / "tests/pictures/coffee.png").convert("RGB"))
    clean = np.stack([photograph[40 + t : 300 + t, 110 + 3 * t :][:, :300] for t in range(15)])
    noisy = (clean + np.random.default_rng(0).normal(0, 25, clean.shape)).round().clip(0, 255)

    def last_of(frames: np.ndarray) -> np.ndarray:
        pipeline = "fdsrc ! rawvideoparse format=rgb width=300 height=260 ! cudadenoise ! fdsink"
        command = ["gst-launch-1.0", "-q", *pipeline.split()]
        output = subprocess.check_output(command, input=frames.astype(np.uint8).tobytes())
        return np.frombuffer(output, np.uint8).reshape(frames.shape)[-1]

    save("denoise", noisy[-1], last_of(noisy[-1:]), last_of(noisy))


def chart() -> None:
    page = (ROOT / "docs/performance.md").read_text()
    table = page.split("## The default filter")[1].split("\n## ")[0]
    # The first frames that all three peers take.
    rows = re.findall(r"^\| (\w+ \d+×\d+) \| ([\d.]+) \|" + r" ([\d.]+)× \|" * 3, table, re.M)[:4]
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(rows))
    for index, peer in enumerate(["cuFFT", "cuFFTDx", "a direct kernel"]):
        ratios = [float(row[2 + index]) for row in rows]
        bars = axes.barh(places + 0.28 * (index - 1), ratios, 0.26, label=f"against {peer}")
        axes.bar_label(bars, fmt="%.2f×", padding=4, bbox={"color": "white", "pad": 0})
    axes.set_yticks(places, [f"{row[0]}\n{float(row[1]):.0f} µs" for row in rows])
    axes.axvline(1, color="black", linewidth=1, zorder=0)
    axes.margins(x=0.12)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Speed of the default filter, where the peer's is 1")
    figure.savefig(PICTURES / "speed.png", dpi=110)


if __name__ == "__main__":
    guide_pictures()
    camera_pictures()
    spectrogram()
    denoise_picture()
    chart()
