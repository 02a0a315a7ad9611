//! One element between two pads. Unlike GstHarness it survives an element that fails to start,
//! and it needs no thread, so it works in a forked child.

use std::sync::{Arc, Mutex};

use gst::prelude::*;

use super::Frame;

pub struct Rig {
    pub element: gst::Element,
    pub source: gst::Pad,
    pub sink: gst::Pad,
    /// Offered to the element when it asks downstream for a pool.
    pub downstream_pool: Arc<Mutex<Option<gst::BufferPool>>>,
    bus: gst::Bus,
    received: Arc<Mutex<Vec<gst::Buffer>>>,
    messages: Vec<gst::Message>,
    has_segment: bool,
    /// The events that wait for a start which the settings have not allowed so far.
    deferred: Option<Vec<gst::Event>>,
}

impl Rig {
    /// `description` is an element with its properties, as for gst-launch. If those keep it from starting, it
    /// tries again at each push, which so gives the error or takes the properties that were set meanwhile.
    pub fn new(description: &str, backend: &str) -> Self {
        let mut rig = Self::stopped(description, backend);
        match rig.start() {
            Ok(()) => assert_eq!(rig.active_backend(), backend),
            Err(_) => rig.deferred = Some(Vec::new()),
        }
        rig
    }

    pub fn stopped(description: &str, backend: &str) -> Self {
        super::init();
        let element = gst::parse::launch(&format!("{description} backend={backend}")).unwrap();
        let bus = gst::Bus::new();
        element.set_bus(Some(&bus));
        let received = Arc::new(Mutex::new(Vec::new()));
        let downstream_pool = Arc::new(Mutex::new(None::<gst::BufferPool>));
        let (kept, pool) = (received.clone(), downstream_pool.clone());
        let sink = gst::Pad::builder(gst::PadDirection::Sink)
            .chain_function(move |_, _, buffer| {
                kept.lock().unwrap().push(buffer);
                Ok(gst::FlowSuccess::Ok)
            })
            .event_function(|_, _, _| true)
            .query_function(move |_, _, query| match query.view_mut() {
                gst::QueryViewMut::Caps(query) => {
                    query.set_result(&query.filter_owned().unwrap_or_else(gst::Caps::new_any));
                    true
                }
                gst::QueryViewMut::AcceptCaps(query) => {
                    query.set_result(true);
                    true
                }
                gst::QueryViewMut::Allocation(query) => {
                    pool.lock().unwrap().as_ref().is_some_and(|pool| {
                        query.add_allocation_pool(
                            Some(pool),
                            pool.config().params().unwrap().1,
                            0,
                            0,
                        );
                        true
                    })
                }
                _ => false,
            })
            .build();
        let source =
            gst::Pad::builder(gst::PadDirection::Src).event_function(|_, _, _| true).build();
        source.link(&element.static_pad("sink").unwrap()).unwrap();
        element.static_pad("src").unwrap().link(&sink).unwrap();
        Self {
            element,
            source,
            sink,
            downstream_pool,
            bus,
            received,
            messages: Vec::new(),
            has_segment: false,
            deferred: None,
        }
    }

    pub fn start(&mut self) -> Result<(), String> {
        self.sink.set_active(true).unwrap();
        self.element.set_state(gst::State::Playing).map_err(|_| self.only_error())?;
        self.source.set_active(true).unwrap();
        self.send(gst::event::StreamStart::new("test"));
        Ok(())
    }

    pub fn stop(&mut self) {
        self.source.set_active(false).unwrap();
        self.element.set_state(gst::State::Null).unwrap();
        self.sink.set_active(false).unwrap();
        self.has_segment = false;
    }

    /// For a forked child, which would otherwise share the bus's wake-up socket with its parent.
    pub fn replace_bus(&mut self) {
        self.bus = gst::Bus::new();
        std::mem::forget(self.element.bus());
        self.element.set_bus(Some(&self.bus));
    }

    pub fn active_backend(&self) -> String {
        super::nick(&self.element.property_value("active-backend")).unwrap()
    }

    pub fn set(&self, property: &str, value: &str) {
        self.element.set_property_from_str(property, value);
    }

