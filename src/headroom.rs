//! Finds out whether there is memory for large work before it starts.
//!
//! Rust, GLib and the libraries that do the work all end the process when an allocation fails, and most
//! of their allocations cannot be made any other way. So the whole is asked for once, and given back.

use crate::failure::{Failure, Result};

/// Work that needs less goes ahead unasked.
const LEAST_BYTES: usize = 4 << 20;
/// For the small allocations that go with any work, and for its threads' stacks.
const SPARE_BYTES: usize = 32 << 20;

/// Fails unless the process could allocate that much more now.
#[track_caller]
pub fn require(bytes: usize) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    if bytes < LEAST_BYTES || trial.try_reserve_exact(bytes.saturating_add(SPARE_BYTES)).is_ok() {
        // The compiler would leave out an allocation that nothing uses.
        std::hint::black_box(&trial);
        return Ok(());
    }
    Err(Failure::new(
        gst::ResourceError::NoSpaceLeft,
        format!(
            "There is not enough memory for this work, which needs {} MB more. Free some, raise the process's limit, or use a smaller size",
            bytes.div_ceil(1_000_000)
        ),
    ))
}
