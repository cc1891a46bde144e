"""Types of number, and arrays of them that lie in row-major order with no gaps."""

import math
from collections.abc import Iterable
from operator import index
from typing import NamedTuple

from ._errors import BadShare

MOST_DIMENSIONS = 8


class Element(NamedTuple):
    name: str
    code: int
    """DLPack's."""
    size: int
    format: bytes
    """The buffer protocol's."""
    typestr: str
    """The array interfaces'."""


ELEMENTS = [
    Element("int8", 0, 1, b"b", "|i1"),
    Element("int16", 0, 2, b"h", "<i2"),
    Element("int32", 0, 4, b"i", "<i4"),
    Element("int64", 0, 8, b"l", "<i8"),
    Element("uint8", 1, 1, b"B", "|u1"),
    Element("uint16", 1, 2, b"H", "<u2"),
    Element("uint32", 1, 4, b"I", "<u4"),
    Element("uint64", 1, 8, b"L", "<u8"),
    Element("float16", 2, 2, b"e", "<f2"),
    Element("float32", 2, 4, b"f", "<f4"),
    Element("float64", 2, 8, b"d", "<f8"),
    # Only DLPack has a name for it. As opaque bytes, nothing mistakes it for an integer.
    Element("bfloat16", 4, 2, b"2x", "|V2"),
]
BY_NAME = {each.name: each for each in ELEMENTS}
BY_CODE_AND_BITS = {(each.code, 8 * each.size): each for each in ELEMENTS}
BY_TYPESTR = {each.typestr: each for each in ELEMENTS}


def unknown_element(what: object) -> BadShare:
    return BadShare(f"cannot share elements of {what}: convert them to one of {', '.join(BY_NAME)}")


def element_named(dtype: object) -> Element:
    """Takes a name, or NumPy's or PyTorch's type."""
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    if name not in BY_NAME:
        raise unknown_element(f"the type {name!r}")
    return BY_NAME[name]


def element_of(view: memoryview) -> Element:
    letter = view.format.lstrip("@=<")
    for code, letters in enumerate(["bhilqn", "BHILQNc", "efd"]):
        if len(letter) == 1 and letter in letters:
            return BY_CODE_AND_BITS[code, 8 * view.itemsize]
    raise unknown_element(f"the format {view.format!r}")


class Layout(NamedTuple):
    element: Element
    shape: tuple[int, ...]

    @classmethod
    def checked(cls, element: Element, lengths: Iterable[int]) -> "Layout":
        layout = cls(element, tuple(map(index, lengths)))
        if len(layout.shape) > MOST_DIMENSIONS:
            raise BadShare(
                f"{len(layout.shape)} dimensions are over the limit of {MOST_DIMENSIONS}: merge some"
            )
        if not layout.fits():
            raise BadShare(f"the shape {layout.shape} has no size: check how it was computed")
        return layout

    def fits(self) -> bool:
        """As in NumPy, the size must not overflow even with the lengths of 0 left out."""
        size = self.element.size * math.prod(filter(None, self.shape))
        return size < 2**63 and all(length >= 0 for length in self.shape)

    @property
    def nbytes(self) -> int:
        return self.element.size * math.prod(self.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        axes = range(len(self.shape))
        return tuple(math.prod(filter(None, self.shape[axis + 1 :])) for axis in axes)
