"""Forks, exits and kills, and the example."""

import os
import random
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import tenure
from rig import EXAMPLES, MOMENT, PATIENCE, Child, Rig, eventually, take

CONSUMER = Path(__file__).parents[2] / "examples" / "frames.py"


def test_a_forked_child_disturbs_nothing(rig: Rig) -> None:
    channel, child = rig.python("""
        listener, parcel = tenure.Listener(sys.argv[1] + "2"), channel.receive()
        if not os.fork():
            for call in (channel.receive, listener.accept, lambda: channel.send(b"")):
                try:
                    call()
                except tenure.Error as error:
                    print("forked" in str(error))
            parcel.release(), channel.close(), listener.close()
            share = tenure.Channel.connect(sys.argv[1]).send(b"own")
            sys.exit(share.wait())
        print(os.wait()[1], os.path.exists(sys.argv[1] + "2"))
        input()
        del parcel
        input()
    """)
    share = channel.send(b"abc")
    assert bytes(take(rig.accept())) == b"own"
    assert [child.line() for _ in range(4)] == ["True", "True", "True", "0 True"]
    with pytest.raises(tenure.Timeout):
        share.wait(MOMENT)
    child.tell("")
    share.wait(PATIENCE)


def test_a_death_is_noticed_while_another_process_has_the_socket(rig: Rig) -> None:
    channel, child = rig.python("""
        import subprocess
        socket = channel._link.socket._socket.fileno()
        print(subprocess.Popen(["cat"], pass_fds=[socket]).pid)
        input()
    """)
    heir = int(child.line())
    child.kill()
    with pytest.raises(tenure.Disconnected, match="its process has ended"):
        channel.receive(PATIENCE)
    os.kill(heir, signal.SIGKILL)


@pytest.mark.parametrize(
    ("ending", "is_released"),
    [
        ("", True),
        ("sys.excepthook = lambda *_: None; 1 / 0", False),
        (
            "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
            False,
        ),
        ("os._exit(0)", False),
    ],
)
def test_only_an_orderly_exit_vouches_for_its_writes(
    rig: Rig, ending: str, is_released: bool
) -> None:
    channel, child = rig.python(f"""
        import numpy
        array = numpy.from_dlpack(channel.receive())
        array += 4
        {ending}
    """)
    source = np.zeros(2)
    share = channel.send(source, writable=True)
    assert child.finish() in (0, 1)
    if is_released:
        share.wait(PATIENCE)
        assert channel.receive(PATIENCE) is None
    else:
        with pytest.raises(tenure.Disconnected):
            share.wait(PATIENCE)
    assert source.tolist() == ([4, 4] if is_released else [0, 0])


def test_an_exit_with_cuda_memory_in_use_leaves_the_driver_clean(rig: Rig) -> None:
    channel, child = rig.python("""
        parcel = channel.receive()
        capsule = parcel.__dlpack__(max_version=(1, 0))
    """)
    share = channel.send(tenure.zeros(4, cuda=1))
    assert child.finish() == 0
    share.wait(PATIENCE)


def start_producer(rig: Rig, backend: str) -> Child:
    return rig.start(EXAMPLES / "frames", rig.folder / "frames", TENURE_BACKEND=backend)


def is_whole(pixels: NDArray[Any], moment: int) -> bool:
    y, x = np.indices(pixels.shape[:2])
    drawn = np.stack(np.broadcast_arrays((x + moment) ^ y, y, moment, 255), axis=-1) % 256
    return np.array_equal(pixels, drawn)


@pytest.mark.parametrize("backend", ["host", "wgpu", "opencl", "cuda"])
def test_the_example_survives_the_death_of_either_side(rig: Rig, backend: str) -> None:
    def start_consumer() -> Child:
        return rig.start(sys.executable, CONSUMER, rig.folder / "frames")

    def shows_frames(consumer: Child) -> None:
        y, x = np.indices((96, 128))
        # It may have connected once more to a producer that was dying.
        lines = (each for each in iter(consumer.line, None) if "has ended" not in each)
        for moment in range(8):
            red = (((x + moment) ^ y) % 256).mean()
            assert next(lines) == f"128x96 at time {moment}: mean red {red:g}"

    consumer, producer = start_consumer(), start_producer(rig, backend)
    shows_frames(consumer)
    producer.kill()
    while re.match("128x96", line := consumer.line()):
        pass
    assert "its process has ended" in line

    producer = start_producer(rig, backend)
    shows_frames(consumer)
    consumer.kill()
    shows_frames(start_consumer())
    assert producer.line().startswith("drawing") and "has ended" in producer.line()


def test_no_frame_tears_when_the_producer_is_killed_at_a_random_moment(rig: Rig) -> None:
    dice = random.Random(0)
    for _ in range(25):
        producer = start_producer(rig, "host")
        with tenure.Channel.connect(rig.folder / "frames", PATIENCE) as channel:
            kept, last = np.from_dlpack(take(channel)), dice.randrange(1, 3)
            with pytest.raises(tenure.Disconnected):
                for moment, frame in enumerate(channel, start=1):
                    assert is_whole(np.asarray(frame), moment)
                    if moment == last:
                        time.sleep(dice.uniform(0, 0.003))
                        producer.kill()
        assert is_whole(kept, 0)


def test_the_producer_keeps_nothing_of_consumers_killed_at_random_moments(rig: Rig) -> None:
    producer, dice = start_producer(rig, "host"), random.Random(0)
    assert producer.line().startswith("drawing")
    descriptors = f"/proc/{producer.process.pid}/fd"
    before = len(os.listdir(descriptors))
    script = "import sys, tenure\nfor frame in tenure.Channel.connect(sys.argv[1]): print()"
    for _ in range(10):
        consumer = rig.start(sys.executable, "-uc", script, rig.folder / "frames")
        consumer.line()
        time.sleep(dice.uniform(0, 0.02))
        consumer.kill()
        assert "has ended" in producer.line()
    assert eventually(lambda: len(os.listdir(descriptors)) == before)
