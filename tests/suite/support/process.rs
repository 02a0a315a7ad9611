//! For tests that need a process to themselves.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::{TempFile, driver, require};

const CASE: &str = "RSCUDA_TEST_CASE";
/// Enough for an emulator or a small board.
pub const PATIENCE: Duration = Duration::from_secs(400);

pub fn is_own_process() -> bool {
    std::env::var_os(CASE).is_some()
}

/// Runs the calling test again in a fresh process, where it runs `body`, and returns its output.
/// A skip there is reported here. A test may do this several times, with a different `case` each.
pub fn alone_as(case: &str, environment: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    if let Ok(wanted) = std::env::var(CASE) {
        if wanted == case {
            body();
        }
        return None;
    }
    // An emulator, where the tests run under one.
    let runner = std::env::var("RSCUDA_TEST_RUNNER").unwrap_or("env".into());
    let mut runner = runner.split_whitespace();
    let log = TempFile::named("log");
    let output = std::fs::File::create(&log.0).unwrap();
    let mut child = Command::new(runner.next().unwrap())
        .args(runner)
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(CASE, case)
        .env(driver::VARIABLE, driver::choose())
        .envs(environment.iter().copied())
        .stdout(Stdio::from(output.try_clone().unwrap()))
        .stderr(Stdio::from(output))
        .spawn()
        .unwrap();
    let status = wait(PATIENCE, || child.try_wait().unwrap());
    if status.is_none() {
        child.kill().unwrap();
    }
    child.wait().unwrap();
    let log = std::fs::read_to_string(&log.0).unwrap();
    assert!(
        status.is_some_and(|status| status.success()) && log.contains("running 1 test"),
        "case {case}: {status:?}\n{log}"
    );
    log.lines()
        .filter_map(|line| Some(&line[line.find("PARTLY SKIPPED ")?..]))
        .for_each(|line| eprintln!("{line}"));
    if let Some((_, need)) = log.lines().find_map(|line| line.split_once("ignored, needs ")) {
        require(false, need);
    }
    Some(log)
}

pub fn alone(body: impl FnOnce()) {
    alone_as("only", &[], body);
}

/// For tests that read the stand-in's counters, which they can on a machine with a GPU too.
pub fn alone_on_stand_in(body: impl FnOnce()) {
    alone_as("only", &[(driver::VARIABLE, "stand-in")], body);
}

/// For tests that count copies, of which an Orin or a Thor makes few or none.
pub fn alone_where_frames_are_copied(body: impl FnOnce()) {
    let board = if driver::is_nano() { "nano" } else { "large" };
    alone_as("only", &[(driver::VARIABLE, "stand-in"), ("STAND_IN_BOARD", board)], body);
}

/// Polls until there is a result or patience runs out.
pub fn wait<T>(patience: Duration, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + patience;
    while Instant::now() < deadline {
        if let Some(result) = poll() {
            return Some(result);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    None
}

/// Runs `body` in a forked child, which then exits as a program does, handlers and all.
pub fn fork(body: impl FnOnce()) -> libc::pid_t {
    // SAFETY: what a child can safely do is the very thing under test.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            // A child that hangs ends itself, even if its parent has gone.
            libc::alarm(PATIENCE.as_secs() as u32);
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
            libc::exit(outcome.is_err().into());
        }
        child
    }
}

pub fn expect_success(child: libc::pid_t) {
    let mut status = 0;
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0, "the child's wait status");
}

pub fn in_forked_child(body: impl FnOnce()) {
    expect_success(fork(body));
}
