//! Turns `cudakernel`'s settings into a loaded, checked kernel, redoing only what has changed.

use std::sync::Arc;

use super::code::{self, Code, Recipe};
use super::imp::{Origin, Settings};
use crate::cuda::user::{self, Call, Facts, Function, Module, Runner};
use crate::cuda::{self, DeviceMemory, Queue, nvrtc};
use crate::elements::base::{BufferInfo, Failure, Memory, Notice, Operation, Processor, Staged};
use crate::elements::files::NamedFile;
use crate::elements::properties::Text;
use crate::frame::{Layout, SampleType};
use crate::user_kernel::arguments::Binding;
use crate::user_kernel::launch::Launch;
use crate::user_kernel::signature::Signature;
use crate::user_kernel::{Parameters, Program};

impl Operation for Staged<Settings> {
    fn start(self: Arc<Self>) -> Box<dyn Processor> {
        Box::new(KernelProcessor { settings: self, ..KernelProcessor::default() })
    }

    fn untyped_samples(&self) -> SampleType {
        self.committed().sample_format.sample_type()
    }

    fn runs_on_cpu(&self) -> bool {
        false
    }
}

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
struct KernelProcessor {
    settings: Arc<Staged<Settings>>,
    /// The last settings that were tried, good or bad.
    seen: Option<Arc<Settings>>,
    accepted: Option<Accepted>,
    ready: Option<Ready>,
    runner: Runner,
    /// The last code that did not load, which is not compiled again for each new parameter value.
    rejected: Option<(Text, Recipe, Failure)>,
    /// The last warning about `seen`, while that is bad.
    complaint: Option<(Text, String)>,
}

impl KernelProcessor {
    /// Changes nothing unless it succeeds.
    fn adopt(&mut self, queue: &Queue, settings: Settings, layout: &Layout) -> Result<(), Failure> {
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
                Arc::new(self.find_kernel(queue, &settings, recipe, old.as_deref())?)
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
        queue: &Queue,
        settings: &Settings,
        recipe: Recipe,
        old: Option<&Loaded>,
    ) -> Result<Loaded, Failure> {
        let (program, module) = match old.filter(|old| old.recipe == recipe) {
            Some(old) => (old.program.clone(), old.function.module().clone()),
            None => self.load(queue, &settings.code, &recipe)?,
        };
        let name = settings.function.as_str().filter(|_| settings.origin != Origin::Expression);
        let signature = program.find(name).map_err(Failure::settings)?.clone();
        let function = Function::find(queue, &module, &signature.symbol)?;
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
        queue: &Queue,
        code: &Text,
        recipe: &Recipe,
    ) -> Result<(Arc<Program>, Arc<Module>), Failure> {
        if let Some((.., failure)) =
            self.rejected.as_ref().filter(|old| old.0 == *code && old.1 == *recipe)
        {
            return Err(failure.clone());
        }
        let loaded = load(queue, recipe);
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
                Ok(user::upload_file(queue, NamedFile::find("The file argument", path)?.read()?)?)
            })
            .collect()
    }

    fn follow_settings(
        &mut self,
        queue: &Queue,
        layout: &Layout,
        notices: &mut Vec<Notice>,
    ) -> Result<(), Failure> {
        let settings = self.settings.committed();
        if self.seen.as_ref() != Some(&settings) {
            let old = self.accepted.as_ref().map(|old| old.settings.clone());
            match (self.adopt(queue, Settings::clone(&settings), layout), old) {
                (Ok(()), _) => self.complaint = None,
                (Err(failure), Some(old)) if !failure.is_gpu_fault => {
                    let complaint = Some((settings.code.clone(), failure.message().to_owned()));
                    if complaint != self.complaint {
                        notices.push(Notice::Warning(format!(
                            "Keeping the last good kernel. {}",
                            failure.message()
                        )));
                    }
                    self.complaint = complaint;
                    // The old kernel takes the new parameters if it can.
                    let _ = self.adopt(
                        queue,
                        Settings { parameters: settings.parameters.clone(), ..old },
                        layout,
                    );
                }
                (Err(failure), _) => return Err(failure),
            }
            self.seen = Some(settings);
        }
        match &self.accepted {
            Some(accepted) if self.ready.as_ref().is_none_or(|ready| ready.layout != *layout) => {
                self.adopt(queue, accepted.settings.clone(), layout)
            }
            _ => Ok(()),
        }
    }
}

fn load(queue: &Queue, recipe: &Recipe) -> Result<(Arc<Program>, Arc<Module>), Failure> {
    let program = match recipe {
        Recipe::Compile(source) => nvrtc::compile(source, queue.current().context().device())?
            .map_err(Failure::settings)?,
        Recipe::Load(program) => program.clone(),
    };
    let module = Module::load(queue, &program).map_err(|error| match error.is_about_code() {
        true => Failure::settings(error.to_string()),
        false => error.into(),
    })?;
    Ok((program, Arc::new(module)))
}

impl Processor for KernelProcessor {
    fn use_gpu(&mut self, _: &Queue) -> cuda::Result<()> {
        (self.ready, self.runner) = (None, Runner::default());
        Ok(())
    }

    fn process(
        &mut self,
        buffer: &BufferInfo,
        memory: Memory,
        notices: &mut Vec<Notice>,
    ) -> Result<(), Failure> {
        let Memory::Gpu(frame) = memory else {
            unreachable!("the element does not start without a GPU")
        };
        let layout = &buffer.format.layout;
        self.follow_settings(&frame.queue, layout, notices)?;
        let ready = self.ready.as_ref().expect("settings have been adopted");
        let facts = Facts {
            layout,
            seconds: buffer.seconds,
            number: buffer.number,
            position: buffer.position,
        };
        let function = &ready.kernel.function;
        match &ready.arguments {
            Arguments::Expression { packed_parameters } => {
                Ok(user::run_expression(function, packed_parameters, &facts, frame)?)
            }
            Arguments::Kernel { binding, launch, files } => {
                let call = Call { function, binding, launch, files };
                self.runner.run(&call, &facts, frame)?.map_err(Failure::settings)
            }
        }
    }
}
