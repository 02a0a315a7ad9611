//! A libcuda for machines without a GPU. It is for tests alone; driver/driver.h describes it.

/// The folder in which the build left `libcuda.so.1`.
pub const DIRECTORY: &str = env!("OUT_DIR");
