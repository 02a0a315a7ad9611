//! Copies of the memory that a pass points to, with guard zones between them.
//!
//! Pictures, sound and floats are replaced by noise, since on a black or silent first buffer nothing that a kernel
//! does need show. Other arrays keep their numbers, which may be indices.

use std::cell::Cell;

use crate::cuda::{Address, DeviceMemory, OVERRUN_BYTES, Queue, Result};
use crate::kernels::kernel::{Comparison, Filling, count_unlike_words, fill_words};

/// Wider than any row, so that a kernel which goes on row by row cannot miss it.
const GUARD_BYTES: usize = 128 << 10;
/// After the last guard. It is never looked at, and only keeps a wild launch from faulting.
const SPARE_BYTES: usize = 32 << 20;
/// As floats, guards hold 8 to 32, and altered ones -2 to -8.
const GUARD_NOISE: [u32; 2] = [0x00ff_ffff, 0x4100_0000];
const ALTERED_NOISE: [u32; 2] = [0x00ff_ffff, 0xc000_0000];
/// Harmless to a kernel that reads it, even as an index.
const SLACK_NOISE: [u32; 2] = [1, 0];

#[derive(Clone, Copy)]
pub enum Contents {
    /// The bits of each word that vary, and those that are set.
    Noise([u32; 2]),
    CopyOf(Address),
}

pub struct Region {
    /// The first argument that points to it, from 1.
    pub argument: usize,
    pub bytes: usize,
    pub contents: Contents,
    pub is_result: bool,
    /// The size of its numbers, if they are floats.
    pub float_bytes: Option<usize>,
    /// How far past its end the kernel may go.
    pub slack: usize,
}

impl Region {
    /// Where going on becomes an overrun.
    pub fn limit(&self) -> usize {
        (self.bytes + self.slack).next_multiple_of(4)
    }
}

/// What a launch has done.
pub struct Outcome {
    /// The first region whose guard it wrote to.
    pub overrun: Option<usize>,
    /// The words of its results that it changed, and those that differ from the kept ones.
    pub changed: usize,
    pub unlike_kept: usize,
    /// The words of slack that it changed.
    pub spilled: usize,
}

struct Place {
    start: Address,
    guard_end: Address,
    kept: Address,
}

pub struct Scratch<'a> {
    queue: Queue<'a>,
    pub regions: Vec<Region>,
    places: Vec<Place>,
    /// It starts with the counts of an `Outcome`.
    memory: DeviceMemory,
    is_in_use: Cell<bool>,
    has_changed: Cell<bool>,
}

impl<'a> Scratch<'a> {
    pub fn new(queue: Queue<'a>, regions: Vec<Region>) -> Result<Self> {
        let rounded = |bytes: usize| (bytes.next_multiple_of(512) + GUARD_BYTES) as Address;
        let mut end = rounded(0);
        let mut take = |bytes: usize| {
            end += rounded(bytes);
            end - rounded(bytes)
        };
        let kept: Vec<_> =
            regions.iter().map(|own| take(own.bytes * usize::from(own.is_result))).collect();
        // Results go last, so that a write far beyond one lands in a guard.
        let mut order: Vec<_> = (0..regions.len()).collect();
        order.sort_by_key(|index| (regions[*index].is_result, regions[*index].bytes));
        let (mut starts, largest) =
            (vec![0; regions.len()], regions.iter().map(|own| own.bytes).max());
        order.iter().for_each(|index| starts[*index] = take(regions[*index].bytes));
        take(4 * largest.unwrap_or(0));

        let mut memory = DeviceMemory::default();
        let base = memory.reserve(&queue, end as usize + SPARE_BYTES)?;
        let place = |index: usize| {
            let next = starts.iter().copied().filter(|start| *start > starts[index]).min();
            // A stencil without a check at its top edge goes a little before its frame.
            let guard_end = base + next.unwrap_or(end) - OVERRUN_BYTES as Address;
            Place { start: base + starts[index], guard_end, kept: base + kept[index] }
        };
        Ok(Self {
            queue,
            places: (0..regions.len()).map(place).collect(),
            regions,
            memory,
            is_in_use: false.into(),
            has_changed: false.into(),
        })
    }

    pub fn address(&self, region: usize) -> Address {
        self.places[region].start
    }

    fn filling(start: Address, bytes: usize, contents: Contents) -> Filling {
        let (source, [mask, set]) = match contents {
            Contents::Noise(bits) => (0, bits),
            Contents::CopyOf(source) => (source, [0; 2]),
        };
        Filling {
            words: start.into(),
            source: source.into(),
            count: bytes.div_ceil(4) as u32,
            mask,
            set,
        }
    }

