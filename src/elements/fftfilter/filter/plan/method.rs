//! The ways to filter one picture, and the choice among them.

use std::fmt;
use std::ops::Range;

use super::border::Border;
use super::chirp::Chirps;
use super::slices::{Remainder, Slices, pairs_of_slice};
use super::{Direct, Tiling};
use crate::kernels::fftfilter::{COSINE_HEIGHTS, COSINE_WIDTHS, SLICES};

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
        let (whole, cost) = if COSINE_WIDTHS.contains(&width) && COSINE_HEIGHTS.contains(&height) {
            let slices = remainder.in_pairs(width);
            (Self::Cosine(slices), cosine_cost(extent, slices))
        } else {
            let chirps = Chirps::new(extent, remainder);
            (Self::Chirps(chirps), chirps.cost())
        };
        // A wider margin would hold the same samples many times over, and their errors would add up.
        let suits =
            |tiling: &Tiling| tiling.is_small() || (reach[0] <= width && reach[1] <= height);
        let tiling = cheapest(Tiling::options(extent, reach, remainder.in_tile()).filter(suits));
        tiling.filter(|tiling| tiling.cost() < cost).map_or(whole, Self::Tiles)
    }

    pub fn with_border(extent: [usize; 2], border: Border, remainder: Remainder) -> Self {
        let options = Tiling::options(extent, border.size, remainder.in_tile());
        let tiling = cheapest(options.filter(|tiling| !tiling.is_small()));
        Self::BorderedTiles { tiling: tiling.expect("a border fits a large tile"), border }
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

    fn new(own: f64, runs: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut columns: Vec<Range<usize>> = Vec::new();
        for run in runs {
            match columns.last_mut() {
                Some(last) if last.end == run.start => last.end = run.end,
                _ => columns.push(run),
            }
        }
        Self { own, columns }
    }
}

fn cheapest(tilings: impl Iterator<Item = Tiling>) -> Option<Tiling> {
    let costed = tilings.map(|tiling| (tiling, tiling.cost()));
    costed.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(tiling, _)| tiling)
}

/// In the units of [`Tiling::cost`].
fn cosine_cost([width, height]: [usize; 2], slices: Slices) -> f64 {
    14.0 + (5.0 + 10.5 * slices.share()) * (width * height) as f64 / 1e6
}

/// For the log, as "in 40x23 tiles of 64x64".
impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let slices = match self {
            Self::Direct(direct) => {
                return write!(f, "directly, with {} taps", 2 * direct.radius + 1);
            }
            Self::Chirps(chirps) => {
                let columns = chirps.columns().len();
                return write!(f, "as a whole, by Bluestein's method over {columns} columns");
            }
            Self::Tiles(tiling) | Self::BorderedTiles { tiling, .. } => {
                let Tiling { x, y, slices } = tiling;
                write!(f, "in {}x{} tiles of {}x{}", x.count, y.count, x.size, y.size)
                    .map(|()| slices)
            }
            Self::Cosine(slices) => f.write_str("as a whole").map(|()| slices),
        }?;
        match slices.count() {
            SLICES => Ok(()),
            count => write!(f, ", over {count}/{SLICES} of the spectrum"),
        }
    }
}
