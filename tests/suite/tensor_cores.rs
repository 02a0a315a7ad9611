//! `cudafftfilter` in fp16: where the planner takes that route, and that the promised accuracy holds there.

use std::f64::consts::TAU;

use crate::filter::check;
use crate::methods::{check_against_cpu, check_method, ringing};
use crate::support::frames::interlaced;
use crate::support::reference::Filter;
use crate::support::rig::process;
use crate::support::*;

const IN_TILES: &str = "tiles of 256x256, on tensor cores";
const ON_TENSOR_CORES: &str = "on tensor cores";

/// Runs `body` with the factor on a frame's sides at which tiles of 256 are the cheapest. The stand-in plays a board,
/// for which that is 1.
fn with_tensor_cores(body: impl FnOnce(usize)) {
    if driver::is_gpu() {
        let log = log::of(|| {
            drop(process(
                &reaching(0.2).element(),
                "cuda",
                &Frame::noise(&video_info("GRAY8", 1600, 1200), 0),
            ))
        });
        require(log.contains(IN_TILES), "tensor cores and 135 KiB of shared memory");
        return body(3);
    }
    process::alone_as("orin", &[("STAND_IN_BOARD", "orin")], || body(1));
}

/// It reaches about 30 samples, and changes most frequencies.
fn reaching(stop_gain: f64) -> Filter {
    Filter::notches(0, [0.05, 0.15, 0.25, 0.35].map(|fx| [fx, 0.1, 0.025]).into())
        .gains(1.1, stop_gain)
}

/// Full-scale noise, and bands of the stripes and chequers on which rounding errors add up.
fn hard_pictures(width: usize, height: usize) -> [Frame; 3] {
    let (info, mut random) = (video_info("GRAY8", width, height), fastrand::Rng::with_seed(1));
    let waves =
        [[0.5, 0.0], [0.0, 0.5], [0.5, 0.5], [0.25, 0.0], [0.043, 0.025], [0.11, 0.07], [0.0, 0.0]];
    let stripes = |_, x: usize, y: usize| match waves.get(y * 9 / height) {
        Some([fx, fy]) => f64::from((TAU * (fx * x as f64 + fy * y as f64) + 0.1).sin() > 0.0),
        None => ((x / 3 + y / 8) % 2) as f64,
    };
    [
        Frame::noise(&info, 2),
        Frame::scaled(&info, |_, _, _| f64::from(random.bool())),
        Frame::scaled(&info, stripes),
    ]
}

#[case]
fn the_accuracy_holds_at_the_largest_gain() {
    with_tensor_cores(|scale| {
        // Hard edges all over the spectrum, and no symmetry.
        let ragged = |gain: f64| {
            Filter::notches(16, vec![[0.11, -0.07, 0.001], [0.3, 0.2, 0.15], [0.1, 0.4, 0.1]])
                .gains(gain, 0.0)
        };
        for input in hard_pictures(560 * scale, 384 * scale) {
            check_method(&reaching(0.0), &input, &[IN_TILES]);
            check_method(
                &Filter::radial("bandstop", 16, 0.002, 0.5).gains(1.1, 0.0),
                &input,
                &["in stages, on tensor cores"],
            );
            for gain in [0.88, 1.1] {
                check_method(&ragged(gain), &input, &["in stages, on tensor cores"]);
            }
        }
        for input in hard_pictures(331 * scale, 197 * scale) {
            check_method(&ragged(1.0), &input, &["Bluestein's method, on tensor cores"]);
            // This takes the finest stripes out, and so transforms them at their full size.
            check_method(
                &Filter::notches(0, vec![[0.5, 0.0, 0.02], [0.0, 0.5, 0.02], [0.11, 0.07, 0.001]]),
                &input,
                &["Bluestein", ON_TENSOR_CORES],
            );
        }
    });
}

#[case]
fn higher_gains_and_deeper_samples_stay_in_float32() {
    with_tensor_cores(|scale| {
        for (format, settings) in [
            ("GRAY8", reaching(-0.01).element()),
            ("GRAY8", "cudafftfilter mode=deconvolve psf=motion psf-size=9 balance=0.004".into()),
            ("GRAY16_LE", reaching(0.0).element()),
        ] {
            let input = Frame::noise(&video_info(format, 400 * scale, 400 * scale), 1);
            let log = log::of(|| check_against_cpu(&settings, &input, &[]));
            assert!(!log.contains(ON_TENSOR_CORES), "{log}");
        }
    });
}

#[case]
fn a_response_of_one_changes_nothing() {
    with_tensor_cores(|scale| {
        for input in hard_pictures(560 * scale, 384 * scale) {
            let element = "cudafftfilter mode=convolve psf=disk psf-size=51 stop-gain=1";
            assert_mentions(
                &log::of(|| process(element, "cuda", &input).assert_same(&input, element)),
                &[IN_TILES],
            );
        }
    });
}

