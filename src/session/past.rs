//! The earlier frames of each camera. A stream without batches is one camera.

use std::collections::{BTreeMap, VecDeque};

use super::frame::Frame;
use crate::operation::worker::CameraId;

#[derive(Default)]
pub struct Past {
    /// Nearest first.
    pub frames: VecDeque<Frame>,
    /// The number of the last, by the camera's own count.
    last_number: i32,
}

#[derive(Default)]
pub struct Pasts(BTreeMap<CameraId, Past>);

impl Pasts {
    /// That of the camera which took `frame`, and whether another camera has just taken its pad.
    pub fn before(&mut self, frame: &Frame) -> (&mut Past, bool) {
        let number = frame.camera().map_or(0, |camera| camera.frame);
        let past = self.0.entry(frame.camera_id()).or_default();
        let is_new = number < std::mem::replace(&mut past.last_number, number);
        if is_new {
            past.frames.clear();
        }
        (past, is_new)
    }

    pub fn frames(&mut self) -> impl Iterator<Item = &mut Frame> {
        self.0.values_mut().flat_map(|past| &mut past.frames)
    }
}
