//! Tells a blur from a sharp thing of the same shape, for `psf=auto`.
//!
//! The moon, a ball or a door has the spectrum of a point that was defocused or moved. But a blur spreads
//! each edge over its whole size, which limits how steep the picture can be. A few highlights beyond white
//! may break that limit. If the edges that break it are what the spectrum is made of, there is no such blur.

use std::f32::consts::PI;

use super::filter::{Engines, cpu};
use super::fit::Guess;
use super::plan::Analysis;
use crate::cuda::Result;
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{GatherParams, sum_components};
use crate::operation::Samples;

/// The sharp picture is taken to span at most this many times the blurred one's levels.
const LOST_CONTRAST: f32 = 2.5;
/// Standard deviations of a slope's noise that are taken off it.
const DEVIATIONS: f32 = 3.0;
/// Of the slopes' energy, that may lie beyond the limit.
const MOST_SHARE: f32 = 0.3;

/// The analysed part row by row, with its components added up. Its zero differs between back ends.
pub fn levels(
    analysis: &Analysis,
    engines: &mut Engines,
    samples: &mut Samples,
) -> Result<Vec<f32>> {
    let Analysis { layout, group, corner, extent: [width, height], .. } = analysis;
    let job = match samples {
        Samples::Gpu(job) => job,
        Samples::Cpu(inputs, _) => {
            let mut levels = vec![0.0; width * height];
            let rows = levels.chunks_mut(*width).enumerate();
            rows.for_each(|(y, row)| cpu::add_components(analysis, &inputs.current[0], y, row));
            return Ok(levels);
        }
    };
    let scratch = &mut engines.gpu.prepare(layout, job)?.scratch;
    let input =
        Components::new(layout, group, job.input().planes()).cropped(*corner, analysis.extent);
    let levels = scratch.reserve(&job.queue, width * height * size_of::<f32>())?.into();
    let params = GatherParams { input, levels };
    // SAFETY: the crop lies inside the frame, and the scratch was just reserved for it.
    unsafe { job.queue.launch_threads(sum_components(), [*width, *height, 1], &params) }?;
    scratch.download(&job.queue, 0, width * height)
}

/// `levels` are the analysed part's, and `noise` is the variance in the mean of its components.
pub fn are_too_sharp(analysis: &Analysis, levels: &[f32], blur: Guess, noise: f32) -> bool {
    let (width, components) = (analysis.extent[0], analysis.group.components.len() as f32);
    let (least, most) = levels
        .iter()
        .fold((f32::MAX, f32::MIN), |(least, most), level| (level.min(least), level.max(most)));
    let range = (LOST_CONTRAST * (most - least)).min(components * analysis.layout.maximum as f32);
    let (limit, way) = match blur {
        Guess::Motion { length, angle } => (range / length, Some(angle.sin_cos())),
        Guess::Disk { diameter } => (range * 4.0 / (PI * diameter), None),
    };
    // Each slope is the mean of three differences over two samples.
    let allowance = DEVIATIONS * components * (noise / 6.0).sqrt();
    // Sizes are in samples of the coarser axis.
    let step = analysis.group.step.map(|step| step as f32);
    let [across, down] = step.map(|own| step[0].max(step[1]) / (6.0 * own));

    let (mut all, mut beyond) = (0.0, 0.0);
    let rows: Vec<_> = levels.chunks(width).collect();
    for (rows, weight) in rows.windows(3).zip(&analysis.windows[1][1..]) {
        for x in 1..width - 1 {
            let right = across * rows.iter().map(|row| row[x + 1] - row[x - 1]).sum::<f32>();
            let up = down * (x - 1..=x + 1).map(|x| rows[0][x] - rows[2][x]).sum::<f32>();
            let slope = match way {
                Some((sine, cosine)) => (right * cosine + up * sine).abs(),
                None => (right * right + up * up).sqrt(),
            };
            let slope = (slope - allowance).max(0.0);
            // Weighed as the spectrum weighs it.
            let energy = f64::from(slope * weight * analysis.windows[0][x]).powi(2);
            all += energy;
            beyond += if slope > limit { energy } else { 0.0 };
        }
    }
    beyond > f64::from(MOST_SHARE) * all
}
