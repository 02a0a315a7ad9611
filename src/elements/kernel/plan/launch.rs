//! The `block` and `grid` properties, and what they are when unset.

use super::arguments::{Argument, Scope};
use super::habits::{BlockStep, Habits};
use super::signature::Signature;
use super::sizes::{Extent, FIRST, Measure, Side, Size};
use super::types::Type;

const MOST_BLOCKS: [usize; 3] = [i32::MAX as usize, 65535, 65535];
const DEEPEST_BLOCK: usize = 64;
const DEFAULT_THREADS: usize = 256;

#[derive(Clone, Debug)]
pub struct Launch {
    pub block: [usize; 3],
    grid: Grid,
}

#[derive(Clone, Debug)]
enum Grid {
    Given(Vec<Size>),
    /// The kernel cannot tell blocks apart. With a size, it has one thread for each of those.
    OneBlock(Option<Size>),
    /// A thread for each of the largest of these sizes, and how many a block has of them.
    Line(Vec<Size>, usize),
    /// Across and down, a thread for each of the largest of these sizes; and for each layer of that side.
    Area([Vec<Size>; 2], Option<Side>),
}

/// As `400`, `16,16`, `16x16` or `(16, 16, 1)`.
fn dimensions(property: &str, text: &str) -> Result<Vec<Size>, String> {
    let list = text.trim_matches(['(', ')', '[', ']', '<', '>', '{', '}']).trim_end_matches(',');
    let is_numbers = !list.contains(|c: char| c.is_alphabetic() && !"xX×".contains(c));
    let sides = list.split(|c| c == ',' || (is_numbers && "xX×".contains(c)));
    let is_usable = |side: &Size| !side.is_stride() && (property == "grid" || side.of.is_none());
    let sides: Option<Vec<_>> =
        sides.map(|side| Size::parse(side, FIRST).filter(is_usable)).collect();
    sides.filter(|sides| sides.len() <= 3).ok_or_else(|| {
        format!("{property} \"{text}\" is not one to three whole numbers above 0. Write it as \"400\" or \"16,16\"")
    })
}

fn evaluate(sides: &[Size], measure: impl Fn(Side, Measure) -> usize) -> [usize; 3] {
    [0, 1, 2].map(|axis| sides.get(axis).map_or(1, |side| side.rounded_up(&measure).max(1)))
}

/// What a pass shows of the threads that it wants.
struct Clues<'a> {
    kernel: &'a Signature,
    arguments: &'a [Argument],
    scope: &'a Scope<'a>,
}

