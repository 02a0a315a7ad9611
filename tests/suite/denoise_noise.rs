//! How `cudadenoise` measures noise.

use crate::denoise::{coffee, error};
use crate::support::scenes::*;
use crate::support::*;

fn info() -> gst_video::VideoInfo {
    video_info("GRAY8", 176, 128)
}

/// `measured-sigma` after each frame, with frames so many milliseconds apart.
fn readings(backend: &str, frames: &[Frame], period: u64) -> Vec<f64> {
    let mut rig = Rig::new("cudadenoise quality=fast", backend);
    assert_eq!(rig.element.property::<f64>("measured-sigma"), 0.0);
    rig.set_caps(&frames[0].info.to_caps().unwrap());
    let read = |(number, frame): (u64, &Frame)| {
        let mut buffer = frame.to_buffer();
        buffer.make_mut().set_pts(gst::ClockTime::from_mseconds(number * period));
        rig.push(buffer);
        rig.element.property("measured-sigma")
    };
    (0..).zip(frames).map(read).collect()
}

#[track_caller]
fn assert_all_near(readings: &[f64], sigma: f64, share: f64) {
    assert!(
        readings.iter().all(|reading| (reading / sigma - 1.0).abs() < share),
        "{readings:?} for {sigma}"
    );
}

#[case]
fn white_noise_is_measured_in_the_formats_own_levels() {
    for (format, sigma) in
        [("GRAY8", 3.0), ("GRAY8", 15.0), ("P010_10LE", 30.0), ("RGB", 8.0), ("GRAY16_LE", 900.0)]
    {
        let noisy =
            with_noise_of(&coffee().pan(&video_info(format, 176, 128), 3, [1.0, 0.0]), |_, _| {
                sigma
            });
        let found = readings("cuda", &noisy, 40);
        assert_all_near(&found[..1], sigma, 0.3);
        assert_all_near(&found[1..], sigma, 0.06);
        if format == "P010_10LE" {
            assert_all_near(&readings("cpu", &noisy, 40)[2..], found[2], 0.002);
        }
    }
}

#[case]
fn the_reading_is_steady_and_follows_a_change_of_gain_within_a_second() {
    for (rate, sigmas) in
        [(25, [5.0, 12.0]), (25, [12.0, 5.0]), (25, [10.0, 11.5]), (4, [5.0, 12.0])]
    {
        let clean = coffee().pan(&info(), 16 + rate + 4, [0.7, 0.3]);
        let noisy = with_noise_of(&clean, |number, _| sigmas[usize::from(number >= 16)]);
        let readings = readings("cuda", &noisy, 1000 / rate as u64);
        assert_all_near(&readings[3..16], readings[15], 0.025);
        assert_all_near(&readings[15 + rate..], sigmas[1], 0.06);
    }
}

#[case]
fn a_change_of_gain_is_followed_though_every_frame_comes_several_times() {
    for copies in [2, 4] {
        let count = 40 / copies;
        let clean = coffee().pan(&info(), count, [0.7, 0.3]);
        let noisy = with_noise_of(&clean, |number, _| if number < count / 4 { 5.0 } else { 12.0 });
        let frames: Vec<_> = noisy.iter().flat_map(|frame| vec![frame.clone(); copies]).collect();
        let readings = readings("cuda", &frames, 40);
        assert_all_near(&readings[copies..8], 5.0, 0.08);
        assert_all_near(&readings[35..], 12.0, 0.08);
    }
}

#[case]
fn bars_and_clipped_areas_do_not_fool_it() {
    let noisy = with_noise(&coffee().pan(&info(), 4, [1.0, 0.0]), 8.0);
    for level in [0.0, 16.0, 128.0, 255.0] {
        let covered = |frame: &Frame| {
            Frame::new(&info(), |_, x, y| {
                if (37..93).contains(&y) && x > 50 { frame.at(0, x, y) } else { level }
            })
        };
        let frames: Vec<_> = noisy.iter().map(covered).collect();
        assert_all_near(&readings("cuda", &frames, 40)[1..], 8.0, 0.1);
        let output = denoise("", "cuda", &frames).remove(3);
        assert!((0..176).all(|x| output.at(0, x, 20) == level));
    }
}

