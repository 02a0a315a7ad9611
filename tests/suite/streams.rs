//! Arrays and audio as sources really deliver them.

use crate::add::audio_caps;
use crate::support::*;

#[case]
fn reads_may_split_samples_anywhere() {
    let numbers: Vec<f32> = (0..300).map(|i| i as f32).collect();
    let bytes = float_bytes(&numbers);
    for backend in BACKENDS {
        for caps in [None, Some(audio_caps("F32LE", 3))] {
            let mut rig = Rig::new("cudaadd", backend);
            rig.element.set_property("operand", floats(&numbers));
            caps.iter().for_each(|caps| rig.set_caps(caps));
            let (mut random, mut rest, mut sums) =
                (fastrand::Rng::with_seed(1), &bytes[..], Vec::new());
            while !rest.is_empty() {
                let read = rest.split_off(..random.usize(1..30).min(rest.len())).unwrap();
                sums.extend(
                    rig.try_push(gst::Buffer::from_slice(read.to_vec()))
                        .unwrap()
                        .iter()
                        .flat_map(|output| floats_of(output)),
                );
            }
            rig.send(gst::event::Eos::new());
            assert_eq!(
                (sums, rig.errors()),
                (numbers.iter().map(|number| 2.0 * number).collect(), vec![])
            );
        }
    }
}

#[case]
fn a_stream_that_ends_in_mid_sample_fails_only_then() {
    let file = TempFile::with(&[0; 4098]);
    let error =
        play(&pipeline(&format!("filesrc location={file} blocksize=999 ! cudaadd ! fakesink")))
            .unwrap_err();
    assert_mentions(&error, &["ends in the middle of a sample", "2 bytes", "f32"]);

    let mut rig = Rig::new("cudaadd", "cpu");
    rig.push(gst::Buffer::from_slice([0; 6]));
    rig.flush();
    assert_eq!(floats_of(&rig.push(floats(&[5.0]))), [5.0]);
}

#[case]
fn a_file_with_a_header_is_no_stream_of_samples() {
    for (start, remedy) in
        [(&b"\x93NUMPY\x01\0v\0{'de"[..], "tofile"), (b"RIFF\0\0\0\0WAVEfmt ", "wavparse")]
    {
        let file = TempFile::with(start);
        assert_mentions(
            &play(&pipeline(&format!("filesrc location={file} ! cudaadd ! fakesink"))).unwrap_err(),
            &[remedy],
        );
    }
}

/// The stream less itself is silence only if the operand is at the very same sample.
#[case]
fn the_operand_is_in_step_after_seeks_in_real_files() {
    require(
        has_elements(&[
            "flacenc",
            "flacparse",
            "flacdec",
            "wavenc",
            "wavparse",
            "qtmux",
            "qtdemux",
        ]),
        "gst-plugins-good",
    );
    let (raw, source) = (
        TempFile::named("raw"),
        "audio/x-raw,format=S16LE,layout=interleaved,rate=44100,channels=1",
    );
    play(&pipeline(&format!(
        "audiotestsrc wave=white-noise num-buffers=100 ! {source} ! filesink location={raw}"
    )))
    .unwrap();
    for (encode, decode) in
        [("flacenc", "flacparse ! flacdec"), ("wavenc", "wavparse"), ("qtmux", "qtdemux")]
    {
        let file = TempFile::named("sound");
        let parse = "rawaudioparse sample-rate=44100 num-channels=1";
        play(&pipeline(&format!(
            "filesrc location={raw} ! {parse} ! {encode} ! filesink location={file}"
        )))
        .unwrap();
        let pipeline = pipeline(&format!(
            "filesrc location={file} ! {decode} ! cudaadd weight=-1 operand-location={raw} ! appsink name=sink"
        ));
        let sink: gst_app::AppSink = pipeline.by_name("sink").unwrap().downcast().unwrap();
        pipeline.set_state(gst::State::Paused).unwrap();
        pipeline.state(gst::ClockTime::NONE).0.unwrap();
        for milliseconds in (1005..2000).step_by(37) {
            pipeline
                .seek_simple(
                    gst::SeekFlags::FLUSH | gst::SeekFlags::ACCURATE,
                    gst::ClockTime::from_mseconds(milliseconds),
                )
                .unwrap();
            let bytes = bytes_of(sink.pull_preroll().unwrap().buffer().unwrap());
            assert!(
                !bytes.is_empty() && bytes.iter().all(|byte| *byte == 0),
                "{decode} at {milliseconds} ms"
            );
        }
        stop(&pipeline);
    }
}

/// What comes of two bursts of ten ones, at 0 and 25 ms, with a gap event between them.
fn across_a_gap(rig: &mut Rig) -> Vec<gst::Buffer> {
    let time = gst::ClockTime::from_mseconds;
    rig.set_caps(
        &"audio/x-raw,format=F32LE,layout=interleaved,channels=1,rate=1000".parse().unwrap(),
    );
    let burst = |start: u64| {
        let mut buffer = floats(&[1.0; 10]);
        buffer.make_mut().set_pts(time(start));
        buffer
    };
    let mut outputs = rig.try_push_all(burst(0)).unwrap();
    rig.send(gst::event::Gap::builder(time(10)).duration(time(15)).build());
    outputs.extend(rig.try_push_all(burst(25)).unwrap());
    rig.send(gst::event::Eos::new());
    outputs.extend(rig.outputs());
    outputs
}

#[case]
fn sound_is_not_joined_across_a_gap() {
    let spectra = across_a_gap(&mut Rig::new("cudafft shape=8 output=magnitude", "cpu"));
    let sums = spectra.iter().map(|out| (out.pts().unwrap().mseconds(), floats_of(out)[0]));
    assert_eq!(sums.collect::<Vec<_>>(), [(0, 8.0), (8, 2.0), (25, 8.0), (33, 2.0)]);

    let mut rig = Rig::new("cudaadd value=-1", "cpu");
    rig.element.set_property("operand", floats(&(0..50).map(|at| at as f32).collect::<Vec<_>>()));
    let added = across_a_gap(&mut rig).iter().flat_map(|out| floats_of(out)).collect::<Vec<_>>();
    assert_eq!(added, (0..10).chain(25..35).map(|at| at as f32).collect::<Vec<_>>());
}

#[case]
fn a_real_constant_adds_to_the_real_part() {
    init();
    let caps: gst::Caps = "application/octet-stream,sample-format=cf32".parse().unwrap();
    let numbers = [[1.0, 2.0]; 1001].concat();
    for backend in BACKENDS {
        for (settings, sum) in [("", [11.0, 2.0]), ("channel-values=<0.5,-1>", [11.5, 1.0])] {
            let mut rig = Rig::new(&format!("cudaadd value=10 {settings}"), backend);
            rig.set_caps(&caps);
            assert_eq!(floats_of(&rig.push(floats(&numbers))), [sum; 1001].concat());
        }
        let mux = Mux::new(&format!("cudacombine value=10 backend={backend}"), 2);
        (0..2).for_each(|pad| mux.push(pad, Some(&caps), floats(&numbers)));
        assert_eq!(mux.bytes().unwrap(), float_bytes(&[[12.0, 4.0]; 1001].concat()));
    }
}
