//! A program's frames, and how long each usually takes.

use rustc_hash::FxHashMap;

use super::{kin::Families, leak::quantile, loops};
use crate::history::{History, Time};

/// A rhythm takes this many frames to show,
const LEAST_FRAMES: usize = 4;
/// and is judged from so many on each side of a frame, since programs change their pace.
const NEIGHBOURS: usize = 32;

pub(super) struct Rhythm {
    /// When each frame begins. The last has no end.
    pub starts: Vec<Time>,
    is_marked: bool,
    /// The first frame after the setting up, in which kernels compile and caches fill.
    pub first_ordinary: usize,
    /// Marks with other labels may begin other parts of a frame. The sort of each, and the frames of each sort.
    sorts: Vec<u32>,
    frames: FxHashMap<u32, Vec<usize>>,
}

impl Rhythm {
    /// The turns of a loop that is quicker than this are more likely parts of a frame.
    const SHORTEST_FRAME: Time = 2_000_000;

    /// By its marks, or else by the quickest of its lasting loops whose turns can be frames.
    pub fn of(history: &History) -> Option<Self> {
        let (mut families, is_marked) = (Families::default(), history.marks.len() > LEAST_FRAMES);
        let (starts, sorts): (Vec<_>, Vec<_>) = if is_marked {
            history.marks.iter().map(|(time, label)| (*time, families.of(label))).unzip()
        } else {
            let loops = loops::of_work(history);
            let extent = |times: &Vec<Time>| times[times.len() - 1] - times[0];
            let longest = loops.iter().map(extent).max()?;
            let mut lasting: Vec<_> =
                loops.into_iter().filter(|it| extent(it) >= longest / 2).collect();
            let is_slow_enough = |times: &Vec<Time>| {
                quantile(times.windows(2).map(|pair| pair[1] - pair[0]), 0.5)
                    >= Some(Self::SHORTEST_FRAME)
            };
            let chosen = lasting.iter().rposition(is_slow_enough).unwrap_or(0);
            lasting.swap_remove(chosen).into_iter().map(|time| (time, 0)).unzip()
        };
        let mut frames = FxHashMap::<_, Vec<_>>::default();
        (0..starts.len() - 1).for_each(|frame| frames.entry(sorts[frame]).or_default().push(frame));
        let second_of_a_sort = frames.values().filter_map(|frames| frames.get(1)).min();
        let first_ordinary = if history.start > 0 { 0 } else { *second_of_a_sort.unwrap_or(&1) };
        Some(Self { starts, is_marked, first_ordinary, sorts, frames })
    }

    /// Whether turns that usually take this long are frames, rather than parts of one.
    pub fn has_frames(&self, usual: Option<Time>) -> bool {
        self.is_marked || usual >= Some(Self::SHORTEST_FRAME)
    }

    /// The frame that `time` is in. `None` before the first.
    pub fn frame_at(&self, time: Time) -> Option<usize> {
        self.starts.partition_point(|start| *start <= time).checked_sub(1)
    }

    /// What three in four of the frames like this one stay within, before it or after.
    pub fn usual(&self, frame: usize) -> Option<Time> {
        let all: Vec<_>;
        let alike = match self.frames.get(&self.sorts[frame]) {
            Some(alike) if alike.len() > LEAST_FRAMES => alike,
            _ => {
                let last = (frame + NEIGHBOURS + 1).min(self.starts.len() - 1);
                all = (frame.saturating_sub(NEIGHBOURS)..last).collect();
                &all
            }
        };
        let before = &alike[..alike.partition_point(|other| *other < frame)];
        let after = &alike[alike.partition_point(|other| *other <= frame)..];
        let sides = [
            &before[before.len().saturating_sub(NEIGHBOURS)..],
            &after[..after.len().min(NEIGHBOURS)],
        ];
        let usual = |frames: &[usize]| {
            quantile(frames.iter().map(|at| self.starts[at + 1] - self.starts[*at]), 0.75)
        };
        let of_sides =
            sides.iter().filter(|side| side.len() >= LEAST_FRAMES).filter_map(|side| usual(side));
        of_sides.max().or_else(|| usual(&sides.concat()))
    }
}
