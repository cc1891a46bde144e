//! Choosing among a source's forms: its variants, and its WGSL.

use std::cmp::Reverse;

use log::Level;
use tenure_kernels::{Module, Position};

use crate::{
    backend::{Code, Fault, NativeCode, Object},
    foreign,
    ordering::device::DeviceCore,
    values::{Error, Result},
};

pub(super) struct Form<'a> {
    /// `None` for the WGSL.
    pub native: Option<&'a NativeCode>,
    pub program: Object,
}

impl<'a> Form<'a> {
    /// Loads the first that the device can run. One that has a mistake is an error.
    pub fn best(
        device: &DeviceCore,
        name: &str,
        variants: &'a [NativeCode],
        wgsl: Option<&Module>,
    ) -> Result<Self> {
        let own = variants.iter().filter(|code| code.backend == device.info.backend);
        let mut own = Vec::from_iter(own);
        own.sort_by_key(|code| Reverse(code.rank));

        let mut first_obstacle = None;
        for native in own.into_iter().map(Some).chain(wgsl.map(|_| None)) {
            let (level, obstacle) = match native.zip(wgsl).and_then(shortfall) {
                Some(what) => (Level::Warn, device.health.unsupported(what)),
                None => {
                    let wgsl = wgsl.filter(|_| native.is_none_or(|code| code.parameters.is_none()));
                    let payload = native.map(|it| &it.payload);
                    match load(device, Code { name, wgsl, native: payload, indirect: None }) {
                        Err(obstacle @ Error::Unsupported { .. }) => (Level::Info, obstacle),
                        loaded => return loaded.map(|program| Self { native, program }),
                    }
                }
            };
            if native.is_some() {
                let message = format!("passing over a variant of kernel {name:?}: {obstacle}");
                foreign::run(move || log::log!(level, "{message}"));
            }
            first_obstacle.get_or_insert(obstacle);
        }
        let what = "a kernel written only for another backend; give it a WGSL form too";
        Err(first_obstacle.unwrap_or_else(|| device.health.unsupported(what)))
    }
}

/// Why a variant may cover only part of the WGSL's work.
fn shortfall((variant, wgsl): (&NativeCode, &Module)) -> Option<String> {
    let own = variant.workgroup_size.filter(|_| variant.grid.is_none())?;
    let wanted = wgsl.workgroup_size();
    own.iter().zip(&wanted).any(|(own, wanted)| own < wanted).then(|| {
        format!(
            "a variant in blocks of {own:?} for workgroups of {wanted:?}, which may leave work \
             undone; give it the same size, or a `grid` of its own"
        )
    })
}

pub(super) fn load(device: &DeviceCore, code: Code<'_>) -> Result<Object> {
    let wgsl = code.wgsl.filter(|_| code.native.is_none());
    let place = |fault| match (fault, wgsl) {
        // A driver knows only the text that was made for it.
        (Fault::Compile(cause, None), Some(module)) => {
            let Position { line, column } = module.position();
            Fault::Compile(format!("line {line}, column {column}: {cause}"), Some((line, column)))
        }
        (fault, _) => fault,
    };
    let program = device.backend.compile(code).map_err(|it| device.health.explain(place(it)))?;
    device.counters.kernels_loaded.increment();
    Ok(program)
}
