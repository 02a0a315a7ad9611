//! `view=spectrum`, `view=response`, and masks, which share their layout.

use image::{DynamicImage, GrayImage, Luma};

use crate::bad_input::refuses_video;
use crate::filter::check;
use crate::methods::check_method;
use crate::notches::{coffee, striped, with_headroom};
use crate::support::frames::{Role, interlaced};
use crate::support::reference::Filter;
use crate::support::rig::process;
use crate::support::*;

fn frequency(pixel: usize, side: u32) -> f64 {
    (pixel as f64 - f64::from(side / 2)) / f64::from(side)
}

#[case]
fn the_response_is_drawn_in_every_format() {
    let shift = TempFile::picture("psf.png", GrayImage::from_raw(2, 1, vec![200, 100]).unwrap());
    let filters = [
        Filter::notches(2, vec![[0.2, -0.1, 0.05]]).gains(-0.9, 0.0),
        Filter::convolve(
            &format!("psf=image psf-location={shift}"),
            vec![(-1.0, 0.0, 2.0 / 3.0), (0.0, 0.0, 1.0 / 3.0)],
        ),
    ];
    for format in FORMATS {
        let input = Frame::noise(&video_info(format, 45, 33), 1);
        for filter in &filters {
            let expected = Frame::new(&input.info, |index, x, y| {
                let channel = &input.channels[index];
                let range =
                    if channel.black > 0.0 { channel.black / 16.0 * 219.0 } else { input.maximum };
                match channel.role {
                    Role::Intensity => {
                        channel.black
                            + range * filter.response(frequency(x, 45), frequency(y, 33)).norm()
                    }
                    Role::Chroma => channel.black,
                    Role::Alpha => input.at(index, x, y),
                }
            });
            for backend in BACKENDS {
                process(&format!("{} view=response", filter.element()), backend, &input)
                    .assert_near(&expected, 1.0, backend);
            }
        }
    }
}

/// The brightest pixel right of the middle's glow.
fn peak(spectrum: &Frame) -> (f64, f64, f64) {
    let (width, height) = (spectrum.info.width(), spectrum.info.height());
    let pixels = spectrum.channels[0].levels.iter().enumerate();
    let points = pixels.map(|(i, level)| {
        (frequency(i % width as usize, width), frequency(i / width as usize, height), *level)
    });
    points.filter(|point| point.0 > 0.05).max_by(|a, b| a.2.total_cmp(&b.2)).unwrap()
}

#[case]
fn a_peak_can_be_read_off_the_spectrum() {
    let sizes = [
        ("GRAY8", 600, 400),
        ("RGBA", 301, 199),
        ("NV12", 100, 100),
        ("GRAY16_LE", 4200, 100),
        ("GRAY16_LE", 100, 2100),
    ];
    let mut infos: Vec<_> =
        sizes.map(|(format, width, height)| video_info(format, width, height)).into();
    infos.push(interlaced(&infos[0], "interleaved"));
    for info in infos {
        let input = striped(
            &with_headroom(&Frame::photograph(&info, "coffee.png")),
            &[[0.21, -0.13, 20.0]],
            0.0,
        );
        let [cpu, cuda] =
            BACKENDS.map(|backend| process("cudafftfilter view=spectrum", backend, &input));
        cpu.assert_near(&cuda, cpu.tolerance(), "spectra");
        let (fx, fy, _) = peak(&cuda);
        assert!(
            (fx - 0.21).abs() * f64::from(info.width()) <= 1.0
                && (fy + 0.13).abs() * f64::from(info.height()) <= 2.0,
            "({fx}, {fy}) in {info:?}"
        );
    }
}

