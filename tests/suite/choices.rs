//! A choice of `cudafftfilter` that was never set follows the properties that were.

use crate::bad_input::refuses_video;
use crate::support::rig::process;
use crate::support::*;

#[case]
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
        ("smoothing=2".into(), "mode=deblur psf=auto"),
        ("iterations=3 psf-size=1.5".into(), "mode=deblur psf=gaussian"),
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

#[case]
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

#[case]
fn where_that_is_ambiguous_the_error_names_the_choices() {
    refuses_video("cudafftfilter psf=disk", &["mode is not set", "psf", "convolve or deconvolve"]);
    refuses_video("cudafftfilter cutoff-high=0.3", &["bandpass or bandstop"]);
    refuses_video("cudafftfilter notches=\"<<0.2,0.1>>\" mask-location=a.png", &["notch or mask"]);
    refuses_video(
        "cudafftfilter mode=convolve psf-location=a.png psf-angle=9",
        &["psf is not set", "image or motion"],
    );
}

#[case]
fn a_choice_that_follows_notifies() {
    let rig = Rig::stopped("cudafftfilter", "cpu");
    let (sender, notified) = std::sync::mpsc::channel();
    rig.element.connect_notify(None, move |_, spec| sender.send(spec.name()).unwrap());
    for (property, value, followers) in [
        ("notches", "<<0.2,0.1>>", &["mode"][..]),
        ("notch-width", "0.02", &[]),
        ("order", "3", &["shape"]),
    ] {
        rig.set(property, value);
        let others: Vec<_> = notified.try_iter().filter(|name| *name != property).collect();
        assert_eq!(others, followers, "{property}");
    }
}

#[case]
fn zero_is_automatic_again() {
    let input = Frame::noise(&video_info("GRAY8", 40, 30), 1);
    for (element, property) in [
        ("cudafftfilter notches=\"<<0.2,0.1>>\"", "notch-width"),
        ("cudafftfilter mode=deconvolve", "balance"),
        ("cudafftfilter", "balance"),
    ] {
        let mut rig = Rig::new(element, "cpu");
        let automatic = rig.process(&input);
        rig.set(property, "0.2");
        assert!(rig.process(&input) != automatic, "{element}");
        rig.set(property, "0");
        rig.process(&input).assert_same(&automatic, element);
    }
}
