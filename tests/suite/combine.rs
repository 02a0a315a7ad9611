//! What `cudacombine` computes. pairing.rs tests which buffers it combines.

use crate::cuda_memory::require_cuda_memory;
use crate::support::frames::Role;
use crate::support::process::{alone, in_forked_child};
use crate::support::*;

const OPERATIONS: [&str; 8] =
    ["add", "subtract", "difference", "multiply", "divide", "minimum", "maximum", "average"];

/// `unit` is what counts as 1.
fn fold(operation: &str, terms: &[f64], unit: f64) -> f64 {
    let step = |a: f64, b: f64| match operation {
        "subtract" => a - b,
        "difference" => (a - b).abs(),
        "multiply" => a * b / unit,
        "divide" => a * unit / b,
        "minimum" => a.min(b),
        "maximum" => a.max(b),
        _ => a + b,
    };
    terms.iter().copied().reduce(step).unwrap()
        / if operation == "average" { terms.len() as f64 } else { 1.0 }
}

/// One output for each operation, with the inputs weighted 1, 0.75 and 2.
fn each_operation(backend: &str, frames: &[Frame]) -> Vec<Frame> {
    let mux = Mux::new(&format!("cudacombine backend={backend} value=3"), frames.len());
    for (pad, weight) in mux.element.sink_pads().iter().zip([1.0, 0.75, 2.0]) {
        pad.set_property("weight", weight);
    }
    let output = |operation: &str| {
        mux.element.set_property_from_str("operation", operation);
        frames.iter().enumerate().for_each(|(pad, frame)| mux.push_frame(pad, frame, None));
        Frame::from_sample(&mux.pull())
    };
    OPERATIONS.map(output).into()
}

#[case]
fn every_operation_in_every_format() {
    for (index, format) in all_formats().iter().enumerate() {
        let info = video_info(format, 37, 5);
        let frames: Vec<_> =
            (0..2 + index as u64 % 2).map(|seed| Frame::noise(&info, seed)).collect();
        let [on_cpu, on_gpu] = BACKENDS.map(|backend| each_operation(backend, &frames));
        assert!(on_cpu == on_gpu, "the back ends differ in {format}");
        let first = &frames[0];
        let unit = if first.channels[0].black > 0.0 {
            first.channels[0].black / 16.0 * 219.0
        } else {
            first.maximum
        };
        for (operation, output) in OPERATIONS.into_iter().zip(on_cpu) {
            let mut expected = output.clone();
            for (index, channel) in expected.channels.iter_mut().enumerate() {
                let (role, black) = (channel.role, channel.black);
                for (at, level) in channel.levels.iter_mut().enumerate() {
                    let terms = frames
                        .iter()
                        .zip([1.0, 0.75, 2.0])
                        .map(|(frame, weight)| weight * (frame.channels[index].levels[at] - black));
                    let result = fold(operation, &terms.collect::<Vec<_>>(), unit);
                    let result = black + if result.is_nan() { 0.0 } else { result };
                    *level = match role {
                        Role::Alpha => first.channels[index].levels[at],
                        Role::Intensity => (result + 3.0).clamp(0.0, first.maximum),
                        Role::Chroma if OPERATIONS[3..7].contains(&operation) => *level,
                        Role::Chroma => result.clamp(0.0, first.maximum),
                    };
                }
            }
            output.assert_near(&expected, 0.52, &format!("{operation} in {format}"));
        }
    }
}

#[case]
fn chroma_follows_luma_in_products_and_extremes() {
    for (format, backend) in
        ["NV12", "I420", "UYVY", "AYUV", "P010_10LE"].into_iter().zip(BACKENDS.into_iter().cycle())
    {
        let info = video_info(format, 34, 6);
        let picture = Frame::noise(&info, 1);
        let black = |channel: usize| picture.channels[channel].black;
        let grey = |share: f64| {
            Frame::new(&info, |channel, _, _| {
                black(channel)
                    + if channel == 0 { (share * 219.0 * black(0) / 16.0).round() } else { 0.0 }
            })
        };
        let combined = |operation: &str, a: &Frame, b: &Frame| {
            let mux = Mux::new(&format!("cudacombine backend={backend} operation={operation}"), 2);
            mux.push_frame(0, a, 0);
            mux.push_frame(1, b, 0);
            Frame::from_sample(&mux.pull()).channels[..3].to_vec()
        };
        for (operation, a, b) in [
            ("multiply", &picture, &grey(1.0)),
            ("multiply", &grey(1.0), &picture),
            ("divide", &picture, &grey(1.0)),
        ] {
            assert_eq!(
                combined(operation, a, b),
                picture.channels[..3],
                "white is 1 to {operation} in {format}"
            );
        }
        let dimmed = combined("multiply", &picture, &grey(1.0 / 3.0));
        for (after, before) in dimmed[2].levels.iter().zip(&picture.channels[2].levels) {
            assert!((after - black(2) - (before - black(2)) / 3.0).abs() <= 0.5);
        }
        let (dark, mut lit) = (grey(0.0), picture.clone());
        lit.channels[0].levels.iter_mut().for_each(|level| *level = level.max(black(0) + 1.0));
        assert_eq!(combined("maximum", &dark, &lit), lit.channels[..3], "{format}");
        assert_eq!(combined("minimum", &lit, &dark), dark.channels[..3], "{format}");
    }
}

