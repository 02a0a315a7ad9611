//! Frames and settings that have broken other video filters.

use crate::filter::check;
use crate::support::frames::Role;
use crate::support::reference::{self, Filter};
use crate::support::rig::process;
use crate::support::*;

#[case]
fn an_odd_square_keeps_its_last_column() {
    for format in ["GRAY8", "I420", "YUY2", "RGB"] {
        let input =
            Frame::new(&video_info(format, 45, 45), |_, x, _| if x == 44 { 250.0 } else { 20.0 });
        for output in check(&Filter::default(), &input) {
            assert!(output.at(0, 44, 44) > 90.0);
        }
    }
}

#[case]
fn nv12_at_321_by_241() {
    check(&Filter::default(), &Frame::noise(&video_info("NV12", 321, 241), 1));
}

#[case]
fn a_smaller_frame_after_a_larger_one() {
    let filter = Filter::default();
    let mut rigs = BACKENDS.map(|backend| Rig::new(&filter.element(), backend));
    for (width, height) in [(1848, 1173), (1266, 1068)] {
        let input = Frame::noise(&video_info("NV12", width, height), 2);
        let expected = filter.apply(&input);
        rigs.iter_mut()
            .for_each(|rig| rig.process(&input).assert_near(&expected, 1.0, &rig.active_backend()));
    }
}

#[case]
fn uyvy_with_a_stride_of_2304() {
    let input = Frame::noise(&video_info("UYVY", 1080, 720), 3);
    let padded = input.to_padded_buffer(2304 - 2160, false);
    assert_eq!(padded.meta::<gst_video::VideoMeta>().unwrap().stride(), [2304]);
    for (element, expected) in [
        ("cudafftfilter", Filter::default().apply(&input)),
        ("cudaadd value=9", reference::add(&input, 9.0, &[], None)),
    ] {
        for backend in BACKENDS {
            let mut rig = Rig::new(element, backend);
            rig.set_caps(&input.info.to_caps().unwrap());
            Frame::from_buffer(&input.info, &rig.push(padded.clone()))
                .assert_near(&expected, 1.0, backend);
        }
    }
}

#[case]
fn the_v_plane_of_i420_is_exact() {
    let input = Frame::noise(&video_info("I420", 99, 77), 4);
    for backend in BACKENDS {
        for element in ["cudafftfilter stop-gain=1", "cudaadd value=30 channel-values=\"<0,5>\""] {
            assert_eq!(
                process(element, backend, &input).channels[2],
                input.channels[2],
                "{element} on {backend}"
            );
        }
    }
}

#[case]
fn luma_only_writes_chroma_byte_for_byte() {
    for format in ["NV12", "I420", "YUY2", "UYVY", "P010_10LE", "Y444"] {
        let input = Frame::noise(&video_info(format, 101, 55), 5);
        for output in check(&Filter::default().luma_only(), &input) {
            assert_eq!(output.channels[1..], input.channels[1..]);
        }
    }
}

#[case]
fn grey_video_stays_grey() {
    for format in ["NV12", "I420", "UYVY", "P010_10LE"] {
        let mut input = Frame::photograph(&video_info(format, 120, 90), "coffee.png");
        input.channels[1..].iter_mut().for_each(|chroma| chroma.levels.fill(chroma.black));
        let operand = TempFile::with(&bytes_of(&input.to_buffer()));
        let elements = [
            "cudafftfilter mode=highpass".into(),
            "cudafftfilter mode=highpass keep-mean=false offset=40".into(),
            "cudaadd value=40".into(),
            format!("cudaadd operand-location={operand}"),
        ];
        for element in elements {
            for backend in BACKENDS {
                let output = process(&element, backend, &input);
                assert_ne!(output.channels[0], input.channels[0]);
                let chroma = |frame: &Frame| {
                    frame
                        .channels
                        .iter()
                        .filter(|channel| channel.role == Role::Chroma)
                        .cloned()
                        .collect::<Vec<_>>()
                };
                assert!(chroma(&output) == chroma(&input), "{element} on {backend} tints {format}");
            }
        }
    }
}

#[case]
fn the_steepest_butterworth_does_not_overflow() {
    let input = Frame::photograph(&video_info("GRAY16_LE", 600, 400), "coffee.png");
    for mode in ["lowpass", "highpass", "bandstop"] {
        check(&Filter::radial(mode, 16, 0.001, 0.002), &input);
    }
}

#[case]
fn a_blank_frame_stays_blank() {
    let input = Frame::new(&video_info("GRAY8", 3840, 2048), |_, _, _| 235.0);
    for backend in BACKENDS {
        for element in ["cudafftfilter", "cudafftfilter mode=highpass cutoff=0.02"] {
            process(element, backend, &input).assert_same(&input, element);
        }
    }
}
