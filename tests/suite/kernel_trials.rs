//! Trial launches, with the kernels of tests/kernels/habits.cu: each is run rightly, or refused.

use crate::kernel_binding::{kernel, last_launch};
use crate::kernel_results::{expected, require_kernels};
use crate::support::nvrtc::require_nvrtc;
use crate::support::process::alone_on_stand_in;
use crate::support::*;

fn habits() -> String {
    project_file("tests/kernels/habits.cu").display().to_string()
}

fn habit(function: &str, arguments: &str, more: &[(&str, &str)]) -> Rig {
    let location = habits();
    kernel(
        &[&[("location", &*location), ("function", function), ("arguments", arguments)], more]
            .concat(),
    )
}

fn inverting(function: &str, more: &[(&str, &str)]) -> Rig {
    habit(function, "in, out, width, height", more)
}

#[case]
fn kernels_that_check_their_bounds_get_the_grid_that_they_need() {
    require_nvrtc();
    for (function, format, block) in [
        ("columns_from_x", "GRAY8", ""),
        ("rows_from_x", "GRAY8", ""),
        ("rows_from_x", "GRAY8", "16,16"),
        ("three_to_a_pixel", "RGB", ""),
        ("channel_from_z", "RGB", ""),
        ("block_for_each_pixel", "GRAY8", ""),
        ("block_for_each_row", "GRAY8", ""),
        ("tiles_of_16", "GRAY8", "16,16"),
        ("one_looping_block", "GRAY8", ""),
    ] {
        for [width, height] in [[100, 60], [21, 130]] {
            let info = video_info(format, width, height);
            let (mut rig, input) =
                (inverting(function, &[("block", block)]), Frame::noise(&info, 1));
            // A camera may start with a black frame.
            rig.process(&Frame::new(&info, |_, _, _| 0.0));
            let inverted = expected(&input, |channel, x, y| Some(255.0 - input.at(channel, x, y)));
            rig.process(&input).assert_same(&inverted, &format!("{function} at {width}x{height}"));
        }
    }
}

#[case]
fn rows_from_x_get_no_more_threads_than_columns_do() {
    require_nvrtc();
    alone_on_stand_in(|| {
        inverting("rows_from_x", &[]).process(&Frame::noise(&video_info("GRAY8", 200, 32), 1));
        assert_eq!(last_launch().0, [1, 25, 1]);
    });
}

#[case]
fn kernels_without_a_check_or_with_fixed_tiles_are_run_exactly_or_refused() {
    require_nvrtc();
    for (function, [width, height], words) in [
        ("tiles_of_16", [112, 64], &["other results in blocks of 32x8", "Set block"][..]),
        ("tiles_of_16", [176, 144], &["Set block"]),
        ("tiles_of_16", [720, 480], &["Set block"]),
        (
            "unchecked_rows",
            [4096, 64],
            &["writes past the end of argument 2", "set block and grid"],
        ),
    ] {
        let frame = Frame::noise(&video_info("GRAY8", width, height), 1);
        assert_mentions(&inverting(function, &[]).try_process(&frame).unwrap_err(), words);
    }
    let frame = Frame::noise(&video_info("GRAY8", 100, 64), 1);
    let tall = Frame::noise(&video_info("GRAY8", 200, 400), 1);
    for (function, block, frame, words) in [
        ("unchecked_rows", "256", &tall, ["leaves part of its output out", "Set block and grid"]),
        ("unchecked_in_place", "16,16", &frame, ["into the next row", "width of 100"]),
    ] {
        let refused = inverting(function, &[("block", block)]).try_process(frame);
        assert_mentions(&refused.unwrap_err(), &words);
    }
    let inverted = expected(&frame, |channel, x, y| Some(255.0 - frame.at(channel, x, y)));
    inverting("unchecked_in_place", &[]).process(&frame).assert_same(&inverted, "block");
    inverting("unchecked_rows", &[]).process(&frame).assert_same(&inverted, "within the room");
    inverting("unchecked_rows", &[("grid", "height")])
        .process(&frame)
        .assert_same(&inverted, "grid");

    let mut narrowing = Rig::stopped("cudakernel output-caps=video/x-raw,width=64", "cuda");
    narrowing.set("location", &habits());
    narrowing.set("function", "unchecked_crop");
    narrowing.set("arguments", "in, out, width, height");
    narrowing.start().unwrap();
    narrowing.set_caps(&frame.info.to_caps().unwrap());
    let cropped = Frame::new(&video_info("GRAY8", 64, 64), |_, x, y| frame.at(0, x, y));
    Frame::from_buffer(&cropped.info, &narrowing.push(frame.to_buffer()))
        .assert_same(&cropped, "crop");

    let sums =
        habit("sum_each_block", "in, result:sums:f32:8, count", &[]).try_push(floats(&[1.0; 1000]));
    assert_mentions(&sums.unwrap_err(), &["Set block"]);
}

