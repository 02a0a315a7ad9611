//! Small pieces of arithmetic that several elements use.

/// The index that position `i` has in a line of `length` that goes on mirrored at both ends.
pub fn mirror(i: isize, length: usize) -> usize {
    if (0..length as isize).contains(&i) {
        return i as usize;
    }
    let folded = i.rem_euclid(2 * length as isize) as usize;
    folded.min(2 * length - 1 - folded)
}

/// The frequency, in bins, that index `k` of a transform stands for.
pub fn signed_bin(k: usize, period: usize) -> isize {
    if 2 * k > period { k as isize - period as isize } else { k as isize }
}

/// The index at which a transform holds the frequency `bin`.
pub fn wrapped_bin(bin: isize, period: usize) -> usize {
    bin.rem_euclid(period as isize) as usize
}

/// The value that has `share` of them below it. There must be one, and `share` must be under 1.
pub fn quantile<T: Copy + Into<f64>>(values: impl IntoIterator<Item = T>, share: f32) -> T {
    let mut values: Vec<_> = values.into_iter().collect();
    let index = (share * values.len() as f32) as usize;
    *values.select_nth_unstable_by(index, |a, b| (*a).into().total_cmp(&(*b).into())).1
}

pub fn lerp(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * share
}
