//! Follows periodic interference from frame to frame, so that its notches neither lag nor flicker.

use super::flicker::Flicker;
use super::peaks::{self, LEAST_CYCLES, MAX_PEAKS, Peak, length, may_hold_a_seed, rounded};
use super::plan::{Notch, Wave};
use super::search::{Findings, Search};
use crate::kernels::fftfilter::MAX_NOTCHES;

/// Searched frames for which a notch outlasts its peak.
const HOLD_FRAMES: u32 = 12;
/// A notch follows a seed once that is off by this share of its width, and leaks 0.3% until then.
const SLACK: f64 = 1.0 / 16.0;
/// A width is measured in steps of √2 and is noisy, so it is averaged, and followed once it is off by this factor.
const WIDTH_SLACK: f64 = 1.5;
const WIDTH_FRAMES: f64 = 8.0;
/// New notches mean a new plan. Peaks with less than this share of the strongest one's amplitude come and go with
/// the noise, so changes to them, and to widths, wait until the notches have stood for some frames.
const URGENT_SHARE: f32 = 0.25;
const STANDING_FRAMES: u32 = 24;
/// A search takes longer than the filter. Once strong peaks have been steady for this many frames, only one frame in
/// this many is searched. Without notches, or with flicker, all are.
const SEARCH_INTERVAL: u32 = 8;

struct Track {
    /// As it was when the notch last moved.
    peak: Peak,
    mean_width: f64,
    frames_unseen: u32,
}

#[derive(Default)]
pub struct Tracker {
    tracks: Vec<Track>,
    /// The peaks that have notches, and for how many frames those have been the same.
    applied: Vec<Peak>,
    frames_standing: u32,
    frames_steady: u32,
    had_flicker: bool,
}

impl Tracker {
    /// Whether this frame needs no search. If it does, [`Self::update`] must follow.
    pub fn skips_frame(&mut self) -> bool {
        let skips = self.frames_steady > SEARCH_INTERVAL
            && !self.frames_steady.is_multiple_of(SEARCH_INTERVAL);
        if skips {
            self.count_frame();
        }
        skips
    }

    /// `sensitivity` runs from 0 to 1. Without a `width`, each notch gets its peak's. Returns this frame's
    /// flicker.
    pub fn update(
        &mut self,
        search: &Search,
        findings: &Findings,
        sensitivity: f64,
        width: Option<f64>,
    ) -> Option<Flicker> {
        let mut flicker = search
            .rows
            .as_ref()
            .and_then(|rows| Flicker::find(rows, findings, sensitivity, self.had_flicker));
        self.tracks.iter_mut().for_each(|track| track.frames_unseen += 1);
        if may_hold_a_seed(search, &findings.candidates, sensitivity) {
            let mut peaks = peaks::measure(search, findings);
            if let Some(flicker) = flicker.as_ref().filter(|flicker| flicker.is_gain) {
                peaks.retain(|peak| !flicker.explains(peak));
            }
            let known = |peak: &Peak| {
                let near =
                    self.tracks.iter().find(|track| peak.cycles_to(track.peak.frequency) < 1.5);
                near.map(|track| track.peak.is_seed)
            };
            for peak in peaks::choose(peaks, sensitivity, known) {
                self.follow(peak, width);
            }
        }
        self.tracks.retain(|track| track.frames_unseen <= HOLD_FRAMES);
        // Added bands that have a notch are left to it, so that the posted notches do the whole job.
        flicker.take_if(|flicker| {
            !flicker.is_gain && self.tracks.iter().any(|track| flicker.explains(&track.peak))
        });
        self.had_flicker = flicker.is_some();
        self.apply_tracks();
        flicker
    }

    fn count_frame(&mut self) {
        self.frames_standing += 1;
        self.frames_steady = self.frames_steady.wrapping_add(1);
    }

    pub fn notches(&self, width: Option<f64>) -> Vec<Notch> {
        let twins = self.applied.iter().filter_map(|peak| twin(notch(peak, width), peak.step));
        self.applied.iter().map(|peak| notch(peak, width)).chain(twins).take(MAX_NOTCHES).collect()
    }

    /// What the notches remove.
    pub fn waves(&self) -> Vec<Wave> {
        self.applied
            .iter()
            .map(|&Peak { frequency, amplitude, .. }| Wave { frequency, amplitude })
            .collect()
    }