#[case]
fn frames_large_enough_to_go_in_bands() {
    let frames = [1, 2].map(|seed| Frame::noise(&video_info("P010_10LE", 1000, 730), seed));
    let [on_cpu, on_gpu] = BACKENDS.map(|backend| {
        let mux = Mux::new(&format!("cudacombine backend={backend} operation=multiply"), 2);
        (0..2).for_each(|pad| mux.push_frame(pad, &frames[pad], 0));
        mux.bytes().unwrap()
    });
    assert!(on_cpu == on_gpu);
}

fn arrays(settings: &str, inputs: [Vec<u8>; 2]) -> Vec<u8> {
    let [on_cpu, on_gpu] = BACKENDS.map(|backend| {
        let mux = Mux::new(&format!("cudacombine backend={backend} {settings}"), 2);
        (0..2).for_each(|pad| mux.push(pad, None, gst::Buffer::from_slice(inputs[pad].clone())));
        mux.bytes().unwrap()
    });
    assert!(on_cpu == on_gpu, "the back ends differ for {settings}");
    on_cpu
}

#[case]
fn integers_round_and_saturate() {
    let words = |values: [i16; 6]| values.map(i16::to_le_bytes).concat();
    let inputs = || [words([5, -5, 0, 7, 30000, -32768]), words([0, 0, 0, 2, 30000, -1])];
    assert_eq!(
        arrays("sample-format=s16 operation=divide", inputs()),
        words([32767, -32768, 0, 4, 1, 32767])
    );
    assert_eq!(
        arrays("sample-format=s16 operation=multiply", inputs()),
        words([0, 0, 0, 14, 32767, 32767])
    );
    let words = |values: [u32; 3]| values.map(u32::to_le_bytes).concat();
    let inputs = || [words([65537, u32::MAX, 1]), words([65535, u32::MAX, 2])];
    assert_eq!(
        arrays("sample-format=u32 operation=multiply", inputs()),
        words([u32::MAX, u32::MAX, 2])
    );
    assert_eq!(arrays("sample-format=u32 operation=subtract", inputs()), words([2, 0, 0]));
}

#[case]
fn floats_are_as_ieee_has_them() {
    let mut random = fastrand::Rng::with_seed(3);
    let [a, b] =
        [[-0.0, f32::NAN, 1.0, f32::INFINITY], [-0.0, 1.0, f32::NAN, f32::INFINITY]].map(|odd| {
            odd.into_iter()
                .chain((0..999).map(|_| f32::from_bits(random.u32(..))))
                .collect::<Vec<_>>()
        });
    for operation in OPERATIONS {
        let output = arrays(&format!("operation={operation}"), [float_bytes(&a), float_bytes(&b)]);
        for ((got, a), b) in floats_of(&gst::Buffer::from_slice(output)).into_iter().zip(&a).zip(&b)
        {
            let sum = a + b;
            let exact = if operation == "average" {
                sum / 2.0
            } else {
                fold(operation, &[f64::from(*a), f64::from(*b)], 1.0) as f32
            };
            assert!(
                if a.is_nan() || b.is_nan() || exact.is_nan() {
                    got.is_nan()
                } else {
                    got == exact
                },
                "{a} {operation} {b} gave {got}"
            );
        }
    }
}

