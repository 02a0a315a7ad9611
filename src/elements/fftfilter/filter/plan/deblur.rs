//! Undoing a blur by iteration, which comes before the filter.
//!
//! It seeks a sharp picture that blurs to the input and is smooth between its edges (half-quadratic splitting). Each
//! round solves, in the frequency domain, for the `sharp` plane that minimises
//!
//! `‖psf * sharp − target‖² + weight · ‖∇sharp − edges‖²`
//!
//! and also gives `reblurred = psf * sharp`. The next round's two wishes follow from those:
//!
//! - `edges` are the gradients with the noise taken out: `T (T + edge_energy)⁻¹ ∇sharp`, where the structure tensor `T`
//!   adds up `∇sharp ∇sharpᵀ` over 3×3 samples and over the components. So an edge is smoothed along itself, and lies
//!   in one place in R, G and B. They enter the solve as the `pull`, which is `weight · ∇ᵀ edges`.
//! - `target` is the input, pushed on by what the rounds so far have failed to match (ADMM). Where the input is unknown it
//!   is `reblurred`, which asks for nothing. That is so beyond the frame, so its edges need no guess, and a clipped
//!   sample only asks for at least its level.
//!
//! Two faults would take hundreds of rounds to die away, and are dealt with on a grid of *cells*, each about as large as
//! the PSF's radius:
//!
//! - A bright point gets a dark ring. But something dark leaves a dip in the blurred picture. So a cell has a *floor*,
//!   which lies as far below the darkest level near it as that dip allows.
//! - A light far beyond white has a rim that the PSF cannot have made, which would ripple across the frame. The first round
//!   fails to match it. The cells round it are then *held*: they count as unknown, and come out as they came in.

use std::ops::Range;
use std::sync::Arc;

use super::{Gate, Grid, Psf, clipping};
use crate::kernels::fftfilter::{DEBLUR_HEIGHTS, DEBLUR_WIDTHS, Limits, Round};
use crate::layout::{Group, VideoLayout};

/// The first round has no edges, and the same weight at any noise. It spares what the PSF passes, so that its misfit
/// shows only what the PSF cannot have made.
const FIRST_WEIGHT: f32 = 0.25;
/// No PSF is exact, so less noise than this many units is never trusted.
const LEAST_NOISE: f32 = 1.35;
/// The share of the rounds that chroma gets. It has few edges, and the eye little sense of them.
const CHROMA_SHARE: f32 = 0.3;
/// Fewer do worse than a linear filter.
const LEAST_ROUNDS: usize = 3;
/// In luma pixels. A cell's side is a multiple of it, so a cell holds whole quads.
const LEAST_CELL: usize = 8;

/// How noisy a group's components are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grain {
    /// A standard deviation, in levels.
    pub noise: f32,
    /// The levels that stand for one level of a well-exposed 8-bit picture.
    pub unit: f32,
}

/// One tile along one axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub seen: Range<usize>,
    /// What it writes, which is all but its overlap with other tiles.
    pub kept: Range<usize>,
}

/// The work on one group.
pub struct Part {
    pub group: Group,
    /// Of each tile's transform. What a tile sees lies at its start.
    pub size: [usize; 2],
    /// Across and down, in samples. All parts have as many.
    pub spans: [Vec<Span>; 2],
    /// Cells for each sample.
    pub cell_scale: [f32; 2],
    pub rounds: Vec<Round>,
    pub limits: Limits,
    /// Chroma has no floors, and is held where the part before it is.
    pub has_own_cells: bool,
}

impl Part {
    /// Where the PSF's transform is needed.
    pub fn grid(&self) -> Grid {
        Grid { period: self.size, columns: self.size[0] / 2 + 1, step: self.group.step, scale: 1.0 }
    }

    /// The share of a target's past push that it keeps. Many rounds must keep less, or they come to match the noise.
    pub fn relaxation(&self) -> f32 {
        0.9 + 0.6 / self.rounds.len().max(10) as f32
    }

    pub fn points(&self) -> usize {
        self.group.components.len() * self.size[0] * self.size[1]
    }
}

