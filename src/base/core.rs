//! The part of an element that does not depend on how many pads it has.

use std::sync::{Arc, Mutex, MutexGuard};

use gst::prelude::*;

use crate::cuda::{self, DeviceInfo};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::memory::{Home, SharedContext, sharing};
use crate::operation::controls::{Controls, controls_for};
use crate::operation::{Negotiation, Operation, Report};
use crate::session::backend::{ActiveBackend, Status};
use crate::session::run::Run;

pub struct State {
    controls: Box<dyn Controls>,
    /// What properties and queries need. Never locked for long.
    status: Mutex<Status>,
    /// Locked for the whole of a buffer.
    run: Mutex<Run>,
}

fn new_run(controls: &dyn Controls) -> Run {
    Run::new(controls.new_worker(), Format::untyped(controls.committed().untyped_samples()))
}

impl State {
    pub fn new<O: Operation>() -> Self {
        let controls = controls_for::<O>();
        Self { run: new_run(&*controls).into(), controls, status: Mutex::default() }
    }

    pub fn of<'a>(&'a self, element: &'a impl IsA<gst::Element>) -> Core<'a> {
        Core { element: element.upcast_ref(), state: self }
    }
}

/// An element with its state.
#[derive(Clone, Copy)]
pub struct Core<'a> {
    pub element: &'a gst::Element,
    state: &'a State,
}

impl<'a> Core<'a> {
    pub fn status(&self) -> Status {
        *self.state.status.lock().unwrap()
    }

    pub fn settings(&self) -> Arc<dyn Negotiation> {
        self.state.controls.committed()
    }

    pub fn run(&self) -> MutexGuard<'a, Run> {
        self.state.run.lock().unwrap()
    }

    /// `index` counts the properties that all elements have, and then this one's own.
    pub fn set_property(&self, index: usize, value: &glib::Value) {
        match Status::rows().get(index) {
            Some(row) => (row.set)(&mut self.state.status.lock().unwrap(), value),
            None => self.state.controls.set(self.element, index - Status::rows().len(), value),
        }
    }

    pub fn property(&self, index: usize) -> glib::Value {
        match Status::rows().get(index) {
            Some(row) => (row.get)(&self.status()),
            None => self.state.controls.get(index - Status::rows().len()),
        }
    }

    pub fn commit_settings(&self, announced: &[glib::ParamSpec]) {
        self.state.controls.commit_if_whole(self.element, announced);
    }

    /// Brings animated properties, and those of `pads`, to the stream time of the buffer that is next.
    pub fn sync_settings(&self, pads: &[gst::Pad], time: Option<gst::ClockTime>) {
        let objects =
            pads.iter().map(Cast::upcast_ref::<gst::Object>).chain([self.element.upcast_ref()]);
        for (object, time) in objects.zip(time.into_iter().cycle()) {
            // It fails when a control source has no value for this time, which leaves the old one.
            let _ = object.sync_values(time);
        }
        // A `g_object_set` that notified nothing may have kept the one before it from being committed.
        self.commit_settings(&[]);
    }

    /// Does `work`, which takes its own locks, and then tells the application: where the element now runs,
    /// what the work had to say, and why it failed.
    pub fn reporting<R>(
        &self,
        work: impl FnOnce(&Report) -> Result<R>,
    ) -> Result<R, gst::FlowError> {
        let report = Report::new(self.element);
        let result = work(&report);
        if self.status().active != ActiveBackend::None {
            self.publish_backend(true);
        }
        report.send();
        result.map_err(|failure| self.fail(failure))
    }

    pub fn fail(&self, failure: Failure) -> gst::FlowError {
        if failure.is_exit {
            return gst::FlowError::Flushing;
        }
        self.state.status.lock().unwrap().has_failed = true;
        self.element.post_error_message(failure.into_error_message());
        gst::FlowError::Error
    }

    fn publish_backend(&self, is_started: bool) {
        let device = self.run().session.device();
        let active = match (is_started, device) {
            (false, _) => ActiveBackend::None,
            (true, Some(_)) => ActiveBackend::Cuda,
            (true, None) => ActiveBackend::Cpu,
        };
        let mut status = self.state.status.lock().unwrap();
        status.device = device;
        if std::mem::replace(&mut status.active, active) != active {
            drop(status);
            self.element.notify("active-backend");
        }
    }

    pub fn start(&self) -> Result<(), gst::ErrorMessage> {
        self.commit_settings(&[]);
        self.settings().set_running(true);
        self.start_run().inspect_err(|_| self.settings().set_running(false))
    }

    fn start_run(&self) -> Result<(), gst::ErrorMessage> {
        self.settings().output(None).map_err(Failure::into_error_message)?;
        let (asked, report) = (self.status(), Report::new(self.element));
        let mut run = new_run(&*self.state.controls);
        let started = run.start(asked, || starting_home(self.element, asked.device_id), &report);
        report.send();
        started.map_err(Failure::into_error_message)?;
        *self.run() = run;
        self.state.status.lock().unwrap().has_failed = false;
        self.publish_backend(true);
        Ok(())
    }

    pub fn stop(&self) {
        cuda::take_cleanup_error();
        let ended = std::mem::replace(&mut *self.run(), new_run(&*self.state.controls));
        drop(ended);
        if let Some(error) = cuda::take_cleanup_error().filter(|_| !self.status().has_failed) {
            let _ = self.fail(error.into());
        }
        self.settings().set_running(false);
        self.publish_backend(false);
    }
}

/// The primary context of the wanted device, or else of the pipeline's.
fn starting_home(element: &gst::Element, device_id: Option<u32>) -> cuda::Result<Home> {
    let pipeline =
        sharing::find(element, device_id, &[element.src_pads(), element.sink_pads()].concat());
    let device = DeviceInfo::get(
        device_id.or(pipeline.as_ref().map(SharedContext::device_id)).unwrap_or(0),
    )?;
    // Such a device has no room for a second context.
    match pipeline.filter(|_| device.is_exclusive) {
        Some(shared) => Home::shared(shared),
        None => Home::primary(device.id),
    }
}
