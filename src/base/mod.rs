//! What all elements share. An element is an [`Element`] description and an [`Operation`]; the GObject
//! that GStreamer sees is made from those, so an element has no virtual methods of its own to write.
//!
//! | File | Job |
//! |---|---|
//! | `element.rs`, `operation.rs` | What an element supplies |
//! | `transform.rs` | The BaseTransform: pads, events, queries |
//! | `core.rs` | What any base does: properties, start and stop, caps, contexts, the bus |
//! | `run.rs` | The state from start to stop, and a buffer's way through it |
//! | `staged.rs`, `controls.rs` | Settings, from `g_object_set` to the operation |
//! | `arrays.rs`, `position.rs` | Whole samples, and their place in the stream |

mod arrays;
mod controls;
mod core;
mod element;
mod operation;
mod position;
pub mod properties;
mod run;
mod staged;
mod transform;

pub use self::controls::controls;
pub use self::element::Element;
pub use self::operation::{Facts, Job, Negotiation, Operation, Report, Settings, Setup, Window};
pub use crate::format::caps::Accepts;
pub use crate::session::Samples;
