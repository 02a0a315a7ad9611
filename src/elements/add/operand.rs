//! Reads `cudaadd`'s second array into the negotiated layout.

use std::fmt::Display;
use std::path::Path;

use image::Rgba32FImage;

use crate::addition::Operand;
use crate::cuda::Planes;
use crate::elements::base::{Failure, Format, Mapped};
use crate::elements::files::{NamedFile, luma};
use crate::frame::{Layout, MAX_PLANE_BYTES, Plane, SampleType, VideoLayout, packed_bytes};

pub fn from_file(path: &Path, format: &Format) -> Result<Operand, Failure> {
    let file = NamedFile::find("operand-location", path)?;
    let Layout::Video(layout) = &format.layout else {
        check_array(&file, file.bytes as usize, format.layout.sample_type())?;
        return array(&file, file.read()?, format.layout.sample_type());
    };
    match file.open_picture() {
        Ok(picture) if picture.size() == [layout.width, layout.height] => {
            Ok(from_picture(&picture.decode()?, layout))
        }
        Ok(picture) => {
            let [width, height] = picture.size();
            Err(file.problem(format_args!(
                "is {width}x{height} but the video is {}x{}. Scale one of them",
                layout.width, layout.height
            )))
        }
        Err(_) if raw_sizes(format, layout).contains(&(file.bytes as usize)) => {
            frame(&file, &gst::Buffer::from_slice(file.read()?), format, layout)
        }
        Err(failure) => Err(Failure::settings(format!(
            "{}. Nor is it one raw frame: it has {} bytes, and a frame has {}",
            failure.message().trim_end_matches('.'),
            file.bytes,
            raw_sizes(format, layout)[0]
        ))),
    }
}

pub fn from_buffer(buffer: &gst::BufferRef, format: &Format) -> Result<Operand, Failure> {
    const NAME: &str = "The operand buffer";
    match &format.layout {
        Layout::Video(layout) => frame(&NAME, buffer, format, layout),
        Layout::Array { sample_type, .. } => {
            let bytes = buffer
                .map_readable()
                .map_err(|_| Failure::settings(format!("{NAME} cannot be mapped")))?;
            array(&NAME, bytes.to_vec(), *sample_type)
        }
    }
}

fn check_array(name: &dyn Display, bytes: usize, sample_type: SampleType) -> Result<(), Failure> {
    if bytes == 0 || bytes > MAX_PLANE_BYTES || !bytes.is_multiple_of(sample_type.bytes()) {
        return Err(Failure::settings(format!(
            "{name} has {bytes} bytes, which is not one or more whole {} samples under 2 GiB. Check that it is not truncated, and sample-format or the caps",
            sample_type.name()
        )));
    }
    Ok(())
}

fn array(name: &dyn Display, bytes: Vec<u8>, sample_type: SampleType) -> Result<Operand, Failure> {
    check_array(name, bytes.len(), sample_type)?;
    Ok(Operand { bytes, planes: vec![Plane { data: 0, stride: sample_type.bytes() }] })
}

/// As GStreamer pads a frame, and with no padding, as FFmpeg and NumPy write one.
fn raw_sizes(format: &Format, layout: &VideoLayout) -> [usize; 2] {
    let packed = packed_bytes(&layout.planes);
    [format.video.as_ref().map_or(packed, gst_video::VideoInfo::size), packed]
}

fn frame(
    name: &dyn Display,
    buffer: &gst::BufferRef,
    format: &Format,
    layout: &VideoLayout,
) -> Result<Operand, Failure> {
    let unusable = |why: &str| {
        Failure::settings(format!("{name} is not one frame of the negotiated format. {why}"))
    };
    let mut operand = Operand::zeroed(&layout.planes);
    let mut fill = |plane: usize, data: &[u8], stride: usize| {
        let shape = layout.planes[plane];
        for (y, row) in data.chunks(stride).take(shape.rows).enumerate() {
            operand.row_mut(plane, y)[..shape.row_bytes].copy_from_slice(&row[..shape.row_bytes]);
        }
    };

    let [padded, packed] = raw_sizes(format, layout);
    if buffer.size() == padded || buffer.meta::<gst_video::VideoMeta>().is_some() {
        let mapped = Mapped::readable(buffer, format, &layout.planes, false)
            .map_err(|failure| unusable(failure.message()))?;
        if let Planes::Host { planes, .. } = mapped.planes() {
            planes
                .iter()
                .enumerate()
                .for_each(|(index, plane)| fill(index, plane.data, plane.stride));
        }
    } else if buffer.size() == packed {
        let bytes = buffer.map_readable().map_err(|_| unusable("It cannot be mapped"))?;
        let mut rest = bytes.as_slice();
        for (index, shape) in layout.planes.iter().enumerate() {
            fill(index, rest, shape.row_bytes);
            rest = &rest[shape.bytes()..];
        }
    } else {
        return Err(unusable(&format!("It has {} bytes, and a frame has {padded}", buffer.size())));
    }
    Ok(operand)
}

/// GStreamer's converter rounds its matrix to 8 bits, which would spoil a 16-bit dark frame.
fn from_picture(picture: &Rgba32FImage, layout: &VideoLayout) -> Operand {
    // From 0 to 1, or for chroma from -0.5 to 0.5.
    let signal = |component: usize, pixel: [f32; 4]| match (layout.luma_weights, component) {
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
    let mut operand = Operand::zeroed(&layout.planes);
    for (index, component) in layout.components.iter().enumerate() {
        let covered = |at: usize, axis: usize, side: usize| {
            at * component.step[axis]..side.min((at + 1) * component.step[axis])
        };
        for y in 0..component.height {
            let row = &mut operand.row_mut(component.plane, y)[component.offset..];
            for (x, sample) in
                row.chunks_mut(component.pixel_bytes).take(component.width).enumerate()
            {
                let (columns, rows) = (covered(x, 0, layout.width), covered(y, 1, layout.height));
                let count = (columns.len() * rows.len()) as f64;
                let pixels = rows.flat_map(|y| {
                    columns.clone().map(move |x| picture.get_pixel(x as u32, y as u32).0)
                });
                let mean = pixels.map(|pixel| signal(index, pixel)).sum::<f64>() / count;
                let level = (component.black + component.range * mean)
                    .round()
                    .min(layout.maximum.into()) as u16;
                sample[..sample_bytes]
                    .copy_from_slice(&(level << layout.shift).to_le_bytes()[..sample_bytes]);
            }
        }
    }
    operand
}
