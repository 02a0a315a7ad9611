//! Queues kernels and copies on a stream whose context is current.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use cust::memory::DeviceCopy;
use cust::sys::{self, CUmemorytype};

use super::context::Handle;
use super::driver::call;
use super::module::Kernel;
use super::stream::Stream;
use super::{Address, Current, Result};
use crate::frame::Plane;

/// The kernels that one element has looked up, so that its frames take no shared lock.
pub(super) type Functions = RefCell<HashMap<Kernel, Handle<sys::CUfunc_st>>>;

/// Blocks in the grid, and threads in a block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub grid: [usize; 3],
    pub block: [usize; 3],
}

impl Shape {
    /// Blocks of 256 threads, which take several rows each if the rows are short.
    pub fn for_rows(threads_across: usize, rows: usize) -> Self {
        let width = threads_across.next_power_of_two().min(256);
        Self::covering([threads_across, rows, 1], [width, 256 / width, 1])
    }

    /// Enough blocks of `block` threads for `threads` on each axis.
    pub fn covering(threads: [usize; 3], block: [usize; 3]) -> Self {
        Self { grid: [0, 1, 2].map(|axis| threads[axis].div_ceil(block[axis])), block }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Location {
    Host(*mut u8),
    Device(Address),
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

    pub(super) fn function(&self, kernel: Kernel) -> Result<sys::CUfunction> {
        Ok(match self.functions.borrow_mut().entry(kernel) {
            Entry::Occupied(known) => known.get().0,
            Entry::Vacant(place) => place.insert(kernel.load(self.current)?).0,
        })
    }

    /// # Safety
    ///
    /// `params` must mirror the kernel's struct, `shape` must be one that it was written for, and
    /// all the memory that it will touch must stay allocated until the stream has been waited for.
    pub(super) unsafe fn launch<P: DeviceCopy>(
        &self,
        kernel: Kernel,
        shape: Shape,
        params: &P,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.launch_function(
                self.function(kernel)?,
                shape,
                ptr::from_ref(params).cast(),
                size_of::<P>(),
            )
        }
    }

    /// # Safety
    ///
    /// As for [`Self::launch`], with the kernel's arguments packed in `bytes` at `arguments`.
    pub(super) unsafe fn launch_function(
        &self,
        function: sys::CUfunction,
        shape: Shape,
        arguments: *const c_void,
        mut bytes: usize,
    ) -> Result<()> {
        // The values of CU_LAUNCH_PARAM_BUFFER_POINTER and _SIZE. In this form the size is checked.
        let [pointer_tag, size_tag] = [1, 2].map(ptr::without_provenance_mut::<c_void>);
        let mut extra =
            [pointer_tag, arguments.cast_mut(), size_tag, (&raw mut bytes).cast(), ptr::null_mut()];
        // The driver refuses an empty buffer of arguments.
        let extra = if bytes == 0 { ptr::null_mut() } else { extra.as_mut_ptr() };
        let ([gx, gy, gz], [bx, by, bz]) =
            (shape.grid.map(|n| n as u32), shape.block.map(|n| n as u32));
        // SAFETY: the function belongs to the current context; the rest is the caller's promise.
        call(unsafe {
            sys::cuLaunchKernel(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                0,
                self.raw(),
                ptr::null_mut(),
                extra,
            )
        })
    }

    /// # Safety
    ///
    /// Both planes must hold `rows` and stay allocated until the stream has been waited for.
    pub(super) unsafe fn copy_rows(
        &self,
        to: Plane<Location>,
        from: Plane<Location>,
        row_bytes: usize,
        rows: Range<usize>,
    ) -> Result<()> {
        use Location::{Device, Host};
        if rows.is_empty() {
            return Ok(());
        }
        let first_row = |plane: Plane<Location>| match plane.data {
            Host(start) => Host(start.wrapping_add(rows.start * plane.stride)),
            Device(start) => Device(start + (rows.start * plane.stride) as Address),
        };
        let describe = |location: Location| match location {
            Host(pointer) => (CUmemorytype::CU_MEMORYTYPE_HOST, pointer.cast::<c_void>(), 0),
            Device(address) => (CUmemorytype::CU_MEMORYTYPE_DEVICE, ptr::null_mut(), address),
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
                (Device(to), Device(from)) if is_packed => {
                    sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream)
                }
                (target, source) => {
                    let (target, source) = (describe(target), describe(source));
                    let copy = sys::CUDA_MEMCPY2D {
                        srcXInBytes: 0,
                        srcY: 0,
                        srcMemoryType: source.0,
                        srcHost: source.1,
                        srcDevice: source.2,
                        srcArray: ptr::null_mut(),
                        srcPitch: from.stride,
                        dstXInBytes: 0,
                        dstY: 0,
                        dstMemoryType: target.0,
                        dstHost: target.1,
                        dstDevice: target.2,
                        dstArray: ptr::null_mut(),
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
