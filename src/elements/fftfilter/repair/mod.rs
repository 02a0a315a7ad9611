//! The modes that look at each frame before it is filtered. Each returns a [`Remedy`], and posts what it finds.
//!
//! Their thresholds were fitted on the pictures that benches/repair_quality.py and deblur_quality.py score them on.

mod blur;
mod look;
pub mod notches;
pub mod steps;
pub mod stripes;

pub use self::look::{Look, Remedy};
use super::filter;
use super::settings::{Direction, Mode, Settings};
use crate::failure::Result;
use crate::layout::VideoLayout;

#[derive(Default)]
pub struct Repairs {
    /// What the frames so far were examined for, and their layout and whether interlaced.
    subject: Option<(Mode, bool, bool)>,
    frames: Option<(VideoLayout, bool)>,
    notches: notches::Autonotch,
    stripes: stripes::Destripe,
    blur: blur::Unblur,
}

impl Repairs {
    pub fn forget(&mut self) {
        (self.subject, self.frames) = (None, None);
    }

    pub fn examine(&mut self, look: Look) -> Result<Remedy> {
        let Look { settings, layout, is_interlaced, .. } = look;
        let subject = Some((settings.mode, settings.finds_blur(), settings.luma_only));
        let is_new = std::mem::replace(&mut self.subject, subject) != subject;
        if is_new {
            self.notches.tracker = Default::default();
        }
        let old = self.frames.as_ref().filter(|old| !is_new && old.0 == *layout);
        if old.is_none() {
            self.blur.frames = Default::default();
        }
        // Notches are in cycles per luma pixel, and outlast a change of layout.
        if old.is_none_or(|old| old.1 != is_interlaced) {
            self.frames = Some((layout.clone(), is_interlaced));
            (self.notches.search, self.stripes) = Default::default();
        }
        match settings.mode {
            Mode::Autonotch => self.notches.examine(look),
            Mode::Destripe => self.stripes.examine(look),
            Mode::Deblur => self.blur.examine(look),
            _ if settings.finds_blur() => self.blur.examine(look),
            _ => Ok(Remedy::default()),
        }
    }
}
