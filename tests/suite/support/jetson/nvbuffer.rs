//! JetPack 4's libnvbuf_utils. The offsets and numbers are from its nvbuf_utils.h.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use super::pool::Batch;
use super::{Function, destroy_image, must_fail, new_image};
use crate::support::surfaces::*;
use crate::support::video_info;

pub const BYTES: usize = 1008;
/// The first of each format is that of its BT.709 form, where it has one, as a decoder would give it.
pub const COLORS: [(&str, &[u32]); 10] = [
    ("NV12", &[30, 5]),
    ("I420", &[28, 0]),
    ("P010_10LE", &[21, 20]),
    ("Y42B", &[2]),
    ("Y444", &[36]),
    ("UYVY", &[9]),
    ("YUY2", &[13]),
    ("RGBA", &[17]),
    ("BGRx", &[18]),
    ("GRAY8", &[37]),
];
const MARK: u32 = 0xbeef_cafe;

pub const FUNCTIONS: [(&CStr, Function); 7] = [
    (c"stand_in_NvBufferGetSize", size),
    (c"stand_in_ExtractFdFromNvBuffer", extract_fd),
    (c"stand_in_NvBufferGetParams", get_params),
    (c"stand_in_NvBufferCreateEx", create),
    (c"stand_in_NvBufferDestroy", destroy),
    (c"stand_in_NvEGLImageFromFd", image_from_fd),
    (c"stand_in_NvDestroyEGLImage", destroy_egl_image),
];

struct NvBuffer {
    surface: Batch,
    color: u32,
    description: Box<[u32; BYTES / 4]>,
}

static BY_FD: Mutex<BTreeMap<u32, NvBuffer>> = Mutex::new(BTreeMap::new());

fn insert(info: &gst_video::VideoInfo, color: u32, is_block_linear: bool) -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1000);
    let (fd, mut description) = (NEXT.fetch_add(1, SeqCst), Box::new([0; BYTES / 4]));
    description[..2].copy_from_slice(&[MARK, fd]);
    let surface = Batch::new(info, 1, 4, is_block_linear);
    BY_FD.lock().unwrap().insert(fd, NvBuffer { surface, color, description });
    fd
}

fn with<R>(fd: usize, work: impl FnOnce(&NvBuffer, At) -> R) -> R {
    let buffers = BY_FD.lock().unwrap();
    let buffer = buffers.get(&(fd as u32)).expect("no such NvBuffer");
    work(buffer, At(buffer.surface.params.as_ptr().expose_provenance()))
}

/// As one of NVIDIA's elements would make it.
pub fn new_buffer(info: &gst_video::VideoInfo, is_block_linear: bool) -> gst::Buffer {
    struct Memory(usize, [u8; BYTES]);
    impl AsMut<[u8]> for Memory {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.1
        }
    }
    impl Drop for Memory {
        fn drop(&mut self) {
            BY_FD.lock().unwrap().remove(&(self.0 as u32));
        }
    }
    let color = COLORS.iter().find(|(name, _)| *name == info.name()).unwrap().1[0];
    let fd = insert(info, color, is_block_linear) as usize;
    let bytes = with(fd, |buffer, _| At(buffer.description.as_ptr().expose_provenance()).get(0));
    gst::Buffer::from_mut_slice(Memory(fd, bytes))
}

/// The stand-in's own parameters of a buffer's surface, and its colour number.
pub fn look_into(buffer: &gst::BufferRef) -> (At, u32) {
    let [mark, fd] = header(buffer).get::<[u32; 2]>(0);
    assert_eq!(mark, MARK);
    with(fd as usize, |buffer, params| (params, buffer.color))
}

extern "C" fn size(_: usize, _: usize, _: usize, _: usize) -> usize {
    BYTES
}

extern "C" fn extract_fd(description: usize, fd: usize, _: usize, _: usize) -> usize {
    let [mark, own] = At(description).get::<[u32; 2]>(0);
    At(fd).set(0, own);
    usize::from(mark != MARK || must_fail())
}

extern "C" fn get_params(fd: usize, to: usize, _: usize, _: usize) -> usize {
    with(fd, |buffer, params| {
        let to = At(to);
        to.set(0, [0_u8; 136]);
        to.set(8, buffer.description.as_ptr());
        to.set(24, [BYTES as u32, buffer.color, params.get(PLANE_COUNT), params.get(0)]);
        for (field, from) in [(52, PLANE_HEIGHTS), (68, PITCHES), (84, OFFSETS)] {
            to.set(field, params.get::<[u32; 4]>(from));
        }
        to.set(116, [params.get::<u32>(LAYOUT); 4]);
    });
    usize::from(must_fail())
}

extern "C" fn create(fd: usize, wanted: usize, _: usize, _: usize) -> usize {
    let [width, height, payload, _, layout, color, tag] = At(wanted).get::<[u32; 7]>(0);
    assert!((payload, tag) == (0, 0xf01) && layout < 2 && (width | height) % 2 == 0);
    if must_fail() {
        return 1;
    }
    let (format, _) = COLORS.iter().find(|(_, numbers)| numbers.contains(&color)).unwrap();
    let info = video_info(format, width as usize, height as usize);
    At(fd).set(0, insert(&info, color, layout == 1));
    0
}

extern "C" fn destroy(fd: usize, _: usize, _: usize, _: usize) -> usize {
    BY_FD.lock().unwrap().remove(&(fd as u32)).expect("no such NvBuffer");
    usize::from(must_fail())
}

extern "C" fn image_from_fd(display: usize, fd: usize, _: usize, _: usize) -> usize {
    assert_eq!(display, 0);
    new_image(with(fd, |_, params| params.get(DESCRIPTOR)))
}

extern "C" fn destroy_egl_image(display: usize, image: usize, _: usize, _: usize) -> usize {
    assert_eq!(display, 0);
    destroy_image(image)
}
