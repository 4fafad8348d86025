"""Which rows of a table belong to the survey: the species, --where, and no rows of totals."""

import operator
import re
from datetime import date

import pandas as pd

from tsuga.errors import InputError
from tsuga.reading.account import Filter
from tsuga.reading.after_death import refuse_values_of_the_dead
from tsuga.reading.conditions import Condition
from tsuga.reading.dates import read_times
from tsuga.reading.labels import MISSING, in_order, matches
from tsuga.reading.options import Options
from tsuga.reading.species import species_columns
from tsuga.reading.summary_rows import find_totals
from tsuga.reading.table import Table
from tsuga.wording import listing, nearest, refuse_cells

_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def conditions(table: Table, options: Options) -> list[Condition]:
    """The conditions on the columns that this table has, with comparisons last."""
    named = ((table.find(each.column), each) for each in options.conditions())
    found = [each._replace(column=name) for name, each in named if name]
    found.sort(key=lambda each: each.compares)
    columns = species_columns(table)
    if options.species is None or options.species == "all" or not columns:
        return found
    wanted = (options.species,)
    holding = (c for c in columns if matches(table.labels(c), wanted, options.spellings).any())
    return [Condition(next(holding, columns[0]), "", wanted), *found]


def failing(table: Table, condition: Condition, options: Options) -> pd.Series:
    """The rows that a condition rules out. One with nothing to compare is not among them."""
    if condition.compares:
        values, limit = _compared(table, condition, options)
        passing: pd.Series = _SIGNS[condition.sign](values, limit)
        return values.notna() & ~passing
    found = matches(table.labels(condition.column), condition.values, options.spellings)
    return found if condition.sign else ~found


def undecided(table: Table, options: Options) -> list[tuple[pd.Series, str]]:
    """The rows that each comparison cannot judge, and its column.

    They are dropped as incomplete, and not filtered out, because it is often the dead that lack
    a measurement, and only dropped rows are checked for that bias.
    """
    comparisons = (each for each in conditions(table, options) if each.compares)
    return [(_compared(table, each, options)[0].isna(), each.column) for each in comparisons]


def select(table: Table, options: Options) -> tuple[Table, tuple[Filter, ...]]:
    """The rows that pass every filter, and how many each filter left out."""
    filters = []
    totals, doubtful = find_totals(table, options)
    if totals.any():
        filters.append(Filter("totals of other rows", int(totals.sum())))
        table = table.take(~totals)
    for condition in conditions(table, options):
        out = failing(table, condition, options)
        if condition.compares:
            _refuse_losing_the_dead(table, condition, out, options)
        filters.append(Filter(_rule(table, condition, out), int(out.sum())))
        table = table.take(~out)
    refuse_cells(
        doubtful[doubtful.index.isin(table.cells.index)],
        "Some rows seem to summarise the others, though they are not their exact sum",
        "Delete those rows. If they are ordinary rows, give `--allow totals`.",
    )
    return table, tuple(filters)


def refuse_idle_exclusions(table: Table, options: Options) -> None:
    """A misspelt value after != would keep the very rows that it was meant to leave out."""
    for each in conditions(table, options):
        real = not MISSING.intersection(each.values)
        if each.sign == "!=" and real and not failing(table, each, options).any():
            raise InputError(f"{each} leaves out no row.{_choices(table, each)}")


def _rule(table: Table, condition: Condition, out: pd.Series) -> str:
    """Why the rows are left out. It is an error if they all are."""
    column, sign, values = condition
    if out.all():
        raise InputError(f"No row is left with {condition}.{_choices(table, condition)}")
    if sign:
        return f"{column} is {'' if sign == '!=' else f'not {sign} '}{listing(values)}"
    labels = table.labels(column)
    blank = int((labels.isna() & out).sum())
    kept = listing([str(text) for text in labels[~out].dropna().unique()] or values)
    return f"{column} is not {kept}" + (f" ({blank:,} with no value)" if blank else "")


def _choices(table: Table, condition: Condition) -> str:
    known = list(in_order(table.labels(condition.column)).cat.categories)
    if condition.compares:
        return f" The column runs from {known[0]} to {known[-1]}."
    return f"{nearest(listing(condition.values), known)} The column has: {listing(known, 40)}."


def _compared(table: Table, condition: Condition, options: Options) -> tuple[pd.Series, float]:
    """The column and the value as numbers, or as days."""
    column, text = condition.column, condition.values[0].strip()
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text):
        remedy = "To compare dates in --where, write the date in full, as in 2011-05-02."
        return table.numbers(column, remedy), float(text)
    try:
        day = (date.fromisoformat(text) - date(1970, 1, 1)).days
    except ValueError:
        raise InputError(
            f"--where compares {column!r} with a number, or a date such as 2011-05-02, and "
            f"{text!r} is neither."
        ) from None
    times = read_times(table, [column], options.date_order)
    if times.kind != "dates":
        raise InputError(f"Column {column!r} has no dates, so compare it with a number.")
    return pd.Series(times.values[:, 0], table.cells.index, name=column), day


def _refuse_losing_the_dead(
    table: Table, condition: Condition, out: pd.Series, options: Options
) -> None:
    """A diameter of 0 for every dead tree would let `dbh>=100` filter out all the deaths."""
    if options.status and table.fates is None and "after-death" not in options.allow:
        dead = matches(table.labels(options.status), options.dead, options.spellings)
        counts = pd.DataFrame({"trials": 1, "died": dead.astype(int)})
        if (out & dead).any():
            values = _compared(table, condition, options)[0]
            refuse_values_of_the_dead(values, counts, gaps_dropped=True)
