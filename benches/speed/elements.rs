//! Whole pipelines, timed from the push of a buffer until the sink has had it.

use std::collections::VecDeque;
use std::process::Command;
use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};

use gst::prelude::*;
use gstrscuda::cuda::{Context, DeviceFrame, Gpu, HostBlock, Planes};
use gstrscuda::layout::{Inputs, Plane, PlaneShape};
use gstrscuda::library::Library;

use crate::device::{FULL_HD, UHD, layout, video_info};
use crate::peers::{Peers, printed_number};
use crate::report::{ROTATED_BYTES, compare, comparison, cores, median, noise, table};

/// The argument with which this program runs itself to time a first frame.
pub const FIRST_FRAME: &str = "first-frame";

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Pageable,
    /// Whatever the element offers for system memory.
    Pooled,
    Cuda,
    Nvmm,
}

/// Noise in NVMM, as NVIDIA's converter makes it. Its pool is small, so `cudaadd` copies each frame.
fn nvmm_frames(caps: &gst::Caps, count: usize) -> Option<Vec<gst::Buffer>> {
    let convert = ["nvvideoconvert", "nvvidconv"]
        .into_iter()
        .find(|name| gst::ElementFactory::find(name).is_some())?;
    let plain = caps.structure(0)?;
    let description = format!(
        "videotestsrc pattern=snow num-buffers={count} ! {plain} ! {convert} ! {caps} ! cudaadd ! appsink name=sink sync=false"
    );
    let pipeline: gst::Pipeline =
        gst::parse::launch(&description.replace(';', "")).ok()?.downcast().ok()?;
    let sink: gst_app::AppSink = pipeline.by_name("sink")?.downcast().ok()?;
    let _ = pipeline.set_state(gst::State::Playing);
    let frames = (0..count)
        .map(|_| sink.try_pull_sample(gst::ClockTime::from_seconds(20))?.buffer_owned())
        .collect();
    pipeline.set_state(gst::State::Null).ok()?;
    frames
}

pub struct Feed {
    pipeline: gst::Pipeline,
    source: gst::Pad,
    pub frames: Vec<gst::Buffer>,
}

impl Feed {
    /// `None` if the element cannot start or does not offer that memory.
    pub fn new(
        element: &str,
        format: &str,
        size: [u32; 2],
        memory: Memory,
        rotated_bytes: usize,
    ) -> Option<Self> {
        let description = format!(
            "{element} name=element qos=false ! fakesink sync=false async=false enable-last-sample=false"
        );
        let pipeline: gst::Pipeline = gst::parse::launch(&description).unwrap().downcast().unwrap();
        let source =
            gst::Pad::builder(gst::PadDirection::Src).event_function(|_, _, _| true).build();
        source
            .link_full(
                &pipeline.by_name("element")?.static_pad("sink")?,
                gst::PadLinkCheck::empty(),
            )
            .unwrap();
        source.set_active(true).unwrap();
        let mut feed = Self { pipeline, source, frames: Vec::new() };
        feed.pipeline.set_state(gst::State::Playing).ok()?;

        let info = video_info(format, size);
        // The sink would free each output at once, and one buffer could then stay in the cache.
        let (held, rotation) = (Mutex::new(VecDeque::new()), (rotated_bytes / info.size()).max(1));
        feed.pipeline.by_name("element")?.static_pad("src")?.add_probe(
            gst::PadProbeType::BUFFER,
            move |_, probe| {
                let mut held = held.lock().unwrap();
                held.truncate(rotation - 1);
                held.push_front(probe.buffer().cloned());
                gst::PadProbeReturn::Ok
            },
        );
        let mut caps = info.to_caps().unwrap();
        let feature = match memory {
            Memory::Cuda => Some("memory:CUDAMemory"),
            Memory::Nvmm => Some("memory:NVMM"),
            _ => None,
        };
        caps.make_mut().set_features(0, feature.map(|name| gst::CapsFeatures::new([name])));
        feed.source.peer_query_accept_caps(&caps).then_some(())?;
        feed.source.push_event(gst::event::StreamStart::new("bench"));
        feed.source.push_event(gst::event::Caps::new(&caps));
        feed.source
            .push_event(gst::event::Segment::new(&gst::FormattedSegment::<gst::ClockTime>::new()));

        if memory == Memory::Nvmm {
            feed.frames = nvmm_frames(&caps, rotation)?;
            return Some(feed);
        }
        let mut query = gst::query::Allocation::new(Some(&caps), memory != Memory::Pageable);
        feed.source.peer_query(&mut query);
        let pool = query.allocation_pools().next().and_then(|(pool, ..)| pool);
        (pool.is_some() || memory == Memory::Pageable).then_some(())?;
        pool.iter().for_each(|pool| pool.set_active(true).unwrap());
        let data = noise(2 * info.size() + (1 << 20));
        for _ in 0..rotation {
            let mut frame = pool.as_ref().map_or_else(
                || gst::Buffer::with_size(info.size()).unwrap(),
                |pool| pool.acquire_buffer(None).unwrap(),
            );
            let size = frame.size();
            frame.make_mut().copy_from_slice(0, &data[..size]).unwrap();
            feed.frames.push(frame);
        }
        pool.iter().for_each(|pool| pool.set_active(false).unwrap());
        Some(feed)
    }

