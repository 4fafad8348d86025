"""New rows in a survey's terms: plots to predict, or a hold-out set to score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.arrays import Bools
from tsuga.data.design import Design
from tsuga.data.factors import coded_by_label, known_first, new_factor
from tsuga.data.rows import GROUP, PLOT, Factor, Rows
from tsuga.errors import InputError
from tsuga.reading.account import Account, dropped_table
from tsuga.reading.cleaning import Cleaned, clean, gaps, read_covariates, read_fields
from tsuga.reading.files import Files, Source, Sources, as_sources
from tsuga.reading.filters import conditions, failing, select
from tsuga.reading.options import END_CENSUS, END_YEAR, INTERVAL, Options
from tsuga.reading.outcomes import read_count
from tsuga.reading.preparation import prepare
from tsuga.reading.species import species_columns, with_genus
from tsuga.reading.table import Table
from tsuga.wording import lines, naming_files, refuse_cells


@dataclass(frozen=True, eq=False)
class NewRows:
    rows: Rows
    labels: Mapping[str, tuple[str, ...]]  # per factor, the survey's followed by the unseen ones
    outside: Bools  # some predictor lies outside the survey's range
    covariates: pd.DataFrame
    account: Account

    @property
    def groups(self) -> tuple[str, ...]:
        return self.labels[GROUP]

    @property
    def plots(self) -> tuple[str, ...]:
        return self.labels.get(PLOT, ())

    @property
    def by_label(self) -> Rows:
        """The rows, with codes that give an unseen level the same random effects in any table."""
        factors = self.rows.factors.items()
        coded = {name: coded_by_label(f, self.labels[name], f.codes) for name, f in factors}
        return replace(self.rows, factors=coded)


def make_rows(
    records: pd.DataFrame,
    covariates: pd.DataFrame,
    design: Design,
    factors: Mapping[str, Factor],
    unit: str | None,
    nested: tuple[str, ...],
) -> Rows:
    """From frames indexed by line."""
    per_census = "censuses" in records and bool((records["censuses"] > 1).any())
    years = records.get("censuses" if per_census else "years")
    return Rows(
        line=records.index.to_numpy(np.int64, copy=True),
        trials=records["trials"].to_numpy(np.int64, copy=True),
        died=records["died"].to_numpy(np.int64, copy=True),
        x=np.ascontiguousarray(design.encode(covariates)),
        factors=factors,
        years=None if years is None else years.to_numpy(np.float64, copy=True),
        unit=unit,
        columns=tuple(column.name for column in design.columns),
        nested=nested,
        predictors=design.predictors,
        per_census=per_census,
    ).read_only()


def read_new(
    design: Design,
    fitted: Rows,
    source: Sources,
    joined: Sequence[Source],
    options: Options,
    horizon: float | None,
    outcomes: bool,
    trials: int,
) -> NewRows:
    """See `Survey.read_new`. `options` are the survey's, with the new file's sheet and encoding."""
    _check_request(options, horizon, trials)
    named = [name for factor in fitted.factors.values() for name in factor.columns]
    wanted = [*options.columns().values(), *design.formula.variables, *named]
    wanted += [each.column for each in options.conditions()]
    sources, files = as_sources(source), Files()
    if len(sources) > 1 and not outcomes:
        raise InputError("Give the rows to predict in one table.")
    if options.census or options.dates:
        own = files.read(sources[0], [*wanted, *options.id, *options.dates], options)
        options = _own_timing(own, options, horizon, outcomes)
    table, found = prepare(files, sources, joined, wanted, options)
    if found.interval != options.interval and options.census:
        raise InputError(
            f"{options.census!r} must hold dates or years in both the survey and {table.name}, or "
            "census numbers in both, so that their rates have one unit."
        )
    with naming_files(table.past.files):
        options = _present_columns(table, found, horizon, outcomes)
        return _encode(design, fitted, table, options, horizon, outcomes, trials)


def _own_timing(table: Table, options: Options, horizon: float | None, outcomes: bool) -> Options:
    """New rows are plain intervals, unless they have the survey's columns for making them."""
    if options.census:
        makes = outcomes
    else:
        makes = all(map(table.find, options.dates)) or bool(options.joins() and horizon is None)
    if makes and not any(map(table.find, (END_CENSUS, END_YEAR, INTERVAL))):
        return options
    return replace(options, id=(), census=None, dates=())


