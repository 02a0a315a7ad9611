//! The bytes that one frame moves through memory, by Nsight Compute. On a Jetson they matter more than on a large GPU.

use std::io::Write;
use std::process::{Command, Stdio};

use gstrscuda::cuda::Context;
use gstrscuda::elements::fftfilter::filter::gpu::Engine;
use gstrscuda::elements::fftfilter::filter::plan::Plan;

use crate::device::{Bench, UHD, layout, plain_filter};
use crate::peers::{Peer, Peers};
use crate::report::table;
use crate::responses::named;

/// The word with which the benchmark runs itself, for [`one_frame`].
pub const ONE_FRAME: &str = "one-frame";
/// Each with its unit in bytes. The profiler empties the cache before each kernel, but a large cache keeps what is written.
const METRICS: [(&str, f64); 2] =
    [("dram__bytes_read.sum", 1.0), ("lts__t_sectors_srcunit_tex_op_write.sum", 32.0)];

fn megabytes(program: &std::path::Path, arguments: &[&str], input: &str) -> Option<f64> {
    let mut ncu = Command::new("ncu");
    ncu.args([
        "--csv",
        "--print-units",
        "base",
        "--clock-control",
        "none",
        "--profile-from-start",
        "off",
        "--metrics",
    ]);
    ncu.arg(METRICS.map(|(name, _)| name).join(","))
        .arg(program)
        .args(arguments)
        .env("ONE_FRAME", "1");
    let mut running = ncu.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
    running.stdin.take()?.write_all(input.as_bytes()).ok()?;
    let report = String::from_utf8(running.wait_with_output().ok()?.stdout).ok()?;
    let bytes = |line: &str| {
        let (_, unit) = METRICS.iter().find(|(name, _)| line.contains(name))?;
        Some(unit * line.rsplit('"').nth(1)?.replace(',', "").parse::<f64>().ok()?)
    };
    report.lines().filter_map(bytes).reduce(|sum, bytes| sum + bytes).map(|bytes| bytes / 1e6)
}

pub fn traffic(context: &Context, peers: &mut Peers) {
    table(
        "Bytes to and from memory for a 4K grey frame, with no help from the cache between kernels",
        &["Work", "MB"],
    );
    let row = |name: &str, megabytes: Option<f64>| {
        println!(
            "| {name} | {} |",
            megabytes.map_or("not available".into(), |all| format!("{all:.0}"))
        )
    };
    let own = std::env::current_exe().expect("the benchmark is a file");
    for name in ["cutoff=0.1", "deconvolve, 9 pixels", "notch", "hard disk", "hard slanted disk"] {
        row(name, megabytes(&own, &[ONE_FRAME, name], ""));
    }
    for peer in [Peer::Cufft, Peer::Fused] {
        let frame = format!("{} {} 1 1 1\n", UHD[0], UHD[1]);
        row(
            peer.name(),
            peers.program(peer, context).and_then(|program| megabytes(program, &[], &frame)),
        );
    }
}

/// Has the profiler watch the second frame of a response.
pub fn one_frame(name: &str) {
    let (context, layout) = (Context::primary(0).expect("there is a GPU"), layout("GRAY8", UHD));
    let (plan, mut engine) = (
        Plan::new(&plain_filter(named(name)), &layout, false, context.device().into()),
        Engine::default(),
    );
    // SAFETY: the plugin has loaded it already.
    let driver = unsafe { libloading::Library::new("libcuda.so.1") }.expect("there is a driver");
    Bench::new(&context).time(&layout.planes, |turn, frame| {
        if let Some(function) =
            [None, Some("cuProfilerStart"), Some("cuProfilerStop")].get(turn).copied().flatten()
        {
            // SAFETY: neither takes anything, and the context is current.
            unsafe {
                driver.get::<unsafe extern "C" fn() -> i32>(function).expect("any driver has it")()
            };
        }
        engine.filter(&plan, frame)
    });
}
