"""The data options: which columns hold what, and which rows count."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from tsuga.errors import InputError
from tsuga.reading.labels import label
from tsuga.wording import nearest

UNITS_A_YEAR = {"years": 1.0, "months": 12.0, "days": 365.25}
COLUMNS = ("died", "survived", "trials", "status", "group", "plot", "interval")
_CHOICES = {
    "missing": ("drop", "indicator"),
    "interval_unit": tuple(UNITS_A_YEAR),
    "decimal": (".", ","),
    "spellings": ("merge", "keep"),
}


@dataclass(frozen=True)
class Options:
    """None is a role that no column has. A Survey's options spell names as its file does."""

    died: str | None = None
    survived: str | None = None
    trials: str | None = None
    status: str | None = None
    dead: tuple[str, ...] = ()
    alive: tuple[str, ...] = ()
    group: str | None = None
    plot: str | None = None
    interval: str | None = None
    interval_unit: str | None = None
    predictor: tuple[str, ...] = ()
    missing: str | None = None
    species: str | None = None
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    spellings: str | None = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Fill in the defaults, and refuse options that contradict each other."""
        given = {name: value for name, value in keywords.items() if value is not None}
        _check_names(given)
        _check_pairs(given)
        defaults = {"group": "year", "predictor": "tot_annual_pp"}
        if "status" not in given and "survived" not in given:
            defaults["died"] = "died"
        if "status" not in given and not {"died", "survived"} <= given.keys():
            defaults["trials"] = "n"
        given = defaults | given
        terms = [str(term).strip() for term in _several(given.pop("predictor"))]
        where = dict(given.pop("where", ()))
        codes: dict[str, Any] = {name: _labels(given.pop(name, ())) for name in ("dead", "alive")}
        texts: dict[str, Any] = {name: str(value) for name, value in given.items()}
        if texts["group"].lower() == "none":
            del texts["group"]
        return cls(
            predictor=tuple(dict.fromkeys(term for term in terms if term.lower() != "none")),
            where=tuple((str(column), _labels(values)) for column, values in where.items()),
            **(texts | codes),
        )

    def columns(self) -> dict[str, str]:
        """The column of each role that has one."""
        return {role: name for role in COLUMNS if (name := getattr(self, role)) is not None}


def _several(values: object) -> list[object]:
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def _labels(values: object) -> tuple[str, ...]:
    return tuple(label(value) for value in _several(values))


def _check_names(given: Mapping[str, Any]) -> None:
    known = [field.name for field in fields(Options)]
    for name, value in given.items():
        if name not in known:
            raise InputError(f"There is no data option {name!r}.{nearest(name, known)}")
        if name in _CHOICES and value not in _CHOICES[name]:
            choices = " or ".join(map(repr, _CHOICES[name]))
            raise InputError(f"--{name.replace('_', '-')} is {choices}, not {value!r}.")
    if not isinstance(given.get("where", {}), Mapping):
        raise InputError("`where` maps a column to its values, as in {'site': ['A', 'B']}.")


def _check_pairs(given: Mapping[str, Any]) -> None:
    if ("status" in given) != ("dead" in given) or ("alive" in given and "status" not in given):
        raise InputError("--status names the column and --dead its codes for a death; give both.")
    if "status" in given and given.keys() & {"died", "survived", "trials"}:
        raise InputError(
            "With --status each row is one tree; leave out --died, --survived and --trials."
        )
    if {"died", "survived", "trials"} <= given.keys():
        raise InputError("Any two of --died, --survived and --trials fix the third; give two.")
    if ("interval" in given) != ("interval_unit" in given):
        raise InputError("--interval COL and --interval-unit years|months|days go together.")
