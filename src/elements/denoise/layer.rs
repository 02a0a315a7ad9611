//! Runs one layer of a network on the host.

use crate::kernels::denoise::networks::Layer;
use crate::lanes::{Lanes, one_turn_at_a_time, widest};

impl Layer {
    /// `parts` are its inputs, one after another.
    pub fn of(&self, parts: &[&[f32]]) -> Vec<f32> {
        let (inputs, mut outputs) = (parts.concat(), vec![0.0; self.outputs]);
        assert_eq!(inputs.len(), self.inputs);
        for (input, weights) in inputs.iter().zip(self.weights.chunks_exact(self.outputs)) {
            outputs.iter_mut().zip(weights).for_each(|(output, weight)| *output += input * weight);
        }
        outputs
    }

    /// For sixteen cases at once. It writes the first of `outputs`, of which it has a multiple of four.
    pub fn of_lanes(&self, biases: &[f32], inputs: &[Lanes], outputs: &mut [Lanes]) {
        assert_eq!(inputs.len(), self.inputs);
        assert!(self.outputs.is_multiple_of(4));
        let quads = outputs[..self.outputs].as_chunks_mut::<4>().0;
        let (weights, step) = (self.weights.as_chunks::<4>().0, quads.len());
        widest(
            #[inline(always)]
            || {
                for (index, (quad, biases)) in
                    quads.iter_mut().zip(biases.as_chunks::<4>().0).enumerate()
                {
                    let [mut a, mut b, mut c, mut d] = [Lanes::ZERO; 4];
                    for (number, input) in inputs.iter().enumerate() {
                        let four = &weights[number * step + index];
                        a += *input * four[0];
                        b += *input * four[1];
                        c += *input * four[2];
                        d += *input * four[3];
                        one_turn_at_a_time();
                    }
                    *quad = [a + biases[0], b + biases[1], c + biases[2], d + biases[3]];
                }
            },
        );
    }
}
