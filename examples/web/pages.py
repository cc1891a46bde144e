"""Builds Rust programs for the browser, and serves a folder on localhost."""

import functools
import http.server
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUT = (ROOT / os.environ.get("CARGO_TARGET_DIR", "target")).resolve() / "wasm"
WASM = "wasm32-unknown-unknown"
EXAMPLES = {"tenure-viewer": "tenure", "tenure-particles": "particles"}
# conda-forge has no cross standard libraries for the project's least Rust.
CONDA_RUST = "1.96.0"


def has_target(target: str) -> bool:
    """Whether the rustc on PATH has the standard library of `target`."""
    asked = ["rustc", "--print", "target-libdir", "--target", target]
    return Path(subprocess.check_output(asked, cwd=ROOT, text=True).strip()).is_dir()


def provide_targets(*targets: str) -> None:
    """Installs the targets with rustup, or else puts a toolchain that has them on PATH."""
    if all(map(has_target, targets)):
        return
    if shutil.which("rustup"):
        subprocess.run(["rustup", "target", "add", *targets], cwd=ROOT, check=False)
        if all(map(has_target, targets)):
            return
    if not shutil.which("micromamba"):
        sys.exit(f"Rust cannot build for {', '.join(targets)}: install rustup or micromamba")
    prefix = OUT / "toolchain"
    os.environ["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    if not all((prefix / "lib/rustlib" / target).is_dir() for target in targets):
        names = ["rust", *(f"rust-std-{target}" for target in targets)]
        verb = "install" if (prefix / "conda-meta").is_dir() else "create"
        command = ["micromamba", verb, "--yes", "--quiet", "-p", str(prefix), "-c", "conda-forge"]
        subprocess.run([*command, *(f"{name}={CONDA_RUST}" for name in names)], check=True)


def cargo(verb: str, *arguments: str, folder: Path = OUT) -> None:
    """Runs cargo, and ends the program if it fails."""
    command = ["cargo", verb, "--target-dir", str(folder), *arguments]
    if subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, check=False).returncode:
        sys.exit(1)


def bind(module: Path, folder: Path) -> None:
    """Writes the module and the JavaScript that loads it, unless the folder has both already."""
    bound = folder / f"{module.stem}_bg.wasm"
    if not bound.exists() or bound.stat().st_mtime < module.stat().st_mtime:
        subprocess.run([OUT / "debug/tenure-bindgen", module, folder], check=True)


def compile_modules(profile: str, *selection: str) -> Path:
    """Builds what cargo's arguments select, and returns the folder of the modules."""
    provide_targets(WASM)
    cargo("build", "-p", "tenure-bindgen")
    cargo("build", "--target", WASM, "--profile", profile, *selection)
    return OUT / WASM / profile


def build(profile: str, programs: dict[str, str]) -> Path:
    """Builds each package's program into one static site, and returns its folder."""
    modules = compile_modules(profile, *(f"--package={package}" for package in programs))
    site = OUT / f"site-{profile}"
    for program in programs.values():
        bind(modules / f"{program}.wasm", site)
    for page in Path(__file__).parent.glob("*.html"):
        shutil.copy(page, site)
    return site


class Handler(http.server.SimpleHTTPRequestHandler):
    """Serves files quietly, and so that a reload shows the newest build."""

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve(folder: Path, port: int = 0) -> str:
    """Serves `folder` to this machine alone until the program ends, and returns its address."""
    handler = functools.partial(Handler, directory=str(folder))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", port), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
