//! A strict stand-in for a Jetson's libnvbufsurface, libnvdsbufferpool and EGL functions. Its surfaces are
//! the memory and arrays of whichever driver the tests run on. A call out of order aborts the process.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

use glib::translate::IntoGlibPtr;
use gst::prelude::*;
use gst::subclass::prelude::*;

use super::driver::{self, out, succeed};
use super::surfaces::*;
use super::{TempFile, process};

/// The calls to let through before one fails, or negative.
pub static CALLS_UNTIL_FAILURE: AtomicIsize = AtomicIsize::new(-1);
pub static REGISTRATIONS_MADE: AtomicUsize = AtomicUsize::new(0);
/// 64 as on JetPack 5 and 6, or 72 as on 7.
pub static HEADER_BYTES: AtomicUsize = AtomicUsize::new(64);
/// By a surface's parameters, which also serve as its image and its resource: whether it is mapped, and
/// how often it is registered.
static SURFACES_ALIVE: Mutex<BTreeMap<usize, (bool, usize)>> = Mutex::new(BTreeMap::new());

/// Runs `body` in a process that has these libraries, and checks that it leaves no surface behind.
pub fn alone(environment: &[(&str, &str)], body: impl FnOnce()) {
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
        for name in ["libcuda.so.1", "libnvbufsurface.so.1.0.0", "libnvdsbufferpool.so.1.0.0"] {
            std::os::unix::fs::symlink(stand_ins.join("jetson.so"), folder.0.join(name)).unwrap();
        }
        path = format!("{folder}:{path}");
    }
    let environment =
        [environment, &[(driver::VARIABLE, "none"), ("LD_LIBRARY_PATH", &path)]].concat();
    process::alone_as("Jetson", &environment, || {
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
        surfaces.values().filter(|state| state.0).count(),
        surfaces.values().map(|state| state.1).sum(),
    )
}

