//! Finds a frame's blur, on the CPU and on a copy of its intensity.
//!
//! There are two proposals: the straight motion or defocus that fits its spectrum (straight.rs), which is exact where it
//! applies, and a shake of any shape that fits its edges (shake.rs). Undoing the wrong blur does harm. So the one with
//! the better evidence (evidence.rs) must also hold where the frame is sharpest, and its edges must allow it (edges.rs).

use std::sync::Arc;

use super::detail::Detail;
use super::evidence::evidence;
use super::filter::cpu::Engine;
use super::levels::{Levels, Request, gather};
use super::picture::{Picture, Region};
use super::plan::{Analysis, Grain, Psf, clipping};
use super::straight::{self, Straight};
use super::{Look, edges, grain, shake};
use crate::failure::Result;
use crate::headroom;

/// Of the middle of the frame that is copied, and of the middle of that whose spectrum is fitted.
const LARGEST_COPY: usize = 4096;
const LARGEST_SPECTRUM: usize = 1024;
/// A smaller picture shows too little.
const LEAST_SIDE: usize = 64;
/// What a search allocates besides that copy.
const WORKING_BYTES: usize = 64 << 20;
/// Of a shake, in samples. The frame must be this many such radii wide, and that much of it is searched.
const MOST_RADIUS: usize = 63;
const RADII_IN_REGION: usize = 12;
/// In samples: the least that is searched for a shake, and the most on which proposals are compared.
const LEAST_REGION: usize = 512;
const COMPARED_SIDE: usize = 640;
/// In units. A region with less curvature is all smooth shading, which any shake fits.
const LEAST_DETAIL: f32 = 2.5;
/// The evidence that a blur needs where they are compared, and on average at the sharpest places. A shake is fitted to
/// the first, so the second is its real test. A straight blur has shown its ripple, and need only not be contradicted.
const SHAKE_NEEDS: [f32; 2] = [0.9, 0.0];
const STRAIGHT_NEEDS: [f32; 2] = [-2.0, -2.25];
/// A later proposal displaces an earlier one with this many times its evidence, and this much more.
const LEAD: [f32; 2] = [1.65, 1.0];
/// How many of the sharpest places are tested, and the evidence at any one that shows a sharp subject.
const SHARP_PLACES: usize = 4;
const SHARP_SUBJECT: f32 = -14.0;

#[derive(Debug, PartialEq)]
pub struct Blur {
    /// `None` for a shake.
    pub straight: Option<Straight>,
    pub psf: Arc<Psf>,
    /// The same in the searched group's samples.
    pub sampled: Picture,
    /// Of the mean of that group's components.
    pub grain: Grain,
}

impl Blur {
    /// On the `judged` part of a picture that is cut from `around` it.
    pub fn evidence(
        &self,
        engine: &mut Engine,
        frame: &Levels,
        around: Region,
        judged: Region,
    ) -> f32 {
        let judged = Region {
            corner: [0, 1].map(|axis| judged.corner[axis] - around.corner[axis]),
            ..judged
        };
        evidence(engine, &Picture::of_region(frame, around, 1.0), judged, &self.sampled, self.grain)
    }

    fn needs(&self) -> [f32; 2] {
        if self.straight.is_some() { STRAIGHT_NEEDS } else { SHAKE_NEEDS }
    }
}

/// With the part of the group that shows it best, and its evidence there.
pub struct Finding {
    pub blur: Arc<Blur>,
    pub witness: Region,
    pub evidence: f32,
}

/// All that a search needs of a frame, so that the frame can go on.
pub struct Snapshot {
    analysis: Analysis,
    /// Where the copy lies in the group.
    corner: [usize; 2],
    frame: Levels,
    grain: Grain,
}

pub fn analysis(look: &Look) -> Analysis {
    Analysis::new(look.layout, look.is_interlaced, LARGEST_SPECTRUM)
}

impl Snapshot {
    /// `None` if the frame is too small to search.
    pub fn take(look: &mut Look) -> Result<Option<Self>> {
        let analysis = analysis(look);
        let (group, sides) = (&analysis.group, [analysis.group.width, analysis.group.height]);
        if sides[0].min(sides[1]) < LEAST_SIDE {
            return Ok(None);
        }
        let Region { corner, size } =
            Region::round(sides.map(|side| side / 2), LARGEST_COPY, sides);
        headroom::require(size[0] * size[1] * size_of::<u16>() + WORKING_BYTES)?;
        let mut gathered =
            gather(look, &[Request::rectangle(group, corner, size), grain::patches(group)])?;
        let grain = grain::measure(&gathered[1..], look.layout.components[0].range as f32);
        Ok(Some(Self { analysis, corner, frame: gathered.swap_remove(0), grain }))
    }

