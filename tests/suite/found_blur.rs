//! The search behind `mode=deblur` and `psf=auto`. tests/python/test_deconvolution.py tries it on blur that SciPy made.

use std::time::Duration;

use gst::prelude::*;

use crate::bad_input::refuses_video;
use crate::interference::{cup, repaired, squared_error};
use crate::notches::coffee;
use crate::stripes::normal;
use crate::support::frames::interlaced;
use crate::support::rig::process;
use crate::support::*;

const AUTO: &str = "cudafftfilter mode=deconvolve psf=auto";
const DEBLUR: &str = "cudafftfilter mode=deblur";

/// The kind, size and angle in each element message since the last call.
fn posted(rig: &mut Rig) -> Vec<(String, f64, f64)> {
    let fields = |message: &gst::Message| {
        let fields = message.structure().unwrap();
        assert_eq!(fields.name(), "cudafftfilter-psf");
        (
            fields.get("psf").unwrap(),
            fields.get("psf-size").unwrap(),
            fields.get("psf-angle").unwrap(),
        )
    };
    rig.take(gst::MessageType::Element).iter().map(fields).collect()
}

pub fn blurred(sharp: &Frame, psf: &str) -> Frame {
    process(&format!("cudafftfilter mode=convolve {psf}"), "cpu", sharp)
}

/// A part that starts at `left`, with noise of one 8-bit level.
pub fn filmed(scene: &Frame, info: &gst_video::VideoInfo, left: usize) -> Frame {
    let mut random = fastrand::Rng::with_seed(left as u64);
    Frame::new(info, |channel, x, y| {
        let [across, down] = scene.channels[channel].step;
        scene.at(channel, x + left / across, y + 80 / down)
            + normal(&mut random) * scene.maximum / 255.0
    })
}

#[case]
fn it_is_found_in_luma_pixels_in_any_format() {
    for (format, is_interlaced) in
        [("NV12", false), ("BGRA", false), ("GRAY16_BE", false), ("YUY2", true)]
    {
        let (sharp, mut info) = (coffee(format), video_info(format, 251, 237));
        if is_interlaced {
            info = interlaced(&info, "interleaved");
        }
        let (input, sharp) = (
            filmed(&blurred(&sharp, "psf-size=21 psf-angle=30"), &info, 160),
            filmed(&sharp, &info, 160),
        );
        let outputs = BACKENDS.map(|backend| {
            let mut rig = Rig::new(AUTO, backend);
            let (output, (kind, size, angle)) = (rig.process(&input), posted(&mut rig).remove(0));
            assert!(
                kind == "motion" && (size - 21.0).abs() < 1.0 && (angle - 30.0).abs() < 2.0,
                "{format}: {kind} {size} {angle}"
            );
            output
        });
        outputs[0].assert_near(&outputs[1], input.tolerance(), format);
        assert!(
            squared_error(&outputs[1], &sharp) < 0.7 * squared_error(&input, &sharp),
            "{format}"
        );
    }
}

#[case]
fn frames_large_enough_to_go_in_bands() {
    let scene = Frame::photograph(&video_info("ARGB64", 700, 510), "coffee.png");
    let input =
        filmed(&blurred(&scene, "psf-size=21 psf-angle=30"), &video_info("ARGB64", 660, 400), 20);
    let [cpu, cuda] = BACKENDS.map(|backend| process(AUTO, backend, &input));
    cpu.assert_near(&cuda, input.tolerance(), "cpu against cuda");
    assert!(cpu != input);
}

#[case]
fn a_real_blur_is_undone_without_ghosts_across_the_frame() {
    let clock = Frame::photograph(&video_info("GRAY8", 400, 300), "clock_motion.png");
    let mut rig = Rig::new(AUTO, "cpu");
    rig.process(&clock);
    let (kind, size, angle) = posted(&mut rig).remove(0);
    assert!(
        kind == "motion" && (34.0..39.0).contains(&size) && angle < 4.0,
        "{kind} {size} {angle}"
    );

    let change = |output: &Frame, columns: std::ops::Range<usize>| {
        let at = |x: usize, y: usize| (output.at(0, x, y) - clock.at(0, x, y)).abs();
        columns
            .flat_map(|x| (90..210).map(move |y| (x, y)))
            .map(|(x, y)| at(x, y))
            .fold(0.0, f64::max)
    };
    let output = repaired(AUTO, &clock);
    for output in [&output, &repaired(DEBLUR, &clock)] {
        let ghosts = change(output, 0..100).max(change(output, 320..400));
        assert!(change(output, 160..260) > 30.0 && ghosts <= 2.0, "{ghosts}");
    }
    let named = process(
        &format!("cudafftfilter psf-size={size} psf-angle={angle} balance=0.01"),
        "cpu",
        &clock,
    );
    assert!(change(&named, 0..100) > 6.0, "the same PSF does make ghosts");

    let brighter = Frame::new(&output.info, |_, x, y| output.at(0, x, y) * 1.25 + 9.0);
    repaired(&format!("{AUTO} pass-gain=1.25 keep-mean=false offset=9"), &clock)
        .assert_near(&brighter, 2.0, "gains");
}

