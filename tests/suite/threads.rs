//! Whichever thread calls, the right context is current, and the thread's own is left alone.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::support::reference::Filter;
use crate::support::*;

fn on_new_thread<R: Send>(step: impl FnOnce() -> R + Send) -> R {
    let checked = || {
        let result = step();
        assert_eq!(driver::current_context(), 0);
        result
    };
    thread::scope(|scope| scope.spawn(checked).join().unwrap())
}

#[case]
fn made_started_streamed_and_dropped_on_four_threads() {
    let frame = Frame::noise(&video_info("NV12", 100, 60), 1);
    for (element, expected) in [
        ("cudafftfilter", Filter::default().apply(&frame)),
        ("cudadenoise sigma=0.01", frame.clone()),
        ("cudaadd value=3", reference::add(&frame, 3.0, &[], None)),
    ] {
        let mut rig = on_new_thread(|| Rig::stopped(element, "cuda"));
        on_new_thread(|| rig.start().unwrap());
        for _ in 0..2 {
            on_new_thread(|| rig.process(&frame)).assert_near(&expected, 1.0, element);
        }
        on_new_thread(|| drop(rig));
    }
}

#[case]
fn sixty_four_pipelines_give_the_bytes_of_one() {
    let (size, frames) = if driver::is_large_machine() {
        ("width=1920,height=1080", 6)
    } else {
        ("width=96,height=64", 3)
    };
    for backend in BACKENDS {
        let run = |variant: usize| -> Vec<Vec<u8>> {
            let source = format!(
                "videotestsrc pattern=zone-plate kx2=20 ky2=20 kt=9 num-buffers={frames} ! video/x-raw,format=NV12,{size}"
            );
            let filter = ["", "mode=highpass cutoff=0.03"][variant];
            let samples = collect(&format!(
                "{source} ! cudafftfilter backend={backend} {filter} ! queue ! cudaadd backend={backend} value={variant}"
            ));
            samples.iter().map(|sample| bytes_of(sample.buffer().unwrap())).collect()
        };
        let alone = [run(0), run(1)];
        assert!(alone[0].len() == frames && alone[0] != alone[1]);
        thread::scope(|scope| {
            for index in 0..64 {
                let (run, alone) = (&run, &alone);
                scope.spawn(move || {
                    assert!(run(index % 2) == alone[index % 2], "pipeline {index} on {backend}")
                });
            }
        });
    }
}

/// Runs `meddle` over and over on another thread while `work` lasts.
pub fn while_meddling(mut meddle: impl FnMut(usize) + Send, work: impl FnOnce()) {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope
            .spawn(|| (0..).take_while(|_| !is_over.load(Ordering::Relaxed)).for_each(&mut meddle));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

#[case]
fn no_frame_is_made_from_half_of_one_g_object_set() {
    let frame = Frame::noise(&video_info("GRAY8", 48, 40), 2);
    let bands = [(0.05, 0.1), (0.2, 0.4)];
    for backend in BACKENDS {
        let mut rig = Rig::new("cudafftfilter mode=bandpass", backend);
        let element = rig.element.clone();
        let set = |turn: usize| {
            element.set_properties(&[
                ("cutoff", &bands[turn % 2].0),
                ("cutoff-high", &bands[turn % 2].1),
            ])
        };
        let whole = [0, 1].map(|turn| {
            set(turn);
            rig.process(&frame)
        });
        let set_another = |turn: usize| element.set_property("qos", turn.is_multiple_of(2));
        let mut seen = [0; 2];
        let watch = || {
            while seen[0].min(seen[1]) < 50 {
                let output = rig.process(&frame);
                seen[whole
                    .iter()
                    .position(|frame| *frame == output)
                    .expect("a frame from mixed settings")] += 1;
            }
        };
        while_meddling(set, || while_meddling(set_another, watch));
        assert_eq!(rig.warnings(), [""; 0]);
    }
}

#[case]
fn states_and_properties_change_during_streaming() {
    for backend in BACKENDS {
        let pipeline = pipeline(&format!(
            "videotestsrc ! video/x-raw,format=I420,width=64,height=48 ! cudafftfilter name=filter backend={backend} ! queue ! cudaadd name=add backend={backend} ! fakesink"
        ));
        let (filter, add) = (pipeline.by_name("filter").unwrap(), pipeline.by_name("add").unwrap());
        let meddle = |turn: usize| {
            filter.set_property("cutoff", 0.05 + (turn % 7) as f64 / 50.0);
            filter.set_property_from_str("mode", ["lowpass", "highpass", "convolve"][turn % 3]);
            add.set_property("value", (turn % 100) as f64);
            add.property_value("active-backend");
        };
        let (bus, mut errors) = (pipeline.bus().unwrap(), Vec::new());
        let is_ours = |error: &gst::Message| {
            [&filter, &add].iter().any(|element| error.src() == Some(element.upcast_ref()))
        };
        while_meddling(meddle, || {
            let mut random = fastrand::Rng::with_seed(3);
            for _ in 0..150 {
                let state = [
                    gst::State::Null,
                    gst::State::Ready,
                    gst::State::Paused,
                    gst::State::Playing,
                    gst::State::Playing,
                ][random.usize(..5)];
                let cuts_start_short =
                    state == gst::State::Ready && pipeline.current_state() < gst::State::Paused;
                pipeline.set_state(state).unwrap();
                thread::sleep(std::time::Duration::from_micros(random.u64(..4000)));
                // When a stream is stopped as it starts, its first events can meet a pad that has
                // just been shut. Its source then reports an error, whatever the elements are.
                let posted = bus.iter_filtered(&[gst::MessageType::Error]);
                errors.extend(posted.filter(|error| !cuts_start_short || is_ours(error)));
            }
        });
        stop(&pipeline);
        assert!(errors.is_empty(), "on {backend}: {errors:?}");
    }
}

#[case]
fn a_bus_handler_may_call_back_into_the_element() {
    let mut rig = Rig::stopped("cudafftfilter mode=bandpass", "cuda");
    let element = rig.element.downgrade();
    rig.element.bus().unwrap().set_sync_handler(move |_, message| {
        if message.type_() == gst::MessageType::Warning {
            element.upgrade().unwrap().set_property("cutoff", 0.2);
        }
        gst::BusSyncReply::Pass
    });
    rig.start().unwrap();
    let frame = Frame::noise(&video_info("GRAY8", 20, 20), 4);
    rig.process(&frame);
    rig.set("cutoff", "0.4");
    rig.process(&frame);
    assert_eq!(rig.element.property::<f64>("cutoff"), 0.2);
}
