"""The options that say how to read a table, shared by `tsuga run` and `tsuga check`."""

import argparse
import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any

from tsuga.errors import InputError
from tsuga.reading.options import SPECS, flag


def add_data_options(parser: argparse.ArgumentParser, names: Iterable[str] = SPECS) -> None:
    group = parser.add_argument_group("data options")
    for name in names:
        kind, metavar, text, _ = SPECS[name]
        if kind == "switch":
            group.add_argument(flag(name), action="store_true", default=None, help=text)
        elif kind == "one":
            group.add_argument(flag(name), metavar=metavar, help=text)
        elif kind == "values":
            group.add_argument(
                flag(name), action="extend", type=_values, metavar=metavar, help=text
            )
        else:
            group.add_argument(
                flag(name), action="append", metavar=metavar, help=f"{text} Repeatable."
            )


def attach_negative_codes(argv: Sequence[str]) -> list[str]:
    """Write `--na -99,-88` as `--na=-99,-88`, since argparse would take the list for an option."""
    lists = {flag(name) for name, spec in SPECS.items() if spec.kind == "values"}
    words: list[str] = []
    for word in argv:
        if words and words[-1] in lists and re.match(r"-[^-]", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def data_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options given, as keywords for `read_survey`."""
    given = {name: value for name in SPECS if (value := getattr(args, name, None)) is not None}
    return {
        name: _conditions(name, value) if SPECS[name].kind == "conditions" else value
        for name, value in given.items()
    }


def _values(text: str) -> list[str]:
    """Split at commas. A value that holds one goes in double quotes."""
    return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True)) or [""]


def _conditions(name: str, texts: list[str]) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for text in texts:
        column, equals, values = text.partition("=")
        if not equals or column.endswith(("!", "<", ">")):
            raise InputError(f"{flag(name)} takes {SPECS[name].metavar}, not {text!r}.")
        where.setdefault(column.strip(), []).extend(_values(values))
    return where
