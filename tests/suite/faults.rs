//! Drivers that fail, are missing or go away.

use std::ffi::CStr;

use crate::support::driver::{self, VARIABLE};
use crate::support::process::{alone, alone_as, alone_on_stand_in};
use crate::support::*;

/// The code, the driver's name for it, and a word of the remedy.
pub const FAULTS: [(usize, &str, &str); 4] = [
    (2, "CUDA_ERROR_OUT_OF_MEMORY", "Free some"),
    (719, "CUDA_ERROR_LAUNCH_FAILED", "restart"),
    (222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "update"),
    (987, "CUDA_ERROR_OF_A_LATER_DRIVER", "987"),
];

pub fn fail_after(calls: isize, code: usize) {
    driver::call("stand_in_fail_after", &[calls as usize, code]);
}

pub fn failed_function() -> String {
    let name =
        std::ptr::with_exposed_provenance(driver::call("stand_in_failed_function", &[]) as usize);
    // SAFETY: the stand-in returns a static C string.
    unsafe { CStr::from_ptr(name) }.to_str().unwrap().trim_end_matches("_v2").into()
}

/// Fails each driver call of a run in turn, from start to stop.
pub fn fail_every_call(
    element: &str,
    frame: &Frame,
    backend: &str,
    faults: &[(usize, &str, &str)],
) {
    let expected = Rig::new(element, "cuda").process(frame);
    for (code, name, remedy) in faults {
        for calls in 0.. {
            let mut rig = Rig::stopped(element, backend);
            fail_after(calls, *code);
            let outputs =
                rig.start().and_then(|()| Ok([rig.try_process(frame)?, rig.try_process(frame)?]));
            let fell_back = rig.active_backend() == "cpu";
            rig.stop();
            assert_eq!(rig.element.current_state(), gst::State::Null);
            let (mut reports, mut warnings) = (rig.errors(), rig.warnings());
            drop(rig);
            let function = failed_function();
            fail_after(-1, 0);

            let case = format!("{element}: call {calls}, {function}, failing with {code}");
            driver::assert_nothing_is_allocated();
            // A kernel runs untried where its trial gets no memory.
            let may_be_untried = element.starts_with("cudakernel")
                && (function.as_str(), *code) == ("cuMemAlloc", 2);
            warnings.retain(|warning| !(may_be_untried && warning.contains("trial launch")));
            assert_eq!(warnings.len(), usize::from(fell_back), "{case}");
            reports.extend(warnings);
            match &outputs {
                Ok(outputs) => outputs
                    .iter()
                    .for_each(|output| output.assert_near(&expected, f64::from(fell_back), &case)),
                Err(error) => reports.push(error.clone()),
            }
            if function.is_empty() {
                assert!(reports.is_empty() && calls > 20, "{case}");
                break;
            }
            // Without pinning the frames are still right, so a failure there is not reported.
            let is_pinning = [
                "cuMemHostRegister",
                "cuMemHostGetDevicePointer",
                "cuCtxPushCurrent",
                "cuCtxPopCurrent",
            ]
            .contains(&function.as_str());
            if !(reports.is_empty() && (is_pinning || may_be_untried)) {
                assert_eq!(reports.len(), 1, "{case}: {reports:?}");
                assert_mentions(&reports[0], &[&function, name, remedy]);
            }
        }
    }
}

#[case]
fn each_call_of_a_run_fails_in_turn() {
    alone_on_stand_in(|| {
        let small = Frame::noise(&video_info("RGBA", 20, 12), 1);
        let operand = TempFile::with(&bytes_of(&small.to_buffer()));
        for backend in ["cuda", "auto"] {
            fail_every_call(
                &format!("cudaadd operand-location={operand}"),
                &small,
                backend,
                &FAULTS,
            );
            fail_every_call("cudafftfilter mode=highpass", &small, backend, &FAULTS);
            fail_every_call("cudadenoise sigma=0.01", &small, backend, &FAULTS[..1]);
        }
        let grey = Frame::noise(&video_info("GRAY8", 20, 12), 1);
        for settings in [
            "cutoff=0.002",
            "mode=deconvolve",
            "mode=autonotch view=spectrum",
            "mode=destripe offset=1",
        ] {
            fail_every_call(&format!("cudafftfilter {settings}"), &grey, "cuda", &FAULTS[..1]);
        }
        let in_bands = Frame::noise(&video_info("GRAY16_LE", 1024, 1024), 1);
        fail_every_call("cudaadd value=1", &in_bands, "cuda", &FAULTS[1..2]);
    });
}

