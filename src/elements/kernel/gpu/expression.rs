//! Launches kernels/kernel/expression.cu.

use super::arguments::Packer;
use crate::cuda::{Function, GpuJob, LaunchSize, Result};
use crate::kernels::common::VECTOR_BYTES;
use crate::layout::Layout;
use crate::operation::{Facts, Formats};

const THREADS: usize = 256;

/// Evaluates the planes that hold intensity, and copies the others. The frames differ in depth at most.
pub fn run_expression(
    function: &Function,
    packed_parameters: &[u8],
    formats: &Formats,
    facts: &Facts,
    job: &mut GpuJob,
) -> Result<()> {
    job.upload_all()?;
    let layout = &formats.inputs[0].layout;
    let (shapes, sample_bytes) = (job.input().shapes(), layout.sample_type().bytes());
    let evaluated = if let Layout::Video(video) = layout { video.intensity_planes() } else { 0..1 };
    for plane in evaluated.clone() {
        let frames =
            [job.output()].into_iter().chain(job.inputs().current.iter().map(|input| &**input));
        let (starts, mut strides): (Vec<_>, Vec<_>) =
            frames.map(|frame| (frame.planes()[plane].data, frame.planes()[plane].stride)).unzip();
        let (row_bytes, rows, size) = match layout {
            Layout::Video(video) => {
                (shapes[plane].row_bytes, shapes[plane].rows, [video.width, video.height])
            }
            Layout::Array { .. } => {
                strides.fill(0);
                (shapes[0].bytes(), 1, [shapes[0].rows, 1])
            }
        };
        let mut offsets = starts.iter().map(|start| *start as usize).chain(strides.iter().copied());
        let is_aligned = offsets.all(|offset| offset.is_multiple_of(VECTOR_BYTES));
        let mut arguments = Packer::default();
        arguments
            .put(starts.into_iter().chain([facts.position]).map(u64::to_le_bytes))
            .integers(strides)
            .integers([row_bytes / sample_bytes, rows])
            .integers(size)
            .put([(facts.seconds() as f32).to_le_bytes()])
            .integers([is_aligned.into(), plane])
            .put::<8>([]);
        arguments.0.extend(packed_parameters);
        let across = row_bytes.div_ceil(VECTOR_BYTES);
        let width = across.next_power_of_two().min(THREADS);
        let size = LaunchSize {
            grid: [across.div_ceil(width), rows.div_ceil(THREADS / width), 1],
            block: [width, THREADS / width, 1],
            shared_bytes: 0,
        };
        // SAFETY: the kernel is ours, and stays inside those rows.
        unsafe { job.queue.launch_function(function, size, &arguments.0) }?;
    }
    (evaluated.end..shapes.len())
        .try_for_each(|plane| job.pass_through(plane, 0..shapes[plane].rows))
}
