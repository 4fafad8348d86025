"""The options that say how to read a table, shared by `tsuga run` and `tsuga check`."""

import argparse
import csv
from collections.abc import Iterable
from typing import Any

from tsuga.errors import InputError


def _values(text: str) -> list[str]:
    """Split at commas. A value that holds one goes in double quotes."""
    return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True)) or [""]


def _option(metavar: str, text: str, **settings: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, **settings}


_OPTIONS = {
    "died": _option("COL", "trees that died (default: died)"),
    "survived": _option("COL", "trees that survived, in place of --died or --trials"),
    "trials": _option("COL", "trees alive at the start (default: n)"),
    "status": _option("COL", "each tree's status, in a file with one row a tree"),
    "dead": _option("V1,V2", "the status codes of a death", type=_values, action="extend"),
    "alive": _option(
        "V1,V2", "the living codes; rows with any other are dropped", type=_values, action="extend"
    ),
    "group": _option("COL", "the groups, or none (default: year)"),
    "plot": _option("COL", "plots with several rows; gives each its own intercept"),
    "interval": _option("COL", "time between censuses; makes the rates annual"),
    "interval_unit": _option("years|months|days", "required with --interval"),
    "predictor": _option(
        "TERM",
        "a column, a term such as 'log(dbh)', or none; repeatable (default: tot_annual_pp)",
        action="append",
    ),
    "missing": _option("drop|indicator", "drop rows that lack a predictor, or keep and flag them"),
    "species": _option("NAME", "one species, or all to pool them"),
    "where": _option("COL=V1,V2", "keep only these rows; repeatable", action="append"),
    "sheet": _option("NAME", "the sheet of a workbook, or the data frame in an rda file"),
    "encoding": _option("NAME", "of a text file that is not UTF-8, such as cp1252"),
    "decimal": _option(".|,", "the decimal mark, where the file leaves it in doubt"),
    "spellings": _option("merge|keep", "whether labels such as Clay and clay are one or two"),
}


READING = ("sheet", "encoding", "decimal")  # all that a second file of the same survey needs


def add_data_options(parser: argparse.ArgumentParser, names: Iterable[str] = _OPTIONS) -> None:
    group = parser.add_argument_group("data options")
    for name in names:
        group.add_argument(f"--{name.replace('_', '-')}", **_OPTIONS[name])


def data_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options given, as keywords for `read_survey`."""
    given = {name: value for name in _OPTIONS if (value := getattr(args, name, None)) is not None}
    if "where" in given:
        given["where"] = _conditions(given["where"])
    return given


def _conditions(texts: list[str]) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for text in texts:
        column, equals, values = text.partition("=")
        if not equals or column.endswith(("!", "<", ">")):
            raise InputError(f"--where takes COL=V1,V2, the values to keep, not {text!r}.")
        where.setdefault(column.strip(), []).extend(_values(values))
    return where
