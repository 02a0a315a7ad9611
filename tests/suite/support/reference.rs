//! The documented formulas, in float64 and as plainly as possible: no tiles and no margins.

use std::f64::consts::TAU;
use std::sync::Arc;

use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use super::frames::{Frame, Role};

/// Settings for `cudafftfilter`, as properties and as a formula.
#[derive(Clone)]
pub struct Filter {
    pub properties: String,
    pub band: Arc<dyn Fn(f64, f64) -> Complex64 + Send + Sync>,
    pub gains: (f64, f64),
    pub keep_mean: bool,
    pub offset: f64,
    pub luma_only: bool,
}

/// `order` 0 is the Gaussian.
pub fn low_pass(f: f64, cutoff: f64, order: u32) -> f64 {
    match order {
        0 => 2_f64.powf(-(f / cutoff).powi(2)),
        _ => 1.0 / (1.0 + (f / cutoff).powi(2 * order as i32)),
    }
}

fn shape(order: u32) -> String {
    if order == 0 { "shape=gaussian".into() } else { format!("shape=butterworth order={order}") }
}

impl Filter {
    pub fn new(
        properties: String,
        band: impl Fn(f64, f64) -> Complex64 + Send + Sync + 'static,
    ) -> Self {
        Self {
            properties,
            band: Arc::new(band),
            gains: (1.0, 0.0),
            keep_mean: true,
            offset: 0.0,
            luma_only: false,
        }
    }

    /// Sets no property at all.
    pub fn default() -> Self {
        Self { properties: String::new(), ..Self::radial("lowpass", 0, 0.1, 0.25) }
    }

    pub fn radial(mode: &'static str, order: u32, cutoff: f64, high: f64) -> Self {
        Self::new(
            format!("mode={mode} {} cutoff={cutoff} cutoff-high={high}", shape(order)),
            move |fx, fy| {
                let low = |cutoff| low_pass(fx.hypot(fy), cutoff, order);
                match mode {
                    "lowpass" => low(cutoff),
                    "highpass" => 1.0 - low(cutoff),
                    "bandpass" => (1.0 - low(cutoff)) * low(high),
                    _ => 1.0 - (1.0 - low(cutoff)) * low(high),
                }
                .into()
            },
        )
    }

    pub fn notches(order: u32, notches: Vec<[f64; 3]>) -> Self {
        let entries: Vec<_> =
            notches.iter().map(|[fx, fy, width]| format!("<{fx},{fy},{width}>")).collect();
        Self::new(
            format!("mode=notch {} notches=\"<{}>\"", shape(order), entries.join(",")),
            move |fx, fy| {
                let pair = |[x, y, width]: &[f64; 3]| {
                    (1.0 - low_pass((fx - x).hypot(fy - y), *width, order))
                        * (1.0 - low_pass((fx + x).hypot(fy + y), *width, order))
                };
                notches.iter().map(pair).product::<f64>().into()
            },
        )
    }

    /// `taps` are offsets from the PSF's centre and weights that sum to 1.
    pub fn convolve(properties: &str, taps: Vec<(f64, f64, f64)>) -> Self {
        Self::new(format!("mode=convolve {properties}"), move |fx, fy| {
            taps.iter()
                .map(|(x, y, weight)| weight * Complex64::cis(-TAU * (fx * x + fy * y)))
                .sum()
        })
    }

    pub fn gains(self, pass: f64, stop: f64) -> Self {
        Self {
            properties: format!("{} pass-gain={pass} stop-gain={stop}", self.properties),
            gains: (pass, stop),
            ..self
        }
    }

    pub fn without_mean(self) -> Self {
        Self {
            properties: format!("{} keep-mean=false", self.properties),
            keep_mean: false,
            ..self
        }
    }

    pub fn offset(self, offset: f64) -> Self {
        Self { properties: format!("{} offset={offset}", self.properties), offset, ..self }
    }

    pub fn luma_only(self) -> Self {
        Self { properties: format!("{} luma-only=true", self.properties), luma_only: true, ..self }
    }

    pub fn element(&self) -> String {
        format!("cudafftfilter {}", self.properties)
    }

    pub fn response(&self, fx: f64, fy: f64) -> Complex64 {
        self.gains.1 + (self.gains.0 - self.gains.1) * (self.band)(fx, fy)
    }

