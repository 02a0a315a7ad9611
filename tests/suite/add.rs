//! `cudaadd`.

use crate::support::frames::with_field;
use crate::support::rig::process;
use crate::support::*;

/// Float32 may put a sum this far across a tie.
const ROUNDED: f64 = 0.51;

pub fn audio_caps(format: &str, channels: usize) -> gst::Caps {
    init();
    format!("audio/x-raw,format={format},layout=interleaved,rate=1000,channels={channels}")
        .parse()
        .unwrap()
}

#[case]
fn every_format_with_constants_and_an_operand() {
    for (seed, format) in (0..).zip(FORMATS) {
        for (width, height, padding) in [(1, 1, 0), (64, 32, 0), (83, 37, 5), (7, 300, 16)] {
            let info = video_info(format, width, height);
            let (input, operand) = (Frame::noise(&info, seed), Frame::noise(&info, seed + 100));
            for weight in [None, Some(1.0), Some(-1.0), Some(0.37)] {
                let expected = reference::add(
                    &input,
                    10.3,
                    &[1.0, -20.0, 2.25],
                    weight.map(|weight| (&operand, weight)),
                );
                let [cpu, cuda] = BACKENDS.map(|backend| {
                    let mut rig =
                        Rig::new("cudaadd value=10.3 channel-values=\"<1,-20.0,2.25>\"", backend);
                    if let Some(weight) = weight {
                        rig.element.set_properties(&[
                            ("operand", &operand.to_padded_buffer(padding, true)),
                            ("weight", &weight),
                        ]);
                    }
                    rig.set_caps(&info.to_caps().unwrap());
                    rig.push(input.to_padded_buffer(padding, false))
                });
                Frame::from_buffer(&info, &cpu).assert_near(
                    &expected,
                    ROUNDED,
                    &format!("weight {weight:?}"),
                );
                assert!(
                    bytes_of(&cpu) == bytes_of(&cuda),
                    "{format} {width}x{height} differs between back ends"
                );
            }
        }
    }
}

#[case]
fn frames_large_enough_to_go_in_bands() {
    for (format, width) in [("NV12", 2001), ("RGB", 1024), ("RGB", 1001), ("I420_10LE", 1280)] {
        let info = video_info(format, width, 1083);
        let (input, operand) = (Frame::noise(&info, 1), Frame::noise(&info, 2));
        let file = TempFile::with(&bytes_of(&operand.to_buffer()));
        let expected = reference::add(&input, 0.0, &[3.0, 2.0, 1.0], Some((&operand, -1.0)));
        for backend in BACKENDS {
            let element =
                format!("cudaadd operand-location={file} weight=-1 channel-values=\"<3,2,1>\"");
            process(&element, backend, &input).assert_same(&expected, backend);
        }
    }
}

#[case]
fn floats_are_exactly_a_plus_b() {
    let special = [
        0.0,
        -0.0,
        1e-45,
        -1e-40,
        f32::MAX,
        f32::MIN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::NAN,
        1.0,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut pairs: Vec<_> = special.iter().flat_map(|a| special.map(|b| (*a, b))).collect();
    pairs.extend((0..700_001).map(|_| (f32::from_bits(random.u32(..)), random.f32() * 1e6)));
    let (a, b): (Vec<f32>, Vec<f32>) = pairs.into_iter().unzip();
    let [cpu, cuda] = BACKENDS.map(|backend| {
        let mut rig = Rig::new("cudaadd", backend);
        rig.element.set_property("operand", floats(&b));
        rig.push(floats(&a))
    });
    assert!(bytes_of(&cpu) == bytes_of(&cuda));
    for ((sum, a), b) in floats_of(&cpu).into_iter().zip(a).zip(b) {
        assert!(
            sum.to_bits() == (a + b).to_bits() || (sum.is_nan() && (a + b).is_nan()),
            "{a} + {b} gave {sum}"
        );
    }
}

#[case]
fn doubles_are_exactly_a_plus_b() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut numbers = |special: [f64; 3]| -> Vec<f64> {
        special.into_iter().chain((0..998).map(|_| random.f64() * 1e15)).collect()
    };
    let (a, b) =
        (numbers([f64::INFINITY, 5e-324, f64::NAN]), numbers([f64::NEG_INFINITY, 5e-324, 1.0]));
    let buffer = |values: &[f64]| {
        gst::Buffer::from_slice(
            values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>(),
        )
    };
    let one_nan = f64::from_bits(u64::MAX >> 1);
    let sums: Vec<_> = a
        .iter()
        .zip(&b)
        .map(|(a, b)| Some(a + b).filter(|sum| !sum.is_nan()).unwrap_or(one_nan))
        .collect();
    for backend in BACKENDS {
        let mut rig = Rig::new("cudaadd sample-format=f64", backend);
        rig.element.set_property("operand", buffer(&b));
        assert!(bytes_of(&rig.push(buffer(&a))) == bytes_of(&buffer(&sums)), "{backend}");
    }
}

