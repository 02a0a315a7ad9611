//! The other programs that are timed in the same run, where the machine has them.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use gstrscuda::cuda::Context;
use gstrscuda::layout::VideoLayout;

use crate::report::compare;
use crate::small_gpu::{MULTIPROCESSORS, is_small};

/// The programs in benches/peers that filter frames on the device.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Peer {
    Cufft,
    Fused,
    Direct,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cufft => "cuFFT chain",
            Self::Fused => "cuFFTDx",
            Self::Direct => "direct kernel",
        }
    }

    fn source(self) -> (&'static str, &'static str) {
        match self {
            Self::Cufft => ("cufft_chain.cu", include_str!("../peers/cufft_chain.cu")),
            Self::Fused => ("fused_chain.cu", include_str!("../peers/fused_chain.cu")),
            Self::Direct => ("direct.cu", include_str!("../peers/direct.cu")),
        }
    }
}

pub struct Peers {
    pub folder: PathBuf,
    /// `None` for one that cannot be built here.
    programs: HashMap<Peer, Option<PathBuf>>,
    /// Each on the whole GPU, or on a small part of it.
    running: HashMap<(Peer, bool), Option<Child>>,
    times: HashMap<(Peer, bool, String), f64>,
}

fn succeeds(command: &mut Command) -> bool {
    command.status().is_ok_and(|status| status.success())
}

pub fn printed_number(command: &mut Command) -> Option<f64> {
    String::from_utf8(command.output().ok()?.stdout).ok()?.trim().parse().ok()
}

impl Peers {
    pub fn new() -> Self {
        let folder = std::env::temp_dir().join(format!("rscuda-bench-{}", std::process::id()));
        std::fs::create_dir(&folder).expect("a temporary folder can be made");
        Self { folder, programs: HashMap::new(), running: HashMap::new(), times: HashMap::new() }
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.join(name);
        std::fs::write(&path, contents).expect("the temporary folder is writable");
        path
    }

    fn build(&self, peer: Peer, context: &Context) -> Option<PathBuf> {
        self.file("harness.h", include_str!("../peers/harness.h"));
        let (source, capability) =
            (self.file(peer.source().0, peer.source().1), context.device().capability);
        let mut options =
            vec![format!("-arch=sm_{capability}"), "-O3".into(), "-lcufft".into(), "-lcuda".into()];
        if peer == Peer::Fused {
            let mathdx = std::env::var("MATHDX_ROOT").ok()?;
            options.extend([
                format!("-I{mathdx}/include,{mathdx}/external/cutlass/include"),
                format!("-DCAPABILITY={capability}"),
                "-std=c++17".into(),
            ]);
        }
        let program = source.with_extension("");
        let builds = |nvcc: &str| {
            succeeds(Command::new(nvcc).args(&options).arg("-o").args([&program, &source]))
        };
        ["nvcc", "/usr/local/cuda/bin/nvcc"].into_iter().find(|nvcc| builds(nvcc))?;
        Some(program)
    }

    pub fn program(&mut self, peer: Peer, context: &Context) -> Option<&PathBuf> {
        if !self.programs.contains_key(&peer) {
            self.programs.insert(peer, self.build(peer, context));
        }
        self.programs[&peer].as_ref()
    }

    fn start(&mut self, peer: Peer, context: &Context) -> Option<Child> {
        let mut command = Command::new(self.program(peer, context)?);
        command.envs(is_small(context).then(|| ("MULTIPROCESSORS", MULTIPROCESSORS.to_string())));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()
    }

    /// The peers take luma and chroma as two packed planes, which is the layout that suits them best.
    pub fn time(&mut self, peer: Peer, context: &Context, layout: &VideoLayout) -> Option<f64> {
        let plane = |components: std::ops::Range<usize>| {
            let (first, count) = (layout.components.get(components.start)?, components.len());
            let samples = if count == 3 { first.pixel_bytes } else { count };
            Some(format!(
                "{} {} {} {samples} {count} ",
                first.width,
                first.height,
                layout.sample_type.bytes()
            ))
        };
        let planes: String =
            [layout.intensity(), layout.chroma()].into_iter().filter_map(plane).collect();
        let (key, place) = ((peer, is_small(context), planes), (peer, is_small(context)));
        if let Some(time) = self.times.get(&key) {
            return Some(*time);
        }
        if !self.running.contains_key(&place) {
            let started = self.start(peer, context);
            self.running.insert(place, started);
        }
        let (program, mut answer) = (self.running.get_mut(&place)?.as_mut()?, String::new());
        writeln!(program.stdin.as_mut()?, "{}", key.2).ok()?;
        BufReader::new(program.stdout.as_mut()?).read_line(&mut answer).ok()?;
        Some(*self.times.entry(key).or_insert(answer.trim().parse().ok()?))
    }

    /// A row for each of `peers` that takes such frames, or for the first if none does.
    pub fn compare(
        &mut self,
        work: &str,
        ours: f64,
        peers: &[Peer],
        context: &Context,
        layout: &VideoLayout,
    ) {
        for (index, peer) in peers.iter().enumerate() {
            let theirs = self.time(*peer, context, layout);
            if theirs.is_some() || index == 0 {
                compare(work, ours, peer.name(), theirs);
            }
        }
    }

    pub fn cupy(&self, job: &str) -> Option<f64> {
        printed_number(
            Command::new("python3")
                .arg(self.file("cupy_peer.py", include_str!("../peers/cupy_peer.py")))
                .arg(job),
        )
    }

    pub fn fftw(&self) -> Option<f64> {
        let source = self.file("fftw_chain.cpp", include_str!("../peers/fftw_chain.cpp"));
        let program = source.with_extension("");
        let mut build = Command::new("c++");
        build.args(["-O3", "-march=native", "-ffast-math", "-o"]).args([&program, &source]);
        succeeds(build.args(["-lfftw3f_omp", "-lfftw3f", "-fopenmp"]).stderr(Stdio::null())).then(
            || {
                printed_number(
                    Command::new(program)
                        .env("OMP_NUM_THREADS", crate::report::cores().to_string()),
                )
            },
        )?
    }

    /// The time that `fftfilt` adds to each further frame of 1080p grey.
    pub fn ffmpeg(&self) -> Option<f64> {
        let frames = self.file("frames.gray", crate::report::noise(100 * 1920 * 1080));
        let time = |filter: &str, count: &str| {
            let mut ffmpeg = Command::new("ffmpeg");
            ffmpeg
                .args([
                    "-v",
                    "error",
                    "-f",
                    "rawvideo",
                    "-pix_fmt",
                    "gray",
                    "-s",
                    "1920x1080",
                    "-i",
                ])
                .arg(&frames);
            let start = Instant::now();
            succeeds(
                ffmpeg
                    .args(["-vf", filter, "-frames:v", count, "-f", "null", "-"])
                    .stdin(Stdio::null()),
            )
            .then(|| start.elapsed().as_secs_f64())
        };
        let per_frame =
            |filter: &str| Some((time(filter, "100")? - time(filter, "20")?) / 80.0 * 1e6);
        Some(
            per_frame("fftfilt=weight_Y='pow(2,-(pow(X/W/2,2)+pow(Y/H/2,2))/0.01)'")?
                - per_frame("null")?,
        )
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.running.values_mut().flatten().for_each(|program| drop(program.wait()));
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}
