//! Refuses what some backend cannot run, so that all of them refuse alike.

use naga::valid::{Capabilities as Caps, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Expression, TypeInner};

use crate::error::innermost;
use crate::tokens::tokens;
use crate::{Error, Features};

pub(crate) const NO_F16: &str = "this device has no f16: use f32, or check its capabilities first";
pub(crate) const NO_SUBGROUPS: &str =
    "this device has no subgroup operations: use workgroup memory, or check its capabilities first";

const NO_F16_BITCAST: &str =
    "`bitcast` to or from f16 is not supported: use pack2x16float or unpack2x16float";

/// A capability, the words that betray it in a source, and what to say of it.
const REFUSALS: [(Caps, &[&str], &str); 8] = [
    (Caps::SHADER_INT16, &["bitcast"], NO_F16_BITCAST),
    (Caps::SHADER_FLOAT16, &["f16"], NO_F16),
    (Caps::SUBGROUP, &[], NO_SUBGROUPS),
    (Caps::SUBGROUP_BARRIER, &["subgroupBarrier"], "`subgroupBarrier` is not in WebGPU"),
    (Caps::FLOAT64, &["f64"], "f64 is not in WebGPU: use f32"),
    (Caps::SHADER_INT64, &["i64", "u64"], "64-bit integers are not in WebGPU: use vec2<u32>"),
    (Caps::IMMEDIATES, &["immediate"], "immediates are not supported: use `var<uniform>`"),
    (
        Caps::SHADER_FLOAT32_ATOMIC,
        &[],
        "atomic<f32> is not in WebGPU: use atomicCompareExchangeWeak on the bits",
    ),
];

/// Validates the whole source against WebGPU and the device's features, as wgpu will.
pub(crate) fn validate(
    source: &str,
    ir: &naga::Module,
    features: Features,
) -> Result<ModuleInfo, Error> {
    let with = |capabilities| {
        Validator::new(ValidationFlags::all(), capabilities).validate(ir).map_err(Box::new)
    };
    let mut allowed = Caps::default() | Caps::SHADER_FLOAT16_IN_FLOAT32;
    allowed.set(Caps::SHADER_FLOAT16, features.f16);
    allowed.set(Caps::SUBGROUP, features.subgroups);
    let error = match with(allowed) {
        Ok(info) => return Ok(info),
        Err(error) => error,
    };
    with(Caps::all()).map_err(|error| Error::from_validator(source, &error))?;

    // The source is valid with more capabilities. naga's remedy would name one of its flags.
    for (capability, words, message) in REFUSALS {
        if !allowed.contains(capability)
            && let Err(error) = with(Caps::all() - capability)
        {
            let word = tokens(source).find(|token| words.contains(&token.text));
            let span = word.map_or_else(|| innermost(&error), |word| word.span());
            return Err(Error::at(source, span, message));
        }
    }
    Err(Error::from_validator(source, &error))
}

/// Refuses resources other than buffers. `ir` holds only what its entry point reaches.
pub(crate) fn buffers_only(source: &str, ir: &naga::Module) -> Result<(), Error> {
    for (handle, global) in ir.global_variables.iter() {
        if global.space == AddressSpace::Handle {
            let kind = match ir.types[global.ty].inner {
                TypeInner::Image { .. } => "a texture",
                TypeInner::Sampler { .. } => "a sampler",
                _ => "not a buffer",
            };
            let name = global.name.as_deref().unwrap_or_default();
            let message = format!("`{name}` is {kind}: a kernel can bind only buffers");
            return Err(Error::at(source, ir.global_variables.get_span(handle), message));
        }
    }
    Ok(())
}

/// naga's `bitcast` ignores the width of its target, and would quietly give an f32.
pub(crate) fn no_bitcast_to_f16(source: &str) -> Result<(), Error> {
    let mut rest = tokens(source);
    while let Some(cast) = rest.find(|token| token.text == "bitcast") {
        let mut target = rest.by_ref().take_while(|token| token.text != "(");
        if target.any(|token| matches!(token.text, "f16" | "vec2h" | "vec4h")) {
            return Err(Error::at(source, cast.span(), NO_F16_BITCAST));
        }
    }
    Ok(())
}

/// For the same reason, a `bitcast` of f16 would quietly stay f16.
pub(crate) fn no_bitcast_from_f16(
    source: &str,
    ir: &naga::Module,
    info: &ModuleInfo,
) -> Result<(), Error> {
    for (function, types) in crate::walk::functions(ir, info) {
        for (handle, expression) in function.expressions.iter() {
            if let Expression::As { expr, convert: None, .. } = *expression
                && types[expr].ty.inner_with(&ir.types).scalar() == Some(naga::Scalar::F16)
            {
                return Err(Error::at(
                    source,
                    function.expressions.get_span(handle),
                    NO_F16_BITCAST,
                ));
            }
        }
    }
    Ok(())
}
