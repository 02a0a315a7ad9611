//! What `cudaadd` does to a buffer, as plain data for either back end.

use std::sync::Arc;

use crate::layout::{Layout, PackedPlanes};

/// The second array. An array's is one plane, of any length.
pub type Operand = PackedPlanes;

/// `out = in + constant + weight * (operand - zero)` for every sample at one place in a pattern.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub constant: f64,
    pub weight: f64,
    pub zero: f64,
}

/// The lanes that repeat along a row. An array's run on from row to row.
pub type Pattern = Vec<Lane>;

pub struct Addition {
    pub(super) layout: Layout,
    /// For each plane, the patterns that its rows take in turn: two in a mosaic, and otherwise one.
    pub(super) patterns: Vec<Vec<Pattern>>,
    pub(super) operand: Option<Arc<Operand>>,
}

impl Addition {
    /// # Panics
    ///
    /// If the operand is not a frame of the layout, or some whole samples of it.
    pub fn new(
        layout: &Layout,
        value: f64,
        channel_values: &[f64],
        weight: f64,
        operand: Option<Arc<Operand>>,
    ) -> Self {
        if let Some(operand) = &operand {
            assert!(
                !operand.bytes().is_empty()
                    && operand.shapes() == layout.plane_shapes(operand.bytes().len())
            );
        }
        let lane = |channel: usize, value: f64, zero: f64| {
            let constant = value + channel_values.get(channel).unwrap_or(&0.0);
            // Only -0 leaves every float as it is: -0 + 0 is 0.
            let constant = if constant == 0.0 { -0.0 } else { constant };
            Lane { constant, weight, zero }
        };
        let patterns = match layout {
            Layout::Array { channels, .. } => {
                vec![vec![(0..*channels).map(|channel| lane(channel, value, 0.0)).collect()]]
            }
            Layout::Video(video) => {
                let video_lane = |index: Option<usize>| match index {
                    // A mosaic's second green follows the first, unless it has a value of its own.
                    Some(3) if channel_values.len() < 4 => lane(1, value, 0.0),
                    Some(index) => {
                        let component = &video.components[index];
                        lane(index, if component.is_chroma { 0.0 } else { value }, component.black)
                    }
                    None => Lane { constant: 0.0, weight: 0.0, zero: 0.0 },
                };
                let plane = |plane: usize| {
                    let rows = 0..video.components[0].row_step;
                    rows.map(|row| video.pattern(plane, row).into_iter().map(video_lane).collect())
                        .collect()
                };
                (0..video.planes.len()).map(plane).collect()
            }
        };
        Self { layout: layout.clone(), patterns, operand }
    }
}
