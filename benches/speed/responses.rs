//! The filter's other responses, on frames that are already on the device.

use std::sync::Arc;

use gstrscuda::cuda::Context;
use gstrscuda::elements::fftfilter::filter::gpu::Engine;
use gstrscuda::elements::fftfilter::filter::plan::{
    Hardware, Mask, Notch, PassBand, Plan, Psf, Slope,
};

use crate::device::{Bench, FULL_HD, UHD, layout, low_pass, notches, plain_filter, radial};
use crate::peers::{Peer, Peers};
use crate::report::{compare, comparison};

const PEERS: &[Peer] = &[Peer::Cufft, Peer::Fused];

/// A mask whose gain is a function of the distance from a point, which is `shift` away from zero frequency.
fn mask_round(shift: [f32; 2], gain: fn(f32) -> f32) -> PassBand {
    let offset = |pixel: usize, axis: usize| pixel as f32 / 1024.0 - 0.5 - shift[axis];
    let pixel = |i: usize| gain(offset(i % 1024, 0).hypot(offset(i / 1024, 1)));
    PassBand::Mask(Arc::new(Mask::new([1024; 2], (0..1 << 20).map(pixel))))
}

fn mask(gain: fn(f32) -> f32) -> PassBand {
    mask_round([0.11, 0.07], gain)
}

pub fn named(name: &str) -> PassBand {
    let motion = |length: f64| Arc::new(Psf::motion(length, 30.0).unwrap());
    let notch = |index: u32| Notch { fx: 0.11 + 0.07 * f64::from(index), fy: 0.07, width: 0.01 };
    match name {
        "cutoff=0.1" => low_pass(0.1),
        "cutoff=0.05" => low_pass(0.05),
        "cutoff=0.01" => low_pass(0.01),
        "cutoff=0.3" => low_pass(0.3),
        "cutoff=0.5" => low_pass(0.5),
        "shape=butterworth" => radial(Slope::Butterworth { order: 2 }, None, Some(0.1)),
        "steepest Butterworth" => radial(Slope::Butterworth { order: 16 }, None, Some(0.001)),
        "highpass" => radial(Slope::Gaussian, Some(0.1), None),
        "bandpass" => radial(Slope::Gaussian, Some(0.1), Some(0.25)),
        "notch" => notches(vec![notch(0)]),
        "five notches" => notches((0..5).map(notch).collect()),
        "soft spot" => mask(|distance| 1.0 - (-(distance / 0.02).powi(2)).exp2()),
        "hard spot" => mask(|distance| f32::from(distance > 0.01)),
        // Unlike a spot, these leave almost no column of the spectrum alone.
        "hard disk" => mask_round([0.0; 2], |distance| f32::from(distance < 0.45)),
        "hard slanted disk" => mask(|distance| f32::from(distance < 0.45)),
        "convolve, Gaussian" => PassBand::Convolve(Arc::new(Psf::gaussian(2.0).unwrap())),
        "convolve, motion" => PassBand::Convolve(motion(15.0)),
        "convolve, disk of 65" => PassBand::Convolve(Arc::new(Psf::disk(65.0).unwrap())),
        "convolve, lopsided" => PassBand::Convolve(Arc::new(
            Psf::from_weights(8, (0..48).map(f64::from).collect()).unwrap(),
        )),
        "deconvolve, 9 pixels" => PassBand::Deconvolve { psf: motion(9.0), balance: 0.01 },
        "deconvolve, 15 pixels" => PassBand::Deconvolve { psf: motion(15.0), balance: 0.01 },
        _ => unreachable!("no response is called {name}"),
    }
}

const ALL: &[&str] = &[
    "cutoff=0.05",
    "cutoff=0.01",
    "cutoff=0.3",
    "cutoff=0.5",
    "shape=butterworth",
    "steepest Butterworth",
    "highpass",
    "bandpass",
    "notch",
    "five notches",
    "soft spot",
    "hard spot",
    "hard disk",
    "hard slanted disk",
    "convolve, Gaussian",
    "convolve, motion",
    "convolve, disk of 65",
    "convolve, lopsided",
    "deconvolve, 9 pixels",
    "deconvolve, 15 pixels",
];

fn table(context: &Context, peers: &mut Peers, bench: &mut Bench, format: &str, title: &str) {
    comparison(&format!("{title}, 4K {format}, on the device"));
    let layout = layout(format, UHD);
    for name in ALL {
        let ours = bench.time_filter(&layout, named(name));
        peers.compare(name, ours, PEERS, context, &layout);
    }
}

pub fn modes(context: &Context, peers: &mut Peers) {
    let mut bench = Bench::new(context);
    for format in ["GRAY8", "NV12"] {
        table(context, peers, &mut bench, format, "Other settings");
        let (layout, hardware) = (layout(format, UHD), bench.hardware);
        for cutoff in [0.1, 0.01, 0.002] {
            let mut engine = Engine::default();
            let moving =
                |turn: usize| plain_filter(low_pass(cutoff * (1.0 + (turn % 100) as f64 * 1e-4)));
            let animated = bench.time(&layout.planes, |turn, frame| {
                engine.filter(&Plan::new(&moving(turn), &layout, false, hardware), frame)
            });
            let still = bench.time_filter(&layout, low_pass(cutoff));
            compare(&format!("cutoff animated near {cutoff}"), animated, "still", Some(still));
        }
        let (ours, copy) =
            (bench.time_filter(&layout, low_pass(0.1)), bench.time_copy(&layout.planes));
        compare("default filter", ours, "copying the frame", Some(copy));
    }
}

/// The code that high gains, deep formats and older GPUs run.
pub fn float32(context: &Context, peers: &mut Peers) {
    let mut bench = Bench::new(context);
    bench.hardware = Hardware { has_tensor_cores: false, ..bench.hardware };
    table(context, peers, &mut bench, "GRAY8", "Without tensor cores");
}

pub fn sizes(context: &Context, peers: &mut Peers) {
    let mut bench = Bench::new(context);
    for name in ["hard spot", "hard disk", "hard slanted disk", "deconvolve, 15 pixels"] {
        comparison(&format!("Other sizes, GRAY8, on the device: {name}"));
        let video = [[1280, 720], FULL_HD, [1080, 1920], [2560, 1440]];
        let cameras = [[1440, 1080], [1920, 1200], [2448, 2048], [4000, 3000], [4032, 3024]];
        let awkward = [[3280, 2464], [1913, 1087], [3833, 2161]];
        for size in [&video[..], &cameras, &awkward].concat() {
            let layout = layout("GRAY8", size);
            let ours = bench.time_filter(&layout, named(name));
            peers.compare(&format!("{}×{}", size[0], size[1]), ours, PEERS, context, &layout);
        }
    }
}