def _encode(
    design: Design,
    fitted: Rows,
    table: Table,
    options: Options,
    horizon: float | None,
    outcomes: bool,
    trials: int,
) -> NewRows:
    known = [label for key, f in fitted.factors.items() if key != PLOT for label in f.labels]
    table = with_genus(table, options, known + [x for v in design.variables for x in v.levels])
    numeric = {variable.name: not variable.levels for variable in design.variables}
    labelled = _factor_columns(table, fitted)
    if outcomes:
        cleaned = clean(*select(table, options), options, numeric, design.may_lack, labelled)
    else:
        cleaned = _to_predict(table, options, numeric, design.may_lack, labelled, trials)
    records, covariates = cleaned.records.copy(), cleaned.covariates.copy()
    if horizon is not None:
        records["years"] = float(horizon)
    factors, labels = {}, {}
    for key, factor in fitted.factors.items():
        factors[key], labels[key] = new_factor(records, key, factor, options.spellings)
    for v in design.variables:
        if v.levels:
            covariates[v.name] = known_first(v.levels, covariates[v.name], options.spellings)
    rows = make_rows(records, covariates, design, factors, fitted.unit, fitted.nested)
    outside, kept = design.outside(covariates), covariates.reset_index(drop=True)
    return NewRows(rows, labels, outside, kept, cleaned.account)


def _factor_columns(table: Table, fitted: Rows) -> list[str]:
    """Those of the formulas' factors. New rows may lack the columns of the held-out unit."""
    found = []
    for key, factor in fitted.factors.items():
        for name in () if key in (GROUP, PLOT) else factor.columns:
            if key not in fitted.unit_factors:
                table.require(name, "The models vary by it. Give any new label for a new level.")
            if table.find(name):
                found.append(name)
    return found


def _check_request(options: Options, horizon: float | None, trials: int) -> None:
    if horizon is not None and options.interval is None:
        raise InputError(
            "This survey has no census intervals, so its rates are per census and a horizon in "
            "years has no meaning. Leave out --horizon, or fit again with --interval."
        )
    if horizon is not None and not 0 < horizon <= limits.YEARS:
        raise InputError(f"The horizon must be above 0 and at most {limits.YEARS} years.")
    if not 1 <= trials <= limits.TREES_PER_ROW or trials % 1:
        raise InputError(
            f"The trees per row must be a whole number from 1 to {limits.TREES_PER_ROW:,}."
        )


def _present_columns(
    table: Table, options: Options, horizon: float | None, outcomes: bool
) -> Options:
    """The options under the new table's names, without the columns that it may lack."""
    optional = {"plot"} if outcomes else {"plot", "died", "survived", "trials", "status"}
    if horizon is not None:
        options = replace(options, interval=None)
    for role, name in options.columns().items():
        remedy = f"The survey has it as --{role}."
        if name in (END_CENSUS, END_YEAR):
            remedy += " It is the census or year in which each row's interval ends."
        if role == "interval":
            remedy = "Rates are annual, so give that column or `--horizon YEARS`."
        found = table.find(name) if role in optional else table.require(name, remedy)
        options = replace(options, **{role: found})  # type: ignore[arg-type]
    return options


def _to_predict(
    table: Table,
    options: Options,
    numeric: dict[str, bool],
    may_lack: frozenset[str],
    labelled: list[str],
    trials: int,
) -> Cleaned:
    _refuse_other_populations(table, options, labelled)
    fields = read_fields(table, options, labelled)
    covariates = read_covariates(table, numeric, options.spellings)
    faults = gaps(table, fields, covariates, options, may_lack)
    if options.trials is not None:
        trees = read_count(table, options.trials)
    elif options.died is not None and options.survived is not None:
        trees = read_count(table, options.died) + read_count(table, options.survived)
    else:
        trees = pd.Series(1 if options.dead else trials, index=fields.index)
    faults.append((trees.isna(), f"missing {options.trials or 'count of trees'}"))
    if found := [f"{why} on {lines(fields.index[rows])}" for rows, why in faults if rows.any()]:
        raise InputError(
            f"Some rows of {table.name} cannot be predicted: {'; '.join(found)}. "
            "Complete them or remove them."
        )
    nothing = dropped_table(pd.DataFrame(columns=["line", "reason", "trials", "died"]))
    account = Account(len(table), (), (), nothing, None)
    return Cleaned(fields.assign(trials=trees, died=0), covariates, account)


def _refuse_other_populations(table: Table, options: Options, labelled: list[str]) -> None:
    factors = (options.group, options.plot, *map(table.find, labelled))
    for condition in conditions(table, options):
        column = condition.column
        # A fit to some years or plots is there to predict the others, as unseen ones.
        if column in factors and column not in species_columns(table):
            continue
        labels = table.labels(column)
        refuse_cells(
            labels[labels.notna() & failing(table, condition, options)],
            f"The survey has only {condition}, and {table.name} has others",
            "Remove those rows, or remove the column to predict them with this fit all the same.",
        )
