//! One device's part of a snapshot, in any of the layouts that PyTorch has written.

use std::{collections::BTreeMap, ops::Range};

use super::frames::{Caller, Callers};
use crate::{
    history::{History, Reservation, total},
    import::data::{Data, DataFault, Fields, Value},
    workload::Problem,
};

/// Sizes and addresses stay below this, so that sums of a few cannot overflow.
const MAX_NUMBER: u64 = 1 << 60;
/// Each takes about 200 bytes once it is indexed.
const MAX_EVENTS: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Snapshot {
    pub device: u64,
    /// The other devices that have memory or events.
    pub others: Vec<u64>,
    pub is_cut_off: bool,
    pub segments: Vec<Segment>,
    /// The blocks that are not free.
    pub blocks: Vec<Active>,
    pub entries: Vec<Entry>,
    /// When training steps ended, in microseconds, and their names.
    pub steps: Vec<(u64, String)>,
    /// The segments whose totals are not those of their blocks.
    pub contradictory_segments: u64,
}

pub(super) struct Segment {
    pub addresses: Range<u64>,
    pub is_expandable: bool,
    pub reservation: Reservation,
}

pub(super) struct Active {
    pub addresses: Range<u64>,
    /// It is freed, but another stream still uses it.
    pub is_pending: bool,
    pub caller: Caller,
}

pub(super) struct Entry {
    pub act: Act,
    pub addresses: Range<u64>,
    pub microseconds: Option<u64>,
    pub caller: Caller,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Act {
    Allocate,
    RequestFree,
    CompleteFree,
    Reserve { is_expandable: bool },
    Release { is_expandable: bool },
    OutOfMemory { device_free: Option<u64>, stream: Option<u64> },
}

/// One device's dicts.
#[derive(Default)]
struct Parts<'a> {
    segments: Vec<Fields<'a>>,
    entries: &'a [Value],
}

/// Its stacks go to `history`.
pub(super) fn extract(
    data: &Data,
    wanted: Option<u64>,
    history: &mut History,
) -> Result<Snapshot, Problem> {
    let salvaged = data.root.is_none().then(|| salvage(data)).transpose()?;
    let root = data.fields(data.root.unwrap_or(Value::OTHER))?;
    let segments = match (&salvaged, data.root, root.get("segments")) {
        (Some([segments, _]), ..) => segments,
        // `torch.cuda.memory_snapshot()` gives the segments alone.
        (_, Some(list), _) | (.., list) if list.is_list() => data.items(list)?,
        _ => return Err(Problem::NotSnapshot("it has no `segments`".into())),
    };
    let mut devices = BTreeMap::<u64, Parts<'_>>::new();
    for &segment in segments {
        let segment = data.fields(segment)?;
        devices.entry(segment.number("device").unwrap_or(0)).or_default().segments.push(segment);
    }
    for (device, &trace) in (0..).zip(root.items("device_traces")?) {
        if let entries @ [_, ..] = data.items(trace)? {
            devices.entry(device).or_default().entries = entries;
        }
    }
    // Loose events do not say whose they are.
    if let (Some([_, entries]), 1) = (&salvaged, devices.len()) {
        devices.values_mut().for_each(|parts| parts.entries = entries);
    }

    let device = choose(&devices, wanted)?;
    let parts = devices.remove(&device).unwrap_or_default();
    let (others, is_cut_off) = (devices.into_keys().collect(), salvaged.is_some());
    let mut snapshot = Snapshot { device, others, is_cut_off, ..Snapshot::default() };
    let callers = &mut Callers::new(data, history);
    for segment in parts.segments {
        snapshot.add_segment(data, segment, callers)?;
    }
    if parts.entries.len() > MAX_EVENTS {
        return Err(Problem::TooManyEvents);
    }
    snapshot.entries.try_reserve_exact(parts.entries.len()).map_err(|_| DataFault::NoMemory)?;
    for &entry in parts.entries {
        snapshot.add_entry(data.fields(entry)?, callers)?;
    }
    for &annotation in root.items("external_annotations")? {
        snapshot.add_annotation(data.fields(annotation)?);
    }
    Ok(snapshot)
}

/// The segments and the events that are whole, in a file that is not.
fn salvage(data: &Data) -> Result<[Vec<Value>; 2], Problem> {
    let (mut segments, mut entries) = (Vec::new(), Vec::new());
    for &dict in data.dicts() {
        let fields = data.fields(dict)?;
        segments.extend(fields.number("total_size").map(|_| dict));
        entries.extend(fields.text("action").first().map(|_| dict));
    }
    if segments.is_empty() { Err(Problem::CutTooEarly) } else { Ok([segments, entries]) }
}

