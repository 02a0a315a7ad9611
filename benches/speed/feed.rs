//! An element in a pipeline of its own, and buffers to push into it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use gst_video::prelude::*;

use crate::device::video_info;
use crate::report::{ROTATED_BYTES, median, noise};

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Pageable,
    /// Whatever the element offers for system memory.
    Pooled,
    Cuda,
    Nvmm,
}

/// Noise in NVMM, as NVIDIA's converter makes it. Its pool is small, so `cudaadd` copies each frame.
fn nvmm_frames(caps: &gst::Caps, count: usize) -> Option<Vec<gst::Buffer>> {
    let convert = ["nvvideoconvert", "nvvidconv"]
        .into_iter()
        .find(|name| gst::ElementFactory::find(name).is_some())?;
    let info = gst_video::VideoInfo::from_caps(caps).ok()?;
    let picture = format!("format={},width={},height={}", info.name(), info.width(), info.height());
    let description = format!(
        "videotestsrc pattern=snow num-buffers={count} ! video/x-raw,{picture} ! {convert} ! video/x-raw(memory:NVMM),{picture} ! cudaadd ! appsink name=sink sync=false"
    );
    let pipeline: gst::Pipeline = gst::parse::launch(&description).ok()?.downcast().ok()?;
    let sink: gst_app::AppSink = pipeline.by_name("sink")?.downcast().ok()?;
    let _ = pipeline.set_state(gst::State::Playing);
    let frames = (0..count)
        .map(|_| sink.try_pull_sample(gst::ClockTime::from_seconds(20))?.buffer_owned())
        .collect();
    pipeline.set_state(gst::State::Null).ok()?;
    frames
}

pub struct Feed {
    pipeline: gst::Pipeline,
    source: gst::Pad,
    pub first: gst::Element,
    pub frames: Vec<gst::Buffer>,
}

impl Feed {
    fn start(element: &str) -> Option<Self> {
        let description = format!(
            "{element} name=element qos=false ! fakesink sync=false async=false enable-last-sample=false"
        );
        let pipeline: gst::Pipeline = gst::parse::launch(&description).unwrap().downcast().unwrap();
        let source =
            gst::Pad::builder(gst::PadDirection::Src).event_function(|_, _, _| true).build();
        let sink = pipeline.find_unlinked_pad(gst::PadDirection::Sink)?;
        source.link_full(&sink, gst::PadLinkCheck::empty()).unwrap();
        source.set_active(true).unwrap();
        let feed = Self { pipeline, source, first: sink.parent_element()?, frames: Vec::new() };
        feed.pipeline.set_state(gst::State::Playing).ok()?;
        feed.source.push_event(gst::event::StreamStart::new("bench"));
        Some(feed)
    }

    fn send_segment(&self) {
        self.source
            .push_event(gst::event::Segment::new(&gst::FormattedSegment::<gst::ClockTime>::new()));
    }

    /// For buffers without caps, in pageable memory.
    pub fn time_array(element: &str, bytes: &[u8]) -> Option<f64> {
        let mut feed = Self::start(element)?;
        feed.send_segment();
        feed.frames = (0..ROTATED_BYTES / bytes.len())
            .map(|_| gst::Buffer::from_slice(bytes.to_vec()))
            .collect();
        Some(median(|turn| feed.push(turn)))
    }

    /// The last so many outputs. The sink would free each at once, and one buffer could then stay in the cache.
    fn hold_outputs(&self, count: usize) -> Option<Arc<Mutex<VecDeque<gst::Buffer>>>> {
        let held = Arc::new(Mutex::new(VecDeque::new()));
        let shared = held.clone();
        self.pipeline.by_name("element")?.static_pad("src")?.add_probe(
            gst::PadProbeType::BUFFER,
            move |_, probe| {
                let mut held = shared.lock().unwrap();
                held.truncate(count - 1);
                held.push_front(probe.buffer().expect("it is a buffer").clone());
                gst::PadProbeReturn::Ok
            },
        );
        Some(held)
    }

