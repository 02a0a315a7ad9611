//! `cudakernel`: loads and launches a user's kernel. That is trusted code: nothing here can stop
//! it from touching memory that it should not.

mod arguments;
mod run;

use std::ffi::CString;
use std::sync::Arc;

use cust::sys::{self, CUfunction_attribute};

pub use self::arguments::Facts;
pub use self::run::{Call, Runner, run_expression, upload_file};
use super::context::Handle;
use super::driver::call;
use super::module::{find_function, load_module};
use super::queue::Shape;
use super::{Context, Queue, Result};
use crate::user_kernel::Program;

pub struct Module {
    context: Context,
    handle: Handle<sys::CUmod_st>,
}

impl Module {
    pub fn load(queue: &Queue, program: &Program) -> Result<Self> {
        Ok(Self {
            handle: load_module(queue.current(), &program.image)?,
            context: queue.current().context().clone(),
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: its functions hold it, and each buffer's launch was waited for.
        self.context.release(|| unsafe { sys::cuModuleUnload(self.handle.0) });
    }
}

pub struct Function {
    handle: Handle<sys::CUfunc_st>,
    /// The largest block that it can have on this GPU.
    pub most_threads: usize,
    module: Arc<Module>,
}

impl Function {
    pub fn find(queue: &Queue, module: &Arc<Module>, symbol: &str) -> Result<Self> {
        let handle = find_function(
            queue.current(),
            &module.handle,
            &CString::new(symbol).unwrap_or_default(),
        )?;
        let (attribute, mut most_threads) =
            (CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0);
        // SAFETY: the function's context is current, and the pointer is to a local.
        call(unsafe { sys::cuFuncGetAttribute(&mut most_threads, attribute, handle.0) })?;
        Ok(Self { handle, most_threads: most_threads as usize, module: module.clone() })
    }

    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    fn launch(&self, queue: &Queue, shape: Shape, arguments: &[u8]) -> Result<()> {
        // SAFETY: the arguments were packed by the kernel's own signature, and the memory that
        // they name outlives the buffer. What the kernel does with it is the user's word.
        unsafe {
            queue.launch_function(self.handle.0, shape, arguments.as_ptr().cast(), arguments.len())
        }
    }
}
