//! Which buffers of several inputs go together, whatever the sources do.
//!
//! Each frame's first byte is its number, and `cudacombine` is left to show the second input's.

use std::cell::Cell;
use std::time::Duration;

use gst::ClockTime;

use crate::support::*;

pub const SECOND_INPUT: &str = "cudacombine backend=cpu sink_0::weight=0";
pub const SMALL: &str = "video/x-raw,format=GRAY8,width=16,height=8";

fn numbered(number: u8) -> Frame {
    Frame::new(&video_info("GRAY8", 16, 8), |_, _, _| number.into())
}

/// Each output's time in milliseconds, and the number in it.
pub fn times_and_numbers(samples: &[gst::Sample]) -> Vec<(u64, u8)> {
    let buffers = samples.iter().map(|sample| sample.buffer().unwrap());
    buffers
        .map(|buffer| (buffer.pts().map_or(0, ClockTime::mseconds), bytes_of(buffer)[0]))
        .collect()
}

/// The second input's frames are numbered from 1.
fn pair(first: &[u64], second: &[u64]) -> Vec<u8> {
    let mux = Mux::new(SECOND_INPUT, 2);
    first.iter().for_each(|time| mux.push_frame(0, &numbered(200), *time));
    (1..).zip(second).for_each(|(number, time)| mux.push_frame(1, &numbered(number), *time));
    let (times, numbers): (Vec<_>, _) =
        times_and_numbers(&mux.finish().unwrap()).into_iter().unzip();
    assert_eq!(times, first);
    numbers
}

#[case]
fn each_frame_of_the_first_pad_gets_the_nearest() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        let [first, second] = [0, 1].map(|odd| {
            let (start, period, count) = (random.u64(..100), random.u64(3..30), random.u64(1..20));
            // Sums of two of the second's times are never twice one of the first's, so there are no ties.
            (0..count)
                .map(|index| 4 * (start + index * period + random.u64(..3)) + odd)
                .collect::<Vec<_>>()
        });
        // A frame lasts 40 ms. An input starts within half of that, and then looks two frames ahead.
        let nearest = |time: &u64| {
            let reach = if second[0] > *time { 20 } else { 80 };
            let within = (1..).zip(&second).filter(|(_, other)| **other <= time + reach);
            within.min_by_key(|(_, other)| other.abs_diff(*time)).map_or(0, |(number, _)| number)
        };
        assert_eq!(
            pair(&first, &second),
            first.iter().map(nearest).collect::<Vec<u8>>(),
            "{first:?} and {second:?}"
        );
    }
    assert_eq!(pair(&[0, 40], &[]), [0, 0]);
    assert_eq!(pair(&[], &[0, 40]), []);
    assert_eq!(pair(&[0, 40, 3_600_000], &[3_600_000]), [0, 0, 1]);
    assert_eq!(pair(&[0, 3_000_000, 3_600_000], &[0, 3_600_000]), [1, 1, 2]);
}

#[case]
fn frames_without_times_pair_in_order_and_metas_are_the_first_pads() {
    let mux = Mux::new(SECOND_INPUT, 2);
    for number in 1..=3 {
        let mut buffer = numbered(0).to_buffer();
        gst_video::VideoRegionOfInterestMeta::add(buffer.make_mut(), "face", (number, 0, 1, 1));
        mux.push(0, Some(&numbered(0).info.to_caps().unwrap()), buffer);
    }
    (1..=2).for_each(|number| mux.push_frame(1, &numbered(number), None));
    let samples = mux.finish().unwrap();
    assert_eq!(times_and_numbers(&samples), [(0, 1), (0, 2), (0, 2)]);
    let meta = samples[2].buffer().unwrap().meta::<gst_video::VideoRegionOfInterestMeta>();
    assert_eq!(meta.unwrap().rect(), (3, 0, 1, 1));
}

/// Each input changes size at its own frame. Returns the second's number in each output.
fn change_size_at(description: &str, changes: [u8; 2], frames: u8) -> Result<Vec<u8>, String> {
    let mux = Mux::new(description, 2);
    for (pad, change) in changes.into_iter().enumerate() {
        for number in 1..=frames {
            let info = video_info("GRAY8", if number < change { 16 } else { 32 }, 8);
            mux.push_frame(pad, &Frame::new(&info, |_, _, _| number.into()), 40 * number as u64);
        }
    }
    let samples = mux.finish()?;
    let widths = samples.iter().map(|sample| Frame::from_sample(sample).info.width());
    assert!(widths.eq((1..=frames).map(|number| if number < changes[0] { 16 } else { 32 })));
    Ok(times_and_numbers(&samples).into_iter().map(|(_, number)| number).collect())
}

