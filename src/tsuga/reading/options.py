"""The data options: which columns hold what, and which rows count.

Each is declared here and nowhere else. The command line and the help of `read_survey` are made
from these fields, so this module imports nothing heavy.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from tsuga.errors import InputError
from tsuga.reading.conditions import Condition, parse_conditions, split_values
from tsuga.wording import nearest

UNITS_PER_YEAR = {"years": 1.0, "months": 12.0, "days": 365.25}
COLUMNS = ("died", "survived", "trials", "status", "group", "plot", "interval")
# All that a second file of the same survey may need of its own.
READING = (
    *("sheet", "encoding", "decimal", "date_order", "na", "alive", "keep_outliers", "allow"),
    *("join", "on", "join_sheet"),
)
# The columns that --census and --dates add to a table.
END_CENSUS, END_YEAR, INTERVAL = "end_census", "end_year", "interval_years"
ALL_OTHERS = ("*",)  # as `alive`

Kind = Literal["one", "values", "terms", "conditions", "switch"]


class Spec(NamedTuple):
    """How an option is given. Without a `metavar`, its `choices` are shown."""

    kind: Kind
    metavar: str
    help: str
    choices: tuple[str, ...]


class Join(NamedTuple):
    on: tuple[tuple[str, str], ...]  # each key's column in the data, and in the other table
    sheet: str | None


def _option(metavar: str, text: str, kind: Kind = "one", choices: Iterable[str] = ()) -> Any:
    default = {"one": None, "switch": False}.get(kind, ())
    spec = Spec(kind, metavar or "|".join(choices), text, tuple(choices))
    return field(default=default, metadata={"spec": spec})


@dataclass(frozen=True)
class Options:
    """None is a role that no column has. A Survey's options spell names as its file does."""

    died: str | None = _option("COL", "The trees that died (default: died).")
    survived: str | None = _option("COL", "The trees that survived, in place of either count.")
    trials: str | None = _option("COL", "The trees alive at the start (default: n).")
    status: str | None = _option("COL", "Each tree's status, in a table with one row per tree.")
    dead: tuple[str, ...] = _option("V1,V2", "The status codes of a death.", "values")
    alive: tuple[str, ...] = _option(
        "V1,V2", "The living codes, or '*' for all others. Rows in neither are dropped.", "values"
    )
    id: tuple[str, ...] = _option(
        "COL[,COL]", "What identifies a tree, in tables with one row per tree per census.", "values"
    )
    census: str | None = _option("COL", "Each such row's date, year or census number.")
    group: str | None = _option(
        "COL", "The groups, or none (default: year, or with a census column, end_year)."
    )
    plot: str | None = _option("COL", "Plots with several rows. A preset gives each an intercept.")
    unit: str | None = _option("COL|row", "What is held out (default: the plot, or else the row).")
    interval: str | None = _option("COL", "The time between censuses. It makes the rates annual.")
    interval_unit: str | None = _option("", "The unit of the intervals.", choices=UNITS_PER_YEAR)
    dates: tuple[str, ...] = _option(
        "FROM,TO", "Two columns of dates or years, in place of an interval.", "values"
    )
    date_order: str | None = _option(
        "", "The order of day, month and year, where it is in doubt.", choices=("dmy", "mdy", "ymd")
    )
    join: tuple[str, ...] = _option("FILE", "Another table to take columns from.", "terms")
    on: tuple[str, ...] = _option(
        "COL[=COL]", "Each join's key columns, with commas between them.", "terms"
    )
    join_sheet: tuple[str, ...] = _option(
        "NAME", "Each join's sheet or R table, by default in the data's own file.", "terms"
    )
    predictor: tuple[str, ...] = _option(
        "TERM", "A column, a term such as 'log(dbh)', or none (default: tot_annual_pp).", "terms"
    )
    formula: tuple[str, ...] = _option(
        "[NAME=]RHS", "A model in lme4's notation, as in 's(dbh) + (1 | site/plot)'.", "terms"
    )
    reference: tuple[tuple[str, tuple[str, ...]], ...] = _option(
        "COL=LEVEL", "The level that a category's other levels are compared with.", "conditions"
    )
    missing: str | None = _option(
        "", "Drop rows that lack a predictor, or keep and flag them.", choices=("drop", "indicator")
    )
    na: tuple[str, ...] = _option("V1,V2", "Further missing values; COL=V in one column.", "values")
    species: str | None = _option("NAME", "One species, or all to pool them.")
    where: tuple[tuple[str, tuple[str, ...]], ...] = _option(
        "COL=V1,V2", "Keep only these rows. Also COL>=V, and > < <= !=.", "conditions"
    )
    sheet: str | None = _option("NAME", "The sheet of a workbook, or the table in an R file.")
    encoding: str | None = _option("NAME", "The encoding of text that is not UTF-8, as in cp1252.")
    decimal: str | None = _option("", "The decimal mark, where it is in doubt.", choices=".,")
    spellings: str | None = _option(
        "", "Whether labels such as Clay and clay are one or two.", choices=("merge", "keep")
    )
    keep_outliers: bool = _option("", "Use values that lie far from all the rest.", "switch")
    allow: tuple[str, ...] = _option(
        "",
        "Go on past a check of the table, because the data really are so.",
        "values",
        choices=("after-death", "layout", "repeats", "totals"),
    )

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Fill in the defaults, and refuse options that contradict each other."""
        given = {name: value for name, value in keywords.items() if value is not None}
        _check_pairs(given)
        defaults = {
            "group": END_YEAR if "census" in given else "year",
            "predictor": "tot_annual_pp",
        }
        if given.get("formula"):
            defaults = {"group": "none"}
        if "status" not in given and "survived" not in given:
            defaults["died"] = "died"
        if "status" not in given and not {"died", "survived"} <= given.keys():
            defaults["trials"] = "n"
        values = {name: _convert(name, value) for name, value in (defaults | given).items()}
        if values["group"].lower() == "none":
            del values["group"]
        options = cls(**values)
        _check_conditions(options)
        return options

    def as_keywords(self) -> dict[str, Any]:
        """The keywords of `read_survey` that give these options, with joined files by name."""
        given = {name: value for name, value in vars(self).items() if value}
        given |= {name: dict(given[name]) for name in ("where", "reference") if name in given}
        if self.census or self.dates:  # then these were made, and not given
            given = {n: value for n, value in given.items() if not n.startswith("interval")}
        return given | {"group": self.group or "none", "predictor": self.predictor or "none"}

    def for_another_file(self, keywords: Mapping[str, Any]) -> Self:
        """The options for new rows or a hold-out file. Sheet, encoding and joins start afresh."""
        if unknown := set(keywords) - set(READING):
            raise InputError(f"{unknown.pop()!r} is not one of the options {', '.join(READING)}.")
        given = {name: _convert(name, v) for name, v in keywords.items() if v is not None}
        for name in {"na", "allow"} & set(given):
            given[name] += getattr(self, name)
        on = self.on if given.keys() & {"join", "join_sheet"} else ()
        fresh = replace(self, sheet=None, encoding=None, join=(), on=on, join_sheet=())
        return replace(fresh, **given)

    def conditions(self) -> list[Condition]:
        return [Condition.of(*each) for each in self.where]

    def joins(self) -> list[Join]:
        """Keys and sheets go with the joins in order. One --on can serve them all."""
        size = len(self.join or self.join_sheet)
        if bool(size) != bool(self.on):
            raise InputError("--join names another table and --on its key columns; give both.")
        on = [",".join(self.on)] * size if 1 in (size, len(self.on)) else self.on
        sheets = self.join_sheet or [""] * size
        if not len(on) == len(sheets) == size:
            raise InputError(
                "Give one --on for each --join, in the same order. If any has a --join-sheet, "
                "give one for each, with '' for a file that has no sheets."
            )
        keys = [[key.partition("=") for key in split_values(text)] for text in on]
        return [
            Join(tuple((a.strip(), (b or a).strip()) for a, _, b in own), sheet or None)
            for own, sheet in zip(keys, sheets, strict=True)
        ]

    def columns(self) -> dict[str, str]:
        """The column of each role that has one."""
        return {role: name for role in COLUMNS if (name := getattr(self, role)) is not None}

    def counts(self) -> list[str]:
        """The columns that count trees, with the trees at risk first."""
        return [name for name in (self.trials, self.died, self.survived) if name is not None]


SPECS: dict[str, Spec] = {option.name: option.metadata["spec"] for option in fields(Options)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def numpydoc() -> str:
    """The options as entries of a function's Parameters section."""
    types = {
        "one": "str",
        "switch": "bool",
        "conditions": "dict of column to values, or str or list",
    }
    entries = []
    for name, spec in SPECS.items():
        kind = types.get(spec.kind, "str or list")
        if spec.choices:
            kind = f"{{{', '.join(map(repr, spec.choices))}}}"
            kind += " or a list of them" if spec.kind == "values" else ""
        entries.append(f"{name} : {kind}, optional\n        {spec.help}")
    return "\n    ".join(entries)


