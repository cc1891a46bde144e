//! Memory that grows from step to step: buffers that pile up, or that are replaced by ever larger ones.

use std::{collections::BTreeMap, ops::Range};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use tenure_core::ByteSize;

use super::{
    Account,
    growth::{self, Growth, LEAST_EVEN_RISES, Level},
    kin::Families,
    steps::Steps,
};
use crate::history::{Buffer, Frame, History, Text, Time, Tool, count, total};

/// Buffers that have only their call site in common have to show more.
const LEAST_MIXED_RISES: usize = 12;
const MOST_BYSTANDERS: usize = 3;

/// The buffers that have grown, as they are at one moment.
#[derive(Clone, Debug, Serialize)]
pub struct Leak {
    /// Where they were made.
    pub site: Text,
    /// The one that most of them have.
    pub label: Option<Text>,
    /// Their sizes, summed.
    pub bytes: u64,
    pub(super) buffers: u64,
    /// When the growth began.
    pub since: Time,
    /// When they were counted.
    pub time: Time,
    /// The number of steps that it took, if those are marked.
    pub(super) marks: Option<u64>,
    pub(super) bytes_per_mark: Option<u64>,
    pub(super) steps: u64,
    pub(super) bytes_per_step: u64,
    pub(super) grows_in: Measure,
    pub(super) stack: Vec<Frame>,
    /// When each was made, in order.
    #[serde(skip)]
    pub members: Vec<Time>,
    /// Whether it is of what the application has made itself, beside Tenure.
    pub outside: bool,
    /// All that the site has live at that moment.
    #[serde(skip)]
    site_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Measure {
    Number,
    Size,
    /// The number of a watched program's memory objects that hold nothing.
    EmptyMemory,
}

/// A buffer, and the steps at whose ends it was live.
type Life<'a> = (&'a Buffer, Range<u64>);

struct Judge<'a> {
    history: &'a History,
    steps: &'a Steps,
    /// The end of the last step.
    time: Time,
}

pub(super) fn find(history: &History, steps: &Steps) -> Vec<Leak> {
    let judge = Judge { history, steps, time: steps.ends[steps.ends.len() - 1] };
    let sites: FxHashSet<_> = history.live_at(judge.time).into_iter().map(|it| &it.site).collect();
    let (mut families, mut kins) = (Families::default(), FxHashMap::<_, Vec<Life>>::default());
    for buffer in history.buffers().iter().filter(|buffer| sites.contains(&buffer.site)) {
        let outlived = steps.outlived_by(buffer);
        if !outlived.is_empty() {
            kins.entry(families.kin(history, buffer)).or_default().push((buffer, outlived));
        }
    }

    let (mut leaks, mut others) = (Vec::new(), FxHashMap::<_, Vec<Vec<Life>>>::default());
    for (kin, lives) in kins {
        if judge.is_bounded(&lives) {
            continue;
        }
        match judge.pile(&lives, 0).or_else(|| judge.swelling(&lives)) {
            Some(leak) => leaks.push(leak),
            None => others.entry(kin.site).or_default().push(lives),
        }
    }
    // Each buffer may have a name, or a caller, of its own.
    for mut lives in others.into_values().filter(|kins| kins.len() > 1).map(|kins| kins.concat()) {
        lives.sort_unstable_by_key(|life| life.0.born);
        leaks.extend(judge.pile(&lives, LEAST_MIXED_RISES));
    }
    leaks.extend(judge.empty_memory());
    leaks
}

