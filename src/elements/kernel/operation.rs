//! Turns `cudakernel`'s settings into loaded, checked kernels, redoing only what has changed.

use std::sync::Arc;

use super::code::{Code, Recipe};
use super::gpu::{self, Files, Pass, Passes, Runner};
use super::nvrtc;
use super::plan::Program;
use super::plan::arguments::Scope;
use super::plan::constants::Constant;
use super::plan::launch::Launch;
use super::plan::parameters::Value;
use super::plan::types::Type;
use super::request::{PassRequest, Request};
use super::settings::Settings;
use crate::cuda::{Function, Module, Queue};
use crate::failure::{Failure, OrBadSettings, Result};
use crate::format::{Format, caps};
use crate::layout::{Layout, SampleType};
use crate::operation::{Job, Operation, Samples, Setup};

/// Code in one context. It outlasts changes to its arguments.
struct Loaded {
    recipe: Recipe,
    program: Arc<Program>,
    module: Arc<Module>,
}

/// Settings that worked, and what they come to.
struct Ready {
    request: Arc<Request>,
    /// Of the inputs with their pads' numbers, and of the output.
    layouts: (Vec<Layout>, Vec<u32>, Layout),
    loaded: Arc<Loaded>,
    /// Symbols, and what they have been filled with.
    constants: Vec<(String, Vec<u8>)>,
    work: Launches,
}

enum Launches {
    /// The launch is ours, and only the parameters are the user's.
    Expression(Function, Vec<u8>),
    Passes(Passes),
}

#[derive(Default)]
pub struct UserKernel {
    ready: Option<Ready>,
    runner: Runner,
    /// The last code that did not load, which is not compiled again for each new parameter value.
    rejected: Option<(Arc<Code>, Recipe, Failure)>,
}

impl UserKernel {
    /// The code's module: the one in use, if it was made from the same.
    fn loaded(&mut self, setup: &Setup, request: &Request) -> Result<Arc<Loaded>> {
        let Request { code, properties, parameters, .. } = request;
        let old = self.ready.as_ref().filter(|old| Arc::ptr_eq(&old.request.code, code));
        let names = |request: &Request| -> Vec<String> {
            let texts = [&request.properties.function, &request.properties.options];
            let members = request.parameters.members().into_iter().map(|member| member.0);
            texts
                .map(|text| text.as_str().unwrap_or_default())
                .into_iter()
                .chain(members)
                .map(String::from)
                .collect()
        };
        // So animating a parameter neither builds nor compares any source.
        if let Some(old) =
            old.filter(|old| old.layouts == layouts(setup) && names(&old.request) == names(request))
        {
            return Ok(old.loaded.clone());
        }
        let recipe = code.recipe(properties, setup.formats, parameters).or_bad_settings()?;
        if let Some(old) = old.filter(|old| old.loaded.recipe == recipe) {
            return Ok(old.loaded.clone());
        }
        if let Some((.., failure)) =
            self.rejected.as_ref().filter(|old| Arc::ptr_eq(&old.0, code) && old.1 == recipe)
        {
            return Err(failure.clone());
        }
        let loaded = compile(setup, &recipe)
            .and_then(|program| Ok((load(queue_of(setup), &program)?, program)));
        let (module, program) = loaded.inspect_err(|failure| {
            if !failure.is_gpu_fault {
                self.rejected = Some((code.clone(), recipe.clone(), failure.clone()));
            }
        })?;
        Ok(Arc::new(Loaded { recipe, program, module }))
    }

