//! `cudaadd`, rounded step by step as kernels/add/add.cu does.

use std::ops::{Add, Mul, Sub};

use rayon::prelude::*;

use super::plan::{Addition, Lane};
use crate::layout::{HostInput, HostOutput, Layout, SampleType};
use crate::workers;

/// Enough work to be worth handing to another thread.
const TASK_SAMPLES: usize = 1 << 16;
/// The lane pattern is repeated to about this length, so that the inner loop vectorises.
const RUN_SAMPLES: usize = 256;

trait Real: Copy + Sync + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    fn narrow(value: f64) -> Self;
    /// Saturates, then rounds with ties to even. A `u32` comes out with the right bits.
    fn to_level(self, limits: (Self, Self)) -> i32;
}

/// Adding 1.5 times the power of two at which a float's step becomes 1 leaves the rounded integer
/// in its low bits. Unlike `round_ties_even`, that vectorises on every x86-64.
macro_rules! real {
    ($float:ty, $rounder:expr) => {
        impl Real for $float {
            fn narrow(value: f64) -> Self {
                value as $float
            }
            fn to_level(self, (lowest, highest): (Self, Self)) -> i32 {
                let rounder: $float = $rounder;
                (self.max(lowest).min(highest) + rounder).to_bits().wrapping_sub(rounder.to_bits())
                    as i32
            }
        }
    };
}
real!(f32, 12_582_912.0);
real!(f64, 6_755_399_441_055_744.0);

trait Sample<const BYTES: usize> {
    type Real: Real;
    fn decode(bytes: [u8; BYTES], shift: u32) -> Self::Real;
    fn encode(value: Self::Real, shift: u32, limits: (Self::Real, Self::Real)) -> [u8; BYTES];
}

macro_rules! integer_sample {
    ($integer:ty, $bytes:expr, $real:ty) => {
        impl Sample<$bytes> for $integer {
            type Real = $real;
            fn decode(bytes: [u8; $bytes], shift: u32) -> $real {
                (<$integer>::from_le_bytes(bytes) >> shift).into()
            }
            fn encode(value: $real, shift: u32, limits: ($real, $real)) -> [u8; $bytes] {
                ((value.to_level(limits) << shift) as $integer).to_le_bytes()
            }
        }
    };
}
integer_sample!(u8, 1, f32);
integer_sample!(u16, 2, f32);
integer_sample!(i16, 2, f32);
integer_sample!(u32, 4, f64);
integer_sample!(i32, 4, f64);

impl Sample<4> for f32 {
    type Real = f32;
    fn decode(bytes: [u8; 4], _: u32) -> f32 {
        f32::from_le_bytes(bytes)
    }
    fn encode(value: f32, _: u32, _: (f32, f32)) -> [u8; 4] {
        // The one NaN that NVIDIA's GPUs produce.
        if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }.to_le_bytes()
    }
}

impl Sample<8> for f64 {
    type Real = f64;
    fn decode(bytes: [u8; 8], _: u32) -> f64 {
        f64::from_le_bytes(bytes)
    }
    fn encode(value: f64, _: u32, _: (f64, f64)) -> [u8; 8] {
        if value.is_nan() { 0x7fff_ffff_ffff_ffff } else { value.to_bits() }.to_le_bytes()
    }
}

/// A row's lanes, repeated, as one array for each term.
struct Pattern<R> {
    constant: Vec<R>,
    weight: Vec<R>,
    zero: Vec<R>,
    shift: u32,
    limits: (R, R),
}

impl<R: Real> Pattern<R> {
    fn new(addition: &Addition, lanes: &[Lane]) -> Self {
        let repeated = |term: fn(&Lane) -> f64| {
            let terms = lanes.iter().cycle().take(RUN_SAMPLES.next_multiple_of(lanes.len()));
            terms.map(|lane| R::narrow(term(lane))).collect()
        };
        let (lowest, highest) = addition.layout.limits();
        Self {
            constant: repeated(|lane| lane.constant),
            weight: repeated(|lane| lane.weight),
            zero: repeated(|lane| lane.zero),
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
            let lane = within(self.constant.len());
            let mut length = (self.constant.len() - lane).min(output.len() - done);
            let samples = output[done..].iter_mut().zip(&input[done..]).zip(&self.constant[lane..]);
            if let Some(operand) = operand.map(|bytes| bytes.as_chunks::<BYTES>().0) {
                let operand = &operand[within(operand.len())..];
                length = length.min(operand.len());
                let terms = operand.iter().zip(&self.weight[lane..]).zip(&self.zero[lane..]);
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
}

fn add_planes<const BYTES: usize, S: Sample<BYTES>>(
    addition: &Addition,
    position: u64,
    input: &HostInput,
    output: &mut HostOutput,
) {
    let operand = addition.operand.as_deref();
    for (plane, (input, output)) in input.iter().zip(output).enumerate() {
        let patterns: Vec<_> =
            addition.patterns[plane].iter().map(|lanes| Pattern::new(addition, lanes)).collect();
        let Layout::Video(video) = &addition.layout else {
            let tasks = output.data.par_chunks_mut(TASK_SAMPLES * BYTES).enumerate();
            return tasks.for_each(|(task, output)| {
                let (first, operand) =
                    (task * TASK_SAMPLES, operand.map(|operand| operand.bytes()));
                patterns[0].add::<BYTES, S>(
                    output,
                    &input.data[first * BYTES..],
                    operand,
                    position + first as u64,
                );
            });
        };
        let row_bytes = video.planes[plane].row_bytes;
        let rows = output.data.par_chunks_mut(output.stride).enumerate();
        rows.with_min_len(TASK_SAMPLES.div_ceil(row_bytes)).for_each(|(y, row)| {
            let (input, operand) =
                (&input.data[y * input.stride..], operand.map(|operand| operand.row(plane, y)));
            patterns[y % patterns.len()].add::<BYTES, S>(&mut row[..row_bytes], input, operand, 0);
        });
    }
}

/// `position` is how many samples of an array came before this buffer.
pub fn add(addition: &Addition, position: u64, input: &HostInput, output: &mut HostOutput) {
    let add_planes = match addition.layout.sample_type() {
        SampleType::U8 => add_planes::<1, u8>,
        SampleType::U16 => add_planes::<2, u16>,
        SampleType::S16 => add_planes::<2, i16>,
        SampleType::U32 => add_planes::<4, u32>,
        SampleType::S32 => add_planes::<4, i32>,
        SampleType::F32 => add_planes::<4, f32>,
        SampleType::F64 => add_planes::<8, f64>,
    };
    workers::COMPUTE.run(|| add_planes(addition, position, input, output));
}
