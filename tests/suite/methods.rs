//! Each of `cudafftfilter`'s methods, at the sizes and settings that lead to it.

use crate::filter::check;
use crate::support::frames::interlaced;
use crate::support::reference::Filter;
use crate::support::rig::process;
use crate::support::*;

/// Checks the filter, and that the log names the method with these words.
#[track_caller]
pub fn check_method(filter: &Filter, input: &Frame, words: &[&str]) {
    assert_mentions(&log::of(|| drop(check(filter, input))), words);
}

/// For frames on which the reference would be slow. The CPU has one whole-frame method, and never leaves slices out.
#[track_caller]
pub fn check_against_cpu(element: &str, input: &Frame, words: &[&str]) {
    let log = log::of(|| {
        let [cpu, cuda] = BACKENDS.map(|backend| process(element, backend, input));
        assert!(cpu != *input, "{element} changes nothing");
        cuda.assert_near(&cpu, 1.0, &format!("{element}, cuda against cpu"));
    });
    assert_mentions(&log, words);
}

/// The sizes put the picture's edges on both sides of those of a block, and inside its margins.
#[case]
fn a_narrow_gaussian_is_convolved_without_a_transform() {
    for (cutoff, taps) in [(0.15, 13), (0.097, 15), (0.083, 17), (0.055, 25), (0.04, 33)] {
        for (format, width, height) in
            [("GRAY8", 481, 97), ("RGB", 239, 64), ("GRAY16_LE", 448, 79), ("GRAY8", 5, 300)]
        {
            let info = video_info(format, width, height);
            let blocks = Frame::scaled(&info, |_, x, y| ((x / 37 + y / 23) % 2) as f64);
            let low_pass = Filter::radial("lowpass", 0, cutoff, 0.5);
            check_method(&low_pass, &blocks, &[&format!("directly, with {taps} taps")]);
            check(&Filter::radial("highpass", 0, cutoff, 0.5), &Frame::noise(&info, 1));
        }
    }
}

/// Rows of bytes that divide by 16 are stored in another way.
#[case]
fn the_direct_method_on_aligned_rows() {
    for (format, width, height) in [
        ("GRAY8", 16, 1),
        ("GRAY8", 240, 17),
        ("GRAY8", 496, 131),
        ("I420", 480, 70),
        ("NV12", 256, 66),
    ] {
        let info = video_info(format, width, height);
        for info in [interlaced(&info, "interleaved"), info] {
            let filter = Filter::radial("lowpass", 0, 0.07, 0.5).gains(2.5, 0.0).offset(-9.0);
            check_method(&filter, &Frame::noise(&info, 1), &["directly"]);
        }
    }
}

/// At these cutoffs the taps that are cut off are as large as they may be.
#[case]
fn a_direct_convolution_is_accurate_at_the_limits_of_its_reach() {
    let mut random = fastrand::Rng::with_seed(1);
    for (format, cutoffs) in
        [("GRAY8", [0.038, 0.075, 0.2, 0.22]), ("GRAY16_LE", [0.04, 0.08, 0.18, 0.19])]
    {
        let input =
            Frame::scaled(&video_info(format, 600, 400), |_, _, _| f64::from(random.bool()));
        for cutoff in cutoffs {
            let filter = Filter::radial("lowpass", 0, cutoff, 0.5);
            check_method(&filter, &input, &["directly"]);
        }
    }
}

