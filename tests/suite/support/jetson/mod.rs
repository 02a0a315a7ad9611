//! A strict stand-in for a Jetson's libraries and EGL functions. Its surfaces are the memory and arrays of
//! whichever driver the tests run on. A call out of order aborts the process.

pub mod converter;
mod meta;
pub mod nvbuffer;
mod pool;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

pub use self::meta::add_batch_meta;
use super::surfaces::*;
use super::{TempFile, driver, process};

/// The calls to let through before one fails, or negative.
pub static CALLS_UNTIL_FAILURE: AtomicIsize = AtomicIsize::new(-1);
pub static REGISTRATIONS_MADE: AtomicUsize = AtomicUsize::new(0);
/// 64 as on JetPack 5 and 6, or 72 as on 7.
pub static HEADER_BYTES: AtomicUsize = AtomicUsize::new(64);
/// By their descriptors, which also serve as their resources.
static SURFACES_ALIVE: Mutex<BTreeMap<usize, Surface>> = Mutex::new(BTreeMap::new());
/// Each EGL image, with its surface's descriptor.
static IMAGES: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// Set to `orin` or `thor`, it makes a real GPU claim to share the CPU's memory as that board does.
pub const CLAIM: &str = "RSCUDA_TEST_CLAIM";

struct Surface {
    params: At,
    images: usize,
    registrations: usize,
}

/// Runs `body` in a process that has these libraries, and checks that it leaves no surface behind.
pub fn alone(environment: &[(&str, &str)], body: impl FnOnce()) {
    alone_as("Jetson", environment, body);
}

pub fn alone_as(case: &str, environment: &[(&str, &str)], body: impl FnOnce()) {
    let folder = TempFile::named("jetson");
    let mut path = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    if !process::is_own_process() {
        let stand_ins = driver::stand_in_directory();
        let is_stand_in =
            !driver::is_gpu() || environment.iter().any(|(name, _)| name.starts_with("STAND_IN"));
        let behind =
            if is_stand_in { stand_ins.join("libcuda.so.1") } else { driver::path_of_nvidias() };
        std::fs::create_dir(&folder.0).unwrap();
        std::os::unix::fs::symlink(behind, folder.0.join("libcuda-behind.so")).unwrap();
        for name in [
            "libcuda.so.1",
            "libnvbufsurface.so.1.0.0",
            "libnvdsbufferpool.so.1.0.0",
            "libnvbuf_utils.so.1.0.0",
        ] {
            std::os::unix::fs::symlink(stand_ins.join("jetson.so"), folder.0.join(name)).unwrap();
        }
        path = format!("{folder}:{path}");
    }
    let environment =
        [environment, &[(driver::VARIABLE, "none"), ("LD_LIBRARY_PATH", &path)]].concat();
    process::alone_as(case, &environment, || {
        supply_functions();
        super::init();
        body();
        assert!(SURFACES_ALIVE.lock().unwrap().is_empty(), "a surface has leaked");
    });
}

/// How many images are mapped, and how many registrations there are.
pub fn in_use() -> (usize, usize) {
    let surfaces = SURFACES_ALIVE.lock().unwrap();
    (
        surfaces.values().map(|surface| surface.images).sum(),
        surfaces.values().map(|surface| surface.registrations).sum(),
    )
}

type Function = extern "C" fn(usize, usize, usize, usize) -> usize;

fn supply_functions() {
    let functions: [(&std::ffi::CStr, Function); 7] = [
        (c"stand_in_cuDeviceGetAttribute", attribute),
        (c"stand_in_NvBufSurfaceMapEglImage", map_image),
        (c"stand_in_NvBufSurfaceUnMapEglImage", unmap_image),
        (c"stand_in_cuGraphicsEGLRegisterImage", register),
        (c"stand_in_cuGraphicsResourceGetMappedEglFrame", get_frame),
        (c"stand_in_cuGraphicsUnregisterResource", unregister),
        (c"stand_in_gst_nvds_buffer_pool_new", pool::new_pool),
    ];
    for (name, function) in functions.into_iter().chain(nvbuffer::FUNCTIONS) {
        // SAFETY: the library has a variable of that name and type.
        unsafe {
            libc::dlsym(driver::open("libcuda.so.1"), name.as_ptr())
                .cast::<Function>()
                .write(function)
        };
    }
}

fn must_fail() -> bool {
    CALLS_UNTIL_FAILURE.fetch_sub(1, SeqCst) == 0
}

