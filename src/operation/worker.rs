//! Keeps an operation in step with its element's settings, and hides both of their types from the bases.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::panic::Location;
use std::sync::Arc;

use super::{Formats, Job, Negotiation, Operation, Report, Samples, Settings, Setup};
use crate::cuda::Queue;
use crate::failure::Result;

/// `None` in a stream without batches.
pub type CameraId = Option<(u32, u32)>;

/// For the streaming thread.
pub trait Worker: Send {
    fn runs_on_cpu(&self) -> bool;
    fn start(&mut self, setup: &Setup) -> Result<()>;
    /// Once for each buffer, before `process`. Returns the settings in force.
    fn follow_settings(
        &mut self,
        formats: &Arc<Formats>,
        queue: Option<&Queue>,
        report: &Report,
    ) -> Result<Arc<dyn Negotiation>>;
    fn process(&mut self, camera: CameraId, job: Job) -> Result<()>;
    /// Resets one camera's operation, or with `None` all of them.
    fn reset(&mut self, camera: Option<CameraId>);
    /// Drops everything that was made for one back end or context.
    fn start_afresh(&mut self);
}

/// Gives the committed settings, and the count of edits so far.
type Latest<S> = dyn Fn() -> (Arc<S>, u64) + Send;

pub struct WorkerOf<O: Operation> {
    latest: Box<Latest<O::Settings>>,
    operation: O,
    /// For batches, while the settings make the operation remember.
    of_cameras: BTreeMap<(u32, u32), O>,
    /// The last settings that the operation was given, good or bad, and for which formats.
    tried: Option<(Arc<O::Settings>, Arc<Formats>)>,
    /// The last that worked.
    in_force: Option<Arc<O::Settings>>,
    /// While the settings are bad: the check that they last failed, and the count of edits then. So
    /// an animated number warns once, and each new file or list warns again.
    complaint: Option<(&'static Location<'static>, u64)>,
}

impl<O: Operation> WorkerOf<O> {
    pub fn new(latest: impl Fn() -> (Arc<O::Settings>, u64) + Send + 'static) -> Self {
        let (operation, of_cameras, tried, in_force, complaint) = Default::default();
        Self { latest: Box::new(latest), operation, of_cameras, tried, in_force, complaint }
    }

    fn adopt(&mut self, settings: &Arc<O::Settings>, setup: &Setup) -> Result<()> {
        self.operation.configure(settings, setup)?;
        if !settings.remembers() {
            self.of_cameras.clear();
        }
        self.of_cameras
            .values_mut()
            .try_for_each(|operation| operation.configure(settings, setup))?;
        self.in_force = Some(settings.clone());
        Ok(())
    }

    /// Bad settings end a stream only if none have ever worked for its present formats.
    fn adopt_or_keep(&mut self, settings: &Arc<O::Settings>, setup: &Setup) -> Result<()> {
        let (failure, last_good) = match (self.adopt(settings, setup), self.in_force.clone()) {
            (Err(failure), Some(last_good)) if !failure.is_gpu_fault => (failure, last_good),
            (result, _) => return result.map(|()| self.complaint = None),
        };
        match self.adopt(&Arc::new(settings.salvage(&last_good)), setup) {
            Err(other) if !other.is_gpu_fault => {
                self.adopt(&last_good, setup).map_err(|_| failure.clone())?
            }
            result => result?,
        }
        let complaint = Some((failure.origin, (self.latest)().1));
        if std::mem::replace(&mut self.complaint, complaint) != complaint {
            let text = format!("Keeping the last good settings. {}", failure.message());
            setup.report.warn(gst::ResourceError::Settings, &text);
        }
        Ok(())
    }
}

impl<O: Operation> Worker for WorkerOf<O> {
    fn runs_on_cpu(&self) -> bool {
        O::RUNS_ON_CPU
    }

    fn start(&mut self, setup: &Setup) -> Result<()> {
        self.operation.start(&(self.latest)().0, setup)
    }

    fn follow_settings(
        &mut self,
        formats: &Arc<Formats>,
        queue: Option<&Queue>,
        report: &Report,
    ) -> Result<Arc<dyn Negotiation>> {
        let (settings, _) = (self.latest)();
        let is_known =
            |tried: &(_, _)| Arc::ptr_eq(&tried.0, &settings) && Arc::ptr_eq(&tried.1, formats);
        if !self.tried.as_ref().is_some_and(is_known) {
            self.adopt_or_keep(&settings, &Setup { formats, queue, report })?;
            self.tried = Some((settings, formats.clone()));
        }
        Ok(self.in_force.clone().expect("some were adopted, or that failed"))
    }

    fn process(&mut self, camera: CameraId, job: Job) -> Result<()> {
        let Some((camera, settings)) =
            camera.zip(self.in_force.as_ref().filter(|settings| settings.remembers()))
        else {
            return self.operation.process(job);
        };
        let operation = match self.of_cameras.entry(camera) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let queue =
                    if let Samples::Gpu(job) = &job.samples { Some(job.queue) } else { None };
                let mut operation = O::default();
                operation.configure(
                    settings,
                    &Setup { formats: job.formats, queue: queue.as_ref(), report: job.report },
                )?;
                place.insert(operation)
            }
        };
        operation.process(job)
    }

    fn reset(&mut self, camera: Option<CameraId>) {
        let all = self
            .of_cameras
            .iter_mut()
            .map(|(id, operation)| (Some(*id), operation))
            .chain([(None, &mut self.operation)]);
        all.filter(|(id, _)| camera.is_none_or(|camera| camera == *id))
            .for_each(|(_, operation)| operation.reset());
    }

    fn start_afresh(&mut self) {
        (self.operation, self.tried) = (O::default(), None);
        self.of_cameras.clear();
    }
}