impl Judge<'_> {
    /// Whether PyTorch is known to come to an end with these: they are an optimiser's state, or belong to a
    /// loop within one step, such as a recurrent network's, and are gone when the snapshot is taken.
    fn is_bounded(&self, lives: &[Life]) -> bool {
        let is_gone =
            || self.history.sites.get(&lives[0].0.site).is_none_or(|it| it.at(Time::MAX) == 0);
        let is_state = |frame: &Frame| &*frame.function == "_init_group";
        self.history.source.tool == Tool::PyTorch
            && (self.history.stacks.frames(lives[0].0.stack).any(is_state)
                || (!self.steps.are_marked && is_gone()))
    }

    /// Destroying a resource does not free its memory.
    fn empty_memory(&self) -> Vec<Leak> {
        let (history, mut kins) = (self.history, FxHashMap::<_, Vec<Life>>::default());
        let live =
            if history.memories.is_empty() { Vec::new() } else { history.live_at(self.time) };
        let used: FxHashSet<_> = live.iter().map(|buffer| buffer.block.segment).collect();
        for memory in history.memories.iter().filter(|memory| !used.contains(&memory.block.segment))
        {
            kins.entry(history.stacks.own(memory.stack))
                .or_default()
                .push((memory, self.steps.outlived_by(memory)));
        }
        let leaks = kins.into_values().filter_map(|lives| self.pile(&lives, 0));
        leaks.map(|leak| Leak { grows_in: Measure::EmptyMemory, site_bytes: 0, ..leak }).collect()
    }

    fn pile(&self, lives: &[Life], least_rises: usize) -> Option<Leak> {
        let growth = self.growth(lives, |_| 1).filter(|growth| growth.rises >= least_rises)?;
        let (last, meanwhile) = (self.steps.last(), growth.from + 1..=growth.to);
        let (mut kept, freed): (Vec<_>, Vec<_>) = (lives.iter())
            .filter(|(_, outlived)| meanwhile.contains(&outlived.start))
            .partition(|(_, outlived)| outlived.end > last);

        // Those that are still of an age at which others were freed are not part of it,
        let usual_life = quantile(freed.iter().map(|(_, it)| it.end - it.start), 0.5);
        let usual_life = usual_life.filter(|_| freed.len() >= LEAST_EVEN_RISES).unwrap_or(0);
        kept.retain(|(_, outlived)| outlived.end - outlived.start > usual_life);
        // and nor is one of quite another size, that happens to come from the same place.
        let large = quantile(kept.iter().map(|life| life.0.bytes), 0.9)?.saturating_mul(4);
        if kept.iter().filter(|life| life.0.bytes > large).count() <= MOST_BYSTANDERS {
            kept.retain(|life| life.0.bytes <= large);
        }
        let kept: Vec<_> = kept.into_iter().map(|life| life.0).collect();

        let (bytes, to) = (total(kept.iter().map(|it| it.bytes)), growth.to.min(last - usual_life));
        (kept.len() >= LEAST_EVEN_RISES - 1 && bytes > 0)
            .then(|| self.leak(Measure::Number, &kept, kept[0].born, bytes, to - growth.from))
    }

    fn swelling(&self, lives: &[Life]) -> Option<Leak> {
        let Growth { from, resumed, to, rises } = self.growth(lives, |buffer| buffer.bytes)?;
        // Its first rise may be only its making, long before.
        let from = if resumed > from + self.steps.least.max(1) { resumed } else { from };
        let at = |step| lives.iter().filter(move |life| life.1.contains(&step)).map(|life| life.0);
        let [before, after] = [from, to].map(|step| total(at(step).map(|buffer| buffer.bytes)));
        let is_made_meanwhile = |life: &&Life| life.1.start > from;
        let live = lives.iter().filter(is_made_meanwhile).filter(|life| life.0.freed > self.time);
        let live: Vec<_> = live.map(|life| life.0).collect();
        let since = lives.iter().find(is_made_meanwhile)?.0.born;
        // More buffers that are no pile are a window, or a cache, that has filled.
        let is_same_number = at(to).count() <= at(from + 1).count() + rises / 4;
        // A little, and only of late, is a window whose edge is being dragged.
        let is_material =
            after.saturating_sub(before) >= before / 2 || to - from >= self.steps.last() / 2;
        (is_same_number && is_material && !live.is_empty()).then(|| {
            self.leak(Measure::Size, &live, since, after.saturating_sub(before), to - from)
        })
    }

    fn growth(&self, lives: &[Life], measure: fn(&Buffer) -> u64) -> Option<Growth> {
        if lives.len() < LEAST_EVEN_RISES {
            return None;
        }
        let (last, mut changes) = (self.steps.last(), BTreeMap::from([(0, 0)]));
        for (buffer, outlived) in lives {
            *changes.entry(outlived.start).or_insert(0) += i128::from(measure(buffer));
            *changes.entry(outlived.end).or_insert(0) -= i128::from(measure(buffer));
        }
        let levels = changes.range(..=last).scan(0, |amount, (step, change)| {
            *amount += change;
            Some((*step, u64::try_from(*amount).unwrap_or(u64::MAX)))
        });
        growth::find(&levels.collect::<Vec<Level>>(), last, self.steps.least)
    }

    fn leak(
        &self,
        grows_in: Measure,
        members: &[&Buffer],
        since: Time,
        growth: u64,
        steps: u64,
    ) -> Leak {
        let mut labels = FxHashMap::<_, usize>::default();
        members.iter().for_each(|buffer| *labels.entry(&buffer.label).or_default() += 1);
        let typical =
            members.iter().max_by_key(|it| (labels[&it.label], it.born)).unwrap_or(&members[0]);
        let (bytes_per_step, are_marked) = (growth / steps.max(1), self.steps.are_marked);
        Leak {
            site: typical.site.clone(),
            label: typical.label.clone(),
            bytes: total(members.iter().map(|buffer| buffer.bytes)),
            buffers: members.len() as u64,
            since,
            time: self.time,
            marks: are_marked.then_some(steps),
            bytes_per_mark: are_marked.then_some(bytes_per_step),
            steps,
            bytes_per_step,
            grows_in,
            outside: self.history.source.tool == Tool::Wgpu,
            stack: self.history.stacks.list(typical.stack),
            members: members.iter().map(|buffer| buffer.born).collect(),
            site_bytes: self.history.sites.get(&typical.site).map_or(0, |it| it.at(self.time)),
        }
    }
}

