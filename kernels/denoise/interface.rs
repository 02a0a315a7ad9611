//! `cudadenoise`'s kernels. The structs that hold no address serve the CPU back end too.

pub mod networks;

use super::Out;
use super::common::{Components, MOST_COMPONENTS};

/// Mirrored samples before a picture's first row and column, in its canvas.
pub const MARGIN: usize = 8;
/// The side of the square that motion is matched by.
pub const WINDOW: usize = 16;
/// How often a picture is halved for the search, and how far that looks in the smallest copy.
pub const HALVINGS: usize = 3;
pub const REACH: usize = 7;
/// The vectors that a cell tries first: none, the four nearest coarse ones, and hints from the cell
/// itself and from so many cells to either side on its diagonal.
pub const STARTS: usize = 8;
pub const HINT_DISTANCE: usize = 3;
/// Vectors can grow from frame to frame by way of hints, and must stay far within 16 bits.
pub const LONGEST_HINT: usize = 256;
/// Between cells the motion is interpolated, but not across the edge of a moving thing. A cell counts
/// half if the fourth power of its vector's distance from the nearest cell's is this.
pub const MOTION_TOLERANCE: usize = 8;
/// The most frames after the current one.
pub const MOST_LATER: usize = 2;
/// The brightnesses at which the noise is known.
pub const KNOTS: usize = 9;
/// A block's coefficients lie in four ranges of frequency across and four down: 0, 1, 2 to 3 and 4 to 7.
pub const BANDS: usize = 16;
/// A patch is seen as it is, less the same in the last frame, and with its surroundings at a quarter of
/// their size. Each view is scaled so that white noise is as strong as in the frame.
pub const VIEWS: usize = 3;
/// What is noted of a patch: each view's mean energy in each band, the brightness, and the number of ties.
pub const PATCH_FLOATS: usize = VIEWS * BANDS + 2;
/// A block's state is the share of one frame's noise variance that it has left, and then what the
/// network remembers of it.
pub const STATE_FLOATS: usize = 4;
/// No share falls under one in so many, or the average would stop following the picture.
pub const SHARE_STEPS: usize = 100;
/// Of one network: those of its two hidden layers and of its outputs.
pub const MOST_BIASES: usize = 68;
/// Whatever a network says, a coefficient with so many variances of the noise is at least half kept.
pub const SURELY_REAL: usize = 64;
/// The octagons of blocks that smooth a block's mean. They lie 6, 15 and 28 samples from it.
pub const RINGS: usize = 3;
/// A block on a ring counts a quarter if its squared distance is so many variances of the noise.
pub const RING_TOLERANCE: usize = 16;

pub const fn band_of(coefficient: usize) -> usize {
    const RANGES: [usize; 8] = [0, 1, 2, 2, 3, 3, 3, 3];
    4 * RANGES[coefficient / 8] + RANGES[coefficient % 8]
}

pub const fn band_size(band: usize) -> usize {
    const SIZES: [usize; 4] = [1, 1, 2, 4];
    SIZES[band / 4] * SIZES[band % 4]
}

/// The share of noise that a frame of another scene is said to have, so that it counts for nothing.
pub const USELESS: usize = 1 << 20;

/// The blocks that a filter kernel's threads take together, one each.
pub const TILE_ACROSS: usize = 16;
pub const TILE_DOWN: usize = 8;
/// The cells that `refine_motion`'s threads take together.
pub const REFINED_CELLS: usize = 8;

