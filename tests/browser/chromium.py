"""Headless Chromium with WebGPU on the CPU, driven over its DevTools pipe."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1280,900",
    "--force-device-scale-factor=1",
    "--enable-unsafe-webgpu",
    "--enable-features=Vulkan",
    "--use-vulkan=swiftshader",
    "--use-angle=swiftshader",
    "--use-webgpu-adapter=swiftshader",
    "--disable-gpu-watchdog",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
]
ONLY_LOCALHOST = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
# Far beyond any test's time on a busy machine: only a hang takes this long.
PATIENCE = 180.0


class Failure(Exception):
    """A test has failed."""


def find() -> str:
    """The browser's path. On Debian, a missing one is installed."""
    names = [os.environ["CHROMIUM"]] if "CHROMIUM" in os.environ else ["chromium", "google-chrome"]
    if not any(map(shutil.which, names)):
        subprocess.run([Path(__file__).parents[1] / "install", "chromium"], check=True)
    found = next(filter(None, map(shutil.which, names)), None)
    return found or sys.exit("there is no Chromium: install it, or set CHROMIUM to its path")


class Chromium:
    """A browser with one page."""

    def __init__(self, path: str) -> None:
        self.console: list[str] = []
        self.requests: list[str] = []
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._received = b""
        self._calls = 0
        self._session: str | None = None
        flags = [*FLAGS, ONLY_LOCALHOST, f"--user-data-dir={self._profile.name}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads descriptor 3 and writes 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", path, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        attached = self.call("Target.attachToTarget", targetId=target, flatten=True)
        self._session = attached["sessionId"]
        for domain in ("Runtime", "Log", "Page", "Network", "Inspector"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        """Ends the browser and the processes that it started."""
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._profile.cleanup()

    def call(self, method: str, **parameters: object) -> dict[str, Any]:
        """Calls a method of the DevTools protocol, and waits for its result."""
        assert self._process.stdin
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": parameters}
        request |= {"sessionId": self._session} if self._session else {}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        deadline = time.monotonic() + PATIENCE
        while (message := self._receive(deadline)).get("id") != self._calls:
            self._note(message.get("method"), message.get("params", {}))
        if "error" in message:
            raise Failure(f"{method}: {message['error']}")
        return dict(message["result"])

    def open(self, url: str) -> None:
        """Loads a page."""
        self.call("Page.navigate", url=url)
        deadline = time.monotonic() + PATIENCE
        while not self.run(
            f"location.href == {json.dumps(url)} && document.readyState == 'complete'"
        ):
            if time.monotonic() > deadline:
                raise Failure(f"{url} does not load")
            time.sleep(0.05)

    def run(self, script: str) -> Any:
        """The awaited value of some JavaScript."""
        result = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in result:
            raise Failure(describe(result["exceptionDetails"]))
        return result["result"].get("value")

    def _receive(self, deadline: float) -> dict[str, Any]:
        assert self._process.stdout
        pipe = self._process.stdout.fileno()
        while b"\0" not in self._received:
            if not select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0]:
                raise Failure(f"it hung: no answer in {PATIENCE:.0f} s")
            if not (more := os.read(pipe, 1 << 20)):
                raise Failure("Chromium has ended")
            self._received += more
        message, _, self._received = self._received.partition(b"\0")
        return dict(json.loads(message))

    def _note(self, event: str | None, details: dict[str, Any]) -> None:
        if event == "Log.entryAdded" and details["entry"]["level"] != "verbose":
            self.console.append(details["entry"]["text"])
        elif event == "Runtime.consoleAPICalled":
            self.console.append(" ".join(str(each.get("value", each)) for each in details["args"]))
        elif event == "Runtime.exceptionThrown":
            self.console.append(describe(details["exceptionDetails"]))
        elif event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event == "Inspector.targetCrashed":
            raise Failure("the page crashed")


def describe(exception: dict[str, Any]) -> str:
    """An exception's message, without its stack."""
    text = str(exception.get("exception", {}).get("description", exception["text"]))
    return text.split("\n    at ")[0]
