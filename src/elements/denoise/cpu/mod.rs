//! The denoiser's steps on the CPU. Each file follows the kernel file of its name.

mod frames;
mod map;
mod merge;
mod motion;
mod network;
mod patches;
mod place;
mod transform;
mod warp;
mod wiener;

pub use self::map::Map;
use super::plan::Picture;
use super::sequence::{Denoiser, Moment, Options};
use super::steps::*;
use crate::failure::Result;
use crate::layout::{HostOutput, Inputs, Plane, VideoLayout, copy_rows};
use crate::{headroom, workers};

/// Returns the noise's standard deviation, unless it was not looked at.
pub fn denoise(
    denoiser: &mut Denoiser<Map>,
    layout: &VideoLayout,
    options: &Options,
    moment: Moment,
    inputs: &Inputs<Vec<Plane<&[u8]>>>,
    output: &mut HostOutput,
) -> Result<Option<f64>> {
    let mut steps = Host { layout, inputs, output };
    workers::COMPUTE.run(|| denoiser.denoise(&mut steps, layout, options, moment))
}

struct Host<'a, 'b> {
    layout: &'a VideoLayout,
    inputs: &'a Inputs<Vec<Plane<&'a [u8]>>>,
    output: &'a mut HostOutput<'b>,
}

impl Steps<Map> for Host<'_, '_> {
    fn stores_as_it_filters(&self) -> bool {
        false
    }

    fn allocate(&mut self, shapes: &[Shape]) -> Result<Vec<Map>> {
        headroom::require(shapes.iter().map(|shape| shape.floats() * size_of::<f32>()).sum())?;
        Ok(shapes.iter().copied().map(Map::new).collect())
    }

    fn clear(&mut self, map: &mut Map) -> Result<()> {
        map.values.fill(0.0);
        Ok(())
    }

    fn later_frames(&self) -> usize {
        self.inputs.later.len()
    }

    fn pass_through(&mut self, plane: usize) -> Result<()> {
        let bytes = self.layout.planes[plane].row_bytes;
        copy_rows(&mut self.output[plane], &self.inputs.current[0][plane], bytes);
        Ok(())
    }

    fn load(&mut self, load: Load<Map>) -> Result<()> {
        let Load { ahead, picture, channels, pyramid, stamp, previous } = load;
        let frame =
            if ahead == 0 { &self.inputs.current[0] } else { &self.inputs.later[ahead - 1] };
        frames::load(self.layout, picture, frame, channels);
        if previous != Some(channels) {
            stamp.mark.values[0] = stamp.frame;
        }
        let mut larger = &channels[0];
        for halved in pyramid.into_iter().flatten() {
            frames::halve(larger, halved);
            larger = halved;
        }
        Ok(())
    }

    fn store(&mut self, picture: &Picture, channels: &[&Map]) -> Result<()> {
        frames::store(self.layout, picture, channels, self.output);
        Ok(())
    }

    fn search_motion(&mut self, pair: Pair<Map>, vectors: &mut Map, votes: &mut Map) -> Result<()> {
        motion::search(pair, vectors, votes);
        Ok(())
    }

    fn refine_motion(
        &mut self,
        pair: Pair<Map>,
        starts: Starts<Map>,
        found: &mut Map,
    ) -> Result<()> {
        motion::refine(pair, starts, found);
        Ok(())
    }

    fn conclude_motion(&mut self, found: [&Map; 2], results: [&mut Map; 2]) -> Result<()> {
        let ([vectors, votes], [smoothed, verdict]) = (found, results);
        motion::smooth(vectors, smoothed);
        verdict.values[0] = votes.values.iter().sum();
        Ok(())
    }

    fn warp(&mut self, motion: &Motion<Map>, warp: Warp<Map>) -> Result<()> {
        let Warp { stamp, scale, source, states, warped } = warp;
        if stamp.is_repeat() {
            warped.canvas.values.copy_from_slice(&source.values);
            match states {
                Some(states) => warped.states.values.copy_from_slice(&states.values),
                None => warped.states.fill_states(map::USELESS_STATE),
            }
        } else {
            warp::warp(motion, scale, source, states, warped);
        }
        Ok(())
    }

    fn survey(
        &mut self,
        surveys: &[Survey<Map>],
        motion: Option<&Motion<Map>>,
    ) -> Result<Vec<PatchNotes>> {
        Ok(surveys.iter().flat_map(|survey| patches::note(survey, motion)).collect())
    }

    fn merge(&mut self, conditions: &Conditions<Map>, merge: Merge<Map>) -> Result<()> {
        merge::merge(conditions, merge);
        Ok(())
    }

    fn wiener(&mut self, conditions: &Conditions<Map>, maps: Wiener<Map>) -> Result<()> {
        wiener::wiener(conditions, maps);
        Ok(())
    }
}
