//! The denoiser's steps on the GPU: launches kernels/denoise/.

use std::array::from_fn;
use std::sync::Arc;

use super::plan::Picture;
use super::sequence::{Denoiser, Moment, Options};
use super::steps::*;
use super::tuning;
use crate::cuda::{Address, DeviceFrame, DeviceMemory, GpuJob};
use crate::failure::Result;
use crate::kernels::common::{Components, MOST_COMPONENTS};
use crate::kernels::denoise::{self as kernels, TILE_ACROSS, TILE_DOWN};
use crate::kernels::{KernelId, Plain};
use crate::layout::VideoLayout;

/// Maps start at a multiple of this many bytes.
const ALIGNMENT: usize = 256;

/// All that a stream can need. Most are first used on its second frame.
pub fn kernels(options: &Options) -> impl Iterator<Item = KernelId> {
    let always = [
        kernels::load_canvases().id,
        kernels::store_canvases().id,
        kernels::search_motion().id,
        kernels::refine_motion().id,
        kernels::smooth_motion().id,
        kernels::warp_canvas().id,
        kernels::note_patches().id,
        kernels::merge_blocks(options.is_fast.into()).id,
    ];
    let wiener = (!options.is_fast).then(|| kernels::wiener_blocks().id);
    always.into_iter().chain(wiener)
}

#[derive(Default)]
pub struct Engine {
    denoiser: Denoiser<Map>,
    notes: DeviceMemory,
}

impl Engine {
    /// Returns the noise's standard deviation, unless it was not looked at.
    pub fn denoise(
        &mut self,
        layout: &VideoLayout,
        options: &Options,
        moment: Moment,
        job: &mut GpuJob,
    ) -> Result<Option<f64>> {
        job.check(&layout.planes);
        job.upload_all()?;
        let mut steps = Launcher { job, layout, notes: &mut self.notes };
        self.denoiser.denoise(&mut steps, layout, options, moment)
    }

    pub fn reset(&mut self) {
        self.denoiser.reset();
    }
}

struct Map {
    map: kernels::Map,
    address: Address,
    bytes: usize,
    _memory: Arc<DeviceMemory>,
}

impl Map {
    fn size(&self) -> [usize; 2] {
        [self.map.width as usize, self.map.height as usize]
    }
}

fn or_null(map: Option<&Map>) -> kernels::Map {
    map.map_or_else(kernels::Map::zeroed, |map| map.map)
}

impl Stamp<Map> {
    fn for_kernel(&self) -> kernels::Stamp {
        kernels::Stamp { mark: self.mark.map.data, frame: self.frame }
    }
}

/// Null if nothing will read it: the result goes to the frame, and is not what motion is matched with.
fn result(conditions: &Conditions<Map>, map: &Map) -> kernels::Map {
    or_null((conditions.component.is_none() || conditions.guide.is_none()).then_some(map))
}

/// The grid for a pass whose blocks cover `canvas` and so many more cells.
fn filter_grid(canvas: &Map, more_cells: usize) -> [usize; 3] {
    let tiles = |axis: usize| {
        (canvas.size()[axis] / 4 + more_cells).div_ceil([TILE_ACROSS, TILE_DOWN][axis] - 1)
    };
    [tiles(0), tiles(1), 1]
}

/// Its launches are sound because a kernel stays inside each map by that map's own size, or by that of
/// another which `Field` made with the same shape. It checks each write to a frame against the component's
/// size. Maps are freed only between frames, or before their
/// first use in one, and every job ends with a wait.
struct Launcher<'a, 'b> {
    job: &'a GpuJob<'b>,
    layout: &'a VideoLayout,
    notes: &'a mut DeviceMemory,
}

impl Launcher<'_, '_> {
    fn channel(&self, conditions: &Conditions<Map>) -> kernels::Channel {
        let planes = self.job.output().planes();
        let components = |group| Components::new(self.layout, group, planes);
        kernels::Channel {
            brightness: conditions.brightness.map,
            guide: or_null(conditions.guide),
            scale: conditions.scale,
            noise: *conditions.noise,
            frame: conditions.component.map_or_else(Components::zeroed, components),
        }
    }

    fn components(&self, picture: &Picture, frame: &DeviceFrame) -> [Components; MOST_COMPONENTS] {
        let group = |index: usize| picture.groups.get(index).unwrap_or(&picture.groups[0]);
        from_fn(|index| Components::new(self.layout, group(index), frame.planes()))
    }
}

impl Steps<Map> for Launcher<'_, '_> {
    fn stores_as_it_filters(&self) -> bool {
        true
    }

