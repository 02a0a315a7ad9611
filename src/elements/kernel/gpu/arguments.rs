//! Packs a kernel's arguments for one buffer.

use super::frames::Frames;
use super::run::Pass;
use super::textures::Textures;
use crate::cuda::{Address, Queue};
use crate::elements::kernel::plan::arguments::{Argument, Array, FRAME_VIEW_BYTES};
use crate::elements::kernel::plan::parameters::Number;
use crate::elements::kernel::plan::sizes::{Measure, Side};
use crate::failure::{Failure, Result};
use crate::layout::{Component, Layout, Plane, VideoLayout, packed_bytes};
use crate::operation::{Facts, Formats};

/// A file or an array on the device.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub address: Address,
    pub bytes: usize,
}

/// One buffer, as the arguments of one pass see it.
pub struct Buffer<'a> {
    pub queue: Queue<'a>,
    pub formats: &'a Formats,
    pub facts: &'a Facts,
    pub frames: &'a Frames<'a>,
    pub arrays: &'a [Array],
    /// For each argument.
    pub spans: Vec<Option<Span>>,
}

impl Buffer<'_> {
    /// `count_times` is a factor on each plain `count`, for a trial.
    pub fn pack(
        &self,
        pass: &Pass,
        textures: &mut Textures,
        count_times: usize,
    ) -> Result<Vec<u8>> {
        let Self { queue, facts, frames, spans, .. } = self;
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
                    address(textures.get(queue, frames, (side, plane), sampling)?)
                }
                Argument::File { .. } | Argument::Array(_) => {
                    address(spans[index].expect("each has one").address)
                }
                Argument::Bytes(ref bytes) => bytes.clone(),
                Argument::Size(size) => {
                    if let Some((side, Measure::Elements(bytes))) = size.of {
                        check_whole_elements(frames, side, bytes).map_err(refuse)?;
                    }
                    let value = size.rounded_down(|side, what| measure(frames, side, what));
                    number(Number::Integer(
                        value as i128 * if size.is_count() { count_times as i128 } else { 1 },
                    ))?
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

/// Lays out a C struct, field by field.
#[derive(Default)]
pub(super) struct Packer(pub Vec<u8>);

impl Packer {
    pub(super) fn put<const N: usize>(
        &mut self,
        fields: impl IntoIterator<Item = [u8; N]>,
    ) -> &mut Self {
        self.0.resize(self.0.len().next_multiple_of(N), 0);
        self.0.extend(fields.into_iter().flatten());
        self
    }

    pub(super) fn integers(&mut self, values: impl IntoIterator<Item = usize>) -> &mut Self {
        self.put(values.into_iter().map(|value| (value as u32).to_le_bytes()))
    }
}

/// `Frame` in kernels/kernel/rscuda.h.
fn frame_view(video: &VideoLayout, planes: &[Plane<Address>], facts: &Facts) -> Vec<u8> {
    let plane = |index: usize| planes.get(index).copied().unwrap_or(Plane { data: 0, stride: 0 });
    let mut view = Packer::default();
    view.put([0, 1, 2].map(|index| plane(index).data.to_le_bytes()))
        .integers([0, 1, 2].map(|index| plane(index).stride))
        .integers([
            video.width,
            video.height,
            video.components.len(),
            video.sample_type.bytes(),
            video.shift as usize,
        ])
        .put([video.maximum as f32, facts.seconds() as f32].map(f32::to_le_bytes))
        .put([facts.number.to_le_bytes()]);
    // In RGBx, the padding stands in for alpha.
    let padding = video
        .pattern(0, 0)
        .iter()
        .position(Option::is_none)
        .filter(|_| video.planes.len() == 1)
        .map(|sample| Component {
            offset: sample * video.sample_type.bytes(),
            black: 0.0,
            ..video.components[0].clone()
        });
    let fourth = video.components.get(3).or(video.alpha.as_ref()).or(padding.as_ref());
    for component in [0, 1, 2].map(|index| video.components.get(index)).into_iter().chain([fourth])
    {
        let first = component.map_or(0, |component| {
            let Plane { data, stride } = plane(component.plane);
            data + (component.first_row * stride + component.offset) as Address
        });
        let component = component.unwrap_or(&video.components[0]);
        let [shift_x, shift_y] = component.step.map(|step| step.ilog2() as usize);
        view.put([first.to_le_bytes()])
            .integers([
                plane(component.plane).stride * component.row_step,
                component.pixel_bytes,
                shift_x,
                shift_y,
            ])
            .put([(component.black as f32).to_le_bytes()])
            .put([component.width, component.height].map(|side| (side as u16 - 1).to_le_bytes()));
    }
    let (red, blue) = video.luma_weights.unwrap_or_default();
    view.put([red, blue].map(|weight| (weight as f32).to_le_bytes()));
    debug_assert_eq!(view.0.len(), FRAME_VIEW_BYTES);
    view.0
}
