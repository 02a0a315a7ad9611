//! What is kept of a frame or field, and the order of the steps.

use std::mem::swap;

use super::noise::{LEAST_VARIANCE, Meter, Model, Notes};
use super::plan::{Options, Picture};
use super::steps::*;
use super::tracker::{Loaded, Tracker};
use crate::failure::Result;
use crate::kernels::denoise::networks::Networks;
use crate::kernels::denoise::{MOST_LATER, STATE_FLOATS, Scale};

struct Channel<M> {
    /// Which of the field's pictures it is in.
    picture: usize,
    scale: Scale,
    average: Averaged<M>,
    /// The last frame's average, moved into line.
    past: Averaged<M>,
    estimate: M,
    means: M,
    output: M,
}

impl<M> Channel<M> {
    fn new(steps: &mut impl Steps<M>, index: usize, picture: &Picture) -> Result<Self> {
        let [canvas, states] = averaged_shapes(picture.canvas);
        let shapes = [canvas, states, canvas, states, canvas, Shape(1, states.1), canvas];
        let [average, average_states, past, past_states, estimate, means, output] =
            into_array(steps.allocate(&shapes)?);
        let average = Averaged { canvas: average, states: average_states };
        let past = Averaged { canvas: past, states: past_states };
        Ok(Self { picture: index, scale: picture.scale, average, past, estimate, means, output })
    }
}

fn averaged_shapes(canvas: [usize; 2]) -> [Shape; 2] {
    [Shape(1, canvas), Shape(STATE_FLOATS, canvas.map(|side| side / 4))]
}

/// What only later frames need.
struct Ahead<M> {
    /// The second. The first takes the place of the previous frame, which by then has had its use.
    loaded: Loaded<M>,
    stamps: Vec<Stamp<M>>,
    /// For each channel: the frames, moved into line, and the average with them in it.
    channels: Vec<([Averaged<M>; MOST_LATER], Averaged<M>)>,
}

impl<M> Ahead<M> {
    fn new(steps: &mut impl Steps<M>, pictures: &[Picture]) -> Result<Self> {
        let canvases = canvases(pictures);
        let (loaded, stamps) = (Loaded::new(steps, &canvases)?, stamps(steps, pictures)?);
        let channel = |size: &[usize; 2]| {
            let mut maps =
                steps.allocate(&averaged_shapes(*size).repeat(MOST_LATER + 1))?.into_iter();
            let mut averages = std::iter::from_fn(|| {
                Some(Averaged { canvas: maps.next()?, states: maps.next()? })
            });
            let later = into_array(averages.by_ref().take(MOST_LATER).collect());
            let [merged] = into_array(averages.collect());
            Ok((later, merged))
        };
        let channels = canvases.iter().map(channel).collect::<Result<_>>()?;
        Ok(Self { loaded, stamps, channels })
    }
}

pub struct Field<M> {
    pictures: Vec<Picture>,
    current: Loaded<M>,
    previous: Loaded<M>,
    /// For each picture.
    stamps: Vec<Stamp<M>>,
    /// Of all the pictures in turn.
    channels: Vec<Channel<M>>,
    tracker: Option<Tracker<M>>,
    ahead: Option<Ahead<M>>,
    has_past: bool,
}

fn made<M>(tracker: &mut Option<Tracker<M>>) -> &mut Tracker<M> {
    tracker.as_mut().expect("`denoise` makes it first")
}

/// Each channel's picture.
fn by_channel(pictures: &[Picture]) -> impl Iterator<Item = &Picture> {
    pictures.iter().flat_map(|picture| picture.groups.iter().map(move |_| picture))
}

fn canvases(pictures: &[Picture]) -> Vec<[usize; 2]> {
    by_channel(pictures).map(|picture| picture.canvas).collect()
}

fn stamps<M>(steps: &mut impl Steps<M>, pictures: &[Picture]) -> Result<Vec<Stamp<M>>> {
    let mut marks = steps.allocate(&vec![Shape(1, [1, 1]); pictures.len()])?;
    // A first picture that is a repeat writes none.
    marks.iter_mut().try_for_each(|mark| steps.clear(mark))?;
    Ok(marks.into_iter().map(|mark| Stamp { mark, frame: 0.0 }).collect())
}

impl<M> Field<M> {
    pub fn new(steps: &mut impl Steps<M>, pictures: Vec<Picture>) -> Result<Self> {
        Ok(Self {
            current: Loaded::new(steps, &canvases(&pictures))?,
            previous: Loaded::new(steps, &canvases(&pictures))?,
            stamps: stamps(steps, &pictures)?,
            channels: (pictures.iter().enumerate())
                .flat_map(|numbered| numbered.1.groups.iter().map(move |_| numbered))
                .map(|(index, picture)| Channel::new(steps, index, picture))
                .collect::<Result<_, _>>()?,
            pictures,
            tracker: None,
            ahead: None,
            has_past: false,
        })
    }

    pub fn forget(&mut self) {
        self.has_past = false;
        self.tracker.iter_mut().for_each(Tracker::forget);
    }

