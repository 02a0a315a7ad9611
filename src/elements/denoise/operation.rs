//! Joins the denoiser to the element base.

use super::sequence::{Denoiser, Moment, Options};
use super::settings::{MEASURED_SIGMA, Settings};
use super::{cpu, gpu};
use crate::failure::Failure;
use crate::layout::Layout;
use crate::operation::{Job, Operation, Samples, Setup};
use crate::{cuda, kernels};

/// Only one of the two is ever used, since a change of back end makes a new operation.
#[derive(Default)]
pub struct Denoise {
    options: Options,
    cpu: Denoiser<cpu::Map>,
    gpu: gpu::Engine,
}

impl Operation for Denoise {
    type Settings = Settings;

    fn probe(queue: &cuda::Queue) -> cuda::Result<()> {
        queue.load(kernels::denoise::load_canvases())
    }

    fn configure(&mut self, settings: &Settings, _: &Setup) -> Result<(), Failure> {
        self.options = settings.options;
        Ok(())
    }

    fn process(&mut self, Job { formats, facts, samples, report, .. }: Job) -> Result<(), Failure> {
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
            report.publish(MEASURED_SIGMA, sigma);
        }
        Ok(())
    }

    fn reset(&mut self) {
        self.cpu.reset();
        self.gpu.reset();
    }
}
