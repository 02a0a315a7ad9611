//! Where a frame has coarse detail, which is what a blur leaves to find it by.

use super::levels::Levels;
use super::picture::{Picture, Region};

pub struct Detail {
    frame: [usize; 2],
    shrink: usize,
    /// For each place on a shrunk frame, the squared curvature over all that lie before it on both axes.
    sums: Vec<Vec<f64>>,
}

impl Detail {
    /// Highlights from `bright` up do not count.
    pub fn new(frame: &Levels, bright: f32) -> Self {
        let shrink = (frame.size[0].min(frame.size[1]) / 400).max(4);
        let shrunk = Picture::of_region(frame, Region::all_of(frame.size), shrink as f32);
        let mut sums = vec![vec![0.0; shrunk.size[0] - 1]];
        for y in 1..shrunk.size[1] - 1 {
            let (mut in_row, mut row) = (0.0, sums[y - 1].clone());
            for (x, sum) in row.iter_mut().enumerate().skip(1) {
                let near =
                    [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)].map(|(x, y)| shrunk.row(y)[x]);
                if near.iter().all(|level| *level < bright) {
                    in_row += f64::from(near.iter().sum::<f32>() - 4.0 * shrunk.row(y)[x]).powi(2);
                }
                *sum += in_row;
            }
            sums.push(row);
        }
        Self { frame: frame.size, shrink, sums }
    }

    /// The square that has most, and its root mean square curvature.
    pub fn best_region(&self, side: usize) -> (Region, f32) {
        let last = [self.sums[0].len() - 1, self.sums.len() - 1];
        let [width, height] = last.map(|last| last.min(side / self.shrink));
        let corners =
            (0..=last[1] - height).flat_map(|y| (0..=last[0] - width).map(move |x| [x, y]));
        let detail = |[x, y]: [usize; 2]| {
            let [top, bottom] =
                [&self.sums[y], &self.sums[y + height]].map(|row| row[x + width] - row[x]);
            (bottom - top, [x + width / 2, y + height / 2].map(|middle| (middle + 1) * self.shrink))
        };
        let (sum, middle) =
            corners.map(detail).max_by(|a, b| a.0.total_cmp(&b.0)).expect("a square fits");
        (Region::round(middle, side, self.frame), (sum / (width * height) as f64).sqrt() as f32)
    }
}

/// The gradients' energy at a fine scale against that at a coarse one. Blur lowers it.
pub fn crispness(frame: &Levels) -> f32 {
    let [fine, coarse] = [2.0, 8.0].map(|shrink| {
        let shrunk = Picture::of_region(frame, Region::all_of(frame.size), shrink);
        let rows = (1..shrunk.size[1]).map(|y| {
            let neighbours = shrunk.row(y).windows(2).zip(shrunk.row(y - 1));
            neighbours
                .map(|(own, above)| (own[1] - own[0]).powi(2) + (above - own[0]).powi(2))
                .sum::<f32>()
        });
        rows.sum::<f32>() + 1.0
    });
    fine / coarse
}
