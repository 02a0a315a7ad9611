//! What may befall each pad of an element with several inputs, which must never hold up the others.
//!
//! GStreamer's own mixers run the same pipelines wherever they can, to show that those are fair.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use gst::{ClockTime, SeekFlags, SeekType};

use crate::pairing::{SECOND_INPUT, SMALL, number_frames, times_and_numbers};
use crate::support::*;

const VIDEO: &str = "videotestsrc name=source num-buffers=300 ! video/x-raw,format=I420,width=16,height=8,framerate=30/1";
const AUDIO: &str = "audiotestsrc name=source num-buffers=300 samplesperbuffer=240 ! audio/x-raw,format=F32LE,rate=8000,channels=1";
/// So short that a pad which is not read soon stops the `tee`.
const QUEUE: &str = "queue max-size-buffers=4";

/// Each of our elements and GStreamer's `peer`, with the number of the pad to disturb and of the other.
fn mixers_and_pads(peer: Option<&str>) -> Vec<(String, usize, usize)> {
    let mut mixers = vec!["cudacombine backend=cpu".to_owned()];
    if can_include(nvrtc::is_installed(), "NVRTC") {
        mixers.push("cudakernelmux expression=v+v1".into());
    }
    // Older mixers take no gaps.
    let is_at_hand = |peer: &&str| has_elements(&[peer]) && gst::version().1 >= 22;
    mixers.extend(peer.filter(|peer| can_include(is_at_hand(peer), peer)).map(String::from));
    mixers.into_iter().flat_map(|mixer| [(mixer.clone(), 0, 1), (mixer, 1, 0)]).collect()
}

fn is_ours(mixer: &str) -> bool {
    mixer.starts_with("cuda")
}

fn pad_of(playing: &gst::Pipeline, element: &str, pad: &str) -> gst::Pad {
    playing.by_name(element).unwrap().static_pad(pad).unwrap()
}

/// Counts the buffers, and the gap events, that pass a pad.
fn count_at(pad: &gst::Pad) -> Arc<[AtomicUsize; 2]> {
    let counts = Arc::new([0, 0].map(AtomicUsize::new));
    let kept = counts.clone();
    pad.add_probe(gst::PadProbeType::DATA_DOWNSTREAM, move |_, probe| {
        let is_gap = probe.event().is_some_and(|event| event.type_() == gst::EventType::Gap);
        kept[0].fetch_add(probe.buffer().is_some().into(), Relaxed);
        kept[1].fetch_add(is_gap.into(), Relaxed);
        gst::PadProbeReturn::Ok
    });
    counts
}

/// Puts gaps in place of buffers 100 to 199, with one for every `length` of them.
fn make_gaps(pad: &gst::Pad, length: usize) {
    let count = AtomicUsize::new(0);
    pad.add_probe(gst::PadProbeType::BUFFER, move |pad, probe| {
        let (index, buffer) = (count.fetch_add(1, Relaxed), probe.buffer().unwrap());
        if !(100..200).contains(&index) {
            return gst::PadProbeReturn::Ok;
        }
        if index % length == 0 {
            let gap = gst::event::Gap::builder(buffer.pts().unwrap());
            pad.push_event(gap.duration(buffer.duration().unwrap() * length as u64).build());
        }
        gst::PadProbeReturn::Drop
    });
}

fn branches(source: &str, mixer: &str, filter: &str, pads: [usize; 2]) -> gst::Pipeline {
    pipeline(&format!(
        "{mixer} name=c ! appsink name=sink sync=false {source} ! tee name=t \
         t. ! {QUEUE} ! {filter} ! identity name=disturbed ! c.sink_{} t. ! {QUEUE} ! c.sink_{}",
        pads[0], pads[1]
    ))
}

#[case]
fn gaps_on_one_branch_of_a_tee_hold_nothing_up() {
    for (source, peer) in [(VIDEO, "compositor"), (AUDIO, "audiomixer")] {
        for (mixer, disturbed, other) in mixers_and_pads(Some(peer)) {
            // A long one stops GStreamer's.
            for length in [1, 100].into_iter().filter(|length| *length == 1 || is_ours(&mixer)) {
                let playing = branches(source, &mixer, "identity", [disturbed, other]);
                make_gaps(&pad_of(&playing, "disturbed", "src"), length);
                let counts = count_at(&pad_of(&playing, "c", "src"));
                collect_from(&playing);
                let expected = if disturbed == 0 { [200, 100 / length] } else { [300, 0] };
                let counts = counts.each_ref().map(|count| count.load(Relaxed));
                assert!(!is_ours(&mixer) || counts == expected, "{mixer} {disturbed} {counts:?}");
            }
        }
    }
}

