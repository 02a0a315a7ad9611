//! The first pass: blends the frames, and fades out what does not stand out from the noise.

use rayon::prelude::*;

use super::super::steps::{Averaged, Conditions, Merge};
use super::super::tuning::BASIS;
use super::map::{Map, USELESS_STATE};
use super::network::{Gains, States};
use super::place::{Place, TASK_ROWS};
use super::transform::{Blocks, Grid, NO_BLOCKS, Reader, Writer};
use crate::kernels::denoise::networks::Networks;
use crate::kernels::denoise::{SHARE_STEPS, STATE_FLOATS};
use crate::lanes::{LANES, Lanes, one_turn_at_a_time, widest};

const LEAST_SHARE: f32 = 1.0 / SHARE_STEPS as f32;

/// Sixteen blocks on their way through the pass.
struct Blend<'a> {
    conditions: &'a Conditions<'a, Map>,
    variance: Lanes,
    guide: States,
    states: States,
    blocks: Blocks,
    other: Blocks,
    gains: Gains,
}

impl Blend<'_> {
    /// Averages `other` into `blocks`. Only the past changes what is remembered.
    #[inline(always)]
    fn take_in(&mut self, other_share: Lanes, is_later: bool) {
        let Self { conditions, variance, guide, states, blocks, other, gains } = self;
        let Conditions { noise, is_fast, biases, .. } = **conditions;
        let (values, other) = (blocks.as_flattened_mut(), other.as_flattened_mut());
        for (other, own) in other.iter_mut().zip(&*values) {
            *other = *other - *own;
            one_turn_at_a_time();
        }
        let (share, expected) = (states[0], states[0] + other_share);
        let is_there = Lanes::each(|lane| f32::from(other_share.0[lane] < 2.0));
        let unit = is_there / (*variance * expected);
        gains.take_bands(
            0,
            noise,
            unit,
            #[inline(always)]
            |k| other[k],
        );
        gains.take(other_share.min(Lanes::all(2.0)).log2());
        gains.take_states(states);
        gains.take_states(guide);
        if !is_fast {
            let (weight, unit) = (share / expected, Lanes::all(1.0) / *variance);
            gains.take_bands(
                1,
                noise,
                unit,
                #[inline(always)]
                |k| values[k] + weight * other[k],
            );
        }
        let network = &Networks::of(is_fast).blend;
        let remembered = gains.run(network, &biases.blend[usize::from(is_later)], noise, unit);

        let (ratio, mut total) = ((other_share + LEAST_SHARE) / share, Lanes::ZERO);
        for k in 0..64 {
            let gain = is_there / (ratio * gains.factor(k, other[k]) + 1.0);
            values[k] += gain * other[k];
            total += gain;
            one_turn_at_a_time();
        }
        states[0] = (share - share * total / 64.0).max(Lanes::all(LEAST_SHARE));
        for (state, value) in states[1..].iter_mut().zip(remembered).filter(|_| !is_later) {
            *state = value * 4.0 / (value.max(Lanes::ZERO - value) + 1.0);
        }
    }

    #[inline(always)]
    fn fade_noise(&mut self) {
        let Self { conditions, variance, guide, states, blocks, gains, .. } = self;
        let Conditions { noise, is_fast, biases, .. } = **conditions;
        let (values, unit) = (blocks.as_flattened_mut(), Lanes::all(1.0) / (*variance * states[0]));
        gains.take_bands(
            1,
            noise,
            unit,
            #[inline(always)]
            |k| values[k],
        );
        gains.take_states(states);
        gains.take_states(guide);
        gains.run(&Networks::of(is_fast).fade, &biases.fade, noise, unit);
        for (k, value) in values.iter_mut().enumerate().skip(1) {
            let factor = gains.factor(k, *value);
            *value = *value - *value / (factor * factor + 1.0);
            one_turn_at_a_time();
        }
    }
}

/// A band of a canvas, and of a map with an entry for each of its blocks.
struct BlockWriter<'a> {
    canvas: Writer<'a>,
    entries: &'a mut [f32],
    across: usize,
}

