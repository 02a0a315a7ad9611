//! `video/x-raw(memory:CUDAMemory)`, through GStreamer's own CUDA library.

use glib::translate::{UnsafeFrom, from_glib_full};

use crate::support::driver::{self, count};
use crate::support::process::{alone_as, alone_on_stand_in};
use crate::support::rig::process;
use crate::support::*;

const FEATURE: &str = "memory:CUDAMemory";
const CONTEXT: &str = "gst.cuda.context";

fn offers_cuda_memory(rig: &Rig) -> bool {
    rig.source
        .peer_query_caps(None)
        .iter_with_features()
        .any(|(_, features)| features.contains(FEATURE))
}

pub const CUDA_LIBRARY: &str = "GStreamer's CUDA library, 1.22 or later";

pub fn has_cuda_memory() -> bool {
    offers_cuda_memory(&Rig::new("cudaadd", "cuda"))
}

pub fn require_cuda_memory() {
    require(has_cuda_memory(), CUDA_LIBRARY);
}

fn cuda_caps(frame: &Frame) -> gst::Caps {
    let mut caps = frame.info.to_caps().unwrap();
    caps.make_mut().set_features(0, Some(gst::CapsFeatures::new([FEATURE])));
    caps
}

/// The frame in a buffer of the element's pool. GStreamer uploads it when it is first needed.
pub fn on_device(rig: &mut Rig, frame: &Frame) -> gst::Buffer {
    rig.set_caps(&cuda_caps(frame));
    let pool = rig.offered_pool().unwrap();
    let buffer = frame.in_buffer_of(&pool);
    pool.set_active(false).unwrap();
    buffer
}

fn is_on_device(buffer: &gst::BufferRef) -> bool {
    buffer.peek_memory(0).is_type("gst.cuda.memory")
}

fn gst_cuda<F>(name: &std::ffi::CStr) -> F {
    // SAFETY: the plugin has loaded the library, and callers give each function's own type.
    unsafe {
        std::mem::transmute_copy(&libc::dlsym(driver::open("libgstcuda-1.0.so.0"), name.as_ptr()))
    }
}

/// A context of its own, such as nvcodec makes.
fn foreign_context(device: u32) -> gst::Context {
    let new: extern "C" fn(u32) -> *mut gst::ffi::GstObject = gst_cuda(c"gst_cuda_context_new");
    let mut context = gst::Context::new(CONTEXT, true);
    // SAFETY: the function returns a full reference, and a GstObject may go to any thread.
    let value = unsafe {
        let object: gst::Object = from_glib_full(new(device));
        glib::SendValue::unsafe_from(
            object.to_value().transform_with_type(object.type_()).unwrap().into_raw(),
        )
    };
    context.make_mut().structure_mut().set_value(CONTEXT, value);
    context
}

fn handle_of(context: &gst::ContextRef) -> usize {
    let get: extern "C" fn(*mut gst::ffi::GstObject) -> usize =
        gst_cuda(c"gst_cuda_context_get_handle");
    get(context.structure().get::<gst::Object>(CONTEXT).unwrap().as_ptr())
}

#[case]
fn the_cpu_offers_no_cuda_memory() {
    assert!(!offers_cuda_memory(&Rig::new("cudaadd", "cpu")));
    assert!(!offers_cuda_memory(&Rig::stopped("cudafftfilter", "cpu")));
    alone_as("hidden", &[("CUDA_VISIBLE_DEVICES", "")], || {
        assert!(!offers_cuda_memory(&Rig::stopped("cudaadd", "auto")))
    });
}

#[case]
fn results_equal_those_in_system_memory() {
    require_cuda_memory();
    // GStreamer 1.22 loses the V plane when it maps I420 of an odd height to the host.
    let offered = Rig::new("cudaadd", "cuda").source.peer_query_caps(None);
    let mut cases: Vec<_> =
        all_formats().iter().map(|format| video_info(format, 131, 74)).collect();
    cases.retain(|info| offered.can_intersect(&cuda_caps(&Frame::new(info, |_, _, _| 0.0))));
    assert!(cases.len() >= 26);
    cases.extend([video_info("NV12", 131, 75), video_info("NV12", 1366, 768)]);
    for info in cases {
        let frame = Frame::noise(&info, 1);
        let operand = TempFile::with(&bytes_of(&Frame::noise(&info, 2).to_buffer()));
        for element in [
            "cudafftfilter".into(),
            "cudafftfilter mode=highpass cutoff=0.02".into(),
            format!("cudaadd value=3 weight=-0.5 operand-location={operand}"),
        ] {
            let mut rig = Rig::new(&element, "cuda");
            let input = on_device(&mut rig, &frame);
            let output = rig.push(input);
            assert!(is_on_device(&output));
            Frame::from_buffer(&info, &output)
                .assert_same(&process(&element, "cuda", &frame), &element);
        }
    }
}

