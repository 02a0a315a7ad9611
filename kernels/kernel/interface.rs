//! What cudakernel's trial launches need.

use super::{In, Out};

shared! {
    use {};

    /// Words, and what belongs in them: those of `source`, or without one `noise & mask | set`. The noise
    /// depends on the word's address alone.
    struct Filling {
        words: Out<u32>,
        source: In<u32>,
        count: u32,
        mask: u32,
        set: u32,
    }

    struct Comparison {
        filling: Filling,
        /// Gains the number of words that are further than `tolerance` from what belongs in them.
        total: Out<u32>,
        tolerance: u32,
        /// 2 looks only at every second word, which is the upper half of a double.
        step: u32,
    }
}

kernels! {
    "kernel/trial" {
        fill_words(Filling) in [256, 1];
        count_unlike_words(Comparison) in [256, 1];
    }
}
