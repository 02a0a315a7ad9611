//! The exact filter: a cosine transform by FFTs of the picture's own sides, as in kernels/fftfilter/cosine.h.
//!
//! Lines go through the FFTs in Makhoul's order: even samples, and then odd ones backwards.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_PI_2;

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::plan::Table;
use super::samples::{Geometry, Reader, Writer};
use super::transforms::{Transforms, batch_lines, in_batches, transpose};

/// [`half_sample_shifts`] by length.
pub type Shifts = BTreeMap<usize, Vec<Complex32>>;

pub fn filter(
    transforms: &Transforms,
    shifts: &mut Shifts,
    table: &Table,
    input: &Reader,
    output: Writer,
) {
    let Geometry { width, height, stride, .. } = output.geometry;
    for length in [width, height] {
        shifts.entry(length).or_insert_with(|| half_sample_shifts(length));
    }
    let [across, down] = [width, height].map(|length| &shifts[&length]);
    let row_pairs = height.div_ceil(2);
    transforms.with_workspace([width * row_pairs, width * height], |rows, columns| {
        in_batches(rows, width, |first, batch| {
            transform_rows(transforms, across, input, first, batch)
        });
        in_batches(columns, height, |first, batch| {
            let mut pairs = vec![Complex32::ZERO; batch.len() / height * row_pairs];
            transpose(&mut pairs, row_pairs, first, |pair| &rows[pair * width..]);
            for (column, pairs) in batch.chunks_mut(height).zip(pairs.chunks(row_pairs)) {
                let (evens, odds) = column.split_at_mut(row_pairs);
                evens.iter_mut().zip(pairs).for_each(|(point, pair)| *point = pair.re.into());
                odds.iter_mut().rev().zip(pairs).for_each(|(point, pair)| *point = pair.im.into());
            }
            filter_columns(transforms, down, table, first, batch);
        });

        // Twice the usual batch, because its rows lie in two runs.
        let rows_each = 2 * batch_lines(width);
        output.data.par_chunks_mut(rows_each * stride).enumerate().for_each(|(index, data)| {
            let output = Writer { data, geometry: output.geometry, bias: output.bias };
            invert_rows(transforms, across, columns, index * rows_each, output);
        });
    });
}

/// `exp(i π k / 2N)`, since the mirror lies between samples.
fn half_sample_shifts(length: usize) -> Vec<Complex32> {
    (0..length).map(|k| Complex32::cis((FRAC_PI_2 * k as f64 / length as f64) as f32)).collect()
}

fn times_i(z: Complex32) -> Complex32 {
    Complex32::new(-z.im, z.re)
}

/// Each point from 1 up becomes `combine` of itself, the point at `N - k` and its shift.
fn combine_opposites(
    line: &mut [Complex32],
    shifts: &[Complex32],
    copy: &mut [Complex32],
    combine: impl Fn(Complex32, Complex32, Complex32) -> Complex32,
) {
    copy.copy_from_slice(line);
    for ((point, opposite), shift) in line[1..].iter_mut().zip(copy.iter().rev()).zip(&shifts[1..])
    {
        *point = combine(*point, *opposite, *shift);
    }
}

/// Leaves twice the cosine transforms of an even row and the next, as real and imaginary parts.
/// A last row that has no next one goes twice.
fn transform_rows(
    transforms: &Transforms,
    shifts: &[Complex32],
    input: &Reader,
    first_pair: usize,
    batch: &mut [Complex32],
) {
    let [width, height] = transforms.size;
    let mut spare = vec![Complex32::ZERO; width];
    for (pair, line) in (first_pair..).zip(batch.chunks_mut(width)) {
        input.load_pairs(&mut spare, 0, [2 * pair, (2 * pair + 1).min(height - 1)]);
        let (evens, odds) = line.split_at_mut(width.div_ceil(2));
        evens.iter_mut().zip(spare.chunks(2)).for_each(|(point, two)| *point = two[0]);
        odds.iter_mut().rev().zip(spare.chunks_exact(2)).for_each(|(point, two)| *point = two[1]);
    }
    transforms.forward[0].process(batch);
    for line in batch.chunks_mut(width) {
        combine_opposites(line, shifts, &mut spare, |own, opposite, shift| {
            own * shift.conj() + opposite * shift
        });
        line[0] *= 2.0;
    }
}

