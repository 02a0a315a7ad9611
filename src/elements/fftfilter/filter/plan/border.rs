//! What a filter sees beyond a frame's edges, where a mirror image will not do.
//!
//! A mirror breaks a periodic pattern, and the break gets past its notches. So for `autonotch` the border
//! repeats the last stretch of the picture, chosen to hold nearly whole cycles of every wave.
//!
//! Deconvolution amplifies whatever the blur cannot have produced, such as a mirrored edge, into echoes across the
//! picture. So the frame gets a border that could have come from the same blur:
//!
//! - A point outside takes the level of the nearest point on the edge, with distance counted in
//!   lengths of the blur. So streaks carry on in their own direction.
//! - Detail that entered the blur over its last length inside the frame will leave it over the first
//!   length outside. So there the point gets the opposite of the picture's departure from a straight
//!   line, one length further in.
//!
//! kernels/fftfilter/border.cu does the same arithmetic in the same order.

use std::f64::consts::TAU;

use super::Psf;
use crate::kernels::fftfilter::Spread;
use crate::layout::Group;
use crate::numeric::lerp;

/// The share of the departure that is sent back out. Some of it came from detail further inside.
const ECHO: f32 = 0.7;
/// In square samples. It gives a line some width, so that every direction has a length.
const LEAST_VARIANCE: f64 = 0.3;

/// In samples. A longer period fits the waves better, but brings in less similar scenery.
const LONGEST_PERIOD: usize = 160;
/// The share of the pattern's power that a period may leave for each sample that it is shorter.
const COST_OF_LENGTH: f64 = 2e-4;
const STRONGEST_WAVES: usize = 16;

/// One sine of a pattern.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wave {
    /// In cycles per luma pixel.
    pub frequency: [f64; 2],
    pub amplitude: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Border {
    /// Samples added on each side, which is as far as the filter reaches.
    pub size: [usize; 2],
    pub fill: Fill,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    /// With these periods across and down, neither longer than the picture.
    Repeat([usize; 2]),
    /// A step of `(dx, dy)` is `√(xx dx² + xy dx dy + yy dy²)` lengths of the blur. The shortest way to
    /// cross a row moves `x_for_y` across, and to cross a column `y_for_x` down.
    Blur(Spread),
}

impl Border {
    pub fn repeating(waves: &[Wave], group: &Group, size: [usize; 2]) -> Self {
        let mut waves = waves.to_vec();
        waves.sort_by(|a, b| b.amplitude.total_cmp(&a.amplitude));
        waves.truncate(STRONGEST_WAVES);
        let power = |wave: &Wave| f64::from(wave.amplitude).powi(2);
        let total: f64 = waves.iter().map(power).sum();
        let period = |axis: usize| {
            let cost = |period: usize| {
                let turn = TAU * (period * group.step[axis]) as f64;
                let left = |wave: &Wave| power(wave) * (1.0 - (turn * wave.frequency[axis]).cos());
                waves.iter().map(left).sum::<f64>() / total + COST_OF_LENGTH * period as f64
            };
            let longest = ([group.width, group.height][axis] / 2).min(LONGEST_PERIOD);
            let costs = (1..=longest).map(|period| (period, cost(period)));
            costs.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(1, |(period, _)| period)
        };
        Self { size, fill: Fill::Repeat([0, 1].map(period)) }
    }

    pub fn blurred(psf: &Psf, step: [usize; 2], size: [usize; 2]) -> Self {
        let ([xx, xy, yy], [across, down]) = (psf.moments, step.map(|step| step as f64));
        let (xx, xy, yy) = (
            xx / (across * across) + LEAST_VARIANCE,
            xy / (across * down),
            yy / (down * down) + LEAST_VARIANCE,
        );
        // A line's length is √12 standard deviations.
        let scale = 1.0 / (12.0 * (xx * yy - xy * xy));
        let spread = Spread {
            x_for_y: (xy / yy) as f32,
            y_for_x: (xy / xx) as f32,
            xx: (yy * scale) as f32,
            xy: (-2.0 * xy * scale) as f32,
            yy: (xx * scale) as f32,
            echo: ECHO,
        };
        Self { size, fill: Fill::Blur(spread) }
    }

    /// The level at `(x, y)`, outside a picture of `size` whose samples `level` gives.
    pub fn continued(
        &self,
        [width, height]: [usize; 2],
        level: impl Fn(usize, usize) -> f32,
        x: f32,
        y: f32,
    ) -> f32 {
        let spread = match &self.fill {
            Fill::Repeat([across, down]) => {
                return level(
                    repeated(x as isize, width, *across),
                    repeated(y as isize, height, *down),
                );
            }
            Fill::Blur(spread) => spread,
        };
        let within = |position: f32, length: usize| position.max(0.0).min((length - 1) as f32);
        let squared_distance =
            |dx: f32, dy: f32| dx * (spread.xx * dx + spread.xy * dy) + spread.yy * dy * dy;
        let sample = |x: f32, y: f32| {
            let (x, y) = (within(x, width), within(y, height));
            let (left, top) = (x as u32 as usize, y as u32 as usize);
            let (across, down) = (x - left as f32, y - top as f32);
            // Points on the edge, which are most of those asked for, need only one or two samples.
            let row = |y: usize| {
                if across == 0.0 {
                    level(left, y)
                } else {
                    lerp(level(left, y), level(left + 1, y), across)
                }
            };
            if down == 0.0 { row(top) } else { lerp(row(top), row(top + 1), down) }
        };

        let (row, column) = (within(y, height), within(x, width));
        let on_row = within((row - y) * spread.x_for_y + x, width);
        let on_column = within((column - x) * spread.y_for_x + y, height);
        let (to_row, to_column) =
            (squared_distance(on_row - x, row - y), squared_distance(column - x, on_column - y));
        let (edge_x, edge_y) = if to_row < to_column { (on_row, row) } else { (column, on_column) };
        let (edge, distance) = (sample(edge_x, edge_y), to_row.min(to_column).sqrt());
        if !(distance > 0.0 && distance < 1.0) {
            return edge;
        }
        let inside = |lengths: f32| {
            let scale = lengths / distance;
            sample((edge_x - x) * scale + edge_x, (edge_y - y) * scale + edge_y)
        };
        spread.echo * (lerp(inside(1.0), edge, distance) - inside(1.0 - distance)) + edge
    }
}

/// The nearest position inside that is a whole number of periods away.
fn repeated(position: isize, length: usize, period: usize) -> usize {
    match usize::try_from(position) {
        Ok(inside) if inside < length => inside,
        Ok(after) => length - period + (after - length) % period,
        Err(_) => position.rem_euclid(period as isize) as usize,
    }
}
