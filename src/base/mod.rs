//! The GStreamer side of the elements: two base classes, and what both of them share.
//!
//! | File | Job |
//! |---|---|
//! | `transform.rs` | The base for one input: pads, events, queries |
//! | `aggregator/` | The base for several, and which of their buffers go together |
//! | `subclass.rs` | What an element gives its base, and what it inherits |
//! | `core.rs` | Properties, start and stop, and the bus |
//! | `negotiation.rs` | Caps, CUDA contexts and pools |
//! | `arrays.rs`, `framer.rs`, `position.rs` | Whole samples, whole arrays, and their place in the stream |

mod aggregator;
mod arrays;
mod core;
mod framer;
mod negotiation;
mod overlap;
mod position;
pub mod subclass;
mod transform;

pub use self::aggregator::Aggregator;
pub use self::subclass::CudaElementImpl;
pub(crate) use self::subclass::inherit;
pub use self::transform::Transform;
