//! The `rscuda` GStreamer plugin. docs/architecture.md is the guide to the source.
//!
//! The public modules serve this repository's benchmarks, and are no stable API.

// Without the plugin's entry point, the unit tests compile only what they use.
#![cfg_attr(test, allow(dead_code))]

mod base;
pub mod cuda;
pub mod elements;
mod failure;
mod files;
pub mod format;
mod headroom;
#[path = "../kernels/mod.rs"]
pub mod kernels;
mod lanes;
pub mod layout;
pub mod library;
mod log;
mod memory;
mod numeric;
mod operation;
mod samples;
mod session;
mod workers;

pub use memory::handover::offer as offer_handover;

use self::log::CAT;

/// A device in exclusive mode allows one context, which a decoder or another process may need.
fn retain_unless_exclusive() -> cuda::Result<()> {
    if cuda::DeviceInfo::get(0)?.is_exclusive {
        gst::info!(CAT, "Device 0 is in exclusive mode, so its context waits for its first use");
        return Ok(());
    }
    cuda::Context::primary(0).map(drop)
}

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    // A plugin whose init fails stays blacklisted, so a missing GPU must not fail it.
    if let Err(error) = retain_unless_exclusive() {
        gst::info!(CAT, "No GPU at load; will try again at start: {error}");
    }
    memory::declare_libraries(plugin);
    elements::register(plugin)
}

#[cfg(not(test))]
gst::plugin_define!(
    rscuda,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("RSCUDA_VERSION"),
    "MIT/X11",
    env!("CARGO_PKG_NAME"),
    env!("CARGO_PKG_NAME"),
    "Unknown package origin"
);