#[case]
fn sounds_and_arrays_are_in_step_after_a_gap() {
    for source in [AUDIO, &format!("{AUDIO} ! cudafft backend=cpu shape=240 output=power")] {
        let buffers = |samples: Vec<gst::Sample>| -> Vec<_> {
            samples.iter().map(|sample| floats_of(sample.buffer().unwrap())).collect()
        };
        let whole = buffers(collect(source));
        for (pads, length) in [([0, 1], 1), ([0, 1], 100), ([1, 0], 1), ([1, 0], 100)] {
            let playing = branches(source, "cudacombine backend=cpu", "identity", pads);
            make_gaps(&pad_of(&playing, "disturbed", "src"), length);
            let expected = whole.iter().enumerate().flat_map(|(index, part)| {
                let inputs = if (100..200).contains(&index) { pads[0] } else { 2 };
                part.iter().filter(move |_| inputs > 0).map(move |value| inputs as f32 * value)
            });
            assert!(buffers(collect_from(&playing)).concat().into_iter().eq(expected), "{pads:?}");
        }
    }
}

#[case]
fn a_much_slower_branch_of_a_tee_holds_nothing_up() {
    for (mixer, slow, other) in mixers_and_pads(None) {
        let playing = branches(VIDEO, &mixer, "identity", [slow, other]);
        pad_of(&playing, "disturbed", "src").add_probe(gst::PadProbeType::BUFFER, |_, probe| {
            let buffer = probe.buffer_mut().unwrap().make_mut();
            buffer.set_duration(ClockTime::from_seconds(5));
            let is_kept = buffer.offset() % 150 == 0;
            if is_kept { gst::PadProbeReturn::Ok } else { gst::PadProbeReturn::Drop }
        });
        assert_eq!(collect_from(&playing).len(), [2, 300][slow], "{mixer}");
    }
}

#[case]
fn a_live_camera_that_dies_stops_no_other() {
    let video =
        "videotestsrc is-live=true ! video/x-raw,format=I420,width=16,height=8,framerate=50/1";
    let audio =
        "audiotestsrc is-live=true samplesperbuffer=160 ! audio/x-raw,format=F32LE,rate=8000";
    let case = |source: &str, mixer: &str, [dead, healthy]: [usize; 2], lasts: usize| {
        let playing = pipeline(&format!(
            "{mixer} name=c ! fakesink async=false {source} ! identity name=dying ! c.sink_{dead} \
             {source} ! tee name=t t. ! {QUEUE} ! c.sink_{healthy} t. ! {QUEUE} ! fakesink name=other"
        ));
        let count = AtomicUsize::new(0);
        pad_of(&playing, "dying", "src").add_probe(gst::PadProbeType::BUFFER, move |_, _| {
            let is_alive = !(lasts..70).contains(&count.fetch_add(1, Relaxed));
            if is_alive { gst::PadProbeReturn::Ok } else { gst::PadProbeReturn::Drop }
        });
        let [other, out, back] = [("other", "sink"), ("c", "src"), ("dying", "src")]
            .map(|(element, pad)| count_at(&pad_of(&playing, element, pad)));
        playing.set_state(gst::State::Playing).unwrap();
        let has_gone_on = || (other[0].load(Relaxed) > 40).then_some(());
        process::wait(process::PATIENCE, has_gone_on).expect("the other branch has frozen");
        let made = out[0].load(Relaxed);
        let is_back =
            || (back[0].load(Relaxed) > lasts && out[0].load(Relaxed) > made).then_some(());
        process::wait(process::PATIENCE, is_back).expect("the camera is not used again");
        playing.send_event(gst::event::Eos::new());
        wait_for_end(&playing).unwrap();
        stop(&playing);
    };
    std::thread::scope(|scope| {
        for (source, peer) in [(video, "compositor"), (audio, "audiomixer")] {
            for (mixer, dead, healthy) in mixers_and_pads(Some(peer)) {
                for lasts in [0, 5] {
                    let mixer = mixer.clone();
                    scope.spawn(move || case(source, &mixer, [dead, healthy], lasts));
                }
            }
        }
    });
}

#[case]
fn a_live_leader_that_falls_ever_further_behind_is_waited_for() {
    let samples = collect(&format!(
        "videotestsrc is-live=true num-buffers=50 pattern=snow ! {SMALL},framerate=100/1 ! tee name=t \
         t. ! queue ! identity sleep-time=30000 ! c.sink_0 t. ! queue ! c.sink_1 \
         cudacombine name=c backend=cpu operation=difference"
    ));
    let outputs: Vec<_> = samples.iter().map(|sample| bytes_of(sample.buffer().unwrap())).collect();
    assert_eq!(outputs, [[0; 128]; 50]);
}

