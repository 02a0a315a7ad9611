//! Runs the tests, and reports those that this machine cannot run as ignored, with the reason.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

pub struct Case {
    pub path: &'static str,
    pub run: fn(),
}
inventory::collect!(Case);

struct Skip(String);

/// Ends the test as skipped, unless `condition` holds.
pub fn require(condition: bool, need: &str) {
    if !condition {
        std::panic::resume_unwind(Box::new(Skip(format!("needs {need}"))));
    }
}

/// For one part of a test: says so if it must be left out.
pub fn can_include(condition: bool, need: &str) -> bool {
    if !condition {
        eprintln!("PARTLY SKIPPED {}: needs {need}", std::thread::current().name().unwrap());
    }
    condition
}

pub fn run_all() -> ExitCode {
    let trial = |case: &Case| {
        let (name, run) = (case.path.split_once("::").unwrap().1, case.run);
        Trial::ignorable_test(name, move || {
            // A test finds its own name from its thread.
            match std::thread::Builder::new().name(name.into()).spawn(run).unwrap().join() {
                Ok(()) => Ok(Completion::Completed),
                Err(payload) => match payload.downcast::<Skip>() {
                    Ok(skip) => Ok(Completion::ignored_with(skip.0)),
                    Err(_) => Err("it panicked; see above".into()),
                },
            }
        })
    };
    let mut trials: Vec<_> = inventory::iter::<Case>().map(trial).collect();
    trials.sort_by_key(|trial| trial.name().to_owned());
    // The library takes one filter, and scripts give several.
    let mut words: Vec<_> = std::env::args().collect();
    let filters: Vec<_> = std::iter::from_fn(|| {
        let is_filter = |at: &usize| {
            !words[*at].starts_with('-')
                && !["--skip", "--exact", "--format", "--color", "--test-threads"]
                    .contains(&&*words[at - 1])
        };
        (1..words.len()).find(is_filter).map(|at| words.remove(at))
    })
    .collect();
    trials.retain(|trial| {
        filters.is_empty() || filters.iter().any(|filter| trial.name().contains(filter))
    });
    libtest_mimic::run(&Arguments::from_iter(words), trials).exit_code()
}