def _convert(name: str, value: Any) -> Any:
    """A keyword's value as `Options` holds it."""
    if name not in SPECS:
        raise InputError(f"There is no data option {name!r}.{nearest(name, SPECS)}")
    spec = SPECS[name]
    if spec.kind == "switch":
        if value not in (True, False):
            raise InputError(f"{flag(name)} is True or False, not {value!r}.")
        return bool(value)
    if spec.kind == "conditions":
        if not isinstance(value, Mapping):
            value = parse_conditions(_texts(value), f"{flag(name)} takes {spec.metavar}")
        return tuple((str(column), _texts(values)) for column, values in value.items())
    if name == "join":  # by name alone, since options are saved and shown
        files = value if isinstance(value, list | tuple) else [value]
        paths = (f if isinstance(f, str | os.PathLike) else "a DataFrame" for f in files)
        return tuple(Path(path).name for path in paths)
    if name in ("na", "allow", "id", "dates") and isinstance(value, str):
        value = value.split(",")  # as messages suggest them
    if name == "formula" and isinstance(value, Mapping):
        value = [f"{key}={text}" for key, text in value.items()]
    texts = _texts(value)
    if spec.choices and (wrong := [text for text in texts if text not in spec.choices]):
        choices = " or ".join(map(repr, spec.choices))
        raise InputError(f"{flag(name)} is {choices}, not {wrong[0]!r}.")
    if name == "predictor":
        return tuple(dict.fromkeys(t.strip() for t in texts if t.strip().lower() != "none"))
    if spec.kind in ("terms", "values"):
        return texts
    if len(texts) != 1:
        raise InputError(f"{flag(name)} takes one value, not {value!r}.")
    return texts[0]


