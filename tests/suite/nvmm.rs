//! `memory:NVMM` on a stand-in for a Jetson's libraries. nvmm_nvidia.rs has NVIDIA's own.

use std::sync::atomic::Ordering::SeqCst;

use crate::notches::{coffee, striped, with_headroom};
use crate::support::driver::count;
use crate::support::jetson::nvbuffer;
use crate::support::rig::process;
use crate::support::surfaces::{self, Pool, frames_in, header, params};
use crate::support::*;

pub const ELEMENTS: [&str; 3] =
    ["cudafftfilter", "cudafftfilter mode=highpass cutoff=0.02", "cudaadd value=3"];
const STAND_IN: &[(&str, &str)] = &[("STAND_IN_DEVICES", "1")];
const JETSON: u32 = 4;

pub fn rig_for(element: &str, info: &gst_video::VideoInfo) -> Rig {
    let mut rig = Rig::new(element, "cuda");
    rig.set_caps(&surfaces::caps(info));
    rig
}

/// Two pictures in a batch with room for three.
pub fn check_batch(element: &str, info: &gst_video::VideoInfo, pool: &Pool) {
    let frames = [1, 2].map(|seed| Frame::noise(info, seed));
    let input = pool.holding(&[&frames[0], &frames[1]]);
    let output = rig_for(element, info).push(input.clone());
    let expected = frames.each_ref().map(|frame| process(element, "cuda", frame));
    assert!(frames_in(info, &output) == expected, "{element} in {}", info.name());
    assert!(frames_in(info, &input) == frames, "the input was written");
}

#[case]
fn every_format_layout_and_struct_size() {
    jetson::alone(&[], || {
        for (bytes, memory_type, is_block_linear) in
            [(64, JETSON, true), (72, JETSON, false), (64, 2, false), (72, 3, false)]
        {
            jetson::HEADER_BYTES.store(bytes, SeqCst);
            for (format, element) in surfaces::FORMATS.iter().zip(ELEMENTS.iter().cycle()) {
                let info = video_info(format, 130, 74);
                check_batch(element, &info, &Pool::new(&info, memory_type, 3, is_block_linear));
            }
        }
    });
}

#[case]
fn nothing_crosses_to_the_host_and_only_inputs_are_registered_afresh() {
    jetson::alone(STAND_IN, || {
        let frame = Frame::noise(&video_info("NV12", 1920, 1080), 1);
        let input = Pool::new(&frame.info, JETSON, 1, true).holding(&[&frame]);
        let [mut first, mut second] =
            ["cudaadd value=1"; 2].map(|element| rig_for(element, &frame.info));
        drop(second.push(first.push(input.clone())));
        let tally = || {
            (
                ["bytes uploaded", "bytes downloaded", "cuMemAlloc_v2"].map(count),
                jetson::REGISTRATIONS_MADE.load(SeqCst),
            )
        };
        let before = tally();
        (0..3).for_each(|_| drop(second.push(first.push(input.clone()))));
        assert_eq!((tally(), jetson::in_use()), ((before.0, before.1 + 3), (0, 2)));
    });
}

#[case]
fn an_output_keeps_its_inputs_range_and_matrix() {
    jetson::alone(STAND_IN, || {
        let frame = Frame::noise(&video_info("NV12", 64, 32), 1);
        let (pool, mut rig) =
            (Pool::new(&frame.info, JETSON, 1, false), rig_for("cudaadd", &frame.info));
        for number in [7_u32, 34, 6] {
            let input = pool.holding(&[&frame]);
            surfaces::params(&input, 0).set(surfaces::COLOR_FORMAT, number);
            assert_eq!(
                surfaces::params(&rig.push(input), 0).get::<u32>(surfaces::COLOR_FORMAT),
                number
            );
        }
    });
}

#[case]
fn an_output_that_a_sink_has_shown_stays_registered() {
    jetson::alone(STAND_IN, || {
        let frame = Frame::noise(&video_info("NV12", 64, 32), 1);
        let input = Pool::new(&frame.info, JETSON, 1, false).holding(&[&frame]);
        let mut rig = rig_for("cudaadd", &frame.info);
        jetson::show(&rig.push(input.clone()));
        let before = jetson::REGISTRATIONS_MADE.load(SeqCst);
        assert!(frames_in(&frame.info, &rig.push(input.clone())) == [frame]);
        assert_eq!(jetson::REGISTRATIONS_MADE.load(SeqCst), before + 1);
    });
}