impl<'a> BlockWriter<'a> {
    fn split(canvas: &'a mut Map, entries: &'a mut Map, grid: Grid) -> impl Iterator<Item = Self> {
        let (across, floats) =
            (entries.width, entries.values.len() / entries.height * TASK_ROWS / 4);
        let bands = canvas.values.chunks_mut(TASK_ROWS * canvas.width).enumerate();
        bands.zip(entries.values.chunks_mut(floats)).map(move |((band, rows), entries)| Self {
            canvas: Writer::new(rows, band * TASK_ROWS, grid),
            entries,
            across,
        })
    }

    #[inline(always)]
    fn write<const N: usize>(&mut self, place: Place, blocks: &Blocks, entry: &[Lanes; N]) {
        self.canvas.write(&BASIS, place.first, blocks);
        let mut rows = self.entries.as_chunks_mut::<N>().0.chunks_mut(self.across);
        let row = rows.nth(place.j - self.canvas.rows().start).unwrap_or_default();
        for (lane, floats) in row.iter_mut().skip(place.first).take(LANES).enumerate() {
            *floats = std::array::from_fn(|i| entry[i].0[lane]);
        }
    }
}

pub fn merge(conditions: &Conditions<Map>, merge: Merge<Map>) {
    let Merge { current, past, later, stamp, average, merged, estimate, means } = merge;
    let (basis, grid) = (&*BASIS, Grid::new(current.width, 4));
    let [averages, mut merged] = [Some(average), merged].map(|average| {
        let parts = average.into_iter().map(|Averaged { canvas, states }| (canvas, states));
        parts.flat_map(|(canvas, states)| BlockWriter::split(canvas, states, grid))
    });
    let bands = BlockWriter::split(estimate, means, grid).zip(averages);
    let bands: Vec<_> =
        bands.map(|(estimate, average)| (estimate, average, merged.next())).collect();
    let repeated = past.filter(|_| stamp.is_repeat());

    bands.into_par_iter().for_each(|(mut estimate, mut average, mut merged)| {
        let maps = [current, past.map_or(current, |past| &past.canvas)].into_iter();
        let maps = maps.chain(later.iter().map(|later| &later.canvas));
        let mut readers: Vec<_> = maps.map(|map| Reader::new(map, grid)).collect();
        let mut spare = grid.spare();
        let mut blend = Box::new(Blend {
            conditions,
            variance: Lanes::ZERO,
            guide: [Lanes::ZERO; STATE_FLOATS],
            states: [Lanes::ZERO; STATE_FLOATS],
            blocks: NO_BLOCKS,
            other: NO_BLOCKS,
            gains: Gains::new(),
        });
        widest(
            #[inline(always)]
            || {
                for j in estimate.canvas.rows() {
                    for reader in &mut readers {
                        reader.start_row(basis, j, &mut spare);
                    }
                    for first in (0..grid.blocks).step_by(LANES) {
                        let place = Place { first, j };
                        blend.variance = place.variances(conditions);
                        blend.guide = place.guide(conditions);
                        readers[0].read(basis, first, &mut blend.blocks);
                        let others = std::iter::once(past).chain(later.iter().map(Some));
                        for (frame, (other, reader)) in others.zip(&readers[1..]).enumerate() {
                            reader.read(basis, first, &mut blend.other);
                            if let Some(past) = repeated.filter(|_| frame == 0) {
                                blend.blocks = blend.other;
                                blend.states = place.states(|i, j| past.states.state(i, j));
                            } else {
                                let theirs = place.states(|i, j| {
                                    other.map_or(USELESS_STATE, |other| {
                                        other.states.state_around(i, j)
                                    })
                                });
                                if frame == 0 {
                                    blend.states = theirs;
                                    blend.states[0] = Lanes::all(1.0);
                                }
                                blend.take_in(theirs[0], frame > 0);
                            }
                            let last = merged.as_mut().filter(|_| frame == later.len());
                            if let Some(writer) = if frame == 0 { Some(&mut average) } else { last }
                            {
                                writer.write(place, &blend.blocks, &blend.states);
                            }
                        }
                        blend.fade_noise();
                        estimate.write(place, &blend.blocks, &[blend.blocks[0][0]]);
                    }
                    for writer in [&mut estimate, &mut average].into_iter().chain(&mut merged) {
                        writer.canvas.finish_row(basis, j, &mut spare);
                    }
                }
            },
        );
    });
}