pub struct Deblurring {
    pub psf: Arc<Psf>,
    pub parts: Vec<Part>,
    /// Across and down a tile, with one to spare for interpolation.
    pub cells: [usize; 2],
    /// Where the input is to pass.
    pub gate: Option<Gate>,
    /// Those with other samples in them.
    pub copied_planes: Vec<usize>,
}

impl Deblurring {
    /// `groups` are all that the filter works on, intensity first.
    pub fn new(
        layout: &VideoLayout,
        mut groups: Vec<(Group, Grain)>,
        psf: Arc<Psf>,
        iterations: usize,
        smoothing: f32,
    ) -> Self {
        let written = 0..groups.last().map_or(0, |(group, _)| group.components.end);
        // A field's chroma follows its luma.
        groups.sort_by_key(|(group, _)| group.first_row);
        let cell = psf.radii.map(|radius| radius.max(1).next_multiple_of(LEAST_CELL));
        let lengths = [DEBLUR_WIDTHS, DEBLUR_HEIGHTS];
        // Light wraps round a transform, so a tile ends in a gap that is wider than the PSF.
        let gap = psf.radii.map(|radius| 2 * radius + LEAST_CELL);
        let spans = [(0, layout.width), (1, layout.height)].map(|(axis, side)| {
            let step = groups[0].0.step[axis];
            let lengths: Vec<_> = lengths[axis].iter().map(|length| length * step).collect();
            cut(side, gap[axis], cell[axis], &lengths)
        });

        let part = |(group, grain): (Group, Grain)| {
            let spans = [(0, group.width), (1, group.height)].map(|(axis, side)| {
                let in_samples = |range: &Range<usize>| {
                    let sample = |pixel: usize| pixel.div_ceil(group.step[axis]).min(side);
                    sample(range.start)..sample(range.end)
                };
                let span = |Span { seen, kept }: &Span| Span {
                    seen: in_samples(seen),
                    kept: in_samples(kept),
                };
                spans[axis].iter().map(span).collect::<Vec<_>>()
            });
            let size = [0, 1].map(|axis| {
                let seen = spans[axis].iter().map(|span| span.seen.len()).max().unwrap_or(0);
                let needed = seen + gap[axis] / group.step[axis];
                let (longest, shorter) = lengths[axis].split_last().expect("there are lengths");
                *shorter.iter().find(|length| **length >= needed).unwrap_or(longest)
            });
            let is_chroma = layout.components[group.components.start].is_chroma;
            let share = if is_chroma { CHROMA_SHARE } else { 1.0 };
            let count = ((iterations as f32 * share).round() as usize).max(LEAST_ROUNDS);
            Part {
                size,
                spans,
                cell_scale: [0, 1].map(|axis| group.step[axis] as f32 / cell[axis] as f32),
                rounds: rounds(count, &psf, grain, smoothing, group.components.len()),
                limits: limits(layout, &group, &psf, grain),
                has_own_cells: !is_chroma,
                group,
            }
        };
        let parts: Vec<_> = groups.into_iter().map(part).collect();
        let cells = [0, 1].map(|axis| {
            let pixels = parts.iter().map(|part| part.size[axis] * part.group.step[axis]);
            pixels.max().unwrap_or(0).div_ceil(cell[axis]) + 1
        });
        Self { psf, parts, cells, gate: None, copied_planes: layout.planes_not_covered_by(written) }
    }

    /// Tile by tile, each part with its number and its spans.
    pub fn steps(&self) -> impl Iterator<Item = (usize, &Part, [&Span; 2])> {
        let [across, down] = self.parts[0].spans.each_ref().map(Vec::len);
        (0..across * down).flat_map(move |tile| {
            self.parts.iter().enumerate().map(move |(index, part)| {
                (index, part, [&part.spans[0][tile % across], &part.spans[1][tile / across]])
            })
        })
    }

    pub fn most_points(&self) -> usize {
        self.parts.iter().map(Part::points).max().unwrap_or(0)
    }
}

