//! Decides which of a frame's candidates are interference, and how wide their notches must be.
//!
//! A *seed* is a peak that proves interference by itself: it is strong, stands far above its
//! surroundings, and is *even*. Evenness is the amplitude that the pattern has in the frame's quieter
//! parts, over its amplitude in all of them. It is 0.5 to 1 for interference and halftone screens, and
//! under 0.25 for a chessboard, print or bricks, which are flat between their edges.
//!
//! Without a seed nothing is removed, but for a small piece of a coarse screen. With one, much weaker peaks are taken where they lie on its
//! lattice, at the sum or the difference of two others.

use std::f64::consts::TAU;

use super::plan::Analysis;
use super::search::{Findings, LEAST_AMPLITUDE, Search, ring_radius};
use crate::kernels::fftfilter::{Candidate, MAX_NOTCHES, RINGS, SPOT_GRID, Spot};
use crate::numeric::{quantile, signed_bin};

/// It leaves room for twins at the Nyquist frequency.
pub const MAX_PEAKS: usize = MAX_NOTCHES - 32;
/// A pure sine's notch, in cycles per luma pixel.
const LEAST_WIDTH: f64 = 0.01;
/// Across the analysed part. The picture itself is all there is below that.
pub const LEAST_CYCLES: f64 = 6.5;
/// Below this frequency scenery makes higher peaks, so a seed must stand half as high again.
const COARSE: f64 = 0.06;
/// This many slanted seeds are a screen, whose every clear peak is taken.
const SEEDS_OF_A_SCREEN: usize = 3;
const PROMINENCE_IN_A_SCREEN: f32 = 4.5;
/// The strongest peaks, whose steps span the lattice.
const GENERATORS: usize = 8;
/// A known seed stays while it reaches this share of what a new one must.
const STAYING_SHARE: f32 = 0.6;

#[derive(Clone, Copy, Debug)]
pub struct Peak {
    /// In cycles per luma pixel, as is `width`.
    pub frequency: [f64; 2],
    pub width: f64,
    /// In 8-bit levels.
    pub amplitude: f32,
    pub is_seed: bool,
    prominence: f32,
    evenness: f32,
    /// Of the component that it was seen in: luma pixels for each sample, and across the analysed part.
    pub step: [f64; 2],
    span: [f64; 2],
}

impl Peak {
    /// `quiet` is the roughness of the component's quieter parts, and `unit` an 8-bit level.
    fn new(candidate: &Candidate, analysis: &Analysis, quiet: f32, unit: f32) -> Self {
        // A parabola through the logarithms of three bins.
        let along = |axis: usize, bin: i32, before: f32, after: f32| {
            let [before, peak, after] =
                [before, candidate.power, after].map(|power| (power + 1e-20).ln());
            let shift = (after - before) / (2.0 * (2.0 * peak - before - after).max(1e-6));
            let size = analysis.size[axis];
            let bin = signed_bin(bin as usize, size) as f64 + f64::from(shift);
            (bin / size as f64).clamp(-0.5, 0.5)
        };
        let per_sample = [
            along(0, candidate.x, candidate.left, candidate.right),
            along(1, candidate.y, candidate.above, candidate.below),
        ];
        let laplacian: f64 = per_sample.iter().map(|f| 2.0 - 2.0 * (TAU * f).cos()).sum();
        let step = analysis.group.step.map(|step| step as f64);
        Self {
            frequency: [0, 1].map(|axis| rounded(per_sample[axis] / step[axis])),
            width: (skirt_width(&candidate.skirt) / step[0]).max(LEAST_WIDTH),
            amplitude: 2.0 * candidate.power.sqrt() / unit,
            is_seed: false,
            prominence: (candidate.power / (candidate.surroundings + 1e-20)).sqrt(),
            evenness: (candidate.contrast / candidate.power).sqrt() * quiet / laplacian as f32,
            step,
            span: [0, 1].map(|axis| analysis.extent[axis] as f64 * step[axis]),
        }
    }

    pub fn radius(&self) -> f64 {
        length(self.frequency)
    }

