//! Starting the driver, and looking things up in it.

use std::ffi::{CStr, c_void};

use super::{NEWER_FORMS, entries, require};
use crate::abi::*;
use crate::driver::Locked;
use crate::process;

entry_points!(
    #[since(2000)]
    fn cuInit(d: &mut Locked, flags: u32) -> Status {
        require(flags == 0)?;
        if d.settings.visible_count() == 0 {
            return Err(CUresult::NO_DEVICE);
        }
        process::install_hooks();
        d.initialised = true;
        Ok(())
    }

    #[since(2020)]
    fn cuDriverGetVersion(d: &mut Locked, version: Out<i32>) -> Status {
        version.set(d.settings.version)
    }

    #[since(6000)]
    fn cuGetErrorName(_: &mut Locked, error: CUresult, name: Out<In<Char>>) -> Status {
        give_text(name, error.texts().map(|texts| texts.0))
    }

    #[since(6000)]
    fn cuGetErrorString(_: &mut Locked, error: CUresult, words: Out<In<Char>>) -> Status {
        give_text(words, error.texts().map(|texts| texts.1))
    }

    #[since(12000)]
    fn cuGetProcAddress_v2(
        d: &mut Locked,
        name: In<Char>,
        function: Out<Out<c_void>>,
        version: i32,
        flags: cuuint64_t,
        outcome: Out<CUdriverProcAddressQueryResult>,
    ) -> Status {
        let (name, function) = (name.text()?, function.cast::<usize>());
        function.set(0)?;
        let per_thread = u64::from(CUdriverProcAddress_flags::PER_THREAD_DEFAULT_STREAM.0);
        require(version <= d.settings.version && flags.0 <= per_thread)?;
        let forms = || entries().filter(|entry| entry.name == name && flags.0 != per_thread);
        let newest = forms().filter(|entry| entry.since <= version).max_by_key(|entry| entry.since);
        let superseded =
            NEWER_FORMS.iter().any(|&(newer, since)| newer == name && since <= version);
        outcome.offer(match newest {
            Some(entry) if !superseded => {
                function.set((entry.address)())?;
                CUdriverProcAddressQueryResult::SUCCESS
            }
            None if forms().next().is_some() => {
                CUdriverProcAddressQueryResult::VERSION_NOT_SUFFICIENT
            }
            _ => CUdriverProcAddressQueryResult::SYMBOL_NOT_FOUND,
        });
        Ok(())
    }

    // NVRTC calls this without checking that it exists, and carries on when it fails.
    #[since(3000)]
    fn cuGetExportTable(_: &mut Locked, table: Out<In<c_void>>, _id: In<[u8; 16]>) -> Status {
        table.cast::<usize>().set(0)?;
        Err(CUresult::NOT_SUPPORTED)
    }
);

fn give_text(out: Out<In<Char>>, text: Option<&'static CStr>) -> Status {
    out.cast::<usize>().set(text.map_or(0, |text| text.as_ptr() as usize))?;
    require(text.is_some())
}