/// Each of these sizes is covered best by another length of the large tiles, across and down.
#[case]
fn every_tile_length() {
    let check_tiles = |filter: &Filter, [width, height]: [usize; 2], words: &str| {
        let input = Frame::noise(&video_info("GRAY16_LE", width, height), width as u64);
        check_method(filter, &input, &[words]);
    };
    for length in [256, 512, 768, 1024, 1280, 1536, 2048, 2560, 3072, 4096] {
        // This one leaves slices out, which makes shorter rows cheaper than the longest.
        if length < 4096 {
            let low_pass = Filter::radial("lowpass", 0, 0.02, 0.25);
            check_tiles(&low_pass, [length - 70, 300], &format!("tiles of {length}x"));
        }
        let reach = (length / 4).min(127);
        let side = 2 * reach + 1;
        let line = |degrees: u32, [x, y]: [f64; 2]| {
            let offsets = (0..side).map(|tap| tap as f64 - reach as f64);
            let taps = offsets.map(|offset| (x * offset, y * offset, 1.0 / side as f64));
            Filter::convolve(&format!("psf-angle={degrees} psf-size={side}"), taps.collect())
        };
        let kept = length - 2 * reach;
        check_tiles(&line(0, [1.0, 0.0]), [kept, 3], &format!("tiles of {length}x"));
        // Longer columns are seldom worth their cost, and take a large picture to show it.
        let ending = format!("x{length}\n");
        if length <= 1536 {
            let input = Frame::noise(&video_info("GRAY16_LE", 200, 2 * kept), 1);
            check_against_cpu(&line(90, [0.0, 1.0]).element(), &input, &[&ending]);
            continue;
        }
        if !can_include(driver::is_large_machine(), "a real GPU in a machine with 16 GB") {
            continue;
        }
        let gain = |row: f64| reference::low_pass((row / 8192.0 - 0.5).abs(), 0.0012, 0);
        let (mask, file) = (
            (0..8192).map(|y| gain(y.into()) as f32).collect::<Vec<_>>(),
            TempFile::named("mask.tif"),
        );
        let mut writer =
            tiff::encoder::TiffEncoder::new(std::fs::File::create(&file.0).unwrap()).unwrap();
        writer.write_image::<tiff::encoder::colortype::Gray32Float>(1, 8192, &mask).unwrap();
        let filter = Filter::new(format!("mask-location={file}"), move |_, fy| {
            let row = (fy + 0.5) * 8192.0;
            (gain(row.floor()) + (gain(row.floor() + 1.0) - gain(row.floor())) * row.fract()).into()
        });
        check_tiles(&filter, [100, 2 * (length - 1250)], &ending);
    }
}

/// This notch rings for longer than any of these frames, and is not even in x or in y.
pub fn ringing() -> Filter {
    Filter::notches(16, vec![[0.11, -0.07, 0.001], [0.0, 0.0, 0.002], [0.3, 0.2, 0.15]]).offset(5.0)
}

#[case]
fn the_cosine_transform_at_every_width_and_height() {
    let wide = [1080, 1280, 1920, 2048, 2560, 3840, 4096].map(|width| [width, 360]);
    let tall = [1080, 1280, 1440, 1920, 2160].map(|height| [360, height]);
    let others = [[540, 960], [640, 720], [720, 640], [960, 540]];
    for [width, height] in wide.into_iter().chain(tall).chain(others) {
        let input = Frame::noise(&video_info("GRAY16_LE", width, height), 1);
        check_against_cpu(&ringing().element(), &input, &["as a whole\n"]);
    }
    check(&ringing(), &Frame::noise(&video_info("ARGB", 640, 360), 2));
    check(&ringing(), &Frame::noise(&interlaced(&video_info("GRAY8", 640, 720), "interleaved"), 3));
}

/// Between them, these sides have each radix, from one stage to four, and primes. A side that long does not fit
/// the shared memory of any GPU.
#[case]
fn the_whole_frame_in_stages_at_any_size() {
    let sizes = (1..=20).map(|side| [side, 41 - side]).chain([
        [2448, 6],
        [7, 3000],
        [323, 209],
        [4862, 2],
        [3, 8191],
    ]);
    let even = Filter::radial("bandstop", 16, 0.001, 0.47);
    for [width, height] in sizes {
        for format in ["GRAY8", "GRAY16_LE"] {
            let input = Frame::noise(&video_info(format, width, height), 1);
            [&even, &ringing()]
                .into_iter()
                .for_each(|filter| check_method(filter, &input, &["as a whole, "]));
        }
    }
    let wide_psf = "cudafftfilter mode=convolve psf=motion psf-size=151 psf-angle=40";
    check_against_cpu(
        wide_psf,
        &Frame::noise(&video_info("GRAY16_LE", 53, 70), 3),
        &["as a whole, "],
    );
    // On subsampled chroma, a lopsided PSF has all four terms.
    let file = TempFile::picture(
        "psf.png",
        image::GrayImage::from_fn(4, 3, |x, y| image::Luma([(1 + x * x + 9 * y) as u8])),
    );
    for format in ["NV12", "I420_10LE"] {
        let input = Frame::noise(&video_info(format, 150, 106), 2);
        check_against_cpu(
            &format!("cudafftfilter mode=convolve psf-location={file}"),
            &input,
            &["75x53 as a whole, "],
        );
    }
}

#[case]
fn whole_large_frames() {
    driver::require_large_machine();
    let sizes =
        [(1920, 1080), (1080, 1920), (2560, 1440), (3840, 2160), (4096, 2160), (4000, 3000)];
    let frames = sizes.map(|(width, height)| video_info("GRAY16_LE", width, height));
    std::thread::scope(|scope| {
        // Three components of 1080p go through as a batch of two and then one.
        for info in frames.into_iter().chain(
            [("Y444", 1920, 1080), ("GRAY8", 4032, 3024), ("NV12", 3834, 2162)]
                .map(|(format, width, height)| video_info(format, width, height)),
        ) {
            scope.spawn(move || {
                let input = Frame::noise(&info, 4);
                check(&ringing(), &input);
                let all_pass = ringing().offset(0.0).gains(1.0, 1.0).element();
                process(&all_pass, "cuda", &input).assert_same(&input, "a response of one");
            });
        }
    });
}