    fn cycles_on_axes(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.frequency[axis].abs() * self.span[axis])
    }

    /// To `other` or to its mirror image, in cycles per luma pixel and then scaled.
    fn distance_to(&self, other: [f64; 2], scale: [f64; 2]) -> f64 {
        let squared = |sign: f64| -> f64 {
            let along = |axis: usize| {
                let apart = (self.frequency[axis] - sign * other[axis]).abs() * self.step[axis];
                let fraction = apart - f64::from(apart as u32);
                (fraction.min(1.0 - fraction) / self.step[axis] * scale[axis]).powi(2)
            };
            along(0) + along(1)
        };
        squared(1.0).min(squared(-1.0)).sqrt()
    }

    /// In cycles across the analysed part.
    pub fn cycles_to(&self, other: [f64; 2]) -> f64 {
        self.distance_to(other, self.span)
    }

    /// Whether `weaker` is a second sight of this peak, or part of its skirt, or a side lobe of the window.
    fn explains(&self, weaker: &Self) -> bool {
        let share = if weaker.amplitude > self.amplitude / 3.0 { 0.25 } else { 0.7 };
        let cycles = if weaker.amplitude > self.amplitude / 25.0 { 1.5 } else { 6.0 };
        weaker.distance_to(self.frequency, [1.0; 2]) < share * self.width
            || weaker.cycles_to(self.frequency) < cycles
    }

    fn is_on_lattice(&self, taken: &[Self]) -> bool {
        let stepped = |generator: &Self| {
            [1.0, -1.0].map(|sign| {
                let frequency =
                    [0, 1].map(|axis| self.frequency[axis] + sign * generator.frequency[axis]);
                Self { frequency, ..*self }
            })
        };
        let mut places = taken.iter().take(GENERATORS).flat_map(stepped);
        places.any(|place| taken.iter().any(|other| place.cycles_to(other.frequency) < 1.5))
    }
}

/// A pattern whose strength follows the picture, as a screen's does, carries a copy of the picture's
/// spectrum round its peak. This is where that has sunk into the background, or 0 if there is none.
fn skirt_width(skirt: &[f32; RINGS]) -> f64 {
    let smoothed: [f32; RINGS - 1] = std::array::from_fn(|ring| skirt[ring] + skirt[ring + 1]);
    let background = smoothed.into_iter().fold(f32::MAX, f32::min);
    let end = smoothed.iter().position(|power| *power <= 2.0 * background);
    end.filter(|_| smoothed[0] > 4.0 * background).map_or(0.0, |ring| ring_radius(ring + 1).into())
}

/// What a seed must reach.
struct Bar {
    amplitude: f32,
    prominence: f32,
    evenness: f32,
}

impl Bar {
    fn new(sensitivity: f32) -> Self {
        Self {
            amplitude: 1.5 * (2.0 - 4.0 * sensitivity).exp2(),
            prominence: 7.0 * (0.9 - 1.8 * sensitivity).exp2(),
            evenness: 0.38 * (2.0 - 2.0 * sensitivity).min(1.25),
        }
    }

    /// Below 1, `peak` falls short.
    fn share_reached(&self, peak: &Peak) -> f32 {
        let prominence = self.prominence * if peak.radius() < COARSE { 1.5 } else { 1.0 };
        let evenness = (peak.evenness + 1e-6) / (self.evenness + 1e-6);
        (peak.amplitude / self.amplitude).min(peak.prominence / prominence).min(evenness)
    }
}

/// Whether any of `candidates` could be a seed, whatever their contrast and the spots show.
pub fn may_hold_a_seed(search: &Search, candidates: &[Candidate], sensitivity: f64) -> bool {
    let bar = Bar::new(sensitivity as f32);
    let least_power = (STAYING_SHARE * bar.amplitude * search.units()[0] / 2.0).powi(2);
    let least_ratio = (STAYING_SHARE * bar.prominence).powi(2);
    candidates.iter().any(|peak| peak.power >= least_power.max(least_ratio * peak.surroundings))
}

