//! Which raw video formats have samples that are whole words, and where in a row those lie.
//!
//! GStreamer describes its formats, but for several 16-bit ones the description is wrong: it puts
//! all of Y210's components at offset 0, and calls v216 big-endian. So for those, a few pixels go
//! through the format's own packing function, to see where they land.

use std::ffi::c_void;

use glib::translate::{IntoGlib, from_glib};
use gst::prelude::*;
use gst_video::{VideoFormat, VideoFormatFlags, VideoFormatInfo, ffi};
use once_cell::sync::Lazy;

use crate::layout::SampleType;

pub struct Packing {
    pub info: VideoFormatInfo,
    pub sample_type: SampleType,
    /// Unused low bits of a stored sample.
    pub shift: u32,
    pub is_big_endian: bool,
    /// For each component, the bytes before its first sample in a row.
    pub offsets: Vec<usize>,
}

/// Of the running GStreamer, which may know formats that the bindings do not.
pub static ALL: Lazy<Vec<Packing>> = Lazy::new(|| {
    let formats = glib::EnumClass::with_type(VideoFormat::static_type()).expect("it is an enum");
    // SAFETY: these are the enum's own values.
    let formats = formats.values().iter().map(|value| unsafe { from_glib(value.value()) });
    formats.map(VideoFormatInfo::from_format).filter_map(Packing::new).collect()
});

impl Packing {
    fn new(info: VideoFormatInfo) -> Option<Self> {
        let unusual =
            VideoFormatFlags::COMPLEX | VideoFormatFlags::TILED | VideoFormatFlags::PALETTE;
        let depth = *info.depth().first()?;
        if info.flags().intersects(unusual)
            || info.pixel_stride().contains(&0)
            || info.depth().iter().any(|other| *other != depth)
        {
            return None;
        }
        let sample_type = match depth {
            8 => SampleType::U8,
            9..=16 => SampleType::U16,
            _ => return None,
        };
        let find = |index| {
            if depth == 8 { Some(find_byte(&info, index)) } else { find_word(&info, index) }
        };
        let places: Vec<_> = (0..info.n_components() as usize).map(find).collect::<Option<_>>()?;
        let (_, shift, is_big_endian) = places[0];
        let offsets = places.iter().map(|place| place.0).collect();
        let are_alike = places.iter().all(|place| (place.1, place.2) == (shift, is_big_endian));
        are_alike.then_some(Self { info, sample_type, shift, is_big_endian, offsets })
    }
}

fn find_byte(info: &VideoFormatInfo, component: usize) -> (usize, u32, bool) {
    // The one wrong description among these has U and V exchanged.
    let offsets = if info.format() == VideoFormat::Vyuy { &[1, 2, 0] } else { info.poffset() };
    (offsets[component] as usize, 0, false)
}

/// The offset of a component's first word, its shift and whether it is big-endian, if it has a word
/// to itself with its bits at one end.
fn find_word(info: &VideoFormatInfo, component: usize) -> Option<(usize, u32, bool)> {
    let (full, half) = (pack(info, component, u16::MAX)?, pack(info, component, 1 << 15)?);
    let index = full.iter().position(|word| *word != 0)?;
    let spare_bits = 16 - info.depth()[0];
    let candidates = [(0, false), (spare_bits, false), (0, true), (spare_bits, true)];
    let (shift, is_big_endian) = candidates.into_iter().find(|&(shift, is_big_endian)| {
        let stored = |level: u16| {
            let word = level >> spare_bits << shift;
            if is_big_endian { word.to_be() } else { word.to_le() }
        };
        (full[index], half[index]) == (stored(u16::MAX), stored(1 << 15))
    })?;
    Some((2 * index, shift, is_big_endian))
}

/// The start of the component's plane, for a line in which only that component is not zero.
fn pack(info: &VideoFormatInfo, component: usize, level: u16) -> Option<[u16; 32]> {
    const PIXELS: usize = 4;
    // Unpacked pixels have alpha first.
    let mut line = [[0_u16; 4]; PIXELS];
    line.iter_mut().for_each(|pixel| pixel[(component + 1) % 4] = level);
    let mut planes = [[0_u16; 32]; 4];
    let mut starts = planes.each_mut().map(|plane| plane.as_mut_ptr().cast::<c_void>());
    let strides = [size_of_val(&planes[0]) as i32; 4];
    // SAFETY: the format exists. Deeper than 8 bits, it packs from four 16-bit words a pixel, and a
    // line of it takes no more than that in any plane.
    unsafe {
        let raw = ffi::gst_video_format_get_info(info.format().into_glib());
        (*raw).pack_func.filter(|_| (*raw).pack_lines == 1)?(
            raw,
            ffi::GST_VIDEO_PACK_FLAG_NONE,
            line.as_mut_ptr().cast(),
            0,
            starts.as_mut_ptr().cast(),
            strides.as_ptr(),
            ffi::GST_VIDEO_CHROMA_SITE_UNKNOWN,
            0,
            PIXELS as i32,
        );
    }
    Some(planes[info.plane()[component] as usize])
}
