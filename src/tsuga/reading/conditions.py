"""The conditions of --where, as they are typed and as `Options` holds them."""

import csv
import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from tsuga.errors import InputError

_KEY = re.compile(r"(.*?)\s*(>=|<=|!=|>|<|)$", re.DOTALL)
_TYPED = (
    re.compile(r"([^=]+?[!<>]=)(.*)", re.DOTALL),
    re.compile(r"([^=]+)==?(.*)", re.DOTALL),  # a column's own name may hold < or >
    re.compile(r"(.+[<>])(.+)", re.DOTALL),
)


class Condition(NamedTuple):
    column: str
    sign: str  # empty for equality
    values: tuple[str, ...]

    @classmethod
    def of(cls, key: str, values: tuple[str, ...]) -> Self:
        """`key` is a column, and then any sign other than =."""
        column, sign = _KEY.findall(key)[0]
        return cls(column, sign, values)

    @property
    def key(self) -> str:
        return self.column + self.sign

    @property
    def compares(self) -> bool:
        return self.sign not in ("", "!=")

    def __str__(self) -> str:
        return f"{self.column} {self.sign or '='} {', '.join(self.values)}"


def split_values(text: str) -> list[str]:
    """Split at commas. A value that holds one goes in double quotes."""
    return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True)) or [""]


def parse_conditions(texts: Iterable[str], usage: str) -> dict[str, list[str]]:
    """From `site=A,B` and `dbh>=100` to {'site': ['A', 'B'], 'dbh>=': ['100']}."""
    found: dict[str, list[str]] = {}
    for text in texts:
        match = next(filter(None, (form.fullmatch(text) for form in _TYPED)), None)
        if match is None:
            raise InputError(f"{usage}, not {text!r}.")
        found.setdefault(match[1].strip(), []).extend(split_values(match[2]))
    return found
