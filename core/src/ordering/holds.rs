//! The holds on one allocation: a claim, a mapping, a lease, a loan and a share are one mechanism.
//!
//! A hold keeps conflicting work and other holds off its bytes. They are refused, never made to
//! wait, so a forgotten hold cannot deadlock a program.
//!
//! Holds nest. What is done through a hold stays within its bytes and its access, and so need be
//! checked only against the holds that were taken through the same one: against one scope.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use slab::Slab;
use smallvec::SmallVec;

use super::intervals::Intervals;
use crate::values::{Access, Caller, HoldKind, StreamId};

/// Lets a buffer through a hold. Once that has ended, it goes through the holds that were around it.
#[derive(Clone, Default)]
pub(crate) struct Pass(Option<Arc<Chain>>);

struct Chain {
    number: u64,
    /// The number of links, with this one.
    length: usize,
    outer: Pass,
}

impl Pass {
    fn within(outer: Self, number: u64) -> Self {
        let length = outer.0.as_ref().map_or(1, |chain| chain.length + 1);
        Self(Some(Arc::new(Chain { number, length, outer })))
    }

    /// What it has in common with its clones alone.
    pub fn identity(&self) -> u64 {
        self.0.as_ref().map_or(0, |chain| chain.number)
    }

    /// From the innermost hold outwards.
    fn chain(&self) -> impl Iterator<Item = &Arc<Chain>> {
        std::iter::successors(self.0.as_ref(), |chain| chain.outer.0.as_ref())
    }
}

impl Drop for Chain {
    // A loop, since it may be of any length.
    fn drop(&mut self) {
        while let Some(mut outer) = self.outer.0.take().and_then(Arc::into_inner) {
            self.outer = std::mem::take(&mut outer.outer);
        }
    }
}

pub(crate) struct Hold {
    pub kind: HoldKind,
    pub access: Access,
    pub bytes: Range<u64>,
    /// The stream whose work is in order with the holder's, and so may go on.
    pub stream: Option<StreamId>,
    pub taken_at: Caller,
}

struct Listed {
    hold: Hold,
    scope: usize,
    /// The scope of those that were taken through it.
    inner: Option<usize>,
}

/// The holds that were taken through one hold, or through none.
#[derive(Default)]
struct Scope {
    owner: Option<u64>,
    members: BTreeSet<u64>,
    /// Apart by what they allow, so that a search meets none that it would have to pass over.
    by_terms: SmallVec<[(Terms, Intervals<()>); 1]>,
}

type Terms = (Access, Option<StreamId>);

#[derive(Default)]
pub(crate) struct Holds {
    taken: u64,
    listed: BTreeMap<u64, Listed>,
    scopes: Slab<Scope>,
    outermost: Option<usize>,
    by_kind: BTreeSet<(u8, u64)>,
}

impl Scope {
    fn insert(&mut self, number: u64, hold: &Hold) {
        let terms = (hold.access, hold.stream);
        let known = self.by_terms.iter().position(|(theirs, _)| *theirs == terms);
        let at = known.unwrap_or_else(|| {
            self.by_terms.push((terms, Intervals::default()));
            self.by_terms.len() - 1
        });
        self.by_terms[at].1.insert(hold.bytes.clone(), number, ());
        self.members.insert(number);
    }

    fn remove(&mut self, number: u64, hold: &Hold) {
        let mut alike =
            self.by_terms.iter_mut().filter(|(it, _)| *it == (hold.access, hold.stream));
        alike.next().and_then(|(_, intervals)| intervals.remove(hold.bytes.clone(), number));
        self.members.remove(&number);
    }

    fn conflict(
        &self,
        bytes: &Range<u64>,
        access: Access,
        stream: Option<StreamId>,
    ) -> Option<u64> {
        let mut conflicting = self.by_terms.iter().filter(|((their_access, their_stream), _)| {
            let is_in_order = stream.is_some() && stream == *their_stream;
            !is_in_order && [access, *their_access].contains(&Access::Write)
        });
        conflicting.find_map(|(_, intervals)| Some(*intervals.overlapping(bytes).next()?.0))
    }
}

