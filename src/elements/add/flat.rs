//! Flat-field correction: the gain that makes a picture of an even field come out even.
//!
//! With `F` the flat less its dark, a sample's gain is `mean(F) / F`. The mean is taken for each
//! of R, G and B or each Bayer site, so the colour balance stays as it is.

use super::plan::{Gains, Operand, gain_shapes};
use crate::files::frame::{self, Levels};
use crate::layout::VideoLayout;

pub fn gains(video: &VideoLayout, flat: &Levels, operand: Option<&Operand>, weight: f64) -> Gains {
    let mut fields = flat[video.intensity()].to_vec();
    if let Some(Operand { samples, pedestal }) = operand {
        let darks = frame::levels(samples, video);
        for (level, dark) in fields.iter_mut().flatten().zip(darks.iter().flatten()) {
            *level += (weight * (f64::from(*dark) - pedestal)) as f32;
        }
    }

    let mut gains = Gains::zeroed(&gain_shapes(video));
    // Alpha and padding keep this.
    gains.bytes_mut().as_chunks_mut().0.fill(1_f32.to_le_bytes());
    for (index, component) in video.components.iter().enumerate() {
        // Chroma takes the gain of the pixels that it covers.
        let (source, [across, down]) =
            if component.is_chroma { (0, component.step) } else { (index, [1, 1]) };
        let (field, width) = (&fields[source], video.components[source].width);
        let mean = field.iter().copied().map(f64::from).sum::<f64>() / field.len() as f64;
        let [first, step] = [component.offset, component.pixel_bytes]
            .map(|bytes| bytes / video.sample_type.bytes());
        for (y, rows) in field.chunks(width * down).enumerate() {
            let row = gains.row_mut(component.plane, component.first_row + y * component.row_step);
            for (x, gain) in row.as_chunks_mut().0[first..]
                .iter_mut()
                .step_by(step)
                .take(component.width)
                .enumerate()
            {
                let covered =
                    rows.chunks(width).flat_map(|row| row[x * across..].iter().take(across));
                let (sum, count) = covered
                    .fold((0.0, 0.0), |(sum, count), level| (sum + f64::from(*level), count + 1.0));
                *gain = (if sum > 0.0 && mean > 0.0 { mean * count / sum } else { 1.0 } as f32)
                    .to_le_bytes();
            }
        }
    }
    gains
}
