//! What a spectrum's caps say of where it came from, so that an inverse transform can give that back.

use gst::prelude::*;

use super::window::Taper;
use crate::failure::{Failure, Result};
use crate::format::{Format, caps};
use crate::layout::{ArrayType, MAX_CHANNELS, SampleType};
use crate::operation::values::nick;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// Set if the numbers were real and so the last axis is halved: its length before that.
    pub real_length: Option<usize>,
    /// The first axis is then the channel.
    pub sound: Option<Sound>,
    pub overlap: Option<Overlap>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sound {
    pub rate: u32,
    pub channels: usize,
    pub channel_mask: Option<gst::Bitmask>,
}

/// The windows that a stream was cut into.
#[derive(Clone, Debug, PartialEq)]
pub struct Overlap {
    pub length: usize,
    pub hop: usize,
    pub taper: Taper,
    pub window_location: Option<String>,
    /// The stream's numbers.
    pub source: ArrayType,
}

impl Sound {
    pub fn of(input: &Format) -> Option<Self> {
        let (rate, fields) = (input.rate?, input.caps.as_ref()?.structure(0)?);
        let channels = input.layout.unit_bytes()? / input.layout.sample_type().bytes();
        Some(Self { rate, channels, channel_mask: fields.get("channel-mask").ok() })
    }

    fn write(self, fields: &mut gst::StructureRef) {
        fields.set("rate", self.rate as i32);
        fields.set_if_some("channel-mask", self.channel_mask);
    }

    pub fn caps(self, sample_type: SampleType) -> Option<gst::Caps> {
        let (name, _) = caps::AUDIO.into_iter().find(|format| format.1 == sample_type)?;
        let mut fields = gst::Structure::builder("audio/x-raw")
            .field("format", name)
            .field("layout", "interleaved")
            .field("channels", self.channels as i32)
            .build();
        self.write(&mut fields);
        Some(fields.into())
    }
}

impl Origin {
    pub fn write(&self, fields: &mut gst::StructureRef) {
        fields.set_if_some("halved", self.real_length.map(|_| true));
        fields.set_if_some("real-length", self.real_length.map(|length| length as i32));
        self.sound.inspect(|sound| sound.write(fields));
        if let Some(Overlap { length, hop, taper, window_location, source }) = &self.overlap {
            fields.set("hop", *hop as i32);
            fields.set("window-length", *length as i32);
            fields.set("window", nick(*taper));
            fields.set_if_some("window-location", window_location.as_ref());
            fields.set("source-format", source.to_string());
        }
    }

    pub fn read(input: &Format) -> Result<Self> {
        let fields = input.caps.as_ref().and_then(|caps| caps.structure(0));
        let Some((fields, bins)) = fields.zip(input.shape.last()) else {
            return Ok(Self::default());
        };
        let number =
            |name: &str| Some(fields.get::<i32>(name).ok().filter(|number| *number > 0)? as usize);
        let is_halved = fields.get("halved") == Ok(true);
        let real_length = is_halved.then(|| number("real-length").unwrap_or((2 * bins - 2).max(1)));
        let sound = match (number("rate"), &input.shape[..]) {
            (Some(rate), &[channels @ ..=MAX_CHANNELS, _]) if is_halved => Some(Sound {
                rate: rate as u32,
                channels,
                channel_mask: fields.get("channel-mask").ok(),
            }),
            _ => None,
        };
        let overlap = || {
            let taper =
                glib::Value::deserialize(fields.get("window").ok()?, Taper::static_type()).ok()?;
            let overlap = Overlap {
                length: number("window-length")?,
                hop: number("hop")?,
                taper: taper.get().ok()?,
                window_location: fields.get("window-location").ok(),
                source: ArrayType::named(fields.get("source-format").ok()?)?,
            };
            let is_known = sound.map_or(input.shape.len() == 1, |sound| {
                sound.caps(overlap.source.sample_type).is_some()
            });
            (is_known && overlap.length <= real_length.unwrap_or(*bins)).then_some(overlap)
        };
        let damaged = || {
            Failure::settings(format!(
                "The caps \"{fields}\" have a hop, but do not describe its windows. Give those that the forward transform made"
            ))
        };
        let overlap = fields.has_field("hop").then(|| overlap().ok_or_else(damaged)).transpose()?;
        Ok(Self { real_length, sound, overlap })
    }
}
