//! An element's state from its start to its stop, and the way of one buffer through it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use crate::base::position::{running_time, stream_time};
use crate::cuda::{self, DeviceInfo};
use crate::failure::Failure;
use crate::format::Format;
use crate::layout::{Inputs, MAX_PLANE_BYTES, PlaneShape};
use crate::log::CAT;
use crate::memory::{self, Home, SharedContext};
use crate::operation::controls::{CameraId, Worker};
use crate::operation::{Facts, Formats, Job, Report};
use crate::session::backend::Backend;
use crate::session::{Entered, Frame, Session};

/// A buffer that has come in.
pub struct Input {
    pub buffer: gst::Buffer,
    pub facts: Facts,
    /// Its pad's.
    pub weight: f64,
    shapes: Vec<PlaneShape>,
    /// Empty until it is first needed.
    frames: Vec<Frame>,
}

impl Input {
    fn open(&mut self, session: &Entered, format: &Format) -> Result<(), Failure> {
        if self.frames.is_empty() {
            self.frames = session.open_input(&self.buffer, format, &self.shapes)?;
        }
        Ok(())
    }
}

/// What one camera has shown. A stream without batches is one camera.
#[derive(Default)]
struct Past {
    /// Nearest first.
    frames: VecDeque<Frame>,
    /// By the camera's own count.
    last_frame: i32,
}

pub struct Run {
    worker: Box<dyn Worker>,
    pasts: BTreeMap<CameraId, Past>,
    session: Session,
    formats: Arc<Formats>,
    /// Where the work is done while the caps do not tie it to the pipeline's context.
    starting_home: Option<Home>,
    /// `cuda-device-id`, if it is set.
    device_id: Option<u32>,
    /// Until a buffer has gone out, under `backend=auto`.
    may_fall_back: bool,
    /// Until the first buffer under these caps.
    may_move: bool,
    /// The inputs whose first frame under these caps is still to come.
    unchecked_depths: BTreeSet<usize>,
    /// Whether downstream takes outputs that are left on the device.
    pub hands_over: bool,
    buffers: u64,
    last_route: [&'static str; 2],
}

impl Run {
    /// `untyped` is how to read buffers that come before any caps.
    pub fn start(
        worker: Box<dyn Worker>,
        untyped: Format,
        backend: Backend,
        device_id: Option<u32>,
        find_home: impl FnOnce() -> cuda::Result<Home>,
        report: &Report,
    ) -> Result<Self, Failure> {
        let mut run = Self {
            may_fall_back: backend == Backend::Auto && worker.runs_on_cpu(),
            worker,
            pasts: BTreeMap::new(),
            session: Session::default(),
            formats: Arc::new(Formats::plain(untyped)),
            starting_home: None,
            device_id,
            may_move: false,
            unchecked_depths: BTreeSet::new(),
            hands_over: false,
            buffers: 0,
            last_route: [""; 2],
        };
        match backend {
            Backend::Cpu if run.worker.runs_on_cpu() => {
                report.log(format_args!("Running on the CPU, as asked"))
            }
            Backend::Cpu => {
                return Err(Failure::settings(
                    "This element has no CPU back end. Set backend to auto or cuda",
                ));
            }
            _ => match find_home() {
                // A wrong device number is a mistake to put right, not a machine without a GPU.
                Err(error @ cuda::Error::NoSuchDevice { .. }) => return Err(error.into()),
                home => {
                    let started = run.start_gpu(home, report);
                    started.or_else(|failure| run.fall_back(failure, report))?;
                }
            },
        }
        run.check(report).or_else(|failure| {
            run.fall_back(failure, report)?;
            run.check(report)
        })?;
        Ok(run)
    }

    fn check(&mut self, report: &Report) -> Result<(), Failure> {
        self.session.enter(|session| self.worker.check(session.queue.as_ref(), report))
    }

    fn start_gpu(&mut self, home: cuda::Result<Home>, report: &Report) -> Result<(), Failure> {
        let home = self.starting_home.insert(home?).clone();
        self.move_to(home, report)?;
        self.session.enter(|session| {
            Ok(session.queue.iter().try_for_each(|queue| self.worker.probe(queue))?)
        })
    }

    fn move_to(&mut self, home: Home, report: &Report) -> Result<(), Failure> {
        let DeviceInfo { id, name, .. } = home.context.device();
        let whose = if home.shared.is_some() { "the pipeline's" } else { "its primary" };
        if self.session.move_to(home)? {
            report.log(format_args!("Running on device {id}, {name}, in {whose} context"));
            self.pasts.clear();
            self.worker.start_afresh();
        }
        Ok(())
    }

