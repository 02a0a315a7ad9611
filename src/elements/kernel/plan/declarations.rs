//! Reads from a source's text the types that its compiled code no longer shows: what the pointers of
//! an `extern "C"` kernel point to, and what a `__constant__` array holds. A declaration that is made
//! by a macro or a typedef is simply not found.

use super::Program;
use super::signature::{element_type, parameter_types};
use super::text::{around, is_in_identifier, without_comments};
use super::types::Type;

pub fn add_types(program: &mut Program, source: &str) {
    let code = without_comments(source);
    let heads = |keyword: &'static str| {
        code.split(keyword).skip(1).filter_map(|rest| rest.split(['{', ';', '=']).next())
    };
    for kernel in program.kernels.iter_mut().filter(|kernel| !kernel.is_mangled()) {
        let list = heads("__global__").find_map(|head| Some(around(head, &kernel.symbol)?.1));
        let declared = parameter_types(list.unwrap_or_default().trim());
        if declared.len() == kernel.parameters.len() {
            for (parameter, named) in kernel.parameters.iter_mut().zip(declared) {
                parameter.element = element_type(named.trim_end_matches(is_in_identifier));
            }
        }
    }
    for constant in &mut program.constants {
        let before = heads("__constant__").find_map(|head| Some(around(head, &constant.name)?.0));
        let declared = before.and_then(|before| Type::named(&before.replace("__device__", "")));
        constant.element = declared.or(constant.element);
    }
    program.has_templates = around(&code, "template").is_some() && code.contains("__global__");
}
