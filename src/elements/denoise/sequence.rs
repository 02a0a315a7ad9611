//! A stream's denoiser, on either back end.

use super::field::Field;
use super::noise::Meter;
pub use super::plan::Options;
use super::plan::Picture;
use super::steps::Steps;
use crate::failure::Result;
use crate::layout::VideoLayout;

/// About the current frame.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub is_interlaced: bool,
    pub seconds: Option<f64>,
}

pub struct Denoiser<M> {
    layout: Option<VideoLayout>,
    /// What `fields` were made for: whether frames are interlaced, and whether chroma is filtered.
    arrangement: Option<(bool, bool)>,
    /// A whole frame counts as one. Two are separate streams but for their noise.
    fields: Vec<Field<M>>,
    meter: Meter,
}

impl<M> Default for Denoiser<M> {
    fn default() -> Self {
        Self { layout: None, arrangement: None, fields: Vec::new(), meter: Meter::default() }
    }
}

impl<M> Denoiser<M> {
    /// The next frame will come out as if it were the first.
    pub fn reset(&mut self) {
        self.fields.iter_mut().for_each(Field::forget);
        self.meter = Meter::default();
    }

    /// Writes one output frame. Returns the noise's standard deviation, unless it was not looked at.
    pub(super) fn denoise(
        &mut self,
        steps: &mut impl Steps<M>,
        layout: &VideoLayout,
        options: &Options,
        moment: Moment,
    ) -> Result<Option<f64>> {
        let has_chroma = options.chroma_strength > 0.0;
        let written = match (options.strength > 0.0, has_chroma) {
            (false, _) => 0..0,
            (true, false) => layout.intensity(),
            (true, true) => 0..layout.components.len(),
        };
        for plane in layout.planes_not_covered_by(written.clone()) {
            steps.pass_through(plane)?;
        }
        if written.is_empty() {
            self.reset();
            return Ok(None);
        }

        let arrangement = Some((moment.is_interlaced, written.end == layout.components.len()));
        if self.layout.as_ref() != Some(layout) || self.arrangement != arrangement {
            // The old maps go first, so that both never take up memory at once.
            *self = Self::default();
            let field = |field| {
                let mut pictures = Picture::all(layout, moment.is_interlaced, field);
                pictures.truncate(if has_chroma { 2 } else { 1 });
                (!pictures.is_empty()).then(|| Field::new(steps, pictures))
            };
            self.fields = (0..2).filter_map(field).collect::<Result<_, _>>()?;
            (self.layout, self.arrangement) = (Some(layout.clone()), arrangement);
        }

        let mut measures = self.meter.is_due(moment.seconds);
        for field in &mut self.fields {
            field.denoise(steps, options, &mut self.meter, std::mem::take(&mut measures))?;
        }
        Ok(Some(self.meter.variance().sqrt().into()))
    }
}
