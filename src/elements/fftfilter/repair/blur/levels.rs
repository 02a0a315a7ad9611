//! Brings parts of a frame to the host, here and in kernels/fftfilter/sum.cu. Both back ends give the same numbers.

use rayon::prelude::*;

use super::Look;
use super::filter::cpu::Reader;
use super::picture::Region;
use crate::cuda::Address;
use crate::failure::Result;
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{GatherParams, Patches, gather_levels};
use crate::layout::{Group, VideoLayout};
use crate::operation::Samples;
use crate::workers;

/// Some of a group's pixels.
pub struct Request {
    pub group: Group,
    /// Across and down.
    pub patches: [Patches; 2],
}

impl Request {
    pub fn rectangle(group: &Group, Region { corner, size }: Region) -> Self {
        let patches = [0, 1].map(|axis| {
            let side = size[axis] as u32;
            Patches { first: corner[axis] as u32, side, pitch: side, count: 1 }
        });
        Self { group: group.clone(), patches }
    }

    fn size(&self) -> [usize; 2] {
        self.patches.map(|patches| (patches.side * patches.count) as usize)
    }

    /// The low bits that must go for the sum of the components to fit 16.
    pub fn shift(&self, layout: &VideoLayout) -> u32 {
        ((layout.maximum * self.group.components.len() as u32).ilog2() + 1).saturating_sub(16)
    }
}

/// The sum of each pixel's components, row by row, with the patches side by side.
pub struct Levels {
    pub size: [usize; 2],
    pub values: Vec<u16>,
    /// What one level of every component adds to a value.
    pub scale: f32,
}

impl Levels {
    pub fn row(&self, y: usize) -> &[u16] {
        &self.values[y * self.size[0]..][..self.size[0]]
    }
}

/// On the GPU they all come back in one wait.
pub fn gather(look: &mut Look, requests: &[Request]) -> Result<Vec<Levels>> {
    let layout = look.layout;
    let count = |request: &Request| request.size().iter().product::<usize>();
    let total: usize = requests.iter().map(count).sum();
    let mut values = match &mut *look.samples {
        Samples::Cpu(inputs, _) => workers::COMPUTE.run(|| {
            let mut values = vec![0; total];
            let mut rest = &mut values[..];
            for request in requests {
                let own = rest.split_off_mut(..count(request)).expect("the total counts it");
                let reader =
                    |component| Reader::new(layout, &request.group, component, &inputs.current[0]);
                let readers: Vec<_> = request.group.components.clone().map(reader).collect();
                add_up(&readers, request, request.shift(layout), own);
            }
            values
        }),
        Samples::Gpu(job) => {
            let scratch = &mut look.engines.gpu.prepare(layout, job)?.scratch;
            let mut next = scratch.reserve(&job.queue, total * size_of::<u16>())?;
            for request in requests {
                let ([x, y], [width, height]) = (request.patches, request.size());
                let input = Components::new(layout, &request.group, job.input().planes());
                let params =
                    GatherParams { input, levels: next.into(), x, y, shift: request.shift(layout) };
                let end = |patches: Patches| {
                    patches.first + (patches.count - 1) * patches.pitch + patches.side
                };
                assert!(end(x) as i32 <= input.width && end(y) as i32 <= input.height);
                // SAFETY: the patches lie in the group, and the scratch was just reserved for all requests.
                unsafe { job.queue.launch_threads(gather_levels(), [width, height, 1], &params) }?;
                next += (count(request) * size_of::<u16>()) as Address;
            }
            scratch.download(&job.queue, 0, total)?
        }
    };

    // From the last, so that the first keeps the memory and is not copied.
    let split = |request: &Request| Levels {
        size: request.size(),
        values: match values.len() - count(request) {
            0 => std::mem::take(&mut values),
            before => values.split_off(before),
        },
        scale: request.group.components.len() as f32 / (1 << request.shift(layout)) as f32,
    };
    let mut all: Vec<_> = requests.iter().rev().map(split).collect();
    all.reverse();
    Ok(all)
}

fn add_up(readers: &[Reader], request: &Request, shift: u32, values: &mut [u16]) {
    let [columns, rows] = request.patches.map(|Patches { first, side, pitch, count }| -> Vec<_> {
        let starts = (0..count).map(|patch| (first + patch * pitch) as usize);
        starts.flat_map(|start| start..start + side as usize).collect()
    });
    values.par_chunks_mut(columns.len()).zip(rows).with_min_len(32).for_each(|(row, y)| {
        let mut sums = vec![0.0; row.len()];
        for level in readers.iter().map(|reader| reader.row(y)) {
            sums.iter_mut().zip(&columns).for_each(|(sum, x)| *sum += level(*x));
        }
        let scale = 0.5_f32.powi(shift as i32);
        row.iter_mut().zip(sums).for_each(|(value, sum)| *value = (sum * scale) as u16);
    });
}