#[case]
fn two_files_multiply_exactly_in_unlike_buffers_while_the_process_forks() {
    alone(|| {
        let count = if driver::is_large_machine() { 16 << 20 } else { 300_001 };
        let mut random = fastrand::Rng::with_seed(1);
        let [a, b] = [(); 2].map(|()| (0..count).map(|_| random.u32(..70_000)).collect::<Vec<_>>());
        let product: Vec<_> =
            a.iter().zip(&b).flat_map(|(a, b)| a.saturating_mul(*b).to_le_bytes()).collect();
        let [a, b] = [a, b].map(|values| {
            TempFile::with(&values.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())
        });
        let output = TempFile::named("product");
        for backend in BACKENDS {
            let playing = pipeline(&format!(
                "cudacombine name=c backend={backend} sample-format=u32 operation=multiply ! filesink location={output} \
                 filesrc location={a} blocksize=1000003 ! c. filesrc location={b} blocksize=65536 ! c."
            ));
            crate::threads::while_meddling(|_| in_forked_child(|| {}), || play(&playing).unwrap());
            assert!(std::fs::read(&output.0).unwrap() == product, "{backend}");
        }
    });
}

#[case]
fn unlike_inputs_get_an_error_that_shows_both() {
    let mux = Mux::new("cudacombine", 2);
    mux.push_frame(0, &Frame::noise(&video_info("NV12", 32, 16), 1), 0);
    mux.push_frame(1, &Frame::noise(&video_info("RGBA", 48, 16), 1), 0);
    assert_mentions(&mux.finish().unwrap_err(), &["sink_0", "NV12", "32", "sink_1", "RGBA", "48"]);

    for lengths in [[5000, 7001], [7001, 5000]] {
        let [a, b] = lengths.map(|length| TempFile::with(&float_bytes(&vec![1.0; length])));
        let description = format!(
            "cudacombine name=c ! fakesink filesrc location={a} ! c. filesrc location={b} ! c."
        );
        assert_mentions(
            &play(&pipeline(&description)).unwrap_err(),
            &[&format!("sink_0 has {}", lengths[0]), &format!("sink_1 has {}", lengths[1])],
        );
    }
}

#[case]
fn a_source_that_can_choose_matches_the_other() {
    for (first, second) in [
        ("! video/x-raw,format=GRAY8,width=40,height=30", ""),
        ("", "! video/x-raw,format=GRAY8,width=40,height=30"),
        ("", ""),
    ] {
        let source = "videotestsrc num-buffers=2 pattern=ball";
        let samples = collect(&format!(
            "{source} {first} ! c.sink_0 {source} {second} ! c.sink_1 cudacombine name=c operation=difference backend=cpu"
        ));
        assert_eq!(samples.len(), 2);
        let luma = Frame::from_sample(&samples[1]).channels.remove(0);
        assert!(luma.levels.iter().all(|level| *level == luma.black));
    }
}

#[case]
fn each_input_may_be_in_another_kind_of_memory() {
    require_cuda_memory();
    let source =
        "videotestsrc num-buffers=3 pattern=ball ! video/x-raw,format=NV12,width=70,height=40";
    nvrtc::require_nvrtc();
    let unchanged = crate::kernel_results::example("vignette");
    let upload = format!(
        "! cudakernel location={unchanged} parameters=p,strength=0 output-caps=video/x-raw(memory:CUDAMemory)"
    );
    let frames = |first: &str, second: &str| -> Vec<Frame> {
        let samples = collect(&format!(
            "{source} {first} ! c.sink_0 {source} ! cudaadd value=9 {second} ! c.sink_1 cudacombine name=c backend=cuda operation=average"
        ));
        samples.iter().map(Frame::from_sample).collect()
    };
    let plain = frames("", "");
    assert!(
        plain.len() == 3
            && frames(&upload, "") == plain
            && frames("", &upload) == plain
            && frames(&upload, &upload) == plain
    );
}

#[case]
fn each_driver_call_fails_in_turn() {
    process::alone_on_stand_in(|| {
        let frame = Frame::noise(&video_info("NV12", 20, 12), 1);
        let run = |backend: &str| {
            let mux = Mux::new(&format!("cudacombine backend={backend} operation=average"), 2);
            (0..2).for_each(|pad| mux.push_frame(pad, &frame, 0));
            if mux.element.current_state() < gst::State::Paused {
                return Err(wait_for_end(&mux.pipeline).unwrap_err());
            }
            Ok(Frame::from_sample(&mux.finish()?[0]))
        };
        assert!(run("cuda").unwrap().channels == frame.channels);
        for backend in ["cuda", "auto"] {
            for calls in 0.. {
                crate::faults::fail_after(calls, 2);
                let (output, function) = (run(backend), crate::faults::failed_function());
                crate::faults::fail_after(-1, 0);
                driver::assert_nothing_is_allocated();
                match output {
                    Ok(output) => assert!(output.channels == frame.channels),
                    Err(error) => assert_mentions(&error, &[&function, "OUT_OF_MEMORY"]),
                }
                if function.is_empty() {
                    assert!(calls > 20);
                    break;
                }
            }
        }
    });
}
