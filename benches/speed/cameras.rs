//! The kernels for cameras, between two of our elements, so that their frames stay on the device.

use gstrscuda::cuda::Context;
use gstrscuda::layout::PlaneShape;

use crate::device::{Bench, UHD};
use crate::feed::Feed;
use crate::peers::Peers;
use crate::report::{compare, comparison};

pub fn cameras(context: &Context, _: &mut Peers) {
    comparison("The kernels for cameras at 4K, beside a copy that reads and writes as many bytes");
    let [width, height] = UHD.map(|side| side as usize);
    let mut random = fastrand::Rng::with_seed(1);
    let level = |at: usize| (300 + at % width / 2 + at / width / 4) as u16 + random.u16(..40);
    let deep: Vec<_> = (0..width * height).map(level).flat_map(u16::to_le_bytes).collect();
    let (bayer, grey) = ("video/x-bayer,format=rggb12le", "video/x-raw,format=GRAY16_LE");
    let lens = "parameters=p,distortion=<-0.3,0.1,0.001,0.001>";
    // The sizes are in bytes for two pixels.
    for (kernel, settings, caps, [input, output]) in [
        ("develop", "", bayer, [4, 8]),
        ("develop", "output-caps=video/x-raw,format=NV12", bayer, [4, 3]),
        ("develop", "", "video/x-bayer,format=bggr", [2, 8]),
        ("levels", "", grey, [4, 2]),
        ("defects", "", bayer, [4, 4]),
        ("undistort", lens, "video/x-raw,format=NV12", [3, 3]),
    ] {
        let element = format!("cudakernel location=examples/kernels/{kernel}.cu {settings}");
        let full_caps = format!("{caps},width={width},height={height},framerate=30/1");
        let Some(ours) =
            Feed::time_in_chain(&element, &full_caps, &deep[..width * height * input / 2])
        else {
            continue;
        };
        let copy = Bench::new(context)
            .time_copy(&[PlaneShape { row_bytes: width * (input + output) / 4, rows: height }]);
        compare(&format!("{kernel}.cu {settings}, {caps}"), ours, "a copy", Some(copy));
    }
}
