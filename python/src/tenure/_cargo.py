"""Finding out what an object to be sent is, and where: in shareable memory, or to be copied."""

from collections.abc import Callable
from typing import Any, NamedTuple

from . import _dlpack, _view
from ._buffer import Buffer, Parcel
from ._errors import BadShare
from ._layout import BY_CODE_AND_BITS, BY_TYPESTR, Layout, element_of, unknown_element
from ._memory import Memory, Place, locate


class Cargo(NamedTuple):
    layout: Layout
    place: Place
    is_copy: bool = False
    copy_back: Callable[[], None] | None = None


def pack(source: Any, writable: bool) -> Cargo:
    """Leaves the bytes in shareable memory, with all writes to them done."""
    if isinstance(source, Buffer) and not isinstance(source, Parcel):
        cargo = Cargo(source._layout, source._held().place)
    elif isinstance(source, Parcel) and source._view is None:
        source._held()
        raise BadShare("a received CUDA buffer cannot be sent on: send its to_host()")
    elif interface := getattr(source, "__cuda_array_interface__", None):
        cargo = _from_device(interface, writable)
    else:
        cargo = _from_host(*_view_of(source), writable)
    if cargo.place.memory:
        cargo.place.memory.settle()
    return cargo


def _from_device(interface: dict[str, Any], writable: bool) -> Cargo:
    (start, is_read_only), strides = interface["data"], interface.get("strides")
    if not (element := BY_TYPESTR.get(interface["typestr"].replace("<V", "|V"))):
        raise unknown_element(f"the type {interface['typestr']!r}")
    layout = Layout.checked(element, interface["shape"])
    _check_access(is_read_only, writable)
    place = locate(start, layout.nbytes) if layout.nbytes else Place(None)
    steps = zip(layout.shape, strides or (), layout.strides)
    is_dense = all(length < 2 or step == element.size * dense for length, step, dense in steps)
    if place is None or not is_dense or place.offset % element.size:
        raise BadShare(
            "only a contiguous part of tenure.zeros(..., cuda=...) can be sent from a CUDA device: "
            "copy the array into one, or to the host"
        )
    return Cargo(layout, place)


def _from_host(view: memoryview, layout: Layout, writable: bool) -> Cargo:
    _check_access(view.readonly, writable)
    if not layout.nbytes:
        return Cargo(layout, Place(None))
    place = locate(_view.start_of(view), layout.nbytes) if view.c_contiguous else None
    if place and not place.offset % layout.element.size:
        return Cargo(layout, place)
    mirror = Memory.create(layout.nbytes)
    _view.gather(view, mirror.start())
    copy_back = (lambda: _view.scatter(mirror.start(), view)) if writable else None
    return Cargo(layout, Place(mirror), True, copy_back)


def _view_of(source: Any) -> tuple[memoryview, Layout]:
    if isinstance(source, Buffer):
        return memoryview(source), source._layout
    try:
        view = memoryview(source)
    except (TypeError, ValueError, BufferError) as error:
        if hasattr(source, "__dlpack__"):
            return _view_of_tensor(source)
        raise BadShare(f"cannot send a {type(source).__name__}: {error}") from None
    return view, Layout.checked(element_of(view), view.shape or ())


def _view_of_tensor(source: Any) -> tuple[memoryview, Layout]:
    try:
        borrowed = _dlpack.borrow(source.__dlpack__)
    except BufferError as error:
        raise BadShare(f"cannot send this {type(source).__name__}: {error}") from error
    if not borrowed:
        raise BadShare("the tensor follows a DLPack after version 1: update tenure")
    tensor, flags, capsule = borrowed
    if tensor.device_type not in (_dlpack.CPU, _dlpack.CUDA_HOST):
        raise BadShare(
            f"the tensor is on a device of type {tensor.device_type}: move it to the CPU"
        )
    element = BY_CODE_AND_BITS.get((tensor.code, tensor.bits))
    if not element or tensor.lanes != 1:
        raise unknown_element(f"DLPack's type {tensor.code, tensor.bits, tensor.lanes}")
    layout = Layout.checked(element, tensor.shape[: tensor.ndim])
    strides = tensor.strides[: tensor.ndim] if tensor.strides else layout.strides
    start, writable = tensor.data + tensor.byte_offset, not flags & _dlpack.READ_ONLY
    return _view.view_at(start, layout, strides, writable, capsule), layout


def _check_access(is_read_only: bool, writable: bool) -> None:
    if is_read_only and writable:
        raise BadShare("the array is read-only: send it for reading, or send a copy")
