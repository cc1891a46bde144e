"""An X display of the test's own, whose pixels it can read and whose windows it can close."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

Colour = tuple[int, int, int]

WIDTH, HEIGHT = 1960, 840
CLIENT_MESSAGE = 33


class ClientMessage(ctypes.Structure):
    """Xlib's `XClientMessageEvent`, padded to at least the size of an `XEvent`."""

    _fields_ = (
        ("type", ctypes.c_int),
        ("serial", ctypes.c_ulong),
        ("send_event", ctypes.c_int),
        ("display", ctypes.c_void_p),
        ("window", ctypes.c_ulong),
        ("message_type", ctypes.c_ulong),
        ("format", ctypes.c_int),
        ("data", ctypes.c_long * 24),
    )


class Screen:
    def __init__(self, folder: Path) -> None:
        self.file = folder / "Xvfb_screen0"
        options = f"-displayfd 1 -nolisten tcp -noreset -screen 0 {WIDTH}x{HEIGHT}x24 -fbdir"
        self.server = subprocess.Popen(["Xvfb", *options.split(), folder], stdout=subprocess.PIPE)
        assert self.server.stdout
        self.display = f":{int(self.server.stdout.readline())}"

    def __enter__(self) -> "Screen":  # noqa: PYI034 (`Self` is not in Python 3.10)
        return self

    def __exit__(self, *_: object) -> None:
        self.server.terminate()
        self.server.wait()

    def dump(self) -> bytes:
        """The screen as an XWD file."""
        return self.file.read_bytes()

    def pixels_of(self, colour: Colour) -> frozenset[int]:
        pixels = self.dump()[-4 * WIDTH * HEIGHT :]
        places = (match.start() for match in re.finditer(re.escape(bytes(colour[::-1])), pixels))
        return frozenset(place // 4 for place in places if place % 4 == 0)

    def xdotool(self, *arguments: str) -> bytes:
        environment = os.environ | {"DISPLAY": self.display}
        command = ["xdotool", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, check=False).stdout

    def find(self, title: str) -> list[int]:
        found = self.xdotool("search", "--onlyvisible", "--name", title)
        return [int(window) for window in found.split()]

    def move(self, title: str, left: int) -> None:
        for window in self.find(title):
            self.xdotool("windowmove", str(window), str(left), "0")

    def close(self, title: str) -> None:
        """Asks as a window manager does. xdotool's `windowclose` destroys the window instead."""
        xlib = ctypes.CDLL("libX11.so.6")
        xlib.XOpenDisplay.restype = ctypes.c_void_p
        xlib.XInternAtom.restype = ctypes.c_ulong
        display = ctypes.c_void_p(xlib.XOpenDisplay(self.display.encode()))
        for window in self.find(title):
            message = ClientMessage(type=CLIENT_MESSAGE, window=window, format=32)
            message.message_type = xlib.XInternAtom(display, b"WM_PROTOCOLS", 0)
            message.data[0] = xlib.XInternAtom(display, b"WM_DELETE_WINDOW", 0)
            no_mask = ctypes.c_long(0)
            xlib.XSendEvent(display, ctypes.c_ulong(window), 0, no_mask, ctypes.byref(message))
        xlib.XCloseDisplay(display)
