//! `notch` and `autonotch`.

use std::f64::consts::TAU;

use crate::bad_input::refuses_video;
use crate::filter::check;
use crate::support::frames::{Role, interlaced};
use crate::support::reference::Filter;
use crate::support::rig::process;
use crate::support::*;

const PHOTOGRAPHS: [(&str, usize, usize); 2] = [("coffee.png", 600, 400), ("rocket.jpg", 640, 427)];

pub fn coffee(format: &str) -> Frame {
    Frame::photograph(&video_info(format, 600, 400), "coffee.png")
}

/// Adds sines of frequency (fx, fy) and an amplitude in 8-bit levels, with room for them not to clip.
pub fn striped(clean: &Frame, sines: &[[f64; 3]], phase: f64) -> Frame {
    Frame::new(&clean.info, |channel, x, y| {
        let sine = |[fx, fy, amplitude]: &[f64; 3]| {
            amplitude * (TAU * (fx * x as f64 + fy * y as f64) + phase).sin()
        };
        let is_striped = clean.channels[channel].role == Role::Intensity;
        clean.at(channel, x, y)
            + if is_striped {
                sines.iter().map(sine).sum::<f64>() * clean.maximum / 255.0
            } else {
                0.0
            }
    })
}

pub fn with_headroom(frame: &Frame) -> Frame {
    Frame::new(&frame.info, |channel, x, y| 0.1 * frame.maximum + 0.8 * frame.at(channel, x, y))
}

/// The notches of each element message since the last call.
pub fn posted(rig: &mut Rig) -> Vec<Vec<Vec<f64>>> {
    let notches = |message: &gst::Message| {
        let list = message.structure().unwrap().get::<gst::Array>("notches").unwrap();
        list.iter()
            .map(|entry| {
                entry
                    .get::<gst::Array>()
                    .unwrap()
                    .iter()
                    .map(|number| number.get().unwrap())
                    .collect()
            })
            .collect()
    };
    rig.take(gst::MessageType::Element).iter().map(notches).collect()
}

fn distance(notch: &[f64], [fx, fy, _]: [f64; 3]) -> f64 {
    (notch[0] - fx).hypot(notch[1] - fy).min((notch[0] + fx).hypot(notch[1] + fy))
}

#[case]
fn notches_follow_the_formula_in_every_format() {
    for format in FORMATS {
        let input = Frame::noise(&video_info(format, 110, 90), 1);
        check(&Filter::notches(0, vec![[0.1, 0.07, 0.02], [0.0, -0.2, 0.05]]), &input);
    }
    let photograph = coffee("GRAY16_LE");
    check(&Filter::notches(0, vec![[0.1, 0.07, 0.004]]), &photograph);
    check(&Filter::notches(2, vec![[0.5, 0.1, 0.03], [0.01, 0.0, 0.02]]), &photograph);
    check(
        &Filter::notches(0, (0..64).map(|i| [0.1 + f64::from(i) / 1000.0, 0.2, 0.02]).collect()),
        &photograph,
    );
}

#[case]
fn a_diagonal_sine_goes_with_or_without_being_named() {
    for (name, width, height) in PHOTOGRAPHS {
        let clean = with_headroom(&Frame::photograph(&video_info("GRAY8", width, height), name));
        let input = striped(&clean, &[[0.11, 0.07, 20.0]], 0.0);
        assert!((input.psnr(&clean) - 25.1).abs() < 0.1);
        for backend in BACKENDS {
            // Only autonotch takes the pattern off the borders too.
            for (element, least) in [
                ("cudafftfilter mode=notch notches=\"<<0.11,0.07>>\"", 41.0),
                ("cudafftfilter mode=autonotch", 49.0),
            ] {
                let psnr = process(element, backend, &input).psnr(&clean);
                println!("{name}, {element}: {psnr:.1} dB");
                assert!(psnr >= least, "{name}, {element} on {backend}: {psnr}");
            }
        }
    }
}

