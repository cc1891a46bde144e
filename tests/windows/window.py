"""The viewer's real window, attached to another process."""

import contextlib
import os
import struct
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import wine
from screen import HEIGHT, WIDTH, Screen

# In the light theme, which is Wine's.
CHART, FINDING = (0x00, 0x72, 0xB2), (0xB0, 0x45, 0x00)
WINDOW_WIDTH = 1360
PATIENCE_SECONDS = 120


def wait_until(is_true: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_true():
        if time.monotonic() > deadline:
            sys.exit(f"under Wine it never came true that {what}")
        time.sleep(0.5)


def save_png(screen: Screen, file: Path) -> None:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    pixels, rgb = screen.dump()[-4 * WIDTH * HEIGHT :], bytearray(3 * WIDTH * HEIGHT)
    rgb[0::3], rgb[1::3], rgb[2::3] = pixels[2::4], pixels[1::4], pixels[0::4]
    starts = range(0, len(rgb), 3 * WIDTH)
    rows = b"".join(b"\0" + rgb[start : start + 3 * WINDOW_WIDTH] for start in starts)
    header = b"IHDR" + struct.pack(">IIBBBBB", WINDOW_WIDTH, HEIGHT, 8, 2, 0, 0, 0)
    chunks = map(chunk, [header, b"IDAT" + zlib.compress(rows), b"IEND"])
    file.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


@contextlib.contextmanager
def running(*command: str | Path, **variables: str) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen([wine.LOADER, *command], env=os.environ | variables) as process:
        try:
            yield process
        finally:
            process.kill()


def check(screen: Screen, tenure: Path) -> None:
    """Attaches to the demo, closes the viewer, and reads what it has saved."""
    picture, trace = wine.OUT / "viewer.png", wine.OUT / "attached.trace"
    trace.unlink(missing_ok=True)

    def await_finding(title: str) -> None:
        def is_drawn() -> bool:
            screen.move(title, 0)
            has_chart = len(screen.pixels_of(CHART)) > 10_000
            return has_chart and bool(screen.pixels_of(FINDING))

        try:
            wait_until(is_drawn, f"{title!r} shows a chart and a finding: see {picture}")
        finally:
            save_png(screen, picture)

    with running(tenure, "--leak", "--slow-path", TENURE_ATTACH="1", TENURE_BACKEND="host") as demo:
        await_finding("Tenure: demo")
        for window in screen.find("Tenure: demo"):
            screen.xdotool("windowunmap", str(window))
        wait_until(lambda: not screen.pixels_of(CHART), "the demo's window is hidden")
        with running(tenure, "attach", "--save", trace) as viewer:
            await_finding("Tenure: process")
            screen.close("Tenure: process")
            if viewer.wait(PATIENCE_SECONDS) or demo.poll() is not None:
                sys.exit("closing the attached viewer failed, or ended the demo")
    report = wine.output_of(wine.LOADER, tenure, "report", trace)
    if '"weights"' not in report or "Slow path at" not in report:
        sys.exit(f"the saved trace lacks the demo's buffers or its slow path:\n{report}")
    print(f"the viewer follows another process under Wine: {picture}")
