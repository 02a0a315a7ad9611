//! Finds a frame's blur, on the CPU and on a copy of its intensity.
//!
//! The proposals are the straight motion or defocus that fits its spectrum (straight.rs), which is exact where it applies,
//! and a short and a long shake that fit its edges (shake.rs). Undoing the wrong blur does harm. So each needs evidence
//! (evidence.rs), also where the frame is sharpest (bends.rs), and the frame's edges must allow it (edges.rs).

use std::sync::Arc;

use rayon::prelude::*;

use super::bends::Bends;
use super::detail::Detail;
use super::evidence::evidence;
use super::filter::cpu::Engine;
use super::levels::{Levels, Request, gather};
use super::picture::{Picture, Region};
use super::plan::{Analysis, Grain, MAX_PSF_SIDE, Psf, clipping};
use super::straight::{self, Straight};
use super::{Look, edges, grain, shake};
use crate::failure::Result;
use crate::headroom;
use crate::layout::Group;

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
/// A search with room to spare can take a scene's own repeats for a shake. So a short one is looked for apart, in a
/// region of this side.
const SHORT_RADIUS: usize = 15;
const SHORT_REGION: usize = 300;
/// In samples: the least that is searched for a long shake, and the most on which proposals are compared.
const LEAST_REGION: usize = 512;
const COMPARED_SIDE: usize = 640;
/// In units of curvature. With less a region is a plain ramp, which any blur fits, or smooth shading, which any shake does.
const LEAST_DETAIL: f32 = 0.6;
const DETAIL_FOR_SHAKE: f32 = 2.5;
/// How many of the sharpest places are tested, and the evidence at any one that shows a sharp subject.
const SHARP_PLACES: usize = 4;
const SHARP_SUBJECT: f32 = -14.0;
/// The sharpest block stands out with this many times the energy that a sixth of them reach.
const STANDING_OUT: f32 = 5.5;
/// A held blur that keeps this share of its evidence needs no new search.
const STAYING_SHARE: f32 = 0.7;

/// The evidence that a blur needs.
struct Needs {
    where_compared: f32,
    /// On average. A shake is fitted where it is compared, so this is its real test.
    where_sharpest: f32,
}

const SHAKE_NEEDS: Needs = Needs { where_compared: 0.9, where_sharpest: 0.0 };
/// A straight blur has shown its ripple, and need only not be contradicted.
const STRAIGHT_NEEDS: Needs = Needs { where_compared: -3.0, where_sharpest: -2.25 };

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
    fn evidence(&self, engine: &mut Engine, frame: &Levels, around: Region, judged: Region) -> f32 {
        let judged = Region {
            corner: [0, 1].map(|axis| judged.corner[axis] - around.corner[axis]),
            ..judged
        };
        evidence(engine, &Picture::of_region(frame, around, 1.0), judged, &self.sampled, self.grain)
    }

    fn needs(&self) -> Needs {
        if self.straight.is_some() { STRAIGHT_NEEDS } else { SHAKE_NEEDS }
    }
}

#[derive(Clone)]
pub struct Finding {
    pub blur: Arc<Blur>,
    evidence: f32,
    /// How to measure a frame's sharpest block, and what the searched frame's had.
    pub bends: Bends,
    pub most_energy: f32,
}

impl Finding {
    /// Whether a later proposal is to take its place.
    fn yields_to(&self, blur: &Blur, evidence: f32) -> bool {
        if self.blur.straight.is_none() {
            return evidence > 1.15 * self.evidence;
        }
        // A curved shake can pass for a motion, though seldom for one of another size, and not for a disk.
        let [own, other] = [&*self.blur, blur].map(|blur| blur.sampled.spread() + 1.0);
        let lead = if (0.75..1.6).contains(&(other / own)) { 1.0 } else { 6.0 };
        let is_motion = self.blur.straight.is_some_and(|straight| straight.angle.is_some());
        (is_motion || blur.straight.is_some()) && evidence > 1.65 * self.evidence.max(0.0) + lead
    }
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

/// The part of that analysis's group that is searched, unless the group is too small.
pub fn searched(group: &Group) -> Option<Region> {
    let sides = [group.width, group.height];
    (sides[0].min(sides[1]) >= LEAST_SIDE)
        .then(|| Region::round(sides.map(|side| side / 2), LARGEST_COPY, sides))
}

impl Snapshot {
    pub fn take(look: &mut Look, region: Region) -> Result<Self> {
        let (analysis, Region { corner, size }) = (analysis(look), region);
        let group = &analysis.group;
        headroom::require(size[0] * size[1] * size_of::<u16>() + WORKING_BYTES)?;
        let mut gathered =
            gather(look, &[Request::rectangle(group, region), grain::patches(group)])?;
        let grain = grain::measure(&gathered[1..], look.layout.components[0].range as f32);
        Ok(Self { analysis, corner, frame: gathered.swap_remove(0), grain })
    }

