//! What a back end must be able to do. `M` is its map of floats.

use super::noise::AllBiases;
use super::plan::Picture;
use crate::failure::Result;
use crate::kernels::denoise::{HALVINGS, Lattice, Matching, Noise, PATCH_FLOATS, Scale};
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

/// A canvas that is an average of frames, and the state of each of its blocks.
pub struct Averaged<M> {
    pub canvas: M,
    pub states: M,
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

/// A picture of the input that is `ahead` of the current one, to be made into floats.
pub struct Load<'a, M> {
    pub ahead: usize,
    pub picture: &'a Picture,
    pub channels: &'a mut [M],
    /// Ever smaller copies of the first channel.
    pub pyramid: Option<&'a mut [M; HALVINGS]>,
    /// It records whether the channels differ from `previous`, those of the frame before.
    pub stamp: &'a mut Stamp<M>,
    pub previous: Option<&'a [M]>,
}

/// The current picture, another, and how to compare them.
pub type Pair<'a, M> = ([&'a M; 2], Matching);

/// A source without states is a single frame. If `stamp` shows a repeat, an average is copied as it is,
/// and a single frame gets states that make it count for nothing.
pub struct Warp<'a, M> {
    pub stamp: &'a Stamp<M>,
    pub scale: Scale,
    pub source: &'a M,
    pub states: Option<&'a M>,
    pub warped: &'a mut Averaged<M>,
}

/// Vectors to try: those of a copy that was halved so many more times, and a multiple of the hints.
pub struct Starts<'a, M> {
    pub coarse: (&'a M, usize),
    pub hints: Option<(&'a M, f32)>,
    pub finds_fractions: bool,
}

/// What both passes know about a channel.
pub struct Conditions<'a, M> {
    pub is_fast: bool,
    pub noise: &'a Noise,
    pub biases: &'a AllBiases,
    /// The first channel's states, for the others.
    pub guide: Option<&'a M>,
    /// The first channel at a quarter of its size.
    pub brightness: &'a M,
    pub scale: Scale,
    /// The component of the output that this pass's result is, if [`Steps::stores_as_it_filters`].
    pub component: Option<&'a Group>,
}

pub struct Merge<'a, M> {
    pub current: &'a M,
    /// These are in line with the current frame.
    pub past: Option<&'a Averaged<M>>,
    pub later: &'a [Averaged<M>],
    /// A repeated frame is in the past already, and is not taken in again.
    pub stamp: &'a Stamp<M>,
    /// The past and the current frame.
    pub average: &'a mut Averaged<M>,
    /// The same average with the later frames in it too.
    pub merged: Option<&'a mut Averaged<M>>,
    /// The merged frames, with their weak coefficients faded out.
    pub estimate: &'a mut M,
    /// The first coefficient of each of their blocks, which is in proportion to its mean.
    pub means: &'a mut M,
}

/// What [`Merge`] made, and the result.
pub struct Wiener<'a, M> {
    pub merged: &'a Averaged<M>,
    pub estimate: &'a M,
    pub means: &'a M,
    pub output: &'a mut M,
}

/// The patches of one channel.
pub struct Survey<'a, M> {
    pub current: &'a M,
    /// The current frame again, if there is none.
    pub previous: &'a M,
    pub brightness: &'a M,
    pub lattice: Lattice,
    pub scale: Scale,
}

impl<M> Survey<'_, M> {
    pub fn patches(&self) -> usize {
        (self.lattice.count[0] * self.lattice.count[1]) as usize
    }
}

/// The steps of one output frame. Each writes the whole of any map that a later one reads.
pub trait Steps<M> {
    /// Whether a pass can store a channel that is not mixed, which then needs no `store`.
    fn stores_as_it_filters(&self) -> bool;

    /// Their contents are unknown.
    fn allocate(&mut self, shapes: &[Shape]) -> Result<Vec<M>>;

    fn clear(&mut self, map: &mut M) -> Result<()>;

    fn later_frames(&self) -> usize;

    /// Copies a plane of the input to the output.
    fn pass_through(&mut self, plane: usize) -> Result<()>;

    fn load(&mut self, load: Load<M>) -> Result<()>;

    fn store(&mut self, picture: &Picture, channels: &[&M]) -> Result<()>;

    /// Finds where the first picture's cells are in the second, anywhere within reach.
    fn search_motion(&mut self, pair: Pair<M>, vectors: &mut M, votes: &mut M) -> Result<()>;

    /// The same, near the best of `starts`.
    fn refine_motion(&mut self, pair: Pair<M>, starts: Starts<M>, found: &mut M) -> Result<()>;

    /// From vectors and votes to smoothed vectors and a verdict.
    fn conclude_motion(&mut self, found: [&M; 2], results: [&mut M; 2]) -> Result<()>;

    fn warp(&mut self, motion: &Motion<M>, warp: Warp<M>) -> Result<()>;

    /// Each survey's patches in turn. A first frame has no motion.
    fn survey(
        &mut self,
        surveys: &[Survey<M>],
        motion: Option<&Motion<M>>,
    ) -> Result<Vec<PatchNotes>>;

    fn merge(&mut self, conditions: &Conditions<M>, merge: Merge<M>) -> Result<()>;

    fn wiener(&mut self, conditions: &Conditions<M>, maps: Wiener<M>) -> Result<()>;
}
