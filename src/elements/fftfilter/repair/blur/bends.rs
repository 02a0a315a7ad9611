//! Measures the fine detail that a blur would have wiped out, here and in kernels/fftfilter/sum.cu.
//!
//! A *bend* is a second difference in the direction that the blur softens most. Their squares are added up block by block,
//! in one order on both back ends. A block with a highlight counts as having none, since a highlight may be that sharp.

use rayon::prelude::*;

use super::levels::{Levels, Request, gather};
use super::picture::{Picture, Region};
use super::{Look, edges};
use crate::failure::Result;
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{BEND_BLOCK, BEND_REACH, BendParams, measure_bends};
use crate::layout::Group;
use crate::operation::Samples;
use crate::workers;

#[derive(Clone, Copy)]
pub struct Bends {
    /// From a sample to one of its two neighbours.
    offset: [isize; 2],
    /// The least gathered level of a highlight.
    bright: u16,
}

impl Bends {
    pub fn new(blur: &Picture, bright: f32) -> Self {
        let offset =
            edges::softest(blur).0.map(|share| (BEND_REACH as f32 * share).round() as isize);
        Self { offset, bright: bright as u16 }
    }

    /// Each block's energy and its middle, from the highest energy down.
    pub fn of(self, frame: &Levels) -> Vec<(f32, [usize; 2])> {
        const INSIDE: usize = BEND_BLOCK - 2 * BEND_REACH;
        let ([across, down], [right, below]) =
            (frame.size.map(|side| side / BEND_BLOCK), self.offset);
        let block = |index: usize| {
            let [left, top] =
                [index % across, index / across].map(|block| block * BEND_BLOCK + BEND_REACH);
            let (mut columns, mut brightest) = ([0.0; INSIDE], 0);
            for y in (top..top + INSIDE).step_by(2) {
                let [before, own, after] = [-1, 0, 1].map(|way| {
                    &frame.row(y.wrapping_add_signed(way * below))
                        [left.wrapping_add_signed(way * right)..][..INSIDE]
                });
                for (x, sum) in columns.iter_mut().enumerate() {
                    let bend = f32::from(before[x]) - 2.0 * f32::from(own[x]) + f32::from(after[x]);
                    (*sum, brightest) = (*sum + bend * bend, brightest.max(own[x]));
                }
            }
            let energy = if brightest < self.bright { columns.iter().sum() } else { 0.0 };
            (energy, [left + INSIDE / 2, top + INSIDE / 2])
        };
        let mut blocks: Vec<(f32, _)> = (0..across * down).into_par_iter().map(block).collect();
        blocks.sort_by(|a, b| b.0.total_cmp(&a.0));
        blocks
    }

    /// The highest energy in a region of the frame in hand, which must hold a block.
    pub fn most(self, look: &mut Look, group: &Group, region: Region) -> Result<f32> {
        let request = Request::rectangle(group, region);
        let Samples::Gpu(job) = &mut *look.samples else {
            let frame = gather(look, &[request])?.remove(0);
            return Ok(workers::COMPUTE.run(|| self.of(&frame))[0].0);
        };
        let [across, down] = region.size.map(|side| side / BEND_BLOCK);
        let scratch = &mut look.engines.gpu.prepare(look.layout, job)?.scratch;
        let params = BendParams {
            input: Components::new(look.layout, group, job.input().planes())
                .cropped(region.corner, region.size),
            energies: scratch.reserve(&job.queue, across * down * size_of::<f32>())?.into(),
            shift: request.shift(look.layout),
            bright: self.bright.into(),
            right: self.offset[0] as i32,
            down: self.offset[1] as i32,
        };
        // SAFETY: a bend stays inside its block, the blocks lie in the group, and the scratch was just reserved for them.
        unsafe { job.queue.launch(measure_bends(), [across, down, 1], &params) }?;
        Ok(scratch.download(&job.queue, 0, across * down)?.into_iter().fold(0.0, f32::max))
    }
}
