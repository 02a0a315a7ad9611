//! Compiles kernels/ to PTX and writes the table through which the plugin embeds it, deflated.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[path = "support/kernel_build.rs"]
mod kernel_build;

use kernel_build::{Job, Module};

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

    /// `None` if it is an nvcc from before tensor cores took this code, such as JetPack 4's.
    fn command(&self, is_on_tensor_cores: bool) -> Option<Command> {
        let (Self::Clang(program) | Self::Nvcc(program)) = self;
        let mut command = Command::new(program);
        command.args(["-std=c++14", "-O3"]);
        let (capability, ptx) = if is_on_tensor_cores { (80, "+ptx70") } else { (53, "+ptx63") };
        match self {
            Self::Clang(_) => command
                .args(["-x", "cuda", "-S", "--cuda-device-only"])
                .args(["-nocudainc", "-nocudalib", &format!("--cuda-gpu-arch=sm_{capability}")])
                // An installed toolkit would raise the PTX version past what JetPack 4.6 reads.
                .args(["--cuda-path=/nonexistent", "-Wno-unknown-cuda-version"])
                .args(["-Xclang", "-target-feature", "-Xclang", ptx])
                // A call that is not inlined moves a thread's points from registers to memory.
                .args(["-mllvm", "-inline-threshold=100000"]),
            Self::Nvcc(_) => {
                command.args(["-ptx", &format!("-arch=compute_{}", nearest(program, capability)?)])
            }
        };
        Some(command)
    }
}

/// The nearest compute capability that this nvcc has. CUDA 13 has dropped everything before Turing, and CUDA 10
/// cannot list them.
fn nearest(nvcc: &str, capability: u32) -> Option<u32> {
    let listed = Command::new(nvcc).arg("--list-gpu-arch").output().ok();
    let listed = listed.filter(|listed| listed.status.success());
    let text = listed
        .map_or("compute_53".into(), |listed| String::from_utf8_lossy(&listed.stdout).into_owned());
    let all = text.lines().filter_map(|line| line.strip_prefix("compute_")?.parse().ok());
    all.filter(|own| *own >= capability).min()
}

fn ptx_file(module: &Module, out_dir: &Path) -> PathBuf {
    out_dir.join(module.name()).with_extension("ptx")
}

/// Returns the modules that the compiler could build.
fn compile_all(out_dir: &Path) -> Vec<Module> {
    let compiler = Compiler::find();
    let job = |module: Module| {
        let command = compiler.command(module.is_on_tensor_cores());
        assert!(
            command.is_some() || module.is_on_tensor_cores(),
            "nvcc lists no GPU that it can build for"
        );
        let mut command = command?;
        command.args(&module.defines);
        let source = format!("kernels/{}.cu", module.file).into();
        Some((Job { command, source, output: ptx_file(&module, out_dir) }, module))
    };
    kernel_build::write_headers(out_dir);
    let folders = ["kernels/platform".into(), "kernels/common".into(), out_dir.into()];
    let (jobs, modules) = Module::all().filter_map(job).unzip();
    kernel_build::run(jobs, &folders);
    modules
}

/// Each kernel's name and PTX, which is the module's less the other kernels.
fn split(module: &str) -> Vec<(&str, String)> {
    const START: &str = "\n.visible .entry ";
    let (mut shared, mut kernels, mut rest) = (String::new(), Vec::new(), module);
    while let Some(start) = rest.find(START) {
        let mut depth = 0;
        let closes = |letter| {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            letter == '}' && depth == 0
        };
        let end = start + rest[start..].find(closes).expect("a kernel has a body") + 1;
        shared += &rest[..start];
        kernels.push(&rest[start..end]);
        rest = &rest[end..];
    }
    let name =
        |kernel: &str| kernel.find('(').map(|end| START.len()..end).expect("it has parameters");
    kernels
        .into_iter()
        .map(|kernel| (&kernel[name(kernel)], format!("{shared}{rest}{kernel}\n")))
        .collect()
}

/// Returns the entries in the table for the module's kernels.
fn deflate(module: &Module, out_dir: &Path) -> String {
    let (Module { file, length, .. }, ptx) = (module, ptx_file(module, out_dir));
    let age = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let entry = |(name, text): (&str, String)| {
        let packed = ptx.with_extension(format!("{name}.deflate"));
        if age(&packed) <= age(&ptx) {
            // The title tells modules of one file apart, for the test driver.
            let text = format!("// {file}.cu, LENGTH={length}\n{text}\0");
            fs::write(&packed, miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 6))
                .expect("the build folder is writable");
        }
        let id = format!("KernelId {{ file: {file:?}, length: {length}, name: {name:?} }}");
        format!("({id}, include_bytes!({packed:?})),\n")
    };
    split(&fs::read_to_string(&ptx).expect("the compiler wrote it"))
        .into_iter()
        .map(entry)
        .collect()
}

/// With the commit, if this is built from its own git repository.
fn version() -> String {
    let git = |words: &[&str]| {
        let output = Command::new("git").args(words).output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        (output.status.success() && Path::new(".git").exists()).then_some(text)
    };
    let log = git(&["rev-parse", "--git-path", "logs/HEAD"]);
    if let Some(log) = log.filter(|log| Path::new(log).exists()) {
        println!("cargo::rerun-if-changed={log}");
    }
    let commit = git(&["rev-parse", "--short", "HEAD"]).map(|commit| format!("-{commit}"));
    format!("{}{}", env!("CARGO_PKG_VERSION"), commit.unwrap_or_default())
}

fn main() {
    println!("cargo::rustc-env=RSCUDA_VERSION={}", version());
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-env-changed=RSCUDA_COMPILER");
    // Fails the link if cust calls a driver function that has no forwarder.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,defs");
    // Worker threads and fork handlers run the plugin's code for as long as the process lives.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");

    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut table = String::new();
    // Clippy has a build folder of its own, and runs nothing.
    if !cfg!(clippy) {
        table.extend(compile_all(&out_dir).iter().map(|module| deflate(module, &out_dir)));
    }
    fs::write(out_dir.join("ptx.rs"), format!("&[\n{table}]")).expect("cannot write the PTX table");
}
