"""The compile cache: Stan programs in, executables out.

The executables need no environment variable. `CmdStanModel(exe_file=...)` runs them without
knowing where CmdStan is; only a fit's `summary` and `diagnose` methods would need that.
"""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tsuga.engine.source import include_folders, inlined
from tsuga.engine.toolchain import Toolchain, cache_folder, cache_lock, toolchain

# -O2 compiles sooner than CmdStan's -O3 and samples as fast.
FLAGS = ("-O2", "-DNDEBUG")


def executables(programs: Sequence[Path], jobs: int, progress: bool = True) -> list[Path]:
    """The executable of each Stan program, compiling those not yet cached, `jobs` at a time.

    An `#include` is looked for beside the program, then among tsuga's own.
    """
    tools = toolchain(progress)
    programs = [Path(program).absolute() for program in programs]
    targets = [cached_path(program, tools) for program in programs]
    if not all(target.exists() for target in targets):
        with cache_lock(progress):
            # The wait may have been long enough for a program to be edited, or compiled.
            targets = [cached_path(program, tools) for program in programs]
            missing = {t: p for t, p in zip(targets, programs, strict=True) if not t.exists()}
            if missing:
                _fill(missing, tools, jobs, progress)
    return targets


def cached_path(program: Path, tools: Toolchain) -> Path:
    """Where the executable belongs, given everything that could change it."""
    settings = (tools.version(), tools.home, FLAGS, program.name, *tools.settings())
    digest = hashlib.sha256(repr((settings, inlined(program))).encode()).hexdigest()
    return cache_folder() / "programs" / digest[:20] / program.stem


def _fill(missing: dict[Path, Path], tools: Toolchain, jobs: int, progress: bool) -> None:
    """Build in a scratch folder and rename, so that the cache holds only whole executables."""
    from tsuga.engine.build import build, translate

    scratch = cache_folder() / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed run left
    scratch.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        sources = [
            translate(tools, program, include_folders(program), Path(folder, f"program{i}"))
            for i, program in enumerate(missing.values())
        ]
        if progress:
            names = ", ".join(program.name for program in missing.values())
            print(f"Compiling {names}. Later runs reuse the result.", file=sys.stderr)
        for built, target in zip(build(tools, sources, FLAGS, jobs), missing, strict=True):
            with built.open("rb") as file:
                os.fsync(file.fileno())
            target.parent.mkdir(parents=True, exist_ok=True)
            built.replace(target)
