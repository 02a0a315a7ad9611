//! Finds periodic interference in a spectrum and follows it from frame to frame.
//!
//! A peak must stand far above the lower of *each* two opposite bins in a ring around it. A straight
//! edge in the picture makes a ridge in the spectrum, which crosses the ring on both sides and so is
//! no peak. Stripes along an axis are one, and so is a peak with a neighbour or a slope on one side.

use super::analysis::Analysis;
use super::{Notch, signed_bin};
pub use crate::kernels::fftfilter::Candidate;
use crate::kernels::fftfilter::Offset;
use crate::layout::VideoLayout;

pub const MAX_PEAKS: usize = 16;
/// Interference fills the frame, so its middle will do, at a fraction of the cost.
const LARGEST_SPECTRUM: usize = 1024;
/// In cycles across the analysed part. The window's main lobe ends at 2.
const RING: std::ops::RangeInclusive<f64> = 2.5..=7.0;
/// Near a peak with this many times its power, a candidate is one of the window's side lobes.
const SIDE_LOBE_RATIO: f32 = 400.0;
/// A known peak stays while it reaches this share of what a new one must.
const STAYING_SHARE: f32 = 0.6;
/// Frames for which a notch outlasts its peak.
const HOLD_FRAMES: u32 = 12;
/// A notch follows its peak once that is off by this share of its width, and leaks 0.3% until then.
const SLACK: f64 = 1.0 / 16.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub analysis: Analysis,
    /// Offsets in bins, one of each two opposite ones.
    pub ring: Vec<Offset>,
    pub least_power: f32,
    pub least_ratio: f32,
}

impl Search {
    /// `sensitivity` runs from 0 to 1.
    pub fn new(layout: &VideoLayout, is_interlaced: bool, sensitivity: f64) -> Self {
        let analysis = Analysis::new(layout, is_interlaced, LARGEST_SPECTRUM);
        // In a frame too small for a ring, it closes in on the peak itself and nothing is found.
        let oversampling =
            [0, 1].map(|axis| (analysis.size[axis] as f64 / analysis.extent[axis] as f64).min(8.0));
        let [across, down] = oversampling.map(|factor| (factor * RING.end()) as i32);
        let ring = (0..=across)
            .flat_map(|x| (-down..=down).map(move |y| [x, y]))
            .filter(|[x, y]| *x > 0 || *y > 0)
            .filter(|[x, y]| {
                RING.contains(
                    &(f64::from(*x) / oversampling[0]).hypot(f64::from(*y) / oversampling[1]),
                )
            })
            .map(|[x, y]| Offset { x, y })
            .collect();

        // By default a new peak is a sine of 1.5 8-bit levels, 4.8 times as strong as its ring.
        // Photographs without periodic scenery reach about 2.7.
        let amplitude = 1.5 * (2.0 - 4.0 * sensitivity as f32).exp2() / 255.0;
        let ratio = 4.8 * (0.75 - 1.5 * sensitivity as f32).exp2();
        Self {
            analysis,
            ring,
            least_power: (STAYING_SHARE * amplitude / 2.0).powi(2),
            least_ratio: (STAYING_SHARE * ratio).powi(2),
        }
    }

    fn is_clear(&self, candidate: &Candidate) -> bool {
        let power = candidate.power * STAYING_SHARE.powi(2);
        power >= self.least_power && power >= self.least_ratio * candidate.surroundings
    }

    /// Fits a parabola to the logarithms of three bins on each axis.
    fn frequency(&self, candidate: &Candidate) -> [f64; 2] {
        let along = |axis: usize, bin: i32, before: f32, after: f32| {
            let [before, peak, after] =
                [before, candidate.power, after].map(|power| (f64::from(power) + 1e-30).ln());
            let shift = (after - before) / (2.0 * (2.0 * peak - before - after).max(1e-9));
            let size = self.analysis.size[axis];
            let per_sample = (signed_bin(bin as usize, size) as f64 + shift) / size as f64;
            per_sample.clamp(-0.5, 0.5) / self.analysis.group.step[axis] as f64
        };
        [
            along(0, candidate.x, candidate.left, candidate.right),
            along(1, candidate.y, candidate.above, candidate.below),
        ]
    }

