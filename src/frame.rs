//! Where the samples of a buffer lie and what they mean. Plain data.

use std::ops::Range;

pub const MAX_SIDE: usize = 8192;
pub const MAX_CHANNELS: usize = 64;
/// Kernels address a plane with 31 bits.
pub const MAX_PLANE_BYTES: usize = i32::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleType {
    U8,
    U16,
    S16,
    S32,
    F32,
}

impl SampleType {
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::S16 => 2,
            Self::S32 | Self::F32 => 4,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::S16 => "s16",
            Self::S32 => "s32",
            Self::F32 => "f32",
        }
    }

    pub fn limits(self) -> (f64, f64) {
        match self {
            Self::U8 => (0.0, u8::MAX.into()),
            Self::U16 => (0.0, u16::MAX.into()),
            Self::S16 => (i16::MIN.into(), i16::MAX.into()),
            Self::S32 => (i32::MIN.into(), i32::MAX.into()),
            Self::F32 => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlaneShape {
    pub row_bytes: usize,
    pub rows: usize,
}

impl PlaneShape {
    /// Without padding.
    pub fn bytes(self) -> usize {
        self.row_bytes * self.rows
    }

    /// The bytes from the first sample to the last.
    pub fn span(self, stride: usize) -> usize {
        self.rows.saturating_sub(1) * stride + self.row_bytes.min(self.bytes())
    }

    /// A stride at which every row suits 16-byte loads. Narrow planes, and so arrays, stay packed.
    pub fn aligned_stride(self) -> usize {
        if self.row_bytes < 16 { self.row_bytes } else { self.row_bytes.next_multiple_of(16) }
    }
}

/// A plane's memory: a slice on the host or an address on the device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plane<Data> {
    pub data: Data,
    pub stride: usize,
}

pub type HostInput<'a> = [Plane<&'a [u8]>];
pub type HostOutput<'a> = [Plane<&'a mut [u8]>];

/// Y, U, V, R, G, B or grey. Alpha and padding are the bytes that no component claims.
#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    pub plane: usize,
    /// Bytes before the first sample of a row.
    pub offset: usize,
    pub pixel_bytes: usize,
    pub width: usize,
    pub height: usize,
    /// Luma pixels for each sample, across and down.
    pub step: [usize; 2],
    pub is_chroma: bool,
    /// The level that samples count from.
    pub black: f64,
    /// Levels from black to white, or across all chroma.
    pub range: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct VideoLayout {
    pub width: usize,
    pub height: usize,
    pub sample_type: SampleType,
    /// Unused low bits of a stored sample.
    pub shift: u32,
    pub maximum: u32,
    pub planes: Vec<PlaneShape>,
    /// R, G, B or Y, U, V or grey.
    pub components: Vec<Component>,
    /// The weights of red and blue in luma, unless the format is RGB.
    pub luma_weights: Option<(f64, f64)>,
}

impl VideoLayout {
    /// Luma, grey, or R, G and B.
    pub fn intensity(&self) -> Range<usize> {
        0..self.components.iter().filter(|c| !c.is_chroma).count()
    }

    pub fn chroma(&self) -> Range<usize> {
        self.intensity().end..self.components.len()
    }

    /// For each sample position in a plane's repeating pattern, the component that it holds.
    pub fn pattern(&self, plane: usize) -> Vec<Option<usize>> {
        let inside = || {
            let numbered = self.components.iter().enumerate();
            numbered.filter(move |(_, component)| component.plane == plane)
        };
        let period = inside().map(|(_, c)| c.pixel_bytes).max().unwrap_or(1);
        (0..period)
            .step_by(self.sample_type.bytes())
            .map(|byte| inside().find(|(_, c)| byte % c.pixel_bytes == c.offset))
            .map(|found| found.map(|(index, _)| index))
            .collect()
    }

    /// The planes that hold bytes besides the samples of `written` components.
    pub fn planes_not_covered_by(&self, written: Range<usize>) -> Vec<usize> {
        let covered_bytes = |plane: usize| -> usize {
            let inside = self.components[written.clone()].iter().filter(|c| c.plane == plane);
            inside.map(|c| c.width * self.sample_type.bytes()).sum()
        };
        (0..self.planes.len())
            .filter(|&plane| covered_bytes(plane) < self.planes[plane].row_bytes)
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    Video(VideoLayout),
    /// Interleaved audio, or bytes read as one channel.
    Array {
        sample_type: SampleType,
        channels: usize,
    },
}

impl Layout {
    pub fn sample_type(&self) -> SampleType {
        match self {
            Self::Video(video) => video.sample_type,
            Self::Array { sample_type, .. } => *sample_type,
        }
    }

    /// An array is one plane with a sample in each row, so it splits into bands as a picture does.
    pub fn plane_shapes(&self, buffer_bytes: usize) -> Vec<PlaneShape> {
        match self {
            Self::Video(video) => video.planes.clone(),
            Self::Array { sample_type, .. } => vec![PlaneShape {
                row_bytes: sample_type.bytes(),
                rows: buffer_bytes / sample_type.bytes(),
            }],
        }
    }
}

/// The size of planes that lie back to back with no padding.
pub fn packed_bytes(shapes: &[PlaneShape]) -> usize {
    shapes.iter().map(|shape| shape.bytes()).sum()
}

/// Planes one after another with aligned rows, each starting on a 256-byte boundary.
pub struct Stack {
    /// With their offsets.
    pub planes: Vec<Plane<usize>>,
    pub bytes: usize,
}

impl Stack {
    pub fn new(shapes: &[PlaneShape]) -> Self {
        let mut end = 0_usize;
        let place = |shape: &PlaneShape| {
            let plane = Plane { data: end.next_multiple_of(256), stride: shape.aligned_stride() };
            end = plane.data + plane.stride * shape.rows;
            plane
        };
        Self { planes: shapes.iter().map(place).collect(), bytes: end }
    }
}
