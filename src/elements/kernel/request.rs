//! What the element's properties and the code's own lines come to, together.

use std::path::Path;
use std::sync::Arc;

use gst::prelude::*;

use super::code::{self, Code};
use super::plan::parameters::{Parameters, Value};
use super::plan::words::{self, Term, Word};
use super::plan::{header, split_passes};
use super::settings::{Properties, Settings};
use crate::failure::{Failure, OrBadSettings, Result};
use crate::operation::Settings as _;
use crate::operation::values::Assigned;

/// The properties that name the code cannot be in it.
const NOT_IN_CODE: [&str; 3] = ["location", "source", "expression"];

pub struct PassRequest {
    pub function: Option<String>,
    pub arguments: Option<Vec<Term>>,
    pub block: Option<String>,
    pub grid: Option<String>,
}

pub struct Request {
    pub code: Arc<Code>,
    pub properties: Properties,
    pub parameters: Parameters,
    pub passes: Vec<PassRequest>,
    has_arguments_in_code: bool,
}

impl Request {
    pub fn new(own: &Properties, code: Arc<Code>) -> Result<Self> {
        let properties = own.over(in_code(&code)?);
        let parameters = code::parameters(&properties)?;
        let Properties { function, arguments, block, grid, .. } = &properties;
        let texts =
            [("function", function), ("arguments", arguments), ("block", block), ("grid", grid)];
        let pass = |[function, arguments, block, grid]: [Option<&str>; 4]| {
            let [function, block, grid] =
                [function, block, grid].map(|text| text.map(String::from));
            PassRequest {
                function,
                arguments: arguments.map(|list| words::parse(list, &parameters)),
                block,
                grid,
            }
        };
        let passes =
            split_passes(texts.map(|(name, text)| (name, text.as_str()))).or_bad_settings()?;
        let passes = passes.into_iter().map(pass).collect();
        let has_arguments_in_code = own.arguments.as_str().is_none();
        Ok(Self { code, properties, parameters, passes, has_arguments_in_code })
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.passes.iter().flat_map(|pass| pass.arguments.iter().flatten())
    }

    pub fn words(&self) -> impl Iterator<Item = &Word> {
        self.terms().filter_map(|term| term.word.as_ref().ok())
    }

    /// Setting `arguments` anew, even to the same, reads its files again.
    pub fn has_arguments_of(&self, other: &Self) -> bool {
        match self.has_arguments_in_code && other.has_arguments_in_code {
            true => Arc::ptr_eq(&self.code, &other.code),
            false => self.properties.arguments == other.properties.arguments,
        }
    }

    /// Whether all is the same but the values of parameters, which may change with every buffer.
    pub fn has_launches_of(&self, other: &Self) -> bool {
        fn texts(
            Properties { function, arguments, block, grid, .. }: &Properties,
        ) -> [Option<&str>; 4] {
            [function, arguments, block, grid].map(|text| text.as_str())
        }
        texts(&self.properties) == texts(&other.properties) && self.files().eq(other.files())
    }

    /// Those of the arguments and of the parameters.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let of_words = self.words().filter_map(|word| match word {
            Word::File { path, .. } => Some(path.as_path()),
            _ => None,
        });
        of_words.chain(self.parameters.0.iter().filter_map(|(_, value)| match value {
            Value::File(path) => Some(path.as_path()),
            _ => None,
        }))
    }
}

/// Each is read as `gst-launch-1.0` would read it.
fn in_code(code: &Code) -> Result<Properties> {
    let (Code::Source { name: file, text, .. }, mut settings) = (code, Settings::default()) else {
        return Ok(Properties::default());
    };
    for (name, text) in header::properties(text) {
        let row = Settings::properties()
            .iter()
            .find(|row| row.name == name && !NOT_IN_CODE.contains(&name));
        let Some(row) = row else { continue };
        let value = match row.spec().value_type() {
            glib::Type::STRING => Ok(text.to_value()),
            kind => glib::Value::deserialize(&text, kind),
        };
        let value = value.map_err(|_| {
            Failure::settings(format!(
                "The line \"//! {name}: {text}\" of {file} cannot be read. Write its value as for gst-launch-1.0, without quotes"
            ))
        })?;
        (row.set)(&mut settings, &value);
        settings.after_set(row.name);
    }
    Ok(settings.own)
}

impl Properties {
    /// These where they are set, and otherwise `defaults`.
    fn over(&self, defaults: Self) -> Self {
        let (mut all, has_output) = (self.clone(), self.ends.has_output());
        for (own, default) in [
            (&mut all.function, defaults.function),
            (&mut all.arguments, defaults.arguments),
            (&mut all.block, defaults.block),
            (&mut all.grid, defaults.grid),
            (&mut all.options, defaults.options),
        ] {
            if own.as_str().is_none() {
                *own = default;
            }
        }
        // The code's promise is about its own launches and output.
        let launches = [&self.function, &self.arguments, &self.block, &self.grid];
        if !(self.has_writes_all || has_output || launches.iter().any(|own| own.as_str().is_some()))
        {
            all.writes_all = defaults.writes_all;
        }
        if all.shared_memory == 0 {
            all.shared_memory = defaults.shared_memory;
        }
        if let Some(mut merged) = defaults.parameters.as_deref().cloned() {
            merged.extend(
                self.parameters
                    .iter()
                    .flat_map(|own| own.iter())
                    .map(|(name, value)| (name, value.clone())),
            );
            all.parameters = Some(Assigned::new(merged));
        }
        all.ends.input_caps = all.ends.input_caps.or(defaults.ends.input_caps);
        if !has_output {
            (all.ends.output_caps, all.ends.output_array) =
                (defaults.ends.output_caps, defaults.ends.output_array);
        }
        if !all.ends.has_sample_format {
            all.ends.sample_format = defaults.ends.sample_format;
        }
        all
    }
}
