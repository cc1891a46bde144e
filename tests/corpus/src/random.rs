//! Seeded random kernels. Each is a source with the header that `case.rs` reads.

use std::fmt::Write;

use fastrand::Rng;

/// Invocations in a launch. A workgroup size must divide it.
pub const INVOCATIONS: u32 = 240;
/// Words that each invocation reads, and that it writes.
const WORDS: u32 = 8;

fn kernel(workgroup_size: u32, ty: &str, fills: [&str; 2], body: &str) -> String {
    assert!(INVOCATIONS.is_multiple_of(workgroup_size));
    let (workgroups, length) = (INVOCATIONS / workgroup_size, INVOCATIONS * WORDS);
    let [input, output] = fills;
    format!(
        "// workgroups: {workgroups}
// binding 0.0: {ty}[{length}] {input}
// binding 0.1: {ty}[{length}] {output}
@group(0) @binding(0) var<storage> input: array<{ty}>;
@group(0) @binding(1) var<storage, read_write> output: array<{ty}>;

fn work(start: array<{ty}, {WORDS}>, same: {ty}) -> array<{ty}, {WORDS}> {{
var v = start;
{body}return v;
}}

@compute @workgroup_size({workgroup_size})
fn main(@builtin(global_invocation_id) id: vec3u) {{
    var v: array<{ty}, {WORDS}>;
    for (var i = 0u; i < {WORDS}; i++) {{ v[i] = input[id.x * {WORDS} + i]; }}
    v = work(v, input[0]);
    for (var i = 0u; i < {WORDS}; i++) {{ output[id.x * {WORDS} + i] = v[i]; }}
}}
"
    )
}

/// Integer and boolean expressions under branches and loops. The result is exact, and does not
/// depend on `workgroup_size`.
pub fn integer_kernel(seed: u64, workgroup_size: u32) -> String {
    let mut generator = Integers { random: Rng::with_seed(seed), body: String::new(), names: 0 };
    for _ in 0..6 {
        generator.statement(3, false);
    }
    kernel(workgroup_size, "u32", ["edges", "zero"], &generator.body)
}

/// Float expressions, on domains where WGSL bounds their error. Each result is scaled so that its
/// bound is at most 1, and so two correct backends differ by at most 2.
pub fn float_kernel(seed: u64, workgroup_size: u32) -> String {
    let mut random = Rng::with_seed(seed);
    let mut body = String::new();
    for word in 0..WORDS {
        let Float { text, error, .. } = Float::random(&mut random, 3);
        let scale = -error.max(ULP).log2().ceil();
        writeln!(body, "v[{word}] = {text} * 0x1p{scale:+}f;").unwrap();
    }
    kernel(workgroup_size, "f32", ["range(-2 2)", "zero within 2 0"], &body)
}

/// A scalar's name, and a width from 1 to 4.
#[derive(Clone, Copy)]
struct Type(&'static str, u32);

const U32: Type = Type("u32", 1);

impl std::fmt::Display for Type {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self(scalar, 1) => formatter.write_str(scalar),
            Self(scalar, width) => write!(formatter, "vec{width}<{scalar}>"),
        }
    }
}

/// No expression is constant, since WGSL refuses a constant one that overflows or divides by zero.
struct Integers {
    random: Rng,
    body: String,
    names: u32,
}

