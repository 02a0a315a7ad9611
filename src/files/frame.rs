//! A picture or a raw frame, as one frame of a stream's own format.

use std::fmt::Display;

use super::picture::LARGEST_FRACTION;
use super::{NamedFile, Picture, luma};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::headroom;
use crate::layout::{Component, PackedPlanes, Plane, VideoLayout, packed_bytes, swap_bytes};

/// For each component, its samples row by row, counted from black.
pub type Levels = Vec<Vec<f32>>;

/// With the pedestal: the levels that were added to its intensity, so that none is negative.
pub fn from_file(
    file: &NamedFile,
    format: &Format,
    layout: &VideoLayout,
) -> Result<(PackedPlanes, f64)> {
    let Some(picture) = picture_for(file, layout)? else {
        return Ok((from_raw_file(file, format, layout)?, 0.0));
    };
    let white = picture.white_for(layout).map_err(|problem| file.problem(problem))?;
    let levels = picture_levels(&picture, white, layout);
    let intensities =
        levels[layout.intensity()].iter().flatten().map(|level| f64::from(*level).round());
    let (lowest, highest) =
        intensities.fold((0.0, 0.0), |(low, high), level| (level.min(low), level.max(high)));
    let black = layout.components[0].black;
    let pedestal = (-lowest - black).max(0.0);
    if black + pedestal + highest > layout.maximum.into() {
        return Err(file.problem(format_args!(
            "holds levels from {lowest} to {highest}, which is more than the video's {} can. Scale them down, and weight up",
            layout.maximum
        )));
    }
    Ok((stored(&levels, pedestal, layout), pedestal))
}

/// The form that a flat field or its dark frame was saved in.
#[derive(Clone, Copy, PartialEq)]
pub enum Saved {
    AsLevels,
    /// Floats as shares of white, or of the picture's own peak.
    AsShares,
    /// Floats that were divided by their own mean.
    AroundOne,
}

/// Not rounded, since it may be the mean of many frames. Only a flat's own scale does not matter.
pub fn calibration(
    file: &NamedFile,
    format: &Format,
    layout: &VideoLayout,
    is_flat: bool,
) -> Result<(Levels, Saved)> {
    let Some(picture) = picture_for(file, layout)? else {
        return Ok((levels(&from_raw_file(file, format, layout)?, layout), Saved::AsLevels));
    };
    if is_flat && picture.has_floats_under(LARGEST_FRACTION) {
        let saved = if picture.has_floats_under(0.9) { Saved::AsShares } else { Saved::AroundOne };
        return Ok((picture_levels(&picture, 1.0, layout), saved));
    }
    let white = picture.white_for(layout).map_err(|problem| file.problem(problem))?;
    Ok((picture_levels(&picture, white, layout), Saved::AsLevels))
}

fn picture_for(file: &NamedFile, layout: &VideoLayout) -> Result<Option<Picture>> {
    // For the pixels as floats, the levels that are made from them, and the frame.
    let room =
        || headroom::require(layout.width * layout.height * 16 + 6 * packed_bytes(&layout.planes));
    let picture = file.try_picture(&|[width, height]: [usize; 2]| {
        if [width, height] == [layout.width, layout.height] {
            return Ok(());
        }
        Err(file.problem(format_args!(
            "is {width}x{height} but the video is {}x{}. Scale one of them",
            layout.width, layout.height
        )))
    })?;
    room().map(|()| picture)
}

fn from_raw_file(file: &NamedFile, format: &Format, layout: &VideoLayout) -> Result<PackedPlanes> {
    let name = format!("{file} is not a PNG, JPEG, TIFF, BMP, PGM, FITS or .npy picture, and");
    from_buffer(&name, &gst::Buffer::from_slice(file.read_raw()?), format, layout)
}

/// With GStreamer's row padding or a `GstVideoMeta`, or with no padding, as FFmpeg and NumPy write one.
pub fn from_buffer(
    name: &dyn Display,
    buffer: &gst::BufferRef,
    format: &Format,
    layout: &VideoLayout,
) -> Result<PackedPlanes> {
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
fn picture_levels(picture: &Picture, white: f64, layout: &VideoLayout) -> Levels {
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
    let pixels: Vec<_> = picture.pixels().collect();
    let levels = |(index, component): (usize, &Component)| {
        // A chroma sample is the mean of its pixels, but a Bayer site is one of them.
        let site = [component.offset / layout.sample_type.bytes(), component.first_row];
        let covered = |at: usize, axis: usize| {
            let first = at * component.step[axis];
            match layout.is_mosaic() {
                true => first + site[axis]..first + site[axis] + 1,
                false => first..picture.size[axis].min(first + component.step[axis]),
            }
        };
        let level = |at: usize| {
            let (columns, rows) =
                (covered(at % component.width, 0), covered(at / component.width, 1));
            let count = (columns.len() * rows.len()) as f64;
            let pixels = rows.flat_map(|y| &pixels[y * layout.width..][columns.clone()]);
            let mean = pixels.map(|pixel| signal(index, *pixel)).sum::<f64>() / count;
            (component.range * mean / white) as f32
        };
        (0..component.width * component.height).map(level).collect()
    };
    layout.components.iter().enumerate().map(levels).collect()
}

fn stored(levels: &Levels, pedestal: f64, layout: &VideoLayout) -> PackedPlanes {
    let (sample_bytes, mut frame) =
        (layout.sample_type.bytes(), PackedPlanes::zeroed(&layout.planes));
    for (component, levels) in layout.components.iter().zip(levels) {
        let zero = component.black + if component.is_chroma { 0.0 } else { pedestal };
        for (y, levels) in levels.chunks(component.width).enumerate() {
            let row = frame.row_mut(component.plane, component.first_row + y * component.row_step);
            for (sample, level) in
                row[component.offset..].chunks_mut(component.pixel_bytes).zip(levels)
            {
                let level = (zero + f64::from(*level)).round().min(layout.maximum.into()) as u16;
                sample[..sample_bytes]
                    .copy_from_slice(&(level << layout.shift).to_le_bytes()[..sample_bytes]);
            }
        }
    }
    frame
}

pub fn levels(frame: &PackedPlanes, layout: &VideoLayout) -> Levels {
    let levels = |component: &Component| {
        let rows = (0..component.height)
            .map(|y| frame.row(component.plane, component.first_row + y * component.row_step));
        let samples = rows.flat_map(|row| {
            row[component.offset..].chunks(component.pixel_bytes).take(component.width)
        });
        let high = |bytes: &[u8]| if layout.sample_type.bytes() == 2 { bytes[1] } else { 0 };
        let words = samples.map(|bytes| u16::from_le_bytes([bytes[0], high(bytes)]));
        words.map(|word| f32::from(word >> layout.shift) - component.black as f32).collect()
    };
    layout.components.iter().map(levels).collect()
}
