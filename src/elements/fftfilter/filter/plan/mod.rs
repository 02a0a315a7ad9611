//! What `cudafftfilter` computes, and how the work is cut up. No GStreamer and no CUDA.
//!
//! Multiplying a spectrum by a response is the same as convolving the picture with the response's
//! inverse transform, its impulse response. For most filters that dies away within a few dozen
//! pixels: its *reach*. Then a tile can be filtered on its own, if it has a margin that wide which is
//! thrown away afterwards (overlap-save). Where the margins would cost more than they save, the whole
//! frame is transformed at once. A narrow Gaussian needs no transform at all, and most other filters
//! only some slices of the spectrum. Beyond 8 bits both back ends run the same
//! [`Plan`], which is why they agree there.

mod analysis;
mod border;
mod correction;
mod cost;
mod deblur;
mod direct;
mod factors;
mod gate;
mod grid;
mod half;
mod hardware;
pub mod inverse;
mod mask;
mod method;
mod passes;
mod psf;
mod reach;
mod response;
mod slices;
mod table;
mod tiling;
mod view;

pub use analysis::Analysis;
pub use border::{Border, Fill, Wave};
pub use correction::{Correction, Lines, clipping};
pub use deblur::{Deblurring, Grain, Part, Span};
pub use direct::Direct;
pub use factors::{CELL_BYTES, Factors};
pub use gate::Gate;
pub use grid::Grid;
pub use hardware::{Hardware, Precision};
pub use mask::Mask;
pub use method::Method;
pub use passes::{Filter, Pass, Plan, Preparation};
pub use psf::{MAX_PSF_SIDE, Psf, remove_background};
pub use response::{DOUBT, Notch, PassBand, Response, Slope, laplacian, wiener};
pub use slices::{Remainder, pairs_of_slice};
pub use table::Table;
pub use tiling::{Kind, TileAxis, Tiling};
pub use view::{Drawing, LOG_SCALE, POWER_FLOOR, Subject};
