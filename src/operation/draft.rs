//! Settings that change all at once.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use glib::prelude::*;
use once_cell::sync::Lazy;

/// Properties are written to a draft. It is committed once GObject has sent all their
/// notifications, which for one `g_object_set` is after the last write. So no buffer sees half of
/// that call, even if a controller or another thread sends notifications in the middle of it.
#[derive(Default)]
pub struct Draft<Settings> {
    versions: Mutex<Versions<Settings>>,
}

#[derive(Default)]
struct Versions<Settings> {
    /// Shared with `committed` until the next write, so a steady stream copies nothing.
    draft: Arc<Settings>,
    /// The properties whose notifications are still to come.
    unannounced: BTreeSet<&'static str>,
    committed: Arc<Settings>,
    /// How often a name, a list or a choice has been set, as against a number that may be animated.
    edits: u64,
}

impl<Settings: Clone> Draft<Settings> {
    pub fn read<R>(&self, access: impl FnOnce(&Settings) -> R) -> R {
        access(&self.versions.lock().unwrap().draft)
    }

    pub fn write(&self, property: &glib::ParamSpec, change: impl FnOnce(&mut Settings)) {
        let mut versions = self.versions.lock().unwrap();
        versions.unannounced.insert(property.name());
        let kind = property.value_type();
        let is_edit = [glib::Type::STRING, gst::Array::static_type(), glib::Type::ENUM]
            .iter()
            .any(|edit| kind.is_a(*edit));
        versions.edits += u64::from(is_edit);
        change(Arc::make_mut(&mut versions.draft));
    }

    pub fn committed(&self) -> Arc<Settings> {
        self.versions.lock().unwrap().committed.clone()
    }

    pub fn edits(&self) -> u64 {
        self.versions.lock().unwrap().edits
    }

    /// Commits the draft if `announced` are the last notifications that it was waiting for.
    pub fn commit_if_whole(&self, element: &glib::Object, announced: &[glib::ParamSpec]) {
        let mut versions = self.versions.lock().unwrap();
        for spec in announced {
            versions.unannounced.remove(spec.name());
        }
        if versions.unannounced.is_empty() && !is_being_set(element) {
            versions.committed = versions.draft.clone();
        }
    }
}

/// One call's notifications can arrive in the middle of the next call. GObject has no API to tell,
/// but it attaches its queue of notifications under this name for as long as a call lasts.
fn is_being_set(element: &glib::Object) -> bool {
    static QUEUE: Lazy<glib::Quark> = Lazy::new(|| glib::Quark::from_str("GObject-notify-queue"));
    // SAFETY: the pointer is only tested, never followed.
    unsafe { element.qdata::<()>(*QUEUE) }.is_some()
}
