//! Compares the public API of a crate in two folders of rustdoc's JSON.

mod merge;

use std::{collections::BTreeSet, env, fs, path::Path, process::ExitCode};

use anyhow::{Context, Result, bail, ensure};
use public_api::{Builder, PublicItem};
use serde_json::Value;

/// No program can depend on these: `Drop` cannot be called, and the others are unstable.
const HIDDEN_TRAITS: [&str; 4] = ["Drop", "Freeze", "StructuralPartialEq", "UnsafeUnpin"];

fn main() -> Result<ExitCode> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let [name, released, current] = &arguments[..] else {
        bail!("usage: tenure-compatibility CRATE RELEASED_FOLDER CURRENT_FOLDER");
    };
    let (released, current) =
        (promises(released.as_ref(), name)?, promises(current.as_ref(), name)?);
    let broken = Vec::from_iter(released.difference(&current));
    for promise in &broken {
        println!("released: {promise}");
        let subject = subject_of(promise);
        for changed in current.difference(&released).filter(|it| subject_of(it) == subject) {
            println!("     now: {changed}");
        }
    }
    let kept = released.len() - broken.len();
    println!("{name}: {kept} of the release's {} signatures hold", released.len());
    Ok(if broken.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What programs may rely on, one signature to a line.
fn promises(folder: &Path, name: &str) -> Result<BTreeSet<String>> {
    let (merged, file) = (merge::merge(folder, name)?, folder.join(format!("{name}.merged")));
    fs::write(&file, serde_json::to_vec(&merged)?)?;
    let api = Builder::from_rustdoc_json(file).omit_blanket_impls(true).build();
    let api = api.context("public-api cannot read this rustdoc's JSON: update that crate")?;
    let mut lines = BTreeSet::new();
    for item in api.items() {
        let line = item.to_string();
        let inner = &merged["index"][item.id().0.to_string()]["inner"];
        let defining_crate = &merged["paths"][inner["use"]["id"].to_string()]["path"][0];
        ensure!(
            !defining_crate.as_str().is_some_and(|it| it.starts_with("tenure")),
            "`{line}` was not followed to its definition, so it would not be checked"
        );
        if is_promise(&merged["index"], item) {
            lines.extend(closed_set(&merged["index"], item));
            lines.insert(line);
        }
    }
    Ok(lines)
}

fn is_promise(index: &Value, item: &PublicItem) -> bool {
    let inner = &index[item.id().0.to_string()]["inner"];
    let parent = item.parent_id().map_or(&Value::Null, |id| &index[id.0.to_string()]["inner"]);
    // The trait fixes its signature, however that is spelt.
    let is_traits_method = inner["function"].is_object() && parent["impl"]["trait"].is_object();
    let is_hidden = HIDDEN_TRAITS.iter().any(|it| inner["impl"]["trait"]["path"] == *it);
    // To gain an auto trait breaks nothing.
    !is_traits_method && !is_hidden && inner["impl"]["is_negative"] != true
}

/// The members of an item that programs may match, build or implement in full. An addition breaks those.
fn closed_set(index: &Value, public: &PublicItem) -> Option<String> {
    let item = &index[public.id().0.to_string()];
    if item["attrs"].as_array()?.iter().any(|it| it == "non_exhaustive") {
        return None;
    }
    let (kind, inner) = item["inner"].as_object()?.iter().next()?;
    let holder = match kind.as_str() {
        "struct" => &inner["kind"]["plain"],
        "variant" => &inner["kind"]["struct"],
        "enum" | "trait" => inner,
        _ => return None,
    };
    let is_sealed = holder["bounds"].to_string().contains("Sealed");
    if is_sealed || holder["has_stripped_fields"] == true || holder["has_stripped_variants"] == true
    {
        return None;
    }
    let ids = ["fields", "variants", "items"].iter().find_map(|key| holder[key].as_array())?;
    let members = ids.iter().map(|id| &index[id.to_string()]);
    let required = members.filter(|it| it["inner"]["function"]["has_body"] != true);
    let names = BTreeSet::from_iter(required.filter_map(|it| it["name"].as_str()));
    Some(format!("{public} has just {names:?}"))
}

/// The first of the crate's paths in a line.
fn subject_of(line: &str) -> Option<&str> {
    let mut words = line.split(|it: char| !it.is_alphanumeric() && !"_:".contains(it));
    words.find(|word| word.starts_with("tenure"))
}
