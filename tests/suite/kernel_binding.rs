//! `cudakernel` up to the launch: compiling with the real NVRTC, binding arguments, and errors.
//! The stand-in runs only the examples, but records how any kernel was launched.

use crate::support::driver::{self, count};
use crate::support::nvrtc::{self, require_nvrtc};
use crate::support::process::{alone, alone_as, alone_on_stand_in};
use crate::support::*;

pub fn kernel(properties: &[(&str, &str)]) -> Rig {
    let rig = Rig::new("cudakernel", "cuda");
    properties.iter().for_each(|(name, value)| rig.set(name, value));
    rig
}

/// Grid, block and packed arguments.
pub fn last_launch() -> ([u32; 3], [u32; 3], Vec<u8>) {
    let record = std::ptr::with_exposed_provenance::<[u32; 8]>(driver::call(
        "stand_in_last_foreign_launch",
        &[],
    ) as usize);
    // SAFETY: the stand-in keeps eight numbers, the last a length, and then that many bytes.
    unsafe {
        let [gx, gy, gz, bx, by, bz, _, bytes] = *record;
        (
            [gx, gy, gz],
            [bx, by, bz],
            std::slice::from_raw_parts(record.add(1).cast(), bytes as usize).to_vec(),
        )
    }
}

#[track_caller]
pub fn refused(properties: &[(&str, &str)], words: &[&str]) {
    assert_mentions(&kernel(properties).try_push(floats(&[0.0; 8])).unwrap_err(), words);
}

const NUMBERS: &str = "__global__ void k(float* out, unsigned char a, double b, short c, float d, long long e, int n, float t) { out[blockIdx.x * blockDim.x + threadIdx.x] = n + a + b + c + d + e + t; }";

#[case]
fn numbers_take_the_declared_types_in_every_form_of_code() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let plain = format!("extern \"C\" {NUMBERS}");
        let mut files = vec![TempFile::holding("k.cu", NUMBERS), TempFile::holding("c.cu", &plain)];
        for (source, kind) in [(NUMBERS, "PTX"), (&plain, "PTX"), (NUMBERS, "CUBIN")] {
            if !can_include(
                kind != "PTX" || !driver::is_nano(),
                "a driver as new as NVRTC, for PTX",
            ) {
                continue;
            }
            files.extend(
                nvrtc::compile(source, kind)
                    .map(|image| TempFile::holding(&format!("k.{kind}"), image)),
            );
        }
        for file in files {
            let parameters = "p,a=200.0,b=3,c=-2,d=2,e=(gint64)9007199254740993";
            let mut rig = kernel(&[
                ("location", &file.to_string()),
                ("arguments", "out, a, b, c, d, e, count, time"),
                ("parameters", parameters),
            ]);
            let mut buffer = floats(&[0.0; 600]);
            buffer.make_mut().set_pts(gst::ClockTime::from_mseconds(1500));
            rig.push(buffer);
            let expected: [&[u8]; 7] = [
                &[200, 0, 0, 0, 0, 0, 0, 0],
                &3_f64.to_le_bytes(),
                &[0xfe, 0xff, 0, 0],
                &2_f32.to_le_bytes(),
                &9_007_199_254_740_993_i64.to_le_bytes(),
                &600_i32.to_le_bytes(),
                &1.5_f32.to_le_bytes(),
            ];
            let (grid, block, arguments) = last_launch();
            assert_eq!(
                (grid, block, &arguments[8..]),
                ([3, 1, 1], [256, 1, 1], &expected.concat()[..]),
                "{file}"
            );
        }
    });
}

#[case]
fn a_plain_cubin_takes_numbers_as_they_are_written() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let Some(cubin) = nvrtc::compile(
            "extern \"C\" __global__ void k(float* out, int n, float g) { out[n] = g; }",
            "CUBIN",
        ) else {
            return;
        };
        let file = TempFile::holding("k.cubin", &cubin);
        kernel(&[
            ("location", &file.to_string()),
            ("arguments", "out, n, g"),
            ("parameters", "p,n=2,g=2.0"),
        ])
        .push(floats(&[0.0]));
        assert_eq!(last_launch().2[8..], [2_i32.to_le_bytes(), 2_f32.to_le_bytes()].concat());
        refused(
            &[("location", &file.to_string()), ("arguments", "out, in, count")],
            &["Argument 2", "k(8 bytes, 4 bytes, 4 bytes)"],
        );
        refused(
            &[("location", &TempFile::holding("cut.cubin", &cubin[..cubin.len() / 2]).to_string())],
            &["cut.cubin", "not a whole cubin"],
        );
    });
}

