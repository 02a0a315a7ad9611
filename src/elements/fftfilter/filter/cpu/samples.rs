//! Reads and writes one component of a frame as floats.

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use crate::layout::{Group, HostInput, HostOutput, SampleType, VideoLayout};

#[derive(Clone, Copy)]
pub struct Geometry {
    pub width: usize,
    pub height: usize,
    pub stride: usize,
    pub pixel_bytes: usize,
    pub is_wide: bool,
    pub shift: u32,
    pub maximum: f32,
}

impl Geometry {
    /// Also returns the offset of the first sample in its plane.
    fn new(
        layout: &VideoLayout,
        group: &Group,
        component: usize,
        plane_stride: usize,
    ) -> (usize, Self) {
        let component = &layout.components[component];
        let (first, stride) = group.locate(component, plane_stride);
        let geometry = Self {
            width: group.width,
            height: group.height,
            stride,
            pixel_bytes: component.pixel_bytes,
            is_wide: layout.sample_type == SampleType::U16,
            shift: layout.shift,
            maximum: layout.maximum as f32,
        };
        (first, geometry)
    }

    /// Rounds with ties to even, and saturates.
    pub fn level(&self, value: f32) -> u16 {
        // At 2^23 a float's step is 1, so the sum's low bits are the rounded value.
        (value.max(0.0).min(self.maximum) + 8_388_608.0).to_bits() as u16
    }

    /// Writes `values` to the first samples of `row`.
    pub fn store(self, row: &mut [u8], values: impl Iterator<Item = f32>) {
        if self.is_wide {
            for (pixel, value) in row.chunks_mut(self.pixel_bytes).zip(values) {
                pixel[..2].copy_from_slice(&(self.level(value) << self.shift).to_le_bytes());
            }
        } else if self.pixel_bytes == 1 {
            row.iter_mut().zip(values).for_each(|(byte, value)| *byte = self.level(value) as u8);
        } else {
            for (pixel, value) in row.chunks_mut(self.pixel_bytes).zip(values) {
                pixel[0] = self.level(value) as u8;
            }
        }
    }
}

pub struct Reader<'a> {
    pub data: &'a [u8],
    pub geometry: Geometry,
}

impl<'a> Reader<'a> {
    pub fn new(
        layout: &VideoLayout,
        group: &Group,
        component: usize,
        planes: &HostInput<'a>,
    ) -> Self {
        let plane = &planes[layout.components[component].plane];
        let (first, geometry) = Geometry::new(layout, group, component, plane.stride);
        Self { data: &plane.data[first..], geometry }
    }

    /// Row `y`, as a function of `x`.
    pub fn row(&self, y: usize) -> impl Fn(usize) -> f32 + use<'a> {
        let Geometry { stride, pixel_bytes, is_wide, shift, .. } = self.geometry;
        let row = &self.data[y * stride..];
        move |x| {
            let at = x * pixel_bytes;
            if is_wide {
                (u16::from_le_bytes([row[at], row[at + 1]]) >> shift).into()
            } else {
                row[at].into()
            }
        }
    }

    /// The nearest sample to `(x, y)`.
    pub fn clamped(&self, x: isize, y: isize) -> f32 {
        let within = |position: isize, length: usize| (position.max(0) as usize).min(length - 1);
        self.row(within(y, self.geometry.height))(within(x, self.geometry.width))
    }

    /// Fills `levels` from the start of row `y`.
    pub fn load(&self, levels: &mut [f32], y: usize) {
        if self.geometry.pixel_bytes == 1 {
            // The commonest layout, in a form that vectorises.
            let bytes = &self.data[y * self.geometry.stride..];
            levels.iter_mut().zip(bytes).for_each(|(level, byte)| *level = (*byte).into());
        } else {
            let row = self.row(y);
            levels.iter_mut().enumerate().for_each(|(x, level)| *level = row(x));
        }
    }

    /// Fills `points` from two rows, starting at sample `first`, as real and imaginary parts.
    pub fn load_pairs(&self, points: &mut [Complex32], first: usize, rows: [usize; 2]) {
        if self.geometry.pixel_bytes == 1 {
            // The commonest layout, in a form that vectorises.
            let [upper, lower] = rows.map(|y| &self.data[y * self.geometry.stride + first..]);
            for ((point, re), im) in points.iter_mut().zip(upper).zip(lower) {
                *point = Complex32::new((*re).into(), (*im).into());
            }
        } else {
            let [upper, lower] = rows.map(|y| self.row(y));
            (first..)
                .zip(points)
                .for_each(|(x, point)| *point = Complex32::new(upper(x), lower(x)));
        }
    }

    pub fn sum(&self) -> u64 {
        let row_sum = |y: usize| {
            (0..self.geometry.width).map(self.row(y)).map(|level| level as u32).sum::<u32>()
        };
        (0..self.geometry.height)
            .into_par_iter()
            .with_min_len(16)
            .map(|y| u64::from(row_sum(y)))
            .sum()
    }
}

pub struct Writer<'a> {
    /// Splits into exactly `height` rows at the stride.
    pub data: &'a mut [u8],
    pub geometry: Geometry,
    pub bias: f32,
}

impl<'a> Writer<'a> {
    pub fn new(
        layout: &VideoLayout,
        group: &Group,
        component: usize,
        planes: &'a mut HostOutput,
        bias: f32,
    ) -> Self {
        let plane = &mut planes[layout.components[component].plane];
        let (first, geometry) = Geometry::new(layout, group, component, plane.stride);
        let end = plane.data.len().min(first + geometry.height * geometry.stride);
        Self { data: &mut plane.data[first..end], geometry, bias }
    }
}
