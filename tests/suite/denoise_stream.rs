//! `cudadenoise` as part of a stream: frames that wait for later ones, and all that can interrupt them.

use crate::cuda_memory::{on_device, require_cuda_memory};
use crate::denoise::coffee;
use crate::support::frames::interlaced;
use crate::support::scenes::*;
use crate::support::surfaces::{self, Pool, frames_in};
use crate::support::*;

fn clip(format: &str, width: usize, frames: usize) -> Vec<Frame> {
    with_noise(&coffee().pan(&video_info(format, width, 32), frames, [2.0, 1.0]), 10.0)
}

/// With its number in its time, its offset and a meta.
fn numbered(frame: &Frame, number: u64) -> gst::Buffer {
    let mut buffer = frame.to_buffer();
    let marked = buffer.make_mut();
    marked.set_pts(gst::ClockTime::from_mseconds(40 * number));
    marked.set_offset(number);
    gst_video::VideoRegionOfInterestMeta::add(marked, "frame", (number as u32, 0, 1, 1));
    buffer
}

/// The numbers of the frames that were sent, and the names of the events between them.
fn transcript(recorder: &Recorder) -> String {
    let word = |sent: Sent| match sent {
        Sent::Buffer(buffer) => {
            let (number, meta) =
                (buffer.offset(), buffer.meta::<gst_video::VideoRegionOfInterestMeta>().unwrap());
            assert_eq!(
                (buffer.pts().unwrap().mseconds(), meta.rect().0),
                (40 * number, number as u32)
            );
            number.to_string()
        }
        Sent::Event(kind) => kind.name().to_string(),
    };
    recorder.take().into_iter().map(word).collect::<Vec<_>>().join(" ")
}

#[case]
fn every_frame_comes_out_once_in_order_and_before_what_followed_it() {
    let (narrow, wide) = (clip("NV12", 40, 1).remove(0), clip("GRAY16_LE", 56, 1).remove(0));
    for (backend, lookahead) in [("cpu", 0), ("cpu", 1), ("cpu", 2), ("cuda", 2)] {
        let mut recorder = Recorder::new(&format!("cudadenoise lookahead={lookahead}"), backend);
        let mut next = 0;
        let mut push = |recorder: &mut Recorder, frame: &Frame, count: u64| {
            recorder.rig.set_caps(&frame.info.to_caps().unwrap());
            (next..next + count).for_each(|number| recorder.push(numbered(frame, number)));
            next += count;
        };
        push(&mut recorder, &narrow, 3);
        push(&mut recorder, &wide, 1);
        recorder.rig.send(gst::event::Gap::builder(gst::ClockTime::from_mseconds(150)).build());
        push(&mut recorder, &wide, 2);
        recorder
            .rig
            .send(gst::event::Segment::new(&gst::FormattedSegment::<gst::ClockTime>::new()));
        push(&mut recorder, &wide, 2);
        recorder.rig.send(gst::event::CustomDownstream::new(gst::Structure::new_empty("marker")));
        push(&mut recorder, &wide, 3);
        recorder.rig.send(gst::event::Eos::new());
        let sent = transcript(&recorder);
        let expected = "caps segment 0 1 2 caps 3 gap 4 5 segment 6 7 custom-downstream 8 9 10 eos";
        assert_eq!(sent.trim_start_matches("stream-start "), expected, "lookahead={lookahead}");
    }
}

#[case]
fn after_a_flush_or_new_caps_it_is_as_new() {
    let (first, second, other) = (clip("I420", 48, 8), clip("I420", 48, 3), clip("RGBA", 40, 2));
    for backend in BACKENDS {
        let fresh = denoise("lookahead=2", backend, &second);
        let mut recorder = Recorder::new("cudadenoise lookahead=2", backend);
        recorder.rig.set_caps(&first[0].info.to_caps().unwrap());
        first.iter().for_each(|frame| recorder.push(frame.to_buffer()));
        recorder.rig.flush();
        assert_eq!(recorder.take_buffers().len(), 6, "a flush drops what waits");
        assert!(recorder.play(&second) == fresh);
        recorder.rig.flush();
        recorder.rig.set_caps(&other[0].info.to_caps().unwrap());
        other.iter().for_each(|frame| recorder.push(frame.to_buffer()));
        recorder.rig.set_caps(&second[0].info.to_caps().unwrap());
        assert_eq!(recorder.take_buffers().len(), 2);
        assert!(recorder.play(&second) == fresh);
    }
}

