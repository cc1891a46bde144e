//! Changes that leave a file well formed, so that the code behind the parser is reached too.

use std::ops::Range;

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;

/// Half of the time, changes a number, or repeats, moves or removes lines.
pub fn mutate_text(data: &mut [u8], len: usize, most: usize, seed: u32) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let mut text = data[..len].to_vec();
    let lines = runs(&text, |byte| byte != b'\n');
    let numbers = runs(&text, |byte| byte.is_ascii_digit());
    let line = |random: &mut Rng| {
        let line = random.choice(lines.iter().skip(1))?;
        Some(line.start - 1..line.end)
    };
    match (random.u8(..8), random.choice(&numbers), line(random), line(random)) {
        (0 | 1, Some(number), ..) => {
            text.splice(number.clone(), edge(random).to_string().into_bytes());
        }
        (2, _, Some(from), Some(to)) => {
            let repeats = if random.u8(..16) == 0 { random.usize(..300) } else { 1 };
            let copy = text[from].repeat(repeats);
            text.splice(to.end..to.end, copy);
        }
        (3, _, Some(line), _) => drop(text.drain(line)),
        _ => return fuzzer_mutate(data, len, most),
    }
    store(&text, data, most)
}

/// Half of the time, changes what looks like an integer to another of any size.
pub fn mutate_pickle(data: &mut [u8], len: usize, most: usize, seed: u32) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let mut pickle = data[..len].to_vec();
    let integers = pickle.windows(2).enumerate().filter_map(|(at, start)| match start {
        [b'K', _] => Some(at..at + 2),
        [b'M', _] => Some(at..at + 3),
        [b'J', _] => Some(at..at + 5),
        [0x8a, width] => Some(at..at + 2 + usize::from(*width)),
        _ => None,
    });
    let integers: Vec<_> = integers.filter(|integer| integer.end <= len).collect();
    let Some(integer) = random.choice(integers).filter(|_| random.bool()) else {
        return fuzzer_mutate(data, len, most);
    };
    pickle.splice(integer, [0x8a, 8].into_iter().chain(edge(random).to_le_bytes()));
    store(&pickle, data, most)
}

/// A number that is likely to be an id in use, a block's size, or next to a limit.
fn edge(random: &mut Rng) -> u64 {
    match random.u8(..4) {
        0 => random.u64(..6),
        1 => 512 * random.u64(..10),
        2 => u64::MAX - random.u64(..2),
        _ => (1 << random.u32(..64)) - 1 + random.u64(..3),
    }
}

fn runs(text: &[u8], belongs: impl Fn(u8) -> bool) -> Vec<Range<usize>> {
    let mut end = 0;
    let runs = text.chunk_by(|a, b| belongs(*a) == belongs(*b)).map(|run| {
        end += run.len();
        end - run.len()..end
    });
    runs.filter(|run| belongs(text[run.start])).collect()
}

fn store(changed: &[u8], data: &mut [u8], most: usize) -> usize {
    let len = changed.len().min(most);
    data[..len].copy_from_slice(&changed[..len]);
    len
}
