//! `cudakernel`: loads and launches a user's kernel. That is trusted code: nothing here can stop
//! it from touching memory that it should not.

use std::ffi::CString;

use cust::sys::{self, CUfunction_attribute};

use super::context::Handle;
use super::driver::call;
use super::module::{find_function, load_module};
use super::queue::Shape;
use super::transfer::OVERRUN_BYTES;
use super::{Address, Context, DeviceFrame, DeviceMemory, Queue, Result};
use crate::frame::{Layout, Plane, PlaneShape, VideoLayout};
use crate::user_kernel::arguments::{Argument, Binding, FRAME_VIEW_BYTES, Fact, Side, convert};
use crate::user_kernel::launch::Launch;
use crate::user_kernel::{Number, Parameters, Program};

pub struct Module {
    context: Context,
    handle: Handle<sys::CUmod_st>,
}

impl Module {
    pub fn load(queue: &Queue, program: &Program) -> Result<Self> {
        Ok(Self {
            handle: load_module(queue.current(), &program.image)?,
            context: queue.current().context().clone(),
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: its functions hold it, and each buffer's launch was waited for.
        self.context.release(|| unsafe { sys::cuModuleUnload(self.handle.0) });
    }
}

pub struct Function {
    handle: Handle<sys::CUfunc_st>,
    /// The largest block that it can have on this GPU.
    pub most_threads: usize,
    _module: std::sync::Arc<Module>,
}

impl Function {
    pub fn find(queue: &Queue, module: &std::sync::Arc<Module>, symbol: &str) -> Result<Self> {
        let handle = find_function(
            queue.current(),
            &module.handle,
            &CString::new(symbol).unwrap_or_default(),
        )?;
        let (attribute, mut most_threads) =
            (CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0);
        // SAFETY: the function's context is current, and the pointer is to a local.
        call(unsafe { sys::cuFuncGetAttribute(&mut most_threads, attribute, handle.0) })?;
        Ok(Self { handle, most_threads: most_threads as usize, _module: module.clone() })
    }

    fn launch(&self, queue: &Queue, shape: Shape, arguments: &[u8]) -> Result<()> {
        // SAFETY: the arguments were packed by the kernel's own signature, and the memory that
        // they name outlives the buffer. What the kernel does with it is the user's word.
        unsafe {
            queue.launch_function(self.handle.0, shape, arguments.as_ptr().cast(), arguments.len())
        }
    }
}

/// A `file:` argument.
pub fn upload_file(queue: &Queue, mut bytes: Vec<u8>) -> Result<DeviceMemory> {
    bytes.resize(bytes.len() + OVERRUN_BYTES, 0);
    let mut memory = DeviceMemory::default();
    memory.upload(queue, &bytes)?;
    Ok(memory)
}

/// What a kernel can be told of a buffer, apart from where it is.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub layout: &'a Layout,
    pub seconds: f64,
    pub number: u64,
    pub position: u64,
}

impl Facts<'_> {
    fn count(&self, shapes: &[PlaneShape]) -> usize {
        shapes.iter().map(|shape| shape.row_bytes * shape.rows).sum::<usize>()
            / self.layout.sample_type().bytes()
    }

    /// An array is one row.
    fn size(&self, shapes: &[PlaneShape]) -> [usize; 2] {
        match self.layout {
            Layout::Video(video) => [video.width, video.height],
            Layout::Array { .. } => [shapes[0].rows, 1],
        }
    }
}

/// Lays out a C struct, field by field.
#[derive(Default)]
struct Packer(Vec<u8>);

impl Packer {
    fn put<const N: usize>(&mut self, fields: impl IntoIterator<Item = [u8; N]>) -> &mut Self {
        self.0.resize(self.0.len().next_multiple_of(N), 0);
        self.0.extend(fields.into_iter().flatten());
        self
    }

    fn integers(&mut self, values: impl IntoIterator<Item = usize>) -> &mut Self {
        self.put(values.into_iter().map(|value| (value as u32).to_le_bytes()))
    }
}

