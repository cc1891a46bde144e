"""Tests of what the example pages draw, judged from screenshots."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from chromium import PATIENCE, Chromium, Failure

# Tests of a pixel: the viewer's first three colours, and a particle in its part of the page.
BLUE = "r == 0x00 && g == 0x72 && b == 0xb2"
ORANGE = "r == 0xe6 && g == 0x9f && b == 0x00"
GREEN = "r == 0x00 && g == 0x9e && b == 0x73"
PARTICLE = "r == 255 && b > 20 && b < 30 && x < 0.39 * width"
# Only the chart has bars this tall, in pixels.
TALL = 40

RUNS = """(async (png, colours) => {
    const bytes = Uint8Array.from(atob(png), (character) => character.charCodeAt());
    const image = await createImageBitmap(new Blob([bytes]));
    const { width, height } = image;
    const canvas = new OffscreenCanvas(width, height).getContext("2d", {willReadFrequently: true});
    canvas.drawImage(image, 0, 0);
    const pixels = canvas.getImageData(0, 0, width, height).data;
    return colours.map((matches) => Array.from({ length: width }, (_, x) => {
        let [run, longest] = [0, 0];
        for (let at = 4 * x; at < pixels.length; at += 4 * width) {
            run = matches(pixels[at], pixels[at + 1], pixels[at + 2], x, width) ? run + 1 : 0;
            longest = Math.max(longest, run);
        }
        return longest;
    }));
})"""


def bars(browser: Chromium, *colours: str, least: int = 1) -> list[dict[int, int]]:
    """For each colour, its longest run in each column of the page that has one of `least`."""
    png = browser.call("Page.captureScreenshot")["data"]
    tests = ", ".join(f"(r, g, b, x, width) => {colour}" for colour in colours)
    runs = browser.run(f"{RUNS}('{png}', [{tests}])")
    return [{x: run for x, run in enumerate(each) if run >= least} for each in runs]


def until(browser: Chromium, what: str, holds: Callable[[], bool]) -> None:
    """Waits for something that comes in its own time."""
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if browser.console or time.monotonic() > deadline:
            raise Failure(f"the page never showed {what}")
        time.sleep(0.2)


def press(browser: Chromium, key: str) -> None:
    """Presses a key, and lets the page draw. A click would be lost if a frame took too long."""
    browser.run("document.querySelector('canvas').focus()")
    for step in ("keyDown", "keyUp"):
        browser.call("Input.dispatchKeyEvent", type=step, key=key, code=key)
    for _ in range(3):
        browser.run("new Promise(requestAnimationFrame)")


def the_viewer_runs_its_demo_and_draws_a_dropped_file(address: str, browser: Chromium) -> None:
    """The chart has the file's shape, and nothing is sent anywhere."""
    browser.open(f"{address}/index.html")
    until(browser, "the demo", lambda: all(bars(browser, BLUE, ORANGE, GREEN, least=3)))
    browser.requests.clear()

    def shows_the_file() -> bool:
        large, small, other = bars(browser, BLUE, ORANGE, GREEN, least=TALL)
        if not large or not small or other:
            return False
        heights = [statistics.mode(each.values()) for each in (large, small)]
        overlap = min(small) < min(large) < max(small) < max(large)
        return overlap and abs(heights[0] - 2 * heights[1]) <= 4

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "overlap.csv")
        rows = ["alloc,1,1048576", "alloc,2,2097152", "free,1,1048576", "free,2,2097152"]
        file.write_text("\n".join(["op,id,bytes", *rows, ""]))
        data = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            browser.call("Input.dispatchDragEvent", type=step, x=100, y=300, data=data)
        until(browser, "1 MiB, and then 2 MiB that outlive it", shows_the_file)
    if browser.requests:
        raise Failure(f"opening a file made requests: {browser.requests}")


def particles_move_beside_the_viewer_and_save_their_trace(address: str, browser: Chromium) -> None:
    """The application draws from Tenure's buffers, frame after frame."""
    browser.open(f"{address}/particles.html")
    until(browser, "particles", lambda: len(bars(browser, PARTICLE)[0]) > 200)
    first = bars(browser, PARTICLE)
    until(browser, "them moving", lambda: bars(browser, PARTICLE) != first)
    until(browser, "their memory", lambda: len(bars(browser, BLUE, least=TALL)[0]) > 100)

    with tempfile.TemporaryDirectory() as folder:
        browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=folder)
        # The first button records, and then saves.
        for key in ("Tab", "Enter", "Enter"):
            press(browser, key)
        file = Path(folder, "particles.trace")
        until(browser, "a download", lambda: file.exists() and file.stat().st_size > 0)
        header, *records = map(json.loads, file.read_text().splitlines())
    if header["format"] != "tenure-trace" or "'lease'" not in str(records):
        raise Failure(f"the trace has no leases: {header} {records[:20]}")
