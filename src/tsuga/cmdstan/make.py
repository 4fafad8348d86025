"""Run CmdStan's makefile."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tsuga.cmdstan.toolchain import Toolchain
from tsuga.errors import EngineError

# For conda's CmdStan, which ships no precompiled header: making one costs more than it saves on
# a few programs. Any other CmdStan keeps the settings with which its own header was made.
OPTIMISATION = ("O=2", "CPPFLAGS_OPTIM=-DNDEBUG")


class MakeError(EngineError):
    """make ended with a failure. The message is what it and the compilers printed."""


@contextmanager
def build_folder() -> Iterator[Path]:
    """A temporary folder for targets, whose path make can take: it splits names at spaces."""
    is_plain = re.fullmatch(r"[\w/.-]+", tempfile.gettempdir(), re.ASCII)
    with tempfile.TemporaryDirectory(prefix="stan-", dir=None if is_plain else "/tmp") as folder:
        yield Path(folder)


def make(tools: Toolchain, *arguments: str | Path, stanc_flags: str = "") -> str:
    """Run make in CmdStan's folder and return its output. An interrupt stops every compiler."""
    environment = _environment(tools)
    # Given in the environment, these are added to those of make/local and do not replace them.
    environment["STANCFLAGS"] = f"{environment.get('STANCFLAGS', '')} {stanc_flags}"
    try:
        process = subprocess.Popen(
            [*_command(tools), "--silent", *arguments],
            cwd=tools.home,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise tools.fault(f"needs make, which did not start ({error.strerror})") from error
    with process:
        try:
            output, complaints = process.communicate()
        finally:
            if process.poll() is None:
                _terminate(psutil.Process(process.pid))
                process.wait()
    if process.returncode:
        raise MakeError(complaints.strip() or f"make ended with status {process.returncode}")
    return output


def _terminate(process: psutil.Process) -> None:
    """End a process with its descendants: a compiler driver does not pass signals on."""
    with suppress(psutil.NoSuchProcess):
        process.suspend()  # so that it starts no child after they are listed
        for child in process.children():
            _terminate(child)
        process.terminate()  # unlike a kill, this lets make and the compiler delete partial files
        process.resume()


def _command(tools: Toolchain) -> list[str]:
    """For conda, set what its activation would, by relative paths, which have no spaces."""
    if tools.prefix is None:
        return ["make"]
    compiler = tools.conda_compiler().name
    libraries = shlex.quote(str(tools.prefix / "lib")).replace("$", "$$")
    return [
        str(tools.prefix / "bin" / "make"),
        f"CXX=../{compiler}",
        f"AR=../{compiler.rpartition('-')[0]}-ar",
        "TBB_INC=../../include",
        "TBB_LIB=../../lib",
        f"LDFLAGS_TBB=-L../../lib -Xlinker -rpath -Xlinker {libraries}",
        *OPTIMISATION,
    ]


def _environment(tools: Toolchain) -> dict[str, str]:
    if tools.prefix is None:
        # An outer make would hand its options and variables down through these.
        return {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MFLAGS")}
    # The user's own compiler settings are meant for another compiler, so none is passed on.
    environment = {"PATH": os.defpath, "TMPDIR": tempfile.gettempdir()}
    if sys.platform == "darwin":
        status, sdk = subprocess.getstatusoutput("xcrun --show-sdk-path")
        if status:
            raise EngineError("Compiling needs Apple's headers: run `xcode-select --install`.")
        environment["SDKROOT"] = sdk
    return environment
