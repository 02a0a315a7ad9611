//! Overlap-save tiles, and the choice of their size. kernels/fftfilter/tiling.h is the GPU's side.

use super::{Precision, Remainder};
use crate::kernels::fftfilter::{SMALL_TILE, Slices, TENSOR_TILE, TILE_LENGTHS};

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
    /// The fewest tiles, in multiples of `together`, with edges at multiples of `grain`. Points to spare widen the margins.
    fn cover(
        extent: usize,
        reach: usize,
        size: usize,
        [together, grain]: [usize; 2],
    ) -> Option<Self> {
        let most_kept =
            size.checked_sub(2 * reach.next_multiple_of(grain)).filter(|kept| *kept > 0)?;
        let kept = extent
            .div_ceil(extent.div_ceil(most_kept).next_multiple_of(together))
            .next_multiple_of(grain);
        Some(Self {
            size,
            margin: (size - kept) / 2 / grain * grain,
            kept,
            count: extent.div_ceil(kept),
        })
    }

    /// The position in the picture of a tile's first point.
    pub fn start(&self, tile: usize) -> isize {
        (tile * self.kept) as isize - self.margin as isize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Pairs of tiles that stay in shared memory, in float32.
    Small,
    /// Single tiles that stay there, in fp16.
    Tensor,
    /// Pairs of tiles that take three kernels, in float32.
    Large(Slices),
    /// One period of the mirrored picture, as a single tile with no margins: exact at any reach.
    Whole(Precision, Remainder),
    /// The same in float32, at a size that has kernels of its own.
    Cosine(Slices),
}

/// Tiles in pairs lie one above the other, and go through a transform as its real and imaginary parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tiling {
    pub x: TileAxis,
    pub y: TileAxis,
    pub kind: Kind,
}

impl Tiling {
    pub fn whole(extent: [usize; 2], kind: Kind) -> Self {
        let [x, y] = extent.map(|size| TileAxis { size, margin: 0, kept: size, count: 1 });
        Self { x, y, kind }
    }

    /// Every way to tile `extent` in float32, with at least `reach` for margins.
    pub fn in_pairs(
        extent: [usize; 2],
        reach: [usize; 2],
        slices: Slices,
    ) -> impl Iterator<Item = Self> {
        let cover = move |axis: usize, size| {
            TileAxis::cover(extent[axis], reach[axis], size, [1 + axis, 1])
        };
        let [across, down] = [0, 1].map(|axis| -> Vec<_> {
            TILE_LENGTHS.iter().filter_map(|size| cover(axis, *size)).collect()
        });
        let small = cover(0, SMALL_TILE).zip(cover(1, SMALL_TILE));
        let large = (0..across.len() * down.len()).map(move |index| Self {
            x: across[index / down.len()],
            y: down[index % down.len()],
            kind: Kind::Large(slices),
        });
        large.chain(small.map(|(x, y)| Self { x, y, kind: Kind::Small }))
    }

    pub fn on_tensor_cores(extent: [usize; 2], reach: [usize; 2]) -> Option<Self> {
        // Rows move in words.
        let cover = |axis: usize, grain| {
            TileAxis::cover(extent[axis], reach[axis], TENSOR_TILE, [1, grain])
        };
        Some(Self { x: cover(0, 4)?, y: cover(1, 1)?, kind: Kind::Tensor })
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.kind, Kind::Whole(..) | Kind::Cosine(_))
    }

    pub fn precision(&self) -> Precision {
        match self.kind {
            Kind::Tensor => Precision::Half,
            Kind::Whole(precision, _) => precision,
            _ => Precision::Single,
        }
    }

    /// The share of the spectrum's columns that the GPU filters, and the weight with which it adds the input.
    pub fn remainder(&self) -> (f64, f32) {
        match self.kind {
            Kind::Small | Kind::Tensor => (1.0, 0.0),
            Kind::Large(slices) | Kind::Cosine(slices) => (slices.share(), slices.own),
            Kind::Whole(_, remainder) => (remainder.share(), remainder.constant),
        }
    }

    /// The tiles down that share a transform.
    fn together(&self) -> usize {
        if matches!(self.kind, Kind::Small | Kind::Large(_)) { 2 } else { 1 }
    }

    /// A step is a row of transforms, which writes [`Self::rows_in_step`].
    pub fn steps_down(&self) -> usize {
        self.y.count.div_ceil(self.together())
    }

    pub fn rows_in_step(&self) -> usize {
        self.together() * self.y.kept
    }

    pub fn size(&self) -> [usize; 2] {
        [self.x.size, self.y.size]
    }

    pub fn points(&self) -> usize {
        self.x.size * self.y.size
    }

    /// How many steps read nothing below the first `rows` rows of a picture of `height`.
    pub fn steps_within(&self, rows: usize, height: usize) -> usize {
        if rows >= height {
            return self.steps_down();
        }
        let below = self.y.size - self.y.kept - self.y.margin;
        // The first step reads the mirror image of the rows above it too.
        if rows < self.y.margin { 0 } else { rows.saturating_sub(below) / self.rows_in_step() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(extent: [usize; 2], reach: usize) -> Vec<Tiling> {
        Tiling::in_pairs(extent, [reach; 2], Slices::ALL)
            .chain(Tiling::on_tensor_cores(extent, [reach; 2]))
            .collect()
    }

    #[test]
    fn tiles_cover_the_picture_with_enough_margin() {
        for extent in (1..200).chain([1080, 1081, 2160, 8191, 8192]) {
            for reach in [0, 1, 8, 31, 64, 700, 2047] {
                let options = options([extent; 2], reach);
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
        for tiling in options([64, height], 9) {
            for rows in 0..height {
                let steps = tiling.steps_within(rows, height);
                if steps > 0 {
                    let end =
                        tiling.y.start(tiling.together() * steps - 1) + tiling.y.size as isize;
                    assert!(end <= rows as isize, "{tiling:?} at {rows}");
                }
            }
        }
    }
}
