"""Small, valid inputs for the fuzzers to start from."""

import json
import pickle
import struct
from collections.abc import Mapping


def block(offset: int, size: int = 512) -> dict[str, int]:
    return {"segment": 0, "offset": offset, "bytes": size}


def event(name: str, /, **fields: object) -> Mapping[str, object]:
    return {name: fields}


def allocate(buffer: int) -> Mapping[str, object]:
    place = block(512 * buffer)
    return event("allocate", buffer=buffer, bytes=500, kind="device", block=place, site="a:1")


def submit(queue: int, value: int, verb: str) -> Mapping[str, object]:
    accesses = [{"buffer": 1, "offset": 0, "bytes": 4, "access": "write"}]
    fence = [queue, value]
    return event("submit", queue=queue, fence=fence, verb=verb, accesses=accesses, site="a:2")


def wait(number: int, reason: str) -> list[object]:
    return [
        event("host_wait", wait=number, fence=[0, number], reason=reason, site="a:3"),
        event("reach", fence=[0, number]),
        event("host_wake", wait=number),
    ]


def trace(*events: object) -> bytes:
    header = {"format": "tenure-trace", "version": 1, "backend": "host", "device": "d"}
    opening = [event("reserve", memory=block(0, 8192), kind="device"), allocate(1)]
    records = [[50_000_000 * at, each] for at, each in enumerate([*opening, *events, "end"])]
    lines = [json.dumps(line, separators=(",", ":")) for line in [header, *records]]
    return "\n".join([*lines, ""]).encode()


def traces() -> list[bytes]:
    mark = event("mark", label="m")
    amounts = ["requested_bytes", "budget", "live_bytes", "cached_bytes", "pending_bytes"]
    failure = dict.fromkeys([*amounts, "largest_free_block"], 8192)
    return [
        trace(
            event("label", buffer=1, label="x"),
            event("handles", buffer=1, handles=0, views=1),
            event("hold", buffer=1, kind="lease", access="read", site="a:4"),
            event("hold_end", buffer=1, kind="lease", fence=[0, 1]),
            event("share", share=1, buffer=1, peer="p", received=False, access="read", site="a:5"),
            event("share_end", share=1, buffer=1),
            event("resize", buffer=1, bytes=900, block=block(1024, 1024)),
            event("slow_path", path="unaligned_transfer", bytes=3, site="a:6"),
        ),
        trace(
            submit(0, 1, "launch"),
            event("queue_wait", waiter=[1, 1], fence=[0, 1]),
            submit(1, 1, "copy"),
            allocate(2),
            event("free", buffer=1, awaits=[[0, 1], [1, 1]], site="a:7"),
            event("out_of_memory", device="d", site="a:8", holders=[], **failure),
            *wait(1, "memory"),
            event("release", memory=block(4096, 4096)),
        ),
        trace(*[each for n in range(1, 7) for each in [submit(0, n, "read"), *wait(n, "read")]]),
        trace(*[each for n in range(2, 14) for each in [allocate(n), mark]]),
        trace(event("gap", lost=3), allocate(1), event("lost", cause="c")),
        trace(submit(0, 1, "fill"), event("free", buffer=1, awaits=[[0, 1]]), *[mark] * 256),
    ]


def tables() -> list[bytes]:
    events = "op,id,bytes\nalloc,a,1024\nalloc,b,3000000\nfree,a,\nalloc,c,5\nfree,b,3000000\n"
    intervals = "id,lower,upper,size\na,0,3,1024\nb,1,2,4096\nc,3,3,8\ntotal,,,5128\n"
    saved = (
        'sep=;\r\nTitle\r\nOP;Id;Bytes\r\n;;(B)\r\n# c\r\nalloc;"a\r\nb";1.024,0\r\nalloc;é;2E+03'
    )
    return [events.encode(), intervals.encode(), saved.encode(), intervals.encode("utf-16")]


def snapshots() -> list[bytes]:
    frames = [{"filename": "torch/a.py", "line": 1, "name": "f"}, {"filename": "b.py", "line": 2}]
    states = ["active_allocated", "active_pending_free", "inactive"]
    blocks = [{"size": 512, "state": state, "frames": frames} for state in states]
    segment = {"device": 0, "address": 0, "total_size": 2048, "is_expandable": 0, "blocks": blocks}
    actions = ["segment_alloc", "segment_map", "alloc", "free_requested", "oom", "free_completed"]
    entries = [
        {"action": action, "addr": 4096, "size": 1024, "time_us": at, "frames": frames}
        | ({"device_free": 512} if action == "oom" else {})
        for at, action in enumerate([*actions, "segment_unmap", "segment_free"])
    ]
    step = {"name": "Optimizer.step#", "stage": "END", "time_us": 3}
    whole = {"segments": [segment], "device_traces": [entries], "external_annotations": [step]}
    older = [segment | {"blocks": [blocks[0] | {"history": [{"frames": frames}]}]}]
    return [pickle.dumps(whole, 4), pickle.dumps(whole, 2), pickle.dumps(older, 5)]


def messages() -> list[bytes]:
    offer = struct.pack("<6Q8B2Q", 1, 1, 4096, 8, 24, 1, 1, 1, 2, 32, 2, 3, 0, 0, 2, 3) + b"GPU"
    bodies = [offer, struct.pack("<2Q", 1, 0), struct.pack("<Q", 1), b"why", b""]
    return [b"TNUR" + struct.pack("<2H", 1, kind) + body for kind, body in enumerate(bodies, 1)]