    pub fn push(&self, turn: usize) {
        self.source
            .push(self.frames[turn % self.frames.len()].clone())
            .expect("the frame is processed");
    }

    fn time(element: &str, format: &str, size: [u32; 2], memory: Memory) -> Option<f64> {
        let feed = Self::new(element, format, size, memory, ROTATED_BYTES)?;
        // Without NVRTC, cudakernel fails only at its first buffer.
        feed.source.push(feed.frames[0].clone()).ok()?;
        // The first push of a frame in CUDA memory uploads it.
        (0..feed.frames.len()).for_each(|turn| feed.push(turn));
        Some(median(|turn| feed.push(turn)))
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.pipeline.set_state(gst::State::Null).unwrap();
    }
}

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
        gpu.enter(|queue| {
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
        peers.cufft(context, &layout("NV12", UHD)),
    );
    row(
        "filter, NV12 in NVMM",
        Feed::time(filter, "NV12", UHD, Memory::Nvmm),
        "the same in CUDAMemory",
        on_device(filter),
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
        peers.cupy(),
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

/// Prints the seconds from loading the plugin to the first filtered frame.
pub fn time_first_frame(element: &str) {
    let start = Instant::now();
    gstrscuda::plugin_register_static().expect("the plugin registers");
    let feed = Feed::new(element, "GRAY8", UHD, Memory::Pageable, 0).expect("the element starts");
    feed.push(0);
    println!("{}", start.elapsed().as_secs_f64());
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
        "Settings",
        "First frame, cold JIT cache, s",
        "Warm, s",
        "GPU memory, MiB",
        "Bytes a sample",
    ];
    table(
        "4K grey from system memory. Time counts from plugin load; memory includes the input's and output's copies",
        &columns,
    );
    for settings in [
        "cutoff=0.1",
        "cutoff=0.01",
        "mode=autonotch",
        "mode=deconvolve psf=motion psf-size=15",
        "shape=butterworth order=16 cutoff=0.001",
    ] {
        let element = format!("cudafftfilter backend=cuda {settings}");
        let feed =
            || Feed::new(&element, "GRAY8", UHD, Memory::Pageable, 0).inspect(|feed| feed.push(0));
        // The first loads the modules, which stay.
        drop(feed());
        let (before, running) = (free_device_bytes(context), feed());
        let used = before.saturating_sub(free_device_bytes(context)) as f64;
        drop(running);
        let [cold, warm] = ["1", "0"].map(|is_disabled| {
            let mut again = Command::new(std::env::current_exe().unwrap());
            printed_number(
                again.args([FIRST_FRAME, &element]).env("CUDA_CACHE_DISABLE", is_disabled),
            )
            .expect("the first frame is timed")
        });
        println!(
            "| {settings} | {cold:.2} | {warm:.2} | {:.0} | {:.1} |",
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
