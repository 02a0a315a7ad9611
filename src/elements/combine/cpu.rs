//! `cudacombine` on the CPU, rounded step by step as kernels/combine/combine.cu does.

use rayon::prelude::*;

use super::complex::combine as combine_complex;
use super::plan::{Arithmetic, Combination, PlanePlan, Role, Terms};
use crate::layout::{HostOutput, Layout, Plane};
use crate::samples::{Real, Sample, for_sample_type};
use crate::workers;

/// Enough work to be worth handing to another thread.
const TASK_BYTES: usize = 1 << 16;
/// Samples are worked on in runs of this many, a multiple of every pattern, so that loops vectorise.
const RUN: usize = 240;

struct Combiner<'a, R> {
    combination: &'a Combination,
    plan: &'a PlanePlan,
    weights: Vec<R>,
    zeros: [R; RUN],
    constants: [R; RUN],
    unit: R,
    per_unit: R,
}

pub fn is_nan<R: Real>(value: R) -> bool {
    value.partial_cmp(&value).is_none()
}

impl<R: Real> Combiner<'_, R> {
    fn step(&self, values: &mut [R], others: &[R]) {
        fn each<R: Copy>(values: &mut [R], others: &[R], step: impl Fn(R, R) -> R) {
            values.iter_mut().zip(others).for_each(|(a, b)| *a = step(*a, *b));
        }
        match self.combination.arithmetic {
            Arithmetic::Add | Arithmetic::Average => each(values, others, |a, b| a + b),
            Arithmetic::Subtract => each(values, others, |a, b| a - b),
            Arithmetic::Difference => {
                each(values, others, |a, b| if a < b { b - a } else { a - b })
            }
            Arithmetic::Multiply | Arithmetic::Correlate => {
                each(values, others, |a, b| a * b * self.per_unit)
            }
            Arithmetic::Divide => each(values, others, |a, b| a * self.unit / b),
            Arithmetic::Minimum => {
                each(values, others, |a, b| if a <= b || is_nan(a) { a } else { b })
            }
            Arithmetic::Maximum => {
                each(values, others, |a, b| if a >= b || is_nan(a) { a } else { b })
            }
        }
    }

    /// The chroma of two pixels, each given as luma and chroma, whose lumas `step` makes into `result`.
    fn step_chroma(
        &self,
        [luma, chroma]: [R; 2],
        [other_luma, other_chroma]: [R; 2],
        result: R,
    ) -> R {
        let zero = R::narrow(0.0);
        match self.combination.arithmetic {
            Arithmetic::Multiply => (chroma * other_luma + other_chroma * luma) * self.per_unit,
            Arithmetic::Divide if other_luma > zero => {
                (chroma * self.unit - other_chroma * result) / other_luma
            }
            Arithmetic::Divide => zero,
            _ if result == luma => chroma,
            _ => other_chroma,
        }
    }

    /// Up to a run, from sample `start` of each input's row. `lumas` are the rows that chroma follows.
    fn run<const BYTES: usize, S: Sample<BYTES, Real = R>>(
        &self,
        output: &mut [[u8; BYTES]],
        start: usize,
        (rows, lumas): &(Vec<&[u8]>, Vec<&[u8]>),
    ) {
        let (layout, pattern, length) =
            (&self.combination.layout, &self.plan.pattern, output.len());
        let (shift, black, zero) =
            (layout.shift(), R::narrow(self.combination.black), R::narrow(0.0));
        let samples = |input: usize| &rows[input].as_chunks::<BYTES>().0[start..start + length];
        let with_role = |role: Role| {
            let places = (0..pattern.len()).filter(move |at| pattern[*at].role == role);
            places.flat_map(move |at| (at..length).step_by(pattern.len()))
        };
        let terms = |input: usize| {
            let (mut terms, mut luma, weight) = ([zero; RUN], [zero; RUN], self.weights[input]);
            for ((term, sample), zero) in terms.iter_mut().zip(samples(input)).zip(self.zeros) {
                *term = weight * (S::decode(*sample, shift) - zero);
            }
            for at in with_role(Role::FollowsLuma) {
                let byte = (start + at) / pattern.len() * self.plan.luma.unwrap_or_default().step;
                luma[at] =
                    weight * (S::decode(lumas[input].as_chunks().0[byte / BYTES], shift) - black);
            }
            (terms, luma)
        };

        let (mut values, mut luma) = terms(0);
        for (others, other_luma) in (1..rows.len()).map(terms) {
            let before = self.plan.luma.map(|_| (values, luma));
            self.step(&mut values[..length], &others);
            let Some((chroma, old_luma)) = before else { continue };
            self.step(&mut luma[..length], &other_luma);
            for at in with_role(Role::FollowsLuma) {
                values[at] = self.step_chroma(
                    [old_luma[at], chroma[at]],
                    [other_luma[at], others[at]],
                    luma[at],
                );
            }
        }
        match self.combination.arithmetic {
            Arithmetic::Average => {
                values.iter_mut().for_each(|sum| *sum = *sum / R::narrow(rows.len() as f64))
            }
            Arithmetic::Divide if !layout.sample_type().is_float() => {
                values.iter_mut().filter(|value| is_nan(**value)).for_each(|value| *value = zero)
            }
            _ => {}
        }
        let limits = (R::narrow(layout.limits().0), R::narrow(layout.limits().1));
        for ((output, value), constant) in output.iter_mut().zip(values).zip(self.constants) {
            *output = S::encode(value + constant, shift, limits);
        }
        with_role(Role::Passed).for_each(|at| output[at] = samples(0)[at]);
    }
}