/// The frame's peaks, strongest first.
pub fn measure(search: &Search, findings: &Findings) -> Vec<Peak> {
    let spots: Vec<_> = findings.spots.chunks(SPOT_GRID * SPOT_GRID).collect();
    let unit = match search.units() {
        [least, full] if least == full => full,
        [least, full] => {
            let levels = || {
                spots[..search.layout.intensity().len()].concat().into_iter().map(|spot| spot.level)
            };
            ((quantile(levels(), 0.99) - quantile(levels(), 0.01)) / 200.0).clamp(least, full)
        }
    };
    let mut peaks = Vec::new();
    for (analysis, _) in &search.analyses {
        for component in analysis.group.components.clone() {
            let quiet = quiet_roughness(spots[component]);
            let own =
                findings.candidates.iter().filter(|found| found.component == component as u32);
            let strong = own.filter(|found| 2.0 * found.power.sqrt() >= LEAST_AMPLITUDE * unit);
            peaks.extend(strong.map(|found| Peak::new(found, analysis, quiet, unit)));
        }
    }
    peaks.retain(|peak| peak.cycles_to([0.0; 2]) >= LEAST_CYCLES);
    // A peak on the y axis is seen twice. Rounding must not decide which comes first.
    for peak in &mut peaks {
        if peak.frequency[1] < 0.0 && peak.cycles_on_axes()[0] < 0.5 {
            peak.frequency = peak.frequency.map(|f| 0.0 - f);
        }
    }
    peaks.sort_by(|a, b| {
        let by_place = || a.frequency.partial_cmp(&b.frequency).expect("frequencies are finite");
        b.amplitude.total_cmp(&a.amplitude).then_with(by_place)
    });
    peaks
}

/// Blank bars round the picture do not count, since they were added after any interference.
fn quiet_roughness(spots: &[Spot]) -> f32 {
    let at = |column: usize, row: usize| spots[row * SPOT_GRID + column].roughness;
    let inside = |has_detail: &dyn Fn(usize, usize) -> bool| {
        let has_detail = |line: &usize| (0..SPOT_GRID).any(|along| has_detail(*line, along));
        (0..SPOT_GRID).find(has_detail).unwrap_or(0)..=(0..SPOT_GRID).rfind(has_detail).unwrap_or(0)
    };
    let columns = inside(&|column, row| at(column, row) > 1.5);
    let rows = inside(&|row, column| at(column, row) > 1.5);
    quantile(rows.flat_map(|row| columns.clone().map(move |column| at(column, row))), 0.3)
}

/// Two of the strongest peaks that slant opposite ways, with at least so many cycles along each axis and in all.
fn crossed_pair(peaks: &[Peak], prominence: f32, [on_axes, in_all]: [f64; 2]) -> Option<[Peak; 2]> {
    let strongest = || peaks.iter().take_while(|peak| peak.amplitude > peaks[0].amplitude / 2.0);
    let slants = |peak: &Peak, sign: f64| {
        let cycles = peak.cycles_on_axes();
        peak.prominence > prominence
            && cycles[0].min(cycles[1]) > on_axes
            && length(cycles) > in_all
            && sign * peak.frequency[0] * peak.frequency[1] > 0.0
    };
    let [a, b] = [1.0, -1.0].map(|sign| strongest().find(|peak| slants(peak, sign)).copied());
    Some([a?, b?])
}

/// A screen whose dots are many pixels wide is flat between their edges, like a chessboard. It is told by
/// its strongest peaks, which are very sharp, slant both ways, and have many more cycles.
fn are_dots(peaks: &[Peak], bar: &Bar) -> bool {
    crossed_pair(peaks, 6.0 * bar.prominence, [5.0, 30.0]).is_some()
}

/// In a small picture such a screen's peaks are blunt, and most of its harmonics do not stand out at all. It
/// is told by two that are strong and fine and make a true square, and by a sign that its dots are not all half black: a
/// skirt, or a peak at their sum or difference. This is then the whole of its lattice.
fn small_screen(peaks: &[Peak], bar: &Bar) -> Option<Vec<Peak>> {
    let [a, b] = crossed_pair(peaks, bar.prominence, [1.5, 0.0])?;
    let at = |m: i32, n: i32| {
        [0, 1].map(|axis| {
            rounded(f64::from(m) * a.frequency[axis] + f64::from(n) * b.frequency[axis])
        })
    };
    let is_harmonic = |peak: &Peak| {
        peak.prominence > PROMINENCE_IN_A_SCREEN
            && [at(1, 1), at(1, -1)].iter().any(|place| peak.cycles_to(*place) < 1.5)
    };
    let is_screen = a.radius() > COARSE
        && a.amplitude > 8.0 * bar.amplitude
        && b.cycles_to([-a.frequency[1], a.frequency[0]]) < 0.3
        && (a.width.min(b.width) > 2.0 * LEAST_WIDTH || peaks.iter().any(is_harmonic));
    if !is_screen {
        return None;
    }
    let reach = (1.0 / a.radius()) as i32;
    let places = (0..=reach).flat_map(|m| (-reach..=reach).map(move |n| (m, n)));
    let harmonic = |(m, n): (i32, i32)| {
        let (frequency, order) = (at(m, n), m * m + n * n);
        let is_inside = (0..2).all(|axis| frequency[axis].abs() * a.step[axis] <= 0.5);
        let (amplitude, width) = (a.amplitude / order as f32, a.radius() / 2.0);
        is_inside.then_some(Peak { frequency, amplitude, width, is_seed: order == 1, ..a })
    };
    // Each notch has a mirror image.
    Some(places.filter(|place| *place > (0, 0)).filter_map(harmonic).take(MAX_PEAKS).collect())
}

