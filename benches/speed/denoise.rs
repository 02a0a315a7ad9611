//! `cudadenoise`, on a noisy photograph that drifts and turns.

use std::process::Command;
use std::time::{Duration, Instant};

use gstrscuda::cuda::{Context, DeviceFrame, DeviceMemory, Gpu, Planes};
use gstrscuda::elements::denoise::gpu::Engine;
use gstrscuda::elements::denoise::sequence::{Moment, Options};
use gstrscuda::layout::{Inputs, Plane, Stack};
use rayon::prelude::*;

use crate::device::{FULL_HD, UHD, enter, layout, video_info};
use crate::elements::free_device_bytes;
use crate::feed::{Feed, Memory};
use crate::peers::Peers;
use crate::report::{compare, comparison, cores, table};

const FRAMES: usize = 24;
/// As properties, and then whether that is fast and how many later frames it wants.
const SETTINGS: [(&str, bool, usize); 3] =
    [("quality=high", false, 0), ("lookahead=2", false, 2), ("quality=fast", true, 0)];

/// A loop of frames with white noise of 10 levels, in a format whose planes have no padding.
fn clip(format: &str, size: [u32; 2]) -> Vec<Vec<u8>> {
    let photograph = include_bytes!("../../tests/pictures/coffee.png");
    let photograph = image::load_from_memory(photograph).expect("it is a PNG").into_luma8();
    let info = video_info(format, size);
    let (row_bytes, zoom) = (info.stride()[0] as usize, 500.0 / info.stride()[0] as f32);
    let frame = |number: usize| {
        let (sine, cosine) = (number as f32 * std::f32::consts::TAU / FRAMES as f32).sin_cos();
        let mut random = fastrand::Rng::with_seed(number as u64);
        let sample = |index: usize| {
            let [x, y] = [index % row_bytes, index / row_bytes % size[1] as usize]
                .map(|at| at as f32 * zoom);
            let (x, y) =
                (40.0 + x + sine * (8.0 + 0.02 * y), 40.0 + y + 5.0 * cosine - 0.02 * sine * x);
            let level = image::imageops::interpolate_bilinear(&photograph, x, y)
                .map_or(128, |pixel| pixel.0[0]);
            // Eight bytes add up to something nearly normal.
            let sum: f32 = random.u64(..).to_le_bytes().into_iter().map(f32::from).sum();
            (f32::from(level) + (sum - 1020.0) / 20.9).round() as u8
        };
        (0..info.size()).map(sample).collect()
    };
    (0..FRAMES).into_par_iter().map(frame).collect()
}

fn feed(
    settings: &str,
    format: &str,
    size: [u32; 2],
    memory: Memory,
    clip: &[Vec<u8>],
) -> Option<Feed> {
    let mut feed = Feed::new(
        &format!("cudadenoise {settings}"),
        format,
        size,
        memory,
        FRAMES * clip[0].len(),
    )?;
    for (buffer, frame) in feed.frames.iter_mut().zip(clip) {
        buffer.make_mut().copy_from_slice(0, frame).expect("it has room for a frame");
    }
    Some(feed)
}

/// Microseconds for a frame. A mean, because only some frames have their noise measured.
fn mean(mut step: impl FnMut(usize)) -> f64 {
    (0..FRAMES).for_each(&mut step);
    let (start, mut turns) = (Instant::now(), 0);
    while turns % FRAMES != 0 || start.elapsed() < Duration::from_millis(300) {
        step(turns);
        turns += 1;
    }
    start.elapsed().as_secs_f64() * 1e6 / turns as f64
}

