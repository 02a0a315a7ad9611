//! Turns `cudaadd`'s settings into an [`Addition`], and runs that on each buffer.

use std::sync::Arc;

use super::plan::{Addition, Gains, Operand};
use super::settings::Settings;
use super::{cpu, flat, gpu, operand};
use crate::base::properties::{Assigned, Text, as_numbers, printed};
use crate::base::{Job, Operation, Samples, Setup};
use crate::files::NamedFile;
use crate::files::frame::{self, Levels};
use crate::format::Format;
use crate::layout::Layout;
use crate::{Failure, cuda, kernels};

#[derive(PartialEq)]
enum Source {
    Buffer(Assigned<gst::Buffer>),
    File(Text),
}

/// The operand and its weight.
type Dark = Option<(Assigned<Operand>, f64)>;

/// The flat field, and the gains that it last made.
struct Flat {
    read_for: (Text, Format),
    levels: Levels,
    gains: Option<(Dark, Arc<Gains>)>,
}

#[derive(Default)]
pub struct Add {
    /// The operand, with what it was made from and for, so that a new `value` reads no file.
    loaded: Option<(Source, Format, Option<Arc<Operand>>)>,
    flat: Option<Flat>,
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

    fn gains(
        &mut self,
        location: &Text,
        format: &Format,
        dark: Dark,
    ) -> Result<Option<Arc<Gains>>, Failure> {
        let Some(path) = location.as_path() else { return Ok(None) };
        let Layout::Video(video) = &format.layout else {
            return Err(Failure::settings(
                "flat-location is for video. To divide arrays, use cudacombine",
            ));
        };
        let read_for = (location.clone(), format.clone());
        let flat = match &mut self.flat {
            Some(flat) if flat.read_for == read_for => flat,
            other => {
                let levels =
                    frame::flat_levels(&NamedFile::find("flat-location", path)?, format, video)?;
                other.insert(Flat { read_for, levels, gains: None })
            }
        };
        if flat.gains.as_ref().is_none_or(|(known, _)| *known != dark) {
            let (operand, weight) =
                dark.as_ref().map(|(operand, weight)| (&**operand, *weight)).unzip();
            let gains = flat::gains(video, &flat.levels, operand, weight.unwrap_or(0.0));
            flat.gains = Some((dark, Arc::new(gains)));
        }
        Ok(flat.gains.as_ref().map(|(_, gains)| gains.clone()))
    }
}

impl Operation for Add {
    type Settings = Settings;

    fn probe(queue: &cuda::Queue) -> cuda::Result<()> {
        queue.load(kernels::add::add_vectors_u8())
    }

    fn configure(&mut self, settings: &Settings, setup: &Setup) -> Result<(), Failure> {
        let mut channel_values = as_numbers(settings.channel_values.items()).ok_or_else(|| {
            let given = printed(&settings.channel_values.to_value());
            Failure::settings(format!(
                "channel-values {given} is not a list of numbers. Write it as \"<10,0,-2.5>\""
            ))
        })?;
        let format = &setup.formats.inputs[0];
        let operand = self.operand(settings, format)?;
        let dark = operand.as_ref().map(|operand| (operand.into(), settings.weight));
        let gains = self.gains(&settings.flat_location, format, dark)?;
        let mut value = settings.value;
        if format.array_type().is_complex {
            channel_values.resize(2, 0.0);
            channel_values[0] += std::mem::take(&mut value);
        }
        let addition =
            Addition::new(&format.layout, value, &channel_values, settings.weight, operand);
        self.addition = Some(gains.into_iter().fold(addition, Addition::with_gains));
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
