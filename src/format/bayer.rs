//! `video/x-bayer`: a sensor's mosaic, in which each of the four sites is a component.

use gst_video::{VideoFormat, VideoInfo};

use crate::layout::{Component, PlaneShape, SampleType, VideoLayout};

/// As `rggb` for 8 bits, or `rggb12le`.
pub fn names() -> impl Iterator<Item = String> {
    let deep = [10, 12, 14, 16]
        .into_iter()
        .flat_map(|bits| ["le", "be"].map(|end| format!("{bits}{end}")));
    std::iter::once(String::new())
        .chain(deep)
        .flat_map(|depth| ["bggr", "gbrg", "grbg", "rggb"].map(|sites| format!("{sites}{depth}")))
}

/// With whether the samples are big-endian.
pub fn layout(caps: &gst::StructureRef) -> Option<(VideoLayout, VideoInfo, bool)> {
    let (sites, depth) = caps.get::<&str>("format").ok()?.split_at_checked(4)?;
    let bits: u32 = depth.get(..2).map_or(Some(8), |bits| bits.parse().ok())?;
    let width = caps.get::<i32>("width").ok()? as usize;
    let height = caps.get::<i32>("height").ok()? as usize;
    let (sample_type, grey) = match bits {
        8 => (SampleType::U8, VideoFormat::Gray8),
        _ => (SampleType::U16, VideoFormat::Gray16Le),
    };
    let maximum = (1 << bits) - 1;
    let component = |site: usize| Component {
        plane: 0,
        offset: site % 2 * sample_type.bytes(),
        pixel_bytes: 2 * sample_type.bytes(),
        first_row: site / 2,
        row_step: 2,
        width: (width - site % 2).div_ceil(2),
        height: (height - site / 2).div_ceil(2),
        step: [2, 2],
        is_chroma: false,
        black: 0.0,
        range: f64::from(maximum),
    };
    let (red, blue) = (sites.find('r')?, sites.find('b')?);
    let layout = VideoLayout {
        width,
        height,
        sample_type,
        shift: 0,
        maximum,
        planes: vec![PlaneShape { row_bytes: width * sample_type.bytes(), rows: height }],
        components: [red, red ^ 1, blue, blue ^ 1].map(component).into(),
        alpha: None,
        luma_weights: None,
    };
    let stride = padded_stride(&layout);
    let strides = [stride as i32];
    let info = VideoInfo::builder(grey, width as u32, height as u32)
        .fps(caps.get("framerate").unwrap_or(gst::Fraction::new(0, 1)))
        .stride(&strides)
        .size(stride * height);
    Some((layout, info.build().ok()?, depth.ends_with("be")))
}

/// As bayer2rgb and videotestsrc have it.
fn padded_stride(layout: &VideoLayout) -> usize {
    layout.width.next_multiple_of(4) * layout.sample_type.bytes()
}

/// Caps state no stride, and cameras and files pad rows in their own way or not at all. So a buffer
/// that divides evenly into rows is taken to.
pub fn stride(layout: &VideoLayout, buffer_bytes: usize) -> usize {
    let even = buffer_bytes / layout.height;
    let row_bytes = layout.planes[0].row_bytes;
    // More than a camera's alignment adds is several frames, not padding.
    let fits = buffer_bytes.is_multiple_of(layout.height)
        && (row_bytes..(2 * row_bytes).max(257)).contains(&even);
    if fits { even } else { padded_stride(layout) }
}
