//! Turns `cudakernel`'s settings into loaded, checked kernels, redoing only what has changed.

use std::sync::Arc;

use super::code::{self, Code, Recipe};
use super::gpu::{self, Files, Pass, Passes, Runner};
use super::nvrtc;
use super::plan::arguments::Scope;
use super::plan::constants::Constant;
use super::plan::launch::Launch;
use super::plan::parameters::{Parameters, Value};
use super::plan::types::Type;
use super::plan::{Program, words};
use super::settings::Settings;
use crate::cuda::{Function, Module, Queue};
use crate::failure::{Failure, OrBadSettings, Result};
use crate::layout::{Layout, SampleType};
use crate::operation::values::Text;
use crate::operation::{Job, Operation, Samples, Setup};

/// Code in one context. It outlasts changes to its arguments.
struct Loaded {
    recipe: Recipe,
    program: Arc<Program>,
    module: Arc<Module>,
}

/// Settings that worked, and what they come to.
struct Ready {
    settings: Settings,
    /// The code as it was read for those settings.
    code: Arc<Code>,
    /// Of the inputs with their pads' numbers, and of the output.
    layouts: (Vec<Layout>, Vec<u32>, Layout),
    parameters: Parameters,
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
    rejected: Option<([Text; 3], Recipe, Failure)>,
}

impl UserKernel {
    /// The code's module: the one in use, if it was made from the same.
    fn loaded(
        &mut self,
        setup: &Setup,
        settings: &Settings,
        code: &Arc<Code>,
        parameters: &Parameters,
    ) -> Result<Arc<Loaded>> {
        let old = self.ready.as_ref().filter(|old| Arc::ptr_eq(&old.code, code));
        let names = |parameters: &Parameters| -> Vec<String> {
            parameters.members().iter().map(|member| member.0.into()).collect()
        };
        // So animating a parameter neither builds nor compares any source.
        if let Some(old) = old
            && (&old.settings.function, &old.settings.options)
                == (&settings.function, &settings.options)
            && old.layouts == layouts(setup)
            && names(&old.parameters) == names(parameters)
        {
            return Ok(old.loaded.clone());
        }
        let recipe = code.recipe(settings, setup.formats, parameters).or_bad_settings()?;
        if let Some(old) = old.filter(|old| old.loaded.recipe == recipe) {
            return Ok(old.loaded.clone());
        }
        if let Some((.., failure)) =
            self.rejected.as_ref().filter(|old| old.0 == settings.code() && old.1 == recipe)
        {
            return Err(failure.clone());
        }
        load(setup, recipe.clone()).map(Arc::new).inspect_err(|failure| {
            if !failure.is_gpu_fault {
                self.rejected = Some((settings.code(), recipe, failure.clone()));
            }
        })
    }

