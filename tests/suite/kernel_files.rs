//! Sources that give their own properties, and the words that name other buffers and files.

use crate::kernel_binding::{kernel, last_launch, refused};
use crate::kernel_results::{example, expected, require_kernels, through_files};
use crate::support::jetson::converter;
use crate::support::nvrtc::require_nvrtc;
use crate::support::process::alone_on_stand_in;
use crate::support::*;

const DESCRIBED: &str = "/* A licence.\r\n//! block: 1 */\r\n//! \\brief Note: Doxygen\r\n//! arguments: out, a,\r\n//! arguments: b\r\n\r\n\
    //!parameters : p,a=1,b=2\r\n//! block: 4\r\n//! sample-format: u8\r\n__global__ void k(char*, int, int) {}\r\n//! grid: 9";

#[case]
fn the_elements_properties_win_and_parameters_merge() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let file = TempFile::holding("k.cu", format!("\u{feff}{DESCRIBED}"));
        let mut rig = kernel(&[("location", &file.to_string())]);
        for (property, value, block, numbers) in [
            ("grid", "", 4, [1, 2]),
            ("parameters", "p,b=7", 4, [1, 7]),
            ("arguments", "out, b, count", 4, [7, 3]),
            ("block", "8", 8, [7, 3]),
            ("arguments", "", 8, [1, 7]),
        ] {
            rig.set(property, value);
            rig.push(gst::Buffer::from_slice([0; 3]));
            let wanted = ([1; 3], [block, 1, 1], numbers.map(i32::to_le_bytes).concat());
            let (grid, block, packed) = last_launch();
            assert_eq!((grid, block, packed[8..].to_vec()), wanted, "{property}");
        }
        std::fs::write(&file.0, DESCRIBED.replace("a=1", "a=5")).unwrap();
        rig.stop();
        rig.start().unwrap();
        rig.push(gst::Buffer::from_slice([0; 3]));
        assert_eq!(last_launch().2[8], 5, "a start reads the file again");
    });
    refused(
        &[("source", "//! output-caps: \"video/x-raw\n__global__ void k() {}")],
        &["//! output-caps", "without quotes"],
    );
}

#[case]
fn new_code_cannot_change_the_caps_while_playing() {
    require_nvrtc();
    let frame = Frame::noise(&video_info("GRAY16_LE", 16, 8), 1);
    let mut rig = kernel(&[("location", &example("defects"))]);
    let before = rig.process(&frame);
    for (name, words) in [
        ("levels", &["another output", "Stop"][..]),
        ("chroma_key", &["is for", "RGBA", "GRAY16_LE"]),
    ] {
        rig.set("location", &example(name));
        rig.process(&frame).assert_same(&before, name);
        assert_mentions(&rig.warnings()[0], words);
    }
}

#[case]
fn each_example_gives_its_inputs_and_negotiates_no_others() {
    require_nvrtc();
    for file in std::fs::read_dir(project_file("examples/kernels")).unwrap() {
        let mut rig = Rig::stopped(
            &format!("cudakernel location={}", file.as_ref().unwrap().path().display()),
            "cuda",
        );
        let offered = rig.source.peer_query_caps(None);
        let kinds = ["video/x-raw", "application/octet-stream"]
            .map(|name| offered.iter().any(|own| own.name() == name));
        assert!(!offered.is_empty() && kinds != [true; 2], "{file:?}");
        // Starting compiles it, with whichever NVRTC is installed.
        assert!(rig.start().err().is_none_or(|error| error.contains("file argument")), "{file:?}");
    }
    let rig = Rig::stopped(&format!("cudakernel location={}", example("debayer")), "cuda");
    let takes = |format: &str| rig.source.peer_query_accept_caps(&crate::bayer::caps(format, 8, 8));
    assert_eq!(["gbrg", "rggb12le"].map(takes), [true, false]);

    let keyed = collect(&format!(
        "videotestsrc num-buffers=1 ! cudakernel location={}",
        example("chroma_key")
    ));
    assert!(Frame::from_sample(&keyed[0]).info.has_alpha());
    let bytes = TempFile::with(&[0; 64]);
    let error = play(&pipeline(&format!(
        "filesrc location={bytes} ! cudakernel location={} ! fakesink",
        example("levels")
    )));
    assert_mentions(&error.unwrap_err(), &["no caps", "GRAY16_LE", "parser"]);
}

