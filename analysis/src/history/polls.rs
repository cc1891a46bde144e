//! The times in which a program kept asking after work, or awaited it, and so waited without blocking.

use tenure_core::trace::Point;

use super::{HostWait, NEVER, Time};

/// A program that has not asked for this long has turned to something else.
const PATIENCE: Time = 120_000_000;
/// The same, where it does not ask again before the work ends.
const LAST_PATIENCE: Time = 40_000_000;

/// Each as a wait, which never goes past a mark: a program that goes on to its next step has not waited.
#[derive(Default)]
pub struct Polls {
    /// Those that have ended, by when they began.
    pub ended: Vec<HostWait>,
    /// The last of each timeline, which ends when it was last asked after, or never if it is awaited.
    pub(crate) open: Vec<HostWait>,
}

impl Polls {
    /// Shorter ones are not worth their memory.
    const SHORTEST: Time = 1_000_000;

    pub(super) fn note(&mut self, poll: HostWait, awaits: bool) {
        let ended = if awaits { NEVER } else { poll.began };
        let is_beside = |open: &HostWait| open.fence.timeline() == poll.fence.timeline();
        match self.open.iter_mut().find(|open| is_beside(open)) {
            Some(open) if poll.began <= open.ended.saturating_add(PATIENCE) => {
                open.ended = open.ended.max(ended);
            }
            _ => {
                self.end(is_beside, |open| open.ended);
                self.open.push(HostWait { ended, ..poll });
            }
        }
    }

    pub(super) fn reach(&mut self, now: Time, fence: Point) {
        self.end(
            |open| open.fence.timeline() == fence.timeline() && open.fence.value() <= fence.value(),
            |open| if now <= open.ended.saturating_add(LAST_PATIENCE) { now } else { open.ended },
        );
    }

    pub(super) fn mark(&mut self) {
        self.end(|_| true, |open| if open.ended == NEVER { open.began } else { open.ended });
    }

    fn end(&mut self, ends: impl Fn(&HostWait) -> bool, when: impl Fn(&HostWait) -> Time) {
        let ended = self.open.extract_if(.., |open| ends(open));
        let ended = ended.map(|open| HostWait { ended: when(&open), ..open });
        for poll in ended.filter(|poll| poll.ended - poll.began >= Self::SHORTEST) {
            self.ended.insert(self.ended.partition_point(|other| other.began < poll.began), poll);
        }
    }
}
