//! Steps that are being turned into the commands of a graph.
//!
//! A buffer that is made meanwhile has memory like any other, which no command touches. Only at the
//! end is it known whether the application keeps it, or whether it is a temporary of the graph's.

use std::{collections::HashMap, ops::Range, sync::Arc};

use crate::{
    backend::{Command, CommandList, Driver, Object, Region, Symbol},
    memory::allocator::BufferSpec,
    ordering::allocation::{Allocation, Contents, RawBuffer, Temporary},
    values::{Access, Caller, Ending, MemoryKind, Result, overlap},
    work::{
        kernel::Compiled,
        queue::QueueCore,
        record::Record,
        step::{Action, Fixed, Intent, Step, Use},
    },
};

pub(super) struct Capture {
    /// Of one part each: a launch that is sized on the host stands alone, with its kernel.
    pub parts: Vec<(CommandList, Option<Arc<Compiled>>)>,
    /// By the numbers that they have in the commands.
    pub entries: Vec<Entry>,
    /// The numbers of the application's buffers, by allocation, generation and pass.
    numbers: HashMap<[u64; 3], usize>,
    /// Buffers of arenas that were made as zeros, and that no captured step has used yet.
    pub unused_zeros: Vec<RawBuffer>,
    /// That of the step which is being added.
    caller: Caller,
    pub queue: QueueCore,
}

pub(super) struct Entry {
    pub origin: Origin,
    pub accesses: Vec<(Range<u64>, Access)>,
    /// The bytes that each replay has yet to clear.
    owed: Range<u64>,
    symbol: Object,
}

pub(super) enum Origin {
    Outside(Fixed),
    Made {
        bytes: u64,
        /// Scratch has none.
        mark: Option<Arc<Temporary>>,
        /// That of its first use, for an arena.
        generation: Option<u64>,
    },
}

impl Capture {
    pub fn new(queue: QueueCore, caller: Caller) -> Self {
        let (parts, entries, numbers, unused_zeros) = Default::default();
        Self { parts, entries, numbers, unused_zeros, caller, queue }
    }

    /// Notes a buffer that the captured code has made.
    pub fn adopt(&mut self, allocation: &Arc<Allocation>, contents: Contents) {
        let (bytes, mark) = (allocation.bytes(), Temporary::mark(allocation, self.entries.len()));
        let number = self.enter(Origin::Made { bytes, mark: Some(mark), generation: None });
        if contents == Contents::Zeros {
            self.entries[number].owed = 0..bytes;
        }
    }

    pub fn has(&self, raw: &RawBuffer) -> bool {
        let state = raw.allocation.state.lock();
        state.live.as_ref().is_some_and(|live| live.temporary().is_some())
            || self.numbers.contains_key(&key(raw))
    }

    /// Whether its steps use memory of `raw` that is the application's.
    pub fn borrows(&self, raw: &RawBuffer) -> bool {
        self.numbers.keys().any(|key| key[0] == raw.allocation.generation)
    }

    pub fn owe_zeros(&mut self, raw: RawBuffer) {
        self.unused_zeros.push(raw);
    }

    pub fn add(&mut self, step: Step<'_>, caller: Caller) -> Result<()> {
        let is_used = |zeros: &mut RawBuffer| {
            let mut alike = step.uses.iter().filter(|it| it.raw.generation == zeros.generation);
            alike.any(|it| overlap(&it.bytes, &zeros.range()))
        };
        for raw in &Vec::from_iter(self.unused_zeros.extract_if(.., is_used)) {
            // The rest of its last word is nobody's, and whole words need no slow path.
            let bytes = raw.offset..raw.padding().end.min(raw.allocation.bytes());
            let uses = &[Use { raw, bytes, intent: Intent::Overwrite }];
            self.add(Step { action: &Action::Fill(&[0]), uses }, caller)?;
        }
        self.caller = caller;
        let mut symbols = HashMap::new();
        for each in step.uses {
            let number = self.note_use(each)?;
            symbols.insert(each.allocation().generation, self.entries[number].symbol.clone());
        }
        let sized_on_host = match *step.action {
            Action::Launch { kernel, count: None, .. } if kernel.is_sized_on_host() => Some(kernel),
            _ => None,
        };
        self.parts.extend(sized_on_host.map(|it| (CommandList::default(), Some(it.clone()))));
        let recorded = self.record_step(step, |each| Region {
            memory: &symbols[&each.allocation().generation],
            offset: each.bytes.start,
            bytes: each.bytes.end - each.bytes.start,
        });
        self.parts.extend(sized_on_host.map(|_| Default::default()));
        recorded
    }

