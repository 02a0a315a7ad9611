//! The two passes over blocks of 8×8 that lie 4 samples apart.

use rayon::prelude::*;

use super::super::steps::{Averaged, Conditions, Merge, Wiener};
use super::super::tuning::{BASIS, LATER_TRUST, PAST_TRUST, WIENER_CAUTION};
use super::map::Map;
use super::transform::{Blocks, Grid, Reader, Writer};
use crate::kernels::denoise::{KNOTS, Noise, Threshold, Trust};
use crate::lanes::{LANES, Lanes, one_turn_at_a_time, widest};

/// Rows for one task. Neighbouring tasks both work out the blocks between them.
const BAND: usize = 64;
const NO_BLOCKS: Blocks = [[Lanes::ZERO; 8]; 8];

/// For the blocks of row `j` from `first` on.
#[inline(always)]
fn variances(conditions: &Conditions<Map>, first: usize, j: usize) -> Lanes {
    let Conditions { noise, brightness, scale, .. } = conditions;
    let levels = Lanes::each(
        #[inline(always)]
        |lane| brightness.brightness(*scale, 4 * (first + lane) as i32, 4 * j as i32),
    );
    let squares = levels.max(Lanes::ZERO) * noise.knot_scale;
    let positions =
        Lanes::each(|lane| squares.0[lane].sqrt()).min(Lanes::all(KNOTS as f32 - 1.001));
    Lanes::each(|lane| {
        let knot = (positions.0[lane] as u8 as usize).min(KNOTS - 2);
        let [low, high] = [noise.by_level[knot], noise.by_level[knot + 1]];
        low + (positions.0[lane] - knot as f32) * (high - low)
    })
}

#[inline(always)]
fn shares_of(shares: &Map, first: usize, j: usize) -> Lanes {
    let mut spare = [0.0; 2 * (LANES + 1)];
    let (area, stride) = shares.area([first as i32 - 1, j as i32 - 1], [LANES + 1, 2], &mut spare);
    ((Lanes::load(area, 0) + Lanes::load(area, 1))
        + (Lanes::load(area, stride) + Lanes::load(area, stride + 1)))
        * 0.25
}

#[inline(always)]
fn left_of(noise: &Noise, share: Lanes) -> Lanes {
    share * (share * noise.freshness + noise.lingering)
}

/// Each coefficient's whitened energy, and the sum of that and its neighbours' in the row.
struct Energies {
    own: Blocks,
    across: Blocks,
}

impl Energies {
    #[inline(always)]
    fn measure(&mut self, noise: &Noise, blocks: &Blocks) {
        let (own, all) = (self.own.as_flattened_mut(), blocks.as_flattened());
        for ((energy, value), whitening) in own.iter_mut().zip(all).zip(&noise.whitening) {
            *energy = *value * *whitening * *value;
            one_turn_at_a_time();
        }
    }

    #[inline(always)]
    fn add_across(&mut self) {
        for (sums, own) in self.across.iter_mut().zip(&self.own) {
            for u in 0..8 {
                let [before, after] = neighbours(u);
                sums[u] = own[before] + own[u] + own[after];
            }
        }
    }

    #[inline(always)]
    fn total(&self) -> Lanes {
        let mut total = Lanes::ZERO;
        for energy in self.own.as_flattened() {
            total += *energy;
            one_turn_at_a_time();
        }
        total
    }

    /// The sum of each entry and its eight neighbours.
    #[inline(always)]
    fn near(&self, u: usize, v: usize) -> Lanes {
        let [before, after] = neighbours(v);
        self.across[before][u] + self.across[v][u] + self.across[after][u]
    }
}

#[inline(always)]
fn neighbours(index: usize) -> [usize; 2] {
    [index.abs_diff(1), if index < 7 { index + 1 } else { 6 }]
}

/// Sixteen blocks on their way through the first pass.
struct Blend<'a> {
    noise: &'a Noise,
    variance: Lanes,
    /// The part of one frame's noise variance that `blocks` have left.
    share: Lanes,
    blocks: Blocks,
    other: Blocks,
    energies: Energies,
}

