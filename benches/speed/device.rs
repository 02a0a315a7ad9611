//! Frames that are already on the device: the context's push, the launches, the wait and the pop.

use std::sync::Arc;

use gstrscuda::cuda::{self, Address, Context, DeviceFrame, DeviceMemory, Gpu, GpuJob, Planes};
use gstrscuda::elements::fftfilter;
use gstrscuda::elements::fftfilter::filter::plan::{
    Filter, Mask, Notch, PassBand, Plan, Psf, Response, Slope,
};
use gstrscuda::format::Format;
use gstrscuda::layout::{Inputs, Layout, PlaneShape, SampleType, Stack, VideoLayout};

use crate::peers::{Peer, Peers};
use crate::report::{ROTATED_BYTES, compare, comparison, median, noise};

pub const UHD: [u32; 2] = [3840, 2160];
pub const FULL_HD: [u32; 2] = [1920, 1080];

pub fn video_info(format: &str, [width, height]: [u32; 2]) -> gst_video::VideoInfo {
    gst_video::VideoInfo::builder(gst_video::VideoFormat::from_string(format), width, height)
        .build()
        .expect("a valid format")
}

pub fn layout(format: &str, size: [u32; 2]) -> VideoLayout {
    let caps = video_info(format, size).to_caps().expect("a valid format");
    match Format::from_caps(&caps, SampleType::U8).map(|format| format.layout) {
        Some(Layout::Video(layout)) => layout,
        _ => unreachable!("the benchmarks use formats that the plugin takes"),
    }
}

pub fn enter<R>(gpu: &Gpu, work: impl FnOnce(&cuda::Queue) -> cuda::Result<R>) -> cuda::Result<R> {
    gpu.context().enter(|current| work(&gpu.queue(current)))
}

pub struct Bench {
    gpu: Gpu,
    /// Inputs and outputs.
    memory: [DeviceMemory; 2],
}

impl Bench {
    pub fn new(context: &Context) -> Self {
        Self::filled(context, &noise(ROTATED_BYTES))
    }

    pub fn filled(context: &Context, bytes: &[u8]) -> Self {
        let (gpu, mut memory) = (Gpu::new(context).unwrap(), <[DeviceMemory; 2]>::default());
        enter(&gpu, |queue| {
            memory.iter_mut().try_for_each(|memory| memory.upload(queue, bytes).map(drop))
        })
        .unwrap();
        Self { gpu, memory }
    }

    pub fn time(
        &mut self,
        shapes: &[PlaneShape],
        work: impl FnMut(usize, &mut GpuJob) -> cuda::Result<()>,
    ) -> f64 {
        self.time_with_inputs(1, shapes, work)
    }

    pub fn time_with_inputs(
        &mut self,
        count: usize,
        shapes: &[PlaneShape],
        mut work: impl FnMut(usize, &mut GpuJob) -> cuda::Result<()>,
    ) -> f64 {
        let stack = Stack::new(shapes);
        let bytes = stack.bytes.next_multiple_of(256);
        median(|turn| {
            let frame = |memory: &DeviceMemory, slot: usize| {
                let start = memory.address() + (slot % (memory.bytes() / bytes) * bytes) as Address;
                // SAFETY: the planes lie in this context's memory, as `Stack` laid them out.
                unsafe { DeviceFrame::new(shapes.into(), Planes::Device(stack.at(start)), false) }
            };
            let mut inputs: Vec<_> =
                (0..count).map(|input| frame(&self.memory[0], turn * count + input)).collect();
            let inputs =
                Inputs { current: inputs.iter_mut().collect(), earlier: vec![], later: vec![] };
            let mut output = frame(&self.memory[1], turn);
            enter(&self.gpu, |queue| {
                self.gpu.run(queue, inputs, &mut output, |job| work(turn, job))
            })
            .unwrap();
        })
    }

    pub fn time_filter(&mut self, layout: &VideoLayout, band: PassBand) -> f64 {
        let (plan, mut engine) = (plan(layout, band), fftfilter::filter::gpu::Engine::default());
        self.time(&layout.planes, |_, frame| engine.filter(&plan, frame))
    }

    pub fn time_copy(&mut self, shapes: &[PlaneShape]) -> f64 {
        self.time(shapes, |_, frame| {
            (0..shapes.len()).try_for_each(|plane| frame.pass_through(plane, 0..shapes[plane].rows))
        })
    }
}

pub fn plain_filter(band: PassBand) -> Filter {
    let response = Response { band, pass_gain: 1.0, stop_gain: 0.0 };
    Filter {
        response,
        keep_mean: true,
        offset: 0.0,
        luma_only: false,
        waves: Vec::new(),
        gate: None,
    }
}

pub fn plan(layout: &VideoLayout, band: PassBand) -> Plan {
    Plan::new(&plain_filter(band), layout, false)
}

pub fn radial(shape: Slope, remove_below: Option<f64>, keep_below: Option<f64>) -> PassBand {
    PassBand::Radial { shape, remove_below, keep_below, is_inverted: false }
}

fn low_pass(cutoff: f64) -> PassBand {
    radial(Slope::Gaussian, None, Some(cutoff))
}

fn default_filter(title: &str, context: &Context, peers: &mut Peers, frames: &[(&str, [u32; 2])]) {
    comparison(title);
    let mut bench = Bench::new(context);
    for (format, size) in frames {
        let layout = layout(format, *size);
        let ours = bench.time_filter(&layout, low_pass(0.1));
        let work = format!("{format} {}×{}", size[0], size[1]);
        peers.compare(&work, ours, &[Peer::Cufft, Peer::Fused, Peer::Direct], context, &layout);
    }
}

