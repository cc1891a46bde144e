"""Drives the stand-in through NVIDIA's cuda-bindings, and prints the device's name.

Given a classic handle in hexadecimal, and an exported descriptor as standard input, it trades one
word between the two memories instead.
"""

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

from cuda.bindings import driver as cu  # type: ignore[import-not-found]

WORDS = 64
BYTES = 4 * WORDS


def ok(result: tuple[Any, ...]) -> Any:
    status, *values = result
    assert status == cu.CUresult.CUDA_SUCCESS, status
    return values[0] if len(values) == 1 else values


def map_memory(device: Any, imported: Any = None) -> tuple[Any, int]:
    properties = cu.CUmemAllocationProp()
    properties.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.location.id = int(device)
    minimum = cu.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
    size = ok(cu.cuMemGetAllocationGranularity(properties, minimum))
    address = ok(cu.cuMemAddressReserve(size, 0, 0, 0))
    handle = imported or ok(cu.cuMemCreate(size, properties, 0))
    ok(cu.cuMemMap(address, size, 0, handle, 0))
    ok(cu.cuMemRelease(handle))
    access = cu.CUmemAccessDesc()
    access.location = properties.location
    access.flags = cu.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    ok(cu.cuMemSetAccess(address, size, [access], 1))
    return address, size


def capture_addition(stream: Any, function: Any, address: Any) -> Any:
    mode = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
    types = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
    parameters = ((int(address), int(address), 1, 100), types)
    ok(cu.cuStreamBeginCapture(stream, mode))
    ok(cu.cuLaunchKernel(function, 2, 1, 1, WORDS // 2, 1, 1, 0, stream, parameters, 0))
    graph = ok(cu.cuStreamEndCapture(stream))
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    ok(cu.cuGraphDestroy(graph))
    return executable


def trade(text: str) -> None:
    ok(cu.cuInit(0))
    device = ok(cu.cuDeviceGet(0))
    context = ok(cu.cuCtxCreate(None, 0, device))
    kind = cu.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
    descriptor = os.dup(sys.stdin.fileno())
    mapped, size = map_memory(device, ok(cu.cuMemImportFromShareableHandle(descriptor, kind)))
    handle = cu.CUipcMemHandle()
    ctypes.memmove(handle.getPtr(), bytes.fromhex(text), 64)
    lazy = cu.CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
    plain = ok(cu.cuIpcOpenMemHandle(handle, lazy))

    ok(cu.cuMemcpyDtoD(mapped, plain, 4))
    ok(cu.cuMemcpyDtoD(int(plain) + 4, int(mapped) + 4, 4))
    ok(cu.cuCtxSynchronize())

    ok(cu.cuIpcCloseMemHandle(plain))
    ok(cu.cuMemUnmap(mapped, size))
    ok(cu.cuMemAddressFree(mapped, size))
    ok(cu.cuCtxDestroy(context))


def main() -> None:
    ok(cu.cuInit(0))
    device = ok(cu.cuDeviceGet(0))
    context = ok(cu.cuCtxCreate(None, 0, device))
    too_much = cu.cuMemAlloc(ok(cu.cuDeviceTotalMem(device)) + 1)[0]
    assert ok(cu.cuGetErrorName(too_much)) == b"CUDA_ERROR_OUT_OF_MEMORY"

    ptx = (Path(__file__).parent.parent / "support" / "kernels.ptx").read_bytes()
    module = ok(cu.cuModuleLoadData(ptx + b"\0"))
    function = ok(cu.cuModuleGetFunction(module, b"add"))
    non_blocking = cu.CUstream_flags.CU_STREAM_NON_BLOCKING
    transfer, compute = (ok(cu.cuStreamCreate(non_blocking)) for _ in range(2))
    uploaded = ok(cu.cuEventCreate(0))
    pinned = ok(cu.cuMemHostAlloc(BYTES, 0))
    address, size = map_memory(device)
    ordinal = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    assert ok(cu.cuPointerGetAttribute(ordinal, address)) == 0
    addition = capture_addition(compute, function, address)

    words = (ctypes.c_uint * WORDS).from_address(pinned)
    words[:] = list(range(WORDS))
    ok(cu.cuMemcpyHtoDAsync(address, pinned, BYTES, transfer))
    ok(cu.cuEventRecord(uploaded, transfer))
    ok(cu.cuStreamWaitEvent(compute, uploaded, 0))
    for _ in range(2):
        ok(cu.cuGraphLaunch(addition, compute))
    ok(cu.cuMemcpyDtoHAsync(pinned, address, BYTES, compute))
    ok(cu.cuCtxSynchronize())
    assert list(words) == list(range(200, 200 + WORDS))

    ok(cu.cuGraphExecDestroy(addition))
    ok(cu.cuMemUnmap(address, size))
    ok(cu.cuMemAddressFree(address, size))
    ok(cu.cuMemFreeHost(pinned))
    ok(cu.cuEventDestroy(uploaded))
    ok(cu.cuStreamDestroy(transfer))
    ok(cu.cuStreamDestroy(compute))
    ok(cu.cuModuleUnload(module))
    ok(cu.cuCtxDestroy(context))
    print(ok(cu.cuDeviceGetName(64, device)).split(b"\0")[0].decode())


if sys.argv[1:]:
    trade(sys.argv[1])
else:
    main()
