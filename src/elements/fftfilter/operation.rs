//! Turns `cudafftfilter`'s settings into a plan, and runs that on each frame.

use super::band::BandMaker;
use super::filter::Engines;
use super::filter::plan::view::Drawing;
use super::filter::plan::{Filter, Plan, Response};
use super::repair::{Learner, Look};
use super::settings::{Settings, View};
use crate::failure::Failure;
use crate::kernels;
use crate::layout::Layout;
use crate::operation::{Job, Operation, Setup};

/// The settings in force, and what was worked out from them.
struct Applied {
    settings: Settings,
    filter: Filter,
    /// For progressive frames and for interlaced ones, which a stream may mix.
    tasks: [Option<Task>; 2],
}

enum Task {
    Filter(Box<Plan>),
    Draw(Box<Drawing>),
}

#[derive(Default)]
pub struct FftFilter {
    applied: Option<Applied>,
    bands: BandMaker,
    learner: Learner,
    /// The methods that the log last named.
    logged: String,
    engines: Engines,
}

impl Operation for FftFilter {
    type Settings = Settings;

    fn start(&mut self, settings: &Settings, setup: &Setup) -> Result<(), Failure> {
        setup.try_kernel(kernels::fftfilter::fill_response())?;
        self.bands.make(settings).map(drop)
    }

    fn configure(&mut self, settings: &Settings, setup: &Setup) -> Result<(), Failure> {
        let Settings { pass_gain, stop_gain, keep_mean, offset, luma_only, .. } = *settings;
        let response = Response { band: self.bands.make(settings)?, pass_gain, stop_gain };
        let filter =
            Filter { response, keep_mean, offset, luma_only, waves: Vec::new(), gate: None };
        let subject = |settings: &Settings| (settings.mode, settings.psf.kind, settings.luma_only);
        if self.applied.as_ref().is_some_and(|last| subject(&last.settings) != subject(settings)) {
            self.learner.forget();
        }
        // Planning for a mask is slow, and an animated `offset` comes here for every frame.
        let is_alike = |last: &Applied| {
            last.settings.view == settings.view
                && Filter { keep_mean, offset, ..last.filter.clone() } == filter
        };
        let tasks = self.applied.take().filter(is_alike).map(|last| last.tasks).unwrap_or_default();
        let still_suits = |task: &mut Task| match (task, &setup.formats.output.layout) {
            (Task::Filter(plan), Layout::Video(layout)) => {
                plan.layout == *layout && plan.follow_levels(&filter)
            }
            _ => false,
        };
        let tasks = tasks.map(|mut task| task.take_if(still_suits));
        self.applied = Some(Applied { settings: settings.clone(), filter, tasks });
        Ok(())
    }

    fn process(
        &mut self,
        Job { formats, facts, mut samples, report, .. }: Job,
    ) -> Result<(), Failure> {
        let (Layout::Video(layout), Some(applied)) = (&formats.output.layout, &mut self.applied)
        else {
            unreachable!("only video is negotiated, and `configure` comes first");
        };
        let Applied { settings, filter, tasks } = applied;
        let (is_interlaced, engines) = (facts.is_interlaced, &mut self.engines);
        let look = Look { settings, layout, is_interlaced, engines, samples: &mut samples, report };
        let lesson = self.learner.learn(look, filter)?;
        if lesson.has_changed_filter {
            *tasks = Default::default();
        }

        let task = tasks[usize::from(is_interlaced)].get_or_insert_with(|| match settings.view {
            View::Picture => {
                let plan = Plan::new(filter, layout, is_interlaced);
                let methods = plan.to_string();
                if methods != self.logged {
                    report.log(format_args!("Filtering {methods}"));
                    self.logged = methods;
                }
                Task::Filter(plan.into())
            }
            View::Spectrum => {
                Task::Draw(Drawing::spectrum(layout, is_interlaced, filter.luma_only).into())
            }
            View::Response => {
                Task::Draw(Drawing::response(layout, &filter.response, filter.luma_only).into())
            }
        });
        match task {
            Task::Filter(plan) => engines.filter(lesson.correction.as_ref(), plan, samples)?,
            Task::Draw(drawing) => engines.draw(drawing, samples)?,
        }
        Ok(())
    }

    fn reset(&mut self) {
        self.learner.forget();
    }
}
