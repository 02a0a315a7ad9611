//! Memory on the device.

use cust::sys;

use super::driver::call;
use super::{Address, Context, Current, Queue, Result};
use crate::kernels::Plain;

struct Allocation {
    context: Context,
    address: Address,
    bytes: usize,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the address is ours, and no queued work uses it: a `GpuJob` waits before
        // it ends, and `reserve` before it frees.
        self.context.release(|| unsafe { sys::cuMemFree_v2(self.address) });
    }
}

/// Starts empty and only grows, so a steady stream allocates nothing after its first frame.
#[derive(Default)]
pub struct DeviceMemory(Option<Allocation>);

impl DeviceMemory {
    pub(super) fn new(current: &Current, bytes: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: a context is current, and the pointer is to a local.
        call(unsafe { sys::cuMemAlloc_v2(&mut address, bytes) })?;
        Ok(Self(Some(Allocation { context: current.context().clone(), address, bytes })))
    }

    /// Makes room for `bytes`. Growing moves the memory and loses its contents.
    pub fn reserve(&mut self, queue: &Queue, bytes: usize) -> Result<Address> {
        if self.bytes() < bytes {
            if self.0.is_some() {
                queue.wait()?;
                self.0 = None;
            }
            *self = Self::new(queue.current(), bytes)?;
        }
        Ok(self.address())
    }

    /// Zero while empty.
    pub fn address(&self) -> Address {
        self.0.as_ref().map_or(0, |allocation| allocation.address)
    }

    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |allocation| allocation.bytes)
    }

    /// Replaces the contents, after the work queued so far, and waits for that.
    pub fn upload<T: Plain>(&mut self, queue: &Queue, values: &[T]) -> Result<Address> {
        // SAFETY: the wait ends the copy within the borrow.
        let address = unsafe { self.queue_upload(queue, values) }?;
        queue.wait().map(|()| address)
    }

    /// The same without the wait.
    ///
    /// # Safety
    ///
    /// `values` must stay as they are until the stream has been waited for.
    pub unsafe fn queue_upload<T: Plain>(
        &mut self,
        queue: &Queue,
        values: &[T],
    ) -> Result<Address> {
        let bytes = size_of_val(values);
        let address = self.reserve(queue, bytes)?;
        if bytes > 0 {
            // SAFETY: both sides hold `bytes`; the rest is the caller's promise.
            call(unsafe {
                sys::cuMemcpyHtoDAsync_v2(address, values.as_ptr().cast(), bytes, queue.raw())
            })?;
        }
        Ok(address)
    }

    /// Reads `count` values from byte `offset` on, after the work queued so far.
    pub fn download<T: Plain>(&self, queue: &Queue, offset: usize, count: usize) -> Result<Vec<T>> {
        let mut values = Vec::<T>::with_capacity(count);
        let bytes = count * size_of::<T>();
        assert!(offset.checked_add(bytes).is_some_and(|end| end <= self.bytes()));
        let (to, from) = (values.as_mut_ptr().cast(), self.address() + offset as Address);
        // SAFETY: both sides hold `bytes`, the wait ends the copy, and any bits are a `T`.
        unsafe {
            call(sys::cuMemcpyDtoHAsync_v2(to, from, bytes, queue.raw())).and(queue.wait())?;
            values.set_len(count);
        }
        Ok(values)
    }

    /// Makes room for `bytes` and queues their clearing.
    pub fn zeroed(&mut self, queue: &Queue, bytes: usize) -> Result<Address> {
        let address = self.reserve(queue, bytes)?;
        // SAFETY: the memory holds `bytes` and outlives the queued work.
        unsafe { queue.clear(address, bytes) }?;
        Ok(address)
    }
}

/// Device memory that holds something made from a `Key`, and is filled again when that changes.
pub struct Cached<Key> {
    key: Option<Key>,
    memory: DeviceMemory,
}

impl<Key> Default for Cached<Key> {
    fn default() -> Self {
        Self { key: None, memory: DeviceMemory::default() }
    }
}

impl<Key: Clone + PartialEq> Cached<Key> {
    pub fn get(
        &mut self,
        key: &Key,
        fill: impl FnOnce(&mut DeviceMemory) -> Result<Address>,
    ) -> Result<Address> {
        if self.key.as_ref() != Some(key) {
            self.key = None;
            fill(&mut self.memory)?;
            self.key = Some(key.clone());
        }
        Ok(self.memory.address())
    }
}

impl<T: Plain + PartialEq> Cached<Vec<T>> {
    /// Where the device has a copy of `values`.
    pub fn copy_of(&mut self, queue: &Queue, values: &Vec<T>) -> Result<Address> {
        self.get(values, |memory| memory.upload(queue, values))
    }
}
