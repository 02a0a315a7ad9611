//! Launches kernels/fftfilter/direct.cu.

use super::memory::PassMemory;
use super::plan::{Direct, Plan};
use crate::cuda::{Queue, Result};
use crate::kernels::fftfilter::{
    DIRECT_ROWS, DirectParams, DirectPart, convolve_directly, direct_columns,
};

/// Gathers strips of [`DIRECT_ROWS`] from several passes into one launch.
pub struct Strips {
    /// The largest of the passes'. The others' taps end in zeros.
    radius: usize,
    params: Option<DirectParams>,
    parts: usize,
    grid: [usize; 3],
}

impl Strips {
    pub fn new(plan: &Plan) -> Self {
        Self { radius: plan.direct_radius(), params: None, parts: 0, grid: [0, 0, 1] }
    }

    /// Adds those, from number `first` on, that read only the input's first `rows` rows. Returns the next one's number.
    pub fn add(&mut self, direct: &Direct, memory: PassMemory, first: usize, rows: usize) -> usize {
        let PassMemory { input, output, bias } = memory;
        let end = match rows >= input.height as usize {
            true => (input.height as usize).div_ceil(DIRECT_ROWS),
            false => rows.saturating_sub(self.radius) / DIRECT_ROWS,
        };
        let (first_block, first_row) = (self.grid[1] as u32, (first * DIRECT_ROWS) as i32);
        let part = DirectPart { input, output, taps: direct.taps, bias, first_block, first_row };
        let unused = DirectPart { first_block: u32::MAX, ..part };
        self.params.get_or_insert(DirectParams { parts: [unused; _] }).parts[self.parts] = part;
        self.parts += 1;
        let across = (input.width as usize).div_ceil(direct_columns(self.radius));
        self.grid[0] = self.grid[0].max(across * input.count as usize);
        self.grid[1] += end - first;
        end
    }

    /// # Safety
    ///
    /// Each `memory` that was added must be that of a pass.
    pub unsafe fn launch(self, queue: &Queue) -> Result<()> {
        let Some(params) = self.params.filter(|_| self.grid[1] > 0) else { return Ok(()) };
        // SAFETY: the kernel mirrors the positions outside each input, and stores only inside its output.
        unsafe { queue.launch(convolve_directly(self.radius), self.grid, &params) }
    }
}
