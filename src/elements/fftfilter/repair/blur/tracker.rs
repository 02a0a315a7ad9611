//! Holds a blur from frame to frame, and decides when to search again.
//!
//! A search takes far longer than a frame. But a blur that is held is tested on a small part of every frame, and dropped
//! before it can harm one.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};

use super::Look;
use super::levels::{Request, gather};
use super::picture::Region;
use super::search::{Blur, Finding, Snapshot, analysis};
use crate::failure::Result;
use crate::workers;

/// Frames from one search to the next, while there is no blur or a doubtful one.
const SEARCH_INTERVAL: u32 = 32;
/// A blur is doubtful with less than this share of the evidence that it was found with.
const DOUBTFUL_SHARE: f32 = 0.5;
/// It is dropped once its evidence is this far below both that and zero.
const CONTRADICTION: f32 = 2.0;

#[derive(Default)]
pub struct Tracker {
    held: Option<Finding>,
    frames_to_wait: u32,
    /// The search that a live stream has running.
    pending: Option<Receiver<Option<Finding>>>,
    has_searched: bool,
}

impl Tracker {
    /// Whether any search has ended.
    pub fn has_searched(&self) -> bool {
        self.has_searched
    }

    /// Takes each frame.
    pub fn update(&mut self, look: &mut Look) -> Result<Option<&Arc<Blur>>> {
        match self.pending.as_ref().map(Receiver::try_recv) {
            None | Some(Err(TryRecvError::Empty)) => {}
            Some(result) => {
                (self.held, self.pending, self.has_searched) = (result.ok().flatten(), None, true)
            }
        }
        self.frames_to_wait = if look.is_still { 0 } else { self.frames_to_wait.saturating_sub(1) };

        let mut is_settled = false;
        if let Some(held) = &self.held {
            let now = evidence_in(look, held)?;
            is_settled = !look.is_still
                && now >= held.evidence - (1.0 - DOUBTFUL_SHARE) * held.evidence.abs();
            if now < held.evidence.min(0.0) - CONTRADICTION {
                // Another blur may have taken its place.
                (self.held, self.frames_to_wait, is_settled) = (None, 0, false);
            }
        }
        if !is_settled && self.frames_to_wait == 0 && self.pending.is_none() {
            self.frames_to_wait = SEARCH_INTERVAL;
            self.search(look)?;
        }
        Ok(self.held.as_ref().map(|held| &held.blur))
    }

    fn search(&mut self, look: &mut Look) -> Result<()> {
        let held = self.held.as_ref().map(|held| held.blur.clone());
        let snapshot = Snapshot::take(look)?;
        let search = move || snapshot?.search(held);
        if look.report.is_live() {
            let (sender, receiver) = channel();
            // Nobody may be left to hear of it.
            workers::BACKGROUND.start(move || drop(sender.send(search())));
            self.pending = Some(receiver);
        } else {
            (self.held, self.has_searched) = (workers::COMPUTE.run(search), true);
        }
        Ok(())
    }
}

fn evidence_in(look: &mut Look, Finding { blur, witness, .. }: &Finding) -> Result<f32> {
    let request = Request::rectangle(&analysis(look).group, witness.corner, witness.size);
    let (levels, engine) = (gather(look, &[request])?.remove(0), &mut look.engines.cpu);
    let all = Region::all_of(witness.size);
    Ok(workers::COMPUTE.run(|| blur.evidence(engine, &levels, all, all)))
}
