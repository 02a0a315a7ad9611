//! Settings that change all at once.

use std::collections::BTreeSet;
use std::sync::Mutex;

/// Properties are written to a draft. It is committed once GObject has sent all their
/// notifications, which for one `g_object_set` is after the last write. So no buffer sees half of
/// that call, even if a controller or another thread sends notifications in the middle of it.
#[derive(Default)]
pub struct Staged<Settings> {
    versions: Mutex<Versions<Settings>>,
}

#[derive(Default)]
struct Versions<Settings> {
    draft: Settings,
    /// The properties whose notifications are still to come.
    unannounced: BTreeSet<&'static str>,
    committed: Settings,
}

impl<Settings: Clone> Staged<Settings> {
    pub fn read<R>(&self, access: impl FnOnce(&Settings) -> R) -> R {
        access(&self.versions.lock().unwrap().draft)
    }

    pub fn write(&self, property: &glib::ParamSpec, change: impl FnOnce(&mut Settings)) {
        let mut versions = self.versions.lock().unwrap();
        versions.unannounced.insert(property.name());
        change(&mut versions.draft);
    }

    pub fn committed(&self) -> Settings {
        self.versions.lock().unwrap().committed.clone()
    }
}

pub trait Commit {
    /// `None` commits whatever has been written.
    fn commit(&self, announced: Option<&[glib::ParamSpec]>);
}

impl<Settings: Clone> Commit for Staged<Settings> {
    fn commit(&self, announced: Option<&[glib::ParamSpec]>) {
        let mut versions = self.versions.lock().unwrap();
        versions.unannounced.retain(|name| {
            announced.is_some_and(|specs| specs.iter().all(|spec| spec.name() != *name))
        });
        if versions.unannounced.is_empty() {
            versions.committed = versions.draft.clone();
        }
    }
}
