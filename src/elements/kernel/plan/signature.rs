//! What a kernel takes.

use std::fmt;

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameter {
    pub kind: Kind,
    pub offset: usize,
    pub bytes: usize,
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.kind, self.bytes) {
            (Kind::Pointer, _) => write!(f, "pointer"),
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

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub symbol: String,
    /// As in C++, with its parameters, if the symbol is mangled.
    declaration: Option<String>,
    pub parameters: Vec<Parameter>,
}

impl Signature {
    /// A mangled name says more about the parameters than the code does.
    pub fn new(symbol: &str, mut parameters: Vec<Parameter>) -> Self {
        let mangled = Some(symbol).filter(|symbol| symbol.starts_with("_Z"));
        let declaration =
            mangled.and_then(|symbol| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok());
        let declaration = declaration.map(|text| text.trim_start_matches("void ").to_owned());
        let types = declaration
            .as_deref()
            .map(parameter_types)
            .filter(|types| types.len() == parameters.len());
        for (parameter, name) in parameters.iter_mut().zip(types.unwrap_or_default()) {
            parameter.kind = match name {
                _ if name.contains('*') && !name.ends_with('>') => Kind::Pointer,
                "float" | "double" => Kind::Float,
                "bool" => Kind::Integer(Sign::Boolean),
                "char" => Kind::Integer(Sign::Either),
                "signed char" | "short" | "int" | "long" | "long long" => {
                    Kind::Integer(Sign::Signed)
                }
                _ if name.starts_with("unsigned ") => Kind::Integer(Sign::Unsigned),
                _ => parameter.kind,
            };
        }
        Self { symbol: symbol.into(), declaration, parameters }
    }

    pub fn is_mangled(&self) -> bool {
        self.declaration.is_some()
    }

    /// The symbol, the declaration, or that without its parameters, template arguments or namespace.
    pub fn answers_to(&self, name: &str) -> bool {
        let in_cpp = |declaration: &String| {
            let qualified = declaration.rsplit_once('(').map_or("", |parts| parts.0);
            let untemplated = qualified.split('<').next().unwrap_or(qualified);
            let is_named = |known: &&str| *known == name || known.ends_with(&format!("::{name}"));
            [declaration, qualified, untemplated].iter().any(is_named)
        };
        self.symbol == name || self.declaration.as_ref().is_some_and(in_cpp)
    }

    pub fn argument_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.offset + last.bytes)
    }
}

fn parameter_types(declaration: &str) -> Vec<&str> {
    let list = declaration.rsplit_once('(').map_or("", |parts| parts.1).trim_end_matches(')');
    let mut depth = 0;
    let separates = |c: char| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        c == ',' && depth == 0
    };
    list.split(separates).map(str::trim).collect()
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(Parameter::to_string).collect();
        match &self.declaration {
            Some(declaration) => f.write_str(declaration),
            None => write!(f, "{}({})", self.symbol, parameters.join(", ")),
        }
    }
}
