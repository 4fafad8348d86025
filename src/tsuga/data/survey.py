"""The Survey: clean rows, their labels and encoding, and the account of how they were read."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsuga.arrays import Floats
from tsuga.data import notes
from tsuga.data.design import Column, Design, Variable
from tsuga.data.new_rows import NewRows, read_new
from tsuga.data.rows import GROUP, PLOT, Rows
from tsuga.data.structures import Structure
from tsuga.errors import InputError
from tsuga.reading.account import Account
from tsuga.reading.files import Files, Source, Sources, as_sources
from tsuga.reading.labels import timeline
from tsuga.reading.options import Options
from tsuga.wording import LINES_PER_FILE, count, listing


@dataclass(frozen=True, eq=False)
class Origin:
    """What a survey was read from, and the keywords as they were given."""

    source: tuple[Source, ...]
    files: Files
    keywords: Mapping[str, Any]

    @property
    def joined(self) -> tuple[Source, ...]:
        return tuple(self.keywords.get("join") or ())

    @property
    def paths(self) -> tuple[Path | None, ...]:
        sources = (*self.source, *self.joined)
        return tuple(None if isinstance(each, pd.DataFrame) else Path(each) for each in sources)


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """A table of tree deaths, ready for any model. `read_survey` makes one.

    Attributes
    ----------
    rows : Rows
        The arrays that a model sees: `trials`, `died`, `group` and the encoded predictors `x`.
    design : Design
        The encoding of the predictors: levels, knots and scaling.
    options : Options
        The data options, with names spelt as the file spells them.
    account : Account
        The rows that were filtered out or dropped, and why.
    source : str
        The name of the file, or of the files.
    simulated : bool
        Whether the file says that its data are simulated.
    structures : tuple
        Each formula's name and text, and the columns and factors that it uses.
    origin : Origin or None
        The table as it was read, for further formulas. A saved run does not keep it.
    paths : tuple
        Where the data's files are, and then those of `options.join`. A DataFrame has None.

    Examples
    --------
    >>> survey = tsuga.read_survey("plots.csv", predictor=["log(dbh)", "soil"])
    >>> [column.name for column in survey.terms]
    ['log(dbh)', 'soil[peat]', 'soil[sand]']
    """

    rows: Rows
    design: Design
    options: Options
    account: Account
    source: str
    simulated: bool
    _covariates: pd.DataFrame
    structures: tuple[Structure, ...] = ()
    origin: Origin | None = None
    paths: tuple[Path | None, ...] = ()

    @property
    def groups(self) -> tuple[str, ...]:
        """The groups' labels, in the order in which `rows` numbers them."""
        return self.rows.group.labels

    @property
    def plots(self) -> tuple[str, ...]:
        """The plots' labels in that order, if there are plots."""
        return () if self.rows.plot is None else self.rows.plot.labels

    @property
    def covariates(self) -> pd.DataFrame:
        """The predictor columns as read, under the user's names, aligned with `rows`."""
        return self._covariates.copy()

    @property
    def terms(self) -> tuple[Column, ...]:
        """The name and scaling of each column of `rows.x`."""
        return self.design.columns

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the predictors, as the file spells them."""
        return self.design.formula.variables

    @cached_property
    def groups_ordered(self) -> bool:
        """Whether the groups are numbers or dates, so that later ones follow earlier ones."""
        return timeline(self.rows.factors[self.rows.grouping].labels) is not None

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Every caveat about these data, as sentences. The `cautions` come last."""
        return (
            *notes.on_reading(self.rows, self.options, self.account),
            *notes.on_groups(self.rows, self.options),
            *notes.on_units(self.rows, self.structures),
            *self.cautions,
        )

    @cached_property
    def cautions(self) -> tuple[str, ...]:
        """The notes that bear on reading effects: confounding, collinearity and separation."""
        sets = [range(self.design.predictors), *(each.slopes for each in self.structures)]
        found = notes.on_effects(self.rows, self.design, sets, self._covariates, self.options)
        return tuple(dict.fromkeys(found))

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
            *map(astuple, self.structures),
            *(f.labels for name, f in rows.factors.items() if name not in (GROUP, PLOT)),
            *(["per census"] if rows.per_census else ()),
        ]
        digest = hashlib.sha256(json.dumps(shape).encode())
        values = [c.cat.codes if c.dtype == "category" else c for _, c in self._covariates.items()]
        codes = (factor.codes for factor in rows.factors.values())
        for column in (rows.trials, rows.died, *codes, rows.years, *values):
            if column is not None:
                # One bit pattern for every NaN, and one for zero.
                numbers = np.nan_to_num(np.asarray(column, dtype="<f8"), nan=np.inf) + 0.0
                digest.update(numbers.tobytes())
        return digest.hexdigest()

    def locate(self, table: pd.DataFrame) -> pd.DataFrame:
        """Name the file of each row of a table, if the survey came from several.

        Parameters
        ----------
        table : pandas.DataFrame
            With values of `rows.line` in a column `line`. Any other table is returned as it is.

        Returns
        -------
        pandas.DataFrame
            With a column `file`, and with `line` as the line in that file.

        Examples
        --------
        >>> survey.locate(pd.DataFrame({"line": survey.rows.line})).columns.tolist()
        ['line']
        """
        if "line" not in table or self.rows.line[0] < LINES_PER_FILE:
            return table
        number, line = np.divmod(table["line"].to_numpy(np.int64), LINES_PER_FILE)
        located = table.assign(line=line)
        located.insert(list(table).index("line"), "file", np.array(self.account.files)[number - 1])
        return located

    def on_log_scale(self, variable: str) -> bool:
        """Whether a predictor is positive, and the models see it through a logarithm.

        Parameters
        ----------
        variable : str
            One of `variables`.

        Returns
        -------
        bool

        Examples
        --------
        >>> tsuga.read_survey("plots.csv", predictor="log(dbh)").on_log_scale("dbh")
        True
        """
        positive, at = self.design.variable(variable).low > 0, self.variables.index(variable)
        return positive and any(at in transform.logged for transform in self.design.transforms)

    def grid(self, variable: str, points: int = 60, log: bool = False) -> tuple[np.ndarray, Floats]:
        """Values across a predictor's range, and x at each with the other predictors typical.

        Parameters
        ----------
        variable : str
            One of `variables`.
        points : int
            How many values. A category gives its levels instead.
        log : bool
            Space the values evenly on a logarithmic axis.

        Returns
        -------
        values, x : numpy.ndarray
            Any value at which a term is undefined is left out.

        Examples
        --------
        >>> values, x = survey.grid("tot_annual_pp", 80)
        """
        known = self.design.variable(variable)
        if log and known.low <= 0:
            raise InputError(f"{variable!r} is not always positive, so it has no logarithmic axis.")
        spaced = np.geomspace if log else np.linspace
        values = np.array(known.levels or spaced(known.low, known.high, points))
        x = self.design.at(variable, values)
        defined = np.isfinite(x).all(axis=1)
        return values[defined], x[defined]

    def read_new(
        self,
        source: Sources,
        *,
        horizon: float | None = None,
        outcomes: bool = False,
        trials: int = 10,
        **reading: Any,
    ) -> NewRows:
        """Read other rows with this survey's columns, encoding and scaling.

        Parameters
        ----------
        source : str, path or pandas.DataFrame
            The other rows. Rows to predict need no outcome, and none is ever dropped. A
            hold-out set may be a list of tables.
        horizon : float, optional
            Years, in place of the rows' own intervals.
        outcomes : bool
            The rows are a hold-out set, to be filtered and cleaned as the survey was.
        trials : int
            The trees per row, if there is no column of them.
        sheet, encoding, join, join_sheet : optional
            As for `read_survey`.
        decimal, date_order, na, alive, on, keep_outliers, allow : optional
            The same, but these are the survey's own unless given.

        Returns
        -------
        NewRows

        Examples
        --------
        >>> len(survey.read_new("plots.csv").rows)
        30
        """
        options = self.options.for_another_file(reading)
        joined = as_sources(reading["join"]) if options.join else ()
        return read_new(self.design, self.rows, source, joined, options, horizon, outcomes, trials)

    def describe(self) -> str:
        """What was read, what was left out and why, each predictor's range, and the caveats.

        Returns
        -------
        str
            What `tsuga check` prints.

        Examples
        --------
        >>> survey.describe().splitlines()[1]
        'Dropped: no rows'
        """
        rows, options = self.rows, self.options
        sheet = f", sheet {options.sheet}" if options.sheet else ""
        simulated = " (SIMULATED data, not a real forest)" if self.simulated else ""
        rate = rows.died.sum() / rows.trials.sum()
        text = [
            f"Read: {count(self.account.read, 'row')} from {self.source}{sheet}{simulated}",
            *self.account.describe(),
            f"Used: {self._size()} ({rate:.2%} per {'interval' if rows.per_census else 'census'})",
        ]
        if options.species is not None:
            text.append(f"Species: {options.species}")
        if options.group is not None:
            text.append(f"Groups: {rows.group.size:,} by {options.group} ({listing(self.groups)})")
        if options.plot is not None:
            text.append(f"Plots: {len(self.plots):,} by {options.plot}")
        for name, factor in rows.factors.items():
            if name not in (GROUP, PLOT):
                levels = f"{count(factor.size, 'level')} ({listing(factor.labels)})"
                text.append(f"Factor {factor.title}: {levels}")
        if rows.annual:
            span = f"{rows.exposure.min():.3g} to {rows.exposure.max():.3g} years"
            by = options.census or " and ".join(options.dates) or options.interval
            text.append(f"Intervals: {span} by {by}, so fitted rates are annual")
        elif options.census is not None:
            text.append(f"Intervals: numbered by {options.census}, so rates are per census")
        text += [f"Formula {each.name}: {each.text}" for each in self.structures]
        of_formulas = self.variables if self.structures else ()
        text.append(f"Predictors: {', '.join(options.predictor or of_formulas) or 'none'}")
        for variable in self.design.variables:
            gaps = self._covariates[variable.name].isna().sum()
            lacking = f"; missing in {count(gaps, 'row')}" if gaps else ""
            text.append(f"  {variable.name}: {_range(variable)}{lacking}")
        return "\n".join(text + [f"Note: {note}" for note in self.notes])

    def _size(self) -> str:
        trees = count(self.rows.trials.sum(), self.account.counted)
        return f"{count(len(self.rows), 'row')}, {trees}, {count(self.rows.died.sum(), 'death')}"

    def __repr__(self) -> str:
        name = self.source + (" (SIMULATED)" if self.simulated else "")
        terms = listing(self.options.predictor or self.variables) or "none"
        return f"<Survey {name}: {self._size()}, {count(len(self.groups), 'group')}; x: {terms}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.rows.read_only()  # pickling forgets that an array was read-only


def _range(variable: Variable) -> str:
    """The levels, or the range to three digits, with more if it is narrow and far from zero."""
    if variable.levels:
        return listing(variable.levels, 12)
    ends = variable.low, variable.high
    size, span = np.floor(np.log10([max(map(abs, ends)), variable.high - variable.low]))
    digits = max(3, int(size - span) + 2)
    return " to ".join(f"{float(f'{end:.{digits}g}'):,.15g}" for end in ends)