/// `Frame` in kernels/user/rscuda.h.
fn frame_view(video: &VideoLayout, planes: &[Plane<Address>], facts: &Facts) -> Vec<u8> {
    let plane = |index: usize| planes.get(index).copied().unwrap_or(Plane { data: 0, stride: 0 });
    let mut view = Packer::default();
    view.put([0, 1, 2].map(|index| plane(index).data.to_le_bytes()))
        .integers([0, 1, 2].map(|index| plane(index).stride))
        .integers([
            video.width,
            video.height,
            video.components.len(),
            video.sample_type.bytes(),
            video.shift as usize,
        ])
        .put([video.maximum as f32, facts.seconds as f32].map(f32::to_le_bytes))
        .put([facts.number.to_le_bytes()]);
    let alpha = video.pattern(0).iter().position(Option::is_none).map(|offset| {
        crate::frame::Component { offset, black: 0.0, ..video.components[0].clone() }
    });
    for component in
        [0, 1, 2].map(|index| video.components.get(index)).into_iter().chain([alpha.as_ref()])
    {
        let first = component
            .map_or(0, |component| plane(component.plane).data + component.offset as Address);
        let component = component.unwrap_or(&video.components[0]);
        let [shift_x, shift_y] = component.step.map(|step| step.ilog2() as usize);
        view.put([first.to_le_bytes()])
            .integers([plane(component.plane).stride, component.pixel_bytes, shift_x, shift_y])
            .put([(component.black as f32).to_le_bytes()]);
    }
    view.0.resize(FRAME_VIEW_BYTES, 0);
    view.0
}

/// Runs kernels/user/expression.cu on the first plane, and copies the others.
pub fn run_expression(
    function: &Function,
    parameters: &Parameters,
    facts: &Facts,
    frame: &mut DeviceFrame,
) -> Result<()> {
    const VECTOR_BYTES: usize = 16;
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
    arguments.0.extend(parameters.packed());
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

        let is_packed = |planes: &[Plane<Address>]| planes == packed_at(planes[0].data, shapes).0;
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
            let bytes = packed_at(0, shapes).1 + OVERRUN_BYTES;
            input = packed_at(self.packed[0].reserve(&queue, bytes)?, shapes).0;
            output = packed_at(self.packed[1].reserve(&queue, bytes)?, shapes).0;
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

/// Planes back to back with no padding, and their total size.
fn packed_at(start: Address, shapes: &[PlaneShape]) -> (Vec<Plane<Address>>, usize) {
    let mut bytes = 0;
    let place = |shape: &PlaneShape| {
        let data = start + bytes as Address;
        bytes += shape.row_bytes * shape.rows;
        Plane { data, stride: shape.row_bytes }
    };
    (shapes.iter().map(place).collect(), bytes)
}

fn pack(
    call: &Call,
    facts: &Facts,
    shapes: &[PlaneShape],
    [input, output]: [&[Plane<Address>]; 2],
) -> std::result::Result<Vec<u8>, String> {
    let signature = &call.binding.signature;
    let planes = |side: &Side| if *side == Side::Input { input } else { output };
    let (mut packed, mut files) = (vec![0; signature.argument_bytes()], call.files.iter());
    for (index, (argument, parameter)) in
        call.binding.arguments.iter().zip(&signature.parameters).enumerate()
    {
        let bytes = match (argument, facts.layout) {
            (Argument::Plane(side, plane), _) => planes(side)[*plane].data.to_le_bytes().into(),
            (Argument::File(_), _) => {
                files.next().map_or(0, DeviceMemory::address).to_le_bytes().into()
            }
            (Argument::Bytes(bytes), _) => bytes.clone(),
            (Argument::FrameView(side), Layout::Video(video)) => {
                frame_view(video, planes(side), facts)
            }
            (Argument::FrameView(_), _) => unreachable!("a binding is checked against its layout"),
            (Argument::Fact(fact), layout) => {
                let integer = |value: usize| Number::Integer(value as i128);
                let number = match fact {
                    Fact::Count => integer(facts.count(shapes)),
                    Fact::Width => integer(facts.size(shapes)[0]),
                    Fact::Height => integer(facts.size(shapes)[1]),
                    Fact::Stride(plane) if matches!(layout, Layout::Video(_)) => {
                        integer(input[*plane].stride)
                    }
                    Fact::Stride(_) => integer(shapes[0].row_bytes * shapes[0].rows),
                    Fact::Time => Number::Real(facts.seconds),
                    Fact::Frame => Number::Integer(facts.number.into()),
                    Fact::Position => Number::Integer(facts.position.into()),
                };
                convert(number, parameter)
                    .map_err(|problem| format!("Argument {} of {signature} {problem}", index + 1))?
            }
        };
        packed[parameter.offset..][..parameter.bytes].copy_from_slice(&bytes);
    }
    Ok(packed)
}
