//! Packs a kernel's arguments for one buffer.

use super::Call;
use crate::cuda::{Address, DeviceMemory};
use crate::elements::kernel::plan::Number;
use crate::elements::kernel::plan::arguments::{Argument, FRAME_VIEW_BYTES, Fact, Side, convert};
use crate::layout::{Component, Layout, Plane, PlaneShape, VideoLayout, packed_bytes};

/// What a kernel can be told of a buffer, apart from where it is.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub layout: &'a Layout,
    pub seconds: f64,
    pub number: u64,
    pub position: u64,
}

impl Facts<'_> {
    pub(super) fn count(&self, shapes: &[PlaneShape]) -> usize {
        packed_bytes(shapes) / self.layout.sample_type().bytes()
    }

    /// An array is one row.
    pub(super) fn size(&self, shapes: &[PlaneShape]) -> [usize; 2] {
        match self.layout {
            Layout::Video(video) => [video.width, video.height],
            Layout::Array { .. } => [shapes[0].rows, 1],
        }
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
        .put([video.maximum as f32, facts.seconds as f32].map(f32::to_le_bytes))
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
    view.0.resize(FRAME_VIEW_BYTES, 0);
    view.0
}

pub(super) fn pack(
    call: &Call,
    facts: &Facts,
    shapes: &[PlaneShape],
    [input, output]: [&[Plane<Address>]; 2],
) -> Result<Vec<u8>, String> {
    let signature = &call.binding.signature;
    let planes = |side: &Side| if *side == Side::Input { input } else { output };
    let (mut packed, mut files) = (vec![0; signature.argument_bytes()], call.files.iter());
    for (index, (argument, parameter)) in
        call.binding.arguments.iter().zip(&signature.parameters).enumerate()
    {
        let bytes = match (argument, facts.layout) {
            (Argument::Plane(side, plane), _) => planes(side)[*plane].data.to_le_bytes().into(),
            (Argument::File(_), _) => {
                files.next().map_or(0, DeviceMemory::address).to_le_bytes().into()
            }
            (Argument::Bytes(bytes), _) => bytes.clone(),
            (Argument::FrameView(side), Layout::Video(video)) => {
                frame_view(video, planes(side), facts)
            }
            (Argument::FrameView(_), _) => unreachable!("a binding is checked against its layout"),
            (Argument::Fact(fact), layout) => {
                let integer = |value: usize| Number::Integer(value as i128);
                let number = match fact {
                    Fact::Count => integer(facts.count(shapes)),
                    Fact::Width => integer(facts.size(shapes)[0]),
                    Fact::Height => integer(facts.size(shapes)[1]),
                    Fact::Stride(plane) if matches!(layout, Layout::Video(_)) => {
                        integer(input[*plane].stride)
                    }
                    Fact::Stride(_) => integer(shapes[0].bytes()),
                    Fact::Time => Number::Real(facts.seconds),
                    Fact::Frame => Number::Integer(facts.number.into()),
                    Fact::Position => Number::Integer(facts.position.into()),
                };
                convert(number, parameter)
                    .map_err(|problem| format!("Argument {} of {signature} {problem}", index + 1))?
            }
        };
        packed[parameter.offset..][..parameter.bytes].copy_from_slice(&bytes);
    }
    Ok(packed)
}
