//! Timing, and tables in Markdown.

use std::time::{Duration, Instant};

/// Inputs and outputs each rotate through this much, five times an H100's cache.
pub const ROTATED_BYTES: usize = 256 << 20;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn noise(bytes: usize) -> Vec<u8> {
    let mut data = vec![0; bytes];
    fastrand::Rng::with_seed(1).fill(&mut data);
    data
}

/// Microseconds for one call, after a warm-up. It stops early on a slow machine.
pub fn median(mut step: impl FnMut(usize)) -> f64 {
    (0..10).for_each(&mut step);
    let deadline = Instant::now() + Duration::from_secs(2);
    let time = |turn: usize| {
        let start = Instant::now();
        step(turn);
        start.elapsed().as_secs_f64() * 1e6
    };
    let mut times: Vec<f64> =
        (10..511).take_while(|turn| *turn < 20 || Instant::now() < deadline).map(time).collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

pub fn table(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn comparison(title: &str) {
    table(title, &["Work", "µs", "Frames/s", "Compared with", "µs", "Speed-up"]);
}

pub fn compare(work: &str, ours: f64, peer: &str, theirs: Option<f64>) {
    let theirs = theirs
        .map_or("not available | ".into(), |theirs| format!("{theirs:.1} | {:.2}×", theirs / ours));
    println!("| {work} | {ours:.1} | {:.0} | {peer} | {theirs} |", 1e6 / ours);
}
