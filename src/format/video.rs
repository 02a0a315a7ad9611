//! `video/x-raw`.

use gst_video::VideoInfo;

use super::packing;
use crate::layout::{Component, PlaneShape, VideoLayout};

const BT601: (f64, f64) = (0.299, 0.114);

/// With whether the samples are big-endian.
pub fn layout(info: VideoInfo) -> Option<(VideoLayout, VideoInfo, bool)> {
    let packing = packing::ALL.iter().find(|packing| packing.info.format() == info.format())?;
    let (format, colorimetry) = (&packing.info, info.colorimetry());
    let (blacks, ranges) = format.range_offsets(colorimetry.range());
    let component = |index: usize| Component {
        plane: format.plane()[index] as usize,
        offset: packing.offsets[index],
        pixel_bytes: format.pixel_stride()[index] as usize,
        first_row: 0,
        row_step: 1,
        width: format.scale_width(index as u8, info.width()) as usize,
        height: format.scale_height(index as u8, info.height()) as usize,
        step: [1 << format.w_sub()[index], 1 << format.h_sub()[index]],
        is_chroma: format.is_yuv() && (1..3).contains(&index),
        black: blacks[index].into(),
        range: ranges[index].into(),
    };
    let mut components: Vec<_> = (0..packing.offsets.len()).map(component).collect();
    let plane = |plane: usize| {
        let inside = || components.iter().filter(move |component| component.plane == plane);
        PlaneShape {
            row_bytes: inside().map(|c| c.width * c.pixel_bytes).max().unwrap_or(0),
            rows: inside().map(|component| component.height).max().unwrap_or(0),
        }
    };
    let layout = VideoLayout {
        width: info.width() as usize,
        height: info.height() as usize,
        sample_type: packing.sample_type,
        shift: packing.shift,
        maximum: (1 << format.depth()[0]) - 1,
        planes: (0..format.n_planes() as usize).map(plane).collect(),
        luma_weights: (!format.is_rgb()).then(|| colorimetry.matrix().kr_kb().unwrap_or(BT601)),
        alpha: if components.len() == 4 { components.pop() } else { None },
        components,
    };
    Some((layout, info, packing.is_big_endian))
}
