//! Other CUDA users in the process, and other GPUs in the machine.

use crate::cuda_memory::{CUDA_LIBRARY, has_cuda_memory, on_device};
use crate::support::driver::{self, count, current_context, out, succeed};
use crate::support::process::{alone, alone_as, alone_on_stand_in};
use crate::support::*;

fn add_on(element: &str) -> Rig {
    let mut rig = Rig::new(&format!("{element} value=1"), "cuda");
    assert_eq!(floats_of(&rig.push(floats(&[1.0]))), [2.0]);
    rig
}

#[case]
fn loading_retains_but_leaves_no_context_current() {
    alone(|| {
        init();
        assert_eq!(current_context(), 0);
        if driver::is_gpu() {
            let (mut flags, mut is_active) = (9_u32, 0_i32);
            succeed("cuDevicePrimaryCtxGetState", &[0, out(&mut flags), out(&mut is_active)]);
            assert_eq!((flags, is_active), (0, 1));
        } else {
            assert_eq!(count("retains of device 0"), 1);
        }
    });
}

#[case]
fn the_hosts_own_context_stays_current() {
    alone(|| {
        init_without_plugin();
        let (mut own, mut memory) = (0_usize, 0_u64);
        succeed("cuInit", &[0]);
        succeed("cuCtxCreate_v2", &[out(&mut own), 0, 0]);
        succeed("cuMemAlloc_v2", &[out(&mut memory), 1024]);

        init();
        assert_eq!(current_context(), own);
        let rig = add_on("cudaadd");
        assert_eq!(current_context(), own);
        Rig::new("cudaadd operand-location=/nonexistent", "cuda")
            .try_push(floats(&[1.0]))
            .unwrap_err();
        assert_eq!(current_context(), own);
        drop(rig);
        assert_eq!(current_context(), own);

        succeed("cuMemFree_v2", &[memory as usize]);
        succeed("cuCtxDestroy_v2", &[own]);
    });
}

#[case]
fn cuda_device_id_picks_among_two_gpus() {
    alone_as("two", &[(driver::VARIABLE, "stand-in"), ("STAND_IN_DEVICES", "2")], || {
        for id in [1, -1, 1, 0, 1] {
            add_on(&format!("cudaadd cuda-device-id={id}"));
        }
        assert_eq!(["launches on device 0", "launches on device 1"].map(count), [2, 3]);
        assert_eq!(["retains of device 0", "retains of device 1"].map(count), [1, 1]);
        let error = Rig::stopped("cudaadd cuda-device-id=2", "cuda").start().unwrap_err();
        assert_mentions(&error, &["no CUDA device 2", "0 (Stand-in", "1 (Stand-in"]);
    });
}

#[case]
fn a_device_that_does_not_exist_is_an_error_even_under_auto() {
    assert_mentions(
        &Rig::stopped("cudafftfilter cuda-device-id=99", "auto").start().unwrap_err(),
        &["no CUDA device 99", "one of: 0 ("],
    );
}

#[case]
fn no_call_of_ours_could_spoil_a_neighbours_graph_capture() {
    alone_on_stand_in(|| {
        let frame = Frame::noise(&video_info("NV12", 1280, 1200), 1);
        for element in ["cudaadd", "cudafftfilter mode=autonotch view=spectrum", "cudadenoise"] {
            Rig::new(element, "cuda").process(&frame);
        }
        assert_eq!(count("calls that would spoil a capture"), 0);
        if can_include(has_cuda_memory(), CUDA_LIBRARY) {
            let (mut source, mut rig) = (Rig::new("cudaadd", "cuda"), Rig::new("cudaadd", "cuda"));
            // What the test's own pool does is not the plugin's doing.
            let input = on_device(&mut source, &frame);
            let uploaded = source.push(input.clone());
            rig.set_caps(&source.source.current_caps().unwrap());
            let before = count("calls that would spoil a capture");
            drop(rig.push(uploaded.clone()));
            drop(rig);
            assert_eq!(count("calls that would spoil a capture"), before);
        }
        let mut mode = 0_u32;
        succeed("cuThreadExchangeStreamCaptureMode", &[out(&mut mode)]);
        assert_eq!(mode, 0, "the thread's own mode is back");
    });
}

#[case]
fn an_exclusive_device_is_left_alone_until_it_is_used() {
    alone_as("exclusive", &[(driver::VARIABLE, "stand-in"), ("STAND_IN_EXCLUSIVE", "1")], || {
        play(&pipeline("videotestsrc num-buffers=1 ! cudaadd backend=cpu ! fakesink")).unwrap();
        drop(pipeline("videotestsrc ! cudaadd ! fakesink"));
        assert_eq!(count("retains of device 0"), 0);
        add_on("cudaadd");
        assert_eq!(count("retains of device 0"), 1);
    });
}