    fn passes(
        &self,
        setup: &Setup,
        settings: &Settings,
        loaded: &Loaded,
        parameters: &Parameters,
    ) -> Result<Passes> {
        let (queue, formats) = (queue_of(setup), setup.formats);
        let mut scope = Scope { parameters, formats, arrays: Vec::new(), files: Vec::new() };
        let mut passes = Vec::new();
        for [name, list, block, grid] in settings.passes().or_bad_settings()? {
            let signature = loaded.program.find(name).or_bad_settings()?.clone();
            let function = Function::find(queue.current(), &loaded.module, &signature.symbol)?;
            let arguments = scope.bind(&signature, list).or_bad_settings()?;
            let launch =
                Launch::new([block, grid], &signature, &arguments, &scope, function.most_threads)
                    .or_bad_settings()?;
            for constant in &loaded.program.constants {
                constant.check_filled(&signature, parameters).or_bad_settings()?;
            }
            match settings.shared_memory {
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

        let files = match &self.ready {
            Some(Ready { settings: old, work: Launches::Passes(Passes { files, .. }), .. })
                if old.arguments == settings.arguments && files.named == scope.files =>
            {
                files.clone()
            }
            _ => Arc::new(Files::upload(
                queue,
                scope.files.clone(),
                formats.inputs[0].layout.sample_type(),
            )?),
        };
        Passes::new(passes, settings.shared_memory, scope, files)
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

fn load(setup: &Setup, recipe: Recipe) -> Result<Loaded> {
    let (queue, program) = (queue_of(setup), compile(setup, &recipe)?);
    // SAFETY: a `Program` has checked its image.
    let module = unsafe { Module::load(queue.current(), &program.image) }.map_err(|error| {
        match error.is_about_code() {
            true => Failure::settings(error.to_string()),
            false => error.into(),
        }
    })?;
    Ok(Loaded { recipe, program, module: Arc::new(module) })
}

/// The symbols of the constants that parameters name, and their bytes.
fn constants(
    settings: &Settings,
    program: &Program,
    parameters: &Parameters,
) -> Result<Vec<(String, Vec<u8>)>> {
    for (name, _) in parameters.0.iter().filter(|(_, value)| !matches!(value, Value::Number(_))) {
        let is_argument =
            words::split(settings.arguments.as_str().unwrap_or_default()).any(|word| word == name);
        if !is_argument && !program.constants.iter().any(|constant| constant.name == *name) {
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
        let (code, parameters) = (Code::read(settings)?, code::parameters(settings)?);
        let passes = settings.passes().or_bad_settings()?;
        let in_parameters = parameters.0.iter().filter_map(|(_, value)| match value {
            Value::File(path) => Some(path.as_path()),
            _ => None,
        });
        for path in settings.files().chain(in_parameters) {
            gpu::find_file(path)?;
        }
        // The names and types in an expression depend on the caps. Other code does not, and stays compiled.
        let recipe = code.recipe(settings, setup.formats, &parameters).or_bad_settings()?;
        if !settings.is_expression() {
            let program = compile(setup, &recipe)?;
            passes
                .iter()
                .try_for_each(|[name, ..]| program.find(*name).map(drop))
                .or_bad_settings()?;
        }
        Ok(())
    }

    fn configure(&mut self, settings: &Settings, setup: &Setup) -> Result<()> {
        if !setup.formats.idle_pads.is_empty() {
            return Ok(());
        }
        let same_code = self.ready.as_ref().filter(|old| old.settings.code() == settings.code());
        let code = same_code
            .map_or_else(|| Code::read(settings).map(Arc::new), |old| Ok(old.code.clone()))?;
        let (queue, parameters) = (queue_of(setup), code::parameters(settings)?);
        let loaded = self.loaded(setup, settings, &code, &parameters)?;
        let constants = constants(settings, &loaded.program, &parameters)?;
        let work = match settings.is_expression() {
            true => Launches::Expression(
                Function::find(queue.current(), &loaded.module, "expression")?,
                parameters.packed(),
            ),
            false => Launches::Passes(self.passes(setup, settings, &loaded, &parameters)?),
        };

        let (old, layouts) =
            (self.ready.as_ref().filter(|old| Arc::ptr_eq(&old.loaded, &loaded)), layouts(setup));
        for filling in constants
            .iter()
            .filter(|filling| old.is_none_or(|old| !old.constants.contains(filling)))
        {
            queue.fill(&loaded.module, &filling.0, &filling.1)?;
        }
        if self
            .ready
            .as_ref()
            .is_none_or(|old| !Arc::ptr_eq(&old.code, &code) || old.layouts != layouts)
        {
            self.runner.forget_states();
        }
        let settings = settings.clone();
        self.ready = Some(Ready { settings, code, layouts, parameters, loaded, constants, work });
        Ok(())
    }

    fn process(&mut self, Job { formats, facts, samples, report, .. }: Job) -> Result<()> {
        let Samples::Gpu(job) = samples else { unreachable!("the element has a GPU") };
        // A kernel cannot run without one of its inputs.
        match self.ready.as_ref().filter(|_| formats.idle_pads.is_empty()).map(|ready| &ready.work)
        {
            None => gpu::start_output(job, formats)?,
            Some(Launches::Expression(function, parameters)) => {
                gpu::run_expression(function, parameters, &formats.inputs[0].layout, facts, job)?
            }
            Some(Launches::Passes(passes)) => {
                self.runner.run(passes, formats, facts, job, report)?
            }
        }
        Ok(())
    }

    fn reset(&mut self) {
        self.runner.forget_states();
    }
}
