//! Builds libcuda.so.1 from driver/ and the plugin's kernels, compiled for the host.

use std::path::PathBuf;
use std::process::{Child, Command};

include!("../../kernels/modules.rs");

fn finish(mut compiler: Child) {
    assert!(compiler.wait().expect("the compiler ran").success(), "the stand-in did not compile");
}

fn main() {
    println!("cargo::rerun-if-changed=driver");
    println!("cargo::rerun-if-changed=../../kernels");
    let out_dir = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let tool = cc::Build::new().cpp(true).opt_level(1).debug(false).get_compiler();
    let compiler = || -> Command {
        let mut command = tool.to_command();
        command.args(["-std=c++14", "-Idriver", "-I../../kernels", "-Werror", "-Wno-sign-compare"]);
        // Fortified longjmp refuses to change stacks, and fusing would change cudaadd's rounding.
        command.args(["-U_FORTIFY_SOURCE", "-ffp-contract=off", "-fno-strict-aliasing", "-fwrapv"]);
        command
    };

    let mut units: Vec<(String, Vec<String>)> = Vec::new();
    for file in ["blocks", "contexts", "controls", "memory", "modules", "streams", "unused"] {
        units.push((file.into(), vec![format!("driver/{file}.cpp")]));
    }
    for (source, lengths) in MODULES {
        units.extend(lengths.iter().map(|length| {
            let arguments = [
                format!("-DSOURCE={source}.cu"),
                format!("-DLENGTH={length}"),
                "driver/kernel.cpp".into(),
            ];
            (format!("{source}_{length}"), arguments.into())
        }));
    }

    let mut link = compiler();
    for batch in units.chunks(std::thread::available_parallelism().map_or(1, usize::from)) {
        let start = |(name, arguments): &(String, Vec<String>)| {
            let object = out_dir.join(name).with_extension("o");
            link.arg(&object);
            compiler()
                .arg("-c")
                .args(arguments)
                .arg("-o")
                .arg(object)
                .spawn()
                .expect("a C++ compiler is installed")
        };
        batch.iter().map(start).collect::<Vec<_>>().into_iter().for_each(finish);
    }
    // Without -Bsymbolic, a test that links the plugin's forwarders would capture calls in here.
    link.args(["-shared", "-pthread", "-Wl,-soname,libcuda.so.1", "-Wl,-Bsymbolic", "-o"]);
    finish(link.arg(out_dir.join("libcuda.so.1")).spawn().expect("a C++ compiler is installed"));
}