/// Each way for samples to come and go, with more tiles than blocks.
#[case]
fn tiles_in_every_layout() {
    with_tensor_cores(|scale| {
        let info = |format, width: usize, height: usize| {
            video_info(format, width * scale + width % 2, height * scale)
        };
        let fields = interlaced(&info("GRAY8", 560, 768), "interleaved");
        let layouts = [
            ("GRAY8", 779),
            ("NV12", 752),
            ("YUY2", 752),
            ("xRGB", 560),
            ("RGB", 561),
            ("I420", 746),
        ];
        for info in
            layouts.map(|(format, width)| info(format, width, 570)).into_iter().chain([fields])
        {
            check_against_cpu(
                &reaching(0.2).offset(3.0).element(),
                &Frame::noise(&info, 1),
                &[IN_TILES],
            );
        }
        let weights = image::GrayImage::from_fn(45, 38, |x, y| image::Luma([(x * y % 200) as u8]));
        let file = TempFile::picture("psf.png", weights);
        let element = format!("cudafftfilter mode=convolve psf-location={file}");
        check_against_cpu(&element, &Frame::noise(&info("GRAY8", 601, 570), 2), &[IN_TILES]);
    });
}

#[case]
fn deconvolution_stays_within_a_level_of_the_cpus_almost_everywhere() {
    with_tensor_cores(|scale| {
        let photographs = ["NV12", "RGBA"].map(|format| {
            Frame::photograph(&video_info(format, 680 * scale, 400 * scale), "coffee.png")
        });
        for input in hard_pictures(681 * scale, 400 * scale).into_iter().chain(photographs) {
            for psf in ["psf=motion psf-size=9 psf-angle=30", "psf=motion psf-size=3 balance=0.005"]
            {
                let element = format!("cudafftfilter mode=deconvolve {psf}");
                let log = log::of(|| {
                    let [cpu, cuda] = BACKENDS.map(|backend| process(&element, backend, &input));
                    cuda.assert_near(&cpu, 2.0, &element);
                    let (cpu, cuda) = (&cpu.channels[0].levels, &cuda.channels[0].levels);
                    let far = cpu.iter().zip(cuda).filter(|(a, b)| (*a - *b).abs() > 1.0).count();
                    assert!(far <= cpu.len() / 100_000, "{far} samples for {element}");
                });
                assert_mentions(&log, &[IN_TILES]);
            }
        }
    });
}

#[case]
fn a_gpu_with_less_shared_memory_does_without_what_does_not_fit() {
    process::alone_as(
        "rtx",
        &[(driver::VARIABLE, "stand-in"), ("STAND_IN_SHARED_KIB", "99")],
        || {
            let log = log::of(|| {
                check_against_cpu(
                    &reaching(0.2).element(),
                    &Frame::noise(&video_info("GRAY8", 1600, 800), 1),
                    &[],
                );
                check(&ringing(), &Frame::noise(&video_info("GRAY8", 4001, 5), 1));
            });
            assert!(!log.contains(IN_TILES) && log.contains("Bluestein's method\n"), "{log}");
        },
    );
}

/// No blur can have left these. They are amplified tenfold, and their rounding errors with them.
#[case]
fn deconvolution_of_full_stripes_at_its_highest_gain_stays_within_two_levels() {
    with_tensor_cores(|scale| {
        let input = Frame::scaled(&video_info("GRAY8", 680 * scale, 400 * scale), |_, x, _| {
            f64::from(x % 17 < 8)
        });
        let element = "cudafftfilter mode=deconvolve psf=motion psf-size=15 balance=0.005";
        let [cpu, cuda] = BACKENDS.map(|backend| process(element, backend, &input));
        cuda.assert_near(&cpu, 2.0, element);
    });
}

/// A notch by the Nyquist frequency has long taps, which its margins leave out.
#[case]
fn found_notches_agree_with_the_cpus() {
    with_tensor_cores(|scale| {
        for ([fx, fy], words) in [([0.497, 0.497], &[][..]), ([0.21, 0.13], &[IN_TILES])] {
            let mut random = fastrand::Rng::with_seed(1);
            let level = |_, x: usize, y: usize| {
                120.0 + 16.0 * random.f64() + 60.0 * (TAU * (fx * x as f64 + fy * y as f64)).sin()
            };
            let input = Frame::new(&video_info("GRAY8", 680 * scale, 400 * scale), level);
            let width = if words.is_empty() { 0.0 } else { 0.04 };
            check_against_cpu(
                &format!("cudafftfilter mode=autonotch notch-width={width}"),
                &input,
                words,
            );
        }
    });
}
