//! What a kernel takes.

use std::fmt;

use super::habits::Habits;
use super::types::{Kind, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameter {
    pub passed_as: Type,
    pub offset: usize,
    /// What a pointer points to, or which vector a struct is, where a declaration shows that.
    pub element: Option<Type>,
}

impl Parameter {
    pub fn new(kind: Kind, offset: usize, bytes: usize) -> Self {
        Self { passed_as: Type::scalar(kind, bytes), offset, element: None }
    }

    pub fn end(&self) -> usize {
        self.offset + self.passed_as.bytes
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub symbol: String,
    /// As in C++, with its parameters, if the symbol is mangled.
    declaration: Option<String>,
    pub parameters: Vec<Parameter>,
    /// `None` in a cubin.
    pub habits: Option<Habits>,
}

impl Signature {
    /// A mangled name says more about the parameters than the code does.
    pub fn new(symbol: &str, mut parameters: Vec<Parameter>, habits: Option<Habits>) -> Self {
        let declaration = demangled(symbol).map(|text| text.trim_start_matches("void ").to_owned());
        let types = declaration
            .as_deref()
            .map(parameter_types)
            .filter(|types| types.len() == parameters.len());
        for (parameter, name) in parameters.iter_mut().zip(types.unwrap_or_default()) {
            parameter.element = element_type(name);
            parameter.passed_as.kind = match parameter.element {
                _ if name.contains('*') && !name.ends_with('>') => Kind::Pointer,
                Some(number) if parameter.passed_as.kind != Kind::Struct && number.lanes == 1 => {
                    number.kind
                }
                _ => parameter.passed_as.kind,
            };
        }
        Self { symbol: symbol.into(), declaration, parameters, habits }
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
        self.parameters.last().map_or(0, Parameter::end)
    }
}

/// `None` for a name of C's.
pub fn demangled(symbol: &str) -> Option<String> {
    cpp_demangle::Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?.demangle().ok()
}

/// What a declared type is, or points to directly.
pub fn element_type(declared: &str) -> Option<Type> {
    Type::named(declared).filter(|_| declared.matches('*').count() < 2)
}

pub fn parameter_types(declaration: &str) -> Vec<&str> {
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
        let parameters: Vec<_> =
            self.parameters.iter().map(|parameter| parameter.passed_as.to_string()).collect();
        match &self.declaration {
            Some(declaration) => f.write_str(declaration),
            None => write!(f, "{}({})", self.symbol, parameters.join(", ")),
        }
    }
}
