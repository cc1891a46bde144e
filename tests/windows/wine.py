"""Links Rust programs for Windows without Microsoft's SDK, and runs them under Wine."""

import contextlib
import ctypes
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pages

HERE = Path(__file__).resolve().parent
TARGET = "x86_64-pc-windows-msvc"
ADDR_NO_RANDOMIZE = 0x40000
OUT = pages.OUT.parent / "windows"

PACKAGES = [
    *("wine", "wine64", "gcc-mingw-w64-x86-64-win32", "xvfb", "xdotool"),
    *("mesa-vulkan-drivers", "libvulkan1", "pocl-opencl-icd", "ocl-icd-libopencl1"),
]
GCC = "x86_64-w64-mingw32-gcc-win32"
MINGW_LIBRARIES = Path("/usr/x86_64-w64-mingw32/lib")
WINE_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu/wine/x86_64-windows")
LOADER, SERVER = "/usr/lib/wine/wine64", "/usr/lib/wine/wineserver64"


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=pages.ROOT, text=True).strip()


def provide_linker() -> None:
    """Has cargo link with LLVM's linker, MinGW's import libraries and Wine's C runtime."""
    pages.provide_targets(TARGET)
    linker = Path(output_of("rustc", "--print", "target-libdir")).parent / "bin/rust-lld"
    archive = [str(linker), "-flavor", "link", "/lib", "/machine:x64"]
    folder = OUT / "libraries"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)

    # MinGW's own lists of these two lack some functions, such as powf.
    runtimes = ["vcruntime140", "ucrtbase"]
    for name in runtimes:
        table = output_of("x86_64-w64-mingw32-objdump", "-p", WINE_LIBRARIES / f"{name}.dll")
        exports = re.findall(r"^\t\[ *\d+\] (\w+)$", table, flags=re.MULTILINE)
        listing = folder / f"{name}.def"
        listing.write_text("\n".join([f"LIBRARY {name}.dll", "EXPORTS", *exports, ""]))
        subprocess.run([*archive, f"/def:{listing}", f"/out:{folder / name}.lib"], check=True)

    startup = folder / "startup.o"
    subprocess.run([GCC, "-c", "-O1", HERE / "startup.c", "-o", startup], check=True)
    subprocess.run([*archive, startup, f"/out:{folder / 'msvcrt.lib'}"], check=True)
    # The libc crate asks for this, and the tests use nothing in it.
    (folder / "legacy_stdio_definitions.lib").write_text("!<arch>\n")
    (folder / "gcc.lib").symlink_to(output_of(GCC, "-print-libgcc-file-name"))
    for library in MINGW_LIBRARIES.glob("lib*.a"):
        link = folder / f"{library.stem.removeprefix('lib')}.lib"
        if not link.exists():
            link.symlink_to(library)

    os.environ["CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_LINKER"] = str(linker)
    os.environ["LIB"] = str(folder)
    os.environ["_LINK_"] = " ".join(f"{name}.lib" for name in [*runtimes, "gcc"])


@contextlib.contextmanager
def session(display: str) -> Iterator[None]:
    """Starts Wine in a prefix of the tests' own, and afterwards ends all that runs there."""
    prefix = OUT / "prefix"
    prefix.mkdir(parents=True, exist_ok=True)
    os.environ["CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUNNER"] = LOADER
    os.environ.update({"WINEPREFIX": str(prefix), "DISPLAY": display})
    os.environ.setdefault("WINEDEBUG", "-all")
    # No offer to download .NET, no entries in the user's menus, and no dialog after a crash.
    os.environ["WINEDLLOVERRIDES"] = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
    # lavapipe's compiled kernels look these up among the global symbols, where Wine does not put them.
    os.environ["LD_PRELOAD"] = "libm.so.6 libgcc_s.so.1"
    # Debian's Wine has no preloader, so a randomly placed heap can take an address that Windows
    # fixes, and that process then fails to start. Children inherit this.
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
    subprocess.run([SERVER, "--persistent"], check=True)
    try:
        # The services that this starts would keep our output open.
        quiet = subprocess.DEVNULL
        subprocess.run([LOADER, "wineboot"], stdout=quiet, stderr=quiet, check=True)
        library = prefix / "drive_c/windows/system32/bcryptprimitives.dll"
        if not library.exists():
            source = HERE / "bcryptprimitives.c"
            subprocess.run([GCC, "-shared", source, "-o", library, "-ladvapi32"], check=True)
        yield
    finally:
        subprocess.run([SERVER, "--kill"], check=False)
        subprocess.run([SERVER, "--wait"], check=False)
