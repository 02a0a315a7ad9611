//! What all elements share. An element is an [`Element`] description and an [`Operation`]; the GObject
//! that GStreamer sees is made from those, so an element has no virtual methods of its own to write.
//!
//! | File | Job |
//! |---|---|
//! | `element.rs`, `operation.rs` | What an element supplies |
//! | `transform.rs` | The base for one input: pads, events, queries |
//! | `aggregator/` | The base for several, and which of their buffers go together |
//! | `core.rs` | What any base does: properties, start and stop, caps, contexts, the bus |
//! | `run.rs` | The state from start to stop, and a buffer's way through it |
//! | `staged.rs`, `controls.rs` | Settings, from `g_object_set` to the operation |
//! | `output.rs` | The caps and metas of an output that is unlike the input |
//! | `arrays.rs`, `groups.rs`, `position.rs` | Whole samples, whole arrays, and their place in the stream |

mod aggregator;
mod arrays;
mod controls;
mod core;
mod element;
mod groups;
mod operation;
mod output;
mod position;
pub mod properties;
mod run;
mod staged;
mod transform;

pub use self::controls::controls;
pub use self::element::{Element, Sinks};
pub use self::groups::{Grouping, Windows};
pub use self::operation::{
    Facts, Formats, Job, Negotiation, Operation, Report, Settings, Setup, Window,
};
pub use self::output::Output;
pub use crate::format::caps::Accepts;
pub use crate::session::Samples;
