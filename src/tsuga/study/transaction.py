"""Replace a folder's files all at once, so that a crash leaves the old ones or the new ones.

New files go to a hidden staging folder. One rename commits them, and they are then moved into
place; whoever finds that step unfinished finishes it. Other people's files are left alone.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

_STAGING, _COMMITTED, _LOCK, _STALE = ".tsuga-staging", ".tsuga-committed", ".tsuga-lock", ".stale"


def holds_files(folder: Path) -> bool:
    """Whether anything is there besides an interrupted first save and a desktop's own files."""
    ignored = (_STAGING, _LOCK, ".DS_Store")
    return folder.exists() and any(entry.name not in ignored for entry in folder.iterdir())


def files_under(folder: Path) -> list[str]:
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The folder to this process alone, with any committed change finished."""
    with FileLock(folder / _LOCK):
        _finish(folder)
        yield


def settle(folder: Path) -> None:
    """Finish an interrupted change. A folder without one may be read-only."""
    if (folder / _COMMITTED).exists():
        with locked(folder):
            return


@contextmanager
def replacing(folder: Path, old: Iterable[str]) -> Iterator[Path]:
    """Yield a folder for the files that are to take the place of `old`. Hold `locked` around it."""
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        yield staging
        stale = set(old) - set(files_under(staging))
        (staging / _STALE).write_text(json.dumps(sorted(stale)))
        for name in files_under(staging):
            with (staging / name).open("rb") as file:
                os.fsync(file.fileno())
        staging.rename(folder / _COMMITTED)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _finish(folder)


def _finish(folder: Path) -> None:
    committed = folder / _COMMITTED
    if (committed / _STALE).exists():
        # The list comes from a file that anyone may have written, so it is trusted no further.
        for name in set(json.loads((committed / _STALE).read_text())) & set(files_under(folder)):
            (folder / name).unlink()
        for name in set(files_under(committed)) - {_STALE}:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (committed / name).replace(folder / name)
    shutil.rmtree(committed, ignore_errors=True)
