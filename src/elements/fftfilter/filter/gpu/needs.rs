//! Which kernels each kind of work launches, so that they can be compiled side by side beforehand.

use super::plan::{Analysis, Drawing, Method, PassBand, Plan, Subject};
use crate::kernels::KernelId;
use crate::kernels::fftfilter::*;

pub fn of_plan(plan: &Plan) -> Vec<KernelId> {
    let mut all = Vec::new();
    for pass in &plan.passes {
        match &pass.method {
            Method::Direct(_) => all.push(convolve_directly(plan.direct_radius()).id),
            Method::Tiles(tiling) if tiling.is_small() => all.push(filter_small_tiles().id),
            Method::Tiles(tiling) => all.extend(of_tiles(tiling.size())),
            Method::BorderedTiles { tiling, .. } => {
                all.extend(of_tiles(tiling.size()).into_iter().chain([add_border().id]))
            }
            Method::Cosine(_) => {
                let is_real = plan.response.band.is_real();
                let columns = if is_real { filter_pair_by_real } else { filter_pair_by_complex };
                let (width, height) = (pass.group.width, pass.group.height);
                all.extend([
                    transform_two_rows(width).id,
                    columns(height).id,
                    invert_row(width).id,
                ]);
            }
            Method::Chirps(chirps) => {
                all.extend(
                    [chirp_rows, restore_rows].map(|rows| rows(chirps.across.fft_length).id),
                );
                all.extend(
                    [chirp_columns, respond_columns]
                        .map(|columns| columns(chirps.down.fft_length).id),
                );
            }
        }
        all.extend(
            pass.grid().into_iter().flat_map(|grid| of_response(&plan.response.band, &grid.period)),
        );
        all.extend((pass.bias.sum_weight != 0.0).then(|| sum_samples().id));
    }
    all
}

pub fn of_drawing(drawing: &Drawing) -> Vec<KernelId> {
    let table = match &drawing.subject {
        Subject::Spectrum(analysis) => of_analysis(analysis).into(),
        Subject::Response(response, grid) => of_response(&response.band, &grid.period),
    };
    [table, vec![paint_table().id]].concat()
}

pub fn of_analysis(analysis: &Analysis) -> [KernelId; 2] {
    [analyse_rows(analysis.size[0]).id, analyse_columns(analysis.size[1]).id]
}

/// For whatever notches are found, which may call for tiles of any size.
pub fn of_found_notches() -> impl Iterator<Item = KernelId> {
    of_any_bordered_tiles().chain([fill_response().id])
}

/// The same for a blur.
pub fn of_found_blur() -> impl Iterator<Item = KernelId> {
    let gate = [find_detail().id, apply_gate().id];
    of_any_bordered_tiles().chain(of_psf(TILE_LENGTHS)).chain(of_inverse()).chain(gate)
}

fn of_any_bordered_tiles() -> impl Iterator<Item = KernelId> {
    let tiles = TILE_LENGTHS.iter().flat_map(|length| of_tiles([*length; 2]));
    // Small tiles apply the gains while nothing is found.
    tiles.chain([add_border().id, sum_samples().id, filter_small_tiles().id])
}

fn of_tiles([width, height]: [usize; 2]) -> [KernelId; 3] {
    [transform_rows(width).id, filter_columns(height).id, invert_rows(width).id]
}

fn of_response(band: &PassBand, periods: &[usize]) -> Vec<KernelId> {
    match band {
        PassBand::Radial { .. } | PassBand::Notches { .. } => vec![fill_response().id],
        PassBand::Convolve(_) => of_psf(periods).collect(),
        PassBand::Deconvolve { .. } => of_psf(periods).chain(of_inverse()).collect(),
        _ => Vec::new(),
    }
}

fn of_psf(periods: &[usize]) -> impl Iterator<Item = KernelId> {
    let with_fft = periods.iter().filter(|period| TILE_LENGTHS.contains(period));
    with_fft.map(|period| transform_lines(*period).id).chain([sum_lines().id])
}

fn of_inverse() -> [KernelId; 3] {
    [invert_psf().id, sum_faded_rows().id, fade_taps().id]
}
