//! Turns `cudakernel`'s settings into a loaded, checked kernel, redoing only what has changed.

use std::sync::Arc;

use super::code::{self, Code, Recipe};
use super::gpu::{self, Call, Facts, Runner};
use super::nvrtc;
use super::plan::arguments::Binding;
use super::plan::launch::Launch;
use super::plan::signature::Signature;
use super::plan::{Parameters, Program};
use super::settings::{Origin, Settings};
use crate::Failure;
use crate::base::properties::Text;
use crate::base::{Job, Operation, Samples, Setup};
use crate::cuda::{self, DeviceMemory, Function, Module, Queue};
use crate::files::NamedFile;
use crate::layout::Layout;

/// Settings that worked, and the code as it was read then.
#[derive(Clone)]
struct Accepted {
    settings: Settings,
    code: Arc<Code>,
}

/// A kernel in one context. It outlasts changes to its arguments.
struct Loaded {
    recipe: Recipe,
    program: Arc<Program>,
    signature: Signature,
    function: Function,
}

/// What accepted settings come to, for one layout in one context.
struct Ready {
    layout: Layout,
    parameters: Parameters,
    kernel: Arc<Loaded>,
    arguments: Arguments,
}

enum Arguments {
    /// The launch is ours, and only the parameters are the user's.
    Expression {
        packed_parameters: Vec<u8>,
    },
    Kernel {
        binding: Binding,
        launch: Launch,
        files: Arc<[DeviceMemory]>,
    },
}

#[derive(Default)]
pub struct UserKernel {
    accepted: Option<Accepted>,
    ready: Option<Ready>,
    runner: Runner,
    /// The last code that did not load, which is not compiled again for each new parameter value.
    rejected: Option<(Text, Recipe, Failure)>,
}

impl UserKernel {
    /// Changes nothing unless it succeeds.
    fn adopt(&mut self, setup: &Setup, settings: Settings) -> Result<(), Failure> {
        let (queue, layout) = (queue_of(setup), &setup.formats.inputs[0].layout);
        let same_code = self.accepted.as_ref().filter(|old| {
            old.settings.code == settings.code && old.settings.origin == settings.origin
        });
        let code = same_code
            .map_or_else(|| Code::read(&settings).map(Arc::new), |old| Ok(old.code.clone()))?;
        let parameters = code::parameters(&settings)?;
        let old_kernel = same_code.zip(self.ready.as_ref());

        let kernel = match old_kernel {
            // So animating a parameter neither builds nor compares any source.
            Some((old, ready))
                if old.settings.function == settings.function
                    && ready.layout == *layout
                    && ready.parameters.names().eq(parameters.names()) =>
            {
                ready.kernel.clone()
            }
            _ => {
                let old = old_kernel.map(|(_, ready)| ready.kernel.clone());
                let recipe = code.recipe(layout, &parameters).map_err(Failure::settings)?;
                Arc::new(self.find_kernel(setup, &settings, recipe, old.as_deref())?)
            }
        };
        let arguments = match settings.origin {
            Origin::Expression => Arguments::Expression { packed_parameters: parameters.packed() },
            _ => self.bind(queue, &settings, &kernel, &parameters, layout)?,
        };
        self.ready = Some(Ready { layout: layout.clone(), parameters, kernel, arguments });
        self.accepted = Some(Accepted { settings, code });
        Ok(())
    }

    /// In the module of `old`, if that was made from the same recipe.
    fn find_kernel(
        &mut self,
        setup: &Setup,
        settings: &Settings,
        recipe: Recipe,
        old: Option<&Loaded>,
    ) -> Result<Loaded, Failure> {
        let (program, module) = match old.filter(|old| old.recipe == recipe) {
            Some(old) => (old.program.clone(), old.function.module.clone()),
            None => self.load(setup, &settings.code, &recipe)?,
        };
        let name = settings.function.as_str().filter(|_| settings.origin != Origin::Expression);
        let signature = program.find(name).map_err(Failure::settings)?.clone();
        let function = Function::find(queue_of(setup).current(), &module, &signature.symbol)?;
        Ok(Loaded { recipe, program, signature, function })
    }

