//! The habits of a Jetson's converter and decoder, on stand-ins that have been taught them.

use crate::kernel_results::example;
use crate::support::jetson::converter;
use crate::support::surfaces::{self, Pool, frames_in};
use crate::support::*;

const NVMM: &str = "video/x-raw(memory:NVMM)";
const SOURCE: &str =
    "videotestsrc num-buffers=7 pattern=ball ! video/x-raw,format=NV12,width=64,height=48";

fn on_each_jetpack(body: impl Fn()) {
    for board in ["nano", "orin"] {
        jetson::alone_as(board, &[("STAND_IN_BOARD", board)], || {
            converter::register();
            body();
        });
    }
}

/// Each element that takes video, with the number of its inputs.
fn elements() -> Vec<(String, usize)> {
    let mut all = Vec::from(
        [
            ("cudaadd value=3", 1),
            ("cudafftfilter", 1),
            ("cudadenoise sigma=3 quality=fast", 1),
            ("cudacombine", 2),
        ]
        .map(|(element, inputs)| (element.into(), inputs)),
    );
    if can_include(nvrtc::knows_this_gpu(), "an NVRTC for this GPU") {
        let kernel = format!(
            "location={} arguments=in-frame,previous-frame,out-frame",
            example("difference")
        );
        all.extend([(format!("cudakernel {kernel}"), 1), (format!("cudakernelmux {kernel}"), 2)]);
    }
    all
}

fn frames_through(before: &str, (element, inputs): &(String, usize), after: &str) -> Vec<Frame> {
    let sources = format!("{SOURCE} {before} ! ours. ").repeat(*inputs);
    let description = format!("{sources} {element} name=ours backend=cuda {after}");
    collect(&description).iter().map(Frame::from_sample).collect()
}

fn check_every_element(ways: &[(&str, &str)]) {
    for element in elements() {
        let expected = frames_through("", &element, "");
        for (before, after) in ways {
            assert!(
                frames_through(before, &element, after) == expected,
                "{before} {element:?} {after}"
            );
        }
    }
}

#[case]
fn every_element_between_each_kind_of_memory() {
    on_each_jetpack(|| {
        let (up, down) = (format!("! nvvidconv ! {NVMM}"), "! nvvidconv ! video/x-raw");
        let encoder = format!("{up} {down}");
        // Left to choose, they settle on system memory on JetPack 4, and on NVMM later.
        let unspecified = format!("{up} ! nvvidconv");
        check_every_element(&[
            ("", &encoder),
            (&up, down),
            (&up, &encoder),
            (&encoder, &encoder),
            (&unspecified, &encoder),
        ]);
    });
}

#[case]
fn every_element_between_cudaupload_and_cudadownload() {
    crate::cuda_memory::require_cuda_memory();
    require(has_elements(&["cudaupload"]), "nvcodec");
    check_every_element(&[("! cudaupload", "! cudadownload ! video/x-raw")]);
}

#[case]
fn looking_further_ahead_than_a_fixed_pool_does_not_hang() {
    on_each_jetpack(|| {
        let frames = noise(5);
        let info = &frames[0].info;
        let [starved, supplied] = [2, 4].map(|buffers| {
            let pool = Pool::of_at_most(info, buffers, driver::is_nano());
            let mut rig =
                crate::nvmm::rig_for("cudadenoise sigma=30 quality=fast lookahead=2", info);
            let push = |frame| {
                assert!(pool.free_buffers() > 0, "the source would wait for ever");
                rig.try_push_all(pool.holding(&[frame])).unwrap()
            };
            frames.iter().flat_map(push).map(|output| frames_in(info, &output)).collect::<Vec<_>>()
        });
        assert!(starved.len() == 3 && starved == supplied);
    });
}

/// What a decoder sends before new caps, and what others do.
fn reclaim(pad: &gst::Pad, round: usize) {
    match round % 2 {
        0 => pad.peer_query(&mut gst::query::Allocation::new(pad.current_caps().as_ref(), false)),
        _ => pad.peer_query(&mut gst::query::Drain::new()),
    };
}

fn noise(count: u64) -> Vec<Frame> {
    (0..count).map(|seed| Frame::noise(&video_info("NV12", 64, 48), seed)).collect()
}

#[case]
fn a_decoder_gets_all_its_buffers_back_and_no_output_changes() {
    on_each_jetpack(|| {
        let (frames, mut elements) = (noise(4), elements());
        let info = &frames[0].info;
        elements.retain(|(element, _)| element.starts_with("cudakernel "));
        elements.push(("cudadenoise sigma=30 quality=fast lookahead=2".into(), 1));
        for (element, _) in elements {
            let [asked, left_alone] = [true, false].map(|asks| {
                let pool = Pool::of_at_most(info, 5, driver::is_nano());
                let mut rig = crate::nvmm::rig_for(&element, info);
                let mut outputs = Vec::new();
                for frame in &frames {
                    outputs.extend(rig.try_push_all(pool.holding(&[frame])).unwrap());
                    if asks {
                        reclaim(&rig.source, 0);
                        assert_eq!(pool.free_buffers(), 5, "{element}");
                    }
                }
                reclaim(&rig.source, 1);
                assert_eq!(pool.free_buffers(), 5, "{element}");
                outputs
                    .iter()
                    .chain(&rig.outputs())
                    .map(|output| frames_in(info, output))
                    .collect::<Vec<_>>()
            });
            assert!(asked.len() == 4 && asked == left_alone, "{element}");
        }
    });
}

#[case]
fn a_frame_that_an_aggregator_repeats_goes_back_too() {
    on_each_jetpack(|| {
        let frames = noise(2);
        let (info, caps) = (&frames[0].info, surfaces::caps(&frames[0].info));
        let mean = Frame::new(info, |c, x, y| {
            ((frames[0].at(c, x, y) + frames[1].at(c, x, y)) / 2.0).round_ties_even()
        });
        for round in 0..2 {
            let pools = [0, 1].map(|_| Pool::of_at_most(info, 3, driver::is_nano()));
            let mux = Mux::new("cudacombine backend=cuda operation=average", 2);
            let push = |pad: usize, milliseconds: u64| {
                let mut buffer = pools[pad].holding(&[&frames[pad]]);
                buffer.make_mut().set_pts(gst::ClockTime::from_mseconds(milliseconds));
                mux.push(pad, Some(&caps), buffer);
            };
            let pull = || frames_in(info, mux.pull().buffer().unwrap()).remove(0);
            [0, 1].into_iter().for_each(|pad| push(pad, 0));
            pull().assert_near(&mean, 1.0, "before");
            // GStreamer 1.14's appsink answers no DRAIN while it holds a preroll.
            drop(mux.sink.try_pull_preroll(gst::ClockTime::ZERO));
            push(0, 33);
            reclaim(&mux.sources[1].static_pad("src").unwrap(), round);
            process::wait(process::PATIENCE / 8, || (pools[1].free_buffers() == 3).then_some(()))
                .expect("a buffer is held");
            push(1, 5000);
            pull().assert_near(&mean, 1.0, "after");
        }
    });
}
