//! Launches a kernel that takes the same rows of several planes, sample by sample or 16 bytes at a time.

use super::{Address, Queue, Result};
use crate::kernels::common::{SPECIAL, VECTOR_BYTES};
use crate::kernels::{Kernel, KernelId, Plain};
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
        variant(self.sample_type, is_special)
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

/// The kernels that a stream of such samples may need, with the special builds or without.
pub fn kernels_for<P, Q>(
    sample_type: SampleType,
    is_special: bool,
    in_floats: Builds<P>,
    in_doubles: Builds<Q>,
) -> [KernelId; 2] {
    let variant = variant(sample_type, is_special);
    match sample_type.needs_doubles() {
        true => in_doubles.map(|build| build(variant).id),
        false => in_floats.map(|build| build(variant).id),
    }
}

fn variant(sample_type: SampleType, is_special: bool) -> usize {
    sample_type as usize + if is_special { SPECIAL } else { 0 }
}