    /// A spectrum wraps round at the Nyquist frequency but a notch does not, so one on that edge
    /// needs a twin on the opposite edge. On an axis, its own mirror image is that twin.
    fn alias(&self, notch: Notch) -> Option<Notch> {
        let [edge_x, edge_y] = self.analysis.group.step.map(|step| 0.5 / step as f64);
        let needs_twin = |along: f64, edge: f64, across: f64| {
            edge - along.abs() < notch.width && across.abs() > notch.width / 2.0
        };
        if needs_twin(notch.fx, edge_x, notch.fy) {
            return Some(Notch { fx: -edge_x.copysign(notch.fx), ..notch });
        }
        needs_twin(notch.fy, edge_y, notch.fx)
            .then(|| Notch { fy: -edge_y.copysign(notch.fy), ..notch })
    }

    /// In cycles across the analysed part, to `b` or to its mirror image.
    fn distance(&self, a: [f64; 2], b: [f64; 2]) -> f64 {
        let to = |sign: f64| {
            let [x, y] = [0, 1].map(|axis| {
                let per_sample = (a[axis] - sign * b[axis]) * self.analysis.group.step[axis] as f64;
                (per_sample - per_sample.round()) * self.analysis.extent[axis] as f64
            });
            x.hypot(y)
        };
        to(1.0).min(to(-1.0))
    }
}

struct Track {
    frequency: [f64; 2],
    frames_unseen: u32,
}

#[derive(Default)]
pub struct Tracker {
    tracks: Vec<Track>,
}

impl Tracker {
    /// Takes a frame's candidates and returns its notches, at most `widest` wide.
    pub fn update(
        &mut self,
        search: &Search,
        mut candidates: Vec<Candidate>,
        widest: f64,
    ) -> Vec<Notch> {
        // A notch near zero frequency must be narrow, or it would take the picture with it.
        let width = |[fx, fy]: [f64; 2]| rounded((fx.hypot(fy) / 4.0).max(0.001)).min(widest);
        candidates.sort_by(|a, b| b.power.total_cmp(&a.power).then((a.x, a.y).cmp(&(b.x, b.y))));
        self.tracks.iter_mut().for_each(|track| track.frames_unseen += 1);

        let mut stronger = Vec::<([f64; 2], f32)>::new();
        for candidate in &candidates {
            let frequency = search.frequency(candidate).map(rounded);
            let distance = |other: [f64; 2]| search.distance(other, frequency);
            // A second sight of one peak, mirrored or tied, or its side lobe.
            let explains = |(other, power): &([f64; 2], f32)| {
                let is_side_lobe = *power > SIDE_LOBE_RATIO * candidate.power;
                distance(*other) < if is_side_lobe { 2.0 * RING.end() } else { 1.5 }
            };
            if distance([0.0; 2]) < *RING.end() || stronger.iter().any(explains) {
                continue;
            }
            if stronger.len() == 4 * MAX_PEAKS {
                break;
            }
            stronger.push((frequency, candidate.power));

            let unseen = self.tracks.iter_mut().filter(|track| track.frames_unseen > 0);
            let near = unseen.filter(|track| distance(track.frequency) < *RING.end());
            match near.min_by(|a, b| distance(a.frequency).total_cmp(&distance(b.frequency))) {
                Some(track) => {
                    track.frames_unseen = 0;
                    let off = |sign: f64| {
                        (track.frequency[0] - sign * frequency[0])
                            .hypot(track.frequency[1] - sign * frequency[1])
                    };
                    if off(1.0).min(off(-1.0)) > SLACK * width(frequency) {
                        track.frequency = frequency;
                    }
                }
                None if search.is_clear(candidate) => self.admit(frequency),
                None => {}
            }
        }
        self.tracks.retain(|track| track.frames_unseen <= HOLD_FRAMES);
        let notch = |track: &Track| Notch {
            fx: track.frequency[0],
            fy: track.frequency[1],
            width: width(track.frequency),
        };
        self.tracks
            .iter()
            .map(notch)
            .flat_map(|notch| [Some(notch), search.alias(notch)])
            .flatten()
            .collect()
    }

    /// With no room left, a peak in sight replaces one that is only remembered.
    fn admit(&mut self, frequency: [f64; 2]) {
        let track = Track { frequency, frames_unseen: 0 };
        if self.tracks.len() < MAX_PEAKS {
            self.tracks.push(track);
        } else if let Some(stale) = self.tracks.iter_mut().find(|track| track.frames_unseen > 1) {
            *stale = track;
        }
    }
}

/// To five decimals, so that the notches as printed are the notches applied.
fn rounded(value: f64) -> f64 {
    (value * 1e5).round() / 1e5 + 0.0
}