pub fn filter(context: &Context, peers: &mut Peers) {
    let mut frames: Vec<_> = [UHD, FULL_HD]
        .iter()
        .flat_map(|size| ["GRAY8", "NV12", "RGBA"].map(|format| (format, *size)))
        .collect();
    frames.extend([[1280, 720], [1921, 1081], [7680, 4320]].map(|size| ("GRAY8", size)));
    default_filter("The default filter, on the device", context, peers, &frames);
}

pub fn formats(context: &Context, peers: &mut Peers) {
    let formats = ["GRAY16_LE", "I420", "Y42B", "Y444", "YUY2", "P010_10LE", "I420_10LE", "RGB"];
    let mut frames: Vec<_> = formats.map(|format| (format, FULL_HD)).into();
    frames.extend([
        ("GRAY8", [64, 64]),
        ("GRAY8", [512, 512]),
        ("NV12", [640, 480]),
        ("GRAY16_LE", [4096, 4096]),
        ("GRAY8", [8192, 8192]),
    ]);
    default_filter(
        "The default filter in other layouts and sizes, on the device",
        context,
        peers,
        &frames,
    );
}

/// A mask with one spot, whose gain is a function of the distance from it.
pub fn mask(gain: fn(f32) -> f32) -> PassBand {
    let pixel = |i: usize| {
        gain(((i % 1024) as f32 / 1024.0 - 0.61).hypot((i / 1024) as f32 / 1024.0 - 0.57))
    };
    PassBand::Mask(Arc::new(Mask::new([1024; 2], (0..1 << 20).map(pixel))))
}

pub fn notches(notches: Vec<Notch>) -> PassBand {
    PassBand::Notches { shape: Slope::Gaussian, notches }
}

pub fn modes(context: &Context, peers: &mut Peers) {
    let motion = Arc::new(Psf::motion(15.0, 30.0).unwrap());
    let hard_spot = mask(|distance| f32::from(distance > 0.01));
    // Unlike a spot, it leaves almost no column of the spectrum alone.
    let hard_disk = mask(|distance| f32::from(distance < 0.45));
    let undo_motion = PassBand::Deconvolve { psf: motion.clone(), balance: 0.01 };
    let steepest = radial(Slope::Butterworth { order: 16 }, None, Some(0.001));
    let ramp = (0..48).map(f64::from).collect();
    let bands = [
        ("cutoff=0.05", low_pass(0.05)),
        ("cutoff=0.01", low_pass(0.01)),
        ("shape=butterworth", radial(Slope::Butterworth { order: 2 }, None, Some(0.1))),
        ("highpass", radial(Slope::Gaussian, Some(0.1), None)),
        ("bandpass", radial(Slope::Gaussian, Some(0.1), Some(0.25))),
        ("notch", notches(vec![Notch { fx: 0.11, fy: 0.07, width: 0.01 }])),
        ("mask, soft spot", mask(|distance| 1.0 - (-(distance / 0.02).powi(2)).exp2())),
        ("mask, hard spot", hard_spot.clone()),
        ("mask, hard disk", hard_disk.clone()),
        ("convolve, Gaussian", PassBand::Convolve(Arc::new(Psf::gaussian(2.0).unwrap()))),
        ("convolve, motion", PassBand::Convolve(motion)),
        ("convolve, lopsided", PassBand::Convolve(Arc::new(Psf::from_weights(8, ramp).unwrap()))),
        ("deconvolve, motion", undo_motion.clone()),
        ("butterworth order=16 cutoff=0.001", steepest.clone()),
    ];
    let mut bench = Bench::new(context);
    for format in ["GRAY8", "NV12"] {
        comparison(&format!("Other settings, 4K {format}, on the device"));
        let layout = layout(format, UHD);
        for (name, band) in &bands {
            let ours = bench.time_filter(&layout, band.clone());
            peers.compare(name, ours, &[Peer::Cufft, Peer::Fused], context, &layout);
        }

        for cutoff in [0.1, 0.01, 0.002] {
            let mut engine = fftfilter::filter::gpu::Engine::default();
            let moving =
                |turn: usize| plan(&layout, low_pass(cutoff * (1.0 + (turn % 100) as f64 * 1e-4)));
            let animated =
                bench.time(&layout.planes, |turn, frame| engine.filter(&moving(turn), frame));
            compare(
                &format!("cutoff animated near {cutoff}"),
                animated,
                "still",
                Some(bench.time_filter(&layout, low_pass(cutoff))),
            );
        }
        compare(
            "default filter",
            bench.time_filter(&layout, low_pass(0.1)),
            "copying the frame",
            Some(bench.time_copy(&layout.planes)),
        );
    }

    let far_reaching = [
        ("hard spot", hard_spot),
        ("hard disk", hard_disk),
        ("steepest Butterworth", steepest),
        ("deconvolve", undo_motion),
    ];
    for (name, band) in far_reaching {
        comparison(&format!("Other sizes, GRAY8, on the device: {name}"));
        for size in [
            [1280, 720],
            FULL_HD,
            [2560, 1440],
            [4096, 2160],
            [1080, 1920],
            [2448, 2048],
            [4000, 3000],
        ] {
            let layout = layout("GRAY8", size);
            let ours = bench.time_filter(&layout, band.clone());
            let work = format!("{}×{}", size[0], size[1]);
            peers.compare(&work, ours, &[Peer::Cufft, Peer::Fused], context, &layout);
        }
    }
}
