//! The `block` and `grid` properties, and what they are when unset.

use super::arguments::{Argument, Scope};
use super::habits::Habits;
use super::signature::Signature;
use super::sizes::{Extent, FIRST, Measure, Side, Size};

const MOST_BLOCKS: [usize; 3] = [i32::MAX as usize, 65535, 65535];
const DEEPEST_BLOCK: usize = 64;
const DEFAULT_THREADS: usize = 256;

#[derive(Clone, Debug)]
pub struct Launch {
    pub block: [usize; 3],
    pub is_block_given: bool,
    grid: Grid,
}

/// How a grid departs from the rule, because a trial has shown that the kernel needs it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adjustment {
    /// For a kernel that takes its rows from `blockIdx.x`.
    pub swaps_axes: bool,
    pub stretch: [usize; 3],
    /// For a kernel without a bounds check, which must have no thread beyond the output.
    pub is_exact: bool,
}

impl Default for Adjustment {
    fn default() -> Self {
        Self { swaps_axes: false, stretch: [1; 3], is_exact: false }
    }
}

#[derive(Clone, Debug)]
enum Grid {
    Given(Vec<Size>),
    /// The kernel cannot tell blocks apart. The size is that of the output, if it takes that.
    OneBlock(Option<Size>),
    /// A thread for each of the largest of these sizes, on those axes of a block that the kernel reads.
    Line(Vec<Size>, [bool; 3]),
    /// Across and down, a thread for each of the largest of these sizes; and for each layer of that side.
    Area([Vec<Size>; 2], Option<Side>),
}

/// As `400`, `16,16`, `16x16` or `(16, 16, 1)`.
fn dimensions(property: &str, text: &str) -> Result<Vec<Size>, String> {
    let list = text.trim_matches(['(', ')', '[', ']', '<', '>', '{', '}']).trim_end_matches(',');
    let is_numbers = !list.contains(|c: char| c.is_alphabetic() && !"xX×".contains(c));
    let sides = list.split(|c| c == ',' || (is_numbers && "xX×".contains(c)));
    let is_usable = |side: &Size| !side.is_stride() && (property == "grid" || side.of.is_none());
    let sides: Option<Vec<_>> = sides.map(|side| Size::parse(side).filter(is_usable)).collect();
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

    fn totals(&self) -> impl Iterator<Item = Size> {
        self.sizes().map(|(size, ..)| size).filter(|size| size.is_total())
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

    fn elements(&self, side: Side) -> Size {
        self.scope.elements(self.kernel, self.arguments, side)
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

    fn default_grid(&self) -> Result<Grid, String> {
        let (habits, covered) = (self.kernel.habits.as_ref(), self.covered());
        if let Some(Habits { reads_block: [false, false, false], .. }) = habits {
            return Ok(Grid::OneBlock(self.writes_output().then(|| self.elements(Side::Output))));
        }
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
        Ok(Grid::Line(totals, habits.map_or([true; 3], |habits| habits.reads_thread)))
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
        let is_one_thread = |habits: &Habits| {
            habits.reads_block.contains(&true) && !habits.reads_thread.contains(&true)
        };
        let is_block_given = block.is_some();
        let block = match block {
            Some(text) => evaluate(&dimensions("block", text)?, |_, _| 1),
            None if kernel.habits.as_ref().is_some_and(is_one_thread) => [1; 3],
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
            None => clues.default_grid()?,
        };
        if let Grid::Given(sides) = &grid {
            check(evaluate(sides, |_, _| 1))?;
        }
        Ok(Self { block, is_block_given, grid })
    }

    /// Whether the grid is ours, and follows the size of the data.
    pub fn covers_data(&self) -> bool {
        matches!(self.grid, Grid::Line(..) | Grid::Area(..))
    }

    pub fn is_one_block(&self) -> bool {
        matches!(self.grid, Grid::OneBlock(_))
    }

    /// Those that the rule asks for, across and down.
    pub fn threads<'a>(&self, is_exact: bool, extent: impl Fn(Side) -> Extent<'a>) -> [usize; 2] {
        let measure = |side, measure| extent(side).measure(measure);
        let largest =
            |sizes: &[Size]| sizes.iter().map(|size| size.rounded_up(measure)).fold(1, usize::max);
        match &self.grid {
            Grid::Given(_) => [1, 1],
            Grid::OneBlock(size) => [largest(size.as_slice()), 1],
            Grid::Line(totals, _) => [largest(totals), 1],
            Grid::Area(..) if is_exact => {
                [Measure::Width, Measure::Height].map(|along| measure(Side::Output, along))
            }
            Grid::Area(sides, _) => sides.each_ref().map(|sizes| largest(sizes)),
        }
    }

    pub fn grid<'a>(
        &self,
        block: [usize; 3],
        Adjustment { swaps_axes, stretch, is_exact }: Adjustment,
        extent: impl Fn(Side) -> Extent<'a>,
    ) -> Result<[usize; 3], String> {
        let [across, down] = self.threads(is_exact, &extent);
        let blocks = match &self.grid {
            Grid::Given(sides) => evaluate(sides, |side, measure| extent(side).measure(measure)),
            Grid::OneBlock(_) => [1; 3],
            Grid::Line(_, is_read) => {
                let sides = (0..3).filter(|axis| is_read[*axis]).map(|axis| block[axis]);
                [across.div_ceil(sides.product()), 1, 1]
            }
            Grid::Area(_, layers) => {
                let layers = layers.map_or(1, |side| extent(side).sides()[2]);
                let threads =
                    if swaps_axes { [down, across, layers] } else { [across, down, layers] };
                [0, 1, 2].map(|axis| threads[axis].div_ceil(block[axis]))
            }
        };
        check([0, 1, 2].map(|axis| blocks[axis].saturating_mul(stretch[axis])))
    }
}

fn check(grid: [usize; 3]) -> Result<[usize; 3], String> {
    let fits = (0..3).all(|axis| grid[axis] <= MOST_BLOCKS[axis]);
    fits.then_some(grid).ok_or_else(|| format!("grid is too large: CUDA allows {MOST_BLOCKS:?}"))
}
