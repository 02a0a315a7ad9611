//! Undoes a blur by iteration, as the kernels of kernels/fftfilter/deblur.h do. plan/deblur.rs explains the method.

mod cells;
mod edges;

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use self::cells::Cells;
use super::plan::{Deblurring, Part, PassBand, Response, Span, Table};
use super::real::continue_round;
use super::samples::{Reader, Writer};
use super::{Engine, ResponseTable, Transforms, gate};
use crate::kernels::fftfilter::{MOST_PASSES, QUAD, Round};
use crate::layout::{HostInput, HostOutput, VideoLayout};
use crate::numeric::lerp;

/// What deblurring keeps from frame to frame.
#[derive(Default)]
pub struct Deblurrer {
    psfs: [ResponseTable; MOST_PASSES],
    components: Vec<Planes>,
    spectra: [Vec<Complex32>; 2],
}

/// One component of a tile, row by row.
#[derive(Default)]
struct Planes {
    input: Vec<f32>,
    sharp: Vec<f32>,
    target: Vec<f32>,
    /// The reblurred plane after a solve, and the pull before one.
    shared: Vec<f32>,
}

/// Four planes, the PSF's transform, and two spectra with the rows on their way there.
pub fn bytes_to_deblur(deblurring: &Deblurring) -> usize {
    deblurring.parts.iter().map(|part| super::bytes_for_table(&part.grid())).sum::<usize>()
        + 7 * deblurring.most_points() * size_of::<f32>()
}

pub fn deblur(
    engine: &mut Engine,
    layout: &VideoLayout,
    deblurring: &Deblurring,
    input: &HostInput,
    output: &mut HostOutput,
) {
    let Engine { planner, workspaces, deblurrer: Deblurrer { psfs, components, spectra }, .. } =
        engine;
    let band = PassBand::Convolve(deblurring.psf.clone());
    let response = Response::new(band, 1.0, 0.0);
    let mut cells = Cells::new(deblurring.cells);
    for (index, part, spans) in deblurring.steps() {
        let (group, seen) = (&part.group, spans.map(|span| span.seen.len()));
        let transforms = Transforms::new(planner, part.size, workspaces);
        let psf = psfs[index].get(&response, &part.grid());
        spectra.iter_mut().for_each(|half| half.resize(transforms.half_points(), Complex32::ZERO));
        components.resize_with(components.len().max(group.components.len()), Planes::default);
        let components = &mut components[..group.components.len()];
        for (planes, component) in components.iter_mut().zip(group.components.clone()) {
            planes.begin(part, spans, &Reader::new(layout, group, component, input));
        }

        for (number, round) in part.rounds.iter().enumerate() {
            if number > 0 {
                components.iter_mut().for_each(|planes| planes.pursue(part, seen, &cells));
                edges::pull(components, part.size, *round);
            }
            for planes in components.iter_mut() {
                planes.solve(&transforms, psf, *round, spectra);
            }
            if part.has_own_cells {
                if number == 0 {
                    cells.measure(part, seen, components);
                }
                cells.raise_to_floors(part, components);
            }
        }

        for (planes, component) in components.iter().zip(group.components.clone()) {
            planes.finish(part, spans, &cells, Writer::new(layout, group, component, output, 0.0));
        }
    }

    let Some(gate) = &deblurring.gate else { return };
    let openness = gate::openness(layout, gate, input);
    for Part { group, .. } in &deblurring.parts {
        for component in group.components.clone() {
            let writer = Writer::new(layout, group, component, output, 0.0);
            gate::apply(
                gate,
                &openness,
                group,
                1.0,
                &Reader::new(layout, group, component, input),
                writer,
            );
        }
    }
}

impl Planes {
    fn begin(&mut self, part: &Part, [across, down]: [&Span; 2], input: &Reader) {
        let [width, height] = part.size;
        for plane in [&mut self.input, &mut self.sharp, &mut self.shared] {
            plane.resize(width * height, 0.0);
        }
        self.input.par_chunks_mut(width).zip(down.seen.clone()).for_each(|(row, y)| {
            let levels = across.seen.clone().map(input.row(y));
            row.iter_mut().zip(levels).for_each(|(to, level)| *to = level);
        });
        continue_round(&mut self.input, width, [across.seen.len(), down.seen.len()]);
        self.target.clone_from(&self.input);
        self.shared.fill(0.0);
    }

    fn solve(
        &mut self,
        transforms: &Transforms,
        psf: &Table,
        round: Round,
        [first, second]: &mut [Vec<Complex32>; 2],
    ) {
        transforms.forward_real(&self.shared, first);
        transforms.forward_real(&self.target, second);
        let columns = first.par_chunks_mut(psf.height).zip(second.par_chunks_mut(psf.height));
        transforms.for_each_column(columns, |x, (pulls, targets), roughness| {
            for (((pull, target), psf), roughness) in
                pulls.iter_mut().zip(targets).zip(psf.entries(x)).zip(roughness)
            {
                let weight = round.weight * (1.0 - round.relief * psf.norm_sqr().min(1.0));
                let sharp = (psf.conj() * *target + *pull) / (psf.norm_sqr() + weight * roughness);
                (*pull, *target) = (sharp, sharp * psf);
            }
        });
        transforms.inverse_real(first, &mut self.sharp);
        transforms.inverse_real(second, &mut self.shared);
    }

    /// Makes the next target.
    fn pursue(&mut self, part: &Part, seen: [usize; 2], cells: &Cells) {
        let (width, relaxation) = (part.size[0], part.relaxation());
        let rows = self.input.par_chunks(width).zip(self.shared.par_chunks(width));
        let rows = self.target.par_chunks_mut(width).zip(rows).enumerate();
        rows.with_min_len(16).for_each(|(y, (targets, (levels, reblurred)))| {
            for ((target, level), reblurred) in targets.iter_mut().zip(levels).zip(reblurred) {
                let pursued = relaxation * (*target + level) + (1.0 - 2.0 * relaxation) * reblurred;
                *target =
                    if *level < part.limits.clipped_from { pursued } else { level.max(*reblurred) };
            }
            let unseen = if y < seen[1] { seen[0] } else { 0 };
            targets[unseen..].copy_from_slice(&reblurred[unseen..]);
            for x in (0..unseen).step_by(QUAD).filter(|x| cells.at(part, *x, y).is_held > 0.0) {
                targets[x..x + QUAD].copy_from_slice(&reblurred[x..x + QUAD]);
            }
        });
    }

    fn finish(&self, part: &Part, [across, down]: [&Span; 2], cells: &Cells, output: Writer) {
        let Writer { data, geometry, .. } = output;
        let rows = data.par_chunks_mut(geometry.stride).enumerate();
        rows.skip(down.kept.start).take(down.kept.len()).for_each(|(y, row)| {
            let y = y - down.seen.start;
            let (first, mut held) = (y * part.size[0], [0.0; 2]);
            let level = |sample: usize| {
                let (x, is_first) = (sample - across.seen.start, sample == across.kept.start);
                if x % QUAD == 0 || is_first {
                    held =
                        [0, QUAD - 1].map(|end| cells.held_share(part, x / QUAD * QUAD + end, y));
                }
                let share = lerp(held[0], held[1], (x % QUAD) as f32 / (QUAD - 1) as f32);
                lerp(
                    self.sharp[first + x].clamp(0.0, geometry.maximum),
                    self.input[first + x],
                    share,
                )
            };
            let row = &mut row[across.kept.start * geometry.pixel_bytes..];
            geometry.store(row, across.kept.clone().map(level));
        });
    }
}
