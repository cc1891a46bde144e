// Standard WGSL that naga takes only once it is rewritten. The results are known in advance.
// features: subgroups
// workgroups: 1
// binding 0.0: u32[8] iota
// binding 0.1: u32[16] zero
// binding 0.2: u32[4] values(7 8 9 10)
requires unrestricted_pointer_parameters;
enable subgroups;

struct Table { head: u32, rows: array<array<u32, 2>> }
@group(0) @binding(0) var<storage> table: Table;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
@group(0) @binding(2) var<uniform> given: vec4u;
var<workgroup> a: array<u32, 2>;
var<workgroup> b: array<u32, 2>;
var<private> calls = 0;

fn next() -> i32 { calls++; return calls; }
fn read(cell: ptr<storage, u32>) -> u32 { return *cell; }
@must_use
fn sum(row: ptr<storage, array<u32, 2>, read>, plus: array<u32, 1>) -> u32 {
    return read(&(*row)[0]) + read(&row[1]) + plus[0];
}
fn put(out: ptr<storage, array<u32>, read_write>, at: u32, value: u32) {
    out[at] = value + 0 * arrayLength(out);
}
fn last(vector: ptr<uniform, vec4u>) -> u32 { return vector.w; }
fn copy(a: ptr<workgroup, u32>, b: ptr<workgroup, u32>) { *a = *b; }
fn first_multiple(step: u32, above: u32) -> u32 {
    var n = 0u;
    loop {
        for (;;) { n += step; break; }
        if n > above { return n; }
    }
}

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) lane: u32) {
    let third = subgroupShuffle(lane * 10, 3i);
    if lane >= 5 && subgroupElect() {
        put(&out, 0, lane);
        put(&out, 1, third);
        put(&out, 2, sum(&table.rows[next()], array<u32, 1>(100)));
        let two = 2;
        let row = &table.rows[two];
        put(&out, 3, sum(row, array(0u)) + read(&table.head));
        put(&out, 4, last(&given));
        a[1] = 42;
        copy(&b[0], &a[1]);
        put(&out, 5, b[0]);
        put(&out, 6, first_multiple(7, 30));
        put(&out, 7, u32(calls));
    }
}
