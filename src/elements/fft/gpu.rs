//! `cudafft` on the GPU: kernels/fft/fft.cu before and after cuFFT.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::plan::{Transform, in_three_dimensions};
use super::window::Window;
use crate::cuda::cufft::{Cufft, Kind, Plan};
use crate::cuda::{Cached, DeviceMemory, GpuJob, Result};
use crate::kernels::Kernel;
use crate::kernels::fft::*;
use crate::operation::values::Assigned;
use crate::samples::Real;

#[derive(Default)]
pub struct Engine {
    /// By their batch, which is a power of two so that buffers of many sizes share a few.
    plans: BTreeMap<usize, Plan>,
    planned_for: Option<Kind>,
    window: Cached<(Assigned<Window>, bool)>,
    /// Real input cannot be transformed in place.
    real: DeviceMemory,
    complex: DeviceMemory,
}

type Kernels<R> = (Kernel<GatherParams<R>>, Kernel<FinishParams<R>>);

impl Engine {
    pub fn run(
        &mut self,
        transform: &Transform,
        window: Option<&Arc<Window>>,
        job: &mut GpuJob,
    ) -> Result<()> {
        match transform.has_doubles() {
            true => self.run_in((fft_gather_f64(), fft_finish_f64()), transform, window, job),
            false => self.run_in((fft_gather_f32(), fft_finish_f32()), transform, window, job),
        }
    }

    fn run_in<R: Real>(
        &mut self,
        (gather, finish): Kernels<R>,
        transform: &Transform,
        window: Option<&Arc<Window>>,
        job: &mut GpuJob,
    ) -> Result<()> {
        let (queue, channels, points) = (job.queue, transform.channels(), transform.points());
        let bins: usize = transform.bins().iter().product();
        let count = transform
            .windows()
            .count_in(job.input().shapes()[0].rows / (channels * transform.input.parts()));
        // The kernels rely on this.
        assert_eq!(
            job.output().shapes()[0].bytes(),
            count * channels * bins * transform.output().0.bytes()
        );
        let (arrays, batch) = (count * channels, count.next_power_of_two() * channels);

        // At an odd length, cuFFT may take two real arrays as the parts of one complex array. The one's
        // NaN or rounding errors would show in the other, so such arrays are made complex themselves.
        let is_real =
            transform.is_real() && transform.size.last().is_some_and(|last| last % 2 == 0);
        let computed = if is_real { transform.bins() } else { transform.size.clone() };
        let kind =
            Kind { size: transform.size.clone(), is_real, has_doubles: transform.has_doubles() };
        if self.planned_for.replace(kind.clone()).as_ref() != Some(&kind) {
            self.plans.clear();
        }
        let plan = match self.plans.entry(batch) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                queue.prepare([gather.id, finish.id])?;
                place.insert(Cufft::get(&queue)?.plan(&queue, &kind, batch)?)
            }
        };
        let weights = window.map(|window| {
            let narrowed = || window.weights.iter().copied().map(R::narrow).collect::<Vec<_>>();
            self.window.get(&(window.into(), kind.has_doubles), |memory| {
                memory.upload(&queue, &narrowed())
            })
        });
        let spectrum_bytes = batch * computed.iter().product::<usize>() * 2 * size_of::<R>();
        let spectrum = self.complex.reserve(&queue, spectrum_bytes)?;
        let gathered = match kind.is_real {
            true => self.real.reserve(&queue, batch * points * size_of::<R>())?,
            false => spectrum,
        };
        job.upload_all()?;

        let sides = |sides: &[usize]| in_three_dimensions(sides).map(|side| side as u32);
        let before = GatherParams {
            output: gathered.into(),
            input: job.input().planes()[0].data.into(),
            window: weights.transpose()?.unwrap_or(0).into(),
            total: (arrays * points) as u32,
            sample_type: transform.input.sample_type as u32,
            input_parts: transform.input.parts() as u32,
            output_parts: if kind.is_real { 1 } else { 2 },
            window_parts: window.map_or(0, |window| window.parts as u32),
            channels: channels as u32,
            hop: transform.hop as u32,
            shape: sides(&transform.shape),
            size: sides(&transform.size),
            turn: transform.input_turn().map(|turn| turn as u32),
        };
        let after = FinishParams {
            output: job.output().planes()[0].data.into(),
            input: spectrum.into(),
            scale: R::narrow(transform.scale()),
            total: (arrays * bins) as u32,
            quantity: transform.quantity as u32,
            bins: sides(&transform.bins()),
            computed: sides(&computed),
            turn: transform.output_turn().map(|turn| turn as u32),
        };
        let array_bytes = points * before.output_parts as usize * size_of::<R>();
        // SAFETY: the input holds `count` windows, the output and the scratch were sized above, and a
        // window has the array's shape.
        unsafe {
            queue.launch_threads(gather, [arrays * points, 1, 1], &before)?;
            // cuFFT reads the spare arrays too.
            if batch > arrays {
                let spare = gathered + (arrays * array_bytes) as u64;
                queue.clear(spare, (batch - arrays) * array_bytes)?;
            }
            plan.run(&queue, [spectrum, gathered], transform.is_inverse)?;
            queue.launch_threads(finish, [arrays * bins, 1, 1], &after)
        }
    }
}
