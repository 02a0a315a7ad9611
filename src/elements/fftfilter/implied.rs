//! A choice that was never set follows the properties that were, so that none of those is ignored.

use glib::prelude::*;

use super::settings::Mode::{self, *};
use super::settings::{PsfKind, Settings, Shape};
use crate::failure::{OrBadSettings, Result};
use crate::operation::values::nick;

/// Properties that only some values of a choice use, with those values.
type Uses<T> = &'static [(&'static str, &'static [T])];

/// It counts as a property of its own, because it says more about the mode than `psf` does.
const AUTO_PSF: &str = "psf=auto";
const WITH_EDGES: &[Mode] = &[Lowpass, Highpass, Bandpass, Bandstop, Notch, Autonotch];
const WITH_PSF: &[Mode] = &[Convolve, Deconvolve, Deblur];
const MODES: Uses<Mode> = &[
    ("notches", &[Notch]),
    ("mask-location", &[Mask]),
    ("sensitivity", &[Autonotch]),
    ("stripes", &[Destripe]),
    (AUTO_PSF, &[Deconvolve, Deblur]),
    ("iterations", &[Deblur]),
    ("smoothing", &[Deblur]),
    ("balance", &[Deconvolve]),
    ("notch-width", &[Notch, Autonotch]),
    ("cutoff-high", &[Bandpass, Bandstop]),
    ("psf", WITH_PSF),
    ("psf-size", WITH_PSF),
    ("psf-angle", WITH_PSF),
    ("psf-location", WITH_PSF),
    ("cutoff", &[Lowpass, Highpass, Bandpass, Bandstop]),
    ("shape", WITH_EDGES),
    ("order", WITH_EDGES),
];
const SHAPES: Uses<Shape> = &[("order", &[Shape::Butterworth])];
const PSFS: Uses<PsfKind> = &[
    ("psf-location", &[PsfKind::Image]),
    ("psf-angle", &[PsfKind::Motion]),
    ("psf-size", &[PsfKind::Gaussian, PsfKind::Disk, PsfKind::Motion]),
];

impl Settings {
    /// After a property has been set. An empty name or list, and a 0 that means automatic, count as unset.
    pub fn note_given(&mut self, name: &'static str) {
        let is_empty = match name {
            "notches" => self.notches.is_empty(),
            "notch-width" => self.notch_width().is_none(),
            "balance" => self.balance().is_none(),
            "psf-location" => self.psf.location.as_str().is_none(),
            "mask-location" => self.mask_location.as_str().is_none(),
            _ => false,
        };
        let is_auto =
            self.psf.kind == PsfKind::Auto && (name == "psf" || self.given.contains("psf"));
        for (name, is_given) in [(name, !is_empty), (AUTO_PSF, is_auto)] {
            if is_given {
                self.given.insert(name)
            } else {
                self.given.remove(name)
            };
        }
        self.mode = self.mode().unwrap_or(self.mode);
        self.shape =
            self.choice("shape", self.shape, Shape::default(), SHAPES).unwrap_or(self.shape);
        self.psf.kind = self.psf_kind().unwrap_or(self.psf.kind);
    }

    pub fn check_choices(&self) -> Result<()> {
        let mode = self.mode().or_bad_settings()?;
        if WITH_PSF.contains(&mode) {
            self.psf_kind().or_bad_settings()?;
        }
        Ok(())
    }

    fn mode(&self) -> Result<Mode, String> {
        let usual = if self.given.contains(AUTO_PSF) { Deconvolve } else { Mode::default() };
        self.choice("mode", self.mode, usual, MODES)
    }

    fn psf_kind(&self) -> Result<PsfKind, String> {
        let is_described = PSFS.iter().any(|(property, _)| self.given.contains(property));
        let usual =
            if self.mode == Deblur && !is_described { PsfKind::Auto } else { PsfKind::default() };
        self.choice("psf", self.psf.kind, usual, PSFS)
    }

    /// `value` if `name` was set. Otherwise `usual`, if that uses all the properties that were, or
    /// else the only value that does.
    fn choice<T: Copy + PartialEq + ToValue>(
        &self,
        name: &str,
        value: T,
        usual: T,
        uses: Uses<T>,
    ) -> Result<T, String> {
        if self.given.contains(name) {
            return Ok(value);
        }
        let given = || uses.iter().filter(|(property, _)| self.given.contains(*property));
        let suits = |value: &T| given().all(|(_, values)| values.contains(value));
        let mut named = Vec::new();
        for value in given().flat_map(|(_, values)| *values) {
            if !named.contains(value) {
                named.push(*value);
            }
        }
        let suitable: Vec<_> = named.iter().copied().filter(suits).collect();
        match suitable[..] {
            _ if suits(&usual) => Ok(usual),
            [only] => Ok(only),
            _ => {
                let choices: Vec<_> = if suitable.is_empty() { &named } else { &suitable }
                    .iter()
                    .copied()
                    .map(nick)
                    .collect();
                let properties: Vec<_> = given().map(|(property, _)| *property).collect();
                Err(format!(
                    "{name} is not set, and does not follow from {}. Set it to {}",
                    properties.join(" and "),
                    choices.join(" or ")
                ))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mode_follows_the_properties_that_allow_only_one() {
        let mode = |given: &[&'static str]| {
            let mut settings = Settings::default();
            settings.mode = Highpass;
            settings.given.extend(given);
            settings.mode().ok()
        };
        assert_eq!([mode(&[]), mode(&["cutoff"])], [Some(Lowpass); 2]);
        assert_eq!(mode(&["psf-size", "balance"]), Some(Deconvolve));
        assert_eq!(
            [mode(&[AUTO_PSF]), mode(&[AUTO_PSF, "smoothing"])],
            [Some(Deconvolve), Some(Deblur)]
        );
        assert_eq!(mode(&["mode", "notches"]), Some(Highpass));
        assert_eq!([mode(&["psf"]), mode(&["notches", "stripes"])], [None; 2]);
    }
}