    /// Saturated but not rounded.
    pub fn apply(&self, input: &Frame) -> Frame {
        let fields = if input.info.is_interlaced() { 2 } else { 1 };
        let mut output = input.clone();
        for channel in &mut output.channels {
            if channel.role == Role::Alpha || (channel.role == Role::Chroma && self.luma_only) {
                continue;
            }
            let (width, black) = (channel.width, channel.black);
            let mean = channel.levels.iter().sum::<f64>() / channel.levels.len() as f64 - black;
            let kept = if self.keep_mean { (1.0 - self.response(0.0, 0.0).re) * mean } else { 0.0 };
            let added =
                black + kept + if channel.role == Role::Intensity { self.offset } else { 0.0 };
            let step = [channel.step[0] as f64, (channel.step[1] * fields) as f64];
            for field in 0..fields.min(channel.height) {
                let mut rows: Vec<_> =
                    channel.levels.chunks_mut(width).skip(field).step_by(fields).collect();
                let signal: Vec<Vec<f64>> = rows
                    .iter()
                    .map(|row| row.iter().map(|level| level - black).collect())
                    .collect();
                let filtered =
                    mirrored_product(&signal, |fx, fy| self.response(fx / step[0], fy / step[1]));
                for (row, filtered) in rows.iter_mut().zip(filtered) {
                    row.iter_mut().zip(filtered).for_each(|(level, value)| {
                        *level = (value.re + added).clamp(0.0, input.maximum)
                    });
                }
            }
        }
        output
    }
}

/// Transforms each row and returns the transpose.
fn transform(mut rows: Vec<Vec<Complex64>>, direction: FftDirection) -> Vec<Vec<Complex64>> {
    let fft = fft_plans::double(rows[0].len(), direction);
    rows.iter_mut().for_each(|row| fft.process(row));
    (0..rows[0].len()).map(|x| rows.iter().map(|row| row[x]).collect()).collect()
}

/// A mirrored picture repeats after twice its size, so one such period is filtered exactly.
fn mirrored_product(
    signal: &[Vec<f64>],
    response: impl Fn(f64, f64) -> Complex64,
) -> Vec<Vec<Complex64>> {
    let mirrored_row =
        |row: &Vec<f64>| row.iter().chain(row.iter().rev()).map(Complex64::from).collect();
    let period = signal.iter().chain(signal.iter().rev()).map(mirrored_row).collect();
    let mut spectrum = transform(transform(period, FftDirection::Forward), FftDirection::Forward);
    let (height, width) = (spectrum.len(), spectrum[0].len());
    let frequency = |k: usize, n: usize| k as f64 / n as f64 - if 2 * k > n { 1.0 } else { 0.0 };
    for (y, row) in spectrum.iter_mut().enumerate() {
        for (x, bin) in row.iter_mut().enumerate() {
            *bin *= response(frequency(x, width), frequency(y, height)) / (width * height) as f64;
        }
    }
    transform(transform(spectrum, FftDirection::Inverse), FftDirection::Inverse)
}

/// Convolution sample by sample, of the first channel, mirrored at the edges. Not rounded.
pub fn convolve_directly(input: &Frame, taps: &[(f64, f64, f64)]) -> Frame {
    let mut output = input.clone();
    let (width, height) = (input.channels[0].width, input.channels[0].height);
    let reflect = |at: f64, length: usize| {
        let at = at.rem_euclid(2.0 * length as f64) as usize;
        if at < length { at } else { 2 * length - 1 - at }
    };
    for (i, level) in output.channels[0].levels.iter_mut().enumerate() {
        let (x, y) = ((i % width) as f64, (i / width) as f64);
        *level = taps
            .iter()
            .map(|(dx, dy, weight)| {
                weight * input.at(0, reflect(x - dx, width), reflect(y - dy, height))
            })
            .sum();
    }
    output
}

/// `cudaadd` on video, saturated but not rounded.
pub fn add(
    input: &Frame,
    value: f64,
    channel_values: &[f64],
    operand: Option<(&Frame, f64)>,
) -> Frame {
    let mut output = input.clone();
    for (index, channel) in
        output.channels.iter_mut().enumerate().filter(|(_, channel)| channel.role != Role::Alpha)
    {
        let constant = channel_values.get(index).unwrap_or(&0.0)
            + if channel.role == Role::Intensity { value } else { 0.0 };
        for (i, level) in channel.levels.iter_mut().enumerate() {
            let weighted = operand.map_or(0.0, |(operand, weight)| {
                weight * (operand.channels[index].levels[i] - channel.black)
            });
            *level = (*level + constant + weighted).clamp(0.0, input.maximum);
        }
    }
    output
}

#[case]
fn the_reference_filter_equals_a_direct_convolution() {
    let taps = vec![(0.0, 0.0, 0.5), (3.0, -1.0, 0.3), (-9.0, 2.0, 0.2)];
    let input = Frame::noise(&super::video_info("GRAY16_LE", 7, 12), 1);
    Filter::convolve("", taps.clone()).apply(&input).assert_near(
        &convolve_directly(&input, &taps),
        1e-6,
        "reference",
    );
}
