//! The caps that the elements take, and what they mean.

use gst_video::{VideoFormat, VideoInfo, VideoInterlaceMode};

use super::cuda_memory::{self, CAPS_FEATURE};
use crate::frame::{
    Component, Layout, MAX_CHANNELS, MAX_SIDE, PlaneShape, SampleType, VideoLayout,
};

/// In order of preference.
const VIDEO_FORMATS: [VideoFormat; 20] = {
    use VideoFormat::*;
    [
        Nv12, I420, Nv21, Yv12, Y42b, Y444, Yuy2, Uyvy, P01010le, I42010le, Rgba, Bgra, Argb, Abgr,
        Rgbx, Bgrx, Rgb, Bgr, Gray8, Gray16Le,
    ]
};
const AUDIO_FORMATS: [(&str, SampleType); 3] =
    [("F32LE", SampleType::F32), ("S32LE", SampleType::S32), ("S16LE", SampleType::S16)];

#[derive(Clone, Copy, PartialEq)]
pub enum Accepts {
    Video,
    VideoAndArrays,
}

pub fn video_caps(with_rgb: bool, with_cuda_memory: bool) -> gst::Caps {
    let builder = |with_grey: bool| {
        let formats = VIDEO_FORMATS.into_iter().filter(move |format| {
            let info = gst_video::VideoFormatInfo::from_format(*format);
            (with_rgb || !info.is_rgb()) && (with_grey || !info.is_gray())
        });
        let sides = 1..=MAX_SIDE as i32;
        gst_video::VideoCapsBuilder::new()
            .format_list(formats)
            .width_range(sides.clone())
            .height_range(sides)
    };
    let mut caps = gst::Caps::new_empty();
    if with_cuda_memory {
        // GStreamer's CUDA memory has no grey formats.
        caps.merge(builder(false).features([CAPS_FEATURE]).build());
    }
    caps.merge(builder(true).build());
    caps
}

pub fn array_caps() -> gst::Caps {
    let mut caps = gst::Caps::builder("audio/x-raw")
        .field("format", gst::List::new(AUDIO_FORMATS.map(|(name, _)| name)))
        .field("layout", "interleaved")
        .field("rate", gst::IntRange::new(1, i32::MAX))
        .field("channels", gst::IntRange::new(1, MAX_CHANNELS as i32))
        .build();
    caps.merge(gst::Caps::new_empty_simple("application/octet-stream"));
    caps
}

pub fn pad_templates(accepts: Accepts) -> Vec<gst::PadTemplate> {
    let mut caps = video_caps(true, cuda_memory::is_installed());
    if accepts == Accepts::VideoAndArrays {
        caps.merge(array_caps());
    }
    let template =
        |(name, direction)| gst::PadTemplate::new(name, direction, gst::PadPresence::Always, &caps);
    let pads = [("sink", gst::PadDirection::Sink), ("src", gst::PadDirection::Src)];
    pads.map(|pad| template(pad).expect("the caps are valid")).into()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Format {
    pub layout: Layout,
    pub video: Option<VideoInfo>,
    /// Samples a second, of all audio channels together.
    pub audio_rate: Option<u64>,
    pub is_cuda_memory: bool,
}

impl Format {
    pub fn untyped(sample_type: SampleType) -> Self {
        Self {
            layout: Layout::Array { sample_type, channels: 1 },
            video: None,
            audio_rate: None,
            is_cuda_memory: false,
        }
    }

    /// `caps` are fixed and fit the pad templates.
    pub fn from_caps(caps: &gst::Caps, untyped: SampleType) -> Option<Self> {
        let structure = caps.structure(0)?;
        match structure.name().as_str() {
            "video/x-raw" => {
                let info = VideoInfo::from_caps(caps).ok()?;
                Some(Self {
                    layout: Layout::Video(video_layout(&info)),
                    video: Some(info),
                    audio_rate: None,
                    is_cuda_memory: caps.features(0)?.contains(CAPS_FEATURE),
                })
            }
            "audio/x-raw" => {
                let name = structure.get::<&str>("format").ok()?;
                let (_, sample_type) = AUDIO_FORMATS.into_iter().find(|format| format.0 == name)?;
                let channels = structure.get::<i32>("channels").ok()? as usize;
                let rate = structure.get::<i32>("rate").ok()? as u64;
                Some(Self {
                    layout: Layout::Array { sample_type, channels },
                    audio_rate: Some(rate * channels as u64),
                    ..Self::untyped(sample_type)
                })
            }
            _ => Some(Self::untyped(untyped)),
        }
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
}

/// Everything that the back ends know of a format comes from GStreamer's description of it.
pub fn video_layout(info: &VideoInfo) -> VideoLayout {
    let format = info.format_info();
    let colorimetry = info.colorimetry();
    let (blacks, ranges) = format.range_offsets(colorimetry.range());
    let sample_type = if format.depth()[0] > 8 { SampleType::U16 } else { SampleType::U8 };
    let component = |index: usize| Component {
        plane: format.plane()[index] as usize,
        // GStreamer gives the offset of V in P010 as 1, meaning one sample.
        offset: (format.poffset()[index] as usize).next_multiple_of(sample_type.bytes()),
        pixel_bytes: format.pixel_stride()[index] as usize,
        width: format.scale_width(index as u8, info.width()) as usize,
        height: format.scale_height(index as u8, info.height()) as usize,
        step: [1 << format.w_sub()[index], 1 << format.h_sub()[index]],
        is_chroma: format.is_yuv() && index > 0,
        black: blacks[index].into(),
        range: ranges[index].into(),
    };
    // A fourth component is alpha.
    let components: Vec<_> = (0..format.n_components().min(3) as usize).map(component).collect();
    let plane = |plane: usize| {
        let inside = || components.iter().filter(move |component| component.plane == plane);
        PlaneShape {
            row_bytes: inside()
                .map(|component| component.width * component.pixel_bytes)
                .max()
                .unwrap_or(0),
            rows: inside().map(|component| component.height).max().unwrap_or(0),
        }
    };
    const BT601: (f64, f64) = (0.299, 0.114);
    VideoLayout {
        width: info.width() as usize,
        height: info.height() as usize,
        sample_type,
        shift: format.shift()[0],
        maximum: (1 << format.depth()[0]) - 1,
        planes: (0..format.n_planes() as usize).map(plane).collect(),
        luma_weights: (!format.is_rgb()).then(|| colorimetry.matrix().kr_kb().unwrap_or(BT601)),
        components,
    }
}
