//! The kinds of memory that a stream's buffers can be in. Each is one file that implements [`Kind`].

mod allocator;
mod block;
mod cuda;
pub mod handover;
mod kind;
mod libgstcuda;
mod mapping;
mod nvmm;
mod pool;
pub mod sharing;
mod system;

pub use self::kind::{Access, Camera, Home, KernelHabits, Kind, Opening, Surface};
pub use self::libgstcuda::SharedContext;
pub use self::nvmm::Likeness;
pub use self::pool::{Pool, PoolSpec};
use crate::format::Format;

pub static SYSTEM: &dyn Kind = &system::System;
/// In order of preference.
pub static KINDS: [&dyn Kind; 3] = [&cuda::CudaMemory, &nvmm::Nvmm, SYSTEM];

pub fn kind_of(format: &Format) -> &'static dyn Kind {
    let features = format.caps.as_ref().and_then(|caps| caps.features(0));
    let is_named = |kind: &&dyn Kind| {
        kind.feature().zip(features).is_some_and(|(name, all)| all.contains(name))
    };
    KINDS.into_iter().find(is_named).unwrap_or(SYSTEM)
}

/// The registry keeps the pad templates, which depend on these libraries, until one of them comes or goes.
pub fn declare_libraries(plugin: &gst::Plugin) {
    let flags = gst::PluginDependencyFlags::empty();
    if let Some(folder) = libgstcuda::folder() {
        plugin.add_dependency(&[], &[&folder.to_string_lossy()], &[libgstcuda::FILE], flags);
    }
    // The loader finds NVIDIA's through one of these two.
    plugin.add_dependency(&["LD_LIBRARY_PATH"], &[], nvmm::FILES.as_flattened(), flags);
    plugin.add_dependency(&[], &["/etc"], &["ld.so.cache"], flags);
}