#[case]
fn branches_of_a_tee_leave_a_sinks_image_alone() {
    jetson::alone(&[], || {
        let frame = Frame::noise(&video_info("NV12", 64, 48), 1);
        let input = Pool::new(&frame.info, JETSON, 1, true).holding(&[&frame]);
        let branch = |value: f64| {
            let mut rig = rig_for(&format!("cudaadd value={value}"), &frame.info);
            for _ in 0..50 {
                frames_in(&frame.info, &rig.push(input.clone()))[0]
                    .assert_same(&reference::add(&frame, value, &[], None), "a branch");
            }
        };
        std::thread::scope(|scope| {
            let branches = [1.0, 2.0, 3.0].map(|value| scope.spawn(move || branch(value)));
            while !branches.iter().all(|branch| branch.is_finished()) {
                jetson::show(&input);
            }
        });
        // As if the sink were half way through destroying its own.
        params(&input, 0).set(surfaces::EGL_IMAGE, usize::MAX);
        branch(4.0);
        assert_eq!(
            (params(&input, 0).get(surfaces::EGL_IMAGE), jetson::in_use()),
            (usize::MAX, (0, 0))
        );
    });
}

#[case]
fn memory_type_0_is_the_platforms_own() {
    for board in ["large", "orin"] {
        jetson::alone_as(board, &[("STAND_IN_BOARD", board)], || {
            let info = video_info("NV12", 64, 48);
            check_batch("cudaadd value=3", &info, &Pool::new(&info, 0, 3, false));
            assert_eq!(jetson::REGISTRATIONS_MADE.load(SeqCst) > 0, board == "orin");
        });
    }
}

#[case]
fn jetpack_4s_buffers_in_every_format() {
    jetson::alone(&[], || {
        for ((format, numbers), element) in nvbuffer::COLORS.iter().zip(ELEMENTS.iter().cycle()) {
            let frame = Frame::noise(&video_info(format, 130, 74), 1);
            let input = Pool::of_at_most(&frame.info, 1, true).holding(&[&frame]);
            let once = rig_for(element, &frame.info).push(input.clone());
            let twice = rig_for(element, &frame.info).push(once.clone());
            let expected = process(element, "cuda", &process(element, "cuda", &frame));
            assert!(frames_in(&frame.info, &twice) == [expected], "{element} in {format}");
            assert!(frames_in(&frame.info, &input) == [frame], "the input was written");
            assert_eq!(nvbuffer::look_into(&twice).1, numbers[0], "the colorimetry was lost");
        }
    });
}

/// As videorate and many others make, to change a buffer's times.
#[case]
fn a_shallow_copy_of_a_jetpack_4_output_keeps_its_picture() {
    jetson::alone(STAND_IN, || {
        let frames = [1, 2].map(|seed| Frame::noise(&video_info("NV12", 64, 48), seed));
        let info = &frames[0].info;
        let (pool, mut rig) = (Pool::of_at_most(info, 1, true), rig_for("cudaadd", info));
        let copies = frames.each_ref().map(|frame| rig.push(pool.holding(&[frame])).copy());
        assert!(copies.map(|copy| frames_in(info, &copy).remove(0)) == frames);
    });
}

#[case]
fn what_one_camera_has_shown_does_not_reach_another() {
    jetson::alone(&[], || {
        let clean = with_headroom(&coffee("GRAY8"));
        let faulty = striped(&clean, &[[0.11, 0.07, 20.0]], 0.0);
        let (pool, mut rig) = (
            Pool::new(&clean.info, JETSON, 2, false),
            rig_for("cudafftfilter mode=autonotch", &clean.info),
        );
        let mut push = |pictures: &[(u32, i32, &Frame)]| {
            let mut input =
                pool.holding(&pictures.iter().map(|picture| picture.2).collect::<Vec<_>>());
            jetson::add_batch_meta(
                &mut input,
                &pictures.iter().map(|picture| (picture.0, picture.1)).collect::<Vec<_>>(),
            );
            let output = rig.push(input);
            assert!(output.iter_meta::<gst::Meta>().any(|meta| meta.api().name() == "NvDsMetaAPI"));
            frames_in(&clean.info, &output)
        };
        assert!(push(&[(7, 0, &faulty), (3, 0, &clean)])[1] == clean);
        // A notch outlasts its stripes, on the camera that had them and wherever that is in the batch.
        let outputs = push(&[(3, 1, &clean), (7, 1, &clean)]);
        assert!(outputs[0] == clean && outputs[1] != clean);
        assert!(push(&[(7, 0, &clean)])[0] == clean, "another camera has taken the pad");
        assert!(push(&[]).is_empty());
        let messages = rig.take(gst::MessageType::Element);
        assert_eq!(messages[0].structure().unwrap().get::<u32>("pad-index"), Ok(7));
    });
}

#[case]
fn size_and_batch_may_change() {
    jetson::alone(&[], || {
        let mut rig = Rig::new("cudaadd value=5", "cuda");
        for (width, batch_size) in [(64, 1), (200, 1), (200, 4), (64, 2)] {
            let frame = Frame::noise(&video_info("I420", width, 40), 1);
            rig.set_caps(&surfaces::caps(&frame.info));
            let output = rig.push(
                Pool::new(&frame.info, JETSON, batch_size, false)
                    .holding(&vec![&frame; batch_size as usize]),
            );
            assert!(
                frames_in(&frame.info, &output)
                    == vec![reference::add(&frame, 5.0, &[], None); batch_size as usize]
            );
        }
    });
}

