//! Turns `cudaadd`'s settings into an [`Addition`], and runs that on each buffer.

use std::sync::Arc;

use super::plan::{Addition, Operand};
use super::settings::Settings;
use super::{cpu, gpu, operand};
use crate::base::properties::{Assigned, Text, as_numbers, printed};
use crate::base::{Job, Operation, Samples, Setup};
use crate::format::Format;
use crate::{Failure, cuda, kernels};

#[derive(PartialEq)]
enum Source {
    Buffer(Assigned<gst::Buffer>),
    File(Text),
}

#[derive(Default)]
pub struct Add {
    /// The operand, with what it was made from and for, so that a new `value` reads no file.
    loaded: Option<(Source, Format, Option<Arc<Operand>>)>,
    addition: Option<Addition>,
    gpu: gpu::Engine,
}

impl Add {
    fn operand(
        &mut self,
        settings: &Settings,
        format: &Format,
    ) -> Result<Option<Arc<Operand>>, Failure> {
        let source = settings
            .operand
            .clone()
            .map_or(Source::File(settings.operand_location.clone()), Source::Buffer);
        if let Some((.., operand)) =
            self.loaded.as_ref().filter(|loaded| loaded.0 == source && loaded.1 == *format)
        {
            return Ok(operand.clone());
        }
        let operand = match &source {
            Source::Buffer(buffer) => Some(operand::from_buffer(buffer, format)?),
            Source::File(location) => {
                location.as_path().map(|path| operand::from_file(path, format)).transpose()?
            }
        };
        Ok(self.loaded.insert((source, format.clone(), operand.map(Arc::new))).2.clone())
    }
}

impl Operation for Add {
    type Settings = Settings;

    fn probe(queue: &cuda::Queue) -> cuda::Result<()> {
        queue.load(kernels::add::add_vectors_u8())
    }

    fn configure(&mut self, settings: &Settings, setup: &Setup) -> Result<(), Failure> {
        let channel_values = as_numbers(settings.channel_values.items()).ok_or_else(|| {
            let given = printed(&settings.channel_values.to_value());
            Failure::settings(format!(
                "channel-values {given} is not a list of numbers. Write it as \"<10,0,-2.5>\""
            ))
        })?;
        let format = &setup.formats.inputs[0];
        let operand = self.operand(settings, format)?;
        self.addition = Some(Addition::new(
            &format.layout,
            settings.value,
            &channel_values,
            settings.weight,
            operand,
        ));
        Ok(())
    }

    fn process(&mut self, job: Job) -> Result<(), Failure> {
        let (addition, position) =
            (self.addition.as_ref().expect("`configure` made it"), job.facts.position);
        match job.samples {
            Samples::Cpu(inputs, output) => {
                cpu::add(addition, position, &inputs.current[0], output)
            }
            Samples::Gpu(job) => self.gpu.add(addition, position, job)?,
        }
        Ok(())
    }
}
