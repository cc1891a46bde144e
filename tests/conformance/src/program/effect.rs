//! What each verb does to plain byte arrays.

use super::Part;
use crate::kernels::mix;

pub(super) enum Effect {
    Write(Part, Vec<u8>),
    /// From the first part to the second.
    Copy {
        sides: [Part; 2],
        width: usize,
        pitches: [usize; 2],
    },
    Mix {
        source: Part,
        result: Part,
        salt: u32,
        is_indirect: bool,
    },
}

impl Effect {
    /// `is_grid_runnable` says whether an indirect launch runs.
    pub fn apply(&self, arrays: &mut [&mut Vec<u8>], is_grid_runnable: bool) {
        match self {
            Self::Write(part, data) => part.of(arrays).copy_from_slice(data),
            Self::Copy { sides: [from, to], width, pitches } => {
                let data = from.of(arrays).to_vec();
                for (to, from) in to.of(arrays).chunks_mut(pitches[1]).zip(data.chunks(pitches[0]))
                {
                    to[..*width].copy_from_slice(&from[..*width]);
                }
            }
            Self::Mix { is_indirect: true, .. } if !is_grid_runnable => {}
            Self::Mix { source, result, salt, .. } => {
                let mut mixed = words(result.of(arrays));
                mix(&words(source.of(arrays)), &mut mixed, *salt);
                result
                    .of(arrays)
                    .copy_from_slice(&bytemuck::cast_slice(&mixed)[..result.range.len()]);
            }
        }
    }

    pub fn names(&self, twin: usize) -> bool {
        match self {
            Self::Write(part, _) => part.twin == twin,
            Self::Copy { sides, .. } => sides.iter().any(|side| side.twin == twin),
            Self::Mix { source, result, .. } => source.twin == twin || result.twin == twin,
        }
    }

    /// Whether no device can do it without touching `twin`. A copy may be onto itself.
    pub fn needs(&self, twin: usize) -> bool {
        let is_it = |part: &Part| part.twin == twin && !part.range.is_empty();
        match self {
            Self::Write(part, _) => is_it(part),
            Self::Copy { sides: [from, to], .. } => {
                from.twin != to.twin && (is_it(from) || is_it(to))
            }
            Self::Mix { source, result, .. } => is_it(source) || is_it(result),
        }
    }
}

impl Part {
    fn of<'a>(&self, arrays: &'a mut [&mut Vec<u8>]) -> &'a mut [u8] {
        &mut arrays[self.twin][self.range.clone()]
    }
}

/// What a kernel sees: a last word that the view only begins is padded with zeros.
fn words(bytes: &[u8]) -> Vec<u32> {
    let mut words = vec![0; bytes.len().div_ceil(4)];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words
}
