"""Everything that can go wrong. Each message gives the cause and the remedy."""


class Error(Exception):
    """The base of this package's exceptions."""

    __module__ = "tenure"


class SocketError(Error, OSError):
    """A socket cannot be made or reached."""

    __module__ = "tenure"


class Disconnected(Error, ConnectionError):
    """Nothing more passes to or from the other process. Other channels work on."""

    __module__ = "tenure"


class ProtocolError(Disconnected):
    """The other process broke the protocol, and has been told how."""

    __module__ = "tenure"


class BadShare(Error, ValueError):
    """A buffer cannot be made, sent or used in this way."""

    __module__ = "tenure"


class DeviceError(Error, RuntimeError):
    """CUDA's driver or the buffer's device is missing, or has refused a call."""

    __module__ = "tenure"


class Timeout(Error, TimeoutError):
    """It did not happen in time, and can be waited for again."""

    __module__ = "tenure"


class Nonsense(Exception):
    """Never reaches the user. Its text completes "it sent ..."."""