impl Blend<'_> {
    /// Averages `other` into `blocks`.
    #[inline(always)]
    fn take_in(&mut self, trust: &Trust, other_share: Lanes) {
        let Self { noise, variance, share, blocks, other, energies } = self;
        for (other, own) in other.as_flattened_mut().iter_mut().zip(blocks.as_flattened()) {
            *other = *other - *own;
            one_turn_at_a_time();
        }
        energies.measure(noise, other);
        energies.add_across();
        let total = energies.total();
        let (unit, expected) = (Lanes::all(1.0) / *variance, *share + other_share);
        let (own, near) = (unit * trust.own, unit * trust.near);
        let base = unit * trust.all * total - expected * trust.allowance;
        let mut gains = Lanes::ZERO;
        for v in 0..8 {
            for u in 0..8 {
                let drift = trust.drift + trust.slow_drift / (1 + u * u + v * v) as f32;
                let change = (base + own * energies.own[v][u] + near * energies.near(u, v))
                    .max(Lanes::ZERO)
                    + drift;
                let gain = *share / (expected + change);
                blocks[v][u] += gain * other[v][u];
                gains += gain;
            }
        }
        let if_independent = *share * (Lanes::all(1.0) - gains / 64.0);
        let if_same = share.min(other_share).max(if_independent);
        let novelty = (total * unit / (expected * (64.0 * trust.novelty))).min(Lanes::all(1.0));
        *share = if_same + novelty * (if_independent - if_same);
    }

    #[inline(always)]
    fn fade_noise(&mut self, threshold: Threshold) {
        let Self { noise, variance, share, blocks, energies, .. } = self;
        energies.measure(noise, blocks);
        // The mean says nothing about its neighbours, and is kept.
        energies.own[0][0] = (energies.own[0][1] + energies.own[1][0]) * 0.5;
        energies.add_across();
        let (unit, mean) = (Lanes::all(1.0) / (*variance * left_of(noise, *share)), blocks[0][0]);
        let (own, near) = (unit * threshold.own, unit * threshold.near);
        for (v, line) in blocks.iter_mut().enumerate() {
            for (u, value) in line.iter_mut().enumerate() {
                let evidence = (own * energies.own[v][u] + near * energies.near(u, v)
                    - threshold.allowance)
                    .max(Lanes::ZERO);
                *value = *value - *value / (evidence * evidence + 1.0);
            }
        }
        blocks[0][0] = mean;
    }
}

/// A band of an average.
struct AverageWriter<'a> {
    canvas: Writer<'a>,
    shares: &'a mut [f32],
    width: usize,
}

impl<'a> AverageWriter<'a> {
    /// The canvas and the shares of each band.
    fn split(
        average: &'a mut Averaged<Map>,
    ) -> impl Iterator<Item = (&'a mut [f32], &'a mut [f32])> {
        let Averaged { canvas, shares } = average;
        canvas
            .values
            .chunks_mut(BAND * canvas.width)
            .zip(shares.values.chunks_mut(BAND / 4 * shares.width))
    }

    #[inline(always)]
    fn write(&mut self, blend: &Blend, first: usize, j: usize) {
        self.canvas.write(&BASIS, first, &blend.blocks);
        let row = self.shares.chunks_mut(self.width).nth(j - self.canvas.rows().start);
        if let Some(rest) = row.and_then(|row| row.get_mut(first..)) {
            let count = rest.len().min(LANES);
            rest[..count].copy_from_slice(&blend.share.0[..count]);
        }
    }
}

