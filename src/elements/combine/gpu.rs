//! `cudacombine` on the GPU: launches kernels/combine/combine.cu.

use std::ops::Range;

use super::plan::{Combination, PlanePlan, Role};
use crate::cuda::{Address, GpuJob, Result};
use crate::kernels::combine::{self, CombineParams, MOST_INPUTS};
use crate::kernels::common::VECTOR_BYTES;
use crate::kernels::{Kernel, Plain};
use crate::layout::{Plane, SampleType, packed_bytes};

/// There is one weight for each input.
pub fn combine(combination: &Combination, weights: &[f64], job: &mut GpuJob) -> Result<()> {
    // Every launch relies on this.
    let (shapes, inputs) = (
        combination.layout.plane_shapes(packed_bytes(job.input().shapes())),
        &job.inputs().current,
    );
    assert!(inputs.iter().all(|input| input.shapes() == shapes) && job.output().shapes() == shapes);
    assert!(weights.len() == inputs.len() && weights.len() <= MOST_INPUTS);

    let mut done = vec![0; shapes.len()];
    job.in_bands(|job, available| {
        for (plane, done) in done.iter_mut().enumerate() {
            let ready = match combination.planes[plane].luma {
                Some(luma) => available[plane].min(available[luma.plane].div_ceil(luma.rows)),
                None => available[plane],
            };
            if ready > *done {
                Band { combination, weights, job, plane, rows: *done..ready }.launch()?;
                *done = ready;
            }
        }
        Ok(done.clone())
    })
}

struct Band<'a> {
    combination: &'a Combination,
    weights: &'a [f64],
    job: &'a GpuJob<'a>,
    plane: usize,
    rows: Range<usize>,
}

impl Band<'_> {
    fn launch(&self) -> Result<()> {
        use combine::*;
        let single = |kernels| self.launch_one_of(kernels, |value| value as f32);
        let double = |kernels| self.launch_one_of(kernels, |value| value);
        let follows_luma = self.combination.planes[self.plane].luma.is_some();
        match self.combination.layout.sample_type() {
            SampleType::U8 if follows_luma => single([combine_samples_u8(), combine_chroma_u8()]),
            SampleType::U16 if follows_luma => {
                single([combine_samples_u16(), combine_chroma_u16()])
            }
            SampleType::U8 => single([combine_samples_u8(), combine_vectors_u8()]),
            SampleType::U16 => single([combine_samples_u16(), combine_vectors_u16()]),
            SampleType::S16 => single([combine_samples_s16(), combine_vectors_s16()]),
            SampleType::F32 => single([combine_samples_f32(), combine_vectors_f32()]),
            SampleType::U32 => double([combine_samples_u32(), combine_vectors_u32()]),
            SampleType::S32 => double([combine_samples_s32(), combine_vectors_s32()]),
            SampleType::F64 => double([combine_samples_f64(), combine_vectors_f64()]),
        }
    }

    fn launch_one_of<Real: Plain>(
        &self,
        [general, vectorised]: [Kernel<CombineParams<Real>>; 2],
        narrow: fn(f64) -> Real,
    ) -> Result<()> {
        let Self { combination, weights, job, plane, .. } = *self;
        let (layout, PlanePlan { pattern, luma }) =
            (&combination.layout, &combination.planes[plane]);
        let (sample_bytes, row_bytes) =
            (layout.sample_type().bytes(), job.output().shapes()[plane].row_bytes);
        let from_band = |plane: Plane<Address>, offset: usize, step: usize| Plane {
            data: plane.data + (self.rows.start * step * plane.stride + offset) as Address,
            stride: plane.stride * step,
        };
        let (frames, place) = (&job.inputs().current, luma.unwrap_or_default());
        let lumas: Vec<_> = frames
            .iter()
            .map(|frame| from_band(frame.planes()[place.plane], place.offset, place.rows))
            .collect();
        // The inputs, and then the output.
        let frames = frames.iter().map(|frame| &**frame).chain([job.output()]);
        let mut planes: Vec<_> =
            frames.map(|frame| from_band(frame.planes()[plane], 0, 1)).collect();

        // Rows without gaps between them are one long row.
        let (mut row_samples, mut rows) = (row_bytes / sample_bytes, self.rows.len());
        if luma.is_none() && planes.iter().all(|plane| plane.stride == row_bytes) {
            (row_samples, rows) = (row_samples * rows, 1);
            planes.iter_mut().for_each(|plane| plane.stride = 0);
        }
        let is_aligned = |plane: &Plane<Address>| {
            (plane.data as usize | plane.stride).is_multiple_of(VECTOR_BYTES)
        };
        let has_luma_in_step =
            pattern.len() == 2 && place.step == 2 * sample_bytes && lumas.iter().all(is_aligned);
        let is_vectorised = planes.iter().all(is_aligned)
            && 4 % pattern.len() == 0
            && (luma.is_none() || has_luma_in_step);

        let (output, input) = (planes[weights.len()], |index: usize| index % weights.len());
        let terms = |index: usize| pattern[index % pattern.len()];
        let passed =
            |byte: usize| if terms(byte / sample_bytes).role == Role::Passed { 0xff } else { 0 };
        let params = CombineParams {
            output: output.data.into(),
            input: std::array::from_fn(|index| planes[input(index)].data.into()),
            luma: std::array::from_fn(|index| lumas[input(index)].data.into()),
            input_stride: std::array::from_fn(|index| planes[input(index)].stride as u32),
            luma_stride: std::array::from_fn(|index| lumas[input(index)].stride as u32),
            output_stride: output.stride as u32,
            luma_step: place.step as u32,
            inputs: weights.len() as u32,
            operation: combination.arithmetic as u32,
            row_samples: row_samples as u32,
            rows: rows as u32,
            shift: layout.shift(),
            period: pattern.len() as u32,
            role: std::array::from_fn(|index| terms(index).role as u32),
            passed_bits: [0, 4]
                .map(|first| u32::from_le_bytes([0, 1, 2, 3].map(|byte| passed(first + byte)))),
            zero: std::array::from_fn(|index| narrow(terms(index).zero)),
            constant: std::array::from_fn(|index| narrow(terms(index).constant)),
            weight: std::array::from_fn(|index| narrow(weights[input(index)])),
            black: narrow(combination.black),
            unit: narrow(combination.unit),
            per_unit: narrow(combination.unit.recip()),
            lowest: narrow(layout.limits().0),
            highest: narrow(layout.limits().1),
        };
        let (kernel, samples_each) =
            if is_vectorised { (vectorised, VECTOR_BYTES / sample_bytes) } else { (general, 1) };
        let across = row_samples.div_ceil(samples_each);
        // SAFETY: the rows and their luma lie within the job's planes, the kernel checks its thread
        // against them, and the vectorised one's conditions were checked above.
        unsafe { job.queue.launch_threads(kernel.for_rows_of(across), [across, rows, 1], &params) }
    }
}
