//! `cudakernel`: launches a user's kernels. That is trusted code: nothing here can stop it from
//! touching memory that it should not.

mod arguments;
mod arrays;
mod expression;
mod files;
mod frames;
mod rehearsal;
mod run;
mod textures;

pub use self::expression::run_expression;
pub use self::files::{Files, find_file, read_file, stream_sizes};
pub use self::frames::start_output;
pub use self::run::{Pass, Passes, Runner};
