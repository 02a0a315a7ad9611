//! `cudafftfilter`'s radial modes against the reference.

use crate::support::frames::{interlaced, with_field};
use crate::support::reference::Filter;
use crate::support::rig::process;
use crate::support::*;

/// Holds each back end against the reference and the two against each other.
#[track_caller]
pub fn check(filter: &Filter, input: &Frame) -> [Frame; 2] {
    let expected = filter.apply(input);
    let outputs = BACKENDS.map(|backend| {
        let output = process(&filter.element(), backend, input);
        output.assert_near(
            &expected,
            input.tolerance(),
            &format!("{} on {backend}", filter.element()),
        );
        output
    });
    outputs[0].assert_near(&outputs[1], 1.0, &format!("{}, cpu against cuda", filter.element()));
    outputs
}

#[case]
fn every_format_with_default_settings() {
    for format in FORMATS {
        let info = video_info(format, 131, 117);
        check(&Filter::default(), &Frame::noise(&info, 1));
        check(&Filter::default(), &Frame::photograph(&info, "coffee.png"));
    }
}

#[case]
fn every_format_with_a_long_reach() {
    for format in FORMATS {
        let input = Frame::noise(&video_info(format, 75, 51), 2);
        check(&Filter::radial("highpass", 0, 0.02, 0.25).offset(3.0), &input);
        check(&Filter::radial("lowpass", 8, 0.004, 0.25), &input);
    }
}

#[case]
fn every_mode_and_shape() {
    for input in [
        Frame::photograph(&video_info("I420_10LE", 300, 200), "coffee.png"),
        Frame::noise(&video_info("NV12", 150, 110), 3),
    ] {
        for mode in ["lowpass", "highpass", "bandpass", "bandstop"] {
            for (order, cutoff, high) in
                [(0, 0.03, 0.2), (0, 0.5, 0.5), (1, 0.1, 0.4), (2, 0.05, 0.1), (16, 0.24, 0.5)]
            {
                check(&Filter::radial(mode, order, cutoff, high), &input);
            }
        }
    }
}

#[case]
fn gains_mean_and_offset() {
    for info in [
        video_info("GRAY16_LE", 90, 70),
        video_info("P010_10LE", 90, 70),
        with_field(&video_info("I420", 90, 70), "colorimetry", "1:4:0:0"),
    ] {
        let input = Frame::photograph(&info, "coffee.png");
        let high_pass = || Filter::radial("highpass", 0, 0.05, 0.25);
        check(&high_pass().gains(2.0, 1.0), &input);
        check(&high_pass().gains(10.0, 0.0), &input);
        check(&high_pass().without_mean(), &input);
        check(&high_pass().without_mean().offset(100.5), &input);
        check(&Filter::default().gains(0.5, -0.25).without_mean(), &input);
        check(&Filter::default().gains(-1.0, 0.0).offset(-7.0), &input);
    }
}

#[case]
fn a_response_of_one_returns_the_input() {
    for format in FORMATS {
        let input = Frame::noise(&video_info(format, 67, 45), 4);
        for backend in BACKENDS {
            process("cudafftfilter stop-gain=1", backend, &input).assert_same(&input, backend);
            process("cudafftfilter mode=notch", backend, &input).assert_same(&input, backend);
        }
    }
}

/// An FFT of a prime length can gather the rounding errors of a bright line at its first sample.
#[case]
fn a_response_of_one_is_exact_at_prime_sizes() {
    let all_pass = Filter::radial("lowpass", 16, 0.001, 0.25).gains(1.0, 1.0).element();
    for (width, height) in [(5441, 2), (2, 5441), (2642, 61), (59, 1321)] {
        let info = video_info("GRAY16_LE", width, height);
        let corner = |_, x: usize, y: usize| if x + y < 2 { 0.0 } else { 61003.0 };
        for input in [
            Frame::new(&info, |_, _, _| 61003.0),
            Frame::new(&info, corner),
            Frame::noise(&info, 4),
        ] {
            BACKENDS.iter().for_each(|backend| {
                process(&all_pass, backend, &input).assert_same(&input, backend)
            });
        }
    }
}

