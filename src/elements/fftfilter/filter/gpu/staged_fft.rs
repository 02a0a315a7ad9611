//! The tables for kernels/fftfilter/staged_fft.h, and its launches.
//!
//! A point's number has a digit for each radix, and each digit has its own stride in the line. A stage transforms
//! over one digit. From the first digit to the last, stages take samples in order and leave frequencies with their
//! digits reversed. From the last to the first, they take those and leave them in order. So nothing is ever sorted.
//!
//! Every stage is a forward transform. Two forward transforms give the line back in reverse, so an inverse one
//! differs only in where its results are looked for.
//!
//! Bluestein's method takes any other length N. Since `2nk = n² + k² - (k - n)²`, the transform is a convolution with
//! the chirp `exp(i π n² / N)`, between two multiplications by its conjugate. That is two FFTs of a handier
//! length, with all the multiplications in their twiddles.

use std::collections::HashMap;
use std::f64::consts::{PI, TAU};

use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use super::plan::{CELL_BYTES, Factors, Precision};
use crate::cuda::{Address, DeviceInfo, DeviceMemory, Queue, Result};
use crate::kernels::fftfilter::{
    ForwardFft, HALF_BUILD, IN_DEVICE_MEMORY_BUILD, SINGLE_BUILD, Stage, StagedFft,
};
use crate::kernels::{In, Kernel, Plain};

/// The blocks of one launch, where each needs a line of device memory.
const MOST_BLOCKS_IN_DEVICE_MEMORY: usize = 128;

const MOST_LENGTHS_KEPT: usize = 16;

/// Tables on their way to one piece of device memory. Until then their addresses count from its start.
#[derive(Default)]
pub struct Tables(pub Vec<u32>);

impl Tables {
    pub fn add<T>(&mut self, words: impl IntoIterator<Item = u32>) -> In<T> {
        self.0.resize(self.0.len().next_multiple_of(32), 0);
        let offset = size_of_val(&self.0[..]) as Address;
        self.0.extend(words);
        offset.into()
    }

    pub fn add_points<T>(&mut self, points: impl IntoIterator<Item = Complex64>) -> In<T> {
        self.add(
            points
                .into_iter()
                .flat_map(|point| [point.re, point.im].map(|part| (part as f32).to_bits())),
        )
    }
}

impl StagedFft {
    /// Once its tables lie at `start`.
    pub fn placed(mut self, start: Address) -> Self {
        for Stage { groups, twiddles, matrix, .. } in &mut self.stages {
            [&mut groups.0, &mut twiddles.0, &mut matrix.0]
                .into_iter()
                .for_each(|table| *table += start);
        }
        self
    }
}

/// A factor for each point's number, which repeats with the length of the list.
type Twiddles = Vec<Complex64>;

/// A stage over a digit, or over none.
struct Step {
    digit: Option<usize>,
    twiddles: Option<Twiddles>,
}

fn turn(part: usize, whole: usize) -> Complex64 {
    Complex64::cis(-TAU * (part % whole) as f64 / whole as f64)
}

pub struct Line {
    factors: Factors,
    strides: Vec<usize>,
}

impl Line {
    pub fn new(length: usize, precision: Precision) -> Self {
        let factors = Factors::new(length, precision);
        Self { strides: factors.strides(), factors }
    }

    fn weight(&self, digit: usize) -> usize {
        self.factors.radices[digit + 1..].iter().product()
    }

    fn cell(&self, mut point: usize) -> u32 {
        let digits = self.factors.radices.iter().zip(&self.strides).rev();
        digits
            .map(|(radix, stride)| {
                let digit = point % radix;
                point /= radix;
                digit * stride
            })
            .sum::<usize>() as u32
    }

    /// The point at which the stages leave a frequency.
    fn reversed(&self, mut frequency: usize) -> usize {
        self.factors.radices.iter().fold(0, |point, radix| {
            let digit = frequency % radix;
            frequency /= radix;
            point * radix + digit
        })
    }

