//! Gathers what `autonotch` judges a frame by, as kernels/fftfilter/peaks.cu does.

use rayon::prelude::*;

use super::filter::cpu::{Engine, Reader, Transforms, add_levels, power_of};
use super::peaks::may_hold_a_seed;
use super::plan::Analysis;
use super::search::{Findings, LEAST_PROMINENCE, Search};
use super::steps;
use crate::kernels::fftfilter::{Candidate, MOST_SPOTS, RING_PAIRS, RINGS, Rings, SPOT_GRID, Spot};
use crate::layout::HostInput;
use crate::numeric::signed_bin;

/// It skips what only a seed at that `sensitivity` would need.
pub fn search(
    search: &Search,
    sensitivity: f64,
    engine: &mut Engine,
    input: &HostInput,
) -> Findings {
    let (layout, mut findings) = (&search.layout, Findings::default());
    if let Some(rows) = &search.rows {
        [findings.steps, findings.ratios] =
            [false, true].map(|as_ratios| steps::on_cpu(layout, rows, as_ratios, input));
    }
    let components = || {
        search.analyses.iter().flat_map(|part @ (Analysis { group, .. }, _)| {
            group
                .components
                .clone()
                .map(move |index| (part, index, Reader::new(layout, group, index, input)))
        })
    };
    for (part, component, reader) in components() {
        let ffts = engine.transforms(part.0.size);
        findings.candidates.extend(candidates(
            &ffts,
            part,
            &reader,
            component,
            search.least_power(),
        ));
    }
    if may_hold_a_seed(search, &findings.candidates, sensitivity) {
        findings.spots = vec![Spot { level: 0.0, roughness: 0.0 }; MOST_SPOTS];
        for ((analysis, _), component, reader) in components() {
            let spots = SPOT_GRID * SPOT_GRID;
            take_spots(&reader, &mut findings.spots[component * spots..][..spots]);
            let own: Vec<_> = findings
                .candidates
                .iter_mut()
                .filter(|found| found.component == component as u32)
                .collect();
            if !own.is_empty() {
                add_contrast(&engine.transforms(analysis.size), analysis, &reader, own);
            }
        }
    }
    findings
}

/// The Laplacian and the roughness of `level` among its neighbours.
fn texture(level: f32, neighbours: [f32; 4]) -> (f32, f32) {
    let [a, b, c, d] = neighbours.map(|neighbour| neighbour - level);
    (a + b + c + d, (a * a + b * b + c * c + d * d + 2.0).sqrt())
}

/// Their contrast is left at 0.
fn candidates(
    transforms: &Transforms,
    (analysis, rings): &(Analysis, Rings),
    reader: &Reader,
    component: usize,
    least_power: f32,
) -> Vec<Candidate> {
    let levels = power_of(transforms, analysis, |y, line| add_levels(analysis, reader, y, line));
    let [width, height] = analysis.size.map(|length| length as i32);
    let least_ratio = LEAST_PROMINENCE.powi(2);
    let test = |x: i32, y: i32| {
        let at = |dx: i32, dy: i32| {
            let column = (x + dx) & (width - 1);
            let sign = if 2 * column > width { -1 } else { 1 };
            levels.values[(((sign * column) & (width - 1)) * height
                + ((sign * (y + dy)) & (height - 1))) as usize]
        };
        let power =
            Some(levels.values[(x * height + y) as usize]).filter(|power| *power >= least_power)?;
        let [left, right, above, below] = [at(-1, 0), at(1, 0), at(0, -1), at(0, 1)];
        if power < left.max(right).max(above).max(below) || (x, y) == (0, 0) {
            return None;
        }

        let (fx, fy) = (
            x as f32 / width as f32,
            signed_bin(y as usize, height as usize) as f32 / height as f32,
        );
        let half_way = (fx * fx + fy * fy).sqrt() / 2.0;
        let read_ring = |ring: usize| {
            let radius = rings.radii[ring].min(half_way);
            let (across, down) = (radius.max(rings.least_x[ring]), radius.max(rings.least_y[ring]));
            let (u, v) = (fx / across, fy / down);
            let scale = 1.0 / (u * u + v * v).sqrt();
            rings.cosines.iter().zip(&rings.sines).map(move |(cosine, sine)| {
                let dx = ((u * cosine - v * sine) * (scale * across * width as f32))
                    .round_ties_even() as i32;
                let dy = ((v * cosine + u * sine) * (scale * down * height as f32))
                    .round_ties_even() as i32;
                at(dx, dy).min(at(-dx, -dy))
            })
        };
        if read_ring(RINGS / 2)
            .filter(|pair| least_ratio * pair > power)
            .nth(RING_PAIRS / 4 - 1)
            .is_some()
        {
            return None;
        }

        let (mut surroundings, mut inner) = (power, power);
        let skirt = std::array::from_fn(|ring| {
            let pairs: Vec<_> = read_ring(ring).collect();
            let highest = pairs.iter().copied().fold(0.0, f32::max);
            (surroundings, inner) = (surroundings.min(inner.max(highest)), highest);
            pairs[2..RING_PAIRS - 1].iter().sum::<f32>() / (RING_PAIRS - 3) as f32
        });
        let (component, contrast) = (component as u32, 0.0);
        (power >= least_ratio * surroundings).then_some(Candidate {
            component,
            x,
            y,
            power,
            left,
            right,
            above,
            below,
            contrast,
            surroundings,
            skirt,
        })
    };
    (0..=width / 2)
        .into_par_iter()
        .flat_map_iter(|x| (0..height).filter_map(move |y| test(x, y)))
        .collect()
}

fn add_contrast(
    transforms: &Transforms,
    analysis: &Analysis,
    reader: &Reader,
    candidates: Vec<&mut Candidate>,
) {
    let contrast = power_of(transforms, analysis, |y, line| {
        let last = line.len() - 1;
        let [above, own, below] = [y.saturating_sub(1), y, (y + 1).min(analysis.extent[1] - 1)]
            .map(|y| {
                let mut levels = vec![0.0; line.len()];
                add_levels(analysis, reader, y, &mut levels);
                levels
            });
        for (x, value) in line.iter_mut().enumerate() {
            let (laplacian, roughness) = texture(
                own[x],
                [own[x.saturating_sub(1)], own[(x + 1).min(last)], above[x], below[x]],
            );
            *value = laplacian / roughness;
        }
    });
    for candidate in candidates {
        candidate.contrast = contrast.column(candidate.x as usize)[candidate.y as usize];
    }
}

fn take_spots(reader: &Reader, spots: &mut [Spot]) {
    let (width, height) = (reader.geometry.width, reader.geometry.height);
    for (index, spot) in spots.iter_mut().enumerate() {
        let x = (64 * (index % SPOT_GRID) + index * 37 % 61) * width / (64 * SPOT_GRID);
        let y = (64 * (index / SPOT_GRID) + index * 23 % 59) * height / (64 * SPOT_GRID);
        let at = |[dx, dy]: [isize; 2]| reader.clamped(x as isize + dx, y as isize + dy);
        let level = at([0, 0]);
        *spot =
            Spot { level, roughness: texture(level, [[-1, 0], [1, 0], [0, -1], [0, 1]].map(at)).1 };
    }
}
