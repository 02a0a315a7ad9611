//! The element tests. They load the built plugin as GStreamer would and use none of its source.
//!
//! `backend=cuda` runs on the real GPU where there is one, else on tests/stand-in.
//! `RSCUDA_TEST_DRIVER=gpu` or `stand-in` insists on one of them.

mod add;
mod bad_input;
mod blur;
mod cuda_memory;
mod docs;
mod endurance;
mod faults;
mod filter;
mod fork;
mod kernel_binding;
mod kernel_results;
mod manners;
mod neighbours;
mod notches;
mod pools;
mod regressions;
mod support;
mod threads;
mod views;
mod web;
