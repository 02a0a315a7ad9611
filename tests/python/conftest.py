"""Puts the built plugin, and the stand-in driver if there is no GPU, in the tests' environment."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GPU_DEVICES = ["/dev/nvidiactl", "/dev/nvhost-ctrl-gpu", "/dev/nvgpu", "/dev/dxg"]
HAS_GPU = any(map(os.path.exists, GPU_DEVICES))


def is_installed(element):
    return subprocess.run(["gst-inspect-1.0", "--atleast-version=0.1", element]).returncode == 0


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"needs {module}")


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    return f"backend={request.param}"


def newest(*patterns):
    found = [path for pattern in patterns for path in ROOT.glob(pattern)]
    return max(found, key=lambda path: path.stat().st_mtime)


def pytest_terminal_summary(terminalreporter):
    driver = "NVIDIA's" if HAS_GPU else "the stand-in; this is not a GPU run"
    terminalreporter.write_line(f"DRIVER: {driver}")


@pytest.fixture(scope="session", autouse=True)
def plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    shutil.copy(newest("libgstrscuda.so", "target/debug/libgstrscuda.so"), folder)
    os.environ["GST_PLUGIN_PATH"] = str(folder)
    os.environ["GST_REGISTRY"] = str(folder / "registry.bin")
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    # So an example that falls back to the CPU fails.
    os.environ["PYTHONWARNINGS"] = "error::RuntimeWarning"
    if not HAS_GPU:
        driver = newest("stand-in/libcuda.so.1", "target/debug/build/stand-in-*/out/libcuda.so.1")
        paths = [str(driver.parent), os.environ.get("LD_LIBRARY_PATH")]
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, paths))
    return folder / "libgstrscuda.so"
