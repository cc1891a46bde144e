"""A peer that breaks the protocol ends its own connection alone. Its packets are made by hand."""

import dataclasses
import fcntl
import math
import os
import random
import socket
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress

import pytest

import tenure
from rig import PATIENCE, Rig, take
from tenure._errors import Nonsense
from tenure._layout import ELEMENTS, Layout
from tenure._message import Close, Forget, Leave, Message, Offer, Release, encode, parse
from tenure._native import ADD_SEALS, SEAL_SHRINK, memory_file

SEAL_WRITE = 8

Packet = tuple[bytes, list[str]]


def header(kind: int, version: int = 1) -> bytes:
    return b"TNUR" + struct.pack("<2H", version, kind)


def share(*files: str, identity: bytes = b"", **changes: int) -> Packet:
    words = {"share": 1, "memory": 1, "size": 4096, "offset": 0, "length": 16, "generation": 5}
    traits = {"place": len(identity) > 0, "access": 0, "code": 2, "bits": 32, "rank": 1}
    fields = words | traits | {"named": len(identity), "reserved": 0, "shape": 4} | changes
    return header(1) + struct.pack("<6Q6BHQ", *fields.values()) + identity, list(files)


def send(end: socket.socket, packet: bytes, files: list[str]) -> None:
    with ExitStack() as closing:
        numbers = []
        for kind in files:
            if kind == "not memory":
                number = os.eventfd(0)
            else:
                number = memory_file()
                os.ftruncate(number, 4095 if kind == "short" else 4096)
                seals = {"unsealed": 0, "frozen": SEAL_SHRINK | SEAL_WRITE}
                fcntl.fcntl(number, ADD_SEALS, seals.get(kind, SEAL_SHRINK))
            closing.callback(os.close, number)
            numbers.append(number)
        socket.send_fds(end, [packet], numbers)


FIRST = share("good")
MISTAKES: list[tuple[str, list[Packet]]] = [
    ("not Tenure's", [(b"GET / HTTP/1.1", ["good"])]),
    ("not Tenure's", [(b"", [])]),
    ("version 2", [(header(1, version=2) + bytes(900), ["good"])]),
    ("over 512 bytes", [(header(4) + bytes(5000), [])]),
    ("unknown type 6", [(header(6), [])]),
    ("cut short", [(FIRST[0][:-1], ["good"])]),
    ("1 bytes too many", [(FIRST[0] + b"\0", ["good"])]),
    ("not UTF-8", [(header(4) + b"\xff", [])]),
    ("reserved", [share("good", reserved=256)]),
    ("unknown access", [share("good", access=2)]),
    ("unknown type 2, of 8 bits", [share("good", bits=8)]),
    ("9 dimensions", [share("good", rank=9)]),
    ("no identity", [share("good", place=1)]),
    ("16 bytes as float32", [share("good", shape=2**62 + 4)]),
    ("in memory of 4096", [share("good", offset=2**64 - 4)]),
    ("unaligned", [share("good", offset=2)]),
    ("no memory", [share("good", memory=0)]),
    ("sealed", [share("unsealed")]),
    ("sealed", [share("not memory")]),
    ("of 4095 bytes", [share("short")]),
    ("cannot be mapped", [share("frozen")]),
    ("more descriptors", [share(*["good"] * 9)]),
    ("more descriptors", [(header(5), ["good"])]),
    ("unknown memory", [share()]),
    ("stale share", [share("good", share=0)]),
    ("stale share", [FIRST, share()]),
    ("stale generation", [FIRST, share(share=2, generation=4)]),
    ("takes none", [FIRST, share("good", share=2)]),
    ("another size", [FIRST, share(share=2, size=8192)]),
    ("another size or place", [FIRST, share(share=2, identity=b"GPU-")]),
    ("unknown memory", [FIRST, (header(3) + struct.pack("<Q", 1), []), share(share=2)]),
    ("end of the unknown", [(header(3) + struct.pack("<Q", 1), [])]),
    ("does not hold", [(header(2) + struct.pack("<2Q", 1, 0), [])]),
    ("256 memories", [share("good", share=each, memory=each) for each in range(1, 258)]),
    ("4096 shares", [FIRST] + [share(share=each) for each in range(2, 4098)]),
]


