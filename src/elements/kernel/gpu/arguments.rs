//! Packs the structs that kernels take.

use crate::cuda::Address;
use crate::elements::kernel::plan::arguments::FRAME_VIEW_BYTES;
use crate::layout::{Component, Plane, VideoLayout};
use crate::operation::Facts;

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
pub(super) fn frame_view(video: &VideoLayout, planes: &[Plane<Address>], facts: &Facts) -> Vec<u8> {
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
    view.0.resize(FRAME_VIEW_BYTES, 0);
    view.0
}
