//! What only Linux has: socket files, descriptors and forks.

pub use std::os::fd::OwnedFd as Descriptor;
use std::{
    fs::File,
    io::{IoSlice, IoSliceMut, Read},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::PermissionsExt,
    },
    path::PathBuf,
    thread,
    time::Duration,
};

use libtest_mimic::Trial;
use rustix::{
    fs::{MemfdFlags, SealFlags},
    net::{
        self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage,
    },
};
use tenure::{
    Access, BackendKind, Error, Queue, Result,
    share::{Channel, Listener},
};

use super::{Holdings, PATIENCE, Site, deaths::assert_died, next};

pub fn trials_on(backend: BackendKind) -> Vec<Trial> {
    let mut trials = trials!(format!("{backend}::sharing"), (backend):
        a_forked_child_cannot_use_a_channel_or_end_it_or_keep_it_open,
    );
    if backend == BackendKind::Host {
        trials.extend(trials!("host::sharing", ():
            a_socket_is_its_users_alone_and_replaces_only_a_dead_one,
        ));
    }
    trials
}

impl Holdings {
    pub(super) fn now() -> Self {
        let read = |path: PathBuf| std::fs::read_to_string(path).unwrap_or_default();
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let names = threads.map(|thread| read(thread.path().join("comm")));
        Self {
            channel_threads: names
                .filter(|name| matches!(name.trim(), "tenure-send" | "tenure-receive"))
                .count(),
            descriptors: std::fs::read_dir("/proc/self/fd").unwrap().count(),
            shared_mappings: read("/proc/self/maps".into()).matches("/memfd:").count(),
        }
    }
}

/// A peer that uses none of Tenure's code.
pub struct Raw(OwnedFd);

impl Raw {
    pub(super) fn connect(site: &Site) -> Result<(Self, Channel)> {
        let (family, kind) = (net::AddressFamily::UNIX, net::SocketType::SEQPACKET);
        let socket = net::socket_with(family, kind, net::SocketFlags::CLOEXEC, None).unwrap();
        net::connect(&socket, &net::SocketAddrUnix::new(&site.path).unwrap()).unwrap();
        Ok((Self(socket), site.listener.accept()?))
    }

    pub fn send(&mut self, packet: &[u8], descriptors: Vec<OwnedFd>) {
        let descriptors = Vec::from_iter(descriptors.iter().map(AsFd::as_fd));
        let mut space = [MaybeUninit::uninit(); 256];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(
            descriptors.is_empty() || control.push(SendAncillaryMessage::ScmRights(&descriptors))
        );
        net::sendmsg(&self.0, &[IoSlice::new(packet)], &mut control, net::SendFlags::NOSIGNAL)
            .unwrap();
    }