/// Those of `peaks` that are interference. `known` tells of a peak whether it has a notch already, and
/// if so, whether as a seed.
pub fn choose(
    mut peaks: Vec<Peak>,
    sensitivity: f64,
    known: impl Fn(&Peak) -> Option<bool>,
) -> Vec<Peak> {
    let mut bar = Bar::new(sensitivity as f32);
    if are_dots(&peaks, &bar) {
        bar.evenness = 0.0;
    }
    let needed = |peak: &Peak| if known(peak) == Some(true) { STAYING_SHARE } else { 1.0 };
    for peak in &mut peaks {
        let reached = bar.share_reached(peak);
        peak.is_seed = reached >= 1.0 || (reached >= STAYING_SHARE && reached >= needed(peak));
    }
    let seeds = peaks.iter().filter(|peak| peak.is_seed);
    let Some(leader) = seeds.max_by(|a, b| a.prominence.total_cmp(&b.prominence)).copied() else {
        return small_screen(&peaks, &bar).unwrap_or_default();
    };

    // Interference roughens the flat areas, which makes scenery look more even than it is. Scenery is
    // mostly the coarser of the two, and often upright.
    let is_fine = |peak: &Peak| peak.radius() > 0.45 * leader.radius();
    let mut seeds = Vec::<Peak>::new();
    for peak in peaks.iter_mut().filter(|peak| peak.is_seed) {
        let (share, is_upright) =
            (needed(peak), peak.cycles_on_axes().iter().any(|cycles| *cycles < 1.5));
        let suspicion = match (is_upright, peak.radius() < COARSE) {
            _ if is_fine(peak) => 0.0,
            (true, true) => 6.0,
            (false, false) => 0.0,
            _ => 2.2,
        };
        peak.is_seed = peak.evenness >= share * 1.5 * bar.evenness * leader.evenness.min(1.0)
            && peak.prominence >= share * suspicion * bar.prominence;
        if peak.is_seed
            && !is_upright
            && seeds.len() < SEEDS_OF_A_SCREEN
            && !seeds.iter().any(|seed| seed.explains(peak))
        {
            seeds.push(*peak);
        }
    }

    let mut taken = Vec::<Peak>::new();
    for peak in peaks.iter().filter(|peak| peak.is_seed || is_fine(peak)).take(16 * MAX_PEAKS) {
        let is_clear = seeds.len() == SEEDS_OF_A_SCREEN
            && peak.prominence >= PROMINENCE_IN_A_SCREEN
            && peak.evenness >= bar.evenness;
        if taken.len() < MAX_PEAKS
            && !taken.iter().any(|stronger| stronger.explains(peak))
            && (peak.is_seed || is_clear || known(peak).is_some() || peak.is_on_lattice(&taken))
        {
            taken.push(*peak);
        }
    }
    // A pattern with a skirt has harmonics too. Round a lone sine, a ridge of the picture's can look like one.
    if let [only] = &mut taken[..] {
        only.width = LEAST_WIDTH;
    }
    taken
}

pub fn length([x, y]: [f64; 2]) -> f64 {
    (x * x + y * y).sqrt()
}

/// To five decimals, so that the notches as printed are the notches applied.
pub fn rounded(value: f64) -> f64 {
    (value * 1e5).round() / 1e5 + 0.0
}
