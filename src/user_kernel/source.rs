//! The text that goes to NVRTC. Only parameters' names are ever part of it, never their values.

use std::fmt::{Display, Write};
use std::path::PathBuf;

use super::Parameters;
use crate::frame::{Layout, SampleType};

const MOST_SOURCE_BYTES: u64 = 4 << 20;
const VARIABLES: [&str; 5] = ["v", "x", "y", "c", "t"];

/// What kernels/user/standard.h stands in for.
const STANDARD_HEADERS: &str = "assert.h cassert cfloat climits cmath cstddef cstdint cstdio cstdlib cuda.h \
    cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h float.h limits.h math.h stddef.h stdint.h \
    stdio.h stdlib.h";

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// What the compiler's messages call it.
    pub name: String,
    pub text: String,
    /// Where `#include "..."` looks.
    pub folder: Option<PathBuf>,
    /// Empty unless the text can see it, so that other kernels are not compiled again for new names.
    parameters_header: String,
}

impl Source {
    pub fn new(
        name: String,
        text: String,
        folder: Option<PathBuf>,
        parameters: &Parameters,
    ) -> Result<Self, String> {
        check_size(&name, text.len() as u64)?;
        if text.contains('\0') {
            return Err(format!(
                "{name} is not text. Compiled code must be in a .ptx or .cubin file"
            ));
        }
        let mut source = Self { name, text, folder, parameters_header: String::new() };
        if source.text.contains("rscuda") || source.includes_files() {
            let members: String =
                parameters.members().iter().map(|(name, _)| format!(" float {name};")).collect();
            source.parameters_header = format!("#pragma once\nstruct Parameters {{{members} }};\n");
        }
        Ok(source)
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
    }

    /// Names and texts.
    pub fn headers(&self) -> Vec<(&str, &str)> {
        let mut headers = vec![
            ("rscuda.h", include_str!("../../kernels/user/rscuda.h")),
            ("rscuda_parameters.h", &self.parameters_header),
            ("rscuda_standard.h", include_str!("../../kernels/user/standard.h")),
        ];
        headers.extend(
            STANDARD_HEADERS.split(' ').map(|name| (name, "#include <rscuda_standard.h>\n")),
        );
        headers
    }

    pub fn from_expression(
        expression: &str,
        layout: &Layout,
        parameters: &Parameters,
    ) -> Result<Self, String> {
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
        // The inner block lets a parameter be called width or height.
        let text = format!(
            "#include <rscuda_parameters.h>\n{}{}namespace expression_scope {{\n\
             __device__ inline Real evaluate(const Real v, const Index x, const int y, const int c, const float t,\n\
             const int width, const int height, const Parameters& rscuda_parameters) {{ {{ {locals}return (\n\
             #line 1 \"expression\"\n{expression} ); }} }} }}\n#line 1 \"expression.cu\"\n{}",
            format_constants(layout),
            include_str!("../../kernels/user/expression_math.h"),
            include_str!("../../kernels/user/expression.cu")
        );
        Self::new("expression".into(), text, None, parameters)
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

fn format_constants(layout: &Layout) -> String {
    let sample_type = layout.sample_type();
    let (sample, real) = match sample_type {
        SampleType::U8 => ("unsigned char", "float"),
        SampleType::U16 => ("unsigned short", "float"),
        SampleType::S16 => ("short", "float"),
        SampleType::S32 => ("int", "double"),
        SampleType::F32 => ("float", "float"),
    };
    let (index, (lowest, highest), shift, of_kind) = match layout {
        Layout::Array { channels, .. } => (
            "long long",
            sample_type.limits(),
            0,
            format!("#define IS_VIDEO 0\n#define CHANNELS {channels}"),
        ),
        Layout::Video(video) => {
            let pixel_samples = video.components[0].pixel_bytes / sample_type.bytes();
            let pattern = video.pattern(0).into_iter().take(pixel_samples).enumerate();
            let intensity = pattern.filter_map(|(i, component)| {
                Some((i, component.filter(|c| video.intensity().contains(c))?))
            });
            let cases: String =
                intensity.map(|(i, component)| format!("(i) == {i} ? {component} : ")).collect();
            let defines = format!(
                "#define IS_VIDEO 1\n#define PIXEL_SAMPLES {pixel_samples}\n#define COMPONENT_AT(i) ({cases}-1)"
            );
            ("int", (0.0, video.maximum.into()), video.shift, defines)
        }
    };
    format!(
        "using Sample = {sample};\nusing Real = {real};\nusing Index = {index};\n#define IS_FLOAT {}\n\
         #define LOWEST {lowest:.1}\n#define HIGHEST {highest:.1}\n#define SHIFT {shift}\n{of_kind}\n",
        u8::from(sample_type == SampleType::F32)
    )
}
