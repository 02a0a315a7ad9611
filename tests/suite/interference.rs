//! `autonotch` on what is not a plain sine: screens, colour, flicker, and scenery that it must leave.

use std::f64::consts::TAU;

use crate::notches::{coffee, posted, striped, with_headroom};
use crate::support::frames::Role;
use crate::support::rig::process;
use crate::support::*;

const AUTONOTCH: &str = "cudafftfilter mode=autonotch";

/// The middle of the cup, which is quicker than the whole photograph.
pub fn cup(format: &str) -> Frame {
    let whole = coffee(format);
    Frame::new(&video_info(format, 256, 240), |channel, x, y| {
        let [across, down] = whole.channels[channel].step;
        whole.at(channel, x + 160 / across, y + 80 / down)
    })
}

/// Over all channels.
pub fn squared_error(frame: &Frame, clean: &Frame) -> f64 {
    let pairs = frame
        .channels
        .iter()
        .zip(&clean.channels)
        .flat_map(|(a, b)| a.levels.iter().zip(&b.levels));
    pairs.map(|(a, b)| (a - b).powi(2)).sum()
}

/// The same on both back ends.
pub fn repaired(element: &str, input: &Frame) -> Frame {
    let [cpu, cuda] = BACKENDS.map(|backend| process(element, backend, input));
    cpu.assert_near(&cuda, 1.0, "the back ends");
    cuda
}

#[case]
fn a_small_piece_of_a_coarse_screen_goes_too() {
    let (scene, info) = (scenes::Scene::open("coffee.png"), video_info("GRAY8", 200, 200));
    for (period, angle, corner) in [(8.0, 22_f64, [100.0, 50.0]), (11.0, 45.0, [300.0, 150.0])] {
        let (clean, (sine, cosine)) = (scene.view(&info, corner), angle.to_radians().sin_cos());
        let printed = Frame::scaled(&info, |_, column, row| {
            let [x, y] = [column, row].map(|at| at as f64 * TAU / period);
            let dot = 0.5 + ((x * cosine + y * sine).cos() + (y * cosine - x * sine).cos()) / 4.0;
            f64::from(clean.at(0, column, row) / 255.0 > dot)
        });
        let tones = process("cudafftfilter cutoff=0.04", "cpu", &printed);
        let [after, before] =
            [&repaired(AUTONOTCH, &printed), &printed].map(|own| own.psnr(&tones));
        assert!(after > before + 11.0, "{period}: {after} from {before}");
    }
}

#[case]
fn halftone_screens_go_with_their_harmonics() {
    let clean = with_headroom(&cup("RGB"));
    // Soft dots as in a scan, at another angle for each ink, and then hard ones that are flat inside.
    for (period, hardness, angles) in [(4.3, 2.0, [15.0, 75.0, 45.0]), (6.1, 50.0, [45.0_f64; 3])] {
        let printed = Frame::scaled(&clean.info, |channel, x, y| {
            let (sine, cosine) = angles[channel].to_radians().sin_cos();
            let dot = |[dx, dy]: [f64; 2]| {
                let (x, y) = ((x as f64 + dx) * TAU / period, (y as f64 + dy) * TAU / period);
                0.5 + ((x * cosine + y * sine).cos() + (y * cosine - x * sine).cos()) / 4.0
            };
            let tone = clean.at(channel, x, y) / 255.0;
            let quarters = [[0.0, 0.0], [0.5, 0.0], [0.0, 0.5], [0.5, 0.5]];
            quarters
                .map(|at| (tone + hardness * (tone - dot(at)) / 2.0).clamp(0.0, 1.0))
                .iter()
                .sum::<f64>()
                / 4.0
        });
        // What the eye sees from afar.
        let tones = process("cudafftfilter cutoff=0.06", "cpu", &printed);
        let psnr = repaired(AUTONOTCH, &printed).psnr(&tones);
        assert!(
            psnr > printed.psnr(&tones) + 8.0,
            "{period}: {psnr} from {}",
            printed.psnr(&tones)
        );
    }
}

