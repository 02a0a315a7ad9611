//! `cudadenoise`'s properties.

use gst::prelude::*;

use super::sequence::Options;
use crate::kernels::denoise::MOST_LATER;
use crate::operation::properties::{self, get};
use crate::operation::{self, Accepts, Negotiation, TemporalSpan};

pub const MEASURED_SIGMA: &str = "measured-sigma";
const STRENGTHS: std::ops::RangeInclusive<f64> = 0.0..=10.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaDenoiseQuality")]
enum Quality {
    #[enum_value(name = "One pass and coarser motion, for small boards and the CPU", nick = "fast")]
    Fast,
    #[default]
    #[enum_value(name = "Two passes", nick = "high")]
    High,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub options: Options,
    lookahead: u32,
}

impl operation::Settings for Settings {
    fn properties() -> Vec<glib::ParamSpec> {
        let defaults = Options::default();
        vec![
            properties::number(
                "sigma",
                "Sigma",
                "The standard deviation of white noise, in the format's own levels. 0 measures the noise from the stream, by brightness, frequency and component",
                0.0..=u16::MAX.into(),
                defaults.sigma,
            ),
            glib::ParamSpecDouble::builder(MEASURED_SIGMA)
                .nick("Measured sigma")
                .blurb("The standard deviation of the noise that was measured in luma, grey or the colours' common part, in levels")
                .minimum(0.0)
                .read_only()
                .build(),
            properties::number(
                "strength",
                "Strength",
                "Factor on the noise's standard deviation. 0 returns the input exactly",
                STRENGTHS,
                defaults.strength,
            ),
            properties::number(
                "chroma-strength",
                "Chroma strength",
                "A further factor for chroma, or for the differences between colours. 0 leaves chroma exactly as it is",
                STRENGTHS,
                defaults.chroma_strength,
            ),
            properties::choice::<Quality>("quality", "Quality", "How much work to do on a frame"),
            glib::ParamSpecUInt::builder("lookahead")
                .nick("Lookahead")
                .blurb("Later frames to use. Each adds a frame of latency")
                .maximum(MOST_LATER as u32)
                .mutable_playing()
                .build(),
        ]
    }

    fn set(&mut self, name: &str, value: &glib::Value) {
        match name {
            "sigma" => self.options.sigma = get(value),
            "strength" => self.options.strength = get(value),
            "chroma-strength" => self.options.chroma_strength = get(value),
            "quality" => self.options.is_fast = get::<Quality>(value) == Quality::Fast,
            "lookahead" => self.lookahead = get(value),
            name => unreachable!("{name} is not a property"),
        }
    }

    fn get(&self, name: &str) -> glib::Value {
        match name {
            "sigma" => self.options.sigma.to_value(),
            "strength" => self.options.strength.to_value(),
            "chroma-strength" => self.options.chroma_strength.to_value(),
            "quality" => {
                if self.options.is_fast { Quality::Fast } else { Quality::High }.to_value()
            }
            "lookahead" => self.lookahead.to_value(),
            name => unreachable!("{name} is not a property"),
        }
    }

    /// No settings are ever refused.
    fn salvage(&self, _: &Self) -> Self {
        self.clone()
    }
}

impl Negotiation for Settings {
    fn accepts(&self) -> Accepts {
        Accepts::Video
    }

    /// The past is kept as the element's own copy, so no earlier buffer is held.
    fn span(&self) -> TemporalSpan {
        TemporalSpan { earlier: 0, later: self.lookahead as usize }
    }

    fn remembers(&self) -> bool {
        true
    }
}
