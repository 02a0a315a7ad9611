//! Launches kernels/chirp.cu.

use std::ffi::CStr;

use cust::DeviceCopy;

use super::params::{COMPLEX_BYTES, Components, Level, PassMemory, Table, line_threads};
use crate::cuda::memory::Cached;
use crate::cuda::module::Kernel;
use crate::cuda::queue::Shape;
use crate::cuda::{Address, Queue, Result};
use crate::filter::Group;
use crate::filter::chirp::Chirp;

/// The kernels in order, each with the axis that it transforms.
const STEPS: [(&CStr, usize); 4] =
    [(c"chirp_rows", 0), (c"chirp_columns", 1), (c"respond_columns", 1), (c"restore_rows", 0)];

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct Params {
    input: Components,
    output: Components,
    chirp_tables: [Address; 3],
    length: u32,
    sections: u32,
    response: Table,
    bias: Level,
    cosines_across: Address,
    cosines: Address,
    filtered: Address,
    component: u32,
}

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
        for component in 0..input.count {
            for (name, axis) in STEPS {
                let chirp = Chirp::new(extent[axis]);
                let tables =
                    self.0[axis].get(&chirp, |memory| memory.upload(queue, &chirp.tables()))?;
                let params = Params {
                    input,
                    output,
                    chirp_tables: [0, 1, 2]
                        .map(|index| tables + (index * chirp.length * COMPLEX_BYTES) as Address),
                    length: chirp.length as u32,
                    sections: chirp.sections as u32,
                    response,
                    bias,
                    // The first step's result has been used up when the third writes over it.
                    cosines_across: scratch,
                    filtered: scratch,
                    cosines: scratch + (extent[0] * extent[1] * COMPLEX_BYTES) as Address,
                    component,
                };
                let shape = Shape {
                    grid: [extent[1 - axis], chirp.sections, 1],
                    block: [line_threads(chirp.fft_length), 1, 1],
                };
                // SAFETY: a block touches one line, and only its first `length` points.
                unsafe {
                    queue.launch(
                        Kernel::new("chirp", name).of_length(chirp.fft_length),
                        shape,
                        &params,
                    )
                }?;
            }
        }
        Ok(())
    }
}
