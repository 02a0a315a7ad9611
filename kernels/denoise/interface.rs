//! `cudadenoise`'s kernels. The structs that hold no address serve the CPU back end too.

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
/// The most frames after the current one.
pub const MOST_LATER: usize = 2;
/// The brightnesses at which the noise is known.
pub const KNOTS: usize = 17;
/// Noise is measured in four ranges of frequency across and four down.
pub const BANDS: usize = 16;
/// What is noted of a patch: each band's mean energy, the brightness, and the number of ties.
pub const PATCH_FLOATS: usize = BANDS + 2;

/// The share of noise that a frame of another scene is said to have, so that it counts for nothing.
pub const USELESS: usize = 1 << 20;

/// The blocks that a filter kernel's threads take together, one each.
pub const FILTER_TILE: [usize; 2] = [16, 8];
/// The cells that `refine_motion`'s threads take together.
pub const REFINED_CELLS: usize = 8;

shared! {
    use {MARGIN, WINDOW, HALVINGS, REACH, STARTS, HINT_DISTANCE, LONGEST_HINT,
        MOST_LATER, KNOTS, BANDS, PATCH_FLOATS, USELESS};

    /// Rows of floats without gaps. A map of vectors has two floats for each of `width`.
    struct Map {
        data: Out<f32>,
        width: i32,
        height: i32,
    }

    /// Whether a frame repeats the one before. Loading it writes `frame` to `mark` if any sample differs.
    struct Stamp {
        /// Null if nobody asks.
        mark: Out<f32>,
        frame: f32,
    }

    /// An 8-point transform with its window, as the first four entries of each row. Even rows go on
    /// mirrored, and odd rows mirrored and negated.
    struct Basis {
        analysis: [f32; 32],
        synthesis: [f32; 32],
    }

    /// One channel's noise. A coefficient's variance is `by_level` over `whitening`.
    struct Noise {
        /// At knot `sqrt(brightness * knot_scale)`.
        by_level: [f32; KNOTS],
        knot_scale: f32,
        /// What averaging has left is taken to be `share * (lingering + freshness * share)`.
        lingering: f32,
        freshness: f32,
        whitening: [f32; 64],
    }

    /// How to tell from two frames' difference that a coefficient has really changed.
    struct Trust {
        /// Weights on the energy of the coefficient, of the 3×3 round it, and of the whole block.
        own: f32,
        near: f32,
        all: f32,
        /// How much of their sum, in noise variances, is put down to noise.
        allowance: f32,
        /// The change that is assumed anyway, at all frequencies and at the lowest.
        drift: f32,
        slow_drift: f32,
        /// Frames that differ by less than this share of their noise are taken to have some in common.
        novelty: f32,
    }

    /// How a coefficient is told from noise without a second opinion. The fields are as in `Trust`.
    struct Threshold {
        own: f32,
        near: f32,
        allowance: f32,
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
        /// May be null.
        warped_shares: Map,
        /// Null for a frame that is not an average.
        shares: Map,
        verdict: Map,
        stamp: Stamp,
        vectors: Map,
        cell: i32,
        scale: Scale,
        /// Three cubics, highest power first, for the taps at under 1, 2 and 3 samples.
        spline: [f32; 12],
    }

    struct PatchParams {
        /// The frame's patches, and then those of its difference from `previous`.
        notes: Out<f32>,
        current: Map,
        previous: Map,
        /// That, moved into line by `vectors`.
        aligned: Map,
        vectors: Map,
        brightness: Map,
        cell: i32,
        scale: Scale,
        lattice: Lattice,
        basis: Basis,
    }

    struct MergeParams {
        estimate: Map,
        average: Map,
        shares: Map,
        /// With the later frames in it too. Both are null unless a second pass will want them.
        merged: Map,
        merged_shares: Map,
        current: Map,
        /// If there is no past, this is `current` and its shares are null.
        past: Map,
        past_shares: Map,
        stamp: Stamp,
        later: [Map; MOST_LATER],
        later_shares: [Map; MOST_LATER],
        brightness: Map,
        later_count: u32,
        scale: Scale,
        basis: Basis,
        noise: Noise,
        past_trust: Trust,
        later_trust: Trust,
        threshold: Threshold,
        /// If it has a component, the estimate is stored there too.
        frame: Components,
    }

    struct WienerParams {
        output: Map,
        merged: Map,
        shares: Map,
        estimate: Map,
        brightness: Map,
        scale: Scale,
        basis: Basis,
        noise: Noise,
        /// A factor on the noise.
        caution: f32,
        /// As for the first pass.
        frame: Components,
    }
}

const WITHOUT_AND_WITH: &[usize] = &[0, 1];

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
    // Without the code for later frames, it compiles in half the time.
    "denoise/filter" for _looks_ahead in WITHOUT_AND_WITH {
        merge_blocks(MergeParams) in FILTER_TILE;
        wiener_blocks(WienerParams) in FILTER_TILE;
    }
}