    /// A blur that is `held` stays, unless another is clearly better.
    pub fn search(&self, held: Option<Finding>) -> Option<Finding> {
        let (engine, frame) = (&mut Engine::default(), &self.frame);
        let radius = (frame.size[0].min(frame.size[1]) / RADII_IN_REGION).min(MOST_RADIUS);
        let detail = Detail::new(frame, self.bright());
        let (region, curvature) = detail.best_region((RADII_IN_REGION * radius).max(LEAST_REGION));
        let curvature = curvature / (self.grain.unit * frame.scale);
        let compared = Region::round(region.centre(), COMPARED_SIDE, frame.size);

        let mut best = None;
        if let Some(held) = held {
            let evidence = held.blur.evidence(engine, frame, compared, compared);
            best = self.tested(engine, held.blur, evidence, compared);
            if let Some(best) = best
                .as_ref()
                .filter(|_| evidence >= held.evidence.min(STAYING_SHARE * held.evidence))
            {
                return Some(Finding { evidence: evidence.max(held.evidence), ..best.clone() });
            }
        }

        if curvature < LEAST_DETAIL {
            return None;
        }
        let mut shakes = vec![(region, radius)];
        if radius > SHORT_RADIUS * 4 / 3 {
            shakes.insert(0, (detail.best_region(SHORT_REGION).0, SHORT_RADIUS));
        }
        shakes.retain(|_| curvature > DETAIL_FOR_SHAKE);
        for blur in self.proposals(engine, &shakes) {
            let evidence = blur.evidence(engine, frame, compared, compared);
            if best.as_ref().is_none_or(|best| best.yields_to(&blur, evidence)) {
                best = self.tested(engine, blur, evidence, compared).or(best);
            }
        }
        best
    }

    /// The least gathered level of a highlight.
    fn bright(&self) -> f32 {
        0.95 * clipping(&self.analysis.layout, &self.analysis.group).high * self.frame.scale
    }

    /// `shakes` are where to look for one, and the largest radius.
    fn proposals(&self, engine: &mut Engine, shakes: &[(Region, usize)]) -> Vec<Arc<Blur>> {
        let step = self.analysis.group.step;
        let analysed = [0, 1].map(|axis| self.analysis.corner[axis] - self.corner[axis]);
        let straight = straight::find(engine, &self.analysis, &self.frame, analysed);
        let shake = |(region, radius): &(Region, usize)| {
            let shake = shake::estimate(&mut Engine::default(), &self.frame, *region, *radius);
            (None, shake.and_then(|shake| shake.to_psf(step)))
        };
        let mut psfs = vec![(straight, straight.and_then(Straight::psf))];
        psfs.par_extend(shakes.par_iter().map(shake));
        let blur = |(straight, psf): (_, Option<Psf>)| {
            let psf = psf.filter(|psf| psf.radii.iter().all(|radius| 2 * radius < MAX_PSF_SIDE))?;
            let sampled = Picture::of_psf(&psf, step);
            Some(Arc::new(Blur { straight, psf: psf.into(), sampled, grain: self.grain }))
        };
        psfs.into_iter().filter_map(blur).collect()
    }

    /// `evidence` is the blur's where it was `compared`.
    fn tested(
        &self,
        engine: &mut Engine,
        blur: Arc<Blur>,
        evidence: f32,
        compared: Region,
    ) -> Option<Finding> {
        let (frame, radius, needs) = (&self.frame, blur.sampled.radius(), blur.needs());
        let [range, noise] = [self.analysis.layout.components[0].range as f32, self.grain.noise]
            .map(|levels| levels * frame.scale);
        if evidence <= needs.where_compared
            || edges::are_too_steep(
                &Picture::of_region(frame, compared, 1.0),
                &blur.sampled,
                range,
                noise,
            )
        {
            return None;
        }

        let (bends, side) = (Bends::new(&blur.sampled, self.bright()), (3 * radius).max(64));
        let (blocks, mut places) = (bends.of(frame), Vec::<[usize; 2]>::new());
        for (_, place) in blocks.iter().filter(|(energy, _)| *energy > 0.0) {
            let is_apart = |other: &[usize; 2]| {
                (0..2).any(|axis| place[axis].abs_diff(other[axis]) > side / 2)
            };
            // Nearer the frame's edge, light from outside spoils the test.
            let is_inside =
                (0..2).all(|axis| place[axis].min(frame.size[axis] - place[axis]) > 2 * radius);
            if places.len() < SHARP_PLACES && is_inside && places.iter().all(is_apart) {
                places.push(*place);
            }
        }
        let evidence_at = |place: [usize; 2]| {
            let [around, judged] =
                [side + 8 * radius, side].map(|side| Region::round(place, side, frame.size));
            blur.evidence(engine, frame, around, judged)
        };
        let all: Vec<_> = places.into_iter().map(evidence_at).collect();
        // The further one place stands out, the more it looks like a sharp subject, and the more it must bear the blur out.
        let prominence = blocks[0].0 / blocks[blocks.len() / 6].0.max(1.0);
        let sharpest_needs = (0.4 * (prominence - 10.0)).min(0.5);
        let holds = (prominence < STANDING_OUT
            || all.first().is_none_or(|own| *own > sharpest_needs))
            && all.iter().all(|own| *own > SHARP_SUBJECT)
            && all.iter().sum::<f32>() >= needs.where_sharpest * all.len() as f32;
        holds.then(|| Finding { blur, evidence, bends, most_energy: blocks[0].0 })
    }
}
