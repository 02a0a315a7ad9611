//! `mode=deblur` and `psf=auto`: measures a frame's noise and finds its blur, for the filter to undo.

mod bends;
mod detail;
mod edges;
mod evidence;
mod fit;
mod grain;
mod levels;
mod picture;
mod search;
mod shake;
mod straight;
mod tracker;

use std::sync::Arc;

use self::search::Blur;
use self::tracker::Tracker;
use super::filter::gpu::needs;
use super::filter::plan::{self, Deblurring, Gate, Grain, PassBand, Preparation, Psf};
use super::{Look, Mode, Remedy, Settings, filter};
use crate::failure::Result;
use crate::kernels::fftfilter::{gather_levels, measure_bends};
use crate::layout::Group;

/// A blur that was found is a little wrong, which acts as this many units of noise.
const FOUND_ERROR: f32 = 1.0;

/// Frames of video from one measurement of the noise to the next, for each of which the GPU must wait.
const GRAIN_INTERVAL: u32 = 8;

/// What is known of the frames since the last change of layout.
#[derive(Default)]
pub struct Frames {
    tracker: Tracker,
    grains: Vec<(Group, Grain)>,
    frames_to_wait: u32,
}

#[derive(Default)]
pub struct Unblur {
    /// Progressive ones and interlaced ones, which a stream may mix.
    pub frames: [Option<Frames>; 2],
    /// What the last element message said, once there has been one: the blur, and deconvolution's balance.
    posted: Option<Option<(Arc<Blur>, Option<f64>)>>,
}

impl Unblur {
    pub fn examine(&mut self, mut look: Look) -> Result<Remedy> {
        let (settings, hardware) = (look.settings, filter::hardware_of(look.samples));
        if self.frames.iter().all(Option::is_none) {
            let to_undo = match settings.mode {
                Mode::Deblur => needs::of_deblurring(look.layout, hardware),
                _ => needs::of_found_blur(hardware),
            };
            look.samples
                .prepare(to_undo.into_iter().chain([gather_levels().id, measure_bends().id]))?;
        }
        let frames = self.frames[usize::from(look.is_interlaced)].get_or_insert_default();
        if let Some(psf) = look.named_psf {
            return frames.deblurred(&mut look, psf.clone(), 0.0, None);
        }

        let found = frames.tracker.update(&mut look)?.map(|blur| {
            let balance = || settings.balance().unwrap_or_else(|| balance_for(blur));
            (blur.clone(), (settings.mode == Mode::Deconvolve).then(balance))
        });
        if frames.tracker.has_searched() && self.posted.as_ref() != Some(&found) {
            look.report.post(message(found.as_ref()));
            self.posted = Some(found.clone());
        }
        let Some((blur, balance)) = found else { return Ok(Remedy::default()) };
        let size = 2 * blur.psf.radii[0].max(blur.psf.radii[1]) + 1;
        let gate = Gate::new(&search::analysis(&look), size as f64, blur.grain.noise.powi(2));
        let (psf, gate) = (blur.psf.clone(), Some(gate));
        match balance {
            None => frames.deblurred(&mut look, psf, FOUND_ERROR, gate),
            Some(balance) => Ok(Remedy {
                band: Some(PassBand::Deconvolve { psf, balance }),
                gate,
                ..Remedy::default()
            }),
        }
    }
}

impl Frames {
    /// `error` is the PSF's, in units of noise.
    fn deblurred(
        &mut self,
        look: &mut Look,
        psf: Arc<Psf>,
        error: f32,
        gate: Option<Gate>,
    ) -> Result<Remedy> {
        if self.frames_to_wait == 0 || look.is_still {
            (self.grains, self.frames_to_wait) = (grain::of_groups(look)?, GRAIN_INTERVAL);
        }
        self.frames_to_wait -= 1;
        let mut groups = self.grains.clone();
        groups
            .iter_mut()
            .for_each(|(_, grain)| grain.noise = grain.noise.hypot(error * grain.unit));
        let Settings { iterations, smoothing, .. } = *look.settings;
        let deblurring =
            Deblurring::new(look.layout, groups, psf, iterations as usize, smoothing as f32);
        let preparation = Some(Preparation::Deblur(Deblurring { gate, ..deblurring }));
        Ok(Remedy { preparation, ..Remedy::default() })
    }
}

/// What suits the picture's noise, in hundredths from the default up.
fn balance_for(blur: &Blur) -> f64 {
    let noise = f64::from(blur.grain.noise / blur.grain.unit);
    (0.12 * noise * noise).round().max(1.0) / 100.0
}

/// It gives the properties that would undo the same blur, or a shake's picture.
fn message(found: Option<&(Arc<Blur>, Option<f64>)>) -> gst::Structure {
    let straight = found.and_then(|(blur, _)| blur.straight);
    let kind = match straight {
        Some(straight) if straight.angle.is_some() => "motion",
        Some(_) => "disk",
        None if found.is_some() => "image",
        None => "none",
    };
    let mut message = gst::Structure::builder("cudafftfilter-psf")
        .field("psf", kind)
        .field("psf-size", straight.map_or(0.0, |straight| straight.size))
        .field("psf-angle", straight.and_then(|straight| straight.angle).unwrap_or(0.0))
        .field_if_some("balance", found.and_then(|(_, balance)| *balance));
    if let Some((blur, _)) = found.filter(|_| straight.is_none()) {
        let ([width, height], weights) = blur.psf.cropped();
        message = message
            .field("width", width as i32)
            .field("height", height as i32)
            .field("values", gst::Array::new(weights.into_iter().map(f64::from)));
    }
    message.build()
}
