//! `cudakernel` with outputs unlike its input, and with a past. These run the examples, and so need no GPU.

use gst_video::VideoRegionOfInterestMeta as Region;

use crate::kernel_binding::{kernel, refused};
use crate::kernel_results::{example, expected};
use crate::support::nvrtc::require_nvrtc;
use crate::support::process::alone_on_stand_in;
use crate::support::*;

const IDLE: (&str, &str) = ("source", "__global__ void k() {}");

/// Some properties must be set before the start.
fn stopped_with(properties: &[(&str, &str)]) -> Rig {
    let rig = Rig::stopped("cudakernel", "cuda");
    properties.iter().for_each(|(name, value)| rig.set(name, value));
    rig
}

fn started_with(properties: &[(&str, &str)]) -> Rig {
    let mut rig = stopped_with(properties);
    rig.start().unwrap();
    rig
}

fn grey(level: f64) -> Frame {
    Frame::new(&video_info("GRAY8", 21, 9), |_, _, _| level)
}

#[case]
fn fields_left_out_follow_the_input_and_the_output_starts_as_zeros() {
    require_nvrtc();
    let nv12 = "video/x-raw,format=NV12,width=32,height=16,framerate=7/1,colorimetry=bt709";
    for (input, property, output, bytes) in [
        (Some(nv12), ("output-caps", "video/x-raw,width=8"), nv12.replace("32", "8"), 8 * 24),
        (
            Some(nv12),
            ("output-caps", "video/x-raw,format=RGB"),
            "video/x-raw,format=RGB,width=32,height=16,framerate=7/1".into(),
            32 * 48,
        ),
        (
            Some(nv12),
            ("output-caps", "video/x-bayer,format=rggb"),
            "video/x-bayer,format=rggb,width=32,height=16,framerate=7/1".into(),
            32 * 16,
        ),
        (
            Some(nv12),
            ("output-array", "f64:3,5"),
            "application/octet-stream,sample-format=f64,shape=<3,5>".into(),
            120,
        ),
        (
            None,
            ("output-array", "u8:7"),
            "application/octet-stream,sample-format=u8,shape=<7>".into(),
            7,
        ),
        (
            None,
            ("output-caps", "video/x-raw,format=GRAY8,width=4,height=2"),
            "video/x-raw,format=GRAY8,width=4,height=2,framerate=0/1".into(),
            8,
        ),
    ] {
        let mut rig = started_with(&[IDLE, property]);
        input.inspect(|caps| rig.set_caps(&caps.parse().unwrap()));
        for _ in 0..2 {
            let mut made = rig.push(gst::Buffer::from_slice(vec![9; 32 * 24]));
            assert_eq!(bytes_of(&made), vec![0; bytes], "{property:?}");
            made.make_mut().map_writable().unwrap().fill(1);
        }
        assert_eq!(rig.sink.current_caps().unwrap(), output.parse::<gst::Caps>().unwrap());
    }
}

#[case]
fn what_follows_the_input_is_asked_of_the_source() {
    require_nvrtc();
    let samples = collect(&format!(
        "videotestsrc num-buffers=1 ! cudakernel source=\"{}\" output-caps=video/x-raw,format=RGB ! video/x-raw,width=36,height=20",
        IDLE.1
    ));
    assert_eq!(samples[0].buffer().unwrap().size(), 36 * 20 * 3);
}

#[case]
fn arrays_with_a_shape_come_one_at_a_time() {
    require_nvrtc();
    let input = TempFile::with(&float_bytes(&[1.0; 3 * 16]));
    let samples = collect(&format!(
        "filesrc location={input} ! cudafft shape=4,4 output=power backend=cpu ! cudakernel location={} arguments=in,in,out,width",
        example("sum")
    ));
    let mut doubled = [0.0; 12];
    doubled[0] = 512.0;
    assert!(
        samples.len() == 3
            && samples.iter().all(|sample| floats_of(sample.buffer().unwrap()) == doubled)
    );
}

