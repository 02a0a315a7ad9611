//! Turns `cudaadd`'s settings into an [`Addition`] for each buffer.

use std::sync::Arc;

use super::imp::Settings;
use super::operand;
use crate::addition::{Addition, Operand};
use crate::elements::base::{
    BufferInfo, Failure, Format, Memory, Notice, Operation, Processor, Staged,
};
use crate::elements::properties::{Assigned, Text, as_numbers, printed};
use crate::frame::SampleType;
use crate::{cpu, cuda};

impl Operation for Staged<Settings> {
    fn start(self: Arc<Self>) -> Box<dyn Processor> {
        Box::new(Adder { settings: self, loaded: None, gpu: cuda::add::Engine::default() })
    }

    fn untyped_samples(&self) -> SampleType {
        self.committed().sample_format.sample_type()
    }
}

#[derive(PartialEq)]
enum Source {
    Buffer(Assigned<gst::Buffer>),
    File(Text),
}

struct Adder {
    settings: Arc<Staged<Settings>>,
    /// The operand, with what it was made from and for.
    loaded: Option<(Source, Format, Option<Arc<Operand>>)>,
    gpu: cuda::add::Engine,
}

impl Adder {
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

impl Processor for Adder {
    fn use_gpu(&mut self, queue: &cuda::Queue) -> cuda::Result<()> {
        self.gpu = cuda::add::Engine::default();
        cuda::add::Engine::probe(queue)
    }

    fn process(
        &mut self,
        buffer: &BufferInfo,
        memory: Memory,
        _: &mut Vec<Notice>,
    ) -> Result<(), Failure> {
        let settings = self.settings.committed();
        let channel_values = as_numbers(settings.channel_values.items()).ok_or_else(|| {
            let given = printed(&settings.channel_values.to_value());
            Failure::settings(format!(
                "channel-values {given} is not a list of numbers. Write it as \"<10,0,-2.5>\""
            ))
        })?;
        let operand = self.operand(&settings, buffer.format)?;
        let addition = Addition::new(
            &buffer.format.layout,
            settings.value,
            &channel_values,
            settings.weight,
            operand,
            buffer.position,
        );
        match memory {
            Memory::Cpu(input, output) => cpu::add::add(&addition, buffer.shapes, input, output),
            Memory::Gpu(frame) => self.gpu.add(&addition, frame)?,
        }
        Ok(())
    }
}
