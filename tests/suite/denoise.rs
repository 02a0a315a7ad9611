//! `cudadenoise`'s pictures, against the clean ones that the noise was added to.
//!
//! The CPU back end crawls in a debug build, so the longer tests leave it to those that compare the two.

use crate::bayer::Mosaic;
use crate::support::frames::{Role, interlaced};
use crate::support::scenes::*;
use crate::support::*;

pub const SETTINGS: [&str; 4] =
    ["quality=fast", "quality=high", "lookahead=2", "quality=fast lookahead=1"];

pub fn grey() -> gst_video::VideoInfo {
    video_info("GRAY8", 112, 80)
}

pub fn coffee() -> Scene {
    Scene::open("coffee.png")
}

pub fn error(frame: &Frame, clean: &Frame) -> f64 {
    errors(frame, clean)[0]
}

/// The two may round a sample differently, or choose differently between two equally good vectors.
fn assert_back_ends_agree(settings: &str, noisy: &[Frame], clean: &[Frame]) -> Vec<Frame> {
    let [cpu, cuda] = BACKENDS.map(|backend| denoise(settings, backend, noisy));
    for ((cpu, cuda), clean) in cpu.iter().zip(&cuda).zip(clean) {
        let case = format!(
            "{settings} in {} {}x{}",
            clean.info.name(),
            clean.info.width(),
            clean.info.height()
        );
        let apart = errors(cpu, cuda);
        assert!(apart.iter().all(|apart| *apart < 0.2), "{case}: {apart:?}");
        for (cpu, cuda) in errors(cpu, clean).into_iter().zip(errors(cuda, clean)) {
            assert!(
                cpu == cuda || (20.0 * (cpu / cuda).log10()).abs() < 0.05,
                "{case}: {cpu} and {cuda}"
            );
        }
    }
    cuda
}

#[case]
fn each_step_up_in_work_removes_more_noise() {
    let mut clean = coffee().pan(&grey(), 10, [1.3, -0.6]);
    // With a cut, for the back ends to agree on.
    clean.push(coffee().view(&grey(), [400.0, 250.0]));
    let noisy = with_noise(&clean, 12.0);
    let [fast, high, ahead, fast_ahead] = SETTINGS.map(|settings| {
        let outputs = assert_back_ends_agree(settings, &noisy, &clean);
        [0, 7].map(|number| error(&outputs[number], &clean[number]))
    });
    assert!(fast[0] < 5.0 && high[0] < fast[0], "a first frame: {fast:?}, {high:?}");
    assert!(fast[1] < 0.85 * fast[0] && high[1] < fast[1], "{fast:?}, {high:?}");
    assert!(ahead[1] < high[1] && fast_ahead[1] < fast[1], "{ahead:?}, {fast_ahead:?}");
}

#[case]
fn two_runs_give_the_same_bytes() {
    let size = if driver::is_large_machine() { [400, 240] } else { [72, 70] };
    let noisy =
        with_noise(&coffee().pan(&video_info("NV12", size[0], size[1]), 5, [2.5, 1.0]), 10.0);
    for backend in BACKENDS {
        assert!(denoise("lookahead=1", backend, &noisy) == denoise("lookahead=1", backend, &noisy));
    }
    // A repeat writes nothing to say so, and must not go by what new memory holds.
    let repeated = [0, 0, 0, 1].map(|number| noisy[number].clone());
    let first = denoise("lookahead=2", "cuda", &repeated);
    assert!((0..7).all(|_| denoise("lookahead=2", "cuda", &repeated) == first));
}

#[case]
fn thin_frames_gain_too() {
    for (width, height, is_interlaced) in [(400, 32, true), (22, 240, true), (400, 8, false)] {
        let mut info = video_info("RGB", width, height);
        if is_interlaced {
            info = interlaced(&info, "interleaved");
        }
        let clean = coffee().pan(&info, 5, [3.0, 3.0]);
        let noisy = with_noise(&clean, 2.0);
        let outputs = assert_back_ends_agree("", &noisy, &clean);
        for ((output, noisy), clean) in outputs.iter().zip(&noisy).zip(&clean) {
            let [after, before] = [output, noisy].map(|frame| frame.psnr(clean));
            assert!(after > before, "{width}x{height}: {after} from {before}");
        }
    }
}

#[case]
fn fast_motion_is_followed() {
    let info = video_info("GRAY8", 256, 192);
    let clean = coffee().pan(&info, 4, [27.0, -14.0]);
    let noisy = with_noise(&clean, 12.0);
    // The part that every frame has shown.
    let part = |frame: &Frame| {
        Frame::new(&video_info("GRAY8", 170, 146), |_, x, y| frame.at(0, x, y + 46))
    };
    let left = |frame: &Frame| error(&part(frame), &part(&clean[3]));
    for settings in ["sigma=12 quality=fast", "sigma=12"] {
        let moving = left(&denoise(settings, "cuda", &noisy)[3]);
        let alone = left(&denoise(settings, "cuda", &noisy[3..])[0]);
        assert!(moving < 0.85 * alone, "{settings}: {moving} and {alone}");
    }
}

