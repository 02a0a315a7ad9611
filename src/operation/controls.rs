//! Settings that change all at once.
//!
//! Properties are written to a draft. It is committed once GObject has sent all their notifications, which for
//! one `g_object_set` is after the last write. So no buffer sees half of that call, even if a controller or
//! another thread sends notifications in the middle of it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use gst::prelude::*;
use once_cell::sync::Lazy;

use super::worker::{Worker, WorkerOf};
use super::{Negotiation, Operation, Settings};

/// An element's properties, for any thread. An index is that of a row in their table.
pub trait Controls: Send + Sync {
    fn set(&self, element: &gst::Element, index: usize, value: &glib::Value);
    fn get(&self, index: usize) -> glib::Value;
    /// Commits the draft if `announced` are the last notifications that it was waiting for.
    fn commit_if_whole(&self, element: &gst::Element, announced: &[glib::ParamSpec]);
    fn committed(&self) -> Arc<dyn Negotiation>;
    fn new_worker(&self) -> Box<dyn Worker>;
}

pub fn controls_for<O: Operation>() -> Box<dyn Controls> {
    Box::new(ControlsOf::<O>(Arc::default()))
}

struct ControlsOf<O: Operation>(Arc<Mutex<Versions<O::Settings>>>);

#[derive(Default)]
struct Versions<S> {
    /// Shared with `committed` until the next write, so a steady stream copies nothing.
    draft: Arc<S>,
    /// The properties whose notifications are still to come.
    unannounced: BTreeSet<&'static str>,
    committed: Arc<S>,
    /// How often a name, a list or a choice has been set, as against a number that may be animated.
    edits: u64,
}

impl<O: Operation> Controls for ControlsOf<O> {
    fn set(&self, element: &gst::Element, index: usize, value: &glib::Value) {
        let (table, mut versions) = (O::Settings::properties(), self.0.lock().unwrap());
        let edits = [glib::Type::STRING, gst::Array::static_type(), glib::Type::ENUM];
        versions.edits += u64::from(edits.iter().any(|kind| value.type_().is_a(*kind)));
        versions.unannounced.insert(table[index].name);

        let draft = Arc::make_mut(&mut versions.draft);
        let followers = table.iter().filter(|row| row.follows_others);
        let mut followers: Vec<_> = followers.map(|row| (row, (row.get)(draft))).collect();
        (table[index].set)(draft, value);
        draft.after_set(table[index].name);
        followers.retain(|(row, before)| !GstValueExt::eq(&(row.get)(draft), before));
        drop(versions);
        followers.iter().for_each(|(row, _)| element.notify(row.name));
    }

    fn get(&self, index: usize) -> glib::Value {
        (O::Settings::properties()[index].get)(&self.0.lock().unwrap().draft)
    }

    fn commit_if_whole(&self, element: &gst::Element, announced: &[glib::ParamSpec]) {
        let mut versions = self.0.lock().unwrap();
        for spec in announced {
            versions.unannounced.remove(spec.name());
        }
        if versions.unannounced.is_empty() && !is_being_set(element) {
            versions.committed = versions.draft.clone();
        }
    }

    fn committed(&self) -> Arc<dyn Negotiation> {
        self.0.lock().unwrap().committed.clone()
    }

    fn new_worker(&self) -> Box<dyn Worker> {
        let versions = self.0.clone();
        Box::new(WorkerOf::<O>::new(move || {
            let versions = versions.lock().unwrap();
            (versions.committed.clone(), versions.edits)
        }))
    }
}

/// One call's notifications can arrive in the middle of the next call. GObject has no API to tell,
/// but it attaches its queue of notifications under this name for as long as a call lasts.
fn is_being_set(element: &gst::Element) -> bool {
    static QUEUE: Lazy<glib::Quark> = Lazy::new(|| glib::Quark::from_str("GObject-notify-queue"));
    // SAFETY: the pointer is only tested, never followed.
    unsafe { element.qdata::<()>(*QUEUE) }.is_some()
}
