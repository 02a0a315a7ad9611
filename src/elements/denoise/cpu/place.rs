//! What both passes look up for sixteen blocks of a row.

use super::super::steps::Conditions;
use super::map::{FRESH_STATE, Map, State, on_guide};
use super::network::States;
use crate::kernels::denoise::{KNOTS, STATE_FLOATS};
use crate::lanes::{LANES, Lanes};
use crate::numeric::lerp;

/// Rows for one task. Neighbouring tasks both work out the blocks between them.
pub const TASK_ROWS: usize = 64;

/// The blocks of row `j` from `first` on.
#[derive(Clone, Copy)]
pub struct Place {
    pub first: usize,
    pub j: usize,
}

impl Place {
    /// `state` takes a block's column and row.
    #[inline(always)]
    pub fn states(self, state: impl Fn(i32, i32) -> State) -> States {
        let mut states = [Lanes::ZERO; STATE_FLOATS];
        for lane in 0..LANES {
            let own = state((self.first + lane) as i32, self.j as i32);
            for i in 0..STATE_FLOATS {
                states[i].0[lane] = own[i];
            }
        }
        states
    }

    #[inline(always)]
    pub fn guide(self, &Conditions { guide, scale, .. }: &Conditions<Map>) -> States {
        match guide {
            Some(guide) => self.states(|i, j| {
                guide.state(on_guide(4 * i, scale.across) >> 2, on_guide(4 * j, scale.down) >> 2)
            }),
            None => FRESH_STATE.map(Lanes::all),
        }
    }

    #[inline(always)]
    pub fn variances(self, conditions: &Conditions<Map>) -> Lanes {
        let Conditions { noise, brightness, scale, .. } = conditions;
        let levels = Lanes::each(
            #[inline(always)]
            |lane| brightness.brightness(*scale, 4 * (self.first + lane) as i32, 4 * self.j as i32),
        );
        let squares = (levels - noise.darkest).max(Lanes::ZERO) * noise.knot_scale;
        let positions =
            Lanes::each(|lane| squares.0[lane].sqrt()).min(Lanes::all(KNOTS as f32 - 1.001));
        Lanes::each(|lane| {
            let knot = (positions.0[lane] as u8 as usize).min(KNOTS - 2);
            lerp(noise.by_level[knot], noise.by_level[knot + 1], positions.0[lane] - knot as f32)
        })
    }
}
