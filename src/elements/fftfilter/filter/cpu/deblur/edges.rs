//! Takes the noise out of a tile's gradients, as kernels/fftfilter/deblur_round.cu does.

use rayon::prelude::*;

use super::Planes;
use crate::kernels::fftfilter::Round;

/// A thread takes this many rows at a time, which divides every height.
const STRIP_ROWS: usize = 8;
/// A sample's pull depends on those up to this far away.
const MARGIN: usize = 2;

/// `values[i] + values[i + step] + values[i + 2 step]`, for each `i` that has them.
fn threes(values: &[f32], step: usize) -> Vec<f32> {
    values
        .iter()
        .zip(&values[step..])
        .zip(&values[2 * step..])
        .map(|((a, b), c)| a + b + c)
        .collect()
}

/// Turns each component's sharp plane into its pull.
pub fn pull(components: &mut [Planes], [width, height]: [usize; 2], round: Round) {
    let (mut sharp, mut strips) = (Vec::new(), Vec::new());
    strips.resize_with(height / STRIP_ROWS, Vec::new);
    for planes in components {
        sharp.push(&planes.sharp);
        let pulls = planes.shared.chunks_mut(STRIP_ROWS * width);
        strips.iter_mut().zip(pulls).for_each(|(strip, pull)| strip.push(pull));
    }

    // A strip with its margins is one long line, in which the sample below is `pitch` further on.
    let (pitch, energy) = (width + 2 * MARGIN, round.edge_energy);
    strips.into_par_iter().enumerate().for_each(|(strip, pulls)| {
        let gradients = |plane: &&Vec<f32>| {
            let mut line = Vec::with_capacity(pitch * (STRIP_ROWS + 2 * MARGIN));
            for y in 0..STRIP_ROWS + 2 * MARGIN {
                let row =
                    &plane[(strip * STRIP_ROWS + y + height - MARGIN) % height * width..][..width];
                for piece in [&row[width - MARGIN..], row, &row[..MARGIN]] {
                    line.extend_from_slice(piece);
                }
            }
            [1, pitch].map(|step| line.iter().zip(&line[step..]).map(|(a, b)| b - a).collect())
        };
        let gradients: Vec<[Vec<f32>; 2]> = sharp.iter().map(gradients).collect();
        let [xx, xy, yy] = [[0, 0], [0, 1], [1, 1]].map(|[first, second]| {
            let mut sums = vec![0.0; gradients[0][1].len()];
            for axes in &gradients {
                let pairs = axes[first].iter().zip(&axes[second]);
                sums.iter_mut().zip(pairs).for_each(|(sum, (a, b))| *sum += a * b);
            }
            threes(&threes(&sums, 1), pitch)
        });

        for ([mut across, mut down], pull) in gradients.into_iter().zip(pulls) {
            // Both now start at the first tensor's middle, one sample above and before the strip.
            let (across, down) = (&mut across[pitch + 1..], &mut down[pitch + 1..]);
            let tensors = xx.iter().zip(&xy).zip(&yy);
            for ((x, y), ((xx, xy), yy)) in across.iter_mut().zip(&mut *down).zip(tensors) {
                // Rounding could take the determinant below what it is known to exceed.
                let (least, xx, yy) = (energy * (xx + yy + energy), xx + energy, yy + energy);
                let share = energy / (xx * yy - xy * xy).max(least);
                (*x, *y) = (*x - share * (yy * *x - xy * *y), *y - share * (xx * *y - xy * *x));
            }
            for (y, row) in pull.chunks_mut(width).enumerate() {
                let own = (y + 1) * pitch + 1;
                let along = across[own - 1..].iter().zip(&across[own..]);
                let over = down[own - pitch..].iter().zip(&down[own..]);
                for (pull, ((before, x), (above, y))) in row.iter_mut().zip(along.zip(over)) {
                    *pull = round.weight * (before - x + above - y);
                }
            }
        }
    });
}