    fn allocate(&mut self, shapes: &[Shape]) -> Result<Vec<Map>> {
        let bytes = |shape: &Shape| (shape.floats() * size_of::<f32>()).next_multiple_of(ALIGNMENT);
        let mut memory = DeviceMemory::default();
        let mut next = memory.reserve(&self.job.queue, shapes.iter().map(bytes).sum())?;
        let memory = Arc::new(memory);
        let carve = |shape: &Shape| {
            let [width, height] = shape.1.map(|side| side as i32);
            let (address, bytes) = (next, bytes(shape));
            next += bytes as Address;
            let map = kernels::Map { data: address.into(), width, height };
            Map { map, address, bytes, _memory: memory.clone() }
        };
        Ok(shapes.iter().map(carve).collect())
    }

    fn clear(&mut self, map: &mut Map) -> Result<()> {
        // SAFETY: the map has those bytes, and the wait lets it be freed at any time.
        Ok(unsafe { self.job.queue.clear(map.address, map.bytes) }.and(self.job.queue.wait())?)
    }

    fn later_frames(&self) -> usize {
        self.job.inputs().later.len()
    }

    fn pass_through(&mut self, plane: usize) -> Result<()> {
        Ok(self.job.pass_through(plane, 0..self.layout.planes[plane].rows)?)
    }

    fn load(&mut self, load: Load<Map>) -> Result<()> {
        let Load { ahead, picture, channels, pyramid, stamp, previous } = load;
        let frame =
            if ahead == 0 { self.job.input() } else { &*self.job.inputs().later[ahead - 1] };
        let params = kernels::LoadParams {
            channels: from_fn(|index| or_null(channels.get(index))),
            previous: from_fn(|index| or_null(previous.and_then(|maps| maps.get(index)))),
            stamp: stamp.for_kernel(),
            pyramid: from_fn(|index| or_null(pyramid.as_ref().map(|maps| &maps[index]))),
            components: self.components(picture, frame),
            mix: picture.mix,
            count: channels.len() as u32,
            has_pyramid: pyramid.is_some().into(),
        };
        let [x, y] = picture.canvas.map(|side| side / 2);
        // SAFETY: as `Launcher` says. It mirrors its reads into the frame's components.
        Ok(unsafe { self.job.queue.launch_threads(kernels::load_canvases(), [x, y, 1], &params) }?)
    }

    fn store(&mut self, picture: &Picture, channels: &[&Map]) -> Result<()> {
        let params = kernels::StoreParams {
            channels: from_fn(|index| or_null(channels.get(index).copied())),
            components: self.components(picture, self.job.output()),
            mix: picture.mix,
            count: channels.len() as u32,
        };
        let threads = [picture.size[0].div_ceil(4), picture.size[1], 1];
        // SAFETY: as `Launcher` says.
        Ok(unsafe { self.job.queue.launch_threads(kernels::store_canvases(), threads, &params) }?)
    }

    fn search_motion(&mut self, pair: Pair<Map>, vectors: &mut Map, votes: &mut Map) -> Result<()> {
        let ([current, other], matching) = pair;
        let params = kernels::SearchParams {
            vectors: vectors.map,
            votes: votes.map,
            current: current.map,
            other: other.map,
            matching,
            ballot: tuning::BALLOT,
        };
        let [x, y] = vectors.size();
        // SAFETY: as `Launcher` says.
        Ok(unsafe { self.job.queue.launch(kernels::search_motion(), [x, y, 1], &params) }?)
    }

    fn refine_motion(
        &mut self,
        pair: Pair<Map>,
        starts: Starts<Map>,
        found: &mut Map,
    ) -> Result<()> {
        let (([current, other], matching), Starts { coarse, hints, finds_fractions }) =
            (pair, starts);
        let params = kernels::RefineParams {
            vectors: found.map,
            coarse: coarse.0.map,
            halvings_apart: coarse.1 as i32,
            hints: or_null(hints.map(|hints| hints.0)),
            hint_scale: hints.map_or(0.0, |hints| hints.1),
            current: current.map,
            other: other.map,
            matching,
            bowl: tuning::BOWL,
            finds_fractions: finds_fractions.into(),
        };
        let [across, down] = found.size();
        let grid = [across.div_ceil(kernels::REFINED_CELLS), down, 1];
        // SAFETY: as `Launcher` says.
        Ok(unsafe { self.job.queue.launch(kernels::refine_motion(), grid, &params) }?)
    }

