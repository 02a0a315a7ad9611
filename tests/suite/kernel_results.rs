//! What `cudakernel` computes. The stand-in can run the examples; other kernels need a real GPU.

use crate::cuda_memory::{CUDA_LIBRARY, has_cuda_memory, on_device};
use crate::kernel_binding::kernel;
use crate::support::frames::Role;
use crate::support::nvrtc::{self, require_nvrtc};
use crate::support::process::{alone, alone_as};
use crate::support::*;

/// The references are not rounded, and float32 may put a result across a tie.
const ROUNDED: f64 = 0.52;

pub fn require_kernels() {
    driver::require_gpu();
    require_nvrtc();
}

pub fn example(name: &str) -> String {
    project_file(&format!("examples/kernels/{name}.cu")).display().to_string()
}

/// `level` gets a channel's number and a sample's position in pixels of the whole frame.
pub fn expected(input: &Frame, level: impl Fn(usize, usize, usize) -> Option<f64>) -> Frame {
    let mut frame = input.clone();
    for (index, channel) in frame.channels.iter_mut().enumerate() {
        for (i, old) in channel.levels.iter_mut().enumerate() {
            let (x, y) = (i % channel.width * channel.step[0], i / channel.width * channel.step[1]);
            *old = level(index, x, y).map_or(*old, |new| new.clamp(0.0, input.maximum));
        }
    }
    frame
}

pub fn through_files(a: &[u8], element: &str, blocksize: usize) -> Vec<u8> {
    let (input, output) = (TempFile::with(a), TempFile::named("result"));
    play(&pipeline(&format!(
        "filesrc location={input} blocksize={blocksize} ! {element} ! filesink location={output}"
    )))
    .unwrap();
    std::fs::read(&output.0).unwrap()
}

#[case]
fn the_float_add_as_source_ptx_and_cubin() {
    require_nvrtc();
    let (a, b): (Vec<f32>, Vec<f32>) =
        (0..400).map(|i| ((i as f32).sin(), (i as f32).sqrt())).unzip();
    let (b_file, source) =
        (TempFile::with(&float_bytes(&b)), std::fs::read_to_string(example("add")).unwrap());
    let compiled: Vec<_> = ["PTX", "CUBIN"]
        .iter()
        .filter(|_| !driver::is_nano())
        .filter_map(|kind| {
            Some(TempFile::holding(&format!("add.{kind}"), nvrtc::compile(&source, kind)?))
        })
        .collect();
    let sum: Vec<f32> = a.iter().zip(&b).map(|(a, b)| a + b).collect();
    for location in compiled.iter().map(TempFile::to_string).chain([example("add")]) {
        let element = format!(
            "cudakernel location={location} arguments=\"out, in, file:{b_file}\" block=400"
        );
        assert!(through_files(&float_bytes(&a), &element, 4096) == float_bytes(&sum), "{location}");
    }
}

#[case]
fn the_product_of_sixteen_million_integers() {
    require_kernels();
    let mut random = fastrand::Rng::with_seed(1);
    let (a, b): (Vec<u32>, Vec<u32>) =
        (0..16 << 20).map(|_| (random.u32(..), random.u32(..))).unzip();
    let bytes = |values: &mut dyn Iterator<Item = u32>| {
        values.flat_map(u32::to_le_bytes).collect::<Vec<u8>>()
    };
    let b_file = TempFile::with(&bytes(&mut b.iter().copied()));
    let product = bytes(&mut a.iter().zip(&b).map(|(a, b)| a.wrapping_mul(*b)));
    let element = format!(
        "cudakernel location={} sample-format=s32 arguments=\"out, in, file:{b_file}, count, position, length\" parameters=p,length=16777216",
        example("multiply")
    );
    for blocksize in [64 << 20, 1_000_000] {
        assert!(through_files(&bytes(&mut a.iter().copied()), &element, blocksize) == product);
    }
}

