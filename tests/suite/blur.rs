//! `convolve` and `deconvolve`. tests/python compares the same with SciPy.

use crate::bad_input::refuses_video;
use crate::filter::check;
use crate::notches::coffee;
use crate::support::reference::{Filter, convolve_directly};
use crate::support::rig::process;
use crate::support::*;

type Taps = Vec<(f64, f64, f64)>;

fn normalised(taps: impl Iterator<Item = (f64, f64, f64)>) -> Taps {
    let taps: Taps = taps.filter(|tap| tap.2 > 0.0).collect();
    let sum: f64 = taps.iter().map(|tap| tap.2).sum();
    taps.into_iter().map(|(x, y, weight)| (x, y, weight / sum)).collect()
}

fn sampled(radius: i32, weight: impl Fn(f64, f64) -> f64) -> Taps {
    let points = (-radius..=radius)
        .flat_map(|y| (-radius..=radius).map(move |x| (f64::from(x), f64::from(y))));
    normalised(points.map(|(x, y)| (x, y, weight(x, y))))
}

/// The share of a 100 x 100 grid of points in each pixel that lies in the disk.
fn disk(diameter: f64) -> Taps {
    let within = |i: i32| f64::from(i) / 100.0 - 0.495;
    sampled(diameter as i32, |x, y| {
        (0..10_000)
            .filter(|i| (x + within(i % 100)).hypot(y + within(i / 100)) <= diameter / 2.0)
            .count() as f64
    })
}

/// What a camera does, and not quite the plugin's PSF: each moment's light lands in the nearest pixel.
fn exposure(length: f64, degrees: f64) -> Taps {
    let (sine, cosine) = degrees.to_radians().sin_cos();
    let along = |i: i32| (f64::from(i) + 0.5) / 420.0 * length - length / 2.0;
    let hits = |x: f64, y: f64| {
        (0..420)
            .filter(|i| (along(*i) * cosine).round() == x && (-along(*i) * sine).round() == y)
            .count() as f64
    };
    sampled(length as i32, hits)
}

#[case]
fn built_in_psfs_match_a_direct_convolution() {
    let input = Frame::noise(&video_info("GRAY8", 130, 90), 1);
    let cases = [
        ("", sampled(8, |x, y| (-(x * x + y * y) / 8.0).exp())),
        ("psf=disk psf-size=9", disk(9.0)),
        ("psf=disk psf-size=4.6", disk(4.6)),
        ("psf=motion psf-size=15", exposure(15.0, 0.0)),
        ("psf=motion psf-size=6 psf-angle=-90", exposure(6.0, 90.0)),
        ("psf=motion psf-size=9.8995 psf-angle=45", sampled(3, |x, y| f64::from(x == -y))),
        ("psf=motion psf-size=0.1", vec![(0.0, 0.0, 1.0)]),
    ];
    for (psf, taps) in cases {
        for backend in BACKENDS {
            process(&format!("cudafftfilter mode=convolve {psf}"), backend, &input).assert_near(
                &convolve_directly(&input, &taps),
                1.0,
                psf,
            );
        }
    }
}

fn lopsided(width: u32, height: u32) -> (TempFile, Taps) {
    let mut random = fastrand::Rng::with_seed(width.into());
    let picture = image::GrayImage::from_fn(width, height, |x, _| {
        image::Luma([if random.u32(..width * height) < 12 || x + 1 == width {
            random.u8(1..)
        } else {
            0
        }])
    });
    let offset = |at: u32, side: u32| f64::from(at) - f64::from(side / 2);
    let taps = normalised(
        picture
            .enumerate_pixels()
            .map(|(x, y, level)| (offset(x, width), offset(y, height), level.0[0].into())),
    );
    (TempFile::picture("psf.png", picture), taps)
}

#[case]
fn lopsided_and_even_sized_pictures_as_psfs() {
    let input = Frame::noise(&video_info("GRAY16_LE", 140, 100), 2);
    for (width, height) in [(1, 1), (2, 1), (4, 6), (7, 3), (80, 9), (255, 255)] {
        let (file, taps) = lopsided(width, height);
        for backend in BACKENDS {
            let output = process(
                &format!("cudafftfilter mode=convolve psf=image psf-location={file}"),
                backend,
                &input,
            );
            output.assert_near(
                &convolve_directly(&input, &taps),
                1.0,
                &format!("{width}x{height} on {backend}"),
            );
        }
    }
}

