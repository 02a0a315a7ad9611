//! Notes the spectra of some patches, from which the noise is worked out.

use std::array::from_fn;
use std::f32::consts::FRAC_1_SQRT_2;

use super::super::steps::{Motion, PatchNotes, Survey};
use super::super::tuning::BASIS;
use super::map::{Map, nearest, within};
use super::transform::{Blocks, NO_BLOCKS, analyse};
use crate::kernels::denoise::{BANDS, Lattice, PATCH_FLOATS, VIEWS, band_of, band_size};
use crate::lanes::{LANES, Lanes};

type Patch = [f32; 64];

fn patch(map: &Map, x: i32, y: i32) -> Patch {
    from_fn(|k| map.at(x + k as i32 % 8, y + k as i32 / 8))
}

/// Of 4×4 samples, scaled to keep white noise as strong.
fn coarse_sample(map: &Map, i: i32, j: i32) -> f32 {
    let (i, j) = (within(i, map.width / 4), within(j, map.height / 4) as i32);
    let fours = (0..4).map(|line| map.row(4 * j + line).as_chunks().0[i]);
    fours.map(|[a, b, c, d]: [f32; 4]| 0.25 * ((a + b) + (c + d))).sum()
}

/// The difference, less what a shift by a fraction of a sample explains. That is a multiple of the
/// slope of the patches' sum, whose noise is independent of the difference's.
fn unexplained(own: &Patch, before: &Patch) -> Patch {
    let dot = |a: &Patch, b: &Patch| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let sum: Patch = from_fn(|k| own[k] + before[k]);
    [1, 8].into_iter().fold(from_fn(|k| FRAC_1_SQRT_2 * (own[k] - before[k])), |rest, step| {
        let slope: Patch = from_fn(|k| match k / step % 8 {
            0 => sum[k + step] - sum[k],
            7 => sum[k] - sum[k - step],
            _ => 0.5 * (sum[k + step] - sum[k - step]),
        });
        let shift = dot(&rest, &slope) / (dot(&slope, &slope) + 1e-3);
        from_fn(|k| rest[k] - shift * slope[k])
    })
}

fn views(survey: &Survey<Map>, motion: Option<&Motion<Map>>, x: i32, y: i32) -> [Patch; VIEWS] {
    let own = patch(survey.current, x, y);
    // Whole samples, since interpolation would smooth the noise.
    let [u, v] = motion.map_or([0; 2], |motion| motion.at(survey.scale, x + 4, y + 4).map(nearest));
    let [still, moved] = [patch(survey.previous, x, y), patch(survey.previous, x + u, y + v)];
    let cost = |other: &Patch| own.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    // A regular pattern can mislead the search. Noise alone hardly ever doubles a cost.
    let before = if cost(&moved) < 2.0 * cost(&still) { moved } else { still };
    let coarse = |k: i32| coarse_sample(survey.current, x / 4 - 3 + k % 8, y / 4 - 3 + k / 8);
    [own, unexplained(&own, &before), from_fn(|k| coarse(k as i32))]
}

pub fn note(survey: &Survey<Map>, motion: Option<&Motion<Map>>) -> Vec<PatchNotes> {
    let Lattice { count, first, pitch } = survey.lattice;
    let mut all = vec![[0.0; PATCH_FLOATS]; survey.patches()];
    for (batch, notes) in all.chunks_mut(LANES).enumerate() {
        let mut blocks: [Blocks; VIEWS] = [NO_BLOCKS; VIEWS];
        for (lane, notes) in notes.iter_mut().enumerate() {
            let index = (batch * LANES + lane) as i32;
            let x = first[0] + index % count[0] * pitch[0] / 16;
            let y = first[1] + index / count[0] * pitch[1] / 16;
            let views = views(survey, motion, x, y);
            let down = (0..56).filter(|&k| views[0][k] == views[0][k + 8]).count();
            let across = (0..64).filter(|&k| k % 8 < 7 && views[0][k] == views[0][k + 1]).count();
            notes[VIEWS * BANDS] = survey.brightness.brightness(survey.scale, x + 4, y + 4);
            notes[VIEWS * BANDS + 1] = (down + across) as f32;
            let all_lanes = blocks.as_flattened_mut().as_flattened_mut();
            for (lanes, level) in all_lanes.iter_mut().zip(views.as_flattened()) {
                lanes.0[lane] = *level;
            }
        }

        for (view, blocks) in blocks.iter().enumerate() {
            let rows = blocks.map(|row| analyse(&BASIS, &row));
            let mut energies = [Lanes::ZERO; BANDS];
            for u in 0..8 {
                let column = analyse(&BASIS, &rows.each_ref().map(|row| row[u]));
                for (v, value) in column.into_iter().enumerate() {
                    energies[band_of(8 * v + u)] += value * value;
                }
            }
            for (lane, notes) in notes.iter_mut().enumerate() {
                for (band, energy) in energies.iter().enumerate() {
                    notes[view * BANDS + band] = energy.0[lane] / band_size(band) as f32;
                }
            }
        }
    }
    all
}
