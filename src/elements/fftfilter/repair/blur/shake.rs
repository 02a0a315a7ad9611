//! Estimates a blur of any shape from a picture's strong edges.
//!
//! Two steps take turns. With the blur so far, the picture is restored to a cartoon: flat but for a few sharp steps. Then the
//! blur is fitted that turns the cartoon's strongest edges into the picture. A cartoon is too sharp wherever the blur is still
//! too small, so the blur grows into place. That works only for a sample or two at a time, so the search starts on a picture
//! that is shrunk until any blur is that small, and goes on with ever larger ones.

use std::f32::consts::{SQRT_2, TAU};

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::filter::cpu::{Engine, Transforms};
use super::levels::Levels;
use super::picture::{Picture, Region, quick_length};
use crate::numeric::quantile;

/// Of the pictures that are worked on, and of the blur on those, which bound the time.
const MOST_SIDE: usize = 448;
const MOST_RADIUS: usize = 36;
/// Of the blur on the smallest picture.
const FIRST_RADIUS: f32 = 2.5;
const TURNS_AT_A_SCALE: usize = 6;
/// What a step in the cartoon costs, against the squares that it leaves unexplained, at the first turn and the last. A
/// picture's levels are scaled to this standard deviation.
const STEP_COSTS: [f32; 2] = [8e-3, 6e-4];
const DEVIATION: f32 = 0.22;
/// A cartoon is pulled towards its own steps, ever harder by this factor, and at last with this weight.
const STIFFENING: f32 = 2.5;
const LAST_STIFFNESS: f32 = 10.0;
const FITTING_ROUNDS: usize = 25;
/// The cost of a blur's squared weights, which keeps its fit from being ragged.
const RAGGEDNESS: f32 = 1.0;
/// Weights under this share of a typical one are noise, and so are islands with less than this share of the whole.
const FAINT_SHARE: f32 = 0.15;
const ISLAND_SHARE: f32 = 0.05;
/// A blur's spread in samples, under which it is a lens's own softness.
const LEAST_SPREAD: f32 = 1.4;

/// `radius` is the largest that the blur may have. `None` if the region is sharp.
pub fn estimate(
    engine: &mut Engine,
    frame: &Levels,
    region: Region,
    radius: usize,
) -> Option<Picture> {
    let scales = (radius as f32 / FIRST_RADIUS).log(SQRT_2) as usize + 1;
    let (mut blur, mut blur_shrink) = (Picture { size: [1; 2], values: vec![1.0] }, f32::MAX);
    for scale in 0..scales {
        let shrink = SQRT_2.powi((scales - 1 - scale) as i32);
        if SQRT_2 * blur.radius() as f32 > MOST_RADIUS as f32 {
            break;
        }
        // There is room for it to grow by half.
        let grown = (1.5 * SQRT_2 * blur.radius() as f32) as usize + 3;
        let room = grown.min((radius as f32 / shrink).round() as usize).min(MOST_RADIUS);
        let part = Region::round(region.centre(), (MOST_SIDE as f32 * shrink) as usize, frame.size);
        let part = if part.size[0] * part.size[1] < region.size[0] * region.size[1] {
            part
        } else {
            region
        };
        let picture = standardised(Picture::of_region(frame, part, shrink))?;
        let step_cost = |turn: usize| {
            let progress =
                (scale * TURNS_AT_A_SCALE + turn) as f32 / (scales * TURNS_AT_A_SCALE) as f32;
            STEP_COSTS[0] * (STEP_COSTS[1] / STEP_COSTS[0]).powf(progress)
        };
        let start = blur.rescaled([if scale == 0 { 1.0 } else { SQRT_2.recip() }; 2], [room; 2]);
        blur = centred(&refined(engine, &picture, start, (0..TURNS_AT_A_SCALE).map(step_cost))?);
        blur_shrink = shrink;
        // The two largest pictures take most of the time, which a sharp frame can save.
        if shrink < 2.5 && blur.spread() * shrink < LEAST_SPREAD {
            return None;
        }
    }
    let radii = blur.size.map(|side| ((side / 2) as f32 * blur_shrink).round() as usize);
    Some(blur.rescaled([blur_shrink.recip(); 2], radii))
}

/// `None` for a flat picture.
fn standardised(mut picture: Picture) -> Option<Picture> {
    let mean = |term: &dyn Fn(f64) -> f64| {
        picture.values.iter().map(|value| term((*value).into())).sum::<f64>()
            / picture.values.len() as f64
    };
    let middle = mean(&|value| value);
    let deviation =
        Some(mean(&|value| (value - middle).powi(2)).sqrt() as f32).filter(|own| *own > 0.1)?;
    picture
        .values
        .iter_mut()
        .for_each(|value| *value = (*value - middle as f32) * DEVIATION / deviation);
    Some(picture)
}

