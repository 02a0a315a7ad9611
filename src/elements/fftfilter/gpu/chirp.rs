//! Launches kernels/fftfilter/chirp.cu.

use super::{COMPLEX_BYTES, PassMemory};
use crate::cuda::{Address, Cached, Queue, Result};
use crate::elements::fftfilter::plan::chirp::{Chirp, Chirps};
use crate::kernels::fftfilter::{self as kernels, ChirpParams};

pub fn scratch_bytes(chirps: &Chirps) -> usize {
    chirps.columns.len() * chirps.down.length * (COMPLEX_BYTES + size_of::<f32>())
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
        let Chirps { across, down, columns, own } = chirps;
        // Each with the axis that it transforms, its lines, and the sections that it writes in each.
        let steps = [
            (kernels::chirp_rows(across.fft_length), 0, down.length, across.sections_of(columns)),
            (kernels::chirp_columns(down.fft_length), 1, columns.len(), down.sections),
            (kernels::respond_columns(down.fft_length), 1, columns.len(), down.sections),
            (kernels::restore_rows(across.fft_length), 0, down.length, across.sections),
        ];
        for component in 0..input.count {
            for (kernel, axis, lines, sections) in steps {
                let chirp = *[across, down][axis];
                let tables =
                    self.0[axis].get(&chirp, |memory| memory.upload(queue, &chirp.tables()))?;
                let [plain, shifted, spectra] = [0, 1, 2].map(|index| {
                    (tables + (index * chirp.length * COMPLEX_BYTES) as Address).into()
                });
                let params = ChirpParams {
                    input,
                    output,
                    chirp: kernels::Chirp {
                        plain,
                        shifted,
                        spectra,
                        length: chirp.length as i32,
                        sections: chirp.sections as i32,
                    },
                    response,
                    first_column: columns.start as i32,
                    columns: columns.len() as i32,
                    own: *own as f32,
                    bias,
                    // The first step's result has been used up when the third writes over it.
                    cosines_across: scratch.into(),
                    filtered: scratch.into(),
                    cosines: (scratch + (columns.len() * down.length * COMPLEX_BYTES) as Address)
                        .into(),
                    component,
                };
                // SAFETY: a block touches one line, and in the spectrum only the chosen columns.
                unsafe { queue.launch(kernel, [lines, sections, 1], &params) }?;
            }
        }
        Ok(())
    }
}
