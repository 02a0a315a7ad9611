//! Power spectra: launches the kernels that compute, search and draw them.

use cust::DeviceCopy;

use super::params::{COMPLEX_BYTES, Components, Table, column_block, row_block};
use crate::cuda::memory::Cached;
use crate::cuda::module::Kernel;
use crate::cuda::queue::Shape;
use crate::cuda::{Address, DeviceFrame, DeviceMemory, Queue, Result};
use crate::filter::analysis::Analysis;
use crate::filter::peaks::{Candidate, Search};
use crate::filter::view::{Drawing, LOG_SCALE, POWER_FLOOR, Subject};

const ANALYSE_ROWS: Kernel = Kernel::new("spectrum", c"analyse_rows");
const ANALYSE_COLUMNS: Kernel = Kernel::new("spectrum", c"analyse_columns");
const FIND_PEAKS: Kernel = Kernel::new("peaks", c"find_peaks");
const PAINT_TABLE: Kernel = Kernel::new("paint", c"paint_table");

/// More peaks than fit 1024 × 513 bins, even in pairs that share a ring.
const MOST_CANDIDATES: usize = 1 << 15;
/// This many come back along with their count, which saves most frames a second download.
const USUAL_CANDIDATES: usize = 63;

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct SpectrumParams {
    input: Components,
    windows: [Address; 2],
    rows: Address,
    power: Address,
    row_length: u32,
    black: f32,
}

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct PeakParams {
    power: Address,
    ring: Address,
    count: Address,
    candidates: Address,
    size: [u32; 2],
    ring_length: u32,
    capacity: u32,
    least_power: f32,
    least_ratio: f32,
}

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct PaintParams {
    output: Components,
    table: Table,
    bins: [Address; 2],
    black: f32,
    range: f32,
    is_logarithmic: u32,
    power_floor: f32,
    log_scale: f32,
}

#[derive(Default)]
pub struct Analyser {
    windows: [Cached<Vec<f32>>; 2],
    ring: Cached<Vec<[i32; 2]>>,
    bins: [Cached<Vec<i32>>; 2],
    /// A count, in a slot of its own, and then the candidates.
    found: DeviceMemory,
}

impl Analyser {
    /// Queues the spectrum's computation, into `scratch`.
    pub fn power(
        &mut self,
        frame: &mut DeviceFrame,
        analysis: &Analysis,
        scratch: &mut DeviceMemory,
    ) -> Result<Table> {
        frame.upload_all()?;
        let queue = &frame.queue;
        let [width, height] = analysis.size;
        let rows_bytes = width * analysis.extent[1] * COMPLEX_BYTES;
        let rows = scratch.reserve(queue, rows_bytes + width * height * size_of::<f32>())?;
        let params = SpectrumParams {
            input: Components::new(&analysis.layout, &analysis.group, frame.input())
                .cropped(analysis.corner, analysis.extent),
            windows: [
                self.windows[0].copy_of(queue, &analysis.windows[0])?,
                self.windows[1].copy_of(queue, &analysis.windows[1])?,
            ],
            rows,
            power: rows + rows_bytes as Address,
            row_length: width as u32,
            black: analysis.black(),
        };
        let (across, down) = (row_block(width), column_block(height));
        // SAFETY: the crop lies inside the frame, and the scratch was just reserved for both results.
        unsafe {
            let grid = [analysis.extent[1].div_ceil(across[1]), 1, 1];
            queue.launch(ANALYSE_ROWS.of_length(width), Shape { grid, block: across }, &params)?;
            queue.launch(
                ANALYSE_COLUMNS.of_length(height),
                Shape { grid: [width / down[0], 1, 1], block: down },
                &params,
            )?;
        }
        Ok(Table { values: params.power, height: height as u32, is_complex: 0 })
    }

    /// `power` is the spectrum of `search.analysis`.
    pub fn candidates(
        &mut self,
        queue: &Queue,
        search: &Search,
        power: Table,
    ) -> Result<Vec<Candidate>> {
        const SLOT: usize = size_of::<Candidate>();
        let [width, height] = search.analysis.size;
        self.found.reserve(queue, (1 + MOST_CANDIDATES) * SLOT)?;
        let count = self.found.zeroed(queue, (1 + USUAL_CANDIDATES) * SLOT)?;
        let params = PeakParams {
            power: power.values,
            ring: self.ring.copy_of(queue, &search.ring)?,
            count,
            candidates: count + SLOT as Address,
            size: [width as u32, height as u32],
            ring_length: search.ring.len() as u32,
            capacity: MOST_CANDIDATES as u32,
            least_power: search.least_power,
            least_ratio: search.least_ratio,
        };
        // SAFETY: the kernel wraps its reads into the spectrum and stops writing at the capacity.
        unsafe {
            queue.launch(
                FIND_PEAKS,
                Shape::covering([height, width / 2 + 1, 1], [256, 1, 1]),
                &params,
            )
        }?;

        let mut slots = vec![Candidate::default(); 1 + USUAL_CANDIDATES];
        self.found.download(queue, 0, &mut slots)?;
        let count = (slots.remove(0).x as usize).min(MOST_CANDIDATES);
        slots.resize(count, Candidate::default());
        if count > USUAL_CANDIDATES {
            self.found.download(queue, SLOT, &mut slots)?;
        }
        Ok(slots)
    }

    /// `table` holds `drawing.subject`.
    pub fn paint(&mut self, frame: &DeviceFrame, drawing: &Drawing, table: Table) -> Result<()> {
        let queue = &frame.queue;
        let bins = [
            self.bins[0].copy_of(queue, &drawing.bins[0])?,
            self.bins[1].copy_of(queue, &drawing.bins[1])?,
        ];
        drawing.groups.iter().try_for_each(|group| {
            let (black, range) = drawing.levels(group);
            let params = PaintParams {
                output: Components::new(&drawing.layout, group, frame.output()),
                table,
                bins,
                black,
                range,
                is_logarithmic: matches!(drawing.subject, Subject::Spectrum(_)).into(),
                power_floor: POWER_FLOOR,
                log_scale: LOG_SCALE,
            };
            let shape =
                Shape::covering([group.width, group.height, group.components.len()], [16, 16, 1]);
            // SAFETY: the kernel checks its pixel against the output, and the bins lie in the table.
            unsafe { queue.launch(PAINT_TABLE, shape, &params) }
        })
    }
}
