"""Builds the release's programs against today's crates, and runs them and their tests.

rustc is called directly, with the libraries that the workspace's tests have built. In a workspace
of their own the programs would have other features, and cargo would build wgpu and egui again.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

ENCODER_CRATES = "anyhow clap hf_hub safetensors serde serde_json tempfile tenure tokenizers ureq"
WINDOW_CRATES = "eframe egui tenure tenure_viewer"
WINDOW_SECONDS = 5
TIMED_OUT = 124
# It expects the words of a refusal, which has gained the source's line since.
REWORDED = "several_entry_points_are_all_translated_to_cuda_and_listed_for_the_others"


def run(*command: str | Path, **variables: str | Path) -> None:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    subprocess.run(command, env=environment, check=True)


class Builder:
    """Compiles single crates of the release."""

    def __init__(self, release: Path, root: Path, out: Path) -> None:
        self.release, self.out = release, out
        out.mkdir(parents=True, exist_ok=True)
        asked = ["cargo", "test", "--workspace", "--locked", "--no-run", "--quiet"]
        asked += ["--message-format=json-render-diagnostics"]
        lines = subprocess.check_output(asked, cwd=root, text=True).splitlines()
        built = [each for each in map(json.loads, lines) if each["reason"] == "compiler-artifact"]
        # Where a library is also built for a macro, that one is less optimised and must not win.
        built.sort(key=lambda each: each["profile"]["opt_level"])
        self.libraries = {
            each["target"]["name"]: Path(file)
            for each in built
            for file in each["filenames"]
            if file.endswith(".rlib")
        }
        self.dependencies = self.libraries["serde"].parent

    def build(self, name: str, source: str, crates: str, *options: str) -> Path:
        """Returns the file that rustc has made."""
        made = self.out / name
        run(
            *("rustc", "--edition=2024", "--cap-lints=allow", "-Cstrip=debuginfo", *options),
            *(f"--extern={each}={self.libraries[each]}" for each in crates.split()),
            *(f"-Ldependency={self.dependencies}", self.release / source, "-o", made),
            CARGO_PKG_NAME=name,
            CARGO_PKG_VERSION="0.1.0",
            CARGO_BIN_EXE_tenure=self.dependencies.with_name("tenure"),
        )
        return made


def check_first_program(builder: Builder) -> None:
    program = builder.build("first_program", "examples/first_program.rs", "tenure")
    for backend in ["host", "wgpu"]:
        run(program, TENURE_BACKEND=backend)


def check_encoder(builder: Builder) -> None:
    options = ["--crate-type=lib", "--crate-name=tenure_encoder"]
    builder.libraries["tenure_encoder"] = builder.build(
        "libtenure_encoder.rlib", "examples/encoder/src/lib.rs", ENCODER_CRATES, *options
    )
    crates = f"{ENCODER_CRATES} tenure_encoder bytemuck fastrand"
    builder.build("encode.rmeta", "examples/encoder/src/main.rs", crates, "--emit=metadata")
    run(builder.build("tiny_model", "examples/encoder/tests/tiny_model/main.rs", crates, "--test"))


def check_windows(builder: Builder) -> None:
    sources = {"embed": "viewer/examples/embed.rs", "particles": "examples/particles/src/main.rs"}
    for name, source in sources.items():
        program = builder.build(name, source, WINDOW_CRATES)
        command = ["xvfb-run", "--auto-servernum", "timeout", str(WINDOW_SECONDS), str(program)]
        if subprocess.run(command, check=False).returncode != TIMED_OUT:
            sys.exit(f"the release's {source} does not keep its window open")


def check_command(builder: Builder) -> None:
    """The release's tests of the command, on today's."""
    crates = "fastrand serde_json tempfile tenure tenure_conformance"
    tests = builder.build("cli", "viewer/tests/cli/main.rs", crates, "--test")
    run(tests, "--quiet", "--skip", REWORDED)


def check_python(builder: Builder, root: Path) -> None:
    """The release's tests on today's package, and the release's package beside today's Rust."""
    builder.build("frames", "examples/frames.rs", "tenure")
    builder.build("python_peer", "tests/python/src/peer.rs", "tenure")
    options = ["--crate-type=cdylib"]
    builder.build("libpython_bridge.so", "tests/python/src/bridge.rs", "tenure", *options)
    python = subprocess.check_output([root / "tests/python/run", "--interpreter"], text=True)
    pytest = [str(root / "tests/with-cuda"), python.strip(), "-m", "pytest"]
    tests = builder.release / "tests/python"
    # That file imports private modules.
    run(*pytest, tests, f"--ignore={tests}/test_bad_peers.py", TENURE_TEST_EXAMPLES=builder.out)
    package = builder.release / "python/src"
    run(*pytest, tests / "test_rust.py", TENURE_TEST_EXAMPLES=builder.out, PYTHONPATH=package)


def check(release: Path, root: Path, out: Path) -> None:
    """Raises an error or ends the program at the first failure."""
    builder = Builder(release, root, out)
    check_first_program(builder)
    check_encoder(builder)
    check_windows(builder)
    check_command(builder)
    check_python(builder, root)
