"""Replays every CSV file under a folder with --verify, and fails on a wrong byte or a leak."""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MIB = 1 << 20

# The peak that PyTorch's caching allocator reserves for these traces, by a simulation of its
# default policy. CUDA's pool must not need more.
PYTORCH_PEAK_MIB = {
    "distilgpt2-train": 1868,
    "gpt2-generate": 738,
    "minilm-encode": 294,
    "resnet18-train": 1116,
}


def replay(tenure: Path, backend: str, trace: Path) -> bool:
    """Prints the replay's figures, and returns whether they are as they should be."""
    command = [str(tenure), "replay", str(trace), "--backend", backend, "--verify", "--json"]
    environment = os.environ | {"WGPU_VALIDATION": "0"}
    ran = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=False)
    if ran.returncode != 0:
        print(f"FAILED {backend} {trace.name}: exit status {ran.returncode}")
        return False
    figures = json.loads(ran.stdout)
    reserved = figures["peak_reserved_bytes"]
    ceiling = PYTORCH_PEAK_MIB.get(trace.stem) if backend == "cuda" else None
    problems = {
        "it leaks": figures["leaked_buffers"] > 0,
        "nothing was verified": figures["verified_bytes"] == 0,
        "it reserves more than PyTorch": ceiling is not None and reserved > ceiling * MIB,
    }
    found = [problem for problem, present in problems.items() if present]
    print(
        f"{'FAILED' if found else 'ok'} {backend} {trace.name}: {reserved / MIB:.0f} MiB reserved,",
        f"{reserved / figures['peak_live_bytes']:.3f} times the live peak,",
        f"{figures['pool_hits'] / figures['allocations']:.1%} hits, {figures['seconds']:.0f} s",
        *found,
        flush=True,
    )
    return not found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenure", type=Path, help="the tenure command")
    parser.add_argument("folder", type=Path)
    parser.add_argument("backends", nargs="+")
    arguments = parser.parse_args()
    traces = sorted(arguments.folder.rglob("*.csv"))
    if not traces:
        parser.error(f"there is no CSV file under {arguments.folder}")
    runs = [(backend, trace) for trace in traces for backend in arguments.backends]
    # A replay spends half its time waiting for its device's thread.
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda run: replay(arguments.tenure, *run), runs))
    print(f"{sum(outcomes)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
