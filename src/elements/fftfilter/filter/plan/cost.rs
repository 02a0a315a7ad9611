//! What each way to filter costs, in microseconds beyond those of one launch. Only their order matters.

use super::factors::Factors;
use super::{Hardware, Kind, Precision, Tiling};
use crate::layout::Group;

/// The numbers were fitted on an H100 and an H200, with this many multiprocessors and with 8.
const FITTED_ON: f64 = 132.0;

/// For a response of that many terms in kernels/fftfilter/cosine_pairs.h.
pub fn of(tiling: &Tiling, group: &Group, terms: usize, hardware: Hardware) -> f64 {
    let (Tiling { x, y, kind }, (share, _)) = (*tiling, tiling.remainder());
    let transforms = group.components.len() * x.count * tiling.steps_down();
    let millions = (transforms * tiling.points()) as f64 / 1e6;
    let load = millions * FITTED_ON / hardware.multiprocessors as f64;
    // The waits between a method's kernels. Chroma's are mostly filled by luma's work.
    let waits = |time: f64| if group.components.start > 0 { time / 3.0 } else { time };
    match kind {
        Kind::Small => 5.0 * load,
        // A block needs a multiprocessor to itself, so chroma's fill none of luma's waits.
        Kind::Tensor => {
            15.5 * transforms.div_ceil(hardware.multiprocessors) as f64 + 9.0 - waits(9.0)
        }
        Kind::Large(_) => {
            // Past these heights fewer columns fit a block, and their loads no longer fill a sector.
            let columns = match y.size {
                256 => 7.0,
                257..=1280 => 8.5,
                1281..=2560 => 11.5,
                _ => 14.0,
            };
            let (rows, kept) = (1.9 + x.size as f64 / 8192.0, y.kept as f64 / y.size as f64);
            waits(9.0) + load * (rows * (1.0 + kept) + columns * share)
        }
        Kind::Cosine(_) => waits(9.0) + load * (5.0 + 10.5 * share),
        Kind::Whole(precision, _) => {
            // For a million samples: one stage, and what a kernel does besides its stages.
            let (stage, rest) = match precision {
                Precision::Single => (0.8, 1.4),
                Precision::Half => (0.37, 0.54),
            };
            let [rows, columns] =
                tiling.size().map(|side| stage * Factors::new(side, precision).work() + rest);
            waits(20.0)
                + load * (rows * (1 + terms.min(2)) as f64 + columns * (1 + terms) as f64 * share)
        }
    }
}
