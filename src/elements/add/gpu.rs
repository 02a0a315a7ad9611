//! `cudaadd` on the GPU: launches kernels/add/add.cu.

use super::plan::{Addition, Gains, Operand, Terms};
use crate::cuda::{Address, Cached, GpuJob, Queue, Result};
use crate::kernels::add::{self, AddParams, LONGEST_PATTERN};
use crate::kernels::common::VECTOR_BYTES;
use crate::kernels::{Kernel, Plain};
use crate::layout::{Layout, MAX_CHANNELS, Plane, SampleType, packed_bytes};
use crate::operation::values::Assigned;

const _: () = assert!(LONGEST_PATTERN >= MAX_CHANNELS);

/// Keeps the operand and the gains on the device.
#[derive(Default)]
pub struct Engine {
    operand: Cached<Assigned<Operand>>,
    gains: Cached<Assigned<Gains>>,
}

/// Rows that take one pattern, and so one launch.
struct Rows {
    /// The output, the input and the operand, which is at 0 if there is none.
    planes: [Plane<Address>; 3],
    /// At 0 if there are none.
    gains: Plane<Address>,
    row_samples: usize,
    rows: usize,
    /// The operand's sample for each row's first, and how many it has before it repeats.
    operand_start: usize,
    operand_samples: usize,
    pattern: Vec<Terms>,
}

impl Engine {
    /// `position` is how many samples of an array came before this buffer.
    pub fn add(&mut self, addition: &Addition, position: u64, job: &mut GpuJob) -> Result<()> {
        // Every launch relies on this.
        let shapes = addition.layout.plane_shapes(packed_bytes(job.input().shapes()));
        assert!(
            job.input().shapes() == shapes && job.output().shapes() == shapes,
            "the plan is for another layout"
        );

        let (queue, mut uploaded) = (job.queue, [0; 2]);
        if let Some(operand) = &addition.operand {
            uploaded[0] = self
                .operand
                .get(&operand.into(), |memory| memory.upload(&queue, operand.samples.bytes()))?;
        }
        if let Some(gains) = &addition.gains {
            uploaded[1] =
                self.gains.get(&gains.into(), |memory| memory.upload(&queue, gains.bytes()))?;
        }
        let mut done = vec![0; shapes.len()];
        job.in_bands(|job, available| {
            for (plane, done) in done.iter_mut().enumerate() {
                let step = addition.patterns[plane].len();
                for first in (*done..available[plane]).take(step) {
                    let count = (available[plane] - first).div_ceil(step);
                    Rows::new(addition, uploaded, position, job, plane, first, count)
                        .launch(&job.queue, &addition.layout)?;
                }
                *done = available[plane];
            }
            Ok(done.clone())
        })
    }
}

impl Rows {
    /// Row `first` of a plane, and those after it that have the same pattern.
    fn new(
        addition: &Addition,
        [operand_address, gains_address]: [Address; 2],
        position: u64,
        job: &GpuJob,
        plane: usize,
        first: usize,
        count: usize,
    ) -> Self {
        let (patterns, row_bytes) =
            (&addition.patterns[plane], job.input().shapes()[plane].row_bytes);
        let chosen = |plane: Plane<Address>| Plane {
            data: plane.data + (first * plane.stride) as Address,
            stride: plane.stride * patterns.len(),
        };
        let [output, input] =
            [job.output(), job.input()].map(|frame| chosen(frame.planes()[plane]));
        let mut pattern = patterns[first % patterns.len()].clone();
        let (mut operand, mut repeat) = (Plane { data: 0, stride: row_bytes }, None);
        if let Some(Operand { samples: whole, .. }) = addition.operand.as_deref() {
            let Plane { data, stride } = whole.offset(plane);
            operand = Plane { data: operand_address + data as Address, stride };
            match addition.layout {
                Layout::Video(_) => operand = chosen(operand),
                Layout::Array { .. } => repeat = Some(whole.shapes()[0].rows),
            }
        }
        let position =
            if let Layout::Array { .. } = addition.layout { position + first as u64 } else { 0 };
        let phase = position % pattern.len() as u64;
        pattern.rotate_left(phase as usize);

        // Rows without gaps between them are one long row.
        let mut planes = [output, input, operand];
        let (mut row_samples, mut rows) =
            (row_bytes / addition.layout.sample_type().bytes(), count);
        let mut gains =
            addition.gains.as_ref().map_or(Plane { data: 0, stride: 4 * row_samples }, |gains| {
                let Plane { data, stride } = gains.offset(plane);
                chosen(Plane { data: gains_address + data as Address, stride })
            });
        if planes.iter().all(|plane| plane.stride == row_bytes) && gains.stride == 4 * row_samples {
            (row_samples, rows) = (row_samples * rows, 1);
            planes.iter_mut().chain([&mut gains]).for_each(|plane| plane.stride = 0);
        }
        let operand_start = repeat.map_or(0, |length| (position % length as u64) as usize);
        Self {
            planes,
            gains,
            row_samples,
            rows,
            operand_start,
            operand_samples: repeat.unwrap_or(row_samples),
            pattern,
        }
    }

    fn launch(&self, queue: &Queue, layout: &Layout) -> Result<()> {
        let single = |kernels| self.launch_one_of(kernels, |value| value as f32, queue, layout);
        let double = |kernels| self.launch_one_of(kernels, |value| value, queue, layout);
        match layout.sample_type() {
            SampleType::U8 if self.gains.data != 0 => {
                single([add::add_samples_flat_u8(), add::add_vectors_flat_u8()])
            }
            SampleType::U16 if self.gains.data != 0 => {
                single([add::add_samples_flat_u16(), add::add_vectors_flat_u16()])
            }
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
        let ([output, input, operand], pattern) = (self.planes, &self.pattern);
        let sample_bytes = layout.sample_type().bytes();
        let period = if 4 % pattern.len() == 0 { 4 } else { pattern.len() };
        let mut offsets = self
            .planes
            .iter()
            .chain([&self.gains])
            .flat_map(|plane| [plane.data as usize, plane.stride])
            .chain([self.operand_start * sample_bytes]);
        let is_vectorised = period <= 4
            && offsets.all(|offset| offset % VECTOR_BYTES == 0)
            && self.operand_start + self.row_samples <= self.operand_samples;

        let terms = |index: usize| pattern[index % pattern.len()];
        let params = AddParams {
            output: output.data.into(),
            input: input.data.into(),
            operand: operand.data.into(),
            gains: self.gains.data.into(),
            gain_stride: self.gains.stride as u32,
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
            weight: std::array::from_fn(|index| narrow(terms(index).weight)),
            zero: std::array::from_fn(|index| narrow(terms(index).zero)),
            black: std::array::from_fn(|index| narrow(terms(index).black)),
            constant: std::array::from_fn(|index| narrow(terms(index).constant)),
        };
        let (kernel, samples_each) =
            if is_vectorised { (vectorised, VECTOR_BYTES / sample_bytes) } else { (general, 1) };
        let across = self.row_samples.div_ceil(samples_each);
        // SAFETY: the rows lie within the job's planes and the uploaded operand, the kernel checks
        // its thread against them, and the vectorised one's conditions were checked above.
        unsafe { queue.launch_threads(kernel.for_rows_of(across), [across, self.rows, 1], &params) }
    }
}
