//! The text that goes to NVRTC. Only parameters' names are ever part of it, never their values.

use std::fmt::{Display, Write};
use std::path::PathBuf;

use super::parameters::Parameters;
use super::text::is_in_identifier;
use crate::layout::{Layout, SampleType};
use crate::operation::Formats;

const MOST_SOURCE_BYTES: u64 = 4 << 20;
const VARIABLES: [&str; 5] = ["v", "x", "y", "c", "t"];

/// What kernels/kernel/standard.h stands in for.
const C_HEADERS: &str = "assert.h cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h float.h \
    limits.h math.h stddef.h stdint.h stdio.h stdlib.h string.h";
/// It stands in for these too. But older libcu++ has files of the same names, which ours would hide.
const CPP_HEADERS: &str = "cassert cfloat climits cmath cstddef cstdint cstdio cstdlib cstring";

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// What the compiler's messages call it.
    pub name: String,
    pub text: String,
    /// Where `#include "..."` looks.
    pub folder: Option<PathBuf>,
    pub options: Vec<String>,
    /// The templates' instances to compile, as `reduce<float>`.
    pub instances: Vec<String>,
    /// Empty unless the text can see it, so that other kernels are not compiled again for new names.
    parameters_header: String,
}

impl Source {
    pub fn new(
        name: String,
        text: String,
        folder: Option<PathBuf>,
        options: Vec<String>,
        parameters: &Parameters,
    ) -> Result<Self, String> {
        check_size(&name, text.len() as u64)?;
        if text.contains('\0') {
            return Err(format!(
                "{name} is not text. Compiled code must be in a .ptx or .cubin file"
            ));
        }
        let text = CPP_HEADERS
            .split(' ')
            .fold(text, |text, name| text.replace(&format!("<{name}>"), "<rscuda_standard.h>"));
        let (instances, parameters_header) = Default::default();
        let mut source = Self { name, text, folder, options, instances, parameters_header };
        if source.text.contains("rscuda") || source.includes_files() {
            let members: String =
                parameters.members().iter().map(|(name, _)| format!(" float {name};")).collect();
            source.parameters_header = format!("#pragma once\nstruct Parameters {{{members} }};\n");
        }
        Ok(source)
    }

    /// Adds those of the `functions` that name a template's instance. NVRTC pastes them into the source.
    pub fn with_instances<'a>(
        mut self,
        functions: impl Iterator<Item = &'a str>,
    ) -> Result<Self, String> {
        for name in functions.filter(|name| name.contains('<') && !name.ends_with(')')) {
            if !name.chars().all(|c| is_in_identifier(c) || "<>:, *-".contains(c))
                || name.contains("<:")
            {
                return Err(format!(
                    "function \"{name}\" is no template's instance. Write it as \"reduce<float, 256>\""
                ));
            }
            self.instances.push(name.into());
        }
        self.instances.sort();
        self.instances.dedup();
        Ok(self)
    }

    /// If so, the same text may compile to something else later.
    pub fn includes_files(&self) -> bool {
        let headers = self.headers();
        let is_foreign = |line: &str| {
            let included =
                line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
            Some(
                headers
                    .iter()
                    .all(|(name, _)| !included.trim_start().starts_with(&format!("<{name}>"))),
            )
        };
        self.text.lines().any(|line| is_foreign(line) == Some(true))
            || self.options.iter().any(|option| option.contains("-include"))
    }

    /// The name and the text of each header that the plugin supplies.
    pub fn headers(&self) -> Vec<(&str, &str)> {
        let mut headers = vec![
            ("rscuda.h", include_str!("../../../../kernels/kernel/rscuda.h")),
            ("rscuda_cameras.h", include_str!("../../../../kernels/kernel/cameras.h")),
            ("rscuda_parameters.h", &self.parameters_header),
            ("rscuda_standard.h", include_str!("../../../../kernels/kernel/standard.h")),
        ];
        headers.push(("cub/cub.cuh", include_str!("../../../../kernels/kernel/cub.h")));
        let uses_libcudacxx = ["<cuda/", "<cub/", "<cooperative_groups"]
            .iter()
            .any(|start| self.text.contains(start));
        if !uses_libcudacxx {
            headers.push(("type_traits", include_str!("../../../../kernels/kernel/type_traits.h")));
        }
        let names = C_HEADERS.split(' ').chain(CPP_HEADERS.split(' ').filter(|_| !uses_libcudacxx));
        headers.extend(names.map(|name| (name, "#include <rscuda_standard.h>\n")));
        headers
    }

    pub fn from_expression(
        expression: &str,
        formats: &Formats,
        options: Vec<String>,
        parameters: &Parameters,
    ) -> Result<Self, String> {
        let (layout, pads) = (&formats.inputs[0].layout, &formats.pads);
        let output = &formats.output.layout;
        let grey_size = |layout: &Layout| match layout {
            Layout::Video(video) if video.is_mosaic() || video.components.len() == 1 => {
                Some([video.width, video.height])
            }
            _ => None,
        };
        let is_like = !formats.reshapes
            || grey_size(layout).is_some_and(|size| Some(size) == grey_size(output));
        if !is_like || formats.inputs.iter().any(|input| input.layout != *layout) {
            return Err("An expression needs inputs and an output of one format and size, though grey and Bayer may change depth. For others, write a kernel".into());
        }
        check_is_one_expression(expression)?;
        let mut locals = String::new();
        for (name, _) in parameters.members() {
            if VARIABLES.contains(&name) {
                return Err(format!(
                    "The parameter {name} has the name of an expression's own variable. Rename it"
                ));
            }
            let _ = write!(locals, "const float {name} = rscuda_parameters.{name}; ");
        }
        let inputs: String = pads
            .iter()
            .enumerate()
            .map(|(index, pad)| format!("const Real v{pad} = rscuda_levels[{index}]; "))
            .collect();
        // The inner block lets a parameter have the name of any other variable.
        let text = format!(
            "#include <rscuda_parameters.h>\n#define INPUTS {}\n{}{}namespace expression_scope {{\n\
             __device__ inline Real evaluate(const Real* rscuda_levels, const Index x, const int y, const int c, const float t,\n\
             const int width, const int height, const Parameters& rscuda_parameters) {{\n\
             const Real v = rscuda_levels[0]; const float nx = (x + 0.5f) / width, ny = (y + 0.5f) / height; {inputs}{{ {locals}return (\n\
             #line 1 \"expression\"\n{expression} ); }} }} }}\n#line 1 \"expression.cu\"\n{}",
            pads.len(),
            format_constants(layout, output),
            include_str!("../../../../kernels/kernel/expression_math.h"),
            include_str!("../../../../kernels/kernel/expression.cu")
        );
        Self::new("expression".into(), text, None, options, parameters)
    }
}

