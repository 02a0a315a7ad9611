//! How the GPU cuts the FFT of a line into stages.

use super::Precision;
use crate::kernels::fftfilter::{MOST_HALF_RADIX, MOST_SINGLE_RADIX};

/// Of a cell in kernels/fftfilter/cell.h.
pub const CELL_BYTES: usize = 16;
const MOST_FACTORS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Factors {
    pub length: usize,
    pub precision: Precision,
    /// Their product is the length or, where that has a large prime factor, a length of Bluestein's method.
    pub radices: Vec<usize>,
}

impl Factors {
    pub fn new(length: usize, precision: Precision) -> Self {
        let most = match precision {
            Precision::Single => MOST_SINGLE_RADIX,
            Precision::Half => MOST_HALF_RADIX,
        };
        let split =
            |length| (0..=MOST_FACTORS).find_map(|count| cheapest(length, most, count, precision));
        let (_, mut radices) = split(length).unwrap_or_else(|| {
            let least = 2 * length - 1;
            let step = least.next_power_of_two() / 16;
            let roomy = [9, 10, 12, 14, 15, 16].into_iter().map(|steps| steps * step);
            roomy.filter(|padded| *padded >= least).find_map(split).expect("a power of two splits")
        });
        // An even radix at the end costs a spare cell for each of its groups.
        radices.sort_by_key(|radix| (radix % 2, *radix));
        if radices.is_empty() {
            radices.push(1);
        }
        Self { length, precision, radices }
    }

    pub fn points(&self) -> usize {
        self.radices.iter().product()
    }

    pub fn is_bluestein(&self) -> bool {
        self.points() != self.length
    }

    /// In cells, for each radix. They are odd, which spreads a group over the banks of shared memory.
    pub fn strides(&self) -> Vec<usize> {
        let mut strides = vec![1; self.radices.len()];
        for digit in (1..strides.len()).rev() {
            strides[digit - 1] = (strides[digit] * self.radices[digit]) | 1;
        }
        strides
    }

    pub fn cells(&self) -> usize {
        self.strides()[0] * self.radices[0]
    }

    /// For each sample, in stages of radix 16.
    pub fn work(&self) -> f64 {
        let stages = self.radices.iter().map(|radix| stage_cost(*radix, self.precision));
        let stages = stages.sum::<f64>() / stage_cost(16, self.precision);
        // Bluestein's method has two FFTs, and its long lines leave room for few blocks.
        let stages = if self.is_bluestein() { 3.0 * stages + 1.0 } else { stages };
        stages * self.points() as f64 / self.length as f64
    }
}

/// In instructions for each point, roughly.
fn stage_cost(radix: usize, precision: Precision) -> f64 {
    let (points, cells) = (radix as f64, radix.div_ceil(4) as f64);
    match precision {
        Precision::Half => (40.0 + cells * (12.0 + 5.0 * cells)) / points,
        Precision::Single => 8.0 + 16.0 / points + 2.2 * points.log2(),
    }
}

/// The cost and the radices of the best split into at most `count` factors of at most `most`.
fn cheapest(
    length: usize,
    most: usize,
    count: usize,
    precision: Precision,
) -> Option<(f64, Vec<usize>)> {
    if length == 1 {
        return Some((0.0, Vec::new()));
    }
    // The largest radix comes first.
    let large_enough = (2..=most).rev().take_while(|radix| radix.pow(count as u32) >= length);
    let splits = large_enough.filter(|radix| length.is_multiple_of(*radix)).filter_map(|radix| {
        let (cost, mut radices) = cheapest(length / radix, radix, count - 1, precision)?;
        radices.push(radix);
        Some((cost + stage_cost(radix, precision), radices))
    });
    splits.min_by(|a, b| a.0.total_cmp(&b.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::fftfilter::{MOST_STAGES, NO_PLACE};
    use crate::layout::MAX_SIDE;

    #[test]
    fn every_length_fits_the_kernels() {
        for precision in [Precision::Single, Precision::Half] {
            for factors in (1..=MAX_SIDE).map(|length| Factors::new(length, precision)) {
                assert!(factors.cells() < NO_PLACE && 4 * factors.radices.len() + 2 <= MOST_STAGES);
                assert!(!factors.is_bluestein() || factors.points() >= 2 * factors.length - 1);
            }
            for side in [4000, 3000, 4032, 3024, 2448, 2048, 1440, 1200, 4056] {
                assert!(!Factors::new(side, precision).is_bluestein(), "{side}");
            }
        }
    }
}
