//! How a stream of audio or bytes is to be cut into the buffers that an operation sees.

use gst::prelude::*;

use crate::format::Format;

/// The name of a query, which an element answers if it will add the windows up again.
pub const ADDS_WINDOWS: &str = "rscuda-adds-windows";

pub fn are_added_downstream(element: &gst::Element) -> bool {
    let mut query = gst::query::Custom::new(gst::Structure::new_empty(ADDS_WINDOWS));
    element.src_pads().iter().any(|pad| pad.peer_query(&mut query))
}

/// Stretches of a stream, which may overlap or have gaps. Lengths count one sample of every channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SlidingWindow {
    pub length: usize,
    /// From the start of one to the start of the next.
    pub hop: usize,
    /// How many one buffer may hold.
    pub most: usize,
    /// Whether the output says how to add them up again.
    pub can_be_added: bool,
    /// Set if each makes that many samples of a stream, and not an array.
    pub adds: Option<usize>,
}

impl SlidingWindow {
    /// One at a time, if the caps give their shape.
    pub fn each_array(input: &Format) -> Option<Self> {
        let length = input.shape.iter().product();
        (!input.shape.is_empty()).then_some(Self {
            length,
            hop: length,
            most: 1,
            can_be_added: false,
            adds: None,
        })
    }

    /// How many whole ones that many samples hold.
    pub fn count_in(self, samples: usize) -> usize {
        samples.checked_sub(self.length).map_or(0, |spare| spare / self.hop + 1)
    }
}
