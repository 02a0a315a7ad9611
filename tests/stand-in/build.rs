//! Builds libcuda.so.1 from driver/ and the plugin's kernels, compiled for the host.

use std::path::PathBuf;
use std::process::Command;

#[path = "../../support/kernel_build.rs"]
mod kernel_build;

use kernel_build::{Job, Module};

fn main() {
    println!("cargo::rerun-if-changed=driver");
    println!("cargo::rerun-if-changed=../../kernels");
    if cfg!(clippy) {
        return;
    }
    let out_dir = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let tool = cc::Build::new().cpp(true).opt_level(1).debug(false).get_compiler();
    let job = |source: PathBuf, name: &str, defines: &[String]| {
        let mut command = tool.to_command();
        command.args(["-c", "-std=c++14", "-Werror", "-Wno-sign-compare"]).args(defines);
        // Fortified longjmp refuses to change stacks, and fusing would change cudaadd's rounding.
        command.args(["-U_FORTIFY_SOURCE", "-ffp-contract=off", "-fno-strict-aliasing", "-fwrapv"]);
        Job { command, source, output: out_dir.join(name).with_extension("o") }
    };

    kernel_build::write_headers(&out_dir);
    let mut jobs: Vec<_> =
        ["blocks", "contexts", "controls", "memory", "modules", "streams", "unused"]
            .map(|name| job(format!("driver/{name}.cpp").into(), name, &[]))
            .into();
    jobs.extend(Module::all().map(|module| {
        // The builds of one file at several lengths define the same names.
        let wrapper = out_dir.join(module.name()).with_extension("cpp");
        let text =
            format!("#include <platform.h>\nnamespace {{\n#include <{}.cu>\n}}\n", module.file);
        std::fs::write(&wrapper, text).expect("the build folder is writable");
        job(wrapper, &module.name(), &module.defines)
    }));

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
    finish(&mut library("/dev/null", "libcuda-behind.so", "libempty.so"));
    finish(
        library("driver/jetson.cpp", "libcuda.so.1", "jetson.so")
            .args(["-Wl,--no-as-needed", "-lempty", "-L"])
            .arg(&out_dir),
    );
}

fn finish(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
}
