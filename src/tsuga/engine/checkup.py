"""What `tsuga doctor` examines. It installs nothing and compiles no Stan program."""

import platform
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from tsuga.engine.compiler import cached_path
from tsuga.engine.recipe import recipe
from tsuga.engine.source import STAN
from tsuga.engine.toolchain import Toolchain, cache_folder, locate, writable_cache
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
        checks |= {"compiler": _compiler, "programs": _programs}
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
    _output([tools.stanc, "--version"], tools, None, "has a stanc that does not run")
    return description


def _compiler(tools: Toolchain) -> str:
    how = recipe(tools)
    problem = "has a C++ compiler that does not work"
    name = _output([how.compile[0], "--version"], tools, how.environment, problem)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        source, probe = Path(folder, "probe.cpp"), Path(folder, "probe")
        source.write_text(_PROBE)
        shared = [flag for flag in how.libraries if not flag.endswith(".o")]
        _output([*how.link, source, *shared, "-o", probe], tools, how.environment, problem)
        _output([probe], tools, None, f"builds programs that do not run from {cache_folder()}")
    return name.partition("\n")[0]


def _programs(tools: Toolchain) -> str:
    ready = [cached_path(program, tools).exists() for program in STAN.glob("*.stan")]
    later = "" if all(ready) else "; a run compiles what it needs"
    return f"{sum(ready)} of {len(ready)} compiled{later}"


def _output(
    command: Sequence[str | Path], tools: Toolchain, env: dict[str, str] | None, problem: str
) -> str:
    try:
        result = subprocess.run(
            command, cwd=tools.home, env=env, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise tools.fault(f"{problem} ({error})") from error
    if result.returncode:
        raise tools.fault(f"{problem} ({result.stderr.strip()[-500:]})")
    return result.stdout
