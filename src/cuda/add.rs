//! `cudaadd`: launches kernels/add.cu.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;

use cust::DeviceCopy;

use super::memory::VECTOR_BYTES;
use super::module::Kernel;
use super::queue::Shape;
use super::{Address, DeviceFrame, DeviceMemory, Queue, Result};
use crate::addition::{Addition, Lane, Operand};
use crate::frame::{MAX_CHANNELS, Plane, SampleType};

/// Rows of samples, as the kernel's struct starts.
#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct Rows {
    output: Address,
    input: Address,
    operand: Address,
    strides: [u32; 3],
    row_samples: u32,
    rows: u32,
    operand_start: u32,
    operand_samples: u32,
    shift: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Params<Real> {
    rows: Rows,
    period: u32,
    limits: [Real; 2],
    weight: [Real; 4],
    zero: [Real; 4],
    constant: [Real; MAX_CHANNELS],
}

// SAFETY: it holds numbers and device addresses only.
unsafe impl<Real: cust::memory::DeviceCopy> cust::memory::DeviceCopy for Params<Real> {}

/// The general kernel and the vectorised one.
fn kernels(sample_type: SampleType) -> [Kernel; 2] {
    let names: [&CStr; 2] = match sample_type {
        SampleType::U8 => [c"add_samples_u8", c"add_vectors_u8"],
        SampleType::U16 => [c"add_samples_u16", c"add_vectors_u16"],
        SampleType::S16 => [c"add_samples_s16", c"add_vectors_s16"],
        SampleType::S32 => [c"add_samples_s32", c"add_vectors_s32"],
        SampleType::F32 => [c"add_samples_f32", c"add_vectors_f32"],
    };
    names.map(|name| Kernel::new("add", name))
}

/// Keeps the operand on the device.
#[derive(Default)]
pub struct Engine {
    uploaded: Option<Arc<Operand>>,
    operand: DeviceMemory,
}

impl Engine {
    /// Finds out whether the driver takes our PTX.
    pub fn probe(queue: &Queue) -> Result<()> {
        queue.function(kernels(SampleType::U8)[1]).map(drop)
    }

    pub fn add(&mut self, addition: &Addition, frame: &mut DeviceFrame) -> Result<()> {
        let is_uploaded = |operand: &&Arc<Operand>| {
            self.uploaded.as_ref().is_some_and(|known| Arc::ptr_eq(known, operand))
        };
        if let Some(operand) = addition.operand.as_ref().filter(|operand| !is_uploaded(operand)) {
            self.uploaded = None;
            self.operand.upload(&frame.queue, &operand.bytes)?;
            self.uploaded = Some(operand.clone());
        }
        let mut done = vec![0; frame.shapes.len()];
        frame.in_bands(|frame, available| {
            for (plane, done) in done.iter_mut().enumerate() {
                if *done < available[plane] {
                    self.add_rows(addition, frame, plane, *done..available[plane])?;
                }
                *done = available[plane];
            }
            Ok(done.clone())
        })
    }

    fn add_rows(
        &self,
        addition: &Addition,
        frame: &DeviceFrame,
        plane: usize,
        band: Range<usize>,
    ) -> Result<()> {
        let sample_bytes = addition.sample_type.bytes();
        let row_bytes = frame.shapes[plane].row_bytes;
        let operand = addition.operand.as_ref().map(|operand| {
            let Plane { data, stride } = operand.planes[plane];
            (
                Plane { data: self.operand.address() + data as Address, stride },
                operand.bytes.len() / sample_bytes,
            )
        });
        let (operand, array_length) = operand.unwrap_or((Plane { data: 0, stride: row_bytes }, 1));
        let planes = [frame.output()[plane], frame.input()[plane], operand];
        let [output, input, operand_row] =
            planes.map(|plane| plane.data + (band.start * plane.stride) as Address);

        // Rows without gaps between them are one long row.
        let is_packed = planes.iter().all(|plane| plane.stride == row_bytes);
        let (row_bytes, rows) =
            if is_packed { (row_bytes * band.len(), 1) } else { (row_bytes, band.len()) };
        let row_samples = row_bytes / sample_bytes;
        let position = addition.array_position.map(|position| position + band.start as u64);
        let (operand, operand_start, operand_samples) = match position {
            _ if operand.data == 0 => (0, 0, row_samples),
            Some(position) => {
                (operand.data, (position % array_length as u64) as usize, array_length)
            }
            None => (operand_row, 0, row_samples),
        };
        let rows = Rows {
            output,
            input,
            operand,
            strides: planes.map(|plane| if is_packed { 0 } else { plane.stride as u32 }),
            row_samples: row_samples as u32,
            rows: rows as u32,
            operand_start: operand_start as u32,
            operand_samples: operand_samples as u32,
            shift: addition.shift,
        };

        let mut lanes = addition.lanes[plane].clone();
        let phase = position.unwrap_or(0) % lanes.len() as u64;
        lanes.rotate_left(phase as usize);
        // f32 cannot hold every 32-bit integer.
        match addition.sample_type {
            SampleType::S32 => launch(&frame.queue, addition, rows, &lanes, |value| value),
            _ => launch(&frame.queue, addition, rows, &lanes, |value| value as f32),
        }
    }
}

fn launch<Real: cust::memory::DeviceCopy>(
    queue: &Queue,
    addition: &Addition,
    rows: Rows,
    lanes: &[Lane],
    narrow: fn(f64) -> Real,
) -> Result<()> {
    let sample_bytes = addition.sample_type.bytes();
    let period = if 4 % lanes.len() == 0 { 4 } else { lanes.len() };
    let operand_first = rows.operand + Address::from(rows.operand_start) * sample_bytes as Address;
    let mut offsets =
        [rows.output, rows.input, operand_first].into_iter().chain(rows.strides.map(Address::from));
    let is_vectorised = period <= 4
        && offsets.all(|offset| offset % VECTOR_BYTES as Address == 0)
        && rows.operand_start + rows.row_samples <= rows.operand_samples;

    let lane = |index: usize| lanes[index % lanes.len()];
    let params = Params {
        rows,
        period: period as u32,
        limits: [addition.limits.0, addition.limits.1].map(narrow),
        weight: std::array::from_fn(|index| narrow(lane(index).weight)),
        zero: std::array::from_fn(|index| narrow(lane(index).zero)),
        constant: std::array::from_fn(|index| narrow(lane(index).constant)),
    };
    let samples_each = if is_vectorised { VECTOR_BYTES / sample_bytes } else { 1 };
    let across = (rows.row_samples as usize).div_ceil(samples_each);
    let shape = Shape::for_rows(across, rows.rows as usize);
    // SAFETY: the rows lie within the frame's planes and the uploaded operand, the kernel checks
    // its thread against them, and the vectorised one's conditions were checked above.
    unsafe {
        queue.launch(kernels(addition.sample_type)[usize::from(is_vectorised)], shape, &params)
    }
}