/// As in device.rs: the context's push, the launches, the wait and the pop.
fn on_device(
    context: &Context,
    format: &str,
    size: [u32; 2],
    clip: &[Vec<u8>],
    is_fast: bool,
    lookahead: usize,
) -> f64 {
    let (gpu, layout, mut engine) =
        (Gpu::new(context).unwrap(), layout(format, size), Engine::default());
    let (options, stack) = (Options { is_fast, ..Options::default() }, Stack::new(&layout.planes));
    assert_eq!(stack.bytes, clip[0].len());
    let [inputs, outputs] = [clip.concat(), clip.concat()].map(|bytes| {
        let mut memory = DeviceMemory::default();
        enter(&gpu, |queue| memory.upload(queue, &bytes)).unwrap();
        memory
    });
    let frame = |memory: &DeviceMemory, turn: usize| {
        let start = memory.address() + (turn % FRAMES * stack.bytes) as u64;
        let planes = stack
            .planes
            .iter()
            .map(|plane| Plane { data: start + plane.data as u64, stride: plane.stride });
        // SAFETY: the planes lie in this context's memory, as `Stack` laid them out.
        unsafe { DeviceFrame::new(layout.planes.clone(), Planes::Device(planes.collect()), false) }
    };
    mean(|turn| {
        let (mut input, mut output) = (frame(&inputs, turn), frame(&outputs, turn));
        let mut later: Vec<_> = (1..=lookahead).map(|ahead| frame(&inputs, turn + ahead)).collect();
        let inputs = Inputs { later: later.iter_mut().collect(), ..Inputs::single(&mut input) };
        enter(&gpu, |queue| {
            gpu.run(queue, inputs, &mut output, |job| {
                engine.denoise(&layout, &options, Moment::default(), job).unwrap();
                Ok(())
            })
        })
        .unwrap();
    })
}

pub fn gpu(context: &Context, _: &mut Peers) {
    let columns = [
        "Frame",
        "Settings",
        "On the device",
        "In CUDAMemory",
        "From our pool",
        "From pageable memory",
        "GPU bytes a sample",
    ];
    table(
        "cudadenoise, in frames a second. Memory includes the copies of frames in system memory",
        &columns,
    );
    for (format, size) in [("GRAY8", FULL_HD), ("NV12", FULL_HD), ("NV12", UHD)] {
        let clip = clip(format, size);
        for (settings, is_fast, lookahead) in SETTINGS {
            let feed =
                |memory| feed(&format!("backend=cuda {settings}"), format, size, memory, &clip);
            let piped = [Memory::Cuda, Memory::Pooled, Memory::Pageable]
                .map(|memory| feed(memory).map(|feed| mean(|turn| feed.push(turn))));
            let times = [Some(on_device(context, format, size, &clip, is_fast, lookahead))]
                .into_iter()
                .chain(piped);
            let rates: Vec<_> = times
                .map(|time| {
                    time.map_or("not available".into(), |time| format!("{:.0}", 1e6 / time))
                })
                .collect();
            let (before, running) = (free_device_bytes(context), feed(Memory::Pageable));
            running.iter().for_each(|feed| (0..6).for_each(|turn| feed.push(turn)));
            let used =
                before.saturating_sub(free_device_bytes(context)) as f64 / clip[0].len() as f64;
            println!(
                "| {format} {}×{} | {settings} | {} | {used:.0} |",
                size[0],
                size[1],
                rates.join(" | ")
            );
        }
    }
}

/// The elements would take the whole GPU, so this has only what `on_device` can time.
pub fn times(context: &Context, _: &mut Peers) {
    table("cudadenoise on 1080p NV12 that is on the device", &["Settings", "µs"]);
    let clip = clip("NV12", FULL_HD);
    for (settings, is_fast, lookahead) in SETTINGS {
        let time = on_device(context, "NV12", FULL_HD, &clip, is_fast, lookahead);
        println!("| {settings} | {time:.0} |");
    }
}

/// Microseconds that `filter` adds to each of so many 1080p I420 frames.
fn ffmpeg(filter: &str, frames: usize) -> Option<f64> {
    let time = |filter: &str| {
        let source = "testsrc2=size=1920x1080,format=yuv420p,noise=alls=18:allf=t,loop=-1:8";
        let mut command = Command::new("ffmpeg");
        command.args(["-v", "error", "-f", "lavfi", "-i", source, "-vf", filter]);
        let start = Instant::now();
        let status = command.args(["-frames:v", &frames.to_string(), "-f", "null", "-"]).status();
        status.ok()?.success().then(|| start.elapsed().as_secs_f64())
    };
    Some((time(filter)? - time("null")?) * 1e6 / frames as f64)
}

pub fn cpu() {
    comparison(&format!("cudadenoise's CPU back end, 1080p I420, {} cores", cores()));
    let clip = clip("I420", FULL_HD);
    for (settings, peer, frames) in
        [("quality=fast", "hqdn3d", 200), ("quality=high", "fftdnoiz=sigma=10:prev=1:next=1", 3)]
    {
        let feed =
            feed(&format!("backend=cpu {settings}"), "I420", FULL_HD, Memory::Pageable, &clip);
        let feed = feed.expect("the CPU always works");
        let ours = mean(|turn| feed.push(turn));
        compare(settings, ours, &format!("FFmpeg's {peer}"), ffmpeg(peer, frames));
    }
}
