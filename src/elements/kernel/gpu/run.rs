//! Runs the passes on one buffer.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::arguments::{Buffer, Span};
use super::arrays::{self, Arrays};
use super::files::Files;
use super::frames::{Copies, Expectation, Frames};
use super::rehearsal::{Verdict, rehearse};
use super::textures::Textures;
use crate::cuda::{self, DeviceMemory, Function, GpuJob, LaunchSize, Module};
use crate::elements::kernel::plan::arguments::{Argument, Array, Scope, strides_for};
use crate::elements::kernel::plan::launch::Launch;
use crate::elements::kernel::plan::signature::Signature;
use crate::elements::kernel::plan::sizes::{FIRST, Measure};
use crate::elements::kernel::settings::Properties;
use crate::elements::kernel::trial::Finding;
use crate::failure::{Failure, OrBadSettings, Result};
use crate::layout::packed_bytes;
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
    writes_all: bool,
    pub files: Arc<Files>,
}

impl Passes {
    pub fn new(
        passes: Vec<Pass>,
        Properties { shared_memory: shared_bytes, writes_all, .. }: &Properties,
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
        let (shared_bytes, writes_all) = (*shared_bytes, *writes_all);
        Ok(Self { passes, shared_bytes, arrays: scope.arrays, expectations, writes_all, files })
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
    /// One for each pass, and the bytes of the input that they were tried on.
    verdicts: Vec<Verdict>,
    tried_bytes: usize,
    /// Since the first of the trials.
    buffers: u64,
}

impl Runner {
    pub fn forget_states(&mut self) {
        self.arrays.forget_states();
    }

    pub fn forget_trials(&mut self) {
        self.verdicts.clear();
    }

    /// `twin` loads the code once more.
    pub fn run(
        &mut self,
        plan: &Passes,
        twin: &dyn Fn() -> Result<Arc<Module>>,
        (formats, facts, report): (&Formats, &Facts, &Report),
        job: &mut GpuJob,
    ) -> Result<()> {
        self.textures.trim();
        job.upload_all()?;
        let (queue, frames) =
            (job.queue, Frames::new(job, formats, &plan.expectations, &mut self.copies)?);
        frames.start_output(plan.writes_all)?;
        let sizes =
            arrays::sizes(&plan.arrays, |side, measure| frames.extent(side).measure(measure))?;
        let addresses = self.arrays.prepare(&queue, &plan.arrays, &sizes)?;
        let (bytes, count) = (
            packed_bytes(frames.extent(FIRST).planes),
            frames.extent(FIRST).measure(Measure::Count),
        );
        if bytes > self.tried_bytes || self.verdicts.is_empty() {
            (self.verdicts, self.tried_bytes, self.buffers) = (Vec::new(), bytes, 0);
        }
        // A trial that showed nothing is repeated, ever more seldom.
        self.buffers += 1;
        let idle = self.verdicts.iter().position(|verdict| verdict.was_idle);
        if let Some(first) = idle.filter(|_| self.buffers.is_power_of_two()) {
            self.verdicts.truncate(first);
        }
        for (number, pass) in plan.passes.iter().enumerate() {
            let span = |argument: &Argument| match *argument {
                Argument::Array(index) => {
                    Ok(Some(Span { address: addresses[index], bytes: sizes[index] }))
                }
                Argument::File { index, follows_stream: false } => {
                    Ok(Some(plan.files.whole(index)))
                }
                Argument::File { index, follows_stream: true } => {
                    let spare = self.aligned_parts.entry(index).or_default();
                    plan.files
                        .beside(index, (&formats.inputs[0], facts, count), &queue, spare)
                        .map(Some)
                }
                _ => Ok(None),
            };
            let spans = pass.arguments.iter().map(span).collect::<Result<_>>()?;
            let buffer =
                Buffer { queue, formats, facts, frames: &frames, arrays: &plan.arrays, spans };
            let arguments = buffer.pack(pass, &mut self.textures, 1)?;
            let is_untried = number == self.verdicts.len();
            if is_untried {
                cuda::take_cleanup_error();
                self.verdicts.push(rehearse(pass, plan.shared_bytes, &buffer, twin, report)?);
                cuda::take_cleanup_error().map_or(Ok(()), Err)?;
            }
            let Verdict { finding: Finding { block, adjustment }, restarted_file, .. } =
                self.verdicts[number];
            if let Some(index) = restarted_file {
                check_restart(pass, index, &buffer)?;
            }
            let grid = pass
                .launch
                .grid(block, adjustment, |side| frames.extent(side))
                .or_bad_settings()?;
            if is_untried {
                report.log(format_args!(
                    "Launching {} in a grid of {grid:?} blocks of {block:?}",
                    pass.signature
                ));
            }
            let size = LaunchSize { grid, block, shared_bytes: plan.shared_bytes };
            // SAFETY: the arguments were packed by the kernel's own signature, and the memory that they
            // name outlives the job. What the kernel does with it is the user's word.
            unsafe { queue.launch_function(&pass.function, size, &arguments) }?;
        }
        frames.finish()?;
        self.arrays.collect(job, facts)?.into_iter().for_each(|results| report.post(results));
        Ok(())
    }
}

/// Refuses a later buffer if the file that the kernel takes for a second stream goes on beside it.
fn check_restart(
    pass: &Pass,
    index: usize,
    Buffer { facts, frames, spans, .. }: &Buffer,
) -> Result<()> {
    let (input, element) = (frames.extent(FIRST), pass.signature.parameters[index].element);
    let sample_bytes = element.map_or(input.layout.sample_type().bytes(), |element| element.bytes);
    let end =
        (facts.position as usize + input.measure(Measure::Count)).saturating_mul(sample_bytes);
    if facts.position > 0 && spans[index].is_some_and(|file| end <= file.bytes) {
        return Err(Failure::settings(format!(
            "Each buffer would start again at the beginning of argument {} of {}, a file that is longer. To have it follow the stream, write stream:PATH",
            index + 1,
            pass.signature
        )));
    }
    Ok(())
}
