//! FFTs of many rows or columns, shared among threads where there are enough of them.

use std::sync::{Arc, Mutex};

use fft_plans::SinglePlanner;
use rayon::prelude::*;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftDirection};

/// A picture in both orientations.
#[derive(Default)]
pub struct Workspace {
    pub rows: Vec<Complex32>,
    pub columns: Vec<Complex32>,
}

pub struct Transforms<'a> {
    pub size: [usize; 2],
    /// Across and down.
    pub forward: [Arc<dyn Fft<f32>>; 2],
    pub inverse: [Arc<dyn Fft<f32>>; 2],
    workspaces: &'a Mutex<Vec<Workspace>>,
}

impl<'a> Transforms<'a> {
    pub fn new(
        planner: &mut SinglePlanner,
        size: [usize; 2],
        workspaces: &'a Mutex<Vec<Workspace>>,
    ) -> Self {
        Self {
            size,
            forward: size.map(|length| planner.plan(length, FftDirection::Forward)),
            inverse: size.map(|length| planner.plan(length, FftDirection::Inverse)),
            workspaces,
        }
    }

    /// Lends two arrays of the given lengths, with stale contents.
    pub fn with_workspace(
        &self,
        lengths: [usize; 2],
        work: impl FnOnce(&mut [Complex32], &mut [Complex32]),
    ) {
        let mut space = self.workspaces.lock().unwrap().pop().unwrap_or_default();
        for (array, length) in [&mut space.rows, &mut space.columns].into_iter().zip(lengths) {
            array.resize(length.max(array.len()), Complex32::ZERO);
        }
        work(&mut space.rows[..lengths[0]], &mut space.columns[..lengths[1]]);
        self.workspaces.lock().unwrap().push(space);
    }
}

/// A small tile is one batch, and a batch's reads across long lines fill two cache lines.
pub fn batch_lines(length: usize) -> usize {
    (4096 / length).max(16)
}

/// Calls `work` with runs of whole lines and the number of each run's first.
pub fn in_batches(
    points: &mut [Complex32],
    length: usize,
    work: impl Fn(usize, &mut [Complex32]) + Sync,
) {
    let lines = batch_lines(length);
    let batches = points.par_chunks_mut(lines * length).enumerate();
    batches.for_each(|(index, batch)| work(index * lines, batch));
}

/// Point `i` of the batch's line `n` becomes `crossing(i)[first + n]`.
pub fn transpose<'r>(
    batch: &mut [Complex32],
    length: usize,
    first: usize,
    crossing: impl Fn(usize) -> &'r [Complex32],
) {
    // Four points at a time, which halves the stores.
    for i in (0..length - length % 4).step_by(4) {
        let [a, b, c, d] = [0, 1, 2, 3].map(|next| &crossing(i + next)[first..]);
        for ((((line, a), b), c), d) in batch.chunks_exact_mut(length).zip(a).zip(b).zip(c).zip(d) {
            line[i..i + 4].copy_from_slice(&[*a, *b, *c, *d]);
        }
    }
    for i in length - length % 4..length {
        batch
            .chunks_exact_mut(length)
            .zip(&crossing(i)[first..])
            .for_each(|(line, point)| line[i] = *point);
    }
}
