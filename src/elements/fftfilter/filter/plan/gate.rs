//! Keeps the undoing of a found blur out of flat areas.
//!
//! No real blur is exactly a line or a disk, and undoing it sends ghosts of strong edges across the frame.
//! But where a blurred picture is flat for a whole blur's length, the sharp one was flat too. So at each node
//! of a grid, a plane is fitted to the square that reaches to the next nodes. Where it leaves no more than
//! the sensor's noise the gate is shut, and the input passes. Between nodes, the gate is interpolated.

use super::Analysis;
use crate::layout::Group;

/// As multiples of the noise's variance.
const SHUT_BELOW: f32 = 1.2;
const OPEN_ABOVE: f32 = 2.0;
/// In samples. It gives each point of a square its own sample.
const LEAST_PITCH: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    /// Its components are added up.
    pub group: Group,
    /// Samples from one node to the next, at most half the group's side.
    pub pitch: [usize; 2],
    /// Enough for every sample of the frame to have nodes on all sides.
    pub nodes: [usize; 2],
    /// Variances, in square levels.
    pub shut_below: f32,
    pub open_above: f32,
}

impl Gate {
    /// `size` is the blur's, in luma pixels. `noise` is the variance in the mean of the analysed components.
    pub fn new(Analysis { group, layout, .. }: &Analysis, size: f64, noise: f32) -> Self {
        let pitch = [(0, group.width), (1, group.height)].map(|(axis, side)| {
            ((0.4 * size) as usize / group.step[axis]).max(LEAST_PITCH).min(side / 2)
        });
        let nodes = [(0, layout.width), (1, layout.height)]
            .map(|(axis, side)| side / (pitch[axis] * group.step[axis]) + 2);
        // Rounding to whole levels is noise too.
        let noise = noise.max(1.0 / 12.0) * group.components.len().pow(2) as f32;
        Self {
            group: group.clone(),
            pitch,
            nodes,
            shut_below: SHUT_BELOW * noise,
            open_above: OPEN_ABOVE * noise,
        }
    }

    /// Nodes for each sample of `group`, across and down.
    pub fn scale(&self, group: &Group) -> [f32; 2] {
        [0, 1]
            .map(|axis| group.step[axis] as f32 / (self.pitch[axis] * self.group.step[axis]) as f32)
    }
}
