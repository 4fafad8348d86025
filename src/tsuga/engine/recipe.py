"""The compiler commands of a CmdStan, as its makefile would run them.

CmdStan's make cannot take a path with a space and writes into its own folder, so it is only
asked for the commands.
"""

import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tsuga.engine.toolchain import Toolchain
from tsuga.errors import EngineError

_MAKE_VARIABLES = (
    "$(COMPILE.cpp)",
    "$(LINK.cpp)",
    "$(CMDSTAN_MAIN_O) $(LDLIBS) $(SUNDIALS_TARGETS) $(MPI_TARGETS) $(TBB_TARGETS)",
)


@dataclass(frozen=True)
class Recipe:
    """The commands that build a program. Their paths are relative to CmdStan's folder."""

    compile: tuple[str, ...]
    link: tuple[str, ...]
    libraries: tuple[str, ...]
    environment: dict[str, str]


def recipe(toolchain: Toolchain) -> Recipe:
    """Ask CmdStan's makefile how it would compile and link."""
    make = ["make"]
    # An outer make would hand its options and variables down through these.
    environment = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MFLAGS")}
    library_path: tuple[str, ...] = ()
    if prefix := toolchain.prefix:
        make = [str(prefix / "bin" / "make"), *_conda_settings(toolchain, prefix)]
        environment = _conda_environment()
        library_path = ("-Xlinker", "-rpath", "-Xlinker", str(prefix / "lib"))
    query = "".join(f"$(info {v})\n" for v in _MAKE_VARIABLES) + "flags: ; @:\n"
    try:
        answer = subprocess.run(
            [*make, "-s", "-o", "src/cmdstan/main.d", "-f", "makefile", "-f", "-", "flags"],
            input=query,
            cwd=toolchain.home,
            env=environment,
            capture_output=True,
            text=True,
        )
    except OSError as error:
        raise toolchain.fault(f"needs make, which did not start ({error.strerror})") from error
    if answer.returncode:
        raise toolchain.fault(f"has a makefile that fails: {answer.stderr.strip()}")
    compile_, link, libraries = (tuple(shlex.split(x)) for x in answer.stdout.splitlines()[-3:])
    return Recipe(compile_, link + library_path, libraries, environment)


def _conda_settings(toolchain: Toolchain, prefix: Path) -> list[str]:
    """What conda's activation scripts would set, by relative paths, which have no spaces."""
    compilers = sorted([*prefix.glob("bin/*-g++"), *prefix.glob("bin/*-clang++")])
    if not compilers:
        raise toolchain.fault("has lost its C++ compiler")
    return [
        f"CXX=../{compilers[0].name}",
        "TBB_INC=../../include",
        "TBB_LIB=../../lib",
        "LDFLAGS_TBB=-L../../lib",
    ]


def _conda_environment() -> dict[str, str]:
    """The user's own compiler settings are meant for another compiler, so none is passed on."""
    environment = {"PATH": os.defpath}
    if sys.platform == "darwin":
        status, sdk = subprocess.getstatusoutput("xcrun --show-sdk-path")
        if status:
            raise EngineError("Compiling needs Apple's headers: run `xcode-select --install`.")
        environment["SDKROOT"] = sdk
    return environment