#[case]
fn clean_pictures_are_left_nearly_alone() {
    let mut random = fastrand::Rng::with_seed(1);
    let page = Frame::new(&info(), |_, x, y| {
        if y % 12 < 7 && x % 7 < 5 && random.u8(..) < 90 { 30.0 } else { 220.0 }
    });
    let pans =
        ["coffee.png", "rocket.jpg"].map(|name| Scene::open(name).pan(&info(), 8, [1.4, 0.5]));
    for clean in
        pans.into_iter().chain([vec![page; 3], vec![Frame::new(&info(), |_, _, _| 0.0); 3]])
    {
        for (output, clean) in denoise("", "cuda", &clean).iter().zip(&clean) {
            assert!(output.psnr(clean) > 45.0, "{}", output.psnr(clean));
        }
    }
}

#[case]
fn blinds_and_rings_in_a_photograph_are_not_noise() {
    let scene = coffee().view(&info(), [150.0, 130.0]);
    let blinds = Frame::new(&info(), |_, x, y| match x {
        30..150 => [200.0, 200.0, 200.0, 200.0, 200.0, 180.0, 110.0, 90.0, 110.0, 180.0][y % 10],
        _ => scene.at(0, x, y),
    });
    let rings = Frame::new(&info(), |_, x, y| {
        128.0 + 100.0 * (0.6 * (x as f64 - 88.0).hypot(y as f64 - 64.0)).sin()
    });
    for clean in [blinds, rings] {
        let noisy = with_noise(std::slice::from_ref(&clean), 2.0);
        let left = error(&denoise("", "cuda", &noisy)[0], &clean);
        assert!(left < 2.1, "{left}");
    }
}

#[case]
fn a_test_card_is_left_alone_and_so_is_a_slide_after_noisy_video() {
    let card =
        collect("videotestsrc num-buffers=3 ! video/x-raw,format=GRAY8,width=176,height=128");
    let card: Vec<_> = card.iter().map(Frame::from_sample).collect();
    assert!(denoise("", "cuda", &card) == card);

    let slide = coffee().view(&info(), [400.0, 20.0]);
    let mut frames = with_noise(&coffee().pan(&info(), 5, [1.0, 0.0]), 20.0);
    frames.extend(vec![slide; 12]);
    let alone = readings("cuda", &frames[16..], 40)[0];
    assert_all_near(&readings("cuda", &frames, 40)[16..], alone, 0.3);
}

#[case]
fn measuring_beats_any_sigma_where_noise_varies() {
    let clean = coffee().pan(&info(), 5, [1.0, 0.5]);
    let by_level = with_noise_of(&clean, |_, level| level / 10.0);
    let white = with_noise(&clean, 20.0);
    let blurred = |(white, clean): (&Frame, &Frame)| {
        let noise =
            |x: usize, y: usize| white.at(0, x % 176, y % 128) - clean.at(0, x % 176, y % 128);
        Frame::new(&info(), |_, x, y| {
            clean.at(0, x, y)
                + (noise(x, y) + noise(x + 1, y) + noise(x, y + 1) + noise(x + 1, y + 1)) / 4.0
        })
    };
    for noisy in [by_level, white.iter().zip(&clean).map(blurred).collect()] {
        let left =
            |sigma: u32| error(&denoise(&format!("sigma={sigma}"), "cuda", &noisy)[4], &clean[4]);
        let by_hand = [8, 11, 14, 17, 21].map(left);
        assert!(
            by_hand.iter().all(|by_hand| left(0) < *by_hand),
            "{} against {by_hand:?}",
            left(0)
        );
    }
}

#[case]
fn each_component_has_its_own_noise() {
    let clean = coffee().pan(&video_info("Y444", 128, 96), 3, [1.0, 0.0]);
    let mixed = |(noisy, clean): (&Frame, &Frame)| {
        Frame::new(&clean.info, |channel, x, y| [clean, noisy, clean][channel].at(channel, x, y))
    };
    let frames: Vec<_> = with_noise(&clean, 15.0).iter().zip(&clean).map(mixed).collect();
    let left = errors(&denoise("", "cuda", &frames)[2], &clean[2]);
    // The photograph has a little grain of its own, most of all in blue.
    assert!(left[0] < 1.0 && left[1] < 5.5 && left[2] < 1.3, "{left:?}");
}