/// Takes a turn for each cost. `None` if the picture has no edges.
fn refined(
    engine: &mut Engine,
    picture: &Picture,
    mut blur: Picture,
    step_costs: impl Iterator<Item = f32>,
) -> Option<Picture> {
    let radius = blur.radius();
    let size = picture.size.map(|side| quick_length(side + 2 * radius + 4));
    let mut continued = picture.continued(size);
    for step_cost in step_costs {
        let transforms = engine.transforms(size);
        let (blurred, psf) =
            (continued.spectrum(&transforms), blur.wrapped(size).spectrum(&transforms));
        let (cartoon, sharp) = cartoon(&transforms, &continued, &blurred, &psf, step_cost);

        // What lies beyond the picture is whatever the cartoon says.
        let reblurred = Picture::of_spectrum(&transforms, products(&sharp, &psf));
        for (y, row) in continued.values.chunks_mut(size[0]).enumerate() {
            let seen = if y < picture.size[1] { picture.size[0] } else { 0 };
            row[seen..].copy_from_slice(&reblurred.row(y)[seen..]);
        }

        // The normal equations of `edges * blur = ∇picture`, both as correlations.
        let edges = strongest_edges(&cartoon, picture.size, radius);
        let [mut with_picture, mut power] =
            edges.map(|values| Picture { size, values }.spectrum(&transforms));
        // The response of a difference to the next sample.
        let [across, down] = size.map(|length| -> Vec<_> {
            (0..length).map(|bin| Complex32::cis(TAU * bin as f32 / length as f32) - 1.0).collect()
        });
        let columns = with_picture.chunks_mut(size[1]).zip(power.chunks_mut(size[1]));
        for (((xs, ys), blurred), across) in columns.zip(blurred.chunks(size[1])).zip(across) {
            for (((x, y), blurred), down) in xs.iter_mut().zip(ys).zip(blurred).zip(&down) {
                (*x, *y) = (
                    (x.conj() * across + y.conj() * down) * blurred,
                    (x.norm_sqr() + y.norm_sqr()).into(),
                );
            }
        }
        let with_themselves = Picture::of_spectrum(&transforms, power).unwrapped(2 * radius);
        let with_picture = Picture::of_spectrum(&transforms, with_picture).unwrapped(radius);
        blur = tidied(fitted(engine, blur, &with_themselves, &with_picture))?;
    }
    Some(blur)
}

fn products(first: &[Complex32], second: &[Complex32]) -> Vec<Complex32> {
    first.iter().zip(second).map(|(first, second)| first * second).collect()
}

/// The picture with the fewest steps that blurs to this one (Xu and others' L0 smoothing), and its spectrum.
fn cartoon(
    transforms: &Transforms,
    picture: &Picture,
    blurred: &[Complex32],
    psf: &[Complex32],
    step_cost: f32,
) -> (Picture, Vec<Complex32>) {
    let (mut cartoon, mut stiffness, height) = (picture.clone(), 2.0 * step_cost, picture.size[1]);
    let (mut pull, mut spectrum) = (Picture::zeros(picture.size), blurred.to_vec());
    loop {
        cartoon.pull_of_steps(step_cost / stiffness, &mut pull);
        transforms.forward_real(&pull.values, &mut spectrum);
        let given = blurred.par_chunks(height).zip(psf.par_chunks(height));
        let columns = spectrum.par_chunks_mut(height).zip(given);
        transforms.for_each_column(columns, |_, (pulls, (blurred, psf)), roughness| {
            for ((pull, roughness), (blurred, psf)) in
                pulls.iter_mut().zip(roughness).zip(blurred.iter().zip(psf))
            {
                *pull = (psf.conj() * blurred + *pull * stiffness)
                    / (psf.norm_sqr() + stiffness * roughness);
            }
        });
        stiffness *= STIFFENING;
        if stiffness > LAST_STIFFNESS {
            return (Picture::of_spectrum(transforms, spectrum.clone()), spectrum);
        }
        transforms.inverse_real(&mut spectrum, &mut cartoon.values);
    }
}

