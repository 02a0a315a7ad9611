//! Gives a user's kernel the memory that it expects, and launches it.

use super::Facts;
use super::arguments::{Packer, pack};
use crate::cuda::{
    Address, DeviceMemory, Function, GpuJob, LaunchSize, OVERRUN_BYTES, Queue, Result,
};
use crate::elements::kernel::plan::arguments::Binding;
use crate::elements::kernel::plan::launch::Launch;
use crate::kernels::common::VECTOR_BYTES;
use crate::layout::{Layout, Plane, PlaneShape, packed_bytes};

/// A `file:` argument.
pub fn upload_file(queue: &Queue, mut bytes: Vec<u8>) -> Result<DeviceMemory> {
    bytes.resize(bytes.len() + OVERRUN_BYTES, 0);
    let mut memory = DeviceMemory::default();
    memory.upload(queue, &bytes)?;
    Ok(memory)
}

/// Runs kernels/kernel/expression.cu on the planes that hold intensity, and copies the others.
pub fn run_expression(
    function: &Function,
    packed_parameters: &[u8],
    facts: &Facts,
    frame: &mut GpuJob,
) -> Result<()> {
    frame.upload_all()?;
    let planes =
        if let Layout::Video(video) = facts.layout { video.intensity_planes() } else { 0..1 };
    planes
        .clone()
        .try_for_each(|plane| evaluate_plane(function, packed_parameters, facts, frame, plane))?;
    let shapes = &frame.input().shapes;
    (planes.end..shapes.len())
        .try_for_each(|plane| frame.pass_through(plane, 0..shapes[plane].rows))
}

fn evaluate_plane(
    function: &Function,
    packed_parameters: &[u8],
    facts: &Facts,
    frame: &GpuJob,
    plane: usize,
) -> Result<()> {
    let (input, output, shapes) =
        (frame.input().planes()[plane], frame.output().planes()[plane], &frame.input().shapes);
    let sample_bytes = facts.layout.sample_type().bytes();
    let (row_bytes, rows, strides) = match facts.layout {
        Layout::Video(_) => {
            (shapes[plane].row_bytes, shapes[plane].rows, [output.stride, input.stride])
        }
        Layout::Array { .. } => (shapes[0].rows * sample_bytes, 1, [0; 2]),
    };
    let is_aligned = (input.data as usize | output.data as usize | strides[0] | strides[1])
        .is_multiple_of(VECTOR_BYTES);
    let mut arguments = Packer::default();
    arguments
        .put([output.data, input.data, facts.position].map(u64::to_le_bytes))
        .integers(strides)
        .integers([row_bytes / sample_bytes, rows])
        .integers(facts.size(shapes))
        .put([(facts.seconds as f32).to_le_bytes()])
        .integers([is_aligned.into(), plane, 0]);
    arguments.0.extend(packed_parameters);
    let across = row_bytes.div_ceil(VECTOR_BYTES);
    let width = across.next_power_of_two().min(256);
    let size = LaunchSize {
        grid: [across.div_ceil(width), rows.div_ceil(256 / width), 1],
        block: [width, 256 / width, 1],
    };
    // SAFETY: the kernel is ours, and stays inside those rows.
    unsafe { frame.queue.launch_function(function, size, &arguments.0) }
}

/// Holds the unpadded copies of a frame, for a kernel that expects no padding.
#[derive(Default)]
pub struct Runner {
    packed: [DeviceMemory; 2],
}

/// The kernel to run, with everything that has been checked against it.
pub struct Call<'a> {
    pub function: &'a Function,
    pub binding: &'a Binding,
    pub launch: &'a Launch,
    /// One for each `file:` argument, in order.
    pub files: &'a [DeviceMemory],
}

impl Runner {
    /// The inner error is a fact of the buffer that does not fit the kernel's parameter.
    pub fn run(
        &mut self,
        call: &Call,
        facts: &Facts,
        frame: &mut GpuJob,
    ) -> Result<std::result::Result<(), String>> {
        frame.upload_all()?;
        let (queue, shapes) = (frame.queue, &frame.input().shapes);
        let copy = |to: &[Plane<Address>], from: &[Plane<Address>]| {
            shapes.iter().zip(to.iter().zip(from)).try_for_each(|(shape, (to, from))| {
                // SAFETY: these are the frame's planes or packed ones reserved for the same shapes.
                unsafe { queue.copy_rows([*to, *from], shape.row_bytes, 0..shape.rows, false) }
            })
        };

        let is_packed = |planes: &[Plane<Address>]| planes == packed_at(planes[0].data, shapes);
        let has_one_stride = frame
            .input()
            .planes()
            .iter()
            .zip(frame.output().planes())
            .all(|(input, output)| input.stride == output.stride);
        let is_usable = !call.binding.takes_pointers()
            || (call.binding.takes_strides() && has_one_stride)
            || (is_packed(frame.input().planes()) && is_packed(frame.output().planes()));
        let (mut input, mut output) =
            (frame.input().planes().to_vec(), frame.output().planes().to_vec());
        if !is_usable {
            let bytes = packed_bytes(shapes) + OVERRUN_BYTES;
            input = packed_at(self.packed[0].reserve(&queue, bytes)?, shapes);
            output = packed_at(self.packed[1].reserve(&queue, bytes)?, shapes);
            copy(&input, frame.input().planes())?;
        }
        // What the kernel leaves unwritten then passes through, instead of showing stale memory.
        copy(&output, &input)?;

        let arguments = match pack(call, facts, shapes, [&input, &output]) {
            Ok(arguments) => arguments,
            Err(problem) => return Ok(Err(problem)),
        };
        let (grid, block) = call.launch.cover(facts.count(shapes), facts.size(shapes));
        // SAFETY: the arguments were packed by the kernel's own signature, and the memory that they
        // name outlives the job. What the kernel does with it is the user's word.
        unsafe { queue.launch_function(call.function, LaunchSize { grid, block }, &arguments) }?;
        if !is_usable {
            copy(frame.output().planes(), &output)?;
        }
        Ok(Ok(()))
    }
}

/// Planes back to back with no padding.
fn packed_at(start: Address, shapes: &[PlaneShape]) -> Vec<Plane<Address>> {
    let place = |index: usize| Plane {
        data: start + packed_bytes(&shapes[..index]) as Address,
        stride: shapes[index].row_bytes,
    };
    (0..shapes.len()).map(place).collect()
}
