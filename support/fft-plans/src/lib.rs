//! RustFFT is generic, so every crate that plans an FFT compiles all of its algorithms afresh, which
//! takes over a minute. Here that happens once, and not on each change to the plugin or its tests.

use std::collections::HashMap;
use std::sync::Arc;

use rustfft::algorithm::BluesteinsAlgorithm;
use rustfft::{Fft, FftDirection, FftPlanner, FftPlannerScalar};

/// For frames, with the processor's vector instructions.
pub struct SinglePlanner {
    planner: FftPlanner<f32>,
    /// By length, and whether forward. `planner` keeps only its own.
    bluesteins: HashMap<(usize, bool), Arc<dyn Fft<f32>>>,
}

impl Default for SinglePlanner {
    #[inline(never)]
    fn default() -> Self {
        Self { planner: FftPlanner::new(), bluesteins: HashMap::new() }
    }
}

impl SinglePlanner {
    /// For a large prime factor RustFFT may take Rader's algorithm. That gives every bin the same
    /// rounding error, and those add up to a whole 16-bit level at a picture's edge. So such
    /// lengths get Bluestein's.
    #[inline(never)]
    pub fn plan(&mut self, length: usize, direction: FftDirection) -> Arc<dyn Fft<f32>> {
        let mut large_factors = length;
        for factor in 2..64 {
            while large_factors.is_multiple_of(factor) {
                large_factors /= factor;
            }
        }
        if large_factors == 1 {
            return self.planner.plan_fft(length, direction);
        }
        // At most a quarter longer than it has to be.
        let padded = (2 * length).next_multiple_of(length.next_power_of_two() / 4);
        let known = self.bluesteins.entry((length, direction == FftDirection::Forward));
        let inner = self.planner.plan_fft(padded, direction);
        known.or_insert_with(|| Arc::new(BluesteinsAlgorithm::new(length, inner))).clone()
    }
}

/// For tables and references.
#[inline(never)]
pub fn double(length: usize, direction: FftDirection) -> Arc<dyn Fft<f64>> {
    FftPlannerScalar::new().plan_fft(length, direction)
}
