//! The element tests. They load the built plugin as GStreamer would and use none of its source.
//!
//! `backend=cuda` runs on the real GPU where there is one, else on tests/stand-in.
//! `RSCUDA_TEST_DRIVER=gpu` or `stand-in` insists on one of them.

#[macro_use]
extern crate case;

mod add;
mod bad_input;
mod bayer;
mod blur;
mod chains;
mod choices;
mod combine;
mod cuda_memory;
mod deblur;
mod denoise;
mod denoise_cameras;
mod denoise_noise;
mod denoise_stream;
mod docs;
mod endurance;
mod faults;
mod fft;
mod filter;
mod first_frame;
mod fork;
mod formats;
mod found_blur;
mod interference;
mod kernel_binding;
mod kernel_compiling;
mod kernel_files;
mod kernel_outputs;
mod kernel_ports;
mod kernel_results;
mod kernel_trials;
mod manners;
mod methods;
mod neighbours;
mod notches;
mod nvmm;
mod nvmm_habits;
mod nvmm_nvidia;
mod pairing;
mod pools;
mod regressions;
mod shared_memory;
mod stream_events;
mod streams;
mod stripes;
mod support;
mod tensor_cores;
mod threads;
mod views;
mod web;

fn main() -> std::process::ExitCode {
    support::runner::run_all()
}
