// Scans, shuffles, votes and quads of a value that each member can work out for the others. Each
// bit of a result says that one operation agreed, whatever the size of a subgroup.
// features: subgroups
// workgroups: 2
// binding 0.0: u32[256] zero
enable subgroups;
@group(0) @binding(0) var<storage, read_write> agreed: array<u32>;

fn value(member: u32) -> u32 { return 2u * member + 1u; }

@compute @workgroup_size(128)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(subgroup_invocation_id) member: u32,
    @builtin(subgroup_size) size: u32,
) {
    let mine = value(member);
    var product = 1u;
    for (var i = 0u; i < member; i++) { product *= value(i); }
    let up = subgroupShuffleUp(mine, 1u);
    let down = subgroupShuffleDown(mine, 2u);
    let checks = array(
        subgroupExclusiveAdd(mine) == member * member,
        subgroupInclusiveAdd(f32(mine)) == f32((member + 1u) * (member + 1u)),
        subgroupExclusiveMul(mine) == product,
        subgroupInclusiveMul(mine) == product * mine,
        subgroupBroadcastFirst(mine) == 1u,
        subgroupBroadcast(mine, 3u) == 7u,
        subgroupShuffle(vec2(0u, mine), size - 1u - member).y == value(size - 1u - member),
        subgroupShuffleXor(mine, 3u) == value(member ^ 3u),
        member < 1u || up == mine - 2u,
        member + 2u >= size || down == mine + 4u,
        subgroupAll(mine > 0u) & !subgroupAll(mine > 1u),
        subgroupAny(mine == 3u) & !subgroupAny(mine == 2u),
        quadBroadcast(mine, 2u) == value((member & ~3u) + 2u),
        quadSwapX(mine) == value(member ^ 1u),
        quadSwapY(mine) == value(member ^ 2u),
        quadSwapDiagonal(mine) == value(member ^ 3u),
    );
    for (var i = 0u; i < 16u; i++) { agreed[id.x] |= u32(checks[i]) << i; }
}
