//! From settings and a frame layout to the passes that filter a frame.

use super::{Correction, Deblurring, Gate, Grid, Hardware, Kind, Method, PassBand, Response, Wave};
use crate::layout::{Group, VideoLayout};

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    pub response: Response,
    pub keep_mean: bool,
    pub offset: f64,
    pub luma_only: bool,
    /// The pattern that notches were found for. Without one, they see the picture mirrored.
    pub waves: Vec<Wave>,
    pub gate: Option<Gate>,
}

impl Filter {
    /// Whether it is the notch filter that has no notches.
    fn changes_nothing(&self) -> bool {
        matches!(&self.response.band, PassBand::Notches { notches, .. } if notches.is_empty())
            && (self.response.pass_gain, self.offset) == (1.0, 0.0)
    }
}

/// What a repair has done to a frame before it is filtered.
pub enum Preparation {
    Lines(Correction),
    Deblur(Deblurring),
}

impl Preparation {
    /// Those that hold samples which it does not write.
    pub fn copied_planes(&self) -> &[usize] {
        match self {
            Self::Lines(correction) => &correction.copied_planes,
            Self::Deblur(deblurring) => &deblurring.copied_planes,
        }
    }
}

/// `constant + sum_weight * sum`, where `sum` adds up a component's samples over the frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub constant: f32,
    pub sum_weight: f32,
}

impl Level {
    fn bias(filter: &Filter, layout: &VideoLayout, group: &Group) -> Self {
        let component = &layout.components[group.components.start];
        // The filter takes stored levels, so black, or the mean, loses this share of itself.
        let lost = 1.0 - filter.response.at_zero();
        let offset = if component.is_chroma { 0.0 } else { filter.offset };
        let (constant, sum_weight) = match filter.keep_mean {
            // Under a hundredth of a 16-bit level is not worth a pass over the frame.
            true if lost.abs() < 1e-7 => (offset, 0.0),
            true => (offset, lost / (component.width * component.height) as f64),
            false => (offset + lost * component.black, 0.0),
        };
        Self { constant: constant as f32, sum_weight: sum_weight as f32 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pass {
    pub group: Group,
    pub method: Method,
    /// Added to each filtered sample.
    pub bias: Level,
}

impl Pass {
    /// Where the response is sampled, for a method that transforms.
    pub fn grid(&self) -> Option<Grid> {
        let Method::Transform { tiling, .. } = &self.method else { return None };
        let [width, height] = tiling.size();
        let period = match tiling.kind {
            Kind::Small | Kind::Large(_) => [width, height],
            // Its frequencies down lie between a plain transform's.
            Kind::Tensor => [width, 2 * height],
            Kind::Whole(..) | Kind::Cosine(_) => [2 * width, 2 * height],
        };
        Some(Grid::for_filtering(period, width, self.group.step))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub layout: VideoLayout,
    pub is_interlaced: bool,
    pub hardware: Hardware,
    pub response: Response,
    pub passes: Vec<Pass>,
    pub gate: Option<Gate>,
    /// Planes to copy first, because they hold alpha or chroma that must pass unchanged.
    pub copied_planes: Vec<usize>,
}

impl Plan {
    pub fn new(
        filter: &Filter,
        layout: &VideoLayout,
        is_interlaced: bool,
        hardware: Hardware,
    ) -> Self {
        let groups = if filter.changes_nothing() {
            Vec::new()
        } else {
            Group::all(layout, is_interlaced, filter.luma_only)
        };
        let written = 0..groups.last().map_or(0, |group| group.components.end);
        let alike = groups.chunk_by(|a, b| a.step == b.step);
        let methods =
            alike.flat_map(|groups| Method::cheapest(filter, groups, layout.maximum, hardware));
        let pass = |(group, method): (&Group, _)| Pass {
            bias: Level::bias(filter, layout, group),
            group: group.clone(),
            method,
        };
        let passes = groups.iter().zip(methods).map(pass).collect();
        Self {
            layout: layout.clone(),
            is_interlaced,
            hardware,
            response: filter.response.clone(),
            passes,
            gate: filter.gate.clone(),
            copied_planes: layout.planes_not_covered_by(written),
        }
    }

    /// Takes on a filter that differs from its own in `offset` and `keep_mean` alone. Returns whether it could.
    pub fn follow_levels(&mut self, filter: &Filter) -> bool {
        for pass in &mut self.passes {
            pass.bias = Level::bias(filter, &self.layout, &pass.group);
        }
        self.passes.is_empty() == filter.changes_nothing()
    }

    /// For the log, as "1920x1080 in 40x23 tiles of 64x64; 960x540 as a whole".
    pub fn describe(&self, is_on_gpu: bool) -> String {
        let describe = |Pass { group, method, .. }: &Pass| {
            format!("{}x{} {}", group.width, group.height, method.describe(is_on_gpu))
        };
        let passes = self.passes.iter().map(describe).reduce(|all, next| all + "; " + &next);
        passes.unwrap_or("with no transform".into())
    }

    /// The largest among the passes that convolve directly.
    pub fn direct_radius(&self) -> usize {
        let radii = self.passes.iter().filter_map(|pass| match &pass.method {
            Method::Direct(direct) => Some(direct.radius),
            _ => None,
        });
        radii.max().unwrap_or(0)
    }

    /// The whole-frame groups whose sums some pass needs.
    pub fn summed_groups(&self) -> Vec<Group> {
        let passes = self
            .passes
            .iter()
            .filter(|pass| pass.bias.sum_weight != 0.0 && pass.group.first_row == 0);
        passes
            .flat_map(|pass| Group::split(&self.layout, pass.group.components.clone(), false))
            .collect()
    }
}
