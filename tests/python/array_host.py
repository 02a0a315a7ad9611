"""Calls the examples' `run`. Each case needs a process of its own."""

import gc
import multiprocessing
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import gst_array
import numpy as np
import pytest
from arrays import assert_close, noise
from gst_array import run


def first_calls():
    start = Barrier(16)

    def spectra(seed):
        start.wait()
        for turn in range(4):
            array = noise([6, 8 + seed % 3], "f4", 4 * seed + turn)
            assert_close(run(array, "cudafft"), np.fft.rfft2(array))
        return seed

    # Lets threads interrupt each other wherever they can.
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(spectra, range(16))) == list(range(16))


def shapes():
    stack, line = noise([2, 3, 6, 5], "f4"), noise([100], "f8")
    pairs = noise([4, 16], "u1")
    windows = np.lib.stride_tricks.sliding_window_view(line, 20)[::10]
    for array, description, dtype, wanted in [
        (stack, "cudafft shape=6,5", "c8", np.fft.rfft2(stack)),
        (stack[:1, 0], "cudafft shape=6,5", "c8", np.fft.rfft2(stack[:1, 0])),
        (stack[0, 0].T.astype(">f4"), "cudafft", "c8", np.fft.rfft2(stack[0, 0].T)),
        (stack, "cudafft shape=5 output=magnitude", "f4", abs(np.fft.rfft(stack))),
        (stack, "cudafft shape=6,5 ! queue ! cudafft direction=inverse", "f4", stack),
        (line, "cudafft sample-format=f32", "c16", np.fft.rfft(line)),
        (stack, "cudaadd value=2", "f4", stack + 2),
        (line, "cudafft shape=20 hop=10", "c16", np.fft.rfft(windows)),
        (line, "cudafft shape=16 hop=4 window=hann ! cudafft direction=inverse", "f8", line),
        (np.fft.rfft(line), "cudafft direction=inverse output=real", "f8", line),
        (pairs, "cudafft sample-format=cu8 shape=8", "c8", np.fft.fft((pairs - 127.5).view("c16"))),
    ]:
        for _ in range(2):
            got = run(array, description)
            assert (got.dtype, got.shape) == (dtype, wanted.shape), (description, got.shape)
            assert_close(got, wanted)


def reuse():
    first, second = noise([2, 64], "c8")
    kept, pipeline = run(first, "cudafft"), gst_array.idle[0]
    assert_close(run(second, "cudafft"), np.fft.fft(second))
    assert_close(kept, np.fft.fft(first))
    assert gst_array.idle == [pipeline]
    for value in range(12):
        assert_close(run(first, "cudaadd", value=value), first + value)
    assert len(gst_array.idle) == gst_array.MOST_IDLE


def large_results():
    array = noise([300, 300], "f4")
    kept = [run(array + number, "cudaadd value=1") for number in range(7)]
    assert len(gst_array.lent) == gst_array.MOST_LENT
    kept[0] *= 2
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(np.sum, [kept[1]]) == kept[1].sum()
    gst_array.close_idle()
    for number, result in enumerate(kept):
        assert_close(result, (array + number + 1) * (1 + (number == 0)))
    del kept, result, pool
    gc.collect()
    assert not gst_array.lent
    assert not np.shares_memory(run(array, "identity"), array)


def second_input():
    taps, *lines = noise([3, 64], "f4")
    with tempfile.NamedTemporaryFile() as file:
        taps.tofile(file.name)
        description = (
            f"cudafft ! c.sink_0 filesrc location={file.name} ! cudafft shape=64 ! c.sink_1"
        )
        description += " cudacombine name=c operation=multiply ! cudafft direction=inverse"
        for line in lines:
            assert_close(
                run(line, description), np.fft.irfft(np.fft.rfft(line) * np.fft.rfft(taps))
            )


def errors():
    line = noise([100], "f4")
    for array, description, settings, error, words in [
        (line, "cudafft shape=64", {}, RuntimeError, "64"),
        (line, "cudafft shape=none", {}, RuntimeError, "whole numbers"),
        (line, "cudafft ! queue ! cudafftfilter", {}, RuntimeError, "two lengths"),
        (line, "cudafft", {"window": "hann ! fakesink"}, ValueError, "window"),
        (line, "cudafftfilter", {"cutoff": 5}, ValueError, "cutoff=5"),
        (line, "cudafftfilter", {"cutof": 0.1}, ValueError, "cutof"),
        (line.reshape(5, 5, 4), "cudaadd", {"video": "RGBA"}, ValueError, "unsigned"),
        (noise([4, 4, 4], "u1"), "cudaadd", {"video": "RGB"}, ValueError, "unsigned"),
        (noise([2, 2, 16, 16], "f4"), "cudafft", {}, RuntimeError, "Set shape"),
        (line, "cudafft window-location=missing.npy", {}, RuntimeError, "missing.npy"),
        (line, "cudafftt", {}, ValueError, "cudafftt"),
        (line, "cudadenoise", {}, RuntimeError, "do not take"),
        (line.astype(int), "cudafft", {}, ValueError, "f4"),
        (line[:0], "cudafft", {}, ValueError, "empty"),
    ]:
        with pytest.raises(error, match=words):
            run(array, description, **settings)
    assert_close(run(line, "cudafft"), np.fft.rfft(line))


def on_the_cpu(array):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return run(array, "cudafft"), str(caught[0].message)


def late_fork():
    line = noise([100], "f4")
    run(line, "cudafft")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        spectrum, warning = pool.apply(on_the_cpu, [line])
    assert "forked" in warning
    for got in (spectrum, run(line, "cudafft")):
        assert_close(got, np.fft.rfft(line))


globals()[sys.argv[1]]()