    fn conclude_motion(&mut self, found: [&Map; 2], results: [&mut Map; 2]) -> Result<()> {
        let ([vectors, votes], [smoothed, verdict]) = (found, results);
        let params = kernels::SmoothParams {
            smoothed: smoothed.map,
            verdict: verdict.map,
            vectors: vectors.map,
            votes: votes.map,
            smoothing: tuning::SMOOTHING,
        };
        let [x, y] = vectors.size();
        // SAFETY: as `Launcher` says.
        Ok(unsafe { self.job.queue.launch_threads(kernels::smooth_motion(), [x, y, 1], &params) }?)
    }

    fn warp(&mut self, motion: &Motion<Map>, warp: Warp<Map>) -> Result<()> {
        let Warp { stamp, scale, source, states, warped } = warp;
        let params = kernels::WarpParams {
            warped: warped.canvas.map,
            source: source.map,
            warped_states: warped.states.map,
            states: or_null(states),
            verdict: motion.verdict.map,
            stamp: stamp.for_kernel(),
            vectors: motion.vectors.map,
            cell: motion.cell as i32,
            scale,
            spline: tuning::SPLINE,
        };
        let [x, y] = warped.canvas.size().map(|side| side / 4);
        // SAFETY: as `Launcher` says.
        Ok(unsafe { self.job.queue.launch_threads(kernels::warp_canvas(), [x, y, 1], &params) }?)
    }

    fn survey(
        &mut self,
        surveys: &[Survey<Map>],
        motion: Option<&Motion<Map>>,
    ) -> Result<Vec<PatchNotes>> {
        let queue = &self.job.queue;
        let total: usize = surveys.iter().map(Survey::patches).sum();
        let mut next = self.notes.reserve(queue, total * size_of::<PatchNotes>())?;
        for survey in surveys {
            let params = kernels::PatchParams {
                notes: next.into(),
                current: survey.current.map,
                previous: survey.previous.map,
                vectors: or_null(motion.map(|motion| motion.vectors)),
                brightness: survey.brightness.map,
                cell: motion.map_or(0, |motion| motion.cell as i32),
                scale: survey.scale,
                lattice: survey.lattice,
                basis: *tuning::BASIS,
            };
            let threads = [survey.patches(), kernels::VIEWS, 1];
            // SAFETY: as `Launcher` says. A lattice lies inside its canvas, and the notes have room.
            unsafe { queue.launch_threads(kernels::note_patches(), threads, &params)? };
            next += (survey.patches() * size_of::<PatchNotes>()) as Address;
        }
        Ok(self.notes.download(queue, 0, total)?)
    }

    fn merge(&mut self, conditions: &Conditions<Map>, merge: Merge<Map>) -> Result<()> {
        let averages = [Some(&*merge.average), merge.merged.as_deref()];
        let later: [_; kernels::MOST_LATER] = from_fn(|index| merge.later.get(index));
        let canvas = |averaged: Option<&Averaged<Map>>| or_null(averaged.map(|own| &own.canvas));
        let states = |averaged: Option<&Averaged<Map>>| or_null(averaged.map(|own| &own.states));
        let params = kernels::MergeParams {
            estimate: result(conditions, merge.estimate),
            means: merge.means.map,
            averages: averages.map(canvas),
            states: averages.map(states),
            current: merge.current.map,
            past: merge.past.map_or(merge.current, |past| &past.canvas).map,
            past_states: states(merge.past),
            stamp: merge.stamp.for_kernel(),
            later: later.map(canvas),
            later_states: later.map(states),
            channel: self.channel(conditions),
            later_count: merge.later.len() as u32,
            basis: *tuning::BASIS,
            blend_biases: conditions.biases.blend,
            fade_biases: conditions.biases.fade,
        };
        let kernel = kernels::merge_blocks(conditions.is_fast.into());
        let grid = filter_grid(merge.current, 0);
        // SAFETY: as `Launcher` says.
        Ok(unsafe { self.job.queue.launch(kernel, grid, &params) }?)
    }

    fn wiener(&mut self, conditions: &Conditions<Map>, maps: Wiener<Map>) -> Result<()> {
        let Wiener { merged, estimate, means, output } = maps;
        let params = kernels::WienerParams {
            output: result(conditions, output),
            merged: merged.canvas.map,
            states: merged.states.map,
            means: means.map,
            estimate: estimate.map,
            channel: self.channel(conditions),
            basis: *tuning::BASIS,
            biases: conditions.biases.wiener.expect("this quality has them"),
        };
        let grid = filter_grid(output, 1);
        // SAFETY: as `Launcher` says.
        Ok(unsafe { self.job.queue.launch(kernels::wiener_blocks(), grid, &params) }?)
    }
}
