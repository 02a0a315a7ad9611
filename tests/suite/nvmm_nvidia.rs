//! `memory:NVMM` with NVIDIA's own elements: nvvidconv on a Jetson, or DeepStream's on a PC.

use crate::nvmm::{ELEMENTS, check_batch};
use crate::support::surfaces::{self, At, Pool, frames_in};
use crate::support::*;

const NVMM: &str = "video/x-raw(memory:NVMM)";
const OURS: &str = "cudafftfilter backend=cuda ! cudaadd backend=cuda value=5";

pub fn converter() -> &'static str {
    driver::require_gpu();
    let found = ["nvvideoconvert", "nvvidconv"].into_iter().find(|name| has_elements(&[name]));
    require(found.is_some(), "nvvidconv or nvvideoconvert");
    found.unwrap()
}

fn require_deepstream_on_a_pc() {
    require(converter() == "nvvideoconvert" && cfg!(target_arch = "x86_64"), "DeepStream on a PC");
}

fn source(format: &str, width: usize, height: usize) -> String {
    format!(
        "videotestsrc num-buffers=12 pattern=zone-plate kx2=20 ky2=20 kt=9 ! video/x-raw,format={format},width={width},height={height}"
    )
}

fn frames_of(description: &str) -> Vec<Frame> {
    collect(description).iter().map(Frame::from_sample).collect()
}

#[case]
fn results_equal_those_in_system_memory() {
    let convert = converter();
    let known = gst::ElementFactory::make(convert)
        .build()
        .unwrap()
        .pad_template("src")
        .unwrap()
        .caps()
        .clone();
    for format in surfaces::FORMATS {
        let [nvmm, system] =
            [NVMM, "video/x-raw"].map(|memory| format!("{memory},format={format}"));
        if !can_include(
            [&nvmm, &system]
                .iter()
                .all(|caps| known.can_intersect(&caps.parse::<gst::Caps>().unwrap())),
            &format!("a converter with {format}"),
        ) {
            continue;
        }
        // Both go through the converter, which need not be exact.
        let there = format!("{} ! {convert} ! {nvmm}", source(format, 1366, 770));
        let in_nvmm = frames_of(&format!("{there} ! {OURS} ! {nvmm} ! {convert} ! {system}"));
        let in_system = frames_of(&format!(
            "{there} ! {convert} ! {system} ! {OURS} ! {convert} ! {nvmm} ! {convert} ! {system}"
        ));
        assert!(in_nvmm.len() == 12 && in_nvmm == in_system, "{format}");
    }
}

#[case]
fn a_slow_branch_of_a_tee_sees_its_frames_unchanged() {
    let (convert, source) = (converter(), source("NV12", 640, 360));
    let branched = pipeline(&format!(
        "{source} ! {convert} ! {NVMM},format=NV12 ! tee name=both both. ! queue ! cudaadd value=99 ! fakesink \
         both. ! queue ! identity sleep-time=20000 ! {convert} ! video/x-raw,format=NV12 ! appsink name=sink sync=false"
    ));
    assert!(collect_from(&branched).iter().map(Frame::from_sample).eq(frames_of(&source)));
}

#[case]
fn the_size_may_change() {
    let convert = converter();
    let sizes = format!(
        "{} ! all. {} ! all. concat name=all",
        source("NV12", 640, 360),
        source("NV12", 1282, 722)
    );
    let in_nvmm = frames_of(&format!(
        "{sizes} ! {convert} ! {NVMM},format=NV12 ! {OURS} ! {convert} ! video/x-raw,format=NV12"
    ));
    // The converter would rather scale than pass a new size on, so both go through it.
    let in_system = frames_of(&format!(
        "{sizes} ! {OURS} ! {convert} ! {NVMM},format=NV12 ! {convert} ! video/x-raw,format=NV12"
    ));
    assert!(in_nvmm.len() == 24 && in_nvmm == in_system && in_nvmm[23].info.width() == 1282);
}

#[case]
fn after_the_decoder() {
    let convert = converter();
    require(has_elements(&["nvv4l2decoder", "h264parse"]), "nvv4l2decoder and h264parse");
    let decoded = format!(
        "filesrc location={} ! h264parse ! nvv4l2decoder",
        project_file("tests/pictures/pan.h264").display()
    );
    let back = format!("{convert} ! video/x-raw,format=NV12");
    require(
        play(&pipeline(&format!("{decoded} ! {back} ! fakesink"))).is_ok(),
        "a decoder that works here",
    );
    assert_eq!(frames_of(&format!("{decoded} ! {OURS} ! {back}")).len(), 10);

    // The converter may change levels, so the surfaces on both sides are read where they lie.
    require_deepstream_on_a_pc();
    let playing =
        pipeline(&format!("{decoded} ! cudafftfilter name=filter backend=cuda ! fakesink"));
    let seen = ["sink", "src"].map(|name| {
        let (sender, frames) = std::sync::mpsc::channel();
        let pad = playing.by_name("filter").unwrap().static_pad(name).unwrap();
        pad.add_probe(gst::PadProbeType::BUFFER, move |pad, probe| {
            let info = gst_video::VideoInfo::from_caps(&pad.current_caps().unwrap()).unwrap();
            sender.send(frames_in(&info, probe.buffer().unwrap()).remove(0)).unwrap();
            gst::PadProbeReturn::Ok
        });
        frames
    });
    play(&playing).unwrap();
    let [inputs, outputs] = seen.map(|frames| frames.try_iter().collect::<Vec<_>>());
    assert!(inputs.len() == 10 && outputs.len() == 10 && inputs[0] != inputs[9]);
    for (input, output) in inputs.iter().zip(outputs) {
        output.assert_same(&rig::process("cudafftfilter", "cuda", input), "after the decoder");
    }
}

