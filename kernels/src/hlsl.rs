//! Avoiding the WGSL for which naga writes HLSL that does not compile.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{Expression, Function, Handle, Scalar, Statement, SubgroupOperation};

use crate::tokens::{call_at, tokens};
use crate::walk;

/// What to insert where. It changes no result. Of two insertions at one place, the outer comes first.
pub(crate) fn repairs(
    source: &str,
    ir: &naga::Module,
    info: &ModuleInfo,
) -> Vec<(usize, &'static str)> {
    let mut repairs = Repairs { source, ir, in_arguments: Vec::new(), around_calls: Vec::new() };
    for (function, types) in walk::functions(ir, info) {
        for (_, expression) in function.expressions.iter() {
            if let Expression::Unary { expr, .. } = *expression
                && resembles_a_type(function, expr)
            {
                repairs.add_identity(function, types, expr);
            }
        }
        walk::statements(&function.body, &mut |statement| {
            use SubgroupOperation::{And, Or, Xor};
            if let Statement::SubgroupCollectiveOperation { op: And | Or | Xor, result, .. } =
                *statement
            {
                repairs.make_unsigned(function, types, result);
            }
        });
    }
    let insertions = [repairs.in_arguments, repairs.around_calls].concat();
    if insertions.is_empty() || hides_an_inserted_name(source) { Vec::new() } else { insertions }
}

/// Such a kernel is better refused by DirectX than by every API.
fn hides_an_inserted_name(source: &str) -> bool {
    let words = Vec::from_iter(tokens(source).map(|token| token.text));
    words.array_windows().any(|&[before, name, after]| {
        matches!(name, "bitcast" | "i32" | "u32" | "vec2" | "vec3" | "vec4")
            && (matches!(before, "alias" | "const" | "fn" | "let" | "override" | "struct" | "var")
                || after == ":"
                || (before, after) == (">", "="))
    })
}

/// naga writes `-f32(i32(x)) * y` as `-(float(int(x))) * y`, which C++ reads as a cast of `*y` to the
/// type of a function. A 64-bit conversion may become a double one in [`crate::wide::widenings`].
fn resembles_a_type(function: &Function, operand: Handle<Expression>) -> bool {
    let first_argument = |of| match function.expressions[of] {
        _ if function.named_expressions.contains_key(&of) => None,
        Expression::As { expr, convert: Some(_), .. } => Some(expr),
        Expression::Compose { ref components, .. } => components.first().copied(),
        _ => None,
    };
    let is_wide = matches!(function.expressions[operand], Expression::As { convert: Some(8), .. });
    first_argument(operand).is_some_and(|argument| is_wide || first_argument(argument).is_some())
}

struct Repairs<'a> {
    source: &'a str,
    ir: &'a naga::Module,
    in_arguments: Vec<(usize, &'static str)>,
    around_calls: Vec<(usize, &'static str)>,
}

/// A call's place in the source, and the type of its result.
struct Call {
    start: usize,
    arguments: usize,
    end: usize,
    components: usize,
    scalar: Scalar,
}

impl Repairs<'_> {
    fn call(
        &self,
        within: &Function,
        types: &FunctionInfo,
        of: Handle<Expression>,
    ) -> Option<Call> {
        let (size, scalar) = types[of].ty.inner_with(&self.ir.types).vector_size_and_scalar()?;
        let [start, arguments, end] = call_at(self.source, within.expressions.get_span(of))?;
        let components = size.map_or(1, |size| size as usize);
        Some(Call { start, arguments, end, components, scalar })
    }

    fn add_identity(&mut self, within: &Function, types: &FunctionInfo, to: Handle<Expression>) {
        const OR_FALSE: [&str; 4] =
            [" | false)", " | vec2(false))", " | vec3(false))", " | vec4(false))"];
        let Some(call) = self.call(within, types, to) else { return };
        let identity = match call.scalar {
            Scalar::BOOL => OR_FALSE[call.components - 1],
            _ => " * 1)",
        };
        self.around_calls.extend([(call.start, "("), (call.end, identity)]);
    }

    /// HLSL has the bitwise subgroup operations only for unsigned numbers.
    fn make_unsigned(&mut self, within: &Function, types: &FunctionInfo, of: Handle<Expression>) {
        const BACK: [&str; 4] =
            ["bitcast<i32>(", "bitcast<vec2<i32>>(", "bitcast<vec3<i32>>(", "bitcast<vec4<i32>>("];
        // The inner conversion gives a negative literal its type.
        const THERE: [&str; 4] =
            ["u32(i32(", "vec2<u32>(vec2<i32>(", "vec3<u32>(vec3<i32>(", "vec4<u32>(vec4<i32>("];
        let call = self.call(within, types, of).filter(|call| call.scalar == Scalar::I32);
        let Some(Call { start, arguments, end, components, .. }) = call else { return };
        self.in_arguments.push((arguments, THERE[components - 1]));
        self.around_calls.extend([(start, BACK[components - 1]), (end, ")))")]);
    }
}

#[cfg(test)]
mod tests {
    use crate::{Features, Module, Options};

    fn is_repaired(declarations: &str, value: &str) -> bool {
        let source = format!(
            "enable subgroups; {declarations}
             @group(0) @binding(0) var<storage, read_write> x: array<i32>;
             @compute @workgroup_size(1) fn main() {{ x[0] = i32({value}); }}"
        );
        let options = Options { features: Features::ALL, ..Options::default() };
        let module = Module::parse(&source, &options).unwrap();
        let repaired = module.source_for_shaders().unwrap();
        naga::front::wgsl::parse_str(&repaired).unwrap();
        repaired != module.source()
    }

    #[test]
    fn only_what_hlsl_would_misread_is_changed() {
        assert!(is_repaired("", "-f32(u32(x[1])) * 2"));
        assert!(!is_repaired("", "-f32(x[1]) * 2"));
        assert!(!is_repaired("", "-bitcast<f32>(u32(x[1])) * 2"));
        assert!(!is_repaired("", "subgroupOr(u32(x[1]))"));
    }

    #[test]
    fn a_kernel_that_hides_a_name_stays_valid() {
        let value = "subgroupOr(vec3i(x[1])).y";
        assert!(is_repaired("", value));
        for hiding in ["alias vec3 = vec3f;", "var<private> vec3 = 1;", "var<private> vec3: f32;"] {
            assert!(!is_repaired(hiding, value), "{hiding}");
        }
    }
}
