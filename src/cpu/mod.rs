//! The operations on the CPU.

pub(crate) mod add;
pub mod filter;
