//! A connected socket that carries packets and descriptors, and knows when its peer is gone.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::{AsFd, AsRawFd, OwnedFd},
    sync::Arc,
    time::Duration,
};

use rustix::{
    event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll},
    io::Errno,
    net::{
        self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags,
        SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
    },
    process::{Pid, PidfdFlags, geteuid, pidfd_open},
};

use crate::{arrival::Arrival, message::MOST_BYTES};

pub(crate) struct Socket {
    socket: OwnedFd,
    /// Ends a thread's wait for a packet.
    bell: OwnedFd,
    /// A child that the peer has forked can keep the socket open, so its process is watched too.
    process: Option<OwnedFd>,
    /// Unknown if it is in another container.
    pub peer_id: Option<u32>,
    pub peer: Arc<str>,
}

pub(super) fn unconnected(flags: SocketFlags) -> io::Result<OwnedFd> {
    Ok(net::socket_with(
        AddressFamily::UNIX,
        SocketType::SEQPACKET,
        flags | SocketFlags::CLOEXEC,
        None,
    )?)
}

/// Waits until one of `watched` is ready, a signal arrives or the time is up.
pub(super) fn watch(watched: &mut [PollFd<'_>], timeout: Option<Duration>) {
    // Whatever the outcome, the caller tries its call, and that reports a lasting failure.
    let _ = poll(watched, timeout.and_then(|time| Timespec::try_from(time).ok()).as_ref());
}

impl Socket {
    /// Fails unless the other end is this user's.
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        let libc::ucred { pid, uid, .. } = credentials(&socket)?;
        if uid != geteuid().as_raw() {
            let problem = format!("its other end is user {uid}; run both processes as one user");
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, problem));
        }
        let peer = match std::fs::read_to_string(format!("/proc/{pid}/comm")) {
            Ok(name) => format!("process {pid} ({})", name.trim_end().escape_debug()),
            Err(_) if pid > 0 => format!("process {pid}"),
            Err(_) => "a process in another container".into(),
        };
        Ok(Self {
            socket,
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
            process: Pid::from_raw(pid).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok()),
            peer_id: (pid > 0).then_some(pid as u32),
            peer: peer.into(),
        })
    }

    /// Returns whether there was room. A peer that is gone takes everything: reading notices it.
    pub fn try_send(&self, packet: &[u8], descriptor: Option<&OwnedFd>) -> io::Result<bool> {
        let descriptors = descriptor.map(|descriptor| [descriptor.as_fd()]);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if let Some(descriptors) = &descriptors {
            control.push(SendAncillaryMessage::ScmRights(descriptors));
        }
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        match net::sendmsg(&self.socket, &[IoSlice::new(packet)], &mut control, flags) {
            Ok(_) | Err(Errno::PIPE | Errno::CONNRESET) => Ok(true),
            Err(Errno::AGAIN | Errno::INTR) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub fn await_room(&self) {
        watch(&mut [PollFd::new(&self.socket, PollFlags::OUT)], None);
    }

    pub fn receive(&self, timeout: Option<Duration>) -> Arrival<OwnedFd> {
        let process = self.process.as_ref().unwrap_or(&self.bell);
        let mut watched =
            [&self.socket, &self.bell, process].map(|each| PollFd::new(each, PollFlags::IN));
        watched[0] = PollFd::new(&self.socket, PollFlags::IN | PollFlags::RDHUP);
        watch(&mut watched, timeout);
        let [socket, bell, process] = watched.map(|each| each.revents());
        if !bell.is_empty() {
            let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        }
        let is_gone = socket.intersects(PollFlags::HUP | PollFlags::RDHUP)
            || (self.process.is_some() && !process.is_empty());
        if socket.is_empty() && !is_gone {
            return Arrival::Nothing;
        }

        let mut packet = [0; MOST_BYTES + 1];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let received = match net::recvmsg(
            &self.socket,
            &mut [IoSliceMut::new(&mut packet)],
            &mut control,
            flags,
        ) {
            // An empty packet reads just like the end.
            Ok(received) if received.bytes > 0 || !is_gone => received,
            Err(Errno::AGAIN) if !is_gone => return Arrival::Nothing,
            // A reset comes once, ahead of the packets that the peer sent before it went.
            Err(Errno::INTR | Errno::CONNRESET) => return Arrival::Nothing,
            _ => return Arrival::Gone,
        };
        let mut descriptors = Vec::new();
        for each in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = each {
                descriptors.extend(rights);
            }
        }
        match Arrival::of(&packet[..received.bytes], descriptors) {
            Arrival::Message(..) if received.flags.contains(ReturnFlags::CTRUNC) => {
                let problem = "a descriptor that there is no room for; raise `ulimit -n`";
                Arrival::Nonsense(problem.into())
            }
            arrival => arrival,
        }
    }

    /// Whether the peer would lose memory that it was sent, if this process ended now. The socket
    /// keeps descriptors alive, so never.
    pub fn is_delivering(&self) -> bool {
        false
    }

    /// Makes the [`receive`](Self::receive) that is waiting, or the next, return.
    pub fn interrupt(&self) {
        // It fails only if it is ringing already.
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }

    /// Tells the peer that this end is gone, and ends every wait here.
    pub fn hang_up(&self) {
        // It fails only if the peer has hung up first.
        let _ = net::shutdown(&self.socket, net::Shutdown::Both);
    }
}

/// rustix's form cannot hold the process 0 that stands for one in another container.
#[allow(unsafe_code)]
fn credentials(socket: &OwnedFd) -> io::Result<libc::ucred> {
    let mut found = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (to, mut size) = ((&raw mut found).cast(), size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the pointers are to locals, and the size is that of the first.
    let status = unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, to, &mut size)
    };
    if status == 0 { Ok(found) } else { Err(io::Error::last_os_error()) }
}
