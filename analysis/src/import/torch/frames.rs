//! From a list of frames to a stack, and the call site that is shown for it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::{
    history::{FrameNumber, History, Stack, is_library, is_python},
    import::data::{Data, DataFault, Value},
};

#[derive(Clone)]
pub(super) struct Caller {
    pub stack: Option<Stack>,
    pub place: Option<Rc<Place>>,
}

pub(super) struct Place {
    pub site: String,
    pub function: String,
}

/// How well a frame tells users which of their lines to look at, the worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Merit {
    /// Autograd's threads have no Python frames, but C++ names each node.
    Backward,
    Torch,
    Library,
    Own,
}

type Rated = Option<(Merit, Rc<Place>)>;

/// Events share stacks, and stacks share frames, so each is judged once.
pub(super) struct Callers<'a> {
    data: &'a Data,
    history: &'a mut History,
    stacks: FxHashMap<Value, Caller>,
    frames: FxHashMap<Value, (FrameNumber, Rated)>,
}

impl Caller {
    pub const UNKNOWN: Self = Self { stack: None, place: None };

    pub fn site(&self) -> Option<&str> {
        self.place.as_ref().map(|place| &*place.site)
    }
}

impl<'a> Callers<'a> {
    pub fn new(data: &'a Data, history: &'a mut History) -> Self {
        Self { data, history, stacks: FxHashMap::default(), frames: FxHashMap::default() }
    }

    /// Its place is that of the innermost of the best frames.
    pub fn of(&mut self, frames: Value) -> Result<Caller, DataFault> {
        if let Some(known) = self.stacks.get(&frames) {
            return Ok(known.clone());
        }
        let (mut stack, mut best): (_, Rated) = (None, None);
        for &frame in self.data.items(frames)?.iter().rev() {
            let (frame, rated) = self.frame(frame)?;
            let merit = |rated: &Rated| rated.as_ref().map(|(merit, _)| *merit);
            best = if merit(&rated) >= merit(&best) { rated } else { best };
            stack = self.history.stacks.push(stack, frame);
        }
        let caller = Caller { stack, place: best.map(|(_, place)| place) };
        Ok(self.stacks.entry(frames).or_insert(caller).clone())
    }

    fn frame(&mut self, frame: Value) -> Result<(FrameNumber, Rated), DataFault> {
        if let Some(known) = self.frames.get(&frame) {
            return Ok(known.clone());
        }
        let fields = self.data.fields(frame)?;
        let [file, name] =
            ["filename", "name"].map(|key| String::from_utf8_lossy(fields.text(key)));
        let line = fields.number("line").and_then(|line| line.try_into().ok());
        let has_file = !matches!(&*file, "" | "??");
        let number =
            self.history.frame(&name, has_file.then_some(&file), line.filter(|_| has_file));
        let rated =
            rate(&file, line.unwrap_or(0), &name).map(|(merit, place)| (merit, Rc::new(place)));
        Ok(self.frames.entry(frame).or_insert((number, rated)).clone())
    }
}

fn rate(file: &str, line: u32, name: &str) -> Option<(Merit, Place)> {
    if is_python(file) {
        let merit = match file {
            _ if file.rsplit(['/', '\\']).any(|folder| folder == "torch") => Merit::Torch,
            _ if is_library(file) => Merit::Library,
            _ => Merit::Own,
        };
        return Some((merit, Place { site: format!("{file}:{line}"), function: name.into() }));
    }
    let node = name.strip_prefix("torch::autograd::generated::")?.split_once("::apply(")?.0;
    Some((Merit::Backward, Place { site: node.into(), function: "backward".into() }))
}
