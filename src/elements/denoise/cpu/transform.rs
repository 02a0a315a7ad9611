//! The windowed cosine transforms of a row of blocks, sixteen blocks at a time with one in each lane.
//!
//! The transforms down the columns are shared by the two blocks that overlap there. Their results are
//! dealt out into four phases, by column modulo 4, so that neighbouring blocks lie side by side.

use super::map::Map;
use crate::kernels::denoise::Basis;
use crate::lanes::{LANES, Lanes};

pub type Line = [Lanes; 8];
/// By frequency down, and then across.
pub type Blocks = [Line; 8];
pub const NO_BLOCKS: Blocks = [[Lanes::ZERO; 8]; 8];

#[inline(always)]
pub fn analyse(basis: &Basis, line: &Line) -> Line {
    let mut folded = [[Lanes::ZERO; 4]; 2];
    for i in 0..4 {
        (folded[0][i], folded[1][i]) = (line[i] + line[7 - i], line[i] - line[7 - i]);
    }
    let mut spectrum = [Lanes::ZERO; 8];
    for k in 0..8 {
        let (terms, weights) = (&folded[k % 2], &basis.analysis[4 * k..]);
        spectrum[k] = (terms[0] * weights[0] + terms[1] * weights[1])
            + (terms[2] * weights[2] + terms[3] * weights[3]);
    }
    spectrum
}

#[inline(always)]
fn synthesise(basis: &Basis, spectrum: &Line) -> Line {
    let mut line = [Lanes::ZERO; 8];
    for i in 0..4 {
        let mut sums = [Lanes::ZERO; 2];
        for k in 0..2 {
            let weights = &basis.synthesis[4 * k + i..];
            sums[k] = (spectrum[k] * weights[0] + spectrum[k + 2] * weights[8])
                + (spectrum[k + 4] * weights[16] + spectrum[k + 6] * weights[24]);
        }
        (line[i], line[7 - i]) = (sums[0] + sums[1], sums[0] - sums[1]);
    }
    line
}

/// Where a pass's blocks lie on a canvas.
#[derive(Clone, Copy)]
pub struct Grid {
    width: usize,
    /// Samples before the canvas at which the first block starts, across and down.
    pub lead: usize,
    /// Across. A multiple of the lanes.
    pub blocks: usize,
}

impl Grid {
    pub fn new(width: usize, lead: usize) -> Self {
        Self { width, lead, blocks: (width + lead).div_ceil(4).next_multiple_of(LANES) }
    }

    /// The length of a phase.
    fn cells(self) -> usize {
        self.blocks + LANES
    }

    fn eight_rows(self) -> Vec<f32> {
        vec![0.0; 8 * 4 * self.cells()]
    }

    /// Room for [`Reader::start_row`] and [`Writer::finish_row`].
    pub fn spare(self) -> Vec<f32> {
        self.eight_rows()
    }
}

pub struct Reader<'a> {
    map: &'a Map,
    grid: Grid,
    phases: Vec<f32>,
}

impl<'a> Reader<'a> {
    pub fn new(map: &'a Map, grid: Grid) -> Self {
        Self { map, grid, phases: grid.eight_rows() }
    }

    #[inline(always)]
    pub fn start_row(&mut self, basis: &Basis, j: usize, spare: &mut [f32]) {
        let (Grid { width, lead, .. }, cells) = (self.grid, self.grid.cells());
        let rows: [_; 8] = std::array::from_fn(|v| self.map.row((4 * j + v) as i32 - lead as i32));
        for x in (0..width).step_by(LANES) {
            let mut line = [Lanes::ZERO; 8];
            for v in 0..8 {
                line[v] = Lanes::load(rows[v], x);
            }
            let spectrum = analyse(basis, &line);
            for (v, lanes) in spectrum.iter().enumerate() {
                lanes.store(spare, v * 4 * cells + lead + x);
            }
        }
        for (row, phases) in spare.chunks_mut(4 * cells).zip(self.phases.chunks_mut(4 * cells)) {
            // The kernels read runs of 4 or 2, and repeat the outermost.
            let run = 8 - lead;
            for x in 0..lead {
                row[x] = row[lead + x % run];
                row[lead + width + x] = row[lead + width - run + x % run];
            }
            let [a, b, c, d] = phases
                .get_disjoint_mut([0, 1, 2, 3].map(|phase| phase * cells..(phase + 1) * cells))
                .expect("they lie apart");
            for ((((quad, a), b), c), d) in
                row.as_chunks::<4>().0.iter().zip(a).zip(b).zip(c).zip(d)
            {
                [*a, *b, *c, *d] = *quad;
            }
        }
    }

