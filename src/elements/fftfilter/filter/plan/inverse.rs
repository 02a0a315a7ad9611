//! The filter that undoes a blur.
//!
//! It is Wiener's: divide by the PSF's transform, but less and less where that is small, since there
//! the picture holds mostly noise. After a long blur, its impulse response is a train of echoes that
//! goes on for many times the blur's length. Cutting those off at a tile's margin would leave a seam
//! where tiles meet. So they are faded out beforehand, and each tile then applies exactly the same
//! finite filter.

use std::f64::consts::FRAC_PI_2;

use rayon::prelude::*;
use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use super::grid::{Grid, psf_columns};
use super::{Psf, laplacian, wiener};
use crate::kernels::fftfilter::TILE_LENGTHS;
use crate::numeric::{signed_bin, wrapped_bin};

/// The filter reaches this many of the PSF's standard deviations, and some pixels more.
const REACH: (f64, usize) = (16.0, 32);
const MOST_REACH: usize = 512;
/// The same for blurs of up to these deviations along their length, which are those of motion of 9 and 15 pixels.
/// From this `balance` up their echoes die sooner, and cutting them here loses photographs under 0.1 dB on average.
const SHORT_REACHES: [(f64, (f64, usize)); 2] = [(2.7, (13.0, 12)), (4.5, (16.0, 15))];
const LEAST_SHORT_BALANCE: f64 = 0.01;

/// In samples across and down, for a component of `step`.
pub fn reach(psf: &Psf, balance: f64, step: [usize; 2]) -> [usize; 2] {
    let [xx, xy, yy] = psf.moments;
    let along = ((xx + yy) / 2.0 + ((xx - yy) / 2.0).hypot(xy)).sqrt();
    let short =
        SHORT_REACHES.iter().find(|(most, _)| along <= *most && balance >= LEAST_SHORT_BALANCE);
    let (deviations, more) = short.map_or(REACH, |(_, reach)| *reach);
    let pixels =
        [xx, yy].map(|variance| ((deviations * variance.sqrt()) as usize + more).min(MOST_REACH));
    [0, 1].map(|axis| pixels[axis].div_ceil(step[axis]))
}

/// Where the filter is sampled to find its taps: at a tile's length, and with enough room that
/// the echoes that wrap round are faint.
pub fn grid(reach: [usize; 2], step: [usize; 2]) -> Grid {
    let roomy = |reach: usize| TILE_LENGTHS.iter().copied().find(|length| *length >= 4 * reach);
    let period =
        reach.map(|reach| roomy(reach).expect("a tile holds four times the longest reach"));
    Grid::for_filtering(period, period[0], step)
}

/// The faded impulse response, with one tap for each sample of a component of `step`.
pub fn taps(psf: &Psf, balance: f64, step: [usize; 2]) -> Psf {
    let reach = reach(psf, balance, step);
    let grid @ Grid { period, .. } = grid(reach, step);
    let [across, down] = period.map(|length| fft_plans::double(length, FftDirection::Inverse));
    let offsets = |axis: usize| -(reach[axis] as isize)..=reach[axis] as isize;

    let transform = psf_columns(psf, grid);
    let laplacians: Vec<_> = grid.bins(1).map(|ky| laplacian(ky as f64 * grid.bin(1))).collect();
    let column = |x: usize| -> Vec<Complex64> {
        // On both axes, the Nyquist frequency is the negative one.
        let kx = -signed_bin(period[0] - x, period[0]);
        let own = laplacian(kx as f64 * grid.bin(0));
        let gains = transform(kx).into_iter().zip(&laplacians).take(period[1]);
        let mut column: Vec<_> =
            gains.map(|(psf, down)| wiener(psf, balance, own + down) * grid.scale).collect();
        column.rotate_left(period[1] / 2);
        down.process(&mut column);
        offsets(1).map(|y| column[wrapped_bin(y, period[1])]).collect()
    };
    let columns: Vec<_> = (0..period[0]).into_par_iter().map(column).collect();
    let row = |y: usize| -> Vec<f64> {
        let mut row: Vec<_> = columns.iter().map(|column| column[y]).collect();
        across.process(&mut row);
        offsets(0).map(|x| row[wrapped_bin(x, period[0])].re).collect()
    };
    let unfaded: Vec<f64> = (0..=2 * reach[1]).into_par_iter().flat_map_iter(row).collect();

    // The inner half stays whole.
    let fade = |axis: usize| -> Vec<f64> {
        let outer_share = |at: isize| (2.0 * at.abs() as f64 / reach[axis] as f64 - 1.0).max(0.0);
        offsets(axis).map(|at| (FRAC_PI_2 * outer_share(at)).cos().powi(2)).collect()
    };
    let (fade_x, fade_y) = (fade(0), fade(1));
    let window = || fade_y.iter().flat_map(|down| fade_x.iter().map(move |across| across * down));
    // What the fade takes from the taps' sum is spread over all of them, to keep the brightness.
    let kept: f64 = unfaded.iter().zip(window()).map(|(tap, share)| tap * share).sum();
    let spread = (1.0 - kept) / window().sum::<f64>();
    let weights = unfaded.iter().zip(window()).map(|(tap, share)| (tap + spread) * share);
    Psf::from_weights(fade_x.len(), weights.collect()).expect("the taps sum to 1")
}
