//! Turns `cudafft`'s settings into a [`Transform`] and a window, and runs them on each buffer.

use std::sync::Arc;

use super::adding::{self, Adding};
use super::plan::Transform;
use super::settings::{Settings, output_caps};
use super::window::{Taper, Window};
use super::{cpu, gpu};
use crate::cuda::cufft::Cufft;
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::operation::values::Text;
use crate::operation::{Job, Operation, Samples, Setup, SlidingWindow, are_added_downstream};

struct Ready {
    transform: Transform,
    window_from: (Taper, Text),
    window: Option<Arc<Window>>,
    adding: Option<Arc<Adding>>,
}

#[derive(Default)]
pub struct Fft {
    ready: Option<Ready>,
    cpu: cpu::Engine,
    gpu: gpu::Engine,
    /// Whether the engine holds the ends of windows that the next buffer's overlap.
    has_tail: bool,
}

impl Operation for Fft {
    type Settings = Settings;

    fn start(&mut self, settings: &Settings, setup: &Setup) -> Result<()> {
        setup.queue.map(Cufft::get).transpose()?;
        settings.check_lengths()?;
        settings.window_file()?.map_or(Ok(()), |file| file.check())
    }

    fn configure(
        &mut self,
        settings: &Settings,
        Setup { formats, report, .. }: &Setup,
    ) -> Result<()> {
        let transform = settings.transform(&formats.inputs[0])?;
        let (caps, windows) = (output_caps(&transform), transform.windows());
        let output = Format::from_caps(&caps, transform.input).expect("we made the caps");
        let is_agreed = formats.windows.is_some_and(|agreed| {
            SlidingWindow { can_be_added: windows.can_be_added, ..agreed } == windows
        }) && (&output.layout, &output.shape)
            == (&formats.output.layout, &formats.output.shape);
        if !is_agreed {
            return Err(Failure::settings(
                "shape, size, hop, direction and output can change only while the element is stopped",
            ));
        }
        if self.ready.is_some()
            && output.caps != formats.output.caps
            && are_added_downstream(report.element)
        {
            return Err(Failure::settings(
                "The inverse transform has been told of the window. Stop the pipeline to change it",
            ));
        }
        let adding = match transform.overlap.as_ref().filter(|_| transform.is_inverse) {
            Some(overlap) => Some(Arc::new(Adding {
                gains: adding::gains(overlap, transform.points())?,
                hop: overlap.hop,
                channels: transform.channels(),
                parts: transform.output().0.parts(),
                output: output.layout.sample_type(),
            })),
            None => None,
        };
        let window_from = (settings.taper, settings.window_location.clone());
        let is_known = |old: &&Ready| {
            old.window_from == window_from
                && (old.transform.input, &old.transform.shape)
                    == (transform.input, &transform.shape)
        };
        let window = match self.ready.as_ref().filter(is_known) {
            Some(old) => old.window.clone(),
            None => match settings.window_file()? {
                Some(file) => {
                    Some(Arc::new(Window::read(&file, transform.input, &transform.shape)?))
                }
                None => Window::tapered(settings.taper, &transform.shape)?.map(Arc::new),
            },
        };
        report.log(format_args!(
            "Transforming {:?} points of {}, up to {} at a time",
            transform.size,
            transform.input,
            transform.windows().most
        ));
        let is_alike = |old: &Ready| {
            (&old.transform.overlap, old.transform.output())
                == (&transform.overlap, transform.output())
        };
        self.has_tail &= self.ready.as_ref().is_some_and(is_alike);
        self.ready = Some(Ready { transform, window_from, window, adding });
        Ok(())
    }

    fn process(&mut self, job: Job) -> Result<()> {
        let Ready { transform, window, adding, .. } =
            self.ready.as_ref().expect("`configure` made it");
        let follows_on = std::mem::replace(&mut self.has_tail, true) && !job.facts.is_discont;
        let adding = adding.as_ref().map(|adding| (adding, follows_on));
        match job.samples {
            Samples::Cpu(inputs, output) => {
                let (input, output) = (inputs.current[0][0].data, &mut *output[0].data);
                self.cpu.run(transform, window.as_deref(), adding, input, output)
            }
            Samples::Gpu(job) => Ok(self.gpu.run(transform, window.as_ref(), adding, job)?),
        }
    }

    fn reset(&mut self) {
        self.has_tail = false;
    }
}
