use std::{
    collections::HashSet,
    io::{self, Write},
    sync::{Arc, Mutex},
};

use tenure_core::trace::{Event, Reader};

use crate::rig::*;

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_recording_begun_at_any_moment_has_each_buffer_once() {
    with_queues(&[Sort::Host, Sort::Paged], 2, |first, second| {
        let output = Output::default();
        let cycle = |queue| (0..2).try_for_each(|byte| filled(queue, byte).map(drop));
        let (recording, _) = race(
            || first.device().record(output.clone()),
            || race(|| cycle(first), || cycle(second)),
        )?;
        recording.finish()?;

        let (text, mut live) = (output.0.lock().unwrap().clone(), HashSet::new());
        for record in Reader::new(&text[..])? {
            match record?.1 {
                Event::Allocate { buffer, .. } => assert!(live.insert(buffer), "made twice"),
                Event::Free { buffer, .. } => assert!(live.remove(&buffer), "never made"),
                _ => {}
            }
        }
        assert!(live.is_empty(), "never freed: {live:?}");
        Ok(())
    });
}
