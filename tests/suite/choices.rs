//! A choice of `cudafftfilter` that was never set follows the properties that were.

use crate::bad_input::refuses_video;
use crate::support::rig::process;
use crate::support::*;

#[test]
fn unset_choices_follow() {
    let input = Frame::noise(&video_info("GRAY8", 40, 30), 1);
    let picture = TempFile::picture(
        "p.png",
        image::GrayImage::from_fn(5, 5, |x, y| image::Luma([(40 * x + 9 * y) as u8])),
    );
    let cases = [
        ("notches=\"<<0.2,0.1>>\" notch-width=0.05".into(), "mode=notch"),
        (format!("mask-location={picture}"), "mode=mask"),
        ("sensitivity=0.5".into(), "mode=autonotch"),
        (format!("mode=convolve psf-location={picture}"), "psf=image"),
        ("psf-size=9 psf-angle=30 balance=0.02".into(), "mode=deconvolve psf=motion"),
        ("stripes=rows".into(), "mode=destripe"),
        ("psf=auto".into(), "mode=deconvolve"),
        ("order=2".into(), "shape=butterworth"),
        ("cutoff=0.2 notches=\"<>\" mask-location=\"\"".into(), "mode=lowpass"),
    ];
    for (given, implied) in cases {
        let [bare, stated] = ["", implied]
            .map(|more| process(&format!("cudafftfilter {given} {more}"), "cpu", &input));
        bare.assert_same(&stated, &given);
    }
    let rig = Rig::new("cudafftfilter notches=\"<<0.2,0.1>>\"", "cpu");
    assert_eq!(nick(&rig.element.property_value("mode")).unwrap(), "notch");
}

#[test]
fn a_choice_that_was_set_stands() {
    let input = Frame::noise(&video_info("GRAY8", 40, 30), 1);
    let plain = process("cudafftfilter", "cpu", &input);
    process(
        "cudafftfilter mode=lowpass shape=gaussian order=4 notches=\"<<0.2,0.1>>\" psf-size=3",
        "cpu",
        &input,
    )
    .assert_same(&plain, "lowpass");
}

#[test]
fn where_that_is_ambiguous_the_error_names_the_choices() {
    refuses_video("cudafftfilter psf=disk", &["mode is not set", "psf", "convolve or deconvolve"]);
    refuses_video("cudafftfilter cutoff-high=0.3", &["bandpass or bandstop"]);
    refuses_video("cudafftfilter notches=\"<<0.2,0.1>>\" mask-location=a.png", &["notch or mask"]);
    refuses_video(
        "cudafftfilter mode=convolve psf-location=a.png psf-angle=9",
        &["psf is not set", "image or motion"],
    );
}
