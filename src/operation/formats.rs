//! The formats of all an element's pads together.

use gst::meta::MetaTransformCopy;
use gst_video::video_meta::VideoMetaTransformScale;

use super::SlidingWindow;
use crate::format::Format;
use crate::layout::PlaneShape;

#[derive(PartialEq)]
pub struct Formats {
    /// One for each input pad that has something to give.
    pub inputs: Vec<Format>,
    /// The numbers in those pads' names.
    pub pads: Vec<u32>,
    /// The pads that have nothing: video before its first frame, or audio after its last.
    pub idle_pads: Vec<u32>,
    pub output: Format,
    /// Whether the output is other than a buffer of the first input's layout and size.
    pub reshapes: bool,
    /// Set if each buffer is a run of these, and each of them makes one array of the output.
    pub windows: Option<SlidingWindow>,
}

impl Formats {
    /// One input, and an output like it.
    pub fn plain(format: Format) -> Self {
        Self {
            inputs: vec![format.clone()],
            pads: vec![0],
            idle_pads: Vec::new(),
            output: format,
            reshapes: false,
            windows: None,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Format> {
        self.inputs.iter().chain([&self.output])
    }

    /// For a buffer of that size from the first input.
    pub fn output_shapes(&self, input_bytes: usize) -> Vec<PlaneShape> {
        let layout = &self.output.layout;
        let (true, Some(unit)) = (self.reshapes, layout.unit_bytes()) else {
            return layout.plane_shapes(input_bytes);
        };
        let windows = self.windows.zip(self.inputs[0].layout.unit_bytes());
        let arrays = windows.map_or(1, |(windows, unit)| windows.count_in(input_bytes / unit));
        let each = self
            .windows
            .and_then(|windows| windows.adds)
            .unwrap_or(self.output.shape.iter().product());
        layout.plane_shapes(arrays * each * unit)
    }

    /// Gives `output` the input's times and flags, and the metas that still hold.
    pub fn copy_metadata(&self, input: &gst::BufferRef, output: &mut gst::BufferRef) {
        let times_and_flags = gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS;
        // It fails only to copy memory.
        let _ = input.copy_into(output, times_and_flags, ..);
        // Silence and black do not stay so.
        output.unset_flags(gst::BufferFlags::GAP);
        if self.reshapes && self.inputs[0].video.is_none() {
            output.set_offset(gst::ffi::GST_BUFFER_OFFSET_NONE);
            output.set_offset_end(gst::ffi::GST_BUFFER_OFFSET_NONE);
        }

        let pictures = self.inputs[0].video.as_ref().zip(self.output.video.as_ref());
        for meta in input.iter_meta::<gst::Meta>() {
            let is_about = |tag: &str| meta.tags().iter().any(|own| own.as_str() == tag);
            // A meta that cannot be copied or scaled says so, and is left out.
            let _ = match pictures {
                _ if is_about("memory") || is_about("memory-reference") => continue,
                _ if !self.reshapes || meta.tags().is_empty() => {
                    meta.transform(output, &MetaTransformCopy::new(..))
                }
                Some((from, to)) if is_about("colorspace") && from.format() != to.format() => {
                    continue;
                }
                Some((from, to))
                    if is_about("size")
                        && (from.width(), from.height()) != (to.width(), to.height()) =>
                {
                    meta.transform(output, &VideoMetaTransformScale::new(from, to))
                }
                Some(_) => meta.transform(output, &MetaTransformCopy::new(..)),
                None => continue,
            };
        }
    }
}
