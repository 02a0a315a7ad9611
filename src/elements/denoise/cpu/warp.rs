//! Moves another frame's canvas into line with the current one.

use super::super::steps::Motion;
use super::super::tuning::SPLINE;
use super::map::{Map, nearest};
use crate::kernels::denoise::{Scale, USELESS};
use crate::lanes::{LANES, Lanes};

const TAPS: usize = 6;
const MOST_REACHED: usize = LANES + TAPS - 1;

/// Also returns the offset of the first.
#[inline(always)]
fn taps(offset: f32) -> ([f32; TAPS], i32) {
    let (whole, mut taps) = (offset.floor(), [0.0; TAPS]);
    let fraction = offset - whole;
    for (distance, [a, b, c, d]) in SPLINE.as_chunks().0.iter().enumerate() {
        for (tap, t) in [(2 - distance, fraction), (3 + distance, 1.0 - fraction)] {
            taps[tap] = ((a * t + b) * t + c) * t + d;
        }
    }
    (taps, whole as i32 - 2)
}

pub fn canvas(motion: &Motion<Map>, scale: Scale, source: &Map, warped: &mut Map) {
    // Samples that have one vector. A smaller channel's cells are not aligned with its canvas.
    let [across, down] =
        [scale.across, scale.down].map(|step| if step == 1 { motion.cell } else { 4 });
    let width = warped.width;
    warped.fill_bands(
        down,
        #[inline(always)]
        |y, band| {
            let (mut spare, mut lines) =
                ([0.0; MOST_REACHED * MOST_REACHED], [Lanes::ZERO; MOST_REACHED]);
            let mut x = 0;
            while x < width {
                let vector = motion.at(scale, x as i32 + 2, y + 2);
                let mut count = across;
                while count < LANES
                    && x + count < width
                    && motion.at(scale, (x + count) as i32 + 2, y + 2) == vector
                {
                    count += across;
                }
                let ((horizontal, left), (vertical, top)) = (taps(vector[0]), taps(vector[1]));
                let rows = down + TAPS - 1;
                let corner = [x as i32 + left, y + top];
                let (area, stride) = source.area_by::<4>(corner, [MOST_REACHED, rows], &mut spare);
                for (j, line) in lines[..rows].iter_mut().enumerate() {
                    let row = &area[j * stride..][..MOST_REACHED];
                    *line = Lanes::ZERO;
                    for (k, tap) in horizontal.into_iter().enumerate() {
                        *line += Lanes::load(row, k) * tap;
                    }
                }
                for (row, lines) in band.chunks_exact_mut(width).zip(lines.windows(TAPS)) {
                    let mut sum = Lanes::ZERO;
                    for (line, tap) in lines.iter().zip(vertical) {
                        sum += *line * tap;
                    }
                    // What goes beyond these samples is overwritten by the next ones.
                    if x + LANES <= width {
                        sum.store(row, x);
                    } else {
                        let kept = std::hint::black_box(sum);
                        row[x..].copy_from_slice(&kept.0[..width - x]);
                    }
                }
                x += count;
            }
        },
    );
}

/// Each 4×4 gets the mean of the four blocks that cover the place that it came from.
pub fn shares(motion: &Motion<Map>, scale: Scale, shares: Option<&Map>, warped: &mut Map) {
    if motion.verdict.values[0] > 0.0 {
        return warped.values.fill(USELESS as f32);
    }
    let Some(shares) = shares else { return warped.values.fill(1.0) };
    warped.fill_bands(
        1,
        #[inline(always)]
        |j, row| {
            for (i, share) in (0..).zip(row) {
                let [u, v] = motion.at(scale, 4 * i + 2, 4 * j + 2);
                *share = shares.around(i + nearest(0.25 * u) + 1, j + nearest(0.25 * v) + 1);
            }
        },
    );
}
