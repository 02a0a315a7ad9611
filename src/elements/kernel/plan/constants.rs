//! `__constant__` variables, which the parameters of the same names fill.

use super::parameters::{Number, Parameters};
use super::signature::{Signature, demangled};
use super::types::{Kind, Type};

#[derive(Clone, Debug)]
pub struct Constant {
    pub symbol: String,
    /// Without its namespace.
    pub name: String,
    pub bytes: usize,
    pub element: Option<Type>,
    /// Without `element`: whether the code gives cause to doubt that it holds 32-bit integers, and floats.
    pub is_unclear: [bool; 2],
    /// Whether the code gives it a value.
    pub is_preset: bool,
}

impl Constant {
    pub fn new(symbol: &str, bytes: usize, is_preset: bool) -> Self {
        let full = demangled(symbol).unwrap_or(symbol.into());
        let name = full.rsplit("::").next().unwrap_or_default().into();
        Self {
            symbol: symbol.into(),
            name,
            bytes,
            element: None,
            is_unclear: [false; 2],
            is_preset,
        }
    }

    pub fn encode(&self, numbers: &[Number]) -> Result<Vec<u8>, String> {
        let as_written = Type::as_written(numbers);
        let is_zero = numbers.iter().all(|number| number.as_real() == 0.0);
        if self.element.is_none()
            && self.is_unclear[usize::from(as_written.kind == Kind::Float)]
            && !is_zero
        {
            return Err(format!(
                "The code does not show what __constant__ {} holds. Write floats with a decimal point. For another type, give its bytes with file:PATH, or give a .cu file that declares it without a macro or a typedef",
                self.name
            ));
        }
        let bytes = self.element.unwrap_or(as_written).encode_all(numbers);
        self.padded(
            bytes
                .map_err(|problem| format!("A number in the parameter {} {problem}", self.name))?,
        )
    }

    /// With zeros, so that a short list leaves nothing of a longer one.
    pub fn padded(&self, mut bytes: Vec<u8>) -> Result<Vec<u8>, String> {
        let Self { name, bytes: room, .. } = self;
        if bytes.len() > *room {
            return Err(format!(
                "The parameter {name} has {} bytes, but __constant__ {name} has room for {room}",
                bytes.len()
            ));
        }
        bytes.resize(*room, 0);
        Ok(bytes)
    }

    /// Refuses to let `kernel` read zeros that nobody meant.
    pub fn check_filled(&self, kernel: &Signature, parameters: &Parameters) -> Result<(), String> {
        let is_used =
            kernel.habits.as_ref().is_none_or(|habits| habits.constants.contains(&self.symbol));
        let name = &self.name;
        if is_used && !self.is_preset && parameters.get(name).is_none() {
            return Err(format!(
                "Nothing fills __constant__ {name}. Give it in parameters, as in \"p,{name}=<1,2,1>\" or \"p,{name}=file:PATH\""
            ));
        }
        Ok(())
    }
}
