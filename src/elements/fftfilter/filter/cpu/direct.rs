//! Convolves with a short Gaussian, as kernels/fftfilter/direct.cu does.

use rayon::prelude::*;

use super::plan::Direct;
use super::samples::{Reader, Writer};
use crate::lanes::{LANES, Lanes, one_turn_at_a_time, widest};
use crate::numeric::mirror;

/// Rows for one task. Neighbouring tasks both read the rows between them.
const BAND: usize = 128;

/// `taps[0]` times `at(0)`, and each further one times both samples that lie so far away.
#[inline(always)]
fn convolved(taps: &[f32], at: impl Fn(isize) -> Lanes) -> Lanes {
    let mut sum = at(0) * taps[0];
    for (distance, tap) in (1..).zip(&taps[1..]) {
        sum += (at(-distance) + at(distance)) * *tap;
        one_turn_at_a_time();
    }
    sum
}

pub fn filter(&Direct { radius, ref taps }: &Direct, input: &Reader, output: Writer) {
    let Writer { data, geometry, bias } = output;
    let (width, whole_lanes) = (geometry.width, geometry.width.next_multiple_of(LANES));
    data.par_chunks_mut(BAND * geometry.stride).enumerate().for_each(|(band, rows)| {
        let load = |y: usize, row: &mut [f32]| {
            input.load(&mut row[..width], mirror(y as isize - radius as isize, geometry.height))
        };
        // The rows that the next output row reads, from the top down.
        let mut window = vec![vec![0.0; whole_lanes]; 2 * radius + 1];
        (band * BAND..).zip(&mut window[1..]).for_each(|(y, row)| load(y, row));
        let (mut line, mut sums) = (vec![0.0; whole_lanes + 2 * radius], vec![0.0; whole_lanes]);
        widest(
            #[inline(always)]
            || {
                for (y, target) in (band * BAND..).zip(rows.chunks_mut(geometry.stride)) {
                    window.rotate_left(1);
                    load(y + 2 * radius, &mut window[2 * radius]);
                    for x in (0..whole_lanes).step_by(LANES) {
                        let at =
                            |dy: isize| Lanes::load(&window[radius.wrapping_add_signed(dy)], x);
                        convolved(&taps.down[..=radius], at).store(&mut line, radius + x);
                    }
                    for x in (0..radius).chain(radius + width..2 * radius + width) {
                        line[x] = line[radius + mirror(x as isize - radius as isize, width)];
                    }
                    for x in (0..whole_lanes).step_by(LANES) {
                        let at =
                            |dx: isize| Lanes::load(&line, (radius + x).wrapping_add_signed(dx));
                        let own = Lanes::load(&window[radius], x) * taps.own;
                        (convolved(&taps.across[..=radius], at) + bias + own).store(&mut sums, x);
                    }
                    geometry.store(target, sums[..width].iter().copied());
                }
            },
        );
    });
}