def _texts(values: object) -> tuple[str, ...]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(str, values))
    return (str(values),)


def _check_conditions(options: Options) -> None:
    if options.dates and len(set(options.dates)) != 2:
        raise InputError("--dates takes two columns, FROM,TO.")
    for condition in options.conditions():
        if condition.compares and len(condition.values) != 1:
            raise InputError(
                f"--where compares {condition.column!r} with one number or date, not with "
                f"{', '.join(condition.values)}. Write decimals with a point."
            )


def _check_pairs(given: Mapping[str, Any]) -> None:
    if ("status" in given) != ("dead" in given) or ("alive" in given and "status" not in given):
        raise InputError("--status names the column and --dead its codes for a death; give both.")
    if "status" in given and given.keys() & {"died", "survived", "trials"}:
        raise InputError(
            "With --status each row is one tree; leave out --died, --survived and --trials."
        )
    if {"died", "survived", "trials"} <= given.keys():
        raise InputError("Any two of --died, --survived and --trials fix the third; give two.")
    if ("id" in given) != ("census" in given) or ("id" in given and "status" not in given):
        raise InputError(
            "One row per tree per census needs --id, --census, --status and --dead; give them all."
        )
    if len(timing := [flag(name) for name in ("census", "dates", "interval") if name in given]) > 1:
        raise InputError(
            f"{timing[0]} and {timing[1]} would each set the intervals; give one. For one row per "
            "tree per census, annual rates come from a --census that holds dates or years."
        )
    if "interval_unit" in given and "interval" not in given:
        raise InputError("--interval-unit needs --interval, the column of times between censuses.")
