//! Kernels are compiled before the first of them runs, and only those that may be needed.

use crate::notches::{coffee, striped};
use crate::support::driver::count;
use crate::support::process::alone_as;
use crate::support::*;

/// Each in a process of its own, which has compiled nothing yet.
fn check(case: &str, most_kernels: i64, play: impl FnOnce()) {
    alone_as(case, &[(driver::VARIABLE, "stand-in")], || {
        play();
        assert!(count("cuLaunchKernel") > 0);
        assert_eq!(count("compiles after a launch"), 0);
        assert!(count("cuLinkComplete") <= most_kernels, "{} kernels", count("cuLinkComplete"));
    });
}

#[case]
fn with_settings_that_fix_the_work() {
    for (element, caps, most_kernels) in [
        ("cudaadd", "NV12", 3),
        ("cudacombine", "GRAY16_BE", 4),
        ("cudacombine operation=multiply", "NV12", 7),
        ("cudadenoise", "RGB", 10),
        ("cudadenoise quality=fast lookahead=1", "NV12", 10),
        ("cudafftfilter", "NV12", 2),
        ("cudafftfilter shape=butterworth", "NV12", 6),
        ("cudafftfilter mode=highpass cutoff=0.02", "GRAY8,width=600,height=300", 6),
        ("cudafftfilter mode=highpass cutoff=0.002", "GRAY8,width=360,height=360", 6),
        ("cudafftfilter mode=highpass cutoff=0.002", "GRAY8", 7),
        ("cudafftfilter mode=deconvolve psf=disk psf-size=5", "GRAY8", 12),
        ("cudafftfilter mode=convolve psf=motion psf-size=9", "GRAY8", 8),
        ("cudafftfilter mode=deblur psf-size=1 iterations=3", "NV12", 29),
        ("cudafftfilter view=spectrum", "NV12", 4),
        ("cudafftfilter view=response", "NV12", 3),
    ] {
        let size = if caps.contains("width") { "" } else { ",width=70,height=50" };
        let description = format!(
            "videotestsrc num-buffers=3 ! video/x-raw,format={caps}{size} ! {element} backend=cuda"
        );
        check(&description, most_kernels, || drop(collect(&description)));
    }
    check("cudafft", 3, || drop(collect("audiotestsrc num-buffers=3 ! cudafft backend=cuda")));
}

#[case]
fn with_both_kinds_of_frame_in_a_stream() {
    check("mixed", 12, || {
        let mut frame = Frame::noise(&video_info("GRAY8", 360, 360), 0);
        let mut caps = frame.info.to_caps().unwrap();
        caps.make_mut().set("interlace-mode", "mixed");
        frame.info = gst_video::VideoInfo::from_caps(&caps).unwrap();
        let mut rig = Rig::new("cudafftfilter mode=highpass cutoff=0.002", "cuda");
        rig.process(&frame);
        let mut fields = frame.to_buffer();
        gst_video::prelude::VideoBufferExt::set_video_flags(
            fields.make_mut(),
            gst_video::VideoBufferFlags::INTERLACED,
        );
        assert_eq!(rig.try_push_all(fields).unwrap().len(), 1);
    });
}

#[case]
fn with_a_repair_that_finds_its_fault_in_mid_stream() {
    for (mode, most_kernels) in [
        ("autonotch", 42),
        ("destripe", 3),
        ("deconvolve psf=auto", 54),
        ("deblur iterations=3", 28),
    ] {
        check(mode, most_kernels, || {
            let whole = coffee("GRAY8");
            let clean =
                Frame::new(&video_info("GRAY8", 251, 237), |_, x, y| whole.at(0, x + 100, y + 80));
            let faulty = match mode {
                "autonotch" => striped(&clean, &[[0.11, 0.07, 20.0]], 0.0),
                "destripe" => {
                    Frame::new(&clean.info, |_, x, y| clean.at(0, x, y) * 0.9 + (x * 7 % 11) as f64)
                }
                _ => rig::process(
                    "cudafftfilter mode=convolve psf=motion psf-size=13",
                    "cpu",
                    &clean,
                ),
            };
            let mut rig = Rig::new(&format!("cudafftfilter mode={mode}"), "cuda");
            rig.process(&clean);
            assert!((0..40).any(|_| rig.process(&faulty) != faulty), "nothing was found");
        });
    }
}

/// So that a camera does not start until the work can keep up with it.
#[case]
fn the_denoiser_is_ready_before_any_caps() {
    process::alone_on_stand_in(|| {
        let mut rig = Rig::new("cudadenoise", "cuda");
        let at_start = count("cuLinkComplete");
        (0..2).for_each(|seed| drop(rig.process(&Frame::noise(&video_info("NV12", 64, 48), seed))));
        assert_eq!(count("cuLinkComplete"), at_start);
    });
}