    fn negated(&self, point: usize) -> usize {
        (self.factors.points() - point) % self.factors.points()
    }

    /// The cell in which a sample goes in.
    pub fn given(&self, sample: usize) -> u32 {
        self.cell(sample)
    }

    pub fn bin(&self, frequency: usize) -> u32 {
        self.cell(if self.factors.is_bluestein() {
            self.negated(frequency)
        } else {
            self.reversed(frequency)
        })
    }

    /// The cell in which a sample comes back.
    pub fn wanted(&self, sample: usize) -> u32 {
        self.cell((self.factors.length - sample) % self.factors.length)
    }

    /// What lies between the stage of a digit and that of the next.
    fn between(&self, digit: usize) -> Option<Twiddles> {
        let weight = self.weight(digit);
        let period = weight * self.factors.radices[digit];
        (weight > 1).then(|| {
            (0..period).map(|point| turn(point / weight * (point % weight), period)).collect()
        })
    }

    fn to_reversed(&self) -> Vec<Step> {
        (0..self.strides.len())
            .map(|digit| Step { digit: Some(digit), twiddles: self.between(digit) })
            .collect()
    }

    fn to_ordered(&self) -> Vec<Step> {
        let step = |digit: usize| Step {
            digit: Some(digit),
            twiddles: digit.checked_sub(1).and_then(|next| self.between(next)),
        };
        (0..self.strides.len()).rev().map(step).collect()
    }

    /// With what they multiply the transform by. Samples go in from the line's start, and the frequencies come out
    /// backwards from its end. The way back is the mirror image of that.
    fn bluestein(&self, is_inverse: bool) -> (Vec<Step>, f64) {
        let (length, points) = (self.factors.length, self.factors.points());
        let chirp = |n: usize| {
            if n < length {
                Complex64::cis(-PI * (n * n % (2 * length)) as f64 / length as f64)
            } else {
                Complex64::ZERO
            }
        };
        let weights = |is_backwards: bool| {
            Some(
                (0..points)
                    .map(|n| chirp(if is_backwards { self.negated(n) } else { n }))
                    .collect(),
            )
        };
        let mut spectrum: Vec<_> = (0..points).map(|n| chirp(n.min(points - n)).conj()).collect();
        fft_plans::double(points, FftDirection::Forward).process(&mut spectrum);
        let mut filter = spectrum.clone();
        let root = (points as f64).sqrt();
        spectrum.iter().enumerate().for_each(|(k, gain)| filter[self.reversed(k)] = gain / root);

        let (mut there, mut back) = (self.to_reversed(), self.to_ordered());
        let last = there.len() - 1;
        (there[last].twiddles, back[last].twiddles) = (Some(filter), weights(!is_inverse));
        let weighing = Step { digit: None, twiddles: weights(is_inverse) };
        ([weighing].into_iter().chain(there).chain(back).collect(), root)
    }

    /// The forward transform is multiplied by `scale`.
    pub fn stages(&self, scale: f64, tables: &mut Tables) -> StagedFft {
        let mut fft = StagedFft { cells: self.factors.cells() as u32, ..StagedFft::zeroed() };
        for (is_inverse, scale) in [(false, scale), (true, 1.0)] {
            let (mut steps, gain) = match (self.factors.is_bluestein(), is_inverse) {
                (true, _) => self.bluestein(is_inverse),
                (false, false) => (self.to_reversed(), 1.0),
                (false, true) => (self.to_ordered(), 1.0),
            };
            // The last twiddles make up for the scales of all the stages.
            let last = steps.iter().rposition(|step| step.twiddles.is_some()).unwrap_or(0);
            let scales: Vec<_> =
                steps.iter().map(|step| self.matrix_scale(self.radix(step))).collect();
            let correction = scale / gain / scales.iter().product::<f64>();
            steps[last]
                .twiddles
                .get_or_insert(vec![Complex64::ONE])
                .iter_mut()
                .for_each(|twiddle| *twiddle *= correction);
            fft.count = steps.len() as u32;
            for (index, (step, scale)) in steps.iter().zip(scales).enumerate() {
                fft.stages[usize::from(is_inverse) * steps.len() + index] =
                    self.stage(step, scale, tables);
            }
        }
        fft
    }

