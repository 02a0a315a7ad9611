//! A `GstAllocator` of [`Block`]s: system memory that starts zeroed, pinned where that pays.

use std::sync::Arc;

use glib::prelude::*;
use gst::subclass::prelude::*;

use super::block::{Account, Block};
use crate::cuda::{Context, HostBlock};

glib::wrapper! {
    pub struct HostAllocator(ObjectSubclass<imp::HostAllocator>) @extends gst::Allocator, gst::Object;
}

impl HostAllocator {
    /// It keeps spare blocks for as long as `pool` lives. An element such as compositor may never let
    /// go of the allocator itself.
    pub fn new(pin_in: Option<Context>, pool: &gst::BufferPool) -> Self {
        let (allocator, spare): (Self, _) = (glib::Object::new(), Arc::default());
        allocator.imp().pin_in.get_or_init(|| pin_in);
        allocator.imp().spare.get_or_init(|| Arc::downgrade(&spare));
        pool.add_weak_ref_notify(move || drop(spare));
        allocator
    }

    fn of(memory: &gst::MemoryRef) -> Option<&Self> {
        memory.allocator().and_then(Cast::downcast_ref)
    }

    pub fn is_pinned(memory: &gst::MemoryRef) -> bool {
        Self::of(memory).is_some_and(|ours| matches!(ours.imp().pin_in.get(), Some(Some(_))))
    }

    pub fn block_of(memory: &gst::MemoryRef) -> Option<Arc<Block>> {
        // SAFETY: all of this allocator's memories are `HostMemory`s.
        Self::of(memory)
            .map(|_| unsafe { &*memory.as_ptr().cast::<imp::HostMemory>() }.block.clone())
    }
}

mod imp {
    use std::ffi::c_void;
    use std::sync::{Mutex, Weak};
    use std::{mem, ptr};

    use gst::ffi::{self, GstMapFlags, GstMemory};
    use gst::prelude::*;
    use once_cell::sync::OnceCell;

    use super::*;

    /// Pages satisfy any alignment up to this mask.
    const PAGE_MASK: usize = 4095;

    const MOST_SPARE_BLOCKS: usize = 4;

    #[repr(C)]
    pub struct HostMemory {
        memory: GstMemory,
        pub block: Arc<Block>,
    }

    /// # Safety
    ///
    /// `allocator` must be a `HostAllocator`, and `parent` null or a memory of the same block.
    unsafe fn new_memory(
        allocator: *mut ffi::GstAllocator,
        parent: *mut GstMemory,
        block: Arc<Block>,
        flags: ffi::GstMemoryFlags,
        [most, offset, size]: [usize; 3],
    ) -> *mut GstMemory {
        // SAFETY: all zeros is a valid GstMemory for `gst_memory_init` to fill in.
        unsafe {
            let own = Box::into_raw(Box::new(HostMemory { memory: mem::zeroed(), block })).cast();
            ffi::gst_memory_init(own, flags, allocator, parent, most, PAGE_MASK, offset, size);
            own
        }
    }

    unsafe extern "C" fn map(memory: *mut GstMemory, _: usize, _: GstMapFlags) -> *mut c_void {
        // SAFETY: GStreamer calls this only with this allocator's memories.
        unsafe { (*memory.cast::<HostMemory>()).block.map().cast() }
    }

    unsafe extern "C" fn unmap(_: *mut GstMemory) {}

    unsafe extern "C" fn share(
        memory: *mut GstMemory,
        offset: isize,
        size: isize,
    ) -> *mut GstMemory {
        // SAFETY: as in `map`; GStreamer has checked the range.
        unsafe {
            let HostMemory { memory: whole, block } = &*memory.cast::<HostMemory>();
            let parent = if whole.parent.is_null() { memory } else { whole.parent };
            let flags = (*parent).mini_object.flags | ffi::GST_MINI_OBJECT_FLAG_LOCK_READONLY;
            let size = usize::try_from(size).unwrap_or(whole.size.wrapping_add_signed(-offset));
            let sizes = [whole.maxsize, whole.offset.wrapping_add_signed(offset), size];
            new_memory(whole.allocator, parent, block.clone(), flags, sizes)
        }
    }

    #[derive(Default)]
    pub struct HostAllocator {
        pub pin_in: OnceCell<Option<Context>>,
        /// A pool discards a buffer whose memory downstream still shares, as videorate and muxers
        /// do with every one. Without these, each frame would be pinned afresh.
        /// Only ever tried, never waited for, since a forked child may find it locked.
        pub spare: OnceCell<Weak<Mutex<Vec<Block>>>>,
        account: Arc<Account>,
    }

    impl HostAllocator {
        fn with_spare<R>(&self, work: impl FnOnce(&mut Vec<Block>) -> Option<R>) -> Option<R> {
            work(&mut *self.spare.get()?.upgrade()?.try_lock().ok()?)
        }
    }

    #[glib::object_subclass]
    impl ObjectSubclass for HostAllocator {
        const NAME: &'static str = "GstRsCudaHostAllocator";
        type Type = super::HostAllocator;
        type ParentType = gst::Allocator;
    }

    impl ObjectImpl for HostAllocator {
        fn constructed(&self) {
            self.parent_constructed();
            // SAFETY: nobody else has the allocator yet, and these fields are for subclasses to set.
            let allocator = unsafe { &mut *self.obj().upcast_ref::<gst::Allocator>().as_ptr() };
            allocator.mem_type = c"RsCudaHostMemory".as_ptr();
            allocator.mem_map = Some(map);
            allocator.mem_unmap = Some(unmap);
            allocator.mem_share = Some(share);
            // Sends copies to ordinary memory: pinning costs more than a one-off copy gains.
            allocator.object.flags |= ffi::GST_ALLOCATOR_FLAG_CUSTOM_ALLOC;
        }
    }

    impl GstObjectImpl for HostAllocator {}

    // SAFETY: `alloc` returns null or an initialised memory of the size asked for, which `free` undoes.
    unsafe impl AllocatorImpl for HostAllocator {
        unsafe fn alloc(&self, size: usize, params: &gst::AllocationParams) -> *mut GstMemory {
            let most = size.saturating_add(params.prefix()).saturating_add(params.padding());
            let spare = self.with_spare(Vec::pop);
            let spare = spare.filter(|block| block.host.bytes() == most).inspect(Block::discard);
            let new = || HostBlock::new(most, self.pin_in.get().cloned().flatten());
            let Some(block) = spare.or_else(|| Some(Block::new(new()?, self.account.clone())))
            else {
                return ptr::null_mut();
            };
            let allocator = self.obj().upcast_ref::<gst::Allocator>().as_ptr();
            let (flags, sizes) = (params.flags().bits(), [most, params.prefix(), size]);
            // SAFETY: the allocator is this one, and there is no parent.
            unsafe { new_memory(allocator, ptr::null_mut(), Arc::new(block), flags, sizes) }
        }

        unsafe fn free(&self, memory: *mut GstMemory) {
            // SAFETY: `new_memory` boxed it, and its last reference is gone.
            let block =
                Arc::into_inner(unsafe { Box::from_raw(memory.cast::<HostMemory>()) }.block);
            self.with_spare(|spare| (spare.len() < MOST_SPARE_BLOCKS).then(|| spare.extend(block)));
        }
    }
}