impl Clues<'_> {
    fn sizes(&self) -> impl Iterator<Item = (Size, Side, Measure)> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Size(size) => size.of.map(|(side, measure)| (*size, side, measure)),
            _ => None,
        })
    }

    /// The sizes that a one-dimensional index would be checked against.
    fn totals(&self) -> impl Iterator<Item = Size> {
        let is_total =
            |measure| matches!(measure, Measure::Count | Measure::Elements(_) | Measure::Pixels);
        self.sizes().filter(move |(.., measure)| is_total(*measure)).map(|(size, ..)| size)
    }

    fn has_view_of(&self, is_it: impl Fn(Side) -> bool) -> bool {
        self.arguments
            .iter()
            .any(|argument| matches!(argument, Argument::FrameView(side) if is_it(*side)))
    }

    fn takes_sides(&self) -> bool {
        let is_side =
            |measure| matches!(measure, Measure::Width | Measure::Height | Measure::Stride(_));
        self.has_view_of(|_| true) || self.sizes().any(|(.., measure)| is_side(measure))
    }

    fn writes_output(&self) -> bool {
        let is_output = |argument: &Argument| matches!(argument, Argument::Plane(Side::Output, _));
        self.has_view_of(|side| side == Side::Output) || self.arguments.iter().any(is_output)
    }

    /// The output, if the pass has it. But a kernel that is told only the input's size checks its
    /// threads against that, as a histogram does, so the input is covered too.
    fn covered(&self) -> Vec<Side> {
        let is_told = |side: Side| {
            let is_limit = |measure| !matches!(measure, Measure::Width | Measure::Stride(_));
            self.has_view_of(|of| of == side)
                || self.sizes().any(|(_, of, measure)| of == side && is_limit(measure))
        };
        match (self.writes_output(), is_told(Side::Output), is_told(FIRST)) {
            (_, true, _) | (true, _, false) => vec![Side::Output],
            (true, false, true) => vec![Side::Output, FIRST],
            (false, false, _) => vec![FIRST],
        }
    }

    /// How many of its pointer's elements a side has.
    fn elements(&self, side: Side) -> Size {
        let pointers = self.arguments.iter().zip(&self.kernel.parameters).filter(
            |(argument, _)| matches!(argument, Argument::Plane(other, _) if self.scope.are_alike(side, *other)),
        );
        let widest =
            pointers.filter_map(|(_, parameter)| parameter.element).map(Type::total_bytes).max();
        Size::of(side, widest.map_or(Measure::Count, Measure::Elements))
    }

    fn is_two_dimensional(&self) -> bool {
        match &self.kernel.habits {
            Some(habits) => {
                habits.reads_block[1] && (self.takes_sides() || self.totals().next().is_none())
            }
            None => {
                self.takes_sides() && self.covered().iter().any(|side| self.scope.has_rows(*side))
            }
        }
    }

    /// Refuses to guess for a kernel that does not give each thread an index of its own. But a user who
    /// sets only `block` may mean a block for each row of that length.
    fn check_steps(
        &self,
        habits: &Habits,
        block: [usize; 3],
        is_block_given: bool,
    ) -> Result<(), String> {
        let has_partial_results = self.scope.formats.reshapes
            || self.arguments.iter().any(|argument| matches!(argument, Argument::Array(_)));
        let is_clear = |axis: usize| match habits.block_steps[axis] {
            BlockStep::Threads => true,
            _ if axis > 0 && !habits.reads_thread[axis] => true,
            // There are then too many threads, which a kernel that knows the size turns away.
            BlockStep::Multiple => self.sizes().next().is_some(),
            BlockStep::Constant(step) => is_block_given && step == block[axis],
            BlockStep::Other => is_block_given && !has_partial_results,
        };
        if (0..3).all(is_clear) {
            return Ok(());
        }
        Err(format!(
            "The index of {} is not blockIdx * blockDim + threadIdx, so its launch cannot be worked out. Set block and grid as its host program does, as in block=16,16 grid=width/16,height/16",
            self.kernel
        ))
    }

    /// Those of the covered sides, and any such as `width*3` that the kernel takes.
    fn sides_along(&self, measure: Measure) -> Vec<Size> {
        let covered = self.covered();
        let is_wanted = |side: Side| covered.iter().any(|other| self.scope.are_alike(side, *other));
        let taken = self.sizes().filter(|(_, side, what)| *what == measure && is_wanted(*side));
        taken
            .map(|(size, ..)| size)
            .chain(covered.iter().map(|side| Size::of(*side, measure)))
            .collect()
    }

    fn default_grid(&self, block: [usize; 3], is_block_given: bool) -> Result<Grid, String> {
        let habits = self.kernel.habits.as_ref();
        let covered = self.covered();
        if let Some(Habits { reads_block: [false, false, false], reads_thread, has_loop, .. }) =
            habits
        {
            let is_one_each = reads_thread.contains(&true) && !has_loop && self.writes_output();
            return Ok(Grid::OneBlock(is_one_each.then(|| self.elements(Side::Output))));
        }
        habits.map_or(Ok(()), |habits| self.check_steps(habits, block, is_block_given))?;
        let has_rows = covered.iter().any(|side| self.scope.has_rows(*side));
        if self.is_two_dimensional() && has_rows {
            let layers = habits.filter(|habits| habits.reads_block[2]).map(|_| covered[0]);
            return Ok(Grid::Area(
                [Measure::Width, Measure::Height].map(|along| self.sides_along(along)),
                layers,
            ));
        }
        if self.is_two_dimensional() && habits.is_some_and(|habits| !habits.reads_grid_size) {
            return Err(format!(
                "{} has a two-dimensional index, but the array that it works on has no rows to cover. Set grid, as in \"8,8\"",
                self.kernel
            ));
        }
        let mut totals: Vec<_> = self.totals().collect();
        if totals.is_empty() || self.takes_sides() {
            totals.extend(covered.into_iter().map(|side| self.elements(side)));
        }
        let is_counted =
            |axis: &usize| *axis == 0 || habits.is_none_or(|habits| habits.reads_thread[*axis]);
        Ok(Grid::Line(totals, (0..3).filter(is_counted).map(|axis| block[axis]).product()))
    }
}