    fn radix(&self, step: &Step) -> usize {
        step.digit.map_or(1, |digit| self.factors.radices[digit])
    }

    /// In fp16 a stage about keeps the size of its numbers, at the scale at which its matrix is rounded least.
    fn matrix_scale(&self, radix: usize) -> f64 {
        if self.factors.precision == Precision::Single || radix == 1 {
            return 1.0;
        }
        let parts: Vec<_> =
            (0..radix).flat_map(|k| [turn(k, radix).re, turn(k, radix).im]).collect();
        let error = |scale: f64| {
            parts
                .iter()
                .map(|part| (half::f16::from_f64(part * scale).to_f64() / scale - part).powi(2))
                .sum::<f64>()
        };
        let scales = (0..256).map(|step| {
            half::f16::from_f64((0.8 + f64::from(step) / 640.0) / (radix as f64).sqrt()).to_f64()
        });
        scales
            .map(|scale| (error(scale), scale))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("there are some")
            .1
    }

    /// The first point of each group. Any 8 in a row start in different banks, and any 2 half of the banks apart.
    fn groups(&self, radix: usize, weight: usize) -> Vec<usize> {
        let (mut groups, mut seen) = (Vec::new(), [0; 8]);
        for point in
            (0..self.factors.points()).filter(|point| (point / weight).is_multiple_of(radix))
        {
            let bank = self.cell(point) as usize % 8;
            seen[bank] += 1;
            groups.push((seen[bank], bank % 4, bank, point));
        }
        groups.sort_unstable();
        groups.into_iter().map(|(.., point)| point).collect()
    }

    fn stage(&self, step: &Step, scale: f64, tables: &mut Tables) -> Stage {
        let (radix, weight) = (self.radix(step), step.digit.map_or(1, |digit| self.weight(digit)));
        let (groups, twiddles) =
            (self.groups(radix, weight), step.twiddles.as_deref().unwrap_or_default());
        // Groups with the same twiddles share a row of them.
        let (mut rows, mut row_of) = (Vec::new(), HashMap::new());
        let word = |first: &usize| {
            let row = first.checked_rem(twiddles.len()).map(|phase| {
                *row_of.entry(phase).or_insert_with(|| {
                    rows.push(phase);
                    rows.len() as u32 - 1
                })
            });
            self.cell(*first) | row.unwrap_or(0) << 16
        };
        let words = tables.add(groups.iter().map(word));
        let run = if radix == 1 { 1 } else { self.factors.precision.lines() };
        let runs = (0..radix)
            .step_by(run)
            .flat_map(|start| rows.iter().map(move |phase| (phase, start..start + run)));
        let points = runs.flat_map(|(phase, run)| {
            run.map(move |k| twiddles[(phase + k * weight) % twiddles.len()])
        });
        Stage {
            groups: words,
            twiddles: tables.add_points(points),
            matrix: tables.add(
                (self.factors.precision == Precision::Half)
                    .then(|| matrix(radix, scale))
                    .into_iter()
                    .flatten(),
            ),
            radix: radix as u16,
            stride: step.digit.map_or(1, |digit| self.strides[digit]) as u16,
            count: groups.len() as u16,
            rows: rows.len() as u16,
        }
    }
}

/// The fragments of matrix B in staged_fft.h: by the result's cell, four of the input's cells, the lane, and the cell
/// among those.
fn matrix(radix: usize, scale: f64) -> impl Iterator<Item = u32> {
    (0..radix.div_ceil(4) * 256).map(move |index| {
        let (lane, input_cell) = (index / 4 % 32, index / 128 % 2 * 4 + index % 4);
        let (input, result) = (4 * input_cell + lane % 4, index / 256 * 4 + lane / 8);
        let factor = if input.max(result) < radix {
            turn(input * result, radix) * scale
        } else {
            Complex64::ZERO
        };
        let parts =
            if lane / 4 % 2 == 0 { [factor.re, -factor.im] } else { [factor.im, factor.re] };
        let [low, high] = parts.map(|part| u32::from(half::f16::from_f64(part).to_bits()));
        low | high << 16
    })
}

