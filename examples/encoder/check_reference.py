#!/usr/bin/env python3
"""Checks the encode command against PyTorch's embeddings.

TENURE_TEST_REFERENCE names their JSON file, and TENURE_TEST_BACKENDS the backends.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import TypedDict

TOLERANCE = 1e-4


class Sentence(TypedDict):
    text: str
    token_ids: list[int]
    embedding: list[float]


def required(name: str) -> str:
    return os.environ.get(name) or sys.exit(f"{name} is not set")


def check(command: str, backend: str, sentences: list[Sentence], batch_size: int) -> None:
    """The last batch must have the shape of the one before it, and so allocate nothing."""
    name = f"{backend}, in batches of {batch_size}"
    texts = [sentence["text"] for sentence in sentences]
    done = subprocess.run(
        [command, "--json", f"--batch-size={batch_size}", "--", *texts],
        env={**os.environ, "TENURE_BACKEND": backend},
        stdout=subprocess.PIPE,
        check=False,
    )
    if done.returncode:
        sys.exit(f"{name}: the command ended with status {done.returncode}")
    report = json.loads(done.stdout)
    if report["backend"] != backend:
        sys.exit(f"{name}: it ran on {report['backend']}")

    worst = 0.0
    for got, wanted in zip(report["sentences"], sentences, strict=True):
        if got["token_ids"] != wanted["token_ids"]:
            sys.exit(f"{name}: {wanted['text']!r} has the tokens {got['token_ids']}")
        if None in got["embedding"]:
            sys.exit(f"{name}: the embedding of {wanted['text']!r} is not finite")
        error = max(abs(a - b) for a, b in zip(got["embedding"], wanted["embedding"], strict=True))
        if error > TOLERANCE:
            sys.exit(f"{name}: {wanted['text']!r} is off by {error:.1e}")
        worst = max(worst, error)

    if allocations := report["batches"][-1]["driver_allocations"]:
        sys.exit(f"{name}: a repeated shape made {allocations} driver allocations")
    seconds = ", ".join(f"{batch['seconds']:.2f}" for batch in report["batches"])
    print(f"{name}: off by at most {worst:.1e}; seconds for each batch: {seconds}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the path of the built encode command")
    command = parser.parse_args().command
    reference = json.loads(Path(required("TENURE_TEST_REFERENCE")).read_text())
    sentences: list[Sentence] = reference["sentences"]
    sentences.sort(key=lambda sentence: -len(sentence["token_ids"]))
    shortest = sentences[-1]

    for backend in required("TENURE_TEST_BACKENDS").split(","):
        if backend == "cuda":
            # The stand-in driver interprets every instruction.
            check(command, backend, [shortest, shortest], 1)
        else:
            check(command, backend, [*sentences, shortest], 1)
            check(command, backend, sentences + sentences[::-1], len(sentences))


if __name__ == "__main__":
    main()
