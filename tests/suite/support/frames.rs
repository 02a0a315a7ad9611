//! Frames as arrays of levels.

use gst_video::{VideoFormat, VideoInfo};

use super::formats::{Description, describe};
use super::project_file;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Intensity,
    Chroma,
    /// Or padding.
    Alpha,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    pub role: Role,
    pub width: usize,
    pub height: usize,
    pub step: [usize; 2],
    pub black: f64,
    pub levels: Vec<f64>,
    /// Plane, offset in a row, and bytes from sample to sample.
    place: [usize; 3],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub info: VideoInfo,
    pub maximum: f64,
    /// R, G, B or Y, U, V, and then alpha.
    pub channels: Vec<Channel>,
    shift: u32,
    is_big_endian: bool,
}

pub fn video_info(format: &str, width: usize, height: usize) -> VideoInfo {
    super::init();
    VideoInfo::builder(VideoFormat::from_string(format), width as u32, height as u32)
        .fps((25, 1))
        .build()
        .unwrap()
}

pub fn interlaced(info: &VideoInfo, mode: &str) -> VideoInfo {
    with_field(info, "interlace-mode", mode)
}

pub fn with_field(info: &VideoInfo, field: &str, value: &str) -> VideoInfo {
    let mut caps = info.to_caps().unwrap();
    caps.make_mut().set(field, value);
    VideoInfo::from_caps(&caps).unwrap()
}

impl Frame {
    /// `level` gets a channel's number and a sample's position, and is rounded and saturated.
    pub fn new(info: &VideoInfo, mut level: impl FnMut(usize, usize, usize) -> f64) -> Self {
        let Description { places, chroma_step, bits, shift, is_big_endian } =
            describe(info.format_info().name()).unwrap();
        let sample_bytes = bits.div_ceil(8) as usize;
        let places = places
            .into_iter()
            .map(|[plane, first, pixel]| [plane, first * sample_bytes, pixel * sample_bytes]);
        let maximum = f64::from((1 << bits) - 1);
        let is_limited = info.colorimetry().range() == gst_video::VideoColorRange::Range16_235;
        let channel = |(index, place): (usize, [usize; 3])| {
            let (role, step, black) = match chroma_step {
                _ if index == 3 => (Role::Alpha, [1, 1], 0),
                Some(step) if index > 0 => (Role::Chroma, step, 128 << (bits - 8)),
                _ => (Role::Intensity, [1, 1], if is_limited { 16 << (bits - 8) } else { 0 }),
            };
            let (width, height) = (
                (info.width() as usize).div_ceil(step[0]),
                (info.height() as usize).div_ceil(step[1]),
            );
            let levels = (0..width * height)
                .map(|i| level(index, i % width, i / width).round().clamp(0.0, maximum))
                .collect();
            Channel { role, width, height, step, black: black.into(), levels, place }
        };
        let channels = places.enumerate().map(channel).collect();
        Self { info: info.clone(), maximum, channels, shift, is_big_endian }
    }

    /// `value` runs from 0 to 1.
    pub fn scaled(info: &VideoInfo, mut value: impl FnMut(usize, usize, usize) -> f64) -> Self {
        let maximum = f64::from((1 << info.format_info().depth()[0]) - 1);
        Self::new(info, |channel, x, y| value(channel, x, y) * maximum)
    }

    pub fn noise(info: &VideoInfo, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::scaled(info, |_, _, _| random.f64())
    }

    /// The photograph's red, green and blue as the channels, or its grey, repeated to fill the frame.
    pub fn photograph(info: &VideoInfo, name: &str) -> Self {
        let photograph =
            image::open(project_file(&format!("tests/pictures/{name}"))).unwrap().into_rgb8();
        Self::scaled(info, |channel, x, y| {
            let [red, green, blue] = photograph
                .get_pixel(x as u32 % photograph.width(), y as u32 % photograph.height())
                .0
                .map(f64::from);
            let grey = 0.299 * red + 0.587 * green + 0.114 * blue;
            (if info.is_gray() { grey } else { [red, green, blue, grey][channel] }) / 255.0
        })
    }

    pub fn at(&self, channel: usize, x: usize, y: usize) -> f64 {
        self.channels[channel].levels[y * self.channels[channel].width + x]
    }

    fn sample_bytes(&self) -> usize {
        if self.maximum > 255.0 { 2 } else { 1 }
    }

    fn positions(
        channel: &Channel,
        offsets: &[usize],
        strides: &[i32],
    ) -> impl Iterator<Item = usize> + use<> {
        let ([plane, offset, pixel], width) = (channel.place, channel.width);
        let (start, stride) = (offsets[plane] + offset, strides[plane] as usize);
        (0..channel.height)
            .flat_map(move |y| (0..width).map(move |x| start + y * stride + x * pixel))
    }

