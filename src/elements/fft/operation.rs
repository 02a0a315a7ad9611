//! Turns `cudafft`'s settings into a [`Transform`] and a window, and runs them on each buffer.

use std::sync::Arc;

use super::plan::Transform;
use super::settings::Settings;
use super::window::{Taper, Window};
use super::{cpu, gpu};
use crate::cuda::cufft::Cufft;
use crate::failure::{Failure, Result};
use crate::operation::values::Text;
use crate::operation::{Job, Operation, Samples, Setup};

struct Ready {
    transform: Transform,
    window_from: (Taper, Text),
    window: Option<Arc<Window>>,
}

#[derive(Default)]
pub struct Fft {
    ready: Option<Ready>,
    cpu: cpu::Engine,
    gpu: gpu::Engine,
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
        let agreed = (formats.windows, (formats.output.array_type(), formats.output.shape.clone()));
        if agreed != (Some(transform.windows()), transform.output()) {
            return Err(Failure::settings(
                "shape, size, hop, direction and output can change only while the element is stopped",
            ));
        }
        let window_from = (settings.taper, settings.window_location.clone());
        let is_known = |old: &&Ready| {
            old.window_from == window_from
                && (old.transform.input, &old.transform.shape)
                    == (transform.input, &transform.shape)
        };
        let window = match self.ready.as_ref().filter(is_known) {
            Some(old) => old.window.clone(),
            None => match settings.window_file()? {
                Some(file) => Some(Arc::new(Window::read(&file, &transform)?)),
                None => Window::tapered(settings.taper, &transform.shape)?.map(Arc::new),
            },
        };
        report.log(format_args!(
            "Transforming {:?} points of {}, up to {} at a time",
            transform.size,
            transform.input,
            transform.windows().most
        ));
        self.ready = Some(Ready { transform, window_from, window });
        Ok(())
    }

    fn process(&mut self, job: Job) -> Result<()> {
        let Ready { transform, window, .. } = self.ready.as_ref().expect("`configure` made it");
        match job.samples {
            Samples::Cpu(inputs, output) => {
                let input = inputs.current[0][0].data;
                self.cpu.run(transform, window.as_deref(), input, output[0].data)
            }
            Samples::Gpu(job) => Ok(self.gpu.run(transform, window.as_ref(), job)?),
        }
    }
}