shared! {
    use {MARGIN, WINDOW, HALVINGS, REACH, STARTS, HINT_DISTANCE, LONGEST_HINT,
        MOTION_TOLERANCE, MOST_LATER, KNOTS, BANDS, VIEWS, PATCH_FLOATS, STATE_FLOATS, SHARE_STEPS,
        MOST_BIASES, SURELY_REAL, RINGS, RING_TOLERANCE, USELESS, TILE_ACROSS, TILE_DOWN};

    /// Rows of floats without gaps. A map of vectors or states has several floats for each of `width`.
    struct Map {
        data: Out<f32>,
        width: i32,
        height: i32,
    }

    /// Whether a frame repeats the one before. Loading it writes `frame` to `mark` if any sample differs.
    struct Stamp {
        mark: Out<f32>,
        frame: f32,
    }

    /// An 8-point transform with its window, as the first four entries of each row. Even rows go on
    /// mirrored, and odd rows mirrored and negated.
    struct Basis {
        analysis: [f32; 32],
        synthesis: [f32; 32],
    }

    /// One channel's noise. A band's variance is `by_level` over `whitening`.
    struct Noise {
        /// At knot `sqrt((brightness - darkest) * knot_scale)`.
        by_level: [f32; KNOTS],
        darkest: f32,
        knot_scale: f32,
        whitening: [f32; BANDS],
    }

    /// Those of a network's layers in turn.
    struct Biases {
        values: [f32; MOST_BIASES],
    }

    /// In squared levels, summed over a window.
    struct Matching {
        /// From one vector to the next: 8 or 16 samples.
        cell: i32,
        step_cost: f32,
        stillness_bonus: f32,
        /// Keeps the fraction of a vector near zero where there is no detail to go by.
        stiffness: f32,
        /// The most that noise alone could cost.
        noise_cost: f32,
    }

    /// How the search's cells vote on whether two frames are of different scenes.
    struct Ballot {
        /// A cell votes 1 if its best vector costs more than noise and this share of its detail.
        mismatch: f32,
        /// Otherwise it votes against: strongly if it has detail that it has found again.
        if_found: f32,
        if_blank: f32,
    }

    /// A vector's fraction is the lowest point of a bowl through the costs round it. Along a slanted
    /// edge that bowl is twisted, and each axis alone would make up for the whole offset.
    struct Bowl {
        /// From the difference between the two diagonals' corners to the twist.
        twist: f32,
        /// As a share of that at which the bowl would be a trough.
        most_twist: f32,
        longest_fraction: f32,
    }

    struct Smoothing {
        /// A neighbour's weight is `1 / (1 + strictness * distance⁴)`.
        strictness: f32,
        /// The squared length at which a vector is halved.
        stillness: f32,
    }

    /// Where a channel lies on the first channel's canvas, which has the motion and the brightness.
    struct Scale {
        across: i32,
        down: i32,
    }

    /// Patches of 8×8 whose corners lie at `first + index * pitch / 16` in a canvas.
    struct Lattice {
        count: [i32; 2],
        first: [i32; 2],
        pitch: [i32; 2],
    }

    struct LoadParams {
        channels: [Map; MOST_COMPONENTS],
        /// The same of the frame before, or null.
        previous: [Map; MOST_COMPONENTS],
        stamp: Stamp,
        /// Of the first channel, if `has_pyramid`.
        pyramid: [Map; HALVINGS],
        /// One in each, since the sites of a mosaic may differ in size.
        components: [Components; MOST_COMPONENTS],
        /// A row for each channel.
        mix: [f32; 16],
        count: u32,
        has_pyramid: u32,
    }

    struct StoreParams {
        channels: [Map; MOST_COMPONENTS],
        components: [Components; MOST_COMPONENTS],
        mix: [f32; 16],
        count: u32,
    }

    struct SearchParams {
        vectors: Map,
        votes: Map,
        current: Map,
        other: Map,
        matching: Matching,
        ballot: Ballot,
    }

    struct RefineParams {
        vectors: Map,
        /// Those of a smaller copy.
        coarse: Map,
        /// Other vectors of this size that are worth trying when multiplied by `hint_scale`, or null.
        hints: Map,
        current: Map,
        other: Map,
        matching: Matching,
        bowl: Bowl,
        halvings_apart: i32,
        hint_scale: f32,
        finds_fractions: u32,
    }

    struct SmoothParams {
        smoothed: Map,
        /// One entry, for the sum of the votes.
        verdict: Map,
        vectors: Map,
        votes: Map,
        smoothing: Smoothing,
    }

    struct WarpParams {
        warped: Map,
        source: Map,
        warped_states: Map,
        /// Null for a frame that is not an average.
        states: Map,
        verdict: Map,
        stamp: Stamp,
        vectors: Map,
        cell: i32,
        scale: Scale,
        /// Three cubics, highest power first, for the taps at under 1, 2 and 3 samples.
        spline: [f32; 12],
    }

    struct PatchParams {
        notes: Out<f32>,
        current: Map,
        /// If there is none, this is `current` and the vectors are null.
        previous: Map,
        vectors: Map,
        brightness: Map,
        cell: i32,
        scale: Scale,
        lattice: Lattice,
        basis: Basis,
    }

    /// What both passes know about a channel.
    struct Channel {
        brightness: Map,
        /// The first channel's states, or null in that one.
        guide: Map,
        scale: Scale,
        noise: Noise,
        /// If it has a component, the pass's result is stored there.
        frame: Components,
    }

    struct MergeParams {
        /// The first coefficient of each block of the merged frames. Not at `quality=fast`.
        means: Map,
        /// Null if only the frame is wanted.
        estimate: Map,
        /// Of the past and the current frame, and then with the later frames too. The second is null
        /// unless a second pass will want it.
        averages: [Map; 2],
        states: [Map; 2],
        current: Map,
        /// If there is no past, this is `current` and its states are null.
        past: Map,
        past_states: Map,
        stamp: Stamp,
        later: [Map; MOST_LATER],
        later_states: [Map; MOST_LATER],
        channel: Channel,
        later_count: u32,
        basis: Basis,
        /// For the past, and for later frames.
        blend_biases: [Biases; 2],
        fade_biases: Biases,
    }

    struct WienerParams {
        merged: Map,
        states: Map,
        means: Map,
        estimate: Map,
        /// Null if only the frame is wanted.
        output: Map,
        channel: Channel,
        basis: Basis,
        biases: Biases,
    }
}

const HIGH_AND_FAST: &[usize] = &[0, 1];

kernels! {
    "denoise/frames" {
        load_canvases(LoadParams) in [16, 16];
        store_canvases(StoreParams) in [64, 4];
    }
    "denoise/motion" {
        search_motion(SearchParams) in [WINDOW, WINDOW];
        refine_motion(RefineParams) in [WINDOW, REFINED_CELLS];
        smooth_motion(SmoothParams) in [32, 4];
    }
    "denoise/warp" {
        warp_canvas(WarpParams) in [32, 4];
    }
    "denoise/patches" {
        note_patches(PatchParams) in [32, 1];
    }
    "denoise/merge" for _is_fast in HIGH_AND_FAST {
        merge_blocks(MergeParams) in [TILE_ACROSS, TILE_DOWN];
    }
    "denoise/wiener" {
        wiener_blocks(WienerParams) in [TILE_ACROSS, TILE_DOWN];
    }
}