fn with_sharp_subject() -> Frame {
    let sharp = coffee("GRAY8");
    let behind = blurred(&sharp, "psf=disk psf-size=11");
    let pick = |x: usize, y: usize| {
        if (x as f64 - 370.0).hypot(y as f64 - 230.0) < 30.0 { &sharp } else { &behind }
    };
    filmed(
        &Frame::new(&sharp.info, |_, x, y| pick(x, y).at(0, x, y)),
        &video_info("GRAY8", 280, 240),
        160,
    )
}

#[case]
fn what_has_no_such_blur_passes_unchanged() {
    let (info, scene) = (video_info("GRAY8", 200, 150), coffee("GRAY8"));
    let mut inputs = vec![
        cup("RGB"),
        Frame::photograph(&video_info("GRAY8", 300, 300), "brick.png"),
        filmed(&blurred(&coffee("GRAY8"), "psf-size=3"), &info, 160),
        with_sharp_subject(),
        Frame::new(&info, |_, x, y| scene.at(0, 250 + x / 5, 150 + y / 5)),
        Frame::noise(&info, 1),
        Frame::new(&info, |_, _, _| 0.0),
        Frame::new(&info, |_, x, y| 255.0 * ((x / 25 + y / 25) % 2) as f64),
    ];
    inputs.extend(
        [(1, 1), (300, 9)]
            .map(|(width, height)| Frame::noise(&video_info("NV12", width, height), 2)),
    );
    for (index, input) in inputs.iter().enumerate() {
        let mut rig = Rig::new(AUTO, "cuda");
        rig.process(input).assert_same(input, &format!("input {index}"));
        assert_eq!(posted(&mut rig), [("none".into(), 0.0, 0.0)]);
    }
}

/// Their spectra are those of a point that was defocused or moved.
#[case]
fn a_sharp_disc_or_door_is_no_blur() {
    let (info, scene) = (video_info("RGB", 320, 240), coffee("RGB"));
    let shapes: [fn(f64, f64) -> f64; 2] = [
        |x, y| (18.5 - x.hypot(y)).clamp(0.0, 1.0),
        |x, y| (15.0 - x.abs()).min(40.0 - y.abs()).clamp(0.0, 1.0),
    ];
    for (shape, backend) in shapes.into_iter().flat_map(|shape| BACKENDS.map(|own| (shape, own))) {
        let mut random = fastrand::Rng::with_seed(1);
        let input = Frame::new(&info, |channel, x, y| {
            let cover = shape(x as f64 - 160.0, y as f64 - 120.0);
            20.0 + cover * (130.0 + 0.3 * scene.at(channel, x, y)) + 1.5 * normal(&mut random)
        });
        process(AUTO, backend, &input).assert_same(&input, backend);
    }
}

#[case]
fn on_video_it_is_held_until_the_blur_changes() {
    let (sharp, info) = (coffee("GRAY8"), video_info("GRAY8", 200, 200));
    let [narrow, wide] =
        ["psf=disk psf-size=9", "psf=disk psf-size=13"].map(|psf| blurred(&sharp, psf));
    let mut rig = Rig::new(AUTO, "cpu");
    let mut film = |scene: &Frame, frames: usize| {
        let unchanged = (0..frames)
            .map(|frame| filmed(scene, &info, 140 + frame))
            .filter(|input| rig.process(input) == *input);
        (unchanged.count(), posted(&mut rig))
    };
    for (scene, frames, diameter) in [(&narrow, 40, 9.0), (&wide, 34, 13.0)] {
        let (_, messages) = film(scene, frames);
        assert!(
            matches!(&messages[..], [(kind, size, _)] if kind == "disk" && (size - diameter).abs() < 0.5),
            "{messages:?}"
        );
    }
    let (unchanged, messages) = film(&sharp, 8);
    assert!(unchanged == 8 && messages == [("none".into(), 0.0, 0.0)], "{unchanged}, {messages:?}");
}

/// Three quarters of an ellipse, which starts at that angle.
fn shaken(scene: &Frame, start: f64) -> Frame {
    let mut path = image::GrayImage::new(17, 17);
    for moment in 0..200 {
        let (sine, cosine) = (start + f64::from(moment) / 45.0).sin_cos();
        path.get_pixel_mut((8.5 + 6.0 * cosine) as u32, (8.5 + 4.0 * sine) as u32)[0] += 9;
    }
    let file = TempFile::picture("shake.png", path);
    blurred(scene, &format!("psf-location={file}"))
}