#[case]
fn the_spectrums_scale_is_fixed() {
    for backend in BACKENDS {
        let mut rig = Rig::new("cudafftfilter view=spectrum", backend);
        for (background, amplitude) in [(128.0, 100.0), (128.0, 10.0), (30.0, 10.0)] {
            let flat = Frame::new(&video_info("GRAY16_LE", 256, 256), |_, _, _| background * 257.0);
            let (.., level) = peak(&rig.process(&striped(&flat, &[[0.25, 0.125, amplitude]], 0.5)));
            let decibels = 20.0 * (amplitude / 255.0 / 2.0).log10();
            assert!(
                (level / 65535.0 - (1.0 + decibels / 120.0)).abs() < 1e-3,
                "{level} for {decibels} dB"
            );
        }
    }
}

fn masked(file: &TempFile) -> String {
    format!("cudafftfilter mode=mask mask-location={file}")
}

/// The documented reading of a mask.
fn mask_filter(file: &TempFile, mask: GrayImage) -> Filter {
    let (width, height) = (f64::from(mask.width()), f64::from(mask.height()));
    Filter::new(format!("mode=mask mask-location={file}"), move |fx, fy| {
        let painted = |x: f64, y: f64| {
            mask[(
                (x + (width / 2.0).floor()).rem_euclid(width) as u32,
                (y + (height / 2.0).floor()).rem_euclid(height) as u32,
            )]
                .0[0]
        };
        let (x, y) = (fx * width, fy * height);
        let corners = [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (1.0, 1.0)]
            .map(|(dx, dy)| (x.floor() + dx, y.floor() + dy));
        let share = |(cx, cy): (f64, f64)| {
            (1.0 - (cx - x).abs())
                * (1.0 - (cy - y).abs())
                * f64::from(painted(cx, cy).min(painted(-cx, -cy)))
        };
        (corners.map(share).iter().sum::<f64>() / 255.0).into()
    })
}

fn spot(width: u32, height: u32, gain: impl Fn(f64) -> f64) -> GrayImage {
    GrayImage::from_fn(width, height, |x, y| {
        let distance =
            (frequency(x as usize, width) - 0.11).hypot(frequency(y as usize, height) - 0.07);
        Luma([(255.0 * gain(distance)).round() as u8])
    })
}

fn hard_spot(width: u32, height: u32) -> GrayImage {
    spot(width, height, |distance| f64::from(distance > 0.012))
}

#[case]
fn masks_follow_the_formula() {
    let soft = |distance: f64| 1.0 - (-(distance / 0.04).powi(2)).exp();
    for mask in [
        hard_spot(600, 400),
        hard_spot(99, 77),
        spot(256, 256, soft),
        GrayImage::from_pixel(1, 1, Luma([128])),
    ] {
        let file = TempFile::picture("mask.png", mask.clone());
        let filter = mask_filter(&file, mask);
        check(&filter, &coffee("GRAY8"));
        check(&filter, &Frame::noise(&video_info("GRAY8", 900, 700), 2));
        for format in ["NV12", "UYVY", "BGRA", "I420_10LE"] {
            check(&filter, &Frame::noise(&video_info(format, 77, 50), 2));
        }
    }
}

#[case]
fn only_the_marks_on_a_masks_background_are_filtered() {
    let input = Frame::noise(&video_info("GRAY16_LE", 360, 360), 2);
    for (background, mark) in [(255, 0), (0, 255), (100, 30)] {
        let mask = GrayImage::from_fn(301, 301, |x, y| {
            let is_marked = x.abs_diff(150).abs_diff(33) < 4 && y.abs_diff(150).abs_diff(21) < 4;
            Luma([if is_marked { mark } else { background }])
        });
        let file = TempFile::picture("mask.png", mask.clone());
        check_method(&mask_filter(&file, mask), &input, &["/16 of the spectrum"]);
    }
}

#[case]
fn a_mask_with_far_more_pixels_than_the_frame_follows_it_too() {
    let mask = hard_spot(2100, 2000);
    let file = TempFile::picture("mask.png", mask.clone());
    let input = Frame::noise(&video_info("NV12", 90, 70), 3);
    check_method(&mask_filter(&file, mask), &input, &["as a whole"]);
}

