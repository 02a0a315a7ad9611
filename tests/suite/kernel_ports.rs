//! Kernels as people have them already: each is run rightly, or refused before its launch.

use crate::kernel_binding::{kernel, last_launch, refused};
use crate::kernel_results::{example, expected, require_kernels, through_files};
use crate::support::nvrtc::{self, require_nvrtc};
use crate::support::process::alone_on_stand_in;
use crate::support::*;

const X: &str = "blockIdx.x * blockDim.x + threadIdx.x";
const Y: &str = "blockIdx.y * blockDim.y + threadIdx.y";

fn ramp(length: usize, step: f32) -> Vec<u8> {
    float_bytes(&(0..length).map(|index| index as f32 * step).collect::<Vec<_>>())
}

#[case]
fn two_arrays_of_one_length_add_up_at_any_blocksize() {
    require_nvrtc();
    let b = TempFile::with(&ramp(5000, 2.0));
    for word in ["file", "stream"] {
        let element =
            format!("cudakernel location={} arguments=in,{word}:{b},out,count", example("sum"));
        for blocksize in [4096, 1001, 1 << 20] {
            assert!(
                through_files(&ramp(5000, 1.0), &element, blocksize) == ramp(5000, 3.0),
                "{word} {blocksize}"
            );
        }
    }
    // Nothing tells the length of this stream.
    let piped = |word: &str| {
        kernel(&[
            ("location", &example("sum")),
            ("arguments", &format!("in, {word}:{b}, out, count")),
        ])
    };
    let mut rig = piped("file");
    rig.push(floats(&[0.0; 2500]));
    assert_mentions(
        &rig.try_push(floats(&[0.0; 2500])).unwrap_err(),
        &["start again", "stream:PATH"],
    );
    let mut rig = piped("file");
    for length in [5000, 5000, 100] {
        assert_eq!(
            bytes_of(&rig.push(floats(&vec![0.0; length]))),
            ramp(length, 2.0),
            "a table for each buffer"
        );
    }
    assert_mentions(
        &piped("stream").try_push(floats(&[0.0; 5001])).unwrap_err(),
        &["has 5000", "at least 5001"],
    );
}

#[case]
fn a_matrix_as_large_as_the_stream_stays_fixed() {
    require_nvrtc();
    let doubling: Vec<_> =
        (0..64 * 64).map(|index| if index % 65 == 0 { 2.0 } else { 0.0 }).collect();
    let matrix = TempFile::with(&float_bytes(&doubling));
    let element = format!(
        "cudakernel location={} arguments=out,in,file:{matrix},count,64",
        example("matrix")
    );
    for length in [64 * 64, 64 * 100] {
        assert!(through_files(&ramp(length, 1.0), &element, 4096) == ramp(length, 2.0));
    }
}

