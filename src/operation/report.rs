//! An operation's way to the log, the bus and the pipeline.

use std::cell::{Cell, RefCell};

use gst::prelude::*;

use crate::log::CAT;

/// Messages wait until no lock is held, since a handler may call the element.
pub struct Report<'a> {
    pub element: &'a gst::Element,
    /// In a batch, the muxer's pad that the picture in work came from.
    pub pad_index: Cell<Option<u32>>,
    waiting: RefCell<Vec<gst::Message>>,
}

impl<'a> Report<'a> {
    pub fn new(element: &'a gst::Element) -> Self {
        Self { element, pad_index: Cell::default(), waiting: RefCell::default() }
    }

    /// A decision that a user may want to know of, at the INFO level.
    pub fn log(&self, text: std::fmt::Arguments) {
        gst::info!(CAT, obj = self.element, "{text}");
    }

    /// An element message. About a picture in a batch, it gains `pad-index`.
    pub fn post(&self, mut structure: gst::Structure) {
        structure.set_if_some("pad-index", self.pad_index.get());
        let message = gst::message::Element::builder(structure).src(self.element);
        self.waiting.borrow_mut().push(message.build());
    }

    pub fn warn(&self, kind: impl gst::message::MessageErrorDomain, text: &str) {
        gst::warning!(CAT, obj = self.element, "{text}");
        let message = gst::message::Warning::builder(kind, text).src(self.element);
        self.waiting.borrow_mut().push(message.build());
    }

    /// Whether the frames come from a source that cannot wait. This asks upstream, so it is not for every frame.
    pub fn is_live(&self) -> bool {
        self.element.sink_pads().iter().any(|pad| {
            let mut query = gst::query::Latency::new();
            pad.peer_query(&mut query) && query.result().0
        })
    }

    pub fn send(self) {
        for message in self.waiting.into_inner() {
            // An element in no pipeline has no bus.
            let _ = self.element.post_message(message);
        }
    }
}
