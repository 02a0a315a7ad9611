//! Texture objects over rows in device memory.

use cust::sys::{self, CUaddress_mode, CUarray_format, CUfilter_mode};

use super::driver::call;
use super::{Address, Context, Current, Result};
use crate::layout::{Plane, SampleType};

/// What every GPU accepts of a texture's first byte, and of its stride.
pub const ALIGNMENT: usize = 512;
pub const STRIDE_ALIGNMENT: usize = 32;

/// What a read beyond an edge gives.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Edge {
    #[default]
    Clamp,
    Wrap,
    Mirror,
    Border,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampling {
    pub is_linear: bool,
    /// Whether coordinates go from 0 to 1.
    pub is_normalized: bool,
    /// Whether integers are read as floats from 0 to 1.
    pub reads_floats: bool,
    pub edge: Edge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Description {
    pub plane: Plane<Address>,
    /// In texels.
    pub size: [usize; 2],
    /// 1, 2 or 4.
    pub channels: usize,
    /// Any but `F64`.
    pub sample_type: SampleType,
    pub sampling: Sampling,
}

/// It only describes the memory, which need be there only while a kernel reads it.
pub struct Texture {
    context: Context,
    pub handle: sys::CUtexObject,
}

impl Texture {
    pub fn new(current: &Current, description: &Description) -> Result<Self> {
        let Description { plane, size, channels, sample_type, sampling } = *description;
        // SAFETY: zero is a valid value of each field, and the default of those not set below.
        let (mut resource, mut reading): (sys::CUDA_RESOURCE_DESC, sys::CUDA_TEXTURE_DESC) =
            unsafe { std::mem::zeroed() };
        resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_PITCH2D;
        resource.res.pitch2D = sys::CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_4 {
            devPtr: plane.data,
            format: match sample_type {
                SampleType::U8 => CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8,
                SampleType::S8 => CUarray_format::CU_AD_FORMAT_SIGNED_INT8,
                SampleType::U16 => CUarray_format::CU_AD_FORMAT_UNSIGNED_INT16,
                SampleType::S16 => CUarray_format::CU_AD_FORMAT_SIGNED_INT16,
                SampleType::U32 => CUarray_format::CU_AD_FORMAT_UNSIGNED_INT32,
                SampleType::S32 => CUarray_format::CU_AD_FORMAT_SIGNED_INT32,
                SampleType::F32 | SampleType::F64 => CUarray_format::CU_AD_FORMAT_FLOAT,
            },
            numChannels: channels as u32,
            width: size[0],
            height: size[1],
            pitchInBytes: plane.stride,
        };
        reading.addressMode = [match sampling.edge {
            Edge::Clamp => CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP,
            Edge::Wrap => CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP,
            Edge::Mirror => CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR,
            Edge::Border => CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER,
        }; 3];
        if sampling.is_linear {
            reading.filterMode = CUfilter_mode::CU_TR_FILTER_MODE_LINEAR;
        }
        reading.flags = (u32::from(!sampling.reads_floats) * sys::CU_TRSF_READ_AS_INTEGER)
            | (u32::from(sampling.is_normalized) * sys::CU_TRSF_NORMALIZED_COORDINATES);
        let mut handle = 0;
        // SAFETY: a context is current, and the pointers are to locals.
        call(unsafe {
            sys::cuTexObjectCreate(&mut handle, &resource, &reading, std::ptr::null())
        })?;
        Ok(Self { context: current.context().clone(), handle })
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and each buffer's launches were waited for.
        self.context.release(|| unsafe { sys::cuTexObjectDestroy(self.handle) });
    }
}
