// Arrays and structs are values: they are copied when assigned, passed and returned.
// workgroups: 1
// binding 0.0: u32[192] range(0 100)
struct Bag { items: array<array<u32, 2>, 2>, open: bool, label: vec2u }
const EMPTY = Bag();
const PRESETS = array(Bag(array(array(1, 2), array(3, 4)), true, vec2(5, 6)), EMPTY);
@group(0) @binding(0) var<storage, read_write> data: array<array<u32, 4>>;

fn filled(bag: Bag, item: u32) -> Bag {
    var copy = bag;
    copy.items[item % 2u][item / 2u % 2u] = item;
    copy.open = !bag.open;
    return copy;
}

@compute @workgroup_size(48)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let given = data[id.x];
    var bag = PRESETS[given[0] % 2u];
    let before = bag;
    bag = filled(bag, given[1]);
    bag.items = array(bag.items[1], bag.items[0]);
    let row = given[2] % 2u;
    data[id.x] = array(
        before.items[row][1] + before.label.y,
        bag.items[row][0] + bag.items[row][1],
        u32(bag.open),
        filled(EMPTY, given[3]).items[row][row] + given[given[3] % 4u],
    );
}
