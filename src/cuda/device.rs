//! What a GPU can do, as far as it changes how memory is handled.

use std::collections::BTreeMap;
use std::sync::Mutex;

use cust::device::{Device, DeviceAttribute};
use cust::sys::{self, CUdevice_attribute};

use super::driver::{self, call, checked};
use super::{Error, Result, process};

#[derive(Debug)]
pub struct DeviceInfo {
    pub id: u32,
    pub handle: sys::CUdevice,
    pub name: String,
    /// 53 for compute capability 5.3.
    pub capability: u32,
    /// 12 for a driver of CUDA 12.4.
    pub driver_major: u32,
    /// Whether it shares the CPU's memory, as on a Jetson.
    pub is_integrated: bool,
    /// Whether ordinary host memory can be pinned and stays cached by the CPU.
    pub can_pin: bool,
    /// Whether an upload and a download can run at once.
    pub can_overlap: bool,
    /// Whether its compute mode allows no more than one context.
    pub is_exclusive: bool,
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

        // cust's list of attributes stops short of this one.
        let wanted = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED;
        let mut can_register = 0;
        // SAFETY: the pointer is to a local, and the call needs no context.
        call(unsafe { sys::cuDeviceGetAttribute(&mut can_register, wanted, device.as_raw()) })?;

        Ok(Self {
            id,
            handle: device.as_raw(),
            name: checked(device.name())?,
            capability,
            driver_major: checked(cust::CudaApiVersion::get())?.major() as u32,
            is_integrated,
            // Tegra has I/O coherency from Xavier on. Before it, pinned memory is uncached.
            can_pin: can_register != 0 && (!is_integrated || capability >= 72),
            // An integrated GPU's copies and kernels all wait for the same memory.
            can_overlap: !is_integrated && attribute(DeviceAttribute::AsyncEngineCount)? > 1,
            is_exclusive: attribute(DeviceAttribute::ComputeMode)? != 0,
        })
    }
}
