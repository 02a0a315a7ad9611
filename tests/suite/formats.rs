//! Every raw video format whose samples are whole words.

use crate::filter::check;
use crate::support::reference::Filter;
use crate::support::rig::process;
use crate::support::*;

#[case]
fn exactly_those_that_this_gstreamer_knows_are_offered() {
    let caps = Rig::new("cudafftfilter", "cpu").source.peer_query_caps(None);
    let raw = caps.iter().filter(|structure| structure.name() == "video/x-raw");
    let lists = raw.flat_map(|structure| structure.get::<gst::List>("format").unwrap().to_vec());
    let (mut offered, mut wanted): (Vec<String>, _) =
        (lists.map(|name| name.get().unwrap()).collect(), all_formats());
    offered.sort();
    wanted.sort();
    assert_eq!(offered, wanted);
}

#[case]
fn each_is_added_to_and_filtered_rightly() {
    for (seed, format) in (0..).zip(all_formats()) {
        let info = video_info(&format, 37, 22);
        let (input, operand) = (Frame::noise(&info, seed), Frame::noise(&info, seed + 1));
        let file = TempFile::with(&bytes_of(&operand.to_buffer()));
        let element = format!(
            "cudaadd value=3 channel-values=\"<1,-20,7>\" weight=-1 operand-location={file}"
        );
        let expected = reference::add(&input, 3.0, &[1.0, -20.0, 7.0], Some((&operand, -1.0)));
        BACKENDS
            .iter()
            .for_each(|backend| process(&element, backend, &input).assert_same(&expected, backend));
        check(&Filter::radial("lowpass", 0, 0.05, 0.25), &input);
    }
}

#[case]
fn big_endian_frames_large_enough_to_go_in_bands() {
    let input = Frame::noise(&video_info("GRAY16_BE", 1201, 1000), 1);
    process("cudaadd value=300", "cuda", &input)
        .assert_same(&reference::add(&input, 300.0, &[], None), "added");
}

#[case]
fn a_source_that_could_make_any_format_makes_an_eight_bit_one() {
    for tail in ["", "! videoconvert", "! video/x-raw,width=64,height=48"] {
        let samples =
            collect(&format!("videotestsrc num-buffers=1 ! cudaadd ! cudafftfilter {tail}"));
        assert_eq!(Frame::from_sample(&samples[0]).maximum, 255.0, "{tail}");
    }
}

#[case]
fn videoconvert_leaves_deep_video_as_it_is() {
    for format in ["I422_10LE", "GRAY16_BE", "ARGB64"] {
        let source = format!(
            "videotestsrc num-buffers=1 pattern=zone-plate kx2=9 ! video/x-raw,format={format}"
        );
        let [plain, through] = ["", "! videoconvert ! cudafftfilter stop-gain=1 ! cudaadd"]
            .map(|ours| Frame::from_sample(&collect(&format!("{source} {ours}"))[0]));
        assert!(plain == through, "{format}");
    }
}

#[case]
fn sixteen_bit_pngs_keep_their_depth() {
    require(has_elements(&["pngdec", "pngenc"]), "gst-plugins-good");
    let level = |x: u32, y: u32, channel: u32| (x * 1201 + y * 37 + channel * 5000) as u16;
    let ours = "pngdec ! cudafftfilter stop-gain=1 ! cudaadd value=1";

    let grey = |lift: u16| {
        image::ImageBuffer::from_fn(30, 20, |x, y| image::Luma([level(x, y, 0) + lift]))
    };
    let (input, output) = (TempFile::picture("grey.png", grey(0)), TempFile::named("out.png"));
    play(&pipeline(&format!(
        "filesrc location={input} ! {ours} ! pngenc ! filesink location={output}"
    )))
    .unwrap();
    assert!(image::open(&output.0).unwrap().into_luma16() == grey(1));

    // pngenc writes colour in 8 bits only, so this stops before it. pngdec misplaces such a file's alpha.
    let colour = image::ImageBuffer::from_fn(30, 20, |x, y| {
        image::Rgba([0, 1, 2, 3].map(|channel| level(x, y, channel)))
    });
    let input = TempFile::picture("colour.png", colour);
    let output = Frame::from_sample(&collect(&format!("filesrc location={input} ! {ours}"))[0]);
    let expected = Frame::new(&output.info, |channel, x, y| {
        f64::from(level(x as u32, y as u32, channel as u32) + 1)
    });
    assert!(output.channels[..3] == expected.channels[..3]);
}
