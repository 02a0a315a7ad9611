//! Finds the straight motion or the defocus that explains a frame's spectrum best.
//!
//! Seen from any direction, a motion is a shorter line and a disk is the same disk. So each direction is
//! fitted once with every line and every disk (fit.rs), and a blur's misfit is then a sum from that table.
//!
//! The best one must also beat a sharp picture clearly, and beat blurs that are as soft but have no ripple.

use std::f32::consts::PI;

use rayon::prelude::*;

use super::filter::cpu::{Engine, power_of};
use super::fit::{DIRECTIONS, Polar, Shape, angle};
use super::levels::Levels;
use super::plan::{Analysis, Psf, Table};

/// By how much a blur's misfit must be below that of a sharp picture, and of a soft one. A Gaussian can
/// also mimic a scene with little fine detail, so a lead over it counts double.
const LEAD_OVER_SHARP: f32 = 0.2;
const LEAD_OVER_SOFT: f32 = 0.03;
/// A photograph's is about 0.8. A drawing's spectrum has zeros of its own, and fits nothing.
const MOST_MISFIT: f32 = 2.5;

/// Sizes in samples, each close enough to the last for its fit to start from that one's.
struct Sizes {
    count: usize,
    size: fn(f32) -> f32,
}

const LINES: Sizes = Sizes { count: 80, size: |index| 20.0 * (index / 36.0).sinh() };
const DISKS: Sizes = Sizes { count: 64, size: |index| 3.5 * (index / 25.0).exp() };
const GAUSSIANS: Sizes = Sizes { count: 24, size: |index| 0.7 * (index / 8.0).sinh() };
const SMOOTHED_DISKS: Sizes = Sizes { count: 22, size: |index| 3.5 * (index / 8.3).exp() };
/// The first Gaussians, up to a sigma of 0.7, are as sharp as lenses are.
const SHARP_GAUSSIANS: usize = 8;
/// Anything smaller is too like a lens's own softness.
const LEAST_SIZE: f32 = 4.5;
/// The second fit leaves anything smaller to the first.
const LEAST_ZOOMED_SIZE: f32 = 10.0;

/// Where `length` lies among `LINES`.
fn line_index(length: f32) -> f32 {
    36.0 * (length / 20.0).asinh()
}

/// As the properties state it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Straight {
    pub size: f64,
    /// In degrees, for a motion.
    pub angle: Option<f64>,
}

impl Straight {
    pub fn psf(self) -> Option<Psf> {
        self.angle.map_or_else(|| Psf::disk(self.size), |angle| Psf::motion(self.size, angle))
    }
}

/// The analysed part lies at `corner` of `frame`.
pub fn find(
    engine: &mut Engine,
    analysis: &Analysis,
    frame: &Levels,
    corner: [usize; 2],
) -> Option<Straight> {
    let components = analysis.group.components.len() as f32;
    let power = power_of(&engine.transforms(analysis.size), analysis, |y, line| {
        for (sum, value) in line.iter_mut().zip(&frame.row(corner[1] + y)[corner[0]..]) {
            *sum = components * (f32::from(*value) / frame.scale - analysis.black());
        }
    });
    // A blur that is too large for the first fit has its ripple in the lower half of the frequencies.
    [1, 2].into_iter().find_map(|zoom| fit(analysis, &power, zoom))
}