#[case]
fn the_grid_follows_the_indices_that_the_code_reads() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let frame = Frame::noise(&video_info("NV12", 100, 50), 1);
        let flat = format!("int i = {X}; if (i < w * h) p[i] = 1;");
        let square = format!("int x = {X}, y = {Y}; if (x < w && y < h) p[y * w + x] = 1;");
        let by_row = format!("int x = {X}; if (x < w) p[blockIdx.y * w + x] = h;");
        let tiled = square.replace("blockDim.x", "16").replace("blockDim.y", "16");
        let numbered = flat.replace("blockIdx.x", "(blockIdx.y * gridDim.x + blockIdx.x)");
        let looping = "for (int i = threadIdx.x; i < w * h; i += blockDim.x) p[i] = 1;".to_owned();
        let cases = [
            (&flat, "", "", [30, 1, 1], [256, 1, 1]),
            (&flat, "(16, 16, 1)", "", [469, 1, 1], [16, 16, 1]),
            (&square, "", "", [4, 7, 1], [32, 8, 1]),
            (&square, "16x16", "", [7, 4, 1], [16, 16, 1]),
            (&square, "2,3,4", "5,6,7", [5, 6, 7], [2, 3, 4]),
            (&square, "8", "width/8, height", [13, 50, 1], [8, 1, 1]),
            (&tiled, "16,16", "", [7, 4, 1], [16, 16, 1]),
            (&square.replace("blockDim.x", "(2 * blockDim.x)"), "", "", [4, 7, 1], [32, 8, 1]),
            (&numbered, "", "", [1, 50, 1], [256, 1, 1]),
            (&by_row, "", "", [1, 50, 1], [256, 1, 1]),
            (&looping, "", "", [1, 1, 1], [256, 1, 1]),
        ];
        for (body, block, grid, blocks, threads) in cases {
            let source = format!("__global__ void k(char* p, int w, int h) {{ {body} }}");
            kernel(&[
                ("source", &source),
                ("arguments", "out, width, height"),
                ("block", block),
                ("grid", grid),
            ])
            .process(&frame)
            .assert_same(&frame, "what is left unwritten passes through");
            let (grid, block, packed) = last_launch();
            assert_eq!(
                (grid, block, &packed[8..]),
                (blocks, threads, &[100, 50].map(i32::to_le_bytes).concat()[..]),
                "{body}"
            );
        }
        refused(
            &[
                ("source", &format!("__global__ void k(float* p, int w, int h) {{ {square} }}")),
                ("arguments", "out, 4, 2"),
            ],
            &["two-dimensional", "Set grid"],
        );
    });
    refused(
        &[("location", &example("add")), ("arguments", "out, in, in"), ("block", "4")],
        &["not blockIdx", "8 elements"],
    );
}

#[case]
fn the_grid_covers_a_multiple_of_the_width_that_the_kernel_takes() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let source = format!(
            "__global__ void k(char* p, int w, int h) {{ int x = {X}, y = {Y}; if (x < w && y < h) p[y * w + x] = 1; }}"
        );
        kernel(&[("source", &source), ("arguments", "out, width*3, height")])
            .process(&Frame::noise(&video_info("RGB", 100, 50), 1));
        assert_eq!(last_launch().0, [10, 7, 1]);
    });
}

#[case]
fn a_count_that_would_overrun_an_array_is_refused() {
    require_nvrtc();
    let short = TempFile::with(&[0; 28]);
    for second in [format!("file:{short}"), "state:s:f32:7".into()] {
        refused(
            &[("location", &example("sum")), ("arguments", &format!("in, {second}, out, count"))],
            &["reads past the end of argument 2", "28 bytes"],
        );
    }
    let mut rig = Rig::new(
        &format!(
            "cudakernel location={} arguments=in,in,out,count output-array=u8:8",
            example("sum")
        ),
        "cuda",
    );
    assert_mentions(&rig.try_push(floats(&[0.0; 8])).unwrap_err(), &["argument 3", "8 bytes"]);
    let guarded = format!(
        "__global__ void k(float* p, float* few, int n) {{ int i = {X}; if (i < n) {{ p[i] = 1; if (i < 2) few[i] = 1; }} }}"
    );
    kernel(&[("source", &guarded), ("arguments", "out, state:s:f32:2, count")])
        .push(floats(&[0.0; 8]));
}

#[case]
fn structs_null_pointers_and_traits() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let source = "#include <type_traits>\nstruct Pair { float a, b; }; static_assert(std::is_same<std::conditional_t<true, int, char>, int>::value, \"\");
            __global__ void k(float* p, float* optional, Pair pair) { *p = optional ? pair.a : pair.b; }";
        kernel(&[
            ("source", source),
            ("arguments", "out, 0, pair"),
            ("parameters", "p,pair=<3,0.5>"),
        ])
        .push(floats(&[0.0]));
        assert_eq!(last_launch().2[8..], float_bytes(&[0.0, 0.0, 3.0, 0.5]));
    });
}