fn supply_functions() {
    type Function = extern "C" fn(usize, usize, usize, usize) -> usize;
    let functions: [(&std::ffi::CStr, Function); 6] = [
        (c"stand_in_NvBufSurfaceMapEglImage", map_image),
        (c"stand_in_NvBufSurfaceUnMapEglImage", unmap_image),
        (c"stand_in_cuGraphicsEGLRegisterImage", register),
        (c"stand_in_cuGraphicsResourceGetMappedEglFrame", get_frame),
        (c"stand_in_cuGraphicsUnregisterResource", unregister),
        (c"stand_in_gst_nvds_buffer_pool_new", new_pool),
    ];
    for (name, function) in functions {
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

fn with_state<R>(params: usize, work: impl FnOnce(&mut (bool, usize)) -> R) -> R {
    work(SURFACES_ALIVE.lock().unwrap().get_mut(&params).expect("no such surface"))
}

fn params_bytes() -> usize {
    if HEADER_BYTES.load(SeqCst) == 64 { 384 } else { 416 }
}

fn surface(header: usize, index: usize) -> At {
    assert_eq!(At(header).get::<u32>(MEMORY_TYPE), 4, "only a Jetson's memory has an EGL image");
    At(At(header).get::<usize>(SURFACES) + (index as u32) as usize * params_bytes())
}

pub extern "C" fn map_image(header: usize, index: usize, _: usize, _: usize) -> usize {
    if must_fail() {
        return usize::MAX;
    }
    let params = surface(header, index);
    assert!(!with_state(params.0, |state| std::mem::replace(&mut state.0, true)), "mapped twice");
    params.set(EGL_IMAGE, params.0);
    0
}

pub extern "C" fn unmap_image(header: usize, index: usize, _: usize, _: usize) -> usize {
    let params = surface(header, index);
    assert_eq!(
        with_state(params.0, std::mem::take),
        (true, 0),
        "unmapped while registered, or twice"
    );
    params.set(EGL_IMAGE, 0_usize);
    usize::from(must_fail())
}

/// As an element does that maps and unmaps every buffer, whatever is registered.
pub fn unmap_behind_the_plugins_back(buffer: &gst::BufferRef) {
    let params = super::surfaces::params(buffer, 0);
    with_state(params.0, |state| state.0 = false);
    params.set(EGL_IMAGE, 0_usize);
}

extern "C" fn register(resource: usize, image: usize, flags: usize, _: usize) -> usize {
    assert!(
        flags as u32 == 0 && driver::current_context() != 0 && with_state(image, |state| state.0)
    );
    if must_fail() {
        return 1;
    }
    with_state(image, |state| state.1 += 1);
    REGISTRATIONS_MADE.fetch_add(1, SeqCst);
    At(resource).set(0, image);
    0
}

extern "C" fn get_frame(frame: usize, resource: usize, _: usize, _: usize) -> usize {
    assert!(driver::current_context() != 0 && with_state(resource, |state| state.1 > 0));
    let (frame, params) = (At(frame), At(resource));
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
    with_state(resource, |state| state.1 = state.1.checked_sub(1).expect("not registered"));
    usize::from(must_fail())
}

extern "C" fn new_pool(_: usize, _: usize, _: usize, _: usize) -> usize {
    let pool: *mut gst::ffi::GstBufferPool =
        glib::Object::new::<FakePool>().upcast::<gst::BufferPool>().into_glib_ptr();
    // SAFETY: the pool is alive. NVIDIA's comes floating too.
    unsafe { glib::gobject_ffi::g_object_force_floating(pool.cast()) };
    pool.expose_provenance()
}

/// A batch, as the memory of a buffer.
struct Batch {
    header: Box<[u64; 9]>,
    params: Vec<u64>,
    /// For each surface, its planes' addresses or arrays.
    planes: Vec<[usize; 3]>,
    is_block_linear: bool,
}

impl Batch {
    fn new(config: &gst::BufferPoolConfigRef) -> Self {
        let info = gst_video::VideoInfo::from_caps(&config.params().unwrap().0.unwrap()).unwrap();
        let [size, memory_type] =
            ["batch-size", "memtype"].map(|name| config.get::<u32>(name).unwrap());
        let is_block_linear = config.get("block-linear").unwrap_or(false);
        let mut batch = Self {
            header: Box::default(),
            params: vec![0; size as usize * params_bytes() / 8],
            planes: vec![[0; 3]; size as usize],
            is_block_linear,
        };
        let header = At(batch.header.as_mut_ptr().expose_provenance());
        header.set(BATCH_SIZE, size);
        header.set(MEMORY_TYPE, memory_type);
        header.set(SURFACES, batch.params.as_mut_ptr());
        let numbers = [33, 2, 38, 18, 10, 19, 24, 27, 28, 1, 92_u32];
        for index in 0..size as usize {
            let params = At(header.get::<usize>(SURFACES) + index * params_bytes());
            params.set(0, [info.width(), info.height()]);
            params.set(
                COLOR_FORMAT,
                numbers[FORMATS.iter().position(|name| *name == info.name()).unwrap()],
            );
            params.set(LAYOUT, u32::from(is_block_linear));
            params.set(PLANE_COUNT, info.n_planes());
            in_primary_context(|| batch.allocate(index, params, &info, memory_type));
            SURFACES_ALIVE.lock().unwrap().insert(params.0, (false, 0));
        }
        batch
    }

    fn allocate(
        &mut self,
        index: usize,
        params: At,
        info: &gst_video::VideoInfo,
        memory_type: u32,
    ) {
        let (planes, mut bytes) = (&mut self.planes[index], 0);
        for (plane, [samples, sample_bytes, rows]) in plane_sizes(info).into_iter().enumerate() {
            // Each plane has a pitch of its own.
            let pitch = (samples * sample_bytes).next_multiple_of(64) + 64 * plane;
            [(PLANE_HEIGHTS, rows), (PITCHES, pitch), (OFFSETS, bytes)]
                .into_iter()
                .for_each(|(field, value)| params.set(field + 4 * plane, value as u32));
            planes[plane] = bytes;
            bytes += pitch * rows;
            if self.is_block_linear {
                let channels = if plane == 1 && info.n_planes() == 2 { 2 } else { 1 };
                let mut description = [samples / channels, rows, sample_bytes | channels << 32];
                succeed("cuArrayCreate_v2", &[out(&mut planes[plane]), out(&mut description)]);
            }
        }
        if !self.is_block_linear {
            let mut start = 0_usize;
            succeed("cuMemAlloc_v2", &[out(&mut start), bytes]);
            planes.iter_mut().for_each(|plane| *plane += start);
            params.set(DATA, if memory_type == 4 { 0xdead } else { start });
        }
        params.set(DESCRIPTOR, planes.as_ptr());
        params.set(DATA - 8, bytes as u32);
    }
}

impl AsMut<[u8]> for Batch {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: the header has 72 bytes.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.header.as_mut_ptr().cast(),
                HEADER_BYTES.load(SeqCst),
            )
        }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let each = self.params.len() / self.planes.len();
        for (params, planes) in self.params.chunks(each).zip(&self.planes) {
            let state = SURFACES_ALIVE.lock().unwrap().remove(&params.as_ptr().addr());
            assert_eq!(state, Some((false, 0)), "a surface was freed while mapped");
            in_primary_context(|| match self.is_block_linear {
                true => planes
                    .iter()
                    .filter(|array| **array != 0)
                    .for_each(|array| succeed("cuArrayDestroy", &[*array])),
                false => succeed("cuMemFree_v2", &[planes[0]]),
            });
        }
    }
}

