//! From a frame's components to canvases of floats, and back.

use rayon::prelude::*;

use super::super::plan::Picture;
use super::map::Map;
use crate::kernels::denoise::MARGIN;
use crate::lanes::widest;
use crate::layout::{HostInput, HostOutput, SampleType, VideoLayout};
use crate::numeric::mirror;

/// Rows for one task.
const TASK_ROWS: usize = 16;

/// Runs `$work` with `$step` as a constant for the usual distances between samples, so that it vectorises.
macro_rules! with_known_step {
    ($step:ident, $work:expr) => {
        with_known_step!($step, $work, 1 2 3 4)
    };
    ($step:ident, $work:expr, $($known:literal)*) => {
        match $step {
            $($known => {
                let $step = $known;
                $work
            })*
            _ => $work,
        }
    };
}

#[inline(always)]
fn read_row(layout: &VideoLayout, step: usize, bytes: &[u8], levels: &mut [f32]) {
    let bytes = &bytes[..(levels.len() - 1) * step + layout.sample_type.bytes()];
    let (last, levels) = levels.split_last_mut().expect("a row has samples");
    let word = |pixel: &[u8]| f32::from(u16::from_le_bytes([pixel[0], pixel[1]]) >> layout.shift);
    let end = &bytes[levels.len() * step..];
    if layout.sample_type == SampleType::U8 {
        with_known_step!(
            step,
            for (level, pixel) in levels.iter_mut().zip(bytes.chunks_exact(step)) {
                *level = pixel[0].into();
            }
        );
        *last = end[0].into();
    } else {
        with_known_step!(
            step,
            for (level, pixel) in levels.iter_mut().zip(bytes.chunks_exact(step)) {
                *level = word(pixel);
            }
        );
        *last = word(end);
    }
}

#[inline(always)]
fn write_row(layout: &VideoLayout, step: usize, levels: &[f32], bytes: &mut [u8]) {
    let (maximum, shift) = (layout.maximum as f32, layout.shift);
    // At 2^23 a float's step is 1, so the sum's low bits are the rounded value.
    let round = |level: f32| (level.max(0.0).min(maximum) + 8_388_608.0).to_bits() as u16;
    let (last, levels) = levels.split_last().expect("a row has samples");
    let (bytes, end) = bytes.split_at_mut(levels.len() * step);
    if layout.sample_type == SampleType::U8 {
        with_known_step!(
            step,
            for (pixel, level) in bytes.chunks_exact_mut(step).zip(levels) {
                pixel[0] = round(*level) as u8;
            }
        );
        end[0] = round(*last) as u8;
    } else {
        with_known_step!(
            step,
            for (pixel, level) in bytes.chunks_exact_mut(step).zip(levels) {
                pixel[..2].copy_from_slice(&(round(*level) << shift).to_le_bytes());
            }
        );
        end[..2].copy_from_slice(&(round(*last) << shift).to_le_bytes());
    }
}

#[inline(always)]
fn add_scaled(sums: &mut [f32], weight: f32, values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += weight * value;
    }
}

pub fn load(layout: &VideoLayout, picture: &Picture, frame: &HostInput, channels: &mut [Map]) {
    let width = picture.canvas[0];
    for (channel, weights) in channels.iter_mut().zip(picture.mix.chunks(4)) {
        channel.fill_bands(
            TASK_ROWS,
            #[inline(always)]
            |top, band| {
                let mut levels = vec![0.0; width];
                for (y, row) in (top as usize..).zip(band.chunks_mut(width)) {
                    row.fill(0.0);
                    for (group, weight) in
                        picture.groups.iter().zip(weights).filter(|part| *part.1 != 0.0)
                    {
                        let component = &layout.components[group.components.start];
                        let plane = &frame[component.plane];
                        let (first, stride) = group.locate(component, plane.stride);
                        let inside = |at: usize, side| mirror(at as isize - MARGIN as isize, side);
                        let bytes = &plane.data[first + inside(y, group.height) * stride..];
                        let own = &mut levels[MARGIN..][..group.width];
                        read_row(layout, component.pixel_bytes, bytes, own);
                        for x in (0..MARGIN).chain(MARGIN + group.width..width) {
                            levels[x] = levels[MARGIN + inside(x, group.width)];
                        }
                        add_scaled(row, *weight, &levels);
                    }
                }
            },
        );
    }
}

pub fn halve(larger: &Map, halved: &mut Map) {
    let width = halved.width;
    halved.fill_bands(
        TASK_ROWS,
        #[inline(always)]
        |top, band| {
            for (y, row) in (top..).zip(band.chunks_mut(width)) {
                let [upper, lower] = [2 * y, 2 * y + 1].map(|y| larger.row(y).as_chunks::<2>().0);
                for ((mean, upper), lower) in row.iter_mut().zip(upper).zip(lower) {
                    *mean = 0.25 * ((upper[0] + upper[1]) + (lower[0] + lower[1]));
                }
            }
        },
    );
}

pub fn store(layout: &VideoLayout, picture: &Picture, channels: &[&Map], frame: &mut HostOutput) {
    for (index, group) in picture.groups.iter().enumerate() {
        let component = &layout.components[group.components.start];
        let plane = &mut frame[component.plane];
        let (first, stride) = group.locate(component, plane.stride);
        let weights = picture.mix[index..].iter().step_by(4);
        plane.data[first..].par_chunks_mut(TASK_ROWS * stride).enumerate().for_each(
            |(band, bytes)| {
                widest(
                    #[inline(always)]
                    || {
                        let mut levels = vec![0.0; group.width];
                        for (y, row) in
                            (band * TASK_ROWS..group.height).zip(bytes.chunks_mut(stride))
                        {
                            levels.fill(0.0);
                            for (channel, weight) in
                                channels.iter().zip(weights.clone()).filter(|part| *part.1 != 0.0)
                            {
                                let values = &channel.row((y + MARGIN) as i32)[MARGIN..];
                                add_scaled(&mut levels, *weight, values);
                            }
                            write_row(layout, component.pixel_bytes, &levels, row);
                        }
                    },
                )
            },
        );
    }
}
