//! Mirrors of the structs in kernels/samples.h, and the block shapes of kernels/line_fft.h.

use cust::DeviceCopy;

use crate::cuda::Address;
use crate::filter::{self, Group};
use crate::frame::{Plane, VideoLayout};

pub const COMPLEX_BYTES: usize = 8;
/// Spectra go through in batches of about this much, which a large GPU's cache can hold.
pub const BATCH_BYTES: usize = 40 << 20;

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
pub struct Components {
    pub first: [Address; 3],
    pub stride: [u32; 3],
    pub count: u32,
    pub width: u32,
    pub height: u32,
    pub pixel_bytes: u32,
    pub sample_bytes: u32,
    pub shift: u32,
    pub maximum: f32,
}

impl Components {
    pub fn new(layout: &VideoLayout, group: &Group, planes: &[Plane<Address>]) -> Self {
        let components = &layout.components[group.components.clone()];
        let (mut first, mut stride) = ([0; 3], [0; 3]);
        for (index, component) in components.iter().enumerate() {
            let plane = planes[component.plane];
            let (offset, group_stride) = group.locate(component, plane.stride);
            (first[index], stride[index]) = (plane.data + offset as Address, group_stride as u32);
        }
        Self {
            first,
            stride,
            count: components.len() as u32,
            width: group.width as u32,
            height: group.height as u32,
            pixel_bytes: components[0].pixel_bytes as u32,
            sample_bytes: layout.sample_type.bytes() as u32,
            shift: layout.shift,
            maximum: layout.maximum as f32,
        }
    }

    pub fn cropped(mut self, [x, y]: [usize; 2], [width, height]: [usize; 2]) -> Self {
        for (first, stride) in self.first.iter_mut().zip(self.stride) {
            *first += (y * stride as usize + x * self.pixel_bytes as usize) as Address;
        }
        Self { width: width as u32, height: height as u32, ..self }
    }
}

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
pub struct Level {
    sums: Address,
    constant: f32,
    sum_weight: f32,
}

impl Level {
    /// `sums` is where the sum of the group's first component lies.
    pub fn new(level: filter::Level, sums: Address) -> Self {
        Self { sums, constant: level.constant, sum_weight: level.sum_weight }
    }
}

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
pub struct Table {
    pub values: Address,
    pub height: u32,
    pub is_complex: u32,
}

/// What every way of running a pass starts from.
#[derive(Clone, Copy)]
pub struct PassMemory {
    pub input: Components,
    pub output: Components,
    pub response: Table,
    pub bias: Level,
    pub scratch: Address,
}

pub fn line_threads(length: usize) -> usize {
    length / 16
}

/// The block of a kernel that transforms rows: threads of a row, then rows.
pub fn row_block(length: usize) -> [usize; 3] {
    let rows = match length {
        ..=256 => 8,
        257..=512 => 4,
        513..=1024 => 2,
        _ => 1,
    };
    [line_threads(length), rows, 1]
}

/// The block of a kernel that transforms columns: columns, then threads of a column.
pub fn column_block(length: usize) -> [usize; 3] {
    let columns = match length {
        ..=512 => 8,
        513..=1280 => 4,
        1281..=2560 => 2,
        _ => 1,
    };
    [columns, line_threads(length), 1]
}
