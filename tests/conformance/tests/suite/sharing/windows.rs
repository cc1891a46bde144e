//! What only Windows has: named pipes, sections and access lists.
#![allow(unsafe_code)]

use std::{
    fs::File,
    io::{Read, Write},
    os::windows::io::{AsRawHandle, OwnedHandle},
    path::Path,
    ptr::{null, null_mut},
    time::Duration,
};

use libtest_mimic::Trial;
use tenure::{
    BackendKind, Error, Result,
    share::{Channel, Listener},
};
use tenure_core::extension::{owned, wide};
use windows_sys::Win32::{
    Foundation::*,
    Security::{Authorization::*, *},
    Storage::FileSystem::PIPE_ACCESS_DUPLEX,
    System::{Diagnostics::ToolHelp::*, Memory::*, Pipes::*, Threading::*},
};

use super::{Holdings, Site};

pub fn trials_on(backend: BackendKind) -> Vec<Trial> {
    if backend != BackendKind::Host {
        return Vec::new();
    }
    trials!("host::sharing", ():
        pipes_and_sections_are_their_users_alone,
        a_pipe_that_another_user_owns_is_neither_joined_nor_used,
        a_path_has_one_listener_at_a_time,
    )
}

/// Takes a string that the system has allocated.
unsafe fn take_text(text: *mut u16) -> String {
    // SAFETY: it ends in a zero, and is the caller's to free.
    unsafe {
        let units = Vec::from_iter((0..).map(|at| *text.add(at)).take_while(|unit| *unit != 0));
        LocalFree(text.cast());
        String::from_utf16_lossy(&units)
    }
}

fn user() -> String {
    let (mut token, mut answer, mut text) = (null_mut(), [0usize; 32], null_mut());
    // SAFETY: the answer is large enough, and begins with a pointer to the SID.
    unsafe {
        assert_ne!(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token), 0);
        let _token = owned(token).unwrap();
        let to = answer.as_mut_ptr();
        assert_ne!(GetTokenInformation(token, TokenUser, to.cast(), 256, &mut 0), 0);
        assert_ne!(ConvertSidToStringSidW(*to.cast(), &mut text), 0);
        take_text(text)
    }
}

fn pipe_name(path: &Path) -> String {
    format!(r"\\.\pipe\tenure-{}-share-{}", user(), path.to_str().unwrap().replace('\\', "|"))
}

impl Holdings {
    pub(super) fn now() -> Self {
        // What channels open. The system takes other kinds as it needs them, such as timers.
        const COUNTED: [&str; 5] = ["File", "Section", "Event", "Process", "Token"];
        // Handles are multiples of four.
        let kinds = (1..512).filter_map(|at: usize| kind_of((4 * at) as HANDLE));
        let is_channels = |name: &&String| matches!(&name[..], "tenure-send" | "tenure-receive");
        Self {
            channel_threads: thread_names().iter().filter(is_channels).count(),
            descriptors: kinds.filter(|kind| COUNTED.contains(&&kind[..])).count(),
            shared_mappings: writable_views(),
        }
    }
}

/// `None` if it is not open.
fn kind_of(handle: HANDLE) -> Option<String> {
    const TYPE_INFORMATION: u32 = 2;
    #[link(name = "ntdll")]
    unsafe extern "system" {
        fn NtQueryObject(of: HANDLE, class: u32, to: *mut usize, size: u32, used: &mut u32) -> i32;
    }
    let mut answer = [0; 64];
    let to = answer.as_mut_ptr();
    // SAFETY: any number may be asked about. The answer begins with a string that lies within it.
    unsafe {
        (NtQueryObject(handle, TYPE_INFORMATION, to, 512, &mut 0) == 0).then_some(())?;
        let UNICODE_STRING { Buffer, Length, .. } = *to.cast();
        Some(String::from_utf16_lossy(std::slice::from_raw_parts(Buffer, usize::from(Length) / 2)))
    }
}

