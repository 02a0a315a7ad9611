//! Runs the passes on one buffer.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::arguments::frame_view;
use super::arrays::{self, Arrays};
use super::files::Files;
use super::frames::{Copies, Expectation, Frames};
use super::textures::Textures;
use crate::cuda::{Address, DeviceMemory, Function, GpuJob, LaunchSize, Queue};
use crate::elements::kernel::plan::arguments::{Argument, Array, Scope, strides_for};
use crate::elements::kernel::plan::launch::Launch;
use crate::elements::kernel::plan::parameters::Number;
use crate::elements::kernel::plan::signature::Signature;
use crate::elements::kernel::plan::sizes::{FIRST, Measure, Side};
use crate::failure::{Failure, OrBadSettings, Result};
use crate::layout::{Layout, packed_bytes};
use crate::operation::{Facts, Formats, Report};

/// A kernel, with everything that has been checked against it.
pub struct Pass {
    pub function: Function,
    pub signature: Signature,
    pub arguments: Vec<Argument>,
    pub launch: Launch,
}

pub struct Passes {
    passes: Vec<Pass>,
    shared_bytes: u32,
    arrays: Vec<Array>,
    expectations: Vec<Expectation>,
    pub files: Arc<Files>,
}

impl Passes {
    pub fn new(
        passes: Vec<Pass>,
        shared_bytes: u32,
        scope: Scope,
        files: Arc<Files>,
    ) -> Result<Self> {
        // Lengths that depend on a buffer are checked again when there is one.
        arrays::sizes(&scope.arrays, |_, _| 1)?;
        let mut expectations = Vec::new();
        for Pass { arguments, .. } in &passes {
            expectations.extend(arguments.iter().filter_map(|argument| match argument {
                Argument::Plane(side, _) => Some((*side, strides_for(arguments, *side, &scope))),
                _ => None,
            }));
        }
        Ok(Self { passes, shared_bytes, arrays: scope.arrays, expectations, files })
    }
}

/// What lasts on the device from one buffer to the next.
#[derive(Default)]
pub struct Runner {
    copies: Copies,
    arrays: Arrays,
    textures: Textures,
    /// For each file, its part beside the buffer where that must be moved to be aligned.
    aligned_parts: BTreeMap<usize, DeviceMemory>,
}

/// One buffer, as the arguments see it.
struct Buffer<'a> {
    queue: Queue<'a>,
    formats: &'a Formats,
    facts: &'a Facts,
    frames: &'a Frames<'a>,
    files: &'a Files,
    /// Addresses, and sizes in bytes.
    arrays: (Vec<Address>, Vec<usize>),
}

impl Runner {
    pub fn forget_states(&mut self) {
        self.arrays.forget_states();
    }

    pub fn run(
        &mut self,
        plan: &Passes,
        formats: &Formats,
        facts: &Facts,
        job: &mut GpuJob,
        report: &Report,
    ) -> Result<()> {
        self.textures.trim();
        job.upload_all()?;
        let (queue, frames) =
            (job.queue, Frames::new(job, formats, &plan.expectations, &mut self.copies)?);
        let sizes =
            arrays::sizes(&plan.arrays, |side, measure| frames.extent(side).measure(measure))?;
        let arrays = (self.arrays.prepare(&queue, &plan.arrays, &sizes)?, sizes);
        let buffer = Buffer { queue, formats, facts, frames: &frames, files: &plan.files, arrays };
        for pass in &plan.passes {
            let grid = pass.launch.grid(|side| frames.extent(side)).or_bad_settings()?;
            let size =
                LaunchSize { grid, block: pass.launch.block, shared_bytes: plan.shared_bytes };
            let arguments = self.pack(pass, &buffer)?;
            if facts.number == 0 {
                report.log(format_args!(
                    "Launching {} in a grid of {grid:?} blocks of {:?}",
                    pass.signature, size.block
                ));
            }
            // SAFETY: the arguments were packed by the kernel's own signature, and the memory that they
            // name outlives the job. What the kernel does with it is the user's word.
            unsafe { queue.launch_function(&pass.function, size, &arguments) }?;
        }
        frames.finish()?;
        self.arrays.collect(job, facts)?.into_iter().for_each(|results| report.post(results));
        Ok(())
    }

