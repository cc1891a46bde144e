// Pointers into local, private and buffer memory. A pointer keeps the index that it was made with.
// workgroups: 2
// binding 0.0: u32[256] range(0 1000)
struct Pair { left: u32, right: u32 }
@group(0) @binding(0) var<storage, read_write> data: array<vec4u>;
var<private> tally: Pair;

fn swap(a: ptr<function, u32>, b: ptr<function, u32>) {
    let kept = *a;
    *a = *b;
    *b = kept;
}

fn add(pair: ptr<private, Pair>, amount: u32) {
    (*pair).left += amount;
    pair.right++;
}

fn add_twice(pair: ptr<private, Pair>, amount: u32) {
    add(pair, amount);
    add(pair, amount);
}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let mine = &data[id.x];
    var a = (*mine).x;
    var b = (*mine).y;
    if a > b { swap(&a, &b); }
    var slots = array(1u, 2u, 3u);
    var index = a % 3u;
    let slot = &slots[index];
    index = (index + 1u) % 3u;
    *slot = b;
    add_twice(&tally, slots[index]);
    *mine = vec4(a, *slot, tally.left, tally.right);
}
