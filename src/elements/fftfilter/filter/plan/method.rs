//! The ways to filter one picture, and the choice among them.

use std::ops::Range;

use super::slices::{Remainder, pairs_of_slice};
use super::{Border, Chirps, Direct, Tiling, cost};
use crate::kernels::fftfilter::{COSINE_HEIGHTS, COSINE_WIDTHS, SLICES, Slices};

#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    Direct(Direct),
    /// Overlap-save tiles of the mirrored picture.
    Tiles(Tiling),
    /// The same of the picture with a border, where a mirror would ring.
    BorderedTiles {
        tiling: Tiling,
        border: Border,
    },
    /// One period of the mirrored picture: exact at any reach.
    Cosine(Slices),
    /// The same at a size for which the GPU has no FFT.
    Chirps(Chirps),
}

impl Method {
    pub fn cheapest(extent: [usize; 2], reach: [usize; 2], remainder: Remainder) -> Self {
        let [width, height] = extent;
        let (whole, of_whole) =
            if COSINE_WIDTHS.contains(&width) && COSINE_HEIGHTS.contains(&height) {
                let slices = remainder.in_pairs(width);
                (Self::Cosine(slices), cost::of_cosine(extent, slices))
            } else {
                let chirps = Chirps::new(extent, remainder);
                (Self::Chirps(chirps), cost::of_chirps(&chirps))
            };
        // A wider margin would hold the same samples many times over, and their errors would add up.
        let suits =
            |tiling: &Tiling| tiling.is_small() || (reach[0] <= width && reach[1] <= height);
        let tiling = cheapest(Tiling::options(extent, reach, remainder.in_tile()).filter(suits));
        tiling.filter(|tiling| cost::of_tiles(tiling) < of_whole).map_or(whole, Self::Tiles)
    }

    pub fn with_border(extent: [usize; 2], border: Border, remainder: Remainder) -> Self {
        let options = Tiling::options(extent, border.size, remainder.in_tile());
        let tiling = cheapest(options.filter(|tiling| !tiling.is_small()));
        Self::BorderedTiles { tiling: tiling.expect("a border fits a large tile"), border }
    }

    /// For the log, as "in 40x23 tiles of 64x64". The CPU transforms the whole of every spectrum.
    pub fn describe(&self, is_on_gpu: bool) -> String {
        let part = |slices: &Slices| match slices.count as usize {
            count if is_on_gpu && count < SLICES => {
                format!(", over {count}/{SLICES} of the spectrum")
            }
            _ => String::new(),
        };
        match self {
            Self::Direct(direct) => format!("directly, with {} taps", 2 * direct.radius + 1),
            Self::Tiles(tiling) | Self::BorderedTiles { tiling, .. } => {
                let Tiling { x, y, slices } = tiling;
                format!("in {}x{} tiles of {}x{}{}", x.count, y.count, x.size, y.size, part(slices))
            }
            Self::Cosine(slices) => format!("as a whole{}", part(slices)),
            Self::Chirps(chirps) if is_on_gpu => {
                format!("as a whole, by Bluestein's method over {} columns", chirps.columns().len())
            }
            Self::Chirps(_) => "as a whole".into(),
        }
    }

    /// What the GPU needs of the response's table, for a picture of `width`.
    pub fn portion(&self, width: usize) -> Portion {
        match self {
            Self::Direct(_) => Portion::first(0),
            Self::Tiles(tiling) | Self::BorderedTiles { tiling, .. } => {
                let each = tiling.x.size / SLICES;
                let columns = tiling.slices.numbers().map(|slice| slice * each..(slice + 1) * each);
                Portion::new(tiling.slices.own, columns)
            }
            Self::Cosine(slices) => {
                let pairs = || slices.numbers().map(|slice| pairs_of_slice(width, slice));
                let opposite =
                    |pairs: Range<usize>| width + 1 - pairs.end..width + 1 - pairs.start.max(1);
                let middle =
                    pairs().filter(|pairs| pairs.start == 0).map(|_| width / 2..width / 2 + 1);
                Portion::new(slices.own, pairs().chain(middle).chain(pairs().rev().map(opposite)))
            }
            Self::Chirps(chirps) => Portion::new(chirps.own, std::iter::once(chirps.columns())),
        }
    }
}

/// Some columns of a response, less a gain that is applied to the input instead.
#[derive(Clone, Debug, PartialEq)]
pub struct Portion {
    pub own: f64,
    pub columns: Vec<Range<usize>>,
}

impl Portion {
    /// That many columns, as they are.
    pub fn first(columns: usize) -> Self {
        Self::new(0.0, std::iter::once(0..columns))
    }

    fn new(own: f32, runs: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut columns: Vec<Range<usize>> = Vec::new();
        for run in runs {
            match columns.last_mut() {
                Some(last) if last.end == run.start => last.end = run.end,
                _ => columns.push(run),
            }
        }
        Self { own: own.into(), columns }
    }
}

fn cheapest(tilings: impl Iterator<Item = Tiling>) -> Option<Tiling> {
    let costed = tilings.map(|tiling| (tiling, cost::of_tiles(&tiling)));
    costed.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(tiling, _)| tiling)
}

#[cfg(test)]
mod tests {
    use super::super::{Notch, PassBand, Response, Slope};
    use super::*;

    #[test]
    fn the_usual_sizes_are_transformed_whole_once_margins_cost_more() {
        let method = |extent, reach| Method::cheapest(extent, [reach; 2], Remainder::EVERYWHERE);
        for extent in [[640, 360], [960, 540], [1280, 720], [1920, 540], [1080, 1920], [3840, 2160]]
        {
            assert!(matches!(method(extent, 8), Method::Tiles(_)), "{extent:?}");
            assert_eq!(method(extent, 500), Method::Cosine(Slices::ALL), "{extent:?}");
        }
        assert!(matches!(method([1920, 1081], 5000), Method::Chirps(_)));
    }

    #[test]
    fn the_columns_that_are_left_out_have_the_constant_gain() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut notch =
                || Notch { fx: random.f64() - 0.5, fy: 0.0, width: 0.001 + 0.01 * random.f64() };
            let band =
                PassBand::Notches { shape: Slope::Gaussian, notches: vec![notch(), notch()] };
            let response = Response { band, pass_gain: 2.0, stop_gain: -1.0 };
            let width = random.choice([360, 540, 1080, 1920, 4096, 77, 2448]).unwrap();
            let (step, reach) = (random.usize(1..3), random.choice([60, 5000]).unwrap());
            let method =
                Method::cheapest([width, 1080], [reach; 2], Remainder::new(&response, step, 65535));
            let (columns, period) = match &method {
                Method::Tiles(tiling) => (tiling.x.size, tiling.x.size),
                _ => (width, 2 * width),
            };
            let portion = method.portion(width);
            for column in
                (0..columns).filter(|x| !portion.columns.iter().any(|run| run.contains(x)))
            {
                let fx = column.min(period - column) as f64 / (period * step) as f64;
                let levels =
                    65535.0 * (response.with_gains(response.band.at(fx, 0.0)).re - portion.own);
                assert!(
                    levels.abs() <= 1.0 / 64.0,
                    "column {column} of {method:?} for {response:?}"
                );
            }
        }
    }
}