/// Which build of a kernel takes lines of that many cells where a block may have `shared_bytes`.
pub fn build(shared_bytes: usize, cells: usize, precision: Precision) -> usize {
    match precision {
        Precision::Half => HALF_BUILD,
        Precision::Single if cells * CELL_BYTES <= shared_bytes => SINGLE_BUILD,
        Precision::Single => IN_DEVICE_MEMORY_BUILD,
    }
}

/// As many as the registers allow while the blocks all run at once, or as many of them as shared memory holds.
fn threads(device: &DeviceInfo, cells: usize, precision: Precision, blocks: usize) -> usize {
    let (in_multiprocessor, cells_each) =
        if precision == Precision::Half { (512, 6) } else { (768, 8) };
    let fitting = (device.shared_bytes / (cells * CELL_BYTES)).max(1);
    let resident = blocks.div_ceil(device.multiprocessors).min(fitting);
    (in_multiprocessor / resident / 32 * 32).min(cells / cells_each).max(64)
}

/// For the launches on one queue.
#[derive(Default)]
pub struct Launcher {
    workspace: DeviceMemory,
    forward: HashMap<usize, (ForwardFft, DeviceMemory)>,
}

impl Launcher {
    /// A plain transform in float32. The tables of the last few lengths are kept.
    pub fn forward(&mut self, queue: &Queue, length: usize) -> Result<ForwardFft> {
        if let Some((fft, _)) = self.forward.get(&length) {
            return Ok(*fft);
        }
        if self.forward.len() == MOST_LENGTHS_KEPT {
            queue.wait()?;
            self.forward.clear();
        }
        let (line, mut tables, mut memory) =
            (Line::new(length, Precision::Single), Tables::default(), DeviceMemory::default());
        let stages = line.stages(1.0, &mut tables);
        let [samples, bins] = [Line::given, Line::bin]
            .map(|place| tables.add::<u32>((0..length).map(|point| place(&line, point))).0);
        let start = memory.upload(queue, &tables.0)?;
        let fft = ForwardFft {
            stages: stages.placed(start),
            samples: (start + samples).into(),
            bins: (start + bins).into(),
        };
        self.forward.insert(length, (fft, memory));
        Ok(fft)
    }

    /// Launches a grid of blocks that each have a line for `fft`. `params` puts it in the kernel's struct.
    ///
    /// # Safety
    ///
    /// As for [`Queue::launch`]. `fft` must have been made for `precision`.
    pub unsafe fn launch<P: Plain>(
        &mut self,
        queue: &Queue,
        (kernel, precision): (fn(usize) -> Kernel<P>, Precision),
        fft: StagedFft,
        [blocks, layers]: [usize; 2],
        params: impl Fn(StagedFft) -> P,
    ) -> Result<()> {
        let (cells, bytes) = (fft.cells as usize, fft.cells as usize * CELL_BYTES);
        let build = build(queue.device().shared_bytes, cells, precision);
        let kernel =
            kernel(build).with_threads(threads(queue.device(), cells, precision, blocks * layers));
        let (kernel, batch, workspace) = match build {
            IN_DEVICE_MEMORY_BUILD => {
                let batch = MOST_BLOCKS_IN_DEVICE_MEMORY.div_ceil(layers);
                (kernel, batch, self.workspace.reserve(queue, batch * layers * bytes)?.into())
            }
            _ => (kernel.with_shared(bytes), blocks, Plain::zeroed()),
        };
        for first in (0..blocks).step_by(batch) {
            let params = params(StagedFft { workspace, first_block: first as u32, ..fft });
            // SAFETY: each block has a line of its own; the rest is the caller's promise.
            unsafe { queue.launch(kernel, [batch.min(blocks - first), layers, 1], &params) }?;
        }
        Ok(())
    }
}