/// The tiles along a side that take the fewest points, where each has one of `lengths`. They start on whole cells.
fn cut(side: usize, gap: usize, cell: usize, lengths: &[usize]) -> Vec<Span> {
    let longest = lengths[lengths.len() - 1];
    // Near its end a tile knows less, and that shows for about two blurs' lengths.
    let overlap = (2 * gap).min((longest - gap) / 3);
    let spans = |count: usize| -> Vec<Span> {
        // Tiles at the ends overlap on one side only, so they keep more.
        let boundary = |index: usize| match index {
            0 => 0,
            _ if index == count => side,
            _ => (overlap + side.saturating_sub(2 * overlap) * index / count).min(side),
        };
        let span = |index: usize| {
            let kept = boundary(index)..boundary(index + 1);
            let first = kept.start.saturating_sub(overlap) / cell * cell;
            Span { seen: first..side.min(kept.end + overlap), kept }
        };
        (0..count).map(span).collect()
    };
    let with_points = |spans: Vec<Span>| {
        let needed = spans.iter().map(|span| span.seen.len() + gap).max()?;
        Some((spans.len() * lengths.iter().find(|length| **length >= needed)?, spans))
    };
    // Many small tiles would save little, and take many launches.
    let fitting = (1..).map(spans).filter_map(with_points).take(2);
    fitting.min_by_key(|(points, _)| *points).expect("small enough tiles fit").1
}

/// The constants were fitted to blurred photographs, as benches/deblur_quality.py makes them.
fn rounds(
    count: usize,
    psf: &Psf,
    Grain { noise, unit }: Grain,
    smoothing: f32,
    components: usize,
) -> Vec<Round> {
    let noise = smoothing * (noise / unit).hypot(LEAST_NOISE);
    // It is 0 for a PSF that covers some 30 pixels, and lower for a wider one.
    let narrowness = (psf.square_sum.ln() as f32 + 3.5).clamp(-4.0, 2.0);
    // Early rounds trust only strong edges, and loosely. Later ones take in weaker edges, and hold to them.
    let later = (1..count).map(|index| {
        let progress = (index as f32 - 0.5) / (count - 1) as f32 - 0.444;
        let along =
            |[middle, slope, bend]: [f32; 3]| (middle + progress * (slope + progress * bend)).exp();
        let edge = unit
            * noise.powf(0.35)
            * along([3.56 + 0.09 * narrowness, -2.08 + 0.08 * narrowness, 0.52]);
        Round {
            weight: noise.powf(1.44)
                * along([-4.33 + 0.13 * narrowness, 3.37 + 0.26 * narrowness, 1.88]),
            relief: 0.0,
            edge_energy: components as f32 * edge * edge,
        }
    });
    [Round { weight: FIRST_WEIGHT, relief: 1.0, edge_energy: 0.0 }]
        .into_iter()
        .chain(later)
        .collect()
}

fn limits(layout: &VideoLayout, group: &Group, psf: &Psf, Grain { noise, unit }: Grain) -> Limits {
    let ends = clipping(layout, group);
    let range = ends.high - ends.low;
    let is_chroma = layout.components[group.components.start].is_chroma;
    Limits {
        // Compression leaves clipped areas a little uneven, and cameras round their highlights off.
        clipped_from: if is_chroma { f32::MAX } else { ends.high - 0.015 * range },
        bright_from: ends.high - 0.07 * range,
        most_misfit: 0.14 * range + 3.0 * noise,
        // The darkest of many cells lies further into the noise than a usual one.
        floor_allowance: 1.5 * noise + unit,
        // The wider the blur, the fainter the dip that a dark detail leaves.
        floor_drop: 0.7 / psf.square_sum.sqrt() as f32,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_cover_any_side_once_and_fit_a_transform() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (side, radius) = (random.usize(1..=8192), random.usize(0..128));
            let (gap, cell) = (2 * radius + LEAST_CELL, radius.max(1).next_multiple_of(LEAST_CELL));
            let spans = cut(side, gap, cell, DEBLUR_HEIGHTS);
            let mut end = 0;
            for Span { seen, kept } in &spans {
                assert!(kept.start == end && !kept.is_empty(), "{side} {radius}: {spans:?}");
                assert!(seen.start <= kept.start && kept.end <= seen.end && seen.end <= side);
                assert!(seen.len() + gap <= 1152 && seen.start % cell == 0);
                end = kept.end;
            }
            assert_eq!(end, side);
        }
    }
}