#[case]
fn a_surface_that_cannot_be_right_is_refused() {
    jetson::alone(STAND_IN, || {
        let frame = Frame::noise(&video_info("NV12", 64, 48), 1);
        let refused = |buffer: gst::Buffer, words: &[&str]| {
            assert_mentions(&rig_for("cudaadd", &frame.info).try_push(buffer).unwrap_err(), words)
        };
        refused(
            gst::Buffer::from_slice([0xff; 1008]),
            &["is no NvBuffer", "nvvidconv ! video/x-raw"],
        );
        refused(frame.to_buffer(), &["4608 bytes", "no known NvBufSurface"]);
        refused(gst::Buffer::from_slice(vec![0xff; 64]), &["is no NvBufSurface"]);
        let faults = [
            (true, surfaces::FILLED, 3, "3 of 2 surfaces"),
            (true, surfaces::MEMORY_TYPE, 6, "memory type 6"),
            (true, 0, 1, "no CUDA device 1"),
            (false, surfaces::COLOR_FORMAT, 19, "has RGBA, but its caps say NV12"),
            (false, surfaces::COLOR_FORMAT, 999, "unknown colour format 999"),
            (false, 4, 24, "is 64x24, but its caps say 64x48"),
            (false, surfaces::PITCHES + 4, 32, "not have the planes"),
            (false, surfaces::OFFSETS + 4, 1 << 20, "not have the planes"),
            (false, surfaces::PLANE_COUNT, 1, "not have the planes"),
            (false, surfaces::LAYOUT, 1, "not have the planes"),
        ];
        for (is_in_header, field, value, words) in faults {
            let buffer = Pool::new(&frame.info, 2, 2, false).holding(&[&frame, &frame]);
            if is_in_header { header(&buffer) } else { params(&buffer, 1) }
                .set::<u32>(field, value);
            refused(buffer, &[words]);
        }
        assert_eq!(count("cuLaunchKernel"), 0);
    });
}

#[case]
fn each_call_fails_in_turn() {
    jetson::alone(STAND_IN, || {
        let frame = Frame::noise(&video_info("NV12", 64, 48), 1);
        let pools =
            [Pool::new(&frame.info, JETSON, 2, true), Pool::of_at_most(&frame.info, 1, true)];
        for (pool, count) in pools.iter().zip([2, 1]) {
            let (input, mut egl_errors) = (pool.holding(&vec![&frame; count]), 0);
            for calls in 0.. {
                let mut rig = rig_for("cudaadd", &frame.info);
                jetson::CALLS_UNTIL_FAILURE.store(calls, SeqCst);
                match rig.try_push(input.clone()) {
                    Ok(output) => assert!(
                        frames_in(&frame.info, &output.unwrap()) == vec![frame.clone(); count]
                    ),
                    Err(error) if error.contains("EGL") => {
                        egl_errors += usize::from(error.contains("DISPLAY"))
                    }
                    Err(error) if error.contains("NvBuffer") => {
                        assert_mentions(&error, &["nvvidconv"])
                    }
                    Err(error) => assert_mentions(&error, &["No memory for an output"]),
                }
                drop(rig);
                assert_eq!(jetson::in_use(), (0, 0), "call {calls}");
                if jetson::CALLS_UNTIL_FAILURE.swap(-1, SeqCst) >= 0 {
                    break;
                }
            }
            // Three calls for each input and each output.
            assert_eq!(egl_errors, 6 * count);
        }
    });
}

fn offers(rig: &Rig, filter: &str) -> [bool; 2] {
    let caps = rig.source.peer_query_caps(Some(&filter.parse().unwrap()));
    [surfaces::FEATURE, "memory:SystemMemory"]
        .map(|wanted| caps.iter_with_features().any(|(_, features)| features.contains(wanted)))
}

const EITHER: &str = "video/x-raw(memory:NVMM); video/x-raw";

#[case]
fn it_is_offered_only_on_the_gpu() {
    jetson::alone(&[("STAND_IN_BOARD", "large")], || {
        assert_eq!(offers(&Rig::new("cudaadd", "cuda"), EITHER), [true, true]);
        assert_eq!(offers(&Rig::new("cudaadd", "cpu"), EITHER), [false, true]);
    });
}

#[case]
fn on_jetpack_4_it_is_offered_only_to_a_source_that_has_nothing_else() {
    jetson::alone(&[("STAND_IN_BOARD", "nano")], || {
        let rig = Rig::new("cudafftfilter", "cuda");
        assert_eq!(offers(&rig, EITHER), [false, true]);
        assert_eq!(offers(&rig, "video/x-raw(memory:NVMM)"), [true, false]);
        gst::parse::launch("fakesrc ! video/x-raw(memory:NVMM) ! cudafftfilter ! fakesink")
            .unwrap();
    });
}
