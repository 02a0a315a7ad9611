//! Where the samples of a buffer lie and what they mean. Plain data.

mod group;
mod packed;

use std::ops::Range;

pub use self::group::Group;
pub use self::packed::{PackedPlanes, Stack, packed_bytes};
use crate::kernels::common;

pub const MAX_SIDE: usize = 8192;
pub const MAX_CHANNELS: usize = 64;
/// Kernels address a plane's bytes with 31 bits.
pub const MAX_PLANE_BYTES: usize = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)]
pub enum SampleType {
    U8 = common::U8,
    U16 = common::U16,
    S16 = common::S16,
    U32 = common::U32,
    S32 = common::S32,
    F32 = common::F32,
    F64 = common::F64,
    S8 = common::S8,
}

impl SampleType {
    pub const ALL: [Self; 8] =
        [Self::U8, Self::U16, Self::S16, Self::U32, Self::S32, Self::F32, Self::F64, Self::S8];

    pub fn bytes(self) -> usize {
        [1, 2, 2, 4, 4, 4, 8, 1][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["u8", "u16", "s16", "u32", "s32", "f32", "f64", "s8"][self as usize]
    }

    pub fn limits(self) -> (f64, f64) {
        match self {
            Self::U8 => (0.0, u8::MAX.into()),
            Self::S8 => (i8::MIN.into(), i8::MAX.into()),
            Self::U16 => (0.0, u16::MAX.into()),
            Self::S16 => (i16::MIN.into(), i16::MAX.into()),
            Self::U32 => (0.0, u32::MAX.into()),
            Self::S32 => (i32::MIN.into(), i32::MAX.into()),
            Self::F32 | Self::F64 => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether arithmetic on it needs `f64`, because `f32` cannot hold every value.
    pub fn needs_doubles(self) -> bool {
        matches!(self, Self::U32 | Self::S32 | Self::F64)
    }
}

/// What an array's numbers are. A complex one is two samples, its real part first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayType {
    pub sample_type: SampleType,
    pub is_complex: bool,
}

impl ArrayType {
    /// As `f32` or `cf32`.
    pub fn named(name: &str) -> Option<Self> {
        let part = name.strip_prefix('c').unwrap_or(name);
        let sample_type = SampleType::ALL.into_iter().find(|known| known.name() == part)?;
        Some(Self { sample_type, is_complex: part != name })
    }

    /// What each part counts from. RTL-SDR's bytes lie round the middle of their range.
    pub fn zero(self) -> f64 {
        if self.is_complex && self.sample_type == SampleType::U8 { 127.5 } else { 0.0 }
    }

    pub fn parts(self) -> usize {
        1 + usize::from(self.is_complex)
    }

    pub fn bytes(self) -> usize {
        self.parts() * self.sample_type.bytes()
    }
}

impl From<SampleType> for ArrayType {
    fn from(sample_type: SampleType) -> Self {
        Self { sample_type, is_complex: false }
    }
}

impl std::fmt::Display for ArrayType {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}{}", if self.is_complex { "c" } else { "" }, self.sample_type.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlaneShape {
    pub row_bytes: usize,
    pub rows: usize,
}

impl PlaneShape {
    /// The size of its samples, without padding.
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

impl Plane<u64> {
    /// Row `first` and every `step`th after it.
    pub fn rows_from(self, first: usize, step: usize) -> Self {
        Self { data: self.data + (first * self.stride) as u64, stride: self.stride * step }
    }
}

pub type HostInput<'a> = [Plane<&'a [u8]>];
pub type HostOutput<'a> = [Plane<&'a mut [u8]>];

/// The frames that one output is made from.
pub struct Inputs<Frame> {
    /// One from each input pad.
    pub current: Vec<Frame>,
    /// The first pad's frames before and after that, nearest first. There are fewer than an
    /// operation asked for at the ends of a stream.
    pub earlier: Vec<Frame>,
    pub later: Vec<Frame>,
}