impl Integers {
    fn pick(&mut self, choices: &'static str) -> &'static str {
        self.random.choice(choices.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn line(&mut self, line: &str) {
        writeln!(self.body, "{line}").unwrap();
    }

    fn block(&mut self, opening: &str, depth: u32, in_loop: bool) {
        self.line(&format!("{opening} {{"));
        for _ in 0..self.random.u32(1..3) {
            self.statement(depth - 1, in_loop);
        }
        self.line("}");
    }

    fn statement(&mut self, depth: u32, in_loop: bool) {
        let (value, condition) = (self.integer(U32, 3), self.boolean(1, 2));
        let word = self.random.u32(..WORDS);
        self.names += 1;
        let name = format!("n{}", self.names);
        match self.random.u32(if depth == 0 { 6 } else { 0 }..12) {
            0 | 1 => {
                self.block(&format!("if {condition}"), depth, in_loop);
                self.block("else", depth, in_loop);
            }
            2 => {
                let test = format!("{name} < ({value} & 3u)");
                self.block(&format!("for (var {name} = 0u; {test}; {name}++)"), depth, true);
            }
            3 => {
                self.block(&format!("var {name} = 0u; loop {{"), depth, true);
                self.line(&format!("continuing {{ {name}++; v[{word}] += {name};"));
                self.line(&format!("break if {name} > 2u || {condition}; }} }}"));
            }
            4 => {
                self.line(&format!("switch {value} % 5u {{"));
                for case in ["case 0u, 3u:", "default:", "case 1u:"] {
                    self.block(case, depth, in_loop);
                }
                self.line("}");
            }
            // A value that has to outlive changes to the variable it came from.
            5 => {
                self.block(&format!("let {name} = v[{word}]; if {condition}"), depth, in_loop);
                self.line(&format!("v[{}] ^= {name};", (word + 1) % WORDS));
            }
            6 if in_loop => {
                let exit = self.pick("break continue");
                self.line(&format!("if {condition} {{ {exit}; }}"));
            }
            7 if depth < 2 => self.line(&format!("if {value} % 8u == 3u {{ return v; }}")),
            8 => self.line(&format!("v[v[{word}] % {WORDS}u] += {value};")),
            _ => self.line(&format!("v[{word}] = v[{word}] * 3u + {value};")),
        }
    }

    fn any_integer(&mut self, width: u32) -> Type {
        Type(self.pick("u32 i32"), width)
    }

    fn integer(&mut self, ty: Type, depth: u32) -> String {
        let Type(scalar, width) = ty;
        if depth == 0 {
            let part = |_| match self.random.u32(..=WORDS) {
                WORDS => format!("{scalar}(same)"),
                word => format!("{scalar}(v[{word}])"),
            };
            return format!("{ty}({})", (0..width).map(part).collect::<Vec<_>>().join(", "));
        }
        let depth = depth - 1;
        let mut next = |ty| self.integer(ty, depth);
        let (a, b, c) = (next(ty), next(ty), next(ty));
        let (counts, offset, count) = (next(Type("u32", width)), next(U32), next(U32));
        match self.random.u32(..16) {
            0..4 => format!("({a} {} {b})", self.pick("+ - * / % & | ^")),
            4 => format!("({a} {} {ty}({}))", self.pick("+ * / %"), self.pick("1 2 3 16 1000")),
            5 => format!("({a} {} {counts})", self.pick("<< >>")),
            6 => format!("({}{a})", if scalar == "i32" { self.pick("~ -") } else { "~" }),
            7 => format!("{}({a}, {b})", self.pick("min max")),
            8 => {
                let functions = "abs countOneBits countLeadingZeros countTrailingZeros \
                                 reverseBits firstLeadingBit firstTrailingBit";
                format!("{}({a})", self.pick(functions))
            }
            9 => format!("clamp({a}, {b}, {c})"),
            10 => format!("extractBits({a}, {offset} % 40u, {count} % 40u)"),
            11 => format!("insertBits({a}, {b}, {offset} % 40u, {count} % 40u)"),
            12 => format!("select({a}, {b}, {})", self.boolean(width, depth)),
            13 => {
                let from = self.any_integer(width);
                format!("bitcast<{ty}>({})", self.integer(from, depth))
            }
            _ => {
                let vector = Type(scalar, self.random.u32(2..5));
                let (a, b) = (self.integer(vector, depth), self.integer(vector, depth));
                let part = |_| &"xyzw"[self.random.usize(..vector.1 as usize)..][..1];
                let swizzle: String = (0..width).map(part).collect();
                match self.random.u32(..3) {
                    0 => format!("{ty}(dot({a}, {b}))"),
                    1 => format!("{ty}({a}[{offset} % {}u])", vector.1),
                    _ => format!("{a}.{swizzle}"),
                }
            }
        }
    }

    fn boolean(&mut self, width: u32, depth: u32) -> String {
        let below = depth.saturating_sub(1);
        match self.random.u32(if depth == 0 { 3 } else { 0 }..6) {
            0 => format!("(!{})", self.boolean(width, below)),
            1 => {
                let (a, b) = (self.boolean(width, below), self.boolean(width, below));
                format!("({a} {} {b})", self.pick(if width == 1 { "&& || != &" } else { "& | ==" }))
            }
            2 => {
                let vector = self.boolean(3, below);
                format!("{}({}({vector}))", Type("bool", width), self.pick("all any"))
            }
            _ => {
                let ty = self.any_integer(width);
                let (a, b) = (self.integer(ty, depth), self.integer(ty, depth));
                format!("(({a}) {} ({b}))", self.pick("< <= > >= == !="))
            }
        }
    }
}

/// Relative to a value, its unit in the last place is at most this.
const ULP: f64 = f32::EPSILON as f64;

/// An expression, a bound on its magnitude, and one on its absolute error.
struct Float {
    text: String,
    size: f64,
    error: f64,
}

impl Float {
    fn random(random: &mut Rng, depth: u32) -> Self {
        if depth == 0 {
            return Self { text: format!("start[{}]", random.u32(..WORDS)), size: 2.0, error: 0.0 };
        }
        let [a, b, c] = [(); 3].map(|()| Self::random(random, depth - 1));
        let (x, y, z) = (&a.text, &b.text, &c.text);
        let product = a.size * b.error + b.size * a.error + a.error * b.error;
        let either = (a.size.max(b.size), a.error.max(b.error));
        // At least 1, so that the slopes of the functions applied to it are at most 1.
        let (positive, shifted) = (format!("(abs({x}) + 1.0)"), a.error + (a.size + 1.0) * ULP);
        let narrow = format!("clamp({x}, -3.0, 3.0)");

        // The bound on the magnitude, the error that comes in, and the units that are added to it.
        let (text, size, error, units) = match random.u32(..16) {
            0 => (format!("({x} + {y})"), a.size + b.size, a.error + b.error, 1.0),
            1 => (format!("({x} - {y})"), a.size + b.size, a.error + b.error, 1.0),
            2 => (format!("({x} * {y})"), a.size * b.size, product, 1.0),
            3 => (format!("fma({x}, {y}, {z})"), a.size * b.size + c.size, product + c.error, 2.0),
            4 => (format!("({y} / {positive})"), b.size, b.error + b.size * shifted, 2.5),
            5 => (format!("min({x}, {y})"), either.0, either.1, 0.0),
            6 => (format!("max({x}, -{y})"), either.0, either.1, 0.0),
            7 => (format!("select({x}, {y}, start[0] < same)"), either.0, either.1, 0.0),
            8 => (format!("sqrt{positive}"), (a.size + 1.0).sqrt(), shifted, 4.5),
            9 => (format!("inverseSqrt{positive}"), 1.0, shifted, 2.0),
            10 => (format!("log{positive}"), (a.size + 1.0).ln(), shifted + 4.0 * ULP, 3.0),
            11 => {
                let size = a.size.min(3.0).exp();
                (format!("exp({narrow})"), size, size * a.error, 9.0)
            }
            12 => {
                let function = random.choice(["sin", "cos"]).unwrap();
                (format!("{function}({narrow})"), 1.0, a.error + 1.0 / 2048.0, 0.0)
            }
            13 => (format!("saturate({x})"), 1.0, a.error, 0.0),
            14 => (format!("mix({x}, {y}, 0.25)"), a.size + b.size, either.1, 3.0),
            _ => {
                let text = format!("dot(vec2({x}, {z}), vec2({y}, 0.5))");
                (text, a.size * b.size + c.size, product + c.error, 3.0)
            }
        };
        Self { text, size, error: error + units * ULP * size }
    }
}
