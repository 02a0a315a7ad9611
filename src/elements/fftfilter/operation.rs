//! Turns `cudafftfilter`'s settings, and what a repair finds, into a plan, and runs that on each frame.

use std::sync::Arc;

use super::arrays::{self, Floats};
use super::band::PassBands;
use super::filter::gpu::needs;
use super::filter::plan::{Drawing, Filter, Hardware, Plan, Psf, Response};
use super::filter::{Engines, hardware_of};
use super::repair::{Look, Remedy, Repairs};
use super::settings::{Settings, View};
use crate::failure::Result;
use crate::kernels::fftfilter::MIDDLE_LEVEL;
use crate::layout::{Layout, VideoLayout};
use crate::operation::{Facts, Formats, Job, Operation, Report, Samples, Setup};

/// A frame that lasts this long, or for an unknown time, is a photograph.
const SHORTEST_STILL: gst::ClockTime = gst::ClockTime::SECOND;

enum Task {
    Filter(Box<Plan>),
    Draw(Box<Drawing>),
}

/// Planning is slow for a mask or for found notches, so a task is kept with what it was made from.
struct Planned {
    task: Task,
    origin: (View, Filter, VideoLayout),
}

impl Planned {
    fn new(
        view: View,
        filter: Filter,
        layout: &VideoLayout,
        is_interlaced: bool,
        hardware: Hardware,
    ) -> Self {
        let Filter { response, luma_only, .. } = &filter;
        let task = match view {
            View::Picture => {
                Task::Filter(Plan::new(&filter, layout, is_interlaced, hardware).into())
            }
            View::Spectrum => {
                Task::Draw(Drawing::spectrum(layout, is_interlaced, *luma_only).into())
            }
            View::Response => Task::Draw(Drawing::response(layout, response, *luma_only).into()),
        };
        Self { task, origin: (view, filter, layout.clone()) }
    }

    /// A plan can follow an animated `offset`. The hardware never changes, since a move makes a new operation.
    fn follows(&mut self, view: View, filter: &Filter, layout: &VideoLayout) -> bool {
        let (own_view, own, own_layout) = &self.origin;
        (own_view, &own.response, &own.gate) == (&view, &filter.response, &filter.gate)
            && (own.luma_only, own_layout) == (filter.luma_only, layout)
            && match &mut self.task {
                Task::Filter(plan) => plan.follow_levels(filter),
                Task::Draw(_) => true,
            }
    }
}

#[derive(Default)]
pub struct FftFilter {
    frames: Frames,
    /// For arrays, the frames that they are seen as.
    picture: Option<VideoLayout>,
    floats: Floats,
}

#[derive(Default)]
struct Frames {
    /// With the PSF that they name for `mode=deblur`.
    applied: Option<(Settings, Response, Option<Arc<Psf>>)>,
    bands: PassBands,
    repairs: Repairs,
    /// For progressive frames and for interlaced ones, which a stream may mix.
    planned: [Option<Planned>; 2],
    /// The methods that the log last named.
    logged: String,
    engines: Engines,
    /// The last frame's.
    timestamp: Option<gst::ClockTime>,
}

impl Operation for FftFilter {
    type Settings = Settings;

    fn start(&mut self, settings: &Settings, _: &Setup) -> Result<()> {
        self.frames.bands.make(settings).map(drop)
    }

    fn configure(&mut self, settings: &Settings, Setup { formats, .. }: &Setup) -> Result<()> {
        let (input, bands) = (&formats.inputs[0], &mut self.frames.bands);
        let picture = input.is_bytes().then(|| arrays::layout_for(input, settings)).transpose()?;
        let (band, Settings { pass_gain, stop_gain, .. }) = (bands.make(settings)?, settings);
        let response = Response::new(band, *pass_gain, *stop_gain);
        self.frames.applied = Some((settings.clone(), response, bands.psf_to_deblur(settings)?));
        self.picture = picture;
        self.floats.forget();
        Ok(())
    }

