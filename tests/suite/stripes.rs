//! `mode=destripe`.

use crate::interference::{cup, repaired, squared_error};
use crate::notches::{coffee, with_headroom};
use crate::support::frames::{Role, interlaced};
use crate::support::rig::process;
use crate::support::*;

const DESTRIPE: &str = "cudafftfilter mode=destripe";

pub fn normal(random: &mut fastrand::Rng) -> f64 {
    (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
}

/// Each channel's columns and rows get offsets with these deviations, in 8-bit levels.
fn with_offsets(clean: &Frame, deviations: [f64; 2], seed: u64) -> Frame {
    let mut random = fastrand::Rng::with_seed(seed);
    let offsets: Vec<_> =
        (0..8 * 1024).map(|_| normal(&mut random) * clean.maximum / 255.0).collect();
    Frame::new(&clean.info, |channel, x, y| {
        let offset = deviations[0] * offsets[2048 * channel + x]
            + deviations[1] * offsets[2048 * channel + 1024 + y];
        clean.at(channel, x, y)
            + if clean.channels[channel].role == Role::Alpha { 0.0 } else { offset }
    })
}

#[case]
fn column_offsets_go_and_clean_photographs_stay() {
    for (name, width, height) in
        [("coffee.png", 600, 400), ("rocket.jpg", 640, 427), ("brick.png", 512, 512)]
    {
        let clean = with_headroom(&Frame::photograph(&video_info("GRAY8", width, height), name));
        let input = with_offsets(&clean, [5.0, 0.0], 1);
        let psnr = repaired(DESTRIPE, &input).psnr(&clean);
        println!("{name}: {:.1} to {psnr:.1} dB", input.psnr(&clean));
        assert!(psnr >= 42.0, "{name}: {psnr}");
        process(DESTRIPE, "cpu", &clean).assert_same(&clean, name);
    }
}

#[case]
fn both_directions_go_in_every_format() {
    for format in FORMATS {
        let info = video_info(format, 131, 101);
        for info in [interlaced(&info, "interleaved"), info] {
            let clean = Frame::scaled(&info, |channel, x, _| {
                0.3 + 0.1 * channel as f64 + x as f64 / 4000.0
            });
            let input = with_offsets(&clean, [4.0, 3.0], 2);
            let output = repaired(DESTRIPE, &input);
            assert!(
                squared_error(&output, &clean) < squared_error(&input, &clean) / 4.0,
                "{format}"
            );
        }
    }
    for (width, height) in [(1, 1), (2, 300), (300, 1), (17, 16)] {
        let input = Frame::noise(&video_info("NV12", width, height), 1);
        repaired(DESTRIPE, &input).assert_same(&input, "too small to tell");
    }
}

#[case]
fn only_what_is_asked_for_goes() {
    let clean = with_headroom(&cup("I420"));
    let [columns, rows] =
        [[5.0, 0.0], [0.0, 5.0]].map(|deviations| with_offsets(&clean, deviations, 3));
    for (stripes, removed, kept) in [("columns", &columns, &rows), ("rows", &rows, &columns)] {
        let element = format!("cudafftfilter stripes={stripes}");
        assert!(process(&element, "cpu", removed).psnr(&clean) > 41.0, "{stripes}");
        process(&element, "cpu", kept).assert_same(kept, stripes);
    }
    let plain = repaired(&format!("{DESTRIPE} luma-only=true"), &columns);
    assert!(plain.channels[1..] == columns.channels[1..] && plain.psnr(&clean) > 41.0);
    let brighter = Frame::new(&plain.info, |channel, x, y| {
        plain.at(channel, x, y) + if channel == 0 { 7.0 } else { 0.0 }
    });
    repaired(&format!("{DESTRIPE} luma-only=true offset=7"), &columns)
        .assert_near(&brighter, 1.0, "offset");
}

#[case]
fn a_pole_a_horizon_and_a_burnt_out_sky_stay() {
    let ground = with_headroom(&cup("GRAY8"));
    let clean = Frame::new(&ground.info, |_, x, y| match (x, y) {
        (100..103, _) => 20.0,
        (_, ..90) => 200.0,
        _ => ground.at(0, x, y) / 2.0 + 40.0,
    });
    repaired(DESTRIPE, &clean).assert_same(&clean, "no stripes");
    let output = repaired(DESTRIPE, &with_offsets(&clean, [5.0, 5.0], 4));
    assert!(output.psnr(&clean) > 41.0, "{}", output.psnr(&clean));
    // Of their contrast with the sky, the pole and the horizon keep all but their own lines' offsets.
    for (x, y) in [(101, 40), (30, 90)] {
        let contrast = |frame: &Frame| frame.at(0, 30, 85) - frame.at(0, x, y);
        assert!(
            (contrast(&output) - contrast(&clean)).abs() < 15.0,
            "{} at {x}, {y}",
            contrast(&output)
        );
    }

    let burnt = |frame: &Frame| {
        Frame::new(&frame.info, |_, x, y| if y < 130 { 255.0 } else { frame.at(0, x, y) })
    };
    let output = repaired(DESTRIPE, &burnt(&with_offsets(&ground, [5.0, 0.0], 5)));
    assert!(output.channels[0].levels[..256 * 129].iter().all(|level| *level == 255.0));
    assert!(output.psnr(&burnt(&ground)) > 42.0, "{}", output.psnr(&burnt(&ground)));
}

#[case]
fn bars_get_no_stripes_and_hide_none() {
    let clean = with_headroom(&cup("GRAY8"));
    for (axis, deviations) in [(1, [5.0, 0.0]), (0, [0.0, 5.0]), (0, [5.0, 0.0])] {
        let is_bar = |x: usize, y: usize| !(45..150).contains(&[x, y][axis]);
        let boxed = |frame: &Frame| {
            Frame::new(&frame.info, |_, x, y| if is_bar(x, y) { 16.0 } else { frame.at(0, x, y) })
        };
        let output = repaired(DESTRIPE, &boxed(&with_offsets(&clean, deviations, 8)));
        output.assert_same(&boxed(&output), "the bars");
        assert!(output.psnr(&boxed(&clean)) > 43.0, "{}", output.psnr(&boxed(&clean)));
    }
}

#[case]
fn on_video_fixed_columns_settle_and_changing_rows_are_followed() {
    let scene = with_headroom(&coffee("GRAY16_LE"));
    let mut random = fastrand::Rng::with_seed(6);
    let mut view = |frame: usize| {
        Frame::new(&video_info("GRAY16_LE", 200, 160), |_, x, y| {
            let is_pole = (x + 200 - 4 * frame) % 200 < 3;
            500.0 * normal(&mut random)
                + if is_pole { 6000.0 } else { scene.at(0, x + 7 * frame, y + 3 * frame) }
        })
    };
    let (mut columns, mut rows) =
        (Rig::new("cudafftfilter stripes=columns", "cuda"), Rig::new(DESTRIPE, "cpu"));
    let mut last = vec![0.0; 200];
    for frame in 0..40 {
        let clean = view(frame);
        let input = with_offsets(&clean, [5.0, 0.0], 7);
        let output = columns.process(&input);
        let offsets: Vec<_> =
            (0..200).map(|x| (input.at(0, x, 0) - output.at(0, x, 0)) / 257.0).collect();
        let change =
            (offsets.iter().zip(&last).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / 200.0).sqrt();
        assert!(
            frame < 20 || (change < 0.15 && output.psnr(&clean) > 42.0),
            "{frame}: {change}, {}",
            output.psnr(&clean)
        );
        last = offsets;

        let psnr = rows.process(&with_offsets(&clean, [0.0, 5.0], frame as u64)).psnr(&clean);
        assert!(psnr > 37.0, "{frame}: {psnr}");
    }
    columns.flush();
    let clean = view(0);
    assert!(columns.process(&clean).psnr(&clean) > 55.0, "after a flush");
}
