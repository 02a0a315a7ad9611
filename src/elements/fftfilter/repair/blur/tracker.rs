//! Holds a blur from frame to frame, and decides when to search again.
//!
//! A search takes far longer than a frame. But every frame's sharpest block is measured, and a frame that is much sharper
//! there than the one that was searched keeps clear of the held blur until a search has seen it.

use std::sync::{Arc, OnceLock};

use super::Look;
use super::detail::crispness;
use super::levels::{Request, gather};
use super::picture::Region;
use super::search::{Blur, Finding, Snapshot, analysis, searched};
use crate::failure::Result;
use crate::layout::Group;
use crate::workers;

/// Frames from one search to the next. One that only confirms the held blur is quick.
const SEARCH_INTERVAL: u32 = 32;
/// The factors on the sharpest block's energy that bring the next search forward, and that keep a live frame clear
/// of the held blur meanwhile.
const SHARPER: f32 = 1.3;
const MUCH_SHARPER: f32 = 2.0;
/// A search is left out, up to this many times running, while the frames keep this share of their crispness.
const MOST_SPARED: u32 = 15;
const CRISP_SHARE: f32 = 0.85;
/// Of the middle of the frame, whose crispness that is.
const CRISP_SIDE: usize = 1024;

#[derive(Default)]
pub struct Tracker {
    held: Option<Finding>,
    frames_to_wait: u32,
    /// Where a live stream's search will leave its result. The search has a weak reference.
    pending: Option<Arc<OnceLock<Option<Finding>>>>,
    has_searched: bool,
    /// After a search that found nothing: how crisp the frames have been since, and how many more searches that may spare.
    unblurred: Option<(f32, u32)>,
}

impl Tracker {
    /// Whether any search has ended.
    pub fn has_searched(&self) -> bool {
        self.has_searched
    }

    /// Takes each frame, and returns the blur to undo in it.
    pub fn update(&mut self, look: &mut Look) -> Result<Option<&Arc<Blur>>> {
        let group = analysis(look).group;
        let Some(region) = searched(&group) else {
            self.has_searched = true;
            return Ok(None);
        };
        if let Some(ended) = self.pending.take_if(|result| Arc::weak_count(result) == 0) {
            (self.held, self.has_searched) = (ended.get().cloned().flatten(), true);
        }
        let sharpening = match &self.held {
            Some(held) => held.bends.most(look, &group, region)? / held.most_energy.max(1.0),
            None => 0.0,
        };
        let mut is_in_doubt = sharpening > MUCH_SHARPER;
        self.frames_to_wait = self.frames_to_wait.saturating_sub(1);
        if self.pending.is_none()
            && (self.frames_to_wait == 0 || sharpening > SHARPER || look.is_still)
        {
            self.frames_to_wait = SEARCH_INTERVAL;
            if !self.stays_crisp(look, &group)? {
                self.search(look, region)?;
                is_in_doubt &= self.pending.is_some();
            }
        }
        Ok(self.held.as_ref().filter(|_| !is_in_doubt).map(|held| &held.blur))
    }

    /// Whether the video has grown no softer since a search found nothing. Most video is sharp, and this spares it the time.
    fn stays_crisp(&mut self, look: &mut Look, group: &Group) -> Result<bool> {
        let unblurred = self.unblurred.take();
        if look.is_still || self.held.is_some() {
            return Ok(false);
        }
        let sides = [group.width, group.height];
        let middle = Region::round(sides.map(|side| side / 2), CRISP_SIDE, sides);
        let levels = gather(look, &[Request::rectangle(group, middle)])?.remove(0);
        let now = workers::COMPUTE.run(|| crispness(&levels));
        let spared = unblurred.filter(|(before, left)| *left > 0 && now >= CRISP_SHARE * before);
        self.unblurred =
            Some(spared.map_or((now, MOST_SPARED), |(before, left)| (now.max(before), left - 1)));
        Ok(spared.is_some())
    }

    fn search(&mut self, look: &mut Look, region: Region) -> Result<()> {
        let (snapshot, held) = (Snapshot::take(look, region)?, self.held.clone());
        if look.report.is_live() {
            let result = Arc::downgrade(self.pending.insert(Arc::default()));
            workers::BACKGROUND.start(move || {
                // The stream may have moved on, before or during the search.
                let found = (result.strong_count() > 0).then(|| snapshot.search(held)).flatten();
                if let Some(place) = result.upgrade() {
                    place.get_or_init(|| found);
                }
            });
        } else {
            let held = held.filter(|_| !look.is_still);
            (self.held, self.has_searched) = (workers::COMPUTE.run(|| snapshot.search(held)), true);
        }
        Ok(())
    }
}