    /// Goes over to the CPU if that is allowed and could help, or else returns the failure.
    fn fall_back(&mut self, failure: Failure, report: &Report) -> Result<(), Failure> {
        let suits_cpu = self.formats.all().all(|format| memory::kind_of(format).is_usable(None));
        if !(self.may_fall_back && failure.is_gpu_fault && !failure.is_exit && suits_cpu) {
            return Err(failure);
        }
        report.warn(gst::LibraryError::Init, &format!("Running on the CPU. {}", failure.message()));
        self.worker.start_afresh();
        (self.session, self.starting_home, self.may_fall_back) = (Session::default(), None, false);
        Ok(())
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn device(&self) -> Option<&'static DeviceInfo> {
        self.session.home().map(|home| home.context.device())
    }

    pub fn formats(&self) -> &Formats {
        &self.formats
    }

    /// No input may be open. `shared` is the pipeline's context, if the formats need it.
    pub fn set_formats(
        &mut self,
        formats: Formats,
        shared: Option<SharedContext>,
        report: &Report,
    ) -> Result<(), Failure> {
        if *self.formats == formats {
            return Ok(());
        }
        formats.inputs.iter().for_each(|input| report.log(format_args!("Input is {input}")));
        report.log(format_args!("Output is {}", formats.output));
        self.pasts.clear();
        let is_on_host = |pad: &usize| memory::kind_of(&formats.inputs[*pad]).feature().is_none();
        self.unchecked_depths = (0..formats.inputs.len()).filter(is_on_host).collect();
        (self.formats, self.may_move) = (Arc::new(formats), true);
        let home = shared.map(Home::shared).transpose()?.or(self.starting_home.clone());
        home.map_or(Ok(()), |home| self.move_to(home, report))
    }

    /// Lets go of the buffers that were kept as earlier frames.
    pub fn release_earlier(&mut self) {
        self.pasts.values_mut().for_each(|past| past.frames.clear());
    }

    pub fn reset(&mut self) {
        self.pasts.clear();
        self.worker.reset(None);
    }

    /// Takes in a buffer of whole samples from input `pad`, with `position` samples before it.
    pub fn admit(
        &mut self,
        pad: usize,
        buffer: gst::Buffer,
        position: u64,
        segment: &gst::Segment,
        report: &Report,
    ) -> Result<Input, Failure> {
        if self.formats.inputs[pad].video.is_none() && buffer.size() > MAX_PLANE_BYTES {
            return Err(Failure::bad_buffer(format!(
                "A buffer of {} bytes is over the limit of 2 GiB. Lower the source's blocksize",
                buffer.size()
            )));
        }
        if self.unchecked_depths.remove(&pad) && !memory::handover::is_on_device(&buffer) {
            self.formats.inputs[pad].check_depth(&buffer)?;
        }
        if pad == 0
            && std::mem::take(&mut self.may_move)
            && let Some(home) =
                memory::kind_of(&self.formats.inputs[0]).home_of(&buffer, self.device_id)?
        {
            self.move_to(home, report)?;
        }
        let format = &self.formats.inputs[pad];
        let facts = Facts {
            is_interlaced: format.is_interlaced(&buffer),
            position,
            number: self.buffers,
            time: stream_time(&buffer, segment),
            running_time: running_time(&buffer, segment),
            timestamp: buffer.pts(),
            duration: buffer.duration(),
        };
        self.buffers += u64::from(pad == 0 && buffer.size() > 0);
        Ok(Input {
            shapes: format.layout.plane_shapes(buffer.size()),
            buffer,
            facts,
            weight: 1.0,
            frames: Vec::new(),
        })
    }

    fn output_shapes(&self, input: &Input) -> Vec<PlaneShape> {
        self.formats.output_shapes(input.buffer.size())
    }

    pub fn new_output(&mut self, input: &Input, report: &Report) -> Result<gst::Buffer, Failure> {
        let formats = self.formats.clone();
        let batch = memory::kind_of(&formats.output).batch_of(&input.buffer)?;
        let bytes = formats.output.buffer_bytes(&self.output_shapes(input));
        self.session.new_output(report.element, &formats.output, bytes, batch).or_else(|failure| {
            self.fall_back(failure, report)?;
            self.session.new_output(report.element, &formats.output, bytes, batch)
        })
    }

