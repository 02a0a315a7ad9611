//! The `rscuda` GStreamer plugin. docs/architecture.md is the guide to the source.
//!
//! The public modules serve this repository's benchmarks and are no stable API.

pub mod addition;
pub mod cpu;
pub mod cuda;
pub mod elements;
pub mod filter;
pub mod frame;
#[path = "../kernels/modules.rs"]
pub mod kernel_modules;
mod user_kernel;
mod workers;

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    // A plugin whose init fails stays blacklisted, so a missing GPU must not fail it.
    if let Err(error) = cuda::Context::primary(0) {
        gst::info!(elements::CAT, "No GPU at load; will try again at start: {error}");
    }
    elements::register(plugin)
}

gst::plugin_define!(
    rscuda,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("CARGO_PKG_VERSION"),
    "MIT/X11",
    env!("CARGO_PKG_NAME"),
    env!("CARGO_PKG_NAME"),
    "Unknown package origin"
);
