//! Which streams an element takes, as caps.

use crate::format::caps::{arrays, bytes};
use crate::format::{bayer, packing};
use crate::layout::MAX_SIDE;
use crate::memory::Kind;

/// These are offered before the rest. A source that could make any format, as videotestsrc can,
/// would otherwise pick a 16-bit one, in which settings meant for 8-bit levels do next to nothing.
const USUAL_VIDEO: &str = "NV12 I420 NV21 YV12 Y42B Y444 YUY2 UYVY P010_10LE I420_10LE \
                           RGBA BGRA ARGB ABGR RGBx BGRx RGB BGR GRAY8 GRAY16_LE";

#[derive(Clone, Copy, PartialEq)]
pub enum Accepts {
    /// YUV and grey.
    VideoWithLuma,
    Video,
    /// Video and bytes.
    Pictures,
    VideoAndArrays,
    /// Audio and bytes.
    Arrays,
}

impl Accepts {
    /// In the given kinds of memory: first the usual video formats, and then all else.
    pub fn caps(self, kinds: &[&dyn Kind]) -> [gst::Caps; 2] {
        if self == Self::Arrays {
            return [gst::Caps::new_empty(), arrays()];
        }
        let has_rgb = self != Self::VideoWithLuma;
        let known = packing::ALL.iter().filter(|packing| has_rgb || !packing.info.is_rgb());
        let rank = |name: &&str| USUAL_VIDEO.split(' ').position(|usual| usual == *name);
        let names = known.map(|packing| packing.info.name().as_str());
        let (mut usual, others): (Vec<_>, Vec<_>) = names.partition(|name| rank(name).is_some());
        usual.sort_by_key(rank);

        let [usual, mut others] = [usual, others].map(|names| {
            let mut caps = gst::Caps::new_empty();
            for kind in kinds {
                let held = names.iter().filter(|name| kind.holds(name)).map(ToString::to_string);
                caps.merge(frames("video/x-raw", kind.feature(), held.collect(), 1));
            }
            caps
        });
        let has_system_memory = kinds.iter().any(|kind| kind.feature().is_none());
        if has_rgb && has_system_memory {
            others.merge(frames("video/x-bayer", None, bayer::names().collect(), 2));
        }
        match self {
            Self::VideoAndArrays if has_system_memory => others.merge(arrays()),
            Self::Pictures if has_system_memory => others.merge(bytes()),
            _ => {}
        }
        [usual, others]
    }
}

fn frames(
    media_type: &str,
    feature: Option<&str>,
    formats: Vec<String>,
    least_side: i32,
) -> gst::Caps {
    if formats.is_empty() {
        return gst::Caps::new_empty();
    }
    let sides = gst::IntRange::new(least_side, MAX_SIDE as i32);
    let mut caps = gst::Caps::builder(media_type)
        .field("format", gst::List::new(formats))
        .field("width", sides)
        .field("height", sides)
        .build();
    if media_type == "video/x-raw" {
        caps.make_mut().set("framerate", gst::FractionRange::new((0, 1), (i32::MAX, 1)));
    }
    caps.make_mut().set_features(0, feature.map(|feature| gst::CapsFeatures::new([feature])));
    caps
}