    pub fn denoise(
        &mut self,
        steps: &mut impl Steps<M>,
        options: &Options,
        meter: &mut Meter,
        measures: bool,
    ) -> Result<()> {
        if self.tracker.as_ref().is_none_or(|tracker| tracker.is_fast != options.is_fast) {
            self.tracker = Some(Tracker::new(steps, self.pictures[0].canvas, options.is_fast)?);
        }
        // A frame that fails halfway leaves no past.
        let has_past = std::mem::take(&mut self.has_past);
        if self.ahead.is_none() && steps.later_frames() > 0 {
            self.ahead = Some(Ahead::new(steps, &self.pictures)?);
        }
        let variance = |meter: &Meter| match options.sigma {
            0.0 => meter.variance().max(LEAST_VARIANCE),
            sigma => (sigma.powi(2) as f32).max(LEAST_VARIANCE),
        };

        swap(&mut self.current, &mut self.previous);
        let previous = has_past.then_some(&self.previous);
        self.current.load(steps, 0, &self.pictures, &mut self.stamps, previous)?;
        if has_past {
            let (frames, tracker) = ([&self.current, &self.previous], made(&mut self.tracker));
            tracker.track(steps, frames, -1, &self.channels[0].output, variance(meter))?;
            for &mut Channel { picture, scale, ref average, ref mut past, .. } in &mut self.channels
            {
                let (source, states) = (&average.canvas, Some(&average.states));
                let warp =
                    Warp { stamp: &self.stamps[picture], scale, source, states, warped: past };
                steps.warp(&tracker.motion(-1), warp)?;
            }
        }
        let mut notes = measures.then(|| self.survey(steps, meter, has_past)).transpose()?;
        // Noise that is well known can wait a frame, and be worked out while the GPU filters.
        if let Some(notes) = notes.take_if(|_| !meter.is_settled()) {
            meter.update(&notes);
        }
        self.align_later_frames(steps, variance(meter))?;
        self.filter(steps, options, meter, has_past)?;

        let mut outputs = self.channels.iter().map(|channel| &channel.output);
        for picture in &self.pictures {
            let channels: Vec<_> = outputs.by_ref().take(picture.groups.len()).collect();
            if picture.is_mixed() || !steps.stores_as_it_filters() {
                steps.store(picture, &channels)?;
            }
        }
        if let Some(notes) = notes {
            meter.update(&notes);
        }
        self.has_past = true;
        Ok(())
    }

    fn survey(
        &mut self,
        steps: &mut impl Steps<M>,
        meter: &Meter,
        has_past: bool,
    ) -> Result<Notes> {
        let motion = &made(&mut self.tracker).motion(-1);
        let previous = if has_past { &self.previous } else { &self.current };
        let survey = |(index, picture): (usize, &Picture)| Survey {
            current: &self.current.channels[index],
            previous: &previous.channels[index],
            brightness: self.current.brightness(),
            lattice: meter.lattice(picture.size),
            scale: picture.scale,
        };
        let surveys: Vec<_> = by_channel(&self.pictures).enumerate().map(survey).collect();
        Ok(Notes {
            patches: steps.survey(&surveys, has_past.then_some(motion))?,
            counts: surveys.iter().map(Survey::patches).collect(),
        })
    }

    fn align_later_frames(&mut self, steps: &mut impl Steps<M>, variance: f32) -> Result<()> {
        let Some(Ahead { loaded: second, stamps, channels }) = &mut self.ahead else {
            return Ok(());
        };
        for frame in 0..steps.later_frames() {
            let ahead = frame as i32 + 1;
            let (loaded, before) = match frame {
                0 => (&mut self.previous, &self.current),
                _ => (&mut *second, &self.previous),
            };
            loaded.load(steps, frame + 1, &self.pictures, stamps, Some(before))?;
            // Both frames are noisy.
            let (tracker, guide) = (made(&mut self.tracker), &loaded.channels[0]);
            tracker.track(steps, [&self.current, loaded], ahead, guide, 2.0 * variance)?;
            for (index, (warped, _)) in channels.iter_mut().enumerate() {
                let Channel { picture, scale, .. } = self.channels[index];
                let (source, warped) = (&loaded.channels[index], &mut warped[frame]);
                let warp = Warp { stamp: &stamps[picture], scale, source, states: None, warped };
                steps.warp(&tracker.motion(ahead), warp)?;
            }
        }
        Ok(())
    }

    fn filter(
        &mut self,
        steps: &mut impl Steps<M>,
        options: &Options,
        meter: &Meter,
        has_past: bool,
    ) -> Result<()> {
        let later_frames = steps.later_frames();
        let components = self.pictures.iter().flat_map(|picture| {
            picture.groups.iter().map(|group| (!picture.is_mixed()).then_some(group))
        });
        let (is_fast, mut guide) = (options.is_fast, None);
        for (index, (channel, component)) in self.channels.iter_mut().zip(components).enumerate() {
            let Channel { picture, scale, average, past, estimate, means, output } = channel;
            let strength =
                options.strength * if index == 0 { 1.0 } else { options.chroma_strength };
            let told = Model::white(options.sigma as f32);
            let model = if options.sigma == 0.0 { meter.model(index) } else { &told };
            let conditions = Conditions {
                is_fast,
                noise: &model.noise(strength as f32),
                biases: &model.biases(Networks::of(is_fast), index > 0),
                guide,
                brightness: self.current.brightness(),
                scale: *scale,
                component,
            };
            let (later, mut merged) = match self.ahead.as_mut().filter(|_| later_frames > 0) {
                Some(ahead) => {
                    let (warped, merged) = &mut ahead.channels[index];
                    (&warped[..later_frames], (!is_fast).then_some(merged))
                }
                None => (&[][..], None),
            };
            let merge = Merge {
                current: &self.current.channels[index],
                past: has_past.then_some(past),
                later,
                stamp: &self.stamps[*picture],
                average,
                merged: merged.as_deref_mut(),
                estimate: if is_fast { output } else { estimate },
                means,
            };
            let component = component.filter(|_| is_fast);
            steps.merge(&Conditions { component, ..conditions }, merge)?;
            if !is_fast {
                let merged = merged.unwrap_or(average);
                steps.wiener(&conditions, Wiener { merged, estimate, means, output })?;
            }
            guide = guide.or(Some(&average.states));
        }
        Ok(())
    }
}
