//! `mode=deblur` with a known PSF. tests/python/test_deconvolution.py tries it on blur that SciPy made.

use crate::found_blur::{blurred, filmed};
use crate::interference::squared_error;
use crate::notches::coffee;
use crate::stripes::normal;
use crate::support::frames::interlaced;
use crate::support::rig::process;
use crate::support::*;

const MOTION: &str = "psf-size=13 psf-angle=30";

/// From the GPU, which the CPU must agree with.
fn deblurred(settings: &str, input: &Frame) -> Frame {
    let [cpu, cuda] = BACKENDS
        .map(|backend| process(&format!("cudafftfilter mode=deblur {settings}"), backend, input));
    cpu.assert_near(&cuda, input.tolerance(), &format!("{settings} on {:?}", input.info));
    cuda
}

#[case]
fn it_beats_deconvolution_in_any_format() {
    for (format, is_interlaced) in [
        ("NV12", true),
        ("BGRA", false),
        ("GRAY16_BE", false),
        ("P010_10LE", false),
        ("Y41B", false),
    ] {
        let (scene, mut info) = (coffee(format), video_info(format, 203, 150));
        if is_interlaced {
            info = interlaced(&info, "interleaved");
        }
        let [input, sharp] =
            [&blurred(&scene, MOTION), &scene].map(|scene| filmed(scene, &info, 160));
        let linear = process(&format!("cudafftfilter mode=deconvolve {MOTION}"), "cpu", &input);
        let output = deblurred(&format!("{MOTION} iterations=6"), &input);
        assert!(squared_error(&output, &sharp) < 0.9 * squared_error(&linear, &sharp), "{format}");
    }
}

#[case]
fn a_plain_frame_of_any_size_stays_plain() {
    for (width, height, psf) in
        [(1, 1, MOTION), (3, 9, "psf=disk psf-size=255"), (40, 2, "psf-size=0.1")]
    {
        let input = Frame::new(&video_info("AYUV", width, height), |channel, _, _| {
            50.0 * channel as f64 + 30.0
        });
        deblurred(&format!("{psf} iterations=3"), &input).assert_same(&input, psf);
    }
}

#[case]
fn tiles_join_without_a_seam() {
    for (axis, [width, height]) in [[2100, 24], [24, 1200]].into_iter().enumerate() {
        let (info, psf) =
            (video_info("I420", width, height), format!("psf-size=13 psf-angle={}", 90 * axis));
        let mut random = fastrand::Rng::with_seed(1);
        let levels: Vec<_> = (0..300).map(|_| 40.0 + 160.0 * random.f64()).collect();
        let sharp = Frame::new(&info, |channel, x, y| levels[[x, y][axis] / 11 + channel]);
        let (input, settings) = (blurred(&sharp, &psf), format!("{psf} iterations=6"));
        // The two tiles meet in the middle, and a part round that fits one.
        let (mut size, mut corner) = ([24; 2], [0; 2]);
        (size[axis], corner[axis]) = (400, [width, height][axis] / 2 - 200);
        let part = |frame: &Frame| {
            Frame::new(&video_info("I420", size[0], size[1]), |channel, x, y| {
                let [across, down] = frame.channels[channel].step;
                frame.at(channel, x + corner[0] / across, y + corner[1] / down)
            })
        };
        let (tiled, whole) = (
            part(&deblurred(&settings, &input)),
            process(&format!("cudafftfilter {settings}"), "cpu", &part(&input)),
        );
        for place in 150..250 {
            let (x, y) = [(place, 12), (12, place)][axis];
            assert!(
                (tiled.at(0, x, y) - whole.at(0, x, y)).abs() <= 6.0,
                "{place} along axis {axis}"
            );
        }
    }
}

/// A point of light on a sky of 60, through a disk of 11 pixels, with the distance of each pixel from it.
fn star(peak: f64) -> (Frame, impl Iterator<Item = (f64, f64)> + Clone, Frame) {
    let distance = |x: usize, y: usize| (x as f64 - 50.0).hypot(y as f64 - 45.0);
    let mut random = fastrand::Rng::with_seed(2);
    let input = Frame::new(&video_info("GRAY8", 100, 90), |_, x, y| {
        let cover = |part: usize| {
            let [x, y] = [(x, part % 8), (y, part / 8)]
                .map(|(at, part)| at as f64 + (part as f64 - 3.5) / 8.0);
            f64::from((x - 50.0).hypot(y - 45.0) < 5.5) / 64.0
        };
        60.0 + peak * (0..64).map(cover).sum::<f64>() + 0.7 * normal(&mut random)
    });
    let output = deblurred("psf=disk psf-size=11", &input);
    let levels: Vec<_> =
        (0..9000).map(|i| (distance(i % 100, i / 100), output.at(0, i % 100, i / 100))).collect();
    (input, levels.into_iter(), output)
}

#[case]
fn a_star_gets_no_black_ring() {
    let (_, mut levels, output) = star(40.0);
    assert!(output.at(0, 50, 45) > 250.0);
    assert!(levels.all(|(distance, level)| level > 54.0 && (distance < 4.0 || level < 80.0)));
}

#[case]
fn a_clipped_highlight_sends_out_no_ripples() {
    let (input, mut levels, output) = star(3000.0);
    assert_eq!(output.at(0, 54, 45), input.at(0, 54, 45));
    assert!(levels.all(|(distance, level)| distance < 7.0 || (level - 60.0).abs() < 6.0));
}

#[case]
fn gains_follow_it_and_luma_only_spares_chroma() {
    let input = filmed(&blurred(&coffee("NV12"), MOTION), &video_info("NV12", 90, 70), 200);
    let settings = format!("{MOTION} iterations=3");
    let plain = deblurred(&settings, &input);
    let expected = Frame::new(&input.info, |channel, x, y| match channel {
        0 => 16.0 + 0.5 * (plain.at(0, x, y) - 16.0) + 9.0,
        _ => input.at(channel, x, y),
    });
    deblurred(&format!("{settings} luma-only=true pass-gain=0.5 keep-mean=false offset=9"), &input)
        .assert_near(&expected, 1.0, "gains");
}

#[case]
fn more_smoothing_leaves_less_noise() {
    let mut random = fastrand::Rng::with_seed(3);
    let info = video_info("GRAY8", 80, 80);
    let (plain, input) = (
        Frame::new(&info, |_, _, _| 99.0),
        Frame::new(&info, |_, _, _| 99.0 + 3.0 * normal(&mut random)),
    );
    let [least, usual, most] = [0.1, 1.0, 20.0].map(|smoothing| {
        squared_error(
            &process(&format!("cudafftfilter {MOTION} smoothing={smoothing}"), "cpu", &input),
            &plain,
        )
    });
    assert!(
        least > 2.0 * usual && usual > 2.0 * most && usual < squared_error(&input, &plain),
        "{least} {usual} {most}"
    );
}
