//! Sets a pass up for its trial: its arguments then point to scratch memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::arguments::{Buffer, Span};
use super::run::Pass;
use super::textures::Textures;
use crate::cuda::{Address, Function, LaunchSize, Module, OVERRUN_BYTES};
use crate::elements::kernel::plan::arguments::Argument;
use crate::elements::kernel::plan::sizes::{FIRST, Measure, Side};
use crate::elements::kernel::plan::types::Kind;
use crate::elements::kernel::trial::{self, Attempt, Contents, Finding, Region, Scratch, Subject};
use crate::failure::{OrBadSettings, Result};
use crate::layout::{Layout, Plane};
use crate::operation::Report;

/// What a trial has found.
#[derive(Clone, Copy)]
pub struct Verdict {
    pub finding: Finding,
    /// The number of a `file:` argument that the kernel takes for a second stream.
    pub restarted_file: Option<usize>,
    /// Whether the kernel changed nothing, as with a gain of 1, so that the trial showed nothing.
    pub was_idle: bool,
}

/// Arguments that point to the same memory have the same.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    Frame(Side),
    Span(Address),
}

fn target(argument: &Argument, span: Option<Span>) -> Option<Target> {
    match argument {
        Argument::Plane(side, _) | Argument::FrameView(side) | Argument::Texture(side, ..) => {
            Some(Target::Frame(*side))
        }
        _ => span.map(|span| Target::Span(span.address)),
    }
}

/// A frame's planes one after another with the strides that they have, and the end of the last.
fn stacked(buffer: &Buffer, side: Side, start: Address) -> (Vec<Plane<Address>>, Address) {
    let mut end = start;
    let place = |(plane, shape): (&Plane<Address>, &crate::layout::PlaneShape)| {
        let data = end;
        end += (plane.stride * shape.rows) as Address;
        Plane { data, stride: plane.stride }
    };
    (
        buffer
            .frames
            .planes(side)
            .iter()
            .zip(buffer.frames.extent(side).planes)
            .map(place)
            .collect(),
        end,
    )
}

fn region(pass: &Pass, index: usize, buffer: &Buffer) -> Region {
    let is_total =
        |argument: &Argument| matches!(argument, Argument::Size(size) if size.is_total());
    // A kernel that is told no total cannot stop its last block at the end. Frames have room for that.
    let has_check = pass.arguments.iter().any(is_total);
    let (argument, span) = (&pass.arguments[index], buffer.spans[index].unwrap_or_default());
    let mut region = Region {
        argument: index + 1,
        bytes: span.bytes,
        contents: Contents::CopyOf(span.address),
        is_result: false,
        float_bytes: None,
        slack: if has_check { 0 } else { OVERRUN_BYTES },
    };
    if let Some(Target::Frame(side)) = target(argument, None) {
        let layout = buffer.frames.extent(side).layout;
        let takes_floats = pass.signature.parameters[index]
            .element
            .is_some_and(|element| element.kind == Kind::Float);
        region.bytes = stacked(buffer, side, 0).1 as usize;
        region.contents = match layout {
            Layout::Video(video) if video.maximum > 255 => {
                Contents::Noise([(video.maximum << video.shift) * 0x1_0001, 0])
            }
            // From a half to one.
            Layout::Array { sample_type, .. } if sample_type.is_float() && takes_floats => {
                Contents::Noise([0x007f_ffff, 0x3f00_0000])
            }
            Layout::Array { .. } if buffer.formats.inputs[0].is_bytes() => {
                Contents::CopyOf(buffer.frames.planes(side)[0].data)
            }
            _ => Contents::Noise([u32::MAX, 0]),
        };
        region.is_result = side == Side::Output;
        region.float_bytes = layout.sample_type().is_float().then(|| layout.sample_type().bytes());
        // Many a check is out by one.
        region.slack = region.slack.max(16);
    } else if let Argument::Array(array) = argument {
        let array = &buffer.arrays[*array];
        region.is_result = true;
        region.float_bytes = (array.element.kind == Kind::Float).then_some(array.element.bytes);
        region.slack *= usize::from(!array.is_result);
    }
    region
}

