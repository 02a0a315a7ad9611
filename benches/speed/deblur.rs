//! `mode=deblur` with a known PSF, beside the same rounds in CuPy.

use std::process::Command;
use std::sync::Arc;

use gstrscuda::cuda::Context;
use gstrscuda::elements::fftfilter::filter::gpu::Engine;
use gstrscuda::elements::fftfilter::filter::plan::{Deblurring, Grain, Plan, Preparation, Psf};
use gstrscuda::layout::Group;

use crate::device::{Bench, FULL_HD, UHD, layout, notches, plain_filter};
use crate::feed::{Feed, Memory};
use crate::peers::{Peers, printed_number};
use crate::report::{compare, comparison};
use crate::small_gpu::is_small;

const FRAMES: [(&str, [u32; 2], f64); 7] = [
    ("NV12", FULL_HD, 15.0),
    ("NV12", FULL_HD, 61.0),
    ("GRAY8", FULL_HD, 15.0),
    ("RGBA", FULL_HD, 15.0),
    ("NV12", [640, 480], 15.0),
    ("NV12", [1280, 720], 15.0),
    ("NV12", UHD, 15.0),
];

pub fn deblur(context: &Context, peers: &mut Peers) {
    comparison("mode=deblur on the device, for motion at 30°, without measuring the noise");
    let mut bench = Bench::new(context);
    for (format, size, length) in FRAMES {
        let (layout, grain) = (layout(format, size), Grain { noise: 2.0, unit: 1.0 });
        let groups = Group::all(&layout, false, false).into_iter().map(|group| (group, grain));
        let psf = Arc::new(Psf::motion(length, 30.0).expect("it is within the limit"));
        let deblurring = Deblurring::new(&layout, groups.collect(), psf, 10, 1.0);
        // A line for each group of each tile: its components, the transform's size and its rounds.
        let job = deblurring.steps().map(|(_, part, _)| {
            let [width, height] = part.size;
            format!("{},{width},{height},{}", part.group.components.len(), part.rounds.len())
        });
        let mut peer = Command::new("python3");
        peer.arg(peers.file("cupy_deblur.py", include_str!("../peers/cupy_deblur.py"))).args(job);
        let cupy = if is_small(context) { None } else { printed_number(&mut peer) };

        let plan = Plan::new(&plain_filter(notches(Vec::new())), &layout, false, bench.hardware);
        let (preparation, mut engine) = (Preparation::Deblur(deblurring), Engine::default());
        let ours =
            bench.time(&layout.planes, |_, job| engine.filter_after(&preparation, &plan, job));
        compare(&format!("{format} {}×{}, {length} pixels", size[0], size[1]), ours, "CuPy", cupy);
    }
    if is_small(context) {
        return;
    }

    comparison("The whole element on 1080p NV12, for motion of 15 pixels");
    for (name, memory) in [
        ("CUDAMemory", Memory::Cuda),
        ("our pool", Memory::Pooled),
        ("pageable memory", Memory::Pageable),
    ] {
        let time = |mode: &str| {
            let element =
                format!("cudafftfilter backend=cuda mode={mode} psf-size=15 psf-angle=30");
            Feed::time(&element, "NV12", FULL_HD, memory)
        };
        if let Some(ours) = time("deblur") {
            compare(&format!("deblur from {name}"), ours, "deconvolve", time("deconvolve"));
        }
    }
}