#[case]
fn no_pixel_crosses_the_bus_between_two_elements() {
    require_cuda_memory();
    alone_on_stand_in(|| {
        let frame = Frame::noise(&video_info("NV12", 128, 64), 3);
        let (mut filter, mut add) =
            (Rig::new("cudafftfilter", "cuda"), Rig::new("cudaadd value=1", "cuda"));
        let input = on_device(&mut filter, &frame);
        add.set_caps(&cuda_caps(&frame));
        filter.push(input.clone());
        let crossed = || ["bytes uploaded", "bytes downloaded"].map(count);
        let before = crossed();
        let output = add.push(filter.push(input));
        assert_eq!(crossed(), before);
        drop(bytes_of(&output));
        assert!(crossed()[1] >= before[1] + 128 * 96, "a real download is counted");
    });
}

#[case]
fn our_primary_context_is_offered_when_we_are_first() {
    require_cuda_memory();
    let mut rig = Rig::stopped("cudaadd", "auto");
    rig.start().unwrap();
    let mut query = gst::query::Context::new(CONTEXT);
    assert!(rig.source.peer_query(&mut query));
    let mut primary = 0_usize;
    driver::succeed("cuDevicePrimaryCtxRetain", &[driver::out(&mut primary), 0]);
    assert_eq!(handle_of(query.context().unwrap()), primary);
    assert_eq!(rig.take(gst::MessageType::HaveContext).len(), 1);
}

#[case]
fn one_foreign_context_serves_ten_pipelines_in_turn() {
    require_cuda_memory();
    let (context, frame) = (foreign_context(0), Frame::noise(&video_info("NV12", 100, 60), 4));
    let expected = process("cudafftfilter", "cuda", &frame);
    for _ in 0..10 {
        let mut rig = Rig::stopped("cudafftfilter", "cuda");
        rig.element.set_context(&context);
        rig.start().unwrap();
        let input = on_device(&mut rig, &frame);
        Frame::from_buffer(&frame.info, &rig.push(input))
            .assert_same(&expected, "in a foreign context");
        assert!(rig.take(gst::MessageType::HaveContext).is_empty());
        assert_eq!(driver::current_context(), 0);
    }
}

#[case]
fn buffers_may_come_from_any_context_or_from_none() {
    require_cuda_memory();
    let frame = Frame::noise(&video_info("I420", 100, 60), 5);
    let element = "cudafftfilter mode=convolve psf=motion psf-size=9";
    let expected = process(element, "cuda", &frame);
    let mut other = Rig::new("cudaadd", "cuda");
    other.element.set_context(&foreign_context(0));
    let mut rig = Rig::new(element, "cuda");
    let inputs = [on_device(&mut rig, &frame), on_device(&mut other, &frame), frame.to_buffer()];
    drop(other);
    for index in [0, 1, 2, 1, 0, 1] {
        let output = rig.push(inputs[index].clone());
        assert!(is_on_device(&output));
        Frame::from_buffer(&frame.info, &output).assert_same(&expected, &format!("input {index}"));
    }
}

#[case]
fn the_device_follows_the_pipelines_context() {
    require_cuda_memory();
    alone_as("two", &[(driver::VARIABLE, "stand-in"), ("STAND_IN_DEVICES", "2")], || {
        assert!(offers_cuda_memory(&Rig::new("cudaadd", "cuda")));
        let mut rig = Rig::stopped("cudaadd", "cuda");
        rig.element.set_context(&foreign_context(1));
        rig.start().unwrap();
        rig.push(floats(&[1.0]));
        assert_eq!(["launches on device 0", "launches on device 1"].map(count), [0, 1]);
    });
}

#[case]
fn an_exclusive_device_is_used_in_the_pipelines_context() {
    alone_as("exclusive", &[(driver::VARIABLE, "stand-in"), ("STAND_IN_EXCLUSIVE", "1")], || {
        let mut rig = Rig::stopped("cudaadd value=1", "cuda");
        require(offers_cuda_memory(&rig), CUDA_LIBRARY);
        rig.element.set_context(&foreign_context(0));
        rig.start().unwrap();
        assert_eq!(floats_of(&rig.push(floats(&[1.0]))), [2.0]);
        assert_eq!(count("retains of device 0"), 0);
    });
}

