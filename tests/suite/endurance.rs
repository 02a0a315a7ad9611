//! Nothing grows with use.

use crate::support::driver::{self, out, succeed};
use crate::support::process::{alone, alone_as};
use crate::support::*;

fn gpu_bytes_in_use() -> usize {
    if !driver::is_gpu() {
        return driver::count("live device bytes") as usize;
    }
    let (mut context, mut free, mut total) = (0_usize, 0_usize, 0_usize);
    succeed("cuDevicePrimaryCtxRetain", &[out(&mut context), 0]);
    succeed("cuCtxPushCurrent_v2", &[context]);
    succeed("cuMemGetInfo_v2", &[out(&mut free), out(&mut total)]);
    succeed("cuCtxPopCurrent_v2", &[out(&mut context)]);
    total - free
}

/// Threads, descriptors, resident bytes and GPU bytes.
fn usage() -> [usize; 4] {
    let entries = |folder: &str| std::fs::read_dir(folder).unwrap().count();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap();
    [
        entries("/proc/self/task"),
        entries("/proc/self/fd"),
        resident.parse::<usize>().unwrap() * 1024,
        gpu_bytes_in_use(),
    ]
}

fn assert_flat(turns: usize, mut step: impl FnMut(usize)) {
    (0..100).for_each(&mut step);
    let before = usage();
    (100..100 + turns).for_each(&mut step);
    let after = usage();
    // GStreamer keeps a few idle threads, and malloc some slack. A leak of one frame each time is 20 MB.
    // On a Jetson, the GPU's free memory is the whole system's.
    let is_shared = driver::is_gpu() && !driver::is_large_machine();
    let slack = [2, 0, 4 << 20, if is_shared { 64 << 20 } else { 0 }];
    assert!((0..4).all(|i| after[i] <= before[i] + slack[i]), "{before:?} grew to {after:?}");
}

fn cycle(turn: usize) {
    let backend = ["cuda", "cuda", "cuda", "cpu"][turn % 4];
    let source = "videotestsrc num-buffers=2 pattern=black ! video/x-raw,format=GRAY16_LE,width=100,height=100";
    play(&pipeline(&format!(
        "{source} ! cudafftfilter backend={backend} ! cudaadd backend={backend} ! fakesink"
    )))
    .unwrap();
}

/// The GPU's free memory is the whole machine's, so other tests must not be running.
fn has_gpu_to_itself() -> bool {
    !driver::is_gpu()
        || process::is_own_process()
        || std::env::args().any(|argument| argument == "--test-threads=1")
}

#[case]
fn a_thousand_pipelines() {
    require(has_gpu_to_itself(), "--test-threads=1");
    alone(|| assert_flat(1000, cycle));
}

#[case]
fn a_thousand_caps_changes() {
    require(has_gpu_to_itself(), "--test-threads=1");
    alone(|| {
        let frames: Vec<_> =
            (0..20).map(|i| Frame::noise(&video_info(FORMATS[i], 90 - i, 60 + i), 1)).collect();
        let mut rigs = [
            Rig::new("cudafftfilter", "cuda"),
            Rig::new("cudaadd", "cuda"),
            Rig::new("cudadenoise quality=fast", "cuda"),
            Rig::new("cudafftfilter", "cpu"),
        ];
        assert_flat(1000, |turn| {
            for rig in &mut rigs {
                rig.process(&frames[turn % 20]);
                rig.offered_pool().inspect(|pool| drop(frames[turn % 20].in_buffer_of(pool)));
            }
        });
    });
}

#[case]
fn ten_thousand_frames_in_nvmm() {
    require(has_gpu_to_itself(), "--test-threads=1");
    alone(|| {
        let convert = crate::nvmm_nvidia::converter();
        let playing = pipeline(&format!(
            "videotestsrc pattern=black ! video/x-raw,format=NV12,width=320,height=240 ! {convert} ! video/x-raw(memory:NVMM) \
             ! cudafftfilter ! cudaadd ! appsink name=sink sync=false max-buffers=1"
        ));
        let sink: gst_app::AppSink = playing.by_name("sink").unwrap().downcast().unwrap();
        playing.set_state(gst::State::Playing).unwrap();
        assert_flat(10_000, |_| drop(sink.pull_sample().unwrap()));
        stop(&playing);
    });
}

#[case]
fn the_leaks_tracer_is_silent() {
    let environment = [("GST_TRACERS", "leaks"), ("GST_DEBUG", "GST_TRACER:7")];
    for (case, leaks) in [("clean", 0), ("control", 1)] {
        let log = alone_as(case, &environment, || {
            (0..8).for_each(cycle);
            (0..leaks).for_each(|_| std::mem::forget(gst::Buffer::new()));
            glib::log_set_always_fatal(glib::LogLevels::LEVEL_ERROR);
            // SAFETY: nothing uses GStreamer after this.
            unsafe { gst::deinit() };
        });
        if let Some(log) = log {
            assert_eq!(log.matches("object-alive, type-name=(string)Gst").count(), leaks, "{log}");
        }
    }
}
