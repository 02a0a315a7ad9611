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
mod core;
mod framer;
pub mod position;
mod subclass;
mod transform;

pub use self::subclass::{Element, Sinks};
pub use crate::operation::controls::controls;
