//! `cudafftfilter`'s kernels.

use super::common::{
    Complex, Components, MOST_COMPONENTS, column_block, line_threads, mixed_fft_threads, row_block,
};
use super::{In, Out};

/// Sizes of a large tile, on either axis.
pub const TILE_LENGTHS: &[usize] = &[256, 512, 768, 1024, 1280, 1536, 2048, 2560, 3072, 4096];
/// Sizes whose whole-frame transform in float32 has kernels of its own, twice as fast as those for any size:
/// UHD, DCI 4K, 1440p, 1080p and 720p, the last two upright too, and
/// half of each.
pub const COSINE_WIDTHS: &[usize] =
    &[360, 540, 640, 720, 960, 1080, 1280, 1920, 2048, 2560, 3840, 4096];
pub const COSINE_HEIGHTS: &[usize] = &[360, 540, 640, 720, 960, 1080, 1280, 1440, 1920, 2160];

/// Sizes of the tiles that are deblurred. The usual video sizes fit with a little room.
pub const DEBLUR_WIDTHS: &[usize] = &[256, 512, 768, 1024, 2048];
pub const DEBLUR_HEIGHTS: &[usize] = &[288, 576, 864, 1152];
const COMPONENT_COUNTS: &[usize] = &[1, 2, 3, 4];
/// Samples side by side that one thread of `prepare_round` takes, and that lie in one cell.
pub const QUAD: usize = 4;
/// The cells to each side that a floor is taken from, and that a highlight holds out.
pub const FLOOR_REACH: usize = 2;
pub const HIGHLIGHT_REACH: usize = 1;

/// The side of the blocks in which fine detail is added up, and the samples to each side from which it is taken.
pub const BEND_BLOCK: usize = 32;
pub const BEND_REACH: usize = 2;

/// The builds of a kernel that runs staged_fft.h: in float32, the same for a line that shared memory cannot hold,
/// and in fp16 on tensor cores.
pub const SINGLE_BUILD: usize = 0;
pub const IN_DEVICE_MEMORY_BUILD: usize = 1;
pub const HALF_BUILD: usize = 2;
const SINGLE_BUILDS: &[usize] = &[SINGLE_BUILD, IN_DEVICE_MEMORY_BUILD];
const ALL_BUILDS: &[usize] = &[SINGLE_BUILD, IN_DEVICE_MEMORY_BUILD, HALF_BUILD];
const ONLY_HALF: &[usize] = &[HALF_BUILD];
/// The largest radix of a stage, in each precision.
pub const MOST_SINGLE_RADIX: usize = 17;
pub const MOST_HALF_RADIX: usize = 20;
/// There and back, by Bluestein's method: a weighing, and two FFTs of four stages.
pub const MOST_STAGES: usize = 18;
/// In place of a cell's number, for a row that fills up a group.
pub const NO_PLACE: usize = 0xffff;

/// How far the taps of a direct convolution reach.
pub const DIRECT_RADII: &[usize] = &[6, 7, 8, 12, 16];
/// Its taps, from the middle one outwards.
pub const DIRECT_TAPS: usize = 17;
/// The rows that one of its blocks writes.
pub const DIRECT_ROWS: usize = 32;
/// A frame's passes: luma and chroma of each field, or the sites of a mosaic.
pub const MOST_PASSES: usize = 4;

/// The parts, side by side, of a spectrum that can be left out one by one.
pub const SLICES: usize = 16;

/// The sides of the tiles that stay in shared memory, in float32 and in fp16, and the bytes that the second needs.
pub const SMALL_TILE: usize = 64;
pub const TENSOR_TILE: usize = 256;
pub const TENSOR_TILE_BYTES: usize = 137_472;
pub const MAX_NOTCHES: usize = 256;
/// The rows that one block sums. Four rows of 8192 16-bit samples still fit 32 bits.
pub const SUMMED_ROWS: usize = 4;
/// The rows that one thread copies or corrects.
pub const COPIED_ROWS: usize = 16;

