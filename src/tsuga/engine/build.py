"""Turn Stan programs into executables with CmdStan's own compiler flags.

CmdStan's make cannot take a path with a space, writes into its own folder and preprocesses each
program an extra time to list its headers. So make is only asked for the flags.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from tsuga.engine.processes import CommandError, run_all
from tsuga.engine.toolchain import Toolchain
from tsuga.errors import EngineError, InputError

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


def translate(toolchain: Toolchain, program: Path, includes: Sequence[Path], folder: Path) -> Path:
    """Write a program's C++ into the new `folder`. A fault in the program is an InputError."""
    folder.mkdir()
    # stanc splits its include paths at commas, so it is given links with plain names.
    links = [f"include{i}" for i in range(len(includes))]
    for link, target in zip(links, includes, strict=True):
        (folder / link).symlink_to(target)
    options = [f"--include-paths={','.join(links)}", f"--filename-in-msg={program.name}"]
    result = subprocess.run(
        [toolchain.stanc, *options, "--output=model.cpp", program],
        cwd=folder,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        raise InputError(f"{program} is not a valid Stan program:\n{result.stderr.strip()}")
    return folder / "model.cpp"


def build(
    toolchain: Toolchain, sources: Sequence[Path], flags: Sequence[str], jobs: int, progress: bool
) -> list[Path]:
    """Compile and link each C++ source into an executable beside it."""
    how = recipe(toolchain)
    environment = how.environment | {"TMPDIR": str(sources[0].parent)}
    built = [source.with_suffix("") for source in sources]
    compiles = [[*how.compile, *flags, s, "-o", s.with_suffix(".o")] for s in sources]
    links = [[*how.link, b.with_suffix(".o"), *how.libraries, "-o", b] for b in built]
    with tqdm(
        desc="Compiling Stan programs, once", total=len(sources), disable=not progress
    ) as bar:
        try:
            run_all(compiles, toolchain.home, environment, jobs, bar.update)
            run_all(links, toolchain.home, environment, jobs)
        except CommandError as error:
            raise EngineError(
                f"The C++ compiler failed:\n{str(error)[-2000:]}\nRun `tsuga doctor` for the cause."
            ) from error
    return built