    fn apply_tracks(&mut self) {
        let current: Vec<_> = self.tracks.iter().map(|track| track.peak).collect();
        let strongest =
            current.iter().chain(&self.applied).map(|peak| peak.amplitude).fold(0.0, f32::max);
        let lacks_a_strong_one = |these: &[Peak], those: &[Peak]| {
            let mut strong = those.iter().filter(|peak| peak.amplitude >= URGENT_SHARE * strongest);
            strong.any(|peak| these.iter().all(|own| own.frequency != peak.frequency))
        };
        let is_urgent = lacks_a_strong_one(&self.applied, &current)
            || lacks_a_strong_one(&current, &self.applied);
        let is_fading = |track: &Track| {
            track.frames_unseen > 0 && track.peak.amplitude >= URGENT_SHARE * strongest
        };
        self.count_frame();
        if is_urgent || current.is_empty() || self.had_flicker || self.tracks.iter().any(is_fading)
        {
            self.frames_steady = 0;
        }
        if is_urgent || self.frames_standing >= STANDING_FRAMES {
            (self.applied, self.frames_standing) = (current, 0);
        }
    }

    fn follow(&mut self, peak: Peak, width: Option<f64>) {
        let cycles = |track: &Track| peak.cycles_to(track.peak.frequency);
        // A weak peak that is further off is more likely another.
        let (most_cycles, slack) =
            if peak.is_seed { (LEAST_CYCLES, SLACK) } else { (1.5, 4.0 * SLACK) };
        let near = self
            .tracks
            .iter_mut()
            .filter(|track| track.frames_unseen > 0 && cycles(track) < most_cycles);
        let new = Track { peak, mean_width: peak.width, frames_unseen: 0 };
        if let Some(track) = near.min_by(|a, b| cycles(a).total_cmp(&cycles(b))) {
            let off = |sign: f64| {
                length([0, 1].map(|axis| track.peak.frequency[axis] - sign * peak.frequency[axis]))
            };
            if off(1.0).min(off(-1.0)) > slack * notch(&track.peak, width).width {
                (track.peak.frequency, track.peak.amplitude) = (peak.frequency, peak.amplitude);
            }
            track.mean_width += (peak.width - track.mean_width) / WIDTH_FRAMES;
            if !(1.0 / WIDTH_SLACK..WIDTH_SLACK).contains(&(track.mean_width / track.peak.width)) {
                track.peak.width = track.mean_width;
            }
            (track.peak.is_seed, track.frames_unseen) = (peak.is_seed, 0);
        } else if self.tracks.len() < MAX_PEAKS {
            self.tracks.push(new);
        } else if let Some(stale) = self.tracks.iter_mut().find(|track| track.frames_unseen > 1) {
            *stale = new;
        }
    }
}

/// A notch near zero frequency must be narrow, or it would take the picture with it.
fn notch(peak: &Peak, width: Option<f64>) -> Notch {
    let [fx, fy] = peak.frequency;
    Notch {
        fx,
        fy,
        width: rounded(width.unwrap_or(peak.width).min(peak.radius() / 4.0).max(0.001)),
    }
}

/// A spectrum wraps round at the Nyquist frequency but a notch does not, so one on that edge
/// needs a twin on the opposite edge. On an axis, its own mirror image is that twin.
fn twin(notch: Notch, step: [f64; 2]) -> Option<Notch> {
    let [edge_x, edge_y] = step.map(|step| 0.5 / step);
    let needs_twin = |along: f64, edge: f64, across: f64| {
        edge - along.abs() < notch.width && across.abs() > notch.width / 2.0
    };
    if needs_twin(notch.fx, edge_x, notch.fy) {
        return Some(Notch { fx: -edge_x.copysign(notch.fx), ..notch });
    }
    needs_twin(notch.fy, edge_y, notch.fx)
        .then(|| Notch { fy: -edge_y.copysign(notch.fy), ..notch })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_notch_at_the_nyquist_frequency_and_off_the_axes_has_a_twin() {
        let twin = |fx, fy| twin(Notch { fx, fy, width: 0.01 }, [1.0, 2.0]).map(|n| (n.fx, n.fy));
        assert_eq!([twin(0.499, 0.1), twin(0.1, -0.25)], [Some((-0.5, 0.1)), Some((0.1, 0.25))]);
        assert_eq!([twin(0.499, 0.0), twin(0.3, 0.1)], [None, None]);
    }

    #[test]
    fn steady_notches_are_searched_for_in_one_frame_of_eight() {
        let skips = |frames_steady| Tracker { frames_steady, ..Tracker::default() }.skips_frame();
        assert!((0..32).filter(|frames| !skips(*frames)).eq((0..=8).chain([16, 24])));
    }
}