#[case]
fn a_failed_retain_or_module_load_is_tried_again() {
    alone_on_stand_in(|| {
        init_without_plugin();
        fail_after(0, 2);
        init();
        assert_eq!(failed_function(), "cuInit");
        let (element, bus) = (gst::parse::launch("cudaadd backend=cuda").unwrap(), gst::Bus::new());
        element.set_bus(Some(&bus));
        let mut functions = std::collections::BTreeSet::new();
        // What has succeeded is not done again, so the count starts afresh at each new function.
        let mut calls = 0;
        while calls < 20 {
            fail_after(calls, 222);
            if element.set_state(gst::State::Paused).is_err() {
                let error = bus.pop_filtered(&[gst::MessageType::Error]).unwrap();
                let error = error.structure().unwrap().get::<glib::Error>("gerror").unwrap();
                assert_mentions(error.message(), &[&failed_function(), FAULTS[2].1]);
                if functions.insert(failed_function()) {
                    calls = -1;
                }
            }
            calls += 1;
            fail_after(-1, 0);
            element.set_state(gst::State::Null).unwrap();
        }
        assert!(
            ["cuInit", "cuDevicePrimaryCtxRetain", "cuModuleLoadDataEx"]
                .iter()
                .all(|name| functions.contains(*name)),
            "{functions:?}"
        );
        assert_eq!(floats_of(&Rig::new("cudaadd value=1", "cuda").push(floats(&[1.0]))), [2.0]);
        assert_eq!(driver::count("retains of device 0"), 1);
    });
}

#[case]
fn the_watchdog_is_not_called_a_fault() {
    alone_on_stand_in(|| {
        let mut rig = Rig::new("cudaadd", "cuda");
        rig.push(floats(&[1.0]));
        fail_after(0, 702);
        assert_mentions(
            &rig.try_push(floats(&[1.0])).unwrap_err(),
            &["watchdog", "smaller frames"],
        );
    });
}

#[case]
fn auto_falls_back_until_a_buffer_has_gone_out() {
    alone_as("tight", &[(VARIABLE, "stand-in"), ("STAND_IN_FREE_BYTES", "300000")], || {
        let [small, large] =
            [60, 600].map(|side| Frame::noise(&video_info("GRAY16_BE", side, side), 1));
        let mut rig = Rig::stopped("cudaadd value=1", "auto");
        rig.start().unwrap();
        assert_eq!(rig.active_backend(), "cuda");
        rig.process(&large).assert_same(&reference::add(&large, 1.0, &[], None), "on the CPU");
        assert_eq!(rig.active_backend(), "cpu");
        assert_mentions(&rig.warnings()[0], &["Running on the CPU", "OUT_OF_MEMORY"]);

        let mut rig = Rig::stopped("cudaadd", "auto");
        rig.start().unwrap();
        rig.process(&small);
        assert_mentions(&rig.try_process(&large).unwrap_err(), &["OUT_OF_MEMORY"]);
    });
}

fn expect_no_gpu(words: &[&str]) {
    let mut rig = Rig::stopped("cudaadd value=1", "auto");
    rig.start().unwrap();
    for _ in 0..2 {
        assert_eq!(floats_of(&rig.push(floats(&[1.0]))), [2.0]);
    }
    let warnings = rig.warnings();
    assert_eq!((rig.active_backend().as_str(), warnings.len()), ("cpu", 1));
    assert_mentions(&warnings[0], words);
    assert_mentions(&Rig::stopped("cudafftfilter", "cuda").start().unwrap_err(), words);
    assert!(Rig::new("cudaadd", "cpu").warnings().is_empty());
}

#[case]
fn no_visible_device() {
    alone_as("hidden", &[("CUDA_VISIBLE_DEVICES", "")], || {
        expect_no_gpu(&["cuInit", "CUDA_ERROR_NO_DEVICE", "CUDA_VISIBLE_DEVICES"])
    });
}

#[case]
fn no_driver() {
    alone_as("none", &[(VARIABLE, "none")], || {
        require(driver::open("libcuda.so.1").is_null(), "a machine without a driver");
        expect_no_gpu(&["No NVIDIA driver", "libcuda.so.1"]);
    });
}

