//! Overlap-save tiles, and the choice of their size. kernels/fftfilter/tiling.h is the GPU's side.

use super::slices::Slices;
use crate::kernels::fftfilter::{SLICES, SMALL_TILE, TILE_LENGTHS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TileAxis {
    /// Points transformed.
    pub size: usize,
    /// Points before the first one kept.
    pub margin: usize,
    pub kept: usize,
    pub count: usize,
}

impl TileAxis {
    /// The fewest tiles, in multiples of `together`. Points to spare widen the margins.
    fn cover(extent: usize, reach: usize, size: usize, together: usize) -> Option<Self> {
        let most_kept = size.checked_sub(2 * reach).filter(|kept| *kept > 0)?;
        let kept = extent.div_ceil(extent.div_ceil(most_kept).next_multiple_of(together));
        Some(Self { size, margin: (size - kept) / 2, kept, count: extent.div_ceil(kept) })
    }

    /// The position in the picture of a tile's first point.
    pub fn start(&self, tile: usize) -> isize {
        (tile * self.kept) as isize - self.margin as isize
    }
}

/// Tiles go through a transform in pairs, one above the other, as its real and imaginary parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tiling {
    pub x: TileAxis,
    pub y: TileAxis,
    pub slices: Slices,
}

impl Tiling {
    /// Every way to tile `extent` with at least `reach` for margins.
    pub fn options(
        extent: [usize; 2],
        reach: [usize; 2],
        slices: Slices,
    ) -> impl Iterator<Item = Self> {
        let large = TILE_LENGTHS.iter().flat_map(|x| TILE_LENGTHS.iter().map(|y| (*x, *y)));
        large.chain([(SMALL_TILE, SMALL_TILE)]).filter_map(move |(x, y)| {
            Some(Self {
                x: TileAxis::cover(extent[0], reach[0], x, 1)?,
                y: TileAxis::cover(extent[1], reach[1], y, 2)?,
                slices: if x == SMALL_TILE { Slices::ALL } else { slices },
            })
        })
    }

    pub fn is_small(&self) -> bool {
        self.x.size == SMALL_TILE
    }

    pub fn pair_rows(&self) -> usize {
        self.y.count.div_ceil(2)
    }

    pub fn size(&self) -> [usize; 2] {
        [self.x.size, self.y.size]
    }

    pub fn points(&self) -> usize {
        self.x.size * self.y.size
    }

    /// The columns of a tile's spectrum that are filtered.
    pub fn columns(&self) -> usize {
        self.x.size / SLICES * self.slices.count()
    }

    /// How many rows of pairs read nothing below the first `rows` rows of a picture of `height`.
    pub fn pair_rows_within(&self, rows: usize, height: usize) -> usize {
        if rows >= height {
            return self.pair_rows();
        }
        let below = self.y.size - self.y.kept - self.y.margin;
        rows.saturating_sub(below) / (2 * self.y.kept)
    }

    /// Roughly the microseconds that an H200 takes, beyond those of one launch.
    pub fn cost(&self) -> f64 {
        let millions = (self.x.count * self.pair_rows() * self.points()) as f64 / 1e6;
        // Past these heights fewer columns fit a block, and their loads no longer fill a sector.
        let columns = match self.y.size {
            SMALL_TILE => return 5.0 * millions,
            256..=1280 => 6.5,
            1281..=2560 => 8.5,
            _ => 12.0,
        };
        let (share, kept) = (self.slices.share(), self.y.kept as f64 / self.y.size as f64);
        8.0 + millions * ((3.0 + 1.5 * share) * (1.0 + kept) + columns * share)
    }
}
