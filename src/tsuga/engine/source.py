"""The text of a Stan program, with its includes written out."""

import re
from pathlib import Path

from tsuga.errors import InputError

STAN = (Path(__file__).parent.parent / "stan").resolve()

# Comments come first, so that an include inside one is passed over.
_INCLUDE = re.compile(r"""//[^\n]*|/\*.*?\*/|#include\s+["<']?([^\s">']+)[">']?""", re.DOTALL)


def include_folders(program: Path) -> tuple[Path, Path]:
    """Where an `#include` is looked for, in order, by `inlined` and by stanc alike."""
    return program.parent, STAN


def inlined(program: Path) -> str:
    """One text that can be hashed, saved or sent to another machine."""

    def expand(file: Path, within: tuple[Path, ...]) -> str:
        def replace(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0]
            places = (folder / match[1] for folder in include_folders(program))
            found = next((place for place in places if place.is_file()), None)
            if found is None:
                raise InputError(f"{file} includes {match[1]}, which is not beside the program.")
            if found in within:
                raise InputError(f"{file} includes {match[1]} recursively. Remove that #include.")
            return expand(found, (*within, found))

        return _INCLUDE.sub(replace, file.read_text(encoding="utf-8-sig", errors="replace"))

    if not program.is_file():
        raise InputError(f"There is no Stan program at {program}.")
    return expand(program, (program,))