/// The value that this share of `values` stays within.
pub(super) fn quantile(values: impl Iterator<Item = u64>, share: f64) -> Option<u64> {
    let mut values: Vec<_> = values.collect();
    let index = (values.len().checked_sub(1)? as f64 * share) as usize;
    Some(*values.select_nth_unstable(index).1)
}

impl Leak {
    pub(super) fn account(&self, history: &History) -> Account {
        let noun = match (self.grows_in, self.outside) {
            (Measure::EmptyMemory, _) => "empty memory object",
            (_, true) => "allocation",
            _ => "buffer",
        };
        let (size, buffers) = (ByteSize(self.bytes), count(self.buffers, noun));
        let label = self.label.as_ref().map(|label| format!(" ({label:?})")).unwrap_or_default();
        let (length, tool) =
            (history.source.clock.length(self.time - self.since), history.source.tool);
        let (rate, steps) = (ByteSize(self.bytes_per_step), self.steps);
        let mut evidence = vec![match (tool, self.marks) {
            (Tool::PyTorch, _) => {
                format!("It grew by {rate} a step, over {steps} steps ({length}).")
            }
            (Tool::Vulkan, Some(_)) => {
                format!("It grew by {rate} a frame, over {steps} frames ({length}).")
            }
            (Tool::Vulkan, None) => {
                format!("It grew by {rate} a turn, over {steps} turns of a loop ({length}).")
            }
            (_, Some(_)) => format!("It grew by {rate} a mark, over {steps} marks ({length})."),
            (_, None) => format!(
                "It grew by {rate} a turn, over {steps} turns of a loop ({length}). A `Device::mark` in each \
                 step tells the steps for certain."
            ),
        }];
        if let rest @ 1.. = self.site_bytes.saturating_sub(self.bytes)
            && !self.outside
        {
            evidence.push(format!("Another {} from this line is not part of it.", ByteSize(rest)));
        }
        let (headline, remedy) = match (self.grows_in, tool) {
            (Measure::Number, Tool::PyTorch) => (
                "has piled up, and more keeps coming",
                "keep `.item()` or `.detach().cpu()` of a tensor that outlasts its step, and evaluate under \
                 `torch.no_grad()`",
            ),
            (Measure::Number, _) if self.outside || tool == Tool::Vulkan => (
                "has piled up, and more keeps coming",
                "destroy these buffers and textures when their frame is over, with the views and bind groups that hold them",
            ),
            (Measure::EmptyMemory, _) => (
                "has piled up, and more keeps coming",
                "call `vkFreeMemory` after destroying what was in it",
            ),
            (Measure::Number, _) => (
                "has piled up, and more keeps coming",
                "drop or free these buffers, and their views, when their step is over",
            ),
            (Measure::Size, _) => {
                ("keeps growing", "give it a limit, or move what is old to the host")
            }
        };
        Account { headline: format!("{size} in {buffers}{label} {headline}."), evidence, remedy }
    }
}