/// As nvh264dec on device 0 would be.
#[case]
fn upstream_on_another_device_is_offered_no_pool_and_its_frames_are_copied_in() {
    require_cuda_memory();
    alone_as("two", &[(driver::VARIABLE, "stand-in"), ("STAND_IN_DEVICES", "2")], || {
        let frame = Frame::noise(&video_info("NV12", 100, 60), 5);
        let (mut decoder, context) = (Rig::new("cudaadd", "cuda"), foreign_context(0));
        decoder.element.set_context(&context);
        let input = on_device(&mut decoder, &frame);

        let mut rig = Rig::stopped("cudaadd cuda-device-id=1 value=3", "cuda");
        rig.source.add_probe(gst::PadProbeType::QUERY_UPSTREAM, move |_, info| {
            let gst::QueryViewMut::Context(query) = info.query_mut().unwrap().view_mut() else {
                return gst::PadProbeReturn::Ok;
            };
            query.set_context(&context);
            gst::PadProbeReturn::Handled
        });
        rig.start().unwrap();
        rig.set_caps(&cuda_caps(&frame));
        assert!(rig.offered_pool().is_none());
        Frame::from_buffer(&frame.info, &rig.push(input))
            .assert_same(&reference::add(&frame, 3.0, &[], None), "copied in");
        assert_eq!(["launches on device 0", "launches on device 1"].map(count), [0, 2]);
    });
}

/// GStreamer 1.22 makes that copy on the default stream, and does not wait for it.
#[case]
fn work_follows_the_default_stream_on_which_an_input_may_be_being_copied() {
    require_cuda_memory();
    alone_on_stand_in(|| {
        let (mut rig, frame) =
            (Rig::new("cudaadd", "cuda"), Frame::noise(&video_info("NV12", 100, 60), 5));
        let order = || ["blocking streams made", "waits for the default stream"].map(count);
        rig.process(&frame);
        assert_eq!(order(), [0, 0], "system memory needs neither");
        let input = on_device(&mut rig, &frame);
        rig.push(input);
        assert!(order()[0] >= 1 && order()[1] == i64::from(gst::version().1 >= 24));
    });
}

fn frames_of(description: &str) -> Vec<Frame> {
    collect(description).iter().map(Frame::from_sample).collect()
}

const OURS: &str = "cudafftfilter backend=cuda ! cudaadd backend=cuda value=5";

#[case]
fn between_cudaupload_and_cudadownload() {
    driver::require_gpu();
    require(has_elements(&["cudaupload"]), "nvcodec");
    for size in ["width=1366,height=768", "width=3840,height=2160"] {
        let source = format!(
            "videotestsrc pattern=zone-plate kx2=20 ky2=20 kt=9 num-buffers=12 ! video/x-raw,format=NV12,{size}"
        );
        let on_device = frames_of(&format!(
            "{source} ! cudaupload ! video/x-raw({FEATURE}) ! queue ! {OURS} ! queue ! cudadownload ! video/x-raw"
        ));
        assert!(on_device.len() == 12 && on_device == frames_of(&format!("{source} ! {OURS}")));
    }
}

#[case]
fn after_nvh264dec() {
    driver::require_gpu();
    require(has_elements(&["nvh264dec", "h264parse"]), "nvcodec and h264parse");
    let source = format!(
        "filesrc location={} ! h264parse ! nvh264dec",
        project_file("tests/pictures/pan.h264").display()
    );
    let on_device = frames_of(&format!(
        "{source} ! {OURS} ! video/x-raw({FEATURE}) ! cudadownload ! video/x-raw"
    ));
    assert!(
        on_device.len() == 10
            && on_device == frames_of(&format!("{source} ! video/x-raw ! {OURS}"))
    );
}

/// cudascale reads on a stream of its own and lets go of its input before that is done.
#[case]
fn before_an_element_that_does_not_wait() {
    driver::require_large_machine();
    require(
        has_elements(&["cudaconvertscale"]) && gst::version().1 >= 24,
        "GStreamer 1.24's nvcodec",
    );
    let source =
        "videotestsrc pattern=ball num-buffers=60 ! video/x-raw,format=NV12,width=3840,height=2160";
    let scaled = "cudascale ! queue ! cudadownload ! video/x-raw,width=480,height=270";
    let on_device = frames_of(&format!("{source} ! cudaupload ! queue ! {OURS} ! {scaled}"));
    assert!(
        on_device.len() == 60
            && on_device
                == frames_of(&format!("{source} ! {OURS} ! video/x-raw ! cudaupload ! {scaled}"))
    );
}
