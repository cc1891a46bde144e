// Each invocation sorts 12 numbers in a local array, through a pointer.
// workgroups: 3
// binding 0.0: i32[1440] edges
alias Hand = array<i32, 12>;
@group(0) @binding(0) var<storage, read_write> hands: array<Hand>;

fn sort(hand: ptr<function, Hand>) {
    for (var i = 1; i < 12; i++) {
        let card = (*hand)[i];
        var gap = i;
        for (; gap > 0 && (*hand)[gap - 1] > card; gap--) { (*hand)[gap] = (*hand)[gap - 1]; }
        (*hand)[gap] = card;
    }
}

@compute @workgroup_size(40)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var hand = hands[id.x];
    sort(&hand);
    hands[id.x] = hand;
}
