"""Memory that two processes map. It is unmapped when the last reference to it goes."""

import fcntl
import itertools
import mmap
import os
import threading
import weakref
from contextlib import ExitStack, suppress
from typing import NamedTuple

from . import _cuda, _janitor, _native
from ._errors import BadShare, Nonsense

_numbers = itertools.count(1)
_own: dict[int, "weakref.ref[Memory]"] = {}
_unmappings: dict[int, ExitStack] = {}


class Descriptor:
    """Closes itself."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.close = weakref.finalize(self, os.close, number)
        self.close.atexit = False


class Memory:
    def __init__(self, size: int, identity: str | None, descriptor: Descriptor | None) -> None:
        self.number, self.size, self.identity = next(_numbers), size, identity
        self.descriptor = descriptor
        """Kept if the memory is ours, or is yet to be mapped."""
        self.lent_to_read: dict[object, range] = {}
        self.lent_to_write: dict[object, range] = {}
        self.is_revoked = False
        self.lock = threading.Lock()
        self._start = 0

    @classmethod
    def create(cls, size: int, gpu: _cuda.Gpu | None = None) -> "Memory":
        """At least `size` bytes of zeros, which can be sent."""
        if gpu:
            number, size, start, unmapping = gpu.create(size)
            memory = cls(size, gpu.identity, Descriptor(number))
            memory._keep_on_device(start, unmapping)
        else:
            try:
                file = _sealed_file(size)
                memory = cls(size, None, file)
                memory._map_on_host(file)
            except OSError as error:
                raise BadShare(
                    f"there is no shared memory of {size} bytes: {error.strerror}; ask for less, "
                    "or check `ulimit -n`"
                ) from None
        key = memory.number
        _own[key] = weakref.ref(memory, lambda _: _own.pop(key))
        return memory

    @classmethod
    def open(cls, file: Descriptor, size: int, identity: str | None) -> "Memory":
        """A peer's memory. A device's is mapped at its first use."""
        if identity:
            return cls(size, identity, file)
        seals = 0
        with suppress(OSError):
            seals = fcntl.fcntl(file.number, _native.GET_SEALS)
        # Touching a page past a file's end is fatal.
        if not seals & _native.SEAL_SHRINK:
            raise Nonsense("a descriptor that is not a memory file sealed against shrinking")
        if (found := os.fstat(file.number).st_size) < size:
            raise Nonsense(f"a descriptor of {found} bytes, where it claims {size}")
        memory = cls(size, None, None)
        try:
            memory._map_on_host(file)
        except OSError as error:
            raise Nonsense(f"memory that cannot be mapped: {error.strerror}") from None
        file.close()
        return memory

    def start(self) -> int:
        if not self._start:
            with self.lock:
                if not self._start and self.identity and self.descriptor:
                    gpu = _cuda.find(self.identity)
                    self._keep_on_device(*gpu.open(self.descriptor.number, self.size))
                    self.descriptor = None
        return self._start

    def settle(self) -> None:
        """Waits until no work of this process's can be using it."""
        if self.identity and self._start:
            _cuda.find(self.identity).synchronize()

    def _map_on_host(self, file: Descriptor) -> None:
        self._start = _native.map_shared(file.number, self.size)
        weakref.finalize(self, _native.unmap, self._start, self.size).atexit = False

    def _keep_on_device(self, start: int, unmapping: ExitStack) -> None:
        self._start, _unmappings[self.number] = start, unmapping
        _janitor.when_gone(self, _unmap_from_device, self.number)


class Place(NamedTuple):
    """Where an array starts. One of no bytes has no memory."""

    memory: Memory | None
    offset: int = 0

    def start(self) -> int:
        return self.memory.start() + self.offset if self.memory else 0


def locate(start: int, size: int) -> Place | None:
    """Finds bytes in this process's own shareable memory. CUDA's addresses are not the host's."""
    for reference in _own.copy().values():
        if (memory := reference()) and 0 <= start - memory.start() <= memory.size - size:
            return Place(memory, start - memory.start())
    return None


def unmap_all_from_devices() -> None:
    for number in list(_unmappings):
        _unmap_from_device(number)


def _unmap_from_device(number: int) -> None:
    _unmappings.pop(number, ExitStack()).close()


def _sealed_file(size: int) -> Descriptor:
    # The kernel grants a memory file of any size, and kills the process that fills it. It does
    # refuse private memory that could never be had, so ask for that much first.
    mmap.mmap(-1, size, mmap.MAP_PRIVATE).close()
    file = Descriptor(_native.memory_file())
    os.ftruncate(file.number, size)
    seals = _native.SEAL_SHRINK | _native.SEAL_GROW | _native.SEAL_SEAL
    fcntl.fcntl(file.number, _native.ADD_SEALS, seals)
    return file


def _after_fork() -> None:
    for reference in _own.copy().values():
        if memory := reference():
            memory.lock = threading.Lock()


os.register_at_fork(after_in_child=_after_fork)