/// `twin` loads the code once more, so that the trial leaves the `__device__` variables of the real one alone.
pub fn rehearse(
    pass: &Pass,
    shared_bytes: u32,
    buffer: &Buffer,
    twin: &dyn Fn() -> Result<Arc<Module>>,
    report: &Report,
) -> Result<Verdict> {
    let Pass { signature: kernel, arguments, launch, .. } = pass;
    let untried =
        Verdict { finding: Finding::by_rule(launch), restarted_file: None, was_idle: false };
    let (mut targets, mut regions) = (Vec::new(), Vec::new());
    for (index, argument) in arguments.iter().enumerate() {
        if let Some(new) = target(argument, buffer.spans[index]).filter(|it| !targets.contains(it))
        {
            targets.push(new);
            regions.push(region(pass, index, buffer));
        }
    }
    let (queue, bytes) = (buffer.queue, regions.iter().map(|region| region.bytes).sum::<usize>());
    let scratch = match (bytes <= trial::MOST_BYTES).then(|| Scratch::new(queue, regions)) {
        Some(Ok(scratch)) => scratch,
        Some(Err(error)) if !error.is_out_of_memory() => return Err(error.into()),
        _ => {
            if launch.covers_data() {
                let text = format!(
                    "{kernel} points to {} MiB, which is too much for a trial launch here, so nothing has checked its grid. Set block and grid as its host program does",
                    bytes >> 20
                );
                report.warn(gst::LibraryError::Settings, &text);
            }
            return Ok(untried);
        }
    };
    let textures = RefCell::new(Textures::default());
    let function = Function::find(queue.current(), &twin()?, &kernel.symbol)?;
    if shared_bytes > 0 {
        function.allow_shared(queue.current(), shared_bytes)?;
    }
    // In a block that it was not written for, a kernel indexes past its tiles. Without memory behind them, that would fault.
    let shared_bytes = match shared_bytes {
        0 if !launch.is_block_given => function.spare_shared(queue.current())?,
        given => given,
    };
    let number =
        |wanted: Target| targets.iter().position(|own| *own == wanted).expect("all were listed");
    let moved_frames = targets.iter().filter_map(|own| match own {
        Target::Frame(side) => {
            Some((*side, stacked(buffer, *side, scratch.address(number(*own))).0))
        }
        Target::Span(_) => None,
    });
    let frames = buffer.frames.moved(BTreeMap::from_iter(moved_frames));
    let moved =
        |span: Span| Span { address: scratch.address(number(Target::Span(span.address))), ..span };
    let spans = buffer.spans.iter().map(|span| span.map(moved)).collect();
    let stand_in = Buffer { frames: &frames, spans, ..*buffer };

    let extent = |side| frames.extent(side);
    let run = |Attempt { grid, block, count_times }| {
        let packed = stand_in.pack(pass, &mut textures.borrow_mut(), count_times)?;
        // SAFETY: the arguments were packed by the kernel's own signature, and the scratch memory waits
        // before it goes. What the kernel does with it is the user's word.
        Ok(unsafe {
            queue.launch_function(&function, LaunchSize { grid, block, shared_bytes }, &packed)
        }?)
    };
    let subject = Subject {
        kernel,
        arguments,
        launch,
        scratch: &scratch,
        grid_for: &|block, adjustment| launch.grid(block, adjustment, extent).or_bad_settings(),
        run: &run,
        threads: launch.threads(false, extent),
        exact_threads: launch.threads(true, extent),
        sample_bytes: extent(FIRST).layout.sample_type().bytes(),
        plane_words: extent(Side::Output).planes[0].bytes() / 4,
    };
    let finding = subject.judge()?;
    let mut verdict = Verdict { finding, was_idle: scratch.was_idle(), ..untried };

    let count = arguments.iter().find_map(|argument| match argument {
        Argument::Size(size) if size.is_total() => {
            Some(size.rounded_down(|side, what: Measure| extent(side).measure(what)))
        }
        _ => None,
    });
    let can_restart =
        buffer.formats.inputs[0].is_bytes() && !arguments.contains(&Argument::Position);
    for (index, argument) in arguments.iter().enumerate().filter(|_| can_restart) {
        let (Argument::File { follows_stream: false, .. }, Some(span), Some(count @ 1..)) =
            (argument, buffer.spans[index], count)
        else {
            continue;
        };
        let element =
            kernel.parameters[index].element.map_or(subject.sample_bytes, |it| it.total_bytes());
        let (region, bytes) = (number(Target::Span(span.address)), count * element);
        if span.bytes > bytes
            && subject.reads_only_start(verdict.finding, region, [bytes, element])?
        {
            verdict.restarted_file = Some(index);
        }
    }
    Ok(verdict)
}