#[case]
fn the_smallest_frames() {
    for format in ["GRAY8", "NV12", "YUY2", "I420_10LE", "RGB"] {
        for (width, height) in [(1, 1), (1, 2), (2, 1), (3, 3), (1, 70), (70, 1)] {
            let info = video_info(format, width, height);
            check(&Filter::default(), &Frame::noise(&info, 5));
            check(
                &Filter::radial("highpass", 2, 0.001, 0.25),
                &Frame::noise(&interlaced(&info, "interleaved"), 6),
            );
        }
    }
}

#[case]
fn the_longest_sides() {
    for (width, height) in [(8192, 3), (3, 8192), (8191, 2)] {
        let input = Frame::photograph(&video_info("GRAY16_LE", width, height), "rocket.jpg");
        check(&Filter::default(), &input);
        check(&Filter::radial("highpass", 16, 0.001, 0.25), &input);
    }
}

/// At the Nyquist frequency, taps that noise would hardly notice all add up.
#[case]
fn alternating_and_dithered_pictures() {
    let ordered = |x: usize, y: usize| {
        [[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]][y % 4][x % 4]
    };
    let patterns: [&dyn Fn(usize, usize) -> bool; 4] =
        [&|_, y| y % 2 == 0, &|x, _| (x + x / 77) % 2 == 0, &|x, y| (x + y) % 2 == 0, &|x, y| {
            ordered(x, y) < 6 + (x / 30 + y / 40) % 5
        }];
    let filters = [
        Filter::notches(0, vec![[0.0, 0.48, 0.02]]),
        Filter::notches(2, vec![[0.47, 0.45, 0.05]]),
        Filter::radial("lowpass", 1, 0.3, 0.5),
        Filter::default(),
        Filter::radial("highpass", 0, 0.11, 0.5),
    ];
    for format in ["NV12", "I420_10LE"] {
        for pattern in patterns {
            let input =
                Frame::scaled(&video_info(format, 210, 300), |_, x, y| f64::from(pattern(x, y)));
            filters.iter().for_each(|filter| drop(check(filter, &input)));
        }
    }
}

#[case]
fn large_frames() {
    driver::require_large_machine();
    for (format, width, height) in
        [("NV12", 3840, 2160), ("RGBA", 1921, 1081), ("GRAY16_LE", 4099, 2203)]
    {
        let input = Frame::photograph(&video_info(format, width, height), "coffee.png");
        std::thread::scope(|scope| {
            for filter in [
                Filter::default(),
                Filter::radial("highpass", 0, 0.01, 0.25),
                Filter::radial("lowpass", 0, 0.001, 0.25),
                Filter::radial("lowpass", 16, 0.001, 0.25),
            ] {
                let input = &input;
                scope.spawn(move || check(&filter, input));
            }
        });
    }
}

/// A cosine that is even about the edges is its own mirror image, so the filter only scales it.
#[case]
fn the_largest_frame() {
    driver::require_large_machine();
    let info = video_info("GRAY8", 8192, 8192);
    for (filter, [fx, fy]) in [
        (Filter::default(), [1024.0, 1600.0]),
        (Filter::radial("lowpass", 16, 0.001, 0.25), [12.0, 11.0]),
    ] {
        let [fx, fy] = [fx / 16384.0, fy / 16384.0];
        let wave = |f: f64| -> Vec<f64> {
            (0..8192).map(|i| (std::f64::consts::TAU * f * (f64::from(i) + 0.5)).cos()).collect()
        };
        let (across, down) = (wave(fx), wave(fy));
        let frame =
            |amplitude: f64| Frame::new(&info, |_, x, y| 128.0 + amplitude * across[x] * down[y]);
        let (input, expected) = (frame(100.0), frame(100.0 * filter.response(fx, fy).re));
        for backend in BACKENDS {
            process(&filter.element(), backend, &input).assert_near(&expected, 1.0, backend);
        }
    }
}