/// As if the samples lay `zoom` times as far apart.
fn fit(analysis: &Analysis, power: &Table, zoom: usize) -> Option<Straight> {
    let spacing = zoom * analysis.group.step[0].max(analysis.group.step[1]);
    let extent = analysis.extent[0].min(analysis.extent[1]) / zoom;
    let polar = Polar::new(analysis, power, spacing, extent);

    // By direction, then size.
    let misfits = |sizes: Sizes, shape: fn(f32) -> Shape| -> Vec<Vec<f32>> {
        let response = |index: usize| shape((sizes.size)(index as f32)).response(extent);
        let responses: Vec<_> = (0..sizes.count).into_par_iter().map(response).collect();
        let fit = |direction: usize| {
            let mut scene = None;
            responses.iter().map(|response| polar.fit(direction, response, &mut scene)).collect()
        };
        (0..DIRECTIONS).into_par_iter().map(fit).collect()
    };
    let means = |sizes: Sizes, shape: fn(f32) -> Shape| -> Vec<f32> {
        let misfits = misfits(sizes, shape);
        let mean =
            |size: usize| misfits.iter().map(|line| line[size]).sum::<f32>() / DIRECTIONS as f32;
        (0..misfits[0].len()).map(mean).collect()
    };
    let gaussians = means(GAUSSIANS, Shape::Gaussian);
    let sharp = lowest(&gaussians[..SHARP_GAUSSIANS]).1;
    let smoothed = lowest(&means(SMOOTHED_DISKS, Shape::SmoothedDisk)).1;
    let soft = (lowest(&gaussians).1 + LEAD_OVER_SOFT / 2.0).min(smoothed);

    let (motion_index, motion_angle, motion) = best_motion(&misfits(LINES, Shape::Line));
    let (disk_index, disk) = lowest(&means(DISKS, Shape::Disk));
    let (sizes, index) = if motion < disk { (LINES, motion_index) } else { (DISKS, disk_index) };
    let size = (sizes.size)(index);
    let misfit = |direction: usize| {
        let seen = Shape::Line(size * (angle(direction) - motion_angle).cos().abs());
        let shape = if motion < disk { seen } else { Shape::Disk(size) };
        polar.fit(direction, &shape.response(extent), &mut None)
    };
    let misfit = (0..DIRECTIONS).map(misfit).sum::<f32>() / DIRECTIONS as f32;

    // The largest size may stand for any beyond it, and a picture must be several blurs wide.
    let is_in_range = size >= if zoom == 1 { LEAST_SIZE } else { LEAST_ZOOMED_SIZE }
        && index < (sizes.count - 1) as f32
        && 3.0 * size < extent as f32;
    let convinces = misfit < (sharp - LEAD_OVER_SHARP).min(soft - LEAD_OVER_SOFT).min(MOST_MISFIT);
    let to_tenths = |value: f32| f64::from((10.0 * value).round()) / 10.0;
    (is_in_range && convinces).then(|| Straight {
        size: to_tenths(size * spacing as f32),
        angle: (motion < disk).then(|| to_tenths(motion_angle.to_degrees())),
    })
}

/// Where between its neighbours the lowest of three values lies, by a parabola.
fn vertex([before, least, after]: [f32; 3]) -> f32 {
    (before - after) / (2.0 * (before + after - 2.0 * least).max(1e-9))
}

/// Its index, with a fraction, and its value.
fn lowest(values: &[f32]) -> (f32, f32) {
    let index = (0..values.len()).min_by(|a, b| values[*a].total_cmp(&values[*b])).unwrap_or(0);
    let is_inside = (1..values.len() - 1).contains(&index);
    let fraction =
        if is_inside { vertex([values[index - 1], values[index], values[index + 1]]) } else { 0.0 };
    (index as f32 + fraction, values[index])
}

/// Its index among `LINES`, its angle and its misfit, from the misfits by direction and foreshortened length.
fn best_motion(lines: &[Vec<f32>]) -> (f32, f32, f32) {
    let at_each_angle = |size: usize| -> Vec<f32> {
        let length = (LINES.size)(size as f32);
        let seen: [f32; DIRECTIONS] =
            std::array::from_fn(|turn| line_index(length * angle(turn).cos().abs()));
        let misfit = |own: usize| {
            let in_direction = |(index, misfits): (&f32, &Vec<f32>)| {
                let below = (*index as usize).min(LINES.count - 2);
                misfits[below] + (misfits[below + 1] - misfits[below]) * (index - below as f32)
            };
            seen.iter().zip(lines[own..].iter().chain(lines)).map(in_direction).sum::<f32>()
                / DIRECTIONS as f32
        };
        (0..DIRECTIONS).map(misfit).collect()
    };
    let misfits: Vec<_> = (0..LINES.count).into_par_iter().map(at_each_angle).collect();
    let (index, misfit) =
        lowest(&misfits.iter().map(|angles| lowest(angles).1).collect::<Vec<_>>());
    let angles = &misfits[index.round() as usize];
    let nearest = lowest(angles).0.round() as usize;
    let fraction = vertex([DIRECTIONS - 1, 0, 1].map(|turn| angles[(nearest + turn) % DIRECTIONS]));
    (index, (angle(nearest) + fraction * angle(1)).rem_euclid(PI), misfit)
}
