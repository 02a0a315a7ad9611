//! Tries a pass on scratch memory before its first real launch, and judges the launch by what it does there.
//!
//! | The pass | Is |
//! |---|---|
//! | Writes to a guard, or gives results that depend on one | Refused |
//! | Does more in a larger grid, and then no more in a still larger one | Given that grid |
//! | Runs on into the next row | Given exactly one thread for each pixel |
//! | Gives other results in another block | Refused, unless `block` is set |
//!
//! No argument's value is chosen here.

mod scratch;

pub use self::scratch::{Contents, Region, Scratch};
use super::plan::arguments::Argument;
use super::plan::launch::{Adjustment, Launch};
use super::plan::signature::Signature;
use super::plan::sizes::{Measure, Size};
use crate::failure::{Failure, Result};

/// The trial needs several times the memory that a pass points to.
pub const MOST_BYTES: usize = 256 << 20;
/// A grid starts this much smaller on each axis and grows in steps, so an overrun is seen before it can fault.
const RUN_UP: [usize; 3] = [64, 16, 4];
/// On one axis, beyond what swapping the axes calls for.
const MOST_STRETCH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub struct Attempt {
    pub grid: [usize; 3],
    pub block: [usize; 3],
    /// A factor on each plain `count`.
    pub count_times: usize,
}

/// The pass that is on trial.
pub struct Subject<'a> {
    pub kernel: &'a Signature,
    pub arguments: &'a [Argument],
    pub launch: &'a Launch,
    pub scratch: &'a Scratch<'a>,
    pub grid_for: &'a dyn Fn([usize; 3], Adjustment) -> Result<[usize; 3]>,
    pub run: &'a dyn Fn(Attempt) -> Result<()>,
    /// Width and height, in the threads that the rule gives; or the output's elements, and 1.
    pub threads: [usize; 2],
    /// The output's width and height, if the grid has two dimensions.
    pub exact_threads: [usize; 2],
    pub sample_bytes: usize,
    /// Of the output's first plane. A kernel that runs on into the others is not doing more of its work.
    pub plane_words: usize,
}

/// The launch that a trial has settled on.
#[derive(Clone, Copy)]
pub struct Finding {
    pub block: [usize; 3],
    pub adjustment: Adjustment,
}

impl Finding {
    pub fn by_rule(launch: &Launch) -> Self {
        Self { block: launch.block, adjustment: Adjustment::default() }
    }
}

/// An attempt whose results are kept.
#[derive(Clone, Copy)]
struct Reference {
    changed: usize,
    spilled: usize,
    /// Not so if its threads race, or add to a list in any order.
    is_repeatable: bool,
}