#[case]
fn periodic_scenery_stays_even_under_interference() {
    let info = video_info("GRAY8", 256, 256);
    let mut random = fastrand::Rng::with_seed(1);
    let chessboard = Frame::new(&info, |_, x, y| {
        let (u, v) = (0.96 * x as f64 + 0.28 * y as f64, 0.96 * y as f64 - 0.28 * x as f64);
        let white = ((TAU * u / 30.0).sin() * (TAU * v / 30.0).sin() * 8.0).clamp(-1.0, 1.0);
        128.0 + 80.0 * white + 3.0 * random.f64()
    });
    let print = Frame::new(&info, |_, _, y| {
        if y % 14 < 8 && random.bool() { 40.0 } else { 220.0 + 3.0 * random.f64() }
    });
    let bricks = Frame::photograph(&video_info("GRAY8", 512, 512), "brick.png");
    for scene in [&chessboard, &print, &bricks] {
        repaired(AUTONOTCH, scene).assert_same(scene, "scenery");
    }
    // Each has peaks enough, and stays only because it is flat in between.
    for scene in [&chessboard, &print, &bricks] {
        assert!(process("cudafftfilter sensitivity=1", "cpu", scene).psnr(scene) < 35.0);
    }
    let psnr =
        process(AUTONOTCH, "cpu", &striped(&bricks, &[[0.11, 0.07, 20.0]], 0.0)).psnr(&bricks);
    assert!(psnr > 45.0, "{psnr}");
}

#[case]
fn stripes_between_black_bars_are_found() {
    let faulty = striped(&with_headroom(&cup("GRAY8")), &[[0.2, 0.1, 10.0]], 0.0);
    let boxed =
        Frame::new(
            &faulty.info,
            |_, x, y| if (50..190).contains(&y) { faulty.at(0, x, y) } else { 0.0 },
        );
    let mut rig = Rig::new(AUTONOTCH, "cpu");
    rig.process(&boxed);
    assert_eq!(posted(&mut rig).len(), 1);
}

#[case]
fn stripes_in_colour_alone_go() {
    for (format, amplitudes) in [("NV12", [0.0, 10.0, -6.0]), ("BGRx", [10.0, -10.0, 0.0])] {
        let clean = with_headroom(&cup(format));
        let input = Frame::new(&clean.info, |channel, x, y| {
            let [across, down] = clean.channels[channel].step;
            let wave = (TAU * (0.11 * (x * across) as f64 + 0.07 * (y * down) as f64)).sin();
            clean.at(channel, x, y) + amplitudes.get(channel).unwrap_or(&0.0) * wave
        });
        let output = repaired(AUTONOTCH, &input);
        assert!(squared_error(&output, &clean) < squared_error(&input, &clean) / 5.0, "{format}");
    }
}

#[case]
fn ten_and_twelve_bits_in_a_sixteen_bit_format_are_judged_by_their_own_range() {
    let clean = with_headroom(&cup("GRAY16_LE"));
    let faulty = striped(&clean, &[[0.21, 0.07, 5.0]], 0.0);
    for divisor in [64.0, 16.0] {
        let [clean, faulty] = [&clean, &faulty]
            .map(|frame| Frame::new(&frame.info, |_, x, y| frame.at(0, x, y) / divisor));
        assert!(repaired(AUTONOTCH, &faulty).psnr(&clean) > faulty.psnr(&clean) + 9.0);
        process(AUTONOTCH, "cpu", &clean).assert_same(&clean, "no stripes");
    }
}

fn under_lamp(clean: &Frame, brightness: impl Fn(f64) -> f64) -> Frame {
    Frame::new(&clean.info, |index, x, y| {
        let channel = &clean.channels[index];
        let row = (y as f64 + 0.5) * channel.step[1] as f64;
        let gain = if channel.role == Role::Alpha {
            1.0
        } else {
            brightness(row / f64::from(clean.info.height()))
        };
        channel.black + gain * (clean.at(index, x, y) - channel.black)
    })
}

