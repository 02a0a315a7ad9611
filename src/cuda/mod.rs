//! Everything that talks to the driver.
//!
//! Each driver call that needs a context takes a [`Current`], which exists only while that context
//! is pushed on this thread. Resources hold their [`Context`] and push it again to free themselves.

mod built_in;
mod components;
mod context;
pub mod cufft;
mod device;
mod driver;
mod egl;
pub mod elementwise;
mod error;
mod host_memory;
mod job;
mod memory;
mod module;
pub(crate) mod process;
mod queue;
mod relay;
mod resident;
mod staging;
mod stream;
pub mod texture;

pub use context::{Context, Current, take_cleanup_error};
pub use device::{DeviceInfo, HostReach};
pub use driver::Address;
pub use egl::Registration;
pub use error::{Error, Result};
pub use host_memory::HostBlock;
pub use job::{Gpu, GpuJob};
pub use memory::{Cached, DeviceMemory};
pub use module::{Function, Module};
pub use process::{ParentOnly, is_forked};
pub use queue::{LaunchSize, Queue};
pub use resident::{Placement, Resident};
pub use staging::{DeviceFrame, OVERRUN_BYTES, Planes};
