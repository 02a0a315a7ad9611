//! Where a tiling's samples, frequencies and gains lie for its kernels.

use std::f64::consts::PI;

use rustfft::num_complex::Complex64;

use super::plan::{Kind, Precision, Remainder, Tiling, pairs_of_slice};
use super::staged_fft::{Line, Tables};
use crate::cuda::{Address, DeviceMemory, Queue, Result};
use crate::kernels::fftfilter::{Axis, NO_PLACE, SLICES, Slices, StagedFft, TENSOR_TILE};
use crate::kernels::{In, Plain};

/// The order of a table of gains, as `fill_response` takes it.
#[derive(Clone, Copy)]
pub struct Order {
    /// The bins across and down, unless they are in order.
    pub bins: [Option<In<u32>>; 2],
    pub strips: usize,
    pub lines: usize,
    pub rows: usize,
}

impl Order {
    /// Column by column.
    pub fn plain([strips, rows]: [usize; 2]) -> Self {
        Self { bins: [None; 2], strips, lines: 1, rows }
    }

    fn of_columns(columns: Vec<usize>, rows: usize, tables: &mut Tables) -> Self {
        let plain = Self::plain([columns.len(), rows]);
        Self {
            bins: [Some(tables.add(columns.into_iter().map(|column| column as u32))), None],
            ..plain
        }
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub order: Order,
    /// The rest is for kernels/fftfilter/whole_frame.cu. Across and down:
    pub ffts: [StagedFft; 2],
    pub axes: [Axis; 2],
    pub groups: usize,
    /// The address and the words of them all.
    pub tables: (Address, usize),
}

impl Layout {
    fn new(tiling: &Tiling, tables: &mut Tables) -> Self {
        let [width, height] = tiling.size();
        let order = match tiling.kind {
            Kind::Small | Kind::Large(Slices::ALL) => Order::plain([width, height]),
            Kind::Tensor => tensor_order(tables),
            Kind::Large(slices) => {
                let columns = slices
                    .numbers()
                    .flat_map(|slice| slice * width / SLICES..(slice + 1) * width / SLICES);
                Order::of_columns(columns.collect(), height, tables)
            }
            Kind::Cosine(slices) => {
                let pairs = slices.numbers().flat_map(|slice| pairs_of_slice(width, slice));
                let columns =
                    pairs.flat_map(|pair| [pair, if pair == 0 { width / 2 } else { width - pair }]);
                Order::of_columns(columns.collect(), 2 * height, tables)
            }
            Kind::Whole(precision, remainder) => {
                return Self::of_whole([width, height], precision, remainder, tables);
            }
        };
        Self { order, ffts: Plain::zeroed(), axes: Plain::zeroed(), groups: 0, tables: (0, 0) }
    }

    fn of_whole(
        size @ [width, height]: [usize; 2],
        precision: Precision,
        remainder: Remainder,
        tables: &mut Tables,
    ) -> Self {
        let [across, down] =
            size.map(|length| CosineLine { line: Line::new(length, precision), length });
        let (mut columns, rows, lines) =
            (across.pairs(remainder), down.pairs(Remainder::EVERYWHERE), precision.lines());
        let count = columns.len();
        columns.resize(count.next_multiple_of(lines), columns[count - 1]);

        // The row kernels take two groups at a time.
        let groups = height.div_ceil(lines).next_multiple_of(2);
        let in_groups: Vec<_> =
            (0..groups * lines).map(|index| index / lines + index % lines * groups).collect();
        let x = Axis {
            count: count as u32,
            ..across.axis(&(0..width.next_multiple_of(2)).collect::<Vec<_>>(), &columns, tables)
        };
        let y = down.axis(&in_groups, &rows, tables);

        let rows: Vec<_> =
            rows.iter().copied().chain(rows.iter().map(|low| height - low)).collect();
        let bins =
            [&columns, &rows].map(|bins| Some(tables.add(bins.iter().map(|bin| *bin as u32))));
        Self {
            order: Order { bins, strips: columns.len() / lines, lines, rows: rows.len() },
            // Dividing on the way there keeps fp16 from overflowing.
            ffts: [across, down].map(|axis| axis.line.stages(1.0 / axis.length as f64, tables)),
            axes: [x, y],
            groups,
            tables: (0, tables.0.len()),
        }
    }