/// Sizes and notch widths for which tiles, the cosine transform and Bluestein's method are each the cheapest.
const TRANSFORMS: [([usize; 2], f64, &str); 3] = [
    ([700, 200], 0.01, "tiles of"),
    ([360, 360], 0.001, "as a whole, over"),
    ([333, 101], 0.001, "Bluestein"),
];

/// The slices' edges lie at multiples of 1/32.
#[case]
fn a_notch_is_whole_in_whichever_slices_it_lies() {
    let step = if driver::is_large_machine() { 1 } else { 16 };
    for ([width, height], notch_width, words) in TRANSFORMS {
        let input = Frame::noise(&video_info("GRAY16_LE", width, height), 1);
        for fx in (0..=128).step_by(step).chain([1, 37, 127]).map(|at| f64::from(at) / 256.0) {
            let filter = Filter::notches(0, vec![[-fx, 0.2, notch_width]]).gains(0.9, -3.0);
            // A notch near the Nyquist frequency may ring for too long to have tiles.
            let words = &[words][..usize::from(fx < 0.44)];
            check_against_cpu(&filter.element(), &input, words);
        }
    }
}

#[case]
fn radial_filters_leave_out_the_slices_that_they_do_not_change() {
    for ([width, height], cutoff, _) in TRANSFORMS {
        let input = Frame::photograph(&video_info("Y42B", width, height), "coffee.png");
        for mode in ["lowpass", "highpass", "bandpass", "bandstop"] {
            check(&Filter::radial(mode, 0, cutoff, 4.0 * cutoff).gains(1.25, 0.5), &input);
        }
    }
    let input = Frame::noise(&video_info("GRAY16_LE", 700, 200), 2);
    check_method(&Filter::radial("highpass", 0, 0.01, 0.25), &input, &["over 2/16"]);
}

/// Columns that were left out of a table hold what an earlier setting left there.
#[case]
fn new_settings_leave_nothing_of_the_old_ones_behind() {
    let changes: [(&str, &[(&str, &str)]); 3] = [
        (
            "mode=notch notches=\"<<0.05,0.1,0.004>>\"",
            &[
                ("notches", "<<0.3,0.1,0.004>>"),
                ("pass-gain", "0.5"),
                ("notches", "<<0.05,0.2,0.004>,<0.45,0.2,0.004>>"),
                ("mode", "highpass"),
                ("cutoff", "0.004"),
            ],
        ),
        (
            "mode=convolve psf=motion psf-size=9",
            &[("psf-angle", "30"), ("psf-size", "21"), ("stop-gain", "0.5"), ("psf", "disk")],
        ),
        (
            "mode=deconvolve psf=motion psf-size=9 psf-angle=30",
            &[("balance", "0.1"), ("psf-size", "15"), ("psf-angle", "90"), ("mode", "convolve")],
        ),
    ];
    let input = Frame::noise(&video_info("I420_10LE", 150, 110), 1);
    for (start, changes) in changes {
        let mut element = format!("cudafftfilter {start}");
        let mut rig = Rig::new(&element, "cuda");
        let mut last = rig.process(&input);
        for (property, value) in changes {
            rig.set(property, value);
            element += &format!(" {property}=\"{value}\"");
            let output = rig.process(&input);
            assert!(output != last, "{element} changes nothing");
            output.assert_near(&process(&element, "cpu", &input), 1.0, &element);
            last = output;
        }
    }
}

/// Luma and chroma share a launch in the direct method, and have a CUDA stream each in tiles.
#[case]
fn frames_large_enough_to_go_in_bands() {
    let input = Frame::noise(&video_info("NV12", 1600, 1000), 1);
    check_against_cpu("cudafftfilter", &input, &["directly"]);
    check_against_cpu("cudafftfilter cutoff=0.02", &input, &["tiles of"]);
}

/// The less `balance` holds the filter back, the more it amplifies rounding errors in its own table.
#[case]
fn the_back_ends_agree_on_deconvolution_at_any_balance() {
    let input = Frame::photograph(&video_info("GRAY16_LE", 120, 90), "coffee.png");
    for psf in ["psf-size=2", "psf-size=5", "psf=motion psf-size=15 psf-angle=30"] {
        for balance in ["1e-6", "1e-4", "1e-3", "0.01 pass-gain=10", "1000"] {
            check_against_cpu(&format!("cudafftfilter {psf} balance={balance}"), &input, &[]);
        }
    }
}