#[case]
fn count_is_in_the_elements_of_the_pointers() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let frame = Frame::noise(&video_info("RGBA", 100, 50), 1);
        let each = format!("int i = {X}; if (i < n) p[i].x = 1;");
        let strided = format!("for (int i = {X}; i < n; i += gridDim.x * blockDim.x) p[i].x = 1;");
        for (linkage, element, body, word, count) in [
            ("", "uchar4", each.clone(), "count", 5000),
            ("extern \"C\"", "uchar4", each.clone(), "count", 5000),
            ("", "uchar4", strided, "count", 5000),
            ("", "uchar4", each.clone(), "pixels", 5000),
            ("", "uchar4", each.clone(), "count/4", 5000),
            ("", "uchar4", format!("int i = {X}; if (i < n / 4) p[i].x = 1;"), "count*1", 20000),
            (
                "",
                "unsigned char",
                format!("int i = {X}; if (i < n) p[i] = 2 * i < n ? p[2 * i] : 0;"),
                "count",
                20000,
            ),
        ] {
            let source = format!("{linkage} __global__ void k({element}* p, int n) {{ {body} }}");
            kernel(&[
                ("source", &source),
                ("arguments", &format!("out, {word}")),
                ("options", "-lineinfo"),
            ])
            .process(&frame);
            let (grid, _, packed) = last_launch();
            assert_eq!(
                (grid[0], &packed[8..]),
                (u32::div_ceil(count, 256), &count.to_le_bytes()[..]),
                "{source}"
            );
        }
        let decimate = format!(
            "__global__ void k(const float* a, float* b, int n) {{ int i = {X}; if (2 * i < n) b[i] = a[2 * i]; }}"
        );
        kernel(&[("source", &decimate), ("arguments", "in, out, count")]).push(floats(&[0.0; 8]));
        assert_eq!(last_launch().2[16..], 8_i32.to_le_bytes());
        if let Some(cubin) =
            nvrtc::compile(&format!("__global__ void k(uchar4* p, int n) {{ {each} }}"), "CUBIN")
        {
            let file = TempFile::holding("k.cubin", cubin);
            kernel(&[("location", &file.to_string()), ("arguments", "out, count")]).process(&frame);
            assert_eq!(last_launch().2[8..], 5000_i32.to_le_bytes());
        }
        let floats =
            kernel(&[("source", "__global__ void k(float* p) { *p = 1; }"), ("arguments", "out")])
                .try_process(&frame);
        assert_mentions(&floats.unwrap_err(), &["u8 samples", "floats", "output-array"]);
    });
}

const CONSTANTS: &str = "namespace n { __constant__ float taps[3]; } __constant__ int lift; __constant__ float preset = 2; __constant__ int unused;
    __global__ void k(float* p) { p[threadIdx.x] = preset * n::taps[threadIdx.x % 3] + lift; }";

