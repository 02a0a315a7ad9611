//! Describes some of a frame's components to a kernel.

use super::Address;
use crate::kernels::common::{Components, MOST_COMPONENTS};
use crate::layout::{Group, Plane, VideoLayout};

impl Components {
    pub fn new(layout: &VideoLayout, group: &Group, planes: &[Plane<Address>]) -> Self {
        let components = &layout.components[group.components.clone()];
        let (mut first, mut stride) = ([0.into(); MOST_COMPONENTS], [0; MOST_COMPONENTS]);
        for (index, component) in components.iter().enumerate() {
            let plane = planes[component.plane];
            let (offset, group_stride) = group.locate(component, plane.stride);
            (first[index], stride[index]) =
                ((plane.data + offset as Address).into(), group_stride as u32);
        }
        Self {
            first,
            stride,
            count: components.len() as u32,
            width: group.width as i32,
            height: group.height as i32,
            pixel_bytes: components[0].pixel_bytes as u32,
            sample_bytes: layout.sample_type.bytes() as u32,
            shift: layout.shift,
            maximum: layout.maximum as f32,
        }
    }

    pub fn cropped(mut self, [x, y]: [usize; 2], [width, height]: [usize; 2]) -> Self {
        for (first, stride) in self.first.iter_mut().zip(self.stride) {
            first.0 += (y * stride as usize + x * self.pixel_bytes as usize) as Address;
        }
        Self { width: width as i32, height: height as i32, ..self }
    }
}