    /// As between two of our elements, which leave buffers on the device.
    pub fn time_in_chain(element: &str, caps: &str, bytes: &[u8]) -> Option<f64> {
        const ROTATION: usize = 6;
        let start = |element: &str, frames: Vec<gst::Buffer>| {
            let mut feed = Self::start(element)?;
            let pad = feed.pipeline.by_name("element")?.static_pad("src")?;
            pad.add_probe(gst::PadProbeType::QUERY_DOWNSTREAM, |_, probe| {
                let Some(gst::QueryViewMut::Allocation(query)) =
                    probe.query_mut().map(|query| query.view_mut())
                else {
                    return gst::PadProbeReturn::Ok;
                };
                gstrscuda::offer_handover(query);
                gst::PadProbeReturn::Handled
            });
            let held = feed.hold_outputs(ROTATION)?;
            feed.source.push_event(gst::event::Caps::new(&caps.parse().unwrap()));
            feed.send_segment();
            feed.frames = frames;
            feed.frames
                .iter()
                .try_for_each(|frame| feed.source.push(frame.clone()).map(drop))
                .ok()?;
            Some((feed, held))
        };
        let (_uploader, uploaded) =
            start("cudaadd backend=cuda", vec![gst::Buffer::from_slice(bytes.to_vec()); ROTATION])?;
        let (feed, _) = start(element, uploaded.lock().unwrap().drain(..).collect())?;
        Some(median(|turn| feed.push(turn)))
    }

    /// `None` if the element cannot start or does not offer that memory.
    pub fn new(
        element: &str,
        format: &str,
        size: [u32; 2],
        memory: Memory,
        rotated_bytes: usize,
    ) -> Option<Self> {
        let mut feed = Self::start(element)?;
        let info = video_info(format, size);
        let rotation = (rotated_bytes / info.size()).max(1);
        feed.hold_outputs(rotation)?;
        let mut caps = info.to_caps().unwrap();
        let feature = match memory {
            Memory::Cuda => Some("memory:CUDAMemory"),
            Memory::Nvmm => Some("memory:NVMM"),
            _ => None,
        };
        caps.make_mut().set_features(0, feature.map(|name| gst::CapsFeatures::new([name])));
        feed.source.peer_query_accept_caps(&caps).then_some(())?;
        feed.source.push_event(gst::event::Caps::new(&caps));
        feed.send_segment();

        if memory == Memory::Nvmm {
            feed.frames = nvmm_frames(&caps, rotation)?;
            return Some(feed);
        }
        let mut query = gst::query::Allocation::new(Some(&caps), memory != Memory::Pageable);
        feed.source.peer_query(&mut query);
        let pool = query.allocation_pools().next().and_then(|(pool, ..)| pool);
        (pool.is_some() || memory == Memory::Pageable).then_some(())?;
        pool.iter().for_each(|pool| pool.set_active(true).unwrap());
        let data = noise(2 * info.size() + (1 << 20));
        for _ in 0..rotation {
            let mut frame = pool.as_ref().map_or_else(
                || gst::Buffer::with_size(info.size()).unwrap(),
                |pool| pool.acquire_buffer(None).unwrap(),
            );
            let size = frame.size();
            frame.make_mut().copy_from_slice(0, &data[..size]).unwrap();
            feed.frames.push(frame);
        }
        pool.iter().for_each(|pool| pool.set_active(false).unwrap());
        Some(feed)
    }

    pub fn push(&self, turn: usize) {
        self.source
            .push(self.frames[turn % self.frames.len()].clone())
            .expect("the frame is processed");
    }

    /// The mean of a progressive frame and an interlaced one.
    pub fn time_mixed_interlacing(mut self) -> f64 {
        let mut caps = self.source.current_caps().expect("caps were sent");
        caps.make_mut().set("interlace-mode", "mixed");
        self.source.push_event(gst::event::Caps::new(&caps));
        self.frames.truncate(self.frames.len() / 2 * 2);
        for frame in self.frames.iter_mut().step_by(2) {
            frame.make_mut().set_video_flags(gst_video::VideoBufferFlags::INTERLACED);
        }
        median(|turn| (0..2).for_each(|half| self.push(2 * turn + half))) / 2.0
    }

    pub fn time(element: &str, format: &str, size: [u32; 2], memory: Memory) -> Option<f64> {
        let feed = Self::new(element, format, size, memory, ROTATED_BYTES)?;
        // Without NVRTC, cudakernel fails only at its first buffer.
        feed.source.push(feed.frames[0].clone()).ok()?;
        // The first push of a frame in CUDA memory uploads it.
        (0..feed.frames.len()).for_each(|turn| feed.push(turn));
        Some(median(|turn| feed.push(turn)))
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.pipeline.set_state(gst::State::Null).unwrap();
    }
}
