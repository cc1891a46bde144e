"""Listening, limits and closing."""

import os
import socket
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenure
from rig import MOMENT, PATIENCE, Rig, eventually, mappings, take


def test_the_socket_is_its_users_alone(rig: Rig, monkeypatch: pytest.MonkeyPatch) -> None:
    assert stat.S_IMODE(rig.path.stat().st_mode) == 0o600
    with monkeypatch.context() as patch:
        other = os.geteuid() + 1
        patch.setattr(os, "geteuid", lambda: other)
        with pytest.raises(tenure.SocketError, match="as one user"):
            tenure.Channel.connect(rig.path)
        with pytest.raises(tenure.SocketError, match="as one user"):
            rig.listener.accept(PATIENCE)
    assert rig.pair()[0].peer_id == os.getpid()


def test_a_listener_replaces_only_a_dead_ones_socket(rig: Rig) -> None:
    (file := rig.folder / "file").write_text("kept")
    for path in (rig.path, file, rig.folder / ("x" * 108), "", rig.folder / "none" / "socket"):
        with pytest.raises(tenure.SocketError):
            tenure.Listener(path)
    assert file.read_text() == "kept"
    with pytest.raises(tenure.Timeout):
        rig.listener.accept(0)

    dead = rig.folder / "dead"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as end:
        end.bind(str(dead))
    with pytest.raises(tenure.SocketError, match="start the listening process"):
        tenure.Channel.connect(dead)
    with tenure.Listener(dead), tenure.Channel.connect(dead):
        pass
    assert not dead.exists()


def test_closing_ends_the_waits_of_other_threads(rig: Rig) -> None:
    sender, receiver = rig.pair()
    with pytest.raises(tenure.Timeout):
        receiver.receive(0)
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(each.receive, PATIENCE) for each in (sender, receiver)]
        accepting = pool.submit(rig.listener.accept, PATIENCE)
        threading.Event().wait(MOMENT)
        receiver.close()
        rig.listener.close()
        assert [each.result() for each in waits] == [None, None]
        assert isinstance(accepting.exception(), tenure.SocketError)
    for channel in (sender, receiver):
        with pytest.raises(tenure.Disconnected, match="closed"):
            channel.send(b"late")


def test_shares_go_on_after_both_ends_have_closed(rig: Rig) -> None:
    sender, receiver = rig.pair()
    source = np.zeros(2)
    share = sender.send(source, writable=True)
    sender.close()
    (array,) = map(np.asarray, receiver)
    receiver.close()
    array += 5
    del array
    share.wait(PATIENCE)
    assert source.tolist() == [5, 5]


def test_a_channel_that_is_dropped_closes(rig: Rig) -> None:
    tenure.Channel.connect(rig.path).send(b"last")
    assert [bytes(each) for each in rig.accept()] == [b"last"]


def test_a_memory_is_mapped_once_and_unmapped_when_its_buffer_goes(rig: Rig) -> None:
    (sender, receiver), before = rig.pair(), len(mappings())
    buffer, starts = tenure.zeros(1024), set()
    for _ in range(20):
        share = sender.send(buffer)
        starts.add(np.asarray(take(receiver)).ctypes.data)
        share.wait(PATIENCE)
    assert (len(starts), len(mappings())) == (1, before + 2)
    del buffer
    assert eventually(lambda: len(mappings()) == before)


def test_more_buffers_than_a_peer_keeps_mapped_go_round(rig: Rig) -> None:
    sender, receiver = rig.pair()
    buffers = [np.asarray(tenure.zeros((), "int32")) for _ in range(300)]
    for number, buffer in 2 * list(enumerate(buffers)):
        buffer[...] = number
        share = sender.send(buffer)
        with take(receiver) as parcel:
            assert int(np.asarray(parcel)) == number
        share.wait(PATIENCE)


def test_a_peer_that_stalls_never_blocks_the_sender(rig: Rig) -> None:
    (channel, end), buffer = rig.bare(), tenure.zeros(1)
    shares = [channel.send(buffer) for _ in range(4096)]
    with pytest.raises(tenure.BadShare, match="4096"):
        channel.send(buffer)
    numbers = [int.from_bytes(end.recv(512)[8:16], "little") for _ in range(3000)]
    assert numbers == list(range(1, 3001))
    end.close()
    for share in (shares[0], shares[-1]):
        with pytest.raises(tenure.Disconnected):
            share.wait(PATIENCE)


def test_threads_share_a_channel(rig: Rig) -> None:
    sender, receiver = rig.pair()

    def exchange(number: int) -> int:
        share = sender.send(np.array(number))
        received = int(np.from_dlpack(take(receiver)))
        share.wait(PATIENCE)
        return received

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(exchange, range(300))) == list(range(300))
