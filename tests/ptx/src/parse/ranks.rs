//! Decides which lanes go first when a warp has diverged, so that it reconverges as on a card.
//!
//! Lanes that wait at the lowest rank go first. Ranks follow the control flow and not the text,
//! which the compiler reorders: a join ranks after both arms of its branch, and the head of a loop
//! after its whole body, so that no lane starts a turn before the others have finished the last.

use crate::program::{Instruction, Op, Reg};

enum Step {
    /// Instructions whose order is yet to be found.
    Order(Vec<usize>),
    Rank(usize),
}

/// The rank of each instruction. The head of each loop that can observe its lanes is made to wait.
pub(super) fn assign(code: &mut [Instruction], sink: Reg) -> Vec<usize> {
    let successors = Vec::from_iter((0..code.len()).map(|at| successors(code, at)));
    let mut predecessors = vec![Vec::new(); code.len()];
    for (from, targets) in successors.iter().enumerate() {
        targets.iter().for_each(|&to| predecessors[to].push(from));
    }
    let (mut ranks, mut next_rank) = (vec![0; code.len()], 0);
    let mut unvisited = vec![false; code.len()];
    let mut steps = vec![Step::Order((0..code.len()).collect())];
    while let Some(step) = steps.pop() {
        let region = match step {
            Step::Order(region) => region,
            Step::Rank(at) => {
                next_rank += 1;
                ranks[at] = next_rank;
                continue;
            }
        };
        for mut members in components(&region, &successors, &predecessors, &mut unvisited) {
            // The search reached this member first, so a loop is entered there.
            let head = members.remove(0);
            steps.push(Step::Rank(head));
            let observes = |&at: &usize| matches!(code[at].op, Op::Converge(_) | Op::Call(_));
            if members.iter().any(observes) && matches!(code[head].op, Op::Nothing) {
                code[head].op = Op::Converge(sink);
            }
            if !members.is_empty() {
                // The body starts at what follows the head.
                members.sort_by_key(|at| (!successors[head].contains(at), *at));
                steps.push(Step::Order(members));
            }
        }
    }
    ranks
}

fn successors(code: &[Instruction], at: usize) -> Vec<usize> {
    let mut targets = match &code[at].op {
        Op::Branch(target) => vec![*target],
        Op::BranchTable(_, targets) => targets.clone(),
        Op::Return | Op::Exit | Op::Trap => Vec::new(),
        _ => return vec![at + 1],
    };
    targets.extend(code[at].guard.map(|_| at + 1));
    targets
}

/// The strongly connected components of `region`, last in flow order first (Kosaraju's algorithm).
fn components(
    region: &[usize],
    successors: &[Vec<usize>],
    predecessors: &[Vec<usize>],
    unvisited: &mut [bool],
) -> Vec<Vec<usize>> {
    region.iter().for_each(|&at| unvisited[at] = true);
    let finished = Vec::from_iter(region.iter().flat_map(|&at| search(at, successors, unvisited)));
    region.iter().for_each(|&at| unvisited[at] = true);
    let found = finished.into_iter().rev().map(|at| search(at, predecessors, unvisited));
    let mut components = Vec::from_iter(found.filter(|members| !members.is_empty()));
    components.iter_mut().for_each(|members| members.reverse());
    components.reverse();
    components
}

/// The unvisited instructions that `start` reaches, in depth-first post-order.
fn search(start: usize, edges: &[Vec<usize>], unvisited: &mut [bool]) -> Vec<usize> {
    let (mut path, mut finished) = (Vec::new(), Vec::new());
    if std::mem::take(&mut unvisited[start]) {
        path.push((start, edges[start].iter()));
    }
    while let Some((at, untried)) = path.last_mut() {
        match untried.find(|&&next| std::mem::take(&mut unvisited[next])) {
            Some(&next) => path.push((next, edges[next].iter())),
            None => {
                finished.push(*at);
                path.pop();
            }
        }
    }
    finished
}
