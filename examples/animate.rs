//! Brings a test picture into focus by animating `cutoff`, and prints how sharp each frame is.
//!
//!     GST_PLUGIN_PATH=target/plugin cargo run --example animate

use gst::prelude::*;
use gst_controller::prelude::*;
use gst_controller::{DirectControlBinding, InterpolationControlSource, InterpolationMode};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    gst::init()?;
    // Put autovideosink in place of appsink to watch.
    let pipeline = gst::parse::launch(
        "videotestsrc pattern=checkers-8 num-buffers=11 ! video/x-raw,format=GRAY8,framerate=5/1 \
         ! cudafftfilter name=filter ! appsink name=sink sync=false",
    )?;
    let pipeline: gst::Pipeline = pipeline.downcast().map_err(|_| "not a pipeline")?;
    let filter = pipeline.by_name("filter").ok_or("no filter")?;
    let sink: gst_app::AppSink = pipeline.by_name("sink").and_downcast().ok_or("no sink")?;

    let curve = InterpolationControlSource::new();
    curve.set_mode(InterpolationMode::Linear);
    curve.set(gst::ClockTime::ZERO, 0.02);
    curve.set(gst::ClockTime::from_seconds(2), 0.3);
    filter.add_control_binding(&DirectControlBinding::new_absolute(&filter, "cutoff", &curve))?;

    pipeline.set_state(gst::State::Playing)?;
    while let Some(sample) = sink.try_pull_sample(gst::ClockTime::from_seconds(30)) {
        let buffer = sample.buffer().ok_or("no buffer")?;
        let levels = buffer.map_readable()?;
        let steepest = levels[..320].windows(2).map(|pair| pair[0].abs_diff(pair[1])).max();
        println!("{:.1}: steepest edge {}", buffer.pts().display(), steepest.unwrap_or(0));
    }
    let error = pipeline.bus().and_then(|bus| bus.pop_filtered(&[gst::MessageType::Error]));
    pipeline.set_state(gst::State::Null)?;
    match error.as_ref().map(|message| message.view()) {
        Some(gst::MessageView::Error(error)) => Err(error.error().into()),
        _ => Ok(()),
    }
}
