//! How a stream of audio or bytes is to be cut into the buffers that an operation sees.

use crate::format::Format;

/// Stretches of a stream, which may overlap or have gaps. Lengths count one sample of every channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SlidingWindow {
    pub length: usize,
    /// From the start of one to the start of the next.
    pub hop: usize,
    /// How many one buffer may hold.
    pub most: usize,
}

impl SlidingWindow {
    /// One at a time, if the caps give their shape.
    pub fn each_array(input: &Format) -> Option<Self> {
        let length = input.shape.iter().product();
        (!input.shape.is_empty()).then_some(Self { length, hop: length, most: 1 })
    }

    /// How many whole ones that many samples hold.
    pub fn count_in(self, samples: usize) -> usize {
        samples.checked_sub(self.length).map_or(0, |spare| spare / self.hop + 1)
    }
}