/// The least over small shifts, since nothing says where in its path the camera was meant to point.
fn shifted_error(frame: &Frame, sharp: &Frame) -> f64 {
    let at_shift = |shift: usize| {
        let square = |i: usize| {
            let (x, y) = (20 + i % 150, 20 + i / 150);
            (frame.at(0, x + shift % 7 - 3, y + shift / 7 - 3) - sharp.at(0, x, y)).powi(2)
        };
        (0..150 * 150).map(square).sum::<f64>()
    };
    (0..49).map(at_shift).fold(f64::MAX, f64::min)
}

#[case]
fn each_photograph_has_its_own_curved_shake_undone_and_posted() {
    let (scene, info) = (coffee("GRAY8"), of_stills(&video_info("GRAY8", 200, 200)));
    let (sharp, mut rigs) =
        (filmed(&scene, &info, 200), BACKENDS.map(|backend| Rig::new(DEBLUR, backend)));
    for start in [0.0, 2.0] {
        let input = filmed(&shaken(&scene, start), &info, 200);
        let [cpu, cuda] = rigs.each_mut().map(|rig| rig.process(&input));
        cpu.assert_near(&cuda, 1.0, "cpu against cuda");
        assert!(shifted_error(&cuda, &sharp) < 0.4 * shifted_error(&input, &sharp), "from {start}");

        let [cpu, cuda] = rigs.each_mut().map(|rig| rig.take(gst::MessageType::Element).remove(0));
        let fields = cuda.structure().unwrap();
        assert!(cpu.structure() == Some(fields) && fields.get("psf") == Ok("image"));
        let [width, height] =
            ["width", "height"].map(|side| fields.get::<i32>(side).unwrap() as u32);
        let values = fields.get::<gst::ArrayRef>("values").unwrap();
        let levels =
            values.iter().map(|value| (value.get::<f64>().unwrap() * 65535.0) as u16).collect();
        let psf = image::ImageBuffer::<image::Luma<u16>, Vec<_>>::from_raw(width, height, levels)
            .unwrap();
        let file = TempFile::picture("psf.png", psf);
        let named = process(&format!("{DEBLUR} psf-location={file}"), "cpu", &input);
        assert!(
            shifted_error(&named, &sharp) < 0.4 * shifted_error(&input, &sharp),
            "from {start}"
        );
    }
}

fn of_stills(info: &gst_video::VideoInfo) -> gst_video::VideoInfo {
    let mut caps = info.to_caps().unwrap();
    caps.make_mut().set("framerate", gst::Fraction::new(0, 1));
    gst_video::VideoInfo::from_caps(&caps).unwrap()
}

#[case]
fn a_live_stream_goes_on_while_it_searches() {
    let input = filmed(&shaken(&coffee("GRAY8"), 0.0), &video_info("GRAY8", 200, 200), 200);
    let mut rig = Rig::new(DEBLUR, "cpu");
    rig.source.add_probe(gst::PadProbeType::QUERY_UPSTREAM, |_, info| {
        match info.query_mut().map(|query| query.view_mut()) {
            Some(gst::QueryViewMut::Latency(query)) => {
                query.set(true, gst::ClockTime::ZERO, gst::ClockTime::NONE);
                gst::PadProbeReturn::Handled
            }
            _ => gst::PadProbeReturn::Ok,
        }
    });
    assert!(rig.process(&input) == input && posted(&mut rig).is_empty());
    let output = process::wait(Duration::from_secs(60), || {
        Some(rig.process(&input)).filter(|output| *output != input)
    });
    output
        .expect("the search ends")
        .assert_same(&process(DEBLUR, "cpu", &input), "live against a file");
    assert_eq!(posted(&mut rig)[0].0, "image");
}

#[case]
fn a_sharp_subject_that_enters_is_left_alone_at_once() {
    let subject = with_sharp_subject();
    let behind = filmed(&blurred(&coffee("GRAY8"), "psf=disk psf-size=11"), &subject.info, 160);
    for backend in BACKENDS {
        let mut rig = Rig::new(AUTO, backend);
        assert!(rig.process(&behind) != behind);
        rig.process(&subject).assert_same(&subject, backend);
    }
}

#[case]
fn a_drawing_without_noise_gains_too() {
    let mut random = fastrand::Rng::with_seed(4);
    let boxes: Vec<[usize; 5]> =
        (0..14).map(|_| [170, 170, 50, 50, 150].map(|most| random.usize(9..most))).collect();
    let sharp = Frame::new(&video_info("GRAY8", 280, 280), |_, x, y| {
        let covers = |[left, top, width, height, _]: &&[usize; 5]| {
            (*left..left + width).contains(&x) && (*top..top + height).contains(&y)
        };
        boxes.iter().find(covers).map_or(200.0, |own| own[4] as f64)
    });
    let input = blurred(&sharp, "psf-size=15 psf-angle=20");
    assert!(squared_error(&repaired(DEBLUR, &input), &sharp) < 0.5 * squared_error(&input, &sharp));
}

#[case]
fn it_cannot_blur() {
    refuses_video("cudafftfilter mode=convolve psf=auto", &["psf=auto", "mode=deconvolve"]);
}