    fn body(&self, region: usize, contents: Contents) -> Filling {
        Self::filling(self.places[region].start, self.regions[region].bytes, contents)
    }

    /// From byte `from` of a region to the end of its guard.
    fn guard(&self, region: usize, from: usize, bits: [u32; 2]) -> Filling {
        let Place { start, guard_end, .. } = self.places[region];
        let start = start + from.next_multiple_of(4) as Address;
        Self::filling(start, (guard_end - start) as usize, Contents::Noise(bits))
    }

    fn blocks(&self, filling: &Filling) -> [usize; 3] {
        [(filling.count as usize / 4096).clamp(1, 8 * self.queue.device().multiprocessors), 1, 1]
    }

    fn fill(&self, filling: Filling) -> Result<()> {
        self.is_in_use.set(true);
        // SAFETY: the words are ours, and the drop waits. A source is a frame or an array, which has room after it.
        unsafe { self.queue.launch(fill_words(), self.blocks(&filling), &filling) }
    }

    fn count(&self, filling: Filling, total: usize, float_bytes: Option<usize>) -> Result<()> {
        // Sums of floats differ with the order of their terms. This allows about a thousandth.
        let (tolerance, step) = match float_bytes {
            Some(4) => (1 << 13, 1),
            Some(8) => (1 << 10, 2),
            _ => (0, 1),
        };
        let total = (self.memory.address() + 4 * total as Address).into();
        let comparison = Comparison { filling, total, tolerance, step };
        // SAFETY: as in `fill`.
        unsafe { self.queue.launch(count_unlike_words(), self.blocks(&filling), &comparison) }
    }

    /// Sets the memory up for a launch. Each of `altered` is a region, and the byte from which it and its guard
    /// get other numbers than usual.
    pub fn prepare(&self, altered: &[(usize, usize)]) -> Result<()> {
        for (index, region) in self.regions.iter().enumerate() {
            let before = self.address(index) - OVERRUN_BYTES as Address;
            self.fill(Self::filling(before, OVERRUN_BYTES, Contents::Noise([0; 2])))?;
            self.fill(self.body(index, region.contents))?;
            self.fill(self.guard(index, region.bytes, SLACK_NOISE))?;
            self.fill(self.guard(index, region.limit(), GUARD_NOISE))?;
        }
        altered
            .iter()
            .try_for_each(|&(region, from)| self.fill(self.guard(region, from, ALTERED_NOISE)))
    }

    /// After a launch. Altered guards count as overrun.
    pub fn outcome(&self) -> Result<Outcome> {
        let counts = 3 + self.regions.len();
        // SAFETY: the memory starts with room for those, and the download waits.
        unsafe { self.queue.clear(self.memory.address(), 4 * counts) }?;
        for (index, region) in self.regions.iter().enumerate() {
            self.count(self.guard(index, region.limit(), GUARD_NOISE), 3 + index, None)?;
            if region.is_result {
                self.count(self.body(index, region.contents), 0, None)?;
                let slack = self.guard(index, region.bytes, SLACK_NOISE);
                self.count(Filling { count: region.slack as u32 / 4, ..slack }, 2, None)?;
                let kept = Contents::CopyOf(self.places[index].kept);
                self.count(self.body(index, kept), 1, region.float_bytes)?;
            }
        }
        let counts = self.memory.download::<u32>(&self.queue, 0, counts)?;
        self.is_in_use.set(false);
        self.has_changed.set(self.has_changed.get() || counts[0] > 0);
        let overrun = counts[3..].iter().position(|count| *count > 0);
        Ok(Outcome {
            overrun,
            changed: counts[0] as usize,
            unlike_kept: counts[1] as usize,
            spilled: counts[2] as usize,
        })
    }

    /// Whether there are results, and no launch has changed any.
    pub fn was_idle(&self) -> bool {
        !self.has_changed.get() && self.regions.iter().any(|region| region.is_result)
    }

    /// Keeps the last launch's results, for later ones to be compared with.
    pub fn keep(&self) -> Result<()> {
        let mut results =
            self.regions.iter().zip(&self.places).filter(|(region, _)| region.is_result);
        results.try_for_each(|(region, place)| {
            self.fill(Self::filling(place.kept, region.bytes, Contents::CopyOf(place.start)))
        })
    }
}

impl Drop for Scratch<'_> {
    /// After a failure, kernels may still be using the memory.
    fn drop(&mut self) {
        if self.is_in_use.get() {
            let _ = self.queue.wait();
        }
    }
}