#[case]
fn an_animated_offset_and_mixed_interlacing_send_no_table_again() {
    use gst_video::prelude::*;
    process::alone_on_stand_in(|| {
        let mask = hard_spot(64, 64);
        let file = TempFile::picture("mask.png", mask.clone());
        let progressive = video_info("GRAY8", 40, 40);
        let mixed = frames::interlaced(&progressive, "mixed");
        let mut rig = Rig::new(&mask_filter(&file, mask.clone()).element(), "cuda");
        rig.set_caps(&mixed.to_caps().unwrap());
        for (number, info) in (0..6).zip([&mixed, &progressive].into_iter().cycle()) {
            let (input, before) = (Frame::noise(info, 8), driver::count("cuMemcpyHtoDAsync_v2"));
            let mut buffer = input.to_buffer();
            if info.is_interlaced() {
                buffer.make_mut().set_video_flags(gst_video::VideoBufferFlags::INTERLACED);
            }
            rig.set("offset", &number.to_string());
            let expected = mask_filter(&file, mask.clone()).offset(number.into()).apply(&input);
            Frame::from_buffer(info, &rig.push(buffer)).assert_near(&expected, 1.0, "a new offset");
            // The frame's own rows are padded, and go by another call.
            assert_eq!(driver::count("cuMemcpyHtoDAsync_v2") > before, number < 2, "{number}");
        }
    });
}

#[case]
fn one_black_spot_removes_a_sine_however_the_mask_was_saved() {
    let clean = with_headroom(&coffee("GRAY8"));
    let input = striped(&clean, &[[0.11, 0.07, 20.0]], 0.0);
    let mask = hard_spot(300, 200);
    let expected = process(&masked(&TempFile::picture("mask.png", mask.clone())), "cuda", &input);
    assert!(expected.psnr(&clean) > 38.0);

    let on_transparent =
        image::RgbaImage::from_fn(300, 200, |x, y| image::Rgba([0, 0, 0, 255 - mask[(x, y)].0[0]]));
    let (mask, on_transparent) = (DynamicImage::from(mask), DynamicImage::from(on_transparent));
    let files = [
        TempFile::picture("rgb.png", mask.to_rgb8()),
        TempFile::picture("grey16.png", mask.to_luma16()),
        TempFile::picture("rgb16.png", mask.to_rgb16()),
        TempFile::picture("grey.pgm", mask),
        TempFile::picture("layer.png", on_transparent.to_luma_alpha16()),
        TempFile::picture("layer.bmp", on_transparent),
    ];
    for file in files {
        process(&masked(&file), "cpu", &input).assert_near(&expected, 1.0, &file.to_string());
    }
}

#[case]
fn a_saved_response_is_a_mask_for_the_same_filter() {
    let input = coffee("GRAY16_LE");
    let element = "cudafftfilter mode=notch notches=\"<<0.2,-0.1,0.05>>\"";
    let drawn = process(&format!("{element} view=response"), "cuda", &input);
    let file = TempFile::picture(
        "response.png",
        image::ImageBuffer::from_fn(600, 400, |x, y| {
            Luma([drawn.at(0, x as usize, y as usize) as u16])
        }),
    );
    process(&masked(&file), "cuda", &input).assert_near(
        &process(element, "cuda", &input),
        input.tolerance(),
        "round trip",
    );
}

#[case]
fn bad_masks_are_named() {
    refuses_video(
        &masked(&TempFile::with(b"P5 100000 100000 255 ")),
        &["mask-location", "100000x100000", "8192x8192"],
    );
    refuses_video(&masked(&TempFile::with(b"P5 8 8 255 short")), &["mask-location", "truncated"]);
    refuses_video(&masked(&TempFile::named("missing.png")), &["missing.png", "cannot be read"]);
}
