//! Turns `cudaadd`'s settings into an [`Addition`], and runs that on each buffer.

use std::sync::Arc;

use super::plan::{Addition, Gains, Operand, gain_shapes};
use super::settings::{Settings, file};
use super::{cpu, flat, gpu, operand};
use crate::failure::{Failure, Result};
use crate::files::NamedFile;
use crate::files::frame::{self, Levels, Saved};
use crate::format::Format;
use crate::headroom;
use crate::layout::{Layout, packed_bytes};
use crate::operation::values::{Assigned, Text};
use crate::operation::{Job, Operation, Samples, Setup};

#[derive(PartialEq)]
enum Source {
    Buffer(Assigned<gst::Buffer>),
    File(Text),
}

/// The operand and its weight.
type Dark = Option<(Assigned<Operand>, f64)>;

/// The flat field, and the gains that it last made.
struct Flat {
    read_for: ([Text; 2], Format),
    levels: Levels,
    /// Whether its dark level is gone, so that the operand has no part in it.
    is_finished: bool,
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
    fn operand(&mut self, settings: &Settings, format: &Format) -> Result<Option<Arc<Operand>>> {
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
            Source::File(_) => settings
                .operand_file()?
                .map(|file| operand::from_file(&file, format))
                .transpose()?,
        };
        Ok(self.loaded.insert((source, format.clone(), operand.map(Arc::new))).2.clone())
    }

    fn gains(
        &mut self,
        settings: &Settings,
        format: &Format,
        dark: Dark,
    ) -> Result<Option<Arc<Gains>>> {
        let Some(path) = settings.flat_location.as_path() else { return Ok(None) };
        let Layout::Video(video) = &format.layout else {
            return Err(Failure::settings(
                "flat-location is for video. To divide arrays, use cudacombine",
            ));
        };
        let locations = [&settings.flat_location, &settings.flat_dark_location].map(Text::clone);
        let read_for = (locations, format.clone());
        let flat = match &mut self.flat {
            Some(flat) if flat.read_for == read_for => flat,
            other => {
                let file = NamedFile::find("flat-location", path)?;
                let (mut levels, saved) = frame::calibration(&file, format, video, true)?;
                let own_dark = settings.flat_dark()?;
                if let Some(dark) = &own_dark {
                    if saved == Saved::AroundOne {
                        return Err(file.problem(
                            "holds floats round 1, so its dark has been taken off already. Unset flat-dark-location",
                        ));
                    }
                    let dark = frame::calibration(dark, format, video, false)?.0;
                    let pairs = levels.iter_mut().flatten().zip(dark.iter().flatten());
                    pairs.for_each(|(level, dark)| *level -= dark);
                }
                let is_finished = saved != Saved::AsLevels || own_dark.is_some();
                other.insert(Flat { read_for, levels, is_finished, gains: None })
            }
        };
        let dark = dark.filter(|_| !flat.is_finished);
        if flat.gains.as_ref().is_none_or(|(known, _)| *known != dark) {
            let (operand, weight) =
                dark.as_ref().map(|(operand, weight)| (&**operand, *weight)).unzip();
            // The flat less its dark, that dark, and the gains, all as floats.
            headroom::require(3 * packed_bytes(&gain_shapes(video)))?;
            let gains = flat::gains(video, &flat.levels, operand, weight.unwrap_or(0.0));
            flat.gains = Some((dark, Arc::new(gains)));
        }
        Ok(flat.gains.as_ref().map(|(_, gains)| gains.clone()))
    }
}

impl Operation for Add {
    type Settings = Settings;

    fn start(&mut self, settings: &Settings, _: &Setup) -> Result<()> {
        settings.channel_numbers()?;
        if settings.operand.is_none() {
            settings.operand_file()?.map_or(Ok(()), |file| file.check())?;
        }
        let flats = [file("flat-location", &settings.flat_location)?, settings.flat_dark()?];
        flats.iter().flatten().try_for_each(NamedFile::check_picture_header)
    }

    fn configure(&mut self, settings: &Settings, setup: &Setup) -> Result<()> {
        let mut channel_values = settings.channel_numbers()?;
        let format = &setup.formats.inputs[0];
        let operand = self.operand(settings, format)?;
        let dark = operand.as_ref().map(|operand| (operand.into(), settings.weight));
        let gains = self.gains(settings, format, dark)?;
        let mut value = settings.value;
        if format.array_type().is_complex {
            channel_values.resize(2, 0.0);
            channel_values[0] += std::mem::take(&mut value);
        }
        let addition =
            Addition::new(&format.layout, value, &channel_values, settings.weight, operand);
        let addition = gains.into_iter().fold(addition, Addition::with_gains);
        setup.prepare(gpu::kernels(&addition))?;
        self.addition = Some(addition);
        Ok(())
    }

    fn process(&mut self, job: Job) -> Result<()> {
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
