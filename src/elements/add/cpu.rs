//! `cudaadd`, rounded step by step as kernels/add/add.cu does.

use rayon::prelude::*;

use super::plan::{Addition, Terms};
use crate::layout::{HostInput, HostOutput, Layout};
use crate::samples::{Real, Sample, for_sample_type};
use crate::workers;

/// Enough work to be worth handing to another thread.
const TASK_SAMPLES: usize = 1 << 16;
/// A pattern is repeated to about this length, so that the inner loop vectorises.
const RUN_SAMPLES: usize = 256;

/// A row's pattern, repeated, as one array for each term.
struct Pattern<R> {
    constant: Vec<R>,
    weight: Vec<R>,
    zero: Vec<R>,
    black: Vec<R>,
    shift: u32,
    limits: (R, R),
}

impl<R: Real> Pattern<R> {
    fn new(addition: &Addition, pattern: &[Terms]) -> Self {
        let repeated = |term: fn(&Terms) -> f64| {
            let cycle = pattern.iter().cycle().take(RUN_SAMPLES.next_multiple_of(pattern.len()));
            cycle.map(|terms| R::narrow(term(terms))).collect()
        };
        let (lowest, highest) = addition.layout.limits();
        Self {
            constant: repeated(|terms| terms.constant),
            weight: repeated(|terms| terms.weight),
            zero: repeated(|terms| terms.zero),
            black: repeated(|terms| terms.black),
            shift: addition.layout.shift(),
            limits: (R::narrow(lowest), R::narrow(highest)),
        }
    }

    /// Adds a run of samples whose first is number `position` of the pattern and of the operand,
    /// both of which repeat.
    fn add<const BYTES: usize, S: Sample<BYTES, Real = R>>(
        &self,
        output: &mut [u8],
        input: &[u8],
        operand: Option<&[u8]>,
        position: u64,
    ) {
        let (output, input) = (output.as_chunks_mut::<BYTES>().0, input.as_chunks::<BYTES>().0);
        let (shift, limits) = (self.shift, self.limits);
        let mut done = 0;
        while done < output.len() {
            let within = |length: usize| ((position + done as u64) % length as u64) as usize;
            let phase = within(self.constant.len());
            let mut length = (self.constant.len() - phase).min(output.len() - done);
            let samples =
                output[done..].iter_mut().zip(&input[done..]).zip(&self.constant[phase..]);
            if let Some(operand) = operand.map(|bytes| bytes.as_chunks::<BYTES>().0) {
                let operand = &operand[within(operand.len())..];
                length = length.min(operand.len());
                let terms = operand.iter().zip(&self.weight[phase..]).zip(&self.zero[phase..]);
                for (((output, input), constant), ((operand, weight), zero)) in samples.zip(terms) {
                    let weighted = *weight * (S::decode(*operand, shift) - *zero);
                    *output =
                        S::encode(S::decode(*input, shift) + *constant + weighted, shift, limits);
                }
            } else {
                for ((output, input), constant) in samples {
                    *output = S::encode(S::decode(*input, shift) + *constant, shift, limits);
                }
            }
            done += length;
        }
    }

    /// The same for a row of video, with a gain for each sample.
    fn add_with_gains<const BYTES: usize, S: Sample<BYTES, Real = R>>(
        &self,
        output: &mut [u8],
        input: &[u8],
        operand: Option<&[u8]>,
        gains: &[u8],
    ) {
        let (shift, limits, run) = (self.shift, self.limits, self.constant.len());
        for (index, output) in output.as_chunks_mut::<BYTES>().0.chunks_mut(run).enumerate() {
            let part = index * run..index * run + output.len();
            let (input, gains) =
                (&input.as_chunks().0[part.clone()], &gains.as_chunks().0[part.clone()]);
            let operand = operand.map(|bytes| &bytes.as_chunks().0[part]);
            for (at, output) in output.iter_mut().enumerate() {
                let mut sum = S::decode(input[at], shift) - self.black[at];
                if let Some(operand) = operand {
                    sum = sum + self.weight[at] * (S::decode(operand[at], shift) - self.zero[at]);
                }
                let gain = R::narrow(f32::from_le_bytes(gains[at]).into());
                *output = S::encode(sum * gain + self.constant[at], shift, limits);
            }
        }
    }
}

fn add_planes<const BYTES: usize, S: Sample<BYTES>>(
    addition: &Addition,
    position: u64,
    input: &HostInput,
    output: &mut HostOutput,
) {
    let operand = addition.operand.as_ref().map(|operand| &operand.samples);
    for (plane, (input, output)) in input.iter().zip(output).enumerate() {
        let patterns: Vec<_> = addition.patterns[plane]
            .iter()
            .map(|pattern| Pattern::new(addition, pattern))
            .collect();
        let Layout::Video(video) = &addition.layout else {
            let tasks = output.data.par_chunks_mut(TASK_SAMPLES * BYTES).enumerate();
            return tasks.for_each(|(task, output)| {
                let (first, operand) = (task * TASK_SAMPLES, operand.map(|all| all.bytes()));
                let input = &input.data[first * BYTES..];
                patterns[0].add::<BYTES, S>(output, input, operand, position + first as u64);
            });
        };
        let row_bytes = video.planes[plane].row_bytes;
        let rows = output.data.par_chunks_mut(output.stride).enumerate();
        rows.with_min_len(TASK_SAMPLES.div_ceil(row_bytes)).for_each(|(y, row)| {
            let (input, operand) =
                (&input.data[y * input.stride..], operand.map(|operand| operand.row(plane, y)));
            let (pattern, row) = (&patterns[y % patterns.len()], &mut row[..row_bytes]);
            match &addition.gains {
                Some(gains) => {
                    pattern.add_with_gains::<BYTES, S>(row, input, operand, gains.row(plane, y))
                }
                None => pattern.add::<BYTES, S>(row, input, operand, 0),
            }
        });
    }
}

/// `position` is how many samples of an array came before this buffer.
pub fn add(addition: &Addition, position: u64, input: &HostInput, output: &mut HostOutput) {
    let sample_type = addition.layout.sample_type();
    workers::COMPUTE
        .run(|| for_sample_type!(sample_type, add_planes(addition, position, input, output)));
}
