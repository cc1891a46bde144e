//! Writing every byte of a buffer, and checking every byte.

use std::iter::Peekable;

use tenure::{Buffer, Pending, Queue};

use super::{
    Failure, Held,
    pattern::{PIECE, Pattern},
};

/// Each read holds at least 4 KiB of staging, however small it is.
const MAX_READS_PER_BANK: usize = 64;

pub(super) struct Verifier {
    queue: Queue,
    pattern: Pattern,
    /// The device reads into one while the host compares the other.
    banks: [Vec<u8>; 2],
    checked_bytes: u64,
}

#[derive(Clone, Copy)]
struct Piece<'a> {
    of: &'a Held,
    start: u64,
    len: usize,
}

type Reads<'a, 'bank> = Vec<(Piece<'a>, Pending<&'bank mut [u8]>)>;

impl Verifier {
    pub fn new(queue: Queue) -> Self {
        let banks = [vec![0; PIECE], vec![0; PIECE]];
        Self { queue, pattern: Pattern::new(), banks, checked_bytes: 0 }
    }

    pub fn checked_bytes(&self) -> u64 {
        self.checked_bytes
    }

    pub fn write(&self, held: &Held) -> Result<(), Failure> {
        pieces(held).try_for_each(|piece| {
            let written = self.queue.write(&piece.view()?, piece.expected(&self.pattern));
            written.map(drop).map_err(|error| piece.failed(error))
        })
    }

    /// Returns once no work uses the buffers, so that the pool behaves as it does with no checks.
    pub fn check<'a>(&mut self, held: impl IntoIterator<Item = &'a Held>) -> Result<(), Failure> {
        let Self { queue, pattern, banks: [even, odd], checked_bytes } = self;
        let pieces = &mut held.into_iter().flat_map(pieces).peekable();
        let mut ahead = start_reads(queue, pieces, even)?;
        while !ahead.is_empty() {
            let behind = start_reads(queue, pieces, odd)?;
            *checked_bytes += compare(ahead, pattern)?;
            ahead = start_reads(queue, pieces, even)?;
            *checked_bytes += compare(behind, pattern)?;
        }
        Ok(())
    }
}

fn pieces(of: &Held) -> impl Iterator<Item = Piece<'_>> {
    let bytes = of.buffer.len();
    let piece = move |start: u64| Piece { of, start, len: (bytes - start).min(PIECE as u64) as _ };
    (0..bytes).step_by(PIECE).map(piece)
}

/// Starts reading as many pieces as fit in `bank`.
fn start_reads<'a, 'bank>(
    queue: &Queue,
    pieces: &mut Peekable<impl Iterator<Item = Piece<'a>>>,
    mut bank: &'bank mut [u8],
) -> Result<Reads<'a, 'bank>, Failure> {
    let mut reads = Vec::new();
    while reads.len() < MAX_READS_PER_BANK
        && let Some(piece) = pieces.next_if(|piece| piece.len <= bank.len())
    {
        let (room, rest) = bank.split_at_mut(piece.len);
        reads.push((piece, queue.read_into(&piece.view()?, room)));
        bank = rest;
    }
    Ok(reads)
}

/// Returns how many bytes were right, if all were.
fn compare(reads: Reads<'_, '_>, pattern: &Pattern) -> Result<u64, Failure> {
    reads.into_iter().map(|(piece, read)| piece.compare(read, pattern)).sum()
}

impl Piece<'_> {
    fn view(&self) -> Result<Buffer<u8>, Failure> {
        let range = self.start..self.start + self.len as u64;
        self.of.buffer.view(range).map_err(|error| self.failed(error))
    }

    fn expected<'p>(&self, pattern: &'p Pattern) -> &'p [u8] {
        pattern.piece(self.of.number, self.start, self.len)
    }

    fn compare(&self, read: Pending<&mut [u8]>, pattern: &Pattern) -> Result<u64, Failure> {
        let found = read.wait().map_err(|error| self.failed(error))?;
        let expected = self.expected(pattern);
        if found == expected {
            return Ok(self.len as u64);
        }
        let at =
            found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
        Err(Failure::Corrupted {
            line: self.of.line,
            bytes: self.of.buffer.len(),
            offset: self.start + at as u64,
            expected: expected[at],
            found: found[at],
        })
    }

    fn failed(&self, error: tenure::Error) -> Failure {
        Failure::Device { line: self.of.line, error }
    }
}
