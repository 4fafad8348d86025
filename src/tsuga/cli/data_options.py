"""The options that say how to read a table, shared by `tsuga run` and `tsuga check`."""

import argparse
import re
from collections.abc import Iterable, Sequence
from typing import Any

from tsuga.reading.conditions import split_values
from tsuga.reading.options import SPECS, flag


def add_data(parser: argparse.ArgumentParser) -> None:
    text = "CSV, TSV, xlsx, Parquet, rds or rda files, or first a study file, STUDY.toml"
    parser.add_argument("data", metavar="DATA", nargs="+", help=text)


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
                flag(name), action="extend", type=split_values, metavar=metavar, help=text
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
    return {name: value for name in SPECS if (value := getattr(args, name, None)) is not None}
