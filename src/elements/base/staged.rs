//! Settings that change all at once.

use std::sync::Mutex;

/// Properties are written to a draft. It is committed when GObject sends their notifications,
/// which for one `g_object_set` is after the last of them, so no buffer sees half of that call.
#[derive(Default)]
pub struct Staged<Settings> {
    versions: Mutex<Versions<Settings>>,
}

#[derive(Default)]
struct Versions<Settings> {
    draft: Settings,
    committed: Settings,
}

impl<Settings: Clone> Staged<Settings> {
    pub fn with_draft<R>(&self, access: impl FnOnce(&mut Settings) -> R) -> R {
        access(&mut self.versions.lock().unwrap().draft)
    }

    pub fn commit_draft(&self) {
        let mut versions = self.versions.lock().unwrap();
        versions.committed = versions.draft.clone();
    }

    pub fn committed(&self) -> Settings {
        self.versions.lock().unwrap().committed.clone()
    }
}
