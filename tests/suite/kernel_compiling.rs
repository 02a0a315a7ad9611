//! `cudakernel` with whichever NVRTC is installed. `scripts/compatibility` runs these with each version.

use crate::kernel_binding::kernel;
use crate::support::nvrtc::{self, require_nvrtc};
use crate::support::process::{alone_as, alone_on_stand_in};
use crate::support::*;

fn compile(headers: &[&str], body: &str) -> Result<(), String> {
    let includes: String = headers.iter().map(|header| format!("#include <{header}>\n")).collect();
    let source = format!("{includes}__global__ void k(float* p) {{ {body} }}");
    kernel(&[("source", &source), ("arguments", "out")]).try_push(floats(&[0.0; 256])).map(drop)
}

#[case]
fn the_c_library_and_modern_cpp() {
    require_nvrtc();
    let body = "constexpr int64_t big = INT64_MAX; auto half = [](auto x) { return x / 2; }; \
                float copy[2]; memset(copy, 0, 8); std::memcpy(copy, p, 4); *p = half(big) + copy[0];";
    compile(&["cuda_runtime.h", "string.h", "cstring", "cstdint"], body).unwrap();
}

#[case]
fn nvidias_headers_go_with_ours_in_either_order() {
    require_nvrtc();
    let has_headers =
        compile(&["cuda_fp16.h"], "").err().is_none_or(|error| !error.contains("cannot open"));
    require(has_headers, "the CUDA toolkit's headers");
    let cases = [
        (11, "cooperative_groups.h", "cooperative_groups::this_thread_block().sync();"),
        (11, "cuda/std/limits", "*p = cuda::std::numeric_limits<float>::max();"),
        (11, "cuda/std/cstdint", "*p = cuda::std::int64_t(1);"),
        (12, "cub/block/block_reduce.cuh", "*p = cub::BlockReduce<float, 256>().Sum(p[1]);"),
        (12, "cub/cub.cuh", "cub::BlockScan<float, 256>().InclusiveSum(p[1], *p);"),
    ];
    for (since, header, body) in cases {
        if can_include(nvrtc::major_version() >= since, &format!("CUDA {since} for <{header}>")) {
            let body = format!("{body} p[1] = std::int64_t(INT64_MAX) + FLT_MAX + INT_MAX;");
            compile(&["cuda_runtime.h", "cstdint", header], &body).unwrap();
            compile(&[header, "stdint.h"], &body).unwrap();
        }
    }
}

#[case]
fn an_nvrtc_off_the_library_path_finds_its_builtins() {
    require_nvrtc();
    let (path, toolkit) =
        (std::env::var("LD_LIBRARY_PATH").unwrap_or_default(), TempFile::named("toolkit"));
    let (with, without): (Vec<_>, Vec<_>) =
        path.split(':').partition(|folder| nvrtc::is_in(folder));
    if !process::is_own_process() {
        require(!with.is_empty(), "NVRTC on LD_LIBRARY_PATH");
        std::fs::create_dir(&toolkit.0).unwrap();
        std::os::unix::fs::symlink(
            std::fs::canonicalize(with[0]).unwrap(),
            toolkit.0.join("lib64"),
        )
        .unwrap();
    }
    let environment =
        [("LD_LIBRARY_PATH", &*without.join(":")), ("CUDA_HOME", &toolkit.to_string())];
    alone_as("toolkit", &environment, || compile(&[], "*p = sinf(*p);").unwrap());
}

#[case]
fn a_pascal_gets_an_nvrtc_that_knows_it() {
    require_nvrtc();
    let has_older = ["12", "11.2", "10.2"]
        .iter()
        .any(|version| !driver::open(format!("libnvrtc.so.{version}")).is_null());
    alone_as("Pascal", &[(driver::VARIABLE, "stand-in"), ("STAND_IN_CAPABILITY", "61")], || {
        match compile(&[], "*p = 1;") {
            Ok(()) => assert!(has_older || nvrtc::major_version() < 13),
            Err(error) => assert!(!has_older && error.contains("too new"), "{error}"),
        }
    });
}

#[case]
fn each_compile_is_logged() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let log = log::of(|| compile(&[], "*p = 2;").unwrap());
        assert_mentions(&log, &["NVRTC 1", "compiled source for sm_"]);
    });
}
