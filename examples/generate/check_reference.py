#!/usr/bin/env python3
"""Checks the generate command against the tokens of another implementation, and reads its trace.

TENURE_TEST_GENERATED names their JSON file, and TENURE_TEST_BACKENDS the backends.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# The first two steps have shapes that the pool has not seen.
COLD_STEPS = 2


def json_from(command: list[str], variables: dict[str, str]) -> Any:
    done = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(f"{command} ended with status {done.returncode}, given {variables}")
    return json.loads(done.stdout)


def check(folder: Path, backend: str, prompts: list[str], wanted: list[int]) -> None:
    """The last of the prompts must be followed by the wanted tokens."""
    with tempfile.TemporaryDirectory() as scratch:
        trace = str(Path(scratch, "trace"))
        report = json_from(
            [str(folder / "generate"), "--json", f"--tokens={len(wanted)}", "--", *prompts],
            {"TENURE_BACKEND": backend, "TENURE_TRACE": trace},
        )
        findings = json_from([str(folder / "tenure"), "report", "--json", trace], {})["findings"]
        # A busy machine can hold any program up.
        findings = [finding for finding in findings if finding["kind"] != "stall"]

    got, steps = report["sequences"][-1], report["steps"]
    problems = {
        f"it ran on {report['backend']}": report["backend"] != backend,
        f"it gave {got['new_tokens']}, which is {got['text']!r}": got["new_tokens"] != wanted,
        f"a warm token allocated: {steps}": any(s["other_allocations"] for s in steps[COLD_STEPS:]),
        f"its trace has findings: {findings}": bool(findings),
    }
    if found := [problem for problem, is_present in problems.items() if is_present]:
        sys.exit(f"{backend}: {'; '.join(found)}")
    seconds = ", ".join(f"{step['seconds']:.2f}" for step in steps)
    print(f"{backend}: {got['text']!r}; seconds for each step: {seconds}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where generate and tenure were built")
    folder = parser.parse_args().folder
    reference = json.loads(Path(os.environ["TENURE_TEST_GENERATED"]).read_text())
    prompt, wanted = reference["prompt"], reference["new_tokens"]
    for backend in os.environ["TENURE_TEST_BACKENDS"].split(","):
        if backend == "cuda":
            # The stand-in driver interprets every instruction.
            check(folder, backend, [prompt], wanted[:1])
        else:
            check(folder, backend, [prompt], wanted)
            # This prompt's first token is in the second part of the table of words.
            check(folder, backend, [" gazed", prompt], wanted[:4])


if __name__ == "__main__":
    main()
