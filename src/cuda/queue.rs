//! Queues kernels and copies on a stream whose context is current.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CString, c_void};
use std::ops::Range;
use std::ptr;

use cust::sys::{self, CUmemorytype};

use super::context::Handle;
use super::device::USUAL_SHARED_BYTES;
use super::driver::call;
use super::module::allow_shared;
use super::stream::Stream;
use super::{Address, Current, DeviceInfo, Function, HostReach, Module, Result, built_in};
use crate::kernels::common::{CopyParams, VECTOR_BYTES, copy_rows};
use crate::kernels::{Kernel, KernelId, Plain};
use crate::layout::Plane;

/// The kernels that one element has looked up, so that its frames take no shared lock. Each has the shared
/// memory that it is known to be allowed.
pub(super) type Functions = RefCell<HashMap<KernelId, (Handle<sys::CUfunc_st>, usize)>>;

/// Blocks in the grid, and threads in a block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LaunchSize {
    pub grid: [usize; 3],
    pub block: [usize; 3],
    /// Of dynamic shared memory.
    pub shared_bytes: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Location {
    Host(*mut u8),
    Device(Address),
    /// A CUDA array, whose rows lie in an order that only the GPU's copy and texture units know.
    Array(u64),
}

impl From<Plane<Address>> for Plane<Location> {
    fn from(plane: Plane<Address>) -> Self {
        Self { data: Location::Device(plane.data), stride: plane.stride }
    }
}

#[derive(Clone, Copy)]
pub struct Queue<'a> {
    pub(super) current: &'a Current<'a>,
    pub(super) stream: &'a Stream,
    pub(super) functions: &'a Functions,
}

