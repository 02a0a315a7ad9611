//! Builds libcuda.so.1 from driver/, and from the plugin's kernels and the examples compiled for the host.

use std::path::{Path, PathBuf};
use std::process::Command;

#[path = "../../support/kernel_build.rs"]
mod kernel_build;

use kernel_build::{Job, Module};

/// The users' kernels that it can run.
const EXAMPLES: [&str; 2] = ["../../examples/kernels", "../kernels"];

fn main() {
    println!("cargo::rerun-if-changed=driver");
    println!("cargo::rerun-if-changed=../../kernels");
    EXAMPLES.iter().for_each(|folder| println!("cargo::rerun-if-changed={folder}"));
    if cfg!(clippy) {
        return;
    }
    let out_dir = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let tool = cc::Build::new().cpp(true).opt_level(1).debug(false).get_compiler();
    let job = |source: PathBuf, name: &str, defines: &[String]| {
        let mut command = tool.to_command();
        command.args(["-c", "-std=c++14", "-Werror"]).args(defines);
        command.args([
            "-Wno-sign-compare",
            "-Wno-missing-field-initializers",
            "-Wno-unused-parameter",
        ]);
        // Fortified longjmp refuses to change stacks, and fusing would change cudaadd's rounding.
        command.args(["-U_FORTIFY_SOURCE", "-ffp-contract=off", "-fno-strict-aliasing", "-fwrapv"]);
        Job { command, source, output: out_dir.join(name).with_extension("o") }
    };

    kernel_build::write_headers(&out_dir);
    let mut jobs: Vec<_> =
        ["blocks", "contexts", "controls", "cufft", "memory", "modules", "streams", "unused"]
            .map(|name| job(format!("driver/{name}.cpp").into(), name, &[]))
            .into();
    // Its matrix products are most of the time of the kernels for tensor cores.
    jobs[0].command.arg("-O3");
    jobs.extend(Module::all().map(|module| {
        // The builds of one file at several lengths define the same names.
        let wrapper = out_dir.join(module.name()).with_extension("cpp");
        let text =
            format!("#include <platform.h>\nnamespace {{\n#include <{}.cu>\n}}\n", module.file);
        std::fs::write(&wrapper, text).expect("the build folder is writable");
        let mut job = job(wrapper, &module.name(), &module.defines);
        // Their networks want SIMD.
        if ["denoise/merge", "denoise/wiener"].contains(&module.file) {
            job.command.arg("-O3");
        }
        job
    }));

    jobs.push(job(write_examples(&out_dir), "examples", &["-Wno-unknown-pragmas".into()]));

    let mut link: Command = tool.to_command();
    link.args(jobs.iter().map(|job| &job.output));
    let folders = ["driver".into(), "../../kernels".into(), "../../kernels/common".into()];
    kernel_build::run(jobs, &[&folders[..], std::slice::from_ref(&out_dir)].concat());
    // Without -Bsymbolic, a test that links the plugin's forwarders would capture calls in here.
    link.args(["-shared", "-pthread", "-Wl,-soname,libcuda.so.1", "-Wl,-Bsymbolic", "-o"]);
    finish(link.arg(out_dir.join("libcuda.so.1")));

    // The empty library is there only to put its name among the other's dependencies.
    let library = |source: &str, name: &str, file: &str| {
        let mut command = tool.to_command();
        command
            .args(["-shared", "-xc++", source, &format!("-Wl,-soname,{name}"), "-o"])
            .arg(out_dir.join(file));
        command
    };
    // cuFFT's functions are in the driver, where a search of this library's dependencies finds them.
    finish(
        library("/dev/null", "libcufft.so.12", "libcufft.so.12")
            .args(["-Wl,--no-as-needed", "-l:libcuda.so.1", "-L"])
            .arg(&out_dir),
    );
    finish(&mut library("/dev/null", "libcuda-behind.so", "libempty.so"));
    finish(
        library("driver/jetson.cpp", "libcuda.so.1", "jetson.so")
            .args(["-Wl,--no-as-needed", "-lempty", "-L"])
            .arg(&out_dir),
    );
}

/// One file with each example in a namespace of its own, and its kernels and constants registered.
fn write_examples(out_dir: &Path) -> PathBuf {
    let read = |path: &Path| std::fs::read_to_string(path).expect("the examples are readable");
    let [header, for_cameras] = ["rscuda", "cameras"].map(|name| {
        read(format!("../../kernels/kernel/{name}.h").as_ref()).replace("#pragma once", "")
    });
    let mut paths: Vec<_> = EXAMPLES
        .iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
        .map(|file| file.path())
        .collect();
    paths.sort();
    let mut all = String::from("#include <example.h>\n");
    for (index, source) in paths.iter().map(|path| read(path)).enumerate() {
        // As the plugin would, from the parameters in the example's comment.
        let fields = source.lines().find_map(|line| line.strip_prefix("//! parameters: p,"));
        let mut members: Vec<_> = fields
            .unwrap_or_default()
            .split(',')
            .filter(|field| !field.contains('<'))
            .filter_map(|field| field.split_once('='))
            .map(|(name, _)| format!("float {name};"))
            .collect();
        members.sort();
        let header = header.replace(
            "#include <rscuda_parameters.h>",
            &format!("struct Parameters {{ {} }};", members.concat()),
        );
        all += &format!(
            "namespace example_{index} {{\n{}\n",
            source
                .replace("#include <rscuda_cameras.h>", &for_cameras)
                .replace("#include <rscuda.h>", &header)
        );
        for (start, registration) in [("__global__ void ", "KERNEL"), ("__constant__ ", "CONSTANT")]
        {
            let words = source
                .split(start)
                .skip(1)
                .map(|rest| rest.split(' ').filter_map(|word| word.split_once(['(', '['])));
            for (name, _) in
                words.filter_map(|mut words| words.find(|word| word.0 != "__launch_bounds__"))
            {
                all += &format!("EXAMPLE_{registration}({name})\n");
            }
        }
        all += "}\n";
    }
    let file = out_dir.join("examples.cpp");
    std::fs::write(&file, all).expect("the build folder is writable");
    file
}

fn finish(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
}
