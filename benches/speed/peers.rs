//! The other programs that are timed in the same run, where the machine has them.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use gstrscuda::cuda::Context;
use gstrscuda::layout::VideoLayout;

pub struct Peers {
    pub folder: PathBuf,
    /// `None` until it has been tried.
    cufft: Option<Option<Child>>,
    cufft_times: HashMap<String, f64>,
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
        Self { folder, cufft: None, cufft_times: HashMap::new() }
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.join(name);
        std::fs::write(&path, contents).expect("the temporary folder is writable");
        path
    }

    fn start_cufft(&self, context: &Context) -> Option<Child> {
        let source = self.file("cufft_chain.cu", include_str!("../peers/cufft_chain.cu"));
        let (program, architecture) =
            (source.with_extension(""), format!("-arch=sm_{}", context.device().capability));
        let builds = |nvcc: &str| {
            succeeds(
                Command::new(nvcc)
                    .args(["-O3", &architecture, "-lcufft", "-o"])
                    .args([&program, &source]),
            )
        };
        ["nvcc", "/usr/local/cuda/bin/nvcc"].into_iter().find(|nvcc| builds(nvcc))?;
        Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()
    }

    /// The chain takes luma and chroma as two packed planes, which is the layout that suits it best.
    pub fn cufft(&mut self, context: &Context, layout: &VideoLayout) -> Option<f64> {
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
        if let Some(time) = self.cufft_times.get(&planes) {
            return Some(*time);
        }
        if self.cufft.is_none() {
            self.cufft = Some(self.start_cufft(context));
        }
        let (chain, mut answer) = (self.cufft.as_mut()?.as_mut()?, String::new());
        writeln!(chain.stdin.as_mut()?, "{planes}").ok()?;
        BufReader::new(chain.stdout.as_mut()?).read_line(&mut answer).ok()?;
        Some(*self.cufft_times.entry(planes).or_insert(answer.trim().parse().ok()?))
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
        self.cufft.iter_mut().flatten().for_each(|chain| drop(chain.wait()));
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}
