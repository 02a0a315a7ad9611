//! `cudaadd` on the GPU: launches kernels/add/add.cu.

use std::array::from_fn;

use super::plan::{Addition, Gains, Operand};
use crate::cuda::elementwise::{Builds, Rows, is_aligned, kernels_for};
use crate::cuda::{Address, Cached, GpuJob, Result};
use crate::kernels::KernelId;
use crate::kernels::add::{self, AddParams, LONGEST_PATTERN};
use crate::kernels::common::VECTOR_BYTES;
use crate::layout::{Layout, MAX_CHANNELS, PackedPlanes, Plane, PlaneShape};
use crate::operation::values::Assigned;
use crate::samples::Real;

const _: () = assert!(LONGEST_PATTERN >= MAX_CHANNELS);

const IN_FLOATS: Builds<AddParams<f32>> = [add::add_samples, add::add_vectors];
const IN_DOUBLES: Builds<AddParams<f64>> = [add::add_double_samples, add::add_double_vectors];

pub fn kernels(addition: &Addition) -> [KernelId; 2] {
    kernels_for(addition.layout.sample_type(), addition.gains.is_some(), IN_FLOATS, IN_DOUBLES)
}

/// Keeps the operand and the gains on the device.
#[derive(Default)]
pub struct Engine {
    operand: Cached<Assigned<Operand>>,
    gains: Cached<Assigned<Gains>>,
}

/// Row `first` of a plane, and those after it that have the same pattern, up to `end`.
struct Part<'a> {
    addition: &'a Addition,
    /// Where the operand and the gains are.
    uploaded: [Address; 2],
    position: u64,
    plane: usize,
    first: usize,
    end: usize,
}

impl Engine {
    /// `position` is how many samples of an array came before this buffer.
    pub fn add(&mut self, addition: &Addition, position: u64, job: &mut GpuJob) -> Result<()> {
        job.check(&addition.layout.plane_shapes(job.input().shapes()[0].bytes()));
        let (queue, mut uploaded) = (job.queue, [0; 2]);
        if let Some(operand) = &addition.operand {
            let bytes = operand.samples.bytes();
            uploaded[0] =
                self.operand.get(&operand.into(), |memory| memory.upload(&queue, bytes))?;
        }
        if let Some(gains) = &addition.gains {
            uploaded[1] =
                self.gains.get(&gains.into(), |memory| memory.upload(&queue, gains.bytes()))?;
        }
        let mut done = vec![0; addition.patterns.len()];
        job.in_bands(|job, available| {
            for (plane, (done, &end)) in done.iter_mut().zip(available).enumerate() {
                for first in (*done..end).take(addition.patterns[plane].len()) {
                    let part = Part { addition, uploaded, position, plane, first, end };
                    match addition.layout.sample_type().needs_doubles() {
                        true => part.launch(IN_DOUBLES, job),
                        false => part.launch(IN_FLOATS, job),
                    }?;
                }
                *done = end;
            }
            Ok(done.clone())
        })
    }
}

impl Part<'_> {
    fn launch<R: Real>(&self, kernels: Builds<AddParams<R>>, job: &GpuJob) -> Result<()> {
        let Self { addition, uploaded, plane, first, .. } = *self;
        let (layout, patterns) = (&addition.layout, &addition.patterns[plane]);
        let (step, row_bytes) = (patterns.len(), job.input().shapes()[plane].row_bytes);
        let is_array = matches!(layout, Layout::Array { .. });
        let rows_of = |planes: &PackedPlanes, start: Address| {
            let Plane { data, stride } = planes.offset(plane);
            let first = if is_array { 0 } else { first };
            Plane { data: start + data as Address, stride }.rows_from(first, step)
        };
        let operand = addition.operand.as_ref().map(|operand| &operand.samples);
        let absent = Plane { data: 0, stride: row_bytes };
        let gains = addition.gains.as_ref().map(|gains| rows_of(gains, uploaded[1]));
        let frames =
            [job.output(), job.input()].map(|frame| frame.planes()[plane].rows_from(first, step));
        let planes =
            vec![frames[0], frames[1], operand.map_or(absent, |all| rows_of(all, uploaded[0]))];
        let shape = PlaneShape { row_bytes, rows: (self.end - first).div_ceil(step) };
        let may_join =
            gains.is_none_or(|gains| gains.stride * layout.sample_type().bytes() == 4 * row_bytes);
        let rows = Rows::new(planes, shape, layout.sample_type(), may_join);

        // An array's pattern and its operand both run on from buffer to buffer, and repeat.
        let position = if is_array { self.position + first as u64 } else { 0 };
        let within = |length: usize| (position % length as u64) as usize;
        let operand_samples =
            operand.filter(|_| is_array).map_or(rows.samples, |all| all.shapes()[0].rows);
        let operand_start = if operand.is_some() { within(operand_samples) } else { 0 };
        let pattern = &patterns[first % step];
        let phase = within(pattern.len());
        let terms = |index: usize| pattern[(phase + index) % pattern.len()];
        let period = if 4 % pattern.len() == 0 { 4 } else { pattern.len() };
        let gains = gains
            .map(|gains| Plane { stride: gains.stride * usize::from(rows.count > 1), ..gains });
        let params = AddParams {
            output: rows.planes[0].data.into(),
            input: rows.planes[1].data.into(),
            operand: rows.planes[2].data.into(),
            gains: gains.unwrap_or(absent).data.into(),
            output_stride: rows.planes[0].stride as u32,
            input_stride: rows.planes[1].stride as u32,
            operand_stride: rows.planes[2].stride as u32,
            gain_stride: gains.unwrap_or(absent).stride as u32,
            row_samples: rows.samples as u32,
            rows: rows.count as u32,
            operand_start: operand_start as u32,
            operand_samples: operand_samples as u32,
            shift: layout.shift(),
            period: period as u32,
            lowest: R::narrow(layout.limits().0),
            highest: R::narrow(layout.limits().1),
            weight: from_fn(|index| R::narrow(terms(index).weight)),
            zero: from_fn(|index| R::narrow(terms(index).zero)),
            black: from_fn(|index| R::narrow(terms(index).black)),
            constant: from_fn(|index| R::narrow(terms(index).constant)),
        };
        let suits_vectors = period <= 4
            && gains.iter().all(is_aligned)
            && (operand_start * layout.sample_type().bytes()).is_multiple_of(VECTOR_BYTES)
            && operand_start + rows.samples <= operand_samples;
        let kernels = kernels.map(|build| build(rows.variant(gains.is_some())));
        // SAFETY: the rows lie within the job's planes, the uploaded operand and the gains, and the kernels
        // check their thread against them.
        unsafe { rows.launch(&job.queue, kernels, suits_vectors, &params) }
    }
}
