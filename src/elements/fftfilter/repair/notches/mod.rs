pub mod cpu;
mod flicker;
pub mod gpu;
mod peaks;
pub mod search;
pub mod tracker;
