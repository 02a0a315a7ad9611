//! Checks `cudafftfilter`'s settings and turns them into a pass band.

use std::sync::Arc;

use super::filter::plan::{MAX_PSF_SIDE, Mask, Notch, PassBand, Psf, remove_background};
use super::settings::{FREQUENCIES, Mode, PsfKind, PsfSettings, Settings};
use crate::failure::{Failure, Result};
use crate::files::{NamedFile, luma};
use crate::kernels::fftfilter::MAX_NOTCHES;
use crate::layout::MAX_SIDE;
use crate::operation::values::{Text, as_numbers, printed};

const USUAL_BALANCE: f64 = 0.01;
const USUAL_NOTCH_WIDTH: f64 = 0.01;
const SRGB_WEIGHTS: (f64, f64) = (0.2126, 0.0722);

/// Keeps the last PSF and mask, so that changing another property reads no file.
#[derive(Default)]
pub struct PassBands {
    /// With whether it is for deconvolving.
    psf: Option<((PsfSettings, bool), Arc<Psf>)>,
    mask: Option<(Text, Arc<Mask>)>,
}

impl PassBands {
    /// Where the band depends on the frames, it passes everything for now.
    pub fn make(&mut self, settings: &Settings) -> Result<PassBand> {
        settings.check_choices()?;
        let shape = settings.slope();
        let (low, high) = (settings.cutoff, settings.cutoff_high);
        let radial = |remove_below, keep_below| PassBand::Radial {
            shape,
            remove_below,
            keep_below,
            is_inverted: settings.mode == Mode::Bandstop,
        };
        Ok(match settings.mode {
            Mode::Lowpass => radial(None, Some(low)),
            Mode::Highpass => radial(Some(low), None),
            Mode::Bandpass | Mode::Bandstop if high < low => {
                return Err(Failure::settings(format!(
                    "cutoff-high ({high}) is below cutoff ({low}). Raise cutoff-high or lower cutoff"
                )));
            }
            Mode::Bandpass | Mode::Bandstop => radial(Some(low), Some(high)),
            Mode::Notch => PassBand::Notches { shape, notches: notches(settings)? },
            Mode::Autonotch | Mode::Destripe => PassBand::everything(),
            Mode::Deblur => self.psf_to_deblur(settings).map(|_| PassBand::everything())?,
            Mode::Deconvolve if settings.finds_blur() => PassBand::everything(),
            Mode::Mask => PassBand::Mask(cached(&mut self.mask, &settings.mask_location, mask)?),
            Mode::Convolve => {
                PassBand::Convolve(cached(&mut self.psf, &(settings.psf.clone(), false), psf)?)
            }
            Mode::Deconvolve => PassBand::Deconvolve {
                psf: cached(&mut self.psf, &(settings.psf.clone(), true), psf)?,
                balance: settings.balance().unwrap_or(USUAL_BALANCE),
            },
        })
    }

    /// `None` in another mode, or where it is to be found.
    pub fn psf_to_deblur(&mut self, settings: &Settings) -> Result<Option<Arc<Psf>>> {
        let is_named = settings.mode == Mode::Deblur && !settings.finds_blur();
        is_named.then(|| cached(&mut self.psf, &(settings.psf.clone(), true), psf)).transpose()
    }
}

fn cached<Key: Clone + PartialEq, T>(
    cache: &mut Option<(Key, Arc<T>)>,
    key: &Key,
    make: fn(&Key) -> Result<T>,
) -> Result<Arc<T>> {
    match cache {
        Some((known, value)) if known == key => Ok(value.clone()),
        _ => Ok(cache.insert((key.clone(), Arc::new(make(key)?))).1.clone()),
    }
}

fn notches(settings: &Settings) -> Result<Vec<Notch>> {
    let items = settings.notches.as_slice();
    if items.len() > MAX_NOTCHES {
        return Err(Failure::settings(format!(
            "notches has {} entries, over the limit of {MAX_NOTCHES}. For more, use mode=mask",
            items.len()
        )));
    }
    let notch = |(index, item): (usize, &glib::SendValue)| {
        let refuse = |problem: &str| {
            Err(Failure::settings(format!(
                "Entry {} of notches, {}, {problem}",
                index + 1,
                printed(item)
            )))
        };
        let numbers = item.get::<gst::ArrayRef>().ok().and_then(|entry| as_numbers(&entry));
        let (fx, fy, width) = match numbers.as_deref() {
            Some(&[fx, fy]) => (fx, fy, settings.notch_width().unwrap_or(USUAL_NOTCH_WIDTH)),
            Some(&[fx, fy, width]) => (fx, fy, width),
            _ => {
                return refuse(
                    "is not two or three numbers. Write notches=\"<<fx,fy>,<fx,fy,width>>\"",
                );
            }
        };
        if fx.abs().max(fy.abs()) > 0.5 {
            return refuse("is outside -0.5 to 0.5. Give frequencies in cycles per pixel");
        }
        if !FREQUENCIES.contains(&width) {
            return refuse("has a width outside 0.001 to 0.5 cycles per pixel");
        }
        Ok(Notch { fx, fy, width })
    };
    items.iter().enumerate().map(notch).collect()
}

fn mask(location: &Text) -> Result<Mask> {
    let path = location
        .as_path()
        .ok_or_else(|| Failure::settings("mode=mask needs a picture. Set mask-location"))?;
    let picture = NamedFile::find("mask-location", path)?.picture(MAX_SIDE)?;
    let white = picture.white();
    let on_white =
        |pixel: [f32; 4]| 1.0 - pixel[3] * (1.0 - (luma(pixel, SRGB_WEIGHTS) / white) as f32);
    Ok(Mask::new(picture.size, picture.pixels().map(on_white)))
}

fn psf((settings, is_to_undo): &(PsfSettings, bool)) -> Result<Psf> {
    let psf = match settings.kind {
        PsfKind::Gaussian => Psf::gaussian(settings.size),
        PsfKind::Disk => Psf::disk(settings.size),
        PsfKind::Motion => Psf::motion(settings.size, settings.angle),
        PsfKind::Auto => {
            return Err(Failure::settings(
                "psf=auto finds a blur in order to undo it. Set mode=deblur or mode=deconvolve, or name the PSF to blur by",
            ));
        }
        PsfKind::Image => {
            let path = settings
                .location
                .as_path()
                .ok_or_else(|| Failure::settings("psf=image needs a picture. Set psf-location"))?;
            let file = NamedFile::find("psf-location", path)?;
            let picture = file.picture(MAX_PSF_SIDE)?;
            let on_black = |pixel: [f32; 4]| luma(pixel, SRGB_WEIGHTS) * f64::from(pixel[3]);
            let mut weights: Vec<_> = picture.pixels().map(on_black).collect();
            if *is_to_undo {
                remove_background(picture.size[0], &mut weights);
            }
            return Psf::from_weights(picture.size[0], weights)
                .ok_or_else(|| file.problem("is all black. Draw the PSF in white on black"));
        }
    };
    psf.ok_or_else(|| {
        Failure::settings(format!(
            "psf-size {} makes a PSF over {MAX_PSF_SIDE}x{MAX_PSF_SIDE}. A Gaussian's sigma can be at most 31; for more blur use mode=lowpass",
            settings.size
        ))
    })
}
