"""Functions of CPython and of the C library."""

import ctypes
import sys
from typing import Any

if sys.platform != "linux" or sys.maxsize < 2**32 or sys.byteorder != "little":
    raise ImportError("tenure needs 64-bit, little-endian Linux")

libc = ctypes.CDLL(None, use_errno=True)


def function(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    # Indexing makes a new object. An attribute's signature would be shared with other packages.
    found = library[name]
    found.restype, found.argtypes = result, parameters
    return found


def python(name: str, result: Any, *parameters: Any) -> Any:
    return function(ctypes.pythonapi, name, result, *parameters)
