//! What `cudaadd` does to one buffer, as plain data for either back end.

use std::sync::Arc;

use crate::frame::{Layout, Plane, PlaneShape, SampleType, Stack};

/// `out = in + constant + weight * (operand - zero)` for every sample at one place in a pattern.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub constant: f64,
    pub weight: f64,
    pub zero: f64,
}

/// The second array, each plane at its aligned stride.
pub struct Operand {
    pub bytes: Vec<u8>,
    /// Offsets into `bytes`.
    pub planes: Vec<Plane<usize>>,
}

impl Operand {
    pub fn zeroed(shapes: &[PlaneShape]) -> Self {
        let Stack { planes, bytes } = Stack::new(shapes);
        Self { bytes: vec![0; bytes], planes }
    }

    pub fn row_mut(&mut self, plane: usize, row: usize) -> &mut [u8] {
        let Plane { data, stride } = self.planes[plane];
        &mut self.bytes[data + row * stride..][..stride]
    }
}

pub struct Addition {
    pub sample_type: SampleType,
    pub shift: u32,
    pub limits: (f64, f64),
    /// Each plane's pattern. An array's runs on from row to row.
    pub lanes: Vec<Vec<Lane>>,
    pub operand: Option<Arc<Operand>>,
    /// For an array, how many samples of the stream came before this buffer.
    pub array_position: Option<u64>,
}

impl Addition {
    pub fn new(
        layout: &Layout,
        value: f64,
        channel_values: &[f64],
        weight: f64,
        operand: Option<Arc<Operand>>,
        position: u64,
    ) -> Self {
        let lane = |channel: usize, value: f64, zero: f64| {
            let constant = value + channel_values.get(channel).unwrap_or(&0.0);
            // Only -0 leaves every float as it is: -0 + 0 is 0.
            let constant = if constant == 0.0 { -0.0 } else { constant };
            Lane { constant, weight, zero }
        };
        let sample_type = layout.sample_type();
        match layout {
            Layout::Array { channels, .. } => Self {
                sample_type,
                shift: 0,
                limits: sample_type.limits(),
                lanes: vec![(0..*channels).map(|channel| lane(channel, value, 0.0)).collect()],
                operand,
                array_position: Some(position),
            },
            Layout::Video(video) => {
                let video_lane = |index: Option<usize>| match index {
                    Some(index) => {
                        let component = &video.components[index];
                        let value = if component.is_chroma { 0.0 } else { value };
                        lane(index, value, component.black)
                    }
                    None => Lane { constant: 0.0, weight: 0.0, zero: 0.0 },
                };
                let lanes = (0..video.planes.len())
                    .map(|plane| video.pattern(plane).into_iter().map(video_lane).collect())
                    .collect();
                Self {
                    sample_type,
                    shift: video.shift,
                    limits: (0.0, video.maximum.into()),
                    lanes,
                    operand,
                    array_position: None,
                }
            }
        }
    }
}
