// One step, from the frame before to the frame after. Those that live on are packed at the front.

struct Particle { position: vec2f, velocity: vec2f, life: f32 }
struct Controls { sun: vec2f, births: u32, unused: u32 }

// The arguments of an indirect draw, then those of an indirect launch, then the number of the step.
const ALIVE = 0;
const INSTANCES = 1;
const WORKGROUPS = 4;
const STEP = 7;

const LANES = 64u;
const SECONDS = 1.0 / 60;
override side: u32;
override longest_life: f32;

@group(0) @binding(0) var<storage> controls: Controls;
@group(0) @binding(1) var<storage> counts_before: array<u32, 8>;
@group(0) @binding(2) var<storage> before: array<Particle>;
@group(0) @binding(3) var<storage, read_write> counts: array<atomic<u32>, 8>;
@group(0) @binding(4) var<storage, read_write> after: array<Particle>;
@group(0) @binding(5) var<storage, read_write> density: array<atomic<u32>>;

fn keep(particle: Particle) {
    let place = atomicAdd(&counts[ALIVE], 1u);
    if place >= arrayLength(&after) { return; }
    after[place] = particle;
    if all(abs(particle.position) < vec2f(1)) {
        let cell = min(vec2u((particle.position + 1) / 2 * f32(side)), vec2u(side - 1));
        atomicAdd(&density[cell.y * side + cell.x], 1u);
    }
}

@compute @workgroup_size(LANES)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= counts_before[ALIVE] { return; }
    var particle = before[id.x];
    let away = controls.sun - particle.position;
    let softened = dot(away, away) + 0.02;
    particle.velocity += away * 0.18 / (softened * sqrt(softened)) * SECONDS;
    particle.position += particle.velocity * SECONDS;
    particle.life -= 1;
    if particle.life > 0 && softened > 0.021 { keep(particle); }
}

@compute @workgroup_size(LANES)
fn give_birth(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var number = id.x; number < controls.births; number += groups.x * LANES) {
        let seed = hash(counts_before[STEP]) + 3 * number;
        let angle = 6.2831853 * chance(seed);
        let radius = 0.2 + 0.6 * chance(seed + 1);
        let outward = vec2f(cos(angle), sin(angle));
        let velocity = vec2f(-outward.y, outward.x) * 0.36 / sqrt(radius);
        keep(Particle(outward * radius, velocity, floor(longest_life * (0.25 + 0.75 * chance(seed + 2)))));
    }
}

@compute @workgroup_size(1)
fn count() {
    let alive = min(atomicLoad(&counts[ALIVE]), arrayLength(&after));
    atomicStore(&counts[ALIVE], alive);
    atomicStore(&counts[INSTANCES], 1u);
    atomicStore(&counts[WORKGROUPS], (alive + LANES - 1) / LANES);
    atomicStore(&counts[WORKGROUPS + 1], 1u);
    atomicStore(&counts[WORKGROUPS + 2], 1u);
    atomicStore(&counts[STEP], counts_before[STEP] + 1);
}

fn chance(seed: u32) -> f32 { return f32(hash(seed) >> 8) / f32(1 << 24); }

fn hash(number: u32) -> u32 {
    var bits = (number ^ (number >> 16)) * 0x7feb352du;
    bits = (bits ^ (bits >> 15)) * 0x846ca68bu;
    return bits ^ (bits >> 16);
}
