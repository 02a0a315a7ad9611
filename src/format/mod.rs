//! What the buffers of a stream hold, as its caps say.

pub(crate) mod bayer;
pub(crate) mod caps;
mod depth;
pub(crate) mod packing;
mod video;

use gst_video::{VideoInfo, VideoInterlaceMode};

use crate::failure::{Failure, Result};
use crate::layout::{ArrayType, Layout, Plane, PlaneShape, VideoLayout, packed_bytes};

#[derive(Clone, Debug, PartialEq)]
pub struct Format {
    pub layout: Layout,
    /// `None` for a stream that has sent none.
    pub caps: Option<gst::Caps>,
    /// Where a frame's planes lie unless its buffer says otherwise. A mosaic is described as grey.
    pub video: Option<VideoInfo>,
    /// Operations never see this: the session turns such samples round on their way in and out.
    pub is_big_endian: bool,
    /// Of audio, for each channel.
    pub rate: Option<u32>,
    /// Of the arrays that a stream of bytes consists of, in C order, if its caps say.
    pub shape: Vec<usize>,
}

impl Format {
    pub fn untyped(array_type: ArrayType) -> Self {
        let layout =
            Layout::Array { sample_type: array_type.sample_type, channels: array_type.parts() };
        Self { layout, caps: None, video: None, is_big_endian: false, rate: None, shape: vec![] }
    }

    /// `caps` are fixed and fit the pad templates. Bytes are read as `untyped`, unless the caps
    /// give their type.
    pub fn from_caps(caps: &gst::Caps, untyped: impl Into<ArrayType>) -> Option<Self> {
        let structure = caps.structure(0)?;
        let format = match structure.name().as_str() {
            "video/x-raw" => Self::of_video(video::layout(VideoInfo::from_caps(caps).ok()?)?),
            "video/x-bayer" => Self::of_video(bayer::layout(structure)?),
            "audio/x-raw" => {
                let name = structure.get::<&str>("format").ok()?;
                let (_, sample_type) = caps::AUDIO.into_iter().find(|format| format.0 == name)?;
                let channels = structure.get::<i32>("channels").ok()? as usize;
                Self {
                    layout: Layout::Array { sample_type, channels },
                    rate: Some(structure.get::<i32>("rate").ok()? as u32),
                    ..Self::untyped(sample_type.into())
                }
            }
            _ => {
                let named = structure.get("sample-format").ok();
                let sides = structure.get::<gst::Array>("shape").unwrap_or_default();
                let shape =
                    sides.iter().map(|side| side.get::<i32>().ok().filter(|side| *side > 0));
                let shape: Vec<_> =
                    shape.map(|side| Some(side? as usize)).collect::<Option<_>>()?;
                shape.iter().try_fold(1_u32, |all, side| all.checked_mul(*side as u32))?;
                Self {
                    shape,
                    ..Self::untyped(named.map_or(Some(untyped.into()), ArrayType::named)?)
                }
            }
        };
        Some(Self { caps: Some(caps.clone()), ..format })
    }

    fn of_video((layout, info, is_big_endian): (VideoLayout, VideoInfo, bool)) -> Self {
        let layout = Layout::Video(layout);
        Self { layout, caps: None, video: Some(info), is_big_endian, rate: None, shape: vec![] }
    }

    /// Whether it is neither video nor audio.
    pub fn is_bytes(&self) -> bool {
        self.video.is_none() && self.rate.is_none()
    }

    /// Whether samples of the two can be paired one to one.
    pub fn has_samples_like(&self, other: &Self) -> bool {
        (&self.layout, self.rate) == (&other.layout, other.rate)
    }

    pub fn array_type(&self) -> ArrayType {
        let is_complex =
            self.is_bytes() && matches!(self.layout, Layout::Array { channels: 2, .. });
        ArrayType { sample_type: self.layout.sample_type(), is_complex }
    }

    /// Where frames come at no set rate, 25 a second is assumed, as by GStreamer's decoders.
    pub fn frame_time(&self) -> gst::ClockTime {
        self.stated_frame_time().unwrap_or(gst::ClockTime::from_mseconds(40))
    }

    pub fn stated_frame_time(&self) -> Option<gst::ClockTime> {
        let rate = self.video.as_ref().map(VideoInfo::fps).filter(|rate| rate.numer() > 0)?;
        let nanoseconds = *gst::ClockTime::SECOND * rate.denom() as u64;
        Some(gst::ClockTime::from_nseconds(nanoseconds.div_ceil(rate.numer() as u64)))
    }

    /// How long that many samples of each channel last, if it is audio.
    pub fn time_of(&self, samples: usize) -> Option<gst::ClockTime> {
        use gst::prelude::MulDiv;
        gst::ClockTime::SECOND.mul_div_round(samples as u64, self.rate?.into())
    }

    pub fn is_interlaced(&self, buffer: &gst::BufferRef) -> bool {
        use gst_video::prelude::*;
        match self.video.as_ref().map(VideoInfo::interlace_mode) {
            Some(VideoInterlaceMode::Interleaved) => true,
            Some(VideoInterlaceMode::Mixed) => {
                buffer.video_flags().contains(gst_video::VideoBufferFlags::INTERLACED)
            }
            _ => false,
        }
    }

    pub fn mixes_interlacing(&self) -> bool {
        self.video.as_ref().is_some_and(|info| info.interlace_mode() == VideoInterlaceMode::Mixed)
    }

    /// The size of a buffer for planes of `shapes`, with GStreamer's row padding.
    pub fn buffer_bytes(&self, shapes: &[PlaneShape]) -> usize {
        self.video.as_ref().map_or_else(|| packed_bytes(shapes), VideoInfo::size)
    }

    /// Where the planes start in `buffer`, by its `GstVideoMeta` or else by the caps.
    pub(crate) fn plane_offsets(&self, buffer: &gst::BufferRef) -> Result<Vec<Plane<usize>>> {
        let (Layout::Video(layout), Some(info)) = (&self.layout, &self.video) else {
            return Ok(vec![Plane { data: 0, stride: self.layout.sample_type().bytes() }]);
        };
        let meta = buffer.meta::<gst_video::VideoMeta>();
        let (offsets, strides) = match &meta {
            None if layout.is_mosaic() => {
                return Ok(vec![Plane { data: 0, stride: bayer::stride(layout, buffer.size()) }]);
            }
            None => (info.offset(), info.stride()),
            // A meta has no name for a Bayer format.
            Some(meta)
                if (meta.format() == info.format() || layout.is_mosaic())
                    && meta.n_planes() == info.n_planes()
                    && meta.width() >= info.width()
                    && meta.height() >= info.height() =>
            {
                (meta.offset(), meta.stride())
            }
            Some(meta) => {
                return Err(Failure::bad_buffer(format!(
                    "The buffer's GstVideoMeta says {} {}x{} but the caps say {} {}x{}. Send new caps when the format changes",
                    meta.format(),
                    meta.width(),
                    meta.height(),
                    info.format(),
                    info.width(),
                    info.height()
                )));
            }
        };
        // A negative stride becomes one too small for any row.
        let plane = |(offset, stride): (&usize, &i32)| Plane {
            data: *offset,
            stride: (*stride).max(0) as usize,
        };
        Ok(offsets.iter().zip(strides).map(plane).collect())
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.caps {
            Some(caps) if !self.is_bytes() => caps.fmt(f),
            _ if self.shape.is_empty() => write!(f, "an array of {}", self.array_type()),
            _ => write!(f, "arrays of {} in the shape {:?}", self.array_type(), self.shape),
        }
    }
}
