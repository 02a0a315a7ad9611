//! Launches a kernel that takes the same rows of several planes, sample by sample or 16 bytes at a time.

use super::{Address, Queue, Result};
use crate::kernels::common::{SPECIAL, VECTOR_BYTES};
use crate::kernels::{Kernel, Plain};
use crate::layout::{Plane, PlaneShape, SampleType};

/// The general kernel and the vectorised one, by [`Rows::variant`].
pub type Builds<P> = [fn(usize) -> Kernel<P>; 2];

pub struct Rows {
    pub planes: Vec<Plane<Address>>,
    pub samples: usize,
    pub count: usize,
    sample_type: SampleType,
}

impl Rows {
    /// If `may_join`, rows without gaps between them become one long row.
    pub fn new(
        mut planes: Vec<Plane<Address>>,
        shape: PlaneShape,
        sample_type: SampleType,
        may_join: bool,
    ) -> Self {
        let (mut samples, mut count) = (shape.row_bytes / sample_type.bytes(), shape.rows);
        if may_join && planes.iter().all(|plane| plane.stride == shape.row_bytes) {
            (samples, count) = (samples * count, 1);
            planes.iter_mut().for_each(|plane| plane.stride = 0);
        }
        Self { planes, samples, count, sample_type }
    }

    /// Which build of a kernel takes these samples.
    pub fn variant(&self, is_special: bool) -> usize {
        self.sample_type as usize + if is_special { SPECIAL } else { 0 }
    }

    /// Uses the second kernel if the rows are aligned and its other conditions are `met`.
    ///
    /// # Safety
    ///
    /// The kernels must keep to these rows, and all else in `params` must be as they need it.
    pub unsafe fn launch<P: Plain>(
        &self,
        queue: &Queue,
        kernels: [Kernel<P>; 2],
        met: bool,
        params: &P,
    ) -> Result<()> {
        let is_vectorised = met && self.planes.iter().all(is_aligned);
        let each = if is_vectorised { VECTOR_BYTES / self.sample_type.bytes() } else { 1 };
        let across = self.samples.div_ceil(each);
        let kernel = kernels[usize::from(is_vectorised)].for_rows_of(across);
        // SAFETY: the caller's promise.
        unsafe { queue.launch_threads(kernel, [across, self.count, 1], params) }
    }
}

pub fn is_aligned(plane: &Plane<Address>) -> bool {
    (plane.data as usize | plane.stride).is_multiple_of(VECTOR_BYTES)
}
