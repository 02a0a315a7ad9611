//! An element named `nvvidconv` with the habits of NVIDIA's, which moves frames but converts nothing.
//!
//! - Asked what it takes, it goes by the memory of the question's first structure, and where nothing fits it
//!   gives the question back.
//! - It makes NVMM whenever it may, from a pool of exactly four buffers.
//! - It passes buffers on between equal caps, and cannot go from system memory to system memory.

use std::sync::Mutex;

use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::base_transform::{InputBuffer, PrepareOutputBufferSuccess};
use gst_base::subclass::prelude::*;

use crate::support::surfaces::{self, FEATURE, Pool};
use crate::support::{Frame, driver};

const POOL_SIZE: u32 = 4;

/// On a stand-in Nano, it makes JetPack 4's buffers.
pub fn register() {
    gst::Element::register(None, "nvvidconv", gst::Rank::NONE, Converter::static_type()).unwrap();
}

fn starts_with_nvmm(caps: &gst::CapsRef) -> bool {
    caps.features(0).is_some_and(|features| features.contains(FEATURE))
}

fn in_memory(structure: &gst::StructureRef, is_nvmm: bool) -> gst::Caps {
    let mut caps = gst::Caps::from(structure.to_owned());
    caps.make_mut().set_features(0, is_nvmm.then(|| gst::CapsFeatures::new([FEATURE])));
    caps
}

glib::wrapper! {
    pub struct Converter(ObjectSubclass<ConverterImp>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

#[derive(Default)]
pub struct ConverterImp {
    /// With a pool if the output is NVMM.
    output: Mutex<Option<(gst_video::VideoInfo, Option<std::sync::Arc<Pool>>)>>,
}

#[glib::object_subclass]
impl ObjectSubclass for ConverterImp {
    const NAME: &'static str = "StandInNvVidConv";
    type Type = Converter;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for ConverterImp {}
impl GstObjectImpl for ConverterImp {}

impl ElementImpl for ConverterImp {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        let metadata =
            gst::subclass::ElementMetadata::new("Stand-in", "Filter", "Stand-in", "Tests");
        Some(Box::leak(Box::new(metadata)))
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        let caps = format!("video/x-raw({FEATURE}); video/x-raw").parse().unwrap();
        let pads = [("sink", gst::PadDirection::Sink), ("src", gst::PadDirection::Src)];
        let template =
            |(name, way)| gst::PadTemplate::new(name, way, gst::PadPresence::Always, &caps);
        pads.map(|pad| template(pad).unwrap()).to_vec().leak()
    }
}

impl BaseTransformImpl for ConverterImp {
    const MODE: gst_base::subclass::BaseTransformMode =
        gst_base::subclass::BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = true;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn transform_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        let mut others = caps.clone();
        let Some(filter) = filter else {
            if let Some(first) = caps.structure(0) {
                [true, false]
                    .into_iter()
                    .for_each(|is_nvmm| others.make_mut().append(in_memory(first, is_nvmm)));
            }
            return Some(others);
        };
        if direction == gst::PadDirection::Src && !starts_with_nvmm(filter) {
            (0..others.size()).for_each(|index| others.make_mut().set_features(index, None));
        }
        let common = filter.intersect_with_mode(&others, gst::CapsIntersectMode::First);
        Some(if common.is_empty() { filter.clone() } else { common })
    }

    fn accept_caps(&self, _: gst::PadDirection, _: &gst::Caps) -> bool {
        true
    }

    fn fixate_caps(&self, _: gst::PadDirection, caps: &gst::Caps, others: gst::Caps) -> gst::Caps {
        let is_nvmm = others.iter_with_features().any(|(_, features)| features.contains(FEATURE));
        in_memory(caps.structure(0).unwrap(), is_nvmm)
    }

    fn set_caps(&self, _: &gst::Caps, output: &gst::Caps) -> Result<(), gst::LoggableError> {
        let info = gst_video::VideoInfo::from_caps(output).unwrap();
        let pool = starts_with_nvmm(output)
            .then(|| Pool::of_at_most(&info, POOL_SIZE, driver::is_nano()).into());
        *self.output.lock().unwrap() = Some((info, pool));
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.output.lock().unwrap() = None;
        Ok(())
    }

    fn decide_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        while query.allocation_pools().next().is_some() {
            query.remove_nth_allocation_pool(0);
        }
        Ok(())
    }

    fn prepare_output_buffer(
        &self,
        input: InputBuffer,
    ) -> Result<PrepareOutputBufferSuccess, gst::FlowError> {
        if self.obj().is_passthrough() {
            return Ok(PrepareOutputBufferSuccess::InputBuffer);
        }
        let InputBuffer::Readable(input) = input else { unreachable!() };
        let (info, pool) = self.output.lock().unwrap().clone().unwrap();
        let is_nvmm = starts_with_nvmm(&self.obj().sink_pad().current_caps().unwrap());
        let mut output = match (is_nvmm, pool) {
            (true, None) => surfaces::frames_in(&info, input)[0].to_buffer(),
            (false, Some(pool)) => pool.holding(&[&Frame::from_buffer(&info, input)]),
            _ => return Err(gst::FlowError::Error),
        };
        input.copy_into(output.make_mut(), gst::BufferCopyFlags::TIMESTAMPS, ..).unwrap();
        Ok(PrepareOutputBufferSuccess::Buffer(output))
    }

    fn transform(
        &self,
        _: &gst::Buffer,
        _: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        Ok(gst::FlowSuccess::Ok)
    }
}
