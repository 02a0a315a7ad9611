//! Reads `cudakernel`'s code and parameters from its properties.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::settings::{Origin, Settings};
use crate::Failure;
use crate::base::properties::{as_number, printed};
use crate::elements::kernel::plan::source::{Source, check_size};
use crate::elements::kernel::plan::{Number, Parameters, Program};
use crate::files::NamedFile;
use crate::layout::Layout;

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
    pub fn read(settings: &Settings) -> Result<Self, Failure> {
        let text = settings.code.as_str().ok_or_else(|| {
            Failure::settings("There is no kernel. Set expression, source or location")
        })?;
        match settings.origin {
            Origin::Expression => Ok(Self::Expression(text.into())),
            Origin::Source => Ok(Self::Source {
                name: "source".into(),
                text: text.trim_start_matches('\u{feff}').into(),
                folder: None,
            }),
            Origin::Location => Self::read_file(Path::new(text)),
        }
    }

    fn read_file(path: &Path) -> Result<Self, Failure> {
        let file = NamedFile::find("location", path)?;
        let read_text =
            || Ok::<_, Failure>(encoding_rs::UTF_8.decode(&file.read()?).0.into_owned());
        let program = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "cubin" => Program::from_cubin(file.read()?),
            Some(extension) if extension == "ptx" => Program::from_ptx(&read_text()?),
            _ => {
                check_size(&file, file.bytes).map_err(Failure::settings)?;
                let folder = path.parent().map(|folder| Path::new(".").join(folder));
                return Ok(Self::Source {
                    name: path.display().to_string(),
                    text: read_text()?,
                    folder,
                });
            }
        };
        program
            .map(|program| Self::Compiled(Arc::new(program)))
            .map_err(|problem| file.problem(format_args!("cannot be used. {problem}")))
    }

    pub fn recipe(&self, layout: &Layout, parameters: &Parameters) -> Result<Recipe, String> {
        Ok(match self {
            Self::Expression(expression) => {
                Recipe::Compile(Source::from_expression(expression, layout, parameters)?)
            }
            Self::Source { name, text, folder } => Recipe::Compile(Source::new(
                name.clone(),
                text.clone(),
                folder.clone(),
                parameters,
            )?),
            Self::Compiled(program) => Recipe::Load(program.clone()),
        })
    }
}

pub fn parameters(settings: &Settings) -> Result<Parameters, Failure> {
    let field = |(name, value): (&glib::GStr, &glib::SendValue)| {
        // A double cannot hold every 64-bit integer.
        let wide = value.get::<u64>().map(i128::from).or(value.get::<i64>().map(i128::from)).ok();
        let is_real = [glib::Type::F32, glib::Type::F64].contains(&value.type_());
        let number = wide
            .map(Number::Integer)
            .or(value.get::<bool>().ok().map(|flag| Number::Integer(flag.into())))
            .or_else(|| {
                as_number(value).map(|real| {
                    if is_real || real.fract() != 0.0 {
                        Number::Real(real)
                    } else {
                        Number::Integer(real as i128)
                    }
                })
            });
        let problem = || {
            format!(
                "The parameter {name} is {}, not a number. Write parameters=\"p,{name}=0.5\"",
                printed(value)
            )
        };
        number.map(|number| (name.to_string(), number)).ok_or_else(|| Failure::settings(problem()))
    };
    settings
        .parameters
        .iter()
        .flat_map(|structure| structure.iter())
        .map(field)
        .collect::<Result<_, _>>()
        .map(Parameters)
}