pub fn merge(conditions: &Conditions<Map>, merge: Merge<Map>) {
    let Merge { current, past, later, stamp, threshold, average, merged, estimate } = merge;
    let (basis, width) = (&*BASIS, current.width);
    let grid = Grid::new(width, 4);
    let mut merged = merged.into_iter().flat_map(AverageWriter::split);
    let bands = estimate.values.chunks_mut(BAND * width).zip(AverageWriter::split(average));
    let bands: Vec<_> =
        bands.map(|(estimate, average)| (estimate, [Some(average), merged.next()])).collect();

    bands.into_par_iter().enumerate().for_each(|(band, (estimate, averages))| {
        let writer = |rows| Writer::new(rows, band * BAND, grid);
        let mut estimate = writer(estimate);
        let mut averages = averages.map(|parts| {
            parts.map(|(canvas, shares)| AverageWriter {
                canvas: writer(canvas),
                shares,
                width: width / 4,
            })
        });
        let (repeated, past) = if stamp.is_repeat() { (past, None) } else { (None, past) };
        let others: Vec<_> = past.into_iter().chain(later).collect();
        let maps = [repeated.map_or(current, |past| &past.canvas)]
            .into_iter()
            .chain(others.iter().map(|other| &other.canvas));
        let mut readers: Vec<_> = maps.map(|map| Reader::new(map, grid)).collect();
        // What goes into the running average, and then what goes into this output alone.
        let kept = usize::from(past.is_some());
        let stages = [(0..kept, PAST_TRUST), (kept..others.len(), LATER_TRUST)];
        let mut spare = grid.spare();
        let mut blend = Box::new(Blend {
            noise: conditions.noise,
            variance: Lanes::ZERO,
            share: Lanes::ZERO,
            blocks: NO_BLOCKS,
            other: NO_BLOCKS,
            energies: Energies { own: NO_BLOCKS, across: NO_BLOCKS },
        });
        widest(
            #[inline(always)]
            || {
                for j in estimate.rows() {
                    for reader in &mut readers {
                        reader.start_row(basis, j, &mut spare);
                    }
                    for first in (0..grid.blocks).step_by(LANES) {
                        blend.variance = variances(conditions, first, j);
                        blend.share = match repeated {
                            Some(past) => {
                                Lanes::each(|lane| past.shares.at((first + lane) as i32, j as i32))
                            }
                            None => Lanes::all(1.0),
                        };
                        readers[0].read(basis, first, &mut blend.blocks);
                        for ((frames, trust), average) in stages.iter().zip(&mut averages) {
                            for frame in frames.clone() {
                                readers[1 + frame].read(basis, first, &mut blend.other);
                                blend.take_in(trust, shares_of(&others[frame].shares, first, j));
                            }
                            if let Some(average) = average {
                                average.write(&blend, first, j);
                            }
                        }
                        blend.fade_noise(threshold);
                        estimate.write(basis, first, &blend.blocks);
                    }
                    let averages = averages.iter_mut().flatten().map(|average| &mut average.canvas);
                    for writer in averages.chain([&mut estimate]) {
                        writer.finish_row(basis, j, &mut spare);
                    }
                }
            },
        );
    });
}

pub fn wiener(conditions: &Conditions<Map>, (merged, estimate, output): Wiener<Map>) {
    let (basis, grid) = (&*BASIS, Grid::new(output.width, 6));
    output.fill_bands(
        BAND,
        #[inline(always)]
        |top, band| {
            let mut writer = Writer::new(band, top as usize, grid);
            let mut readers = [&merged.canvas, estimate].map(|map| Reader::new(map, grid));
            let (mut spare, mut spectra) = (grid.spare(), [NO_BLOCKS; 2]);
            for j in writer.rows() {
                for reader in &mut readers {
                    reader.start_row(basis, j, &mut spare);
                }
                for first in (0..grid.blocks).step_by(LANES) {
                    for (reader, blocks) in readers.iter().zip(&mut spectra) {
                        reader.read(basis, first, blocks);
                    }
                    let left = variances(conditions, first, j)
                        * WIENER_CAUTION
                        * left_of(conditions.noise, shares_of(&merged.shares, first, j));
                    let [blocks, estimates] = &mut spectra;
                    let (values, estimates) = (blocks.as_flattened_mut(), estimates.as_flattened());
                    for k in 1..64 {
                        let energy = estimates[k] * conditions.noise.whitening[k] * estimates[k];
                        values[k] = values[k] * (energy / (energy + left));
                        one_turn_at_a_time();
                    }
                    writer.write(basis, first, blocks);
                }
                writer.finish_row(basis, j, &mut spare);
            }
        },
    );
}