    pub fn send(&mut self, event: gst::Event) {
        self.has_segment |= event.type_() == gst::EventType::Segment;
        match &mut self.deferred {
            Some(events) => events.push(event),
            None => drop(self.source.push_event(event)),
        }
    }

    pub fn set_caps(&mut self, caps: &gst::Caps) {
        if self.source.current_caps().as_ref() != Some(caps) {
            self.send(gst::event::Caps::new(caps));
        }
    }

    pub fn flush(&mut self) {
        self.send(gst::event::FlushStart::new());
        self.send(gst::event::FlushStop::new(true));
        self.has_segment = false;
    }

    /// The output, none if the element dropped the buffer, or its one error.
    pub fn try_push(&mut self, buffer: gst::Buffer) -> Result<Option<gst::Buffer>, String> {
        Ok(self.try_push_all(buffer)?.pop())
    }

    /// Takes the buffers that have come out.
    pub fn outputs(&self) -> Vec<gst::Buffer> {
        std::mem::take(&mut self.received.lock().unwrap())
    }

    pub fn try_push_all(&mut self, buffer: gst::Buffer) -> Result<Vec<gst::Buffer>, String> {
        if let Some(events) = self.deferred.take() {
            self.start().inspect_err(|_| self.deferred = Some(events.clone()))?;
            events.into_iter().for_each(|event| self.send(event));
        }
        if !self.has_segment {
            self.send(gst::event::Segment::new(&gst::FormattedSegment::<gst::ClockTime>::new()));
        }
        let flow = self.source.push(buffer);
        let output = self.outputs();
        match flow {
            Ok(_) => Ok(output),
            Err(flow) => {
                assert!(output.is_empty(), "a buffer was sent on after {flow}");
                Err(self.only_error())
            }
        }
    }

    #[track_caller]
    pub fn push(&mut self, buffer: gst::Buffer) -> gst::Buffer {
        self.try_push(buffer).unwrap().unwrap()
    }

    pub fn try_process(&mut self, frame: &Frame) -> Result<Frame, String> {
        self.set_caps(&frame.info.to_caps().unwrap());
        Ok(Frame::from_buffer(&frame.info, &self.try_push(frame.to_buffer())?.unwrap()))
    }

    #[track_caller]
    pub fn process(&mut self, frame: &Frame) -> Frame {
        self.try_process(frame).unwrap()
    }

    /// The pool that the element offers for the current caps, active.
    pub fn offered_pool(&self) -> Option<gst::BufferPool> {
        let mut query = gst::query::Allocation::new(self.source.current_caps().as_ref(), true);
        assert!(self.source.peer_query(&mut query));
        let pool = query.allocation_pools().next()?.0?;
        pool.set_active(true).unwrap();
        Some(pool)
    }

    /// Takes the messages of one type that have been posted.
    pub fn take(&mut self, kind: gst::MessageType) -> Vec<gst::Message> {
        self.messages.extend(self.bus.iter());
        self.messages.extract_if(.., |message| message.type_() == kind).collect()
    }

    fn take_texts(&mut self, kind: gst::MessageType) -> Vec<String> {
        let text = |message: &gst::Message| {
            let fields = message.structure().unwrap();
            let place = fields.get::<&str>("debug").unwrap_or_default();
            assert!(!place.contains("/rustc/"), "the message does not say where it arose: {place}");
            fields.get::<glib::Error>("gerror").unwrap().to_string()
        };
        self.take(kind).iter().map(text).collect()
    }

    pub fn errors(&mut self) -> Vec<String> {
        self.take_texts(gst::MessageType::Error)
    }

    pub fn warnings(&mut self) -> Vec<String> {
        self.take_texts(gst::MessageType::Warning)
    }

    fn only_error(&mut self) -> String {
        let mut errors = self.errors();
        assert_eq!(errors.len(), 1, "{errors:?}");
        errors.remove(0)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop();
        // Messages hold the element, which holds the bus.
        self.bus.set_flushing(true);
    }
}

/// One frame through a fresh element.
#[track_caller]
pub fn process(description: &str, backend: &str, frame: &Frame) -> Frame {
    Rig::new(description, backend).process(frame)
}
