// Copies and fills at any byte offset. Each invocation writes one word of the destination.

struct Job {
    to_offset: u32,
    to_pitch: u32,
    // For a fill: how far into the pattern the row starts, and the pattern's length.
    from_offset: u32,
    from_pitch: u32,
    width: u32,
    height: u32,
    words_in_row: u32,
    // Repeated past its end, so that a word can be read from any of its bytes.
    pattern: array<vec4u, 9>,
}

@group(0) @binding(0) var<uniform> job: Job;
// Atomic because the end of one row and the start of the next may share a word.
@group(0) @binding(1) var<storage, read_write> destination: array<atomic<u32>>;
@group(0) @binding(2) var<storage, read> source: array<u32>;

// The part of a row that falls in one word.
struct Part {
    row: u32,
    column: u32,
    word: u32,
    first_byte: u32,
    bytes: u32,
}

fn part_of(invocation: u32) -> Part {
    let row = invocation / job.words_in_row;
    let row_start = job.to_offset + row * job.to_pitch;
    let word = row_start / 4 + invocation % job.words_in_row;
    let start = max(word * 4, row_start);
    let end = min(word * 4 + 4, row_start + job.width);
    let bytes = select(0, end - start, row < job.height && start < end);
    return Part(row, start - row_start, word, start % 4, bytes);
}

// The four bytes that begin `at % 4` bytes into `low`.
fn straddling(low: u32, high: u32, at: u32) -> u32 {
    let shift = 8 * (at % 4);
    return (low >> shift) | ((high << (31 - shift)) << 1);
}

fn store(part: Part, value: u32) {
    if part.bytes == 4 {
        atomicStore(&destination[part.word], value);
    } else {
        let shift = 8 * part.first_byte;
        let mask = ((1u << (8 * part.bytes)) - 1) << shift;
        atomicAnd(&destination[part.word], ~mask);
        atomicOr(&destination[part.word], (value << shift) & mask);
    }
}

@compute @workgroup_size(256)
fn copy(@builtin(global_invocation_id) id: vec3u) {
    let part = part_of(id.x);
    if part.bytes > 0 {
        let at = job.from_offset + part.row * job.from_pitch + part.column;
        store(part, straddling(source[at / 4], source[(at + part.bytes - 1) / 4], at));
    }
}

fn pattern_word(index: u32) -> u32 {
    return job.pattern[index / 4][index % 4];
}

@compute @workgroup_size(256)
fn fill(@builtin(global_invocation_id) id: vec3u) {
    let part = part_of(id.x);
    if part.bytes > 0 {
        let at = (job.from_offset + part.column) % job.from_pitch;
        store(part, straddling(pattern_word(at / 4), pattern_word(at / 4 + 1), at));
    }
}
