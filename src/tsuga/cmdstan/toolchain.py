"""Which CmdStan is in use: the one that CMDSTAN names, or conda-forge's in the cache."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from tsuga.errors import EngineError

CONDA_VERSION = "2.39"
OLDEST_VERSION = (2, 37)  # cmdstanpy 2 refuses older ones

# cmdstanpy sets STAN_NUM_THREADS whenever it samples, and no compiler reads it.
_COMPILER_SETTING = re.compile("CXX|CPPFLAGS|LDFLAGS|LDLIBS|STANC|STAN_(?!NUM_THREADS)|TBB_")
_INSTALLER = Path(__file__).with_name("conda.py")

Announce = Callable[[str], None]


def silent(phrase: str) -> None:
    """Announce nothing."""


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan folder. `managed` says that tsuga installs it."""

    home: Path
    managed: bool

    @property
    def prefix(self) -> Path | None:
        """The conda environment that holds this CmdStan and its compiler, if there is one."""
        prefix = self.home.parent.parent
        return prefix if self.managed or (prefix / "conda-meta").is_dir() else None

    @property
    def stanc(self) -> Path:
        return self.home / "bin" / "stanc"

    @property
    def awaits_install(self) -> bool:
        return self.managed and not _receipt(self).exists()

    def conda_compiler(self) -> Path:
        """The C++ compiler of the conda environment."""
        found = sorted([*self.home.parent.glob("*-g++"), *self.home.parent.glob("*-clang++")])
        if not found:
            raise self.fault("has lost its C++ compiler")
        return found[0]

    def version(self) -> str:
        """CmdStan's version. Raises EngineError unless it is a built, recent CmdStan."""
        makefile = self.home / "makefile"
        text = makefile.read_text(encoding="utf-8") if makefile.is_file() else ""
        found = re.search(r"CMDSTAN_VERSION := ((\d+)\.(\d+)\S*)", text)
        if not found:
            raise self.fault("holds no CmdStan")
        if (int(found[2]), int(found[3])) < OLDEST_VERSION:
            oldest = ".".join(map(str, OLDEST_VERSION))
            raise self.fault(f"holds CmdStan {found[1]}, but {oldest} or later is needed")
        if not self.stanc.is_file():
            raise self.fault("is not built: it has no bin/stanc")
        return found[1]

    def settings(self) -> list[str]:
        """What a user may have set that changes how this CmdStan compiles."""
        if self.managed:
            return []
        local = self.home / "make" / "local"
        chosen = [f"{k}={v}" for k, v in sorted(os.environ.items()) if _COMPILER_SETTING.match(k)]
        return [*chosen, local.read_text(errors="replace") if local.is_file() else ""]

    def fault(self, problem: str) -> EngineError:
        """The error for something wrong with this CmdStan, with the remedy."""
        remedy = (
            f"Delete {self.prefix} and tsuga will install it again."
            if self.managed
            else "Set CMDSTAN to a CmdStan folder in which `make build` has succeeded, "
            "or unset it and tsuga will install its own."
        )
        return EngineError(f"{self.home} {problem}. {remedy}")


def cache_folder() -> Path:
    """Where CmdStan and the compiled programs are kept. TSUGA_CACHE moves it."""
    return Path(os.environ.get("TSUGA_CACHE") or user_cache_path("tsuga")).expanduser().resolve()


def writable_cache() -> Path:
    """The cache folder, made if need be. Raises EngineError if it cannot be used."""
    if sys.platform == "win32":
        raise EngineError("tsuga runs on Linux and macOS. On Windows, run it under WSL.")
    folder = cache_folder()
    # The loader splits the path to CmdStan's libraries at a colon, and gcc expands % in its own.
    if locate().managed and (bad := re.search("[:%]", str(folder))):
        raise EngineError(
            f"CmdStan cannot work from {folder}, which has '{bad[0]}' in its path. "
            "Set TSUGA_CACHE to another folder."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise EngineError(
            f"Cannot write to the cache {folder} ({error.strerror}). "
            "Set TSUGA_CACHE to a folder that you can write to."
        ) from error
    return folder


def locate() -> Toolchain:
    """The toolchain that a run would use, installed or not."""
    if named := os.environ.get("CMDSTAN"):
        return Toolchain(Path(named).expanduser().resolve(), managed=False)
    return Toolchain(cache_folder() / f"cmdstan-{CONDA_VERSION}" / "bin" / "cmdstan", managed=True)


def toolchain(announce: Announce = silent) -> Toolchain:
    """The toolchain in use, installed first if need be."""
    found = locate()
    if found.awaits_install:
        with cache_lock(announce):
            if found.awaits_install:
                _install(found, announce)
    return found


@contextmanager
def cache_lock(announce: Announce) -> Iterator[None]:
    """Be the only thread of any process that writes to the cache."""
    from filelock import FileLock, Timeout

    lock = FileLock(writable_cache() / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        announce("Waiting for another run to finish compiling")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _receipt(found: Toolchain) -> Path:
    """Written last, so that an installation that was cut short is never used."""
    return found.home / "installed-by-tsuga"


def _install(found: Toolchain, announce: Announce) -> None:
    prefix = found.home.parent.parent
    announce("Installing CmdStan, once")
    shutil.rmtree(prefix, ignore_errors=True)
    # In a process of its own, the download can be interrupted and meets no notebook's event loop.
    command = [sys.executable, "-P", str(_INSTALLER), f"cmdstan={CONDA_VERSION}", str(prefix)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        shutil.rmtree(prefix, ignore_errors=True)
        raise EngineError(
            f"Could not install CmdStan from conda-forge: {result.stderr.strip()}\n"
            "Check the network and the free disk space, or set CMDSTAN to a CmdStan that you have."
        )
    _receipt(found).touch()