/// The gradients, of which only enough are kept to fit a blur of that radius, and none near the end of what is `seen`.
fn strongest_edges(cartoon: &Picture, seen: [usize; 2], radius: usize) -> [Vec<f32>; 2] {
    let (margin, width) = (radius / 2 + 1, cartoon.size[0]);
    let gradients = |y: usize| {
        let (own, below) =
            (&cartoon.row(y)[margin..=seen[0] - margin], &cartoon.row(y + 1)[margin..]);
        own.windows(2).zip(below).map(|(own, below)| [own[1] - own[0], below - own[0]])
    };
    let (rows, energy) = (margin..seen[1] - margin, |[x, y]: [f32; 2]| x * x + y * y);
    let (area, side) = ((seen[0] * seen[1]) as f32, (2 * radius + 1) as f32);
    let wanted = (side * (4.2 * side + 0.36 * area.sqrt())).min(area / 13.0);
    let share = wanted / (rows.len() * (seen[0] - 2 * margin)) as f32;
    let least = quantile(rows.clone().flat_map(gradients).step_by(7).map(energy), 1.0 - share);
    let mut edges = [0; 2].map(|_| vec![0.0; cartoon.values.len()]);
    for y in rows {
        for (index, own) in
            (y * width + margin..).zip(gradients(y)).filter(|(_, own)| energy(*own) > least)
        {
            [edges[0][index], edges[1][index]] = own;
        }
    }
    edges
}

/// Some way from `start` towards the weights, none negative, that solve `matrix * blur = wanted` (Beck and Teboulle's FISTA).
fn fitted(engine: &mut Engine, start: Picture, matrix: &Picture, wanted: &Picture) -> Picture {
    let size = [quick_length(matrix.size[0]); 2];
    let transforms = engine.transforms(size);
    let mut gains = matrix.wrapped(size).spectrum(&transforms);
    gains.iter_mut().for_each(|gain| *gain = (gain.re.max(0.0) + RAGGEDNESS).into());
    let pace = gains.iter().map(|gain| gain.re).fold(0.0, f32::max).recip();
    let (mut blur, mut ahead) = (start.clone(), start);
    for round in 0..FITTING_ROUNDS {
        let spectrum = products(&ahead.wrapped(size).spectrum(&transforms), &gains);
        let got = Picture::of_spectrum(&transforms, spectrum).unwrapped(blur.radius());
        let (momentum, errors) =
            (round as f32 / (round + 3) as f32, got.values.iter().zip(&wanted.values));
        for ((weight, ahead), (got, wanted)) in
            blur.values.iter_mut().zip(&mut ahead.values).zip(errors)
        {
            let new = (*ahead - pace * (got - wanted)).max(0.0);
            (*ahead, *weight) = (new + momentum * (new - *weight), new);
        }
    }
    blur
}

/// Without its noise. `None` if nothing is left.
fn tidied(blur: Picture) -> Option<Picture> {
    let mut left = blur.normalised();
    let faint = FAINT_SHARE * left.values.iter().map(|weight| weight * weight).sum::<f32>();
    left.values.iter_mut().filter(|weight| **weight < faint).for_each(|weight| *weight = 0.0);
    let (mut left, mut islands) = (left.normalised(), Vec::new());
    let (mut tidy, side) = (Picture::zeros(left.size), left.size[0]);
    for first in 0..left.values.len() {
        let (mut island, mut waiting) = (Vec::new(), vec![first]);
        while let Some(index) = waiting.pop() {
            if left.values[index] > 0.0 {
                island.push((index, std::mem::take(&mut left.values[index])));
                let near = |at: usize| at.saturating_sub(1)..side.min(at + 2);
                waiting.extend(
                    near(index / side).flat_map(|y| near(index % side).map(move |x| y * side + x)),
                );
            }
        }
        islands.extend(
            (!island.is_empty()).then(|| (island.iter().map(|tap| tap.1).sum::<f32>(), island)),
        );
    }
    let least = islands.iter().map(|(sum, _)| *sum).reduce(f32::max)?.min(ISLAND_SHARE);
    for (index, weight) in
        islands.into_iter().filter(|(sum, _)| *sum >= least).flat_map(|(_, taps)| taps)
    {
        tidy.values[index] = weight;
    }
    Some(tidy.normalised())
}

/// In the least picture that has its centroid in the middle, so that undoing it does not move the frame.
fn centred(blur: &Picture) -> Picture {
    let middle = blur.centroid().map(|offset| offset.round() as isize);
    let radii = [0, 1].map(|axis| {
        blur.taps().map(|(offset, _)| offset[axis].abs_diff(middle[axis])).max().unwrap_or(0)
    });
    let mut centred = Picture::zeros(radii.map(|radius| 2 * radius + 1));
    for (offset, weight) in blur.taps() {
        let [x, y] =
            [0, 1].map(|axis| radii[axis].wrapping_add_signed(offset[axis] - middle[axis]));
        centred.values[y * centred.size[0] + x] = weight;
    }
    centred
}