pub fn check_size(name: &dyn Display, bytes: u64) -> Result<(), String> {
    if bytes > MOST_SOURCE_BYTES {
        return Err(format!(
            "{name} has {bytes} bytes, over the limit of 4 MiB. Compile it with nvcc and give the cubin"
        ));
    }
    Ok(())
}

/// Nothing in an expression may close the brackets round it or reach the preprocessor.
fn check_is_one_expression(expression: &str) -> Result<(), String> {
    const FORBIDDEN: [&str; 13] =
        [";", "{", "}", "#", "\"", "'", "\\", "//", "/*", "<%", "%>", "%:", "??"];
    let refuse = |problem: &str| {
        Err(format!("expression must be one C expression, but {problem}. For more, use source"))
    };
    if let Some(text) = FORBIDDEN.iter().find(|text| expression.contains(**text)) {
        return refuse(&format!("it contains {text}"));
    }
    let depth = expression.chars().try_fold(0_usize, |depth, c| match c {
        '(' => Some(depth + 1),
        ')' => depth.checked_sub(1),
        _ => Some(depth),
    });
    if depth == Some(0) { Ok(()) } else { refuse("its brackets do not match") }
}

fn format_constants(layout: &Layout, output: &Layout) -> String {
    let sample_type = layout.sample_type();
    let [sample, result] = [layout, output].map(|layout| match layout.sample_type() {
        SampleType::U8 => "unsigned char",
        SampleType::S8 => "signed char",
        SampleType::U16 => "unsigned short",
        SampleType::S16 => "short",
        SampleType::U32 => "unsigned",
        SampleType::F64 => "double",
        SampleType::S32 => "int",
        SampleType::F32 => "float",
    });
    let real = if sample_type.needs_doubles() { "double" } else { "float" };
    let ((lowest, highest), shift) = (output.limits(), layout.shift());
    let (index, of_kind) = match layout {
        Layout::Array { channels, .. } => {
            ("long long", format!("#define IS_VIDEO 0\n#define CHANNELS {channels}"))
        }
        Layout::Video(video) => {
            let first = &video.components[0];
            let pattern_samples = first.pixel_bytes / sample_type.bytes();
            let case = |c: usize| {
                let component = &video.components[c];
                let place =
                    component.first_row * pattern_samples + component.offset / sample_type.bytes();
                // With one plane to do, the compiler can work this out for each sample.
                let in_plane = if video.intensity_planes().len() > 1 {
                    format!("plane == {} && ", component.plane)
                } else {
                    String::new()
                };
                format!("{in_plane}(i) == {place} ? {c} : ")
            };
            let defines = format!(
                "#define IS_VIDEO 1\n#define PIXEL_SAMPLES {}\n#define PATTERN_SAMPLES {pattern_samples}\n\
                 #define PATTERN_ROWS {}\n#define COMPONENT_AT(plane, i) ({}-1)",
                pattern_samples / first.step[0],
                first.row_step,
                video.intensity().map(case).collect::<String>()
            );
            ("int", defines)
        }
    };
    format!(
        "using Sample = {sample};\nusing Result = {result};\nusing Real = {real};\nusing Index = {index};\n#define IS_FLOAT {}\n\
         #define LOWEST {lowest:.1}\n#define HIGHEST {highest:.1}\n#define SHIFT {shift}\n{of_kind}\n",
        u8::from(sample_type.is_float())
    )
}
