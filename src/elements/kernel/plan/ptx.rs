//! Reads kernels' signatures from PTX.

use super::signature::{Kind, Parameter, Sign, Signature};

/// The driver's limit on a kernel's arguments.
const MOST_BYTES: usize = 32764;

pub fn signatures(text: &str) -> Result<Vec<Signature>, String> {
    let code = without_comments(text);
    if !code.trim_start().starts_with(".version") {
        return Err("It is not PTX, which starts with .version. Make it with nvcc -ptx".into());
    }
    let signature = |entry: &str| {
        let (header, body) = entry.split_once('{').unwrap_or((entry, ""));
        let symbol =
            header.split(|c: char| c == '(' || c.is_whitespace()).find(|word| !word.is_empty())?;
        let list =
            header.split_once('(').map_or(Some(""), |(_, rest)| Some(rest.split_once(')')?.0))?;
        let mut end = 0;
        let declarations = list.split(',').filter(|declaration| !declaration.trim().is_empty());
        let parameters = declarations
            .map(|declaration| parameter(declaration, body, &mut end))
            .collect::<Option<_>>()?;
        Some(Signature::new(symbol, parameters))
    };
    let entries =
        code.split(".entry").skip(1).filter(|entry| entry.starts_with(char::is_whitespace));
    entries
        .map(|entry| {
            signature(entry)
                .ok_or_else(|| "A kernel's parameters cannot be read. Is it truncated?".into())
        })
        .collect()
}

fn without_comments(text: &str) -> String {
    let (mut code, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('/') {
        code.push_str(before);
        rest = match after.as_bytes().first() {
            Some(b'/') => after.find('\n').map_or("", |end| &after[end..]),
            Some(b'*') => after.split_once("*/").map_or("", |parts| parts.1),
            _ => after,
        };
    }
    code + rest
}

/// Such as `.param .u32 n`, `.param .u64 .ptr .align 1 p` or `.param .align 8 .b8 s[24]`.
fn parameter(declaration: &str, body: &str, end: &mut usize) -> Option<Parameter> {
    let words: Vec<&str> = declaration
        .split(|c: char| c.is_whitespace() || "[]".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let scalar = |word: &&str| {
        let (letter, bits) = word.strip_prefix('.')?.split_at_checked(1)?;
        Some((
            letter.to_owned(),
            bits.parse::<usize>().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? / 8,
        ))
    };
    let (letter, size) = words.iter().find_map(scalar)?;
    let (kind, bytes, alignment) = if declaration.contains('[') {
        let stated =
            words.windows(2).find(|pair| pair[0] == ".align").and_then(|pair| pair[1].parse().ok());
        (Kind::Struct, size.checked_mul(words.last()?.parse().ok()?)?, stated.unwrap_or(size))
    } else if declaration.contains(".ptr") {
        (Kind::Pointer, size, size)
    } else {
        (kind_by_use(words.last()?, &letter, body), size, size)
    };
    let offset = end.checked_next_multiple_of(alignment)?;
    *end = offset.checked_add(bytes).filter(|end| *end <= MOST_BYTES)?;
    Some(Parameter { kind, offset, bytes })
}

/// PTX declares a pointer as an integer, but the compiler converts it to a global address.
fn kind_by_use(name: &str, letter: &str, body: &str) -> Kind {
    let is_converted = || {
        let load = &body[..body.find(&format!("[{name}]"))?];
        let register = load.trim_end().trim_end_matches(',').rsplit(char::is_whitespace).next()?;
        let converts = |statement: &str| {
            statement.contains("cvta.to.global")
                && statement.rsplit([',', ' ', '\t']).next() == Some(register)
        };
        Some(body.split(';').any(converts))
    };
    match letter {
        "f" => Kind::Float,
        _ if is_converted() == Some(true) => Kind::Pointer,
        "b" => Kind::Unknown,
        _ => Kind::Integer(Sign::Either),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = "// .entry not_this()\n.version 6.3\n/* nor .entry this() */ .visible .entry one(\r\n\
        .param .u8 a, .param .u64 b,\n.param .f32 c, .param .align 16 .b8 d[32], .param .u64 e)\n.maxntid 1,1,1\n\
        { ld.param.u64 \t%rd1, [b]; ld.param.u64 %rd10, [e]; cvta.to.global.u64 \t%rd2, %rd1; }\n.entry two { ret; }";

    #[test]
    fn offsets_and_kinds() {
        let kernels = signatures(PTX).unwrap();
        let described: Vec<_> = kernels.iter().map(Signature::to_string).collect();
        assert_eq!(
            described,
            ["one(8-bit integer, pointer, float, 32-byte struct, 64-bit integer)", "two()"]
        );
        assert_eq!(
            kernels[0].parameters.iter().map(|p| p.offset).collect::<Vec<_>>(),
            [0, 8, 16, 32, 64]
        );
    }

    #[test]
    fn a_cut_off_parameter_list_is_refused_wherever_it_ends() {
        let list = PTX.find("one(").unwrap() + 4..PTX.find("e)").unwrap() + 2;
        for end in 0..PTX.len() {
            let result = signatures(&PTX[..end]);
            assert!(result.is_err() || !list.contains(&end), "{end}");
        }
    }
}