#[case]
fn each_buffer_times_a_matrix() {
    require_nvrtc();
    let mut random = fastrand::Rng::with_seed(2);
    let mut numbers = |count: usize| (0..count).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
    let matrix = numbers(50 * 50);
    let file = TempFile::with(&float_bytes(&matrix));
    let mut rig = kernel(&[
        ("location", &example("matrix")),
        ("arguments", &format!("out, in, file:{file}, count, n")),
        ("parameters", "p,n=50"),
    ]);
    for rows in [numbers(50 * 50), numbers(7 * 50)] {
        let product = floats_of(&rig.push(floats(&rows)));
        assert_eq!(product.len(), rows.len());
        for (i, got) in product.into_iter().enumerate() {
            let wanted: f64 = (0..50)
                .map(|k| f64::from(rows[i / 50 * 50 + k]) * f64::from(matrix[k * 50 + i % 50]))
                .sum();
            assert!((f64::from(got) - wanted).abs() < 1e-5);
        }
    }
}

#[case]
fn sobel_edges_on_nv12() {
    require_nvrtc();
    let input = Frame::photograph(&video_info("NV12", 321, 241), "coffee.png");
    let edges = expected(&input, |channel, x, y| {
        let at = |dx: isize, dy: isize| {
            input.at(0, x.saturating_add_signed(dx).min(320), y.saturating_add_signed(dy).min(240))
        };
        let across =
            at(1, -1) + 2.0 * at(1, 0) + at(1, 1) - at(-1, -1) - 2.0 * at(-1, 0) - at(-1, 1);
        let down = at(-1, 1) + 2.0 * at(0, 1) + at(1, 1) - at(-1, -1) - 2.0 * at(0, -1) - at(1, -1);
        Some(if channel == 0 { 16.0 + across.hypot(down) } else { 128.0 })
    });
    let mut rig = kernel(&[("location", &example("sobel"))]);
    rig.process(&input).assert_near(&edges, ROUNDED, "in system memory");
    if can_include(has_cuda_memory(), CUDA_LIBRARY) {
        let buffer = on_device(&mut rig, &input);
        Frame::from_buffer(&input.info, &rig.push(buffer)).assert_near(
            &edges,
            ROUNDED,
            "in CUDA memory",
        );
    }
}

#[case]
fn a_chroma_key_on_rgba() {
    require_nvrtc();
    for format in ["RGBA", "ABGR"] {
        let input = Frame::noise(&video_info(format, 99, 55), 3);
        let output = kernel(&[
            ("location", &example("chroma_key")),
            ("parameters", "p,red=10,green=255,blue=0,distance=80"),
        ])
        .process(&input);
        assert_eq!(output.channels[..3], input.channels[..3]);
        for (i, alpha) in output.channels[3].levels.iter().enumerate() {
            let level = |channel: usize| input.channels[channel].levels[i];
            let distance = (level(0) - 10.0).hypot(level(1) - 255.0).hypot(level(2));
            assert!((alpha - level(3) * (distance / 80.0 - 1.0).clamp(0.0, 1.0)).abs() <= ROUNDED);
        }
    }
}

#[case]
fn the_frame_view_and_expressions_in_every_format() {
    require_kernels();
    let mut vignette =
        kernel(&[("location", &example("vignette")), ("parameters", "p,strength=0.6")]);
    let mut expression = kernel(&[
        ("expression", "gain * v - x + 2 * y + 10 * c + width - height"),
        ("parameters", "p,gain=1.25"),
    ]);
    for format in FORMATS
        .into_iter()
        .chain(["GBR", "GBR_10LE"])
        .filter(|name| all_formats().iter().any(|known| known == name))
    {
        let input = Frame::noise(&video_info(format, 83, 37), 4);
        let darkened = expected(&input, |index, x, y| {
            let channel =
                Some(&input.channels[index]).filter(|channel| channel.role != Role::Alpha)?;
            let gain = 1.0
                - 1.2
                    * (((x as f64 + 0.5) / 83.0 - 0.5).powi(2)
                        + ((y as f64 + 0.5) / 37.0 - 0.5).powi(2));
            Some(
                channel.black
                    + gain
                        * (input.at(index, x / channel.step[0], y / channel.step[1])
                            - channel.black),
            )
        });
        vignette.process(&input).assert_near(&darkened, ROUNDED, "vignette");
        let evaluated = expected(&input, |c, x, y| {
            (input.channels[c].role == Role::Intensity)
                .then(|| 1.25 * input.at(c, x, y) - x as f64 + (2 * y + 10 * c + 46) as f64)
        });
        expression.process(&input).assert_near(&evaluated, ROUNDED, "expression");
    }
}