@pytest.mark.parametrize(("problem", "packets"), MISTAKES, ids=[each for each, _ in MISTAKES])
def test_a_mistake_is_explained_to_both_ends(rig: Rig, problem: str, packets: list[Packet]) -> None:
    (sender, receiver), (channel, end) = rig.pair(), rig.bare()
    for packet in packets:
        send(end, *packet)
    answer = end.recv(512)
    assert answer.startswith(header(4)) and problem in answer[8:].decode()
    with pytest.raises(tenure.ProtocolError, match=problem):
        for parcel in channel:
            assert bytes(parcel) == bytes(16)
    sender.send(b"others work on")
    assert bytes(take(receiver)) == b"others work on"


def test_a_spoiled_release_leaves_the_buffer_unusable(rig: Rig) -> None:
    (channel, end), buffer = rig.bare(), tenure.zeros(4)
    lent = channel.send(buffer, writable=True)
    end.send(header(2) + struct.pack("<2Q", 1, 1))
    with pytest.raises(tenure.Disconnected, match="failed as it wrote"):
        lent.wait(PATIENCE)
    with pytest.raises(tenure.BadShare):
        channel.send(buffer)


def test_a_device_that_is_not_here_fails_only_the_use_of_its_buffer(rig: Rig) -> None:
    channel, end = rig.bare()
    send(end, *share("good", identity=b"GPU-elsewhere"))
    with take(channel) as parcel, pytest.raises(tenure.DeviceError, match="GPU-elsewhere"):
        parcel.to_host()
    assert end.recv(512) == header(2) + struct.pack("<2Q", 1, 0)


def messages(count: int) -> Iterator[tuple[random.Random, Message]]:
    for seed in range(count):
        dice = random.Random(seed)
        text = "".join(dice.choices("aé€𝄞", k=dice.randrange(1, 60)))
        shape = tuple(dice.randrange(40) for _ in range(dice.randrange(9)))
        layout, offset = Layout(dice.choice(ELEMENTS), shape), 8 * dice.getrandbits(40)
        word, flag, size = dice.getrandbits(64), dice.random() < 0.5, offset + layout.nbytes
        memory = dice.randrange(1, 2**64) if layout.nbytes else 0
        offer = Offer(word, memory, size, offset, dice.getrandbits(64), flag, layout, None)
        others: list[Message] = [Release(word, flag), Forget(word), Close(text), Leave()]
        yield dice, dice.choice([*others, *[offer, dataclasses.replace(offer, identity=text)] * 2])


def test_every_message_is_read_as_it_was_written() -> None:
    for _, message in messages(2_000):
        assert parse(encode(message)) == message
    assert parse(encode(Close("€" * 200))) == Close("€" * 133)


def test_a_damaged_message_is_refused_or_means_just_what_its_bytes_say() -> None:
    accepted = 0
    for dice, message in messages(15_000):
        packet = bytearray(encode(message))
        for _ in range(dice.randrange(1, 4)):
            at, byte = dice.randrange(len(packet)), dice.randbytes(1)
            damage = [(len(packet), byte), (0, byte), (8, b"\xff" * 8), *[(1, byte)] * 3]
            removed, added = dice.choice(damage)
            packet[at : at + removed] = added
        with suppress(Nonsense):
            read = parse(bytes(packet))
            accepted += 1
            assert encode(read) == packet
            if isinstance(read, Offer):
                size = math.prod(read.layout.shape) * read.layout.element.size
                assert read.offset + size <= read.memory_bytes
    assert accepted > 300
