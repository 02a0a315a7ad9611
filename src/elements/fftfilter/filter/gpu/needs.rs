//! Which kernels each kind of work launches, so that they can be compiled side by side beforehand.

use super::deblur::round_kernels;
use super::plan::{
    Analysis, Drawing, Factors, Hardware, Kind, Method, PassBand, Plan, Precision, Subject,
};
use super::staged_fft::build;
use super::whole_frame::cosine_kernels;
use crate::kernels::KernelId;
use crate::kernels::fftfilter::*;
use crate::layout::{Group, VideoLayout};

pub fn of_plan(plan: &Plan) -> Vec<KernelId> {
    let (mut all, hardware) = (Vec::new(), plan.hardware);
    for pass in &plan.passes {
        all.extend((pass.bias.sum_weight != 0.0).then(|| sum_samples().id));
        let Method::Transform { tiling, border } = &pass.method else {
            all.push(convolve_directly(plan.direct_radius()).id);
            continue;
        };
        match tiling.kind {
            Kind::Small => all.push(filter_small_tiles().id),
            Kind::Tensor => all.push(filter_tensor_tiles(HALF_BUILD).id),
            Kind::Large(_) => all.extend(of_large_tiles(tiling.size())),
            Kind::Cosine(_) => {
                all.extend(cosine_kernels(tiling, &plan.response).map(|kernel| kernel.id))
            }
            Kind::Whole(precision, _) => {
                let [across, down] = tiling.size().map(|side| build_for(side, precision, hardware));
                all.extend([
                    transform_frame_rows(across).id,
                    filter_frame_columns(down).id,
                    invert_frame_rows(across).id,
                ])
            }
        }
        all.extend(border.as_ref().map(|_| fill_border().id));
        all.extend(of_response(&plan.response.band, hardware));
    }
    all
}

pub fn of_drawing(drawing: &Drawing, hardware: Hardware) -> Vec<KernelId> {
    let table = match &drawing.subject {
        Subject::Spectrum(analysis) => of_analysis(analysis, hardware).into(),
        Subject::Response(response, _) => of_response(&response.band, hardware),
    };
    [table, vec![paint_table().id]].concat()
}

pub fn of_analysis(analysis: &Analysis, hardware: Hardware) -> [KernelId; 2] {
    let [across, down] = analysis.size.map(|side| build_for(side, Precision::Single, hardware));
    [analyse_rows(across).id, analyse_columns(down).id]
}

/// For whatever notches are found, which may call for any kind of tile.
pub fn of_found_notches(hardware: Hardware) -> Vec<KernelId> {
    // Small tiles apply the gains while nothing is found.
    let mut all =
        vec![fill_border().id, fill_response().id, sum_samples().id, filter_small_tiles().id];
    all.extend(TILE_LENGTHS.iter().flat_map(|length| of_large_tiles([*length; 2])));
    all.extend(hardware.has_tensor_cores.then(|| filter_tensor_tiles(HALF_BUILD).id));
    all
}

/// The same for a blur.
pub fn of_found_blur(hardware: Hardware) -> Vec<KernelId> {
    [&of_found_notches(hardware)[..], &of_psf(hardware), &of_inverse(), &of_gate()].concat()
}

/// For whatever blur is named or found, which may call for any size of tile.
pub fn of_deblurring(layout: &VideoLayout, hardware: Hardware) -> Vec<KernelId> {
    let mut all = vec![begin_tile(), measure_cells(), spread_cells(), finish_tile()];
    for group in Group::all(layout, false, false) {
        // No kernel depends on both sides, and there are more widths than heights.
        let sizes = DEBLUR_WIDTHS.iter().zip(DEBLUR_HEIGHTS.iter().cycle());
        all.extend(sizes.flat_map(|(x, y)| round_kernels(group.components.len(), [*x, *y])));
    }
    all.iter().map(|kernel| kernel.id).chain(of_psf(hardware)).chain(of_gate()).collect()
}

fn of_gate() -> [KernelId; 2] {
    [find_detail().id, apply_gate().id]
}

fn build_for(length: usize, precision: Precision, hardware: Hardware) -> usize {
    build(hardware.shared_bytes, Factors::new(length, precision).cells(), precision)
}

fn of_large_tiles([across, down]: [usize; 2]) -> [KernelId; 3] {
    [transform_rows(across).id, filter_columns(down).id, invert_rows(across).id]
}

fn of_response(band: &PassBand, hardware: Hardware) -> Vec<KernelId> {
    let mut all = vec![fill_response().id];
    match band {
        PassBand::Convolve(_) => all.extend(of_psf(hardware)),
        PassBand::Deconvolve { .. } => all.extend(of_psf(hardware).into_iter().chain(of_inverse())),
        _ => {}
    }
    all
}

fn of_psf(hardware: Hardware) -> Vec<KernelId> {
    let longest = build_for(TILE_LENGTHS[TILE_LENGTHS.len() - 1], Precision::Single, hardware);
    vec![transform_lines(SINGLE_BUILD).id, transform_lines(longest).id, sum_lines().id]
}

fn of_inverse() -> [KernelId; 3] {
    [invert_psf().id, sum_faded_rows().id, fade_taps().id]
}
