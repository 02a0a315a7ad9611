//! What GStreamer expects of any transform.

use gst_controller::prelude::*;

use crate::support::reference::Filter;
use crate::support::*;

const ELEMENTS: [&str; 3] = ["cudaadd value=5", "cudafftfilter", "cudadenoise sigma=0.01"];

fn each_rig(mut test: impl FnMut(Rig, &Frame)) {
    let frame = Frame::noise(&video_info("I420", 37, 21), 1);
    for element in ELEMENTS {
        for backend in BACKENDS {
            let mut rig = Rig::new(element, backend);
            rig.set_caps(&frame.info.to_caps().unwrap());
            test(rig, &frame);
        }
    }
}

fn at(frame: &Frame, seconds: u64) -> gst::Buffer {
    let mut buffer = frame.to_buffer();
    buffer.make_mut().set_pts(gst::ClockTime::from_seconds(seconds));
    buffer
}

#[case]
fn timestamps_flags_and_metas_pass_but_gap_does_not() {
    each_rig(|mut rig, frame| {
        let mut buffer = frame.to_padded_buffer(12, true);
        let input = buffer.make_mut();
        input.set_pts(gst::ClockTime::from_seconds(3));
        input.set_duration(gst::ClockTime::from_mseconds(40));
        input.set_offset(75);
        input.set_flags(gst::BufferFlags::MARKER | gst::BufferFlags::GAP);
        gst_video::VideoRegionOfInterestMeta::add(input, "face", (1, 2, 3, 4));
        gst::ReferenceTimestampMeta::add(
            input,
            &gst::Caps::new_empty_simple("timestamp/x-ntp"),
            gst::ClockTime::SECOND,
            None,
        );

        let output = rig.push(buffer.clone());
        assert_eq!(
            (output.pts(), output.duration(), output.offset()),
            (buffer.pts(), buffer.duration(), 75)
        );
        assert!(
            output.flags().contains(gst::BufferFlags::MARKER)
                && !output.flags().contains(gst::BufferFlags::GAP)
        );
        assert_eq!(
            output.meta::<gst_video::VideoRegionOfInterestMeta>().unwrap().rect(),
            (1, 2, 3, 4)
        );
        assert!(output.meta::<gst::ReferenceTimestampMeta>().is_some());
        assert!(
            output
                .meta::<gst_video::VideoMeta>()
                .is_none_or(|meta| meta.stride() == frame.info.stride())
        );

        drop(output);
        assert!(
            rig.push(frame.to_buffer()).meta::<gst_video::VideoRegionOfInterestMeta>().is_none()
        );
    });
}

#[case]
fn the_input_is_left_alone_however_its_memory_is_split() {
    each_rig(|mut rig, frame| {
        let expected = rig.process(frame);
        let (bytes, mut buffer) = (bytes_of(&frame.to_buffer()), gst::Buffer::new());
        bytes.chunks(300).for_each(|piece| {
            buffer.make_mut().append_memory(gst::Memory::from_slice(piece.to_vec()))
        });
        Frame::from_buffer(&frame.info, &rig.push(buffer.copy())).assert_same(&expected, "split");
        assert!(bytes_of(&buffer) == bytes);
    });
}

#[case]
fn row_padding_holds_nothing_stale() {
    each_rig(|mut rig, frame| {
        let output = rig.push(frame.to_padded_buffer(3, false));
        assert!(
            bytes_of(&output) == bytes_of(&Frame::from_buffer(&frame.info, &output).to_buffer())
        );
    });
}

