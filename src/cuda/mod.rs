//! The operations on the GPU, and everything that talks to the driver.
//!
//! Each driver call that needs a context takes a [`Current`], which exists only while that context
//! is pushed on this thread. Resources hold their [`Context`] and push it again to free themselves.

pub mod add;
mod context;
mod device;
mod driver;
mod error;
pub mod filter;
mod host_memory;
mod library;
mod memory;
mod module;
pub(crate) mod nvrtc;
mod process;
mod queue;
mod relay;
mod stream;
mod transfer;
pub(crate) mod user;

pub use context::{Context, Current, take_cleanup_error};
pub use error::{Error, Result};
pub use host_memory::HostBlock;
pub use library::Library;
pub use memory::{Address, DeviceMemory};
pub use process::is_forked;
pub use queue::Queue;
pub use transfer::{DeviceFrame, Gpu, Planes};
