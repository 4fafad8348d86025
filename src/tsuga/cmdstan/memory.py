"""How much memory is free. psutil reports the whole machine's, even inside a container."""

from collections.abc import Iterator
from pathlib import Path

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def free_memory() -> int:
    """The bytes that new processes can use, within the limit of any container or batch job."""
    return min([psutil.virtual_memory().available, *_room_in_cgroups()])


def _room_in_cgroups() -> Iterator[int]:
    lines = _read(_MEMBERSHIP).splitlines()
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers:  # version 2
            root, limit_file, usage = _CGROUPS, "memory.max", "anon"
        elif "memory" in controllers.split(","):
            root, limit_file, usage = _CGROUPS / "memory", "memory.limit_in_bytes", "total_rss"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (root / part for part in (own, *own.parents)):
            limit = _read(folder / limit_file).strip()
            if limit.isdigit():
                # Cached files are not counted as used, because the kernel gives them up.
                stats = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
                yield int(limit) - int(stats.get(usage, 0))


def _read(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""
