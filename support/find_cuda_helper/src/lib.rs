//! Replaces the crate through which `cust` finds a CUDA toolkit and links libcuda.

/// Links nothing: the plugin opens the driver at run time, in `src/cuda/driver.rs`.
pub fn include_cuda() {}
