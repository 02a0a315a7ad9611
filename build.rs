//! Compiles kernels/ to PTX and writes the table through which the plugin embeds it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

include!("kernels/modules.rs");

enum Compiler {
    Clang(String),
    Nvcc(String),
}

impl Compiler {
    /// `RSCUDA_COMPILER` if set, else clang, else nvcc.
    fn find() -> Self {
        let runs = |name: &&str| Command::new(name).arg("--version").output().is_ok();
        let program = env::var("RSCUDA_COMPILER").unwrap_or_else(|_| {
            let found = ["clang", "nvcc", "/usr/local/cuda/bin/nvcc"]
                .into_iter()
                .find(runs);
            found
                .expect("no compiler for the kernels: install clang, or name clang or nvcc in RSCUDA_COMPILER")
                .to_owned()
        });
        let file_name = Path::new(&program).file_name().unwrap_or_default();
        if file_name.to_string_lossy().contains("nvcc") {
            Self::Nvcc(program)
        } else {
            Self::Clang(program)
        }
    }

    fn command(&self) -> Command {
        let (Self::Clang(program) | Self::Nvcc(program)) = self;
        let mut command = Command::new(program);
        command.args(["-std=c++14", "-O3", "-Ikernels/platform"]);
        match self {
            Self::Clang(_) => command
                .args(["-x", "cuda", "-S", "--cuda-device-only"])
                .args(["-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_53"])
                // An installed toolkit would raise the PTX version past what JetPack 4.6 reads.
                .args(["--cuda-path=/nonexistent", "-Wno-unknown-cuda-version"])
                .args(["-Xclang", "-target-feature", "-Xclang", "+ptx63"])
                // A call that is not inlined moves a thread's points from registers to memory.
                .args(["-mllvm", "-inline-threshold=100000"]),
            Self::Nvcc(_) => command.args(["-ptx", &oldest_architecture(program)]),
        };
        command
    }
}

/// CUDA 13 has dropped everything before Turing.
fn oldest_architecture(nvcc: &str) -> String {
    let listed = Command::new(nvcc).arg("--list-gpu-arch").output();
    let lacks_nano = listed.is_ok_and(|listed| {
        listed.status.success() && !String::from_utf8_lossy(&listed.stdout).contains("compute_53")
    });
    format!("-arch=compute_{}", if lacks_nano { 75 } else { 53 })
}

fn compile(compiler: &Compiler, source: &str, length: usize, out_dir: &Path) -> String {
    let ptx = out_dir.join(format!("{source}_{length}.ptx"));
    let mut command = compiler.command();
    command
        .arg(format!("-DLENGTH={length}"))
        .arg(format!("kernels/{source}.cu"))
        .arg("-o")
        .arg(&ptx);
    let status = command.status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command:?} failed: {status:?}");
    // Tells modules of one file apart, for the test driver and for anyone who reads the binary.
    let title = format!("// {source}.cu, LENGTH={length}\n");
    format!("({source:?}, {length}, concat!({title:?}, include_str!({ptx:?}), \"\\0\")),\n")
}

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-env-changed=RSCUDA_COMPILER");
    // Fails the link if cust calls a driver function that has no forwarder.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,defs");
    // Worker threads and fork handlers run the plugin's code for as long as the process lives.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");

    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let compiler = Compiler::find();
    let modules: Vec<(&str, usize)> = MODULES
        .iter()
        .flat_map(|(source, lengths)| lengths.iter().map(|length| (*source, *length)))
        .collect();
    let jobs = thread::available_parallelism().map_or(1, usize::from);
    let mut table = String::from("&[\n");
    for batch in modules.chunks(jobs) {
        thread::scope(|scope| {
            let running: Vec<_> = batch
                .iter()
                .map(|(source, length)| {
                    scope.spawn(|| compile(&compiler, source, *length, &out_dir))
                })
                .collect();
            table.extend(
                running.into_iter().map(|job| job.join().expect("a kernel did not compile")),
            );
        });
    }
    fs::write(out_dir.join("ptx.rs"), table + "]").expect("cannot write the PTX table");
}