#[case]
fn expressions_in_every_format_compile() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let mut rig = kernel(&[
            (
                "expression",
                "min(gain * v, 200) + sin(x) * M_PI + pow(v / 255, 0.7) + max(x, 1) % 2 + hypot(y, c) + sinf(t) + uint8_t(width / height) + clamp(v, 0, 9) + mix(nx, ny, pi)",
            ),
            ("parameters", "p,gain=2"),
        ]);
        // One of each way in which luma or R, G and B can lie.
        for format in ["GRAY8", "GRAY16_BE", "UYVY", "P010_10LE", "BGR", "ARGB64", "GBR"] {
            rig.process(&Frame::noise(&video_info(format, 8, 2), 1));
        }
        rig.set_caps(&crate::bayer::caps("grbg12le", 8, 2));
        rig.push(floats(&[0.0; 8]));
        for format in ["F32LE", "S16LE", "S32LE"] {
            rig.set_caps(&crate::add::audio_caps(format, 2));
            rig.push(floats(&[0.0; 2]));
        }
        for name in ["u32", "f64"] {
            let element = format!("cudakernel sample-format={name} expression=\"2 * v\"");
            Rig::new(&element, "cuda").push(floats(&[0.0; 2]));
        }
        assert!(rig.warnings().is_empty());
    });
}

/// The plugin's own go through the linker first.
fn users_modules() -> i64 {
    count("cuModuleLoadDataEx") - count("cuLinkComplete")
}

#[case]
fn new_values_load_nothing_and_bad_code_keeps_the_old_kernel() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let mut rig =
            kernel(&[("expression", "v * gain + lift"), ("parameters", "p,gain=1,lift=0")]);
        let mut push_with = |property: &str, value: &str| {
            rig.set(property, value);
            (0..2).for_each(|_| drop(rig.push(floats(&[1.0]))));
            let packed = last_launch().2;
            (users_modules(), packed[packed.len() - 8..].to_vec(), rig.warnings())
        };
        assert_eq!(
            push_with("parameters", "p,lift=0.5,gain=2"),
            (1, float_bytes(&[2.0, 0.5]), vec![])
        );
        assert_eq!(
            push_with("parameters", "p,gain=3.5,lift=7"),
            (1, float_bytes(&[3.5, 7.0]), vec![])
        );

        let (loads, values, warnings) = push_with("expression", "v * gian");
        assert_eq!((loads, values, warnings.len()), (1, float_bytes(&[3.5, 7.0]), 1));
        assert_mentions(&warnings[0], &["last good", "expression(1)", "gian"]);
        assert_eq!(
            push_with("parameters", "p,gain=4,lift=8"),
            (1, float_bytes(&[4.0, 8.0]), vec![])
        );
        assert_eq!(push_with("expression", "v * gain"), (2, float_bytes(&[4.0, 8.0]), vec![]));
        assert_eq!(count("live modules"), 1);
    });
}

#[case]
fn a_new_function_name_or_format_takes_effect_while_playing() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let source = "__global__ void whole(float*, int) {} __global__ void real(float*, float) {}";
        let mut rig =
            kernel(&[("source", source), ("arguments", "out, n"), ("parameters", "p,n=2")]);
        for (function, packed) in [("whole", 2_i32.to_le_bytes()), ("real", 2_f32.to_le_bytes())] {
            rig.set("function", function);
            rig.push(floats(&[0.0]));
            assert_eq!(last_launch().2[8..], packed);
        }
        assert_eq!(users_modules(), 3, "the code, and a twin of it for each trial");

        let mut rig = kernel(&[("expression", "v + b"), ("parameters", "p,b=1")]);
        rig.set_caps(&crate::add::audio_caps("F32LE", 1));
        rig.push(floats(&[0.0]));
        rig.set("parameters", "p,a=2,b=1");
        rig.push(floats(&[0.0]));
        assert_eq!(users_modules(), 5);
        rig.set_caps(&crate::add::audio_caps("S16LE", 2));
        rig.push(floats(&[0.0]));
        assert_eq!((users_modules(), rig.warnings()), (6, vec![]));
    });
}

