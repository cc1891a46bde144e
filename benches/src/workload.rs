//! Recorded allocations and frees.

use std::{collections::HashMap, fs, path::Path};

use crate::{Outcome, Settings};

pub struct Trace {
    pub name: String,
    pub peak_live_bytes: u64,
    /// A buffer's number, and its size or `None` for its end.
    events: Vec<(u64, Option<u64>)>,
}

/// Every CSV file in the folder of traces.
pub fn traces(settings: &Settings) -> Outcome<Vec<Trace>> {
    let folder = settings.traces.as_ref().ok_or("give a folder of traces with --traces")?;
    let entries = fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Outcome<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "csv"));
    paths.sort();
    if paths.is_empty() {
        return Err(format!("{} has no CSV files", folder.display()).into());
    }
    let read = |path: &Path| {
        Trace::read(path, settings.scale).map_err(|error| format!("{}: {error}", path.display()))
    };
    paths.iter().map(|path| Ok(read(path)?)).collect()
}

impl Trace {
    fn read(path: &Path, times: u64) -> Outcome<Self> {
        let text = fs::read_to_string(path)?;
        let events = text.lines().skip(1).map(|line| match *Vec::from_iter(line.split(',')) {
            ["alloc", number, bytes] => Ok((number.parse()?, Some(bytes.parse()?))),
            ["free", number, ..] => Ok((number.parse()?, None)),
            _ => Err(format!("`{line}` is not `op,id,bytes`").into()),
        });
        let events = events.collect::<Outcome<Vec<_>>>()?;
        let (mut sizes, mut live, mut peak_live_bytes) = (HashMap::new(), 0, 0);
        for &(number, bytes) in &events {
            match bytes {
                Some(bytes) => live += *sizes.entry(number).or_insert(bytes),
                None => live -= sizes.remove(&number).ok_or("a free of what is not live")?,
            }
            peak_live_bytes = peak_live_bytes.max(live);
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, peak_live_bytes, events: events.repeat(times as usize) })
    }

    /// Runs it on `pool`.
    pub fn replay<P, B>(
        &self,
        pool: &mut P,
        allocate: impl Fn(&mut P, u64) -> Outcome<B>,
        free: impl Fn(&mut P, B),
    ) -> Outcome {
        let mut live = HashMap::new();
        for &(number, bytes) in &self.events {
            match bytes {
                Some(bytes) => _ = live.insert(number, allocate(pool, bytes)?),
                None => _ = live.remove(&number).map(|buffer| free(pool, buffer)),
            }
        }
        Ok(())
    }

    /// If it ends in a step that repeats: the number of allocations before the first such step,
    /// and in each.
    pub fn repeating_step(&self) -> Option<(usize, usize)> {
        const LEAST_REPEATS: usize = 4;
        let sizes: Vec<_> = self.events.iter().filter_map(|(_, bytes)| *bytes).collect();
        let repeating = |step: usize| {
            let pairs = sizes.iter().rev().zip(sizes.iter().rev().skip(step));
            step + pairs.take_while(|(later, earlier)| later == earlier).count()
        };
        (1..=sizes.len() / LEAST_REPEATS).find_map(|step| {
            let length = repeating(step);
            (length >= LEAST_REPEATS * step && length >= sizes.len() / 2)
                .then_some((sizes.len() - length / step * step, step))
        })
    }
}
