//! A picture or a raw frame, as one frame of a stream's own format.

use std::fmt::Display;

use super::{NamedFile, Picture, luma};
use crate::Failure;
use crate::format::Format;
use crate::layout::{PackedPlanes, Plane, VideoLayout, packed_bytes, swap_bytes};

pub fn from_file(
    file: &NamedFile,
    format: &Format,
    layout: &VideoLayout,
) -> Result<PackedPlanes, Failure> {
    let check_size = |[width, height]: [usize; 2]| {
        if [width, height] == [layout.width, layout.height] {
            return Ok(());
        }
        Err(file.problem(format_args!(
            "is {width}x{height} but the video is {}x{}. Scale one of them",
            layout.width, layout.height
        )))
    };
    if let Some(picture) = file.try_picture(&check_size)? {
        let white = picture.white_for(layout).map_err(|peak| {
            file.problem(format_args!(
                "holds levels up to {peak}, but the video's go up to {}. Scale them to that",
                layout.maximum
            ))
        })?;
        return Ok(from_picture(&picture, white, layout));
    }
    let name = format!("{file} is not a PNG, JPEG, TIFF, BMP, PGM or .npy picture, and");
    from_buffer(&name, &gst::Buffer::from_slice(file.read_raw()?), format, layout)
}

/// With GStreamer's row padding or a `GstVideoMeta`, or with no padding, as FFmpeg and NumPy write one.
pub fn from_buffer(
    name: &dyn Display,
    buffer: &gst::BufferRef,
    format: &Format,
    layout: &VideoLayout,
) -> Result<PackedPlanes, Failure> {
    let unusable = |why: &str| {
        Failure::settings(format!("{name} is not one frame of the negotiated format. {why}"))
    };
    let (shapes, padded) = (&layout.planes, format.buffer_bytes(&layout.planes));
    let offsets = if buffer.size() == padded || buffer.meta::<gst_video::VideoMeta>().is_some() {
        format.plane_offsets(buffer).map_err(|failure| unusable(failure.message()))?
    } else if buffer.size() == packed_bytes(shapes) {
        let place = |plane: usize| Plane {
            data: packed_bytes(&shapes[..plane]),
            stride: shapes[plane].row_bytes,
        };
        (0..shapes.len()).map(place).collect()
    } else {
        return Err(unusable(&format!("It has {} bytes, and a frame has {padded}", buffer.size())));
    };

    let bytes = buffer.map_readable().map_err(|_| unusable("It cannot be mapped"))?;
    let mut frame = PackedPlanes::zeroed(shapes);
    for (plane, (shape, offset)) in shapes.iter().zip(offsets).enumerate() {
        let data = bytes.get(offset.data..).and_then(|rest| rest.get(..shape.span(offset.stride)));
        let data = data
            .filter(|_| offset.stride >= shape.row_bytes)
            .ok_or_else(|| unusable("It is too short for its GstVideoMeta"))?;
        for (y, row) in data.chunks(offset.stride).enumerate() {
            frame.row_mut(plane, y).copy_from_slice(&row[..shape.row_bytes]);
        }
    }
    if format.is_big_endian {
        swap_bytes(frame.bytes_mut());
    }
    Ok(frame)
}

/// GStreamer's converter rounds its matrix to 8 bits, which would spoil a 16-bit dark frame.
fn from_picture(picture: &Picture, white: f64, layout: &VideoLayout) -> PackedPlanes {
    // From 0 to white, or for chroma from half of that below zero to half above.
    let signal = |component: usize, pixel: [f32; 4]| match (layout.luma_weights, component) {
        (None, 3) => pixel[1].into(),
        (None, _) => pixel[component].into(),
        (Some(weights), 0) => luma(pixel, weights),
        (Some(weights), 1) => {
            (f64::from(pixel[2]) - luma(pixel, weights)) / (2.0 - 2.0 * weights.1)
        }
        (Some(weights), _) => {
            (f64::from(pixel[0]) - luma(pixel, weights)) / (2.0 - 2.0 * weights.0)
        }
    };
    let sample_bytes = layout.sample_type.bytes();
    let mut frame = PackedPlanes::zeroed(&layout.planes);
    for (index, component) in layout.components.iter().enumerate() {
        // A chroma sample is the mean of its pixels, but a Bayer site is one of them.
        let site = [component.offset / sample_bytes, component.first_row];
        let covered = |at: usize, axis: usize| {
            let first = at * component.step[axis];
            match layout.is_mosaic() {
                true => first + site[axis]..first + site[axis] + 1,
                false => first..picture.size[axis].min(first + component.step[axis]),
            }
        };
        for y in 0..component.height {
            let row = &mut frame
                .row_mut(component.plane, component.first_row + y * component.row_step)
                [component.offset..];
            for (x, sample) in
                row.chunks_mut(component.pixel_bytes).take(component.width).enumerate()
            {
                let (columns, rows) = (covered(x, 0), covered(y, 1));
                let count = (columns.len() * rows.len()) as f64;
                let pixels =
                    rows.flat_map(|y| &picture.pixels[y * layout.width..][columns.clone()]);
                let mean = pixels.map(|pixel| signal(index, *pixel)).sum::<f64>() / count;
                let level = (component.black + component.range * mean / white)
                    .round()
                    .min(layout.maximum.into()) as u16;
                sample[..sample_bytes]
                    .copy_from_slice(&(level << layout.shift).to_le_bytes()[..sample_bytes]);
            }
        }
    }
    frame
}