    fn process(&mut self, Job { formats, facts, samples, report, .. }: Job) -> Result<()> {
        let settings = self
            .frames
            .applied
            .as_ref()
            .map(|applied| &applied.0)
            .filter(|_| formats.output.layout.sample_type().is_float())
            .cloned();
        let mut filter = |layout: &VideoLayout, samples: Samples, divisor| {
            self.frames.filter(layout, (formats, facts, report), samples, divisor)
        };
        match (&formats.output.layout, &self.picture, settings) {
            (Layout::Video(layout), ..) => filter(layout, samples, None).map(drop),
            (_, Some(layout), None) => arrays::filter_integers(layout, samples, &mut filter),
            (_, Some(layout), Some(settings)) => {
                self.floats.filter(layout, &settings, samples, &mut filter)
            }
            _ => unreachable!("`configure` comes first"),
        }
    }

    fn reset(&mut self) {
        self.frames.repairs.forget();
        self.floats.forget();
    }
}

impl Frames {
    /// As [`arrays::Filtering`].
    fn filter(
        &mut self,
        layout: &VideoLayout,
        (formats, facts, report): (&Formats, &Facts, &Report),
        mut samples: Samples,
        divisor: Option<f64>,
    ) -> Result<f64> {
        let (settings, response, psf) = self.applied.as_ref().expect("`configure` comes first");
        let (is_interlaced, engines) = (facts.is_interlaced, &mut self.engines);
        let before = std::mem::replace(&mut self.timestamp, facts.timestamp);
        let since = facts.timestamp.zip(before).and_then(|(now, before)| now.checked_sub(before));
        let lasts = facts
            .duration
            .or(formats.output.stated_frame_time())
            .or(since.filter(|time| !time.is_zero()));
        let look = Look {
            settings,
            named_psf: psf.as_ref(),
            layout,
            is_interlaced,
            is_still: lasts.is_none_or(|time| time >= SHORTEST_STILL),
            engines,
            samples: &mut samples,
            report,
        };
        let Remedy { band, waves, gate, preparation } = self.repairs.examine(look)?;
        let Settings { keep_mean, offset, luma_only, view, .. } = *settings;
        let response =
            Response { band: band.unwrap_or_else(|| response.band.clone()), ..*response };
        let (at_zero, mut filter) =
            (response.at_zero(), Filter { response, keep_mean, offset, luma_only, waves, gate });
        if let Some(divisor) = divisor {
            filter.response = filter.response.divided(divisor);
            // The middle level stays where it is.
            (filter.keep_mean, filter.offset) =
                (false, MIDDLE_LEVEL as f64 * (1.0 - at_zero / divisor));
        }

        // A stream that mixes both kinds of frame has the kernels for both from its start.
        let hardware = hardware_of(&samples);
        let is_first = self.planned.iter().all(Option::is_none);
        let other = (is_first && formats.output.mixes_interlacing()).then_some(!is_interlaced);
        for is_interlaced in other.into_iter().chain([is_interlaced]) {
            let planned = &mut self.planned[usize::from(is_interlaced)];
            if planned.as_mut().is_some_and(|planned| planned.follows(view, &filter, layout)) {
                continue;
            }
            let new =
                planned.insert(Planned::new(view, filter.clone(), layout, is_interlaced, hardware));
            match &new.task {
                Task::Filter(plan) => {
                    let methods = plan.describe(matches!(samples, Samples::Gpu(_)));
                    if methods != self.logged {
                        report.log(format_args!("Filtering {methods}"));
                        self.logged = methods;
                    }
                    samples.prepare(needs::of_plan(plan))?
                }
                Task::Draw(drawing) => samples.prepare(needs::of_drawing(drawing, hardware))?,
            }
        }
        let planned = self.planned[usize::from(is_interlaced)].as_ref().expect("it was just made");
        match &planned.task {
            Task::Filter(plan) => engines.filter(preparation.as_ref(), plan, samples)?,
            Task::Draw(drawing) => engines.draw(drawing, samples)?,
        }
        Ok(at_zero)
    }
}
