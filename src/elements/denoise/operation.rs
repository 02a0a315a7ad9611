//! Joins the denoiser to the element base.

use std::sync::{Arc, Mutex};

use super::sequence::{Denoiser, Moment, Options};
use super::settings::Settings;
use super::{cpu, gpu};
use crate::failure::Result;
use crate::layout::Layout;
use crate::operation::{Job, Operation, Samples, Setup};

/// Only one of the two is ever used, since a change of back end makes a new operation.
#[derive(Default)]
pub struct Denoise {
    options: Options,
    measured_sigma: Arc<Mutex<f64>>,
    cpu: Denoiser<cpu::Map>,
    gpu: gpu::Engine,
}

impl Drop for Denoise {
    fn drop(&mut self) {
        *self.measured_sigma.lock().unwrap() = 0.0;
    }
}

impl Operation for Denoise {
    type Settings = Settings;

    fn start(&mut self, settings: &Settings, setup: &Setup) -> Result<()> {
        setup.prepare(gpu::kernels(&settings.options()))
    }

    fn configure(&mut self, settings: &Settings, setup: &Setup) -> Result<()> {
        self.start(settings, setup)?;
        (self.options, self.measured_sigma) = (settings.options(), settings.measured_sigma.clone());
        Ok(())
    }

    fn process(&mut self, Job { formats, facts, samples, .. }: Job) -> Result<()> {
        let Layout::Video(layout) = &formats.output.layout else {
            unreachable!("only video is negotiated");
        };
        let moment = Moment {
            is_interlaced: facts.is_interlaced,
            seconds: facts.time.map(gst::ClockTime::seconds_f64),
        };
        let sigma = match samples {
            Samples::Cpu(inputs, output) => {
                cpu::denoise(&mut self.cpu, layout, &self.options, moment, inputs, output)?
            }
            Samples::Gpu(job) => self.gpu.denoise(layout, &self.options, moment, job)?,
        };
        if let Some(sigma) = sigma {
            *self.measured_sigma.lock().unwrap() = sigma;
        }
        Ok(())
    }

    fn reset(&mut self) {
        self.cpu.reset();
        self.gpu.reset();
    }
}