impl Launch {
    /// `most_threads` is the largest block that the kernel can have on this GPU.
    pub fn new(
        [block, grid]: [Option<&str>; 2],
        kernel: &Signature,
        arguments: &[Argument],
        scope: &Scope,
        most_threads: usize,
    ) -> Result<Self, String> {
        let clues = Clues { kernel, arguments, scope };
        let threads = most_threads.min(DEFAULT_THREADS);
        let is_square = clues.is_two_dimensional()
            && kernel.habits.as_ref().is_none_or(|habits| habits.reads_thread[1]);
        let is_block_given = block.is_some();
        let block = match block {
            Some(text) => evaluate(&dimensions("block", text)?, |_, _| 1),
            None if is_square && threads >= 32 => [32, threads / 32, 1],
            None => [threads, 1, 1],
        };
        let total = block.iter().fold(1_usize, |total, side| total.saturating_mul(*side));
        if total > most_threads || block[2] > DEEPEST_BLOCK {
            return Err(format!(
                "block is too large: it has {total} threads, and this kernel can have {most_threads} on this GPU, at most {DEEPEST_BLOCK} of them deep. Use a smaller block; the grid grows to match"
            ));
        }
        let grid = match grid {
            Some(text) => Grid::Given(dimensions("grid", text)?),
            None => clues.default_grid(block, is_block_given)?,
        };
        if let Grid::Given(sides) = &grid {
            check(evaluate(sides, |_, _| 1))?;
        }
        Ok(Self { block, grid })
    }

    pub fn grid<'a>(&self, extent: impl Fn(Side) -> Extent<'a>) -> Result<[usize; 3], String> {
        let measure = |side, measure| extent(side).measure(measure);
        let largest =
            |sizes: &[Size]| sizes.iter().map(|size| size.rounded_up(measure)).fold(1, usize::max);
        check(match &self.grid {
            Grid::Given(sides) => evaluate(sides, measure),
            Grid::OneBlock(each) => {
                let wanted = each.map_or(0, |size| size.rounded_up(measure));
                let threads: usize = self.block.iter().product();
                if wanted > threads {
                    return Err(format!(
                        "The kernel reads threadIdx but not blockIdx, so its {threads} threads would leave most of {wanted} elements out. Add blockIdx.x * blockDim.x to its index, make the buffers smaller, or set grid=1 if one block is meant"
                    ));
                }
                [1; 3]
            }
            Grid::Line(totals, threads) => [largest(totals).div_ceil(*threads), 1, 1],
            Grid::Area([across, down], layers) => {
                let layers = layers.map_or(1, |side| extent(side).sides()[2]);
                let threads = [largest(across), largest(down), layers];
                [0, 1, 2].map(|axis| threads[axis].div_ceil(self.block[axis]))
            }
        })
    }
}

fn check(grid: [usize; 3]) -> Result<[usize; 3], String> {
    let fits = (0..3).all(|axis| grid[axis] <= MOST_BLOCKS[axis]);
    fits.then_some(grid).ok_or_else(|| format!("grid is too large: CUDA allows {MOST_BLOCKS:?}"))
}
