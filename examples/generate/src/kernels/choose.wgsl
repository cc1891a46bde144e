// The next token of each sequence: the word with the highest logit. With Gumbel noise added first,
// that is a draw from the softmax. A workgroup takes a sequence.

@group(0) @binding(0) var<storage> logits: array<f32>;
@group(0) @binding(1) var<storage, read_write> chosen: array<u32>;
@group(0) @binding(2) var<storage> seed: u32;
@group(0) @binding(3) var<uniform> temperature: f32;

// Chosen if a logit is infinite or not a number.
const NO_TOKEN = 0xffffffffu;
const EXPONENT = 0x7f800000u;

struct Candidate { score: f32, word: u32 }
var<workgroup> candidates: array<Candidate, LANES>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let vocabulary = arrayLength(&logits) / arrayLength(&chosen);
    var best = Candidate(-3e38, 0);
    for (var word = lane; word < vocabulary; word += LANES) {
        let at = group.x * vocabulary + word;
        var next = Candidate(logits[at], word);
        if (bitcast<u32>(next.score) & EXPONENT) == EXPONENT {
            next = Candidate(3e38, NO_TOKEN);
        } else if temperature > 0 {
            next.score -= temperature * log(-log(between_0_and_1(at)));
        }
        best = better(best, next);
    }
    candidates[lane] = best;
    workgroupBarrier();
    if lane == 0 {
        for (var i = 1u; i < LANES; i++) { best = better(best, candidates[i]); }
        chosen[group.x] = best.word;
    }
}

fn better(a: Candidate, b: Candidate) -> Candidate {
    if b.score > a.score || (b.score == a.score && b.word < a.word) { return b; }
    return a;
}

// Well short of 1, near which a GPU's logarithm may give 0.
fn between_0_and_1(number: u32) -> f32 {
    return (f32(hash(hash(number) + hash(seed)) >> 12) + 0.5) / f32(1 << 20);
}

fn hash(number: u32) -> u32 {
    var bits = (number ^ (number >> 16)) * 0x7feb352du;
    bits = (bits ^ (bits >> 15)) * 0x846ca68bu;
    return bits ^ (bits >> 16);
}