#[case]
fn no_frame_looks_ahead_across_a_discontinuity() {
    let frames = clip("GRAY8", 48, 4);
    let mut recorder = Recorder::new("cudadenoise lookahead=2", "cpu");
    recorder.rig.set_caps(&frames[0].info.to_caps().unwrap());
    frames[..3].iter().for_each(|frame| recorder.push(frame.to_buffer()));
    let mut after = frames[3].to_buffer();
    after.make_mut().set_flags(gst::BufferFlags::DISCONT);
    recorder.push(after);
    let before = recorder.take_buffers();
    let pictures: Vec<_> =
        before.iter().map(|buffer| Frame::from_buffer(&frames[0].info, buffer)).collect();
    assert!(pictures == denoise("lookahead=2", "cpu", &frames[..3]));
    recorder.rig.send(gst::event::Eos::new());
    let is_marked = |buffer: &gst::Buffer| buffer.flags().contains(gst::BufferFlags::DISCONT);
    let marks: Vec<_> = before.iter().chain(&recorder.take_buffers()).map(is_marked).collect();
    assert_eq!(marks, [false, false, false, true]);
}

#[case]
fn settings_change_while_playing_and_no_frame_is_lost() {
    let clean = coffee().pan(&video_info("NV12", 64, 48), 24, [1.0, 0.0]);
    let noisy = with_noise(&clean, 10.0);
    let changes = [
        ("lookahead", "2"),
        ("quality", "fast"),
        ("lookahead", "0"),
        ("chroma-strength", "0"),
        ("lookahead", "1"),
        ("quality", "high"),
        ("chroma-strength", "1"),
        ("sigma", "10"),
    ];
    for backend in BACKENDS {
        let mut recorder = Recorder::new("cudadenoise", backend);
        recorder.rig.set_caps(&clean[0].info.to_caps().unwrap());
        for (number, frame) in noisy.iter().enumerate() {
            if number % 3 == 2 {
                recorder.rig.set(changes[number / 3].0, changes[number / 3].1);
            }
            recorder.push(numbered(frame, number as u64));
        }
        recorder.rig.send(gst::event::Eos::new());
        let outputs = recorder.take_buffers();
        assert!(outputs.iter().map(|buffer| buffer.offset()).eq(0..24));
        for (output, clean) in outputs.iter().zip(&clean).skip(5) {
            let left = errors(&Frame::from_buffer(&clean.info, output), clean)[0];
            assert!(left < 4.5, "frame {} has {left}", output.offset());
        }
        assert_eq!(recorder.rig.take(gst::MessageType::Latency).len(), 3);
    }
}

#[case]
fn mixed_streams_go_by_each_buffers_flag() {
    let frames = clip("I420", 48, 3);
    let info = interlaced(&frames[0].info, "mixed");
    for backend in BACKENDS {
        let mut recorder = Recorder::new("cudadenoise sigma=10", backend);
        recorder.rig.set_caps(&info.to_caps().unwrap());
        for (frame, mode) in frames.iter().zip(["progressive", "interleaved", "progressive"]) {
            let mut buffer = frame.to_buffer();
            if mode == "interleaved" {
                gst_video::prelude::VideoBufferExt::set_video_flags(
                    buffer.make_mut(),
                    gst_video::VideoBufferFlags::INTERLACED,
                );
            }
            recorder.push(buffer);
            let mut alone = frame.clone();
            alone.info = interlaced(&frame.info, mode);
            Frame::from_buffer(&info, &recorder.take_buffers()[0])
                .assert_same(&denoise("sigma=10", backend, &[alone])[0], mode);
        }
    }
}

#[case]
fn lookahead_is_reported_as_latency() {
    let latency = |lookahead: u32| {
        let pipeline = pipeline(&format!(
            "videotestsrc is-live=true ! video/x-raw,width=32,height=32,framerate=50/1 ! cudadenoise name=ours lookahead={lookahead} ! fakesink"
        ));
        pipeline.set_state(gst::State::Playing).unwrap();
        pipeline.state(gst::ClockTime::from_seconds(60)).0.unwrap();
        let mut query = gst::query::Latency::new();
        assert!(pipeline.by_name("ours").unwrap().static_pad("src").unwrap().query(&mut query));
        stop(&pipeline);
        query.result().1.mseconds()
    };
    assert_eq!(latency(2) - latency(0), 40);
}

