"""What `tsuga doctor` examines. It installs nothing and compiles no Stan program."""

import platform
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from tsuga.cmdstan.make import MakeError, build_folder, make
from tsuga.cmdstan.toolchain import Toolchain, cache_folder, locate, writable_cache
from tsuga.errors import EngineError

_GB = 1e9
_INSTALL_BYTES = 1.2 * _GB
_COMPILE_BYTES = 0.1 * _GB

# It needs the same compiler, linker and shared libraries as a Stan program, but builds at once.
_PROBE = "#include <tbb/task_arena.h>\nint main() { tbb::task_arena(1).initialize(); }\n"


@dataclass(frozen=True)
class Finding:
    """One thing examined. The detail of a fault names its remedy."""

    subject: str
    detail: str
    healthy: bool = True


def examine() -> list[Finding]:
    """Check each thing that a run needs, in the order it needs them, up to the first fault."""
    tools = locate()
    checks: dict[str, Callable[[Toolchain], str]] = {"cache": _cache, "CmdStan": _cmdstan}
    if not tools.awaits_install:
        checks["compiler"] = _compiler
    system = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    findings = [Finding("tsuga", f"{version('tsuga')} on {system}")]
    for subject, check in checks.items():
        try:
            findings.append(Finding(subject, check(tools)))
        except (EngineError, OSError) as error:
            return [*findings, Finding(subject, str(error), healthy=False)]
    return findings


def _cache(tools: Toolchain) -> str:
    folder = writable_cache()
    free = shutil.disk_usage(folder).free
    needed = _INSTALL_BYTES if tools.awaits_install else _COMPILE_BYTES
    if free < needed:
        raise EngineError(
            f"{folder} has {free / _GB:.2f} GB free and needs {needed / _GB:.1f} GB. "
            "Free some space, or set TSUGA_CACHE to a folder on another disk."
        )
    return f"{folder} ({free / _GB:.1f} GB free)"


def _cmdstan(tools: Toolchain) -> str:
    if tools.awaits_install:
        return "not installed yet; the first run gets it from conda-forge"
    origin = "from conda-forge" if tools.managed else "named by CMDSTAN"
    description = f"{tools.version()} at {tools.home} ({origin})"
    _try([tools.stanc, "--version"], tools, "has a stanc that does not run")
    return description


def _compiler(tools: Toolchain) -> str:
    """Build the probe by the rules for a Stan program, as the main() of an empty model."""
    with build_folder() as folder, tempfile.TemporaryDirectory(dir=cache_folder()) as cached:
        (folder / "main.cpp").write_text(_PROBE)
        (folder / "probe.hpp").touch()
        try:
            make(tools, f"CMDSTAN_MAIN={folder / 'main.cpp'}", folder / "probe")
            settings = make(tools, "print-CXX", "print-CXX_VERSION")
        except MakeError as error:
            problem = f"has a C++ compiler that does not work ({error.for_shell[-500:]})"
            raise tools.fault(problem) from error
        probe = Path(shutil.copy(folder / "probe", cached))
        _try([probe], tools, f"builds programs that do not run from {cache_folder()}")
    return " ".join(line.partition(" = ")[2].removeprefix("../") for line in settings.splitlines())


def _try(command: list[str | Path], tools: Toolchain, problem: str) -> None:
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise tools.fault(f"{problem} ({error})") from error
    if result.returncode:
        raise tools.fault(f"{problem} ({result.stderr.strip()[-500:]})")
