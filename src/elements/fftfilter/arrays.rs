//! Lets the filter see an array of two dimensions as a grey frame.
//!
//! Floats are spread over 16-bit levels, so that all the filter's methods serve them too. Its gains are divided by a
//! *headroom*, which grows if a result is clipped after all, and multiplied back in floats.

use gst_video::{VideoFormat, VideoInfo};
use rayon::prelude::*;

use super::settings::{Mode, Settings, View};
use crate::cuda::{Address, DeviceMemory, GpuJob};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::kernels::fftfilter::{self as kernels, FloatParams, MIDDLE_LEVEL, Survey, SurveyParams};
use crate::layout::{Inputs, Layout, MAX_SIDE, Plane, SampleType, VideoLayout};
use crate::operation::Samples;
use crate::operation::values::nick;
use crate::{headroom, workers};

const MIDDLE: f64 = MIDDLE_LEVEL as f64;
/// With more, little would be left of the picture itself.
const MOST_HEADROOM: f64 = 1024.0;

/// Filters a frame with its gains divided by this, if it stands for floats, and returns its own gain at zero frequency.
pub type Filtering<'a> = dyn FnMut(&VideoLayout, Samples, Option<f64>) -> Result<f64> + 'a;

/// That of the frames which the filter sees.
pub fn layout_for(format: &Format, settings: &Settings) -> Result<VideoLayout> {
    let grey = match (format.array_type().to_string().as_str(), &format.shape[..]) {
        ("u8", [..=MAX_SIDE, ..=MAX_SIDE]) => VideoFormat::Gray8,
        ("u16" | "f32", [..=MAX_SIDE, ..=MAX_SIDE]) => VideoFormat::Gray16Le,
        _ => {
            return Err(Failure::settings(format!(
                "A picture is an array of f32, u8 or u16 with two lengths of at most {MAX_SIDE}, but the input is {format}. Give it caps such as \"application/octet-stream,sample-format=f32,shape=<480,640>\""
            )));
        }
    };
    let unfit = match settings.mode {
        mode @ (Mode::Autonotch | Mode::Destripe) => Some(format!("mode={}", nick(mode))),
        _ => (settings.view != View::Picture).then(|| format!("view={}", nick(settings.view))),
    };
    if let Some(unfit) = unfit.filter(|_| format.layout.sample_type().is_float()) {
        return Err(Failure::settings(format!(
            "{unfit} measures in levels, which floats do not have. Scale the array to u16"
        )));
    }
    let info = VideoInfo::builder(grey, format.shape[1] as u32, format.shape[0] as u32).build();
    match info
        .and_then(|info| info.to_caps())
        .ok()
        .and_then(|caps| Format::from_caps(&caps, SampleType::U8))
    {
        Some(Format { layout: Layout::Video(layout), .. }) => Ok(layout),
        _ => unreachable!("grey of such a size is a known format"),
    }
}

fn on_cpu(
    layout: &VideoLayout,
    input: &[u8],
    output: &mut [u8],
    divisor: Option<f64>,
    filter: &mut Filtering,
) -> Result<f64> {
    let stride = layout.planes[0].row_bytes;
    let inputs = Inputs::single(vec![Plane { data: input, stride }]);
    filter(layout, Samples::Cpu(&inputs, &mut [Plane { data: output, stride }]), divisor)
}

/// # Safety
///
/// The input and the output must each hold a frame without padding until the job ends.
unsafe fn on_gpu(
    layout: &VideoLayout,
    job: &GpuJob,
    ends: [Address; 2],
    divisor: Option<f64>,
    filter: &mut Filtering,
) -> Result<f64> {
    // SAFETY: the caller's promise.
    unsafe {
        job.on_packed(layout.planes[0], ends, |job| filter(layout, Samples::Gpu(job), divisor))
    }
}

fn ends(job: &GpuJob) -> [Address; 2] {
    [job.input(), job.output()].map(|frame| frame.planes()[0].data)
}

