//! Capturing a few verbs, and replaying them later on any queue.

use tenure::{Error, Graph, Queue};

use super::{Program, Twin, effect::Effect};
use crate::check::*;

const MOST_GRAPHS: usize = 2;

/// A graph and its model.
pub(super) struct Captured {
    graph: Graph,
    /// They number the twins as they were then, and the temporaries after those.
    effects: Vec<Effect>,
    generations: Vec<u64>,
    /// As each replay finds them.
    temporaries: Vec<Vec<u8>>,
}

impl Program {
    pub(super) fn capture(&mut self, queue: &Queue) -> Check {
        let generations = Vec::from_iter(self.twins.iter().map(|twin| twin.buffer.generation()));
        let (mut outcome, mut temporaries) = (Ok(()), Vec::new());
        self.capturing = Some(Vec::new());
        self.was_full.set(false);
        let graph = queue.capture(|queue| {
            outcome = (0..self.random.usize(..12)).try_for_each(|_| match self.random.u8(..10) {
                0..3 => self.allocate(queue),
                3 => self.write(queue),
                4 => self.fill(queue),
                5 | 6 => self.copy(queue),
                7 => self.copy_2d(queue),
                _ => self.launch(queue),
            });
            temporaries.extend(self.twins.drain(generations.len()..).map(|twin| twin.bytes));
            Ok(())
        });
        let effects = self.capturing.take().unwrap_or_default();
        // A write that ran out of memory may have been captured in part.
        if let Some(graph) = self.unless_full(graph)?.filter(|_| !self.was_full.get()) {
            self.graphs.insert(0, Captured { graph, effects, generations, temporaries });
            self.graphs.truncate(MOST_GRAPHS);
        }
        outcome
    }

    pub(super) fn replay(&mut self, queue: &Queue) -> Check {
        let Some(captured) = self.random.choice(&self.graphs) else { return Ok(()) };
        queue.replay(&captured.graph)?;
        let mut own =
            [vec![Vec::new(); captured.generations.len()], captured.temporaries.clone()].concat();
        let mut arrays = Vec::from_iter(&mut own);
        for twin in &mut self.twins {
            if let Some(number) = captured.number_of(twin) {
                arrays[number] = &mut twin.bytes;
            }
        }
        captured.effects.iter().for_each(|effect| effect.apply(&mut arrays, self.is_grid_runnable));
        Ok(())
    }

    /// Takes out the graphs that name a twin, and returns those that cannot do without it.
    pub(super) fn take_graphs_of(&mut self, twin: usize) -> Vec<Graph> {
        let twin = &self.twins[twin];
        let any = |it: &Captured, test: fn(&Effect, usize) -> bool| {
            it.number_of(twin).is_some_and(|number| it.effects.iter().any(|it| test(it, number)))
        };
        let taken = self.graphs.extract_if(.., |it| any(it, Effect::names));
        taken.filter(|it| any(it, Effect::needs)).map(|it| it.graph).collect()
    }

    pub(super) fn check_refused(&self, graphs: &[Graph]) -> Check {
        for graph in graphs {
            refused!(self.queues[0].replay(graph), Error::Dead { .. } | Error::Moved { .. });
        }
        Ok(())
    }
}

impl Captured {
    fn number_of(&self, twin: &Twin) -> Option<usize> {
        self.generations.iter().position(|it| *it == twin.buffer.generation())
    }
}
