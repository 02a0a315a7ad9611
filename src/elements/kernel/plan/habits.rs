//! What a kernel's PTX shows of how it must be launched: which indices it reads, and what it does
//! with its parameters.
//!
//! The code is read once from top to bottom. Each register is traced back through copies and
//! multiplications by constants to a root. So in `if (i < n) p[i] = ...`, both the register that is
//! compared with `n` and the one that is added to `p` lead to `i`, and the ratio of their factors is
//! the size of the elements that `n` counts.

use std::collections::{BTreeSet, HashMap};

use super::parameters::Number;
use super::text::around;
use super::types::{Kind, Sign, Type};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Habits {
    /// Whether it reads `threadIdx.x`, `.y` and `.z`, and likewise `blockIdx`.
    pub reads_thread: [bool; 3],
    pub reads_block: [bool; 3],
    pub block_steps: [BlockStep; 3],
    pub reads_grid_size: bool,
    pub has_loop: bool,
    pub needs_shared_memory: bool,
    /// An instruction that reads a texture, as `tex.2d.v4.f32.f32`.
    pub texture_read: Option<String>,
    /// The symbols of the constants that it uses.
    pub constants: BTreeSet<String>,
    /// For each parameter.
    pub uses: Vec<Use>,
}

/// What a block's index is multiplied by.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum BlockStep {
    /// `blockDim`, if anything, so that each thread has an index of its own.
    #[default]
    Threads,
    /// A multiple of that, for threads that each take several elements.
    Multiple,
    Constant(usize),
    /// Nothing, or more than one thing, as where a block takes a row or writes a partial sum.
    Other,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Use {
    pub is_divided: bool,
    /// The pointers whose index it bounds.
    pub bounds: Vec<Bound>,
    /// The instruction that reads it, if it is a texture.
    pub texture_read: Option<String>,
}

/// As in `if (scale * i < n) pointer[...]`, where the address moves by `bytes` for each `i`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    /// The parameter's number.
    pub pointer: usize,
    pub scale: usize,
    pub bytes: usize,
    /// Whether `i` is compared with nothing else, so that it surely gets as far as `n`.
    pub is_reached: bool,
}

/// A register's value, as a root times a factor.
type Term<'a> = (&'a str, usize);

#[derive(Default)]
pub struct Trace<'a> {
    terms: HashMap<&'a str, Term<'a>>,
    /// The parameter or variable that the address in a register lies in.
    bases: HashMap<&'a str, &'a str>,
    comparisons: Vec<(Term<'a>, Term<'a>)>,
    offsets: Vec<(&'a str, Term<'a>)>,
    /// Bases, and the instructions that read them as textures or constants.
    reads: Vec<(&'a str, &'a str)>,
    divided: Vec<&'a str>,
    block_steps: [Vec<BlockStep>; 3],
    has_loop: bool,
}

const BLOCK_INDICES: [&str; 3] = ["%ctaid.x", "%ctaid.y", "%ctaid.z"];
const BLOCK_SIDES: [&str; 3] = ["%ntid.x", "%ntid.y", "%ntid.z"];

impl<'a> Trace<'a> {
    pub fn new(body: &'a str) -> Self {
        let (mut trace, mut labels) = (Self::default(), BTreeSet::new());
        for statement in body.split(';') {
            // Notes for a debugger end with their line, not with a semicolon.
            let lines = statement.lines().filter(|line| !line.trim_start().starts_with(".loc"));
            let words = lines
                .flat_map(|line| line.split(|c: char| c.is_whitespace() || ",{}[]".contains(c)));
            let mut words =
                words.filter(|word| !word.is_empty() && !word.starts_with('@')).peekable();
            while let Some(label) = words.next_if(|word| word.ends_with(':')) {
                labels.insert(label.trim_end_matches(':'));
            }
            let (Some(instruction), operands) = (words.next(), words.collect::<Vec<_>>()) else {
                continue;
            };
            trace.has_loop |=
                instruction.starts_with("bra") && operands.iter().any(|to| labels.contains(to));
            trace.follow(instruction, &operands);
        }
        trace
    }