#[case]
fn clean_photographs_pass_autonotch() {
    for (name, width, height) in PHOTOGRAPHS {
        for format in ["GRAY8", "RGB"] {
            let clean = Frame::photograph(&video_info(format, width, height), name);
            for backend in BACKENDS {
                assert!(
                    process("cudafftfilter mode=autonotch", backend, &clean).psnr(&clean) >= 50.0,
                    "{name} on {backend}"
                );
            }
        }
    }
    for (width, height) in [(1, 1), (9, 300), (300, 200)] {
        let info = video_info("NV12", width, height);
        for input in [
            Frame::noise(&info, 2),
            Frame::new(&info, |_, _, _| 200.0),
            Frame::new(&info, |_, x, y| if x > 99 || y > 70 { 255.0 } else { 0.0 }),
        ] {
            process("cudafftfilter mode=autonotch", "cuda", &input)
                .assert_same(&input, "nothing periodic");
        }
    }
}

#[case]
fn harmonics_and_stripes_along_an_axis_are_found_to_a_tenth_of_a_bin() {
    let sines = [
        [0.0613, 0.0, 9.0],
        [0.1226, 0.0, 5.0],
        [0.1839, 0.0, 3.0],
        [0.0, 0.1507, 6.0],
        [0.3101, -0.2203, 2.0],
        [0.0, 0.5, 3.0],
    ];
    for format in ["GRAY8", "BGRx", "P010_10LE"] {
        let input = striped(&with_headroom(&coffee(format)), &sines, 1.0);
        for backend in BACKENDS {
            let mut rig = Rig::new("cudafftfilter mode=autonotch", backend);
            rig.process(&input);
            let found = posted(&mut rig).remove(0);
            assert_eq!(found.len(), sines.len(), "{format}: {found:?}");
            for sine in sines {
                assert!(
                    found.iter().any(|notch| distance(notch, sine) < 0.1 / 400.0),
                    "{sine:?} is not in {found:?}"
                );
            }
        }
    }
}

#[case]
fn many_peaks_are_taken_and_can_be_pasted() {
    let sines: Vec<_> = (0..80)
        .map(|i| {
            [
                0.08 + f64::from(i % 10) * 0.04,
                f64::from(i / 10) * 0.05 - 0.2,
                1.3 + 0.2 * f64::from(i % 3),
            ]
        })
        .collect();
    let input =
        striped(&Frame::new(&video_info("GRAY16_LE", 400, 300), |_, _, _| 32768.0), &sines, 0.3);
    let middle = |frame: &Frame| {
        Frame::new(&video_info("GRAY16_LE", 200, 100), |_, x, y| frame.at(0, x + 100, y + 100))
    };
    for backend in BACKENDS {
        let mut rig = Rig::new("cudafftfilter mode=autonotch", backend);
        let output = rig.process(&input);
        let text: String =
            rig.take(gst::MessageType::Element)[0].structure().unwrap().get("text").unwrap();
        let pasted =
            process(&format!("cudafftfilter mode=notch notches=\"{text}\""), backend, &input);
        middle(&pasted).assert_near(&middle(&output), input.tolerance(), &text);

        let mut rig = Rig::new("cudafftfilter mode=autonotch notch-width=0.015", backend);
        rig.process(&input);
        let found = posted(&mut rig).remove(0);
        assert_eq!(found.len(), sines.len());
        for sine in &sines {
            assert!(found.iter().any(|notch| distance(notch, *sine) < 1e-3 && notch[2] == 0.015));
        }
    }
}

#[case]
fn drifting_interference_is_followed_without_flicker() {
    let clean = with_headroom(&Frame::photograph(&video_info("GRAY8", 256, 256), "rocket.jpg"));
    for backend in BACKENDS {
        let mut rig = Rig::new("cudafftfilter mode=autonotch", backend);
        for frame in 0..30 {
            let fx = 0.11 + f64::from(frame) * 2e-4;
            let input = striped(&clean, &[[fx, 0.07, 20.0]], f64::from(frame));
            let named = process(
                &format!("cudafftfilter mode=notch notches=\"<<{fx},0.07>>\""),
                "cpu",
                &input,
            );
            assert!(rig.process(&input).psnr(&clean) > named.psnr(&clean) - 0.1, "frame {frame}");
        }
        let messages = posted(&mut rig);
        assert!(
            (5..=12).contains(&messages.len()) && messages.iter().all(|notches| notches.len() == 1),
            "{messages:?}"
        );
    }
}