#[case]
fn inputs_may_change_size_some_frames_apart() {
    for backend in BACKENDS {
        let element = format!("cudacombine backend={backend} sink_0::weight=0");
        for (changes, expected) in [
            ([4, 4], [1, 2, 3, 4, 5, 6, 7, 8]),
            ([4, 5], [1, 2, 3, 5, 5, 6, 7, 8]),
            ([5, 4], [1, 2, 3, 3, 5, 6, 7, 8]),
            ([2, 6], [1, 0, 0, 0, 6, 6, 7, 8]),
            ([6, 2], [1, 1, 1, 1, 1, 6, 7, 8]),
        ] {
            assert_eq!(change_size_at(&element, changes, 8).unwrap(), expected, "{changes:?}");
        }
    }
    for changes in [[2, 255], [255, 2]] {
        assert_mentions(&change_size_at(SECOND_INPUT, changes, 100).unwrap_err(), &["alike"]);
    }
}

#[case]
fn arrays_with_a_shape_stay_whole() {
    init();
    let shaped: gst::Caps =
        "application/octet-stream,sample-format=f32,shape=<64>".parse().unwrap();
    let ramp = float_bytes(&(0..640).map(|index| index as f32).collect::<Vec<_>>());
    let run = |sizes: [usize; 2], lengths: [usize; 2]| {
        let mux = Mux::new("cudacombine backend=cpu", 2);
        for (pad, caps) in [Some(&shaped), None].into_iter().enumerate() {
            for part in ramp[..lengths[pad]].chunks(sizes[pad]) {
                mux.push(pad, caps, gst::Buffer::from_slice(part.to_vec()));
            }
        }
        mux.finish()
    };
    for sizes in [[256, 100], [512, 7], [100, 300], [2560, 2560], [256, 2560]] {
        let samples = run(sizes, [2560; 2]).unwrap();
        let arrays: Vec<_> = samples.iter().map(|out| floats_of(out.buffer().unwrap())).collect();
        assert!(arrays.iter().all(|array| array.len() % 64 == 0), "{sizes:?}");
        assert!(arrays.concat().into_iter().eq((0..640).map(|index| 2.0 * index as f32)));
    }
    assert_mentions(&run([256, 100], [2560, 2500]).unwrap_err(), &["sink_1", "inside an array"]);
}

#[case]
fn a_sound_that_starts_late_is_mixed_at_its_time() {
    init();
    let caps: gst::Caps =
        "audio/x-raw,format=F32LE,layout=interleaved,channels=1,rate=1000".parse().unwrap();
    for starts in [[0, 250], [250, 0], [0, 7], [7, 0], [0, 3_600_000]] {
        let mux = Mux::new("cudacombine backend=cpu sink_0::weight=0", 2);
        for (pad, size) in [(0, 30), (1, 50)] {
            for start in (starts[pad]..starts[pad] + 600).step_by(size) {
                let mut buffer =
                    floats(&(start..start + size).map(|at| at as f32).collect::<Vec<_>>());
                buffer.make_mut().set_pts(ClockTime::from_mseconds(start as u64));
                mux.push(pad, Some(&caps), buffer);
            }
        }
        let second = |at| if (starts[1]..starts[1] + 600).contains(&at) { at as f32 } else { 0.0 };
        let expected: Vec<_> = (starts[0]..starts[0] + 600).map(second).collect();
        assert_eq!(mux.bytes().unwrap(), float_bytes(&expected), "{starts:?}");
    }
}

