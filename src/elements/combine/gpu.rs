//! `cudacombine` on the GPU: launches kernels/combine/combine.cu.

use std::array::from_fn;
use std::ops::Range;

use super::plan::{Combination, PlanePlan, Role};
use crate::cuda::elementwise::{Builds, Rows, is_aligned, kernels_for};
use crate::cuda::{Address, GpuJob, Result};
use crate::kernels::KernelId;
use crate::kernels::combine::*;
use crate::layout::{Plane, PlaneShape};
use crate::samples::Real;

const IN_FLOATS: Builds<CombineParams<f32>> = [combine_samples, combine_vectors];
/// For two inputs of weight 1.
const PLAIN_IN_FLOATS: Builds<CombineParams<f32>> = [combine_samples, combine_plain_vectors];
const IN_DOUBLES: Builds<CombineParams<f64>> = [combine_double_samples, combine_double_vectors];
const COMPLEX_IN_FLOATS: Builds<CombineParams<f32>> = [combine_complex; 2];
const COMPLEX_IN_DOUBLES: Builds<CombineParams<f64>> = [combine_double_complex; 2];

/// About what a multiprocessor's threads load at once.
const BYTES_AHEAD: usize = 16 << 10;

pub fn kernels(combination: &Combination) -> impl Iterator<Item = KernelId> {
    combination.planes.iter().flat_map(move |plane| {
        let of_builds = move |is_plain| {
            let (in_floats, in_doubles) = builds(combination, is_plain);
            kernels_for(
                combination.layout.sample_type(),
                plane.luma.is_some(),
                in_floats,
                in_doubles,
            )
        };
        [false, true].into_iter().flat_map(of_builds)
    })
}

fn builds(
    combination: &Combination,
    is_plain: bool,
) -> (Builds<CombineParams<f32>>, Builds<CombineParams<f64>>) {
    match combination.mixes_parts {
        true => (COMPLEX_IN_FLOATS, COMPLEX_IN_DOUBLES),
        false => (if is_plain { PLAIN_IN_FLOATS } else { IN_FLOATS }, IN_DOUBLES),
    }
}

/// There is one weight for each input.
pub fn combine(combination: &Combination, weights: &[f64], job: &mut GpuJob) -> Result<()> {
    job.check(&combination.layout.plane_shapes(job.input().shapes()[0].bytes()));
    assert!(weights.len() == job.inputs().current.len() && weights.len() <= MOST_INPUTS);
    let (in_floats, in_doubles) = builds(combination, weights == [1.0; 2]);
    let mut done = vec![0; combination.planes.len()];
    job.in_bands(|job, available| {
        for (plane, done) in done.iter_mut().enumerate() {
            let luma = combination.planes[plane].luma;
            let with_luma =
                luma.map_or(usize::MAX, |luma| available[luma.plane].div_ceil(luma.rows));
            let part =
                Part { combination, weights, plane, rows: *done..available[plane].min(with_luma) };
            match combination.layout.sample_type().needs_doubles() {
                _ if part.rows.is_empty() => continue,
                true => part.launch(in_doubles, job)?,
                false => part.launch(in_floats, job)?,
            }
            *done = part.rows.end;
        }
        Ok(done.clone())
    })
}

struct Part<'a> {
    combination: &'a Combination,
    weights: &'a [f64],
    plane: usize,
    rows: Range<usize>,
}

impl Part<'_> {
    fn launch<R: Real>(&self, kernels: Builds<CombineParams<R>>, job: &GpuJob) -> Result<()> {
        let Self { combination, weights, plane, rows: Range { start, end } } = *self;
        let (layout, PlanePlan { pattern, luma }) =
            (&combination.layout, &combination.planes[plane]);
        let (inputs, place) =
            (job.inputs().current.iter().map(|frame| frame.planes()), luma.unwrap_or_default());
        let luma_of = |planes: &[Plane<Address>]| {
            let rows = planes[place.plane].rows_from(start * place.rows, place.rows);
            Plane { data: rows.data + place.offset as Address, ..rows }
        };
        let lumas: Vec<_> = inputs.clone().map(luma_of).collect();
        let planes =
            inputs.chain([job.output().planes()]).map(|all| all[plane].rows_from(start, 1));
        let shape = PlaneShape { rows: end - start, ..job.output().shapes()[plane] };
        let rows = Rows::new(planes.collect(), shape, layout.sample_type(), luma.is_none());

        let (output, input) = (rows.planes[weights.len()], |index: usize| index % weights.len());
        let (terms, bytes) =
            (|index: usize| pattern[index % pattern.len()], layout.sample_type().bytes());
        let passed = |byte: usize| if terms(byte / bytes).role == Role::Passed { 0xff } else { 0 };
        let params = CombineParams {
            output: output.data.into(),
            input: from_fn(|index| rows.planes[input(index)].data.into()),
            luma: from_fn(|index| lumas[input(index)].data.into()),
            input_stride: from_fn(|index| rows.planes[input(index)].stride as u32),
            luma_stride: from_fn(|index| lumas[input(index)].stride as u32),
            output_stride: output.stride as u32,
            luma_step: place.step as u32,
            bytes_ahead: (BYTES_AHEAD * job.queue.device().multiprocessors) as u32,
            inputs: weights.len() as u32,
            operation: combination.arithmetic as u32,
            row_samples: rows.samples as u32,
            rows: rows.count as u32,
            shift: layout.shift(),
            period: pattern.len() as u32,
            role: from_fn(|index| terms(index).role as u32),
            passed_bits: [0, 4].map(|first| u32::from_le_bytes(from_fn(|at| passed(first + at)))),
            zero: from_fn(|index| R::narrow(terms(index).zero)),
            constant: from_fn(|index| R::narrow(terms(index).constant)),
            weight: from_fn(|index| R::narrow(weights[input(index)])),
            black: R::narrow(combination.black),
            unit: R::narrow(combination.unit),
            per_unit: R::narrow(combination.unit.recip()),
            lowest: R::narrow(layout.limits().0),
            highest: R::narrow(layout.limits().1),
        };
        let has_luma_in_step =
            pattern.len() == 2 && place.step == 2 * bytes && lumas.iter().all(is_aligned);
        let suits_vectors = 4 % pattern.len() == 0 && (luma.is_none() || has_luma_in_step);
        let kernels = kernels.map(|build| build(rows.variant(luma.is_some())));
        // SAFETY: the rows and their luma lie within the job's planes, and the kernels check their thread.
        unsafe {
            match combination.mixes_parts {
                true => job.queue.launch_threads(kernels[0], [rows.samples / 2, 1, 1], &params),
                false => rows.launch(&job.queue, kernels, suits_vectors, &params),
            }
        }
    }
}