    fn term(&self, operand: &'a str) -> Term<'a> {
        self.terms.get(operand).copied().unwrap_or((operand, 1))
    }

    fn base(&self, operand: &'a str) -> Option<&'a str> {
        let operand = operand.split('+').next()?;
        let is_symbol = operand.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        self.bases.get(operand).copied().or(is_symbol.then_some(operand))
    }

    fn follow(&mut self, instruction: &'a str, operands: &[&'a str]) {
        let number = |text: &str| match Number::parse(text)? {
            Number::Integer(integer) => usize::try_from(integer).ok(),
            Number::Real(_) => None,
        };
        let scaled =
            |(root, factor): Term<'a>, by: Option<usize>| Some((root, factor.checked_mul(by?)?));
        let name = instruction.split('.').next().unwrap_or_default();
        let is_whole = !instruction.contains(".f") && !instruction.contains(".hi");
        let terms: Vec<_> = operands.iter().skip(1).map(|operand| self.term(operand)).collect();
        if matches!(name, "shr" | "div") || instruction.contains(".hi") {
            self.divided.extend(terms.first().map(|term| term.0));
        }
        // A grid that is numbered row by row counts as one line of blocks.
        let numbers_blocks = name == "mad"
            && terms.contains(&("%nctaid.x", 1))
            && terms.last() == Some(&("%ctaid.x", 1));
        let (term, base) = match (name, operands) {
            _ if numbers_blocks => (terms.last().copied(), None),
            ("ld", [_, from]) if instruction.starts_with("ld.param") => {
                (Some((*from, 1)), Some(*from))
            }
            ("ld", [.., from]) if instruction.starts_with("ld.const") => {
                self.reads.extend(self.base(from).zip(Some(instruction)));
                (None, None)
            }
            ("tex" | "tld4", [_, _, _, _, texture, ..]) => {
                self.reads.extend(self.base(texture).zip(Some(instruction)));
                (None, None)
            }
            ("mov" | "cvt" | "cvta", [_, from]) if is_whole => {
                (Some(self.term(from)), self.base(from))
            }
            ("mul", [_, from, by]) if is_whole => (scaled(self.term(from), number(by)), None),
            ("shl", [_, from, by]) => (
                scaled(self.term(from), number(by).and_then(|by| 1_usize.checked_shl(by as u32))),
                None,
            ),
            ("mad", [_, from, by, start]) if is_whole => {
                self.offsets.extend(self.base(start).zip(scaled(self.term(from), number(by))));
                (None, self.base(start))
            }
            ("add", [_, a, b]) if is_whole => {
                self.offsets.extend(self.base(a).zip(Some(self.term(b))));
                self.offsets.extend(self.base(b).zip(Some(self.term(a))));
                (None, self.base(a).or(self.base(b)))
            }
            ("setp", [_, a, b, ..]) => {
                let (a, b) = (self.term(a), self.term(b));
                self.comparisons.extend([(a, b), (b, a)]);
                (None, None)
            }
            _ => (None, None),
        };
        if term.is_none() && name != "setp" {
            self.note_block_steps(name, &terms, operands.get(2).and_then(|by| number(by)));
        }
        // A loop's counter keeps the meaning that it had on entry.
        if let Some(&target) = operands.first().filter(|target| !self.terms.contains_key(**target))
        {
            self.terms.insert(target, term.unwrap_or((target, 1)));
            self.bases.extend(base.map(|base| (target, base)));
        }
    }

    /// Of an instruction that does more than copy or scale. `constant` is its second input, if a number.
    fn note_block_steps(&mut self, name: &str, terms: &[Term], constant: Option<usize>) {
        for axis in 0..3 {
            let Some(place) = terms.iter().position(|term| term.0 == BLOCK_INDICES[axis]) else {
                continue;
            };
            let multiplies = (name.starts_with("mul") || name.starts_with("mad")) && place < 2;
            self.block_steps[axis].push(match (terms[place].1, constant) {
                (1, _) if multiplies && terms[..2].contains(&(BLOCK_SIDES[axis], 1)) => {
                    BlockStep::Threads
                }
                _ if multiplies && terms[..2].iter().any(|term| term.0 == BLOCK_SIDES[axis]) => {
                    BlockStep::Multiple
                }
                (factor, Some(by)) if multiplies => BlockStep::Constant(factor.saturating_mul(by)),
                (factor @ 2.., _) if !multiplies => BlockStep::Constant(factor),
                _ => BlockStep::Other,
            });
        }
    }

    fn use_of(&self, parameter: &str, all: &[&str]) -> Use {
        let mut bounds = Vec::new();
        let compared = self.comparisons.iter().filter(|(limit, _)| *limit == (parameter, 1));
        for (limit, (index, scale)) in compared.filter(|(_, (_, scale))| *scale > 0) {
            let is_reached = self
                .comparisons
                .iter()
                .all(|(other, (root, factor))| root != index || (other, factor) == (limit, scale));
            let indexed = self.offsets.iter().filter(|(_, (root, _))| root == index);
            bounds.extend(indexed.filter_map(|(base, (_, bytes))| {
                let pointer = all.iter().position(|name| name == base)?;
                Some(Bound { pointer, scale: *scale, bytes: *bytes, is_reached })
            }));
        }
        let read = self
            .reads
            .iter()
            .find(|(base, instruction)| *base == parameter && instruction.starts_with('t'));
        Use {
            is_divided: self.divided.contains(&parameter),
            bounds,
            texture_read: read.map(|read| read.1.into()),
        }
    }

    /// What a constant is read as. A float may be copied as an integer, but not the other way round.
    pub fn type_of(&self, symbol: &str) -> Option<Type> {
        let reads = self.reads.iter().filter(|(base, _)| *base == symbol);
        let types =
            reads.filter_map(|(_, instruction)| Type::named(instruction.rsplit('.').next()?));
        let read = types.max_by_key(|read| read.kind == Kind::Float)?;
        Some(if read.kind == Kind::Float {
            read
        } else {
            Type::scalar(Kind::Integer(Sign::Either), read.bytes)
        })
    }

    /// `code` is the kernel's and that of the functions which it may call.
    pub fn habits(
        &self,
        code: &[&str],
        parameters: &[&str],
        constants: &[&str],
        dynamic: &[&str],
    ) -> Habits {
        let mentions = |name: &&str| code.iter().any(|code| around(code, name).is_some());
        let reads =
            |index: &str| ["x", "y", "z"].map(|axis| mentions(&&*format!("%{index}.{axis}")));
        Habits {
            reads_thread: reads("tid"),
            reads_block: reads("ctaid"),
            block_steps: self.block_steps.each_ref().map(|steps| match steps.first() {
                Some(first) if steps.iter().any(|step| step != first) => BlockStep::Other,
                first => first.copied().unwrap_or_default(),
            }),
            texture_read: code
                .iter()
                .flat_map(|code| code.split_whitespace())
                .find(|word| word.starts_with("tex."))
                .map(String::from),
            reads_grid_size: reads("nctaid").contains(&true),
            has_loop: self.has_loop || code.len() > 1,
            needs_shared_memory: dynamic.iter().any(mentions),
            constants: constants.iter().copied().filter(mentions).map(String::from).collect(),
            uses: parameters.iter().map(|parameter| self.use_of(parameter, parameters)).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bounds_check_gives_the_size_of_what_it_counts() {
        let body = "ld.param.u64 %p, [p]; ld.param.u32 %n, [n]; mov.u32 %a, %ctaid.x; mov.u32 %b, %ntid.x;
            mad.lo.s32 %i, %a, %b, %tid.x; setp.ge.s32 %no, %i, %n; mul.wide.s32 %at, %i, 12; add.s64 %q, %p, %at;";
        let habits = Trace::new(body).habits(&[body], &["p", "n"], &[], &[]);
        let bound = Bound { pointer: 0, scale: 1, bytes: 12, is_reached: true };
        assert_eq!(habits.uses[1].bounds, [bound]);
        assert_eq!(habits.reads_block, [true, false, false]);
        assert_eq!(habits.block_steps[0], BlockStep::Threads);
    }
}
