"""Files as NumPy, SciPy, Pillow and tifffile save them."""

import struct
import tarfile
import wave

import numpy as np
import pytest
import tifffile
from launch import Refused, launch, through, video
from PIL import Image
from scipy.io import savemat, wavfile

RANDOM = np.random.default_rng(1)
GREY = RANDOM.integers(0, 256, (40, 48), dtype=np.uint8)
COLOUR = RANDOM.integers(0, 256, (40, 48, 3), dtype=np.uint8)
DEEP = RANDOM.integers(0, 4096, (40, 48), dtype=np.uint16)
PALETTE = Image.fromarray(COLOUR).quantize(16)
ALPHA = RANDOM.integers(128, 256, (40, 48, 1))
PREMULTIPLIED = np.dstack([np.round(COLOUR * (ALPHA / 255) * 257), ALPHA * 257]).astype(np.uint16)
STEREO = RANDOM.integers(-30000, 30000, (500, 2), dtype=np.int16)
COARSE = STEREO & -16
THUMBNAIL = (GREY[::2, ::2], {"subfiletype": 1})
FROM_FILE = ["cudaadd", "operand-location=file"]


def pillow(picture, kind, **options):
    picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    return lambda file: picture.save(file, kind, **options)


def tiff(array, **options):
    return lambda file: tifffile.imwrite(file, array, **options)


def npy(array):
    return lambda file: np.save(file, array)


def pgm(array, maxval):
    return lambda file: file.write(b"P5 48 40 %d\n" % maxval + array.astype(">u2").tobytes())


def wav(array, rate=8000):
    return lambda file: wavfile.write(file, rate, array)


def wav_of_24_bits(file):
    with wave.open(file, "wb") as sound:
        sound.setparams((2, 3, 8000, 0, "NONE", ""))
        sound.writeframes(
            (STEREO.astype("<i4") << 16).view(np.uint8).reshape(-1, 4)[:, 1:].tobytes()
        )


def wav_of(bits, sample_bytes, is_extensible=False, code=1, shift=0):
    """The top `bits` of each sample. No library at hand writes these."""
    words = (COARSE.astype("<i4") << 16 >> shift).view(np.uint8).reshape(-1, 4)
    data = words[:, 4 - sample_bytes :].tobytes()
    rates = (2, 8000, 16000 * sample_bytes, 2 * sample_bytes)
    form = struct.pack("<HHIIHH", code, *rates, bits)
    if is_extensible:
        form = struct.pack("<HHIIHHHHIH", 0xFFFE, *rates, 8 * sample_bytes, 22, bits, 3, code)
        form += bytes.fromhex("000000001000800000aa00389b71")
    chunks = [
        name + struct.pack("<I", len(own)) + own for name, own in ((b"fmt ", form), (b"data", data))
    ]
    body = b"WAVE" + b"".join(chunks)
    return lambda file: file.write(b"RIFF" + struct.pack("<I", len(body)) + body)


def fits(*arrays, names=(None, None, None), is_compressed=False):
    def write(file):
        library = pytest.importorskip("astropy.io.fits")
        kind = library.CompImageHDU if is_compressed else library.ImageHDU
        others = [kind(array, name=name) for array, name in zip(arrays[1:], names, strict=False)]
        library.HDUList([library.PrimaryHDU(arrays[0]), *others]).writeto(file)

    return write


def tiff_pages(*pages):
    def write(file):
        with tifffile.TiffWriter(file) as writer:
            for array, options in pages:
                writer.write(array, **options)

    return write


def sigmf(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("capture/capture.sigmf-meta"))


def save(folder, write):
    with open(folder / "file", "wb") as file:
        write(file)