    fn passes(&self, setup: &Setup, request: &Request, loaded: &Loaded) -> Result<Passes> {
        let (queue, formats) = (queue_of(setup), setup.formats);
        let Request { properties, parameters, .. } = request;
        let mut scope = Scope { parameters, formats, arrays: Vec::new(), files: Vec::new() };
        let mut passes = Vec::new();
        for PassRequest { function, arguments, block, grid } in &request.passes {
            let ([name, block, grid], list) =
                ([function, block, grid].map(Option::as_deref), arguments.as_deref());
            let signature = loaded.program.find(name).or_bad_settings()?.clone();
            let function = Function::find(queue.current(), &loaded.module, &signature.symbol)?;
            let arguments = scope.bind(&signature, list).or_bad_settings()?;
            let launch =
                Launch::new([block, grid], &signature, &arguments, &scope, function.most_threads)
                    .or_bad_settings()?;
            for constant in &loaded.program.constants {
                constant.check_filled(&signature, parameters).or_bad_settings()?;
            }
            match properties.shared_memory {
                0 if signature.habits.as_ref().is_some_and(|habits| habits.needs_shared_memory) => {
                    return Err(Failure::settings(format!(
                        "{signature} has an extern __shared__ array. Set shared-memory to its size in bytes, the third number in <<<...>>>"
                    )));
                }
                bytes if bytes > 0 && !function.allow_shared(queue.current(), bytes)? => {
                    return Err(Failure::settings(format!(
                        "shared-memory is {bytes}, more than a block of {signature} can have on this GPU. Every GPU has 49152 in all"
                    )));
                }
                _ => passes.push(Pass { function, signature, arguments, launch }),
            }
        }

        let files =
            match &self.ready {
                Some(Ready {
                    request: old, work: Launches::Passes(Passes { files, .. }), ..
                }) if old.has_arguments_of(request) && files.named == scope.files => files.clone(),
                _ => Arc::new(Files::upload(
                    queue,
                    scope.files.clone(),
                    formats.inputs[0].layout.sample_type(),
                )?),
            };
        Passes::new(passes, properties, scope, files)
    }
}

fn queue_of<'a>(setup: &Setup<'a>) -> &'a Queue<'a> {
    setup.queue.expect("the element does not start without a GPU")
}

fn layouts(setup: &Setup) -> (Vec<Layout>, Vec<u32>, Layout) {
    let inputs = setup.formats.inputs.iter().map(|input| input.layout.clone());
    (inputs.collect(), setup.formats.pads.clone(), setup.formats.output.layout.clone())
}

fn compile(setup: &Setup, recipe: &Recipe) -> Result<Arc<Program>> {
    match recipe {
        Recipe::Compile(source) => {
            let device = queue_of(setup).current().context().device();
            nvrtc::compile(source, device, setup.report)?.or_bad_settings()
        }
        Recipe::Load(program) => Ok(program.clone()),
    }
}

fn load(queue: &Queue, program: &Program) -> Result<Arc<Module>> {
    // SAFETY: a `Program` has checked its image.
    let module = unsafe { Module::load(queue.current(), &program.image) };
    module.map(Arc::new).map_err(|error| match error.is_about_code() {
        true => Failure::settings(error.to_string()),
        false => error.into(),
    })
}

/// Code that is set while playing may be for other streams than the one that runs.
fn check_ends(settings: &Settings, request: &Request, setup: &Setup) -> Result<()> {
    let ends = &request.properties.ends;
    if !ends.has_output_of(&settings.ends()) {
        return Err(Failure::settings(
            "The new settings have another output. Stop the element to change that",
        ));
    }
    let Some(wanted) = ends.inputs() else { return Ok(()) };
    let is_unwanted =
        |input: &&Format| !wanted.can_intersect(&input.caps.clone().unwrap_or_else(caps::bytes));
    setup.formats.inputs.iter().find(is_unwanted).map_or(Ok(()), |input| {
        let wanted = ends.input_caps.as_deref().unwrap_or(&wanted);
        Err(Failure::settings(format!("The kernel is for {wanted}, but the input is {input}. Put a converter or a parser before it")))
    })
}