#[case]
fn a_bad_operand_while_playing_keeps_the_last_good_one() {
    let mut rig = Rig::new("cudaadd", "cuda");
    rig.element.set_property("operand", floats(&[10.0]));
    rig.push(floats(&[0.0]));
    rig.element.set_property("operand", gst::Buffer::from_slice([0; 3]));
    for value in [1.0_f32, 2.0] {
        rig.element.set_property("value", f64::from(value));
        assert_eq!(floats_of(&rig.push(floats(&[0.0]))), [10.0 + value]);
    }
    let warnings = rig.warnings();
    assert_eq!(warnings.len(), 1);
    assert_mentions(&warnings[0], &["last good", "3 bytes"]);
}

#[case]
fn integers_round_and_saturate() {
    for (name, bytes, lowest, highest) in [
        ("u8", 1, 0, 255),
        ("u16", 2, 0, 65535),
        ("s16", 2, -32768, 32767),
        ("u32", 4, 0, u32::MAX.into()),
        ("s32", 4, i32::MIN.into(), i32::MAX.into()),
    ] {
        let mut random = fastrand::Rng::with_seed(2);
        let mut samples = |count: usize| -> Vec<i64> {
            [lowest, highest]
                .into_iter()
                .chain((2..count).map(|_| random.i64(lowest..=highest)))
                .collect()
        };
        let buffer = |samples: &[i64]| {
            gst::Buffer::from_slice(
                samples
                    .iter()
                    .flat_map(|sample| sample.to_le_bytes()[..bytes].to_vec())
                    .collect::<Vec<_>>(),
            )
        };
        for operand_length in [37, 5000] {
            let (input, operand) = (samples(4099), samples(operand_length));
            let sum = |(a, b): (&i64, &i64)| {
                ((*a as f64 + 1.25 - 0.75 * *b as f64).round_ties_even() as i64)
                    .clamp(lowest, highest)
            };
            let expected: Vec<_> = input.iter().zip(operand.iter().cycle()).map(sum).collect();
            for backend in BACKENDS {
                let mut rig = Rig::new(
                    &format!("cudaadd sample-format={name} value=1.25 weight=-0.75"),
                    backend,
                );
                rig.element.set_property("operand", buffer(&operand));
                rig.set_caps(&gst::Caps::new_empty_simple("application/octet-stream"));
                assert!(
                    bytes_of(&rig.push(buffer(&input))) == bytes_of(&buffer(&expected)),
                    "{name} on {backend}"
                );
            }
        }
    }
}

