//! The numbers that a kernel can take, and how to write and read them.

use std::fmt;

use super::parameters::Number;
use super::text::is_in_identifier;
use crate::layout::SampleType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Pointer,
    Float,
    /// At eight bytes, this may still be a pointer that PTX does not mark as one.
    Integer(Sign),
    Struct,
    /// The cubin of an `extern "C"` kernel records only sizes.
    Unknown,
}

/// PTX does not record whether an integer is signed. A C++ kernel's mangled name does, so this is
/// `Either` for an `extern "C"` kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sign {
    Signed,
    Unsigned,
    Boolean,
    Either,
}

/// A value of some kind, or one of CUDA's vectors of them, such as `uchar4`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    pub kind: Kind,
    /// For one lane of a vector.
    pub bytes: usize,
    pub lanes: usize,
}

impl Type {
    pub fn scalar(kind: Kind, bytes: usize) -> Self {
        Self { kind, bytes, lanes: 1 }
    }

    /// As C spells it, with any qualifiers and stars, or as `u8` to `f64`.
    pub fn named(text: &str) -> Option<Self> {
        use Kind::{Float, Integer};
        use Sign::{Boolean, Either, Signed, Unsigned};
        const QUALIFIERS: [&str; 7] =
            ["const", "volatile", "restrict", "__restrict", "__restrict__", "static", "std"];
        let words = text.split(|c| !is_in_identifier(c));
        let words: Vec<_> =
            words.filter(|word| !word.is_empty() && !QUALIFIERS.contains(word)).collect();
        let scalar = |name: &str| {
            let (kind, bytes) = match name {
                "float" | "f32" => (Float, 4),
                "double" | "f64" => (Float, 8),
                "half" | "__half" => (Float, 2),
                "bool" => (Integer(Boolean), 1),
                "char" => (Integer(Either), 1),
                "signed char" | "int8_t" | "s8" => (Integer(Signed), 1),
                "short" | "int16_t" | "s16" => (Integer(Signed), 2),
                "int" | "int32_t" | "s32" => (Integer(Signed), 4),
                "long" | "long long" | "longlong" | "int64_t" | "s64" => (Integer(Signed), 8),
                "unsigned char" | "uchar" | "uint8_t" | "u8" => (Integer(Unsigned), 1),
                "unsigned short" | "ushort" | "uint16_t" | "u16" => (Integer(Unsigned), 2),
                "unsigned" | "unsigned int" | "uint" | "uint32_t" | "u32" => (Integer(Unsigned), 4),
                "unsigned long" | "unsigned long long" | "ulong" | "ulonglong" | "size_t"
                | "uint64_t" | "u64" => (Integer(Unsigned), 8),
                _ => return None,
            };
            Some(Self::scalar(kind, bytes))
        };
        let name = words.join(" ");
        scalar(&name).or_else(|| {
            let lane = name.strip_suffix(['1', '2', '3', '4'])?;
            Some(Self { lanes: name[lane.len()..].parse().ok()?, ..scalar(lane)? })
        })
    }

    /// For numbers whose declaration is not known: one real number makes them all floats.
    pub fn as_written(numbers: &[Number]) -> Self {
        let is_real = numbers.iter().any(|number| matches!(number, Number::Real(_)));
        Self::scalar(if is_real { Kind::Float } else { Kind::Unknown }, 4)
    }

    pub fn total_bytes(self) -> usize {
        self.bytes * self.lanes
    }

    /// Whether its lanes hold the same numbers as `other`'s, signs apart.
    pub fn agrees_with(self, other: Self) -> bool {
        self.bytes == other.bytes && (self.kind == Kind::Float) == (other.kind == Kind::Float)
    }

    /// For one lane of a vector.
    pub fn sample_type(self) -> Option<SampleType> {
        let is_it = |sample_type: &SampleType| {
            Self::named(sample_type.name()) == Some(Self { lanes: 1, ..self })
        };
        SampleType::ALL.into_iter().find(is_it)
    }

    /// One lane. Where the type is not known, the number goes as it is written.
    pub fn encode(self, number: Number) -> Result<Vec<u8>, String> {
        let real = number.as_real();
        match (self.kind, number, self.bytes) {
            (Kind::Float, _, 2) => Ok(half::f16::from_f64(real).to_le_bytes().into()),
            (Kind::Float, _, 4) | (Kind::Unknown, Number::Real(_), 4) => {
                Ok((real as f32).to_le_bytes().into())
            }
            (Kind::Float, _, 8) | (Kind::Unknown, Number::Real(_), 8) => {
                Ok(real.to_le_bytes().into())
            }
            (Kind::Integer(_) | Kind::Unknown, _, bytes @ (1 | 2 | 4 | 8)) => {
                let integer =
                    if let Number::Integer(integer) = number { integer } else { real as i128 };
                let half = 1 << (8 * bytes - 1);
                let range = match self.kind {
                    Kind::Integer(Sign::Boolean) => 0..2,
                    Kind::Integer(Sign::Signed) => -half..half,
                    Kind::Integer(Sign::Unsigned) => 0..2 * half,
                    _ => -half..2 * half,
                };
                let fits = range.contains(&integer) && real.fract() == 0.0;
                fits.then(|| integer.to_le_bytes()[..bytes].into())
                    .ok_or_else(|| format!("is {real}, which does not fit the kernel's {self}"))
            }
            _ => Err(format!("is a number but the kernel wants: {self}")),
        }
    }

    pub fn encode_all(self, numbers: &[Number]) -> Result<Vec<u8>, String> {
        let lanes: Result<Vec<_>, _> = numbers.iter().map(|number| self.encode(*number)).collect();
        Ok(lanes?.concat())
    }

    /// One lane of a number.
    pub fn decode(self, bytes: &[u8]) -> Number {
        let mut wide = [0; 8];
        wide[..self.bytes].copy_from_slice(&bytes[..self.bytes]);
        let (bits, spare) = (u64::from_le_bytes(wide), 64 - 8 * self.bytes);
        match (self.kind, self.bytes) {
            (Kind::Float, 2) => Number::Real(half::f16::from_bits(bits as u16).into()),
            (Kind::Float, 4) => Number::Real(f32::from_bits(bits as u32).into()),
            (Kind::Float, _) => Number::Real(f64::from_bits(bits)),
            (Kind::Integer(Sign::Signed), _) => {
                Number::Integer(((bits << spare) as i64 >> spare).into())
            }
            _ => Number::Integer(bits.into()),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.kind, self.bytes) {
            (Kind::Pointer, _) => write!(f, "pointer"),
            (Kind::Float, 2) => write!(f, "half"),
            (Kind::Float, 4) => write!(f, "float"),
            (Kind::Float, _) => write!(f, "double"),
            (Kind::Integer(Sign::Boolean), _) => write!(f, "bool"),
            (Kind::Integer(Sign::Unsigned), bytes) => {
                write!(f, "unsigned {}-bit integer", 8 * bytes)
            }
            (Kind::Integer(_), bytes) => write!(f, "{}-bit integer", 8 * bytes),
            (Kind::Struct, bytes) => write!(f, "{bytes}-byte struct"),
            (Kind::Unknown, bytes) => write!(f, "{bytes} bytes"),
        }
    }
}