#[case]
fn what_a_host_program_would_have_set_up_is_asked_for() {
    require_nvrtc();
    let with = |source: &str, property: (&str, &str), words: &[&str]| {
        refused(&[("source", source), ("arguments", "out"), property], words)
    };
    with(
        CONSTANTS,
        ("parameters", "p,lift=1"),
        &["Nothing fills __constant__ taps", "taps=<1,2,1>"],
    );
    with(CONSTANTS, ("parameters", "p,lift=1,taps=<1,2,3,4>"), &["16 bytes", "room for 12"]);
    with(CONSTANTS, ("parameters", "p,lift=1.5,taps=1"), &["lift", "does not fit"]);
    with(CONSTANTS, ("parameters", "p,lift=1,tap=<1,2>"), &["tap", "no __constant__"]);
    if let Some(cubin) = nvrtc::compile(CONSTANTS, "CUBIN") {
        let file = TempFile::holding("k.cubin", cubin);
        refused(
            &[
                ("location", &file.to_string()),
                ("arguments", "out"),
                ("parameters", "p,lift=1,unused=0"),
            ],
            &["Nothing fills __constant__ taps"],
        );
    }

    let shared = "__global__ void k(float* p) { extern __shared__ float s[]; s[threadIdx.x] = *p; __syncthreads(); *p = s[1]; }";
    with(shared, ("grid", "1"), &["extern __shared__", "shared-memory"]);
    with(shared, ("shared-memory", "1000000"), &["shared-memory is 1000000", "49152"]);

    let template = "template <class T> __global__ void k(T* p) { *p = 1; }";
    with(template, ("grid", "1"), &["only templates", "<float>"]);
    with(template, ("function", "k"), &["k<float>"]);
    with(template, ("function", "k<float>\n#error"), &["no template's instance"]);
    with(template, ("function", "k<nonsense>"), &["nonsense"]);
    with(template, ("options", "--nonsense"), &["nonsense"]);
    with(template, ("options", "-arch sm_50"), &["GPU in use"]);
    with(template, ("options", "-I 'open"), &["options cannot be read"]);

    for linkage in ["", "extern \"C\""] {
        let texture = format!(
            "{linkage} __global__ void k(cudaTextureObject_t t, float* p) {{ *p = tex2D<float>(t, 0, 0); }}"
        );
        refused(
            &[("source", &texture), ("arguments", "in, out")],
            &["reads a texture", "Write texture"],
        );
        refused(
            &[("source", &texture), ("arguments", "texture, texture")],
            &["Argument 2", "pointer"],
        );
    }
}

#[case]
fn constants_take_their_declared_types() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let ptx = nvrtc::compile(CONSTANTS, "PTX").filter(|_| !driver::is_nano());
        can_include(ptx.is_some(), "an NVRTC and a driver that agree on PTX");
        let (ptx, file) =
            (ptx.map(|ptx| TempFile::holding("k.ptx", ptx)), TempFile::with(&float_bytes(&[7.0])));
        let location = ptx.as_ref().map(TempFile::to_string);
        for code in [("source", CONSTANTS)]
            .into_iter()
            .chain(location.as_deref().map(|path| ("location", path)))
        {
            let mut rig = kernel(&[code, ("arguments", "out"), ("parameters", "p,lift=1,taps=0")]);
            // The first two buffers have trials, which load the code again.
            (0..2).for_each(|_| drop(rig.push(floats(&[0.0]))));
            rig.set("parameters", "p,lift=1,taps=1.0");
            rig.push(floats(&[0.0]));
            let address = driver::call("stand_in_last_variable", &[]) as usize;
            // PTX declares an array as bytes.
            rig.set("parameters", "p,lift=2,taps=<3,4>");
            rig.push(floats(&[0.0]));
            match code.0 {
                "source" => assert_eq!(surfaces::At(address).get::<[f32; 2]>(0), [3.0, 4.0]),
                _ => assert_mentions(&rig.warnings()[0], &["taps", "decimal point"]),
            }
            for (taps, held) in [
                ("<1,2,0.5>", [1.0, 2.0, 0.5]),
                ("{3.0,4.0}", [3.0, 4.0, 0.0]),
                (&format!("file:{file}"), [7.0, 0.0, 0.0]),
            ] {
                rig.set("parameters", &format!("p,lift=1,taps={taps}"));
                rig.push(floats(&[0.0]));
                assert_eq!(surfaces::At(address).get::<[f32; 3]>(0), held);
            }
        }
    });
}