pub fn filter_integers(
    layout: &VideoLayout,
    samples: Samples,
    filter: &mut Filtering,
) -> Result<()> {
    match samples {
        Samples::Cpu(inputs, output) => {
            on_cpu(layout, inputs.current[0][0].data, output[0].data, None, filter)?
        }
        Samples::Gpu(job) => {
            assert_eq!(job.input().shapes()[0].bytes(), layout.planes[0].bytes());
            job.upload_all()?;
            // SAFETY: each buffer is one array.
            unsafe { on_gpu(layout, job, ends(job), None, filter) }?
        }
    };
    Ok(())
}

/// The lowest, the highest and the mean.
fn totals(first: f32, surveys: &[Survey], count: usize) -> Result<[f64; 3]> {
    let (lowest, highest) = surveys
        .iter()
        .fold((first, first), |all, own| (all.0.min(own.lowest), all.1.max(own.highest)));
    let mean =
        f64::from(first) + surveys.iter().map(|own| f64::from(own.sum)).sum::<f64>() / count as f64;
    mean.is_finite().then_some([lowest.into(), highest.into(), mean]).ok_or_else(|| {
        Failure::bad_buffer("A picture holds NaN or infinity, which would spread over all of it. Replace those values, as with numpy.nan_to_num")
    })
}

#[derive(Default)]
pub struct Floats {
    /// How often the headroom has had to grow.
    clips: i32,
    on_host: [Vec<u8>; 2],
    on_device: [DeviceMemory; 2],
    surveys: DeviceMemory,
}

impl Floats {
    pub fn forget(&mut self) {
        self.clips = 0;
    }

    pub fn filter(
        &mut self,
        layout: &VideoLayout,
        settings: &Settings,
        mut samples: Samples,
        filter: &mut Filtering,
    ) -> Result<()> {
        let [lowest, highest, mean] = self.survey(&mut samples, layout.width * layout.height)?;
        let middle = f64::from(lowest.midpoint(highest) as f32);
        let gain = settings.pass_gain.abs().max(settings.stop_gain.abs()).max(1e-3);
        loop {
            let headroom = 2.0 * 4_f64.powi(self.clips);
            if headroom > MOST_HEADROOM {
                self.clips = 0;
                return Err(Failure::settings(
                    "The result is over 500 times as large as the picture. Raise balance or smoothing",
                ));
            }
            // A repair mixes its result with its input, so there the picture itself leaves the room.
            let is_repair = settings.mode == Mode::Deblur || settings.finds_blur();
            let (share, divisor) = if is_repair {
                (1.0 / (headroom * gain.max(1.0)), 1.0)
            } else {
                (1.0, headroom * gain)
            };
            let step = (highest - lowest) / (share * 2.0 * (MIDDLE - 1.0));
            let there =
                [middle, if step > 0.0 { step.recip() } else { 0.0 }].map(|number| number as f32);
            let back = |at_zero: f64| {
                let kept = if settings.keep_mean { (1.0 - at_zero) * mean } else { 0.0 };
                [at_zero * middle + kept + settings.offset, step * divisor]
                    .map(|number| number as f32)
            };
            // Deblurring clips before its gain is applied.
            let shrunk = if settings.mode == Mode::Deblur {
                settings.pass_gain.abs().clamp(0.01, 1.0)
            } else {
                1.0
            };
            let limit = (shrunk * MIDDLE - 2.0) as f32;
            if !self.pass(layout, &mut samples, (there, divisor, &back), limit, filter)? {
                return Ok(());
            }
            self.clips += 1;
        }
    }

