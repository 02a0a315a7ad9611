//! Measures a blurred frame's noise, in patches that are spread over it.
//!
//! Blur leaves next to nothing at the highest frequencies, so what the quieter patches have there is the sensor's. A JPEG
//! has nothing there either. Its error shows as steps between its blocks, so each patch straddles a corner of those.

use super::Look;
use super::levels::{Levels, Request, gather};
use super::plan::Grain;
use crate::failure::Result;
use crate::kernels::fftfilter::Patches;
use crate::layout::Group;
use crate::numeric::quantile;

/// Of a patch and of a JPEG's block.
const SIDE: usize = 8;
/// Into its block, so that a patch's first half crosses the block's middle and its second half the block's end.
const INSET: usize = 2;
const MOST_PATCHES: usize = 16;
/// The share of the patches that are taken for noise alone, and where that lies in the spread of such patches' powers.
const QUIET_SHARE: f32 = 0.3;
const QUIET_POWER: f32 = 0.75;
/// Of the steps' variance, what the error is worth as white noise.
const BLOCK_SHARE: f32 = 0.8;
/// Of black to white. A larger step is the picture's own.
const MOST_STEP: f32 = 0.03;
/// The units from darkest to brightest in a well-exposed picture's patches, and the most that its noise has.
const USUAL_SPREAD: f32 = 200.0;
const MOST_NOISE: f32 = 4.0;

pub fn patches(group: &Group) -> Request {
    let patches = [group.width, group.height].map(|length| {
        let blocks = length.saturating_sub(INSET) / SIDE;
        let count = blocks.clamp(1, MOST_PATCHES);
        let apart = blocks.saturating_sub(1) / (count - 1).max(1);
        let skipped = (blocks.saturating_sub(1) - apart * (count - 1)) / 2;
        Patches {
            first: if blocks > 0 { (INSET + skipped * SIDE) as u32 } else { 0 },
            side: SIDE.min(length) as u32,
            pitch: (apart.max(1) * SIDE) as u32,
            count: count as u32,
        }
    });
    Request { group: group.clone(), patches }
}

/// Of all the groups that the filter works on.
pub fn of_groups(look: &mut Look) -> Result<Vec<(Group, Grain)>> {
    let groups = Group::all(look.layout, look.is_interlaced, look.settings.luma_only);
    let singly = |group: &Group| {
        let single =
            |index: usize| patches(&Group { components: index..index + 1, ..group.clone() });
        group.components.clone().map(single).collect::<Vec<_>>()
    };
    let all = gather(look, &groups.iter().flat_map(singly).collect::<Vec<_>>())?;
    let (range, mut rest, mut first) = (look.layout.components[0].range as f32, &all[..], None);
    let measure = |group: Group| {
        let components = rest.split_off(..group.components.len()).expect("each was gathered");
        let grain = measure(components, range);
        // Cameras and codecs smooth chroma, which hides its noise and leaves the coarse part. So it counts as no
        // cleaner than the first group.
        let first = *first.get_or_insert(grain);
        (group, Grain { noise: grain.noise.max(first.noise), ..first })
    };
    Ok(groups.into_iter().map(measure).collect())
}

/// `components` are gathered `patches`, and `range` is from black to white.
pub fn measure(components: &[Levels], range: f32) -> Grain {
    let noise = (components.iter().map(|levels| variance(levels, range)).sum::<f32>()
        / components.len() as f32)
        .sqrt();
    let spread = |levels: &Levels| {
        let (least, most) = levels
            .values
            .iter()
            .fold((u16::MAX, 0), |(least, most), level| (least.min(*level), most.max(*level)));
        f32::from(most - least) / levels.scale
    };
    let unit = components.iter().map(spread).fold(1.0, f32::max) / USUAL_SPREAD;
    Grain { noise, unit: unit.max(noise / MOST_NOISE).min(range / 255.0) }
}

fn variance(levels: &Levels, range: f32) -> f32 {
    let (mut powers, mut in_blocks, mut between_blocks) = (Vec::new(), 0.0, 0.0);
    let most_step = 2.0 * MOST_STEP * range * levels.scale;
    let corners = |axis: usize| (0..levels.size[axis] / SIDE).map(|patch| patch * SIDE);
    for (left, top) in corners(1).flat_map(|top| corners(0).map(move |left| (left, top))) {
        let rows: [[f32; SIDE]; SIDE] = std::array::from_fn(|y| {
            let row = &levels.row(top + y)[left..][..SIDE];
            std::array::from_fn(|x| row[x].into())
        });
        let columns: [[f32; SIDE]; SIDE] = std::array::from_fn(|x| rows.map(|row| row[x]));
        // What a parabola through four samples leaves, which is twice a step between the middle two.
        let steps = [0, SIDE / 2].map(|half| {
            let step = |lines: &[[f32; SIDE]], at: usize| {
                (lines[0][at] - lines[3][at] + 3.0 * (lines[2][at] - lines[1][at]))
                    .abs()
                    .min(most_step)
            };
            let both: [f32; SIDE] =
                std::array::from_fn(|at| step(&rows[half..], at) + step(&columns[half..], at));
            both.iter().sum::<f32>()
        });
        let mut squares = [0.0; SIDE - 2];
        for y in 0..SIDE - 2 {
            let bends: [f32; SIDE] =
                std::array::from_fn(|x| rows[y][x] - 2.0 * rows[y + 1][x] + rows[y + 2][x]);
            for (x, sum) in squares.iter_mut().enumerate() {
                *sum += (bends[x] - 2.0 * bends[x + 1] + bends[x + 2]).powi(2);
            }
        }
        let power: f32 = squares.iter().sum();
        // A clipped area or a bar says nothing.
        if steps != [0.0; 2] {
            // Both filters' squares add up to 6.
            powers.push(power / (36 * (SIDE - 2).pow(2)) as f32);
            (in_blocks, between_blocks) = (in_blocks + steps[0], between_blocks + steps[1]);
        }
    }
    if powers.is_empty() {
        return 0.0;
    }
    let [in_blocks, between_blocks] =
        [in_blocks, between_blocks].map(|sum| (sum / (4 * SIDE * powers.len()) as f32).powi(2));
    // The two also differ by chance.
    let blocking = (between_blocks - 1.3 * in_blocks).max(0.0);
    (quantile(powers, QUIET_SHARE) / QUIET_POWER + BLOCK_SHARE * blocking) / levels.scale.powi(2)
}
