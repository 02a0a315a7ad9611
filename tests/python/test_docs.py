"""Runs every pipeline in the README, docs/ and examples/ that needs no special hardware."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from conftest import HAS_GPU, ROOT, is_installed
from PIL import Image
from scipy.io import wavfile

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])
NEEDS_A_DEVICE = re.compile(r"v4l2src|nvarguscamerasrc|auto(video|audio)sink")


def pipelines():
    for page in PAGES:
        commands = re.findall(r"^gst-launch-1\.0 (?:.*\\\n)*.*", page.read_text(), re.MULTILINE)
        for number, command in enumerate(commands, 1):
            yield pytest.param(command, id=f"{page.relative_to(ROOT)}-{number}")


@pytest.fixture
def folder(tmp_path):
    """The files that the pages' pipelines read."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "tests/pictures/coffee.png", tmp_path / "photo.png")
    shutil.copy(ROOT / "tests/pictures/pan.h264", tmp_path / "video.h264")
    for name, size, level in [
        ("dark", (600, 400), 9),
        ("flat", (600, 400), 200),
        ("mask", (60, 40), 200),
        ("psf", (5, 3), 99),
    ]:
        Image.new("L", size, level).save(tmp_path / f"{name}.png")
    for name in ("a.f32", "b.f32", "a.u32", "b.u32", "taps.f32", "radio.cu8"):
        np.arange(400, dtype=np.float32).tofile(tmp_path / name)
    np.ones((256, 256, 8), complex).tofile(tmp_path / "cubes.cf64")
    np.save(tmp_path / "w.npy", np.ones((256, 256, 8), bool))
    np.ones(400, np.complex64).tofile(tmp_path / "taps.cf32")
    for name in ("sound", "near", "far"):
        wavfile.write(tmp_path / f"{name}.wav", 8000, np.arange(2000, dtype=np.int16))
    return tmp_path


@pytest.mark.parametrize("command", list(pipelines()))
def test_pipeline(command, folder):
    hardware = re.findall(r"\b(nv[a-z0-9]+|cudaupload|cudadownload)\b", command)
    if NEEDS_A_DEVICE.search(command) or not all(map(is_installed, hardware)):
        pytest.skip("needs special hardware")
    if "cudafft " in command and not HAS_GPU:
        # The stand-in's transform is too slow for these sizes.
        command = command.replace("cudafft ", "cudafft backend=cpu ")
    run = subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, timeout=120)
    output = (run.stdout + run.stderr).decode()
    assert run.returncode == 0 and not re.search("WARNING|CRITICAL", output), output
    for name in re.findall(r"filesink location=(\S+)", command):
        assert (folder / name).stat().st_size > 0


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_animation_example(monkeypatch):
    # A thread of GStreamer's may still hold the pipeline, and appsink's last buffer, at exit.
    monkeypatch.setenv("STAND_IN_MAY_LEAK", "1")
    program = ROOT / "target/debug/examples/animate"
    if not program.exists():
        pytest.skip("needs cargo build --examples")
    edges = [int(line.split()[-1]) for line in subprocess.check_output(program).splitlines()]
    assert len(edges) == 11 and edges == sorted(set(edges))