#[case]
fn a_developed_mosaic_can_go_to_an_encoder_in_nvmm() {
    require_nvrtc();
    for board in ["nano", "orin"] {
        jetson::alone_as(board, &[("STAND_IN_BOARD", board)], || {
            require(nvrtc::knows_this_gpu(), "an NVRTC for this GPU");
            converter::register();
            let through = |memory: &str| {
                let mosaic = TempFile::with(
                    &(0..64 * 48 * 2).map(|index| (index * 7 % 251) as u8).collect::<Vec<_>>(),
                );
                let samples = collect(&format!(
                    "filesrc location={mosaic} blocksize=3072 ! video/x-bayer,format=grbg,width=64,height=48,framerate=30/1 ! cudadenoise \
                     quality=fast ! cudakernel location={} output-caps=video/x-raw,format=NV12 {memory}",
                    example("develop")
                ));
                samples.iter().map(Frame::from_sample).collect::<Vec<_>>()
            };
            assert!(through("! video/x-raw(memory:NVMM) ! nvvidconv ! video/x-raw") == through(""));
        });
    }
}

#[case]
fn previous_is_of_the_first_pad_alone() {
    require_nvrtc();
    let mux = |word: &str| {
        Mux::new(
            &format!("cudakernelmux location={} arguments={word},sink_1,out,count", example("sum")),
            2,
        )
    };
    let [first, second] = ["sink_0.previous", "sink_1.previous"].map(mux);
    for mux in [&first, &second] {
        for level in [1.0, 2.0, 3.0] {
            mux.push(0, None, floats(&[level]));
            mux.push(1, None, floats(&[10.0 * level]));
        }
    }
    assert_eq!(first.bytes().unwrap(), float_bytes(&[11.0, 21.0, 32.0]));
    assert_mentions(&second.bytes().unwrap_err(), &["sink_1.previous", "lowest number"]);
}

#[case]
fn a_file_named_through_parameters_is_as_any_other() {
    require_nvrtc();
    let ramp =
        |step: f32| float_bytes(&(0..5000).map(|index| index as f32 * step).collect::<Vec<_>>());
    let b = TempFile::with(&ramp(2.0));
    let element = format!(
        "cudakernel location={} arguments=in,b,out,count parameters=p,b=file:{b}",
        example("sum")
    );
    assert!(through_files(&ramp(1.0), &element, 4096) == ramp(3.0));
}

#[case]
fn names_that_nvcc_knows_need_no_header() {
    require_nvrtc();
    for source in [
        "__global__ void k(float* p) { uint i = 0; ushort s = 1; p[i] = s * M_PI + INT_MAX + uint8_t(1); }",
        "typedef unsigned long uint64_t; __global__ void k(float* p) { *p = uint64_t(1); }",
    ] {
        kernel(&[("source", source), ("arguments", "out")]).push(floats(&[0.0]));
    }
}

#[case]
fn an_expression_may_change_the_depth_of_grey() {
    require_nvrtc();
    for (from, to, gain) in [("GRAY16_LE", "GRAY8", 1.0 / 200.0), ("GRAY8", "GRAY16_BE", 300.0)] {
        let input = Frame::noise(&video_info(from, 83, 9), 1);
        let mut rig = Rig::new(
            &format!("cudakernel expression=v*{gain:?}+x output-caps=video/x-raw,format={to}"),
            "cuda",
        );
        rig.set_caps(&input.info.to_caps().unwrap());
        let blank = Frame::new(&video_info(to, 83, 9), |_, _, _| 0.0);
        let output = Frame::from_buffer(&blank.info, &rig.push(input.to_buffer()));
        if can_include(driver::is_gpu(), "a real GPU") {
            output.assert_near(
                &expected(&blank, |_, x, y| Some(input.at(0, x, y) * gain + x as f64)),
                0.52,
                to,
            );
        }
    }
    let mut rig = Rig::new("cudakernel expression=v output-caps=video/x-raw,format=GRAY8", "cuda");
    assert_mentions(
        &rig.try_process(&Frame::noise(&video_info("NV12", 8, 8), 1)).unwrap_err(),
        &["grey and Bayer"],
    );
}

#[case]
fn an_expression_may_change_the_depth_of_a_mosaic() {
    require_kernels();
    let mut rig =
        Rig::new("cudakernel expression=v/16+c output-caps=video/x-bayer,format=grbg", "cuda");
    rig.set_caps(&crate::bayer::caps("grbg12le", 4, 2));
    let output = rig.push(gst::Buffer::from_slice([160_u16; 8].map(u16::to_le_bytes).concat()));
    assert_eq!(bytes_of(&output), [11, 10, 11, 10, 12, 13, 12, 13]);
}
