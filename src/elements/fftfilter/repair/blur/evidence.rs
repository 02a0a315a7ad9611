//! Tests a blur on a part of a picture, without knowing the sharp one.
//!
//! A blur weakens some frequencies, and shifts or inverts some. Making up for the first makes any picture crisper, so it
//! proves nothing. Undoing the second changes no frequency's strength, and so neither the noise. But it gathers each edge into
//! one place if the blur is right, and scatters it if the blur is wrong or the picture was sharp. So the picture is filtered
//! with and without that second part, and the *evidence* says how much more its gradients are then gathered in a few samples.

use rayon::prelude::*;

use super::filter::cpu::Engine;
use super::picture::{Picture, Region, quick_length};
use super::plan::Grain;

/// These hold the filter back as `balance` does: at fine detail for each unit of noise, and at a long blur's first zeros.
const WEIGHT: f32 = 0.04;
const DOUBT: f32 = 0.1;

/// Over the `judged` part of the picture, in thousandths. A blur that is right has about 1 to 20, and one that is wrong less than 0.
pub fn evidence(
    engine: &mut Engine,
    picture: &Picture,
    judged: Region,
    blur: &Picture,
    grain: Grain,
) -> f32 {
    let size = picture.size.map(|side| quick_length(side + 2 * blur.radius()));
    let transforms = engine.transforms(size);
    let [mut undone, mut crisper] =
        [picture.continued(size), blur.wrapped(size)].map(|picture| picture.spectrum(&transforms));
    let columns = undone.par_chunks_mut(size[1]).zip(crisper.par_chunks_mut(size[1]));
    let weight = WEIGHT * (grain.noise / grain.unit).max(1.0);
    transforms.for_each_column(columns, |_, (pictures, psfs), roughness| {
        for ((picture, psf), roughness) in pictures.iter_mut().zip(psfs).zip(roughness) {
            let scaled = *picture / (psf.norm_sqr() + weight * (roughness + DOUBT));
            (*picture, *psf) = (scaled * psf.conj(), scaled * psf.norm_sqr().sqrt());
        }
    });

    // Near its ends, the picture has light from outside.
    let [across, down] = [0, 1].map(|axis| {
        let margin = (blur.size[axis] / 2 + 2).min(picture.size[axis] / 4);
        let within = |place: usize| place.clamp(margin, picture.size[axis] - margin);
        within(judged.corner[axis])..within(judged.corner[axis] + judged.size[axis])
    });
    let [undone, crisper] = [undone, crisper].map(|spectrum| {
        let filtered = Picture::of_spectrum(&transforms, spectrum);
        let mut energies = Vec::with_capacity(picture.values.len());
        for y in down.clone() {
            let [own, below] = [y, y + 1].map(|y| &filtered.row(y)[across.start..=across.end]);
            let neighbours = own[1..].iter().zip(below);
            energies.extend(
                own.iter()
                    .zip(neighbours)
                    .map(|(own, (x, y))| (x - own).powi(2) + (y - own).powi(2)),
            );
        }
        energies
    });
    // Gradients far below the usual hardly count, since those are noise and a JPEG's blocks.
    let [undone, crisper] = [undone, crisper].map(|energies| {
        let usual = sum(&energies, |energy| energy) / energies.len() as f64;
        sum(&energies, |energy| (1.0 + energy / (usual as f32 + 1e-6)).sqrt())
    });
    1000.0 * (crisper / undone).ln() as f32
}

fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f64 {
    values.chunks(256).map(|run| f64::from(run.iter().map(|value| term(*value)).sum::<f32>())).sum()
}
