"""A finished run, and what can be asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import pandas as pd

from tsuga.data import NewRows, Survey
from tsuga.engine.fit import Fit
from tsuga.engine.pool import Where, Workers, cores
from tsuga.errors import InputError
from tsuga.models.catalogue import require_built_in, split_names
from tsuga.prediction.ensemble import Ensemble
from tsuga.reading.files import Source
from tsuga.report.summary import run_summary
from tsuga.report.verdict import Verdict, judge
from tsuga.seeds import derive
from tsuga.study import folder as folders
from tsuga.study import views
from tsuga.study.forecast import forecast, unseen_groups
from tsuga.study.journal import FolderJournal
from tsuga.study.record import Record
from tsuga.study.weights import listed_weights, loo_weights, with_warnings
from tsuga.validation import cross_validation, recovery
from tsuga.validation.bayes_factors import bayes_factors
from tsuga.validation.splits import FOLDS

if TYPE_CHECKING:
    from plotnine import ggplot

Names: TypeAlias = str | Sequence[str] | None
Reading: TypeAlias = Mapping[str, Any]  # a file's sheet, encoding or decimal mark


def load(folder: str | PathLike[str]) -> "Study":
    """Open a saved run. It needs neither Stan nor the original file."""
    return Study(folders.load(Path(folder)), Path(folder))


class Study:
    """The fits and tables of one run. They never change; later analyses add tables of their own.

    Methods that refit take `jobs`, `executor` and `progress` as `run` does, and `models` to use
    only some of the run's models.
    """

    def __init__(self, record: Record, folder: Path | None = None) -> None:
        self._record, self._folder = record, folder

    @property
    def record(self) -> Record:
        return self._record

    @property
    def survey(self) -> Survey:
        return self._record.survey

    @property
    def fits(self) -> Mapping[str, Fit]:
        return MappingProxyType(self._record.fits)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table by the name of its CSV file. Each is a copy, and an attribute too."""
        return {name: table.copy() for name, table in self._record.tables.items()}

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name not in self._record.tables:
            raise AttributeError(f"Study has no attribute or table {name!r}")
        return self._record.tables[name].copy()

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._record.tables})

    @property
    def verdict(self) -> Verdict:
        return judge(self._record.tables, self._record.context)

    def summary(self) -> str:
        """The text that `tsuga run` prints."""
        return run_summary(self._record.tables, self._record.context)

    __repr__ = summary

    def _repr_html_(self) -> str:
        from tsuga.report.page import notebook_summary

        return notebook_summary(self._record.tables, self._record.context)

    def save(
        self, folder: str | PathLike[str], report: bool = True, jobs: int | None = None
    ) -> None:
        """Write the run; `report=False` skips the figures and report.html."""
        self._record = folders.save(self._record, Path(folder), report, jobs or cores())
        self._folder = Path(folder)

    def predict(
        self,
        new: Source,
        *,
        horizon: float | None = None,
        trials: int = views.TREES,
        reading: Reading | None = None,
        models: Names = None,
        **where: Unpack[Where],
    ) -> pd.DataFrame:
        """Deaths and the probability of dying in new rows, by each model and the ensemble.

        `trials` stands in for a missing column of trees and `horizon`, in years, for intervals.
        The first row of an unseen group brings on leave-one-group-out, for its weights.
        """
        rows = self.survey.read_new(new, horizon=horizon, trials=trials, **(reading or {}))
        known, unseen = self._ensembles(rows, models, **where)
        with Workers(**where).pool() as pool:
            return with_warnings(forecast(pool, rows, known, unseen), self.comparison)

    def predict_draws(
        self,
        new: Source,
        *,
        horizon: float | None = None,
        trials: int = views.TREES,
        models: Names = None,
        **where: Unpack[Where],
    ) -> pd.DataFrame:
        """Deaths simulated from the ensemble, a line a draw and a column a row, to sum over rows.

        If any row is of an unseen group, all use the weights for unseen groups.
        """
        rows = self.survey.read_new(new, horizon=horizon, trials=trials)
        known, unseen = self._ensembles(rows, models, **where)
        lines = pd.Index(rows.rows.line, name="line")
        return pd.DataFrame((unseen or known).draw(rows.rows).T, columns=lines)

    def cross_validate(
        self,
        scheme: str | None = None,
        *,
        holdout: Source | None = None,
        reading: Reading | None = None,
        folds: int = FOLDS,
        models: Names = None,
        **where: Unpack[Where],
    ) -> pd.DataFrame:
        """Score the models by the scheme "kfold", "group" or "future", or on a hold-out file."""
        fits, sampler = self._built_in(models, "cross-validate"), self._record.request.sampler
        if (scheme is None) == (holdout is None):
            raise InputError("Give either a scheme (kfold, group or future) or a hold-out file.")
        if scheme == "future" and not self.survey.groups_ordered:
            raise InputError(
                "The scheme 'future' needs groups that are years, numbers or dates. "
                "Use the scheme 'group' for groups with no order."
            )
        with Workers(**where).pool() as pool:
            if holdout is None:
                table = cross_validation.cross_validate(pool, fits, str(scheme), folds, sampler)
            else:
                held = self.survey.read_new(holdout, outcomes=True, **(reading or {}))
                table = cross_validation.score_holdout(pool, fits, held.rows, sampler.seed)
                table.attrs["account"] = "\n".join(held.account.describe())
        self._keep("cv", folders.merge_cv(table, self._record.tables.get("cv")))
        return table

    def bayes_factors(self, *, models: Names = None, **where: Unpack[Where]) -> pd.DataFrame:
        """Log evidence, Bayes factors and model probabilities, also with other prior scales."""
        fits = self._built_in(models, "compute the evidence")
        with Workers(**where).pool() as pool:
            return self._keep("evidence", bayes_factors(pool, fits, self._record.request.sampler))

    def recover(
        self, *, surveys: int = 25, scale: float = 1.0, models: Names = None, **where: Unpack[Where]
    ) -> pd.DataFrame:
        """How often each criterion finds the model that simulated a survey of this design.

        `scale` multiplies the number of plots. A saved study resumes where it was interrupted.
        """
        fits, journal = self._built_in(models, "simulate surveys"), dict[str, Any]()
        recovery.require_feasible(fits, surveys, scale)
        key = derive(0, self._record.provenance.run_id, float(scale), [f.model.name for f in fits])
        on_disk = self._folder and FolderJournal(self._folder / folders.JOURNAL / f"{key:08x}")
        sampler = self._record.request.sampler
        with Workers(**where).pool() as pool:
            table = recovery.recover(pool, fits, surveys, scale, sampler, on_disk or journal)
        return self._keep("recovery", table)

    def plot_ensemble(
        self,
        predictor: str | None = None,
        *,
        groups: Sequence[object] | None = None,
        trees: int = views.TREES,
    ) -> "ggplot":
        """Each model's and the ensemble's predictions along one predictor, by group."""
        from tsuga.study.pictures import ensemble_figure

        return ensemble_figure(self._record, predictor, groups, trees)

    def plot(self, name: str) -> "ggplot":
        """A figure by the name of its file under figures/."""
        from tsuga.study.pictures import figure

        return figure(self._record, name)

    def _keep(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        self._record = replace(self._record, tables={**self._record.tables, name: table.copy()})
        return table

    def _built_in(self, models: Names, action: str) -> list[Fit]:
        names = list(self.fits) if models is None else split_names(models)
        if missing := [name for name in names if name not in self.fits]:
            raise InputError(
                f"This run has no model {missing[0]!r}. It has {', '.join(self.fits)}."
            )
        fits = [fit for name, fit in self.fits.items() if name in names]
        require_built_in([fit.model for fit in fits], action)
        return fits

    def _ensembles(
        self, new: NewRows, models: Names, **where: Unpack[Where]
    ) -> tuple[Ensemble, Ensemble | None]:
        """For rows of known groups, and for those of unseen groups if there are any."""
        fits, tables = self._built_in(models, "predict new rows"), self._record.tables
        seed = self._record.request.sampler.seed
        known = Ensemble.of(
            fits, loo_weights(tables["comparison"], tables["pointwise"], fits), seed
        )
        if not unseen_groups(new).any():
            return known, None
        able = cross_validation.able_to_predict(fits, unseen_groups=True)
        names = [fit.model.name for fit in able]
        saved = tables.get("cv", pd.DataFrame(columns=["scheme", "model"]))
        scores = saved[saved["scheme"] == "group"]
        if set(scores["model"]) != set(names):
            # Scores of a few models must not replace those of others.
            keeper = self if set(scores["model"]) < set(names) else Study(self._record)
            scores = keeper.cross_validate("group", models=names, **where)
        return known, Ensemble.of(able, listed_weights(scores, able), seed)