#[case]
fn every_format_is_denoised_and_keeps_its_alpha() {
    let scene = coffee();
    for (index, format) in all_formats().iter().enumerate() {
        // Motion depends only on the subsampling, so most formats get a single frame.
        let last = usize::from(
            ["NV12", "YUY2", "Y41B", "YUV9", "RGBA", "P010_10LE"].contains(&format.as_str()),
        );
        let settings = SETTINGS[if last == 1 { index % 4 } else { index % 2 }];
        let clean = scene.pan(&video_info(format, 45, 32), last + 1, [1.0, 2.0]);
        let noisy = with_noise(&clean, 14.0);
        let sigma = 14.0 * clean[0].maximum / 255.0;
        let output = assert_back_ends_agree(&format!("{settings} sigma={sigma}"), &noisy, &clean)
            .remove(last);
        let left = errors(&output, &clean[last]);
        // At a sixteenth of the samples, chroma is nearly all detail.
        let most = if format.ends_with('9') { 11.0 } else { 9.0 };
        assert!(left.iter().all(|left| *left < most), "{format}: {left:?}");
        let alpha = |frame: &Frame| {
            frame.channels.iter().find(|channel| channel.role == Role::Alpha).cloned()
        };
        assert!(alpha(&output) == alpha(&noisy[last]), "{format}");
    }
}

#[case]
fn the_weakest_filter_gives_every_size_back_as_it_came() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut sizes = vec![[1, 1], [2, 1], [1, 3], [16, 16], [300, 5], [3, 150]];
    sizes.extend((0..6).map(|_| [random.usize(4..90), random.usize(4..90)]));
    if driver::is_large_machine() {
        sizes.extend([[1921, 1081], [8192, 70]]);
    }
    let formats = ["I420", "GRAY16_LE", "RGB", "YUY2", "P010_10LE"];
    for (([width, height], format), settings) in
        sizes.into_iter().zip(formats.iter().cycle()).zip(SETTINGS.iter().cycle())
    {
        let info = video_info(format, width, height);
        for info in [interlaced(&info, "interleaved"), info] {
            let frames = [1, 2].map(|seed| Frame::noise(&info, seed));
            for backend in BACKENDS {
                let outputs = denoise(&format!("{settings} sigma=0.01"), backend, &frames);
                outputs
                    .iter()
                    .zip(&frames)
                    .for_each(|(output, input)| output.assert_same(input, backend));
            }
        }
    }
}

#[case]
fn a_strength_of_zero_is_exact_and_others_scale_sigma() {
    for format in ["NV12", "YUY2"] {
        let noisy = with_noise(&coffee().pan(&video_info(format, 50, 36), 2, [1.0, 0.0]), 10.0);
        for backend in BACKENDS {
            assert!(denoise("strength=0 lookahead=1", backend, &noisy) == noisy);
            let [luma_only, all] =
                ["chroma-strength=0", ""].map(|more| denoise(more, backend, &noisy).remove(1));
            assert!(
                luma_only.channels[0] == all.channels[0] && all.channels[1] != noisy[1].channels[1]
            );
            assert!(luma_only.channels[1..] == noisy[1].channels[1..]);
            let first = |settings: &str| denoise(settings, backend, &noisy[..1]).remove(0);
            assert!(first("sigma=4 strength=2") == first("sigma=8"));
            let strong_chroma = first("sigma=4 strength=0.5 chroma-strength=4");
            assert!(strong_chroma.channels[0] == first("sigma=2").channels[0]);
            // Not exactly, since chroma is guided by what became of luma.
            let [weak, strong] =
                ["sigma=2", "sigma=8"].map(|like| errors(&strong_chroma, &first(like))[1]);
            assert!(strong < 0.3 * weak, "{strong} and {weak}");
        }
    }
}

#[case]
fn the_strongest_filter_keeps_the_brightness() {
    let frames = [1, 2, 3].map(|seed| Frame::noise(&video_info("AYUV64", 40, 30), seed));
    for backend in BACKENDS {
        for settings in ["sigma=65535 strength=10 chroma-strength=10", "strength=10 lookahead=2"] {
            for channel in &denoise(settings, backend, &frames)[2].channels[..3] {
                assert!(
                    channel.levels.iter().all(|level| (level - 32768.0).abs() < 9000.0),
                    "{settings}"
                );
            }
        }
    }
}