extern "C" fn attribute(value: usize, attribute: usize, device: usize, _: usize) -> usize {
    const INTEGRATED: u32 = 18;
    const HOST_PAGE_TABLES: u32 = 100;
    match (attribute as u32, std::env::var(CLAIM)) {
        (INTEGRATED, Ok(_)) => At(value).set(0, 1),
        (HOST_PAGE_TABLES, Ok(board)) => At(value).set(0, i32::from(board == "thor")),
        _ => {
            let behind = driver::open("libcuda-behind.so");
            return driver::call_in(behind, "cuDeviceGetAttribute", &[value, attribute, device])
                .unwrap() as usize;
        }
    }
    0
}

fn with_surface<R>(descriptor: usize, work: impl FnOnce(&mut Surface) -> R) -> R {
    work(SURFACES_ALIVE.lock().unwrap().get_mut(&descriptor).expect("no such surface"))
}

/// Null if it is to fail.
fn new_image(descriptor: usize) -> usize {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    if must_fail() {
        return 0;
    }
    let image = MADE.fetch_add(1, SeqCst) + 1;
    with_surface(descriptor, |surface| surface.images += 1);
    IMAGES.lock().unwrap().insert(image, descriptor);
    image
}

fn destroy_image(image: usize) -> usize {
    let descriptor = IMAGES.lock().unwrap().remove(&image).expect("no such image");
    with_surface(descriptor, |surface| surface.images -= 1);
    usize::from(must_fail())
}

fn params_bytes() -> usize {
    if HEADER_BYTES.load(SeqCst) == 64 { 384 } else { 416 }
}

fn surface(header: usize, index: usize) -> At {
    assert!(is_jetsons(At(header).get(MEMORY_TYPE)), "only a Jetson's memory has an EGL image");
    assert!((index as u32) < At(header).get::<u32>(BATCH_SIZE));
    At(At(header).get::<usize>(SURFACES) + (index as u32) as usize * params_bytes())
}

extern "C" fn map_image(header: usize, index: usize, _: usize, _: usize) -> usize {
    let params = surface(header, index);
    assert_eq!(params.get::<usize>(EGL_IMAGE), 0, "mapped twice");
    params.set(EGL_IMAGE, new_image(params.get(DESCRIPTOR)));
    usize::from(params.get::<usize>(EGL_IMAGE) == 0)
}

extern "C" fn unmap_image(header: usize, index: usize, _: usize, _: usize) -> usize {
    let params = surface(header, index);
    let image = params.get(EGL_IMAGE);
    params.set(EGL_IMAGE, 0_usize);
    destroy_image(image)
}

/// As nv3dsink does with every frame, whoever else has it: maps the image, draws and unmaps.
pub fn show(buffer: &gst::BufferRef) {
    assert_eq!(map_image(header(buffer).0, 0, 0, 0), 0);
    std::thread::yield_now();
    assert_eq!(unmap_image(header(buffer).0, 0, 0, 0), 0);
}

extern "C" fn register(resource: usize, image: usize, flags: usize, _: usize) -> usize {
    assert!(flags as u32 == 0 && driver::current_context() != 0);
    let descriptor = *IMAGES.lock().unwrap().get(&image).expect("no such image");
    if must_fail() {
        return 1;
    }
    with_surface(descriptor, |surface| surface.registrations += 1);
    REGISTRATIONS_MADE.fetch_add(1, SeqCst);
    At(resource).set(0, descriptor);
    0
}

extern "C" fn get_frame(frame: usize, resource: usize, _: usize, _: usize) -> usize {
    assert!(
        driver::current_context() != 0
            && with_surface(resource, |surface| surface.registrations > 0)
    );
    let (frame, params) = (At(frame), with_surface(resource, |surface| surface.params));
    let is_pitch_linear = 1 - params.get::<u32>(LAYOUT);
    frame.set(0, At(params.get(DESCRIPTOR)).get::<[usize; 3]>(0));
    frame.set(
        24,
        [
            params.get(0),
            params.get(4),
            1,
            is_pitch_linear * params.get::<u32>(PITCHES),
            params.get(PLANE_COUNT),
            1,
            is_pitch_linear,
        ],
    );
    usize::from(must_fail())
}

extern "C" fn unregister(resource: usize, _: usize, _: usize, _: usize) -> usize {
    assert!(driver::current_context() != 0);
    with_surface(resource, |surface| {
        surface.registrations = surface.registrations.checked_sub(1).expect("not registered")
    });
    usize::from(must_fail())
}
