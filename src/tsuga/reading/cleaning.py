"""From the selected rows of a table to clean columns, with the account of what was dropped."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from tsuga import limits
from tsuga.errors import InputError
from tsuga.reading.account import Account, Filter, bias_of_dropping, dropped_table
from tsuga.reading.after_death import refuse_times_to_death, refuse_values_of_the_dead
from tsuga.reading.filters import undecided
from tsuga.reading.options import INTERVAL, UNITS_PER_YEAR, Options
from tsuga.reading.outcomes import first_reason, read_outcomes
from tsuga.reading.outliers import refuse_outliers
from tsuga.reading.repeats import refuse_copies, refuse_long_table
from tsuga.reading.table import Table
from tsuga.wording import count, listing, refuse_cells

LABELS = "labels of "  # before the name of a column that is read as a factor

_MEASUREMENT = re.compile(r"[<>~(]?\s*-?\d[\d.,]*\s*[^\d\s]{0,4}")


@dataclass(frozen=True, eq=False)
class Cleaned:
    """Both frames are indexed by line."""

    records: pd.DataFrame  # trials, died, the columns of `read_fields`, and any censuses spanned
    covariates: pd.DataFrame
    account: Account


def clean(
    table: Table,
    filters: tuple[Filter, ...],
    options: Options,
    numeric: Mapping[str, bool | None],
    may_lack: Collection[str],
    labelled: Collection[str],
) -> Cleaned:
    """Drop the rows that cannot be used. See `read_covariates` and `read_fields`."""
    outcomes, codes = read_outcomes(table, options)
    counted = outcomes["reason"].isna() if table.fates is None else outcomes["died"].notna()
    usable = table.take(counted)
    fields = read_fields(usable, options, labelled)
    covariates = read_covariates(usable, numeric, options.spellings)
    faults = gaps(usable, fields, covariates, options, may_lack, undecided(usable, options))
    reason = outcomes["reason"][counted].fillna(first_reason(faults, usable.cells.index))
    lost = reason.notna()
    outcomes.loc[counted, "reason"] = reason
    dropped = dropped_table(outcomes.dropna(subset="reason").reset_index(names="line"))
    if lost.all():
        reasons = [
            f"{why} ({count(n, 'row')})" for why, n in dropped["reason"].value_counts().items()
        ]
        raise InputError(f"No row of {table.name} can be used: {listing(reasons)}.")
    counts = outcomes.loc[counted, ["trials", "died"]].astype("int64")
    records = counts.join(fields)
    if table.fates is not None and "years" not in records:
        records["censuses"] = table.fates["censuses"]
    if "repeats" not in options.allow and table.fates is None:
        refuse_copies(table)
        if (counts["trials"] == 1).all():
            refuse_long_table(usable.take(~lost), counts["died"][~lost] == 1, options)
    if "after-death" not in options.allow:
        for _, values in covariates.items():
            refuse_values_of_the_dead(values, counts, gaps_dropped=options.missing == "drop")
        if "interval" in records:
            timed = records[records["years"] > 0]
            refuse_times_to_death(timed["interval"].rename(options.interval), timed)
    if not options.keep_outliers:
        _refuse_outliers(usable.take(~lost), records[~lost], covariates[~lost], options)
    past, bias = table.past, bias_of_dropping(counts, lost)
    filters = past.filters + filters
    read = len(table) + sum(step.rows for step in filters)
    account = Account(read, filters, codes, dropped, bias, past.files, past.joins, past.cases)
    return Cleaned(records[~lost], covariates[~lost], account)


def _refuse_outliers(
    table: Table, records: pd.DataFrame, covariates: pd.DataFrame, options: Options
) -> None:
    # Where the trees at risk are given, the other count cannot exceed them.
    if options.trials is not None:
        refuse_outliers(table, records["trials"].rename(options.trials), least_spread=10)
    else:
        for name in options.counts():
            refuse_outliers(table, table.numbers(name), least_spread=10)
    if "interval" in records:
        intervals = records["interval"].rename(options.interval)
        if table.fates is not None:  # a missed census explains a long interval
            intervals = intervals[table.fates["censuses"].loc[intervals.index] == 1]
        refuse_outliers(table, intervals)
    for _, values in covariates.select_dtypes("number").items():
        refuse_outliers(table, values)


def read_fields(table: Table, options: Options, labelled: Collection[str]) -> pd.DataFrame:
    """The labels of the `labelled` columns, and any group, plot, interval and years."""
    fields = pd.DataFrame(index=table.cells.index)
    for column in dict.fromkeys(labelled):
        found = table.require(column, "Check --formula.")
        fields[LABELS + column] = table.settled(found, options.spellings)
    for role, limit in (("group", limits.GROUPS), ("plot", limits.PLOTS)):
        if (name := getattr(options, role)) is not None:
            n_labels = len(table.labels(name).cat.categories)
            limits.refuse_above(
                limit, n_labels, f"{role}s in {name!r}", f"Choose another --{role}."
            )
            fields[role] = table.settled(name, options.spellings)
    if options.interval is not None and options.interval_unit is not None:
        interval = fields["interval"] = table.numbers(options.interval)
        # A difference of dates knows its own length, and is read in days.
        unit = "days" if is_duration(table, options.interval) else options.interval_unit
        years = fields["years"] = interval / UNITS_PER_YEAR[unit]
        refuse_cells(
            table.cited(interval[(years < 0) | (years > limits.YEARS)]),
            f"The interval {options.interval!r} is negative or above {limits.YEARS} years",
            f"Check that it is the time between censuses in {unit}. If a number stands for a "
            "missing interval, name it with --na.",
        )
    return fields


def is_duration(table: Table, name: str) -> bool:
    return pd.api.types.is_timedelta64_dtype(table[name])


def read_covariates(
    table: Table, numeric: Mapping[str, bool | None], spellings: str | None
) -> pd.DataFrame:
    """`numeric` says of each variable whether it is a number; None lets its cells decide."""
    covariates = pd.DataFrame(index=table.cells.index, columns=pd.Index([], dtype=str))
    for variable, is_number in numeric.items():
        name = table.require(source_column(variable, table), "The survey has it as a predictor.")
        numbers = None if is_number is False else _numbers(table, name, certain=bool(is_number))
        covariates[variable] = table.settled(name, spellings) if numbers is None else numbers
    return covariates


def source_column(variable: str, table: Table) -> str:
    """A column that is both a number and a category gives two variables, `year` and `C(year)`."""
    is_twin = variable.startswith("C(") and table.find(variable) is None
    return variable[2:-1] if is_twin else variable


def gaps(
    table: Table,
    fields: pd.DataFrame,
    covariates: pd.DataFrame,
    options: Options,
    may_lack: Collection[str],
    others: Sequence[tuple[pd.Series, str]] = (),
) -> list[tuple[pd.Series, str]]:
    """Each way in which a row can be incomplete: the rows, and the reason.

    `others` are further rows that lack a value, each with its column.
    """
    names = {"group": options.group, "plot": options.plot, "years": options.interval}
    names |= {name: name.removeprefix(LABELS) for name in fields.columns if LABELS in name}
    empty = [*others, *((fields[r].isna(), str(names[r])) for r in names if r in fields)]
    empty += [(values.isna(), str(n)) for n, values in covariates.items() if n not in may_lack]
    faults = []
    for rows, name in empty:
        columns = options.dates if name == INTERVAL and options.dates else (name,)
        unmatched = (table.unmatched(source_column(column, table)) for column in columns)
        faults += [*filter(None, unmatched), (rows, f"missing {' or '.join(columns)}")]
        if name == options.interval and "years" in fields:
            faults.append((fields["years"] == 0, f"{name} is zero"))
    return faults


def _numbers(table: Table, name: str, certain: bool) -> pd.Series | None:
    """None for a column of categories. One slip must not turn measurements into categories."""
    if not certain and isinstance(table[name].dtype, pd.CategoricalDtype):
        return None
    numbers, others = table.parse(name)
    if others.empty:
        return numbers
    measured = all(_MEASUREMENT.fullmatch(str(text)) for text in others.unique())
    if certain or measured or numbers.notna().any():
        return table.numbers(name, "" if certain else f"If they are categories, use 'C({name})'.")
    return None