impl Queue<'_> {
    pub fn current(&self) -> &Current<'_> {
        self.current
    }

    pub(super) fn raw(&self) -> sys::CUstream {
        self.stream.raw(self.current)
    }

    pub fn wait(&self) -> Result<()> {
        self.stream.wait(self.current)
    }

    pub fn device(&self) -> &'static DeviceInfo {
        self.current.context().device()
    }

    fn function(&self, id: KernelId, shared_bytes: usize) -> Result<sys::CUfunction> {
        let mut functions = self.functions.borrow_mut();
        let (function, allowed) = match functions.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert((built_in::load(self.current, id)?, USUAL_SHARED_BYTES))
            }
        };
        if shared_bytes > *allowed {
            // Other elements share the function, so all ask for the same.
            allow_shared(self.current, function.0, self.device().shared_bytes as u32)?;
            *allowed = self.device().shared_bytes;
        }
        Ok(function.0)
    }

    /// Has the driver compile these side by side. One that is launched without this is compiled then, alone.
    pub fn prepare(&self, kernels: impl IntoIterator<Item = KernelId>) -> Result<()> {
        built_in::load_all(self.current, kernels.into_iter().collect())
    }

    /// Launches a grid of that many blocks.
    ///
    /// # Safety
    ///
    /// The grid must be one that the kernel was written for, and all the memory that it will touch
    /// must stay allocated until the stream has been waited for.
    pub unsafe fn launch<P: Plain>(
        &self,
        kernel: Kernel<P>,
        grid: [usize; 3],
        params: &P,
    ) -> Result<()> {
        let size = LaunchSize {
            grid,
            block: [kernel.block[0], kernel.block[1], 1],
            shared_bytes: kernel.shared_bytes as u32,
        };
        let function = self.function(kernel.id, kernel.shared_bytes)?;
        // SAFETY: the kernel was declared with `P` and this block; the rest is the caller's promise.
        unsafe { self.launch_raw(function, size, ptr::from_ref(params).cast(), size_of::<P>()) }
    }

    /// Launches enough blocks for that many threads on each axis.
    ///
    /// # Safety
    ///
    /// As for [`Self::launch`].
    pub unsafe fn launch_threads<P: Plain>(
        &self,
        kernel: Kernel<P>,
        [x, y, z]: [usize; 3],
        params: &P,
    ) -> Result<()> {
        let grid = [x.div_ceil(kernel.block[0]), y.div_ceil(kernel.block[1]), z];
        // SAFETY: the caller's promise.
        unsafe { self.launch(kernel, grid, params) }
    }

    /// # Safety
    ///
    /// As for [`Self::launch`], with `arguments` packed as the function takes them.
    pub unsafe fn launch_function(
        &self,
        function: &Function,
        size: LaunchSize,
        arguments: &[u8],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.launch_raw(function.handle.0, size, arguments.as_ptr().cast(), arguments.len())
        }
    }

    unsafe fn launch_raw(
        &self,
        function: sys::CUfunction,
        size: LaunchSize,
        arguments: *const c_void,
        mut bytes: usize,
    ) -> Result<()> {
        // The values of CU_LAUNCH_PARAM_BUFFER_POINTER and _SIZE. In this form the size is checked.
        let [pointer_tag, size_tag] = [1, 2].map(ptr::without_provenance_mut::<c_void>);
        let mut extra =
            [pointer_tag, arguments.cast_mut(), size_tag, (&raw mut bytes).cast(), ptr::null_mut()];
        // The driver refuses an empty buffer of arguments.
        let extra = if bytes == 0 { ptr::null_mut() } else { extra.as_mut_ptr() };
        let [[gx, gy, gz], [bx, by, bz]] = [size.grid, size.block].map(|all| all.map(|n| n as u32));
        let (shared, stream, none) = (size.shared_bytes, self.raw(), ptr::null_mut());
        // SAFETY: the function belongs to the current context; the rest is the caller's promise.
        call(unsafe {
            sys::cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, none, extra)
        })
    }

    /// # Safety
    ///
    /// The bytes must stay allocated until the stream has been waited for.
    pub unsafe fn clear(&self, address: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        call(unsafe { sys::cuMemsetD8Async(address, 0, bytes, self.raw()) })
    }

    /// Writes the start of a variable, after the work queued so far, and waits for that.
    pub fn fill(&self, module: &Module, symbol: &str, bytes: &[u8]) -> Result<()> {
        let (mut address, mut room, name) = (0, 0, CString::new(symbol).unwrap_or_default());
        let module = module.handle.0;
        // SAFETY: the module is loaded in this context, the copy stays inside the variable,
        // and the wait ends it within the borrow.
        unsafe {
            call(sys::cuModuleGetGlobal_v2(&mut address, &mut room, module, name.as_ptr()))?;
            let (from, bytes) = (bytes.as_ptr().cast(), bytes.len().min(room));
            call(sys::cuMemcpyHtoDAsync_v2(address, from, bytes, self.raw())).and(self.wait())
        }
    }

    /// Copies rows within the device. `to` may be `from`, to swap bytes in place.
    ///
    /// # Safety
    ///
    /// Both planes must hold `rows` and stay allocated until the stream has been waited for.
    pub unsafe fn copy_rows(
        &self,
        [to, from]: [Plane<Address>; 2],
        row_bytes: usize,
        rows: Range<usize>,
        swaps_bytes: bool,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let [target, source] = [to, from].map(|plane| plane.rows_from(rows.start, 1).data);
        // A Thor's planes may be in ordinary host memory, of which only kernels know.
        let is_known = self.device().host_reach != HostReach::Any;
        if is_known && to.stride == row_bytes && from.stride == row_bytes && !swaps_bytes {
            // SAFETY: the caller's promise.
            return call(unsafe {
                sys::cuMemcpyDtoDAsync_v2(target, source, row_bytes * rows.len(), self.raw())
            });
        }
        // The driver's 2-D copy within a device may refuse a stride that it did not choose itself.
        let params = CopyParams {
            to: target.into(),
            from: source.into(),
            to_stride: to.stride as u32,
            from_stride: from.stride as u32,
            row_bytes: row_bytes as u32,
            rows: rows.len() as u32,
            swaps_bytes: swaps_bytes.into(),
        };
        let across = row_bytes.div_ceil(VECTOR_BYTES);
        // SAFETY: the kernel stays inside those rows; the rest is the caller's promise.
        unsafe {
            self.launch_threads(copy_rows().for_rows_of(across), [across, rows.len(), 1], &params)
        }
    }

    /// Copies rows between linear device memory and the host or an array.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy_rows`].
    pub(super) unsafe fn transfer_rows(
        &self,
        to: Plane<Location>,
        from: Plane<Location>,
        row_bytes: usize,
        rows: Range<usize>,
    ) -> Result<()> {
        use Location::{Array, Device, Host};
        if rows.is_empty() {
            return Ok(());
        }
        let first_row = |plane: Plane<Location>| match plane.data {
            Host(start) => Host(start.wrapping_add(rows.start * plane.stride)),
            Device(start) => Device(start + (rows.start * plane.stride) as Address),
            array @ Array(_) => array,
        };
        let describe = |location: Location| match location {
            Host(pointer) => (CUmemorytype::CU_MEMORYTYPE_HOST, pointer as u64, 0),
            Device(address) => (CUmemorytype::CU_MEMORYTYPE_DEVICE, address, 0),
            Array(handle) => (CUmemorytype::CU_MEMORYTYPE_ARRAY, handle, rows.start),
        };
        let is_packed = to.stride == row_bytes && from.stride == row_bytes;
        let (bytes, stream) = (row_bytes * rows.len(), self.raw());
        // SAFETY: the caller's promise.
        call(unsafe {
            match (first_row(to), first_row(from)) {
                (Device(to), Host(from)) if is_packed => {
                    sys::cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, stream)
                }
                (Host(to), Device(from)) if is_packed => {
                    sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, stream)
                }
                (target, source) => {
                    let (target, source) = (describe(target), describe(source));
                    // The driver reads only the address that the memory's type calls for.
                    let copy = sys::CUDA_MEMCPY2D {
                        srcXInBytes: 0,
                        srcY: source.2,
                        srcMemoryType: source.0,
                        srcHost: source.1 as _,
                        srcDevice: source.1,
                        srcArray: source.1 as _,
                        srcPitch: from.stride,
                        dstXInBytes: 0,
                        dstY: target.2,
                        dstMemoryType: target.0,
                        dstHost: target.1 as _,
                        dstDevice: target.1,
                        dstArray: target.1 as _,
                        dstPitch: to.stride,
                        WidthInBytes: row_bytes,
                        Height: rows.len(),
                    };
                    sys::cuMemcpy2DAsync_v2(&copy, stream)
                }
            }
        })
    }
}
