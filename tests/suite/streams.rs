//! Arrays and audio as sources really deliver them.

use crate::add::audio_caps;
use crate::support::*;

#[test]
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

#[test]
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

#[test]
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
#[test]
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