#[case]
fn audio_channels_and_an_operand_run_on_across_buffers() {
    for channels in [1, 2, 3, 4, 6, 64] {
        let constants: Vec<String> =
            (0..channels).map(|channel| (100 * channel).to_string()).collect();
        let operand: Vec<f32> = (0..1009).map(|i| i as f32 / 4.0).collect();
        for backend in BACKENDS {
            let mut rig = Rig::new(
                &format!("cudaadd value=0.5 channel-values=\"<{}>\"", constants.join(",")),
                backend,
            );
            rig.element.set_property("operand", floats(&operand));
            rig.set_caps(&audio_caps("F32LE", channels));
            let mut output = Vec::new();
            for frames in [16, 0, 1, 333, 600_000 / channels] {
                output.extend(floats_of(&rig.push(floats(&vec![-3.0; frames * channels]))));
            }
            assert_eq!(output.len(), (350 + 600_000 / channels) * channels);
            for (i, sum) in output.into_iter().enumerate() {
                assert_eq!(
                    sum,
                    -2.5 + (100 * (i % channels)) as f32 + operand[i % 1009],
                    "sample {i} of {channels} on {backend}"
                );
            }
        }
    }
}

#[case]
fn integer_audio_follows_its_caps() {
    for backend in BACKENDS {
        let mut rig = Rig::new("cudaadd channel-values=\"<1,-1>\"", backend);
        let mut add = |format: &str, bytes: Vec<u8>| {
            rig.set_caps(&audio_caps(format, 2));
            bytes_of(&rig.push(gst::Buffer::from_slice(bytes)))
        };
        let (short, long) = (
            |samples: [i16; 4]| samples.map(i16::to_le_bytes).concat(),
            |samples: [i32; 2]| samples.map(i32::to_le_bytes).concat(),
        );
        assert_eq!(
            add("S16LE", short([i16::MAX, i16::MIN, -5, 5])),
            short([i16::MAX, i16::MIN, -4, 4])
        );
        assert_eq!(
            add("S32LE", long([i32::MAX - 2, 123_456_789])),
            long([i32::MAX - 1, 123_456_788])
        );
    }
}

#[case]
fn the_operand_stays_in_step_after_a_seek() {
    let ramp: Vec<f32> = (0..1000).map(|i| i as f32).collect();
    for backend in BACKENDS {
        let mut rig = Rig::new("cudaadd", backend);
        rig.element.set_property("operand", floats(&ramp));
        rig.push(floats(&[0.0; 7]));
        rig.flush();
        let mut bytes = gst::FormattedSegment::<gst::format::Bytes>::new();
        bytes.set_start(gst::format::Bytes::from_u64(400));
        rig.send(gst::event::Segment::new(&bytes));
        assert_eq!(floats_of(&rig.push(floats(&[0.0; 2]))), [100.0, 101.0]);
        assert_eq!(floats_of(&rig.push(floats(&[0.0; 2]))), [102.0, 103.0]);

        rig.stop();
        rig.start().unwrap();
        rig.set_caps(&audio_caps("F32LE", 2));
        let mut buffer = floats(&[0.0; 2]);
        buffer.make_mut().set_pts(gst::ClockTime::from_mseconds(1250));
        // Sources round a seek down to a whole sample.
        let (mut segment, target) = (
            gst::FormattedSegment::<gst::ClockTime>::new(),
            gst::ClockTime::from_useconds(1_250_400),
        );
        segment.set_start(target);
        segment.set_time(target);
        rig.send(gst::event::Segment::new(&segment));
        assert_eq!(floats_of(&rig.push(buffer)), [500.0, 501.0]);
    }
}

#[case]
fn files_and_sources_without_caps() {
    let (a, b): (Vec<f32>, Vec<f32>) =
        (0..50_000).map(|i| ((i as f32).sqrt(), 1.0 / (i + 1) as f32)).unzip();
    let (a_file, b_file, sum_file) = (
        TempFile::with(&float_bytes(&a)),
        TempFile::with(&float_bytes(&b)),
        TempFile::named("sum"),
    );
    let expected: Vec<f32> = a.iter().zip(&b).map(|(a, b)| a + b).collect();
    for backend in BACKENDS {
        play(&pipeline(&format!("filesrc location={a_file} ! cudaadd backend={backend} operand-location={b_file} ! filesink location={sum_file}"))).unwrap();
        assert!(std::fs::read(&sum_file.0).unwrap() == float_bytes(&expected));
        play(&pipeline(&format!("fakesrc num-buffers=3 ! cudaadd backend={backend} ! fakesink")))
            .unwrap();
    }
}

