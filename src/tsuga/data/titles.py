"""The user's own words for columns, as in `--label 'dbh=Diameter (mm)'`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from tsuga.errors import InputError
from tsuga.reading.table import find_name
from tsuga.wording import could_be_year, listing, nearest

_LONGEST = 80


@dataclass(frozen=True)
class Labels:
    """A column without a label goes by its own name."""

    texts: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(
        cls, given: Mapping[str, str] | Sequence[str] | str | None, columns: Iterable[str]
    ) -> Self:
        if isinstance(given, Mapping):
            given = [f"{name}={text}" for name, text in given.items()]
        known, found = list(dict.fromkeys(columns)), {}
        for item in [given] if isinstance(given, str) else given or ():
            name, _, text = (" ".join(part.split()) for part in item.partition("="))
            if not 0 < len(text) <= _LONGEST:
                raise InputError(
                    f"--label takes a column and up to {_LONGEST} characters, as in "
                    f"'dbh=Diameter (mm)', not {item!r}."
                )
            if (column := find_name(name, known)) is None:
                raise InputError(
                    f"--label names {name!r}, which this run does not use."
                    f"{nearest(name, known)} It uses {listing(known, 30)}."
                )
            found[column] = text
        return cls(tuple(found.items()))

    def title(self, column: str) -> str:
        """For an axis or a heading, with its unit."""
        return dict(self.texts).get(column, column)

    def name(self, column: str) -> str:
        """For the middle of a sentence, without its unit."""
        if column not in dict(self.texts):
            return ":".join(map(self.name, column.split(":"))) if ":" in column else column
        text = self._parts(column)[0]
        return text[0].lower() + text[1:] if text[1:2].islower() else text

    def amount(self, column: str, value: float) -> str:
        unit = self._parts(column)[1] if column in dict(self.texts) else ""
        is_year = not unit and could_be_year(value) and value % 1 == 0
        return f"{value:z{'' if is_year else ','}.10g} {unit}".strip()

    def within(self, text: str) -> str:
        """A term such as log(dbh):rain, with labels in place of the columns' names."""
        names = sorted(dict(self.texts), key=len, reverse=True)
        pattern = rf"(?<![\w.])({'|'.join(map(re.escape, names))})(?![\w.(])"
        return re.sub(pattern, lambda found: self.name(found[1]), text) if names else text

    def _parts(self, column: str) -> tuple[str, str]:
        found = re.fullmatch(r"(.+?) ?\(([^()]*)\)", self.title(column))
        return (found[1], found[2]) if found else (self.title(column), "")