#[case]
fn fields_are_denoised_apart() {
    let (scene, info) = (coffee(), interlaced(&video_info("I420", 64, 96), "interleaved"));
    // The fields show different things, which any mixing would spoil.
    let woven = |number: usize| {
        let views = [[150.0, 130.0], [330.0, 60.0]]
            .map(|[x, y]| scene.view(&info, [x + 2.0 * number as f64, y]));
        Frame::new(&info, |channel, x, y| views[y % 2].at(channel, x, y))
    };
    let clean: Vec<_> = (0..4).map(woven).collect();
    let noisy = with_noise(&clean, 12.0);
    let output = assert_back_ends_agree("sigma=12", &noisy, &clean).remove(3);
    for parity in 0..2 {
        let field = |frame: &Frame| {
            Frame::new(&video_info("I420", 64, 48), |channel, x, y| {
                frame.at(channel, x, 2 * y + parity)
            })
        };
        let fields: Vec<_> = noisy.iter().map(field).collect();
        field(&output).assert_same(&denoise("sigma=12", "cuda", &fields)[3], "a field");
    }
}

#[case]
fn a_mosaic_is_denoised_without_mixing_its_colours() {
    let (scene, mut random) = (coffee(), fastrand::Rng::with_seed(1));
    for (format, width, height, white) in [("grbg", 96, 80, 255.0), ("bggr12be", 101, 75, 4095.0)] {
        let blank = Mosaic::new(format, width, height, |_, _| 0);
        let clean = blank.map(|_, x, y| {
            white * scene.at([0, 1, 2, 1][blank.site(x, y)], 150.0 + x as f64, 130.0 + y as f64)
        });
        let sigma = white / 20.0;
        let mut noisy = || {
            Mosaic::new(format, width, height, |x, y| {
                (f64::from(clean.rows[y][x]) + sigma * normal(&mut random)).round().min(white)
                    as u16
            })
        };
        let frames = [noisy(), noisy(), noisy(), noisy()];
        for backend in BACKENDS {
            let mut rig = Rig::new("cudadenoise", backend);
            let outputs =
                frames.each_ref().map(|frame| frame.through(&mut rig, width.next_multiple_of(4)));
            let squares = outputs[3]
                .rows
                .iter()
                .flatten()
                .zip(clean.rows.iter().flatten())
                .map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2));
            let left = (squares.sum::<f64>() / (width * height) as f64).sqrt();
            assert!(left < 0.36 * sigma, "{format}: {left} of {sigma}");
            assert!(
                frames[0].through(
                    &mut Rig::new("cudadenoise sigma=0.01", backend),
                    width.next_multiple_of(4)
                ) == frames[0]
            );
        }
    }
}

/// How much of `ghost` is in `frame`'s error, as a share of its strength.
pub fn trace_of(ghost: impl Fn(usize, usize) -> f64, frame: &Frame, clean: &Frame) -> f64 {
    let width = clean.channels[0].width;
    let places = || (0..clean.channels[0].levels.len()).map(|index| (index % width, index / width));
    let found: f64 =
        places().map(|(x, y)| ghost(x, y) * (frame.at(0, x, y) - clean.at(0, x, y))).sum();
    found / places().map(|(x, y)| ghost(x, y).powi(2)).sum::<f64>()
}

#[case]
fn nothing_shows_through_a_cut_or_a_flash() {
    let (info, scene) = (grey(), coffee());
    let before = scene.view(&info, [150.0, 130.0]);
    let wall = Frame::new(&info, |_, _, _| 120.0);
    let flash = Frame::new(&info, |_, x, y| before.at(0, x, y) + 25.0);
    for (name, other) in
        [("cut", scene.view(&info, [400.0, 250.0])), ("wall", wall), ("flash", flash)]
    {
        let clean: Vec<_> = (0..10)
            .map(|number| if number == 7 { other.clone() } else { before.clone() })
            .collect();
        let noisy = with_noise(&clean, 10.0);
        for settings in SETTINGS {
            // A stream and a photograph would measure the noise a little differently.
            let settings = &format!("{settings} sigma=10");
            let outputs = denoise(settings, "cuda", &noisy);
            let alone = error(&denoise(settings, "cuda", &noisy[7..8])[0], &other);
            let left = error(&outputs[7], &other);
            assert!(left < 1.1 * alone, "{name} with {settings}: {left} for {alone}");
            for (number, sign) in [(6, -1.0), (7, 1.0), (8, -1.0)] {
                let ghost = |x, y| sign * (before.at(0, x, y) - other.at(0, x, y));
                let trace = trace_of(ghost, &outputs[number], &clean[number]);
                assert!(trace.abs() < 0.05, "{name} with {settings}, frame {number}: {trace}");
            }
        }
    }
}