#[case]
fn convolution_follows_the_formula_in_every_format() {
    let (file, taps) = lopsided(6, 5);
    for format in FORMATS {
        let input = Frame::noise(&video_info(format, 70, 54), 3);
        check(
            &Filter::convolve(&format!("psf=image psf-location={file}"), taps.clone())
                .gains(1.5, 0.25),
            &input,
        );
        check(&Filter::convolve("psf=motion psf-size=7", exposure(7.0, 0.0)), &input);
    }
}

/// Such a PSF reaches across the whole of subsampled chroma, which here has a size that the GPU
/// transforms directly. One response is real but not even, and the other complex.
#[case]
fn slanted_and_lopsided_psfs_on_the_chroma_of_video_sizes() {
    let (file, taps) = lopsided(4, 3);
    let filters = [
        Filter::convolve(
            "psf=motion psf-size=4.24264069 psf-angle=45",
            sampled(1, |x, y| f64::from(x == -y)),
        ),
        Filter::convolve(&format!("psf=image psf-location={file}"), taps).gains(1.5, 0.25),
    ];
    for filter in &filters {
        check(filter, &Frame::noise(&video_info("P010_10LE", 1280, 720), 5));
    }
    if can_include(driver::is_large_machine(), driver::LARGE_MACHINE) {
        for height in [540, 720, 1080, 1440, 2160] {
            check(&filters[1], &Frame::noise(&video_info("Y42B", 1280, height), 6));
        }
    }
}

/// Blurs, adds noise of one level and crops, so that light from outside the frame falls inside it.
/// Returns the sharp crop and the blurred one.
fn photographed(scene: &Frame, taps: &Taps) -> [Frame; 2] {
    let blurred = convolve_directly(scene, taps);
    let info = video_info("GRAY8", scene.channels[0].width - 48, scene.channels[0].height - 48);
    let mut random = fastrand::Rng::with_seed(4);
    let mut noise = || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
    [
        Frame::new(&info, |_, x, y| scene.at(0, x + 24, y + 24)),
        Frame::new(&info, |_, x, y| blurred.at(0, x + 24, y + 24) + noise()),
    ]
}

#[case]
fn deconvolution_restores_the_whole_frame() {
    let rocket = Frame::photograph(&video_info("GRAY8", 640, 427), "rocket.jpg");
    // Even with no edges to handle, the formula gains under 3 dB on the rocket.
    for (name, scene, [motion_gain, disk_gain]) in
        [("coffee", coffee("GRAY8"), [3.0, 2.0]), ("rocket", rocket, [1.5, 1.5])]
    {
        let motions = (0..180).step_by(30).map(|angle| {
            (
                format!("psf=motion psf-size=15 psf-angle={angle}"),
                exposure(15.0, angle.into()),
                motion_gain,
            )
        });
        for (psf, taps, least_gain) in
            motions.chain([("psf=disk psf-size=9".into(), disk(9.0), disk_gain)])
        {
            let [sharp, blurred] = photographed(&scene, &taps);
            let [cpu, cuda] = BACKENDS.map(|backend| {
                process(&format!("cudafftfilter mode=deconvolve {psf}"), backend, &blurred)
            });
            cpu.assert_near(&cuda, 1.0, &psf);
            let gain = cpu.psnr(&sharp) - blurred.psnr(&sharp);
            assert!(gain >= least_gain, "{name}, {psf} gains {gain} dB");
        }
    }
}

#[case]
fn deconvolution_undoes_a_lopsided_blur() {
    let (file, taps) = lopsided(6, 5);
    let [sharp, blurred] = photographed(&coffee("GRAY8"), &taps);
    for backend in BACKENDS {
        let restored = process(
            &format!("cudafftfilter mode=deconvolve psf=image psf-location={file}"),
            backend,
            &blurred,
        );
        assert!(restored.psnr(&sharp) > blurred.psnr(&sharp) + 3.0);
    }
}

