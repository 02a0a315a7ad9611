//! Why an element could not start, or a buffer could not be processed.

use std::panic::Location;

use gst::message::MessageErrorDomain;

use crate::cuda;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Failure {
    text: String,
    for_bus: Box<gst::ErrorMessage>,
    /// The process is on its way out, and nobody is listening.
    pub is_exit: bool,
    /// The GPU failed, rather than a setting or a buffer.
    pub is_gpu_fault: bool,
    /// The check that failed, which stays the same while the numbers in the text change.
    pub origin: &'static Location<'static>,
}

impl Failure {
    #[track_caller]
    pub fn new(kind: impl MessageErrorDomain, text: impl Into<String>) -> Self {
        let (text, origin) = (text.into(), Location::caller());
        let (file, line) = (origin.file(), origin.line());
        let for_bus = gst::ErrorMessage::new(&kind, Some(&text), None, file, "rscuda", line).into();
        Self { text, for_bus, is_exit: false, is_gpu_fault: false, origin }
    }

    #[track_caller]
    pub fn settings(text: impl Into<String>) -> Self {
        Self::new(gst::ResourceError::Settings, text)
    }

    #[track_caller]
    pub fn bad_buffer(text: impl Into<String>) -> Self {
        Self::new(gst::StreamError::Format, text)
    }

    pub fn message(&self) -> &str {
        &self.text
    }

    pub fn into_error_message(self) -> gst::ErrorMessage {
        *self.for_bus
    }
}

/// `map_err(Failure::settings)` would give every such failure one place, inside Rust's own library.
pub trait OrBadSettings<T> {
    #[track_caller]
    fn or_bad_settings(self) -> Result<T>;
}

impl<T> OrBadSettings<T> for Result<T, String> {
    fn or_bad_settings(self) -> Result<T> {
        match self {
            Ok(value) => Ok(value),
            Err(text) => Err(Failure::settings(text)),
        }
    }
}

impl From<cuda::Error> for Failure {
    #[track_caller]
    fn from(error: cuda::Error) -> Self {
        let kind = match error {
            cuda::Error::Call { .. } => gst::LibraryError::Failed,
            _ => gst::LibraryError::Init,
        };
        Self {
            is_gpu_fault: true,
            is_exit: error == cuda::Error::Exiting,
            ..Self::new(kind, error.to_string())
        }
    }
}