#[case]
fn downstreams_pool_may_have_its_own_strides() {
    let frame = Frame::noise(&video_info("NV12", 37, 21), 2);
    let caps = frame.info.to_caps().unwrap();
    let pool = gst_video::VideoBufferPool::new();
    let mut config = pool.config();
    config.set_params(Some(&caps), frame.info.size() as u32, 0, 0);
    config.add_option(gst_video::BUFFER_POOL_OPTION_VIDEO_META);
    config.add_option(gst_video::BUFFER_POOL_OPTION_VIDEO_ALIGNMENT);
    gst_video::prelude::VideoBufferPoolConfig::set_video_alignment(
        &mut *config,
        &gst_video::VideoAlignment::new(2, 2, 8, 8, &[63; 4]),
    );
    pool.set_config(config).unwrap();

    let mut rig = Rig::new("cudafftfilter", "cpu");
    *rig.downstream_pool.lock().unwrap() = Some(pool.upcast());
    rig.set_caps(&caps);
    let output = rig.push(frame.to_buffer());
    assert!(output.meta::<gst_video::VideoMeta>().unwrap().stride()[0] >= 64);
    Frame::from_buffer(&frame.info, &output).assert_near(
        &Filter::default().apply(&frame),
        1.0,
        "padded output",
    );
}

#[case]
fn video_meta_is_offered_upstream() {
    each_rig(|rig, frame| {
        let mut query = gst::query::Allocation::new(Some(&frame.info.to_caps().unwrap()), true);
        assert!(rig.source.peer_query(&mut query));
        assert!(query.find_allocation_meta::<gst_video::VideoMeta>().is_some());
    });
}

#[case]
fn caps_change_in_mid_stream() {
    for backend in BACKENDS {
        let (mut filter, mut add) =
            (Rig::new("cudafftfilter", backend), Rig::new("cudaadd value=5", backend));
        for (format, width, height) in [
            ("RGBA", 90, 50),
            ("GRAY16_LE", 20, 130),
            ("NV12", 20, 130),
            ("NV12", 200, 130),
            ("RGBA", 90, 50),
        ] {
            let frame = Frame::noise(&video_info(format, width, height), 3);
            filter.process(&frame).assert_near(
                &Filter::default().apply(&frame),
                frame.tolerance(),
                backend,
            );
            add.process(&frame).assert_same(&reference::add(&frame, 5.0, &[], None), backend);
            add.set_caps(&crate::add::audio_caps("F32LE", 1));
            assert_eq!(floats_of(&add.push(floats(&[1.0]))), [6.0]);
        }
    }
}

#[case]
fn flushes_and_restarts_change_nothing() {
    each_rig(|mut rig, frame| {
        let expected = rig.process(frame);
        rig.flush();
        rig.process(frame).assert_same(&expected, "after a flush");
        rig.stop();
        assert_eq!(rig.active_backend(), "none");
        rig.start().unwrap();
        rig.process(frame).assert_same(&expected, "after a restart");
    });
}

#[case]
fn a_flushing_seek_resumes_at_its_target() {
    for backend in BACKENDS {
        let source = "videotestsrc pattern=ball ! video/x-raw,format=GRAY8,width=64,height=48,framerate=10/1";
        let pipeline = pipeline(&format!(
            "{source} ! cudafftfilter backend={backend} ! cudaadd backend={backend} ! appsink name=sink"
        ));
        pipeline.set_state(gst::State::Paused).unwrap();
        pipeline.state(gst::ClockTime::NONE).0.unwrap();
        pipeline.seek_simple(gst::SeekFlags::FLUSH, gst::ClockTime::from_seconds(2)).unwrap();
        let sample = pipeline
            .by_name("sink")
            .unwrap()
            .downcast::<gst_app::AppSink>()
            .unwrap()
            .pull_preroll()
            .unwrap();
        stop(&pipeline);
        assert_eq!(sample.buffer().unwrap().pts(), Some(gst::ClockTime::from_seconds(2)));
    }
}

fn animate(rig: &Rig, property: &str, from: f64, to: f64) {
    let source = gst_controller::InterpolationControlSource::new();
    source.set_mode(gst_controller::InterpolationMode::Linear);
    source.set(gst::ClockTime::from_seconds(10), from);
    source.set(gst::ClockTime::from_seconds(14), to);
    rig.element
        .add_control_binding(&gst_controller::DirectControlBinding::new_absolute(
            &rig.element,
            property,
            &source,
        ))
        .unwrap();
}

