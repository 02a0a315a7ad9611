//! Checks that `cudacombine`'s inputs agree, and combines them.

use super::pad::weight_of;
use super::plan::{Arithmetic, Combination};
use super::settings::Settings;
use super::{cpu, gpu};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::kernels::combine::MOST_INPUTS;
use crate::operation::{Job, Operation, Samples, Setup};

#[derive(Default)]
pub struct Combine(Option<Combination>);

impl Operation for Combine {
    type Settings = Settings;

    fn configure(&mut self, settings: &Settings, setup: &Setup) -> Result<()> {
        let formats = setup.formats;
        let (first, pads) = (&formats.inputs[0], &formats.pads);
        if pads.len() > MOST_INPUTS {
            return Err(Failure::settings(format!(
                "There are {} inputs, over the limit of {MOST_INPUTS}. Chain two elements",
                pads.len()
            )));
        }
        let differs = |other: &Format| {
            // As in NumPy, an array may stand for each of several.
            let last_sides =
                &other.shape[other.shape.iter().take_while(|side| **side == 1).count()..];
            !other.has_samples_like(first)
                || !(first.shape.is_empty() || first.shape.ends_with(last_sides))
        };
        let mut inputs = pads.iter().zip(&formats.inputs);
        if let Some((pad, other)) = inputs.find(|(_, other)| differs(other)) {
            return Err(Failure::new(
                gst::CoreError::Negotiation,
                format!(
                    "The inputs must be alike, but sink_{} is {first}, and sink_{pad} is {other}. Convert or scale one of them",
                    pads[0]
                ),
            ));
        }
        let mut lengths = formats
            .inputs
            .iter()
            .filter_map(|input| input.caps.as_ref()?.structure(0)?.get::<i32>("real-length").ok());
        if let Some(own) = lengths.next()
            && let Some(other) = lengths.find(|other| *other != own)
        {
            return Err(Failure::settings(format!(
                "The inputs are spectra of {own} and of {other} points. Give their transforms the same size"
            )));
        }
        let (&Settings { arithmetic, value, .. }, array_type) = (settings, first.array_type());
        let mut combination = Combination::new(&first.layout, arithmetic, value);
        if array_type.is_complex {
            if matches!(
                arithmetic,
                Arithmetic::Difference | Arithmetic::Minimum | Arithmetic::Maximum
            ) {
                return Err(Failure::settings(
                    "Complex numbers have no order, and so no difference, minimum or maximum here. Use subtract, or cudakernelmux",
                ));
            }
            combination = combination.of_complex(arithmetic, array_type.zero());
        }
        setup.prepare(gpu::kernels(&combination))?;
        self.0 = Some(combination);
        Ok(())
    }

    fn process(&mut self, job: Job) -> Result<()> {
        let combination = self.0.as_ref().expect("`configure` made it");
        let weights: Vec<_> = job.pads.iter().map(weight_of).collect();
        match job.samples {
            Samples::Cpu(inputs, output) => {
                cpu::combine(combination, &weights, &inputs.current, output)
            }
            Samples::Gpu(on_device) => gpu::combine(combination, &weights, on_device)?,
        }
        Ok(())
    }
}
