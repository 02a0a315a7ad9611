//! What a GPU can do, as far as it changes how work is done on it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use cust::device::{Device, DeviceAttribute};
use cust::sys;
use cust::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
    CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
};

use super::driver::{self, call, checked};
use super::{Error, Result, built_in, process};
use crate::kernels::fftfilter::{HALF_BUILD, filter_tensor_tiles};

/// The shared memory that a block may have on any GPU, without asking.
pub(super) const USUAL_SHARED_BYTES: usize = 48 << 10;

#[derive(Debug)]
pub struct DeviceInfo {
    pub id: u32,
    pub handle: sys::CUdevice,
    pub name: String,
    /// 53 for compute capability 5.3.
    pub capability: u32,
    /// 12 for a driver of CUDA 12.4.
    pub driver_major: u32,
    pub multiprocessors: usize,
    /// The most shared memory for a block.
    pub shared_bytes: usize,
    /// Whether it has those that our kernels are for, and they were built and suit its driver.
    pub has_tensor_cores: bool,
    /// Whether it shares the CPU's memory, as on a Jetson.
    pub is_integrated: bool,
    /// Whether ordinary host memory can be pinned and stays cached by the CPU.
    pub can_pin: bool,
    pub host_reach: HostReach,
    /// Whether an upload and a download can run at once.
    pub can_overlap: bool,
    /// Whether its compute mode allows no more than one context.
    pub is_exclusive: bool,
}

/// The host memory that kernels had better use where it lies than have copied.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostReach {
    /// A card across PCIe, or a Jetson before Xavier.
    None,
    /// Xavier and Orin, whose GPU does not cache it.
    Pinned,
    /// Thor, which shares the CPU's page tables and caches it too.
    Any,
}

impl DeviceInfo {
    /// Starts the driver, but makes no context.
    pub fn get(id: u32) -> Result<&'static Self> {
        static KNOWN: Mutex<BTreeMap<u32, &DeviceInfo>> = Mutex::new(BTreeMap::new());
        // This turns a forked child away before it can meet the lock.
        driver::open()?;
        process::guard_compilers_if_main_thread();
        let mut known = KNOWN.lock().unwrap();
        if let Some(device) = known.get(&id) {
            return Ok(device);
        }
        checked(cust::init(cust::CudaFlags::empty()))?;
        let device = Box::leak(Box::new(Self::query(id)?));
        process::guard_exit();
        Ok(known.entry(id).or_insert(device))
    }

    fn query(id: u32) -> Result<Self> {
        let count = checked(Device::num_devices())?;
        if id >= count {
            let names = (0..count).map(|id| checked(Device::get_device(id).and_then(Device::name)));
            return Err(Error::NoSuchDevice { wanted: id, names: names.collect::<Result<_>>()? });
        }
        let device = checked(Device::get_device(id))?;
        let attribute =
            |attribute| checked(device.get_attribute(attribute)).map(|value| value as u32);
        let capability = 10 * attribute(DeviceAttribute::ComputeCapabilityMajor)?
            + attribute(DeviceAttribute::ComputeCapabilityMinor)?;
        let is_integrated = attribute(DeviceAttribute::Integrated)? != 0;

        // cust's list of attributes stops short of these.
        let number = |wanted| {
            let mut value = 0;
            // SAFETY: the pointer is to a local, and the call needs no context.
            call(unsafe { sys::cuDeviceGetAttribute(&mut value, wanted, device.as_raw()) })
                .map(|()| value as usize)
        };
        let has = |wanted| number(wanted).map(|value| value != 0);
        let driver_major = checked(cust::CudaApiVersion::get())?.major() as u32;
        // Tegra has I/O coherency from Xavier on. Before it, pinned memory is uncached.
        let can_pin = has(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED)?
            && (!is_integrated || capability >= 72);
        let host_reach = match is_integrated && can_pin {
            false => HostReach::None,
            true if has(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)? => {
                HostReach::Any
            }
            true => HostReach::Pinned,
        };

        Ok(Self {
            id,
            handle: device.as_raw(),
            name: checked(device.name())?,
            capability,
            driver_major,
            multiprocessors: attribute(DeviceAttribute::MultiprocessorCount)? as usize,
            shared_bytes: number(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .max(USUAL_SHARED_BYTES),
            has_tensor_cores: capability >= 80
                && driver_major >= 11
                && built_in::has(filter_tensor_tiles(HALF_BUILD).id),
            is_integrated,
            can_pin,
            host_reach,
            // An integrated GPU's copies and kernels all wait for the same memory.
            can_overlap: !is_integrated && attribute(DeviceAttribute::AsyncEngineCount)? > 1,
            is_exclusive: attribute(DeviceAttribute::ComputeMode)? != 0,
        })
    }
}