    /// The next message of this type, after its header.
    pub fn receive(&self, kind: u8) -> (Vec<u8>, Option<OwnedFd>) {
        let (mut packet, mut space) = ([0; 512], [MaybeUninit::uninit(); 256]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let into = &mut [IoSliceMut::new(&mut packet)];
        let bytes =
            net::recvmsg(&self.0, into, &mut control, net::RecvFlags::CMSG_CLOEXEC).unwrap().bytes;
        assert!(bytes >= 8, "no message of type {kind} came");
        let descriptor = control.drain().find_map(|each| match each {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        if packet[6] == kind { (packet[8..bytes].into(), descriptor) } else { self.receive(kind) }
    }
}

pub fn memory(bytes: u64) -> OwnedFd {
    sealed(bytes, SealFlags::SHRINK)
}

fn sealed(bytes: u64, seals: SealFlags) -> OwnedFd {
    let file =
        rustix::fs::memfd_create("test", MemfdFlags::ALLOW_SEALING | MemfdFlags::CLOEXEC).unwrap();
    rustix::fs::ftruncate(&file, bytes).unwrap();
    rustix::fs::fcntl_add_seals(&file, seals).unwrap();
    file
}

/// What must not pass for 4,096 bytes of memory, and the reason that it is refused with.
pub fn bad_memories() -> [(Vec<OwnedFd>, &'static str); 4] {
    // qemu itself leaks the descriptors that do not fit into the receiver's buffer.
    let too_many = if crate::process::is_emulated() { 3 } else { 20 };
    [
        (vec![memory(4095)], "4095 bytes, where it claims 4096"),
        (vec![sealed(4096, SealFlags::GROW)], "sealed"),
        (vec![tempfile::tempfile().unwrap().into()], "sealed"),
        (Vec::from_iter((0..too_many).map(|_| memory(4096))), "more descriptors"),
    ]
}

pub fn contents(descriptor: OwnedFd) -> Vec<u8> {
    let (mut file, mut bytes) = (File::from(descriptor), Vec::new());
    file.read_to_end(&mut bytes).unwrap();
    assert!(file.set_len(0).is_err(), "it is not sealed");
    bytes
}

fn a_socket_is_its_users_alone_and_replaces_only_a_dead_one() -> Result<()> {
    let site = Site::on(BackendKind::Host)?;
    assert_eq!(std::fs::metadata(&site.path).unwrap().permissions().mode() & 0o777, 0o600);
    let is_refused = |error| matches!(error, Error::Socket { .. });
    assert!(is_refused(Listener::bind(&site.path).unwrap_err()));
    assert!(matches!(site.listener.accept_timeout(Duration::ZERO), Err(Error::Timeout { .. })));

    let [file, dead, long] =
        ["file", "dead", &"x".repeat(108)].map(|name| site.path.with_file_name(name));
    std::fs::write(&file, "precious").unwrap();
    assert!(
        is_refused(Listener::bind(&file).unwrap_err())
            && is_refused(Listener::bind(long).unwrap_err())
    );
    assert_eq!(std::fs::read(file).unwrap(), b"precious");

    drop(std::os::unix::net::UnixListener::bind(&dead).unwrap());
    // A child that another test is starting may have a copy of it for a moment.
    super::eventually("a dead socket is replaced", || Listener::bind(&dead).is_ok());
    assert!(!dead.exists() && is_refused(Channel::connect(&dead).unwrap_err()));
    Ok(())
}

/// Forks a child that drops everything and exits, and one that keeps the socket until told.
#[allow(unsafe_code)]
pub fn fork_and_linger(queue: &Queue, channel: Channel) -> Result<()> {
    let buffer = next(&channel)?.open::<u32>(queue)?;
    // SAFETY: the children only use and drop handles, which is what is being tested.
    unsafe {
        if libc::fork() == 0 {
            let received = channel.receive().wait().unwrap_err().to_string();
            let sent = channel.send(&buffer, Access::Read).unwrap_err().to_string();
            drop((buffer, channel));
            libc::_exit(i32::from(!(received.contains("forked") && sent.contains("forked"))));
        }
        let mut status = 1;
        libc::wait(&mut status);
        if libc::fork() == 0 {
            libc::read(0, [0u8].as_mut_ptr().cast(), 1);
            libc::_exit(0);
        }
        println!("{status} {:?}", queue.read(&buffer).wait()?);
    }
    loop {
        thread::park();
    }
}

fn a_forked_child_cannot_use_a_channel_or_end_it_or_keep_it_open(
    backend: BackendKind,
) -> Result<()> {
    let site = Site::on(backend)?;
    let (mut parent, channel) = site.start("fork")?;
    let share = channel.send(&site.queue.shareable().upload(&[3u32])?, Access::Read)?;
    assert_eq!(parent.line(), "0 [3]");
    let waited = share.released().wait_timeout(Duration::from_millis(50));
    assert!(matches!(waited, Err(Error::Timeout { .. })), "{waited:?}");

    let _keeps_the_child = parent.0.stdin.take();
    drop(parent);
    assert_died(share.released().wait_timeout(PATIENCE));
    Ok(())
}
