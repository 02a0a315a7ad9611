//! Whole pipelines, timed from the push of a buffer until the sink has had it.

use std::process::Command;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use gst::prelude::*;
use gstrscuda::cuda::{
    self, Context, DeviceFrame, Function, Gpu, HostBlock, LaunchSize, Module, Planes,
};
use gstrscuda::layout::{Inputs, Plane, PlaneShape};
use gstrscuda::library::Library;

use crate::device::{FULL_HD, UHD, enter, layout};
use crate::feed::{Feed, Memory};
use crate::peers::{Peer, Peers, printed_number};
use crate::report::{ROTATED_BYTES, compare, comparison, cores, median, table};

/// The argument with which this program runs itself to time a first frame.
pub const FIRST_FRAME: &str = "first-frame";

/// An upload from pinned memory, a download to pinned memory, and the wait.
fn round_trip(context: &Context, bytes: usize) -> Option<f64> {
    let pinned = || HostBlock::new(bytes, context.device().can_pin.then(|| context.clone()));
    let (inputs, output) =
        ((0..ROTATED_BYTES / bytes).map(|_| pinned()).collect::<Option<Vec<_>>>()?, pinned()?);
    let inputs: Vec<_> = inputs.iter().map(HostBlock::access).collect();
    let gpu = Gpu::new(context).ok()?;
    let frame = |data: *mut u8| {
        let planes = Planes::Host { planes: vec![Plane { data, stride: 1 }], is_pinned: true };
        // SAFETY: each block holds `bytes`, and nothing else refers to it.
        unsafe { DeviceFrame::new(vec![PlaneShape { row_bytes: 1, rows: bytes }], planes, false) }
    };
    Some(median(|turn| {
        let (mut input, mut output) = (frame(inputs[turn % inputs.len()]), frame(output.access()));
        enter(&gpu, |queue| {
            gpu.run(queue, Inputs::single(&mut input), &mut output, |job| job.upload_all())
        })
        .unwrap();
    }))
}

pub fn pipelines(context: &Context, peers: &mut Peers) {
    comparison("Pipelines at 4K");
    let row = |work: &str, ours: Option<f64>, peer: &str, theirs: Option<f64>| match ours {
        Some(ours) => compare(work, ours, peer, theirs),
        None => println!("| {work} | not available | | | | |"),
    };
    let (filter, add) = ("cudafftfilter backend=cuda", "cudaadd backend=cuda value=10");
    let on_device = |element: &str| Feed::time(element, "NV12", UHD, Memory::Cuda);
    row(
        "filter, NV12 in CUDAMemory",
        on_device(filter),
        "cuFFT chain alone",
        peers.time(Peer::Cufft, context, &layout("NV12", UHD)),
    );
    row(
        "cudakernel expression=\"v + 10\", NV12 in CUDAMemory",
        on_device("cudakernel expression=v+10"),
        "cudaadd value=10",
        on_device(add),
    );
    let rgba = |element: &str| Feed::time(element, "RGBA", UHD, Memory::Cuda);
    row("the same in RGBA", rgba("cudakernel expression=v+10"), "cudaadd value=10", rgba(add));

    let (copies, both_ways) = (round_trip(context, 3840 * 2160), "pinned upload + download");
    let pooled = Feed::time(filter, "GRAY8", UHD, Memory::Pooled);
    row("filter, grey from our pool", pooled, both_ways, copies);
    row(
        "filter, grey from pageable memory",
        Feed::time(filter, "GRAY8", UHD, Memory::Pageable),
        "CuPy from NumPy",
        peers.cupy("filter"),
    );
    row(
        "cutoff=0.01, grey from our pool",
        Feed::time(&format!("{filter} cutoff=0.01"), "GRAY8", UHD, Memory::Pooled),
        both_ways,
        copies,
    );
    row(
        "highpass, grey from our pool",
        Feed::time(&format!("{filter} mode=highpass"), "GRAY8", UHD, Memory::Pooled),
        both_ways,
        copies,
    );
    row(
        "cudaadd, grey from our pool",
        Feed::time(add, "GRAY8", UHD, Memory::Pooled),
        both_ways,
        copies,
    );
}