/// The symbols of the constants that parameters name, and their bytes.
fn constants(
    settings: &Settings,
    request: &Request,
    program: &Program,
) -> Result<Vec<(String, Vec<u8>)>> {
    let parameters = &request.parameters;
    // The code's own lists are for its own arguments, which may have been replaced.
    let is_own =
        |name: &str| settings.own.parameters.as_ref().is_some_and(|own| own.has_field(name));
    for (name, _) in parameters
        .0
        .iter()
        .filter(|(name, value)| is_own(name) && !matches!(value, Value::Number(_)))
    {
        if !request.terms().any(|term| term.text == *name)
            && !program.constants.iter().any(|constant| constant.name == *name)
        {
            return Err(Failure::settings(format!(
                "The parameter {name} is not a number, and no __constant__ or argument has its name. Check the spelling"
            )));
        }
    }
    let contents = |constant: &Constant, value: &Value| {
        let bytes = match value {
            Value::Number(number) => constant.encode(&[*number]),
            Value::List(numbers) => constant.encode(numbers),
            Value::File(path) => {
                let sample_type =
                    constant.element.and_then(Type::sample_type).unwrap_or(SampleType::F32);
                constant.padded(gpu::read_file(path, sample_type)?)
            }
        };
        Ok((constant.symbol.clone(), bytes.or_bad_settings()?))
    };
    let named = program
        .constants
        .iter()
        .filter_map(|constant| Some((constant, parameters.get(&constant.name)?)));
    named.map(|(constant, value)| contents(constant, value)).collect()
}

impl Operation for UserKernel {
    type Settings = Settings;

    const RUNS_ON_CPU: bool = false;

    fn start(&mut self, settings: &Settings, setup: &Setup) -> Result<()> {
        let request = settings.request()?;
        request.files().try_for_each(|path| gpu::find_file(path).map(drop))?;
        // The names and types in an expression depend on the caps. Other code does not, and stays compiled.
        let recipe = request
            .code
            .recipe(&request.properties, setup.formats, &request.parameters)
            .or_bad_settings()?;
        if !matches!(*request.code, Code::Expression(_)) {
            let (program, mut names) =
                (compile(setup, &recipe)?, request.passes.iter().map(|pass| &pass.function));
            names.try_for_each(|name| program.find(name.as_deref()).map(drop)).or_bad_settings()?;
        }
        Ok(())
    }

    fn configure(&mut self, settings: &Settings, setup: &Setup) -> Result<()> {
        if !setup.formats.idle_pads.is_empty() {
            return Ok(());
        }
        let (queue, request) = (queue_of(setup), settings.request()?);
        check_ends(settings, &request, setup)?;
        let loaded = self.loaded(setup, &request)?;
        let constants = constants(settings, &request, &loaded.program)?;
        let work = match *request.code {
            Code::Expression(_) => Launches::Expression(
                Function::find(queue.current(), &loaded.module, "expression")?,
                request.parameters.packed(),
            ),
            _ => Launches::Passes(self.passes(setup, &request, &loaded)?),
        };

        let (old, layouts) =
            (self.ready.as_ref().filter(|old| Arc::ptr_eq(&old.loaded, &loaded)), layouts(setup));
        for filling in constants
            .iter()
            .filter(|filling| old.is_none_or(|old| !old.constants.contains(filling)))
        {
            queue.fill(&loaded.module, &filling.0, &filling.1)?;
        }
        if old.is_none_or(|old| old.layouts != layouts || !old.request.has_launches_of(&request)) {
            self.runner.forget_trials();
        }
        if self.ready.as_ref().is_none_or(|old| {
            !Arc::ptr_eq(&old.request.code, &request.code) || old.layouts != layouts
        }) {
            self.runner.forget_states();
        }
        self.ready = Some(Ready { request, layouts, loaded, constants, work });
        Ok(())
    }

    fn process(&mut self, Job { formats, facts, samples, report, .. }: Job) -> Result<()> {
        let Samples::Gpu(job) = samples else { unreachable!("the element has a GPU") };
        // A kernel cannot run without one of its inputs.
        let Some(Ready { work, loaded, constants, .. }) =
            self.ready.as_ref().filter(|_| formats.idle_pads.is_empty())
        else {
            return Ok(gpu::start_output(job, formats)?);
        };
        let queue = job.queue;
        let twin = || {
            let module = load(&queue, &loaded.program)?;
            constants.iter().try_for_each(|(symbol, bytes)| queue.fill(&module, symbol, bytes))?;
            Ok(module)
        };
        match work {
            Launches::Expression(function, parameters) => {
                Ok(gpu::run_expression(function, parameters, formats, facts, job)?)
            }
            Launches::Passes(passes) => {
                self.runner.run(passes, &twin, (formats, facts, report), job)
            }
        }
    }

    fn reset(&mut self) {
        self.runner.forget_states();
    }
}