    /// Writes the zeros that the use is owed, and returns the number of its buffer.
    fn note_use(&mut self, each: &Use<'_>) -> Result<usize> {
        let number = self.number_of(each.raw)?;
        let Entry { accesses, owed, .. } = &mut self.entries[number];
        let access = (each.bytes.clone(), each.access());
        if accesses.last() != Some(&access) {
            accesses.push(access);
        }
        if each.intent == Intent::Overwrite && each.bytes.start <= owed.start {
            owed.start = owed.start.max(each.bytes.end);
        } else if each.bytes.end > owed.start {
            self.clear(number)?;
        }
        Ok(number)
    }

    /// Adds the command that writes the zeros which a buffer is still owed.
    pub fn clear(&mut self, number: usize) -> Result<()> {
        let Entry { accesses, owed, symbol, .. } = &mut self.entries[number];
        let (owed, memory) = (std::mem::take(owed), &symbol.clone());
        if owed.is_empty() {
            return Ok(());
        }
        let to = Region { memory, offset: owed.start, bytes: owed.end - owed.start };
        accesses.push((owed, Access::Write));
        self.fill(self.padded(to, true), &[0])
    }

    fn number_of(&mut self, raw: &RawBuffer) -> Result<usize> {
        let mut state = raw.allocation.state.lock();
        let (resizes, mark) = (state.resizes(), raw.live(&mut state)?.temporary().cloned());
        drop(state);
        if let Some(mark) = mark {
            return match self.entries.get_mut(mark.index).map(|entry| &mut entry.origin) {
                Some(Origin::Made { mark: Some(own), generation, .. })
                    if Arc::ptr_eq(own, &mark) =>
                {
                    *generation =
                        generation.or(raw.allocation.is_arena().then_some(raw.generation));
                    Ok(mark.index)
                }
                _ => Err(Temporary::misuse()),
            };
        }
        if let Some(number) = self.numbers.get(&key(raw)) {
            return Ok(*number);
        }
        // Each step has been checked against its own handle.
        let whole =
            RawBuffer { offset: 0, bytes: raw.allocation.bytes(), writable: true, ..raw.clone() };
        self.numbers.insert(key(raw), self.entries.len());
        Ok(self.enter(Origin::Outside(Fixed { whole, resizes })))
    }

    fn enter(&mut self, origin: Origin) -> usize {
        let number = self.entries.len();
        let symbol = Arc::new(Symbol(number));
        self.entries.push(Entry { origin, accesses: Vec::new(), owed: 0..0, symbol });
        number
    }

    /// A buffer of the graph's own.
    pub fn allocate(&self, bytes: u64, label: &str) -> Result<RawBuffer> {
        let QueueCore { device, id, .. } = &self.queue;
        let spec = BufferSpec { kind: MemoryKind::Device, ..self.queue.spec(bytes, self.caller) };
        let allocation = Allocation::for_queue(device, *id, &spec, Contents::Unspecified)?;
        allocation.set_label(label.into());
        Ok(RawBuffer::whole(allocation))
    }

    pub fn attribute_to(&mut self, caller: Caller) {
        self.caller = caller;
    }
}

fn key(raw: &RawBuffer) -> [u64; 3] {
    [raw.allocation.generation, raw.generation, raw.pass.identity()]
}

impl Record for Capture {
    fn driver(&self) -> &Driver {
        &self.queue.device
    }

    fn caller(&self) -> Caller {
        self.caller
    }

    fn record(&mut self, command: Command<'_>) -> Result<()> {
        let (commands, _) = match self.parts.last_mut() {
            Some(part) => part,
            None => self.parts.push_mut(Default::default()),
        };
        commands.push(command).map_err(|fault| self.queue.device.explain(fault))
    }

    /// The bytes go to the device now, and each replay copies them from there.
    fn upload(&mut self, data: &[u8], to: Region<'_>) -> Result<()> {
        let constant = self.allocate(data.len() as u64, "graph constants")?;
        let uses = [Use::of(&constant, Intent::Overwrite)];
        self.queue.run_step(Action::Upload(data), &uses, self.caller)?;
        let number = self.note_use(&Use::of(&constant, Intent::Read))?;
        let from = Region { memory: &self.entries[number].symbol.clone(), offset: 0, ..to };
        self.copy(from.rows(to.bytes), to.rows(to.bytes), to.bytes, 1)
    }

    fn scratch(&mut self, bytes: u64) -> Result<Object> {
        let number = self.enter(Origin::Made { bytes, mark: None, generation: None });
        Ok(self.entries[number].symbol.clone())
    }
}

impl Drop for Capture {
    // What the application keeps of a capture that has failed is its own again, unless it was to be written.
    fn drop(&mut self) {
        for Entry { origin, accesses, .. } in &self.entries {
            if let Origin::Made { mark: Some(mark), .. } = origin
                && let Some(kept) = mark.remove().filter(|kept| !kept.is_arena())
                && accesses.iter().any(|(_, access)| *access == Access::Write)
            {
                kept.end(Ending::FailedCapture, self.caller);
            }
        }
    }
}