#[case]
fn audio_pairs_sample_by_sample_and_outlasts_a_shorter_input() {
    let (mux, caps) = (Mux::new("cudacombine backend=cuda", 2), crate::add::audio_caps("F32LE", 2));
    let rate = caps.structure(0).unwrap().get::<i32>("rate").unwrap() as u64;
    let time_of = |sample: usize| ClockTime::SECOND * (sample as u64 / 2) / rate;
    let ramp: Vec<_> = (0..1000).map(|index| index as f32).collect();
    for (pad, length, size) in [(0, 1000, 250), (1, 700, 64)] {
        for (index, part) in ramp[..length].chunks(size).enumerate() {
            let mut buffer = floats(part);
            buffer.make_mut().set_pts(time_of(index * size));
            mux.push(pad, Some(&caps), buffer);
        }
    }
    let mut sums = Vec::new();
    for sample in mux.finish().unwrap() {
        assert!(
            sample.buffer().unwrap().pts().unwrap().nseconds().abs_diff(*time_of(sums.len())) <= 2
        );
        sums.extend(floats_of(sample.buffer().unwrap()));
    }
    assert_eq!(
        sums,
        ramp.iter()
            .map(|value| if *value < 700.0 { 2.0 * value } else { *value })
            .collect::<Vec<_>>()
    );
}

#[case]
fn a_hole_in_either_sound_puts_nothing_out_of_step() {
    init();
    let caps: gst::Caps =
        "audio/x-raw,format=F32LE,layout=interleaved,channels=1,rate=1000".parse().unwrap();
    for holed in 0..2 {
        let mux = Mux::new("cudacombine backend=cpu operation=subtract", 2);
        for (pad, size) in [(0, 30), (1, 50)] {
            for start in
                (0..600).step_by(size).filter(|start| pad != holed || !(150..300).contains(start))
            {
                let mut buffer =
                    floats(&(start..start + size).map(|at| at as f32).collect::<Vec<_>>());
                buffer.make_mut().set_pts(ClockTime::from_mseconds(start as u64));
                mux.push(pad, Some(&caps), buffer);
            }
        }
        let alone = (150..300).map(|at| at as f32).filter(|_| holed == 1);
        let expected: Vec<_> = [0.0; 150].into_iter().chain(alone).chain([0.0; 300]).collect();
        assert_eq!(mux.bytes().unwrap(), float_bytes(&expected), "a hole in pad {holed}");
    }
}

#[case]
fn a_first_input_without_buffers_just_ends() {
    assert!(
        collect("videotestsrc num-buffers=0 ! c. videotestsrc ! c. cudacombine name=c backend=cpu")
            .is_empty()
    );
}

/// Writes a camera's count of frames into them, from 1, after `disturb` has had each.
pub fn number_frames(
    camera: &gst::Element,
    disturb: impl Fn(u8, &mut gst::BufferRef) -> bool + Send + Sync + 'static,
) {
    camera.static_pad("src").unwrap().add_probe(gst::PadProbeType::BUFFER, move |_, probe| {
        let buffer = probe.buffer_mut().unwrap().make_mut();
        let number = (buffer.offset() + 1) as u8;
        buffer.map_writable().unwrap().fill(number);
        if disturb(number, buffer) { gst::PadProbeReturn::Ok } else { gst::PadProbeReturn::Drop }
    });
}

/// Two live sources. The element's latency allows for a machine that is busy with other tests.
fn cameras(frames: usize, second: &str) -> gst::Pipeline {
    pipeline(&format!(
        "{SECOND_INPUT} name=c latency=1000000000 ! appsink name=sink sync=false \
         videotestsrc name=a is-live=true num-buffers={frames} ! {SMALL},framerate=30/1 ! c.sink_0 \
         videotestsrc name=b is-live=true {second} ! c.sink_1"
    ))
}

fn numbers_from(playing: &gst::Pipeline) -> Vec<u8> {
    times_and_numbers(&collect_from(playing)).into_iter().map(|(_, number)| number).collect()
}

/// Stamps frame `n` at `n` periods, give or take 6 ms, and delivers it up to 15 ms late.
fn jitter(seed: u64, period: u64) -> impl Fn(u8, &mut gst::BufferRef) -> bool {
    move |number, buffer| {
        let mut random = fastrand::Rng::with_seed(seed << 8 | u64::from(number));
        buffer.set_pts(ClockTime::from_useconds(
            u64::from(number) * period + random.u64(..12_000) - 6_000,
        ));
        std::thread::sleep(Duration::from_millis(random.u64(..15)));
        true
    }
}

#[case]
fn two_live_cameras_with_jitter_pair_rightly() {
    let playing = cameras(60, &format!("! {SMALL},framerate=30/1"));
    for (seed, name) in [(1, "a"), (2, "b")] {
        number_frames(&playing.by_name(name).unwrap(), jitter(seed, 33_333));
    }
    assert_eq!(numbers_from(&playing), (1..=60).collect::<Vec<_>>());
}

