//! The denoiser's steps on the CPU. Each file follows the kernel file of its name.

mod filter;
mod frames;
mod map;
mod motion;
mod patches;
mod transform;
mod warp;

pub use self::map::Map;
use super::plan::Picture;
use super::sequence::{Denoiser, Moment, Options};
use super::steps::{
    Averaged, Comparison, Conditions, Merge, Motion, PatchNotes, Shape, Stamp, Starts, Steps,
    Survey,
};
use crate::failure::Failure;
use crate::kernels::denoise::{HALVINGS, Matching, Scale, USELESS};
use crate::layout::{HostOutput, Inputs, Plane, VideoLayout};
use crate::{headroom, workers};

/// Returns the noise's standard deviation, unless it was not looked at.
pub fn denoise(
    denoiser: &mut Denoiser<Map>,
    layout: &VideoLayout,
    options: &Options,
    moment: Moment,
    inputs: &Inputs<Vec<Plane<&[u8]>>>,
    output: &mut HostOutput,
) -> Done<Option<f64>> {
    let mut steps = Host { layout, inputs, output };
    workers::COMPUTE.run(|| denoiser.denoise(&mut steps, layout, options, moment))
}

struct Host<'a, 'b> {
    layout: &'a VideoLayout,
    inputs: &'a Inputs<Vec<Plane<&'a [u8]>>>,
    output: &'a mut HostOutput<'b>,
}

type Done<T = ()> = Result<T, Failure>;

impl Steps<Map> for Host<'_, '_> {
    type Error = Failure;

    fn allocate(&mut self, shapes: &[Shape]) -> Done<Vec<Map>> {
        headroom::require(shapes.iter().map(|shape| shape.floats() * size_of::<f32>()).sum())?;
        Ok(shapes.iter().copied().map(Map::new).collect())
    }

    fn clear(&mut self, map: &mut Map) -> Done {
        map.values.fill(0.0);
        Ok(())
    }

    fn later_frames(&self) -> usize {
        self.inputs.later.len()
    }

    fn pass_through(&mut self, plane: usize) -> Done {
        let (input, output) = (&self.inputs.current[0][plane], &mut self.output[plane]);
        let bytes = self.layout.planes[plane].row_bytes;
        for (to, from) in output.data.chunks_mut(output.stride).zip(input.data.chunks(input.stride))
        {
            to[..bytes].copy_from_slice(&from[..bytes]);
        }
        Ok(())
    }

    fn load(
        &mut self,
        ahead: usize,
        picture: &Picture,
        channels: &mut [Map],
        pyramid: Option<&mut [Map; HALVINGS]>,
        (stamp, previous): Comparison<Map>,
    ) -> Done {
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

    fn store(&mut self, picture: &Picture, channels: &[&Map]) -> Done {
        frames::store(self.layout, picture, channels, self.output);
        Ok(())
    }

    fn search_motion(
        &mut self,
        pictures: [&Map; 2],
        matching: Matching,
        vectors: &mut Map,
        votes: &mut Map,
    ) -> Done {
        motion::search(pictures, matching, vectors, votes);
        Ok(())
    }

    fn refine_motion(
        &mut self,
        pictures: [&Map; 2],
        matching: Matching,
        starts: Starts<Map>,
        finds_fractions: bool,
        vectors: &mut Map,
    ) -> Done {
        motion::refine(pictures, matching, starts, finds_fractions, vectors);
        Ok(())
    }

    fn conclude_motion(
        &mut self,
        [vectors, votes]: [&Map; 2],
        [smoothed, verdict]: [&mut Map; 2],
    ) -> Done {
        motion::smooth(vectors, smoothed);
        verdict.values[0] = votes.values.iter().sum();
        Ok(())
    }

    fn warp(
        &mut self,
        motion: &Motion<Map>,
        stamp: Option<&Stamp<Map>>,
        scale: Scale,
        canvases: (&Map, &mut Map),
        shares: (Option<&Map>, Option<&mut Map>),
    ) -> Done {
        if stamp.is_some_and(Stamp::is_repeat) {
            canvases.1.values.copy_from_slice(&canvases.0.values);
            match shares {
                (Some(from), Some(to)) => to.values.copy_from_slice(&from.values),
                (None, Some(to)) => to.values.fill(USELESS as f32),
                (_, None) => {}
            }
            return Ok(());
        }
        warp::canvas(motion, scale, canvases.0, canvases.1);
        if let (shares, Some(warped)) = shares {
            warp::shares(motion, scale, shares, warped);
        }
        Ok(())
    }

    fn survey(
        &mut self,
        surveys: &[Survey<Map>],
        motion: &Motion<Map>,
        brightness: &Map,
    ) -> Done<Vec<PatchNotes>> {
        Ok(surveys.iter().flat_map(|survey| patches::note(survey, motion, brightness)).collect())
    }

    fn merge(&mut self, conditions: &Conditions<Map>, merge: Merge<Map>) -> Done {
        filter::merge(conditions, merge);
        Ok(())
    }

    fn wiener(
        &mut self,
        conditions: &Conditions<Map>,
        merged: &Averaged<Map>,
        estimate: &Map,
        output: &mut Map,
    ) -> Done {
        filter::wiener(conditions, merged, estimate, output);
        Ok(())
    }
}