    fn survey(&mut self, samples: &mut Samples, count: usize) -> Result<[f64; 3]> {
        match samples {
            Samples::Cpu(inputs, _) => {
                let floats = inputs.current[0][0].data.as_chunks().0;
                let first = f32::from_le_bytes(floats[0]);
                let survey = |part: &[[u8; 4]]| {
                    let start = Survey { lowest: first, highest: first, sum: 0.0 };
                    part.iter().map(|bytes| f32::from_le_bytes(*bytes)).fold(start, |own, value| {
                        Survey {
                            lowest: own.lowest.min(value),
                            highest: own.highest.max(value),
                            sum: own.sum + (value - first),
                        }
                    })
                };
                totals(
                    first,
                    &workers::COMPUTE
                        .run(|| floats.par_chunks(1024).map(survey).collect::<Vec<_>>()),
                    count,
                )
            }
            Samples::Gpu(job) => {
                assert_eq!(job.input().shapes()[0].rows, count);
                job.upload_all()?;
                let blocks = count.div_ceil(4096).min(1024);
                let surveys =
                    self.surveys.reserve(&job.queue, (1 + blocks) * size_of::<Survey>())?;
                let params = SurveyParams {
                    floats: ends(job)[0].into(),
                    surveys: surveys.into(),
                    count: count as u32,
                };
                // SAFETY: the input has that many floats, and there is room for the first one and for each block.
                unsafe { job.queue.launch(kernels::survey_floats(), [blocks, 1, 1], &params) }?;
                let surveys = self.surveys.download::<Survey>(&job.queue, 0, 1 + blocks)?;
                totals(surveys[0].lowest, &surveys, count)
            }
        }
    }

    /// To levels, through the filter and back. Each way has what lies at the middle level, and a factor. Returns whether a
    /// level lay over `limit` from the middle, and so may have been clipped.
    fn pass(
        &mut self,
        layout: &VideoLayout,
        samples: &mut Samples,
        ([middle, factor], divisor, back): ([f32; 2], f64, &dyn Fn(f64) -> [f32; 2]),
        limit: f32,
        filter: &mut Filtering,
    ) -> Result<bool> {
        let count = layout.width * layout.height;
        match samples {
            Samples::Cpu(inputs, output) => {
                headroom::require((4 * count).saturating_sub(2 * self.on_host[0].len()))?;
                self.on_host.iter_mut().for_each(|levels| levels.resize(2 * count, 0));
                let [before, after] = &mut self.on_host;
                for (level, float) in
                    before.as_chunks_mut().0.iter_mut().zip(inputs.current[0][0].data.as_chunks().0)
                {
                    *level = (((f32::from_le_bytes(*float) - middle) * factor
                        + (MIDDLE as f32 + 0.5)) as u16)
                        .to_le_bytes();
                }
                let ([middle, factor], mut has_clipped) =
                    (back(on_cpu(layout, before, after, Some(divisor), filter)?), false);
                for (level, float) in
                    after.as_chunks().0.iter().zip(output[0].data.as_chunks_mut().0)
                {
                    let level = f32::from(u16::from_le_bytes(*level)) - MIDDLE as f32;
                    *float = (level * factor + middle).to_le_bytes();
                    has_clipped |= level.abs() > limit;
                }
                Ok(has_clipped)
            }
            Samples::Gpu(job) => {
                let (queue, [input, output], [before, after]) =
                    (job.queue, ends(job), &mut self.on_device);
                let levels =
                    [before.reserve(&queue, 2 * count)?, after.reserve(&queue, 2 * count)?];
                let has_clipped = self.surveys.zeroed(&queue, size_of::<u32>())?.into();
                let params =
                    |floats: Address, levels: Address, [middle, factor]: [f32; 2]| FloatParams {
                        floats: floats.into(),
                        levels: levels.into(),
                        has_clipped,
                        count: count as u32,
                        middle,
                        factor,
                        limit,
                    };
                // SAFETY: `survey` checked the frames' size, and the levels were reserved for it.
                unsafe {
                    queue.launch_threads(
                        kernels::floats_to_levels(),
                        [count, 1, 1],
                        &params(input, levels[0], [middle, factor]),
                    )?;
                    let back = back(on_gpu(layout, job, levels, Some(divisor), filter)?);
                    queue.launch_threads(
                        kernels::levels_to_floats(),
                        [count, 1, 1],
                        &params(output, levels[1], back),
                    )?;
                }
                Ok(self.surveys.download::<u32>(&queue, 0, 1)? != [0])
            }
        }
    }
}
