//! `cudaadd` on the GPU: launches kernels/add/add.cu.

use std::sync::Arc;

use super::plan::{Addition, Lane, Operand};
use crate::cuda::{Address, DeviceMemory, GpuJob, Queue, Result};
use crate::kernels::add::{self, AddParams, LONGEST_PATTERN};
use crate::kernels::common::VECTOR_BYTES;
use crate::kernels::{Kernel, Plain};
use crate::layout::{Layout, MAX_CHANNELS, Plane, SampleType, packed_bytes};

const _: () = assert!(LONGEST_PATTERN >= MAX_CHANNELS);

/// Keeps the operand on the device.
#[derive(Default)]
pub struct Engine {
    uploaded: Option<Arc<Operand>>,
    operand: DeviceMemory,
}

/// Rows that take one pattern, and so one launch.
struct Rows {
    /// The output, the input and the operand, which is at 0 if there is none.
    planes: [Plane<Address>; 3],
    row_samples: usize,
    rows: usize,
    /// The operand's sample for each row's first, and how many it has before it repeats.
    operand_start: usize,
    operand_samples: usize,
    lanes: Vec<Lane>,
}

impl Engine {
    /// `position` is how many samples of an array came before this buffer.
    pub fn add(&mut self, addition: &Addition, position: u64, job: &mut GpuJob) -> Result<()> {
        // Every launch relies on this.
        let shapes = addition.layout.plane_shapes(packed_bytes(&job.input().shapes));
        assert!(
            job.input().shapes == shapes && job.output().shapes == shapes,
            "the plan is for another layout"
        );

        let is_uploaded = |operand: &&Arc<Operand>| {
            self.uploaded.as_ref().is_some_and(|known| Arc::ptr_eq(known, operand))
        };
        if let Some(operand) = addition.operand.as_ref().filter(|operand| !is_uploaded(operand)) {
            self.uploaded = None;
            self.operand.upload(&job.queue, operand.bytes())?;
            self.uploaded = Some(operand.clone());
        }
        let mut done = vec![0; shapes.len()];
        job.in_bands(|job, available| {
            for (plane, done) in done.iter_mut().enumerate() {
                let step = addition.patterns[plane].len();
                for first in (*done..available[plane]).take(step) {
                    let count = (available[plane] - first).div_ceil(step);
                    self.rows(addition, position, job, plane, first, count)
                        .launch(&job.queue, &addition.layout)?;
                }
                *done = available[plane];
            }
            Ok(done.clone())
        })
    }

    /// Row `first` of a plane, and those after it that have the same pattern.
    fn rows(
        &self,
        addition: &Addition,
        position: u64,
        job: &GpuJob,
        plane: usize,
        first: usize,
        count: usize,
    ) -> Rows {
        let (patterns, row_bytes) =
            (&addition.patterns[plane], job.input().shapes[plane].row_bytes);
        let chosen = |plane: Plane<Address>| Plane {
            data: plane.data + (first * plane.stride) as Address,
            stride: plane.stride * patterns.len(),
        };
        let [output, input] =
            [job.output(), job.input()].map(|frame| chosen(frame.planes()[plane]));
        let mut lanes = patterns[first % patterns.len()].clone();
        let (mut operand, mut repeat) = (Plane { data: 0, stride: row_bytes }, None);
        if let Some(whole) = &addition.operand {
            let Plane { data, stride } = whole.offset(plane);
            operand = Plane { data: self.operand.address() + data as Address, stride };
            match addition.layout {
                Layout::Video(_) => operand = chosen(operand),
                Layout::Array { .. } => repeat = Some(whole.shapes()[0].rows),
            }
        }
        let position =
            if let Layout::Array { .. } = addition.layout { position + first as u64 } else { 0 };
        let phase = position % lanes.len() as u64;
        lanes.rotate_left(phase as usize);

        // Rows without gaps between them are one long row.
        let mut planes = [output, input, operand];
        let (mut row_samples, mut rows) =
            (row_bytes / addition.layout.sample_type().bytes(), count);
        if planes.iter().all(|plane| plane.stride == row_bytes) {
            (row_samples, rows) = (row_samples * rows, 1);
            planes.iter_mut().for_each(|plane| plane.stride = 0);
        }
        let operand_start = repeat.map_or(0, |length| (position % length as u64) as usize);
        Rows {
            planes,
            row_samples,
            rows,
            operand_start,
            operand_samples: repeat.unwrap_or(row_samples),
            lanes,
        }
    }
}

impl Rows {
    fn launch(&self, queue: &Queue, layout: &Layout) -> Result<()> {
        let single = |kernels| self.launch_one_of(kernels, |value| value as f32, queue, layout);
        let double = |kernels| self.launch_one_of(kernels, |value| value, queue, layout);
        match layout.sample_type() {
            SampleType::U8 => single([add::add_samples_u8(), add::add_vectors_u8()]),
            SampleType::U16 => single([add::add_samples_u16(), add::add_vectors_u16()]),
            SampleType::S16 => single([add::add_samples_s16(), add::add_vectors_s16()]),
            SampleType::F32 => single([add::add_samples_f32(), add::add_vectors_f32()]),
            SampleType::U32 => double([add::add_samples_u32(), add::add_vectors_u32()]),
            SampleType::S32 => double([add::add_samples_s32(), add::add_vectors_s32()]),
            SampleType::F64 => double([add::add_samples_f64(), add::add_vectors_f64()]),
        }
    }

    fn launch_one_of<Real: Plain>(
        &self,
        [general, vectorised]: [Kernel<AddParams<Real>>; 2],
        narrow: fn(f64) -> Real,
        queue: &Queue,
        layout: &Layout,
    ) -> Result<()> {
        let ([output, input, operand], lanes) = (self.planes, &self.lanes);
        let sample_bytes = layout.sample_type().bytes();
        let period = if 4 % lanes.len() == 0 { 4 } else { lanes.len() };
        let mut offsets = self
            .planes
            .iter()
            .flat_map(|plane| [plane.data as usize, plane.stride])
            .chain([self.operand_start * sample_bytes]);
        let is_vectorised = period <= 4
            && offsets.all(|offset| offset % VECTOR_BYTES == 0)
            && self.operand_start + self.row_samples <= self.operand_samples;

        let lane = |index: usize| lanes[index % lanes.len()];
        let params = AddParams {
            output: output.data.into(),
            input: input.data.into(),
            operand: operand.data.into(),
            output_stride: output.stride as u32,
            input_stride: input.stride as u32,
            operand_stride: operand.stride as u32,
            row_samples: self.row_samples as u32,
            rows: self.rows as u32,
            operand_start: self.operand_start as u32,
            operand_samples: self.operand_samples as u32,
            shift: layout.shift(),
            period: period as u32,
            lowest: narrow(layout.limits().0),
            highest: narrow(layout.limits().1),
            weight: std::array::from_fn(|index| narrow(lane(index).weight)),
            zero: std::array::from_fn(|index| narrow(lane(index).zero)),
            constant: std::array::from_fn(|index| narrow(lane(index).constant)),
        };
        let (kernel, samples_each) =
            if is_vectorised { (vectorised, VECTOR_BYTES / sample_bytes) } else { (general, 1) };
        let across = self.row_samples.div_ceil(samples_each);
        // SAFETY: the rows lie within the job's planes and the uploaded operand, the kernel checks
        // its thread against them, and the vectorised one's conditions were checked above.
        unsafe { queue.launch_threads(kernel.for_rows_of(across), [across, self.rows, 1], &params) }
    }
}
