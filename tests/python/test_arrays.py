"""What arrays see of a buffer, and how long they keep its share."""

import ctypes
import gc
import io
import pickle
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest

import tenure
from rig import MOMENT, PATIENCE, Rig, mappings, take

NAMES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NAMES += ["float16", "float32", "float64"]

VIEWS: dict[str, Callable[[Any], Any]] = {
    "dlpack": np.from_dlpack,
    "asarray": np.asarray,
    "memoryview": lambda it: np.asarray(memoryview(memoryview(it))),
    "frombuffer": lambda it: np.frombuffer(it, it.dtype).reshape(it.shape),
    "interface": lambda it: np.asarray(SimpleNamespace(__array_interface__=it.__array_interface__)),
    "__array__": lambda it: it.__array__(),
}


def only_dlpack(array: Any, **fixed: object) -> Any:
    """With no arguments to `__dlpack__`, as before version 1."""
    dlpack = lambda stream=None: array.__dlpack__(**fixed)
    return SimpleNamespace(__dlpack__=dlpack, __dlpack_device__=array.__dlpack_device__)


@pytest.mark.parametrize("way", VIEWS)
def test_an_array_views_the_senders_memory_and_keeps_the_share(rig: Rig, way: str) -> None:
    sender, receiver = rig.pair()
    source = np.asarray(tenure.zeros((2, 3), "int32"))
    share, parcel = sender.send(source), take(receiver)
    array = VIEWS[way](parcel)[1:]
    assert not (share.is_copy or array.flags.writeable)
    assert any(array.ctypes.data in each for each in mappings())
    source[1, 2] = 7
    assert array.tolist() == [[0, 0, 7]]

    assert not parcel.release()
    with pytest.raises((tenure.BadShare, TypeError)):
        VIEWS[way](parcel)
    del parcel
    gc.collect()
    with pytest.raises(tenure.Timeout):
        share.wait(MOMENT)
    del array
    share.wait(PATIENCE)


@pytest.mark.parametrize("way", VIEWS)
def test_every_type_and_shape_arrives_as_it_was(rig: Rig, way: str) -> None:
    sender, receiver = rig.pair()
    for name in NAMES:
        for shape in [(), (5,), (0,), (2, 0, 3), (1, 2, 1, 2, 1, 2, 1, 2)]:
            sent = np.arange(1, 1 + np.prod(shape)).astype(name).reshape(shape)
            sender.send(sent)
            with take(receiver) as parcel:
                assert (parcel.dtype, parcel.shape, parcel.nbytes) == (name, shape, sent.nbytes)
                np.testing.assert_array_equal(VIEWS[way](parcel), sent, strict=True)


def test_bfloat16_is_not_mistaken_for_another_number(rig: Rig) -> None:
    sender, receiver = rig.pair()
    sent = tenure.zeros(2, "bfloat16")
    memoryview(sent).cast("B")[:] = b"abcd"
    share, parcel = sender.send(sent), take(receiver)
    assert (parcel.dtype, bytes(parcel), np.asarray(parcel).dtype.kind) == (
        "bfloat16",
        b"abcd",
        "V",
    )
    # NumPy drops the capsule unused, with its exception already raised.
    with pytest.raises((RuntimeError, BufferError), match="dtype"):
        np.from_dlpack(parcel)
    assert parcel.release()
    share.wait(PATIENCE)


def test_an_exception_survives_the_deletion_of_a_tensor(rig: Rig) -> None:
    sender, receiver = rig.pair()
    share = sender.send(b"abc")
    with pytest.raises(IndexError):
        np.from_dlpack(take(receiver))[3]
    share.wait(PATIENCE)


def test_an_unused_capsule_keeps_the_share_while_it_lives(rig: Rig) -> None:
    sender, receiver = rig.pair()
    share, capsule = sender.send(b"abc"), take(receiver).__dlpack__(max_version=(1, 3))
    assert "dltensor_versioned" in repr(capsule)
    with pytest.raises(tenure.Timeout):
        share.wait(MOMENT)
    del capsule
    share.wait(PATIENCE)