#[case]
fn kernels_on_frames_are_tried_too() {
    require_nvrtc();
    let frame = Frame::noise(&video_info("GRAY8", 100, 60), 1);
    let inverted = expected(&frame, |channel, x, y| Some(255.0 - frame.at(channel, x, y)));
    let run = |function: &str| habit(function, "in-frame, out-frame", &[]).try_process(&frame);
    run("frame_rows_from_x").unwrap().assert_same(&inverted, "rows from x");
    assert_mentions(&run("frame_tiles_of_16").unwrap_err(), &["Set block"]);
}

#[case]
fn a_trial_in_which_nothing_changed_is_repeated() {
    require_nvrtc();
    let frame = Frame::noise(&video_info("GRAY8", 100, 60), 1);
    let mut rig =
        habit("flip_rows_from_x", "out, width, height, bits", &[("parameters", "p,bits=0")]);
    rig.process(&frame).assert_same(&frame, "no bits");
    rig.set("parameters", "p,bits=255");
    let inverted = expected(&frame, |channel, x, y| Some(255.0 - frame.at(channel, x, y)));
    rig.process(&frame).assert_same(&inverted, "all bits");
}

#[case]
fn count_follows_the_pointers_type_however_the_code_is_compiled() {
    require_nvrtc();
    let frame = Frame::noise(&video_info("RGBA", 64, 20), 1);
    for options in ["", "-G"] {
        let run = |function: &str, size: &str| {
            habit(function, &format!("out, {size}"), &[("options", options)]).try_process(&frame)
        };
        for (function, size, set) in [
            ("first_byte", "pixels", 0),
            ("last_byte", "count/4", 3),
            ("whole_pixels", "count", 3),
            ("strides_over_pixels", "count", 3),
            ("divides_itself", "count*1", 3),
        ] {
            let wanted = expected(&frame, |channel, _, _| (channel == set).then_some(255.0));
            run(function, size).unwrap().assert_same(&wanted, function);
        }
        for function in ["first_byte", "last_byte"] {
            let words = ["writes past the end of argument 1", "5120 bytes", "pixels", "count/4"];
            assert_mentions(&run(function, "count").unwrap_err(), &words);
        }
        assert_mentions(&run("divides_itself", "count").unwrap_err(), &["count*1", "count/4"]);
    }
    let reading = habit("count_alpha", "in, result:total:u32:1, count", &[]).try_process(&frame);
    assert_mentions(&reading.unwrap_err(), &["reads past the end of argument 1", "pixels"]);
}

#[case]
fn a_trial_leaves_state_alone_and_allows_for_the_order_of_a_sum() {
    require_nvrtc();
    let terms: Vec<_> = (1..=5000).map(|index| (index as f32).recip()).collect();
    let mut rig =
        habit("sum_floats", "in, state:total:f32:1, count; state:total, result:copy:f32:1, 1", &[]);
    for round in [1.0, 2.0] {
        rig.push(floats(&terms));
        let total: f64 =
            rig.take(gst::MessageType::Element)[0].structure().unwrap().get("copy").unwrap();
        assert!((total - round * 9.094_509).abs() < 1e-3, "{total}");
    }
}

