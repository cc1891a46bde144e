"""One thread that does what a finalizer cannot.

A finalizer runs between any two steps of any thread, so it may neither take a lock nor wait for a
device. It leaves a chore here.
"""

import os
import queue
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import ParamSpec

from . import _dlpack

_P = ParamSpec("_P")

# How soon after any chore, and how seldom, DLPack's tensors are looked at while some are out.
_SOONEST, _SELDOMEST = 0.001, 0.032

_chores: queue.SimpleQueue[Callable[[], object]]
_unstarted: list[threading.Thread]


def start() -> None:
    try:
        _unstarted.pop().start()
    except IndexError:
        pass


def when_gone(
    watched: object, chore: Callable[_P, object], *arguments: _P.args, **named: _P.kwargs
) -> None:
    """Has `chore` done once `watched` is, though not in a forked child or at exit."""
    start()
    weakref.finalize(watched, _chores.put, lambda: chore(*arguments, **named)).atexit = False


def wake() -> None:
    start()
    _chores.put(lambda: None)


def catch_up(timeout: float) -> None:
    """Waits for the chores of all that is gone by now."""
    start()
    _dlpack.sweep()
    done = threading.Event()
    _chores.put(done.set)
    done.wait(timeout)


def _work() -> None:
    pause, swept_at = _SOONEST, 0.0
    while True:
        if time.monotonic() >= swept_at + pause:
            _dlpack.sweep()
            pause, swept_at = min(2 * pause, _SELDOMEST), time.monotonic()
        try:
            _chores.get(timeout=pause if _dlpack.any_out() else None)()
            pause = _SOONEST
        except queue.Empty:
            pass
        except Exception:  # noqa: BLE001 - other channels' chores must still be done
            sys.excepthook(*sys.exc_info())


def _reset() -> None:
    global _chores, _unstarted
    _chores = queue.SimpleQueue()
    _unstarted = [threading.Thread(target=_work, name="tenure-janitor", daemon=True)]


_reset()
os.register_at_fork(after_in_child=_reset)
