"""Host and CUDA buffers shared between processes, with no copy.

A `Channel` joins two processes of one user. What it receives is a `Parcel`, which NumPy, PyTorch
and CuPy view in place. `zeros` makes a `Buffer` that they fill, and that is sent in place.
"""

from ._buffer import Buffer, Parcel, zeros
from ._channel import Channel, Listener
from ._errors import (
    BadShare,
    DeviceError,
    Disconnected,
    Error,
    ProtocolError,
    SocketError,
    Timeout,
)
from ._share import Share

__all__ = [
    "BadShare",
    "Buffer",
    "Channel",
    "DeviceError",
    "Disconnected",
    "Error",
    "Listener",
    "Parcel",
    "ProtocolError",
    "Share",
    "SocketError",
    "Timeout",
    "zeros",
]
