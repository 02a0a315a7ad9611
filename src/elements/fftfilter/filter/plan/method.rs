//! The ways to filter one picture, and the choice among them.

use super::factors::{CELL_BYTES, Factors};
use super::half::InHalf;
use super::reach::{reach, reach_of_found_notches};
use super::{Border, Direct, Filter, Hardware, Kind, PassBand, Precision, Remainder, Tiling, cost};
use crate::kernels::fftfilter::{COSINE_HEIGHTS, COSINE_WIDTHS, TENSOR_TILE_BYTES};
use crate::layout::Group;

#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    Direct(Direct),
    /// Of the mirrored picture or, where a mirror would ring, of the picture with a border.
    Transform {
        tiling: Tiling,
        border: Option<Border>,
    },
}

impl Method {
    /// One for each of the groups, which all have the same step. `maximum` is their largest level.
    pub fn cheapest(
        filter: &Filter,
        groups: &[Group],
        maximum: u32,
        hardware: Hardware,
    ) -> Vec<Self> {
        let (response, step) = (&filter.response, groups[0].step);
        if let Some(direct) = Direct::new(response, step, maximum) {
            return vec![Self::Direct(direct); groups.len()];
        }
        let exact_reach =
            |rounding: f64| [0, 1].map(|axis| reach(response, &groups[0], maximum, rounding, axis));
        let exact = exact_reach(0.0);
        let reach = match filter.waves.is_empty() {
            true => exact,
            false => [0, 1].map(|axis| reach_of_found_notches(response, step, maximum, axis)),
        };
        // Two tilings agree within a level only at 8 bits, and only if their margins hold all the taps that matter.
        let hardware = if maximum == 255 && reach == exact { hardware } else { Hardware::ANY };
        let half = hardware.has_tensor_cores.then(|| InHalf::new(response, step)).flatten();
        let (remainder, terms) =
            (Remainder::new(response, step[0], maximum), response.band.terms());

        let method = |group: &Group| {
            let extent = [group.width, group.height];
            let border = match &response.band {
                PassBand::Deconvolve { psf, .. } => Some(Border::blurred(psf, step, reach)),
                _ if filter.waves.is_empty() => None,
                _ => Some(Border::repeating(&filter.waves, group, reach)),
            };
            let suits = |tiling: &Tiling| match tiling.kind {
                Kind::Small => border.is_none(),
                // A wider margin would hold the same samples many times over, and their errors would add up.
                _ => border.is_some() || (reach[0] <= extent[0] && reach[1] <= extent[1]),
            };
            let costed = |tiling| (tiling, cost::of(&tiling, group, terms, hardware));
            let tiles = Tiling::in_pairs(extent, reach, remainder.in_tile()).filter(suits);
            let wholes = border.is_none().then(|| wholes(group, remainder, half, hardware));
            let options = tiles.chain(wholes.into_iter().flatten()).map(costed);
            let (best, least) =
                options.min_by(|a, b| a.1.total_cmp(&b.1)).expect("a border fits a large tile");
            // Tiles in fp16 need wider margins, which are worked out only if they stand a chance.
            let better = |reach| {
                Tiling::on_tensor_cores(extent, reach)
                    .filter(|tiling| suits(tiling) && costed(*tiling).1 < least)
            };
            let half = half
                .filter(|_| TENSOR_TILE_BYTES <= hardware.shared_bytes && better(reach).is_some());
            let tiling =
                half.and_then(|half| better(exact_reach(half.error_in_tiles()))).unwrap_or(best);
            Self::Transform { tiling, border }
        };
        groups.iter().map(method).collect()
    }

    /// For the log, as "in 40x23 tiles of 64x64". The CPU transforms the whole of every spectrum.
    pub fn describe(&self, is_on_gpu: bool) -> String {
        let tiling @ Tiling { x, y, kind } = match self {
            Self::Direct(direct) => {
                return format!("directly, with {} taps", 2 * direct.radius + 1);
            }
            Self::Transform { tiling, .. } => tiling,
        };
        let mut text = match tiling.is_whole() {
            true => "as a whole".into(),
            false => format!("in {}x{} tiles of {}x{}", x.count, y.count, x.size, y.size),
        };
        let (sixteenths, precision) = (16.0 * tiling.remainder().0, tiling.precision());
        let is_bluestein = |side: &usize| Factors::new(*side, precision).is_bluestein();
        let remarks = [
            (
                matches!(kind, Kind::Whole(..)),
                match tiling.size().iter().any(is_bluestein) {
                    true => "by Bluestein's method".into(),
                    false => "in stages".into(),
                },
            ),
            (sixteenths < 16.0, format!("over {sixteenths}/16 of the spectrum")),
            (precision == Precision::Half, "on tensor cores".into()),
        ];
        for (_, remark) in remarks.iter().filter(|(holds, _)| is_on_gpu && *holds) {
            text = format!("{text}, {remark}");
        }
        text
    }
}

/// The ways to transform a picture as a whole.
fn wholes(
    group: &Group,
    remainder: Remainder,
    in_half: Option<InHalf>,
    hardware: Hardware,
) -> impl Iterator<Item = Tiling> + use<> {
    let extent = [group.width, group.height];
    let single = match COSINE_WIDTHS.contains(&extent[0]) && COSINE_HEIGHTS.contains(&extent[1]) {
        true => Kind::Cosine(remainder.in_pairs(extent[0])),
        false => Kind::Whole(Precision::Single, remainder.in_any_pairs()),
    };
    let half = in_half.and_then(|half| {
        let (factors, remainder) =
            (extent.map(|side| Factors::new(side, Precision::Half)), remainder.in_any_pairs());
        let remainder =
            half.remainder_in_whole(remainder, factors.iter().any(Factors::is_bluestein))?;
        // Only float32 has a build for lines that shared memory cannot hold.
        let fits = factors.iter().all(|line| line.cells() * CELL_BYTES <= hardware.shared_bytes);
        fits.then_some(Kind::Whole(Precision::Half, remainder))
    });
    [single].into_iter().chain(half).map(move |kind| Tiling::whole(extent, kind))
}
