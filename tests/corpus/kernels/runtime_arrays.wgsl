// `arrayLength` after a header, with padded strides, and with a tail too short for an element.
// workgroups: 1
// binding 0.0: u32[27] iota
// binding 0.1: u32[23] iota
// binding 0.2: u32[6] zero
struct Mesh { count: u32, corners: array<vec3u> }
struct Triple { a: u32, b: u32, c: u32 }
@group(0) @binding(0) var<storage> mesh: Mesh;
@group(0) @binding(1) var<storage> triples: array<Triple>;
@group(0) @binding(2) var<storage, read_write> output: array<u32>;

fn corners() -> u32 { return arrayLength(&mesh.corners); }

@compute @workgroup_size(1)
fn main() {
    let all_triples = &triples;
    output[0] = corners();
    output[1] = arrayLength(all_triples);
    output[2] = arrayLength(&output);
    output[3] = mesh.corners[corners() - 1u].z;
    output[4] = triples[arrayLength(&triples) - 1u].c;
    output[5] = mesh.count + 1u;
}
