//! Tells files with a header from raw samples, which have none and so could be anything.

pub const NPY: &str = "a .npy file";
pub const WAV: &str = "a WAV file";
pub const TIFF: &str = "a TIFF picture";
pub const PNG: &str = "a PNG picture";

/// `?` is any byte. GStreamer's typefinders guess from less, and would take some raw samples for MP3.
const SIGNATURES: &[(&[u8], &str)] = &[
    (b"\x93NUMPY", NPY),
    (b"RIFF????WAVE", WAV),
    (b"II*\0", TIFF),
    (b"MM\0*", TIFF),
    (b"II+\0\x08\0", TIFF),
    (b"MM\0+\0\x08", TIFF),
    (b"\x89PNG", PNG),
    (b"RIFX????WAVE", "a big-endian WAV file"),
    (b"RF64????WAVE", "an RF64 file"),
    (b"riff\x2e\x91\xcf\x11", "a Wave64 file"),
    (b"FORM????AIF", "an AIFF file"),
    (b"caff\0\x01", "a CAF file"),
    (b".snd\0\0", "an AU file"),
    (b"fLaC", "a FLAC file"),
    (b"OggS\0", "an Ogg file"),
    (b"\x1a\x45\xdf\xa3", "a Matroska or WebM file"),
    (b"wvpk", "a WavPack file"),
    (b"ID3?\0", "an MP3 file"),
    (b"????ftyp", "an MP4, HEIF or AVIF file"),
    (b"PK\x03\x04", "a .npz, PyTorch or other zip file"),
    (b"\x89HDF\r\n", "an HDF5 file"),
    (b"MATLAB ", "a MATLAB file"),
    (b"SIMPLE  =", "a FITS file"),
    (b"RIFF????WEBP", "a WebP picture"),
    (b"GIF8?a", "a GIF picture"),
    (b"\x76\x2f\x31\x01\x02", "an OpenEXR picture"),
];
pub const LONGEST: usize = 12;

pub fn identify(start: &[u8]) -> Option<&'static str> {
    let fits = |signature: &[u8]| {
        start.len() >= signature.len()
            && signature.iter().zip(start).all(|(wanted, byte)| wanted == byte || *wanted == b'?')
    };
    SIGNATURES.iter().find(|(signature, _)| fits(signature)).map(|(_, name)| *name)
}

/// Whether it starts as lines of numbers do, perhaps under a title.
pub fn is_text_of_numbers(bytes: &[u8]) -> bool {
    let text = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(1 << 16)]).0;
    let is_separator = |c: char| c.is_ascii_whitespace() || ",;\"[]".contains(c);
    let words: Vec<_> = text.split(is_separator).filter(|word| !word.is_empty()).collect();
    let numbers = words.iter().filter(|word| word.parse::<f64>().is_ok()).count();
    let is_binary = text.contains(|c: char| c.is_control() && !c.is_whitespace());
    !is_binary
        && text.contains(is_separator)
        && (numbers > 1 || text.ends_with('\n') && numbers == 1)
        && 2 * numbers >= words.len()
}
