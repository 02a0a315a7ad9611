//! Shares one `gst.cuda.context` with the other CUDA elements of a pipeline, as nvcodec does.

use gst::prelude::*;

pub use super::libgstcuda::CONTEXT_TYPE;
use super::libgstcuda::{GstCuda, SharedContext};
use crate::cuda::Context;

/// The context that the element was given, if it is on the wanted device.
fn given(element: &gst::Element, device_id: Option<u32>) -> Option<SharedContext> {
    let shared = SharedContext::from_gst_context(element.context(CONTEXT_TYPE)?.as_ref())?;
    device_id.is_none_or(|id| id == shared.device_id()).then_some(shared)
}

/// The context that the element at the other end of `pad` works in.
pub fn of_peer(pad: &gst::Pad) -> Option<SharedContext> {
    let mut query = gst::query::Context::new(CONTEXT_TYPE);
    pad.peer_query(&mut query);
    SharedContext::from_gst_context(query.context()?)
}

/// The pipeline's context. Asks the peers of `pads`, and then the bins above and the application.
pub fn find(
    element: &gst::Element,
    device_id: Option<u32>,
    pads: &[gst::Pad],
) -> Option<SharedContext> {
    let ask_peer = |pad: &gst::Pad| {
        element.set_context(&of_peer(pad)?.to_gst_context());
        given(element, device_id)
    };
    let ask_bus = || {
        let _ = element
            .post_message(gst::message::NeedContext::builder(CONTEXT_TYPE).src(element).build());
        given(element, device_id)
    };
    given(element, device_id).or_else(|| pads.iter().find_map(ask_peer)).or_else(ask_bus)
}

/// Makes our primary context the pipeline's.
pub fn offer(element: &gst::Element, primary: &Context) -> Option<SharedContext> {
    let shared = GstCuda::get(primary.device())?.wrap(primary)?;
    let context = shared.to_gst_context();
    element.set_context(&context);
    let _ = element.post_message(gst::message::HaveContext::builder(context).src(element).build());
    Some(shared)
}
