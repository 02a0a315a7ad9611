//! Looks for what is too sharp for a blur.
//!
//! The moon, a ball or a door has the spectrum of a point that was defocused or moved, and undoing that blur does
//! gather it into a point. But a blur spreads each edge over its whole size, which limits how steep the picture can be.
//! A few highlights beyond white may break that limit. If the edges that break it are what the picture is made of, there is no
//! such blur.

use std::f32::consts::PI;

use rayon::prelude::*;

use super::levels::Levels;
use super::picture::Picture;

const DIRECTIONS: usize = 60;
/// The sharp picture is taken to span at most this many times the blurred one's levels.
const LOST_CONTRAST: f32 = 2.5;
/// Standard deviations of a slope's noise that are taken off it.
const DEVIATIONS: f32 = 3.0;
/// Of the slopes' energy, that may lie beyond the limit.
const MOST_SHARE: f32 = 0.3;
/// Of the squares in which fine detail is added up.
const BLOCK: usize = 32;

/// The direction in which a blur softens an edge most, and the slope that a step of 1 keeps there.
fn softest(blur: &Picture) -> ([f32; 2], f32) {
    let along = |direction: usize| {
        let (sine, cosine) = (PI * direction as f32 / DIRECTIONS as f32).sin_cos();
        let mut profile = vec![0.0; 3 * blur.radius() + 4];
        for ([x, y], weight) in blur.taps() {
            let place = x as f32 * cosine + y as f32 * sine + (profile.len() / 2) as f32;
            profile[place as usize] += weight * (1.0 - place.fract());
            profile[place as usize + 1] += weight * place.fract();
        }
        (
            [cosine, sine],
            profile.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0).fold(0.0, f32::max),
        )
    };
    (0..DIRECTIONS).map(along).min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are directions")
}

/// `range` is from black to white, and `noise` is a standard deviation.
pub fn are_too_steep(picture: &Picture, blur: &Picture, range: f32, noise: f32) -> bool {
    let (least, most) = picture
        .values
        .iter()
        .fold((f32::MAX, f32::MIN), |(least, most), level| (level.min(least), level.max(most)));
    let ([cosine, sine], steepest) = softest(blur);
    let limit = steepest * (LOST_CONTRAST * (most - least)).min(range);
    // Each slope is the mean of three differences over two samples.
    let allowance = DEVIATIONS * noise / 6_f32.sqrt();

    let (mut all, mut beyond) = (0.0, 0.0);
    let rows: Vec<_> = picture.values.chunks(picture.size[0]).collect();
    for rows in rows.windows(3) {
        for x in 1..picture.size[0] - 1 {
            let right = rows.iter().map(|row| row[x + 1] - row[x - 1]).sum::<f32>();
            let down = (x - 1..=x + 1).map(|x| rows[2][x] - rows[0][x]).sum::<f32>();
            let slope = ((right * cosine + down * sine).abs() / 6.0 - allowance).max(0.0);
            all += f64::from(slope * slope);
            beyond += if slope > limit { f64::from(slope * slope) } else { 0.0 };
        }
    }
    beyond > f64::from(MOST_SHARE) * all
}

/// The middles of the blocks with the most of the detail that this blur would have wiped out, the first with the most.
/// Those with a level from `bright` up are left out, since a highlight may be that sharp.
pub fn sharpest_places(frame: &Levels, blur: &Picture, bright: f32) -> Vec<[usize; 2]> {
    let [right, down] = softest(blur).0.map(|share| (2.0 * share).round() as isize);
    let [across, blocks] =
        [frame.size[0] / BLOCK, (frame.size[0] / BLOCK) * (frame.size[1] / BLOCK)];
    let detail = |block: usize| {
        let [left, top] = [block % across * BLOCK, block / across * BLOCK];
        let (mut energy, mut brightest) = (0.0, 0);
        for y in (top + 2..top + BLOCK - 2).step_by(2) {
            let [before, own, after] = [-1, 0, 1].map(|way| {
                let row = frame.row(y.wrapping_add_signed(way * down));
                &row[(left + 2).wrapping_add_signed(way * right)..][..BLOCK - 4]
            });
            for ((before, own), after) in before.iter().zip(own).zip(after) {
                energy += (f32::from(*before) - 2.0 * f32::from(*own) + f32::from(*after)).powi(2);
                brightest = brightest.max(*own);
            }
        }
        (f32::from(brightest) < bright).then_some((energy, [left + BLOCK / 2, top + BLOCK / 2]))
    };
    let mut details: Vec<_> = (0..blocks).into_par_iter().filter_map(detail).collect();
    details.sort_by(|a, b| b.0.total_cmp(&a.0));
    details.into_iter().map(|(_, middle)| middle).collect()
}
