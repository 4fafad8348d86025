"""Where the table is: on which sheet, and under which row."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from tsuga.errors import InputError
from tsuga.reading.table import find_name, name_key
from tsuga.wording import listing

Records: TypeAlias = Sequence[Sequence[object]]


def find_header(top: Records, keys: set[str]) -> tuple[tuple[int, int], int]:
    """The score and position of the row with the most wanted names, then the most words."""
    scores = []
    for record in top:
        names = {name_key(cell) for cell in record if isinstance(cell, str)}
        scores.append((len(names & keys), sum(name[:1].isalpha() for name in names)))
        if keys and keys <= names:
            break
    best = max(scores, default=(0, 0))
    return best, scores.index(best) if scores else 0


def choose_sheet(name: str, tops: Mapping[str, Records], keys: set[str], sheet: str | None) -> str:
    if sheet is not None:
        if (found := find_name(sheet, list(tops))) is None:
            raise InputError(f"{name} has no sheet {sheet!r}. It has: {listing(tops, 40)}.")
        return found
    scores = {title: find_header(top, keys)[0] for title, top in tops.items()}
    best = max(scores, key=scores.__getitem__)
    rivals = [title for title in tops if scores[title][0] == scores[best][0] > 0]
    if len(rivals) > 1:
        raise InputError(
            f"{name} has several tables: {listing(rivals, 40)}. Choose with --sheet, or for a "
            "joined table with --join-sheet."
        )
    return best
