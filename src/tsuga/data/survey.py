"""The Survey: clean rows, their labels and encoding, and the account of how they were read."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.arrays import Floats
from tsuga.data.design import Design, Term, fit_design
from tsuga.data.formula import Formula
from tsuga.data.new_rows import NewRows, freeze, make_rows, read_new
from tsuga.data.notes import caveats
from tsuga.data.rows import Rows
from tsuga.errors import InputError
from tsuga.reading.account import Account
from tsuga.reading.cleaning import Cleaned
from tsuga.reading.files import Source
from tsuga.reading.labels import in_order, timeline
from tsuga.reading.options import Options
from tsuga.wording import count, listing


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """A table of tree deaths, ready for any model. `read_survey` makes one."""

    rows: Rows
    groups: tuple[str, ...]
    plots: tuple[str, ...]
    design: Design
    options: Options
    account: Account
    source: str
    simulated: bool
    _covariates: pd.DataFrame

    @property
    def covariates(self) -> pd.DataFrame:
        """The predictor columns as read, under the user's names, aligned with `rows`."""
        return self._covariates.copy()

    @property
    def terms(self) -> tuple[Term, ...]:
        """One for each column of `rows.x`."""
        return self.design.terms

    @property
    def variables(self) -> tuple[str, ...]:
        return self.design.formula.variables

    @cached_property
    def groups_ordered(self) -> bool:
        """Whether the groups are numbers or dates, so that later ones follow earlier ones."""
        return timeline(self.groups) is not None

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return tuple(caveats(self))

    @cached_property
    def digest(self) -> str:
        """A hash of what the models see. File names, column names and lines are not in it."""
        rows, design = self.rows, self.design
        levels = [variable.levels for variable in design.variables]
        shape = [
            len(rows),
            rows.years is None,
            self.groups,
            self.plots,
            design.formula.code,
            levels,
        ]
        digest = hashlib.sha256(json.dumps(shape).encode())
        values = [c.cat.codes if c.dtype == "category" else c for _, c in self._covariates.items()]
        for column in (rows.trials, rows.died, rows.group, rows.plot, rows.years, *values):
            if column is not None:
                # One bit pattern for every NaN, and one for zero.
                numbers = np.nan_to_num(np.asarray(column, dtype="<f8"), nan=np.inf) + 0.0
                digest.update(numbers.tobytes())
        return digest.hexdigest()

    def grid(self, variable: str, points: int = 60) -> tuple[np.ndarray, Floats]:
        """Values across the variable's range, or its levels, and x with the others typical."""
        return self.design.grid(variable, points)

    def read_new(
        self,
        source: Source,
        *,
        horizon: float | None = None,
        outcomes: bool = False,
        trials: int = 10,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: Literal[".", ","] | None = None,
    ) -> NewRows:
        """Read other rows with this survey's columns, encoding and scaling.

        Rows to predict need no outcome, and none is ever dropped; `trials` stands in for a
        missing column of trees, and `horizon`, in years, replaces their intervals. With
        `outcomes` they are a hold-out set, filtered and cleaned as the survey was.
        """
        decimal_mark = decimal or self.options.decimal
        options = replace(self.options, sheet=sheet, encoding=encoding, decimal=decimal_mark)
        return read_new(self, source, options, horizon, outcomes, trials)

    def save(self, folder: Path) -> None:
        """Write the files survey*.* that `load_survey` reads."""
        from tsuga.data.store import save_survey

        save_survey(self, Path(folder))

    def describe(self) -> str:
        """What was read, what was left out and why, and the caveats."""
        rows, options = self.rows, self.options
        sheet = f", sheet {options.sheet}" if options.sheet else ""
        simulated = " (SIMULATED data, not a real forest)" if self.simulated else ""
        rate = rows.died.sum() / rows.trials.sum()
        text = [
            f"Read: {count(self.account.read, 'row')} from {self.source}{sheet}{simulated}",
            *self.account.describe(),
            f"Used: {self._size()} ({rate:.2%} per census)",
        ]
        if options.species is not None:
            text.append(f"Species: {options.species}")
        if options.group is not None:
            text.append(f"Groups: {rows.n_groups:,} by {options.group} ({listing(self.groups)})")
        if options.plot is not None:
            text.append(f"Plots: {rows.n_plots:,} by {options.plot}")
        if rows.years is not None:
            span = f"{rows.years.min():.3g} to {rows.years.max():.3g} years"
            text.append(f"Intervals: {span} by {options.interval}, so fitted rates are annual")
        text.append("Predictors:" if self.terms else "Predictors: none")
        text += [f"  {term.name}: mean {term.mean:.6g}, sd {term.sd:.6g}" for term in self.terms]
        return "\n".join(text + [f"Note: {note}" for note in self.notes])

    def _size(self) -> str:
        trees, deaths = count(self.rows.trials.sum(), "tree"), count(self.rows.died.sum(), "death")
        return f"{count(len(self.rows), 'row')}, {trees}, {deaths}"

    def __repr__(self) -> str:
        name = self.source + (" (SIMULATED)" if self.simulated else "")
        terms = listing(self.options.predictor) or "none"
        return f"<Survey {name}: {self._size()}, {count(len(self.groups), 'group')}; x: {terms}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        freeze(self.rows)  # pickling forgets that an array was read-only


def assemble(
    cleaned: Cleaned, formula: Formula, options: Options, source: str, simulated: bool
) -> Survey:
    """Number the groups and plots of clean rows, and learn the encoding of their predictors."""
    records, covariates = _ordered(cleaned.records), _ordered(cleaned.covariates)
    limits.refuse_above(limits.TREES, records["trials"].sum(), "trees", "Split the file.")
    groups = tuple(records["group"].cat.categories) if "group" in records else ("all",)
    plots = tuple(records["plot"].cat.categories) if "plot" in records else ()
    if len(plots) == len(records):
        raise InputError(
            f"No plot in {options.plot!r} has more than one row, so a plot effect cannot be told "
            "from overdispersion. Leave out --plot."
        )
    design = fit_design(formula, covariates)
    rows = make_rows(records, design.encode(covariates), len(groups), len(plots))
    kept = covariates.reset_index(drop=True)
    return Survey(rows, groups, plots, design, options, cleaned.account, source, simulated, kept)


def _ordered(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy()
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            frame[name] = in_order(column)
    return frame