fn thread_names() -> Vec<String> {
    let size = size_of::<THREADENTRY32>() as u32;
    let (mut entry, mut names) = (THREADENTRY32 { dwSize: size, ..Default::default() }, Vec::new());
    // SAFETY: the handles are new, and the entry states its size.
    unsafe {
        let all = owned(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)).unwrap();
        let mut found = Thread32First(all.as_raw_handle(), &mut entry);
        while found != 0 {
            let (id, mut name) = (entry.th32ThreadID, null_mut());
            if entry.th32OwnerProcessID == std::process::id()
                && let Ok(thread) = owned(OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, id))
                && GetThreadDescription(thread.as_raw_handle(), &mut name) >= 0
            {
                names.push(take_text(name));
            }
            found = Thread32Next(all.as_raw_handle(), &mut entry);
        }
    }
    names
}

fn pages_at(address: usize) -> Option<MEMORY_BASIC_INFORMATION> {
    let mut pages = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: any address may be asked about.
    let size = unsafe { VirtualQuery(address as _, &mut pages, size_of_val(&pages)) };
    (size > 0).then_some(pages)
}

fn writable_views() -> usize {
    std::iter::successors(pages_at(0), |it| pages_at(it.BaseAddress.addr() + it.RegionSize))
        .filter(|pages| pages.Type == MEM_MAPPED && pages.Protect == PAGE_READWRITE)
        .count()
}

pub struct Descriptor {
    key: u128,
    section: Option<OwnedHandle>,
}

fn section_name(key: u128) -> Vec<u16> {
    wide(format!(r"Local\tenure-{key:032x}"))
}

fn section(bytes: u64, flags: u32) -> Descriptor {
    let key = fastrand::u128(1..);
    let (name, flags) = (section_name(key), PAGE_READWRITE | flags);
    // SAFETY: the name ends in a zero, and the handle is new.
    let section = unsafe {
        owned(CreateFileMappingW(INVALID_HANDLE_VALUE, null(), flags, 0, bytes as _, name.as_ptr()))
    };
    Descriptor { key, section: Some(section.unwrap()) }
}

pub fn memory(bytes: u64) -> Descriptor {
    section(bytes, SEC_COMMIT)
}

