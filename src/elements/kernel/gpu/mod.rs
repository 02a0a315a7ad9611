//! `cudakernel`: loads and launches a user's kernel. That is trusted code: nothing here can stop
//! it from touching memory that it should not.

mod arguments;
mod run;

pub use self::arguments::Facts;
pub use self::run::{Call, Runner, run_expression, upload_file};
