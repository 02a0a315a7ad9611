//! Jetsons whose kernels use system memory where it lies. A real GPU is made to claim that it is one.

use crate::kernel_results::example;
use crate::support::driver::count;
use crate::support::process::in_forked_child;
use crate::support::*;

fn on_each_board(body: impl Fn(&str)) {
    for board in ["orin", "thor"] {
        jetson::alone_as(board, &[("STAND_IN_BOARD", board)], || body(board));
    }
}

fn frames_of(description: &str) -> Vec<Frame> {
    collect(description).iter().map(Frame::from_sample).collect()
}

fn source(format: &str, width: usize) -> String {
    format!(
        "videotestsrc num-buffers=3 pattern=zone-plate kx2=20 ky2=20 kt=9 ! video/x-raw,format={format},width={width},height=48"
    )
}

#[case]
fn only_what_needs_the_gpus_cache_is_copied() {
    on_each_board(|board| {
        let (source, foreign) = (source("NV12", 64), "identity drop-allocation=true");
        for (elements, orins_uploads) in [
            ("cudaadd value=3".into(), 0),
            (format!("both. {source} ! cudacombine name=both"), 0),
            ("cudaadd ! queue ! cudafftfilter".into(), 0),
            ("cudafftfilter".into(), 3),
            (format!("{foreign} ! cudaadd"), 3),
        ] {
            let frames = || ["bytes uploaded", "bytes downloaded"].map(count);
            let before = frames();
            collect(&format!("{source} ! {elements}"));
            let copied = [0, 1].map(|way| (frames()[way] - before[way]) / (64 * 72));
            assert_eq!(copied, [if board == "orin" { orins_uploads } else { 0 }, 0], "{elements}");
        }
        driver::assert_nothing_is_allocated();
    });
}

#[case]
fn results_equal_those_of_copies() {
    let mut pageable_access = 0_i32;
    if driver::is_gpu() {
        driver::succeed("cuInit", &[0]);
        driver::succeed("cuDeviceGetAttribute", &[driver::out(&mut pageable_access), 88, 0]);
    }
    let saved = TempFile::named("frames");
    let path = std::env::var("RSCUDA_TEST_FRAMES").unwrap_or(saved.to_string());
    let all_bytes = || {
        let mut elements = Vec::from(
            [
                "cudaadd value=3",
                "cudacombine",
                "cudafftfilter",
                // Every GPU plans this alike.
                "cudafftfilter mode=highpass cutoff=0.002 pass-gain=2",
                "cudadenoise sigma=3 lookahead=1",
            ]
            .map(|element| format!("{element} backend=cuda")),
        );
        if can_include(nvrtc::is_installed(), "NVRTC") {
            elements.push(format!(
                "cudakernel location={} input-caps=video/x-raw arguments=in-frame,previous-frame,out-frame",
                example("difference")
            ));
        }
        let mut bytes = Vec::new();
        for (index, element) in elements.iter().enumerate() {
            for (format, width) in
                [("NV12", 64), ("RGB", 61), (["GRAY16_BE", "I420_10LE"][index % 2], 50)]
            {
                let frames = frames_of(&format!(
                    "{} ! tee name=both ! queue ! fakesink both. ! queue ! {element}",
                    source(format, width)
                ));
                assert_eq!(frames.len(), 3);
                let pooled = frames_of(&format!("{} ! {element}", source(format, width)));
                assert!(frames == pooled, "{element} in {format}");
                bytes.extend(frames.iter().flat_map(|frame| bytes_of(&frame.to_buffer())));
            }
        }
        bytes
    };
    if !process::is_own_process() {
        std::fs::write(&path, all_bytes()).unwrap();
    }
    for board in ["orin", "thor"] {
        let can_reach = board == "orin" || !driver::is_gpu() || pageable_access != 0;
        if can_include(can_reach, "a GPU that reaches pageable memory") {
            let way = if driver::is_gpu() { jetson::CLAIM } else { "STAND_IN_BOARD" };
            jetson::alone_as(board, &[(way, board), ("RSCUDA_TEST_FRAMES", &path)], || {
                assert!(all_bytes() == std::fs::read(&path).unwrap());
            });
        }
    }
}

#[case]
fn after_a_fork_a_block_is_pinned_again_but_not_under_a_kernel() {
    nvrtc::require_nvrtc();
    on_each_board(|board| {
        let frames = [1, 2].map(|seed| Frame::noise(&video_info("GRAY8", 64, 48), seed));
        let mut add = Rig::new("cudaadd", "cuda");
        add.set_caps(&frames[0].info.to_caps().unwrap());
        let pool = add.offered_pool().unwrap();
        for frame in &frames {
            let output = add.push(frame.in_buffer_of(&pool));
            in_forked_child(|| assert!(Frame::from_buffer(&frame.info, &output) == *frame));
        }
        assert_eq!(count("kernels given a pin from before a fork"), 0);

        // Only a Thor leaves an earlier frame in place.
        if board != "thor" {
            return pool.set_active(false).unwrap();
        }
        let arguments = "arguments=in-frame,previous-frame,out-frame";
        let mut keeper =
            Rig::new(&format!("cudakernel location={} {arguments}", example("difference")), "cuda");
        keeper.set_caps(&frames[0].info.to_caps().unwrap());
        let kept = frames[0].in_buffer_of(&pool);
        keeper.push(kept.clone());
        in_forked_child(|| {});
        let unpins = count("cuMemHostUnregister");
        assert!(Frame::from_buffer(&frames[0].info, &kept) == frames[0]);
        assert_eq!(count("cuMemHostUnregister"), unpins);
        drop(keeper);
        bytes_of(&kept);
        assert_eq!(count("cuMemHostUnregister"), unpins + 2);
        pool.set_active(false).unwrap();
    });
}
