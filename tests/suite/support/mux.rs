//! An element with several inputs, between appsrcs and an appsink.

use gst::prelude::*;

use super::Frame;

pub struct Mux {
    pub pipeline: gst::Pipeline,
    pub element: gst::Element,
    pub sources: Vec<gst_app::AppSrc>,
    pub sink: gst_app::AppSink,
}

impl Mux {
    /// Playing, and not live.
    pub fn new(description: &str, inputs: usize) -> Self {
        let links: String = (0..inputs)
            .map(|pad| format!(" appsrc name=source{pad} format=time max-bytes=0 ! mux.sink_{pad}"))
            .collect();
        let pipeline = super::pipeline(&format!(
            "{description} name=mux ! appsink name=sink sync=false async=false {links}"
        ));
        let named = |name: &str| pipeline.by_name(name).unwrap();
        let sources =
            (0..inputs).map(|pad| named(&format!("source{pad}")).downcast().unwrap()).collect();
        let (element, sink) = (named("mux"), named("sink").downcast().unwrap());
        let _ = pipeline.set_state(gst::State::Playing);
        Self { pipeline, element, sources, sink }
    }

    pub fn push(&self, pad: usize, caps: Option<&gst::Caps>, buffer: gst::Buffer) {
        self.sources[pad].set_caps(caps);
        let _ = self.sources[pad].push_buffer(buffer);
    }

    pub fn push_frame(&self, pad: usize, frame: &Frame, milliseconds: impl Into<Option<u64>>) {
        let mut buffer = frame.to_buffer();
        buffer.make_mut().set_pts(milliseconds.into().map(gst::ClockTime::from_mseconds));
        self.push(pad, Some(&frame.info.to_caps().unwrap()), buffer);
    }

    pub fn pull(&self) -> gst::Sample {
        self.sink.try_pull_sample(gst::ClockTime::from_seconds(100)).expect("nothing came out")
    }

    /// Ends every input, and returns what comes out or else the error.
    pub fn finish(&self) -> Result<Vec<gst::Sample>, String> {
        for source in &self.sources {
            let _ = source.end_of_stream();
        }
        let samples =
            std::iter::from_fn(|| self.sink.try_pull_sample(gst::ClockTime::from_seconds(100)))
                .collect();
        super::wait_for_end(&self.pipeline).map(|()| samples)
    }

    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        Ok(self
            .finish()?
            .iter()
            .flat_map(|sample| super::bytes_of(sample.buffer().unwrap()))
            .collect())
    }
}

impl Drop for Mux {
    fn drop(&mut self) {
        super::stop(&self.pipeline);
    }
}
