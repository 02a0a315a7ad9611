//! Launches the kernels that gather what `autonotch` judges a frame by, and downloads that in one piece.

use std::mem::offset_of;

use super::filter::gpu::{Analyser, Engine, needs};
use super::plan::Hardware;
use super::search::{Findings, LEAST_PROMINENCE, Search};
use super::steps::{self, queue_steps};
use crate::cuda::{Address, DeviceMemory, GpuJob, Result};
use crate::kernels::KernelId;
use crate::kernels::common::{Components, MOST_COMPONENTS};
use crate::kernels::fftfilter::{
    Candidate, Found, PeakParams, SPOT_GRID, Spot, SpotParams, USUAL_CANDIDATES, find_peaks,
    take_spots,
};

/// Far more than any picture but a drawn one has.
const MOST_CANDIDATES: usize = 1 << 15;

/// For the search, and for whatever it may find.
pub fn kernels(search: &Search, hardware: Hardware) -> impl Iterator<Item = KernelId> {
    let analyses = search
        .analyses
        .iter()
        .flat_map(move |(analysis, _)| needs::of_analysis(analysis, hardware));
    let flicker = search.rows.iter().flat_map(|_| steps::kernels());
    analyses
        .chain([find_peaks().id, take_spots().id])
        .chain(flicker)
        .chain(needs::of_found_notches(hardware))
}

#[derive(Default)]
pub struct Searcher {
    analysers: [Analyser; MOST_COMPONENTS],
    found: DeviceMemory,
}

impl Searcher {
    pub fn search(
        &mut self,
        search: &Search,
        engine: &mut Engine,
        job: &mut GpuJob,
    ) -> Result<Findings> {
        let scratch = engine.prepare(&search.layout, job)?;
        let queue = &{ job.queue };
        let first_candidate = offset_of!(Found, candidates);
        self.found.reserve(queue, first_candidate + MOST_CANDIDATES * size_of::<Candidate>())?;
        let found = self.found.zeroed(queue, size_of::<Found>())?;
        let field = |offset: usize| found + offset as Address;

        for ((analysis, rings), analyser) in search.analyses.iter().zip(&mut self.analysers) {
            let ([width, height], components) = (analysis.size, &analysis.group.components);
            let peaks = PeakParams {
                power: analyser.power(job, analysis, scratch)?.values,
                count: field(offset_of!(Found, count)).into(),
                candidates: field(first_candidate).into(),
                rings: *rings,
                width: width as i32,
                height: height as i32,
                columns: analysis.columns() as u32,
                first_component: components.start as u32,
                capacity: MOST_CANDIDATES as u32,
                least_power: search.least_power(),
                least_ratio: LEAST_PROMINENCE.powi(2),
            };
            let earlier_spots = components.start * SPOT_GRID * SPOT_GRID * size_of::<Spot>();
            let spots = SpotParams {
                input: Components::new(&search.layout, &analysis.group, job.input().planes()),
                spots: field(offset_of!(Found, spots) + earlier_spots).into(),
            };
            // SAFETY: the first kernel wraps its reads into the spectrum and stops writing at the capacity.
            // The second clamps its reads, and `Found` has spots for every component.
            unsafe {
                let count = components.len();
                queue.launch_threads(find_peaks(), [height, width / 2 + 1, count], &peaks)?;
                queue.launch_threads(take_spots(), [SPOT_GRID, SPOT_GRID, count], &spots)?;
            }
        }
        if let Some(rows) = &search.rows {
            let (steps, ratios) =
                (field(offset_of!(Found, steps)), field(offset_of!(Found, ratios)));
            // SAFETY: `rows` has one component, and is spaced for at most `FLICKER_STEPS` steps.
            unsafe { queue_steps(job, &search.layout, rows, steps, Some(ratios)) }?;
        }

        let found = &self.found.download::<Found>(queue, 0, 1)?[0];
        let count = (found.count as usize).min(MOST_CANDIDATES);
        let steps = search.rows.as_ref().map_or(0, |rows| rows.count());
        Ok(Findings {
            candidates: if count > USUAL_CANDIDATES {
                self.found.download(queue, first_candidate, count)?
            } else {
                found.candidates[..count].into()
            },
            spots: found.spots.into(),
            steps: found.steps[..steps].into(),
            ratios: found.ratios[..steps].into(),
        })
    }
}
