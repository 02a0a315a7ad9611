//! Compiles kernels/, for the plugin's build script and for the test driver's.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{fs, thread};

// A build script reads the declarations and launches nothing.
#[allow(dead_code)]
#[path = "../kernels/mod.rs"]
mod kernels;

const TENSOR_CORES: &str = "-DON_TENSOR_CORES=";

/// One file at one length.
pub struct Module {
    pub file: &'static str,
    pub length: usize,
    /// `-D` options that tell `KERNEL(...)` each kernel's struct and block.
    pub defines: Vec<String>,
}

impl Module {
    pub fn all() -> impl Iterator<Item = Self> {
        let sources = kernels::FOLDERS.iter().flat_map(|(.., sources)| *sources);
        sources.flat_map(|source| {
            source.lengths.iter().map(|&length| {
                let mut defines = vec![format!("-DLENGTH={length}")];
                for (name, value) in source.derived {
                    defines.push(format!("-D{}={}", name.to_uppercase(), value(length)));
                }
                if !defines.iter().any(|define| define.starts_with(TENSOR_CORES)) {
                    defines.push(format!("{TENSOR_CORES}0"));
                }
                for (name, params, [x, y]) in (source.entries)(length) {
                    let params = params.replace(' ', "");
                    let facts = [format!("params={params}"), format!("x={x}"), format!("y={y}")];
                    defines.extend(facts.map(|fact| format!("-D{name}_{fact}")));
                }
                Self { file: source.file, length, defines }
            })
        })
    }

    #[allow(dead_code, reason = "the test driver runs them all")]
    pub fn is_on_tensor_cores(&self) -> bool {
        self.defines.contains(&format!("{TENSOR_CORES}1"))
    }

    /// For a file of its own.
    pub fn name(&self) -> String {
        format!("{}_{}", self.file.replace('/', "_"), self.length)
    }
}

/// Writes each folder's `shared!` declarations as C++, and the denoiser's weights.
pub fn write_headers(out_dir: &Path) {
    for (folder, shared, _) in kernels::FOLDERS {
        let mut header = format!("// Made from kernels/{folder}/interface.rs.\n#pragma once\n");
        for (name, value) in shared.constants {
            let _ = writeln!(header, "constexpr int {name} = {value};");
        }
        for declaration in shared.structs {
            if !declaration.generic.is_empty() {
                let _ = writeln!(header, "template <class {}>", declaration.generic);
            }
            let _ = writeln!(header, "struct {} {{", declaration.name);
            for (field, rust_type) in declaration.fields {
                let _ = match rust_type.trim_matches(['[', ']']).split_once(';') {
                    Some((item, count)) => writeln!(header, "  {item} {field}[{}];", count.trim()),
                    None => writeln!(header, "  {rust_type} {field};"),
                };
            }
            header.push_str("};\n");
        }
        fs::write(out_dir.join(format!("{folder}_interface.h")), header)
            .expect("a header's folder");
    }
    fs::write(out_dir.join("denoise_networks.h"), kernels::denoise::networks::header())
        .expect("a header's folder");
}

/// A compiler's run that makes `output` from `source`.
pub struct Job {
    pub command: Command,
    pub source: PathBuf,
    pub output: PathBuf,
}

/// Runs, on all cores, the jobs whose command or sources have changed since they last ran.
pub fn run(jobs: Vec<Job>, include_folders: &[PathBuf]) {
    let waiting = Mutex::new(jobs.into_iter());
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(|job| job.update(include_folders)));
        }
    });
}

impl Job {
    fn update(mut self, include_folders: &[PathBuf]) {
        let command = &mut self.command;
        command.args(include_folders.iter().map(|folder| format!("-I{}", folder.display())));
        command.arg(&self.source).arg("-o").arg(&self.output);

        let (mut texts, mut hasher) = (BTreeMap::new(), DefaultHasher::new());
        read_with_includes(self.source, include_folders, &mut texts);
        (format!("{command:?}"), texts).hash(&mut hasher);
        let (stamp, hash) = (self.output.with_extension("stamp"), hasher.finish().to_string());
        if self.output.exists() && fs::read_to_string(&stamp).is_ok_and(|known| known == hash) {
            return;
        }
        let _ = fs::remove_file(&stamp);
        let status = command.status();
        assert!(status.as_ref().is_ok_and(|status| status.success()), "{command:?}: {status:?}");
        fs::write(stamp, hash).expect("the build folder is writable");
    }
}

/// Headers that are in none of the folders are the compiler's own.
fn read_with_includes(file: PathBuf, folders: &[PathBuf], texts: &mut BTreeMap<PathBuf, String>) {
    let text = fs::read_to_string(&file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    if texts.insert(file.clone(), text.clone()).is_some() {
        return;
    }
    let lines = text.lines().filter_map(|line| line.strip_prefix("#include "));
    for name in lines.filter_map(|rest| rest.split(['"', '<', '>']).nth(1)) {
        let elsewhere = folders.iter().map(|folder| folder.join(name));
        let mut places = std::iter::once(file.with_file_name(name)).chain(elsewhere);
        if let Some(header) = places.find(|place| place.exists()) {
            read_with_includes(header, folders, texts);
        }
    }
}
