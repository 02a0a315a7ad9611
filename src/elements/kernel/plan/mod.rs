//! What `cudakernel` knows of a user's kernel: its source, signature, arguments and launch shape.
//! No GStreamer and no CUDA. Errors are sentences for the user.

pub mod arguments;
mod cubin;
pub mod launch;
mod ptx;
pub mod signature;
pub mod source;

use signature::Signature;

/// Code that the driver can load.
pub struct Program {
    /// A cubin, or PTX that ends in a NUL.
    pub image: Vec<u8>,
    pub kernels: Vec<Signature>,
}

impl Program {
    pub fn from_ptx(text: &str) -> Result<Self, String> {
        // The driver rejects other characters even in comments.
        let mut image: Vec<u8> =
            text.chars().map(|c| if c.is_ascii() && c != '\0' { c as u8 } else { b'?' }).collect();
        image.push(0);
        Ok(Self { image, kernels: ptx::signatures(text)? })
    }

    pub fn from_cubin(image: Vec<u8>) -> Result<Self, String> {
        Ok(Self { kernels: cubin::signatures(&image)?, image })
    }

    /// The kernel that `function` names, mangled or not, or else the only one.
    pub fn find(&self, function: Option<&str>) -> Result<&Signature, String> {
        let matching: Vec<_> = self
            .kernels
            .iter()
            .filter(|kernel| function.is_none_or(|name| kernel.answers_to(name)))
            .collect();
        let choose = |problem: &str| {
            let present: Vec<_> = self.kernels.iter().map(Signature::to_string).collect();
            Err(format!("{problem}. Set function to one of: {}", present.join("; ")))
        };
        match (&matching[..], function) {
            ([kernel], _) => Ok(kernel),
            _ if self.kernels.is_empty() => {
                Err("The code has no kernel. Mark one __global__".into())
            }
            ([], Some(name)) => choose(&format!("There is no kernel \"{name}\"")),
            _ => choose("There are several kernels to choose from"),
        }
    }
}

/// The `parameters` property, in its own order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters(pub Vec<(String, Number)>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Real(f64),
}

impl Number {
    pub fn as_real(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Real(real) => real,
        }
    }
}

impl Parameters {
    pub fn get(&self, name: &str) -> Option<Number> {
        self.0.iter().find(|field| field.0 == name).map(|field| field.1)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|field| field.0.as_str())
    }

    /// The members of `struct Parameters`: the fields whose names are C identifiers, sorted so
    /// that their order in the property does not force a compile.
    pub fn members(&self) -> Vec<(&str, f32)> {
        let is_identifier = |name: &str| {
            !name.starts_with(|c: char| c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let fields = self.0.iter().filter(|field| is_identifier(&field.0));
        let mut members: Vec<_> =
            fields.map(|(name, value)| (name.as_str(), value.as_real() as f32)).collect();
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
