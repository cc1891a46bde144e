//! Checking arguments against parameters, and deciding which need a temporary.

use std::fmt;

use smallvec::SmallVec;

use super::{
    Arguments, Given,
    slot::{Content, Fit, Slot},
};
use crate::{
    backend::{Number, Parameter, Role, Shape},
    ordering::allocation::RawBuffer,
    values::{Result, SlowPath, within},
};

/// WGSL without `f16` reads halves out of words, with `unpack2x16float` or shifts.
fn packs(declared: Number, given: Number) -> bool {
    declared == Number::U32 && matches!(given, Number::F16 | Number::Bf16)
}

/// An argument as messages name it.
struct Called<'a>(usize, &'a Parameter);

impl fmt::Display for Called<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "argument {} (`{}`)", self.0, self.1.name)
    }
}

impl Arguments<'_> {
    pub fn fill_slots<'s>(&'s self, slots: &mut SmallVec<[Slot<'s>; 8]>) -> Result<()> {
        let declared = &self.kernel.parameters;
        let all_given = self.given.len() == declared.len();
        if !all_given && self.given.len() != self.kernel.arity {
            let used = declared.iter().filter(|parameter| parameter.used);
            let names: Vec<_> = used.map(|parameter| format!("`{}`", parameter.name)).collect();
            let (arity, names, given) = (names.len(), names.join(", "), self.given.len());
            return Err(self
                .kernel
                .refuse(format!("it takes {arity} arguments ({names}), and got {given}")));
        }
        let parameters =
            declared.iter().enumerate().filter(|(_, parameter)| all_given || parameter.used);
        for (position, ((index, parameter), given)) in (1..).zip(parameters.zip(&self.given)) {
            if parameter.used {
                let content = self.content(Called(position, parameter), given)?;
                slots.push(Slot { index, position, parameter, content });
            }
        }
        self.check_aliasing(slots)
    }

    fn content<'s>(&'s self, called: Called<'_>, given: &Given<'s>) -> Result<Content<'s>> {
        let parameter = called.1;
        let content = match (given, parameter.value_bytes()) {
            (Given::Value(..), None) => {
                return Err(self
                    .kernel
                    .refuse(format!("{called} is a buffer: give it with `bind`")));
            }
            (Given::Buffer(..), _) if parameter.role == Role::Value => {
                return Err(self
                    .kernel
                    .refuse(format!("{called} is a value: give it with `value`")));
            }
            (Given::Value(range, _), Some(size)) if range.len() as u64 != size => {
                let got = range.len();
                let problem = format!(
                    "{called} takes {size} bytes, and got {got}: check its type and padding"
                );
                return Err(self.kernel.refuse(problem));
            }
            (Given::Value(range, _), _) => {
                Content::Value(&self.values[range.start as usize..range.end as usize])
            }
            (Given::Buffer(raw, _), _) => Content::Buffer(raw, self.fit(&called, raw)?),
        };
        let (Given::Buffer(_, number) | Given::Value(_, number)) = *given;
        match (parameter.number, number) {
            (Some(declared), Some(given)) if declared != given && !packs(declared, given) => Err(self.kernel.refuse(format!(
                "{called} holds {declared}, and got {given}: change the type, or `cast` if the bits are meant"
            ))),
            _ => Ok(content),
        }
    }

    fn fit(&self, called: &Called<'_>, raw: &RawBuffer) -> Result<Fit> {
        let parameter = called.1;
        let mut fit = Fit::of(raw.bytes, parameter.shape).map_err(|needed| {
            self.kernel.refuse(format!("{called} takes {needed} bytes, and got {}", raw.bytes))
        })?;
        if matches!(parameter.shape, Shape::Array { .. }) {
            let limit = self.kernel.device.info.capabilities.limits.storage_binding_bytes;
            let remedy = "launch once for each view that `split_for_binding` gives";
            within(
                format_args!("the size in bytes of {called} of kernel {:?}", self.kernel.name),
                fit.bound_bytes,
                limit,
                remedy,
            )?;
        }
        let fills_padding = raw.offset + fit.bound_bytes == raw.padding().end;
        if fit.detour.is_some() && fit.bytes == raw.bytes && fills_padding && raw.owns_padding() {
            fit.detour = None;
        }
        if fit.bytes > 0 && raw.skewed_offset() & (parameter.alignment - 1) != 0 {
            fit.detour = Some(SlowPath::UnalignedBinding);
        }
        Ok(fit)
    }

    fn check_aliasing(&self, slots: &mut [Slot<'_>]) -> Result<()> {
        let mut is_any_shared = false;
        for writer in slots.iter().filter(|slot| slot.writes()) {
            let Some(written) = writer.raw() else { continue };
            for slot in slots.iter().filter(|slot| slot.index != writer.index) {
                let Some(raw) = slot.raw().filter(|it| it.shares_allocation(written)) else {
                    continue;
                };
                if written.overlaps(raw) {
                    let [one, other] =
                        [slot, writer].map(|each| Called(each.position, each.parameter));
                    let problem = format!(
                        "{one} overlaps {other}, which is written: bind disjoint views, or a copy"
                    );
                    return Err(self.kernel.refuse(problem));
                }
                is_any_shared = true;
            }
        }
        if is_any_shared && self.kernel.device.rules.usage_per_object {
            part_readers_from_writers(slots);
        }
        Ok(())
    }
}

/// Where a buffer is both read and written, sends the side with fewer bytes through temporaries.
#[cold]
fn part_readers_from_writers(slots: &mut [Slot<'_>]) {
    for at in 0..slots.len() {
        let Content::Buffer(raw, _) = slots[at].content else { continue };
        let bytes_of = |slot: &Slot<'_>, writes| match slot.content {
            Content::Buffer(other, fit)
                if other.shares_allocation(raw) && slot.is_direct() && slot.writes() == writes =>
            {
                fit.bytes
            }
            _ => 0,
        };
        let [read, written] = [false, true]
            .map(|writes| slots.iter().map(|slot| bytes_of(slot, writes)).sum::<u64>());
        if read == 0 || written == 0 {
            continue;
        }
        for slot in slots.iter_mut().filter(|slot| bytes_of(slot, written < read) > 0) {
            if let Content::Buffer(_, fit) = &mut slot.content {
                fit.detour = Some(SlowPath::SharedBinding);
            }
        }
    }
}