/// Tiles lie elsewhere in a crop, so a seam would show as a difference. The filter reaches 221 pixels.
#[case]
fn deconvolution_leaves_no_seam_at_any_balance() {
    let frame = Frame::photograph(&video_info("GRAY8", 4500, 200), "coffee.png");
    let crop = Frame::new(&video_info("GRAY8", 4000, 200), |_, x, y| frame.at(0, x + 300, y));
    for (balance, backend) in [("1e-6", "cpu"), ("0.01", "cuda"), ("1000", "cpu")] {
        let element =
            format!("cudafftfilter mode=deconvolve psf=motion psf-size=41 balance={balance}");
        let mut outputs = Vec::new();
        let log = log::of(|| {
            outputs.extend([&frame, &crop].map(|input| process(&element, backend, input)))
        });
        assert!(!log.contains("4500x200 in 1x"), "{log}");
        let inner = video_info("GRAY8", 3500, 200);
        let [whole, part] = [(0, 550), (1, 250)]
            .map(|(index, left)| Frame::new(&inner, |_, x, y| outputs[index].at(0, x + left, y)));
        whole.assert_near(&part, 1.0, balance);
    }
}

#[case]
fn a_measured_psfs_sky_is_taken_off_when_deconvolving() {
    let star = |x: f64, y: f64| (-(x * x + y * y) / 8.0).exp();
    let [sharp, blurred] = photographed(&coffee("GRAY8"), &sampled(8, star));
    let restored = |sky: f64, noise: f64| {
        let mut random = fastrand::Rng::with_seed(1);
        let file = TempFile::picture(
            "star.png",
            image::GrayImage::from_fn(63, 63, |x, y| {
                let level = sky
                    + noise * (random.f64() + random.f64() - 1.0)
                    + 200.0 * star(f64::from(x) - 31.0, f64::from(y) - 31.0);
                image::Luma([level.round() as u8])
            }),
        );
        process(&format!("cudafftfilter mode=deconvolve psf-location={file}"), "cpu", &blurred)
            .psnr(&sharp)
    };
    let on_black = restored(0.0, 0.0);
    assert!(on_black > blurred.psnr(&sharp) + 1.5);
    assert!(restored(10.0, 0.0) == on_black && restored(40.0, 3.0) > on_black - 0.3);
}

#[case]
fn a_psf_that_fills_its_picture_has_no_sky() {
    let input = Frame::photograph(&video_info("GRAY8", 100, 80), "coffee.png");
    let restored = |margin: u32, level: fn(u32, u32) -> u8| {
        let inside = |at: u32| at.checked_sub(margin).filter(|at| *at < 9);
        let picture = image::GrayImage::from_fn(9 + 2 * margin, 9 + 2 * margin, |x, y| {
            image::Luma([inside(x).zip(inside(y)).map_or(0, |(x, y)| level(x, y))])
        });
        let file = TempFile::picture("psf.png", picture);
        process(&format!("cudafftfilter mode=deconvolve psf-location={file}"), "cpu", &input)
    };
    for level in [|_, _| 200, |x: u32, y: u32| (200 - 20 * (x.abs_diff(4) + y.abs_diff(4))) as u8] {
        restored(0, level).assert_near(&restored(3, level), 1.0, "tight against padded");
    }
}

#[case]
fn deconvolution_in_every_format() {
    for format in FORMATS {
        let info = video_info(format, 75, 61);
        let (flat, photograph) = (
            Frame::scaled(&info, |channel, _, _| 0.9 - 0.2 * channel as f64),
            Frame::photograph(&info, "coffee.png"),
        );
        let element = "cudafftfilter mode=deconvolve psf=motion psf-size=9 psf-angle=30";
        let [cpu, cuda] = BACKENDS.map(|backend| {
            let mut rig = Rig::new(element, backend);
            rig.process(&flat).assert_same(&flat, backend);
            rig.process(&photograph)
        });
        assert!(cpu != photograph);
        cpu.assert_near(&cuda, 1.0, format);
    }
    let tiny = Frame::new(&video_info("NV12", 1, 1), |_, _, _| 99.0);
    process("cudafftfilter mode=deconvolve psf=disk psf-size=40", "cuda", &tiny)
        .assert_same(&tiny, "1x1");
}

#[case]
fn bad_psfs_are_named() {
    let element =
        |file: &TempFile| format!("cudafftfilter mode=convolve psf=image psf-location={file}");
    refuses_video(
        &element(&TempFile::picture("black.png", image::GrayImage::new(5, 5))),
        &["psf-location", "black.png", "all black"],
    );
    refuses_video(
        &element(&TempFile::with(b"P5 256 3 255 ")),
        &["psf-location", "256x3", "255x255"],
    );
    refuses_video(&element(&TempFile::with(b"hello")), &["psf-location", "not a PNG"]);
    refuses_video("cudafftfilter mode=deconvolve psf=image", &["Set psf-location"]);
    refuses_video("cudafftfilter mode=convolve psf-size=40", &["psf-size 40", "at most 31"]);
}
