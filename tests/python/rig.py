"""The other ends that tests talk to, and ways of seeing what a process holds."""

import gc
import os
import select
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tenure

PATIENCE = 30.0
MOMENT = 0.1
"""Long enough for a release that should not happen to show."""

EXAMPLES = Path(os.environ["TENURE_TEST_EXAMPLES"])


class Child:
    """A process that is talked to in lines."""

    def __init__(self, command: list[str | Path], environment: dict[str, str]) -> None:
        pipe, everything = subprocess.PIPE, os.environ | environment
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0, env=everything)

    def line(self) -> str:
        output = self.process.stdout
        assert output and select.select([output], [], [], PATIENCE)[0], "it says nothing"
        return output.readline().decode().rstrip()

    def tell(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())

    def ask(self, line: str) -> str:
        self.tell(line)
        return self.line()

    def do(self, *lines: str) -> None:
        for line in lines:
            assert self.ask(line) == "ok", line

    def finish(self) -> int:
        assert self.process.stdin
        self.process.stdin.close()
        return self.process.wait(PATIENCE)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Rig:
    def __init__(self, ending: ExitStack) -> None:
        self._ending = ending
        # pytest's own folders can be too long for a socket.
        self.folder = Path(ending.enter_context(tempfile.TemporaryDirectory()))
        self.path = self.folder / "socket"
        self.listener = ending.enter_context(tenure.Listener(self.path))

    def start(self, *command: str | Path, **environment: str) -> Child:
        child = Child(list(command), environment)
        self._ending.enter_context(child.process)
        self._ending.callback(child.kill)
        return child

    def accept(self) -> tenure.Channel:
        return self._ending.enter_context(self.listener.accept(PATIENCE))

    def rust(self, backend: str = "host") -> tuple[tenure.Channel, Child]:
        child = self.start(EXAMPLES / "python_peer", self.path, TENURE_BACKEND=backend)
        return self.accept(), child

    def python(self, script: str) -> tuple[tenure.Channel, Child]:
        """The script has `channel`."""
        start = "import os, sys, tenure\nchannel = tenure.Channel.connect(sys.argv[1])\n"
        child = self.start(sys.executable, "-uc", start + textwrap.dedent(script), self.path)
        return self.accept(), child

    def pair(self) -> tuple[tenure.Channel, tenure.Channel]:
        return self._ending.enter_context(tenure.Channel.connect(self.path)), self.accept()

    def bare(self) -> tuple[tenure.Channel, socket.socket]:
        """A channel whose other end is the test's to write."""
        end = self._ending.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        end.settimeout(PATIENCE)
        end.connect(str(self.path))
        channel = self.accept()
        self._ending.callback(end.close)
        return channel, end


def take(channel: tenure.Channel) -> tenure.Parcel:
    parcel = channel.receive(PATIENCE)
    assert parcel
    return parcel


def eventually(is_so: Callable[[], object]) -> bool:
    deadline = time.monotonic() + PATIENCE
    while not is_so() and time.monotonic() < deadline:
        time.sleep(0.005)
    return bool(is_so())


def mappings() -> list[range]:
    lines = [each for each in Path("/proc/self/maps").read_text().splitlines() if "memfd:" in each]
    return [range(*(int(end, 16) for end in each.split()[0].split("-"))) for each in lines]


@contextmanager
def no_leaks() -> Iterator[None]:
    def holdings() -> tuple[int, int]:
        return len(os.listdir("/proc/self/fd")), len(mappings())

    def is_back() -> bool:
        return all(now <= then for now, then in zip(holdings(), before))

    before = holdings()
    yield
    assert is_back() or eventually(lambda: gc.collect() >= 0 and is_back()), (before, holdings())