fn choose(devices: &BTreeMap<u64, Parts<'_>>, wanted: Option<u64>) -> Result<u64, Problem> {
    let reserved = |parts: &Parts<'_>| {
        total(parts.segments.iter().filter_map(|segment| segment.number("total_size")))
    };
    match wanted {
        Some(wanted) if devices.contains_key(&wanted) => Ok(wanted),
        Some(wanted) => Err(Problem::NoSuchDevice {
            wanted,
            present: devices.keys().copied().take(64).collect(),
        }),
        None => {
            let fullest = devices.iter().rev().max_by_key(|(_, parts)| reserved(parts));
            Ok(fullest.map_or(0, |(device, _)| *device))
        }
    }
}

impl Snapshot {
    fn add_segment(
        &mut self,
        data: &Data,
        segment: Fields<'_>,
        callers: &mut Callers<'_>,
    ) -> Result<(), Problem> {
        let start = required(segment, "a segment", "address")?;
        let end = start + required(segment, "a segment", "total_size")?;
        let is_expandable = segment.number("is_expandable") == Some(1);
        let is_private = segment.items("segment_pool_id")?.iter().any(|it| it.number() > Some(0));
        let reservation = Reservation {
            is_private,
            is_expandable,
            is_small: segment.text("segment_type") == b"small",
            stream: segment.number("stream"),
        };
        self.segments.push(Segment { addresses: start..end, is_expandable, reservation });
        let (mut allocated, mut active) = (0, 0);
        // Older blocks have no address, but all of them tile their segment in order.
        let mut next = start;
        for &block in segment.items("blocks")? {
            let block = data.fields(block)?;
            let addresses = next..next + required(block, "a block", "size")?;
            next = addresses.end;
            if next > end {
                return Err(Problem::NotSnapshot("a segment's blocks run past its end".into()));
            }
            let stack = match block.items("history")? {
                [latest, ..] => data.fields(*latest)?.get("frames"),
                [] => block.get("frames"),
            };
            let is_pending = match block.text("state") {
                b"inactive" => continue,
                b"active_allocated" => false,
                b"active_pending_free" | b"active_awaiting_free" => true,
                _ => return Err(Problem::NotSnapshot("a block has no known `state`".into())),
            };
            active += addresses.end - addresses.start;
            allocated += if is_pending { 0 } else { addresses.end - addresses.start };
            self.blocks.push(Active { addresses, is_pending, caller: callers.of(stack)? });
        }
        let sums =
            [("allocated_size", allocated), ("active_size", active), ("total_size", next - start)];
        let differs =
            |(key, sum): (&str, u64)| segment.number(key).is_some_and(|stated| stated != sum);
        self.contradictory_segments += u64::from(sums.into_iter().any(differs));
        Ok(())
    }

    fn add_entry(&mut self, entry: Fields<'_>, callers: &mut Callers<'_>) -> Result<(), Problem> {
        let act = match entry.text("action") {
            b"alloc" => Act::Allocate,
            b"free_requested" => Act::RequestFree,
            b"free_completed" | b"free" => Act::CompleteFree,
            b"segment_alloc" => Act::Reserve { is_expandable: false },
            b"segment_map" => Act::Reserve { is_expandable: true },
            b"segment_free" => Act::Release { is_expandable: false },
            b"segment_unmap" => Act::Release { is_expandable: true },
            b"oom" => Act::OutOfMemory {
                device_free: entry.number("device_free"),
                stream: entry.number("stream"),
            },
            _ => return Ok(()),
        };
        let addresses = match act {
            Act::OutOfMemory { .. } => 0..entry.number("size").unwrap_or(0),
            _ => {
                let start = required(entry, "an event", "addr")?;
                start..start + required(entry, "an event", "size")?
            }
        };
        let (microseconds, caller) = (entry.number("time_us"), callers.of(entry.get("frames"))?);
        self.entries.push(Entry { act, addresses, microseconds, caller });
        Ok(())
    }

    /// Other annotations come many times a step, and as marks would make activations look leaked.
    fn add_annotation(&mut self, annotation: Fields<'_>) {
        let name = annotation.text("name");
        if name.starts_with(b"Optimizer.step#")
            && annotation.text("stage") == b"END"
            && annotation.number("device").is_none_or(|device| device == self.device)
            && let Some(time) = annotation.number("time_us")
        {
            self.steps.push((time, String::from_utf8_lossy(&name[..name.len().min(80)]).into()));
        }
    }
}

fn required(fields: Fields<'_>, owner: &str, key: &str) -> Result<u64, Problem> {
    let number = fields.number(key).filter(|number| *number < MAX_NUMBER);
    number.ok_or_else(|| Problem::NotSnapshot(format!("{owner} has no valid `{key}`")))
}
