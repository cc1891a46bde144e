"""The protocol's messages, as bytes. All that one message can show to be wrong is refused here."""

import struct
from dataclasses import dataclass

from ._errors import Nonsense
from ._layout import BY_CODE_AND_BITS, MOST_DIMENSIONS, Layout

MAGIC = b"TNUR"
VERSION = 1
MOST_BYTES = 512
MOST_REASON_BYTES = 400


@dataclass(frozen=True, slots=True)
class Offer:
    share: int
    memory: int
    """0 for a share of no bytes."""
    memory_bytes: int
    offset: int
    generation: int
    writable: bool
    layout: Layout
    identity: str | None
    """That of the CUDA device which has the memory, unless the host has it."""


@dataclass(frozen=True, slots=True)
class Release:
    share: int
    spoiled: bool


@dataclass(frozen=True, slots=True)
class Forget:
    memory: int


@dataclass(frozen=True, slots=True)
class Close:
    reason: str


@dataclass(frozen=True, slots=True)
class Leave:
    pass


Message = Offer | Release | Forget | Close | Leave


def encode(message: Message) -> bytes:
    match message:
        case Offer(share, memory, memory_bytes, offset, generation, writable, layout, identity):
            (element, shape), text = layout, (identity or "").encode()
            words = (share, memory, memory_bytes, offset, layout.nbytes, generation)
            traits = (bool(text), writable, element.code, 8 * element.size, len(shape), len(text))
            kind, body = 1, struct.pack(f"<6Q6B2x{len(shape)}Q", *words, *traits, *shape) + text
        case Release(share, spoiled):
            kind, body = 2, struct.pack("<2Q", share, spoiled)
        case Forget(memory):
            kind, body = 3, struct.pack("<Q", memory)
        case Close(reason):
            kind, body = 4, reason.encode()[:MOST_REASON_BYTES].decode(errors="ignore").encode()
        case Leave():
            kind, body = 5, b""
    return MAGIC + struct.pack("<2H", VERSION, kind) + body


def parse(packet: bytes) -> Message:
    if not packet.startswith(MAGIC):
        raise Nonsense("a message that is not Tenure's")
    source = _Source(packet[len(MAGIC) :])
    (version,) = source.numbers("H")
    if version != VERSION:
        raise Nonsense(
            f"version {version} of the protocol, and version {VERSION} is spoken here: update the "
            "older of the two"
        )
    if len(packet) > MOST_BYTES:
        raise Nonsense(f"a message of over {MOST_BYTES} bytes")
    message: Message
    match source.numbers("H")[0]:
        case 1:
            message = _parse_offer(source)
        case 2:
            share, outcome = source.numbers("2Q")
            message = Release(share, _flag(outcome, "outcome"))
        case 3:
            message = Forget(*source.numbers("Q"))
        case 4:
            message = Close(source.text(min(len(source.rest), MOST_REASON_BYTES)))
        case 5:
            message = Leave()
        case kind:
            raise Nonsense(f"a message of the unknown type {kind}")
    if source.rest:
        raise Nonsense(f"a message with {len(source.rest)} bytes too many")
    return message


def _parse_offer(source: "_Source") -> Offer:
    share, memory, memory_bytes, offset, nbytes, generation = source.numbers("6Q")
    place, access, code, bits, rank, identity_bytes, reserved = source.numbers("6BH")
    if reserved:
        raise Nonsense("a share whose reserved bytes are not zero")
    on_device, writable = _flag(place, "place"), _flag(access, "access")
    element = BY_CODE_AND_BITS.get((code, bits))
    if element is None:
        raise Nonsense(f"elements of the unknown type {code}, of {bits} bits")
    if rank > MOST_DIMENSIONS:
        raise Nonsense(f"a shape of {rank} dimensions, over the limit of {MOST_DIMENSIONS}")
    layout, identity = Layout(element, source.numbers(f"{rank}Q")), source.text(identity_bytes)

    if on_device != bool(identity):
        raise Nonsense("device memory with no identity, or host memory with one")
    if not layout.fits() or layout.nbytes != nbytes:
        raise Nonsense(f"{nbytes} bytes as {element.name} of the shape {layout.shape}")
    if offset + nbytes > memory_bytes:
        raise Nonsense(f"{nbytes} bytes at {offset}, in memory of {memory_bytes} bytes")
    if offset % element.size:
        raise Nonsense(f"{element.name} at the unaligned offset {offset}")
    if (memory == 0) != (nbytes == 0):
        raise Nonsense("bytes with no memory, or memory with no bytes")
    return Offer(
        share, memory, memory_bytes, offset, generation, writable, layout, identity or None
    )


def _flag(value: int, name: str) -> bool:
    if value > 1:
        raise Nonsense(f"the unknown {name} {value}")
    return value == 1


@dataclass(slots=True)
class _Source:
    rest: bytes

    def take(self, count: int) -> bytes:
        if len(self.rest) < count:
            raise Nonsense("a message that is cut short")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def numbers(self, form: str) -> tuple[int, ...]:
        return struct.unpack(f"<{form}", self.take(struct.calcsize(f"<{form}")))

    def text(self, count: int) -> str:
        try:
            return self.take(count).decode()
        except UnicodeDecodeError:
            raise Nonsense("text that is not UTF-8") from None
