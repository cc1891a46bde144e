"""Python and a Rust process, on each backend. The stand-in driver objects to races and leaks."""

import ctypes
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest

import tenure
from rig import PATIENCE, Rig, mappings, take

each_backend = pytest.mark.parametrize("backend", ["host", "wgpu", "cuda"])


def cuda(name: str, *arguments: int) -> int:
    """Calls the driver as another library would. -1 stands for the place of the result."""
    result = ctypes.c_uint64()
    passed = [ctypes.byref(result) if each < 0 else ctypes.c_uint64(each) for each in arguments]
    assert ctypes.CDLL("libcuda.so.1")[name](*passed) == 0, name
    return result.value


def fill(buffer: tenure.Buffer, value: int) -> None:
    """On CUDA, on a stream of its own that nobody is told of, and without waiting."""
    if not buffer.device_identity:
        np.from_dlpack(buffer)[...] = value
        return
    start, is_read_only = buffer.__cuda_array_interface__["data"]
    assert not is_read_only
    with ExitStack() as undoing:
        cuda("cuCtxPushCurrent_v2", cuda("cuDevicePrimaryCtxRetain", -1, 0))
        undoing.callback(cuda, "cuDevicePrimaryCtxRelease_v2", 0)
        undoing.callback(cuda, "cuCtxPopCurrent_v2", -1)
        undoing.callback(cuda, "cuStreamDestroy_v2", stream := cuda("cuStreamCreate", -1, 1))
        cuda("cuMemsetD32Async", start, value, buffer.nbytes // 4, stream)


def read(buffer: tenure.Buffer) -> Any:
    return np.from_dlpack(buffer, device="cpu").tolist()


def test_numpy_reads_a_rust_buffer_with_no_copy(rig: Rig) -> None:
    channel, rust = rig.rust()
    rust.do("count 4", "send read 0 4")
    with take(channel) as parcel:
        start = np.asarray(parcel).ctypes.data
        assert np.from_dlpack(parcel).ctypes.data == start
    rust.do("released 30000", "fill 9")
    assert rust.ask("read") == "[9, 9, 9, 9]"
    # No message has passed since, and Rust's write is at the address that NumPy had.
    assert any(start in each for each in mappings())
    assert list((ctypes.c_uint32 * 4).from_address(start)) == [9, 9, 9, 9]


@each_backend
def test_python_reads_and_writes_a_view_from_rust(rig: Rig, backend: str) -> None:
    channel, rust = rig.rust(backend)
    rust.do("count 7", "send read 1 2 3")
    with take(channel) as parcel:
        assert (parcel.dtype, parcel.writable) == ("uint32", False)
        assert parcel.__dlpack_device__() == ((2, 0) if backend == "cuda" else (1, 0))
        assert read(parcel) == [[1, 2, 3], [4, 5, 6]]
        assert "held by a share" in rust.ask("fill 0")
    rust.do("released 30000", "send write 5 2")
    fill(take(channel), 9)
    rust.do("released 30000", "send read 7 0 3")
    assert rust.ask("read") == "[0, 1, 2, 3, 4, 9, 9]"
    assert read(take(channel)) == []
    rust.do("released 30000")
    assert rust.finish() == 0 and channel.receive(PATIENCE) is None


@pytest.mark.parametrize(
    ("backend", "device"), [("host", None), ("wgpu", None), ("cuda", None), ("cuda", 0)]
)
def test_rust_reads_and_writes_a_python_buffer(rig: Rig, backend: str, device: int | None) -> None:
    (channel, rust), buffer = rig.rust(backend), tenure.zeros((2, 2), np.uint32, cuda=device)
    assert read(buffer) == [[0, 0], [0, 0]]
    for writable in (False, True):
        fill(buffer, 3)
        share = channel.send(buffer, writable=writable)
        assert rust.ask("receive") == f"u32 [2, 2] {'Write' if writable else 'Read'}"
        assert rust.ask("read") == "[3, 3, 3, 3]"
        assert (rust.ask("fill 8") == "ok") == writable
        rust.do("drop")
        share.wait(PATIENCE)
    assert read(buffer) == [[8, 8], [8, 8]] and not share.is_copy
    channel.close()
    assert rust.ask("receive") == "closed" and rust.finish() == 0


@each_backend
def test_a_buffer_outlives_its_killed_sender(rig: Rig, backend: str) -> None:
    channel, rust = rig.rust(backend)
    rust.do("count 3", "send read 0 3")
    parcel = take(channel)
    rust.kill()
    with pytest.raises(tenure.Disconnected, match="its process has ended"):
        channel.receive(PATIENCE)
    channel.close()
    assert read(parcel) == [0, 1, 2]


def test_a_killed_receiver_spoils_only_what_it_could_write(rig: Rig) -> None:
    (channel, rust), kept, spoiled = rig.rust(), tenure.zeros(1), tenure.zeros(1)
    shares = [channel.send(spoiled, writable=True), channel.send(kept)]
    assert rust.ask("receive") == "f32 [1] Write"
    rust.kill()
    for share in shares:
        with pytest.raises(tenure.Disconnected):
            share.wait(PATIENCE)
    other, _ = rig.pair()
    other.send(kept, writable=True)
    with pytest.raises(tenure.BadShare, match="make a new one"):
        other.send(spoiled)


def test_a_cuda_buffer_is_offered_in_place_and_never_as_host_memory(rig: Rig) -> None:
    channel, rust = rig.rust("cuda")
    rust.do("count 7", "send read 1 2 3")
    parcel = take(channel)
    for refusal in (np.asarray, memoryview):
        with pytest.raises(TypeError):
            refusal(parcel)
    with pytest.raises(BufferError):
        np.from_dlpack(parcel, device="cpu", copy=False)
    with pytest.raises(BufferError):
        parcel.__dlpack__(stream=0)
    with pytest.raises(tenure.BadShare, match="to_host"):
        channel.send(parcel)

    interface = parcel.__cuda_array_interface__
    start = interface["data"][0]
    assert interface["data"][1] and (interface["shape"], interface["typestr"]) == ((2, 3), "<u4")
    pointer_in = ctypes.pythonapi["PyCapsule_GetPointer"]
    pointer_in.restype = ctypes.POINTER(ctypes.c_uint64)
    for copy in (True, False):
        capsule = parcel.__dlpack__(stream=2, max_version=(1, 0), copy=copy)
        flags, data, device = pointer_in(ctypes.py_object(capsule), b"dltensor_versioned")[3:6]
        assert (flags, data == start, device) == (2 if copy else 1, not copy, 2)
    del capsule

    # Whoever has read the interface keeps only the object.
    assert not parcel.release() and rust.ask("released 100") == "held"
    del parcel
    rust.do("released 30000")


def test_only_shareable_cuda_memory_is_sent(rig: Rig) -> None:
    (channel, rust), buffer = rig.rust("cuda"), tenure.zeros(8, "uint32", cuda=0)
    fill(buffer, 6)
    whole = buffer.__cuda_array_interface__

    def part(**changes: object) -> object:
        return SimpleNamespace(__cuda_array_interface__=whole | changes)

    for bad in (part(data=(256, False)), part(shape=(2**30,)), part(shape=(2,), strides=(8,))):
        with pytest.raises(tenure.BadShare, match="contiguous part"):
            channel.send(bad)
    channel.send(part(data=(whole["data"][0] + 28, False), shape=(1,)))
    assert (rust.ask("receive"), rust.ask("read")) == ("u32 [1] Read", "[6]")
    channel.send(tenure.zeros(1, cuda=1))
    assert "belongs to the CUDA device" in rust.ask("receive")