/// NVIDIA's converter slows all later waits in the process, so this comes last and times both afresh.
pub fn nvmm(_: &Context, _: &mut Peers) {
    comparison("The default filter on 4K NV12 in NVMM");
    let time = |memory| Feed::time("cudafftfilter backend=cuda", "NV12", UHD, memory);
    match time(Memory::Nvmm) {
        Some(ours) => compare("in NVMM", ours, "in CUDAMemory", time(Memory::Cuda)),
        None => println!("| in NVMM | not available | | | | |"),
    }
}

pub fn chains(_: &Context, _: &mut Peers) {
    comparison("Three elements in a row, at 4K from our pool");
    let filter = "cudafftfilter backend=cuda";
    for format in ["GRAY8", "NV12"] {
        let alone = Feed::time(filter, format, UHD, Memory::Pooled);
        for (work, link) in [
            ("linked directly", "!"),
            ("through queues", "! queue max-size-buffers=2 max-size-bytes=0 !"),
            ("made to pass through the host", "! identity drop-allocation=true !"),
        ] {
            let chain = format!("{filter} {link} cudaadd backend=cuda value=1 {link} {filter}");
            if let Some(ours) = Feed::time(&chain, format, UHD, Memory::Pooled) {
                compare(&format!("{format}, {work}"), ours, "one filter", alone);
            }
        }
    }
}

/// Settings and frames that change all the time.
pub fn changes(_: &Context, peers: &mut Peers) {
    comparison("Changes on every frame, 4K NV12 in CUDAMemory");
    let spot = |i: usize| {
        let distance = ((i % 512) as f32 - 312.0).hypot((i / 512) as f32 - 292.0);
        255.0 * (1.0 - (-(distance / 10.0).powi(2)).exp2())
    };
    let picture =
        b"P5 512 512 255 ".iter().copied().chain((0..512 * 512).map(|i| spot(i).round() as u8));
    let mask =
        format!("mask-location={}", peers.file("mask.pgm", picture.collect::<Vec<_>>()).display());
    let blur = "psf=motion psf-size=15 psf-angle=30 balance=0.01";
    for (work, settings, property, value) in [
        ("mask, offset", &*mask, "offset", 1.0),
        ("deconvolve, balance", blur, "balance", 0.01),
        ("deconvolve, psf-size", blur, "psf-size", 15.0),
        (
            "convolve, psf-angle",
            "mode=convolve psf=motion psf-size=15 psf-angle=30",
            "psf-angle",
            30.0,
        ),
        ("convolve, Gaussian psf-size", "mode=convolve psf-size=2", "psf-size", 2.0),
        ("deconvolve, large disk", "psf=disk psf-size=200 balance=0.01", "psf-size", 200.0),
        ("convolve, large disk", "mode=convolve psf=disk psf-size=200", "psf-size", 200.0),
    ] {
        let element = format!("cudafftfilter backend=cuda {settings}");
        let Some(feed) = Feed::new(&element, "NV12", UHD, Memory::Cuda, ROTATED_BYTES) else {
            return;
        };
        (0..feed.frames.len()).for_each(|turn| feed.push(turn));
        let still = median(|turn| feed.push(turn));
        let animated = median(|turn| {
            feed.first.set_property(property, value * (1.0 + turn as f64 * 1e-4));
            feed.push(turn);
        });
        compare(work, animated, "still", Some(still));
        if property == "offset" {
            compare("mask, mixed interlacing", feed.time_mixed_interlacing(), "still", Some(still));
        }
    }
}

/// It does nothing, so that all the time is the element's.
const EMPTY_KERNEL: &str = ".version 6.3\n.target sm_53\n.address_size 64\n.visible .entry empty(.param .u64 p, .param .u32 n) { ret; }\n";

