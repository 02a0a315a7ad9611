//! The words for a buffer's sizes, such as `width`, `out-count` or `pixels*3`.

use crate::format::Format;
use crate::layout::{Layout, PlaneShape, packed_bytes};
use crate::operation::Formats;

/// Which of a job's frames or arrays is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// By its place among the inputs.
    Input(usize),
    Previous,
    Output,
}

pub const FIRST: Side = Side::Input(0);

impl Side {
    pub fn format(self, formats: &Formats) -> &Format {
        match self {
            Self::Input(index) => &formats.inputs[index],
            Self::Previous => &formats.inputs[0],
            Self::Output => &formats.output,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Count,
    /// As `Count`, but of elements with that many bytes.
    Elements(usize),
    Pixels,
    Width,
    Height,
    Stride(usize),
}

/// A measure, or else 1, times a fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub of: Option<(Side, Measure)>,
    /// `None` where the word stands alone.
    pub fraction: Option<[u64; 2]>,
}

impl Size {
    pub fn of(side: Side, measure: Measure) -> Self {
        Self { of: Some((side, measure)), fraction: None }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (word, mut rest) = text.split_at(text.find(['*', '/']).unwrap_or(text.len()));
        let (side, name) = word
            .trim()
            .strip_prefix("out-")
            .map_or((FIRST, word.trim()), |name| (Side::Output, name));
        let measure = match name {
            "count" => Some(Measure::Count),
            "pixels" => Some(Measure::Pixels),
            "width" => Some(Measure::Width),
            "height" => Some(Measure::Height),
            _ => plane_number(name, "stride").map(Measure::Stride),
        };
        let mut size = match measure {
            Some(measure) => Self::of(side, measure),
            None => Self { of: None, fraction: Some([word.trim().parse().ok()?, 1]) },
        };
        while let Some((sign, after)) = rest.split_at_checked(1) {
            let (digits, next) = after.split_at(after.find(['*', '/']).unwrap_or(after.len()));
            let part = &mut size.fraction.get_or_insert([1, 1])[usize::from(sign == "/")];
            *part = part.checked_mul(digits.trim().parse().ok()?)?;
            rest = next;
        }
        size.fraction.is_none_or(|parts| !parts.contains(&0)).then_some(size)
    }

    /// Whether it is `count` alone, in whatever elements.
    pub fn is_count(self) -> bool {
        self.fraction.is_none()
            && matches!(self.of, Some((_, Measure::Count | Measure::Elements(_))))
    }

    /// Whether a one-dimensional index would be checked against it.
    pub fn is_total(self) -> bool {
        matches!(self.of, Some((_, Measure::Count | Measure::Elements(_) | Measure::Pixels)))
    }

    pub fn is_stride(self) -> bool {
        matches!(self.of, Some((_, Measure::Stride(_))))
    }

    /// The numerator and the denominator.
    fn ratio(self, measure: impl FnOnce(Side, Measure) -> usize) -> (u128, u128) {
        let [times, over] = self.fraction.unwrap_or([1, 1]).map(u128::from);
        (self.of.map_or(1, |(side, what)| measure(side, what)) as u128 * times, over)
    }

    /// Its value, with any fraction dropped as in C.
    pub fn rounded_down(self, measure: impl FnOnce(Side, Measure) -> usize) -> usize {
        let (top, bottom) = self.ratio(measure);
        (top / bottom).try_into().unwrap_or(usize::MAX)
    }

    pub fn rounded_up(self, measure: impl FnOnce(Side, Measure) -> usize) -> usize {
        let (top, bottom) = self.ratio(measure);
        top.div_ceil(bottom).try_into().unwrap_or(usize::MAX)
    }
}

/// 0 for `stem` itself, and 1 for `stem1`.
pub fn plane_number(word: &str, stem: &str) -> Option<usize> {
    let digit = word.strip_prefix(stem)?;
    ["", "0", "1", "2", "3"].iter().position(|known| *known == digit).map(|at| at.saturating_sub(1))
}

/// One buffer's layout and size.
#[derive(Clone, Copy)]
pub struct Extent<'a> {
    pub layout: &'a Layout,
    /// Of an array, if its caps say.
    pub shape: &'a [usize],
    pub planes: &'a [PlaneShape],
}

impl Extent<'_> {
    /// Width, height and depth. An array without a shape is one row.
    pub fn sides(&self) -> [usize; 3] {
        let channels = match self.layout {
            Layout::Video(video) => return [video.width, video.height, 1],
            Layout::Array { channels, .. } => channels,
        };
        let samples = self.planes[0].rows;
        match *self.shape {
            _ if self.shape.iter().product::<usize>() * channels != samples => [samples, 1, 1],
            // A few channels come last in TensorFlow's pictures, and first in PyTorch's.
            [.., height, width, last @ ..=4] if height > 4 => [width, height, last],
            [.., height, width] => [width, height, samples / channels / (width * height)],
            _ => [samples / channels, 1, 1],
        }
    }

    /// A stride is as it would be without padding.
    pub fn measure(&self, measure: Measure) -> usize {
        let ([width, height, _], bytes) = (self.sides(), packed_bytes(self.planes));
        match (measure, self.layout) {
            (Measure::Count, layout) => bytes / layout.sample_type().bytes(),
            (Measure::Elements(size), _) => bytes / size,
            (Measure::Pixels, _) => width * height,
            (Measure::Width, _) => width,
            (Measure::Height, _) => height,
            (Measure::Stride(plane), Layout::Video(_)) => self.planes[plane].row_bytes,
            (Measure::Stride(_), _) if matches!(self.shape, [.., (5..), _, ..=4]) => bytes / height,
            (Measure::Stride(_), _) => bytes / (height * self.sides()[2]),
        }
    }
}
