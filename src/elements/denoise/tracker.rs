//! Finds the motion between two frames, from their smallest copies up.

use super::plan::Picture;
use super::steps::{Load, Motion, Shape, Stamp, Starts, Steps, into_array};
use super::tuning;
use crate::failure::Result;
use crate::kernels::denoise::HALVINGS;

/// An input frame as floats.
pub struct Loaded<M> {
    pub channels: Vec<M>,
    /// The first channel, ever smaller.
    pyramid: [M; HALVINGS],
}

impl<M> Loaded<M> {
    pub fn new(steps: &mut impl Steps<M>, canvases: &[[usize; 2]]) -> Result<Self> {
        let halved = (1..=HALVINGS).map(|times| canvases[0].map(|side| side >> times));
        let shapes: Vec<_> =
            canvases.iter().copied().chain(halved).map(|size| Shape(1, size)).collect();
        let mut channels = steps.allocate(&shapes)?;
        Ok(Self { pyramid: into_array(channels.split_off(canvases.len())), channels })
    }

    /// `stamps` record whether each picture differs from `previous`.
    pub fn load(
        &mut self,
        steps: &mut impl Steps<M>,
        ahead: usize,
        pictures: &[Picture],
        stamps: &mut [Stamp<M>],
        previous: Option<&Self>,
    ) -> Result<()> {
        let (mut pyramid, mut end) = (Some(&mut self.pyramid), 0);
        pictures.iter().zip(stamps).try_for_each(|(picture, stamp)| {
            let own = end..end + picture.groups.len();
            end = own.end;
            // A float counts exactly only so far.
            stamp.frame = stamp.frame % 1e6 + 1.0;
            let previous = previous.map(|previous| &previous.channels[own.clone()]);
            let (channels, pyramid) = (&mut self.channels[own], pyramid.take());
            steps.load(Load { ahead, picture, channels, pyramid, stamp, previous })
        })
    }

    pub fn brightness(&self) -> &M {
        &self.pyramid[1]
    }
}

pub struct Tracker<M> {
    /// Whether it has a quarter as many cells, and leaves the half-size pictures out.
    pub is_fast: bool,
    cell: usize,
    /// By how often the pictures were halved.
    vectors: [M; HALVINGS + 1],
    votes: M,
    /// To the previous frame, and to the last of the later ones that was tracked.
    smoothed: [M; 2],
    verdict: M,
    /// Whether the first of those have been found.
    has_hints: bool,
}

impl<M> Tracker<M> {
    pub fn new(steps: &mut impl Steps<M>, canvas: [usize; 2], is_fast: bool) -> Result<Self> {
        let cell = if is_fast { 16 } else { 8 };
        let cells = |times: usize| canvas.map(|side| (side >> times).div_ceil(cell));
        let others =
            [Shape(1, cells(HALVINGS)), Shape(2, cells(0)), Shape(2, cells(0)), Shape(1, [1, 1])];
        let shapes: Vec<_> =
            (0..=HALVINGS).map(|times| Shape(2, cells(times))).chain(others).collect();
        let mut maps = steps.allocate(&shapes)?;
        let [votes, backward, forward, verdict] = into_array(maps.split_off(HALVINGS + 1));
        let (vectors, smoothed) = (into_array(maps), [backward, forward]);
        Ok(Self { is_fast, cell, vectors, votes, smoothed, verdict, has_hints: false })
    }

    pub fn forget(&mut self) {
        self.has_hints = false;
    }

    /// The other frame is so far `ahead`: -1 for the previous one. Motion is likely to go on as it has.
    /// `guide` stands in for the other frame's first channel, and may be a cleaner copy of it.
    pub fn track(
        &mut self,
        steps: &mut impl Steps<M>,
        [current, other]: [&Loaded<M>; 2],
        ahead: i32,
        guide: &M,
        variance: f32,
    ) -> Result<()> {
        let pictures = |times: usize| match times {
            0 => [&current.channels[0], guide],
            _ => [current, other].map(|frame| &frame.pyramid[times - 1]),
        };
        let pair = |times: usize| (pictures(times), tuning::matching(self.cell, variance, times));
        let [finer @ .., coarse] = &mut self.vectors;
        steps.search_motion(pair(HALVINGS), coarse, &mut self.votes)?;
        let (mut coarse, mut coarse_times) = (&*coarse, HALVINGS);
        for (times, vectors) in
            finer.iter_mut().enumerate().rev().filter(|level| !(self.is_fast && level.0 == 1))
        {
            let hints =
                (self.has_hints && times == 0).then_some((&self.smoothed[0], -ahead as f32));
            let finds_fractions = times == 0 || self.is_fast;
            let starts = Starts { coarse: (coarse, coarse_times - times), hints, finds_fractions };
            steps.refine_motion(pair(times), starts, vectors)?;
            (coarse, coarse_times) = (vectors, times);
        }
        self.has_hints |= ahead < 0;
        let smoothed = &mut self.smoothed[usize::from(ahead > 0)];
        steps.conclude_motion([coarse, &self.votes], [smoothed, &mut self.verdict])
    }

    pub fn motion(&self, ahead: i32) -> Motion<'_, M> {
        let vectors = &self.smoothed[usize::from(ahead > 0)];
        Motion { vectors, cell: self.cell, verdict: &self.verdict }
    }
}
