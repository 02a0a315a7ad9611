//! Moving pictures with known noise, and an element that may hold frames back.

use std::sync::{Arc, Mutex};

use gst::prelude::*;
use gst_video::VideoInfo;

use super::frames::Role;
use super::{Frame, Rig, project_file};

/// A photograph whose brightness stays clear of black and white.
pub struct Scene(image::RgbImage);

impl Scene {
    pub fn open(name: &str) -> Self {
        Self(image::open(project_file(&format!("tests/pictures/{name}"))).unwrap().into_rgb8())
    }

    /// From 0 to 1.
    pub fn at(&self, channel: usize, x: f64, y: f64) -> f64 {
        let pixel = |dx: u32, dy: u32| {
            let (across, down) = (x.fract(), y.fract());
            let weight = [1.0 - across, across][dx as usize] * [1.0 - down, down][dy as usize];
            weight * f64::from(self.0.get_pixel(x as u32 + dx, y as u32 + dy).0[channel % 3])
        };
        0.15 + 0.7 * (pixel(0, 0) + pixel(1, 0) + pixel(0, 1) + pixel(1, 1)) / 255.0
    }

    /// The view from `corner`, with the photograph's colours as the channels.
    pub fn view(&self, info: &VideoInfo, corner: [f64; 2]) -> Frame {
        let steps: Vec<_> =
            Frame::new(info, |_, _, _| 0.0).channels.iter().map(|channel| channel.step).collect();
        Frame::scaled(info, |channel, x, y| {
            let [across, down] = steps[channel];
            self.at(channel, corner[0] + (x * across) as f64, corner[1] + (y * down) as f64)
        })
    }

    pub fn pan(&self, info: &VideoInfo, frames: usize, speed: [f64; 2]) -> Vec<Frame> {
        let view = |number: usize| {
            self.view(info, [150.0 + speed[0] * number as f64, 130.0 + speed[1] * number as f64])
        };
        (0..frames).map(view).collect()
    }
}

pub fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// With white noise whose standard deviation is a function of the frame's number and the level.
pub fn with_noise_of(clean: &[Frame], sigma: impl Fn(usize, f64) -> f64) -> Vec<Frame> {
    let mut random = fastrand::Rng::with_seed(7);
    let noisy = |(number, frame): (usize, &Frame)| {
        Frame::new(&frame.info, |channel, x, y| {
            let level = frame.at(channel, x, y);
            level + sigma(number, level) * normal(&mut random)
        })
    };
    clean.iter().enumerate().map(noisy).collect()
}

/// `sigma` is at 8 bits.
pub fn with_noise(clean: &[Frame], sigma: f64) -> Vec<Frame> {
    with_noise_of(clean, |_, _| sigma * clean[0].maximum / 255.0)
}

/// The root mean square error of each channel but alpha, in levels at 8 bits.
pub fn errors(frame: &Frame, clean: &Frame) -> Vec<f64> {
    let pairs =
        frame.channels.iter().zip(&clean.channels).filter(|pair| pair.0.role != Role::Alpha);
    let squares = pairs.map(|(a, b)| {
        a.levels.iter().zip(&b.levels).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
            / a.levels.len() as f64
    });
    squares.map(|square| square.sqrt() * 255.0 / clean.maximum).collect()
}

pub enum Sent {
    Buffer(gst::Buffer),
    Event(gst::EventType),
}

/// A rig that keeps all that its element sends, in order.
pub struct Recorder {
    pub rig: Rig,
    sent: Arc<Mutex<Vec<Sent>>>,
}

impl Recorder {
    pub fn new(description: &str, backend: &str) -> Self {
        let (rig, sent) = (Rig::new(description, backend), Arc::<Mutex<Vec<Sent>>>::default());
        let (kept, kinds) =
            (sent.clone(), gst::PadProbeType::BUFFER | gst::PadProbeType::EVENT_DOWNSTREAM);
        rig.sink.add_probe(kinds, move |_, probe| match (probe.buffer(), probe.event()) {
            (Some(buffer), _) => {
                kept.lock().unwrap().push(Sent::Buffer(buffer.clone()));
                gst::PadProbeReturn::Ok
            }
            (_, event) => {
                kept.lock().unwrap().extend(event.map(|event| Sent::Event(event.type_())));
                gst::PadProbeReturn::Ok
            }
        });
        Self { rig, sent }
    }

    pub fn push(&mut self, buffer: gst::Buffer) {
        self.rig.try_push(buffer).unwrap();
    }

    pub fn take(&self) -> Vec<Sent> {
        std::mem::take(&mut self.sent.lock().unwrap())
    }

    pub fn take_buffers(&self) -> Vec<gst::Buffer> {
        let buffer = |sent| if let Sent::Buffer(buffer) = sent { Some(buffer) } else { None };
        self.take().into_iter().filter_map(buffer).collect()
    }

    /// Plays a clip to its end.
    pub fn play(&mut self, frames: &[Frame]) -> Vec<Frame> {
        self.rig.set_caps(&frames[0].info.to_caps().unwrap());
        frames.iter().for_each(|frame| self.push(frame.to_buffer()));
        self.rig.send(gst::event::Eos::new());
        let outputs = self.take_buffers();
        assert_eq!(outputs.len(), frames.len());
        outputs.iter().map(|buffer| Frame::from_buffer(&frames[0].info, buffer)).collect()
    }
}

/// A clip through a fresh `cudadenoise`.
pub fn denoise(settings: &str, backend: &str, frames: &[Frame]) -> Vec<Frame> {
    Recorder::new(&format!("cudadenoise {settings}"), backend).play(frames)
}
