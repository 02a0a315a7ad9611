//! The `parameters` property.

use std::path::PathBuf;

use super::text::is_in_identifier;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Real(f64),
}

impl Number {
    /// As `256` or `0.5`, or as C has them: `0x100` or `0.5f`.
    pub fn parse(text: &str) -> Option<Self> {
        let hexadecimal =
            text.strip_prefix("0x").and_then(|digits| i128::from_str_radix(digits, 16).ok());
        let real = || text.trim_end_matches('f').parse().ok().filter(|real: &f64| real.is_finite());
        hexadecimal.or(text.parse().ok()).map(Self::Integer).or_else(|| real().map(Self::Real))
    }

    pub fn as_real(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Real(real) => real,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(Number),
    List(Vec<Number>),
    File(PathBuf),
}

/// In the property's own order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters(pub Vec<(String, Value)>);

impl Parameters {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|field| field.0 == name).map(|field| &field.1)
    }

    /// The members of `struct Parameters`: the numbers whose names are C identifiers, sorted so
    /// that their order in the property does not force a compile.
    pub fn members(&self) -> Vec<(&str, f32)> {
        let numbers = self.0.iter().filter_map(|(name, value)| match value {
            Value::Number(number) if is_identifier(name) => {
                Some((name.as_str(), number.as_real() as f32))
            }
            _ => None,
        });
        let mut members: Vec<_> = numbers.collect();
        members.sort_by_key(|member| member.0);
        members
    }

    /// `struct Parameters` as a kernel takes it. C++ gives an empty struct one byte.
    pub fn packed(&self) -> Vec<u8> {
        let mut bytes: Vec<u8> =
            self.members().iter().flat_map(|member| member.1.to_le_bytes()).collect();
        bytes.resize(bytes.len().max(1), 0);
        bytes
    }
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_in_identifier)
}
