pub mod driver;
pub mod formats;
pub mod frames;
pub mod jetson;
pub mod log;
pub mod mux;
pub mod nvrtc;
pub mod process;
pub mod reference;
pub mod rig;
pub mod runner;
pub mod scenes;
pub mod surfaces;

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use formats::{FORMATS, all_formats};
pub use frames::{Frame, video_info};
pub use gst::prelude::*;
pub use mux::Mux;
pub use rig::Rig;
pub use runner::{can_include, require};

pub const BACKENDS: [&str; 2] = ["cpu", "cuda"];

/// Beside the test program, both in cargo's folder and in a packed self-check.
pub fn beside_tests(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(name)
}

/// A file of the repository, or its copy in a packed self-check.
pub fn project_file(path: &str) -> PathBuf {
    let packed = beside_tests(path);
    if packed.exists() { packed } else { Path::new(env!("CARGO_MANIFEST_DIR")).join(path) }
}

pub fn init_without_plugin() {
    driver::choose();
    gst::init().unwrap();
    glib::log_set_always_fatal(glib::LogLevels::LEVEL_CRITICAL | glib::LogLevels::LEVEL_WARNING);
}

pub fn init() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        init_without_plugin();
        gst::Plugin::load_file(beside_tests("libgstrscuda.so")).unwrap();
    });
}

/// The short name of an enum's value. GStreamer 1.14 would serialise the long one.
pub fn nick(value: &glib::Value) -> Option<String> {
    Some(glib::EnumValue::from_value(value)?.1.nick().into())
}

pub fn has_elements(names: &[&str]) -> bool {
    init();
    names.iter().all(|name| gst::ElementFactory::find(name).is_some())
}

/// A file that is removed with its value.
pub struct TempFile(pub PathBuf);

impl TempFile {
    pub fn named(suffix: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!(
            "rscuda-{}-{}-{suffix}",
            std::process::id(),
            COUNT.fetch_add(1, Ordering::Relaxed)
        );
        Self(std::env::temp_dir().join(name))
    }

    pub fn with(bytes: &[u8]) -> Self {
        Self::holding("data", bytes)
    }

    pub fn holding(suffix: &str, bytes: impl AsRef<[u8]>) -> Self {
        let file = Self::named(suffix);
        std::fs::write(&file.0, bytes).unwrap();
        file
    }

    pub fn picture(suffix: &str, picture: impl Into<image::DynamicImage>) -> Self {
        let file = Self::named(suffix);
        picture.into().save(&file.0).unwrap();
        file
    }
}

impl std::fmt::Display for TempFile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.display().fmt(f)
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0).or_else(|_| std::fs::remove_dir_all(&self.0));
    }
}

pub fn float_bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn floats(values: &[f32]) -> gst::Buffer {
    init();
    gst::Buffer::from_slice(float_bytes(values))
}

pub fn bytes_of(buffer: &gst::BufferRef) -> Vec<u8> {
    buffer.map_readable().unwrap().to_vec()
}

pub fn floats_of(buffer: &gst::BufferRef) -> Vec<f32> {
    bytes_of(buffer).as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect()
}

#[track_caller]
pub fn assert_mentions(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "{word:?} is missing from {message:?}");
    }
}

pub fn pipeline(description: &str) -> gst::Pipeline {
    init();
    gst::parse::launch(description).unwrap().downcast().unwrap()
}

/// Waits for the end of a playing pipeline, or returns its error.
pub fn wait_for_end(pipeline: &gst::Pipeline) -> Result<(), String> {
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let message =
        pipeline.bus().unwrap().timed_pop_filtered(gst::ClockTime::from_seconds(300), &ends);
    match message.expect("the pipeline hangs").view() {
        gst::MessageView::Error(error) => Err(format!("{} ({:?})", error.error(), error.debug())),
        _ => Ok(()),
    }
}

pub fn play(pipeline: &gst::Pipeline) -> Result<(), String> {
    let _ = pipeline.set_state(gst::State::Playing);
    let result = wait_for_end(pipeline);
    stop(pipeline);
    result
}

/// Stops a pipeline and waits until the caller's reference is the only one.
///
/// The thread on which GStreamer finishes a state change can hold another past NULL. Until it lets
/// go, the bus's descriptors and appsink's last buffer would look like leaks.
pub fn stop(pipeline: &gst::Pipeline) {
    pipeline.set_state(gst::State::Null).unwrap();
    let is_ours_alone = || (pipeline.ref_count() == 1).then_some(());
    // Short enough to be reported before the test's own process is given up on.
    process::wait(process::PATIENCE / 4, is_ours_alone).expect("the pipeline has leaked");
}

/// Plays `description`, which ends before its sink, and returns the samples that come out.
pub fn collect(description: &str) -> Vec<gst::Sample> {
    collect_from(&pipeline(&format!("{description} ! appsink name=sink sync=false")))
}

/// The same for a pipeline with an appsink named `sink`.
pub fn collect_from(pipeline: &gst::Pipeline) -> Vec<gst::Sample> {
    let sink: gst_app::AppSink = pipeline.by_name("sink").unwrap().downcast().unwrap();
    let samples = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let kept = samples.clone();
    let keep = move |sink: &gst_app::AppSink| {
        // A decoder has only a few buffers, so these must be copies.
        let sample = sink.pull_sample().unwrap();
        let buffer = sample.buffer().unwrap().copy_deep().unwrap();
        kept.lock().unwrap().push(
            gst::Sample::builder().buffer(&buffer).caps(&sample.caps_owned().unwrap()).build(),
        );
        Ok(gst::FlowSuccess::Ok)
    };
    sink.set_callbacks(gst_app::AppSinkCallbacks::builder().new_sample(keep).build());
    play(pipeline).unwrap();
    std::mem::take(&mut samples.lock().unwrap())
}
