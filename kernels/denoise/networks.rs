//! The denoiser's trained weights, which scripts/denoiser/train.py writes to weights/.
//!
//! A file is a run of little-endian floats. Each layer has its numbers of inputs and outputs, and then
//! its weights, input by input.

use std::fmt::Write;
use std::sync::LazyLock;

pub struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    pub weights: Vec<f32>,
}

/// Hands out a file's layers in turn.
pub fn layers(file: &[u8]) -> impl FnMut() -> Layer {
    let mut floats = file.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
    move || {
        let [inputs, outputs] = [(); 2].map(|()| floats.next().expect("a layer is left") as usize);
        let weights = (0..inputs * outputs).map(|_| floats.next().expect("the layer is whole"));
        Layer { inputs, outputs, weights: weights.collect() }
    }
}

/// Sets the gains of a block's coefficients from the energies of its bands.
pub struct Network {
    /// From what is known of the noise, to the biases of the next three layers.
    pub biases: Layer,
    pub first: Layer,
    /// What this gives is added to what it takes.
    pub middle: Layer,
    pub last: Layer,
    /// From each band's energy straight to its own output.
    pub direct: Layer,
}

/// Those of one `quality`.
pub struct Networks {
    /// From the meter's summary of the noise, to the few numbers that the biases depend on.
    pub traits: Layer,
    pub blend: Network,
    pub fade: Network,
    pub wiener: Option<Network>,
}

impl Networks {
    fn read(file: &[u8], has_second_pass: bool) -> Self {
        let mut next = layers(file);
        let traits = next();
        let mut network = || Network {
            biases: next(),
            first: next(),
            middle: next(),
            last: next(),
            direct: next(),
        };
        Self { traits, blend: network(), fade: network(), wiener: has_second_pass.then(network) }
    }

    pub fn of(is_fast: bool) -> &'static Self {
        static FAST: LazyLock<Networks> =
            LazyLock::new(|| Networks::read(include_bytes!("weights/fast.f32"), false));
        static HIGH: LazyLock<Networks> =
            LazyLock::new(|| Networks::read(include_bytes!("weights/high.f32"), true));
        if is_fast { &FAST } else { &HIGH }
    }
}

/// The weights as C++. There each becomes part of its instruction, and so costs no load.
pub fn header() -> String {
    let mut text = String::from("// Made from kernels/denoise/weights/.\n#pragma once\n");
    let (fast, high) = (Networks::of(true), Networks::of(false));
    let named = [
        ("FastBlend", &fast.blend),
        ("FastFade", &fast.fade),
        ("HighBlend", &high.blend),
        ("HighFade", &high.fade),
    ];
    let wiener = high.wiener.as_ref().map(|network| ("Wiener", network));
    for (name, Network { first, middle, last, direct, .. }) in named.into_iter().chain(wiener) {
        let _ = writeln!(text, "struct {name} {{");
        for (name, Layer { inputs, outputs, weights }) in
            [("First", first), ("Middle", middle), ("Last", last), ("Direct", direct)]
        {
            let list: String = weights.iter().map(|weight| format!("{weight:e}f,")).collect();
            let _ = writeln!(
                text,
                "  struct {name} {{
    static constexpr int kInputs = {inputs}, kOutputs = {outputs};
    static DEVICE float weight(int index) {{
      static constexpr float kAll[] = {{{list}}};
      return kAll[index];
    }}
  }};"
            );
        }
        text.push_str("};\n");
    }
    text
}