#[case]
fn outputs_state_and_results_have_limits() {
    require_nvrtc();
    for (properties, words) in [
        (&[("output-caps", "video/x-raw,width=8193")][..], &["8193", "at most 8192"][..]),
        (&[("output-caps", "video/x-raw,format=v210")], &["v210", "gst-inspect"]),
        (&[("output-caps", "audio/x-raw")], &["audio/x-raw", "video/x-raw,format=RGB"]),
        (&[("output-array", "f32:1024,1024,257")], &["over the limit of 1 GiB"]),
        (&[("output-array", "f32:99999999999,99999999999")], &["over the limit"]),
        (&[("output-array", "3,224,224")], &["f32:3,224,224"]),
        (&[("output-array", "u8:1"), ("output-caps", "video/x-raw")], &["Unset one"]),
    ] {
        assert_mentions(&stopped_with(properties).start().unwrap_err(), words);
    }
    let error =
        started_with(&[IDLE, ("output-caps", "video/x-raw,format=RGB")]).try_push(floats(&[0.0]));
    assert_mentions(&error.unwrap_err(), &["needs a width", "array of f32"]);
    let error =
        started_with(&[("expression", "v"), ("output-array", "f32:4")]).try_push(floats(&[0.0]));
    assert_mentions(&error.unwrap_err(), &["one format and size", "write a kernel"]);

    for (arguments, words) in [
        ("state:s:f32:268435457", &["over the limit of 1 GiB"][..]),
        ("state:s:f32:count*99999999999", &["over the limit of 1 GiB"]),
        ("result:r:f32:65537", &["65537 numbers", "output-array"]),
        ("result:r:u32:4", &["unsigned 32-bit integers", "floats"]),
        ("result:duration:f32:1", &["Rename"]),
        ("state:s", &["TYPE:LENGTH"]),
        ("state:s:f32:0", &["state:NAME:TYPE:LENGTH"]),
        ("state:s:f32:1; state:s:f32:2", &["differs"]),
        ("sink_1", &["names no pad"]),
    ] {
        refused(
            &[("source", "__global__ void k(float* p) { *p = 1; }"), ("arguments", arguments)],
            words,
        );
    }
    refused(&[IDLE, ("block", "1;1;1"), ("grid", "1;1")], &["block has 3 passes", "grid has 2"]);
}

#[case]
fn metas_that_depend_on_size_are_scaled_or_dropped() {
    require_nvrtc();
    let frame = Frame::noise(&video_info("GRAY8", 40, 20), 1);
    let mut input = frame.to_buffer();
    Region::add(input.make_mut(), "face", (8, 4, 16, 8));
    input.make_mut().set_pts(gst::ClockTime::SECOND);
    for (property, region) in [
        (("output-caps", "video/x-raw,width=10,height=40"), Some((2, 8, 4, 16))),
        (("output-caps", "video/x-raw,format=RGB"), Some((8, 4, 16, 8))),
        (("output-array", "f32:4"), None),
    ] {
        let mut rig = started_with(&[IDLE, property]);
        rig.set_caps(&frame.info.to_caps().unwrap());
        let output = rig.push(input.clone());
        assert_eq!(
            (output.meta::<Region>().map(|meta| meta.rect()), output.pts()),
            (region, input.pts()),
            "{property:?}"
        );
    }
}

#[case]
fn previous_is_the_last_input_except_at_the_start_and_after_a_flush() {
    require_nvrtc();
    let mut rig = kernel(&[
        ("location", &example("difference")),
        ("arguments", "in-frame, previous-frame, out-frame"),
    ]);
    let change = |rig: &mut Rig, level: f64| rig.process(&grey(level)).at(0, 20, 8);
    assert_eq!([10.0, 14.0, 5.0].map(|level| change(&mut rig, level)), [0.0, 4.0, 9.0]);
    let mut query = gst::query::Allocation::new(rig.source.current_caps().as_ref(), false);
    assert!(rig.source.peer_query(&mut query) && query.allocation_pools().next().unwrap().2 == 1);
    rig.flush();
    assert_eq!([100.0, 101.0].map(|level| change(&mut rig, level)), [0.0, 1.0]);

    let mut rig =
        kernel(&[("location", &example("sum")), ("arguments", "in, previous, out, count")]);
    let sums = [&[1.0, 2.0][..], &[10.0, 20.0, 30.0], &[100.0]]
        .map(|values| floats_of(&rig.push(floats(values))));
    assert_eq!(sums, [&[2.0, 4.0][..], &[11.0, 22.0, 30.0], &[110.0]]);
}