    fn bind(
        &self,
        queue: &Queue,
        settings: &Settings,
        kernel: &Loaded,
        parameters: &Parameters,
        layout: &Layout,
    ) -> Result<Arguments, Failure> {
        let binding =
            Binding::new(&kernel.signature, settings.arguments.as_str(), parameters, layout)
                .map_err(Failure::settings)?;
        let launch = Launch::new(
            settings.block.as_str(),
            settings.grid.as_str(),
            binding.is_two_dimensional() && matches!(layout, Layout::Video(_)),
            kernel.function.most_threads,
        )
        .map_err(Failure::settings)?;
        Ok(Arguments::Kernel { files: self.files(queue, settings, &binding)?, binding, launch })
    }

    fn load(
        &mut self,
        setup: &Setup,
        code: &Text,
        recipe: &Recipe,
    ) -> Result<(Arc<Program>, Arc<Module>), Failure> {
        if let Some((.., failure)) =
            self.rejected.as_ref().filter(|old| old.0 == *code && old.1 == *recipe)
        {
            return Err(failure.clone());
        }
        let loaded = load(setup, recipe);
        if let Some(failure) = loaded.as_ref().err().filter(|failure| !failure.is_gpu_fault) {
            self.rejected = Some((code.clone(), recipe.clone(), failure.clone()));
        }
        loaded
    }

    fn files(
        &self,
        queue: &Queue,
        settings: &Settings,
        binding: &Binding,
    ) -> Result<Arc<[DeviceMemory]>, Failure> {
        let is_unchanged =
            self.accepted.as_ref().is_some_and(|old| old.settings.arguments == settings.arguments);
        if let Some(Arguments::Kernel { files, .. }) =
            self.ready.as_ref().map(|ready| &ready.arguments).filter(|_| is_unchanged)
        {
            return Ok(files.clone());
        }
        binding
            .files()
            .map(|path| {
                Ok(gpu::upload_file(queue, NamedFile::find("The file argument", path)?.read()?)?)
            })
            .collect()
    }
}

fn queue_of<'a>(setup: &Setup<'a>) -> &'a Queue<'a> {
    setup.queue.expect("the element does not start without a GPU")
}

fn load(setup: &Setup, recipe: &Recipe) -> Result<(Arc<Program>, Arc<Module>), Failure> {
    let queue = queue_of(setup);
    let program = match recipe {
        Recipe::Compile(source) => {
            nvrtc::compile(source, queue.current().context().device(), setup.report)?
                .map_err(Failure::settings)?
        }
        Recipe::Load(program) => program.clone(),
    };
    // SAFETY: a `Program` has checked its image.
    let module = unsafe { Module::load(queue.current(), &program.image) }.map_err(|error| {
        match error.is_about_code() {
            true => Failure::settings(error.to_string()),
            false => error.into(),
        }
    })?;
    Ok((program, Arc::new(module)))
}

impl Operation for UserKernel {
    type Settings = Settings;

    const RUNS_ON_CPU: bool = false;

    fn probe(_: &Queue) -> cuda::Result<()> {
        Ok(())
    }

    fn configure(&mut self, settings: &Settings, setup: &Setup) -> Result<(), Failure> {
        self.adopt(setup, settings.clone())
    }

    fn process(&mut self, job: Job) -> Result<(), Failure> {
        let (Samples::Gpu(frame), Some(ready)) = (job.samples, &self.ready) else {
            unreachable!("the element has a GPU, and `configure` comes first")
        };
        let facts = Facts {
            layout: &ready.layout,
            seconds: job.facts.time.map_or(0.0, gst::ClockTime::seconds_f64),
            number: job.facts.number,
            position: job.facts.position,
        };
        let function = &ready.kernel.function;
        match &ready.arguments {
            Arguments::Expression { packed_parameters } => {
                Ok(gpu::run_expression(function, packed_parameters, &facts, frame)?)
            }
            Arguments::Kernel { binding, launch, files } => {
                let call = Call { function, binding, launch, files };
                self.runner.run(&call, &facts, frame)?.map_err(Failure::settings)
            }
        }
    }
}