glib::wrapper! {
    pub struct FakePool(ObjectSubclass<FakePoolImp>) @extends gst::BufferPool, gst::Object;
}

#[derive(Default)]
pub struct FakePoolImp;

#[glib::object_subclass]
impl ObjectSubclass for FakePoolImp {
    const NAME: &'static str = "StandInNvDsBufferPool";
    type Type = FakePool;
    type ParentType = gst::BufferPool;
}

impl ObjectImpl for FakePoolImp {}
impl GstObjectImpl for FakePoolImp {}

impl BufferPoolImpl for FakePoolImp {
    fn set_config(&self, config: &mut gst::BufferPoolConfigRef) -> bool {
        // A pool discards buffers that are not of its size.
        let (caps, _, least, most) = config.params().unwrap();
        config.set_params(caps.as_ref(), HEADER_BYTES.load(SeqCst) as u32, least, most);
        self.parent_set_config(config)
    }

    fn alloc_buffer(
        &self,
        _: Option<&gst::BufferPoolAcquireParams>,
    ) -> Result<gst::Buffer, gst::FlowError> {
        if must_fail() {
            return Err(gst::FlowError::Error);
        }
        Ok(gst::Buffer::from_mut_slice(Batch::new(&self.obj().config())))
    }
}

/// Attaches DeepStream's batch metadata, with each surface's pad and frame number.
pub fn add_batch_meta(buffer: &mut gst::Buffer, cameras: &[(u32, i32)]) {
    use gst::ffi::{GstBuffer, GstMeta};
    extern "C" fn copy(
        to: *mut GstBuffer,
        meta: *mut GstMeta,
        _: *mut GstBuffer,
        _: u32,
        _: *mut std::ffi::c_void,
    ) -> i32 {
        attach(to, At(meta.expose_provenance()).get(16));
        1
    }
    extern "C" fn init(_: *mut GstMeta, _: *mut std::ffi::c_void, _: *mut GstBuffer) -> i32 {
        1
    }
    fn attach(buffer: *mut GstBuffer, batch: usize) {
        static INFO: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        // SAFETY: this registers a meta of NvDsMeta's name and size, and adds one to a writable buffer.
        let meta = At(unsafe {
            let info = *INFO.get_or_init(|| {
                let api = gst::ffi::gst_meta_api_type_register(
                    c"NvDsMetaAPI".as_ptr(),
                    [c"nvdsmeta".as_ptr(), std::ptr::null()].as_mut_ptr(),
                );
                gst::ffi::gst_meta_register(
                    api,
                    c"NvDsMeta".as_ptr(),
                    72,
                    Some(init),
                    None,
                    Some(copy),
                )
                .expose_provenance()
            });
            gst::ffi::gst_buffer_add_meta(
                buffer,
                std::ptr::with_exposed_provenance(info),
                std::ptr::null_mut(),
            )
            .expose_provenance()
        });
        meta.set(16, batch);
        meta.set(32, 4097);
    }
    let leaked = || At(Box::into_raw(Box::new([0_u64; 16])).expose_provenance());
    let batch = leaked();
    for (index, (pad, number)) in cameras.iter().enumerate() {
        let (frame, link) = (leaked(), leaked());
        frame.set(40, [*pad, index as u32, *number as u32]);
        link.set(0, [frame.0, batch.get(96)]);
        batch.set(96, link.0);
    }
    attach(buffer.make_mut().as_mut_ptr(), batch.0);
}
