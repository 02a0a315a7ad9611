//! What `cudaadd` does to a buffer, as plain data for either back end.

use std::sync::Arc;

use crate::layout::{Layout, PackedPlanes, PlaneShape, VideoLayout};

/// The second array.
pub struct Operand {
    /// An array's are one plane, of any length.
    pub samples: PackedPlanes,
    /// The levels that have been added to its intensity, so that negative ones could be stored.
    pub pedestal: f64,
}

impl From<PackedPlanes> for Operand {
    fn from(samples: PackedPlanes) -> Self {
        Self { samples, pedestal: 0.0 }
    }
}

/// An `f32` for each sample of a frame.
pub type Gains = PackedPlanes;

/// `out = in + constant + weight * (operand - zero)` for every sample at one place in a pattern.
/// With gains, `out = (in - black + weight * (operand - zero)) * gain + constant`.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub constant: f64,
    pub weight: f64,
    pub zero: f64,
    pub black: f64,
}

/// The terms that repeat along a row. An array's run on from row to row.
pub type Pattern = Vec<Terms>;

pub struct Addition {
    pub(super) layout: Layout,
    /// For each plane, the patterns that its rows take in turn: two in a mosaic, and otherwise one.
    pub(super) patterns: Vec<Vec<Pattern>>,
    pub(super) operand: Option<Arc<Operand>>,
    pub(super) gains: Option<Arc<Gains>>,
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
        if let Some(Operand { samples: operand, .. }) = operand.as_deref() {
            assert!(
                !operand.bytes().is_empty()
                    && operand.shapes() == layout.plane_shapes(operand.bytes().len())
            );
        }
        let pedestal = operand.as_ref().map_or(0.0, |operand| operand.pedestal);
        let terms = |channel: usize, value: f64, black: f64, pedestal: f64| {
            let constant = value + channel_values.get(channel).unwrap_or(&0.0);
            // Only -0 leaves every float as it is: -0 + 0 is 0.
            let constant = if constant == 0.0 { -0.0 } else { constant };
            Terms { constant, weight, zero: black + pedestal, black }
        };
        let patterns = match layout {
            Layout::Array { channels, .. } => {
                vec![vec![(0..*channels).map(|channel| terms(channel, value, 0.0, 0.0)).collect()]]
            }
            Layout::Video(video) => {
                let video_terms = |index: Option<usize>| match index {
                    // A mosaic's second green follows the first, unless it has a value of its own.
                    Some(3) if channel_values.len() < 4 => terms(1, value, 0.0, pedestal),
                    Some(index) => match &video.components[index] {
                        chroma if chroma.is_chroma => terms(index, 0.0, chroma.black, 0.0),
                        intensity => terms(index, value, intensity.black, pedestal),
                    },
                    None => Terms { constant: 0.0, weight: 0.0, zero: 0.0, black: 0.0 },
                };
                let plane = |plane: usize| {
                    let rows = 0..video.components[0].row_step;
                    rows.map(|row| video.pattern(plane, row).into_iter().map(video_terms).collect())
                        .collect()
                };
                (0..video.planes.len()).map(plane).collect()
            }
        };
        Self { layout: layout.clone(), patterns, operand, gains: None }
    }

    /// # Panics
    ///
    /// If the gains are not for the layout.
    pub fn with_gains(mut self, gains: Arc<Gains>) -> Self {
        assert!(
            matches!(&self.layout, Layout::Video(video) if gains.shapes() == gain_shapes(video))
        );
        self.patterns
            .iter_mut()
            .flatten()
            .flatten()
            .for_each(|terms| terms.constant += terms.black);
        Self { gains: Some(gains), ..self }
    }
}

pub fn gain_shapes(video: &VideoLayout) -> Vec<PlaneShape> {
    let widened = |shape: &PlaneShape| PlaneShape {
        row_bytes: shape.row_bytes / video.sample_type.bytes() * size_of::<f32>(),
        ..*shape
    };
    video.planes.iter().map(widened).collect()
}
