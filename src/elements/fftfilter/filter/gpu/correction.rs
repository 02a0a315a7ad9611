//! Launches the correction in kernels/fftfilter/lines.cu.

use super::plan::Correction;
use crate::cuda::{Address, DeviceMemory, GpuJob, Result};
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{self as kernels, COPIED_ROWS, CorrectionParams};
use crate::layout::{Plane, VideoLayout};

/// The last argument takes the offsets and gains, on the host and on the device. It must be left alone until the job's wait.
///
/// # Safety
///
/// The input must be uploaded, and it, `output` and `correction` must have `layout`.
pub unsafe fn correct(
    job: &GpuJob,
    layout: &VideoLayout,
    correction: &Correction,
    output: &[Plane<Address>],
    (on_host, on_device): &mut (Vec<f32>, DeviceMemory),
) -> Result<()> {
    let all = correction
        .lines
        .iter()
        .flat_map(|lines| [&lines.offsets[0][..], &lines.offsets[1], &lines.row_gains]);
    on_host.clear();
    all.for_each(|table| on_host.extend_from_slice(table));
    // SAFETY: the caller's promise.
    let mut next = unsafe { on_device.queue_upload(&job.queue, on_host) }?;
    let mut place = |table: &[f32]| {
        let address = next;
        next += size_of_val(table) as Address;
        address.into()
    };
    for lines in &correction.lines {
        let group = &lines.group;
        let params = CorrectionParams {
            input: Components::new(layout, group, job.input().planes()),
            output: Components::new(layout, group, output),
            column_offsets: place(&lines.offsets[0]),
            row_offsets: place(&lines.offsets[1]),
            row_gains: place(&lines.row_gains),
            clipping: lines.clipping,
            black: lines.black,
        };
        let threads = [group.width, group.height.div_ceil(COPIED_ROWS), group.components.len()];
        // SAFETY: the kernel stays inside the group, and the tables have an entry for each of its lines.
        unsafe { job.queue.launch_threads(kernels::correct_lines(), threads, &params) }?;
    }
    Ok(())
}
