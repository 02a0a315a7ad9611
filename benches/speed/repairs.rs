//! The filter's modes that measure each frame first, beside a named notch.

use std::time::Instant;

use gstrscuda::cuda::{self, Context, GpuJob};
use gstrscuda::elements::fftfilter::filter::gpu::Engine;
use gstrscuda::elements::fftfilter::filter::plan::{Filter, Notch, Plan, Preparation};
use gstrscuda::elements::fftfilter::repair::notches::gpu::Searcher;
use gstrscuda::elements::fftfilter::repair::notches::search::Search;
use gstrscuda::elements::fftfilter::repair::notches::tracker::Tracker;
use gstrscuda::elements::fftfilter::repair::steps;
use gstrscuda::elements::fftfilter::repair::stripes::Stripes;
use gstrscuda::layout::VideoLayout;

use crate::device::{Bench, UHD, layout, notches, plain_filter};
use crate::peers::Peers;
use crate::report::{ROTATED_BYTES, compare, comparison, noise};

pub fn repairs(context: &Context, _: &mut Peers) {
    comparison("Repairs, 4K, on the device. These are means, since only some frames are searched");
    for format in ["GRAY8", "NV12", "RGBA"] {
        let layout = layout(format, UHD);
        let named = notches(vec![Notch { fx: 0.11, fy: 0.07, width: 0.01 }]);
        let notch = Some(Bench::new(context).time_filter(&layout, named));
        compare(&format!("autonotch, {format}"), autonotch(context, &layout, 20.0), "notch", notch);
        compare(
            &format!("autonotch, clean {format}"),
            autonotch(context, &layout, 0.0),
            "notch",
            notch,
        );
        compare(&format!("destripe, {format}"), destripe(context, &layout), "notch", notch);
    }
}

/// On noise with stripes of that `amplitude`. A frame without any needs no real filter.
fn autonotch(context: &Context, layout: &VideoLayout, amplitude: f64) -> f64 {
    let mut frames = noise(ROTATED_BYTES);
    let stripes: Vec<u8> = (0..320)
        .map(|x| {
            (60.0 + amplitude * (f64::from(x) * std::f64::consts::TAU * 35.0 / 320.0).sin()) as u8
        })
        .collect();
    frames
        .iter_mut()
        .zip(stripes.iter().cycle())
        .for_each(|(level, stripe)| *level = *level / 2 + stripe);
    let (search, mut tracker, mut engine) =
        (Search::new(layout, false, false), Tracker::default(), Engine::default());
    let mut searcher = Searcher::default();
    let mut current = (
        Vec::new(),
        Plan::new(&plain_filter(notches(Vec::new())), layout, false, context.device().into()),
    );
    mean_time(context, &frames, layout, |frame| {
        if !tracker.skips_frame() {
            let findings = searcher.search(&search, &mut engine, frame)?;
            assert!(tracker.update(&search, &findings, 0.5, None).is_none());
        }
        let (found, waves) = (tracker.notches(None), tracker.waves());
        assert!(found.is_empty() == (amplitude == 0.0));
        if found != current.0 {
            let filter = Filter { waves, ..plain_filter(notches(found.clone())) };
            current = (found, Plan::new(&filter, layout, false, context.device().into()));
        }
        engine.filter(&current.1, frame)
    })
}

/// On noise with a fixed offset for each column, and one for each row that is new in each frame.
fn destripe(context: &Context, layout: &VideoLayout) -> f64 {
    let row_bytes = layout.planes[0].row_bytes;
    let (mut frames, offsets) = (noise(ROTATED_BYTES), noise(2 * row_bytes));
    let (across, down) = offsets.split_at(row_bytes);
    for (row, down) in frames.chunks_mut(row_bytes).zip(down.iter().cycle()) {
        row.iter_mut()
            .zip(across)
            .for_each(|(level, across)| *level = 90 + *level / 32 + across / 16 + down / 16);
    }
    let (mut stripes, mut engine) =
        (Stripes::new(layout, false, false, &[0, 1]), Engine::default());
    let plan =
        Plan::new(&plain_filter(notches(Vec::new())), layout, false, context.device().into());
    mean_time(context, &frames, layout, |frame| {
        let correction = stripes
            .update(|crossings| steps::on_gpu(layout, crossings, &mut engine, frame))?
            .expect("there are stripes");
        assert!(correction.lines[0].offsets.iter().all(|offsets| offsets[9] != 0.0));
        engine.filter_after(&Preparation::Lines(correction.clone()), &plan, frame)
    })
}

/// Once the estimate has settled.
fn mean_time(
    context: &Context,
    frames: &[u8],
    layout: &VideoLayout,
    mut work: impl FnMut(&mut GpuJob) -> cuda::Result<()>,
) -> f64 {
    const SETTLING: usize = 19;
    let mut starts = Vec::new();
    Bench::filled(context, frames).time(&layout.planes, |_, frame| {
        starts.push(Instant::now());
        work(frame)
    });
    let last = starts.len() - 1;
    let first = SETTLING.min(last - 1);
    (starts[last] - starts[first]).as_secs_f64() * 1e6 / (last - first) as f64
}
