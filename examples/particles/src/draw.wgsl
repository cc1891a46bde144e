// The density as a glow, and a point for each particle.

@group(0) @binding(0) var density: texture_2d<u32>;

struct Corner { @builtin(position) at: vec4f, @location(0) place: vec2f }

@vertex fn cover(@builtin(vertex_index) index: u32) -> Corner {
    let place = vec2f(f32(index & 1), f32(index >> 1)) * 2;
    return Corner(vec4f(2 * place - 1, 0, 1), place);
}

fn count_at(cell: vec2f) -> f32 {
    let last = vec2f(textureDimensions(density)) - 1;
    return f32(textureLoad(density, vec2u(clamp(cell, vec2f(), last)), 0).r);
}

@fragment fn glow(corner: Corner) -> @location(0) vec4f {
    let at = corner.place * vec2f(textureDimensions(density)) - 0.5;
    let cell = floor(at);
    let low = mix(count_at(cell), count_at(cell + vec2f(1, 0)), fract(at.x));
    let high = mix(count_at(cell + vec2f(0, 1)), count_at(cell + 1), fract(at.x));
    let level = log2(1 + mix(low, high, fract(at.y))) / 8;
    return vec4f(0.6 * level * level, 0.25 * level, 0.8 * level, 1);
}

struct Dot { @builtin(position) at: vec4f, @location(0) speed: f32 }

@vertex fn place(@location(0) particle: vec4f) -> Dot {
    return Dot(vec4f(particle.xy, 0, 1), length(particle.zw));
}

@fragment fn paint(dot: Dot) -> @location(0) vec4f {
    return vec4f(1, saturate(dot.speed), 0.1, 1);
}