#[case]
fn fields_are_filtered_apart() {
    for format in ["GRAY8", "NV12", "UYVY", "I420_10LE", "BGRA"] {
        for height in [96, 99] {
            let input =
                Frame::noise(&interlaced(&video_info(format, 80, height), "interleaved"), 7);
            check(&Filter::default(), &input);
            check(&Filter::radial("highpass", 0, 0.02, 0.25), &input);
        }
    }
    let combed = Frame::new(&interlaced(&video_info("GRAY8", 40, 40), "interleaved"), |_, _, y| {
        [50.0, 200.0][y % 2]
    });
    check(&Filter::default(), &combed)
        .iter()
        .for_each(|output| output.assert_same(&combed, "combed"));
}

#[case]
fn mixed_interlacing_follows_each_buffer() {
    use gst_video::prelude::*;
    let progressive = video_info("GRAY8", 40, 40);
    let mixed = interlaced(&progressive, "mixed");
    for backend in BACKENDS {
        let mut rig = Rig::new("cudafftfilter", backend);
        rig.set_caps(&mixed.to_caps().unwrap());
        for info in [&mixed, &progressive, &mixed] {
            let input = Frame::noise(info, 8);
            let mut buffer = input.to_buffer();
            if info.is_interlaced() {
                buffer.make_mut().set_video_flags(gst_video::VideoBufferFlags::INTERLACED);
            }
            Frame::from_buffer(info, &rig.push(buffer)).assert_near(
                &Filter::default().apply(&input),
                1.0,
                backend,
            );
        }
    }
}

#[case]
fn random_formats_sizes_strides_and_settings() {
    for seed in 0..if driver::is_large_machine() { 600 } else { 120 } {
        let mut random = fastrand::Rng::with_seed(seed);
        let format = FORMATS[random.usize(..FORMATS.len())];
        let mut info = video_info(format, random.usize(1..260), random.usize(1..200));
        if random.usize(..5) == 0 {
            info = interlaced(&info, "interleaved");
        }
        let input = if random.bool() {
            Frame::noise(&info, seed)
        } else {
            Frame::photograph(&info, "coffee.png")
        };

        let mut frequency = || (0.001 * 500_f64.powf(random.f64().sqrt()) * 1e4).round() / 1e4;
        let (a, b, c) = (frequency(), frequency(), frequency());
        let order = [0, 0, 1, 2, 5, 16][random.usize(..6)];
        let mut filter = match random
            .choice(["lowpass", "highpass", "bandpass", "bandstop", "notch"])
            .unwrap()
        {
            "notch" => Filter::notches(order, vec![[a, -b, (c / 4.0).max(0.001)], [c, a, 0.02]]),
            mode => Filter::radial(mode, order, a.min(b), a.max(b)),
        };
        if random.bool() {
            filter = filter
                .gains(f64::from(random.i32(-8..16)) / 4.0, f64::from(random.i32(0..5)) / 4.0);
        }
        if random.bool() {
            filter = filter.without_mean().offset(f64::from(random.i32(-20..100)));
        }
        if !info.is_rgb() && random.usize(..4) == 0 {
            filter = filter.luma_only();
        }

        let (padding, is_split) = (random.usize(..40), random.bool());
        let case = format!("seed {seed}, {}", filter.element());
        let expected = filter.apply(&input);
        let [cpu, cuda] = BACKENDS.map(|backend| {
            let mut rig = Rig::new(&filter.element(), backend);
            rig.set_caps(&info.to_caps().unwrap());
            let output =
                Frame::from_buffer(&info, &rig.push(input.to_padded_buffer(padding, is_split)));
            output.assert_near(&expected, input.tolerance(), &format!("{case} on {backend}"));
            output
        });
        cpu.assert_near(&cuda, 1.0, &case);
    }
}

/// Both margins are near every sample, and the response has its sharpest kink at the Nyquist frequency.
#[case]
fn narrow_frames_of_noise_at_sixteen_bits() {
    let filters = [
        Filter::radial("lowpass", 0, 0.5, 0.5),
        Filter::radial("bandstop", 0, 0.0818, 0.4502).gains(2.0, 1.0),
    ];
    for seed in 0..12 {
        let input = Frame::noise(&video_info("GRAY16_LE", 64, 300), seed);
        filters.iter().for_each(|filter| drop(check(filter, &input)));
    }
}
