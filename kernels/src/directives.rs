//! The `enable` and `requires` lines at the head of a source.

use crate::coverage::{NO_F16, NO_SUBGROUPS};
use crate::tokens::{Token, tokens};
use crate::{Error, Features};

/// Checks the directives, and returns the source with those blanked that are standard WGSL but
/// that naga refuses. Every other character keeps its place.
pub(crate) fn for_naga(source: &str, features: Features) -> Result<String, Error> {
    let mut text = source.to_owned();
    let mut blank = |token: &Token<'_>| {
        text.replace_range(token.start..token.end(), &" ".repeat(token.text.len()));
    };
    let mut rest = tokens(source);
    let is_directive = |word: &Token<'_>| matches!(word.text, "enable" | "requires" | "diagnostic");
    while let Some(keyword) = rest.next().filter(is_directive) {
        let mut list = Vec::new();
        let Some(end) = rest.by_ref().inspect(|&token| list.push(token)).find(|t| t.text == ";")
        else {
            break;
        };
        list.pop();
        let mut kept = list.is_empty();
        for item in list.chunks(2) {
            let name = item[0];
            let refuse = |message: &str| Err(Error::at(source, name.span(), message));
            match (keyword.text, name.text) {
                ("enable", "f16") if !features.f16 => return refuse(NO_F16),
                ("enable", "subgroups") if !features.subgroups => return refuse(NO_SUBGROUPS),
                ("enable", other) if other.starts_with("wgpu_") => {
                    return refuse(&format!("`{other}` is not supported: it is not in WebGPU"));
                }
                // naga has subgroups without the directive. A `requires` only documents: what
                // naga lacks of it is refused where it is used.
                ("enable", "subgroups")
                | ("requires", "subgroup_id" | "unrestricted_pointer_parameters")
                    if item.get(1).is_none_or(|comma| comma.text == ",") =>
                {
                    item.iter().for_each(&mut blank);
                }
                _ => kept = true,
            }
        }
        if !kept {
            blank(&keyword);
            blank(&end);
        }
    }
    Ok(text)
}
