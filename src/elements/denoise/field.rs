//! What is kept of a frame or field, and the order of the steps.

use std::mem::swap;

use super::noise::{self, LEAST_VARIANCE, Meter};
use super::plan::Picture;
use super::sequence::Options;
use super::steps::{Averaged, Conditions, Merge, Motion, Shape, Steps, Survey};
use super::tuning;
use crate::kernels::denoise::{HALVINGS, Scale};

/// An input frame as floats.
struct Loaded<M> {
    channels: Vec<M>,
    /// The first channel, ever smaller.
    pyramid: [M; HALVINGS],
}

impl<M> Loaded<M> {
    fn new<S: Steps<M>>(steps: &mut S, canvases: &[[usize; 2]]) -> Result<Self, S::Error> {
        let halved = (1..=HALVINGS).map(|times| canvases[0].map(|side| side >> times));
        let shapes: Vec<_> =
            canvases.iter().copied().chain(halved).map(|size| Shape(1, size)).collect();
        let mut channels = steps.allocate(&shapes)?;
        Ok(Self { pyramid: into_array(channels.split_off(canvases.len())), channels })
    }

    fn load<S: Steps<M>>(
        &mut self,
        steps: &mut S,
        ahead: usize,
        pictures: &[Picture],
    ) -> Result<(), S::Error> {
        let (first, rest) = self.channels.split_at_mut(pictures[0].groups.len());
        steps.load(ahead, &pictures[0], first, Some(&mut self.pyramid))?;
        pictures.get(1).map_or(Ok(()), |chroma| steps.load(ahead, chroma, rest, None))
    }

    fn brightness(&self) -> &M {
        &self.pyramid[1]
    }
}

fn into_array<M, const N: usize>(maps: Vec<M>) -> [M; N] {
    maps.try_into().unwrap_or_else(|_| unreachable!("there is a map for each shape"))
}

/// The vectors between two frames, from the smallest copy's to the final ones.
struct Tracker<M> {
    cell: usize,
    by_halvings: [M; HALVINGS + 1],
    smoothed: M,
}

impl<M> Tracker<M> {
    fn new<S: Steps<M>>(steps: &mut S, canvas: [usize; 2], cell: usize) -> Result<Self, S::Error> {
        let shape = |times: usize| Shape(2, canvas.map(|side| (side >> times).div_ceil(cell)));
        let mut maps = steps.allocate(&(0..=HALVINGS).chain([0]).map(shape).collect::<Vec<_>>())?;
        let [smoothed] = into_array(maps.split_off(HALVINGS + 1));
        Ok(Self { cell, by_halvings: into_array(maps), smoothed })
    }

    /// `guide` stands in for the other frame's first channel, and may be a cleaner copy of it.
    fn track<S: Steps<M>>(
        &mut self,
        steps: &mut S,
        [current, other]: [&Loaded<M>; 2],
        guide: &M,
        variance: f32,
    ) -> Result<(), S::Error> {
        let mut coarse = None;
        for (times, vectors) in self.by_halvings.iter_mut().enumerate().rev() {
            let pictures = match times {
                0 => [&current.channels[0], guide],
                _ => [current, other].map(|frame| &frame.pyramid[times - 1]),
            };
            let matching = tuning::matching(self.cell, variance, times);
            steps.find_motion(pictures, matching, coarse, times == 0, vectors)?;
            coarse = Some(&*vectors);
        }
        steps.smooth_motion(&self.by_halvings[0], &mut self.smoothed)
    }

    fn motion(&self) -> Motion<'_, M> {
        Motion { vectors: &self.smoothed, cell: self.cell }
    }
}

struct Channel<M> {
    scale: Scale,
    average: Averaged<M>,
    /// The last frame's average, moved into line.
    past: Averaged<M>,
    estimate: M,
    output: M,
}

impl<M> Channel<M> {
    fn new<S: Steps<M>>(steps: &mut S, picture: &Picture) -> Result<Self, S::Error> {
        let [canvas, shares] = averaged_shapes(picture.canvas);
        let [average, average_shares, past, past_shares, estimate, output] =
            into_array(steps.allocate(&[canvas, shares, canvas, shares, canvas, canvas])?);
        Ok(Self {
            scale: picture.scale,
            average: Averaged { canvas: average, shares: average_shares },
            past: Averaged { canvas: past, shares: past_shares },
            estimate,
            output,
        })
    }
}