#[case]
fn state_lasts_until_a_flush_and_results_for_one_buffer() {
    require_nvrtc();
    let passes = "in, state:total:f32:count, state:total, count; state:total, result:twice:f32:count, result:twice, count; state:total, result:twice, result:twice, count; in, in, result:first:f32:1, 1";
    let mut rig = kernel(&[("location", &example("sum")), ("arguments", passes)]);
    let results = |rig: &mut Rig, parameters: &str| {
        rig.set("parameters", parameters);
        let mut input = floats(&[1.0, 2.0]);
        input.make_mut().set_pts(gst::ClockTime::SECOND);
        assert_eq!(floats_of(&rig.push(input)), [1.0, 2.0]);
        let message = rig.take(gst::MessageType::Element).remove(0);
        let fields = message.structure().unwrap();
        assert_eq!(
            (fields.name().as_str(), fields.get("first"), fields.get("running-time")),
            ("cudakernel-results", Ok(2.0), Ok(gst::ClockTime::SECOND))
        );
        fields
            .get::<gst::Array>("twice")
            .unwrap()
            .iter()
            .map(|value| value.get().unwrap())
            .collect::<Vec<f64>>()
    };
    assert_eq!([results(&mut rig, "p,a=1"), results(&mut rig, "p,a=2")], [[2.0, 4.0], [4.0, 8.0]]);
    rig.flush();
    assert_eq!(results(&mut rig, "p,a=2"), [2.0, 4.0]);
}

#[case]
fn results_add_no_wait_and_a_steady_stream_allocates_nothing() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let element = format!(
            "cudakernel location={} arguments=in-frame,result:h:u32:256,result:f:f32:1",
            example("measure")
        );
        let mut rig = Rig::new(&element, "cuda");
        rig.process(&grey(7.0));
        let calls =
            || ["cuStreamSynchronize", "cuMemAlloc_v2", "cuMemHostRegister_v2"].map(driver::count);
        let [waits, allocations, pins] = calls();
        rig.process(&grey(7.0));
        assert_eq!(calls(), [waits + 1, allocations, pins]);
        drop(rig);
        crate::faults::fail_every_call(&element, &grey(7.0), "cuda", &crate::faults::FAULTS[..1]);
    });
}

#[case]
fn each_camera_of_a_batch_has_its_own_past() {
    require_nvrtc();
    jetson::alone(&[], || {
        let info = video_info("GRAY8", 64, 16);
        let level = |level: f64| Frame::new(&info, |_, _, _| level);
        let pool = surfaces::Pool::new(&info, 4, 2, false);
        for (name, settings, wanted) in [
            ("difference", "arguments=in-frame,previous-frame,out-frame", [1.0, 50.0]),
            (
                "background",
                "arguments=in-frame,out-frame,state:m:float2:pixels,parameters parameters=p,rate=0.1,threshold=9",
                [0.0, 60.0],
            ),
        ] {
            let mut rig = crate::nvmm::rig_for(
                &format!("cudakernel location={} {settings}", example(name)),
                &info,
            );
            let mut push = |cameras: &[(u32, i32)], levels: [f64; 2]| {
                let mut batch = pool.holding(&[&level(levels[0]), &level(levels[1])]);
                jetson::add_batch_meta(&mut batch, cameras);
                surfaces::frames_in(&info, &rig.push(batch))
            };
            push(&[(3, 0), (7, 0)], [10.0, 200.0]);
            assert!(push(&[(7, 1), (3, 1)], [201.0, 60.0]) == wanted.map(level), "{name}");
        }
        let mut rig = started_with(&[IDLE, ("output-array", "f32:4")]);
        rig.set_caps(&surfaces::caps(&info));
        assert_mentions(
            &rig.try_push(pool.holding(&[&level(1.0), &level(2.0)])).unwrap_err(),
            &["batch of 2", "nvstreamdemux"],
        );
    });
}

#[case]
fn the_mux_takes_inputs_of_other_sizes_and_formats() {
    require_nvrtc();
    let (first, second) = (
        Frame::noise(&video_info("NV12", 40, 20), 1),
        Frame::noise(&video_info("GRAY16_LE", 20, 30), 2),
    );
    let mux = Mux::new(&format!("cudakernelmux location={}", example("difference")), 2);
    mux.push_frame(0, &first, 0);
    mux.push_frame(1, &second, 0);
    let wanted = expected(&first, |channel, x, y| {
        Some(if channel > 0 {
            128.0
        } else {
            16.0 + (first.at(0, x, y) - 16.0 - second.at(0, x / 2, y * 3 / 2) / 256.0).abs()
        })
    });
    Frame::from_sample(&mux.pull()).assert_near(&wanted, 0.51, "difference");

    let mux = Mux::new(
        &format!("cudakernelmux location={} arguments=in,sink_1,out,sink_1.count", example("sum")),
        2,
    );
    mux.push(0, None, floats(&[1.0, 2.0, 3.0]));
    [&[10.0][..], &[20.0, 30.0]].iter().for_each(|part| mux.push(1, None, floats(part)));
    assert_eq!(mux.bytes().unwrap(), float_bytes(&[11.0, 22.0, 33.0]));
}
