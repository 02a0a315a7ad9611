//! What each method costs, in microseconds beyond those of one launch. The numbers were fitted on an H200.
//!
//! Only their order matters. The CPU follows the same choice, since two methods differ by more than the one
//! level within which the back ends must agree.

use super::{Chirps, Tiling};
use crate::kernels::fftfilter::{SMALL_TILE, Slices};

pub fn of_tiles(tiling: &Tiling) -> f64 {
    let Tiling { x, y, slices } = tiling;
    let millions = (x.count * tiling.pair_rows() * tiling.points()) as f64 / 1e6;
    // Past these heights fewer columns fit a block, and their loads no longer fill a sector.
    let columns = match y.size {
        SMALL_TILE => return 5.0 * millions,
        256 => 7.0,
        257..=1280 => 8.5,
        1281..=2560 => 11.5,
        _ => 14.0,
    };
    let (rows, kept) = (1.9 + x.size as f64 / 8192.0, y.kept as f64 / y.size as f64);
    9.0 + millions * (rows * (1.0 + kept) + columns * slices.share())
}

pub fn of_cosine([width, height]: [usize; 2], slices: Slices) -> f64 {
    14.0 + (5.0 + 10.5 * slices.share()) * (width * height) as f64 / 1e6
}

pub fn of_chirps(chirps: &Chirps) -> f64 {
    let rows = chirps.down.length() * chirps.across.points();
    // A column goes there once, and back twice.
    let columns = chirps.columns().len() * chirps.down.points() * 3 / 2;
    19.0 + 3.7 * (rows + columns) as f64 / 1e6
}
