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
const WITH_PSF: &[Mode] = &[Convolve, Deconvolve];
const MODES: Uses<Mode> = &[
    ("notches", &[Notch]),
    ("mask-location", &[Mask]),
    ("sensitivity", &[Autonotch]),
    ("stripes", &[Destripe]),
    (AUTO_PSF, &[Deconvolve]),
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
        for (name, is_given) in [(name, !is_empty), (AUTO_PSF, self.psf.kind == PsfKind::Auto)] {
            if is_given {
                self.given.insert(name)
            } else {
                self.given.remove(name)
            };
        }
        self.mode = self.choice("mode", self.mode, MODES).unwrap_or(self.mode);
        self.shape = self.choice("shape", self.shape, SHAPES).unwrap_or(self.shape);
        self.psf.kind = self.choice("psf", self.psf.kind, PSFS).unwrap_or(self.psf.kind);
    }

    pub fn check_choices(&self) -> Result<()> {
        let mode = self.choice("mode", self.mode, MODES).or_bad_settings()?;
        if WITH_PSF.contains(&mode) {
            self.choice("psf", self.psf.kind, PSFS).or_bad_settings()?;
        }
        Ok(())
    }

    /// `value` if `name` was set. Otherwise the default, if that uses all the properties that were, or
    /// else the only value that does.
    fn choice<T: Copy + Default + PartialEq + ToValue>(
        &self,
        name: &str,
        value: T,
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
            _ if suits(&T::default()) => Ok(T::default()),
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
            settings.given.extend(given);
            settings.choice("mode", Highpass, MODES).ok()
        };
        assert_eq!([mode(&[]), mode(&["cutoff"])], [Some(Lowpass); 2]);
        assert_eq!(mode(&["psf-size", "balance"]), Some(Deconvolve));
        assert_eq!(mode(&["mode", "notches"]), Some(Highpass));
        assert_eq!([mode(&["psf"]), mode(&["notches", "stripes"])], [None; 2]);
    }
}
