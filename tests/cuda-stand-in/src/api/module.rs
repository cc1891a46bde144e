//! Modules and their functions.

use std::ffi::c_void;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::device::{MAX_THREADS, SHARED_BYTES, SHARED_BYTES_OPT_IN};
use super::require;
use crate::abi::*;
use crate::context::Owner;
use crate::driver::{Driver, Locked};
use crate::image::{self, ARCHITECTURE, Rejection};
use crate::objection::Offence;
use crate::process;
use crate::schedule::Clock;

pub struct Module {
    /// A library has none.
    pub owner: Option<Owner>,
    code: tenure_ptx::Module,
    functions: FxHashMap<String, CUfunction>,
}

pub struct Function {
    pub owner: Option<Owner>,
    pub kernel: Arc<tenure_ptx::Kernel>,
    pub max_dynamic_shared_bytes: u32,
    pub launches: Clock,
    target: u32,
    carveout: i32,
}

impl Function {
    pub fn max_threads(&self) -> u32 {
        self.kernel.max_threads().unwrap_or(MAX_THREADS).min(MAX_THREADS)
    }
}

entry_points!(
    #[since(2000)]
    fn cuModuleLoad(d: &mut Locked, out: Out<CUmodule>, path: In<Char>) -> Status {
        let image = std::fs::read(path.text()?).map_err(|_| CUresult::FILE_NOT_FOUND)?;
        let owner = d.current()?;
        load(d, Some(owner), out, &image, &mut String::new())
    }

    #[since(2000)]
    fn cuModuleLoadData(d: &mut Locked, out: Out<CUmodule>, image: In<c_void>) -> Status {
        let owner = d.current()?;
        load(d, Some(owner), out, &image::read(image)?, &mut String::new())
    }

    #[since(2010)]
    fn cuModuleLoadDataEx(
        d: &mut Locked,
        out: Out<CUmodule>,
        image: In<c_void>,
        count: u32,
        options: Out<CUjit_option>,
        values: Out<Out<c_void>>,
    ) -> Status {
        let owner = d.current()?;
        load_with_options(d, Some(owner), out, image, count, options, values)
    }

    #[since(2000)]
    fn cuModuleUnload(d: &mut Locked, handle: CUmodule) -> Status {
        unload(d, handle)
    }

    #[since(2000)]
    fn cuModuleGetFunction(
        d: &mut Locked,
        out: Out<CUfunction>,
        module: CUmodule,
        name: In<Char>,
    ) -> Status {
        find_function(d, out, module, name)
    }

    #[since(2020)]
    fn cuFuncGetAttribute(
        d: &mut Locked,
        value: Out<i32>,
        attribute: CUfunction_attribute,
        function: CUfunction,
    ) -> Status {
        type A = CUfunction_attribute;
        let function = d.function(function)?;
        value.set(match attribute {
            A::MAX_THREADS_PER_BLOCK => function.max_threads() as i32,
            A::SHARED_SIZE_BYTES => function.kernel.static_shared_bytes() as i32,
            A::MAX_DYNAMIC_SHARED_SIZE_BYTES => function.max_dynamic_shared_bytes as i32,
            A::PREFERRED_SHARED_MEMORY_CARVEOUT => function.carveout,
            A::PTX_VERSION => function.target as i32,
            A::BINARY_VERSION => ARCHITECTURE as i32,
            // No machine code is made, so these are nominal.
            A::NUM_REGS => 32,
            A::CONST_SIZE_BYTES | A::LOCAL_SIZE_BYTES => 0,
            _ => return d.unsupported(format_args!("function attribute {}", attribute.0)),
        })
    }

    #[since(9000)]
    fn cuFuncSetAttribute(
        d: &mut Locked,
        function: CUfunction,
        attribute: CUfunction_attribute,
        value: i32,
    ) -> Status {
        set_attribute(d, function, attribute, value)
    }
);

pub(super) fn load_with_options(
    d: &mut Driver,
    owner: Option<Owner>,
    out: Out<CUmodule>,
    image: In<c_void>,
    count: u32,
    options: Out<CUjit_option>,
    values: Out<Out<c_void>>,
) -> Status {
    type O = CUjit_option;
    let options: Vec<O> =
        (0..count as usize).map(|i| options.at(i).get()).collect::<Status<_>>()?;
    require(options.iter().all(|option| option.0 < O::NUM_OPTIONS.0))?;
    let mut errors = String::new();
    let outcome = load(d, owner, out, &image::read(image)?, &mut errors);
    let value = |option| Some(values.at(options.iter().position(|&given| given == option)?));
    for (buffer, size, text) in [
        (O::INFO_LOG_BUFFER, O::INFO_LOG_BUFFER_SIZE_BYTES, ""),
        (O::ERROR_LOG_BUFFER, O::ERROR_LOG_BUFFER_SIZE_BYTES, &errors),
    ] {
        if let (Some(buffer), Some(size)) = (value(buffer), value(size)) {
            let capacity = size.get()?.address() as u32 as usize;
            size.cast().set(buffer.get()?.cast().set_text(text, capacity).unwrap_or(0))?;
        }
    }
    outcome
}