#[case]
fn a_live_camera_may_start_late_stall_or_end() {
    type Disturbance = fn(u8) -> bool;
    let cases: [(&str, Disturbance, [u8; 3]); 4] = [
        ("", |_| false, [0, 0, 0]),
        ("", |number| number > 8, [0, 10, 20]),
        ("", |number| number <= 5, [1, 5, 5]),
        ("num-buffers=5", |_| true, [1, 5, 5]),
    ];
    std::thread::scope(|scope| {
        for (settings, delivers, expected) in cases {
            scope.spawn(move || {
                let playing = cameras(20, &format!("{settings} ! {SMALL},framerate=30/1"));
                number_frames(&playing.by_name("a").unwrap(), jitter(1, 33_333));
                let stamp = jitter(2, 33_333);
                number_frames(&playing.by_name("b").unwrap(), move |number, buffer| {
                    stamp(number, buffer) && delivers(number)
                });
                let numbers = numbers_from(&playing);
                assert_eq!((numbers.len(), [numbers[0], numbers[9], numbers[19]]), (20, expected));
            });
        }
    });
}

#[case]
fn a_pad_may_be_added_and_released_while_playing() {
    let playing = pipeline(&format!(
        "cudacombine name=c backend=cuda ! appsink name=sink sync=false videotestsrc name=a is-live=true pattern=black ! {SMALL},framerate=50/1 ! c.sink_0"
    ));
    let (element, count) = (playing.by_name("c").unwrap(), Cell::new(0));
    let sink: gst_app::AppSink = playing.by_name("sink").unwrap().downcast().unwrap();
    playing.set_state(gst::State::Playing).unwrap();
    let pull_until = |is_lit: bool| {
        let is_it = |_: &usize| {
            let sample =
                sink.try_pull_sample(ClockTime::from_seconds(60)).expect("the pipeline hangs");
            assert_eq!(
                sample.buffer().unwrap().offset(),
                count.replace(count.get() + 1),
                "a frame was lost"
            );
            (bytes_of(sample.buffer().unwrap())[0] > 128) == is_lit
        };
        assert!((0..3000).any(|turn| is_it(&turn)));
    };
    for _ in 0..3 {
        pull_until(false);
        let camera =
            gst::parse::bin_from_description("videotestsrc is-live=true pattern=white", true)
                .unwrap();
        playing.add(&camera).unwrap();
        let pad = element.request_pad_simple("sink_%u").unwrap();
        camera.static_pad("src").unwrap().link(&pad).unwrap();
        camera.sync_state_with_parent().unwrap();
        pull_until(true);
        element.release_request_pad(&pad);
        camera.set_state(gst::State::Null).unwrap();
        playing.remove(&camera).unwrap();
    }
    pull_until(false);
    drop((element, sink));
    stop(&playing);
}

#[case]
fn seeks_move_every_input() {
    let playing = pipeline(&format!(
        "{SECOND_INPUT} name=c ! appsink name=sink sync=false max-buffers=1 \
         videotestsrc ! {SMALL},framerate=10/1 ! c.sink_0 videotestsrc name=b ! {SMALL},framerate=20/1 ! c.sink_1"
    ));
    number_frames(&playing.by_name("b").unwrap(), |_, _| true);
    let sink: gst_app::AppSink = playing.by_name("sink").unwrap().downcast().unwrap();
    playing.set_state(gst::State::Playing).unwrap();
    sink.pull_sample().unwrap();
    for start in [5000, 1000, 9000, 0] {
        let [from, to] = [start, start + 300].map(ClockTime::from_mseconds);
        playing
            .seek(1.0, gst::SeekFlags::FLUSH, gst::SeekType::Set, from, gst::SeekType::Set, to)
            .unwrap();
        let samples: Vec<_> =
            std::iter::from_fn(|| sink.try_pull_sample(ClockTime::from_seconds(60))).collect();
        let expected = [0, 100, 200].map(|step| (start + step, ((start + step) / 50 + 1) as u8));
        assert!(
            sink.is_eos() && times_and_numbers(&samples).starts_with(&expected),
            "{:?}",
            times_and_numbers(&samples)
        );
        assert_eq!(samples[0].segment().unwrap().start(), from.into());
    }
    drop(sink);
    stop(&playing);
}
