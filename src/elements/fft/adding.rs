//! Overlaps the windows that an inverse transform gives, and adds them up.

use rayon::prelude::*;

use super::origin::Overlap;
use super::window::Window;
use crate::failure::{Failure, Result};
use crate::files::NamedFile;
use crate::layout::SampleType;
use crate::samples::{Real, Sample, for_sample_type};

/// Of the largest sum of weights. Dividing by less would blow any edit of the spectrum up.
const LEAST_COVER: f64 = 1e-4;

pub struct Adding {
    /// For each sample of a window.
    pub gains: Vec<f64>,
    pub hop: usize,
    pub channels: usize,
    /// 2 for complex numbers.
    pub parts: usize,
    pub output: SampleType,
}

/// With which the input comes back. A window is tapered a second time, so that an edit of its spectrum leaves no step at its
/// ends. But one that was padded with zeros is added whole, since a convolution spills into those.
pub fn gains(overlap: &Overlap, size: usize) -> Result<Vec<f64>> {
    let Overlap { length, hop, taper, source, .. } = *overlap;
    let window = match &overlap.window_location {
        Some(path) => Some(Window::read(
            &NamedFile::find("window-location", path.as_ref())?,
            source,
            &[length],
        )?),
        None => Window::tapered(taper, &[length])?,
    };
    if window.as_ref().is_some_and(|window| window.parts > 1) {
        return Err(Failure::settings(
            "Windows with complex weights cannot be added up again. Use real ones",
        ));
    }
    let weight = |at: usize| window.as_ref().map_or(1.0, |window| window.weights[at]);
    let again = |at: usize| if size > length { 1.0 } else { weight(at) };
    let cover =
        |first: usize| (first..length).step_by(hop).map(|at| weight(at) * again(at)).sum::<f64>();
    let covers: Vec<_> = (0..hop.min(length + 1)).map(cover).collect();
    let most = covers.iter().copied().fold(0.0, f64::max);
    if covers.iter().any(|cover| *cover <= LEAST_COVER * most) {
        return Err(Failure::settings(format!(
            "Windows of {length} every {hop} samples leave some out, so the input cannot come back. Give the forward transform a hop of {} or less",
            (length / 2).max(1)
        )));
    }
    Ok((0..size).map(|at| again(at) / covers[at % hop]).collect())
}

impl Adding {
    /// The numbers that are left over for the next buffer.
    pub fn tail(&self) -> usize {
        (self.gains.len() - self.hop) * self.channels * self.parts
    }

    /// As kernels/fft/fft.cu does. `windows` are by window, channel and sample. `tail` may start empty.
    pub fn on_cpu<R: Real>(&self, windows: &[R], tail: &mut Vec<f64>, output: &mut [u8]) {
        let Self { hop, channels, parts, .. } = *self;
        let (size, lanes) = (self.gains.len(), channels * parts);
        let count = windows.len() / (size * lanes);
        let sum = |index: usize| {
            let (time, lane) = (index / lanes, index % lanes);
            let covering = (time + hop).saturating_sub(size) / hop..(time / hop + 1).min(count);
            let terms = covering.map(|window| {
                let at = time - window * hop;
                self.gains[at]
                    * windows
                        [((window * channels + lane / parts) * size + at) * parts + lane % parts]
                        .into()
            });
            tail.get(index).unwrap_or(&0.0) + terms.sum::<f64>()
        };
        let whole = count * hop * lanes;
        let mut sums: Vec<_> =
            (0..whole + self.tail()).into_par_iter().with_min_len(1 << 12).map(sum).collect();
        *tail = sums.split_off(whole);
        for_sample_type!(self.output, store(&sums, self.output.limits(), output));
    }
}

fn store<const BYTES: usize, S: Sample<BYTES>>(
    values: &[f64],
    (lowest, highest): (f64, f64),
    output: &mut [u8],
) {
    for (value, sample) in values.iter().zip(output.as_chunks_mut().0) {
        *sample = S::encode(Real::narrow(*value), 0, (Real::narrow(lowest), Real::narrow(highest)));
    }
}
