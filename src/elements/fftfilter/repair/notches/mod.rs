//! `autonotch`: searches each frame's spectrum for periodic interference, and its rows for flicker.

mod cpu;
mod flicker;
pub mod gpu;
mod peaks;
pub mod search;
pub mod tracker;

use gst::prelude::*;

use self::search::Search;
use self::tracker::Tracker;
use super::filter::plan::{self, Notch, PassBand};
use super::{Look, Remedy, filter, steps};
use crate::failure::Result;
use crate::operation::Samples;
use crate::workers;

#[derive(Default)]
pub struct Autonotch {
    pub search: Option<Search>,
    pub tracker: Tracker,
    on_gpu: gpu::Searcher,
    had_flicker: bool,
    /// Those in the last element message.
    posted: Vec<Notch>,
}

impl Autonotch {
    pub fn examine(&mut self, look: Look) -> Result<Remedy> {
        let Look { settings, layout, is_interlaced, engines, samples, report, .. } = look;
        let (sensitivity, width) = (settings.sensitivity, settings.notch_width());
        let is_first = self.search.is_none();
        let search = self
            .search
            .get_or_insert_with(|| Search::new(layout, is_interlaced, settings.luma_only));
        if is_first {
            samples.prepare(gpu::kernels(search, filter::hardware_of(samples)))?;
        }
        let mut flicker = None;
        if !self.tracker.skips_frame() {
            let largest = search.analyses.first();
            engines.reserve(samples, || {
                largest.map_or(0, |part| filter::cpu::bytes_to_analyse(&part.0))
            })?;
            let findings = match samples {
                Samples::Cpu(inputs, _) => workers::COMPUTE
                    .run(|| cpu::search(search, sensitivity, &mut engines.cpu, &inputs.current[0])),
                Samples::Gpu(job) => self.on_gpu.search(search, &mut engines.gpu, job)?,
            };
            flicker = self.tracker.update(search, &findings, sensitivity, width);
        }

        let notches = self.tracker.notches(width);
        if notches != self.posted {
            report.post(message(&notches));
            self.posted.clone_from(&notches);
        }
        if let (false, Some(flicker)) = (self.had_flicker, &flicker) {
            report.log(format_args!("Removing {:.1} bands of flicker", flicker.bands));
        }
        self.had_flicker = flicker.is_some();
        Ok(Remedy {
            band: Some(PassBand::Notches { shape: settings.slope(), notches }),
            waves: self.tracker.waves(),
            preparation: flicker
                .map(|flicker| plan::Preparation::Lines(flicker.correction(search))),
            gate: None,
        })
    }
}

/// `notches` is the property's value; `text` is the same for a command line.
fn message(notches: &[Notch]) -> gst::Structure {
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