#[case]
fn a_driver_that_lacks_a_symbol() {
    for symbol in
        ["cuInit", "cuGetErrorName", "cuDevicePrimaryCtxRetain", "cuLaunchKernel", "cuMemFree_v2"]
    {
        alone_as(symbol, &[(VARIABLE, "none")], || {
            let mut library =
                std::fs::read(driver::stand_in_directory().join("libcuda.so.1")).unwrap();
            let name = format!("\0{symbol}\0");
            let at =
                library.windows(name.len()).position(|bytes| bytes == name.as_bytes()).unwrap();
            library[at + 1] = b'x';
            assert!(!driver::open(&TempFile::with(&library).0).is_null());
            expect_no_gpu(&[&format!("lacks {symbol}"), "Update"]);
        });
    }
}

#[case]
fn a_registry_cached_without_a_gpu_serves_with_one() {
    let (registry, plugins) = (TempFile::named("registry.bin"), TempFile::named("plugins"));
    if !process::is_own_process() {
        std::fs::create_dir(&plugins.0).unwrap();
        std::fs::copy(beside_tests("libgstrscuda.so"), plugins.0.join("libgstrscuda.so")).unwrap();
    }
    let (registry, plugins) = (registry.to_string(), plugins.to_string());
    let common = [
        ("GST_REGISTRY", registry.as_str()),
        ("GST_PLUGIN_PATH", &plugins),
        ("GST_PLUGIN_SYSTEM_PATH", ""),
    ];
    let expect = |backend: &str| {
        init_without_plugin();
        let element = gst::ElementFactory::make("cudaadd").build().unwrap();
        element.set_state(gst::State::Paused).unwrap();
        assert_eq!(nick(&element.property_value("active-backend")).unwrap(), backend);
        element.set_state(gst::State::Null).unwrap();
    };
    alone_as("without", &[&common[..], &[("CUDA_VISIBLE_DEVICES", "")]].concat(), || expect("cpu"));
    alone_as("with", &[&common[..], &[("GST_REGISTRY_UPDATE", "no")]].concat(), || expect("cuda"));
}

#[case]
fn the_registry_notices_nvidias_libraries_arrive() {
    let (registry, folder) = (TempFile::named("registry.bin"), TempFile::named("libraries"));
    if !process::is_own_process() {
        std::fs::create_dir(&folder.0).unwrap();
        std::fs::copy(beside_tests("libgstrscuda.so"), folder.0.join("libgstrscuda.so")).unwrap();
    }
    let inherited = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let (registry, plugins, libraries) =
        (registry.to_string(), folder.to_string(), folder.0.join("lib"));
    let path = format!("{}:{inherited}", libraries.display());
    let environment = [
        ("GST_REGISTRY", registry.as_str()),
        ("GST_REGISTRY_UPDATE", "yes"),
        ("GST_REGISTRY_FORK", "no"),
        ("GST_PLUGIN_PATH", &plugins),
        ("GST_PLUGIN_SYSTEM_PATH", ""),
        ("LD_LIBRARY_PATH", &path),
    ];
    let is_scanned = || {
        init_without_plugin();
        gst::Registry::get().find_plugin("rscuda").unwrap().is_loaded()
    };
    alone_as("first", &environment, || assert!(is_scanned()));
    alone_as("cached", &environment, || assert!(!is_scanned()));
    if !process::is_own_process() {
        std::fs::create_dir(&libraries).unwrap();
        std::fs::write(libraries.join("libnvbufsurface.so.1.0.0"), "").unwrap();
    }
    alone_as("installed", &environment, || assert!(is_scanned()));
}

#[case]
fn exit_with_pipelines_playing() {
    for _ in 0..if process::is_own_process() { 1 } else { 5 } {
        alone_as("playing", &[("STAND_IN_MAY_LEAK", "1")], || {
            for backend in ["cuda", "cuda", "cuda", "cpu"] {
                let pipeline = pipeline(&format!(
                    "videotestsrc ! cudafftfilter backend={backend} ! cudaadd backend={backend} ! fakesink"
                ));
                pipeline.set_state(gst::State::Playing).unwrap();
                pipeline.state(gst::ClockTime::NONE).0.unwrap();
                std::mem::forget(pipeline);
            }
            std::process::exit(0);
        });
    }
}

#[case]
fn an_exit_handler_may_stop_a_pipeline() {
    static PIPELINE: std::sync::OnceLock<gst::Pipeline> = std::sync::OnceLock::new();
    extern "C" fn stop() {
        PIPELINE.get().unwrap().set_state(gst::State::Null).unwrap();
    }
    alone(|| {
        let pipeline =
            PIPELINE.get_or_init(|| pipeline("videotestsrc num-buffers=2 ! cudaadd ! fakesink"));
        play(pipeline).unwrap();
        pipeline.set_state(gst::State::Playing).unwrap();
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(stop) };
        std::process::exit(0);
    });
}