fn combine_planes<const BYTES: usize, S: Sample<BYTES>>(
    combination: &Combination,
    weights: &[f64],
    inputs: &[Vec<Plane<&[u8]>>],
    output: &mut HostOutput,
) {
    for (plane, (plan, output)) in combination.planes.iter().zip(output).enumerate() {
        let repeated = |term: fn(&Terms) -> f64| {
            std::array::from_fn(|at| Real::narrow(term(&plan.pattern[at % plan.pattern.len()])))
        };
        let combiner = Combiner::<S::Real> {
            combination,
            plan,
            weights: weights.iter().copied().map(Real::narrow).collect(),
            zeros: repeated(|terms| terms.zero),
            constants: repeated(|terms| terms.constant),
            unit: Real::narrow(combination.unit),
            per_unit: Real::narrow(combination.unit.recip()),
        };
        // An array is cut into rows of a task's length.
        let (row_bytes, array_stride) = match &combination.layout {
            Layout::Video(video) => (video.planes[plane].row_bytes, None),
            Layout::Array { .. } => (TASK_BYTES, Some(TASK_BYTES)),
        };
        let rows = output.data.par_chunks_mut(array_stride.unwrap_or(output.stride)).enumerate();
        rows.with_min_len(TASK_BYTES.div_ceil(row_bytes)).for_each(|(y, row)| {
            let rows_of = |plane: usize, y: usize, offset: usize| -> Vec<&[u8]> {
                let row =
                    |input: &Plane<&'_ [u8]>| y * array_stride.unwrap_or(input.stride) + offset;
                inputs.iter().map(|input| &input[plane].data[row(&input[plane])..]).collect()
            };
            let lumas = plan.luma.map(|luma| rows_of(luma.plane, y * luma.rows, luma.offset));
            let (sources, length) =
                ((rows_of(plane, y, 0), lumas.unwrap_or_default()), row_bytes.min(row.len()));
            for (index, run) in row[..length].as_chunks_mut().0.chunks_mut(RUN).enumerate() {
                combiner.run::<BYTES, S>(run, index * RUN, &sources);
            }
        });
    }
}

pub fn combine(
    combination: &Combination,
    weights: &[f64],
    inputs: &[Vec<Plane<&[u8]>>],
    output: &mut HostOutput,
) {
    let sample_type = combination.layout.sample_type();
    workers::COMPUTE.run(|| match combination.mixes_parts {
        true => {
            for_sample_type!(sample_type, combine_complex(combination, weights, inputs, output))
        }
        false => {
            for_sample_type!(sample_type, combine_planes(combination, weights, inputs, output))
        }
    });
}
