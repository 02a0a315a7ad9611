//! What `cudacombine` does to its inputs, as plain data for either back end.
//!
//! Each input's samples are counted from black, or in chroma from neutral, and multiplied by its
//! weight. Sums and differences then treat chroma as any other component. Products, quotients and
//! extremes of chroma alone would give false colours, so there it follows luma: a product's is each
//! input's chroma times the other's luma, and an extreme's is that of the input whose luma won.

use crate::kernels::combine as shared;
use crate::layout::{Layout, VideoLayout};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaCombineOperation")]
#[repr(i32)]
pub enum Arithmetic {
    #[default]
    #[enum_value(name = "The sum")]
    Add = shared::ADD as i32,
    #[enum_value(name = "sink_0 less the others")]
    Subtract = shared::SUBTRACT as i32,
    #[enum_value(name = "The absolute difference")]
    Difference = shared::DIFFERENCE as i32,
    #[enum_value(name = "The product")]
    Multiply = shared::MULTIPLY as i32,
    #[enum_value(name = "sink_0 over the others; an integer over 0 saturates")]
    Divide = shared::DIVIDE as i32,
    #[enum_value(name = "The least")]
    Minimum = shared::MINIMUM as i32,
    #[enum_value(name = "The greatest")]
    Maximum = shared::MAXIMUM as i32,
    #[enum_value(name = "The sum over the number of inputs")]
    Average = shared::AVERAGE as i32,
    #[enum_value(name = "sink_0 times the complex conjugates of the others")]
    Correlate = shared::CORRELATE as i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum Role {
    Combined = shared::COMBINED as u32,
    FollowsLuma = shared::FOLLOWS_LUMA as u32,
    /// Alpha and padding are the first input's.
    Passed = shared::PASSED as u32,
}

/// For the samples at one place in the pattern that repeats along a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    pub role: Role,
    pub zero: f64,
    /// Added to the result.
    pub constant: f64,
}

/// Where a plane's chroma finds its luma, which is that of the top left pixel that it covers.
#[derive(Clone, Copy, Debug, Default)]
pub struct LumaPlace {
    pub plane: usize,
    /// In bytes: before a row's first, and from one pattern's to the next.
    pub offset: usize,
    pub step: usize,
    /// Rows of luma for each of this plane.
    pub rows: usize,
}

pub struct PlanePlan {
    /// The one to four terms that repeat along a row.
    pub pattern: Vec<Terms>,
    /// Set if any sample follows its luma.
    pub luma: Option<LumaPlace>,
}

pub struct Combination {
    pub(super) layout: Layout,
    pub(super) arithmetic: Arithmetic,
    pub(super) planes: Vec<PlanePlan>,
    pub(super) black: f64,
    /// What counts as 1 in a product or a quotient.
    pub(super) unit: f64,
    /// Whether each part of a complex result depends on both parts of the inputs.
    pub(super) mixes_parts: bool,
}

impl Combination {
    pub fn new(layout: &Layout, arithmetic: Arithmetic, value: f64) -> Self {
        // A real number is its own conjugate.
        let arithmetic =
            if arithmetic == Arithmetic::Correlate { Arithmetic::Multiply } else { arithmetic };
        let (planes, black, unit) = match layout {
            Layout::Array { .. } => {
                // Only -0 leaves every float as it is: -0 + 0 is 0.
                let constant = if value == 0.0 { -0.0 } else { value };
                let pattern = vec![Terms { role: Role::Combined, zero: 0.0, constant }];
                (vec![PlanePlan { pattern, luma: None }], 0.0, 1.0)
            }
            Layout::Video(video) => {
                let planes = (0..video.planes.len())
                    .map(|plane| plan_plane(video, plane, arithmetic, value));
                (planes.collect(), video.components[0].black, video.components[0].range)
            }
        };
        Self { layout: layout.clone(), arithmetic, planes, black, unit, mixes_parts: false }
    }

    /// For complex numbers, whose parts count from `zero`. The imaginary ones get no value.
    pub fn of_complex(mut self, arithmetic: Arithmetic, zero: f64) -> Self {
        let terms = |value: f64| Terms {
            role: Role::Combined,
            zero,
            constant: if zero == 0.0 { value } else { zero + value },
        };
        self.planes[0].pattern = vec![terms(self.planes[0].pattern[0].constant), terms(-0.0)];
        let mixes_parts =
            matches!(arithmetic, Arithmetic::Multiply | Arithmetic::Divide | Arithmetic::Correlate);
        Self { arithmetic, mixes_parts, ..self }
    }
}

fn plan_plane(video: &VideoLayout, plane: usize, arithmetic: Arithmetic, value: f64) -> PlanePlan {
    use Arithmetic::{Divide, Maximum, Minimum, Multiply};
    let follows_luma = matches!(arithmetic, Multiply | Divide | Minimum | Maximum);
    let terms = |index: Option<usize>| match index.map(|index| &video.components[index]) {
        None => Terms { role: Role::Passed, zero: 0.0, constant: 0.0 },
        Some(chroma) if chroma.is_chroma => {
            let role = if follows_luma { Role::FollowsLuma } else { Role::Combined };
            Terms { role, zero: chroma.black, constant: chroma.black }
        }
        Some(other) => {
            Terms { role: Role::Combined, zero: other.black, constant: other.black + value }
        }
    };
    let mut pattern: Vec<_> = video.pattern(plane, 0).into_iter().map(terms).collect();
    let luma = pattern.iter().any(|terms| terms.role == Role::FollowsLuma).then(|| {
        let (luma, [across, down]) = (&video.components[0], video.components[1].step);
        LumaPlace {
            plane: luma.plane,
            offset: luma.offset,
            step: across * luma.pixel_bytes,
            rows: down,
        }
    });
    // RGB then has a period that suits whole vectors.
    if luma.is_none() && pattern.iter().all(|terms| *terms == pattern[0]) {
        pattern.truncate(1);
    }
    PlanePlan { pattern, luma }
}