#[case]
fn a_source_needs_only_one_buffer_more_than_the_lookahead() {
    let frame = clip("NV12", 48, 1).remove(0);
    let caps = frame.info.to_caps().unwrap();
    for (backend, lookahead) in [("cpu", 0), ("cuda", 0), ("cpu", 2), ("cuda", 2)] {
        let mut recorder = Recorder::new(&format!("cudadenoise lookahead={lookahead}"), backend);
        recorder.rig.set_caps(&caps);
        let mut query = gst::query::Allocation::new(Some(&caps), true);
        assert!(recorder.rig.source.peer_query(&mut query));
        assert_eq!(query.allocation_pools().next().map_or(0, |pool| pool.2), lookahead);

        let pool = gst::BufferPool::new();
        let mut config = pool.config();
        config.set_params(Some(&caps), frame.info.size() as u32, 0, lookahead + 1);
        pool.set_config(config).unwrap();
        pool.set_active(true).unwrap();
        let at_once =
            gst::BufferPoolAcquireParams::with_flags(gst::BufferPoolAcquireFlags::DONTWAIT);
        let acquire = || pool.acquire_buffer(Some(&at_once)).expect("the source is starved");
        for _ in 0..6 {
            let mut buffer = acquire();
            frame.write_to(buffer.make_mut());
            recorder.push(buffer);
        }
        // A source that asks gets them all back.
        recorder.rig.source.peer_query(&mut gst::query::Drain::new());
        drop((0..=lookahead).map(|_| acquire()).collect::<Vec<_>>());
        assert_eq!(recorder.take_buffers().len(), 6);
        pool.set_active(false).unwrap();
    }
}

#[case]
fn cuda_memory_gives_the_bytes_of_system_memory() {
    require_cuda_memory();
    for format in ["NV12", "RGBA"] {
        let frames = clip(format, 50, 4);
        let mut recorder = Recorder::new("cudadenoise lookahead=2", "cuda");
        for frame in &frames {
            let input = on_device(&mut recorder.rig, frame);
            recorder.push(input);
        }
        recorder.rig.send(gst::event::Eos::new());
        let outputs: Vec<_> = recorder
            .take_buffers()
            .iter()
            .map(|buffer| Frame::from_buffer(&frames[0].info, buffer))
            .collect();
        assert!(outputs == denoise("lookahead=2", "cuda", &frames));
    }
}

#[case]
fn each_camera_of_an_nvmm_batch_has_its_own_past_and_future() {
    jetson::alone(&[], || {
        let first = clip("NV12", 64, 4);
        let second: Vec<_> = with_noise(&coffee().pan(&first[0].info, 4, [-9.0, 20.0]), 20.0);
        let (info, cameras) = (&first[0].info, [&first, &second]);
        let pool = Pool::new(info, 4, 2, true);
        let mut recorder = Recorder::new("cudadenoise lookahead=2", "cuda");
        recorder.rig.set_caps(&surfaces::caps(info));
        // The cameras change places in each batch.
        let order = |number: usize| [number % 2, 1 - number % 2];
        for (number, (first, second)) in first.iter().zip(&second).enumerate() {
            let mut input = pool.holding(&order(number).map(|camera| [first, second][camera]));
            jetson::add_batch_meta(
                &mut input,
                &order(number).map(|camera| (camera as u32, number as i32)),
            );
            recorder.push(input);
        }
        recorder.rig.send(gst::event::Eos::new());
        let (outputs, alone) =
            (recorder.take_buffers(), cameras.map(|frames| denoise("lookahead=2", "cuda", frames)));
        assert_eq!(outputs.len(), 4);
        for (number, output) in outputs.iter().enumerate() {
            assert!(
                frames_in(info, output)
                    == order(number).map(|camera| alone[camera][number].clone())
            );
        }
    });
}

#[case]
fn it_stays_under_64_bytes_a_sample_and_allocates_nothing_in_a_steady_stream() {
    process::alone_on_stand_in(|| {
        let frame = Frame::noise(&video_info("GRAY8", 400, 304), 1);
        let mut recorder = Recorder::new("cudadenoise lookahead=2", "cuda");
        recorder.rig.set_caps(&frame.info.to_caps().unwrap());
        (0..4).for_each(|_| recorder.push(frame.to_buffer()));
        let allocations = driver::count("cuMemAlloc_v2");
        (0..2).for_each(|_| recorder.push(frame.to_buffer()));
        assert_eq!(driver::count("cuMemAlloc_v2"), allocations);
        assert!(
            driver::count("live device bytes") < 64 * 400 * 304,
            "{}",
            driver::count("live device bytes")
        );
    });
}