#[case]
fn a_leader_that_stays_dead_leaves_gaps_and_can_be_ended() {
    let playing = pipeline(&format!(
        "{SECOND_INPUT} name=c ! fakesink videotestsrc name=a is-live=true ! {SMALL} ! c.sink_0 \
         videotestsrc is-live=true ! c.sink_1"
    ));
    number_frames(&playing.by_name("a").unwrap(), |_, buffer| buffer.offset() < 3);
    let counts = count_at(&pad_of(&playing, "c", "src"));
    playing.set_state(gst::State::Playing).unwrap();
    process::wait(process::PATIENCE, || (counts[1].load(Relaxed) > 10).then_some(())).unwrap();
    playing.send_event(gst::event::Eos::new());
    wait_for_end(&playing).unwrap();
    stop(&playing);
    assert_eq!(counts[0].load(Relaxed), 3);
}

fn widths_when_downstream_asks_for_another(
    mixer: &str,
    mode: &str,
    source: &str,
) -> Result<Vec<u32>, String> {
    let playing = pipeline(&format!(
        "{mixer} name=c ! capsfilter name=size caps-change-mode={mode} caps=video/x-raw,format=I420,width=16,height=8 \
         ! fakesink {source} ! queue max-size-buffers=2 ! c.sink_0 {source} ! queue max-size-buffers=9 ! c.sink_1"
    ));
    let widths = Arc::new(std::sync::Mutex::new(Vec::new()));
    let kept = widths.clone();
    pad_of(&playing, "size", "src").add_probe(gst::PadProbeType::BUFFER, move |pad, _| {
        let (mut widths, caps) = (kept.lock().unwrap(), pad.current_caps().unwrap());
        widths.push(gst_video::VideoInfo::from_caps(&caps).unwrap().width());
        if widths.len() == 10 {
            let filter = pad.parent_element().unwrap();
            filter.set_property_from_str("caps", "video/x-raw,format=I420,width=32,height=16");
        }
        gst::PadProbeReturn::Ok
    });
    play(&playing).map(|()| widths.lock().unwrap().clone())
}

#[case]
fn downstream_may_ask_for_another_size() {
    for (mixer, ..) in mixers_and_pads(Some("compositor")).into_iter().step_by(2) {
        for (mode, most_lost) in [("immediate", 12), ("delayed", 0)] {
            let source = "videotestsrc num-buffers=60";
            let widths = widths_when_downstream_asks_for_another(&mixer, mode, source).unwrap();
            assert!(
                widths.is_sorted() && widths[9] == 16 && widths[20] == 32,
                "{mixer} {widths:?}"
            );
            assert!(widths.len() >= 60 - most_lost, "{mixer} {mode} {}", widths.len());
        }
    }
    let fixed = "videotestsrc num-buffers=60 ! video/x-raw,width=16,height=8";
    assert!(widths_when_downstream_asks_for_another("cudacombine", "immediate", fixed).is_err());
}

/// Paused on its first frame. The first input has ten frames, one every 100 ms.
fn paused_with(second: &str, files: &[&TempFile]) -> (gst::Pipeline, gst_app::AppSink) {
    let playing = pipeline(&format!(
        "{SECOND_INPUT} name=c ! appsink name=sink sync=false \
         filesrc location={} ! {PARSER} ! c.sink_0 filesrc location={} ! {second} ! c.sink_1",
        files[0], files[1]
    ));
    playing.set_state(gst::State::Paused).unwrap();
    playing.state(ClockTime::from_seconds(60)).0.unwrap();
    let sink = playing.by_name("sink").unwrap().downcast().unwrap();
    (playing, sink)
}

const PARSER: &str = "rawvideoparse format=gray8 width=16 height=8 framerate=10/1";

/// Frames that are numbered from 1.
fn clip(frames: u8) -> TempFile {
    TempFile::with(&(1..=frames).flat_map(|number| [number; 128]).collect::<Vec<_>>())
}

fn pull(sink: &gst_app::AppSink, count: usize) -> Vec<(u64, u8)> {
    let next = |_| sink.try_pull_sample(ClockTime::from_seconds(60)).expect("the pipeline hangs");
    times_and_numbers(&(0..count).map(next).collect::<Vec<_>>())
}