/// Rings round a peak, and the pairs of opposite bins in each.
pub const RINGS: usize = 9;
pub const RING_PAIRS: usize = 16;
/// Spots across and down a component.
pub const SPOT_GRID: usize = 24;
pub const MOST_SPOTS: usize = MOST_COMPONENTS * SPOT_GRID * SPOT_GRID;
/// This many come back with their count, which saves most frames a second download.
pub const USUAL_CANDIDATES: usize = 96;
/// The most points along a line at which a step is measured, and the rounds of reweighting.
pub const STEP_POINTS: usize = 256;
pub const STEP_ROUNDS: usize = 4;
/// A sample is in a bar if it equals those that lie this far to either side.
pub const BAR_NEAR: usize = 2;
pub const BAR_FAR: usize = 23;
/// The most steps down a frame in which flicker is looked for.
pub const FLICKER_STEPS: usize = 256;
/// Samples across and down the square in which detail is looked for.
pub const DETAIL_POINTS: usize = 12;

/// Where the middle of a float picture's range lies among 16-bit levels.
pub const MIDDLE_LEVEL: usize = 1 << 15;

shared! {
    use {MOST_SINGLE_RADIX, MOST_HALF_RADIX, MOST_STAGES, NO_PLACE, IN_DEVICE_MEMORY_BUILD, TENSOR_TILE, TENSOR_TILE_BYTES,
        DIRECT_TAPS, DIRECT_ROWS, MOST_PASSES, SLICES, SMALL_TILE, MAX_NOTCHES, SUMMED_ROWS, COPIED_ROWS, RINGS, RING_PAIRS, SPOT_GRID, MOST_SPOTS,
        USUAL_CANDIDATES, STEP_POINTS, STEP_ROUNDS, BAR_NEAR, BAR_FAR, FLICKER_STEPS, DETAIL_POINTS,
        QUAD, FLOOR_REACH, HIGHLIGHT_REACH, BEND_BLOCK, BEND_REACH, MIDDLE_LEVEL};

    /// A level that may depend on a component's mean: `constant + sum_weight * sums[component]`.
    struct Level {
        sums: In<u64>,
        constant: f32,
        sum_weight: f32,
    }

    /// A response or a spectrum, stored column by column.
    struct Table {
        values: In<f32>,
        height: u32,
        is_complex: u32,
    }

    /// The slices of a spectrum that are filtered. src/elements/fftfilter/filter/plan/slices.rs explains them.
    struct Slices {
        /// Their numbers in order, four bits each.
        list: u64,
        /// The same as a bit for each.
        mask: u32,
        count: u32,
        /// The input is added to the result with this weight.
        own: f32,
    }

    /// staged_fft.h explains it.
    struct Stage {
        groups: In<u32>,
        /// In runs of 4 for fp16 and of 2 for float32, with that run of every row together. Without rows there are none.
        twiddles: In<Complex>,
        matrix: In<u32>,
        radix: u16,
        stride: u16,
        count: u16,
        rows: u16,
    }

    struct StagedFft {
        /// `count` of them, and then as many for the way back.
        stages: [Stage; MOST_STAGES],
        /// A line for each block, in the build that has none in shared memory.
        workspace: Out<u32>,
        count: u32,
        cells: u32,
        first_block: u32,
    }

    /// With the cell of each sample and of each frequency.
    struct ForwardFft {
        stages: StagedFft,
        samples: In<u32>,
        bins: In<u32>,
    }

    struct SumParams {
        input: Components,
        sums: Out<u64>,
    }

    struct NotchTerm {
        x: f32,
        y: f32,
        inverse_width_squared: f32,
    }

    struct ResponseParams {
        gains: Out<u32>,
        /// The response, unless it is null and the formula below holds.
        table: Table,
        /// The bin of each column and row of the gains. If null, they are in order.
        columns: In<u32>,
        rows: In<u32>,
        row_count: u32,
        lines: u32,
        /// 2 for complex gains, and for pairs of cosines.
        parts: u32,
        /// Of cosine_pairs.h, or 0 for tiles.
        terms: u32,
        is_half: u32,
        period_x: i32,
        period_y: i32,
        /// Cycles per luma pixel from one entry to the next.
        bin_x: f32,
        bin_y: f32,
        stop_gain: f32,
        gain_range: f32,
        /// 0 for a Gaussian.
        butterworth_order: u32,
        /// 1 / cutoff², or 0 where the band has no such edge.
        remove_below: f32,
        keep_below: f32,
        is_inverted: u32,
        notch_count: u32,
        notches: [NotchTerm; MAX_NOTCHES],
    }

    /// Some points of a line whose positions wrap round.
    struct Segment {
        /// The position of the first, which may be negative.
        first: i32,
        count: u32,
        /// In floats: from each point to the next, and from each line to the next.
        point_stride: u32,
        line_stride: u32,
        is_complex: u32,
    }

    /// The transform of each line of a picture, of which only a segment is given and another is wanted.
    struct LinesParams {
        input: In<f32>,
        output: Out<f32>,
        given: Segment,
        wanted: Segment,
        lines: u32,
        /// The frequencies in the transform.
        period: u32,
        /// The given points lie this many to a sample, as a PSF's do for subsampled chroma.
        step: u32,
        is_inverse: u32,
        /// Whether the Nyquist frequency is the mean of both signs. Otherwise it is the negative one.
        averages_nyquist: u32,
        /// A result is multiplied by `scale`, and then `offset` is added.
        scale: f32,
        offset: f32,
    }

    struct FftLinesParams {
        lines: LinesParams,
        fft: ForwardFft,
    }

    /// src/elements/fftfilter/filter/plan/inverse.rs explains these two.
    struct WienerParams {
        /// By x frequency, then y frequency.
        spectrum: Out<Complex>,
        period_x: u32,
        period_y: u32,
        /// Cycles per luma pixel from one entry to the next.
        bin_x: f32,
        bin_y: f32,
        balance: f32,
        doubt: f32,
    }

    struct FadeParams {
        /// By row, then column.
        taps: Out<f32>,
        /// Of each row's faded taps.
        sums: Out<f32>,
        reach_x: i32,
        reach_y: i32,
    }

    /// A sample becomes `own` times itself, plus its convolution with the taps of both axes.
    struct Taps {
        across: [f32; DIRECT_TAPS],
        down: [f32; DIRECT_TAPS],
        own: f32,
    }

    struct DirectPart {
        input: Components,
        output: Components,
        taps: Taps,
        bias: Level,
        /// The first of the launch's rows of blocks that is this part's, and the row where that starts.
        first_block: u32,
        first_row: i32,
    }

    /// One launch serves all of a frame's passes, since a launch takes as long as a small pass.
    struct DirectParams {
        parts: [DirectPart; MOST_PASSES],
    }

    struct TileAxis {
        /// Points transformed.
        size: i32,
        /// Points before the first one kept.
        margin: i32,
        kept: i32,
        count: u32,
    }

    /// source.h has its layout.
    struct Border {
        samples: Out<u8>,
        component_bytes: u32,
        band_stride: u32,
        /// Samples on each side. Both are 0 where there is no border.
        x: i32,
        y: i32,
    }

    struct TileParams {
        input: Components,
        output: Components,
        border: Border,
        x: TileAxis,
        y: TileAxis,
        gains: In<u32>,
        bias: Level,
        /// For large tiles: their slices, and room for those of each pair of a launch.
        slices: Slices,
        scratch: Out<Complex>,
        is_complex: u32,
        gain_at_zero: f32,
        /// The launch's first tile or pair of tiles. They count through components, then across, then down.
        first: u32,
        count: u32,
    }

    struct CosineParams {
        input: Components,
        output: Components,
        /// For each side of each pair in the slices, a column of twice the height.
        gains: In<f32>,
        slices: Slices,
        pairs_in_slice: u32,
        bias: Level,
        /// A point for each sample of the launch's components, with rows padded to whole slices.
        scratch: Out<Complex>,
        first_component: u32,
    }

    /// Where things lie in a line of cells.
    struct Axis {
        /// The samples on their way in, and on their way back.
        given: In<u16>,
        wanted: In<u16>,
        /// In a word's two halves, the frequencies of each pair that is filtered.
        pairs: In<u32>,
        shifts: In<Complex>,
        count: u32,
    }

    /// whole_frame.cu explains these.
    struct WholeFrameParams {
        input: Components,
        output: Components,
        /// Of the axis that the kernel transforms.
        fft: StagedFft,
        x: Axis,
        y: Axis,
        gains: In<u32>,
        bias: Level,
        /// All those that the three kernels read.
        tables: In<u32>,
        table_words: u32,
        scratch: Out<u32>,
        strips: u32,
        strip_cells: u32,
        groups: u32,
        terms: u32,
        first_component: u32,
        /// The input is added to the result with this weight.
        own: f32,
        gain_at_zero: f32,
    }

    /// Which way a PSF blurs, and how far. src/elements/fftfilter/filter/plan/border.rs explains it.
    struct Spread {
        x_for_y: f32,
        y_for_x: f32,
        xx: f32,
        xy: f32,
        yy: f32,
        echo: f32,
    }

    struct BorderParams {
        input: Components,
        border: Border,
        spread: Spread,
        /// Unless 0, the border repeats the picture at these distances, and `spread` is unused.
        period_x: i32,
        period_y: i32,
        side_rows: i32,
    }

    struct SpectrumParams {
        /// The part to analyse.
        input: Components,
        window_x: In<f32>,
        window_y: In<f32>,
        /// By layer, then y, then x frequency.
        rows: Out<Complex>,
        /// By layer, then x frequency, then y frequency.
        power: Out<f32>,
        /// Of the axis that the kernel transforms.
        fft: ForwardFft,
        size: u32,
        /// How many x frequencies are kept.
        columns: u32,
        /// Whether each component makes two layers, its levels and its contrast. Otherwise they add up to one.
        is_layered: u32,
        black: f32,
    }

    /// A bin that stands above a ring round it.
    struct Candidate {
        component: u32,
        x: i32,
        y: i32,
        power: f32,
        left: f32,
        right: f32,
        above: f32,
        below: f32,
        /// The same bin's power in the component's contrast.
        contrast: f32,
        /// The highest power in the two neighbouring rings where that is lowest.
        surroundings: f32,
        /// Each ring's mean power, away from the line to zero frequency.
        skirt: [f32; RINGS],
    }

    /// The size of the rings, in cycles per sample. src/elements/fftfilter/repair/notches/search.rs explains them.
    struct Rings {
        radii: [f32; RINGS],
        least_x: [f32; RINGS],
        least_y: [f32; RINGS],
        /// Of each pair's angle from the first.
        cosines: [f32; RING_PAIRS],
        sines: [f32; RING_PAIRS],
    }

    struct PeakParams {
        /// Two layers for each component.
        power: In<f32>,
        count: Out<u32>,
        candidates: Out<Candidate>,
        rings: Rings,
        /// Powers of two.
        width: i32,
        height: i32,
        columns: u32,
        first_component: u32,
        capacity: u32,
        least_power: f32,
        least_ratio: f32,
    }

    /// One sample, and how much it differs from its four neighbours.
    struct Spot {
        level: f32,
        roughness: f32,
    }

    struct SpotParams {
        input: Components,
        spots: Out<Spot>,
    }

    /// The typical change in level from one column or row to a later one.
    struct Step {
        size: f32,
        variance: f32,
    }

    /// Where two equal samples show that the sensor or the signal was at its limit.
    struct Clipping {
        low: f32,
        high: f32,
    }

    struct StepParams {
        input: Components,
        /// By component, then line.
        steps: Out<Step>,
        /// Unless null, the same steps as a percentage of the level.
        ratios: Out<Step>,
        clipping: Clipping,
        is_between_rows: u32,
        spacing: u32,
        count: u32,
    }

    struct CorrectionParams {
        input: Components,
        output: Components,
        /// By component, then line.
        column_offsets: In<f32>,
        row_offsets: In<f32>,
        row_gains: In<f32>,
        clipping: Clipping,
        black: f32,
    }

    /// src/elements/fftfilter/filter/plan/gate.rs explains these.
    struct DetailParams {
        input: Components,
        /// By row, then column.
        openness: Out<f32>,
        nodes_x: i32,
        nodes_y: i32,
        /// Samples from one node to the next.
        pitch_x: i32,
        pitch_y: i32,
        shut_below: f32,
        open_above: f32,
    }

    struct GateParams {
        input: Components,
        output: Components,
        openness: In<f32>,
        nodes_x: i32,
        /// Nodes for each sample.
        scale_x: f32,
        scale_y: f32,
        /// What the filter makes of a flat area.
        gain: f32,
        bias: Level,
    }

    /// Patches of equal size, evenly spaced along one axis.
    struct Patches {
        first: u32,
        side: u32,
        pitch: u32,
        count: u32,
    }

    struct GatherParams {
        input: Components,
        /// By row, then column, with the patches side by side.
        levels: Out<u16>,
        x: Patches,
        y: Patches,
        /// Low bits that are dropped from the sum of the components.
        shift: u32,
    }

    /// src/elements/fftfilter/repair/blur/bends.rs explains it.
    struct BendParams {
        input: Components,
        /// By row of blocks, then column.
        energies: Out<f32>,
        shift: u32,
        bright: u32,
        right: i32,
        down: i32,
    }

    /// src/elements/fftfilter/filter/plan/deblur.rs explains these, and names the planes.
    struct Round {
        weight: f32,
        /// The share of that which is taken off where the PSF passes a frequency whole.
        relief: f32,
        edge_energy: f32,
    }

    /// In levels.
    struct Limits {
        clipped_from: f32,
        bright_from: f32,
        most_misfit: f32,
        floor_allowance: f32,
        floor_drop: f32,
    }

    struct DeblurCell {
        floors: [f32; MOST_COMPONENTS],
        /// 1 or 0.
        is_held: f32,
    }

    struct DeblurParams {
        /// What the tile sees of the frame.
        input: Components,
        output: Components,
        /// By component, then row, then column. The first is a copy of the input.
        levels: Out<u16>,
        sharp: Out<f32>,
        target: Out<f32>,
        /// The reblurred plane after a solve, and the pull before one.
        shared_plane: Out<f32>,
        /// deblur.h has its layout.
        spectrum: Out<Complex>,
        psf: Table,
        /// By row, then column: what each cell holds itself, and what follows with its neighbours.
        own_cells: Out<DeblurCell>,
        cells: Out<DeblurCell>,
        cells_x: i32,
        cells_y: i32,
        /// Cells for each sample.
        scale_x: f32,
        scale_y: f32,
        width: i32,
        height: i32,
        /// The first sample to write. `output` ends with the last.
        left: i32,
        top: i32,
        /// That a thread of `prepare_round` walks down.
        rows: i32,
        round: Round,
        limits: Limits,
        has_floors: u32,
        relaxation: f32,
    }

    /// What a search downloads. Any further candidates follow it.
    struct Found {
        count: u32,
        spots: [Spot; MOST_SPOTS],
        steps: [Step; FLICKER_STEPS],
        ratios: [Step; FLICKER_STEPS],
        candidates: [Candidate; USUAL_CANDIDATES],
    }

    struct PaintParams {
        output: Components,
        table: Table,
        /// Negative where the table has no such frequency.
        bin_of_column: In<i32>,
        bin_of_row: In<i32>,
        black: f32,
        /// Zero paints a plain level.
        range: f32,
        is_logarithmic: u32,
        power_floor: f32,
        log_scale: f32,
    }

    /// Of some floats. The sum is of their distances from the picture's first.
    struct Survey {
        lowest: f32,
        highest: f32,
        sum: f32,
    }

    struct SurveyParams {
        floats: In<f32>,
        /// One of the first float alone, and one for each block.
        surveys: Out<Survey>,
        count: u32,
    }

    struct FloatParams {
        floats: Out<f32>,
        levels: Out<u16>,
        has_clipped: Out<u32>,
        count: u32,
        /// The float at `MIDDLE_LEVEL`, and the factor on distances from there.
        middle: f32,
        factor: f32,
        /// A level that lies further than this from the middle counts as clipped.
        limit: f32,
    }
}