    /// Writes the samples where the buffer's `GstVideoMeta`, or else the caps, put them.
    pub fn write_to(&self, buffer: &mut gst::BufferRef) {
        let (offsets, strides) = placement(&self.info, buffer);
        let mut bytes = buffer.map_writable().unwrap();
        for channel in &self.channels {
            for (level, at) in
                channel.levels.iter().zip(Self::positions(channel, &offsets, &strides))
            {
                let word = (*level as u16) << self.shift;
                let word = if self.is_big_endian { word.to_be_bytes() } else { word.to_le_bytes() };
                bytes[at..][..self.sample_bytes()].copy_from_slice(&word[..self.sample_bytes()]);
            }
        }
    }

    pub fn to_buffer(&self) -> gst::Buffer {
        let mut buffer = gst::Buffer::from_mut_slice(vec![0; self.info.size()]);
        self.write_to(buffer.make_mut());
        buffer
    }

    pub fn in_buffer_of(&self, pool: &gst::BufferPool) -> gst::Buffer {
        use gst::prelude::*;
        let mut buffer = pool.acquire_buffer(None).unwrap();
        self.write_to(buffer.make_mut());
        buffer
    }

    /// With `padding` more bytes in each row and before each plane, and optionally a memory for each plane.
    pub fn to_padded_buffer(&self, padding: usize, is_split: bool) -> gst::Buffer {
        let info = &self.info;
        let strides: Vec<i32> =
            info.stride().iter().map(|stride| stride + padding as i32).collect();
        let plane_bytes = |plane: usize| padding + strides[plane] as usize * info.height() as usize;
        let offsets: Vec<usize> = (0..strides.len())
            .map(|plane| (0..plane).map(plane_bytes).sum::<usize>() + padding)
            .collect();
        let describe = |buffer: &mut gst::Buffer| {
            let flags = gst_video::VideoFrameFlags::empty();
            gst_video::VideoMeta::add_full(
                buffer.make_mut(),
                flags,
                info.format(),
                info.width(),
                info.height(),
                &offsets,
                &strides,
            )
            .unwrap();
        };
        let mut whole =
            gst::Buffer::from_mut_slice(vec![0xab; (0..strides.len()).map(plane_bytes).sum()]);
        describe(&mut whole);
        self.write_to(whole.make_mut());
        if !is_split {
            return whole;
        }
        let (bytes, mut split) = (super::bytes_of(&whole), gst::Buffer::new());
        for (plane, offset) in offsets.iter().enumerate() {
            split.make_mut().append_memory(gst::Memory::from_slice(
                bytes[offset - padding..][..plane_bytes(plane)].to_vec(),
            ));
        }
        describe(&mut split);
        split
    }

    pub fn from_buffer(info: &VideoInfo, buffer: &gst::BufferRef) -> Self {
        let (offsets, strides) = placement(info, buffer);
        let bytes = buffer.map_readable().unwrap();
        let mut frame = Self::new(info, |_, _, _| 0.0);
        let (is_wide, shift) = (frame.sample_bytes() == 2, frame.shift);
        let word = if frame.is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        let level = |at: usize| {
            if is_wide { word([bytes[at], bytes[at + 1]]) >> shift } else { bytes[at].into() }
        };
        for channel in &mut frame.channels {
            channel.levels =
                Self::positions(channel, &offsets, &strides).map(|at| level(at).into()).collect();
        }
        frame
    }

    pub fn from_sample(sample: &gst::Sample) -> Self {
        Self::from_buffer(
            &VideoInfo::from_caps(sample.caps().unwrap()).unwrap(),
            sample.buffer().unwrap(),
        )
    }

    /// No NaN passes.
    #[track_caller]
    pub fn assert_near(&self, expected: &Self, tolerance: f64, case: &str) {
        for (index, (actual, expected)) in self.channels.iter().zip(&expected.channels).enumerate()
        {
            assert_eq!(actual.levels.len(), expected.levels.len());
            let tolerance = if actual.role == Role::Alpha { 0.0 } else { tolerance };
            for (i, (got, wanted)) in actual.levels.iter().zip(&expected.levels).enumerate() {
                assert!(
                    (got - wanted).abs() <= tolerance,
                    "{case}: {} {}x{}, channel {index} at ({}, {}) is {got}, not {wanted}",
                    self.info.format(),
                    self.info.width(),
                    self.info.height(),
                    i % actual.width,
                    i / actual.width,
                );
            }
        }
    }

    #[track_caller]
    pub fn assert_same(&self, expected: &Self, case: &str) {
        self.assert_near(expected, 0.0, case);
    }

    /// The accuracy that the filter promises.
    pub fn tolerance(&self) -> f64 {
        (self.maximum / 1000.0).max(1.0)
    }

    /// Of the first channel, in decibels.
    pub fn psnr(&self, original: &Self) -> f64 {
        let (a, b) = (&self.channels[0].levels, &original.channels[0].levels);
        let mean_square =
            a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / a.len() as f64;
        10.0 * (self.maximum.powi(2) / mean_square).log10()
    }
}

fn placement(info: &VideoInfo, buffer: &gst::BufferRef) -> (Vec<usize>, Vec<i32>) {
    match buffer.meta::<gst_video::VideoMeta>() {
        Some(meta) => (meta.offset().to_vec(), meta.stride().to_vec()),
        None => (info.offset().to_vec(), info.stride().to_vec()),
    }
}
