//! Whether fp16 will do for a response, and how much it errs.
//!
//! Its rounding errors grow with the numbers that it rounds. Noise meets a response's RMS gain, and stripes its peak.
//! The limits were measured on full-scale noise, stripes and chequers, which tests/suite/tensor_cores.rs repeats.

use super::{PassBand, Remainder, Response};

const MOST_GAIN: f64 = 1.1;
/// From here up, Wiener's filter has an RMS gain of under 2.
const LEAST_BALANCE: f64 = 0.005;
/// In 8-bit levels for each unit of RMS gain: how much of the allowed error a tile's margins leave to rounding.
const ERROR: f64 = 0.2;
/// Of the peak gain, for the same. The errors of stripes and of margins seldom meet in full.
const STRIPES_SHARE: f64 = 0.6;
/// The RMS and the peak gain for a whole picture, which has more stages than a tile. Bluestein's method has twice as many again.
const MOST_IN_WHOLE: [f64; 2] = [0.85, MOST_GAIN];
const MOST_IN_BLUESTEIN: [f64; 2] = [0.55, 1.0];

/// A response that fp16 can serve within the promised accuracy.
#[derive(Clone, Copy)]
pub struct InHalf<'a> {
    response: &'a Response,
    /// Of the pass band, over the component's spectrum. A PSF's mean is not known.
    mean: Option<f64>,
    rms: f64,
}

impl<'a> InHalf<'a> {
    /// For a component of `step`.
    pub fn new(response: &'a Response, [across, down]: [usize; 2]) -> Option<Self> {
        /// Those of a Fibonacci lattice, which keeps in step with no pattern of rows or columns.
        const POINTS: usize = 55;
        let (mean, rms) = match &response.band {
            PassBand::Deconvolve { balance, .. } if *balance < LEAST_BALANCE => return None,
            PassBand::Convolve(psf) | PassBand::Deconvolve { psf, .. } => {
                (None, (psf.square_sum * (across * down) as f64).sqrt().min(psf.absolute_sum))
            }
            band => {
                let gains: [f64; POINTS] = std::array::from_fn(|point| {
                    let [x, y] =
                        [point, point * 34 % POINTS].map(|at| (at as f64 + 0.5) / POINTS as f64);
                    band.at(x / 2.0 / across as f64, (y - 0.5) / down as f64).re
                });
                let mean_of = |power: i32| {
                    gains.iter().map(|gain| gain.powi(power)).sum::<f64>() / POINTS as f64
                };
                (Some(mean_of(1)), mean_of(2).sqrt())
            }
        };
        Some(Self { response, mean, rms }).filter(|half| half.peak() <= MOST_GAIN)
    }

    /// The RMS gain and at least the peak one, of the response less a constant. For deconvolution they are its blur's.
    fn gains_without(&self, constant: f32) -> [f64; 2] {
        let (stop, range) =
            (self.response.stop_gain - f64::from(constant), self.response.gain_range());
        let rms = match self.mean {
            Some(mean) => {
                (stop * (stop + 2.0 * range * mean) + (range * self.rms).powi(2)).max(0.0).sqrt()
            }
            None => stop.abs() + range.abs() * self.rms,
        };
        match &self.response.band {
            PassBand::Convolve(psf) | PassBand::Deconvolve { psf, .. } => {
                [rms, stop.abs() + range.abs() * psf.absolute_sum]
            }
            _ => [rms, stop.abs().max((stop + range).abs())],
        }
    }

    fn peak(&self) -> f64 {
        self.gains_without(0.0)[1].max(self.response.gain_range().abs())
    }

    /// In 8-bit levels.
    pub fn error_in_tiles(&self) -> f64 {
        ERROR * self.gains_without(0.0)[0].max(STRIPES_SHARE * self.peak())
    }

    /// What to transform of a whole picture. If the response itself is too large, the gain midway between its two
    /// may be left out, since a constant gain needs no transform.
    pub fn remainder_in_whole(
        &self,
        remainder: Remainder,
        is_bluestein: bool,
    ) -> Option<Remainder> {
        let most = if is_bluestein { MOST_IN_BLUESTEIN } else { MOST_IN_WHOLE };
        let middle = (self.response.pass_gain + self.response.stop_gain) as f32 / 2.0;
        let halved = (remainder == Remainder::EVERYWHERE).then(|| remainder.less(middle));
        [remainder].into_iter().chain(halved).find(|remainder| {
            self.gains_without(remainder.constant)
                .iter()
                .zip(most)
                .all(|(gain, most)| *gain <= most)
        })
    }
}
