//! Launches kernels/fftfilter/chirp.cu.

use super::{COMPLEX_BYTES, PassMemory};
use crate::cuda::{Address, Cached, Queue, Result};
use crate::elements::fftfilter::plan::chirp::Chirp;
use crate::kernels::fftfilter::{self as kernels, ChirpParams};
use crate::layout::Group;

pub fn scratch_bytes(group: &Group) -> usize {
    group.width * group.height * (COMPLEX_BYTES + size_of::<f32>())
}

/// The chirp tables of one pass, across and down.
#[derive(Default)]
pub struct Chirps([Cached<Chirp>; 2]);

impl Chirps {
    /// # Safety
    ///
    /// `memory` must be that of a whole-frame pass, with [`scratch_bytes`] of scratch.
    pub unsafe fn filter(&mut self, queue: &Queue, memory: PassMemory) -> Result<()> {
        let PassMemory { input, output, response, bias, scratch } = memory;
        let extent = [input.width as usize, input.height as usize];
        let chirps = extent.map(Chirp::new);
        let [across, down] = chirps.map(|chirp| chirp.fft_length);
        // Each with the axis that it transforms.
        let steps = [
            (kernels::chirp_rows(across), 0),
            (kernels::chirp_columns(down), 1),
            (kernels::respond_columns(down), 1),
            (kernels::restore_rows(across), 0),
        ];
        for component in 0..input.count {
            for (kernel, axis) in steps {
                let chirp = chirps[axis];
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
                    bias,
                    // The first step's result has been used up when the third writes over it.
                    cosines_across: scratch.into(),
                    filtered: scratch.into(),
                    cosines: (scratch + (extent[0] * extent[1] * COMPLEX_BYTES) as Address).into(),
                    component,
                };
                // SAFETY: a block touches one line, and only its first `length` points.
                unsafe { queue.launch(kernel, [extent[1 - axis], chirp.sections, 1], &params) }?;
            }
        }
        Ok(())
    }
}
