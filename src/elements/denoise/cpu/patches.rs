//! Notes the spectra of some patches, from which the noise is worked out.

use super::super::noise::{band_of, band_size};
use super::super::steps::{Motion, PatchNotes, Survey};
use super::super::tuning::BASIS;
use super::map::{Map, nearest};
use super::transform::{Blocks, analyse};
use crate::kernels::denoise::{BANDS, Lattice};
use crate::lanes::{LANES, Lanes};

/// The frame's patches, and then those of its difference from the last, scaled to the noise of one.
pub fn note(survey: &Survey<Map>, motion: &Motion<Map>) -> Vec<PatchNotes> {
    let Lattice { count, first, pitch } = survey.lattice;
    let mut all = vec![PatchNotes::default(); survey.patches() * survey.kinds()];
    for (batch, notes) in all.chunks_mut(LANES).enumerate() {
        let mut blocks: Blocks = [[Lanes::ZERO; 8]; 8];
        for (lane, notes) in notes.iter_mut().enumerate() {
            let number = batch * LANES + lane;
            let index = (number % survey.patches()) as i32;
            let x = first[0] + index % count[0] * pitch[0] / 16;
            let y = first[1] + index / count[0] * pitch[1] / 16;
            let patch = |map: &Map| -> [f32; 64] {
                let mut levels = [0.0; 64];
                for (row, y) in levels.chunks_exact_mut(8).zip(y..) {
                    row.copy_from_slice(&map.row(y)[x as usize..][..8]);
                }
                levels
            };
            let mut levels = patch(survey.current);
            let down = (0..56).filter(|&k| levels[k] == levels[k + 8]).count();
            let across = (0..64).filter(|&k| k % 8 < 7 && levels[k] == levels[k + 1]).count();
            notes[BANDS] = survey.brightness.brightness(survey.scale, x + 4, y + 4);
            notes[BANDS + 1] = (down + across) as f32;
            // For now, how many frames' noise each band has.
            notes[..BANDS].fill(1.0);
            if let Some([previous, aligned]) =
                survey.previous.filter(|_| number >= survey.patches())
            {
                // A patch that is the same as before has no difference, whatever motion was found.
                let old = if levels == patch(previous) { levels } else { patch(aligned) };
                levels.iter_mut().zip(old).for_each(|(level, old)| *level -= old);
                // How much of its noise the previous frame has kept in the highest range.
                let kept = motion.at(survey.scale, x + 4, y + 4).map(|offset| {
                    let fraction = (offset - nearest(offset) as f32).abs();
                    [1.0, 1.0, 1.0, 1.0 - 2.0 * fraction * (1.0 - fraction)]
                });
                for (band, frames) in notes[..BANDS].iter_mut().enumerate() {
                    *frames += kept[0][band % 4] * kept[1][band / 4];
                }
            }
            for (lanes, level) in blocks.as_flattened_mut().iter_mut().zip(levels) {
                lanes.0[lane] = level;
            }
        }

        let rows = blocks.map(|row| analyse(&BASIS, &row));
        let mut energies = [Lanes::ZERO; BANDS];
        for u in 0..8 {
            for (v, value) in
                analyse(&BASIS, &rows.each_ref().map(|row| row[u])).into_iter().enumerate()
            {
                energies[band_of(8 * v + u)] += value * value;
            }
        }
        for (lane, notes) in notes.iter_mut().enumerate() {
            for (band, energy) in energies.iter().enumerate() {
                notes[band] = energy.0[lane] / (notes[band] * band_size(band));
            }
        }
    }
    all
}
