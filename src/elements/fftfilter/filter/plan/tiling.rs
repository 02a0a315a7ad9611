//! Overlap-save tiles, and the choice of their size. kernels/fftfilter/tiling.h is the GPU's side.

use crate::kernels::fftfilter::{SLICES, SMALL_TILE, Slices, TILE_LENGTHS};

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
        let cover = move |axis: usize, size: usize| {
            TileAxis::cover(extent[axis], reach[axis], size, 1 + axis)
        };
        let [across, down] = [0, 1].map(|axis| -> Vec<_> {
            TILE_LENGTHS.iter().filter_map(|size| cover(axis, *size)).collect()
        });
        let small = cover(0, SMALL_TILE).zip(cover(1, SMALL_TILE));
        let large = (0..across.len() * down.len()).map(move |index| Self {
            x: across[index / down.len()],
            y: down[index % down.len()],
            slices,
        });
        large.chain(small.map(|(x, y)| Self { x, y, slices: Slices::ALL }))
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
        self.x.size / SLICES * self.slices.count as usize
    }

    /// How many rows of pairs read nothing below the first `rows` rows of a picture of `height`.
    pub fn pair_rows_within(&self, rows: usize, height: usize) -> usize {
        if rows >= height {
            return self.pair_rows();
        }
        let below = self.y.size - self.y.kept - self.y.margin;
        rows.saturating_sub(below) / (2 * self.y.kept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_cover_the_picture_with_enough_margin() {
        for extent in (1..200).chain([1080, 1081, 2160, 8191, 8192]) {
            for reach in [0, 1, 8, 31, 64, 700, 2047] {
                let options: Vec<_> =
                    Tiling::options([extent; 2], [reach; 2], Slices::ALL).collect();
                assert!(!options.is_empty());
                for axis in options.iter().flat_map(|tiling| [tiling.x, tiling.y]) {
                    assert!(axis.count * axis.kept >= extent);
                    assert!((axis.count - 1) * axis.kept < extent);
                    assert!(axis.margin >= reach && axis.size - axis.kept - axis.margin >= reach);
                }
            }
        }
    }

    #[test]
    fn a_band_reads_only_rows_that_have_arrived() {
        let height = 1081;
        for tiling in Tiling::options([64, height], [9, 9], Slices::ALL) {
            for rows in 0..height {
                let pair_rows = tiling.pair_rows_within(rows, height);
                if pair_rows > 0 {
                    let end = tiling.y.start(2 * pair_rows - 1) + tiling.y.size as isize;
                    assert!(end <= rows as isize, "{tiling:?} at {rows}");
                }
            }
        }
    }
}