kernels! {
    "fftfilter/sum" {
        sum_samples(SumParams) in [256, 1];
        gather_levels(GatherParams) in [256, 1];
        measure_bends(BendParams) in [BEND_BLOCK, 1];
    }
    "fftfilter/response" {
        fill_response(ResponseParams) in [256, 1];
    }
    "fftfilter/psf" {
        sum_lines(LinesParams) in [128, 1];
        invert_psf(WienerParams) in [128, 1];
        sum_faded_rows(FadeParams) in [64, 1];
        fade_taps(FadeParams) in [64, 1];
    }
    "fftfilter/psf_fft" for build in SINGLE_BUILDS {
        transform_lines(FftLinesParams) in line_block(build);
    }
    "fftfilter/direct" for _radius in DIRECT_RADII, direct_columns {
        convolve_directly(DirectParams) in [256, 1];
    }
    "fftfilter/small_tiles" {
        filter_small_tiles(TileParams) in [256, 1];
    }
    "fftfilter/tensor_tiles" for _build in ONLY_HALF, on_tensor_cores {
        filter_tensor_tiles(TileParams) in [512, 1];
    }
    "fftfilter/tile_rows" for width in TILE_LENGTHS {
        transform_rows(TileParams) in row_block(width);
        invert_rows(TileParams) in row_block(width);
    }
    "fftfilter/tile_columns" for height in TILE_LENGTHS {
        filter_columns(TileParams) in column_block(height);
    }
    "fftfilter/cosine_rows" for width in COSINE_WIDTHS, pairs_in_slice {
        transform_two_rows(CosineParams) in [mixed_fft_threads(width), 1];
        invert_row(CosineParams) in [mixed_fft_threads(width), 1];
    }
    "fftfilter/cosine_columns" for height in COSINE_HEIGHTS {
        filter_pair_by_real(CosineParams) in [2, mixed_fft_threads(height)];
        filter_pair_by_complex(CosineParams) in [2, mixed_fft_threads(height)];
    }
    "fftfilter/whole_frame" for build in ALL_BUILDS, on_tensor_cores {
        transform_frame_rows(WholeFrameParams) in line_block(build);
        filter_frame_columns(WholeFrameParams) in line_block(build);
        invert_frame_rows(WholeFrameParams) in line_block(build);
    }
    "fftfilter/border" {
        fill_border(BorderParams) in [256, 1];
    }
    "fftfilter/spectrum" for build in SINGLE_BUILDS {
        analyse_rows(SpectrumParams) in line_block(build);
        analyse_columns(SpectrumParams) in line_block(build);
    }
    "fftfilter/peaks" {
        find_peaks(PeakParams) in [256, 1];
        take_spots(SpotParams) in [SPOT_GRID, 8];
    }
    "fftfilter/lines" {
        measure_steps(StepParams) in [16, 16];
        correct_lines(CorrectionParams) in [256, 1];
    }
    "fftfilter/gate" {
        find_detail(DetailParams) in [32, 4];
        apply_gate(GateParams) in [256, 1];
    }
    "fftfilter/deblur" {
        begin_tile(DeblurParams) in [256, 1];
        measure_cells(DeblurParams) in [32, 2];
        spread_cells(DeblurParams) in [32, 2];
        finish_tile(DeblurParams) in [256, 1];
    }
    "fftfilter/deblur_round" for _count in COMPONENT_COUNTS {
        prepare_round(DeblurParams) in [64, 1];
    }
    "fftfilter/deblur_rows" for width in DEBLUR_WIDTHS {
        transform_planes(DeblurParams) in row_block(width);
        invert_planes(DeblurParams) in row_block(width);
    }
    "fftfilter/deblur_columns" for height in DEBLUR_HEIGHTS {
        solve_columns(DeblurParams) in [4, line_threads(height)];
    }
    "fftfilter/floats" {
        survey_floats(SurveyParams) in [256, 1];
        floats_to_levels(FloatParams) in [256, 1];
        levels_to_floats(FloatParams) in [256, 1];
    }
    "fftfilter/paint" {
        paint_table(PaintParams) in [16, 16];
    }
}

/// The columns that a block of the direct convolution writes. Its margins are a multiple of 8.
pub fn direct_columns(radius: usize) -> usize {
    convolve_directly(radius).block[0] - 2 * radius.next_multiple_of(8)
}

fn on_tensor_cores(build: usize) -> usize {
    usize::from(build == HALF_BUILD)
}

/// The largest. A shorter line is launched with fewer threads.
fn line_block(build: usize) -> [usize; 2] {
    [if build == HALF_BUILD { 512 } else { 384 }, 1]
}

/// The pairs of columns, as cosine.h makes them, in each slice of a spectrum.
pub fn pairs_in_slice(width: usize) -> usize {
    (width / 2).div_ceil(SLICES)
}
