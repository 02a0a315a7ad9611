//! What `cudakernel` knows of a user's kernel: its source, signature, arguments and launch shape.
//! Nothing here calls GStreamer or CUDA. Errors are sentences for the user.

pub mod arguments;
pub mod constants;
mod cubin;
pub mod declarations;
pub mod habits;
pub mod header;
pub mod launch;
pub mod options;
pub mod parameters;
mod ptx;
pub mod signature;
pub mod sizes;
pub mod source;
mod text;
pub mod types;
pub mod words;

use constants::Constant;
use signature::Signature;

/// Code that the driver can load.
pub struct Program {
    /// A cubin, or PTX that ends in a NUL.
    pub image: Vec<u8>,
    pub kernels: Vec<Signature>,
    pub constants: Vec<Constant>,
    /// The instances of templates that were asked for, and their symbols.
    pub instances: Vec<(String, String)>,
    pub has_templates: bool,
}

impl Program {
    fn new(image: Vec<u8>, (kernels, constants): (Vec<Signature>, Vec<Constant>)) -> Self {
        Self { image, kernels, constants, instances: Vec::new(), has_templates: false }
    }

    pub fn from_ptx(text: &str) -> Result<Self, String> {
        // The driver rejects other characters even in comments.
        let mut image: Vec<u8> =
            text.chars().map(|c| if c.is_ascii() && c != '\0' { c as u8 } else { b'?' }).collect();
        image.push(0);
        Ok(Self::new(image, ptx::read(text)?))
    }

    pub fn from_cubin(image: Vec<u8>) -> Result<Self, String> {
        let contents = cubin::read(&image)?;
        Ok(Self::new(image, contents))
    }

    /// The kernel that `function` names, mangled or not, or else the only one.
    pub fn find(&self, function: Option<&str>) -> Result<&Signature, String> {
        let instance = self.instances.iter().find(|(name, _)| Some(name.as_str()) == function);
        let function = instance.map(|(_, symbol)| symbol.as_str()).or(function);
        let matching: Vec<_> = self
            .kernels
            .iter()
            .filter(|kernel| function.is_none_or(|name| kernel.answers_to(name)))
            .collect();
        let instantiate = format!(
            "A template needs its arguments, as in function=\"{}<float>\"",
            function.unwrap_or("NAME")
        );
        let choose = |problem: &str| {
            let present: Vec<_> = self.kernels.iter().map(Signature::to_string).collect();
            let or_template =
                if self.has_templates { format!(". {instantiate}") } else { String::new() };
            Err(format!("{problem}. Set function to one of: {}{or_template}", present.join("; ")))
        };
        match (&matching[..], function) {
            ([kernel], _) => Ok(kernel),
            _ if self.kernels.is_empty() && self.has_templates => {
                Err(format!("The code has only templates. {instantiate}"))
            }
            _ if self.kernels.is_empty() => {
                Err("The code has no kernel. Mark one __global__".into())
            }
            ([], Some(name)) => choose(&format!("There is no kernel \"{name}\"")),
            _ => choose("There are several kernels to choose from"),
        }
    }
}

/// For each pass, its part of each of the properties. One without semicolons serves every pass.
pub fn split_passes<'a, const N: usize>(
    properties: [(&str, Option<&'a str>); N],
) -> Result<Vec<[Option<&'a str>; N]>, String> {
    const MOST_PASSES: usize = 64;
    let parts = properties.map(|(name, text)| {
        let parts = text.map(|text| text.trim_end().split_terminator(';').collect::<Vec<_>>());
        (name, parts.unwrap_or_default())
    });
    let (longest, passes) =
        parts.iter().map(|(name, parts)| (name, parts.len())).max_by_key(|part| part.1).unzip();
    let passes = passes.unwrap_or(0).max(1);
    if passes > MOST_PASSES {
        return Err(format!("There are {passes} passes, over the limit of {MOST_PASSES}"));
    }
    if let Some((name, parts)) = parts.iter().find(|(_, parts)| (2..passes).contains(&parts.len()))
    {
        return Err(format!(
            "{} has {passes} passes, but {name} has {}. Give each pass its part between semicolons, which may be empty, or give one for all",
            longest.unwrap_or(name),
            parts.len()
        ));
    }
    let part = |parts: &[&'a str], pass: usize| {
        parts.get(pass).or(parts.first()).map(|part| part.trim()).filter(|part| !part.is_empty())
    };
    Ok((0..passes).map(|pass| parts.each_ref().map(|(_, parts)| part(parts, pass))).collect())
}
