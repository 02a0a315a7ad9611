//! Products and quotients of complex numbers on the CPU, rounded step by step as kernels/combine/complex.cu does.

use rayon::prelude::*;

use super::cpu::is_nan;
use super::plan::{Arithmetic, Combination};
use crate::layout::{HostOutput, Plane};
use crate::samples::{Real, Sample};

/// Smith's method, as in NumPy. The divisor's square would overflow or vanish long before the quotient does.
fn over<R: Real>(mut a: [R; 2], mut b: [R; 2]) -> [R; 2] {
    let zero = R::narrow(0.0);
    let magnitude = |part: R| if part < zero { -part } else { part };
    if b == [zero; 2] {
        return a.map(|part| part / zero);
    }
    if magnitude(b[0]) < magnitude(b[1]) {
        (a, b) = ([a[1], -a[0]], [b[1], -b[0]]);
    }
    let ratio = b[1] / b[0];
    [a[0] + a[1] * ratio, a[1] - a[0] * ratio].map(|part| part / (b[0] + b[1] * ratio))
}

pub fn combine<const BYTES: usize, S: Sample<BYTES>>(
    combination: &Combination,
    weights: &[f64],
    inputs: &[Vec<Plane<&[u8]>>],
    output: &mut HostOutput,
) {
    let (pattern, narrow) = (&combination.planes[0].pattern, S::Real::narrow);
    let (sample_type, (lowest, highest)) =
        (combination.layout.sample_type(), combination.layout.limits());
    let numbers = output[0].data.as_chunks_mut::<BYTES>().0.par_chunks_mut(2).with_min_len(1 << 13);
    numbers.enumerate().for_each(|(index, output)| {
        let mut terms = inputs.iter().zip(weights).map(|(input, weight)| {
            let part = |part: usize| S::decode(input[0].data.as_chunks().0[2 * index + part], 0);
            [0, 1].map(|at| narrow(*weight) * (part(at) - narrow(pattern[0].zero)))
        });
        let first = terms.next().expect("the leader always gives one");
        let result = terms.fold(first, |a, [re, im]| match combination.arithmetic {
            Arithmetic::Divide => over(a, [re, im]),
            Arithmetic::Correlate => [a[0] * re - a[1] * -im, a[0] * -im + a[1] * re],
            _ => [a[0] * re - a[1] * im, a[0] * im + a[1] * re],
        });
        for ((output, part), terms) in output.iter_mut().zip(result).zip(pattern) {
            let part = if !sample_type.is_float() && is_nan(part) { narrow(0.0) } else { part };
            *output =
                S::encode(part + narrow(terms.constant), 0, (narrow(lowest), narrow(highest)));
        }
    });
}