#[case]
fn templates_options_constants_and_shared_memory_compute() {
    require_kernels();
    let mut rig = kernel(&[
        ("source", CONSTANTS),
        ("arguments", "out"),
        ("block", "4"),
        ("parameters", "p,lift=1,taps=<1,2,3>"),
    ]);
    assert_eq!(floats_of(&rig.push(floats(&[0.0; 4]))), [3.0, 5.0, 7.0, 3.0]);

    let folder = TempFile::named("my headers");
    std::fs::create_dir(&folder.0).unwrap();
    std::fs::write(folder.0.join("lift.h"), "#define LIFT 100").unwrap();
    let source = "#include <lift.h>\ntemplate <class T, int Gain> __global__ void reverse(T* p, int n, T add) {
        extern __shared__ float held[]; held[threadIdx.x + FAR] = p[threadIdx.x]; __syncthreads();
        p[threadIdx.x] = Gain * held[n - 1 - threadIdx.x + FAR] + LIFT + add; }";
    let mut rig = kernel(&[
        ("source", source),
        ("function", "reverse<float, 2>; reverse<float,1>"),
        ("arguments", "out, count, 0.5; out, 3, 0"),
        ("block", "3"),
        ("shared-memory", "49152"),
        ("options", &format!("-I '{folder}' -D FAR=12000 -O3 --use_fast_math")),
    ]);
    assert_eq!(floats_of(&rig.push(floats(&[1.0, 2.0, 3.0]))), [202.5, 204.5, 206.5]);
}

#[case]
fn textures_are_read_as_the_code_asks() {
    require_nvrtc();
    let source = format!(
        "__global__ void whole(cudaTextureObject_t t, unsigned char* p, int w, int h) {{
            int x = {X}, y = {Y}; if (x < w && y < h) p[y * w + x] = tex2D<unsigned char>(t, x - 1, y); }}
        __global__ void between(cudaTextureObject_t t, unsigned char* p, int w, int h) {{
            int x = {X}, y = {Y}; if (x < w && y < h) p[y * w + x] = rintf(255 * tex2D<float>(t, float(x) / w, (y + 0.5f) / h)); }}"
    );
    let with = |function: &str, texture: &str| {
        kernel(&[
            ("source", &source),
            ("function", function),
            ("arguments", &format!("{texture}, out, width, height")),
        ])
    };
    for width in [64, 83] {
        let input = Frame::noise(&video_info("GRAY8", width, 16), 1);
        let (shifted, mixed) = (
            with("whole", "texture").process(&input),
            with("between", "texture:linear:normalized:wrap").process(&input),
        );
        if can_include(driver::is_gpu(), "a real GPU") {
            shifted.assert_same(
                &expected(&input, |_, x, y| Some(input.at(0, x.saturating_sub(1), y))),
                "whole",
            );
            let mean = expected(&input, |_, x, y| {
                Some((input.at(0, (x + width - 1) % width, y) + input.at(0, x, y)) / 2.0)
            });
            mixed.assert_near(&mean, 1.5, "between");
        }
        assert_mentions(
            &with("whole", "texture:linear").try_process(&input).unwrap_err(),
            &["only floats"],
        );
    }
    let error = with("whole", "texture").try_process(&Frame::noise(&video_info("RGB", 8, 8), 1));
    assert_mentions(&error.unwrap_err(), &["1, 2 or 4 channels"]);
}

#[case]
fn expressions_have_helpers_and_several_inputs() {
    require_kernels();
    let frames = [1, 2].map(|seed| Frame::noise(&video_info("NV12", 83, 38), seed));
    let mux = Mux::new("cudakernelmux expression=\"clamp(mix(v, v1, nx), 20, 200) + ny * pi\"", 2);
    (0..2).for_each(|pad| mux.push_frame(pad, &frames[pad], 0));
    let wanted = expected(&frames[0], |channel, x, y| {
        let [a, b] = [0, 1].map(|input| frames[input].at(0, x, y));
        let mixed = (a + (b - a) * (x as f64 + 0.5) / 83.0).clamp(20.0, 200.0);
        (channel == 0).then_some(mixed + (y as f64 + 0.5) / 38.0 * std::f64::consts::PI)
    });
    Frame::from_sample(&mux.pull()).assert_near(&wanted, 0.52, "mixed");
}