#[case]
fn a_small_moving_thing_stays_and_leaves_no_trail() {
    let background = coffee().view(&grey(), [400.0, 20.0]);
    let spot = |number: usize, x: usize, y: usize| {
        40.0 * f64::from(
            (x + 900 - 9 * number) % 900 / 4 == 2 && (y + 900 - 3 * number) % 900 / 4 == 5,
        )
    };
    let clean: Vec<_> = (0..11)
        .map(|number| Frame::new(&grey(), |_, x, y| background.at(0, x, y) + spot(number, x, y)))
        .collect();
    let noisy = with_noise(&clean, 10.0);
    for settings in SETTINGS {
        let outputs = denoise(settings, "cuda", &noisy);
        let mean_trace = |lag: usize| {
            let trace = |number: usize| {
                trace_of(|x, y| spot(number - lag, x, y), &outputs[number], &clean[number])
            };
            (4..11).map(trace).sum::<f64>() / 7.0
        };
        let (lost, trail) = (-mean_trace(0), mean_trace(1));
        assert!(lost < 0.3 && trail < 0.1, "{settings}: {lost} is lost, and {trail} trails");
    }
}

#[case]
fn a_still_scene_shows_no_grid_and_does_not_pump() {
    let info = video_info("GRAY16_LE", 128, 128);
    let clean = vec![Frame::scaled(&info, |_, x, y| 0.3 + (x + y) as f64 / 800.0); 26];
    let noisy = with_noise(&clean, 15.0);
    for settings in &SETTINGS[..2] {
        let outputs = denoise(settings, "cuda", &noisy);
        let left: Vec<_> = outputs.iter().map(|output| error(output, &clean[0])).collect();
        assert!(left.windows(2).all(|pair| pair[1] < 1.15 * pair[0]), "{left:?}");
        // The steps between neighbours, by where in a block they are.
        let mut steps = [0.0; 8];
        for (output, (x, y)) in outputs
            .iter()
            .flat_map(|output| (0..120 * 120).map(move |at| (output, (at % 120, at / 120))))
        {
            steps[x % 8] += (output.at(0, x + 1, y) - output.at(0, x, y)).abs();
        }
        let (least, most) =
            (steps.into_iter().fold(f64::MAX, f64::min), steps.into_iter().fold(0.0, f64::max));
        assert!(most < 1.5 * least, "{settings}: {steps:?}");
    }
}

#[case]
fn a_repeated_frame_stays_as_it_was_denoised() {
    let clean = coffee().pan(&video_info("NV12", 64, 48), 5, [1.3, 0.4]);
    let noisy = with_noise(&clean, 12.0);
    let repeated: Vec<_> = noisy.iter().flat_map(|frame| vec![frame.clone(); 3]).collect();
    for backend in BACKENDS {
        let [once, thrice] = [&noisy, &repeated].map(|input| denoise("sigma=12", backend, input));
        for ((once, thrice), clean) in once.iter().zip(thrice.chunks(3)).zip(&clean) {
            let apart = errors(&thrice[0], &thrice[2]);
            assert!(apart.iter().all(|apart| *apart < 0.5), "{backend}: {apart:?}");
            let [once, thrice] = [once, &thrice[2]].map(|output| error(output, clean));
            assert!(thrice < 1.2 * once, "{backend}: {thrice} for {once}");
        }
    }
    let outputs = denoise("", "cuda", &vec![noisy[0].clone(); 14]);
    assert!(error(&outputs[13], &clean[0]) < 1.1 * error(&outputs[0], &clean[0]));
}

#[case]
fn a_later_frame_that_is_a_repeat_counts_once() {
    let clean = coffee().pan(&video_info("GRAY8", 64, 48), 4, [1.3, 0.4]);
    let repeated: Vec<_> =
        with_noise(&clean, 12.0).iter().flat_map(|frame| vec![frame.clone(); 3]).collect();
    for backend in BACKENDS {
        let [without, with] = ["sigma=12", "sigma=12 lookahead=2"]
            .map(|settings| denoise(settings, backend, &repeated));
        for (number, (without, with)) in without.iter().zip(&with).enumerate() {
            let [without, with] = [without, with].map(|output| error(output, &clean[number / 3]));
            assert!(with < 1.03 * without, "{backend}, frame {number}: {with} for {without}");
        }
    }
}

#[case]
fn a_change_of_colour_alone_or_of_one_sample_is_no_repeat() {
    let info = video_info("NV12", 64, 48);
    let frames = [
        Frame::new(&info, |_, _, _| 100.0),
        Frame::new(&info, |channel, _, _| if channel == 2 { 150.0 } else { 100.0 }),
        Frame::new(&info, |channel, x, y| match (channel, x, y) {
            (0, 63, 47) | (2, ..) => 150.0,
            _ => 100.0,
        }),
    ];
    for backend in BACKENDS {
        for (output, input) in denoise("sigma=1", backend, &frames).iter().zip(&frames) {
            output.assert_near(input, 1.0, backend);
        }
    }
}
