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

/// The plugin's own PSF, read off its answer to a single bright pixel.
fn impulse_response(psf: &str) -> Taps {
    let impulse = Frame::new(&video_info("GRAY16_LE", 61, 61), |_, x, y| {
        if (x, y) == (30, 30) { 65535.0 } else { 0.0 }
    });
    let answer = process(&format!("cudafftfilter mode=convolve {psf}"), "cpu", &impulse);
    sampled(30, |x, y| answer.at(0, (x + 30.0) as usize, (y + 30.0) as usize))
}

#[test]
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

#[test]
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

#[test]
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
#[test]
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
    if !driver::skip_on_a_small_machine() {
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

#[test]
fn deconvolution_restores_the_whole_frame() {
    let rocket = Frame::photograph(&video_info("GRAY8", 640, 427), "rocket.jpg");
    // Even with no edges to handle, the formula gains under 3 dB on the rocket.
    for (name, scene, [motion_gain, disk_gain]) in
        [("coffee", coffee("GRAY8"), [3.0, 2.0]), ("rocket", rocket, [1.5, 1.5])]
    {
        let motions = (0..180)
            .step_by(15)
            .map(|angle| (format!("psf=motion psf-size=15 psf-angle={angle}"), motion_gain));
        for (psf, least_gain) in motions.chain([("psf=disk psf-size=9".into(), disk_gain)]) {
            let [sharp, blurred] = photographed(&scene, &impulse_response(&psf));
            let [cpu, cuda] = BACKENDS.map(|backend| {
                process(&format!("cudafftfilter mode=deconvolve {psf}"), backend, &blurred)
            });
            cpu.assert_near(&cuda, 1.0, &psf);
            let gain = cpu.psnr(&sharp) - blurred.psnr(&sharp);
            println!("{name}, {psf}: {gain:.2} dB");
            assert!(gain >= least_gain, "{name}, {psf} gains {gain} dB");
        }
    }
}

#[test]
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

#[test]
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

#[test]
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