#[case]
fn the_operand_can_be_swapped_while_playing() {
    let file = TempFile::with(&float_bytes(&[5.0]));
    for backend in BACKENDS {
        let mut rig = Rig::new(&format!("cudaadd operand-location={file}"), backend);
        for (operand, sum) in [
            (None, 6.0),
            (Some(floats(&[10.0])), 11.0),
            (Some(floats(&[20.0; 999])), 21.0),
            (None, 6.0),
        ] {
            rig.element.set_property("operand", operand);
            assert_eq!(floats_of(&rig.push(floats(&[1.0; 3]))), [sum; 3]);
        }
    }
}

#[case]
fn a_sixteen_bit_dark_frame_cancels_exactly() {
    let dark = Frame::noise(&video_info("GRAY16_LE", 33, 21), 3);
    let picture = image::ImageBuffer::<image::Luma<u16>, _>::from_fn(33, 21, |x, y| {
        image::Luma([dark.at(0, x as usize, y as usize) as u16])
    });
    let pgm = [
        b"P5\n# made by a camera\n33 21\n65535\n".to_vec(),
        picture.iter().flat_map(|level| level.to_be_bytes()).collect(),
    ]
    .concat();
    for file in [TempFile::picture("a.png", picture), TempFile::with(&pgm)] {
        let output =
            process(&format!("cudaadd operand-location={file} weight=-1 value=7"), "cpu", &dark);
        assert!(output.channels[0].levels.iter().all(|level| *level == 7.0), "{file}");
    }
}

#[case]
fn a_picture_takes_the_videos_format_and_colorimetry() {
    let red = image::RgbImage::from_pixel(9, 7, image::Rgb([255, 0, 0]));
    let (png, jpeg) =
        (TempFile::picture("red.png", red.clone()), TempFile::picture("red.jpg", red));
    // Pure red, from the standards' tables.
    let cases = [
        ("NV12", "bt601", [81.0, 90.0, 240.0]),
        ("UYVY", "bt709", [63.0, 102.0, 240.0]),
        ("P010_10LE", "bt709", [250.0, 409.0, 960.0]),
        ("I420", "1:4:0:0", [76.0, 85.0, 255.0]),
        ("BGRx", "sRGB", [255.0, 0.0, 0.0]),
    ];
    for (format, colorimetry, levels) in cases {
        let info = with_field(&video_info(format, 9, 7), "colorimetry", colorimetry);
        let mut black = Frame::new(&info, |_, _, _| 0.0);
        black.channels.iter_mut().for_each(|channel| channel.levels.fill(channel.black));
        let expected =
            Frame::new(&info, |channel, _, _| levels.get(channel).copied().unwrap_or(0.0));
        process(&format!("cudaadd operand-location={png}"), "cuda", &black)
            .assert_same(&expected, colorimetry);
        process(&format!("cudaadd operand-location={jpeg}"), "cpu", &black).assert_near(
            &expected,
            black.maximum / 100.0,
            colorimetry,
        );
    }
}

#[case]
fn a_raw_frame_may_be_written_without_padding() {
    let info = video_info("GRAY8", 5, 3);
    let file = TempFile::with(&(0..15).collect::<Vec<u8>>());
    let output = process(
        &format!("cudaadd operand-location={file}"),
        "cuda",
        &Frame::new(&info, |_, _, _| 100.0),
    );
    output.assert_same(&Frame::new(&info, |_, x, y| (100 + 5 * y + x) as f64), "packed");
}
