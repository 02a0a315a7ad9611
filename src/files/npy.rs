//! NumPy's `.npy` files of numbers.

use npyz::{DType, Endianness, NpyHeader, TypeChar};

use super::NamedFile;
use crate::failure::Result;

pub struct Array {
    pub shape: Vec<usize>,
    /// As NumPy abbreviates a type: `f`, `i`, `u` or `b`, and the bytes of one.
    pub kind: (TypeChar, usize),
    /// In numbers, for each axis.
    strides: Vec<usize>,
    /// Little-endian.
    data: Vec<u8>,
    decode: fn(&[u8]) -> f64,
}

impl NamedFile<'_> {
    pub(super) fn npy_header(&self) -> Result<NpyHeader> {
        NpyHeader::from_reader(self.open()?).map_err(|error| self.damaged(error))
    }

    /// How many numbers it holds, if it is a `.npy` file.
    pub fn npy_length(&self) -> Option<u64> {
        self.npy_header()
            .ok()?
            .shape()
            .iter()
            .try_fold(1_u32, |all, side| all.checked_mul((*side).try_into().ok()?))
            .map(u64::from)
    }
}

impl Array {
    pub fn read(file: &NamedFile) -> Result<Self> {
        let (mut array, parts) = Self::read_parts(file)?;
        if parts > 1 {
            return Err(file.problem(
                "holds complex numbers, not real ones. Convert them with real, abs or view",
            ));
        }
        array.shape.pop();
        array.strides.pop();
        Ok(array)
    }

    /// With one more axis at the end for the parts of a number, and how many those are: 2 if it is complex.
    pub fn read_parts(file: &NamedFile) -> Result<(Self, usize)> {
        let mut data = file.read()?;
        let mut rest = data.as_slice();
        let header = NpyHeader::from_reader(&mut rest).map_err(|error| file.damaged(error))?;
        data.drain(..data.len() - rest.len());

        let unreadable = || {
            let name = header.dtype().descr();
            file.problem(format_args!(
                "holds {name}, which are not real numbers. Convert them with astype"
            ))
        };
        let DType::Plain(dtype) = header.dtype() else { return Err(unreadable()) };
        let (kind, parts) = match (dtype.type_char(), dtype.size_field() as usize) {
            (TypeChar::Complex, bytes) => ((TypeChar::Float, bytes / 2), 2),
            kind => (kind, 1),
        };
        macro_rules! decoder {
            ($number:ty) => {
                |bytes| {
                    <$number>::from_le_bytes(*bytes.first_chunk().expect("the length was checked"))
                        as f64
                }
            };
        }
        let decode: fn(&[u8]) -> f64 = match kind {
            (TypeChar::Bool | TypeChar::Uint, 1) => decoder!(u8),
            (TypeChar::Uint, 2) => decoder!(u16),
            (TypeChar::Uint, 4) => decoder!(u32),
            (TypeChar::Uint, 8) => decoder!(u64),
            (TypeChar::Int, 1) => decoder!(i8),
            (TypeChar::Int, 2) => decoder!(i16),
            (TypeChar::Int, 4) => decoder!(i32),
            (TypeChar::Int, 8) => decoder!(i64),
            (TypeChar::Float, 2) => |bytes| half::f16::from_le_bytes([bytes[0], bytes[1]]).into(),
            (TypeChar::Float, 4) => decoder!(f32),
            (TypeChar::Float, 8) => decoder!(f64),
            _ => return Err(unreadable()),
        };
        let shape: Vec<_> =
            header.shape().iter().map(|side| *side as usize).chain([parts]).collect();
        let strides = header
            .strides()
            .iter()
            .map(|stride| (*stride as usize).saturating_mul(parts))
            .chain([1])
            .collect();
        let bytes = shape.iter().try_fold(kind.1, |bytes, side| bytes.checked_mul(*side));
        if bytes.is_none_or(|bytes| bytes > data.len()) {
            return Err(
                file.damaged(format_args!("it is too short for the shape {:?}", header.shape()))
            );
        }
        if dtype.endianness() == Endianness::Big {
            data.chunks_mut(kind.1).for_each(<[u8]>::reverse);
        }
        Ok((Self { shape, kind, strides, data, decode }, parts))
    }

    /// In C order, whichever the file has.
    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> {
        (0..self.shape.iter().product()).map(|mut index: usize| {
            let mut place = 0;
            for (side, stride) in self.shape.iter().zip(&self.strides).rev() {
                (place, index) = (place + index % side * stride, index / side);
            }
            (self.decode)(&self.data[place * self.kind.1..])
        })
    }
}
