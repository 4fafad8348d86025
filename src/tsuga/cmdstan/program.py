"""A Stan program as one text, which can be hashed, saved or sent to another machine."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from tsuga.errors import InputError

STAN = (Path(__file__).parent.parent / "stan").resolve()

# Comments and strings come first, so that an include inside one is passed over.
_INCLUDE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"[^"\n]*"|#include\s+("[^"\n]+"|<[^>\n]+>|\S+)""", re.DOTALL
)


@dataclass(frozen=True)
class Program:
    """A Stan program. `source` has its includes written out; `optimise` adds stanc's --O1."""

    name: str
    source: str = field(repr=False)
    optimise: bool = False

    @property
    def stem(self) -> str:
        """The name in characters that make, a shell and C++ all accept."""
        return re.sub(r"[^A-Za-z0-9]", "_", self.name)[:60] or "program"


def read_program(
    path: str | os.PathLike[str], name: str | None = None, optimise: bool = False
) -> Program:
    """Read a Stan file. An `#include` is looked for beside it, then among tsuga's programs."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no Stan program at {path}.")
    return Program(name or path.stem, _expanded(path, (path.parent, STAN), ()), optimise)


def _expanded(file: Path, folders: tuple[Path, ...], within: tuple[Path, ...]) -> str:
    within = (*within, file.resolve())

    def replace(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        name = match[1].strip("\"'<>")
        found = next((folder / name for folder in folders if (folder / name).is_file()), None)
        if found is None:
            raise InputError(f"{file} includes {name}, which is not beside the program.")
        if found.resolve() in within:
            raise InputError(f"{file} includes {name} recursively. Remove that #include.")
        return _expanded(found, folders, within)

    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {file} ({error.strerror}).") from error
    return _INCLUDE.sub(replace, text)
