//! What a plan is made for, and whether fp16 will do.

use super::{PassBand, Remainder, Response};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hardware {
    pub multiprocessors: usize,
    /// The most shared memory for a block.
    pub shared_bytes: usize,
    pub has_tensor_cores: bool,
}

impl Hardware {
    /// For the CPU, and for samples of more than 8 bits on any GPU. At those depths two methods can differ by
    /// more than the one level within which the back ends must agree, so the choice cannot follow the device.
    pub const ANY: Self =
        Self { multiprocessors: 132, shared_bytes: 48 << 10, has_tensor_cores: false };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    /// float32.
    Single,
    /// fp16 on tensor cores, with sums in float32.
    Half,
}

impl Precision {
    /// Those in a cell of kernels/fftfilter/cell.h.
    pub fn lines(self) -> usize {
        if self == Self::Half { 4 } else { 2 }
    }
}

/// In 8-bit levels for each unit of gain: how much of the allowed error is kept for fp16's rounding.
const HALF_ERROR: f64 = 0.2;
/// Noise meets a response's RMS gain. Stripes meet its peak, but only so much of their error meets a tile's own.
const STRIPES_SHARE: f64 = 0.6;
const MOST_HALF_GAIN: f64 = 1.25;
/// From here up, for gains a unit apart, Wiener's filter has an RMS gain of under 2.
const LEAST_MILD_BALANCE: f64 = 0.005;

/// The error in 8-bit levels that fp16 adds to this response's output. `None` if that could break the promised accuracy.
pub fn half_error(response: &Response, step: [usize; 2]) -> Option<f64> {
    let gain = peak_gain(response).max(response.gain_range().abs());
    // Deconvolution's taps end within the margins, which leaves all of the allowed error to rounding.
    if let PassBand::Deconvolve { balance, .. } = response.band {
        return (balance >= LEAST_MILD_BALANCE && gain < 1.1).then_some(0.0);
    }
    let typical = || rms_gain(response, step).max(STRIPES_SHARE * gain);
    (gain <= MOST_HALF_GAIN).then(|| HALF_ERROR * typical())
}

/// The most that a whole picture's transform may multiply by in fp16: as an RMS, which is what noise meets, and at
/// one frequency, for stripes. It has more stages than a tile's, and Bluestein's method twice as many again.
const MOST_IN_WHOLE: [f64; 2] = [0.85, 1.25];
const MOST_IN_BLUESTEIN: [f64; 2] = [0.55, 1.0];

/// What to transform of a whole picture in fp16, for a response that has a [`half_error`]. If the response itself is
/// too large, the gain midway between its two may be left out, since a constant gain needs no transform.
pub fn half_remainder(
    response: &Response,
    step: [usize; 2],
    remainder: Remainder,
    is_bluestein: bool,
) -> Option<Remainder> {
    let [most_rms, most_peak] = if is_bluestein { MOST_IN_BLUESTEIN } else { MOST_IN_WHOLE };
    let middle = (response.pass_gain + response.stop_gain) as f32 / 2.0;
    let others = (remainder == Remainder::EVERYWHERE).then(|| remainder.less(middle));
    [remainder].into_iter().chain(others).find(|remainder| {
        let rest = response.without(remainder.constant.into());
        peak_gain(&rest) <= most_peak && rms_gain(&rest, step) <= most_rms
    })
}

/// An upper bound, but for deconvolution that of its blur.
fn peak_gain(response: &Response) -> f64 {
    match &response.band {
        PassBand::Convolve(psf) | PassBand::Deconvolve { psf, .. } => {
            response.stop_gain.abs() + response.gain_range().abs() * psf.absolute_sum
        }
        _ => response.stop_gain.abs().max(response.pass_gain.abs()),
    }
}

/// Roughly, over the spectrum of a component of `step`.
fn rms_gain(response: &Response, [across, down]: [usize; 2]) -> f64 {
    const POINTS: u32 = 89;
    if let PassBand::Convolve(psf) = &response.band {
        let of_psf = (psf.square_sum * (across * down) as f64).sqrt().min(psf.absolute_sum);
        return response.stop_gain.abs() + response.gain_range().abs() * of_psf;
    }
    // A Fibonacci lattice keeps in step with no pattern of rows or columns.
    let power = |point: u32| {
        let [x, y] =
            [point, point * 55 % POINTS].map(|at| (f64::from(at) + 0.5) / f64::from(POINTS));
        response
            .with_gains(response.band.at(x / 2.0 / across as f64, (y - 0.5) / down as f64))
            .norm_sqr()
    };
    ((0..POINTS).map(power).sum::<f64>() / f64::from(POINTS)).sqrt()
}
