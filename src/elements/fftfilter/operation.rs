//! Turns `cudafftfilter`'s settings into a plan, and runs that on each frame.

use gst::prelude::*;

use super::band::BandMaker;
use super::plan::peaks::{Search, Tracker};
use super::plan::view::Drawing;
use super::plan::{Band, Filter, Notch, Plan, Response};
use super::settings::{Mode, Settings, View};
use super::{cpu, gpu};
use crate::base::{Job, Operation, Samples, Setup};
use crate::layout::Layout;
use crate::{Failure, cuda, kernels};

/// The settings in force, and what was worked out from them.
struct Applied {
    settings: Settings,
    filter: Filter,
    /// Whether `search` and `task` are for interlaced frames.
    is_interlaced: bool,
    search: Option<Search>,
    task: Option<Task>,
}

enum Task {
    Filter(Box<Plan>),
    Draw(Box<Drawing>),
}

#[derive(Default)]
pub struct FftFilter {
    applied: Option<Applied>,
    bands: BandMaker,
    tracker: Tracker,
    /// The notches in the last element message.
    posted: Vec<Notch>,
    /// The methods that the log last named.
    logged: String,
    cpu: cpu::Engine,
    gpu: gpu::Engine,
}

impl Operation for FftFilter {
    type Settings = Settings;

    fn probe(queue: &cuda::Queue) -> cuda::Result<()> {
        queue.load(kernels::fftfilter::fill_response())
    }

    fn configure(&mut self, settings: &Settings, _: &Setup) -> Result<(), Failure> {
        let Settings { pass_gain, stop_gain, keep_mean, offset, luma_only, .. } = *settings;
        let response = Response { band: self.bands.make(settings)?, pass_gain, stop_gain };
        let filter = Filter { response, keep_mean, offset, luma_only };
        if settings.mode != Mode::Autonotch {
            self.tracker = Tracker::default();
        }
        self.applied = Some(Applied {
            settings: settings.clone(),
            filter,
            is_interlaced: false,
            search: None,
            task: None,
        });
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
        let Applied { settings, filter, is_interlaced: was_interlaced, search, task } = applied;
        let is_interlaced = facts.is_interlaced;
        if std::mem::replace(was_interlaced, is_interlaced) != is_interlaced {
            (*search, *task) = (None, None);
        }

        if let (Mode::Autonotch, Band::Notches { notches, .. }) =
            (settings.mode, &mut filter.response.band)
        {
            let search = search
                .get_or_insert_with(|| Search::new(layout, is_interlaced, settings.sensitivity));
            let candidates = match &mut samples {
                Samples::Cpu(inputs, _) => self.cpu.search(search, &inputs.current[0]),
                Samples::Gpu(job) => self.gpu.search(search, job)?,
            };
            let found = self.tracker.update(search, candidates, settings.notch_width);
            if found != self.posted {
                report.post(peaks_message(&found));
                self.posted.clone_from(&found);
            }
            if found != *notches {
                (*notches, *task) = (found, None);
            }
        }

        let task = task.get_or_insert_with(|| match settings.view {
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
        match (task, samples) {
            (Task::Filter(plan), Samples::Cpu(inputs, output)) => {
                self.cpu.filter(plan, &inputs.current[0], output)
            }
            (Task::Filter(plan), Samples::Gpu(job)) => self.gpu.filter(plan, job)?,
            (Task::Draw(drawing), Samples::Cpu(inputs, output)) => {
                self.cpu.draw(drawing, &inputs.current[0], output)
            }
            (Task::Draw(drawing), Samples::Gpu(job)) => self.gpu.draw(drawing, job)?,
        }
        Ok(())
    }

    fn reset(&mut self) {
        self.tracker = Tracker::default();
    }
}

/// `notches` is the property's value; `text` is the same for a command line.
fn peaks_message(notches: &[Notch]) -> gst::Structure {
    let entries = notches
        .iter()
        .map(|notch| gst::Array::new([notch.fx, notch.fy, notch.width]).to_send_value());
    let text: Vec<_> =
        notches.iter().map(|Notch { fx, fy, width }| format!("<{fx},{fy},{width}>")).collect();
    gst::Structure::builder("cudafftfilter-peaks")
        .field("notches", gst::Array::from_values(entries))
        .field("text", format!("<{}>", text.join(",")))
        .build()
}
