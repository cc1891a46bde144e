//! Counts what is alive, and objects to what outlives its context or the process.

use crate::context::Owner;
use crate::driver::{Driver, Locked};
use crate::memory::Kind;
use crate::objection::Offence;
use crate::{process, schedule};

impl Driver {
    /// The resources of one context, or of the whole process.
    pub fn live(&self, of: Option<Owner>) -> Vec<(&'static str, usize)> {
        let counts = |owner: Option<Owner>| of.is_none() || owner == of;
        let mappings = |kinds: &[Kind]| {
            let live = self.memory.mappings().filter(|mapping| !mapping.is_freed());
            live.filter(|mapping| kinds.contains(&mapping.kind) && counts(mapping.owner)).count()
        };
        let memories = self.external_memories.values().map(|memory| memory.owner);
        let imports = memories.chain(self.external_semaphores.values().map(|it| it.owner));
        let mut live = vec![
            ("imports", imports.filter(|&owner| counts(Some(owner))).count()),
            ("streams", self.streams.owners().filter(|&owner| counts(Some(owner))).count()),
            ("events", self.events.values().filter(|event| counts(Some(event.owner))).count()),
            ("modules", self.modules.values().filter(|module| counts(module.owner)).count()),
            ("allocations", mappings(&[Kind::Device, Kind::Pooled, Kind::Opened])),
            ("pinned", mappings(&[Kind::Pinned, Kind::Registered])),
            ("managed", mappings(&[Kind::Managed])),
        ];
        if of.is_none() {
            let owners = self.contexts.values().map(|context| context.owner);
            let created = owners.filter(|&owner| owner != Owner::primary(owner.device)).count();
            let retains: u64 = self.devices.iter().map(|device| device.primary_retains).sum();
            live.extend([
                ("contexts", created + retains as usize),
                ("reservations", self.memory.reservations.len()),
                ("handles", self.memory.handles.len()),
                ("mappings", mappings(&[Kind::Mapped])),
                ("graphs", self.graphs.len() + self.executables.len()),
            ]);
        }
        live
    }

    pub fn check_for_leaks(&mut self, of: Option<Owner>) {
        if !self.settings.leak_check || self.leaks_excused {
            return;
        }
        let left = self.live(of).into_iter().filter(|&(_, count)| count > 0);
        let left: Vec<_> = left.map(|(name, count)| format!("{name}: {count}")).collect();
        if !left.is_empty() {
            let end = of.map_or("at exit".into(), |owner| format!("when {owner} ended"));
            self.object(Offence::Leak, format_args!("still alive {end}: {}", left.join(", ")));
        }
    }
}

pub fn check_at_exit(d: &mut Locked) {
    d.settings.collect = false;
    if !d.objections.is_empty() {
        process::fail(format_args!("objections that nobody took:\n{}", d.objections.join("\n")));
    }
    // Work on a destroyed stream can still hold a fault.
    schedule::run_what_can_run(d);
    d.check_for_leaks(None);
}