    /// The spectra of the row's blocks from `first` on.
    #[inline(always)]
    pub fn read(&self, basis: &Basis, first: usize, blocks: &mut Blocks) {
        let cells = self.grid.cells();
        for (spectrum, phases) in blocks.iter_mut().zip(self.phases.chunks_exact(4 * cells)) {
            let mut line = [Lanes::ZERO; 8];
            for (u, lanes) in line.iter_mut().enumerate() {
                *lanes = Lanes::load(phases, u % 4 * cells + first + u / 4);
            }
            *spectrum = analyse(basis, &line);
        }
    }
}

/// Adds blocks up into a band of a canvas.
pub struct Writer<'a> {
    band: &'a mut [f32],
    top: usize,
    grid: Grid,
    /// The phases of the blocks' left and right halves.
    halves: [Vec<f32>; 2],
    /// The lower half of the last row of blocks.
    carried: Vec<Lanes>,
}

impl<'a> Writer<'a> {
    pub fn new(band: &'a mut [f32], top: usize, grid: Grid) -> Self {
        let carried = vec![Lanes::ZERO; 4 * grid.width / LANES];
        Self { band, top, grid, halves: [grid.eight_rows(), grid.eight_rows()], carried }
    }

    /// The rows of blocks that touch the band.
    pub fn rows(&self) -> std::ops::Range<usize> {
        self.top / 4..(self.top + self.band.len() / self.grid.width + self.grid.lead).div_ceil(4)
    }

    #[inline(always)]
    pub fn write(&mut self, basis: &Basis, first: usize, blocks: &Blocks) {
        let cells = self.grid.cells();
        for (v, spectrum) in blocks.iter().enumerate() {
            let line = synthesise(basis, spectrum);
            for (u, lanes) in line.iter().enumerate() {
                lanes.store(&mut self.halves[u / 4], (4 * v + u % 4) * cells + first + u / 4);
            }
        }
    }

    #[inline(always)]
    pub fn finish_row(&mut self, basis: &Basis, j: usize, spare: &mut [f32]) {
        let (Grid { width, lead, .. }, cells) = (self.grid, self.grid.cells());
        for (v, row) in spare.chunks_mut(4 * cells).enumerate() {
            let quads = &mut row.as_chunks_mut::<4>().0[..cells];
            let phases = |half: usize| -> [&[f32]; 4] {
                std::array::from_fn(|phase| &self.halves[half][(4 * v + phase) * cells..][..cells])
            };
            let ([a, b, c, d], [e, f, g, h]) = (phases(0), phases(1));
            let (a, b, c, d) = (&a[..cells], &b[..cells], &c[..cells], &d[..cells]);
            let (e, f, g, h) = (&e[..cells], &f[..cells], &g[..cells], &h[..cells]);
            for i in 0..cells {
                quads[i] = [a[i] + e[i], b[i] + f[i], c[i] + g[i], d[i] + h[i]];
            }
        }
        let rows = self.band.len() / width;
        for (x, carried) in (0..width).step_by(LANES).zip(self.carried.as_chunks_mut::<4>().0) {
            let mut spectrum = [Lanes::ZERO; 8];
            for (v, lanes) in spectrum.iter_mut().enumerate() {
                *lanes = Lanes::load(spare, v * 4 * cells + lead + x);
            }
            let line = synthesise(basis, &spectrum);
            for v in 0..4 {
                let y = (4 * j + v).wrapping_sub(lead + self.top);
                if y < rows {
                    (line[v] + carried[v]).store(self.band, y * width + x);
                }
                carried[v] = line[4 + v];
            }
        }
    }
}