#[case]
fn a_segment_seek_ends_and_loops_in_step_whatever_the_inputs_lengths() {
    require(has_elements(&["rawvideoparse"]), "rawvideoparse");
    let mut cases = vec![(4, PARSER.to_owned()), (10, PARSER.into()), (25, PARSER.into())];
    if can_include(has_elements(&["imagefreeze"]), "imagefreeze") {
        cases.push((1, format!("{PARSER} ! imagefreeze")));
    }
    for (length, second) in cases {
        let files = [clip(10), clip(length)];
        let (playing, sink) = paused_with(&second, &files.each_ref());
        if length == 1 {
            // That input is endless, and the parser knows the first one's duration only at its end.
            playing.set_state(gst::State::Playing).unwrap();
            pull(&sink, 10);
            wait_for_end(&playing).unwrap();
        }
        for flush in [SeekFlags::FLUSH, SeekFlags::empty(), SeekFlags::empty()] {
            playing.seek_simple(flush | SeekFlags::SEGMENT, ClockTime::ZERO).unwrap();
            playing.set_state(gst::State::Playing).unwrap();
            let expected = (0..10).map(|index| (100 * u64::from(index), length.min(index + 1)));
            assert_eq!(pull(&sink, 10), expected.collect::<Vec<_>>(), "{length} {flush:?}");
            let (bus, done) = (playing.bus().unwrap(), [gst::MessageType::SegmentDone]);
            bus.timed_pop_filtered(ClockTime::from_seconds(60), &done).expect("it never ends");
        }
        drop(sink);
        stop(&playing);
    }
}

#[case]
fn a_still_holds_through_seeks() {
    require(has_elements(&["rawvideoparse"]), "rawvideoparse");
    let (clip, raw) = (clip(10), TempFile::with(&[77; 128]));
    let png = TempFile::picture("still.png", image::GrayImage::from_pixel(16, 8, [77].into()));
    let mut stills = vec![(&raw, "video/x-raw,format=GRAY8,width=16,height=8,framerate=0/1")];
    if can_include(has_elements(&["pngdec", "decodebin"]), "pngdec") {
        stills.extend([(&png, "pngdec"), (&png, "decodebin ! identity")]);
    }
    for (file, decoder) in stills {
        let (playing, sink) = paused_with(decoder, &[&clip, file]);
        let still = pad_of(&playing, "c", "sink_1");
        process::wait(process::PATIENCE, || still.sticky_event::<gst::event::Eos>(0)).unwrap();
        for start in [500, 0, 800] {
            let [from, to] = [start, start + 200].map(ClockTime::from_mseconds);
            let flags = SeekFlags::FLUSH | SeekFlags::ACCURATE;
            let seek = gst::event::Seek::new(1.0, flags, SeekType::Set, from, SeekType::Set, to);
            // As from two sinks.
            assert!(playing.send_event(seek.clone()) && playing.send_event(seek));
            playing.set_state(gst::State::Playing).unwrap();
            assert_eq!(pull(&sink, 2), [(start, 77), (start + 100, 77)], "{decoder}");
            while sink.try_pull_sample(ClockTime::from_seconds(60)).is_some() {}
            wait_for_end(&playing).unwrap();
        }
        drop((sink, still));
        stop(&playing);
    }
}

#[case]
fn a_seek_goes_through_another_mixer() {
    let (clip, second) = (clip(10), format!("{PARSER} ! cudacombine backend=cpu ! videoconvert"));
    require(has_elements(&["rawvideoparse", "compositor"]), "rawvideoparse and compositor");
    for second in [second, format!("{PARSER} ! videoconvert ! compositor ! videoconvert")] {
        let (playing, sink) = paused_with(&second, &[&clip, &clip]);
        playing.seek_simple(SeekFlags::FLUSH, ClockTime::from_mseconds(500)).unwrap();
        playing.set_state(gst::State::Playing).unwrap();
        let (time, number) = pull(&sink, 1)[0];
        assert!(time == 500 && number.abs_diff(6) <= 1, "{second}: {time} {number}");
        drop(sink);
        stop(&playing);
    }
}

#[case]
fn a_seek_that_an_input_cannot_follow_is_refused() {
    let playing = pipeline(&format!(
        "{SECOND_INPUT} name=c ! appsink name=sink sync=false videotestsrc num-buffers=3 ! {SMALL} ! c.sink_0 \
         appsrc name=b format=time caps={SMALL},framerate=30/1 ! c.sink_1"
    ));
    let source: gst_app::AppSrc = playing.by_name("b").unwrap().downcast().unwrap();
    playing.set_state(gst::State::Paused).unwrap();
    for number in 1..=3 {
        source.push_buffer(gst::Buffer::from_slice([number; 128])).unwrap();
    }
    source.end_of_stream().unwrap();
    playing.state(ClockTime::from_seconds(60)).0.unwrap();
    assert!(playing.seek_simple(SeekFlags::FLUSH, ClockTime::SECOND).is_err());
    drop(source);
    assert_eq!(times_and_numbers(&collect_from(&playing)), [(0, 1), (33, 2), (66, 3)]);
}
