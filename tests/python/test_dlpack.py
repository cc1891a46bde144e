"""NumPy and `tenure::dlpack`, in one process."""

import ctypes
import weakref
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest

from rig import EXAMPLES, eventually

NAMES = {False: b"dltensor_versioned", True: b"dltensor"}
USED = {False: b"used_dltensor_versioned", True: b"used_dltensor"}
each_form = pytest.mark.parametrize("legacy", [False, True])
each_backend = pytest.mark.parametrize("backend", [b"host", b"wgpu"])

bridge = ctypes.CDLL(str(EXAMPLES / "libpython_bridge.so"))
bridge.export_rows.restype = bridge.fill_with_sum.restype = ctypes.c_char_p


def python(name: str, result: Any, *arguments: object) -> Any:
    function = ctypes.pythonapi[name]
    function.restype = result
    return function(*arguments)


def fill_with_sum(backend: bytes, array: Any, legacy: bool = False) -> tuple[float, bytes | None]:
    capsule = ctypes.py_object(array.__dlpack__(max_version=None if legacy else (1, 0)))
    raw = ctypes.c_void_p(python("PyCapsule_GetPointer", ctypes.c_void_p, capsule, NAMES[legacy]))
    python("PyCapsule_SetName", ctypes.c_int, capsule, USED[legacy])
    total = ctypes.c_float()
    error = bridge.fill_with_sum(backend, raw, legacy, ctypes.byref(total))
    return total.value, error


@each_backend
@pytest.mark.parametrize(("writable", "legacy"), [(False, False), (True, False), (True, True)])
def test_a_rust_buffer_outlives_its_handles(backend: bytes, writable: bool, legacy: bool) -> None:
    releases, raw = ctypes.c_uint32(), ctypes.c_void_p()
    assert not bridge.export_rows(backend, writable, legacy, *map(ctypes.byref, (releases, raw)))
    capsule = python("PyCapsule_New", ctypes.py_object, raw, NAMES[legacy], None)
    producer: Any = SimpleNamespace(__dlpack__=lambda **_: capsule)
    array = np.from_dlpack(producer)
    assert (array.dtype.name, array.tolist()) == ("float32", [[1, 2, 3], [4, 5, 6]])
    assert legacy or array.flags.writeable == writable
    row = array[1]
    del array
    assert row.sum() == 15 and releases.value == 0
    del row
    assert eventually(lambda: releases.value == 1)


@each_backend
@each_form
def test_rust_takes_a_numpy_array(backend: bytes, legacy: bool) -> None:
    whole = np.arange(8, dtype=np.float32).reshape(4, 2)
    part = whole[1:3]
    assert fill_with_sum(backend, part, legacy) == (14, None)
    # Only the host works in NumPy's own memory.
    assert whole[:, 0].tolist() == ([0, 14, 14, 6] if backend == b"host" else [0, 2, 4, 6])
    watched = weakref.ref(part)
    del part
    assert eventually(lambda: watched() is None)


@pytest.mark.parametrize(
    ("problem", "change"),
    [
        (b"make it contiguous", lambda it: it.T),
        (b"holds f64, not f32", lambda it: it.astype(float)),
        (b"type 5", lambda it: it.astype(complex)),
        (b"read-only", lambda it: np.broadcast_to(it, it.shape)),
    ],
)
def test_rust_refuses_an_array_and_lets_go_of_it(
    problem: bytes, change: Callable[[Any], Any]
) -> None:
    array = change(np.ones((2, 3), np.float32))
    assert problem in (fill_with_sum(b"host", array)[1] or b"")
    assert array.sum() == 6
    watched = weakref.ref(array)
    del array
    assert eventually(lambda: watched() is None)
