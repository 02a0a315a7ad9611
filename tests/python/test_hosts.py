"""The web server and the worker pool of examples/, and other CUDA users in the process."""

import io
import json
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from conftest import HAS_GPU, ROOT, is_installed, needs
from PIL import Image
from scipy import fft

EXAMPLES = ROOT / "examples"


def low_passed(pixels, cutoff):
    """The cosine transform is the spectrum of a mirrored picture."""
    fy, fx = (np.arange(side) / (2 * side) for side in pixels.shape[:2])
    gain = 2 ** -((fy[:, None] ** 2 + fx**2) / cutoff**2)
    return fft.idctn(fft.dctn(pixels.astype(float), axes=(0, 1)) * gain[..., None], axes=(0, 1))


def assert_blurred(result, pixels, cutoff):
    assert np.abs(np.asarray(Image.open(result))[..., :3] - low_passed(pixels, cutoff)).max() <= 1


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (40 + seed, 71 - seed, 3), dtype=np.uint8)


@contextmanager
def server(arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *arguments.format(port=port).split()]
    process = subprocess.Popen(command, cwd=EXAMPLES)
    try:
        for _ in range(300):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/filter"
    finally:
        process.terminate()
        process.wait(30)


def post(url, body):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body, timeout=90)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


FLASK = "flask --app web_server run --port {port}"
GUNICORN = "gunicorn --workers 3 --threads 4 --bind 127.0.0.1:{port} web_server:app"


@needs("flask")
@pytest.mark.parametrize("arguments", [FLASK, GUNICORN, GUNICORN + " --preload"])
def test_sixteen_clients_at_once(arguments):
    def client(seed):
        for cutoff in (0.05 + seed / 100, 0.3):
            with post(f"{url}?cutoff={cutoff}", png(noise(seed))) as response:
                assert_blurred(io.BytesIO(response.read()), noise(seed), cutoff)

    with server(arguments) as url, ThreadPoolExecutor(16) as clients:
        assert len(list(clients.map(client, range(16)))) == 16


@pytest.mark.parametrize(
    "case",
    ["first_calls"] * 3
    + ["shapes", "reuse", "large_results", "second_input", "errors", "late_fork"],
)
def test_arrays_from_python(case, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES), prepend=":")
    host = Path(__file__).with_name("array_host.py")
    subprocess.run([sys.executable, host, case], check=True, timeout=120)


@needs("flask")
def test_bad_requests():
    picture, too_wide = png(noise(0)), png(np.zeros((1, 8193), np.uint8))
    cases = [
        ("", b"not a picture", 400),
        ("", picture[:200], 400),
        ("", too_wide, 413),
        ("?cutoff=nan", picture, 400),
        ("?cutoff=soft", picture, 400),
        ("?mode=lowpass+!+fakesink", picture, 400),
    ]
    with server(FLASK) as url:
        for query, body, status in cases:
            with pytest.raises(urllib.error.HTTPError) as refusal:
                post(url + query, body)
            assert refusal.value.code == status


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_each_worker_gets_the_gpu(method, tmp_path):
    paths = [tmp_path / f"{seed}.png" for seed in range(6)]
    for seed, path in enumerate(paths):
        path.write_bytes(png(noise(seed)))
    command = [sys.executable, EXAMPLES / "worker_pool.py", "--start-method", method, *paths]
    subprocess.run(command, check=True, timeout=120)
    for seed, path in enumerate(paths):
        assert_blurred(f"{path}.blurred.png", noise(seed), 0.05)


@pytest.mark.skipif(not HAS_GPU, reason="needs a real GPU")
@pytest.mark.parametrize("first", ["plugin", "neighbour"])
@pytest.mark.parametrize("library", [pytest.param(n, marks=needs(n)) for n in ("torch", "cupy")])
def test_neighbours_keep_working(library, first, tmp_path):
    host = Path(__file__).with_name("neighbour_host.py")
    subprocess.run([sys.executable, host, library, first], cwd=tmp_path, check=True, timeout=200)


def count_copies(folder, pipeline):
    command = [sys.executable, Path(__file__).with_name("count_copies.py"), pipeline]
    counts = json.loads(subprocess.check_output(command, cwd=folder).splitlines()[-1])
    print(pipeline, counts)
    return counts


@pytest.mark.skipif(not HAS_GPU, reason="needs a real GPU")
@needs("torch")
def test_no_pixel_in_nvmm_crosses_pcie(tmp_path):
    if not is_installed("nvvideoconvert"):
        pytest.skip("needs nvvideoconvert")
    source = "videotestsrc num-buffers=10 ! video/x-raw,format=NV12,width=1920,height=1080"
    source += " ! nvvideoconvert ! video/x-raw(memory:NVMM),format=NV12"
    alone = count_copies(tmp_path, f"{source} ! fakesink")
    ours = count_copies(tmp_path, f"{source} ! cudafftfilter ! cudaadd value=5 ! fakesink")
    assert ours["adds"] == 20 and alone["HtoD"] >= 10 * 1920 * 1080
    # The filter's tables go up once.
    assert ours["HtoD"] - alone["HtoD"] < 1920 * 1080 and ours["DtoH"] == alone["DtoH"]


@pytest.mark.skipif(not HAS_GPU, reason="needs a real GPU")
@needs("torch")
def test_no_pixel_crosses_pcie_before_cudadownload(tmp_path):
    if not is_installed("nvh264dec"):
        pytest.skip("needs nvh264dec")

    def copies(end):
        pipeline = f"filesrc location={ROOT}/tests/pictures/pan.h264 ! h264parse ! nvh264dec"
        pipeline += f" ! cudafftfilter ! cudaadd value=5 ! {end} ! fakesink"
        counts = count_copies(tmp_path, pipeline)
        # Ten frames of two planes each. Only the compressed stream may go up.
        assert counts["adds"] == 20 and counts["HtoD"] < frame_bytes
        return counts["DtoH"]

    frame_bytes = 1366 * 768 * 3 // 2
    assert copies("video/x-raw(memory:CUDAMemory)") < frame_bytes / 100
    assert copies("cudadownload ! video/x-raw") == pytest.approx(10 * frame_bytes, rel=0.01)
