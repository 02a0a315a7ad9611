//! `cudafftfilter`'s properties.

use std::collections::BTreeSet;

use super::filter::plan::{MAX_PSF_SIDE, Slope};
use crate::format::Format;
use crate::operation::properties::table;
use crate::operation::values::{List, Text};
use crate::operation::{self, Accepts, Negotiation, SlidingWindow};

/// Cutoffs and widths, in cycles per pixel.
pub const FREQUENCIES: std::ops::RangeInclusive<f64> = 0.001..=0.5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftFilterMode")]
pub enum Mode {
    #[default]
    #[enum_value(name = "Keep what is below cutoff")]
    Lowpass,
    #[enum_value(name = "Keep what is above cutoff")]
    Highpass,
    #[enum_value(name = "Keep what is between cutoff and cutoff-high")]
    Bandpass,
    #[enum_value(name = "Remove what is between cutoff and cutoff-high")]
    Bandstop,
    #[enum_value(name = "Remove the frequencies in notches")]
    Notch,
    #[enum_value(name = "Find periodic interference and remove it")]
    Autonotch,
    #[enum_value(name = "Keep what is white in the picture at mask-location")]
    Mask,
    #[enum_value(name = "Blur by the point-spread function")]
    Convolve,
    #[enum_value(name = "Undo blur by the point-spread function, with a quick linear filter")]
    Deconvolve,
    #[enum_value(name = "Remove offsets that differ from one column or row to the next")]
    Destripe,
    #[enum_value(name = "Undo blur by iteration, without ghosts. With no PSF set, find the blur")]
    Deblur,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftFilterStripes")]
pub enum Direction {
    #[default]
    #[enum_value(name = "Vertical and horizontal stripes")]
    Both,
    #[enum_value(name = "Vertical stripes")]
    Columns,
    #[enum_value(name = "Horizontal stripes")]
    Rows,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftFilterShape")]
pub enum Shape {
    #[default]
    #[enum_value(name = "2^-(f/cutoff)^2, which never rings")]
    Gaussian,
    #[enum_value(name = "1 / (1 + (f/cutoff)^(2 order)), which is steeper")]
    Butterworth,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftFilterPsf")]
pub enum PsfKind {
    #[default]
    #[enum_value(name = "A Gaussian whose sigma is psf-size")]
    Gaussian,
    #[enum_value(name = "Defocus: a disk whose diameter is psf-size")]
    Disk,
    #[enum_value(name = "A line of length psf-size at psf-angle")]
    Motion,
    #[enum_value(name = "The picture at psf-location")]
    Image,
    #[enum_value(
        name = "For deblur and deconvolve: the shake, motion or defocus that the picture shows"
    )]
    Auto,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftFilterView")]
pub enum View {
    #[default]
    #[enum_value(name = "The filtered picture")]
    Picture,
    #[enum_value(name = "The input's magnitude, from -120 dB (black) to 0 dB (white)")]
    Spectrum,
    #[enum_value(name = "The filter's gain, from 0 (black) to 1 (white)")]
    Response,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PsfSettings {
    pub kind: PsfKind,
    pub size: f64,
    pub angle: f64,
    pub location: Text,
}

#[derive(Clone)]
pub struct Settings {
    pub mode: Mode,
    pub shape: Shape,
    pub order: u32,
    pub cutoff: f64,
    pub cutoff_high: f64,
    pub pass_gain: f64,
    pub stop_gain: f64,
    pub keep_mean: bool,
    pub offset: f64,
    pub luma_only: bool,
    pub notches: List,
    notch_width: f64,
    pub sensitivity: f64,
    pub stripes: Direction,
    pub psf: PsfSettings,
    pub mask_location: Text,
    balance: f64,
    pub iterations: u32,
    pub smoothing: f64,
    pub view: View,
    /// The properties that have been set.
    pub given: BTreeSet<&'static str>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            shape: Shape::default(),
            order: 2,
            cutoff: 0.1,
            cutoff_high: 0.25,
            pass_gain: 1.0,
            stop_gain: 0.0,
            keep_mean: true,
            offset: 0.0,
            luma_only: false,
            notches: List::default(),
            notch_width: 0.0,
            sensitivity: 0.5,
            stripes: Direction::default(),
            psf: PsfSettings {
                kind: PsfKind::default(),
                size: 2.0,
                angle: 0.0,
                location: Text::default(),
            },
            mask_location: Text::default(),
            balance: 0.0,
            iterations: 10,
            smoothing: 1.0,
            view: View::default(),
            given: BTreeSet::new(),
        }
    }
}

impl Settings {
    pub fn slope(&self) -> Slope {
        match self.shape {
            Shape::Gaussian => Slope::Gaussian,
            Shape::Butterworth => Slope::Butterworth { order: self.order },
        }
    }

    /// `None` for automatic.
    pub fn notch_width(&self) -> Option<f64> {
        (self.notch_width > 0.0).then_some(self.notch_width.max(*FREQUENCIES.start()))
    }

    /// `None` for automatic.
    pub fn balance(&self) -> Option<f64> {
        (self.balance > 0.0).then_some(self.balance.max(1e-6))
    }

