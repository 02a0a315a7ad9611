//! Reads kernels and constants from PTX.

use super::constants::Constant;
use super::habits::Habits;
use super::signature::{Parameter, Signature};
use super::text::without_comments;
use super::types::{Kind, Sign, Type};

/// The driver's limit on a kernel's arguments.
const MOST_BYTES: usize = 32764;

pub fn read(text: &str) -> Result<(Vec<Signature>, Vec<Constant>), String> {
    let code = without_comments(text);
    if !code.trim_start().starts_with(".version") {
        return Err("It is not PTX, which starts with .version. Make it with nvcc -ptx".into());
    }
    if code.lines().any(|line| line.contains(".global") && line.contains(".texref")) {
        return Err("It uses a texture reference, which CUDA has dropped. Take a cudaTextureObject_t instead, and pass texture".into());
    }
    let variables = |space: &'static str| {
        let lines = code
            .lines()
            .filter(move |line| line.split_whitespace().take(3).any(|word| word == space));
        lines.filter_map(|line| Some((line, Variable::read(line.split(['=', ';']).next()?)?)))
    };
    let dynamic = variables(".shared").filter(|(line, _)| line.contains(".extern"));
    let dynamic: Vec<_> = dynamic.map(|(_, variable)| variable.name).collect();
    let symbols: Vec<_> = variables(".const").map(|(_, variable)| variable.name).collect();
    let constants =
        variables(".const").map(|(line, variable)| variable.constant(line, &code)).collect();
    let functions: Vec<_> =
        code.split(".func").skip(1).map(|rest| header_and_body(rest).1).collect();

    let signature = |entry: &str| {
        let (header, body) = header_and_body(entry);
        let symbol =
            header.split(|c: char| c == '(' || c.is_whitespace()).find(|word| !word.is_empty())?;
        let list =
            header.split_once('(').map_or(Some(""), |(_, rest)| Some(rest.split_once(')')?.0))?;
        let declarations = list.split(',').filter(|declaration| !declaration.trim().is_empty());
        let declared: Vec<_> = declarations.map(Variable::read).collect::<Option<_>>()?;
        let mut end = 0;
        let parameters = declared
            .iter()
            .map(|variable| variable.parameter(body, &mut end))
            .collect::<Option<_>>()?;

        let called =
            functions.iter().copied().filter(|code| !code.is_empty() && body.contains("call"));
        let reachable: Vec<_> = [body].into_iter().chain(called).collect();
        Some(Signature::new(symbol, parameters, Some(Habits::new(&reachable, &symbols, &dynamic))))
    };
    let entries =
        code.split(".entry").skip(1).filter(|entry| entry.starts_with(char::is_whitespace));
    let kernels = entries.map(signature).collect::<Option<_>>();
    Ok((kernels.ok_or("A kernel's parameters cannot be read. Is it truncated?")?, constants))
}

/// Of the function that `text` starts with. One that is only declared has no body.
fn header_and_body(text: &str) -> (&str, &str) {
    let (header, rest) = text.split_at(text.find(['{', ';']).unwrap_or(text.len()));
    let mut depth = 0;
    let ends = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    };
    (header, &rest[..rest.find(ends).unwrap_or(rest.len())])
}

/// Such as `.param .u32 n`, `.param .u64 .ptr .align 1 p` or `.const .align 8 .b8 s[24]`.
struct Variable<'a> {
    declaration: &'a str,
    name: &'a str,
    /// The letter of its type, as the `f` of `.f32`.
    letter: &'a str,
    bytes: usize,
    alignment: usize,
}

impl<'a> Variable<'a> {
    fn read(declaration: &'a str) -> Option<Self> {
        let (head, count) = declaration.split_once('[').unwrap_or((declaration, "1"));
        let words: Vec<&str> = head.split_whitespace().collect();
        let scalar = |word: &&'a str| {
            let (letter, bits) = word.strip_prefix('.')?.split_at_checked(1)?;
            Some((
                letter,
                bits.parse::<usize>().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? / 8,
            ))
        };
        let (letter, size) = words.iter().find_map(scalar)?;
        let count = count.trim().trim_end_matches(']');
        let stated = words.windows(2).find(|pair| pair[0] == ".align" && declaration.contains('['));
        Some(Self {
            declaration,
            name: words.last()?,
            letter,
            bytes: size.checked_mul(if count.is_empty() { 0 } else { count.parse().ok()? })?,
            alignment: stated.and_then(|pair| pair[1].parse().ok()).unwrap_or(size),
        })
    }

    /// A single number is declared with its type. An array is declared as bytes, with an alignment.
    fn constant(&self, line: &str, code: &str) -> Constant {
        let reads = |name: &str| {
            code.split_whitespace().any(|word| word.starts_with("ld.const") && word.ends_with(name))
        };
        let element = match (self.letter, self.alignment) {
            ("f", bytes) => Some(Type::scalar(Kind::Float, bytes)),
            ("u" | "s", bytes) | (_, bytes @ 1) => {
                Some(Type::scalar(Kind::Integer(Sign::Either), bytes))
            }
            _ => None,
        };
        let is_unclear = [
            self.alignment != 4 || reads("f32"),
            self.alignment == 2 || (self.alignment > 4 && reads("64")),
        ];
        Constant { element, is_unclear, ..Constant::new(self.name, self.bytes, line.contains('=')) }
    }

    /// As the parameter that follows byte `end`, which moves past it.
    fn parameter(&self, body: &str, end: &mut usize) -> Option<Parameter> {
        let kind = match self.declaration {
            declaration if declaration.contains('[') => Kind::Struct,
            declaration if declaration.contains(".ptr") => Kind::Pointer,
            _ => kind_by_use(self.name, self.letter, body),
        };
        let offset = end.checked_next_multiple_of(self.alignment)?;
        *end = offset.checked_add(self.bytes).filter(|end| *end <= MOST_BYTES)?;
        Some(Parameter::new(kind, offset, self.bytes))
    }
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
        let (kernels, _) = read(PTX).unwrap();
        let one = "one(8-bit integer, pointer, float, 32-byte struct, 64-bit integer)";
        assert!(kernels.iter().map(ToString::to_string).eq([one, "two()"]));
        assert!(kernels[0].parameters.iter().map(|p| p.offset).eq([0, 8, 16, 32, 64]));
    }

    #[test]
    fn a_cut_off_parameter_list_is_refused_wherever_it_ends() {
        let list = PTX.find("one(").unwrap() + 4..PTX.find("e)").unwrap() + 2;
        for end in 0..PTX.len() {
            assert!(read(&PTX[..end]).is_err() || !list.contains(&end), "{end}");
        }
    }
}
