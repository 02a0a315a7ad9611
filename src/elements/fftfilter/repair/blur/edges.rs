//! Looks for what is too sharp for a blur.
//!
//! The moon, a ball or a door has the spectrum of a point that was defocused or moved, and undoing that blur does
//! gather it into a point. But a blur spreads each edge over its whole size, which limits how steep the picture can be.
//! A few highlights beyond white may break that limit. If the edges that break it are what the picture is made of, there is no
//! such blur.

use std::f32::consts::PI;

use super::picture::Picture;

const DIRECTIONS: usize = 60;
/// The sharp picture is taken to span at most this many times the blurred one's levels.
const LOST_CONTRAST: f32 = 2.5;
/// Standard deviations of a slope's noise that are taken off it.
const DEVIATIONS: f32 = 3.0;
/// Of the slopes' energy, that may lie beyond the limit.
const MOST_SHARE: f32 = 0.3;

/// The direction in which a blur softens an edge most, and the slope that a step of 1 keeps there.
pub fn softest(blur: &Picture) -> ([f32; 2], f32) {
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