fn averaged_shapes(canvas: [usize; 2]) -> [Shape; 2] {
    [Shape(1, canvas), Shape(1, canvas.map(|side| side / 4))]
}

/// What only later frames need.
struct Ahead<M> {
    loaded: Loaded<M>,
    /// For each channel: the two frames, moved into line, and the average with them in it.
    channels: Vec<([M; 2], Averaged<M>)>,
}

impl<M> Ahead<M> {
    fn new<S: Steps<M>>(steps: &mut S, canvases: &[[usize; 2]]) -> Result<Self, S::Error> {
        let loaded = Loaded::new(steps, canvases)?;
        let channel = |size: &[usize; 2]| {
            let [canvas, shares] = averaged_shapes(*size);
            let [next, last, canvas, shares] =
                into_array(steps.allocate(&[canvas, canvas, canvas, shares])?);
            Ok(([next, last], Averaged { canvas, shares }))
        };
        Ok(Self { loaded, channels: canvases.iter().map(channel).collect::<Result<_, _>>()? })
    }
}

pub struct Field<M> {
    pictures: Vec<Picture>,
    /// The first channel's brightest level.
    white: f32,
    current: Loaded<M>,
    previous: Loaded<M>,
    /// Of all the pictures in turn.
    channels: Vec<Channel<M>>,
    tracker: Option<Tracker<M>>,
    ahead: Option<Ahead<M>>,
    has_past: bool,
}

/// Each channel's picture.
fn by_channel(pictures: &[Picture]) -> impl Iterator<Item = &Picture> {
    pictures.iter().flat_map(|picture| picture.groups.iter().map(move |_| picture))
}

fn canvases(pictures: &[Picture]) -> Vec<[usize; 2]> {
    by_channel(pictures).map(|picture| picture.canvas).collect()
}

impl<M> Field<M> {
    pub fn new<S: Steps<M>>(
        steps: &mut S,
        pictures: Vec<Picture>,
        maximum: u32,
    ) -> Result<Self, S::Error> {
        Ok(Self {
            white: maximum as f32 * pictures[0].mix[..4].iter().sum::<f32>(),
            current: Loaded::new(steps, &canvases(&pictures))?,
            previous: Loaded::new(steps, &canvases(&pictures))?,
            channels: by_channel(&pictures)
                .map(|picture| Channel::new(steps, picture))
                .collect::<Result<_, _>>()?,
            pictures,
            tracker: None,
            ahead: None,
            has_past: false,
        })
    }

    pub fn forget(&mut self) {
        self.has_past = false;
    }

    pub fn denoise<S: Steps<M>>(
        &mut self,
        steps: &mut S,
        options: &Options,
        meter: &mut Meter,
        measures: bool,
    ) -> Result<(), S::Error> {
        // A frame that fails halfway leaves no past.
        let has_past = std::mem::take(&mut self.has_past);
        let cell = if options.is_fast { 16 } else { 8 };
        let mut tracker = match self.tracker.take().filter(|tracker| tracker.cell == cell) {
            Some(tracker) => tracker,
            None => Tracker::new(steps, self.pictures[0].canvas, cell)?,
        };
        if self.ahead.is_none() && steps.later_frames() > 0 {
            self.ahead = Some(Ahead::new(steps, &canvases(&self.pictures))?);
        }
        let variance = |meter: &Meter| match options.sigma {
            0.0 => meter.variance().max(LEAST_VARIANCE),
            sigma => (sigma.powi(2) as f32).max(LEAST_VARIANCE),
        };

        swap(&mut self.current, &mut self.previous);
        self.current.load(steps, 0, &self.pictures)?;
        if has_past {
            let frames = [&self.current, &self.previous];
            tracker.track(steps, frames, &self.channels[0].output, variance(meter))?;
            for Channel { scale, average, past, .. } in &mut self.channels {
                let shares = Some((&average.shares, &mut past.shares));
                steps.warp(
                    &tracker.motion(),
                    *scale,
                    (&average.canvas, &mut past.canvas),
                    shares,
                )?;
            }
        }
        if measures {
            self.measure(steps, meter, &tracker.motion(), has_past)?;
        }
        self.align_later_frames(steps, &mut tracker, variance(meter))?;
        self.filter(steps, options, meter, has_past)?;

        let mut outputs = self.channels.iter().map(|channel| &channel.output);
        for picture in &self.pictures {
            steps
                .store(picture, &outputs.by_ref().take(picture.groups.len()).collect::<Vec<_>>())?;
        }
        (self.tracker, self.has_past) = (Some(tracker), true);
        Ok(())
    }