def test_dlpack_copies_only_when_asked_or_unable_to_say_read_only(rig: Rig) -> None:
    sender, receiver = rig.pair()
    for writable in (False, True):
        sender.send(np.arange(4), writable=writable)
        parcel = take(receiver)
        own, old = np.from_dlpack(parcel, copy=False), np.from_dlpack(only_dlpack(parcel))
        copy = np.from_dlpack(parcel, copy=True)
        assert own.tolist() == old.tolist() == copy.tolist() == [0, 1, 2, 3]
        assert (own.flags.writeable, np.shares_memory(own, old)) == (writable, writable)
        assert copy.flags.writeable and not np.shares_memory(own, copy)
        del own, old
        assert parcel.release()

    sender.send(b"abc")
    parcel = take(receiver)
    refused: list[dict[str, Any]] = [{"copy": False}, {"stream": 1}, {"dl_device": (2, 0)}]
    for arguments in refused:
        with pytest.raises(BufferError):
            parcel.__dlpack__(**arguments)
    with pytest.raises(TypeError):
        io.BytesIO(b"xyz").readinto(parcel)
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(parcel)
    assert not hasattr(parcel, "__cuda_array_interface__")


def test_other_arrays_go_by_one_copy_and_their_changes_come_back(rig: Rig) -> None:
    sender, receiver = rig.pair()
    ways: list[Callable[[Any], Any]] = [
        lambda it: it,
        only_dlpack,
        lambda it: only_dlpack(it, max_version=(1, 0)),
    ]
    for way in ways:
        for whole in (np.zeros((3, 4)), np.asarray(tenure.zeros((3, 4), np.float64))):
            whole[:] = np.arange(12).reshape(3, 4)
            share = sender.send(way(whole.T[::-2]), writable=True)
            array = np.asarray(take(receiver))
            assert share.is_copy and array.tolist() == [[3, 7, 11], [1, 5, 9]]
            array *= -1
            del array
            share.wait(PATIENCE)
            assert whole[1].tolist() == [4, -5, 6, -7]
    sender.send((ctypes.c_int16 * 2)(1, 2))
    assert memoryview(take(receiver)).tolist() == [1, 2]


def test_a_parcel_is_sent_on_as_a_copy(rig: Rig) -> None:
    sender, receiver = rig.pair()
    first, parcel = sender.send(tenure.zeros(3, "uint8")), take(receiver)
    assert receiver.send(parcel).is_copy and parcel.release()
    first.wait(PATIENCE)
    assert bytes(take(sender)) == bytes(3)


def test_what_cannot_be_sent_is_refused_and_the_channel_works_on(rig: Rig) -> None:
    sender, receiver = rig.pair()
    odd = [np.zeros(2, each) for each in (bool, complex, ">i4", "M8[s]", object, "i4,i4")]
    for source in [*odd, only_dlpack(odd[1]), np.zeros((1,) * 9), [1, 2], None]:
        with pytest.raises(tenure.BadShare):
            sender.send(source)
    with pytest.raises(tenure.BadShare, match="read-only"):
        sender.send(b"abc", writable=True)
    for shape, dtype in [([-1], "int8"), ([2**62, 4], "int8"), ([2**60], "int8"), ([1], "bool")]:
        with pytest.raises(tenure.BadShare):
            tenure.zeros(shape, dtype)
    sender.send(b"abc")
    assert bytes(take(receiver)) == b"abc"


def test_shares_of_one_buffer_may_not_conflict(rig: Rig) -> None:
    sender, receiver = rig.pair()
    array = np.asarray(tenure.zeros(8))
    written = sender.send(array[:4], writable=True)
    sender.send(array[4:])
    sender.send(array[5:])
    for part, writable in [(array[3:], False), (array[7:], True)]:
        with pytest.raises(tenure.BadShare, match="held"):
            sender.send(part, writable=writable)
    take(receiver).release()
    written.wait(PATIENCE)
    sender.send(array).revoke()
    with pytest.raises(tenure.BadShare, match="make a new one"):
        sender.send(array)