#[case]
fn a_peak_is_held_for_a_while_and_forgotten_at_a_flush() {
    let clean = with_headroom(&Frame::photograph(&video_info("GRAY8", 200, 200), "coffee.png"));
    let input = striped(&clean, &[[0.2, 0.1, 10.0]], 0.0);
    for backend in BACKENDS {
        let mut rig = Rig::new("cudafftfilter mode=autonotch", backend);
        for frame in [&input, &input, &clean, &input] {
            rig.process(frame);
        }
        assert_eq!(posted(&mut rig).len(), 1);
        rig.flush();
        rig.process(&clean).assert_same(&clean, "after a flush");
        assert_eq!(posted(&mut rig), [Vec::<Vec<f64>>::new()]);

        rig.process(&input);
        let passes: Vec<bool> = (0..14).map(|_| rig.process(&clean) == clean).collect();
        assert_eq!(passes, [vec![false; 12], vec![true; 2]].concat());
    }
}

#[case]
fn sensitivity_decides_about_faint_stripes() {
    let input = striped(&coffee("GRAY16_LE"), &[[0.3, 0.2, 1.0]], 0.0);
    for (sensitivity, messages) in [(0.5, 0), (0.8, 1)] {
        let mut rig =
            Rig::new(&format!("cudafftfilter mode=autonotch sensitivity={sensitivity}"), "cpu");
        rig.process(&input);
        assert_eq!(posted(&mut rig).len(), messages);
    }
}

#[case]
fn autonotch_works_on_fields() {
    let clean = with_headroom(&Frame::photograph(
        &interlaced(&video_info("I420", 600, 400), "interleaved"),
        "coffee.png",
    ));
    for backend in BACKENDS {
        // A field sees a vertical frequency of 0.4 as -0.1.
        assert!(
            process(
                "cudafftfilter mode=autonotch",
                backend,
                &striped(&clean, &[[0.15, 0.4, 20.0]], 0.0)
            )
            .psnr(&clean)
                > 38.0
        );
    }
}

#[case]
fn malformed_lists_are_named() {
    for (list, words) in [
        ("<0.1,0.2>", "two or three"),
        ("<<0.1>>", "two or three"),
        ("<<0,0>,<a,b>>", "Entry 2"),
        ("<<12,40>>", "cycles per pixel"),
        ("<<0.1,0.1,0>>", "width"),
    ] {
        refuses_video(&format!("cudafftfilter mode=notch notches=\"{list}\""), &["notches", words]);
    }
    refuses_video(
        &format!("cudafftfilter mode=notch notches=\"<{}>\"", ["<0,0.1>"; 257].join(",")),
        &["257", "256"],
    );
}

#[case]
fn a_bad_value_while_playing_keeps_the_last_good_filter() {
    let input = Frame::noise(&video_info("GRAY8", 50, 40), 3);
    let mut rig = Rig::new("cudafftfilter mode=notch notches=\"<<0.2,0,0.1>>\"", "cuda");
    let good = rig.process(&input);
    for (property, value, word) in [
        ("notches", "<<9,9>>", "notches"),
        ("notches", "<<8,8>>", "notches"),
        ("mode", "mask", "mask-location"),
    ] {
        rig.set(property, value);
        (0..3).for_each(|_| rig.process(&input).assert_same(&good, value));
        let warnings = rig.warnings();
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert_mentions(&warnings[0], &["last good", word]);
    }
    rig.set("mode", "lowpass");
    rig.process(&input).assert_near(&Filter::default().apply(&input), 1.0, "good again");
}

#[case]
fn coarse_close_and_finest_stripes_are_found_too() {
    let clean = with_headroom(&coffee("GRAY8"));
    let cases: [&[[f64; 3]]; 6] = [
        &[[0.0, 0.05, 20.0]],
        &[[0.028, 0.028, 20.0]],
        &[[0.11, 0.07, 12.0], [0.119, 0.07, 12.0]],
        &[[0.0, 0.495, 20.0]],
        &[[0.5, 0.5, 20.0]],
        &[[0.5, 0.2, 20.0]],
    ];
    for sines in cases {
        let input = striped(&clean, sines, 1.0);
        for backend in BACKENDS {
            let psnr = process("cudafftfilter mode=autonotch", backend, &input).psnr(&clean);
            assert!(psnr > input.psnr(&clean) + 8.0, "{sines:?} on {backend}: {psnr}");
        }
    }
}
