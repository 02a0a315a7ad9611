//! Power spectra: launches the kernels that compute and draw them.

use super::memory::{COMPLEX_BYTES, QueueMemory};
use super::plan::{Analysis, Drawing, LOG_SCALE, POWER_FLOOR, Precision, Subject};
use crate::cuda::{Address, Cached, GpuJob, Result};
use crate::kernels::Plain;
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{self as kernels, ForwardFft, PaintParams, SpectrumParams, Table};

#[derive(Default)]
pub struct Analyser {
    windows: [Cached<Vec<f32>>; 2],
    bins: [Cached<Vec<i32>>; 2],
}

impl Analyser {
    /// Queues the computation of all the layers, into the start of the scratch.
    pub fn power(
        &mut self,
        job: &mut GpuJob,
        analysis: &Analysis,
        QueueMemory { scratch, launcher, .. }: &mut QueueMemory,
    ) -> Result<Table> {
        job.upload_all()?;
        let queue = &job.queue;
        let [_, height] = analysis.size;
        let (layers, columns) = (analysis.layers(), analysis.columns());
        let power_bytes = layers * columns * height * size_of::<f32>();
        let power = scratch
            .reserve(queue, power_bytes + layers * columns * analysis.extent[1] * COMPLEX_BYTES)?;
        let rows = power + power_bytes as Address;
        let params = SpectrumParams {
            input: Components::new(&analysis.layout, &analysis.group, job.input().planes())
                .cropped(analysis.corner, analysis.extent),
            window_x: self.windows[0].copy_of(queue, &analysis.windows[0])?.into(),
            window_y: self.windows[1].copy_of(queue, &analysis.windows[1])?.into(),
            rows: rows.into(),
            power: power.into(),
            columns: columns as u32,
            is_layered: analysis.is_layered.into(),
            black: analysis.black(),
            ..SpectrumParams::zeroed()
        };
        let lines = Precision::Single.lines();
        let steps: [(fn(usize) -> _, _); 2] = [
            (kernels::analyse_rows, analysis.extent[1].div_ceil(2 * lines)),
            (kernels::analyse_columns, columns / lines),
        ];
        for ((kernel, blocks), size) in steps.into_iter().zip(analysis.size) {
            let fft = launcher.forward(queue, size)?;
            let params = |stages| SpectrumParams {
                fft: ForwardFft { stages, ..fft },
                size: size as u32,
                ..params
            };
            // SAFETY: the crop lies inside the frame, and the scratch was just reserved for both results.
            unsafe {
                launcher.launch(
                    queue,
                    (kernel, Precision::Single),
                    fft.stages,
                    [blocks, layers],
                    params,
                )
            }?;
        }
        Ok(Table { values: power.into(), height: height as u32, is_complex: 0 })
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
