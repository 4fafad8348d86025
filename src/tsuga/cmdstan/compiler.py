"""The compile cache: Stan programs in, executables out.

The executables need no environment variable. `CmdStanModel(exe_file=...)` runs them without
knowing where CmdStan is; only a fit's `summary` and `diagnose` methods would need that.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from tsuga.cmdstan.make import OPTIMISATION, MakeError, build_folder, make
from tsuga.cmdstan.memory import free_memory
from tsuga.cmdstan.program import Program
from tsuga.cmdstan.toolchain import Announce, Toolchain, cache_folder, cache_lock, silent, toolchain
from tsuga.errors import EngineError, InputError

_BYTES_PER_COMPILER = 3 * 2**30


def executables(
    programs: Sequence[Program], jobs: int = 1, announce: Announce = silent
) -> list[Path]:
    """The executable of each program, compiling those not yet cached, up to `jobs` at a time.

    `announce` is given a short phrase before each long wait. A fault in a program is an InputError.
    """
    tools = toolchain(announce)
    targets = {program: _cached_path(program, tools) for program in programs}
    if not all(target.exists() for target in targets.values()):
        with cache_lock(announce):
            # Another run may have compiled some during the wait.
            missing = {program: path for program, path in targets.items() if not path.exists()}
            if missing:
                announce(f"Compiling {', '.join(program.name for program in missing)}")
                _compile(missing, tools, jobs)
    return [targets[program] for program in programs]


def _cached_path(program: Program, tools: Toolchain) -> Path:
    """Where the executable belongs, given everything that could change it."""
    build = (tools.version(), tools.home, tools.settings(), OPTIMISATION, program.optimise)
    digest = hashlib.sha256(f"{build}{program.source}".encode()).hexdigest()
    return cache_folder() / "programs" / digest[:20] / program.stem


def _compile(targets: dict[Program, Path], tools: Toolchain, jobs: int) -> None:
    jobs = max(1, min(jobs, free_memory() // _BYTES_PER_COMPILER))
    try:
        with build_folder() as folder:
            goals = [_translate(p, tools, folder / str(i)) for i, p in enumerate(targets)]
            make(tools, f"--jobs={jobs}", *goals)
            for goal, target in zip(goals, targets.values(), strict=True):
                _store(goal, target)
    except (MakeError, OSError) as error:
        names = ", ".join(program.name for program in targets)
        raise EngineError(
            f"Could not compile {names}:\n{str(error)[-2000:]}\n"
            "Check the free memory and disk space, and run `tsuga doctor`."
        ) from error


def _translate(program: Program, tools: Toolchain, folder: Path) -> Path:
    """Make a program's C++ and return the goal that builds it.

    This is a step of its own because stanc's flags differ between programs, and so that a fault
    in one is reported before any compiler starts.
    """
    folder.mkdir()
    goal = folder / program.stem
    goal.with_suffix(".stan").write_text(program.source, encoding="utf-8")
    flags = f"--filename-in-msg={program.stem}.stan"
    if program.optimise:
        flags += " --O1"
    try:
        make(tools, goal.with_suffix(".hpp"), stanc_flags=flags)
    except MakeError as error:
        if fault := re.search(r"(?s)(Syntax|Semantic) error.*(?=\n\S*make)", error.for_shell):
            raise InputError(
                f"{program.name} is not a valid Stan program:\n{fault[0].strip()}"
            ) from error
        raise
    return goal


def _store(built: Path, target: Path) -> None:
    """Copy and then rename, so that the cache holds only whole executables."""
    arriving = cache_folder() / "arriving"  # the lock allows one writer, so one name is enough
    try:
        shutil.copy(built, arriving)
        with arriving.open("rb") as file:
            os.fsync(file.fileno())
        target.parent.mkdir(parents=True, exist_ok=True)
        arriving.replace(target)
    finally:
        arriving.unlink(missing_ok=True)
