//! `video/x-bayer`, whose four sites are four pictures that never mix.

use crate::support::reference::Filter;
use crate::support::*;

pub fn caps(format: &str, width: usize, height: usize) -> gst::Caps {
    init();
    format!("video/x-bayer,format={format},width={width},height={height},framerate=25/1")
        .parse()
        .unwrap()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mosaic {
    pub format: &'static str,
    pub rows: Vec<Vec<u16>>,
}

impl Mosaic {
    pub fn new(
        format: &'static str,
        width: usize,
        height: usize,
        mut level: impl FnMut(usize, usize) -> u16,
    ) -> Self {
        Self {
            format,
            rows: (0..height).map(|y| (0..width).map(|x| level(x, y)).collect()).collect(),
        }
    }

    pub fn noise(format: &'static str, width: usize, height: usize) -> Self {
        let (mut random, maximum) = (fastrand::Rng::with_seed(1), maximum(format));
        Self::new(format, width, height, |_, _| random.u16(..=maximum))
    }

    /// 0 for red, 1 for the green in red's rows, 2 for blue and 3 for the other green.
    pub fn site(&self, x: usize, y: usize) -> usize {
        let row = &self.format[2 * (y % 2)..][..2];
        usize::from(row.as_bytes()[x % 2] == b'g') + if row.contains('r') { 0 } else { 2 }
    }

    pub fn map(&self, level: impl Fn(f64, usize, usize) -> f64) -> Self {
        let clipped = |x: usize, y: usize| {
            level(self.rows[y][x].into(), x, y).round().clamp(0.0, maximum(self.format).into())
        };
        Self::new(self.format, self.rows[0].len(), self.rows.len(), |x, y| clipped(x, y) as u16)
    }

    /// With rows of `padded` samples.
    fn bytes(&self, padded: usize) -> Vec<u8> {
        let encode = |level: u16| match &self.format[self.format.len() - 2..] {
            "le" => level.to_le_bytes().to_vec(),
            "be" => level.to_be_bytes().to_vec(),
            _ => vec![level as u8],
        };
        self.rows
            .iter()
            .flat_map(|row| (0..padded).flat_map(|x| encode(*row.get(x).unwrap_or(&0))))
            .collect()
    }

    pub fn through(&self, rig: &mut Rig, padded: usize) -> Self {
        let (width, height) = (self.rows[0].len(), self.rows.len());
        rig.set_caps(&caps(self.format, width, height));
        let output = bytes_of(&rig.push(gst::Buffer::from_slice(self.bytes(padded))));
        Self::new(self.format, width, height, |x, y| {
            let at = y * width.next_multiple_of(4) + x;
            match &self.format[self.format.len() - 2..] {
                "le" => u16::from_le_bytes(output.as_chunks().0[at]),
                "be" => u16::from_be_bytes(output.as_chunks().0[at]),
                _ => output[at].into(),
            }
        })
    }
}

fn maximum(format: &str) -> u16 {
    u16::MAX >> (16 - format.get(4..6).map_or(8, |bits| bits.parse().unwrap()))
}

/// Format, width, height, and the samples in a row of the input.
const CASES: [(&str, usize, usize, usize); 5] = [
    ("bggr", 64, 48, 64),
    ("grbg", 37, 21, 40),
    ("rggb10le", 50, 30, 50),
    ("gbrg12be", 2, 3, 32),
    ("rggb16le", 1100, 1001, 1100),
];

#[case]
fn each_site_gets_its_own_value_and_dark_level() {
    for (format, width, height, padded) in CASES {
        let input = Mosaic::noise(format, width, height);
        let dark = input.map(|_, x, y| ((x * 7 + y * 3) % 50) as f64);
        let picture = image::ImageBuffer::<image::Luma<u16>, _>::from_fn(
            width as u32,
            height as u32,
            |x, y| image::Luma([dark.rows[y as usize][x as usize]]),
        );
        let files = [TempFile::with(&dark.bytes(width)), TempFile::picture("dark.png", picture)];
        for ((backend, file), (list, values)) in BACKENDS
            .iter()
            .zip(&files)
            .zip([("<8,1,-8>", [8.0, 1.0, -8.0, 1.0]), ("<8,1,-8,3>", [8.0, 1.0, -8.0, 3.0])])
        {
            let mut rig = Rig::new(
                &format!("cudaadd channel-values=\"{list}\" weight=-1 operand-location={file}"),
                backend,
            );
            let expected = input
                .map(|level, x, y| level + values[input.site(x, y)] - f64::from(dark.rows[y][x]));
            assert!(input.through(&mut rig, padded) == expected, "{format} on {backend}");
        }
    }
}

#[case]
fn each_site_is_filtered_as_a_picture_of_its_own() {
    for (format, width, height, padded) in CASES {
        let input = Mosaic::noise(format, width, height);
        let filters =
            [Filter::radial("lowpass", 0, 0.05, 0.25), Filter::radial("highpass", 0, 0.01, 0.25)];
        for filter in &filters[..if width < 1000 { 2 } else { 1 }] {
            let sites = [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[left, top]| {
                let info =
                    video_info("GRAY16_LE", (width - left).div_ceil(2), (height - top).div_ceil(2));
                let mut site =
                    Frame::new(&info, |_, x, y| input.rows[2 * y + top][2 * x + left].into());
                site.channels[0].step = [2, 2];
                filter.apply(&site)
            });
            let expected = input.map(|_, x, y| sites[y % 2 * 2 + x % 2].at(0, x / 2, y / 2));
            for backend in BACKENDS {
                let output = input.through(&mut Rig::new(&filter.element(), backend), padded);
                let errors = output
                    .rows
                    .iter()
                    .flatten()
                    .zip(expected.rows.iter().flatten())
                    .map(|(a, b)| a.abs_diff(*b));
                assert!(
                    errors.max().unwrap() <= (maximum(format) / 1000).max(1),
                    "{format} on {backend}"
                );
            }
        }
    }
}

#[case]
fn a_plain_colour_stays_that_colour_in_every_mode() {
    let input = Mosaic::new("grbg12le", 61, 40, |x, y| [2000, 4000, 100, 1900][y % 2 * 2 + x % 2]);
    for settings in [
        "cutoff=0.001",
        "mode=highpass",
        "mode=autonotch",
        "mode=destripe",
        "psf=auto",
        "iterations=3 psf-size=1.5",
        "mode=convolve psf=disk psf-size=9",
        "mode=deconvolve psf-angle=30 psf-size=9",
    ] {
        for backend in BACKENDS {
            assert!(
                input.through(&mut Rig::new(&format!("cudafftfilter {settings}"), backend), 64)
                    == input,
                "{settings} on {backend}"
            );
        }
    }
}

#[case]
fn the_views_are_grey_and_alike_on_both_back_ends() {
    let input = Mosaic::noise("bggr", 70, 50);
    for view in ["spectrum", "response"] {
        let [cpu, cuda] = BACKENDS.map(|backend| {
            input.through(&mut Rig::new(&format!("cudafftfilter view={view}"), backend), 72)
        });
        assert!(
            cpu.rows[24][34] > 200
                && cpu == cpu.map(|_, x, y| cpu.rows[y / 2 * 2][x / 2 * 2].into())
        );
        assert!(
            cpu.rows
                .iter()
                .flatten()
                .zip(cuda.rows.iter().flatten())
                .all(|(a, b)| a.abs_diff(*b) <= 1)
        );
    }
}

#[case]
fn between_gstreamers_own_bayer_elements() {
    require(has_elements(&["rgb2bayer", "bayer2rgb"]), "GStreamer's bayer plugin");
    let colour = |ours: &str| {
        let source = "videotestsrc num-buffers=1 pattern=solid-color foreground-color=0xffc08040 ! video/x-raw,width=62,height=40";
        let frame = Frame::from_sample(
            &collect(&format!(
                "{source} ! rgb2bayer ! video/x-bayer,format=grbg {ours} ! bayer2rgb"
            ))[0],
        );
        [0, 1, 2].map(|channel| frame.at(channel, 30, 20))
    };
    let [red, green, blue] = colour("");
    assert_eq!(
        colour("! cudafftfilter ! cudaadd channel-values=\"<10,20,30>\""),
        [red + 10.0, green + 20.0, blue + 30.0]
    );
}
