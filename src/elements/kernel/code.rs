//! Reads `cudakernel`'s code and parameters from its properties.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::plan::parameters::{Number, Parameters, Value};
use super::plan::source::{Source, check_size};
use super::plan::{Program, options};
use super::settings::Properties;
use crate::failure::{Failure, OrBadSettings, Result};
use crate::files::NamedFile;
use crate::operation::Formats;
use crate::operation::values::{as_number, printed};

pub enum Code {
    Expression(String),
    Source { name: String, text: String, folder: Option<PathBuf> },
    Compiled(Arc<Program>),
}

/// What a module is made from.
#[derive(Clone)]
pub enum Recipe {
    Compile(Source),
    Load(Arc<Program>),
}

impl PartialEq for Recipe {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Compile(a), Self::Compile(b)) => a == b,
            (Self::Load(a), Self::Load(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Code {
    pub fn read(properties: &Properties) -> Result<Self> {
        match (
            properties.location.as_path(),
            properties.source.as_str(),
            properties.expression.as_str(),
        ) {
            (Some(path), ..) => Self::read_file(path),
            (_, Some(source), _) => {
                let text = source.trim_start_matches('\u{feff}').into();
                Ok(Self::Source { name: "source".into(), text, folder: None })
            }
            (.., Some(expression)) => Ok(Self::Expression(expression.into())),
            _ => Err(Failure::settings("There is no kernel. Set expression, source or location")),
        }
    }

    fn read_file(path: &Path) -> Result<Self> {
        let file = NamedFile::find("location", path)?;
        let read_text =
            || file.read().map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned());
        let program = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "cubin" => Program::from_cubin(file.read()?),
            Some(extension) if extension == "ptx" => Program::from_ptx(&read_text()?),
            _ => {
                check_size(&file, file.bytes).or_bad_settings()?;
                let folder = path.parent().map(|folder| Path::new(".").join(folder));
                let name = path.display().to_string();
                return Ok(Self::Source { name, text: read_text()?, folder });
            }
        };
        program
            .map(|program| Self::Compiled(Arc::new(program)))
            .map_err(|problem| file.problem(format_args!("cannot be used. {problem}")))
    }

    pub fn recipe(
        &self,
        properties: &Properties,
        formats: &Formats,
        parameters: &Parameters,
    ) -> Result<Recipe, String> {
        let words = properties
            .options
            .as_str()
            .filter(|text| !text.trim().is_empty())
            .map(glib::shell_parse_argv);
        let words =
            words.transpose().map_err(|error| format!("options cannot be read: {error}"))?;
        let options =
            options::for_nvrtc(words.iter().flatten().map(|word| word.to_string_lossy().into()))?;
        Ok(match self {
            Self::Expression(expression) => {
                let source = Source::from_expression(expression, formats, options, parameters)?;
                Recipe::Compile(source)
            }
            Self::Source { name, text, folder } => {
                let source =
                    Source::new(name.clone(), text.clone(), folder.clone(), options, parameters)?;
                let functions =
                    properties.function.as_str().unwrap_or_default().split(';').map(str::trim);
                Recipe::Compile(source.with_instances(functions)?)
            }
            Self::Compiled(_) if !options.is_empty() => {
                return Err(
                    "options is set, but the code is compiled already. Give the .cu file".into()
                );
            }
            Self::Compiled(program) => Recipe::Load(program.clone()),
        })
    }
}

fn number(value: &glib::SendValue) -> Option<Number> {
    // A double cannot hold every 64-bit integer.
    let wide = value.get::<u64>().map(i128::from).or(value.get::<i64>().map(i128::from)).ok();
    let is_real = [glib::Type::F32, glib::Type::F64].contains(&value.type_());
    wide.or(value.get::<bool>().ok().map(i128::from)).map(Number::Integer).or_else(|| {
        let real = as_number(value)?;
        Some(if is_real || real.fract() != 0.0 {
            Number::Real(real)
        } else {
            Number::Integer(real as i128)
        })
    })
}

/// Lists within a list, as for a matrix, run on.
fn numbers(value: &glib::SendValue) -> Option<Vec<Number>> {
    let array = value.get::<gst::ArrayRef>().ok().map(|array| array.as_slice());
    match array.or(value.get::<gst::ListRef>().ok().map(|list| list.as_slice())) {
        Some(items) => Some(items.iter().map(numbers).collect::<Option<Vec<_>>>()?.concat()),
        None => Some(vec![number(value)?]),
    }
}

pub fn parameters(properties: &Properties) -> Result<Parameters> {
    let field = |(name, value): (&glib::GStr, &glib::SendValue)| {
        let file = value.get::<&str>().ok().and_then(|text| text.strip_prefix("file:"));
        let read = number(value)
            .map(Value::Number)
            .or(numbers(value).map(Value::List))
            .or(file.map(|path| Value::File(path.into())));
        read.map(|read| (name.to_string(), read)).ok_or_else(|| {
            Failure::settings(format!(
                "The parameter {name} is {}, not a number, a list or a file. Write parameters=\"p,{name}=0.5\", or {name}=<1,2,1>, or {name}=file:PATH",
                printed(value)
            ))
        })
    };
    let fields = properties.parameters.iter().flat_map(|structure| structure.iter());
    fields.map(field).collect::<Result<_, _>>().map(Parameters)
}
