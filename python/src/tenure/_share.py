"""The sender's handle to a share."""

from ._ledger import Loan
from ._link import Link


class Share:
    """A buffer that another process holds. Dropping this changes nothing."""

    __module__ = "tenure"

    def __init__(self, link: Link, loan: Loan, is_copy: bool) -> None:
        self._link, self._loan, self._is_copy = link, loan, is_copy

    @property
    def is_copy(self) -> bool:
        """Whether the other process got a copy, because the bytes were not in shareable memory."""
        return self._is_copy

    def wait(self, timeout: float | None = None) -> None:
        """Returns once the other process has let go. What it wrote is then here.

        Raises `Timeout`, and `Disconnected` if the channel ends first. If the process died while it
        could write, the buffer's bytes mean nothing, and it cannot be sent again.
        """
        self._link.wait_for(self._loan, timeout)

    def revoke(self) -> None:
        """Stops waiting for a process that does not let go. That may still use the memory, so the
        buffer cannot be sent again. Does nothing if the share has ended."""
        self._link.revoke(self._loan)
