//! The modes that look at each frame before they filter it, and what they keep and post.

mod blur;
pub mod notches;
pub mod stripes;

use gst::prelude::*;

use super::filter::Engines;
use super::settings::{Direction, Mode, Settings};
use crate::elements::fftfilter::filter::plan::analysis::Analysis;
use crate::elements::fftfilter::filter::plan::lines::Correction;
use crate::elements::fftfilter::filter::plan::table::Table;
use crate::elements::fftfilter::filter::plan::{Band, Filter, Notch};
use crate::elements::fftfilter::repair::blur::finder::{Blur, BlurFinder, Examined};
use crate::elements::fftfilter::repair::notches::search::Search;
use crate::elements::fftfilter::repair::notches::tracker::Tracker;
use crate::elements::fftfilter::repair::stripes::Stripes;
use crate::failure::Failure;
use crate::layout::VideoLayout;
use crate::operation::{Report, Samples};

type Result<T> = std::result::Result<T, Failure>;

/// One frame, and the means to measure it.
pub struct Look<'a, 'b, 'c> {
    pub settings: &'a Settings,
    pub layout: &'a VideoLayout,
    pub is_interlaced: bool,
    pub engines: &'a mut Engines,
    pub samples: &'a mut Samples<'b, 'c>,
    pub report: &'a Report<'a>,
}

impl Examined for Look<'_, '_, '_> {
    type Error = Failure;

    fn power(&mut self, analysis: &Analysis) -> Result<Table> {
        self.engines.power(analysis, self.samples)
    }

    fn levels(&mut self, analysis: &Analysis) -> Result<Vec<f32>> {
        self.engines.levels(analysis, self.samples)
    }
}

#[derive(Default)]
pub struct Lesson {
    pub has_changed_filter: bool,
    /// For this frame alone.
    pub correction: Option<Correction>,
}

#[derive(Default)]
pub struct Learner {
    /// The layout that `memory` is for, and whether interlaced.
    frames: Option<(VideoLayout, bool)>,
    memory: Memory,
    /// The notches in the last element message.
    posted_notches: Vec<Notch>,
    /// The same for the blur, once there has been a message.
    posted_blur: Option<Option<Blur>>,
}

#[derive(Default)]
struct Memory {
    search: Option<Search>,
    tracker: Tracker,
    has_flicker: bool,
    stripes: Option<(Direction, Stripes)>,
    blur: Option<BlurFinder>,
}

impl Learner {
    pub fn forget(&mut self) {
        self.memory = Memory::default();
    }

    pub fn learn(&mut self, look: Look, filter: &mut Filter) -> Result<Lesson> {
        if self.frames.as_ref().is_none_or(|(layout, is_interlaced)| {
            (layout, *is_interlaced) != (look.layout, look.is_interlaced)
        }) {
            self.frames = Some((look.layout.clone(), look.is_interlaced));
            // Notches are in cycles per luma pixel, and hold for any frames.
            self.memory =
                Memory { tracker: std::mem::take(&mut self.memory.tracker), ..Memory::default() };
        }
        match look.settings.mode {
            Mode::Autonotch => self.learn_interference(look, filter),
            Mode::Destripe => self.learn_stripes(look),
            _ if look.settings.finds_blur() => self.learn_blur(look, filter),
            _ => Ok(Lesson::default()),
        }
    }

    fn learn_interference(&mut self, look: Look, filter: &mut Filter) -> Result<Lesson> {
        let (Memory { search, tracker, has_flicker, .. }, settings) =
            (&mut self.memory, look.settings);
        let search = search.get_or_insert_with(|| {
            Search::new(look.layout, look.is_interlaced, settings.luma_only)
        });
        let width = settings.notch_width();
        let remedy = match tracker.skip(width) {
            Some(remedy) => remedy,
            None => {
                let findings = look.engines.search(search, settings.sensitivity, look.samples)?;
                tracker.update(search, &findings, settings.sensitivity, width)
            }
        };

        if remedy.notches != self.posted_notches {
            look.report.post(peaks_message(&remedy.notches));
            self.posted_notches.clone_from(&remedy.notches);
        }
        let (correction, bands) = remedy.correction.unzip();
        if let (false, Some(bands)) = (std::mem::replace(has_flicker, bands.is_some()), bands) {
            look.report.log(format_args!("Removing {bands:.1} bands of flicker"));
        }
        let Band::Notches { notches, .. } = &mut filter.response.band else {
            unreachable!("autonotch's band is made of notches");
        };
        let has_changed_filter = remedy.notches != *notches;
        (*notches, filter.waves) = (remedy.notches, remedy.waves);
        Ok(Lesson { has_changed_filter, correction })
    }

    fn learn_blur(&mut self, mut look: Look, filter: &mut Filter) -> Result<Lesson> {
        let finder = self
            .memory
            .blur
            .get_or_insert_with(|| BlurFinder::new(look.layout, look.is_interlaced));
        let mut blur = finder.update(&mut look)?.cloned();
        if let Some((blur, balance)) = blur.as_mut().zip(look.settings.balance()) {
            blur.balance = balance;
        }
        if self.posted_blur.as_ref() != Some(&blur) {
            look.report.post(blur_message(blur.as_ref()));
            self.posted_blur = Some(blur.clone());
        }
        let gate = blur.as_ref().map(|blur| blur.gate.clone());
        let band = blur.map_or(Band::everything(), |Blur { psf, balance, .. }| Band::Deconvolve {
            psf,
            balance,
        });
        let has_changed_filter = band != filter.response.band || gate != filter.gate;
        (filter.response.band, filter.gate) = (band, gate);
        Ok(Lesson { has_changed_filter, correction: None })
    }

    fn learn_stripes(&mut self, look: Look) -> Result<Lesson> {
        let direction = look.settings.stripes;
        self.memory.stripes.take_if(|(known, _)| *known != direction);
        let (_, stripes) = self.memory.stripes.get_or_insert_with(|| {
            let axes: &[usize] = match direction {
                Direction::Both => &[0, 1],
                Direction::Columns => &[0],
                Direction::Rows => &[1],
            };
            (
                direction,
                Stripes::new(look.layout, look.is_interlaced, look.settings.luma_only, axes),
            )
        });
        let correction =
            stripes.update(|crossings| look.engines.steps(look.layout, crossings, look.samples))?;
        Ok(Lesson { has_changed_filter: false, correction: correction.cloned() })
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

/// Its fields are named after the properties that would undo the same blur.
fn blur_message(blur: Option<&Blur>) -> gst::Structure {
    let kind = blur.map_or("none", |blur| if blur.angle.is_some() { "motion" } else { "disk" });
    gst::Structure::builder("cudafftfilter-psf")
        .field("psf", kind)
        .field("psf-size", blur.map_or(0.0, |blur| blur.size))
        .field("psf-angle", blur.and_then(|blur| blur.angle).unwrap_or(0.0))
        .field_if_some("balance", blur.map(|blur| blur.balance))
        .build()
}