#[case]
fn expressions_on_audio() {
    require_kernels();
    let mut rig = kernel(&[("expression", "2 * v + x + 100 * c + t")]);
    rig.set_caps(&crate::add::audio_caps("F32LE", 3));
    assert_eq!(floats_of(&rig.push(floats(&[0.25; 6]))), [0.5, 100.5, 200.5, 1.5, 101.5, 201.5]);
    let mut later = floats(&[0.0; 3]);
    later.make_mut().set_pts(gst::ClockTime::from_mseconds(500));
    assert_eq!(floats_of(&rig.push(later)), [2.5, 102.5, 202.5]);

    rig.set("expression", "2 * v - 1");
    let words = |values: [i32; 5]| values.map(i32::to_le_bytes).concat();
    rig.set_caps(&crate::add::audio_caps("S32LE", 1));
    let output = rig.push(gst::Buffer::from_slice(words([i32::MAX, i32::MIN, 123_456_789, -5, 0])));
    assert_eq!(bytes_of(&output), words([i32::MAX, i32::MIN, 246_913_577, -11, -1]));
    rig.set_caps(&crate::add::audio_caps("S16LE", 1));
    let output =
        rig.push(gst::Buffer::from_slice([30000_i16, -30000, -5].map(i16::to_le_bytes).concat()));
    assert_eq!(bytes_of(&output), [i16::MAX, i16::MIN, -11].map(i16::to_le_bytes).concat());
}

#[case]
fn an_existing_image_kernel_gets_the_rows_that_it_expects() {
    require_kernels();
    let source = "__global__ void flip(unsigned char* out, const unsigned char* in, int w, int h, size_t pitch) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        if (x < w && y < h) out[y * pitch + x] = in[(h - 1 - y) * pitch + x]; }";
    let input = Frame::noise(&video_info("NV12", 83, 38), 5);
    let flipped = expected(&input, |channel, x, y| (channel == 0).then(|| input.at(0, x, 37 - y)));
    for pitch in ["width", "stride"] {
        let mut rig = kernel(&[
            ("source", source),
            ("arguments", &format!("out, in, width, height, {pitch}")),
        ]);
        rig.process(&input).assert_same(&flipped, pitch);
        if can_include(has_cuda_memory(), CUDA_LIBRARY) {
            let buffer = on_device(&mut rig, &input);
            Frame::from_buffer(&input.info, &rig.push(buffer)).assert_same(&flipped, pitch);
        }
    }
}

#[case]
fn a_decimal_comma_locale_changes_nothing() {
    require_kernels();
    alone_as("German", &[("LC_ALL", "de_DE.UTF-8")], || {
        // SAFETY: no other thread is running yet.
        let locale = unsafe { libc::setlocale(libc::LC_ALL, c"".as_ptr()) };
        require(!locale.is_null(), "the de_DE.UTF-8 locale");
        let mut rig = kernel(&[("expression", "v * gain + 0.25"), ("parameters", "p,gain=1.5")]);
        assert_eq!(floats_of(&rig.push(floats(&[1.0]))), [1.75]);
    });
}

#[case]
fn faulty_ptx_is_shown_with_its_line() {
    driver::require_gpu();
    let file = TempFile::holding(
        "k.ptx",
        ".version 6.3\n.target sm_53\n.address_size 64\n.visible .entry k(.param .u64 p) {\nnonsense;\n}",
    );
    assert_mentions(
        &kernel(&[("location", &file.to_string())]).try_push(floats(&[0.0])).unwrap_err(),
        &["INVALID_PTX", "line 5", "nonsense"],
    );
}

#[case]
fn a_kernel_that_faults_gives_one_error_and_a_clean_shutdown() {
    require_kernels();
    alone(|| {
        let mut neighbour = Rig::new("cudaadd", "cuda");
        let mut rig = kernel(&[
            ("source", "__global__ void k(char* p) { p[1ll << 44] = 1; }"),
            ("arguments", "out"),
        ]);
        let frame = Frame::noise(&video_info("GRAY8", 64, 64), 6);
        assert_mentions(&rig.try_process(&frame).unwrap_err(), &["CUDA_ERROR_", "whole process"]);
        rig.stop();
        assert!(rig.errors().is_empty());
        assert_mentions(&neighbour.try_process(&frame).unwrap_err(), &["whole process"]);
        let mut later = Rig::stopped("cudaadd", "auto");
        later.start().unwrap();
        assert_eq!((later.active_backend().as_str(), later.warnings().len()), ("cpu", 1));
    });
}