impl<Frame> Inputs<Frame> {
    pub fn single(frame: Frame) -> Self {
        Self { current: vec![frame], earlier: Vec::new(), later: Vec::new() }
    }

    pub fn map<Other>(self, mut change: impl FnMut(Frame) -> Other) -> Inputs<Other> {
        let [current, earlier, later] = [self.current, self.earlier, self.later]
            .map(|frames| frames.into_iter().map(&mut change).collect());
        Inputs { current, earlier, later }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Frame> {
        self.current.iter_mut().chain(&mut self.earlier).chain(&mut self.later)
    }
}

/// Y, U, V, R, G, B, grey, alpha, or one site of a Bayer mosaic.
#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    pub plane: usize,
    /// Bytes before the first sample of a row.
    pub offset: usize,
    pub pixel_bytes: usize,
    /// Which rows of the plane it is in. A Bayer site is in every second one.
    pub first_row: usize,
    pub row_step: usize,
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
    /// R, G, B or Y, U, V or grey. In a mosaic: red, the green in red's rows, blue, the other green.
    pub components: Vec<Component>,
    /// Operations pass it unchanged, like any other bytes that no component claims.
    pub alpha: Option<Component>,
    /// The weights of red and blue in luma, unless the format is RGB or Bayer.
    pub luma_weights: Option<(f64, f64)>,
}

impl VideoLayout {
    pub fn is_mosaic(&self) -> bool {
        self.components[0].row_step > 1
    }

    /// Luma, grey, R, G and B, or the Bayer sites.
    pub fn intensity(&self) -> Range<usize> {
        0..self.components.iter().filter(|c| !c.is_chroma).count()
    }

    /// The planes that those are in.
    pub fn intensity_planes(&self) -> Range<usize> {
        0..self.components[self.intensity()].iter().map(|c| c.plane + 1).max().unwrap_or(0)
    }

    pub fn chroma(&self) -> Range<usize> {
        self.intensity().end..self.components.len()
    }

    /// For each sample position in the pattern that repeats along a row, the component that it holds.
    pub fn pattern(&self, plane: usize, row: usize) -> Vec<Option<usize>> {
        let inside = || {
            let numbered = self.components.iter().enumerate();
            numbered.filter(move |(_, c)| c.plane == plane && row % c.row_step == c.first_row)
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
            inside.map(|c| c.width * c.height * self.sample_type.bytes()).sum()
        };
        (0..self.planes.len())
            .filter(|&plane| covered_bytes(plane) < self.planes[plane].bytes())
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    Video(VideoLayout),
    /// Interleaved audio, or bytes read as one channel. Complex numbers are two.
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

    /// Unused low bits of a stored sample.
    pub fn shift(&self) -> u32 {
        if let Self::Video(video) = self { video.shift } else { 0 }
    }

    /// The lowest and highest level.
    pub fn limits(&self) -> (f64, f64) {
        match self {
            Self::Video(video) => (0.0, video.maximum.into()),
            Self::Array { sample_type, .. } => sample_type.limits(),
        }
    }

    /// Of an array, the bytes in one sample of every channel.
    pub fn unit_bytes(&self) -> Option<usize> {
        let Self::Array { sample_type, channels } = self else { return None };
        Some(sample_type.bytes() * channels)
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

/// Changes the byte order of 16-bit samples.
pub fn swap_bytes(samples: &mut [u8]) {
    for word in samples.as_chunks_mut().0 {
        *word = u16::from_be_bytes(*word).to_le_bytes();
    }
}

/// Copies a plane's samples, without the padding of its rows.
pub fn copy_rows(to: &mut Plane<&mut [u8]>, from: &Plane<&[u8]>, row_bytes: usize) {
    for (to, from) in to.data.chunks_mut(to.stride).zip(from.data.chunks(from.stride)) {
        to[..row_bytes].copy_from_slice(&from[..row_bytes]);
    }
}