/// The inverse transform gives the even rows. Its second half is the conjugate of the odd rows as
/// the conjugate response would filter them, so a real response needs no more.
fn filter_columns(
    transforms: &Transforms,
    shifts: &[Complex32],
    table: &Table,
    first: usize,
    batch: &mut [Complex32],
) {
    let height = transforms.size[1];
    transforms.forward[1].process(batch);
    let mut conjugated = vec![Complex32::ZERO; if table.is_complex { batch.len() } else { 0 }];
    // A mirrored line has nothing at the Nyquist frequency, so the last stays zero.
    let mut cosines = vec![0.0; height + 1];
    for (index, column) in batch.chunks_mut(height).enumerate() {
        for ((cosine, point), shift) in cosines.iter_mut().zip(&*column).zip(shifts) {
            *cosine = 2.0 * (point * shift.conj()).re;
        }
        let gains = table.column(first + index);
        if table.is_complex {
            let (gains, other) = (gains.as_chunks().0, &mut conjugated[index * height..][..height]);
            respond(column, &cosines, shifts, gains, |[re, im]| Complex32::new(re, im));
            respond(other, &cosines, shifts, gains, |[re, im]| Complex32::new(re, -im));
        } else {
            respond(column, &cosines, shifts, gains, Complex32::from);
        }
    }
    transforms.inverse[1].process(batch);
    if table.is_complex {
        transforms.inverse[1].process(&mut conjugated);
        let evens = height.div_ceil(2);
        for (column, conjugated) in batch.chunks_mut(height).zip(conjugated.chunks(height)) {
            column[evens..].copy_from_slice(&conjugated[evens..]);
        }
    }
}

/// Fills `column` for its inverse FFT. Frequency `k - N` shares point `k`, and its gain lies `N` later.
fn respond<Entry: Copy>(
    column: &mut [Complex32],
    cosines: &[f32],
    shifts: &[Complex32],
    entries: &[Entry],
    gain: impl Fn(Entry) -> Complex32,
) {
    let term = |(entry, cosine): (&Entry, &f32)| gain(*entry) * cosine;
    let positive = entries.iter().zip(cosines).map(term);
    let negative = entries[column.len()..].iter().zip(cosines.iter().rev()).map(term);
    for ((point, shift), (positive, negative)) in
        column.iter_mut().zip(shifts).zip(positive.zip(negative))
    {
        *point = (positive - times_i(negative)) * shift;
    }
}

/// `output` holds some rows, from the even row `first` on. The odd rows lie backwards at the end of
/// each column, and stay so in `lines`.
fn invert_rows(
    transforms: &Transforms,
    shifts: &[Complex32],
    columns: &[Complex32],
    first: usize,
    output: Writer,
) {
    let Geometry { width, height, stride, .. } = output.geometry;
    let count = output.data.len().div_ceil(stride);
    let (mut lines, mut spare) =
        (vec![Complex32::ZERO; count * width], vec![Complex32::ZERO; width]);
    let (evens, odds) = lines.split_at_mut(count.div_ceil(2) * width);
    transpose(evens, width, first / 2, |x| &columns[x * height..]);
    transpose(odds, width, height - first / 2 - count / 2, |x| &columns[x * height..]);

    // The even samples and the odd ones need a transform each. Both results are real, so they share one.
    let both =
        |own: Complex32, opposite: Complex32| own + opposite + times_i((own - opposite).conj());
    for line in lines.chunks_mut(width) {
        combine_opposites(line, shifts, &mut spare, |own, opposite, shift| {
            both(own, opposite) * shift
        });
        line[0] = both(line[0], Complex32::ZERO);
    }
    transforms.inverse[0].process(&mut lines);

    let mut values = vec![[0.0; 2]; width.div_ceil(2)];
    for (y, row) in output.data.chunks_mut(stride).enumerate() {
        let line = &lines[if y % 2 == 0 { y / 2 } else { count - 1 - y / 2 } * width..][..width];
        for ((two, even), odd) in values.iter_mut().zip(line).zip(line.iter().rev()) {
            // Odd rows arrive conjugated, which exchanges the two transforms.
            *two = if y % 2 == 0 { [even.re, odd.im] } else { [even.im, odd.re] };
        }
        output
            .geometry
            .store(row, values.as_flattened()[..width].iter().map(|value| value + output.bias));
    }
}
