//! What a plan is made for.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hardware {
    pub multiprocessors: usize,
    /// The most shared memory for a block.
    pub shared_bytes: usize,
    pub has_tensor_cores: bool,
}

impl Hardware {
    /// For the CPU, and for samples of more than 8 bits on any GPU. At those depths two methods can differ by
    /// more than the one level within which the back ends must agree, so the choice cannot follow the device.
    pub const ANY: Self =
        Self { multiprocessors: 132, shared_bytes: 48 << 10, has_tensor_cores: false };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    /// float32.
    Single,
    /// fp16 on tensor cores, with sums in float32.
    Half,
}

impl Precision {
    /// Those in a cell of kernels/fftfilter/cell.h.
    pub fn lines(self) -> usize {
        if self == Self::Half { 4 } else { 2 }
    }
}