#[case]
fn rolling_bands_of_flicker_are_divided_out() {
    for (format, bands, squareness) in
        [("GRAY8", 8.0, 1.0), ("I420", 13.4, 3.0), ("RGBA", 20.0, 1.0), ("P010_10LE", 9.7, 1.0)]
    {
        let clean =
            under_lamp(&if format == "GRAY8" { coffee(format) } else { cup(format) }, |_| 0.75);
        let mut rigs = BACKENDS.map(|backend| Rig::new(AUTONOTCH, backend));
        for phase in [0.0, 2.0] {
            let wave =
                |down: f64| (squareness * (TAU * bands * down + phase).sin()).clamp(-1.0, 1.0);
            let input = under_lamp(&clean, |down| 1.0 + 0.2 * wave(down));
            let [cpu, cuda] = rigs.each_mut().map(|rig| rig.process(&input));
            cpu.assert_near(&cuda, 1.0, format);
            let psnr = cuda.psnr(&clean);
            println!("{format}, {bands} bands: {:.1} to {psnr:.1} dB", input.psnr(&clean));
            assert!(psnr > 42.0, "{format}: {psnr}");
        }
    }
}

#[case]
fn flicker_and_stripes_go_together_and_fine_stripes_are_not_flicker() {
    let clean = with_headroom(&under_lamp(&cup("AYUV"), |_| 0.75));
    let flickering = under_lamp(&clean, |down| 1.0 + 0.15 * (TAU * 11.0 * down).sin());
    let psnr = repaired(AUTONOTCH, &striped(&flickering, &[[0.21, 0.13, 8.0]], 0.0)).psnr(&clean);
    assert!(psnr > 40.0, "{psnr}");

    // Every fourth row of these would show ten bands.
    let tall = with_headroom(&Frame::photograph(&video_info("GRAY8", 128, 1000), "coffee.png"));
    let psnr = repaired(AUTONOTCH, &striped(&tall, &[[0.0, 0.26, 15.0]], 0.0)).psnr(&tall);
    assert!(psnr > 42.0, "{psnr}");
}

#[case]
fn noise_does_not_keep_changing_a_screens_notches() {
    let (clean, mut random) = (with_headroom(&cup("GRAY8")), fastrand::Rng::with_seed(2));
    let mut rig = Rig::new(AUTONOTCH, "cpu");
    for _ in 0..30 {
        rig.process(&Frame::new(&clean.info, |_, x, y| {
            let dot =
                (0.8 * x as f64 + 0.7 * y as f64).cos() + (0.7 * x as f64 - 0.8 * y as f64).cos();
            255.0 / (1.0 + (2.0 * dot + (128.0 - clean.at(0, x, y)) / 40.0).exp())
                + 12.0 * random.f64()
        }));
    }
    let messages = posted(&mut rig);
    assert!(messages[0].len() > 4 && messages.len() <= 2, "{messages:?}");
}

#[case]
fn a_change_in_steady_stripes_is_seen_within_eight_frames_and_new_ones_at_once() {
    let clean = with_headroom(&cup("GRAY8"));
    let [first, second] = [0.11, 0.31].map(|fx| striped(&clean, &[[fx, 0.07, 15.0]], 0.0));
    let mut rig = Rig::new(AUTONOTCH, "cpu");
    let mut faulty_frames = |input: &Frame, count: usize| {
        (0..count).filter(|_| rig.process(input).psnr(&clean) < 40.0).count()
    };
    assert_eq!(faulty_frames(&clean, 11), 0);
    assert_eq!(faulty_frames(&first, 10), 0);
    assert!((1..8).contains(&faulty_frames(&second, 10)));
}
