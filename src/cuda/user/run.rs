//! Gives a user's kernel the memory that it expects, and launches it.

use super::arguments::{Packer, pack};
use super::{Facts, Function};
use crate::cuda::memory::VECTOR_BYTES;
use crate::cuda::queue::Shape;
use crate::cuda::transfer::OVERRUN_BYTES;
use crate::cuda::{Address, DeviceFrame, DeviceMemory, Queue, Result};
use crate::frame::{Layout, Plane, PlaneShape, packed_bytes};
use crate::user_kernel::arguments::Binding;
use crate::user_kernel::launch::Launch;

/// A `file:` argument.
pub fn upload_file(queue: &Queue, mut bytes: Vec<u8>) -> Result<DeviceMemory> {
    bytes.resize(bytes.len() + OVERRUN_BYTES, 0);
    let mut memory = DeviceMemory::default();
    memory.upload(queue, &bytes)?;
    Ok(memory)
}

/// Runs kernels/user/expression.cu on the first plane, and copies the others.
pub fn run_expression(
    function: &Function,
    packed_parameters: &[u8],
    facts: &Facts,
    frame: &mut DeviceFrame,
) -> Result<()> {
    frame.upload_all()?;
    let (input, output, shapes) = (frame.input()[0], frame.output()[0], frame.shapes);
    let sample_bytes = facts.layout.sample_type().bytes();
    let (row_bytes, rows, strides) = match facts.layout {
        Layout::Video(_) => (shapes[0].row_bytes, shapes[0].rows, [output.stride, input.stride]),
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
        .integers([is_aligned.into()]);
    arguments.0.extend(packed_parameters);
    function.launch(
        &frame.queue,
        Shape::for_rows(row_bytes.div_ceil(VECTOR_BYTES), rows),
        &arguments.0,
    )?;
    (1..shapes.len()).try_for_each(|plane| frame.pass_through(plane, 0..shapes[plane].rows))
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
        frame: &mut DeviceFrame,
    ) -> Result<std::result::Result<(), String>> {
        frame.upload_all()?;
        let (queue, shapes) = (frame.queue, frame.shapes);
        let copy = |to: &[Plane<Address>], from: &[Plane<Address>]| {
            shapes.iter().zip(to.iter().zip(from)).try_for_each(|(shape, (to, from))| {
                // SAFETY: these are the frame's planes or packed ones reserved for the same shapes.
                unsafe {
                    queue.copy_rows((*to).into(), (*from).into(), shape.row_bytes, 0..shape.rows)
                }
            })
        };

        let is_packed = |planes: &[Plane<Address>]| planes == packed_at(planes[0].data, shapes);
        let has_one_stride = frame
            .input()
            .iter()
            .zip(frame.output())
            .all(|(input, output)| input.stride == output.stride);
        let is_usable = !call.binding.takes_pointers()
            || (call.binding.takes_strides() && has_one_stride)
            || (is_packed(frame.input()) && is_packed(frame.output()));
        let (mut input, mut output) = (frame.input().to_vec(), frame.output().to_vec());
        if !is_usable {
            let bytes = packed_bytes(shapes) + OVERRUN_BYTES;
            input = packed_at(self.packed[0].reserve(&queue, bytes)?, shapes);
            output = packed_at(self.packed[1].reserve(&queue, bytes)?, shapes);
            copy(&input, frame.input())?;
        }
        // What the kernel leaves unwritten then passes through, instead of showing stale memory.
        copy(&output, &input)?;

        let arguments = match pack(call, facts, shapes, [&input, &output]) {
            Ok(arguments) => arguments,
            Err(problem) => return Ok(Err(problem)),
        };
        let (grid, block) = call.launch.cover(facts.count(shapes), facts.size(shapes));
        call.function.launch(&queue, Shape { grid, block }, &arguments)?;
        if !is_usable {
            copy(frame.output(), &output)?;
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