fn bare_launch(context: &Context) -> cuda::Result<f64> {
    enter(&Gpu::new(context)?, |queue| {
        // SAFETY: it is PTX that ends in a NUL.
        let module =
            unsafe { Module::load(queue.current(), format!("{EMPTY_KERNEL}\0").as_bytes()) }?;
        let function = Function::find(queue.current(), &module.into(), "empty")?;
        let size = LaunchSize { grid: [1; 3], block: [256, 1, 1], shared_bytes: 0 };
        // SAFETY: the kernel touches no memory.
        let launch = || unsafe { queue.launch_function(&function, size, &[0; 12]) };
        Ok(median(|_| launch().and_then(|()| queue.wait()).unwrap()))
    })
}

pub fn kernel(context: &Context, peers: &mut Peers) {
    table(
        "What cudakernel adds to a launch and a wait, on NV12 in CUDAMemory",
        &["Frame", "Settings", "µs", "Launch and wait alone, µs", "Added, µs"],
    );
    let (file, bare) = (peers.file("empty.ptx", EMPTY_KERNEL), bare_launch(context).unwrap());
    for size @ [width, height] in [[640, 480], FULL_HD, UHD] {
        for settings in [
            "arguments=in,stride",
            "arguments=result:histogram:u32:256,stride",
            "arguments=in,stride output-caps=video/x-raw,width=640,height=640",
            "arguments=in,width",
        ] {
            let element = format!("cudakernel location={} {settings}", file.display());
            if let Some(ours) = Feed::time(&element, "NV12", size, Memory::Cuda) {
                println!(
                    "| {width}×{height} | {settings} | {ours:.1} | {bare:.1} | {:.1} |",
                    ours - bare
                );
            }
        }
    }
}

pub fn fft(_: &Context, peers: &mut Peers) {
    comparison("cudafft, from pageable memory to system memory");
    let doubles: Vec<_> = (0..1 << 20).flat_map(|_| fastrand::f64().to_le_bytes()).collect();
    let floats: Vec<_> = (0..1 << 20).flat_map(|_| fastrand::f32().to_le_bytes()).collect();
    for (case, settings, bytes) in [
        ("cube", "sample-format=cf64 shape=256,256,8 size=256,256,32 window=hann", &doubles),
        ("spectrogram", "shape=2048 window=hann output=decibels", &floats),
        ("picture", "shape=1024,1024", &floats),
        ("round-trip", "shape=1024,1024 ! cudafft direction=inverse", &floats),
    ] {
        match Feed::time_array(&format!("cudafft backend=cuda {settings}"), bytes) {
            Some(ours) => compare(settings, ours, "CuPy from NumPy", peers.cupy(case)),
            None => println!("| {settings} | not available | | | | |"),
        }
    }
}

pub fn throughput(_: &Context, _: &mut Peers) {
    table(
        "Frames a second of 1080p NV12 through the default filter, all pipelines together",
        &["Pipelines", "CUDAMemory", "Our pool"],
    );
    for count in [1, 8, 32] {
        let [cuda, pooled] = [Memory::Cuda, Memory::Pooled]
            .map(|memory| {
                let new = |_| {
                    Feed::new(
                        "cudafftfilter backend=cuda",
                        "NV12",
                        FULL_HD,
                        memory,
                        ROTATED_BYTES / count,
                    )
                };
                let (feeds, ready) =
                    ((0..count).map(new).collect::<Option<Vec<_>>>()?, Barrier::new(count));
                let frames_in_a_second = |feed: &Feed| {
                    (0..feed.frames.len()).for_each(|turn| feed.push(turn));
                    ready.wait();
                    let end = Instant::now() + Duration::from_secs(1);
                    (0..).map(|turn| feed.push(turn)).take_while(|()| Instant::now() < end).count()
                };
                std::thread::scope(|scope| {
                    let threads: Vec<_> =
                        feeds.iter().map(|feed| scope.spawn(|| frames_in_a_second(feed))).collect();
                    Some(
                        threads
                            .into_iter()
                            .map(|thread| thread.join().unwrap())
                            .sum::<usize>()
                            .to_string(),
                    )
                })
            })
            .map(|rate| rate.unwrap_or("not available".into()));
        println!("| {count} | {cuda} | {pooled} |");
    }
}