impl Holds {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// The holds that `pass` gets through, from the innermost outwards.
    fn passed_by<'a>(&self, pass: &'a Pass) -> impl Iterator<Item = &'a Arc<Chain>> {
        pass.chain().filter(|chain| self.listed.contains_key(&chain.number))
    }

    fn scope_within(&self, owner: Option<u64>) -> Option<usize> {
        owner.map_or(self.outermost, |owner| self.listed[&owner].inner)
    }

    fn set_scope_within(&mut self, owner: Option<u64>, scope: usize) {
        self.scopes[scope].owner = owner;
        match owner.and_then(|owner| self.listed.get_mut(&owner)) {
            Some(listed) => listed.inner = Some(scope),
            None => self.outermost = Some(scope),
        }
    }

    /// Lists a hold that has been checked.
    pub fn insert(&mut self, hold: Hold, through: &Pass) -> Pass {
        let outer = self.pruned(through);
        let owner = outer.0.as_ref().map(|chain| chain.number);
        let scope =
            self.scope_within(owner).unwrap_or_else(|| self.scopes.insert(Scope::default()));
        self.set_scope_within(owner, scope);
        self.taken += 1;
        self.scopes[scope].insert(self.taken, &hold);
        self.by_kind.insert((hold.kind as u8, self.taken));
        self.listed.insert(self.taken, Listed { hold, scope, inner: None });
        Pass::within(outer, self.taken)
    }

    /// `pass` from its first hold that has not ended, and without the rest once they are most of it.
    fn pruned(&self, pass: &Pass) -> Pass {
        match self.passed_by(pass).next() {
            Some(chain) if chain.length > 2 * self.listed.len() => {
                let numbers: Vec<_> = self.passed_by(pass).map(|chain| chain.number).collect();
                numbers.into_iter().rfold(Pass::default(), Pass::within)
            }
            innermost => Pass(innermost.cloned()),
        }
    }

    /// Ends the hold that gave `pass`. Those that were taken through it join its scope.
    pub fn remove(&mut self, pass: &Pass) {
        let ended = pass.0.as_ref().and_then(|chain| self.listed.remove_entry(&chain.number));
        let Some((number, Listed { hold, scope, inner })) = ended else { return };
        self.by_kind.remove(&(hold.kind as u8, number));
        self.scopes[scope].remove(number, &hold);
        let Some(inner) = inner else { return };
        // The smaller one moves, so that no hold does so often.
        let mut both = [inner, scope];
        both.sort_by_key(|scope| self.scopes[*scope].members.len());
        let ([smaller, larger], owner) = (both, self.scopes[scope].owner);
        for member in self.scopes.remove(smaller).members {
            if let Some(listed) = self.listed.get_mut(&member) {
                listed.scope = larger;
                self.scopes[larger].insert(member, &listed.hold);
            }
        }
        self.set_scope_within(owner, larger);
    }

    /// A hold that forbids `access` to `bytes` from `stream`, or from the host if that is `None`.
    pub fn conflict(
        &self,
        pass: &Pass,
        bytes: &Range<u64>,
        access: Access,
        stream: Option<StreamId>,
    ) -> Option<&Hold> {
        let scope = self.scope_within(self.passed_by(pass).next().map(|chain| chain.number))?;
        Some(&self.listed[&self.scopes[scope].conflict(bytes, access, stream)?].hold)
    }

    /// A hold that `pass` does not get through.
    pub fn any_besides(&self, pass: &Pass) -> Option<&Hold> {
        let passed: BTreeSet<_> = self.passed_by(pass).map(|chain| chain.number).collect();
        self.listed.iter().find(|(number, _)| !passed.contains(number)).map(|(_, it)| &it.hold)
    }

    pub fn any_of(&self, is_wanted: impl Fn(HoldKind) -> bool) -> Option<&Hold> {
        let next_kind = |(kind, _): &&(u8, u64)| self.by_kind.range((kind + 1, 0)..).next();
        let one_of_each = std::iter::successors(self.by_kind.first(), next_kind);
        one_of_each.map(|(_, number)| &self.listed[number].hold).find(|hold| is_wanted(hold.kind))
    }

    /// A hold that keeps those that `pass` gets through from being [lengthened](Self::lengthen).
    pub fn obstacle_to_lengthening(&self, pass: &Pass, end: u64) -> Option<&Hold> {
        let obstacle = self.passed_by(pass).find_map(|chain| {
            let Listed { hold, scope, .. } = &self.listed[&chain.number];
            self.scopes[*scope].conflict(&(hold.bytes.end..end), Access::Write, None)
        });
        Some(&self.listed[&obstacle?].hold)
    }

    /// Makes the holds that `pass` gets through cover a buffer that has grown to `end`.
    pub fn lengthen(&mut self, pass: &Pass, end: u64) {
        for chain in pass.chain() {
            if let Some(Listed { hold, scope, .. }) = self.listed.get_mut(&chain.number) {
                self.scopes[*scope].remove(chain.number, hold);
                hold.bytes.end = hold.bytes.end.max(end);
                self.scopes[*scope].insert(chain.number, hold);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::overlap;

    /// What a hold allows, and the holds that it was taken through, itself first.
    type Known = (Pass, Range<u64>, Access, Option<StreamId>, Vec<u64>);

    #[test]
    fn a_pass_forgets_the_holds_that_have_ended() {
        let (mut holds, mut passes) = (Holds::default(), vec![Pass::default()]);
        for newest in 0..1000 {
            let (kind, taken_at) = (HoldKind::Claim, std::panic::Location::caller());
            let hold = Hold { kind, access: Access::Write, bytes: 0..1, stream: None, taken_at };
            passes.push(holds.insert(hold, &passes[newest]));
            holds.remove(&passes[newest.saturating_sub(2)]);
        }
        assert_eq!(holds.passed_by(&passes[1000]).count(), 3);
        assert!(passes[1000].chain().count() <= 7);
    }

    #[test]
    fn one_scope_gives_the_verdict_of_all_holds() {
        for seed in 0..300 {
            let (random, mut holds) = (&mut fastrand::Rng::with_seed(seed), Holds::default());
            let outside: Known = (Pass::default(), 0..40, Access::Write, None, Vec::new());
            let (mut handles, mut live) = (vec![outside], Vec::<Known>::new());
            for _ in 0..200 {
                let (pass, within, most, _, path) = handles[random.usize(..handles.len())].clone();
                let start = random.u64(within.start..=within.end);
                let bytes = start..random.u64(start..=within.end);
                let access = if random.bool() { most } else { Access::Read };
                let stream = (random.u8(..4) == 0).then(|| StreamId(random.u8(..2)));
                let is_refused =
                    live.iter().any(|(_, theirs, their_access, their_stream, their_path)| {
                        !path.contains(&their_path[0])
                            && overlap(theirs, &bytes)
                            && [access, *their_access].contains(&Access::Write)
                            && (stream.is_none() || stream != *their_stream)
                    });
                let found = holds.conflict(&pass, &bytes, access, stream);
                assert_eq!(found.is_some(), is_refused, "seed {seed}");
                if !is_refused {
                    let (kind, taken_at) = (HoldKind::Claim, std::panic::Location::caller());
                    let pass = holds.insert(
                        Hold { kind, access, bytes: bytes.clone(), stream, taken_at },
                        &pass,
                    );
                    let known = live.push_mut((
                        pass,
                        bytes,
                        access,
                        stream,
                        [vec![holds.taken], path].concat(),
                    ));
                    // Nothing is taken through a lease.
                    handles.extend(stream.is_none().then(|| known.clone()));
                }
                if !live.is_empty() && random.u8(..3) == 0 {
                    holds.remove(&live.swap_remove(random.usize(..live.len())).0);
                }
            }
            live.iter().for_each(|(pass, ..)| holds.remove(pass));
            assert!(holds.is_empty() && holds.scopes.len() <= 1, "seed {seed}");
        }
    }
}
