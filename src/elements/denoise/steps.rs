//! What a back end must be able to do. `M` is its map of floats.

use super::plan::Picture;
use crate::kernels::denoise::{HALVINGS, Lattice, Matching, Noise, PATCH_FLOATS, Scale, Threshold};
use crate::layout::Group;

pub type PatchNotes = [f32; PATCH_FLOATS];

/// Floats for each entry, and entries across and down.
#[derive(Clone, Copy)]
pub struct Shape(pub usize, pub [usize; 2]);

impl Shape {
    pub fn floats(self) -> usize {
        self.0 * self.1[0] * self.1[1]
    }
}

pub fn into_array<M, const N: usize>(maps: Vec<M>) -> [M; N] {
    maps.try_into().unwrap_or_else(|_| unreachable!("there is a map for each shape"))
}

/// A canvas that is an average of frames, and for each 4×4 the share of one frame's noise that it has.
pub struct Averaged<M> {
    pub canvas: M,
    pub shares: M,
}

/// For each cell of the first channel, the offset to the same thing in another frame.
pub struct Motion<'a, M> {
    pub vectors: &'a M,
    pub cell: usize,
    /// One entry, which is positive if the other frame is of another scene.
    pub verdict: &'a M,
}

/// Tells whether a picture repeats the one before, without the host having to wait for the answer.
pub struct Stamp<M> {
    /// One entry, to which loading the picture writes `frame` if any sample has changed.
    pub mark: M,
    pub frame: f32,
}

/// The stamp of a picture that is being loaded, and its channels in the frame before if there was one.
pub type Comparison<'a, M> = (&'a mut Stamp<M>, Option<&'a [M]>);

/// Vectors to try: those of a copy that was halved so many more times, and a multiple of the hints.
pub struct Starts<'a, M> {
    pub coarse: (&'a M, usize),
    pub hints: Option<(&'a M, f32)>,
}

/// What both passes know about a channel.
pub struct Conditions<'a, M> {
    pub noise: &'a Noise,
    /// The first channel at a quarter of its size.
    pub brightness: &'a M,
    pub scale: Scale,
    /// The component of the output that this pass's result is, if [`Steps::STORES_AS_IT_FILTERS`].
    pub component: Option<&'a Group>,
}

pub struct Merge<'a, M> {
    pub current: &'a M,
    /// These are in line with the current frame.
    pub past: Option<&'a Averaged<M>>,
    pub later: &'a [Averaged<M>],
    /// A repeated frame is in the past already, and is not taken in again.
    pub stamp: &'a Stamp<M>,
    pub threshold: Threshold,
    /// The past and the current frame.
    pub average: &'a mut Averaged<M>,
    /// Those and the later frames.
    pub merged: Option<&'a mut Averaged<M>>,
    /// That, thresholded.
    pub estimate: &'a mut M,
}

/// The patches of one channel.
pub struct Survey<'a, M> {
    pub current: &'a M,
    /// As it was, and in line with the current frame.
    pub previous: Option<[&'a M; 2]>,
    pub lattice: Lattice,
    pub scale: Scale,
}

impl<M> Survey<'_, M> {
    pub fn patches(&self) -> usize {
        (self.lattice.count[0] * self.lattice.count[1]) as usize
    }

    /// The frame, and perhaps its difference from the last.
    pub fn kinds(&self) -> usize {
        1 + usize::from(self.previous.is_some())
    }
}

/// The steps of one output frame. Each writes the whole of the maps that it may change.
pub trait Steps<M> {
    type Error;

    /// Whether a pass can store a channel that is not mixed, which then needs no `store`.
    const STORES_AS_IT_FILTERS: bool = false;

    /// Their contents are unknown.
    fn allocate(&mut self, shapes: &[Shape]) -> Result<Vec<M>, Self::Error>;

    fn clear(&mut self, map: &mut M) -> Result<(), Self::Error>;

    fn later_frames(&self) -> usize;

    /// Copies a plane of the input to the output.
    fn pass_through(&mut self, plane: usize) -> Result<(), Self::Error>;

    /// From the input that is `ahead` of the current one. `pyramid` is for the first channel.
    fn load(
        &mut self,
        ahead: usize,
        picture: &Picture,
        channels: &mut [M],
        pyramid: Option<&mut [M; HALVINGS]>,
        comparison: Comparison<M>,
    ) -> Result<(), Self::Error>;

    fn store(&mut self, picture: &Picture, channels: &[&M]) -> Result<(), Self::Error>;

    /// Finds where the first picture's cells are in the second, anywhere within reach.
    fn search_motion(
        &mut self,
        pictures: [&M; 2],
        matching: Matching,
        vectors: &mut M,
        votes: &mut M,
    ) -> Result<(), Self::Error>;

    /// The same, near the best of `starts`.
    fn refine_motion(
        &mut self,
        pictures: [&M; 2],
        matching: Matching,
        starts: Starts<M>,
        finds_fractions: bool,
        vectors: &mut M,
    ) -> Result<(), Self::Error>;

    /// From vectors and votes to smoothed vectors and a verdict.
    fn conclude_motion(&mut self, found: [&M; 2], results: [&mut M; 2]) -> Result<(), Self::Error>;

    /// Each pair is a source and a target. A source without shares is a single frame. If `stamp` shows a
    /// repeat, an average is copied as it is, and a single frame gets shares that make it count for nothing.
    fn warp(
        &mut self,
        motion: &Motion<M>,
        stamp: Option<&Stamp<M>>,
        scale: Scale,
        canvases: (&M, &mut M),
        shares: (Option<&M>, Option<&mut M>),
    ) -> Result<(), Self::Error>;

    /// Each survey's kinds of patch in turn.
    fn survey(
        &mut self,
        surveys: &[Survey<M>],
        motion: &Motion<M>,
        brightness: &M,
    ) -> Result<Vec<PatchNotes>, Self::Error>;

    fn merge(&mut self, conditions: &Conditions<M>, merge: Merge<M>) -> Result<(), Self::Error>;

    fn wiener(
        &mut self,
        conditions: &Conditions<M>,
        merged: &Averaged<M>,
        estimate: &M,
        output: &mut M,
    ) -> Result<(), Self::Error>;
}