/// A region's number, and `writes` or `reads`.
type Overrun = (usize, &'static str);

#[derive(PartialEq)]
enum Likeness {
    Same,
    /// The same but for what lies just past the end.
    Spilled,
    Other,
    Overrun,
}

/// The largest block within `block`, in powers of two, that divides the frame.
fn dividing(block: [usize; 3], sides: [usize; 2]) -> [usize; 3] {
    let [x, y] = [0, 1].map(|axis| block[axis].min(1 << sides[axis].trailing_zeros().min(10)));
    [x, y, 1]
}

impl Subject<'_> {
    fn outcome(&self, attempt: Attempt, altered: &[(usize, usize)]) -> Result<scratch::Outcome> {
        self.scratch.prepare(altered)?;
        (self.run)(attempt)?;
        Ok(self.scratch.outcome()?)
    }

    fn differs(&self, attempt: Attempt, altered: &[(usize, usize)]) -> Result<bool> {
        Ok(self.outcome(attempt, altered)?.unlike_kept > 0)
    }

    /// Makes the attempt the reference, if it stays within bounds.
    fn probe(&self, attempt: Attempt) -> Result<Result<Reference, Overrun>> {
        let first = self.outcome(attempt, &[])?;
        if let Some(region) = first.overrun {
            return Ok(Err((region, "writes")));
        }
        self.scratch.keep()?;
        let limits: Vec<_> = self.scratch.regions.iter().map(Region::limit).enumerate().collect();
        let is_repeatable = !self.differs(attempt, &limits)?;
        for limit in limits.iter().filter(|_| !is_repeatable) {
            // Chance must not pass for a read.
            let mut is_read = true;
            for _ in 0..3 {
                is_read =
                    is_read && self.differs(attempt, &[*limit])? && !self.differs(attempt, &[])?;
            }
            if is_read {
                return Ok(Err((limit.0, "reads")));
            }
        }
        Ok(Ok(Reference { changed: first.changed, spilled: first.spilled, is_repeatable }))
    }

    fn compare(&self, reference: Reference, attempt: Attempt) -> Result<Likeness> {
        let outcome = self.outcome(attempt, &[])?;
        let is_same = match reference.is_repeatable {
            true => outcome.unlike_kept == 0,
            false => outcome.changed.abs_diff(reference.changed) <= reference.changed / 256,
        };
        Ok(match outcome.overrun {
            Some(_) => Likeness::Overrun,
            None if is_same && outcome.spilled != reference.spilled => Likeness::Spilled,
            None if is_same => Likeness::Same,
            None => Likeness::Other,
        })
    }

    fn attempt(&self, Finding { block, adjustment }: Finding) -> Result<Attempt> {
        Ok(Attempt { grid: (self.grid_for)(block, adjustment)?, block, count_times: 1 })
    }

    fn refuse<T>(&self, problem: &str) -> Result<T> {
        Err(Failure::settings(format!("In a trial launch, {} {problem}", self.kernel)))
    }

    fn within_bounds(&self, attempt: Attempt) -> Result<Reference> {
        self.probe(attempt)?.or_else(|(region, access)| {
            let Region { argument, bytes, .. } = self.scratch.regions[region];
            let is_count = |argument: &Argument| matches!(argument, Argument::Size(size) if size.is_count());
            let of_count = match self.arguments.iter().any(is_count) {
                true => " count is in the elements of the kernel's pointers. If the kernel counts larger things, write pixels, or divide it, as in count/4.",
                false => "",
            };
            self.refuse(&format!(
                "{access} past the end of argument {argument}, which has {bytes} bytes. Check that argument's size and type, and the sizes that the kernel is given.{of_count} If it has no bounds check, set block and grid as its host program does"
            ))
        })
    }

    pub fn judge(&self) -> Result<Finding> {
        let (launch, mut finding) = (self.launch, Finding::by_rule(self.launch));
        let by_rule = self.attempt(finding)?;
        let mut run_up =
            RUN_UP.map(|share| by_rule.grid.map(|blocks| blocks.div_ceil(share))).to_vec();
        run_up.dedup();
        for grid in run_up.into_iter().filter(|grid| launch.covers_data() && *grid != by_rule.grid)
        {
            self.within_bounds(Attempt { grid, ..by_rule })?;
        }
        let reference = self.within_bounds(by_rule)?;
        self.check_count(reference, by_rule)?;
        if launch.is_one_block() {
            self.check_one_block(reference, by_rule)?;
        }
        if !launch.covers_data() {
            return Ok(finding);
        }
        let exact = Finding {
            block: if launch.is_block_given || self.is_cooperative() {
                launch.block
            } else {
                dividing(launch.block, self.exact_threads)
            },
            adjustment: Adjustment { is_exact: true, ..Adjustment::default() },
        };
        let is_unchecked = reference.spilled > 0
            && self.threads[1] > 1
            && self.outcome(self.attempt(exact)?, &[])?.spilled == 0;
        let ([width, _], across) = (self.exact_threads, exact.block[0]);
        if reference.spilled > 0 && self.threads[1] > 1 && !is_unchecked && width % across > 0 {
            return self.refuse(&format!(
                "runs on into the next row, since blocks {across} wide do not divide the width of {width}. Give it a bounds check, or set a block that does"
            ));
        }
        finding = if is_unchecked { exact } else { self.stretch(finding, reference)? };
        if !launch.is_block_given {
            self.check_block(finding)?;
        }
        Ok(finding)
    }

    /// A kernel on `uchar4` may divide `count` by four itself, and would then do a quarter of its work.
    fn check_count(&self, reference: Reference, attempt: Attempt) -> Result<()> {
        let samples = self.arguments.iter().find_map(|argument| match argument {
            Argument::Size(Size { of: Some((_, Measure::Elements(bytes))), .. }) => {
                Some(bytes / self.sample_bytes)
            }
            _ => None,
        });
        let Some(samples @ 2..) = samples else { return Ok(()) };
        let mut doubled = Attempt { count_times: 2, ..attempt };
        doubled.grid[0] *= 1 + usize::from(self.launch.covers_data());
        if self.compare(reference, doubled)? == Likeness::Other && self.probe(doubled)?.is_ok() {
            return self.refuse(&format!(
                "seems to count samples, but count is in its elements of {samples} samples each. Write count*1 for samples, or count/{samples} for elements"
            ));
        }
        self.within_bounds(attempt).map(drop)
    }

    fn is_cooperative(&self) -> bool {
        self.kernel.habits.as_ref().is_none_or(|habits| habits.is_cooperative)
    }

    /// Without `blockIdx`, a kernel must either loop or have a thread for each element.
    fn check_one_block(&self, reference: Reference, attempt: Attempt) -> Result<()> {
        let ([elements, _], threads) = (self.threads, attempt.block.iter().product::<usize>());
        let halved = Attempt {
            block: [attempt.block[0].div_ceil(2), attempt.block[1], attempt.block[2]],
            ..attempt
        };
        let is_free = !(self.is_cooperative() && self.launch.is_block_given);
        if elements > threads && is_free && self.outcome(halved, &[])?.changed < reference.changed {
            return self.refuse(&format!(
                "reads threadIdx but not blockIdx, so its {threads} threads leave most of {elements} elements out. Add blockIdx.x * blockDim.x to its index, make the buffers smaller, or set grid=1 if one block is meant"
            ));
        }
        Ok(())
    }

    /// Stretches each axis for as long as that changes the results. Only a bounds check makes them stop changing.
    fn stretch(&self, by_rule: Finding, mut reference: Reference) -> Result<Finding> {
        let [across, down] = self.threads;
        let aspect = if down > 1 { across.max(down).div_ceil(across.min(down)) } else { 1 };
        let reads_block =
            self.kernel.habits.as_ref().map_or([true, down > 1, false], |own| own.reads_block);
        let mut enough = by_rule;
        // Down comes first. A kernel without a check soon overruns that way, and across it would only wrap.
        for axis in [1, 0, 2].into_iter().filter(|axis| reads_block[*axis]) {
            let (mut larger, nearly_all) = (enough, reference.changed + reference.changed / 64);
            loop {
                larger.adjustment.stretch[axis] *= 2;
                let Ok(attempt) = self.attempt(larger) else { break };
                if matches!(self.compare(reference, attempt)?, Likeness::Same | Likeness::Spilled) {
                    enough.adjustment.stretch[axis] = larger.adjustment.stretch[axis] / 2;
                    break;
                }
                let next = match self.probe(attempt)? {
                    Ok(next) => next,
                    Err((_, "writes"))
                        if nearly_all
                            < self.plane_words.min(self.outcome(attempt, &[])?.changed) =>
                    {
                        return self.refuse("leaves part of its output out in the usual grid, and writes past its end in a larger one. Set block and grid as its host program does");
                    }
                    Err(_) => return Ok(enough),
                };
                // On a small frame, a kernel without a check writes its rows again, and its overrun fits the slack.
                if next.spilled > reference.spilled
                    && next.changed <= reference.changed + reference.changed / 256
                {
                    enough.adjustment.stretch[axis] = larger.adjustment.stretch[axis] / 2;
                    reference = self.within_bounds(self.attempt(enough)?)?;
                    break;
                }
                if larger.adjustment.stretch[axis] > MOST_STRETCH.max(2 * aspect) {
                    return self.refuse("gives other results in every larger grid. Set block and grid as its host program does");
                }
                reference = next;
            }
        }
        let swapped = Finding {
            adjustment: Adjustment { swaps_axes: true, ..by_rule.adjustment },
            ..by_rule
        };
        let is_swapped = enough.adjustment != by_rule.adjustment
            && down > 1
            && self.compare(reference, self.attempt(swapped)?)? == Likeness::Same;
        Ok(if is_swapped { swapped } else { enough })
    }

    /// Tiles of a fixed size, and sums for each block, are right only in the block that they were written for.
    fn check_block(
        &self,
        finding @ Finding { block: [x, y, _], adjustment }: Finding,
    ) -> Result<()> {
        // Threads that cooperate may count on their number. Others get a block with no thread beyond the frame.
        let halved = [x.div_ceil(2), y.div_ceil(2), 1];
        let block = match (self.is_cooperative(), self.threads[1] > 1) {
            (true, _) if y > 1 => [halved[0], 2 * y, 1],
            (false, true) => dividing(
                halved,
                if adjustment.is_exact { self.exact_threads } else { self.threads },
            ),
            _ => halved,
        };
        let (ours, mut theirs) =
            (self.attempt(finding)?, self.attempt(Finding { block, adjustment })?);
        for axis in (0..2).filter(|axis| adjustment.stretch[*axis] > 1) {
            theirs.grid[axis] = (ours.grid[axis] * ours.block[axis]).div_ceil(block[axis]);
        }
        // A tile that the block does not fill holds whatever was there, so such results cannot be repeated.
        let reference =
            self.probe(theirs)?.ok().filter(|it| it.is_repeatable || !self.is_cooperative());
        let likeness = reference.map(|reference| self.compare(reference, ours)).transpose()?;
        if !matches!(likeness, Some(Likeness::Same | Likeness::Spilled)) {
            return self.refuse(&format!(
                "gives other results in blocks of {x}x{y} than in blocks of {}x{}. Set block as its host program does",
                block[0], block[1]
            ));
        }
        Ok(())
    }

    /// Whether the kernel reads just the first `bytes` of a longer region, as it would of a second stream.
    pub fn reads_only_start(
        &self,
        finding: Finding,
        region: usize,
        [bytes, element]: [usize; 2],
    ) -> Result<bool> {
        let attempt = self.attempt(finding)?;
        Ok(self.within_bounds(attempt)?.is_repeatable
            && !self.differs(attempt, &[(region, bytes)])?
            && self.differs(attempt, &[(region, (bytes - element) / 4 * 4)])?)
    }
}
