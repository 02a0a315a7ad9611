//! `cudafft` as an element: its buffers, caps and failures. tests/python/test_fft.py checks its numbers.

use gst::ClockTime;

use crate::support::process::{alone, alone_as, alone_on_stand_in, in_forked_child};
use crate::support::*;

/// The sum of each array, which is its first bin.
fn sums(buffers: &[gst::Buffer], bins: usize) -> Vec<f32> {
    buffers.iter().flat_map(|buffer| floats_of(buffer)).step_by(bins).map(f32::round).collect()
}

fn end(rig: &mut Rig) -> Vec<gst::Buffer> {
    rig.send(gst::event::Eos::new());
    rig.outputs()
}

pub fn require_cufft() {
    let mut rig = Rig::stopped("cudafft", "auto");
    rig.start().unwrap();
    require(rig.active_backend() == "cuda", "cuFFT");
}

#[case]
fn windows_do_not_depend_on_the_buffers() {
    require_cufft();
    let (mut random, samples) = (
        fastrand::Rng::with_seed(1),
        (0..500).map(|index| (index % 37) as f32).collect::<Vec<_>>(),
    );
    for (turn, (length, hop)) in [(20, 20), (20, 6), (8, 41), (500, 1), (1, 1), (50, 450)]
        .into_iter()
        .cycle()
        .take(18)
        .enumerate()
    {
        let mut rig = Rig::new(
            &format!("cudafft shape={length} hop={hop} output=magnitude"),
            BACKENDS[turn / 6 % 2],
        );
        let (bytes, mut outputs) = (float_bytes(&samples), Vec::new());
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let (part, after) = rest.split_at(random.usize(..=rest.len().min(700)));
            outputs.extend(rig.try_push_all(gst::Buffer::from_slice(part.to_vec())).unwrap());
            rest = after;
        }
        outputs.extend(end(&mut rig));
        let expected: Vec<f32> =
            samples.windows(length).step_by(hop).map(|window| window.iter().sum()).collect();
        assert_eq!(
            (sums(&outputs, length / 2 + 1), rig.errors()),
            (expected, vec![]),
            "{length} every {hop}"
        );
    }
}

#[case]
fn a_stream_that_ends_inside_an_array_fails_after_the_whole_ones() {
    let (input, output) =
        (TempFile::with(&float_bytes(&[1.0; 3 * 64 + 17])), TempFile::named("spectra"));
    let error = play(&pipeline(&format!(
        "filesrc location={input} ! cudafft shape=8,8 ! filesink location={output}"
    )));
    assert_mentions(&error.unwrap_err(), &["17 samples are left", "64"]);
    assert_eq!(std::fs::metadata(&output.0).unwrap().len(), 3 * 8 * 5 * 8);
}

#[case]
fn audio_has_times_a_latency_and_a_padded_last_window() {
    let mut rig = Rig::new("cudafft shape=8 hop=4 output=magnitude", "cpu");
    rig.set_caps(
        &"audio/x-raw,format=F32LE,layout=interleaved,channels=1,rate=1000".parse().unwrap(),
    );
    let mut outputs = Vec::new();
    for start in [0, 9] {
        let mut buffer = floats(&[1.0; 9]);
        buffer.make_mut().set_pts(ClockTime::from_mseconds(100 + start));
        outputs.extend(rig.try_push_all(buffer).unwrap());
    }
    let caps = rig.sink.current_caps().unwrap();
    assert_eq!(
        caps,
        "application/octet-stream,sample-format=f32,shape=<1,5>".parse::<gst::Caps>().unwrap()
    );
    outputs.extend(end(&mut rig));
    assert_eq!(sums(&outputs, 5), [8.0, 8.0, 8.0, 6.0]);
    let times = outputs
        .iter()
        .map(|buffer| [buffer.pts(), buffer.duration()].map(|time| time.unwrap().mseconds()));
    assert_eq!(times.collect::<Vec<_>>(), [[100, 4], [104, 8], [112, 4]]);

    let live = pipeline(
        "audiotestsrc is-live=true samplesperbuffer=80 ! audio/x-raw,rate=8000 ! cudafft name=fft shape=400 backend=cpu ! fakesink",
    );
    live.set_state(gst::State::Playing).unwrap();
    live.state(ClockTime::from_seconds(60)).0.unwrap();
    let mut latency = gst::query::Latency::new();
    assert!(live.by_name("fft").unwrap().static_pad("src").unwrap().query(&mut latency));
    assert_eq!(latency.result().1, ClockTime::from_mseconds(60));
    stop(&live);
}

