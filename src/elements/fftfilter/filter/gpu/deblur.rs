//! Launches the kernels of kernels/fftfilter/deblur.h.

use super::gate;
use super::memory::{COMPLEX_BYTES, PassMemory, QueueMemory};
use super::plan::{Deblurring, Part, PassBand, Response};
use super::response::Gains;
use crate::cuda::{Address, DeviceMemory, GpuJob, Queue, Result};
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{self as kernels, DeblurCell, DeblurParams, MOST_PASSES, QUAD};
use crate::kernels::{Kernel, Plain};
use crate::layout::{Plane, VideoLayout};

/// What deblurring keeps from frame to frame.
#[derive(Default)]
pub struct Deblurrer {
    psfs: [Gains; MOST_PASSES],
    planes: DeviceMemory,
    openness: DeviceMemory,
}

/// Those of a round, in their order, for that many components.
pub fn round_kernels(count: usize, [width, height]: [usize; 2]) -> [Kernel<DeblurParams>; 4] {
    [
        kernels::prepare_round(count),
        kernels::transform_planes(width),
        kernels::solve_columns(height),
        kernels::invert_planes(width),
    ]
}

impl Deblurrer {
    /// # Safety
    ///
    /// The job's input and `output` must have `layout`, which `deblurring` is for, and the input must be uploaded.
    pub unsafe fn run(
        &mut self,
        job: &GpuJob,
        layout: &VideoLayout,
        deblurring: &Deblurring,
        output: &[Plane<Address>],
        shared: &mut QueueMemory,
    ) -> Result<()> {
        let (queue, [cells_x, cells_y]) = (&job.queue, deblurring.cells);
        let [plane_bytes, cell_bytes] = [
            deblurring.most_points() * size_of::<f32>(),
            (cells_x * cells_y * size_of::<DeblurCell>()).next_multiple_of(256),
        ];
        // Each half of a spectrum has one more strip, which is a 32nd of the narrowest tile.
        let spectrum_bytes = deblurring.most_points() * COMPLEX_BYTES * 33 / 32;
        let level_bytes = deblurring.most_points() * size_of::<u16>();
        let first = self
            .planes
            .reserve(queue, 3 * plane_bytes + 2 * cell_bytes + spectrum_bytes + level_bytes)?;
        let place = |planes: usize, grids: usize| {
            first + (planes * plane_bytes + grids * cell_bytes) as Address
        };
        let band = PassBand::Convolve(deblurring.psf.clone());
        let response = Response::new(band, 1.0, 0.0);

        for (index, part, [across, down]) in deblurring.steps() {
            let corner = [across.seen.start, down.seen.start];
            let components = |planes, [right, bottom]: [usize; 2]| {
                Components::new(layout, &part.group, planes)
                    .cropped(corner, [right - corner[0], bottom - corner[1]])
            };
            let params = DeblurParams {
                input: components(job.input().planes(), [across.seen.end, down.seen.end]),
                output: components(output, [across.kept.end, down.kept.end]),
                levels: (place(3, 2) + spectrum_bytes as Address).into(),
                sharp: place(0, 0).into(),
                target: place(1, 0).into(),
                shared_plane: place(2, 0).into(),
                own_cells: place(3, 0).into(),
                cells: place(3, 1).into(),
                spectrum: place(3, 2).into(),
                psf: self.psfs[index].as_table(queue, &response, &part.grid(), shared)?,
                cells_x: cells_x as i32,
                cells_y: cells_y as i32,
                scale_x: part.cell_scale[0],
                scale_y: part.cell_scale[1],
                width: part.size[0] as i32,
                height: part.size[1] as i32,
                left: (across.kept.start - corner[0]) as i32,
                top: (down.kept.start - corner[1]) as i32,
                rows: rows_in_strip(part, queue.device().multiprocessors) as i32,
                round: part.rounds[0],
                limits: part.limits,
                has_floors: part.has_own_cells.into(),
                relaxation: part.relaxation(),
            };
            // SAFETY: the spans lie in the group and fit the part's size, for which the planes were just reserved.
            unsafe { deblur_tile(queue, part, params) }?;
        }

        let Some(gate) = &deblurring.gate else { return Ok(()) };
        let input = Components::new(layout, &gate.group, job.input().planes());
        // SAFETY: the caller's promise, and the gate is for the same layout.
        let openness = unsafe { gate::openness(queue, gate, input, &mut self.openness) }?;
        for Part { group, .. } in &deblurring.parts {
            let [input, output] =
                [job.input().planes(), output].map(|planes| Components::new(layout, group, planes));
            let memory = PassMemory { input, output, bias: Plain::zeroed() };
            // SAFETY: as above.
            unsafe { gate::apply(queue, gate, openness, group, 1.0, memory) }?;
        }
        Ok(())
    }
}

/// A strip works four rows more than it writes, and a GPU takes the strips in waves. This is the even length at which
/// the last wave ends soonest.
fn rows_in_strip(part: &Part, multiprocessors: usize) -> usize {
    let ([width, height], count) = (part.size, part.group.components.len());
    let across = width / QUAD / kernels::prepare_round(count).block[0];
    // As many blocks as the kernel's registers allow.
    let at_once = multiprocessors * if count == 1 { 8 } else { 4 };
    let lengths = (2..=height).step_by(2).filter(|rows| height.is_multiple_of(*rows));
    lengths
        .min_by_key(|rows| (across * height / rows).div_ceil(at_once) * (rows + 4))
        .expect("heights are even")
}

/// # Safety
///
/// `params` must be for a tile of `part`. Without cells of its own, the part before must have filled them.
unsafe fn deblur_tile(queue: &Queue, part: &Part, params: DeblurParams) -> Result<()> {
    let ([width, height], count) = (part.size, part.group.components.len());
    let [prepare, forward, columns, inverse] = round_kernels(count, part.size);
    let rows = [height / forward.block[1], count, 1];
    let cells = [params.cells_x as usize, params.cells_y as usize, 1];
    let written = [
        (params.output.width - 1) / QUAD as i32 - params.left / QUAD as i32 + 1,
        params.output.height - params.top,
    ];
    // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
    unsafe {
        queue.launch_threads(kernels::begin_tile(), [width / QUAD, height, count], &params)?;
        for (index, round) in part.rounds.iter().enumerate() {
            let params = DeblurParams { round: *round, ..params };
            if index > 0 {
                let strips = [width / QUAD, height / params.rows as usize, 1];
                queue.launch_threads(prepare, strips, &params)?;
            }
            queue.launch(forward, rows, &params)?;
            queue.launch(columns, [width / 2 / columns.block[0] + 1, count, 1], &params)?;
            queue.launch(inverse, rows, &params)?;
            if index == 0 && part.has_own_cells {
                queue.launch_threads(kernels::measure_cells(), cells, &params)?;
                queue.launch_threads(kernels::spread_cells(), cells, &params)?;
            }
        }
        let threads = [written[0] as usize, written[1] as usize, count];
        queue.launch_threads(kernels::finish_tile(), threads, &params)
    }
}
