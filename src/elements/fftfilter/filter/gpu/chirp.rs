//! Launches kernels/fftfilter/chirp.cu.

use super::memory::{COMPLEX_BYTES, PassMemory, batch_size};
use super::plan::{Chirp, Chirps};
use crate::cuda::{Address, Cached, Queue, Result};
use crate::kernels::fftfilter::{self as kernels, ChirpParams};

/// In the spectrum of one component.
fn points(chirps: &Chirps) -> usize {
    chirps.columns().len() * chirps.down.length()
}

pub fn scratch_bytes(chirps: &Chirps, components: usize) -> usize {
    batch_size(points(chirps), components) * points(chirps) * (COMPLEX_BYTES + size_of::<f32>())
}

/// The chirp tables of one pass, across and down.
#[derive(Default)]
pub struct Tables([Cached<Chirp>; 2]);

impl Tables {
    /// # Safety
    ///
    /// `memory` must be that of a whole-frame pass, with [`scratch_bytes`] of scratch.
    pub unsafe fn filter(
        &mut self,
        queue: &Queue,
        chirps: &Chirps,
        memory: PassMemory,
    ) -> Result<()> {
        let PassMemory { input, output, response, bias, scratch } = memory;
        let (&Chirps { across, down, own }, columns) = (chirps, chirps.columns());
        // Each with the axis that it transforms, which way, and its lines.
        let steps = [
            (kernels::chirp_rows(across.fft_length), 0, 0, down.length()),
            (kernels::chirp_columns(down.fft_length), 1, 0, columns.len()),
            (kernels::respond_columns(down.fft_length), 1, 1, columns.len()),
            (kernels::restore_rows(across.fft_length), 0, 1, down.length()),
        ];
        let after = |start: Address, points: usize| start + (points * COMPLEX_BYTES) as Address;
        let (components, batch) =
            (input.count as usize, batch_size(points(chirps), input.count as usize));
        for first in (0..components).step_by(batch) {
            for (kernel, axis, way, lines) in steps {
                let chirp = [across, down][axis];
                let [given, wanted] = chirp.ways()[way];
                let tables =
                    self.0[axis].get(&chirp, |memory| memory.upload(queue, &chirp.tables()))?;
                let params = ChirpParams {
                    input,
                    output,
                    chirp: kernels::Chirp {
                        plain: tables.into(),
                        shifted: after(tables, chirp.length()).into(),
                        spectra: after(tables, 2 * chirp.length() + way * chirp.spectra_points())
                            .into(),
                        given,
                        wanted,
                    },
                    response,
                    first_column: columns.start as i32,
                    columns: columns.len() as u32,
                    own,
                    bias,
                    // The first step's result has been used up when the third writes over it.
                    cosines_across: scratch.into(),
                    filtered: scratch.into(),
                    cosines: after(scratch, batch * points(chirps)).into(),
                    first_component: first as u32,
                };
                let blocks = if given.count == 1 { 1 } else { wanted.count as usize };
                // SAFETY: a block touches one line, and in that only the given and the wanted points.
                unsafe {
                    queue.launch(kernel, [lines, blocks, batch.min(components - first)], &params)
                }?;
            }
        }
        Ok(())
    }
}
