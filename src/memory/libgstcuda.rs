//! GStreamer's CUDA library (1.22 and later), which has no Rust bindings and may be absent.

use std::ffi::c_int;
use std::path::PathBuf;

use cust::sys::CUcontext;
use glib::translate::{FromGlibPtrNone, UnsafeFrom, from_glib_full};
use gst::prelude::*;
use once_cell::sync::Lazy;

use crate::cuda::{self, Context, DeviceInfo, ParentOnly};
use crate::library::{Library, folder_of};

pub const CONTEXT_TYPE: &str = "gst.cuda.context";
/// `GST_MAP_CUDA`. Without it, a map downloads the memory.
pub const MAP_FLAG: gst::ffi::GstMapFlags = gst::ffi::GST_MAP_FLAG_LAST << 1;

type Object = *mut gst::ffi::GstObject;

/// The start of `GstCudaMemory`, which is the same in every version.
#[repr(C)]
struct CudaMemory {
    memory: gst::ffi::GstMemory,
    context: Object,
}

pub struct GstCuda {
    load_library: unsafe extern "C" fn() -> c_int,
    memory_init_once: unsafe extern "C" fn(),
    context_new_wrapped: unsafe extern "C" fn(CUcontext, c_int) -> Object,
    context_get_handle: unsafe extern "C" fn(Object) -> CUcontext,
    buffer_pool_new: unsafe extern "C" fn(Object) -> *mut gst::ffi::GstBufferPool,
    is_cuda_memory: unsafe extern "C" fn(*const gst::ffi::GstMemory) -> c_int,
    /// From 1.24. Before that, a buffer's producer had always waited for it.
    memory_sync: Option<unsafe extern "C" fn(*const gst::ffi::GstMemory)>,
}

pub const FILE: &str = "libgstcuda-1.0.so.0";

/// Beside libgstreamer. A search of the library path could find that of another GStreamer.
pub fn folder() -> Option<PathBuf> {
    // SAFETY: the function takes any value, and returns a string that lies in libgstreamer.
    folder_of(unsafe { gst::ffi::gst_flow_get_name(gst::ffi::GST_FLOW_OK) }.addr())
}

static INSTALLED: Lazy<Option<GstCuda>> = Lazy::new(|| {
    let library = Library::open(folder()?.join(FILE)).ok()?;
    // SAFETY: the fields' types are the signatures in GStreamer's headers, 1.22 to 1.28.
    unsafe {
        Some(GstCuda {
            load_library: library.function("gst_cuda_load_library")?,
            memory_init_once: library.function("gst_cuda_memory_init_once")?,
            context_new_wrapped: library.function("gst_cuda_context_new_wrapped")?,
            context_get_handle: library.function("gst_cuda_context_get_handle")?,
            buffer_pool_new: library.function("gst_cuda_buffer_pool_new")?,
            is_cuda_memory: library.function("gst_is_cuda_memory")?,
            memory_sync: library.function("gst_cuda_memory_sync"),
        })
    }
});

pub fn is_installed() -> bool {
    INSTALLED.is_some()
}

impl GstCuda {
    /// The library, ready for use. Taking a device shows that this process may use the driver.
    pub fn get(_: &DeviceInfo) -> Option<&'static Self> {
        static IS_READY: Lazy<bool> = Lazy::new(|| {
            // SAFETY: neither takes arguments, and the second needs the first to have succeeded.
            INSTALLED.as_ref().is_some_and(|library| unsafe {
                let has_driver = (library.load_library)() != 0;
                if has_driver {
                    (library.memory_init_once)();
                }
                has_driver
            })
        });
        INSTALLED.as_ref().filter(|_| *IS_READY)
    }

    /// A `GstCudaContext` for one of our primary contexts.
    pub fn wrap(&self, primary: &Context) -> Option<SharedContext> {
        // SAFETY: a primary context is never released, and the wrapper does not own it.
        let object: Option<gst::Object> = unsafe {
            from_glib_full((self.context_new_wrapped)(primary.raw(), primary.device().handle))
        };
        object.map(SharedContext::new)
    }

    pub fn new_pool(&self, shared: &SharedContext) -> gst::BufferPool {
        // SAFETY: it is a GstCudaContext, and the function returns a full reference.
        unsafe { from_glib_full((self.buffer_pool_new)(shared.0.as_ptr())) }
    }

    /// Waits for the work that another element's stream still has on the buffer.
    pub fn wait_for(&self, buffer: &gst::BufferRef) {
        if let (Some(sync), Some(_)) = (self.memory_sync, SharedContext::of(buffer)) {
            // SAFETY: all of the buffer is CUDA memory.
            buffer.iter_memories().for_each(|memory| unsafe { sync(memory.as_ptr()) });
        }
    }
}

/// A `GstCudaContext`.
#[derive(Clone, PartialEq)]
pub struct SharedContext(ParentOnly<gst::Object>);

impl SharedContext {
    fn new(object: gst::Object) -> Self {
        Self(ParentOnly::new(object))
    }

    /// The context of a buffer that lies wholly in the CUDA memory of one.
    pub fn of(buffer: &gst::BufferRef) -> Option<Self> {
        let library = INSTALLED.as_ref()?;
        let mut contexts = buffer.iter_memories().map(|memory| {
            // SAFETY: the library has confirmed the memory's type before it is cast.
            unsafe {
                ((library.is_cuda_memory)(memory.as_ptr()) != 0)
                    .then(|| (*memory.as_ptr().cast::<CudaMemory>()).context)
            }
        });
        let first = contexts.next()??;
        // SAFETY: the memory holds a reference to its context.
        contexts
            .all(|other| other == Some(first))
            .then(|| Self::new(unsafe { gst::Object::from_glib_none(first) }))
    }

    pub fn context(&self) -> cuda::Result<Context> {
        let library = INSTALLED.as_ref().expect("no such object is accepted without the library");
        // SAFETY: it is a GstCudaContext, which keeps its handle alive.
        unsafe {
            Context::foreign(
                (library.context_get_handle)(self.0.as_ptr()),
                self.device_id(),
                self.clone(),
            )
        }
    }

    pub fn from_gst_context(context: &gst::ContextRef) -> Option<Self> {
        let object = context.structure().get::<gst::Object>(CONTEXT_TYPE).ok()?;
        (object.type_().name() == "GstCudaContext" && is_installed()).then(|| Self::new(object))
    }

    pub fn to_gst_context(&self) -> gst::Context {
        let mut context = gst::Context::new(CONTEXT_TYPE, true);
        let structure = context.make_mut().structure_mut();
        // nvcodec reads the field by its exact type.
        let object = self
            .0
            .to_value()
            .transform_with_type(self.0.type_())
            .expect("an object is of its own type");
        // SAFETY: a GstObject may be used from any thread.
        structure
            .set_value(CONTEXT_TYPE, unsafe { glib::SendValue::unsafe_from(object.into_raw()) });
        structure.set("cuda-device-id", self.device_id());
        context
    }

    pub fn device_id(&self) -> u32 {
        self.0.property("cuda-device-id")
    }
}