#[case]
fn files_as_editors_save_them() {
    require_nvrtc();
    let header = TempFile::holding("three.h", "#define THREE 3\n");
    let name = header.0.file_name().unwrap().to_str().unwrap();
    let source = format!(
        "// Größe, naïve café\r\n#include <cuda_runtime.h>\r\n#include <cmath>\r\n#include <float.h>\r\n#include \"{name}\"\r\n#define TWICE(x) \\\r\n (2 * (x))\r\nfloat f() {{ return fminf(std::floor(float(M_PI)), FLT_MAX) * uint(THREE) / 3; }}\r\n__global__ void k(float* p) {{ *p = TWICE(f()); }}"
    );
    let saved = [
        source.clone().into_bytes(),
        format!("\u{feff}{source}").into_bytes(),
        source.chars().map(|c| c as u8).collect(),
        format!("\u{feff}{source}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for bytes in saved {
        let output = kernel(&[
            ("location", &TempFile::holding("my kernel é.cu", bytes).to_string()),
            ("arguments", "out"),
        ])
        .push(floats(&[1.0]));
        assert_eq!(floats_of(&output), [if driver::is_gpu() { 6.0 } else { 1.0 }]);
    }
}

#[case]
fn errors_name_their_cause() {
    require_nvrtc();
    let broken =
        TempFile::holding("broken.cu", "#include <rscuda.h>\n\n__global__ void k() { oops; }");
    refused(&[("location", &broken.to_string())], &[&format!("{broken}(3)"), "oops"]);
    refused(&[], &["Set expression, source or location"]);
    refused(&[("source", "int f() { return 1; }")], &["no kernel", "__global__"]);
    refused(
        &[("location", &TempFile::holding("big.cu", vec![b' '; (4 << 20) + 1]).to_string())],
        &["big.cu", "4 MiB"],
    );
    refused(&[("source", &" ".repeat((4 << 20) + 1))], &["4 MiB"]);
    refused(
        &[("location", &TempFile::holding("k.ptx", NUMBERS).to_string())],
        &["k.ptx", "not PTX"],
    );

    let two = (
        "source",
        "namespace n { __global__ void first(float*, int) {} } extern \"C\" __global__ void second(float* p, float g) { *p = g; }",
    );
    refused(&[two], &["several kernels", "n::first(float*, int)", "second(pointer, float)"]);
    refused(
        &[two, ("function", "third")],
        &["no kernel \"third\"", "n::first(float*, int)", "second(pointer, float)"],
    );
    for name in ["first", "n::first", "_ZN1n5firstEPfi"] {
        kernel(&[two, ("function", name), ("arguments", "out, count")]).push(floats(&[0.0]));
    }

    let first = |property: (&str, &str), arguments: &str, words: &[&str]| {
        refused(&[two, ("function", "first"), ("arguments", arguments), property], words)
    };
    let none = ("grid", "");
    first(none, "out", &["takes 2 arguments, not 1", "first(float*, int)", "\"out\""]);
    first(none, "", &["arguments is not set", "Frame"]);
    first(none, "count, count", &["Argument 1", "number", "pointer"]);
    first(none, "out, in", &["Argument 2", "pointer", "32-bit integer"]);
    first(none, "out, gain", &["\"gain\", is unknown"]);
    first(none, "out1, count", &["plane 1"]);
    first(none, "file:/nonexistent, count", &["/nonexistent", "cannot be read"]);
    first(("parameters", "p,n=2.5"), "out, n", &["2.5", "does not fit"]);
    first(("parameters", "p,n=(gint64)3000000000"), "out, n", &["does not fit"]);
    first(("parameters", "p,n=many"), "out, n", &["parameter n", "not a number"]);
    first(("parameters", "p,count=1"), "out, count", &["Rename"]);
    first(("block", "64,64"), "out, count", &["block is too large", "4096", "1024"]);
    first(("block", "16*y"), "out, count", &["block \"16*y\""]);
    first(("grid", "1,70000"), "out, count", &["grid is too large"]);
}

#[case]
fn an_expression_cannot_be_more_than_that() {
    for expression in [
        "v); } __global__ void k() { (0",
        "v) + (v",
        "v\n#include \"/etc/hostname\"",
        "v /* x",
        "[&] <% return v %> ()",
    ] {
        refused(&[("expression", expression)], &["one C expression"]);
    }
    refused(&[("expression", "v"), ("parameters", "p,x=1")], &["parameter x", "Rename"]);
}

const EMPTY_PTX: &str = "// café\r\n.version 6.3\r\n.target sm_53\r\n.address_size 64\r\n.visible .entry k(.param .u64 out) { ret; }\r\n";

#[case]
fn ptx_needs_no_nvrtc() {
    alone(|| {
        let file = TempFile::holding("k.ptx", format!("\u{feff}{EMPTY_PTX}"));
        assert_eq!(
            floats_of(
                &kernel(&[("location", &file.to_string()), ("arguments", "out")])
                    .push(floats(&[3.0]))
            ),
            [3.0]
        );
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libnvrtc"));
        refused(
            &[(
                "location",
                &TempFile::holding("new.ptx", EMPTY_PTX.replace("6.3", "99.9")).to_string(),
            )],
            &["PTX", "too new"],
        );
    });
}

#[case]
fn without_nvrtc_or_a_gpu() {
    alone_as("no GPU", &[("CUDA_VISIBLE_DEVICES", "")], || {
        assert_mentions(
            &Rig::stopped("cudakernel expression=v", "auto").start().unwrap_err(),
            &["CUDA_ERROR_NO_DEVICE"],
        );
        assert_mentions(
            &Rig::stopped("cudakernel expression=v", "cpu").start().unwrap_err(),
            &["no CPU back end"],
        );
    });
    let path = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let path = path.split(':').filter(|folder| !nvrtc::is_in(folder)).collect::<Vec<_>>().join(":");
    alone_as("no NVRTC", &[("LD_LIBRARY_PATH", &path), ("CUDA_HOME", "/nonexistent")], || {
        require(!nvrtc::is_installed(), "a machine without NVRTC");
        refused(&[("expression", "v")], &["libnvrtc", "nvidia-cuda-nvrtc", ".ptx"]);
    });
}

#[case]
fn each_driver_call_fails_in_turn() {
    alone_on_stand_in(|| {
        let file = TempFile::holding("k.ptx", EMPTY_PTX);
        let frame = Frame::noise(&video_info("NV12", 20, 12), 1);
        crate::faults::fail_every_call(
            &format!("cudakernel location={file} arguments=out grid=1"),
            &frame,
            "auto",
            &crate::faults::FAULTS,
        );
    });
}

#[case]
fn a_corrected_parameter_or_header_takes_effect() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let header = TempFile::holding("type.h", "using Number = int;");
        let name = header.0.file_name().unwrap().to_str().unwrap();
        let source = format!(
            "#include <{name}>\ntemplate <class T> __global__ void k(float*, T) {{}}\ntemplate __global__ void k(float*, Number);"
        );
        let file = TempFile::holding("k.cu", source);
        let mut rig = kernel(&[
            ("location", &file.to_string()),
            ("function", "k"),
            ("arguments", "out, n"),
            ("parameters", "p,n=1"),
        ]);
        let mut push_with = |property: &str, value: &str| {
            rig.set(property, value);
            rig.push(floats(&[0.0]));
            (last_launch().2[8..].to_vec(), rig.warnings().len())
        };
        assert_eq!(push_with("parameters", "p,n=1,m=2.5"), (1_i32.to_le_bytes().into(), 0));
        assert_eq!(push_with("arguments", "out, m"), (1_i32.to_le_bytes().into(), 1));
        assert_eq!(push_with("parameters", "p,n=1,m=2"), (2_i32.to_le_bytes().into(), 0));
        std::fs::write(&header.0, "using Number = float;").unwrap();
        assert_eq!(push_with("location", &file.to_string()), (float_bytes(&[2.0]), 0));
    });
}