    /// A blur that is `held` stays, unless another is clearly better.
    pub fn search(&self, held: Option<Arc<Blur>>) -> Option<Finding> {
        let (engine, frame) = (&mut Engine::default(), &self.frame);
        let ends = clipping(&self.analysis.layout, &self.analysis.group);
        let bright = 0.95 * ends.high * frame.scale;
        let radius = (frame.size[0].min(frame.size[1]) / RADII_IN_REGION).min(MOST_RADIUS);
        let detail = Detail::new(frame, bright);
        let (region, curvature) = detail.best_region((RADII_IN_REGION * radius).max(LEAST_REGION));
        let has_edges = curvature > LEAST_DETAIL * self.grain.unit * frame.scale;
        let shake = has_edges.then(|| shake::estimate(engine, frame, region, radius)).flatten();

        let compared = Region::round(region.centre(), COMPARED_SIDE, frame.size);
        let mut best: Option<(f32, Arc<Blur>)> = None;
        for proposal in held.into_iter().chain(self.proposals(engine, shake)) {
            let own = proposal.evidence(engine, frame, compared, compared);
            let leads =
                best.as_ref().is_none_or(|(best, _)| own > LEAD[0] * best.max(0.0) + LEAD[1]);
            if leads && own > proposal.needs()[0] {
                best = Some((own, proposal));
            }
        }
        let (_, blur) = best?;
        let [range, noise] =
            [ends.high - ends.low, self.grain.noise].map(|levels| levels * frame.scale);
        if edges::are_too_steep(
            &Picture::of_region(frame, compared, 1.0),
            &blur.sampled,
            range,
            noise,
        ) || !self.holds_where_sharpest(engine, &blur, bright)
        {
            return None;
        }

        let (witness, _) = detail.best_region((8 * blur.sampled.radius()).clamp(192, 512));
        let evidence = blur.evidence(engine, frame, witness, witness);
        let corner = [0, 1].map(|axis| witness.corner[axis] + self.corner[axis]);
        Some(Finding { blur, witness: Region { corner, ..witness }, evidence })
    }

    fn proposals(&self, engine: &mut Engine, shake: Option<Picture>) -> Vec<Arc<Blur>> {
        let step = self.analysis.group.step;
        let analysed = [0, 1].map(|axis| self.analysis.corner[axis] - self.corner[axis]);
        let straight = straight::find(engine, &self.analysis, &self.frame, analysed);
        let psfs = [
            (straight, straight.and_then(Straight::psf)),
            (None, shake.and_then(|shake| shake.to_psf(step))),
        ];
        let blur = |(straight, psf): (_, Option<Psf>)| {
            let sampled = Picture::of_psf(psf.as_ref()?, step);
            Some(Arc::new(Blur { straight, psf: psf?.into(), sampled, grain: self.grain }))
        };
        psfs.into_iter().filter_map(blur).collect()
    }

    fn holds_where_sharpest(&self, engine: &mut Engine, blur: &Blur, bright: f32) -> bool {
        let (frame, radius) = (&self.frame, blur.sampled.radius());
        let side = (3 * radius).max(64);
        let mut places: Vec<[usize; 2]> = Vec::new();
        for place in edges::sharpest_places(frame, &blur.sampled, bright) {
            let is_apart = |other: &[usize; 2]| {
                (0..2).any(|axis| place[axis].abs_diff(other[axis]) > side / 2)
            };
            // Nearer the frame's edge, light from outside spoils the test.
            let is_inside =
                (0..2).all(|axis| place[axis].min(frame.size[axis] - place[axis]) > 2 * radius);
            if places.len() < SHARP_PLACES && is_inside && places.iter().all(is_apart) {
                places.push(place);
            }
        }
        let evidence_at = |place: [usize; 2]| {
            let [around, judged] =
                [side + 8 * radius, side].map(|side| Region::round(place, side, frame.size));
            blur.evidence(engine, frame, around, judged)
        };
        let all: Vec<_> = places.into_iter().map(evidence_at).collect();
        all.iter().all(|own| *own > SHARP_SUBJECT)
            && all.iter().sum::<f32>() >= blur.needs()[1] * all.len() as f32
    }
}
