//! `cudadenoise`, with nothing set, on noise that is like a real camera's: coarse, lasting or faint.

use crate::denoise::{coffee, error, trace_of};
use crate::support::scenes::*;
use crate::support::*;

/// The mean of each square of this side, which wraps round the edges.
fn boxed(frame: &Frame, side: usize) -> impl Fn(usize, usize, usize) -> f64 {
    move |channel, x, y| {
        let (width, height) = (frame.channels[channel].width, frame.channels[channel].height);
        let at = |k: usize| frame.at(channel, (x + k % side) % width, (y + k / side) % height);
        (0..side * side).map(at).sum::<f64>() / (side * side) as f64
    }
}

fn white_noise(info: &gst_video::VideoInfo, frames: usize) -> Vec<Frame> {
    with_noise(&vec![Frame::new(info, |_, _, _| 128.0); frames], 20.0)
}

#[case]
fn a_photograph_loses_its_grain_and_its_blotches_of_colour() {
    let (info, scene) = (video_info("Y444", 192, 160), Scene::open("rocket.jpg"));
    let clean = Frame::new(&info, |channel, x, y| {
        let at = |colour| 255.0 * scene.at(colour, 150.0 + x as f64, 100.0 + y as f64);
        if channel == 0 { at(1) } else { 128.0 + 0.5 * (at(4 - 2 * channel) - at(1)) }
    });
    let white = white_noise(&info, 1).remove(0);
    let (grain, coarse) = (boxed(&white, 2), Frame::new(&info, boxed(&white, 4)));
    let blotches = boxed(&coarse, 5);
    let noisy = Frame::new(&info, |channel, x, y| {
        let noise = [0.5 * (grain(0, x, y) - 128.0), 1.5 * (blotches(channel, x, y) - 128.0)];
        clean.at(channel, x, y) + noise[channel.min(1)]
    });
    let before = errors(&noisy, &clean);
    for backend in BACKENDS {
        let output = denoise("", backend, std::slice::from_ref(&noisy)).remove(0);
        let left = errors(&output, &clean);
        let is_cleaner = left.iter().zip(&before).all(|(left, before)| *left < 0.6 * before);
        assert!(is_cleaner, "{backend}: {left:?} of {before:?}");
    }
}

#[case]
fn noise_that_lasts_from_frame_to_frame_is_measured_and_calmed() {
    let info = video_info("GRAY16_LE", 160, 120);
    let (scene, mut random) = (coffee(), fastrand::Rng::with_seed(2));
    let clean = Frame::new(&info, |_, x, y| 3000.0 + 300.0 * scene.at(0, x as f64, y as f64));
    // As after a thermal camera's own running average. Its standard deviation is 3.
    let mut noise: Vec<_> = (0..160 * 120).map(|_| 3.0 * normal(&mut random)).collect();
    let next = |_| {
        noise.iter_mut().for_each(|own| *own = 0.85 * *own + 1.58 * normal(&mut random));
        Frame::new(&info, |_, x, y| clean.at(0, x, y) + noise[160 * y + x])
    };
    let noisy: Vec<_> = (0..12).map(next).collect();
    for quality in ["fast", "high"] {
        let mut recorder = Recorder::new(&format!("cudadenoise quality={quality}"), "cuda");
        let outputs = recorder.play(&noisy);
        let reading: f64 = recorder.rig.element.property("measured-sigma");
        assert!((2.3..3.7).contains(&reading), "{reading}");
        let [before, after] = [&noisy, &outputs].map(|frames| error(&frames[11], &frames[10]));
        assert!(after < 0.6 * before, "{quality}: {after} of {before}");
    }
}

#[case]
fn a_dim_picture_in_16_bits_is_treated_as_the_same_numbers_in_8() {
    let scene = coffee();
    let [shallow, deep] = ["GRAY8", "GRAY16_LE"].map(|format| {
        let at = |x: usize, y: usize| 15.0 + 30.0 * scene.at(0, 150.0 + x as f64, 130.0 + y as f64);
        let clean = Frame::new(&video_info(format, 128, 128), |_, x, y| at(x, y));
        let noisy = with_noise_of(std::slice::from_ref(&clean), |_, _| 3.5);
        let output = denoise("", "cuda", &noisy).remove(0);
        assert!(error(&output, &clean) < 0.4 * error(&noisy[0], &clean), "{format}");
        output.channels[0].levels.clone()
    });
    assert!(shallow == deep);
}

