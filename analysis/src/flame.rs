//! The memory of one moment as a flame graph: each call is as wide as all that was made within it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::history::{Frame, History, Portion, Text, Tool};

/// What a bar stands for. Without a stack there is the call site, and last comes the label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Caption {
    /// The first bar.
    All,
    /// A call.
    Frame(Frame),
    /// Where buffers with no stack were made.
    Site(Text),
    /// What the buffers are called.
    Label(Text),
}

/// One bar. It lies within the last one before it that is less deep.
#[derive(Clone, Debug)]
pub struct Bar {
    /// What it stands for.
    pub caption: Caption,
    /// The number of bars above it.
    pub depth: usize,
    /// The bytes to its left.
    pub offset: u64,
    /// Its width.
    pub bytes: u64,
    /// How many buffers those are in.
    pub buffers: u64,
    /// The index of the oldest among its snapshot's buffers.
    pub oldest: usize,
}

/// Each bar before those under it, of which the widest comes first.
pub fn bars<'a>(
    history: &History,
    portions: impl Iterator<Item = Portion<'a>>,
    with_libraries: bool,
) -> Vec<Bar> {
    let mut leaves = FxHashMap::<_, (u64, u64, usize)>::default();
    for Portion { buffer, bytes, label, site, stack, .. } in portions {
        let stack = if with_libraries { stack } else { history.stacks.own(stack) };
        // PyTorch's labels only repeat the last frame.
        let label = label.filter(|_| history.source.tool != Tool::PyTorch);
        let leaf = leaves.entry((stack, site, label)).or_insert((0, 0, buffer));
        (leaf.0, leaf.1) = (leaf.0.saturating_add(bytes), leaf.1 + 1);
    }

    let bar = |caption, depth| Bar {
        caption,
        depth,
        offset: 0,
        bytes: 0,
        buffers: 0,
        oldest: usize::MAX,
    };
    let (mut tree, mut indices) = (vec![(bar(Caption::All, 0), Vec::new())], FxHashMap::default());
    for ((stack, site, label), (bytes, buffers, oldest)) in leaves {
        let mut path = Vec::from_iter(label.cloned().map(Caption::Label));
        path.extend(stack.is_none().then(|| Caption::Site(site.clone())));
        path.extend(history.stacks.frames(stack).cloned().map(Caption::Frame));
        let (mut index, mut depth) = (0, 0);
        loop {
            let at = &mut tree[index].0;
            (at.bytes, at.buffers) = (at.bytes.saturating_add(bytes), at.buffers + buffers);
            at.oldest = at.oldest.min(oldest);
            let Some(caption) = path.pop() else { break };
            depth += 1;
            index = *indices.entry((index, caption)).or_insert_with_key(|(above, caption)| {
                let new = tree.len();
                tree[*above].1.push(new);
                tree.push((bar(caption.clone(), depth), Vec::new()));
                new
            });
        }
    }

    let (mut bars, mut unplaced) = (Vec::new(), vec![(0, 0u64)]);
    while let Some((index, offset)) = unplaced.pop() {
        let mut under = std::mem::take(&mut tree[index].1);
        under.sort_unstable_by_key(|index| (Reverse(tree[*index].0.bytes), tree[*index].0.oldest));
        let (first, mut next) = (unplaced.len(), offset);
        for index in under {
            unplaced.push((index, next));
            next = next.saturating_add(tree[index].0.bytes);
        }
        unplaced[first..].reverse();
        bars.push(Bar { offset, ..tree[index].0.clone() });
    }
    bars
}
