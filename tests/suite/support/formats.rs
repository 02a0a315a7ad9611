//! The raw video formats' layouts, written out from their definitions and not taken from GStreamer.

use gst::prelude::*;

/// The usual ones, and one of each other family. Sweeps that cost little go through [`all_formats`].
pub const FORMATS: [&str; 26] = [
    "GRAY8",
    "GRAY16_LE",
    "NV12",
    "NV21",
    "I420",
    "YV12",
    "Y42B",
    "Y444",
    "YUY2",
    "UYVY",
    "P010_10LE",
    "I420_10LE",
    "RGB",
    "BGR",
    "RGBA",
    "BGRA",
    "ARGB",
    "ABGR",
    "RGBx",
    "BGRx",
    "GRAY16_BE",
    "I422_10LE",
    "NV24",
    "GBRA",
    "AYUV64",
    "Y41B",
];

pub struct Description {
    /// For R, G, B or Y, U, V, and then alpha: plane, samples before the first, and from one to the next.
    pub places: Vec<[usize; 3]>,
    pub chroma_step: Option<[usize; 2]>,
    pub bits: u32,
    pub shift: u32,
    pub is_big_endian: bool,
}

/// `None` for a format whose samples are not whole words.
pub fn describe(name: &str) -> Option<Description> {
    let planar = |planes: &[usize]| planes.iter().map(|plane| [*plane, 0, 1]).collect();
    let semi_planar = |u: usize| vec![[0, 0, 1], [1, u, 2], [1, 1 - u, 2]];
    // Each letter is a sample. Luma that comes twice is that of two pixels.
    let packed = |order: &str, letters: &str| {
        let place = |letter: char| {
            Some([0, order.find(letter)?, order.len() / order.matches(letter).count()])
        };
        letters.chars().filter_map(place).collect()
    };
    let name = if name == "GRAY10_LE16" { "GRAY16_10LE" } else { name };
    let (family, suffix) = name.split_once('_').unwrap_or((name, ""));
    let stated_bits = suffix
        .strip_suffix("LE")
        .or(suffix.strip_suffix("BE"))
        .or(suffix.is_empty().then_some(""))?;
    let (places, chroma_step) = match family {
        "GRAY8" | "GRAY16" => (planar(&[0]), None),
        "I420" => (planar(&[0, 1, 2]), Some([2, 2])),
        "YV12" => (planar(&[0, 2, 1]), Some([2, 2])),
        "Y42B" | "I422" => (planar(&[0, 1, 2]), Some([2, 1])),
        "Y444" => (planar(&[0, 1, 2]), Some([1, 1])),
        "Y41B" => (planar(&[0, 1, 2]), Some([4, 1])),
        "YUV9" => (planar(&[0, 1, 2]), Some([4, 4])),
        "YVU9" => (planar(&[0, 2, 1]), Some([4, 4])),
        "A420" => (planar(&[0, 1, 2, 3]), Some([2, 2])),
        "A422" => (planar(&[0, 1, 2, 3]), Some([2, 1])),
        "A444" => (planar(&[0, 1, 2, 3]), Some([1, 1])),
        "NV12" | "P010" | "P012" | "P016" => (semi_planar(0), Some([2, 2])),
        "NV21" => (semi_planar(1), Some([2, 2])),
        "NV16" => (semi_planar(0), Some([2, 1])),
        "NV61" => (semi_planar(1), Some([2, 1])),
        "NV24" => (semi_planar(0), Some([1, 1])),
        "AV12" => ([semi_planar(0), planar(&[2])].concat(), Some([2, 2])),
        "YUY2" | "Y210" | "Y212" | "Y216" => (packed("YUYV", "YUV"), Some([2, 1])),
        "v216" => (packed("UYVY", "YUV"), Some([2, 1])),
        "UYVY" | "YVYU" | "VYUY" => (packed(family, "YUV"), Some([2, 1])),
        "v308" => (packed("YUV", "YUV"), Some([1, 1])),
        "IYU2" => (packed("UYV", "YUV"), Some([1, 1])),
        "Y412" | "Y416" => (packed("UYVA", "YUVA"), Some([1, 1])),
        "AYUV" | "AYUV64" | "VUYA" => (packed(&family[..4], "YUVA"), Some([1, 1])),
        "GBR" => (planar(&[2, 0, 1]), None),
        "GBRA" => (planar(&[2, 0, 1, 3]), None),
        "RGBP" => (planar(&[0, 1, 2]), None),
        "BGRP" => (planar(&[2, 1, 0]), None),
        _ if family.trim_end_matches("64").chars().all(|letter| "RGBAx".contains(letter)) => {
            (packed(family.trim_end_matches("64"), "RGBAx"), None)
        }
        _ => return None,
    };
    let (bits, is_high) = match family {
        "GRAY16" if stated_bits == "10" => (10, false),
        "P010" | "Y210" => (10, true),
        "P012" | "Y212" | "Y412" => (12, true),
        "GRAY16" | "P016" | "Y216" | "Y416" | "v216" => (16, true),
        _ if family.ends_with("64") => (16, true),
        _ => (stated_bits.parse().unwrap_or(8), false),
    };
    Some(Description {
        places,
        chroma_step,
        bits,
        shift: if is_high { 16 - bits } else { 0 },
        is_big_endian: suffix.ends_with("BE"),
    })
}

/// Those of the running GStreamer.
pub fn all_formats() -> Vec<String> {
    super::init();
    let source = gst::ElementFactory::make("videotestsrc").build().unwrap();
    let caps = source.pad_template("src").unwrap().caps().clone();
    let names = caps.structure(0).unwrap().get::<gst::List>("format").unwrap();
    names
        .iter()
        .map(|name| name.get::<String>().unwrap())
        .filter(|name| describe(name).is_some())
        .collect()
}
