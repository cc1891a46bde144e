//! Subgroup ids in a workgroup of several dimensions, which naga has in only one.
//!
//! The entry point becomes a function. A new one, with as many invocations in a row, calls it with
//! the coordinates that they would have had. An empty entry point keeps the shape.

use std::collections::BTreeSet;
use std::ops::Range;

use super::edit::{Edit, Rewritten};
use super::syntax::{Function, Syntax};
use crate::Error;

/// What precedes an entry point's name in that of the one which keeps its shape.
pub(crate) const SHAPE_OF: &str = "tenure_shape_of_";

const COORDINATES: &str = "let tenure_local = vec3(
    tenure_local_invocation_index % tenure_shape.x,
    tenure_local_invocation_index / tenure_shape.x % tenure_shape.y,
    tenure_local_invocation_index / tenure_shape.x / tenure_shape.y);";

/// None unless `error` is naga's refusal of them.
pub(super) fn rewrite(source: &str, error: &Error) -> Option<Rewritten> {
    let is_meant = error.message.contains("Workgroup size is multi dimensional");
    let syntax = is_meant.then(|| Syntax::new(source))??;
    let each = syntax.functions.iter().filter_map(|function| flatten(&syntax, function));
    let edits: Vec<Edit> = each.flatten().collect();
    Rewritten::edited(source, Some(edits).filter(|edits| !edits.is_empty())?)
}

fn flatten<'a>(syntax: &Syntax<'a>, function: &Function) -> Option<Vec<Edit>> {
    let [compute, size] = ["compute", "workgroup_size"]
        .map(|attribute| syntax.attribute(function.start..function.name, attribute));
    let (compute, size) = (compute?, size?);
    let sides = syntax.items(size.start + 2);

    let mut edits = Vec::new();
    let mut inputs = BTreeSet::from(["local_invocation_index", "workgroup_id"]);
    let mut arguments = Vec::new();
    for parameter in &function.parameters {
        let (tokens, colon) =
            (parameter.tokens.clone(), syntax.find(parameter.tokens.clone(), ":")?);
        arguments.push(argument(syntax, tokens.clone(), &mut inputs).or_else(|| {
            let ty = syntax.text(colon + 1);
            let members = syntax.members(ty)?.into_iter();
            let values: Option<Vec<_>> =
                members.map(|it| argument(syntax, it, &mut inputs)).collect();
            Some(format!("{ty}({})", values?.join(", ")))
        })?);
        edits.push((syntax.bytes(tokens.start..colon), syntax.text(colon - 1).to_owned()));
    }
    let has_ids = inputs.contains("subgroup_id") || inputs.contains("subgroup_invocation_id");
    if !has_ids || sides.len() < 2 {
        return None;
    }

    let sides = sides.into_iter().map(|side| format!("u32({})", syntax.spelled(side)));
    let sides: Vec<String> = sides.chain(["1u".to_owned()]).take(3).collect();
    let inputs = inputs.into_iter().map(|input| {
        let ty = if input.contains("workgroup") { "vec3<u32>" } else { "u32" };
        format!("@builtin({input}) tenure_{input}: {ty}")
    });
    let name = syntax.text(function.name);
    let entries = format!(
        "@compute {shaped} fn {SHAPE_OF}{name}() {{}}
@compute @workgroup_size({row}) fn {name}({inputs}) {{
var tenure_shape = vec3({sides});
{COORDINATES}
{name}_tenure_body({arguments});
}}\n",
        shaped = syntax.spelled(size.clone()),
        row = sides.join(" * "),
        inputs = inputs.collect::<Vec<_>>().join(", "),
        sides = sides.join(", "),
        arguments = arguments.join(", "),
    );
    let start = syntax.tokens[function.start].start;
    edits.extend([compute, size].map(|attribute| (syntax.bytes(attribute), String::new())));
    edits.extend([(start..start, entries), syntax.after(function.name, "_tenure_body")]);
    Some(edits)
}

/// The value of a parameter or member that is a built-in. Adds what it needs to `inputs`.
fn argument<'a>(
    syntax: &Syntax<'a>,
    declaration: Range<usize>,
    inputs: &mut BTreeSet<&'a str>,
) -> Option<String> {
    Some(match syntax.text(syntax.attribute(declaration, "builtin")?.start + 3) {
        "local_invocation_id" => "tenure_local".to_owned(),
        "global_invocation_id" => "tenure_workgroup_id * tenure_shape + tenure_local".to_owned(),
        other => {
            inputs.insert(other);
            format!("tenure_{other}")
        }
    })
}
