//! Reads kernels and constants from a cubin, where `.nv.info.NAME` lists a kernel's parameters.

use object::{Object, ObjectSection, ObjectSymbol, SymbolFlags};

use super::constants::Constant;
use super::signature::{Parameter, Signature};
use super::types::Kind;

const USERS_CONSTANTS: &str = ".nv.constant3";
const IS_KERNEL: u8 = 0x10;
/// The one format of attribute that has a payload.
const SIZED_FORMAT: u8 = 4;
const PARAMETER_INFO: u8 = 0x17;
/// For parameters too large for the first form.
const PARAMETER_INFO_2: u8 = 0x45;

pub fn read(image: &[u8]) -> Result<(Vec<Signature>, Vec<Constant>), String> {
    let damaged = || String::from("It is not a whole cubin. Make it with nvcc -cubin");
    let file = object::File::parse(image).map_err(|_| damaged())?;
    // The driver is given no length, so it would read past the end of a truncated file.
    let is_inside = |(offset, size): (u64, u64)| offset.saturating_add(size) <= image.len() as u64;
    if !file
        .sections()
        .filter(|section| section.name().is_ok_and(|name| name.starts_with(".text")))
        .filter_map(|section| section.file_range())
        .all(is_inside)
    {
        return Err(damaged());
    }
    let kernels = file.symbols().filter(|symbol| matches!(symbol.flags(), SymbolFlags::Elf { st_other, .. } if st_other.0 & IS_KERNEL != 0));
    let signature = |symbol: object::Symbol| {
        let name = symbol.name().ok()?;
        let info = file.section_by_name(&format!(".nv.info.{name}"))?;
        Some(Signature::new(name, parameters(info.data().ok()?)?, None))
    };
    let constant =
        |symbol: object::Symbol| {
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            let contents = section.data_range(symbol.address(), symbol.size()).ok()??;
            let is_preset = contents.iter().any(|byte| *byte != 0);
            (section.name() == Ok(USERS_CONSTANTS) && !contents.is_empty())
                .then_some(Constant::new(symbol.name().ok()?, contents.len(), is_preset))
        };
    let kernels = kernels
        .filter(|symbol| symbol.kind() == object::SymbolKind::Text)
        .map(|symbol| signature(symbol).ok_or_else(damaged));
    Ok((kernels.collect::<Result<_, _>>()?, file.symbols().filter_map(constant).collect()))
}

fn parameters(mut attributes: &[u8]) -> Option<Vec<Parameter>> {
    let mut parameters = Vec::new();
    while let [format, attribute, low, high, rest @ ..] = attributes {
        let length = if *format == SIZED_FORMAT { u16::from_le_bytes([*low, *high]) } else { 0 };
        let (payload, next) = rest.split_at_checked(length.into())?;
        let half = |index: usize| {
            Some(usize::from(u16::from_le_bytes(*payload.as_chunks().0.get(index)?)))
        };
        let bytes = match *attribute {
            PARAMETER_INFO => Some(half(5)? >> 2),
            PARAMETER_INFO_2 => Some(half(4)?),
            _ => None,
        };
        if let Some(bytes) = bytes {
            parameters.push(Parameter::new(Kind::Unknown, half(3)?, bytes));
        }
        attributes = next;
    }
    parameters.sort_by_key(|parameter| parameter.offset);
    parameters.is_sorted_by_key(Parameter::end).then_some(parameters)
}
