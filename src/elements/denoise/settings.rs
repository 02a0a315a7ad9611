//! `cudadenoise`'s properties.

use std::sync::{Arc, Mutex};

use super::sequence::Options;
use crate::kernels::denoise::MOST_LATER;
use crate::operation::properties::table;
use crate::operation::{self, Accepts, Negotiation, TemporalSpan};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaDenoiseQuality")]
enum Quality {
    #[enum_value(name = "One pass and coarser motion, for small boards and the CPU")]
    Fast,
    #[default]
    #[enum_value(name = "Two passes")]
    High,
}

#[derive(Clone, Default)]
pub struct Settings {
    options: Options,
    quality: Quality,
    lookahead: u32,
    /// Every copy of one element's settings shares it.
    pub measured_sigma: Arc<Mutex<f64>>,
}

impl Settings {
    pub fn options(&self) -> Options {
        Options { is_fast: self.quality == Quality::Fast, ..self.options }
    }
}

impl operation::Settings for Settings {
    table! { Settings:
        options.sigma: number("sigma", "Sigma",
            "The standard deviation of white noise, in the format's own levels. 0 measures the noise from the stream, by brightness, frequency and component", 0.0..=65535.0),
        measured_sigma: reading("measured-sigma", "Measured sigma",
            "The standard deviation of the noise that was measured in luma, grey or the colours' common part, in levels"),
        options.strength: number("strength", "Strength",
            "Factor on the noise's standard deviation. 0 returns the input exactly", 0.0..=10.0),
        options.chroma_strength: number("chroma-strength", "Chroma strength",
            "A further factor for chroma, or for the differences between colours. 0 leaves chroma exactly as it is", 0.0..=10.0),
        quality: choice("quality", "Quality", "How much work to do on a frame"),
        lookahead: whole("lookahead", "Lookahead",
            "Later frames to use. Each adds a frame of latency", 0..=MOST_LATER as u32),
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