/// On JetPack 4 these use its older buffers, or `NvBufSurface` with `bufapi-version=1`.
fn from_decoder_to_encoder(setting: &str) {
    converter();
    let codecs = ["nvv4l2decoder", "nvv4l2h264enc"];
    require(has_elements(&codecs) && has_elements(&["h264parse"]), "NVIDIA's codecs and h264parse");
    let decoder = gst::ElementFactory::make(codecs[0]).build().unwrap();
    require(setting.is_empty() || decoder.find_property("bufapi-version").is_some(), "JetPack 4");
    let file = project_file("tests/pictures/pan.h264");
    let through = |elements: &str| {
        format!(
            "filesrc location={} ! h264parse ! nvv4l2decoder {setting} ! {elements} ! nvv4l2h264enc {setting}",
            file.display()
        )
    };
    require(
        play(&pipeline(&format!("{} ! fakesink", through("identity")))).is_ok(),
        "codecs that work here",
    );
    let encoded = |elements: &str| -> Vec<_> {
        collect(&through(elements))
            .iter()
            .map(|sample| bytes_of(sample.buffer().unwrap()))
            .collect()
    };
    let (unchanged, changed) = (encoded("cudaadd backend=cuda"), encoded(OURS));
    assert!(unchanged.len() == 10 && changed.len() == 10 && unchanged != changed);
}

#[case]
fn between_the_codecs() {
    from_decoder_to_encoder("");
}

#[case]
fn between_the_codecs_with_bufapi_version_1() {
    from_decoder_to_encoder("bufapi-version=1");
}

#[case]
fn batches_from_nvidias_pool_in_each_format_and_memory_type() {
    require_deepstream_on_a_pc();
    for (format, element) in surfaces::FORMATS.iter().zip(ELEMENTS.iter().cycle()) {
        let info = video_info(format, 330, 202);
        [1, 2, 3].into_iter().for_each(|memory_type| {
            check_batch(element, &info, &Pool::new(&info, memory_type, 3, false))
        });
    }
}

#[case]
fn deepstreams_own_metadata_names_the_cameras_and_survives() {
    require_deepstream_on_a_pc();
    let call = |name: &str, arguments: &[usize]| {
        driver::call_in(driver::open("libnvdsgst_meta.so"), name, arguments).unwrap() as usize
    };
    let [copy, release] =
        [c"nvds_batch_meta_copy_func", c"nvds_batch_meta_release_func"].map(|name| {
            // SAFETY: the names are C strings.
            unsafe { libc::dlsym(driver::open("libnvdsgst_meta.so"), name.as_ptr()) }.addr()
        });
    let clean = crate::notches::with_headroom(&crate::notches::coffee("GRAY8"));
    let faulty = crate::notches::striped(&clean, &[[0.11, 0.07, 20.0]], 0.0);
    let mut input = Pool::new(&clean.info, 2, 2, false).holding(&[&clean, &faulty]);

    let batch = call("nvds_create_batch_meta", &[2]);
    // The most frames in the batch, which the muxer sets and a copy relies on.
    At(batch).set(40, 2_u32);
    for (index, pad) in [3_u32, 7].into_iter().enumerate() {
        let frame = call("nvds_acquire_frame_meta_from_pool", &[batch]);
        At(frame).set(40, [pad, index as u32]);
        call("nvds_add_frame_meta_to_batch", &[batch, frame]);
    }
    let meta = call(
        "gst_buffer_add_nvds_meta",
        &[input.make_mut().as_mut_ptr().addr(), batch, 0, copy, release],
    );
    At(meta).set(32, 4097);

    let mut rig = crate::nvmm::rig_for("cudafftfilter mode=autonotch", &clean.info);
    let output = rig.push(input);
    assert!(frames_in(&clean.info, &output)[0] == clean);
    assert_eq!(
        rig.take(gst::MessageType::Element)[0].structure().unwrap().get::<u32>("pad-index"),
        Ok(7)
    );
    let batch = At(call("gst_buffer_get_nvds_batch_meta", &[output.as_ptr().addr()]));
    assert_eq!(At(call("nvds_get_nth_frame_meta", &[batch.get(96), 1])).get::<u32>(40), 7);
}