    fn measure<S: Steps<M>>(
        &mut self,
        steps: &mut S,
        meter: &mut Meter,
        motion: &Motion<M>,
        has_past: bool,
    ) -> Result<(), S::Error> {
        // The estimates' maps are free until the filter runs.
        for (channel, previous) in
            self.channels.iter_mut().zip(&self.previous.channels).filter(|_| has_past)
        {
            steps.warp(motion, channel.scale, (previous, &mut channel.estimate), None)?;
        }
        let survey = |(index, picture): (usize, &Picture)| Survey {
            current: &self.current.channels[index],
            previous: has_past.then_some(&self.channels[index].estimate),
            lattice: meter.lattice(picture.size),
            scale: picture.scale,
        };
        let surveys: Vec<_> = by_channel(&self.pictures).enumerate().map(survey).collect();
        let notes = steps.survey(&surveys, motion, self.current.brightness())?;
        let mut rest = &notes[..];
        let split = |survey: &Survey<M>| {
            let own;
            (own, rest) = rest.split_at(survey.patches() * survey.kinds());
            own.split_at(survey.patches())
        };
        meter.update(surveys.iter().map(split), self.white);
        Ok(())
    }

    fn align_later_frames<S: Steps<M>>(
        &mut self,
        steps: &mut S,
        tracker: &mut Tracker<M>,
        variance: f32,
    ) -> Result<(), S::Error> {
        let Some(Ahead { loaded, channels }) = &mut self.ahead else { return Ok(()) };
        for frame in 0..steps.later_frames() {
            loaded.load(steps, frame + 1, &self.pictures)?;
            // Both frames are noisy.
            tracker.track(steps, [&self.current, loaded], &loaded.channels[0], 2.0 * variance)?;
            for (index, (warped, _)) in channels.iter_mut().enumerate() {
                let canvases = (&loaded.channels[index], &mut warped[frame]);
                steps.warp(&tracker.motion(), self.channels[index].scale, canvases, None)?;
            }
        }
        Ok(())
    }

    fn filter<S: Steps<M>>(
        &mut self,
        steps: &mut S,
        options: &Options,
        meter: &Meter,
        has_past: bool,
    ) -> Result<(), S::Error> {
        let later_frames = steps.later_frames();
        for (index, channel) in self.channels.iter_mut().enumerate() {
            let Channel { scale, average, past, estimate, output } = channel;
            let strength =
                options.strength * if index == 0 { 1.0 } else { options.chroma_strength };
            let noise = match options.sigma {
                0.0 => meter.noise(index, strength as f32, self.white),
                sigma => noise::white((sigma * strength) as f32),
            };
            let conditions =
                Conditions { noise: &noise, brightness: self.current.brightness(), scale: *scale };
            let (later, mut merged) = match self.ahead.as_mut().filter(|_| later_frames > 0) {
                Some(ahead) => {
                    let (warped, merged) = &mut ahead.channels[index];
                    (warped[..later_frames].iter().collect(), (!options.is_fast).then_some(merged))
                }
                None => (Vec::new(), None),
            };
            let merge = Merge {
                current: &self.current.channels[index],
                past: has_past.then_some(past),
                later,
                threshold: if options.is_fast {
                    tuning::FINAL_THRESHOLD
                } else {
                    tuning::STEERING_THRESHOLD
                },
                average,
                merged: merged.as_deref_mut(),
                estimate: if options.is_fast { output } else { estimate },
            };
            steps.merge(&conditions, merge)?;
            if !options.is_fast {
                steps.wiener(&conditions, merged.unwrap_or(average), estimate, output)?;
            }
        }
        Ok(())
    }
}