/// Plays two buffers through the element, and calls `at_end` before it stops. `None` if it fails.
fn after_two_buffers<R>(element: &str, at_end: impl FnOnce() -> R) -> Option<R> {
    let source = match element {
        "cudafft" => "audiotestsrc num-buffers=2".into(),
        _ => format!(
            "videotestsrc num-buffers=2 pattern=black ! video/x-raw,format=GRAY8,width={},height={}",
            UHD[0], UHD[1]
        ),
    };
    let pipeline =
        gst::parse::launch(&format!("{source} ! {element} backend=cuda ! fakesink")).ok()?;
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let _ = pipeline.set_state(gst::State::Playing);
    let end = pipeline.bus()?.timed_pop_filtered(None, &ends)?;
    let result = (end.type_() == ends[0]).then(at_end);
    pipeline.set_state(gst::State::Null).ok().and(result)
}

/// Prints the seconds from loading the plugin until two buffers have gone through.
pub fn time_first_frame(element: &str) {
    let start = Instant::now();
    gstrscuda::plugin_register_static().expect("the plugin registers");
    after_two_buffers(element, || println!("{}", start.elapsed().as_secs_f64()));
}

pub fn free_device_bytes(context: &Context) -> usize {
    let (mut free, mut total) = (0, 0);
    // SAFETY: that is the function's signature, and a context is current for the call.
    let read = |_: &gstrscuda::cuda::Current| unsafe {
        let driver = Library::open("libcuda.so.1").expect("the driver is loaded");
        let get_info: extern "C" fn(*mut usize, *mut usize) -> u32 =
            driver.function("cuMemGetInfo_v2").expect("every driver has it");
        Ok::<_, gstrscuda::cuda::Error>(get_info(&mut free, &mut total))
    };
    assert_eq!(context.enter(read), Ok(0));
    free
}

pub fn start_up(context: &Context, _: &mut Peers) {
    let columns = [
        "Element",
        "Two frames, cold JIT cache, s",
        "Warm, s",
        "GPU memory, MiB",
        "Bytes a sample",
    ];
    table(
        "4K grey from system memory. Time counts from plugin load; memory includes the input's and output's copies",
        &columns,
    );
    for element in [
        "cudaadd",
        "cudafft",
        "cudacombine",
        "cudadenoise",
        "cudadenoise lookahead=1",
        "cudakernel expression=255-v",
        "cudafftfilter",
        "cudafftfilter cutoff=0.01",
        "cudafftfilter mode=autonotch",
        "cudafftfilter mode=destripe",
        "cudafftfilter mode=deconvolve psf=auto",
        "cudafftfilter mode=deconvolve psf=motion psf-size=15",
        "cudafftfilter mode=deblur psf=motion psf-size=15",
        "cudafftfilter shape=butterworth order=16 cutoff=0.001",
    ] {
        // The first run loads the modules, which stay.
        after_two_buffers(element, || ());
        let before = free_device_bytes(context);
        let used = || before.saturating_sub(free_device_bytes(context)) as f64;
        let Some(used) = after_two_buffers(element, used) else {
            println!("| {element} | not available | | | |");
            continue;
        };
        let [cold, warm] = ["1", "0"].map(|is_disabled| {
            let mut again = Command::new(std::env::current_exe().unwrap());
            printed_number(
                again.args([FIRST_FRAME, element]).env("CUDA_CACHE_DISABLE", is_disabled),
            )
            .expect("the first frame is timed")
        });
        println!(
            "| {element} | {cold:.2} | {warm:.2} | {:.0} | {:.1} |",
            used / f64::from(1 << 20),
            used / f64::from(UHD[0] * UHD[1])
        );
    }
}

pub fn cpu(peers: &mut Peers) {
    comparison(&format!("The CPU back end, 1080p grey, {} cores", cores()));
    let (fftw, ffmpeg) = (peers.fftw(), peers.ffmpeg());
    for (work, settings) in [("default filter", ""), ("cutoff=0.01", "cutoff=0.01")] {
        let ours = Feed::time(
            &format!("cudafftfilter backend=cpu {settings}"),
            "GRAY8",
            FULL_HD,
            Memory::Pageable,
        )
        .expect("the CPU always works");
        compare(work, ours, "FFTW chain", fftw);
        compare(work, ours, "FFmpeg's fftfilt", ffmpeg);
    }
}
