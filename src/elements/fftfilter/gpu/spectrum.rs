//! Power spectra: launches the kernels that compute, search and draw them.

use super::COMPLEX_BYTES;
use crate::cuda::{Address, Cached, DeviceMemory, GpuJob, Queue, Result};
use crate::elements::fftfilter::plan::analysis::Analysis;
use crate::elements::fftfilter::plan::peaks::{Candidate, Search};
use crate::elements::fftfilter::plan::view::{Drawing, LOG_SCALE, POWER_FLOOR, Subject};
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{
    self as kernels, Offset, PaintParams, PeakParams, SpectrumParams, Table,
};

/// More peaks than fit 1024 × 513 bins, even in pairs that share a ring.
const MOST_CANDIDATES: usize = 1 << 15;
/// This many come back along with their count, which saves most frames a second download.
const USUAL_CANDIDATES: usize = 63;

#[derive(Default)]
pub struct Analyser {
    windows: [Cached<Vec<f32>>; 2],
    ring: Cached<Vec<Offset>>,
    bins: [Cached<Vec<i32>>; 2],
    /// A count, in a slot of its own, and then the candidates.
    found: DeviceMemory,
}

impl Analyser {
    /// Queues the spectrum's computation, into `scratch`.
    pub fn power(
        &mut self,
        job: &mut GpuJob,
        analysis: &Analysis,
        scratch: &mut DeviceMemory,
    ) -> Result<Table> {
        job.upload_all()?;
        let queue = &job.queue;
        let [width, height] = analysis.size;
        let rows_bytes = width * analysis.extent[1] * COMPLEX_BYTES;
        let rows = scratch.reserve(queue, rows_bytes + width * height * size_of::<f32>())?;
        let power = rows + rows_bytes as Address;
        let params = SpectrumParams {
            input: Components::new(&analysis.layout, &analysis.group, job.input().planes())
                .cropped(analysis.corner, analysis.extent),
            window_x: self.windows[0].copy_of(queue, &analysis.windows[0])?.into(),
            window_y: self.windows[1].copy_of(queue, &analysis.windows[1])?.into(),
            rows: rows.into(),
            power: power.into(),
            row_length: width as u32,
            black: analysis.black(),
        };
        let (across, down) = (kernels::analyse_rows(width), kernels::analyse_columns(height));
        // SAFETY: the crop lies inside the frame, and the scratch was just reserved for both results.
        unsafe {
            queue.launch(across, [analysis.extent[1].div_ceil(across.block[1]), 1, 1], &params)?;
            queue.launch(down, [width / down.block[0], 1, 1], &params)?;
        }
        Ok(Table { values: power.into(), height: height as u32, is_complex: 0 })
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
            ring: self.ring.copy_of(queue, &search.ring)?.into(),
            count: count.into(),
            candidates: (count + SLOT as Address).into(),
            width: width as u32,
            height: height as u32,
            ring_length: search.ring.len() as u32,
            capacity: MOST_CANDIDATES as u32,
            least_power: search.least_power,
            least_ratio: search.least_ratio,
        };
        // SAFETY: the kernel wraps its reads into the spectrum and stops writing at the capacity.
        unsafe {
            queue.launch_threads(kernels::find_peaks(), [height, width / 2 + 1, 1], &params)
        }?;

        let mut slots: Vec<Candidate> = self.found.download(queue, 0, 1 + USUAL_CANDIDATES)?;
        let count = (slots.remove(0).x as usize).min(MOST_CANDIDATES);
        if count > USUAL_CANDIDATES {
            return self.found.download(queue, SLOT, count);
        }
        slots.truncate(count);
        Ok(slots)
    }

    /// `table` holds `drawing.subject`.
    pub fn paint(&mut self, job: &GpuJob, drawing: &Drawing, table: Table) -> Result<()> {
        let queue = &job.queue;
        let bins = [
            self.bins[0].copy_of(queue, &drawing.bins[0])?,
            self.bins[1].copy_of(queue, &drawing.bins[1])?,
        ];
        drawing.groups.iter().try_for_each(|group| {
            let (black, range) = drawing.levels(group);
            let params = PaintParams {
                output: Components::new(&drawing.layout, group, job.output().planes()),
                table,
                bin_of_column: bins[0].into(),
                bin_of_row: bins[1].into(),
                black,
                range,
                is_logarithmic: matches!(drawing.subject, Subject::Spectrum(_)).into(),
                power_floor: POWER_FLOOR,
                log_scale: LOG_SCALE,
            };
            let threads = [group.width, group.height, group.components.len()];
            // SAFETY: the kernel checks its pixel against the output, and the bins lie in the table.
            unsafe { queue.launch_threads(kernels::paint_table(), threads, &params) }
        })
    }
}
