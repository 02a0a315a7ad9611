//! The filter: a response in, samples out, on whichever back end holds the frame. It knows no repair.

pub mod cpu;
pub mod gpu;
pub mod plan;

use self::plan::{Drawing, Hardware, Plan, Preparation, Subject};
use crate::cuda::DeviceInfo;
use crate::failure::Result;
use crate::operation::Samples;
use crate::{headroom, workers};

impl From<&DeviceInfo> for Hardware {
    fn from(
        &DeviceInfo { multiprocessors, shared_bytes, has_tensor_cores, .. }: &DeviceInfo,
    ) -> Self {
        Self { multiprocessors, shared_bytes, has_tensor_cores }
    }
}

/// What holds these samples.
pub fn hardware_of(samples: &Samples) -> Hardware {
    match samples {
        Samples::Cpu(..) => Hardware::ANY,
        Samples::Gpu(job) => job.queue.device().into(),
    }
}

#[derive(Default)]
pub struct Engines {
    pub cpu: cpu::Engine,
    pub gpu: gpu::Engine,
    /// The most that the CPU's engine has needed, which it keeps.
    granted_bytes: usize,
}

impl Engines {
    /// Before the CPU is given work that needs that much memory.
    pub fn reserve(&mut self, samples: &Samples, bytes: impl FnOnce() -> usize) -> Result<()> {
        let Samples::Cpu(..) = samples else { return Ok(()) };
        let bytes = bytes();
        if bytes > self.granted_bytes {
            workers::COMPUTE.run(|| headroom::require(bytes))?;
            self.granted_bytes = bytes;
        }
        Ok(())
    }

    pub fn filter(
        &mut self,
        preparation: Option<&Preparation>,
        plan: &Plan,
        samples: Samples,
    ) -> Result<()> {
        self.reserve(&samples, || cpu::bytes_to_filter(plan, preparation))?;
        match (samples, preparation) {
            (Samples::Cpu(inputs, output), None) => {
                self.cpu.filter(plan, &inputs.current[0], output)
            }
            (Samples::Cpu(inputs, output), Some(preparation)) => {
                self.cpu.filter_after(preparation, plan, &inputs.current[0], output)
            }
            (Samples::Gpu(job), None) => self.gpu.filter(plan, job)?,
            (Samples::Gpu(job), Some(preparation)) => {
                self.gpu.filter_after(preparation, plan, job)?
            }
        }
        Ok(())
    }

    pub fn draw(&mut self, drawing: &Drawing, samples: Samples) -> Result<()> {
        self.reserve(&samples, || match &drawing.subject {
            Subject::Spectrum(analysis) => cpu::bytes_to_analyse(analysis),
            Subject::Response(_, grid) => cpu::bytes_for_table(grid),
        })?;
        match samples {
            Samples::Cpu(inputs, output) => self.cpu.draw(drawing, &inputs.current[0], output),
            Samples::Gpu(job) => self.gpu.draw(drawing, job)?,
        }
        Ok(())
    }
}