PICTURES = {
    "BMP": (pillow(COLOUR, "BMP"), COLOUR),
    "palette BMP": (pillow(PALETTE, "BMP"), np.asarray(PALETTE.convert("RGB"))),
    "palette TIFF": (pillow(PALETTE, "TIFF"), np.asarray(PALETTE.convert("RGB"))),
    "big-endian palette BigTIFF": (
        tiff(
            GREY,
            colormap=np.tile(np.arange(256, dtype="u2")[::-1] * 257, (3, 1)),
            bigtiff=True,
            byteorder=">",
        ),
        255 - GREY,
    ),
    "grey TIFF with alpha": (pillow(Image.fromarray(GREY).convert("LA"), "TIFF"), GREY),
    "fax TIFF": (pillow(GREY > 99, "TIFF", compression="group4"), (GREY > 99) * np.uint8(255)),
    "CMYK TIFF": (pillow(Image.fromarray(COLOUR).convert("CMYK"), "TIFF"), COLOUR),
    "white-is-zero TIFF": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "planar TIFF": (
        tiff(COLOUR.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
        COLOUR,
    ),
    "tiled TIFF": (tiff(COLOUR, tile=(32, 32), compression="zlib"), COLOUR),
    "premultiplied TIFF": (
        tiff(PREMULTIPLIED, photometric="rgb", extrasamples=["assocalpha"]),
        COLOUR,
    ),
    "16-bit BigTIFF": (tiff(DEEP, bigtiff=True), DEEP),
    "32-bit TIFF": (tiff(DEEP.astype(np.int32)), DEEP),
    "float TIFF from 0 to 1": (tiff(GREY / np.float32(255)), GREY),
    "float TIFF from 0 to 255": (tiff(COLOUR.astype(np.float32), photometric="rgb"), COLOUR),
    "double TIFF of 12-bit counts": (tiff(DEEP + 0.25), DEEP),
    "TIFF with a thumbnail": (tiff_pages((GREY, {}), THUMBNAIL), GREY),
    "8-bit FITS": (fits(GREY), GREY),
    "unsigned FITS": (fits(DEEP), DEEP),
    "unsigned FITS for 8-bit video": (fits(GREY * np.uint16(257)), GREY),
    "signed FITS": (fits(DEEP.astype(np.int16)), DEEP),
    "float FITS from 0 to 1": (fits(DEEP / np.float32(65535)), DEEP),
    "double FITS of counts": (fits(DEEP + 0.25), DEEP),
    "colour FITS": (fits(COLOUR.transpose(2, 0, 1)), COLOUR),
    "FITS with a mask": (fits(DEEP, GREY, names=["MASK"]), DEEP),
    "compressed FITS": (fits(None, DEEP, is_compressed=True), DEEP),
    "PGM of 12 bits": (pgm(DEEP, 4095), DEEP),
    "PGM of 12 bits for 8-bit video": (pgm(np.round(GREY / 255 * 4095), 4095), GREY),
    "npy": (npy(COLOUR), COLOUR),
    "npy of doubles": (npy(GREY / 255), GREY),
    "npy in Fortran order": (npy(np.asfortranarray(DEEP.astype(">i8"))), DEEP),
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_has_the_right_levels(tmp_path, name):
    write, levels = PICTURES[name]
    save(tmp_path, write)
    assert np.array_equal(video(tmp_path, np.zeros_like(levels), *FROM_FILE), levels)


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_a_picture_may_hold_negative_levels(tmp_path, dtype):
    offsets = np.tile([-5, 5, 0], (40, 16))
    save(tmp_path, npy(offsets.astype(dtype)))
    grey = np.full((40, 48), 100, np.uint8)
    assert np.array_equal(video(tmp_path, grey, *FROM_FILE, "weight=-1"), 100 - offsets)


BAD_PICTURES = {
    "tiled, with separate planes": tiff(
        COLOUR.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", tile=(32, 32)
    ),
    "levels up to 4095.*up to 255": tiff(np.full((40, 48), 4095, np.float32)),
    "could be levels or shares": npy(np.full((40, 48), 1.2)),
    "from -200 to 200": npy(np.tile([-200.0, 200.0], (40, 24))),
    "NaN": npy(np.full((40, 48), np.nan)),
    r"shape \[3, 40, 48\]": npy(COLOUR.transpose(2, 0, 1)),
    "is 40x48 but the video is 48x40": npy(GREY.T),
    "is text": lambda file: np.savetxt(file, GREY),
    "is a GIF": pillow(GREY, "GIF"),
    "stack of 5 pictures": tiff(np.stack([GREY] * 5)),
    "stack of 6 pictures": tiff(np.stack([GREY] * 6), truncate=True),
    "stack of 8 pictures": tiff(np.stack([GREY] * 8), truncate=True, imagej=True),
    "stack of 7 pictures": fits(np.stack([GREY] * 7)),
    "stack of 2 pictures": fits(None, GREY, GREY, names=["SCI", "SCI"]),
    "FITS file with no picture": fits(None),
    "holds NaN": fits(np.full((40, 48), np.nan)),
    "is a DNG": tiff(GREY, extratags=[(50706, "B", 4, (1, 4, 0, 0))]),
    "starts with a thumbnail": tiff_pages(THUMBNAIL, (GREY, {})),
}


@pytest.mark.parametrize("words", BAD_PICTURES)
def test_a_picture_that_cannot_be_used_is_refused_by_name(tmp_path, words):
    save(tmp_path, BAD_PICTURES[words])
    with pytest.raises(Refused, match=words):
        video(tmp_path, GREY, *FROM_FILE)


@pytest.mark.parametrize("role", ["mode=mask mask-location", "mode=convolve psf-location"])
def test_masks_and_psfs_of_floats_at_any_scale(tmp_path, role):
    results = []
    for write in [
        pillow(GREY, "PNG"),
        tiff(GREY / np.float32(255)),
        tiff(GREY * 1.0),
        npy(GREY * 257.0),
    ]:
        save(tmp_path, write)
        results.append(
            video(tmp_path, GREY, "cudafftfilter", "backend=cpu", *f"{role}=file".split()).astype(
                int
            )
        )
    assert np.abs(np.array(results) - results[0]).max() <= 1 < np.abs(results[0] - GREY).max()


def audio(folder, dtype):
    name = {np.int16: "s16le", np.float32: "f32le"}[dtype]
    parser = f"rawaudioparse pcm-format={name} sample-rate=8000 num-channels=2"
    return through(folder, np.zeros(STEREO.shape, dtype), parser, *FROM_FILE)


SOUNDS = {
    "16-bit WAV": wav(STEREO),
    "24-bit WAV": wav_of_24_bits,
    "float WAV": wav(STEREO / np.float32(32768)),
    "double WAV": wav(STEREO / 32768),
    "32-bit WAV": wav(STEREO.astype(np.int32) << 16),
    "npy of PCM": npy(STEREO),
    "npy of doubles": npy(STEREO / 32768),
}


@pytest.mark.parametrize("name", SOUNDS)
def test_a_sound_is_converted_to_the_audios_type(tmp_path, name):
    save(tmp_path, SOUNDS[name])
    assert np.array_equal(audio(tmp_path, np.int16), STEREO)
    assert np.array_equal(audio(tmp_path, np.float32), STEREO / 32768)


@pytest.mark.parametrize(
    "write",
    [wav_of(12, 2), wav_of(20, 3), wav_of(12, 2, True), wav_of(20, 3, True), wav_of(24, 4, True)]
    + [wav_of(24, 4, shift=8)],
)
def test_a_sound_may_have_fewer_bits_than_its_bytes_hold(tmp_path, write):
    save(tmp_path, write)
    assert np.array_equal(audio(tmp_path, np.int16), COARSE)


STREAMS = {
    "a FITS file": fits(GREY),
    "a TIFF picture": tiff(GREY),
    "an RF64 file.*wavparse": lambda file: file.write(b"RF64\xff\xff\xff\xffWAVEds64"),
    "a .npz": lambda file: np.savez(file, GREY),
    "a MATLAB file": lambda file: savemat(file, {"grey": GREY}),
    "a tar or SigMF archive": sigmf,
    "a JPEG picture.*decodebin": pillow(GREY, "JPEG"),
    "a JPEG": pillow(Image.fromarray(COLOUR).convert("CMYK"), "JPEG"),
    "a BMP picture": pillow(GREY, "BMP"),
    "a PGM": pgm(DEEP, 4095),
    "text": lambda file: np.savetxt(file, GREY),
}


@pytest.mark.parametrize("words", STREAMS)
def test_a_file_with_a_header_is_no_stream_of_samples(tmp_path, words):
    save(tmp_path, STREAMS[words])
    with pytest.raises(Refused, match=f"The stream is {words}"):
        launch(tmp_path, "filesrc", "location=file", "!", "cudaadd", "!", "fakesink")


BAD_SOUNDS = {
    "1 channels at 8000 Hz, but the audio has 2": wav(STEREO[:, 0].copy()),
    "at 44100 Hz, but the audio has 2 at 8000": wav(STEREO, 44100),
    "kind of WAV": wav_of(4, 1, code=17),
    r"shape \[2, 500\].*\[samples, 2\]": npy(STEREO.T),
    "holds complex numbers": npy(STEREO * 1j),
    "does not fit s16": npy(STEREO.astype(np.int64) * 9),
    "npz": lambda file: np.savez(file, STEREO),
    "is text": lambda file: np.savetxt(file, STEREO, "%d", ",", header="left,right"),
}


@pytest.mark.parametrize("words", BAD_SOUNDS)
def test_a_sound_that_cannot_be_used_is_refused_by_name(tmp_path, words):
    save(tmp_path, BAD_SOUNDS[words])
    with pytest.raises(Refused, match=words):
        audio(tmp_path, np.int16)


@pytest.mark.parametrize("saved", ["f8", ">f4", "f2", "i8", "u1"])
@pytest.mark.parametrize(
    "name, dtype", [("f32", np.float32), ("f64", np.float64), ("u32", np.uint32)]
)
def test_an_array_keeps_its_values(tmp_path, saved, name, dtype):
    save(tmp_path, npy(np.asfortranarray(COLOUR.astype(saved))))
    ones = np.ones(COLOUR.shape, dtype)
    assert np.array_equal(
        through(tmp_path, ones, "", *FROM_FILE, f"sample-format={name}"), ones + COLOUR
    )
