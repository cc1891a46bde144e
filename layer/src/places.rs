//! From a stack's addresses to places in files, which the viewer names.
//!
//! Naming them here would take long enough for a crash to lose them, and locks that `fork` and `dlclose` meet.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};

/// Each call's library and address in that, the innermost first, from the one that called the layer.
pub fn of(stack: u32) -> Vec<(String, u64)> {
    let own = locate(of as *const () as usize).map(|(library, _)| library);
    let addresses = tenure_stacks::addresses(stack).unwrap_or_default();
    let places = addresses
        .iter()
        .map(|address| locate(*address).unwrap_or((String::new(), *address as u64)));
    places.skip_while(|(library, _)| Some(library) == own.as_ref()).collect()
}

fn locate(address: usize) -> Option<(String, u64)> {
    type Search = (u64, Option<(String, u64)>);

    unsafe extern "C" fn look(
        library: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a library that stays loaded during this call, and `search` is the one below.
        let (library, (address, found), parts, path) = unsafe {
            let parts =
                std::slice::from_raw_parts((*library).dlpi_phdr, (*library).dlpi_phnum.into());
            (&*library, &mut *search.cast::<Search>(), parts, CStr::from_ptr((*library).dlpi_name))
        };
        #[allow(clippy::useless_conversion, reason = "these have 32 bits on some processors")]
        let (within, mut ranges) = (
            address.wrapping_sub(library.dlpi_addr.into()),
            parts
                .iter()
                .filter(|it| it.p_type == libc::PT_LOAD)
                .map(|it| u64::from(it.p_vaddr)..u64::from(it.p_vaddr + it.p_memsz)),
        );
        *found = ranges
            .any(|range| range.contains(&within))
            .then(|| (path.to_string_lossy().into(), within));
        found.is_some().into()
    }

    let mut search: Search = (address as u64, None);
    // SAFETY: `look` takes what it is given here.
    unsafe { libc::dl_iterate_phdr(Some(look), (&raw mut search).cast()) };
    let (path, within) = search.1?;
    // The program itself has no name here, and the viewer has another working folder.
    let whole = if path.is_empty() { std::env::current_exe() } else { std::path::absolute(path) };
    Some((whole.ok()?.to_string_lossy().into(), within))
}
