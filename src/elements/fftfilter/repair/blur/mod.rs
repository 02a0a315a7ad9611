//! `psf=auto`: finds a frame's blur, for deconvolution to undo.

mod edges;
mod finder;
mod fit;

use self::finder::{Blur, BlurFinder};
use super::filter::gpu::needs;
use super::filter::plan::{self, PassBand};
use super::{Look, Remedy, filter};
use crate::failure::Result;
use crate::kernels::fftfilter::sum_components;

#[derive(Default)]
pub struct Deblur {
    pub finder: Option<BlurFinder>,
    /// What the last element message said, once there has been one.
    posted: Option<Option<Blur>>,
}

impl Deblur {
    pub fn examine(&mut self, mut look: Look) -> Result<Remedy> {
        let is_first = self.finder.is_none();
        let finder =
            self.finder.get_or_insert_with(|| BlurFinder::new(look.layout, look.is_interlaced));
        if is_first {
            let hardware = filter::hardware_of(look.samples);
            let search = needs::of_analysis(&finder.analysis, hardware)
                .into_iter()
                .chain([sum_components().id]);
            look.samples.prepare(search.chain(needs::of_found_blur(hardware)))?;
        }
        let mut blur = finder.update(&mut look)?.cloned();
        if let Some((blur, balance)) = blur.as_mut().zip(look.settings.balance()) {
            blur.balance = balance;
        }
        if self.posted.as_ref() != Some(&blur) {
            look.report.post(message(blur.as_ref()));
            self.posted = Some(blur.clone());
        }
        let Some(Blur { psf, balance, gate, .. }) = blur else { return Ok(Remedy::default()) };
        let band = Some(PassBand::Deconvolve { psf, balance });
        Ok(Remedy { band, gate: Some(gate), ..Remedy::default() })
    }
}

/// Its fields are named after the properties that would undo the same blur.
fn message(blur: Option<&Blur>) -> gst::Structure {
    let kind = blur.map_or("none", |blur| if blur.angle.is_some() { "motion" } else { "disk" });
    gst::Structure::builder("cudafftfilter-psf")
        .field("psf", kind)
        .field("psf-size", blur.map_or(0.0, |blur| blur.size))
        .field("psf-angle", blur.and_then(|blur| blur.angle).unwrap_or(0.0))
        .field_if_some("balance", blur.map(|blur| blur.balance))
        .build()
}