pub(super) fn unload(d: &mut Driver, handle: CUmodule) -> Status {
    let owner = d.module(handle)?.owner;
    owner.map_or(Ok(()), |owner| d.require_bound(owner, "module"))?;
    for (name, function) in d.modules.remove(&handle).into_iter().flat_map(|m| m.functions) {
        let function = d.functions.remove(&function);
        let unawaited = function.and_then(|f| f.launches.first_beyond(&d.streams.host));
        if let Some(slot) = unawaited.filter(|&slot| d.health(d.streams[slot].owner.device).is_ok())
        {
            let why = format!("{}: nothing has waited for {name} on {}", d.call, d.streams[slot]);
            d.object(Offence::InFlight, why);
        }
    }
    owner.map_or(Ok(()), |owner| d.health(owner.device))
}

pub(super) fn find_function(
    d: &mut Driver,
    out: Out<CUfunction>,
    module: CUmodule,
    name: In<Char>,
) -> Status {
    let (name, owner) = (name.text()?, d.module(module)?.owner);
    if let Some(owner) = owner {
        d.require_bound(owner, "module")?;
        d.health(owner.device)?;
    }
    let fresh = CUfunction(d.new_handle());
    let module = d.module(module)?;
    let kernel = module.code.kernel(&name).ok_or(CUresult::NOT_FOUND)?;
    let (handle, target) = (*module.functions.entry(name).or_insert(fresh), module.code.target());
    let static_bytes = kernel.static_shared_bytes();
    d.functions.entry(handle).or_insert(Function {
        owner,
        kernel,
        max_dynamic_shared_bytes: SHARED_BYTES.saturating_sub(static_bytes),
        launches: Clock::default(),
        target,
        carveout: -1,
    });
    out.set(handle)
}

pub(super) fn set_attribute(
    d: &mut Driver,
    function: CUfunction,
    attribute: CUfunction_attribute,
    value: i32,
) -> Status {
    type A = CUfunction_attribute;
    let function = d.function(function)?;
    let room = SHARED_BYTES_OPT_IN.saturating_sub(function.kernel.static_shared_bytes());
    match attribute {
        A::MAX_DYNAMIC_SHARED_SIZE_BYTES if (0..=room as i32).contains(&value) => {
            function.max_dynamic_shared_bytes = value as u32;
        }
        A::PREFERRED_SHARED_MEMORY_CARVEOUT if (-1..=100).contains(&value) => {
            function.carveout = value;
        }
        _ => return Err(CUresult::INVALID_VALUE),
    }
    Ok(())
}

fn load(
    d: &mut Driver,
    owner: Option<Owner>,
    out: Out<CUmodule>,
    image: &[u8],
    log: &mut String,
) -> Status {
    let (error, why) = match image::load(image, d.settings.version) {
        Ok(code) => {
            let handle = CUmodule(d.new_handle());
            out.set(handle)?;
            d.modules.insert(handle, Module { owner, code, functions: FxHashMap::default() });
            return Ok(());
        }
        Err(Rejection::Unsupported(what)) => return d.unsupported(what),
        Err(Rejection::Error(error, why)) => (error, why),
        Err(Rejection::Unreadable(why)) => {
            process::say(format_args!("cannot interpret a module: {why}"));
            (CUresult::INVALID_PTX, why)
        }
    };
    *log = why;
    Err(error)
}

impl Driver {
    fn module(&mut self, handle: CUmodule) -> Status<&mut Module> {
        if !self.modules.contains_key(&handle) {
            return self.unknown("module", handle.0);
        }
        self.modules.get_mut(&handle).ok_or(CUresult::INVALID_HANDLE)
    }

    pub fn function(&mut self, handle: CUfunction) -> Status<&mut Function> {
        if !self.functions.contains_key(&handle) {
            return self.unknown("function", handle.0);
        }
        self.functions.get_mut(&handle).ok_or(CUresult::INVALID_HANDLE)
    }
}