    /// Writes `output` from one input of each pad, and from the first pad's `later` ones.
    pub fn process(
        &mut self,
        current: &mut [&mut Input],
        later: &mut [Input],
        output: &mut gst::BufferRef,
        report: &Report,
    ) -> Result<(), Failure> {
        if current[0].shapes[0].rows == 0 {
            return Ok(());
        }
        let started = Instant::now();
        self.try_to_process(current, later, output, report).or_else(|failure| {
            self.fall_back(failure, report)?;
            current
                .iter_mut()
                .map(|input| &mut **input)
                .chain(later.iter_mut())
                .for_each(|input| input.frames.clear());
            self.try_to_process(current, later, output, report)
        })?;
        if !self.formats.reshapes {
            memory::kind_of(&self.formats.output).label_like(output, &current[0].buffer)?;
        }
        self.may_fall_back = false;
        let Facts { number, time, .. } = current[0].facts;
        gst::log!(
            CAT,
            obj = report.element,
            "Buffer {number}, at {}, took {:.1?}",
            gst::prelude::Displayable::display(time),
            started.elapsed()
        );
        Ok(())
    }

    fn try_to_process(
        &mut self,
        current: &mut [&mut Input],
        later: &mut [Input],
        output: &mut gst::BufferRef,
        report: &Report,
    ) -> Result<(), Failure> {
        let (facts, shapes) = (current[0].facts, self.output_shapes(current[0]));
        let weights: Vec<_> = current.iter().map(|input| input.weight).collect();
        let Self { worker, pasts, session, formats, last_route, hands_over, .. } = self;
        session.enter(|session| {
            current
                .iter_mut()
                .zip(&formats.inputs)
                .try_for_each(|(input, format)| input.open(session, format))?;
            later.iter_mut().try_for_each(|input| input.open(session, &formats.inputs[0]))?;
            let mut frames = VecDeque::from(std::mem::take(&mut current[0].frames));
            let outputs = session.open_output(output, &formats.output, &shapes, frames.len(), *hands_over)?;
            if outputs.len() != frames.len() {
                return Err(Failure::bad_buffer(format!(
                    "A batch of {} pictures needs an output in NVMM. Ask for one, or take the batch apart with nvstreamdemux",
                    frames.len()
                )));
            }
            worker.follow_settings(formats, session.queue.as_ref(), report)?;
            let window = worker.span();

            for (index, mut output) in outputs.into_iter().enumerate() {
                let mut frame = frames.pop_front().expect("there is an output for each");
                let route = session.route(&frame, &output);
                if std::mem::replace(last_route, route) != route {
                    report.log(format_args!("Input is {}, and output {}", route[0], route[1]));
                }
                let (id, count) =
                    frame.camera().map_or((None, 0), |camera| (Some(camera.id), camera.frame));
                let past = pasts.entry(id).or_default();
                if count < std::mem::replace(&mut past.last_frame, count) {
                    past.frames.clear();
                    worker.reset(Some(id));
                }

                // A pad with single frames serves every picture of a batch.
                let others = current[1..].iter_mut().map(|input| match &mut input.frames[..] {
                    [only] => Ok(only),
                    frames => frames.get_mut(index).ok_or_else(|| {
                        Failure::bad_buffer(
                            "The inputs' batches differ in size. Give them the same cameras",
                        )
                    }),
                });
                let following =
                    frames.iter_mut().chain(later.iter_mut().flat_map(|input| &mut input.frames));
                let is_same_camera =
                    |other: &&mut Frame| other.camera().map(|camera| camera.id) == id;
                let inputs = Inputs {
                    current: std::iter::once(Ok(&mut frame))
                        .chain(others)
                        .collect::<Result<_, _>>()?,
                    earlier: past.frames.iter_mut().take(window.earlier).collect(),
                    later: following.filter(is_same_camera).take(window.later).collect(),
                };
                report.camera.set(id);
                session.run(inputs, &mut output, |samples| {
                    let (facts, weights) = (&facts, &weights);
                    worker.process(id, Job { formats, facts, weights, samples, report })
                })?;

                // A camera that stalls must not keep a whole batch from going back to the muxer.
                if id.is_some() && window.earlier > 0 {
                    session.detach(&mut frame)?;
                }
                past.frames.push_front(frame);
                past.frames.truncate(window.earlier);
            }
            Ok(())
        })
    }
}