#[case]
fn a_filter_keeps_its_taps_through_seeks() {
    let taps = TempFile::with(&float_bytes(&[2.0]));
    let playing = pipeline(&format!(
        "cudacombine name=c operation=multiply ! cudafft direction=inverse ! appsink name=sink sync=false \
         audiotestsrc wave=square freq=0.1 volume=0.25 samplesperbuffer=50 ! audio/x-raw,format=F32LE,rate=1000,channels=1 \
         ! cudafft shape=20 hop=20 size=32 ! c.sink_0 filesrc location={taps} ! cudafft shape=1 size=32 ! c.sink_1"
    ));
    let sink: gst_app::AppSink = playing.by_name("sink").unwrap().downcast().unwrap();
    for start in [500, 0, 800].map(ClockTime::from_mseconds) {
        playing.set_state(gst::State::Paused).unwrap();
        playing.state(ClockTime::from_seconds(60)).0.unwrap();
        playing.seek_simple(gst::SeekFlags::FLUSH, start).unwrap();
        let sample = sink.try_pull_preroll(ClockTime::from_seconds(60)).unwrap();
        let buffer = sample.buffer().unwrap();
        assert_eq!(buffer.pts(), Some(start));
        assert!(floats_of(buffer).iter().all(|sample| (sample - 0.5).abs() < 1e-5));
    }
    drop(sink);
    stop(&playing);
}

#[case]
fn a_flush_forgets_half_an_array() {
    let mut rig = Rig::new("cudafft shape=4 output=magnitude", "cpu");
    assert!(rig.try_push_all(floats(&[9.0; 3])).unwrap().is_empty());
    rig.flush();
    assert_eq!(sums(&[rig.push(floats(&[1.0; 4]))], 3), [4.0]);
    rig.set("shape", "2");
    assert_eq!(sums(&[rig.push(floats(&[2.0; 4]))], 3), [8.0]);
    assert_mentions(&rig.warnings()[0], &["shape", "stopped"]);
}

#[case]
fn bad_settings_are_refused_before_any_sample() {
    let short = TempFile::with(&[0; 12]);
    for (settings, words) in [
        ("shape=8,0", &["shape \"8,0\"", "256,256,8"][..]),
        ("shape=2,2,2,2", &["one to three"]),
        ("shape=8 size=4", &["size [4]", "shape [8]"]),
        ("shape=1024,1024,129", &["135266304 points", "134217728"]),
        ("shape=99999999999,99999999999", &["over the limit"]),
        ("shape=4,2 hop=2", &["one dimension"]),
        (&format!("shape=8 window-location={short}"), &["12 bytes", "8 numbers of f32"]),
        (
            &format!("shape=8 window-location={short} window=hann"),
            &["Both window and window-location"],
        ),
    ] {
        let error = Rig::new(&format!("cudafft {settings}"), "cpu").try_push(floats(&[0.0; 8]));
        assert_mentions(&error.unwrap_err(), words);
    }
}

fn sums_on(backend: &str) -> String {
    let mut rig = Rig::stopped("cudafft shape=6,10 sample-format=cf32 output=magnitude", backend);
    rig.start().unwrap();
    assert_eq!(sums(&[rig.push(floats(&[3.0, 4.0].repeat(120)))], 60), [300.0; 2]);
    rig.active_backend()
}

#[case]
fn workers_forked_early_get_the_gpu_and_those_forked_late_the_cpu() {
    alone(|| {
        init_without_plugin();
        let early = [(); 2].map(|()| {
            process::fork(|| assert!(sums_on("auto") == "cuda" || driver::is_gpu() && !has_cufft()))
        });
        early.into_iter().for_each(process::expect_success);
        require_cufft();
        assert_eq!(sums_on("auto"), "cuda");
        in_forked_child(|| assert_eq!(sums_on("auto"), "cpu"));
    });
}

fn has_cufft() -> bool {
    ["12", "11", "10"]
        .iter()
        .any(|version| !driver::open(format!("libcufft.so.{version}")).is_null())
}

#[case]
fn without_cufft_auto_runs_on_the_cpu_and_says_how_to_get_it() {
    alone_as("no cuFFT", &[(driver::VARIABLE, "none"), ("CUDA_HOME", "/nonexistent")], || {
        assert!(!driver::open(driver::stand_in_directory().join("libcuda.so.1")).is_null());
        require(!has_cufft(), "a machine without cuFFT");
        let mut rig = Rig::stopped("cudafft", "auto");
        rig.start().unwrap();
        assert_eq!(rig.active_backend(), "cpu");
        assert_mentions(&rig.warnings()[0], &["CPU", "cuFFT", "nvidia-cufft"]);
        assert_eq!(Rig::new("cudaadd", "cuda").active_backend(), "cuda");
    });
}

#[case]
fn each_call_fails_in_turn() {
    alone_on_stand_in(|| {
        assert_eq!(sums_on("cuda"), "cuda");
        for calls in 0.. {
            let mut rig = Rig::stopped("cudafft shape=6 window=hann output=magnitude", "auto");
            crate::faults::fail_after(calls, 2);
            let output = rig.start().and_then(|()| rig.try_push(floats(&[4.0; 18])));
            drop(rig);
            let function = crate::faults::failed_function();
            crate::faults::fail_after(-1, 0);
            driver::assert_nothing_is_allocated();
            assert_eq!(sums(&[output.unwrap().unwrap()], 4), [10.0; 3], "{function}");
            if function.is_empty() {
                assert!(calls > 20);
                break;
            }
        }
    });
}
