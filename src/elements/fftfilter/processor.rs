//! Turns `cudafftfilter`'s settings into a plan, and runs that on each frame.

use std::sync::Arc;

use gst::prelude::*;

use super::band::BandMaker;
use super::settings::{Mode, Settings, View};
use crate::elements::base::{BufferInfo, Failure, Memory, Notice, Operation, Processor, Staged};
use crate::elements::properties::{List, Text};
use crate::filter::peaks::{Search, Tracker};
use crate::filter::view::Drawing;
use crate::filter::{Band, Filter, Notch, Plan, Response};
use crate::frame::{Layout, VideoLayout};
use crate::{cpu, cuda};

impl Operation for Staged<Settings> {
    fn start(self: Arc<Self>) -> Box<dyn Processor> {
        Box::new(Filterer { settings: self, ..Filterer::default() })
    }

    fn accepts_rgb(&self) -> bool {
        !self.committed().luma_only
    }
}

/// The settings in force, and what was worked out from them.
struct Applied {
    settings: Settings,
    filter: Filter,
    /// The frames that `search` and `job` are for, and whether they are interlaced.
    frames: Option<(VideoLayout, bool)>,
    search: Option<Search>,
    job: Option<Job>,
}

enum Job {
    Filter(Box<Plan>),
    Draw(Box<Drawing>),
}

#[derive(Default)]
struct Filterer {
    settings: Arc<Staged<Settings>>,
    /// The last settings that were tried, good or bad.
    seen: Option<Arc<Settings>>,
    applied: Option<Applied>,
    /// The last warning about `seen`, while that is bad.
    complaint: Option<Complaint>,
    bands: BandMaker,
    tracker: Tracker,
    /// The notches in the last element message.
    posted: Vec<Notch>,
    cpu: cpu::filter::Engine,
    gpu: cuda::filter::Engine,
}

impl Filterer {
    fn follow_settings(&mut self, notices: &mut Vec<Notice>) -> Result<(), Failure> {
        let settings = self.settings.committed();
        if self.seen.as_ref() == Some(&settings) {
            return Ok(());
        }
        let (band, in_force) = match (self.bands.make(&settings), &self.applied) {
            (Ok(band), _) => {
                self.complaint = None;
                (band, Settings::clone(&settings))
            }
            (Err(failure), None) => return Err(failure),
            (Err(failure), Some(last)) => {
                let complaint = Some(Complaint::new(&failure, &settings));
                if complaint != self.complaint {
                    notices.push(Notice::Warning(format!(
                        "Keeping the last good filter. {}",
                        failure.message()
                    )));
                }
                self.complaint = complaint;
                (
                    last.filter.response.band.clone(),
                    Settings { mode: last.settings.mode, ..Settings::clone(&settings) },
                )
            }
        };
        if in_force.mode != Mode::Autonotch {
            self.tracker = Tracker::default();
        }
        let filter = Filter {
            response: Response {
                band,
                pass_gain: settings.pass_gain,
                stop_gain: settings.stop_gain,
            },
            keep_mean: settings.keep_mean,
            offset: settings.offset,
            luma_only: settings.luma_only,
        };
        self.applied =
            Some(Applied { settings: in_force, filter, frames: None, search: None, job: None });
        self.seen = Some(settings);
        Ok(())
    }
}

/// A warning without its numbers, so that an animated property does not warn on every frame, and
/// with the lists and files, so that each new one does.
#[derive(PartialEq)]
struct Complaint(String, List, [Text; 2]);

impl Complaint {
    fn new(failure: &Failure, settings: &Settings) -> Self {
        let words = failure.message().replace(|c: char| c.is_ascii_digit() || c == '.', "");
        Self(
            words,
            settings.notches.clone(),
            [settings.psf.location.clone(), settings.mask_location.clone()],
        )
    }
}

impl Processor for Filterer {
    fn use_gpu(&mut self, queue: &cuda::Queue) -> cuda::Result<()> {
        self.gpu = cuda::filter::Engine::default();
        cuda::filter::Engine::probe(queue)
    }

    fn process(
        &mut self,
        buffer: &BufferInfo,
        mut memory: Memory,
        notices: &mut Vec<Notice>,
    ) -> Result<(), Failure> {
        self.follow_settings(notices)?;
        let (Layout::Video(layout), Some(applied)) = (&buffer.format.layout, &mut self.applied)
        else {
            unreachable!("only video is negotiated, and bad first settings have failed");
        };
        let Applied { settings, filter, frames, search, job } = applied;
        let is_interlaced = buffer.is_interlaced;
        if frames.as_ref().is_none_or(|known| known.0 != *layout || known.1 != is_interlaced) {
            (*frames, *search, *job) = (Some((layout.clone(), is_interlaced)), None, None);
        }

        if let (Mode::Autonotch, Band::Notches { notches, .. }) =
            (settings.mode, &mut filter.response.band)
        {
            let search = search
                .get_or_insert_with(|| Search::new(layout, is_interlaced, settings.sensitivity));
            let candidates = match &mut memory {
                Memory::Cpu(input, _) => self.cpu.search(search, input),
                Memory::Gpu(frame) => self.gpu.search(search, frame)?,
            };
            let found = self.tracker.update(search, candidates, settings.notch_width);
            if found != self.posted {
                notices.push(Notice::Element(peaks_message(&found)));
                self.posted.clone_from(&found);
            }
            if found != *notches {
                (*notches, *job) = (found, None);
            }
        }

        let job = job.get_or_insert_with(|| match settings.view {
            View::Picture => Job::Filter(Plan::new(filter, layout, is_interlaced).into()),
            View::Spectrum => {
                Job::Draw(Drawing::spectrum(layout, is_interlaced, filter.luma_only).into())
            }
            View::Response => {
                Job::Draw(Drawing::response(layout, &filter.response, filter.luma_only).into())
            }
        });
        match (job, memory) {
            (Job::Filter(plan), Memory::Cpu(input, output)) => self.cpu.filter(plan, input, output),
            (Job::Filter(plan), Memory::Gpu(frame)) => self.gpu.filter(plan, frame)?,
            (Job::Draw(drawing), Memory::Cpu(input, output)) => {
                self.cpu.draw(drawing, input, output)
            }
            (Job::Draw(drawing), Memory::Gpu(frame)) => self.gpu.draw(drawing, frame)?,
        }
        Ok(())
    }

    fn flush(&mut self) {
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