    fn pack(&mut self, pass: &Pass, buffer: &Buffer) -> Result<Vec<u8>> {
        let Buffer { queue, formats, facts, frames, files, .. } = buffer;
        let mut packed = vec![0; pass.signature.argument_bytes()];
        for (index, (argument, parameter)) in
            pass.arguments.iter().zip(&pass.signature.parameters).enumerate()
        {
            let refuse = |problem: String| {
                Failure::settings(format!("Argument {} of {} {problem}", index + 1, pass.signature))
            };
            let number = |number: Number| parameter.passed_as.encode(number).map_err(refuse);
            let address = |address: u64| Vec::from(address.to_le_bytes());
            let bytes = match *argument {
                Argument::Plane(side, plane) => address(frames.planes(side)[plane].data),
                Argument::FrameView(side) => match frames.extent(side).layout {
                    Layout::Video(video) => frame_view(video, frames.planes(side), facts),
                    Layout::Array { .. } => {
                        unreachable!("arguments are checked against the formats")
                    }
                },
                Argument::Texture(side, plane, sampling) => {
                    address(self.textures.get(queue, frames, (side, plane), sampling)?)
                }
                Argument::File { index, follows_stream: false } => address(files.whole(index)),
                Argument::File { index, follows_stream: true } => {
                    let place =
                        (&formats.inputs[0], *facts, frames.extent(FIRST).measure(Measure::Count));
                    address(files.beside(
                        index,
                        place,
                        queue,
                        self.aligned_parts.entry(index).or_default(),
                    )?)
                }
                Argument::Array(index) => address(buffer.arrays.0[index]),
                Argument::Bytes(ref bytes) => bytes.clone(),
                Argument::Size(size) => {
                    if let Some((side, Measure::Elements(bytes))) = size.of {
                        check_whole_elements(frames, side, bytes).map_err(refuse)?;
                    }
                    let value = size.rounded_down(|side, what| measure(frames, side, what));
                    check_bounds(pass, index, value, buffer).map_err(refuse)?;
                    number(Number::Integer(value as i128))?
                }
                Argument::Time => number(Number::Real(facts.seconds()))?,
                Argument::Frame => number(Number::Integer(facts.number.into()))?,
                Argument::Position => number(Number::Integer(facts.position.into()))?,
            };
            packed[parameter.offset..parameter.end()].copy_from_slice(&bytes);
        }
        Ok(packed)
    }
}

fn measure(frames: &Frames, side: Side, measure: Measure) -> usize {
    match (measure, frames.extent(side)) {
        (Measure::Stride(plane), extent) if matches!(extent.layout, Layout::Video(_)) => {
            frames.planes(side)[plane].stride
        }
        (_, extent) => extent.measure(measure),
    }
}

/// Refuses a size at which the kernel's own bounds check would let it run past one of its arrays.
fn check_bounds(pass: &Pass, index: usize, size: usize, buffer: &Buffer) -> Result<(), String> {
    let Buffer { formats, facts, frames, files, .. } = buffer;
    let bounds = pass.signature.habits.iter().flat_map(|habits| &habits.uses[index].bounds);
    for bound in bounds.filter(|bound| bound.is_reached && size > 0) {
        let available = match pass.arguments[bound.pointer] {
            Argument::Plane(side, plane) => {
                let planes = frames.extent(side).planes.iter().zip(frames.planes(side)).skip(plane);
                planes.map(|(shape, plane)| shape.rows * plane.stride).sum()
            }
            Argument::Array(array) => buffer.arrays.1[array],
            Argument::File { index, follows_stream: false } => files.bytes(index),
            _ => continue,
        };
        let (count, number) = (size.div_ceil(bound.scale), bound.pointer + 1);
        if (count - 1).saturating_mul(bound.bytes) >= available {
            return Err(format!(
                "is {size}, which would take the kernel through {count} elements of {} bytes in argument {number}. That has {available} bytes. Check its size and type",
                bound.bytes
            ));
        }
        let is_file = matches!(pass.arguments[bound.pointer], Argument::File { .. });
        let goes_on = facts.position > 0
            && (facts.position + size as u64).saturating_mul(bound.bytes as u64)
                <= available as u64;
        if is_file && formats.inputs[0].is_bytes() && goes_on {
            return Err(format!(
                "makes each buffer start again at the beginning of argument {number}, a file that is longer. To have it follow the stream, write stream:PATH"
            ));
        }
    }
    Ok(())
}

/// The rest of an element that a buffer ends in would start the next, and put all after it out of step.
fn check_whole_elements(frames: &Frames, side: Side, element_bytes: usize) -> Result<(), String> {
    let extent = frames.extent(side);
    match packed_bytes(extent.planes) {
        bytes
            if matches!(extent.layout, Layout::Array { .. })
                && !bytes.is_multiple_of(element_bytes) =>
        {
            Err(format!(
                "counts elements of {element_bytes} bytes, but a buffer has {bytes}. Make the source's blocksize a multiple of that"
            ))
        }
        _ => Ok(()),
    }
}