#[case]
fn a_trial_leaves_device_variables_alone_and_allows_for_races() {
    require_kernels();
    let source = "__device__ int calls; __global__ void k(float* p) { *p = ++calls; }";
    let mut rig = kernel(&[("source", source), ("arguments", "out"), ("block", "1")]);
    assert_eq!([0; 2].map(|_| floats_of(&rig.push(floats(&[0.0])))), [[1.0], [2.0]]);

    let source = "__global__ void k(const unsigned char* p, unsigned* n, unsigned* list, int count) {
        int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < count && p[i] > 127) list[atomicAdd(n, 1)] = i + 1; }";
    let frame = Frame::noise(&video_info("GRAY8", 1280, 720), 1);
    let mut rig = kernel(&[
        ("source", source),
        ("arguments", "in, result:n:u32:1, state:list:u32:count, count"),
    ]);
    rig.process(&frame);
    let bright = frame.channels[0].levels.iter().filter(|level| **level > 127.0).count();
    assert_eq!(
        rig.take(gst::MessageType::Element)[0].structure().unwrap().get("n"),
        Ok(bright as u32)
    );
}

#[case]
fn a_new_parameter_is_not_tried_but_a_longer_buffer_is() {
    require_nvrtc();
    alone_on_stand_in(|| {
        let mut rig = habit("sum_floats", "in, state:total:f32:1, count", &[]);
        let mut launches = |length: usize, parameters: &str| {
            let before = driver::count("cuLaunchKernel");
            rig.set("parameters", parameters);
            rig.push(floats(&vec![1.0; length]));
            driver::count("cuLaunchKernel") - before > 1
        };
        let tried = [(600, "p,a=1"), (600, "p,a=2"), (10, "p,a=2"), (601, "p,a=2")]
            .map(|(length, set)| launches(length, set));
        assert_eq!(tried, [true, false, false, true]);
    });
}

#[case]
fn a_kernel_without_a_check_is_not_stretched_over_a_small_frame() {
    require_nvrtc();
    for [width, height] in [[64, 48], [32, 8], [100, 30], [128, 96]] {
        let frame = Frame::noise(&video_info("GRAY8", width, height), 1);
        let numbered = Frame::new(&frame.info, |_, _, y| y as f64);
        for block in [&[][..], &[("block", "4,2")]] {
            inverting("unchecked_row_numbers", block)
                .process(&frame)
                .assert_same(&numbered, "rows");
        }
    }
}

#[case]
fn a_tile_that_the_usual_block_would_overrun_does_not_fault() {
    require_nvrtc();
    require(driver::is_gpu(), "a real GPU");
    const SOURCE: &str =
        "__global__ void flip(const unsigned char* in, unsigned char* out, int width) {
        __shared__ int tile[16][17];
        const int at = (blockIdx.y * 16 + threadIdx.y) * width + blockIdx.x * 16 + threadIdx.x;
        tile[threadIdx.x][threadIdx.y] = in[at];
        __syncthreads();
        out[at] = tile[threadIdx.y][threadIdx.x];
    }";
    process::alone(|| {
        let frame = Frame::noise(&video_info("GRAY8", 64, 48), 1);
        let settings = [("source", SOURCE), ("arguments", "in, out, width"), ("block", "16,16")];
        assert_mentions(&kernel(&settings[..2]).try_process(&frame).unwrap_err(), &["block"]);
        let flipped =
            |_, x: usize, y: usize| frame.at(0, x / 16 * 16 + y % 16, y / 16 * 16 + x % 16);
        kernel(&settings).process(&frame).assert_same(&Frame::new(&frame.info, flipped), "tiles");
    });
}