/// What must not pass for 4,096 bytes of memory, and the reason that it is refused with.
pub fn bad_memories() -> [(Vec<Descriptor>, &'static str); 2] {
    [
        (vec![section(4096, SEC_RESERVE)], "0 bytes, where it claims 4096"),
        (vec![Descriptor { key: fastrand::u128(1..), section: None }], "it has revoked"),
    ]
}

pub fn contents(descriptor: Descriptor) -> Vec<u8> {
    let section = descriptor.section.unwrap();
    // SAFETY: the view is read only while it is mapped, and nothing writes it.
    unsafe {
        let view = MapViewOfFile(section.as_raw_handle(), FILE_MAP_READ, 0, 0, 0);
        let len = pages_at(view.Value.addr()).unwrap().RegionSize;
        let bytes = std::slice::from_raw_parts(view.Value.cast(), len).to_vec();
        UnmapViewOfFile(view);
        bytes
    }
}

/// A peer that uses none of Tenure's code.
pub struct Raw {
    pipe: File,
    sent: Vec<Descriptor>,
}

impl Raw {
    pub(super) fn connect(site: &Site) -> Result<(Self, Channel)> {
        let pipe = File::options().read(true).write(true).open(pipe_name(&site.path)).unwrap();
        let (handle, mode) = (pipe.as_raw_handle(), PIPE_READMODE_MESSAGE);
        // SAFETY: the handle is open, and the last two are optional.
        assert_ne!(unsafe { SetNamedPipeHandleState(handle, &mode, null(), null()) }, 0);
        Ok((Self { pipe, sent: Vec::new() }, site.listener.accept()?))
    }

    pub fn send(&mut self, packet: &[u8], descriptors: Vec<Descriptor>) {
        let key = descriptors.first().map_or(0, |descriptor| descriptor.key);
        self.pipe.write_all(&[&key.to_le_bytes(), packet].concat()).unwrap();
        self.sent.extend(descriptors);
    }

    /// The next message of this type, after its header.
    pub fn receive(&self, kind: u8) -> (Vec<u8>, Option<Descriptor>) {
        let mut bytes = [0; 16 + 512];
        let len = (&self.pipe).read(&mut bytes).unwrap();
        let (key, packet) = bytes[..len].split_first_chunk().expect("the pipe is open");
        if packet.get(6) != Some(&kind) {
            return self.receive(kind);
        }
        let descriptor = (*key != [0; 16]).then(|| {
            let number = u128::from_le_bytes(*key);
            // SAFETY: the name ends in a zero, and the handle is new.
            let section = unsafe {
                owned(OpenFileMappingW(FILE_MAP_ALL_ACCESS, 0, section_name(number).as_ptr()))
            };
            (&self.pipe).write_all(key).unwrap();
            Descriptor { key: number, section: Some(section.unwrap()) }
        });
        (packet[8..].into(), descriptor)
    }
}

/// Its owner and its access list, in the security descriptor definition language.
fn security_of(object: HANDLE) -> String {
    let parts = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
    let (mut bytes, mut text) = ([0usize; 128], null_mut());
    let descriptor = bytes.as_mut_ptr().cast();
    // SAFETY: the size is that of `bytes`, which then hold a descriptor.
    unsafe {
        assert_ne!(GetKernelObjectSecurity(object, parts, descriptor, 1024, &mut 0), 0);
        let convert = ConvertSecurityDescriptorToStringSecurityDescriptorW;
        assert_ne!(convert(descriptor, SDDL_REVISION_1, parts, &mut text, null_mut()), 0);
        take_text(text)
    }
}

fn pipes_and_sections_are_their_users_alone() -> Result<()> {
    let site = Site::on(BackendKind::Host)?;
    let (raw, channel) = Raw::connect(&site)?;
    channel.send(&site.queue.shareable().upload(&[1u8])?, tenure::Access::Read)?;
    let section = raw.receive(1).1.unwrap().section.unwrap();
    for security in [raw.pipe.as_raw_handle(), section.as_raw_handle()].map(security_of) {
        let (owner, entries) = security.split_once("D:").unwrap();
        assert_eq!(owner, format!("O:{}", user()));
        let is_one_entry = entries.matches('(').count() == 1 && entries.contains("(A;");
        assert!(is_one_entry && entries.ends_with(&format!(";{})", user())), "{security}");
    }
    Ok(())
}

/// Only an administrator, or any program under Wine, can give a pipe to the administrators.
fn a_pipe_that_another_user_owns_is_neither_joined_nor_used() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("taken");
    let (name, open_to_all) = (wide(pipe_name(&path)), wide("O:BAD:(A;;GA;;;WD)"));
    let size = size_of::<SECURITY_ATTRIBUTES>() as u32;
    let mut access = SECURITY_ATTRIBUTES { nLength: size, ..Default::default() };
    // SAFETY: the strings end in zeros, and the descriptor and the handle are new.
    let _squatter = unsafe {
        let convert = ConvertStringSecurityDescriptorToSecurityDescriptorW;
        let to = &mut access.lpSecurityDescriptor;
        assert_ne!(convert(open_to_all.as_ptr(), SDDL_REVISION_1, to, null_mut()), 0);
        let (mode, most) = (PIPE_TYPE_MESSAGE, PIPE_UNLIMITED_INSTANCES);
        let pipe =
            CreateNamedPipeW(name.as_ptr(), PIPE_ACCESS_DUPLEX, mode, most, 0, 0, 0, &access);
        let pipe = owned(pipe).unwrap();
        LocalFree(access.lpSecurityDescriptor);
        pipe
    };
    assert!(matches!(Listener::bind(&path), Err(Error::Socket { .. })));
    let error = Channel::connect(&path).unwrap_err().to_string();
    assert!(error.contains("its other end is user S-1-5-32-544"), "{error}");
    Ok(())
}

fn a_path_has_one_listener_at_a_time() -> Result<()> {
    let Site { listener, path, .. } = Site::on(BackendKind::Host)?;
    let error = Listener::bind(&path).unwrap_err().to_string();
    assert!(error.contains("stop whatever listens there"), "{error}");
    assert!(matches!(listener.accept_timeout(Duration::ZERO), Err(Error::Timeout { .. })));
    let error = Listener::bind(path.with_file_name("x".repeat(200))).unwrap_err().to_string();
    assert!(error.contains("too long"), "{error}");

    let early = [(); 3].map(|()| Channel::connect(path.to_str().unwrap().replace('\\', "/")));
    for channel in early {
        assert_eq!(listener.accept()?.peer_id(), channel?.peer_id());
    }
    drop(listener);
    super::eventually("its channels have ended", || Listener::bind(&path).is_ok());
    let error = Channel::connect(&path).unwrap_err().to_string();
    assert!(error.contains("start the listening process first"), "{error}");
    Ok(())
}
