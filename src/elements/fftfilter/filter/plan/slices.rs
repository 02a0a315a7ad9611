//! The parts of a spectrum that need no work.
//!
//! Most filters of long reach change only a few frequencies: a low cutoff, a notch, or some spots on a mask. Such a
//! response is one constant gain, plus a remainder that is zero in most columns of the spectrum. The constant needs no
//! transform, and those columns need not be stored or transformed. So the spectrum is cut into [`SLICES`] side by side,
//! and only those that hold some of the remainder are filtered. The CPU filters them all.

use std::ops::Range;

use super::{PassBand, Response};
use crate::kernels::fftfilter::{SLICES, Slices, pairs_in_slice};

/// Frequencies across, from zero to Nyquist's, are counted in this many equal cells.
const CELLS: usize = u32::BITS as usize;
/// In levels: the most that the remainder may be worth where it is left out.
const LEFT_OUT: f64 = 1.0 / 64.0;
/// With more slices than this, adding the input again costs more than the others save.
const MOST_WORTH_CHOOSING: u32 = 12;

/// Where across the spectrum a response departs from one gain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Remainder {
    pub constant: f32,
    /// A bit for each cell.
    cells: u32,
}

impl Remainder {
    pub const EVERYWHERE: Self = Self { constant: 0.0, cells: u32::MAX };

    /// `step` is the luma pixels across for each sample, and `maximum` the largest level.
    pub fn new(response: &Response, step: usize, maximum: u32) -> Self {
        let tolerance = LEFT_OUT / f64::from(maximum) / response.gain_range().abs().max(1.0);
        let (band, spans) = match &response.band {
            PassBand::Radial { shape, remove_below, keep_below, is_inverted } => {
                let highest = keep_below.or(*remove_below).unwrap_or(0.0);
                let is_passed = keep_below.is_none() != *is_inverted;
                (f64::from(is_passed), vec![0.0..highest * shape.ratio_at(tolerance)])
            }
            PassBand::Notches { shape, notches } => {
                let ratio = shape.ratio_at(tolerance / (2 * notches.len().max(1)) as f64);
                let span = |middle: f64, half: f64| middle - half..middle + half;
                (
                    1.0,
                    notches.iter().map(|notch| span(notch.fx.abs(), notch.width * ratio)).collect(),
                )
            }
            PassBand::Mask(mask) => mask.marks(tolerance),
            PassBand::Convolve(_) | PassBand::Deconvolve { .. } => return Self::EVERYWHERE,
        };
        let in_samples = |span: Range<f64>| cells(span.start * step as f64..span.end * step as f64);
        let cells = spans.into_iter().map(in_samples).fold(0, |all, own| all | own);
        Self { constant: response.with_gains(band.into()).re as f32, cells }
    }

    /// Of a tile's spectrum, whose second half has the negative frequencies.
    pub fn in_tile(self) -> Slices {
        let each = 2 * CELLS / SLICES;
        self.slices(|slice| ((1 << each) - 1) << (each * slice.min(SLICES - 1 - slice)))
    }

    /// Of the pairs of columns in kernels/fftfilter/cosine.h.
    pub fn in_pairs(self, width: usize) -> Slices {
        self.slices(|slice| {
            let Range { start, end } = pairs_of_slice(width, slice);
            // A column on the edge between two cells needs only one of them, since a span that holds it marks both.
            let columns = |first: usize, last: usize| {
                let from = first * CELLS / width;
                (from..(last * CELLS).div_ceil(width).max(from + 1))
                    .map(|cell| 1 << cell)
                    .sum::<u32>()
            };
            let middle = if slice == 0 { columns(width / 2, width / 2) } else { 0 };
            let both =
                |last: usize| columns(start, last) | columns(width - last, width - start.max(1));
            if start < end { middle | both(end - 1) } else { 0 }
        })
    }

    /// The same for kernels/fftfilter/whole_frame.cu, which needs no slices: a pair is a low frequency and its opposite.
    pub fn in_any_pairs(self) -> Self {
        let cells = self.cells | self.cells.reverse_bits();
        if cells.count_ones() as usize * SLICES <= MOST_WORTH_CHOOSING as usize * CELLS {
            Self { cells, ..self }
        } else {
            Self::EVERYWHERE
        }
    }

    /// In the same columns, of the response less another gain.
    pub fn less(self, constant: f32) -> Self {
        Self { constant, ..self }
    }

    /// Whether it may have something at that many cycles per sample, from 0 to 0.5.
    pub fn holds(self, frequency: f64) -> bool {
        self.cells & cells(frequency..frequency) != 0
    }

    pub fn share(self) -> f64 {
        f64::from(self.cells.count_ones()) / CELLS as f64
    }

    fn slices(self, cells_of: impl Fn(usize) -> u32) -> Slices {
        let needed = (0..SLICES).filter(|slice| cells_of(*slice) & self.cells != 0);
        // A launch cannot be empty.
        let mask = needed.map(|slice| 1 << slice).sum::<u32>().max(1);
        let mut slices = Slices { list: 0, mask, count: mask.count_ones(), own: self.constant };
        slices.list = slices.numbers().rev().fold(0, |list, slice| list << 4 | slice as u64);
        if slices.count <= MOST_WORTH_CHOOSING { slices } else { Slices::ALL }
    }
}

/// The bits of the cells that these frequencies touch, in cycles per sample and both ends included.
fn cells(span: Range<f64>) -> u32 {
    let edge = |cell: usize| cell as f64 / (2 * CELLS) as f64;
    let touched = (0..CELLS).filter(|cell| span.start <= edge(cell + 1) && edge(*cell) <= span.end);
    touched.map(|cell| 1 << cell).sum()
}

pub fn pairs_of_slice(width: usize, slice: usize) -> Range<usize> {
    let each = pairs_in_slice(width);
    (slice * each).min(width / 2)..((slice + 1) * each).min(width / 2)
}

impl Slices {
    pub const ALL: Self = Self { list: 0xfedc_ba98_7654_3210, mask: 0xffff, count: 16, own: 0.0 };

    pub fn numbers(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..SLICES).filter(move |slice| self.mask >> slice & 1 == 1)
    }

    pub fn share(self) -> f64 {
        f64::from(self.count) / SLICES as f64
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Notch, Slope};
    use super::*;

    #[test]
    fn the_columns_that_are_left_out_have_the_constant_gain() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut notch =
                || Notch { fx: random.f64() - 0.5, fy: 0.0, width: 0.001 + 0.01 * random.f64() };
            let band =
                PassBand::Notches { shape: Slope::Gaussian, notches: vec![notch(), notch()] };
            let response = Response::new(band, 2.0, -1.0);
            let (step, width) =
                (random.usize(1..3), random.choice([360, 540, 1080, 1920, 4096]).unwrap());
            let remainder = Remainder::new(&response, step, 65535);
            let (in_tile, in_pairs) = (remainder.in_tile(), remainder.in_pairs(width));
            for column in 0..width {
                let (fx, pair) =
                    (column as f64 / (2 * width) as f64, column.min(width - column) % (width / 2));
                let is_left_out = !remainder.in_any_pairs().holds(fx)
                    || !in_tile.numbers().any(|slice| slice == (fx * SLICES as f64) as usize)
                    || !in_pairs
                        .numbers()
                        .any(|slice| pairs_of_slice(width, slice).contains(&pair));
                let gain = response.with_gains(response.band.at(fx / step as f64, 0.0)).re;
                let levels = 65535.0 * (gain - f64::from(remainder.constant));
                assert!(!is_left_out || levels.abs() <= LEFT_OUT, "{fx} of {response:?}");
            }
        }
    }
}