    fn placed(mut self, start: Address) -> Self {
        let of_axes = self.axes.iter_mut().flat_map(|axis| {
            [&mut axis.given.0, &mut axis.wanted.0, &mut axis.pairs.0, &mut axis.shifts.0]
        });
        of_axes
            .chain(self.order.bins.iter_mut().flatten().map(|bins| &mut bins.0))
            .for_each(|table| *table += start);
        Self {
            ffts: self.ffts.map(|fft| fft.placed(start)),
            tables: (start, self.tables.1),
            ..self
        }
    }
}

/// One axis of a whole picture, for kernels/fftfilter/cosine_pairs.h.
struct CosineLine {
    line: Line,
    length: usize,
}

impl CosineLine {
    /// In Makhoul's order.
    fn point(&self, sample: usize) -> usize {
        if sample.is_multiple_of(2) { sample / 2 } else { self.length - 1 - sample / 2 }
    }

    /// The cells of a frequency and its opposite.
    fn cells(&self, frequency: usize) -> [u32; 2] {
        [frequency, (self.length - frequency) % self.length]
            .map(|frequency| self.line.bin(frequency))
    }

    /// One frequency of each pair that holds some of the remainder, in the order of their cells.
    fn pairs(&self, remainder: Remainder) -> Vec<usize> {
        let is_needed = |frequency: &usize| {
            self.cells(*frequency).is_sorted()
                && remainder.holds(*frequency as f64 / (2 * self.length) as f64)
        };
        let mut pairs: Vec<_> = (0..self.length).filter(is_needed).collect();
        // A launch cannot be empty.
        pairs.resize(pairs.len().max(1), 0);
        pairs.sort_by_cached_key(|frequency| self.line.bin(*frequency));
        pairs
    }

    /// There is an even number of `samples`, of which some may lie past the end.
    fn axis(&self, samples: &[usize], pairs: &[usize], tables: &mut Tables) -> Axis {
        let mut places = |place: fn(&Line, usize) -> u32, beyond: usize| {
            let place = |sample: usize| {
                if sample < self.length {
                    place(&self.line, self.point(sample))
                } else {
                    beyond as u32
                }
            };
            tables.add(samples.chunks(2).map(|two| place(two[0]) | place(two[1]) << 16))
        };
        let shift =
            |frequency: &usize| Complex64::cis(-PI * *frequency as f64 / (2 * self.length) as f64);
        Axis {
            given: places(Line::given, NO_PLACE),
            wanted: places(Line::wanted, self.line.wanted(0) as usize),
            pairs: tables.add(
                pairs.iter().map(|pair| self.cells(*pair)).map(|[low, high]| low | high << 16),
            ),
            shifts: tables.add_points(pairs.iter().map(shift)),
            count: pairs.len() as u32,
        }
    }
}

/// As `spectrum_cell` and `filter_down` in kernels/fftfilter/tensor_tiles.cu have them.
fn tensor_order(tables: &mut Tables) -> Order {
    let side = TENSOR_TILE as u32;
    let across = (0..side).map(|column| {
        let (cell, word) = (column / 4, column % 4);
        let (high, low) = (cell / 8, (cell - cell / 8) % 8);
        low + word / 2 * 8 + 16 * (high + word % 2 * 8)
    });
    let down = (0..side / 2).map(|row| {
        let (i, quad, member) = (row / 32, row % 32 / 4, row % 4);
        let k = quad + i / 2 * 8 + 16 * (2 * member + i % 2);
        (4 * k + 2 * side - 1) % (2 * side)
    });
    Order {
        bins: [tables.add(across), tables.add(down)].map(Some),
        strips: TENSOR_TILE / 4,
        lines: 4,
        rows: TENSOR_TILE / 2,
    }
}

/// The last tiling's layout, with its tables on the device.
#[derive(Default)]
pub struct LayoutCache {
    known: Option<(Tiling, Layout)>,
    memory: DeviceMemory,
}

impl LayoutCache {
    pub fn get(&mut self, queue: &Queue, tiling: &Tiling) -> Result<&Layout> {
        // Neither the margins nor the constant gain move anything.
        let mut key = Tiling::whole(tiling.size(), tiling.kind);
        match &mut key.kind {
            Kind::Large(slices) | Kind::Cosine(slices) => slices.own = 0.0,
            Kind::Whole(_, remainder) => remainder.constant = 0.0,
            Kind::Small | Kind::Tensor => {}
        }
        self.known.take_if(|(known, _)| *known != key);
        if self.known.is_none() {
            let mut tables = Tables::default();
            let layout = Layout::new(tiling, &mut tables);
            let start =
                if tables.0.is_empty() { 0 } else { self.memory.upload(queue, &tables.0)? };
            self.known = Some((key, layout.placed(start)));
        }
        Ok(&self.known.as_ref().expect("it was just made").1)
    }
}
