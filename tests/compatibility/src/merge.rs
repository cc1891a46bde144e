//! Joins rustdoc's JSON of several crates into that of one.
//!
//! rustdoc leaves out what a crate re-exports from another, and tools that read it stop there. In the
//! joined file such an item is local, so it is listed under its public path wherever it is defined.

use std::{collections::HashMap, fs, path::Path};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

/// Each crate's ids are moved into a range of their own.
const IDS_IN_A_CRATE: u64 = 1 << 24;

/// The crate `name`, with the items of all the other crates in `folder`.
pub fn merge(folder: &Path, name: &str) -> Result<Value> {
    let mut crates = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "json") {
            crates.push(serde_json::from_slice::<Value>(&fs::read(path)?)?);
        }
    }
    let bases = (0..).map(|at| at * IDS_IN_A_CRATE);

    let mut defined = HashMap::new();
    for (krate, base) in crates.iter().zip(bases.clone()) {
        for (id, summary) in table(krate, "paths")?.iter().filter(|it| it.1["crate_id"] == 0) {
            defined.insert(identity(summary), base + id.parse::<u64>()?);
        }
    }

    let (mut merged, mut index, mut paths) = (None, Map::new(), Map::new());
    for (krate, base) in crates.iter().zip(bases) {
        let new_id = |id: u64| {
            let summary = krate["paths"].get(id.to_string());
            summary.and_then(|it| defined.get(&identity(it)).copied()).unwrap_or(base + id)
        };
        for (from, into) in [("index", &mut index), ("paths", &mut paths)] {
            for (id, item) in table(krate, from)? {
                let (id, mut item) = (id.parse()?, item.clone());
                // The crate that defines an item has the whole of it.
                if new_id(id) == base + id {
                    renumber(&mut item, &new_id);
                    into.insert(new_id(id).to_string(), item);
                }
            }
        }
        if krate["index"][krate["root"].to_string()]["name"] == name {
            renumber(&mut merged.insert(krate.clone())["root"], &new_id);
        }
    }
    paths.values_mut().for_each(hide_private_path);
    let mut merged = merged.with_context(|| format!("{} has no {name}", folder.display()))?;
    (merged["index"], merged["paths"]) = (index.into(), paths.into());
    Ok(merged)
}

/// A signature shows this path for a type that the crate does not export, such as the viewer's `Device`.
fn hide_private_path(summary: &mut Value) {
    if let Some([krate, .., name]) = summary["path"].as_array().map(Vec::as_slice)
        && krate.as_str().is_some_and(|it| it.starts_with("tenure"))
    {
        summary["path"] = json!(["tenure", name]);
    }
}

fn table<'a>(krate: &'a Value, name: &str) -> Result<&'a Map<String, Value>> {
    krate[name].as_object().with_context(|| format!("rustdoc's JSON has no `{name}`"))
}

fn identity(summary: &Value) -> (String, String) {
    (summary["kind"].to_string(), summary["path"].to_string())
}

/// Every number in an item is an id, except under three keys.
fn renumber(value: &mut Value, new_id: &impl Fn(u64) -> u64) {
    match value {
        Value::Number(number) => *value = number.as_u64().map(new_id).into(),
        Value::Array(values) => values.iter_mut().for_each(|it| renumber(it, new_id)),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| !["attrs", "crate_id", "span"].contains(&key.as_str()))
            .for_each(|(_, it)| renumber(it, new_id)),
        _ => {}
    }
}
