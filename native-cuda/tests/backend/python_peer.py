"""The other process for classic handles, through NVIDIA's cuda-bindings.

Given a handle in hexadecimal, it doubles the first three words there. Given nothing, it prints a
handle to 0, 1, ... 15 and, once its input ends, what they have become.
"""

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

from cuda.bindings import driver as cu  # type: ignore[import-not-found]


def ok(result: Sequence[Any]) -> Any:
    status, *values = result
    assert status == cu.CUresult.CUDA_SUCCESS, status
    return values[0] if len(values) == 1 else values


def read(address: Any, count: int) -> list[int]:
    words = (ctypes.c_uint * count)()
    ok(cu.cuMemcpyDtoH(ctypes.addressof(words), address, 4 * count))
    return list(words)


def write(address: Any, values: Sequence[int]) -> None:
    words = (ctypes.c_uint * len(values))(*values)
    ok(cu.cuMemcpyHtoD(address, ctypes.addressof(words), 4 * len(values)))
    ok(cu.cuCtxSynchronize())


def double(text: str) -> None:
    handle = cu.CUipcMemHandle()
    ctypes.memmove(handle.getPtr(), bytes.fromhex(text), 64)
    lazy = cu.CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
    address = ok(cu.cuIpcOpenMemHandle(handle, lazy))
    _, size = ok(cu.cuMemGetAddressRange(address))
    words = read(address, size // 4)
    print(size, any(words[3:]))
    write(address, [2 * word for word in words[:3]])
    ok(cu.cuIpcCloseMemHandle(address))


def lend() -> None:
    address = ok(cu.cuMemAlloc(64))
    write(address, range(16))
    handle = ok(cu.cuIpcGetMemHandle(address))
    print(*ctypes.string_at(handle.getPtr(), 64), flush=True)
    sys.stdin.read()
    print(*read(address, 16))
    ok(cu.cuMemFree(address))


ok(cu.cuInit(0))
context = ok(cu.cuCtxCreate(None, 0, ok(cu.cuDeviceGet(0))))
if sys.argv[1:]:
    double(sys.argv[1])
else:
    lend()
ok(cu.cuCtxDestroy(context))