#[case]
fn controllers_follow_stream_time() {
    let frame = Frame::noise(&video_info("GRAY8", 60, 40), 4);
    for backend in BACKENDS {
        let mut rigs = [Rig::new("cudaadd", backend), Rig::new("cudafftfilter", backend)];
        animate(&rigs[0], "value", 0.0, 40.0);
        animate(&rigs[1], "cutoff", 0.01, 0.21);
        for rig in &mut rigs {
            rig.set_caps(&frame.info.to_caps().unwrap());
            let mut segment = gst::FormattedSegment::<gst::ClockTime>::new();
            segment.set_time(gst::ClockTime::from_seconds(10));
            rig.send(gst::event::Segment::new(&segment));
        }
        for second in 0..=4 {
            let [added, filtered] = rigs
                .each_mut()
                .map(|rig| Frame::from_buffer(&frame.info, &rig.push(at(&frame, second))));
            added.assert_same(&reference::add(&frame, 10.0 * second as f64, &[], None), backend);
            filtered.assert_near(
                &Filter::radial("lowpass", 0, 0.01 + 0.05 * second as f64, 0.25).apply(&frame),
                1.0,
                backend,
            );
        }
    }
}

fn report_lateness(rig: &Rig) {
    rig.sink.push_event(gst::event::Qos::new(
        gst::QOSType::Underflow,
        2.0,
        1_000_000_000,
        gst::ClockTime::from_seconds(1),
    ));
}

#[case]
fn late_frames_are_dropped_only_on_request_and_audio_never() {
    each_rig(|mut rig, frame| {
        rig.push(at(frame, 0));
        report_lateness(&rig);
        rig.push(at(frame, 1));
        rig.set("qos", "true");
        assert!(rig.try_push(at(frame, 1)).unwrap().is_none());
        assert_eq!(rig.take(gst::MessageType::Qos).len(), 1);
        rig.push(at(frame, 9));
    });
    let mut rig = Rig::new("cudaadd qos=true", "cpu");
    rig.set_caps(&crate::add::audio_caps("F32LE", 1));
    rig.push(floats(&[0.0]));
    report_lateness(&rig);
    let mut late = floats(&[1.0]);
    late.make_mut().set_pts(gst::ClockTime::SECOND);
    assert_eq!(floats_of(&rig.push(late)), [1.0]);
}

#[case]
fn a_steady_stream_allocates_nothing_on_the_device() {
    process::alone_on_stand_in(|| {
        let frame = Frame::noise(&video_info("NV12", 100, 80), 5);
        for element in [
            "cudaadd value=1",
            "cudafftfilter",
            "cudafftfilter mode=highpass cutoff=0.02",
            "cudafftfilter mode=autonotch",
            "cudafftfilter mode=destripe",
        ] {
            let mut rig = Rig::new(element, "cuda");
            rig.process(&frame);
            let counts = || {
                [
                    "cuMemAlloc_v2",
                    "cuMemHostRegister_v2",
                    "cuModuleLoadDataEx",
                    "cuModuleGetFunction",
                ]
                .map(driver::count)
            };
            let before = counts();
            (0..3).for_each(|_| drop(rig.process(&frame)));
            assert_eq!(counts(), before, "{element}");
        }
        driver::assert_nothing_is_allocated();
    });
}

#[case]
fn the_log_tells_what_was_decided_and_how_long_each_buffer_took() {
    let frame = Frame::noise(&video_info("NV12", 100, 80), 5);
    let log = log::of(|| drop(Rig::new("cudafftfilter", "cuda").process(&frame)));
    let route = match driver::is_board("thor") {
        true => "INFO Input is in system memory, used where it lies",
        false => "INFO Input is in pageable memory",
    };
    let decisions = [
        "INFO Running on device 0",
        "INFO Input is video/x-raw, format=(string)NV12",
        "INFO Output comes from our own pool",
        route,
        "INFO Filtering 100x80 directly, with 13 taps; 50x40",
        "LOG Buffer 0",
    ];
    assert_mentions(&log, &decisions);
    let log = log::of(|| drop(Rig::new("cudafftfilter shape=butterworth", "cuda").process(&frame)));
    assert_mentions(&log, &["INFO Filtering 100x80 in ", " tiles of "]);
}
