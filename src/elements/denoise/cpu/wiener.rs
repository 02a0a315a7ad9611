//! The second pass: a Wiener filter that the first one's estimate steers, and the coarser scales.

use super::super::steps::{Conditions, Wiener};
use super::super::tuning::BASIS;
use super::map::Map;
use super::network::{Gains, octaves, power};
use super::place::{Place, TASK_ROWS};
use super::transform::{Blocks, Grid, NO_BLOCKS, Reader, Writer};
use crate::kernels::denoise::networks::Networks;
use crate::kernels::denoise::{RING_TOLERANCE, RINGS};
use crate::lanes::{LANES, Lanes, one_turn_at_a_time};

/// The means of eight blocks on an octagon round each block, as far as they are like its own.
#[derive(Clone, Copy)]
struct Ring {
    /// From 0 to 1, and their distances from the block's mean with those weights.
    likeness: Lanes,
    pull: Lanes,
}

impl Ring {
    const EMPTY: Self = Self { likeness: Lanes::ZERO, pull: Lanes::ZERO };

    #[inline(always)]
    fn visit(&mut self, means: &Map, place: Place, ring: i32, own: Lanes, unit: Lanes) {
        let (far, mut spare) = ((ring + 1) * (ring + 2) / 2, [0.0; LANES]);
        for k in 0..8 {
            let (across, down) = if k & 4 > 0 { (far, ring) } else { (ring, far) };
            let x = place.first as i32 + if k & 1 > 0 { -1 - across } else { across };
            let y = place.j as i32 + if k & 2 > 0 { -1 - down } else { down };
            let apart = Lanes::load(means.area([x, y], [LANES, 1], &mut spare).0, 0) - own;
            let root = apart * apart * unit * (1.0 / RING_TOLERANCE as f32) + 1.0;
            let likeness = Lanes::all(0.125) / (root * root);
            self.likeness += likeness;
            self.pull += likeness * apart;
        }
    }
}

#[inline(always)]
fn filter(
    conditions: &Conditions<Map>,
    [states, means]: [&Map; 2],
    place: Place,
    gains: &mut Gains,
    [blocks, estimates]: &mut [Blocks; 2],
) {
    let network = Networks::of(false).wiener.as_ref().zip(conditions.biases.wiener.as_ref());
    let ((network, biases), noise) = (network.expect("this quality has them"), conditions.noise);
    let (values, estimates) = (blocks.as_flattened_mut(), estimates.as_flattened());
    let states = place.states(|i, j| states.state_around(i, j));
    let unit = Lanes::all(1.0) / (place.variances(conditions) * states[0]);
    gains.take_bands(
        1,
        noise,
        unit,
        #[inline(always)]
        |k| estimates[k],
    );
    gains.take_bands(
        0,
        noise,
        unit,
        #[inline(always)]
        |k| values[k] - estimates[k],
    );
    gains.take_states(&states);
    gains.take_states(&place.guide(conditions));
    let (mut rings, unit_of_means) = ([Ring::EMPTY; RINGS], unit * noise.whitening[0]);
    for (number, ring) in (0..).zip(&mut rings) {
        ring.visit(means, place, number, values[0], unit_of_means);
        gains.take(ring.likeness * 4.0);
        gains.take(octaves(ring.pull * ring.pull * unit_of_means));
    }
    let [mix, trusts @ ..] = gains.run(network, biases, noise, unit);

    let mix = (mix * 0.25).clamp(0.0, 1.0);
    for k in 1..64 {
        let kept = values[k] - values[k] / (gains.factor(k, estimates[k]) + 1.0);
        values[k] = kept + mix * (estimates[k] - kept);
        one_turn_at_a_time();
    }
    let (mut pull, mut weight) = (Lanes::ZERO, Lanes::all(1.0));
    for (ring, trust) in rings.iter().zip(trusts) {
        pull += power(trust) * ring.pull;
        weight += power(trust) * ring.likeness;
    }
    values[0] += pull / weight;
}

pub fn wiener(
    conditions: &Conditions<Map>,
    Wiener { merged, estimate, means, output }: Wiener<Map>,
) {
    let (basis, grid) = (&*BASIS, Grid::new(output.width, 6));
    output.fill_bands(
        TASK_ROWS,
        #[inline(always)]
        |top, band| {
            let mut writer = Writer::new(band, top as usize, grid);
            let mut readers = [&merged.canvas, estimate].map(|map| Reader::new(map, grid));
            let (mut spare, mut spectra, mut gains) = (grid.spare(), [NO_BLOCKS; 2], Gains::new());
            for j in writer.rows() {
                for reader in &mut readers {
                    reader.start_row(basis, j, &mut spare);
                }
                for first in (0..grid.blocks).step_by(LANES) {
                    for (reader, blocks) in readers.iter().zip(&mut spectra) {
                        reader.read(basis, first, blocks);
                    }
                    let maps = [&merged.states, means];
                    filter(conditions, maps, Place { first, j }, &mut gains, &mut spectra);
                    writer.write(basis, first, &spectra[0]);
                }
                writer.finish_row(basis, j, &mut spare);
            }
        },
    );
}
