// Which kernel files are built, and for which FFT lengths. Each pair becomes a PTX module of its
// own, so that the driver compiles only those in use.

/// Sizes of a large tile, on either axis.
pub const TILE_LENGTHS: &[usize] = &[256, 512, 768, 1024, 1280, 1536, 2048, 2560, 3072, 4096];
/// Sizes whose whole-frame transform is direct: UHD, DCI 4K, 1440p, 1080p and 720p, and half of each.
pub const COSINE_WIDTHS: &[usize] = &[640, 960, 1280, 1920, 2048, 2560, 3840, 4096];
pub const COSINE_HEIGHTS: &[usize] = &[360, 540, 720, 1080, 1440, 2160];
/// Lengths of the convolutions that make that transform at any other size.
pub const CHIRP_LENGTHS: &[usize] = &[256, 1024, 2304, 4096];
/// Sizes of an analysed spectrum, on either axis.
pub const SPECTRUM_LENGTHS: &[usize] = &[256, 512, 1024, 2048, 4096];
/// For files that have no length.
pub const NO_LENGTH: usize = 0;

pub const MODULES: &[(&str, &[usize])] = &[
    ("add", &[NO_LENGTH]),
    ("border", &[NO_LENGTH]),
    ("paint", &[NO_LENGTH]),
    ("peaks", &[NO_LENGTH]),
    ("response", &[NO_LENGTH]),
    ("small_tiles", &[NO_LENGTH]),
    ("sum", &[NO_LENGTH]),
    ("faded_rows", TILE_LENGTHS),
    ("tile_columns", TILE_LENGTHS),
    ("tile_rows", TILE_LENGTHS),
    ("spectrum", SPECTRUM_LENGTHS),
    ("cosine_rows", COSINE_WIDTHS),
    ("cosine_columns", COSINE_HEIGHTS),
    ("chirp", CHIRP_LENGTHS),
];