#[case]
fn one_very_hot_thing_does_not_blur_the_rest() {
    let scene = coffee();
    let clean = [0.0, 60_000.0].map(|heat| {
        Frame::new(&video_info("GRAY16_LE", 160, 120), |_, x, y| {
            let level = 3000.0 + 255.0 * scene.at(0, 150.0 + x as f64, 130.0 + y as f64);
            level + heat * f64::from(x < 16 && y < 16)
        })
    });
    let [cool, hot] = clean.map(|clean| {
        let noisy = with_noise_of(&vec![clean.clone(); 4], |_, _| 3.0);
        error(&denoise("", "cuda", &noisy)[3], &clean)
    });
    assert!(hot < 1.2 * cool, "{hot} for {cool}");
}

#[case]
fn a_fine_mesh_is_not_noise() {
    let meshes: [fn(f64, f64) -> f64; 3] = [
        |x, y| 30.0 * (1.46 * x + 1.5 * y).sin(),
        |x, y| 20.0 * (0.9 * x).sin() * (0.7 * y).sin(),
        |x, y| 60.0 * ((x + y) % 2.0) - 30.0,
    ];
    for (number, mesh) in meshes.into_iter().enumerate() {
        let info = video_info("GRAY8", 160, 120);
        let clean = Frame::new(&info, |_, x, y| 128.0 + mesh(x as f64, y as f64));
        let outputs = denoise("", "cuda", &with_noise(&vec![clean.clone(); 3], 2.0));
        let left: Vec<_> = outputs.iter().map(|output| error(output, &clean)).collect();
        assert!(left.iter().all(|left| *left < 2.2), "mesh {number}: {left:?}");
    }
}

#[case]
fn stars_and_rain_are_not_noise() {
    let info = video_info("GRAY8", 160, 120);
    let mut random = fastrand::Rng::with_seed(5);
    let spots: Vec<_> = (0..80).map(|_| [random.f64() * 160.0, random.f64() * 120.0]).collect();
    // Rain is longer than it is wide, and falls too fast to be followed.
    for (length, speed) in [(1.0, 0.0), (4.0, 37.0)] {
        let light = |number: usize, x: usize, y: usize| -> f64 {
            let one = |[u, v]: &[f64; 2]| {
                let below = (y as f64 - v - speed * number as f64).rem_euclid(120.0) - 60.0;
                30.0 * (-(x as f64 - u).powi(2) - (below / length).powi(2)).exp()
            };
            spots.iter().filter(|spot| (spot[0] - x as f64).abs() < 4.0).map(one).sum()
        };
        let sky = |number| Frame::new(&info, |_, x, y| 30.0 + y as f64 / 6.0 + light(number, x, y));
        let clean: Vec<_> = (0..5).map(sky).collect();
        let outputs = denoise("", "cuda", &with_noise(&clean, 2.0));
        for number in [0, 4] {
            let lost = -trace_of(|x, y| light(number, x, y), &outputs[number], &clean[number]);
            let left = error(&outputs[number], &clean[number]);
            assert!(lost < 0.12 && left < 1.5, "{length}, frame {number}: {lost} and {left}");
        }
    }
}

#[case]
fn each_rise_in_strength_removes_more() {
    let clean = coffee().pan(&video_info("GRAY8", 96, 80), 3, [1.3, -0.6]);
    let noisy = with_noise(&clean, 8.0);
    for quality in ["fast", "high"] {
        let outputs = [0.1, 0.4, 0.7, 1.0, 1.5, 3.0, 10.0].map(|strength| {
            denoise(&format!("quality={quality} strength={strength}"), "cuda", &noisy).remove(2)
        });
        let removed = outputs.each_ref().map(|output| error(output, &noisy[2]));
        assert!(removed.is_sorted() && removed[0] < 1.0, "{quality}: {removed:?}");
        let left = outputs.each_ref().map(|output| error(output, &clean[2]));
        assert!(left.iter().all(|other| left[3] <= *other), "{quality}: {left:?}");
    }
}