    pub fn finds_blur(&self) -> bool {
        matches!(self.mode, Mode::Deconvolve | Mode::Deblur) && self.psf.kind == PsfKind::Auto
    }
}

impl operation::Settings for Settings {
    table! { Settings:
        mode: choice("mode", "Mode",
            "Which frequencies pass. Unset, it follows the other properties: notches means notch, for one").follows_others(),
        shape: choice("shape", "Shape",
            "The slope of a band's or a notch's edge. The gain at the edge is one half. Unset, order means butterworth").follows_others(),
        order: whole("order", "Order",
            "Steepness of shape=butterworth. High orders ring, and reach further, which is slower", 1..=16).controllable(),
        cutoff: number("cutoff", "Cutoff",
            "The band's edge, or its lower edge, in cycles per luma pixel: 0.1 is detail that repeats every 10 pixels", FREQUENCIES),
        cutoff_high: number("cutoff-high", "Upper cutoff",
            "The upper edge for bandpass and bandstop, in cycles per luma pixel; not below cutoff", FREQUENCIES),
        pass_gain: number("pass-gain", "Pass gain",
            "Factor on the frequencies that pass. mode=highpass stop-gain=1 pass-gain=2 sharpens", -100.0..=100.0),
        stop_gain: number("stop-gain", "Stop gain", "Factor on the frequencies that do not pass", -100.0..=100.0),
        keep_mean: switch("keep-mean", "Keep mean",
            "Keep each component's mean over the frame, so that a high-pass is not black").controllable(),
        offset: number("offset", "Offset",
            "Added last to luma, grey, R, G, B and Bayer sites, in the format's own levels (0-255 at 8 bits, 0-1023 at 10)", -65535.0..=65535.0),
        luma_only: switch("luma-only", "Luma only",
            "Pass chroma unchanged, which is faster. Only YUV and grey are then negotiated").when_stopped(),
        notches: list("notches", "Notches",
            "For mode=notch, up to 256 frequencies as \"<<fx,fy>,<fx,fy,width>>\", in cycles per luma pixel from -0.5 to 0.5, x to the right and y down. Each also removes (-fx,-fy)"),
        notch_width: number("notch-width", "Notch width",
            "The distance from a notch's centre at which the gain is one half, in cycles per luma pixel and at least 0.001; for notches that give none. 0 is automatic: 0.01, and each peak's own for autonotch", 0.0..=0.5),
        sensitivity: number("sensitivity", "Sensitivity",
            "How readily autonotch takes a peak for interference. Raise it for faint stripes; lower it if scenery is being removed", 0.0..=1.0),
        stripes: choice("stripes", "Stripes", "Which stripes mode=destripe removes"),
        psf.kind: choice("psf", "Point-spread function",
            "The blur for convolve, deconvolve and deblur. Unset, psf-angle means motion and psf-location means image, and deblur with no psf-size means auto").follows_others(),
        psf.size: number("psf-size", "PSF size",
            "Sigma (at most 31), diameter or length, in luma pixels", 0.1..=MAX_PSF_SIDE as f64),
        psf.angle: number("psf-angle", "PSF angle",
            "Direction of psf=motion, in degrees anticlockwise from horizontal", -360.0..=360.0),
        psf.location: text("psf-location", "PSF file",
            "For psf=image, a grey PNG, JPEG, TIFF, BMP, PGM, FITS or .npy picture of at most 255x255, white on black and centred on pixel size/2"),
        mask_location: text("mask-location", "Mask file",
            "For mode=mask, a picture of at most 8192x8192, laid out like view=spectrum and scaled to fit. White and transparent pass; black is removed, with its mirror image"),
        balance: number("balance", "Balance",
            "For deconvolve: lower is sharper, down to 1e-6, and higher has less noise and ringing. 0 is automatic: 0.01, which psf=auto raises for a noisy picture", 0.0..=1000.0),
        iterations: whole("iterations", "Iterations",
            "For deblur: each takes as long. 5 are better than deconvolve, and more than 20 add little", 3..=100).controllable(),
        smoothing: number("smoothing", "Smoothing",
            "For deblur, a factor on what the measured noise calls for: lower is sharper, and higher has less noise and ringing", 0.1..=20.0),
        view: choice("view", "View",
            "What to show. In a spectrum or response, zero frequency is in the middle and the edges are at -0.5 and 0.5 cycles per pixel"),
    }

    fn after_set(&mut self, name: &'static str) {
        self.note_given(name);
    }

    /// The last good pass band, with the new gains and view.
    fn salvage(&self, last_good: &Self) -> Self {
        let Self { pass_gain, stop_gain, keep_mean, offset, view, .. } = *self;
        Self { pass_gain, stop_gain, keep_mean, offset, view, ..last_good.clone() }
    }
}

impl Negotiation for Settings {
    fn accepts(&self) -> Accepts {
        if self.luma_only { Accepts::VideoWithLuma } else { Accepts::Pictures }
    }

    fn windows(&self, input: &Format) -> Option<SlidingWindow> {
        SlidingWindow::each_array(input)
    }

    fn remembers(&self) -> bool {
        matches!(self.mode, Mode::Autonotch | Mode::Destripe | Mode::Deblur) || self.finds_blur()
    }
}
