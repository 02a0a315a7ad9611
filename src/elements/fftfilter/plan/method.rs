//! The ways to filter one picture, and the choice among them.

use std::fmt;

use super::border::Border;
use super::chirp::Chirps;
use super::slices::{Remainder, Slices};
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
            (Self::Chirps(chirps.clone()), chirps.cost())
        };
        let tiling = cheapest(Tiling::options(extent, reach, remainder.in_tile()));
        tiling.filter(|tiling| tiling.cost() < cost).map_or(whole, Self::Tiles)
    }

    pub fn with_border(extent: [usize; 2], border: Border, remainder: Remainder) -> Self {
        let options = Tiling::options(extent, border.size, remainder.in_tile());
        let tiling = cheapest(options.filter(|tiling| !tiling.is_small()));
        Self::BorderedTiles { tiling: tiling.expect("a border fits a large tile"), border }
    }

    /// The gain that the GPU takes off the response, and applies to the input instead.
    pub fn own_gain(&self) -> f64 {
        match self {
            Self::Direct(_) => 0.0,
            Self::Tiles(tiling) | Self::BorderedTiles { tiling, .. } => tiling.slices.own,
            Self::Cosine(slices) => slices.own,
            Self::Chirps(chirps) => chirps.own,
        }
    }
}

fn cheapest(tilings: impl Iterator<Item = Tiling>) -> Option<Tiling> {
    let costed = tilings.map(|tiling| (tiling, tiling.cost()));
    costed.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(tiling, _)| tiling)
}

/// In the units of [`Tiling::cost`].
fn cosine_cost([width, height]: [usize; 2], slices: Slices) -> f64 {
    10.0 + (5.0 + 10.0 * slices.share()) * (width * height) as f64 / 1e6
}

/// For the log, as "in 40x23 tiles of 64x64".
impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let slices = match self {
            Self::Direct(direct) => {
                return write!(f, "directly, with {} taps", 2 * direct.radius + 1);
            }
            Self::Chirps(_) => return f.write_str("as a whole, by Bluestein's method"),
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
