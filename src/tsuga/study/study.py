"""A finished run, and what can be asked of it."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np
import pandas as pd

from tsuga import limits
from tsuga.check.recovery import require_feasible
from tsuga.compare.cross_validation import CrossValidation, able_to_predict, merge
from tsuga.compare.splits import FOLDS
from tsuga.data.read import with_more_formulas
from tsuga.data.rows import Rows
from tsuga.data.scenario import Settings
from tsuga.data.survey import Survey
from tsuga.errors import InputError
from tsuga.fit.jobs import Runner, Where, running
from tsuga.fit.posterior import Fit, Posterior
from tsuga.model.choice import Names
from tsuga.predict.ensemble import Ensemble, Prediction, expected_draws, with_probabilities
from tsuga.predict.forecast import forecast_table
from tsuga.reading.files import Source
from tsuga.record.record import Record
from tsuga.report.context import WIDTH
from tsuga.report.figure_data import TREES
from tsuga.report.summary import run_summary
from tsuga.report.verdict import Verdict, judge
from tsuga.results import table
from tsuga.seeds import derive
from tsuga.study import folder as folders
from tsuga.study import follow_ups, mortality
from tsuga.study.export import export
from tsuga.study.stages import analyse
from tsuga.study.tables import Tables

if TYPE_CHECKING:
    from plotnine import ggplot

Reading: TypeAlias = Mapping[str, Any]

_MOST_DRAWN = 200_000  # rows, each with a thousand draws


def load(folder: str | PathLike[str]) -> "Study":
    """Open a saved run. It needs neither Stan nor the original file.

    Parameters
    ----------
    folder : str or path
        Where `Study.save` or `tsuga run` wrote the run, in this or any earlier release.

    Returns
    -------
    Study

    Examples
    --------
    >>> study.save("saved", report=False)
    >>> tsuga.load("saved").summary() == study.summary()
    True
    """
    return Study(folders.load(folders.place(folder)), folders.place(folder))


class Study(Tables):
    """The fits and tables of one run, from `run` or `load`.

    They never change, and later analyses add tables of their own. The methods that refit or predict
    take `models`, to use only some of the run's models, and `jobs`, `executor` and `progress` as
    `run` does.

    Examples
    --------
    >>> study.comparison["model"].iloc[0]
    'pooled_bb'
    """

    def __init__(self, record: Record, folder: Path | None = None) -> None:
        self._record, self._folder = record, folder

    @property
    def record(self) -> Record:
        """The survey, fits and results together with the settings and library versions."""
        return self._record

    @property
    def survey(self) -> Survey:
        """The rows that were fitted, and the account of those that were not."""
        return self._record.survey

    @property
    def fits(self) -> Mapping[str, Posterior]:
        """Each model's posterior draws, by its name."""
        return MappingProxyType(self._record.fits)

    @property
    def verdict(self) -> Verdict:
        """A few sentences on what was found, and on whether it can be trusted."""
        return judge(self._record)

    def summary(self) -> str:
        """The text that `tsuga run` prints.

        Examples
        --------
        >>> study.summary().startswith("Read: ")
        True
        """
        return run_summary(self._record)

    __repr__ = summary

    def _repr_html_(self) -> str:
        from tsuga.report.page import notebook_summary

        return notebook_summary(self._record)

    def save(self, folder: str | PathLike[str], report: bool = True, width: float = WIDTH) -> None:
        """Write the run, whole or not at all.

        Parameters
        ----------
        folder : str or path
            A new or empty folder, or one that holds a run. If this study came from that folder
            and a newer run has since been saved there, the newer run is kept and this is an error.
        report : bool
            False skips the figures and report.html.
        width : float
            Of the figures, in millimetres: 170 for a journal's full page, or 85 for one column.

        Examples
        --------
        >>> study.save("results/mine", report=False)
        """
        place = folders.place(folder)
        self._record = folders.save(self._record, place, report, place == self._folder, width)
        self._folder = place

    def export(self, folder: str | PathLike[str], *, models: Names = None) -> list[Path]:
        """Write each model's draws and pointwise log-likelihood as CSV files that R can read.

        MODEL_draws.csv suits `posterior::as_draws_df`. MODEL_log_lik.csv is the matrix that
        `loo::loo` takes: a line per draw, and a column per held-out row or plot.

        Parameters
        ----------
        folder : str or path
            Where to write. An earlier export there is replaced.

        Returns
        -------
        list of pathlib.Path
            The files.

        Examples
        --------
        >>> [file.name for file in study.export("for-r", models="pooled")]
        ['pooled_draws.csv', 'pooled_log_lik.csv']
        """
        fits = [self.fits[name] for name in self._record.named(models)]
        return export(self.survey, fits, folders.place(folder))

    def add(
        self,
        formula: str | Sequence[str] | Mapping[str, str],
        *,
        family: Names = None,
        data: Source | None = None,
        **where: Unpack[Where],
    ) -> "Study":
        """A new study with further formulas. The models of this one are not fitted again.

        Parameters
        ----------
        formula : str, list or dict
            As for `run`. They must be able to use every row of this study.
        family : str or list, optional
            By default, the families that this study was run with.
        data : str, path or pandas.DataFrame, optional
            The table, if this study was loaded from a folder.

        Returns
        -------
        Study

        Examples
        --------
        >>> wider = study.add("curve=s(tot_annual_pp)", family="binomial", progress=False)
        >>> list(wider.fits)
        ['pooled', 'pooled_bb', 'curve']
        """
        survey = with_more_formulas(self.survey, formula, data)
        request = self._record.request.with_formulas(survey, family)
        with running(**where) as runner:
            return Study(analyse(runner, survey, request, self._record))

    def predict(
        self,
        new: Source,
        *,
        horizon: float | None = None,
        trials: int = TREES,
        reading: Reading | None = None,
        models: Names = None,
        **where: Unpack[Where],
    ) -> pd.DataFrame:
        """Deaths and the probability of dying in new rows, by each model and the ensemble.

        The first row of an unseen group brings on leave-one-group-out, for its weights.

        Parameters
        ----------
        new : str, path or pandas.DataFrame
            Rows with the survey's group and predictor columns.
        horizon : float, optional
            Years, in place of the rows' intervals.
        trials : int
            The trees per row, if `new` has no column for them.
        reading : dict, optional
            How to read the file, such as its `sheet`, `encoding` or `decimal`.

        Returns
        -------
        pandas.DataFrame
            One line per model and row.

        Examples
        --------
        >>> new = pd.DataFrame({"year": [1998], "tot_annual_pp": [900], "n": [40]})
        >>> list(study.predict(new)["model"])
        ['pooled', 'pooled_bb', 'ensemble']
        """
        fits = self._record.chosen(models, "predict new rows")
        read = self.survey.read_new(new, horizon=horizon, trials=trials, **(reading or {}))
        found: list[Prediction] = []
        with running(**where) as runner:
            for mask in (~read.rows.group.unseen, read.rows.group.unseen):
                if len(rows := read.rows.take(mask)):
                    stack = self._ensemble(runner, fits, rows)
                    found += follow_ups.predict(runner, partial(with_probabilities, stack), rows)
        names = [*(fit.name for fit in fits), found[-1].model]
        return self._record.findings.with_warnings(forecast_table(read, found, names))

    def predict_draws(
        self,
        new: Source,
        *,
        horizon: float | None = None,
        trials: int = TREES,
        models: Names = None,
        **where: Unpack[Where],
    ) -> pd.DataFrame:
        """Deaths simulated jointly from the ensemble, to add up over rows.

        If any row is of an unseen group, all use the weights for unseen groups.

        Parameters
        ----------
        new, horizon, trials
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            One line per draw, in random order, and one column per row.

        Examples
        --------
        >>> new = pd.DataFrame({"year": [1998, 1999], "tot_annual_pp": [900, 1300], "n": 40})
        >>> low, high = study.predict_draws(new).sum(axis=1).quantile([0.05, 0.95])
        """
        fits = self._record.chosen(models, "predict new rows")
        rows = self.survey.read_new(new, horizon=horizon, trials=trials).rows
        with running(**where) as runner:
            died = self._ensemble(runner, fits, rows).draw(rows)
        return pd.DataFrame(died.T, columns=pd.Index(rows.line, name="line"))

    def expected_draws(
        self,
        new: Source | None = None,
        *,
        horizon: float | None = None,
        trials: int = TREES,
        models: Names = None,
        **where: Unpack[Where],
    ) -> pd.DataFrame:
        """The ensemble's draws of a tree's chance of dying in each row's interval.

        A line is the same draw in every call, so two tables can be subtracted, unless only one of
        them has an unseen group.

        Parameters
        ----------
        new : str, path or pandas.DataFrame, optional
            As for `predict`. By default, the survey's own rows.
        horizon, trials
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            One line per draw, in random order, and one column per row.

        Examples
        --------
        >>> new = pd.DataFrame({"year": 1998, "tot_annual_pp": [900, 1300]})
        >>> dry, wet = study.expected_draws(new).to_numpy().T
        >>> low, high = pd.Series(wet / dry).quantile([0.05, 0.95])
        """
        fits, rows = self._record.chosen(models, "predict new rows"), self.survey.rows
        if new is not None:
            rows = self.survey.read_new(new, horizon=horizon, trials=trials).by_label
        elif horizon is not None:
            raise InputError("`horizon=` is for new rows. Give the survey's table as `new`.")
        limits.refuse_above(_MOST_DRAWN, len(rows), "rows to draw for", "Give them in parts.")
        with running(**where) as runner:
            draws = expected_draws(self._ensemble(runner, fits, rows), rows)
        return pd.DataFrame(draws.T, columns=pd.Index(rows.line, name="line"))

    def scenario(
        self, set: Settings, *, by: str | None = None, models: Names = None, **where: Unpack[Where]
    ) -> pd.DataFrame:
        """How the expected mortality of the survey's own trees changes when predictors do.

        Parameters
        ----------
        set : dict, str or list of str
            Each predictor's new value, as ``{"temp": "temp + 2"}`` or ``"temp=temp + 2"``. A
            category takes one of its levels.
        by : str, optional
            A group, factor or predictor, for each of whose values the change is given.

        Returns
        -------
        pandas.DataFrame
            One line per model, and one for the ensemble. Rates are annual where there are
            intervals. `lower` and `upper` are the interval of the difference, and
            `rows_outside_range` counts the rows that the change takes beyond the survey.

        Examples
        --------
        >>> drier = study.scenario({"tot_annual_pp": "0.9 * tot_annual_pp"})
        >>> list(drier["model"])
        ['pooled', 'pooled_bb', 'ensemble']
        """
        record, fits = self._record, self._record.chosen(models, "work out a scenario")
        weights, level = record.weights(fits), record.request.level
        with running(**where) as runner:
            found = mortality.scenario(runner, self.survey, fits, weights, set, by, level)
        return record.findings.with_warnings(found)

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
        """Score the models by refitting them without some rows, or on a hold-out file.

        Parameters
        ----------
        scheme : {"kfold", "group", "future"}, optional
            Hold out other plots, whole groups, or each group after the earlier ones.
        holdout : str, path or pandas.DataFrame, optional
            Rows with outcomes to score, in place of a scheme.
        reading : dict, optional
            How to read that file, as for `predict`.
        folds : int
            The number of folds of "kfold".

        Returns
        -------
        pandas.DataFrame
            One line per model, the best first. It is also kept in `cv`.

        Examples
        --------
        >>> study.cross_validate("kfold", folds=3)["model"].iloc[0]
        'pooled_bb'
        """
        fits, sampler = self._record.chosen(models, "cross-validate"), self._record.request.sampler
        if (scheme is None) == (holdout is None):
            raise InputError("Give either a scheme (kfold, group or future) or a hold-out file.")
        if scheme == "future" and not self.survey.groups_ordered:
            raise InputError(
                "The scheme 'future' needs groups that are years, numbers or dates. "
                "Run again with such a column as --group, or use the scheme 'group'."
            )
        notes = {}
        with running(**where) as runner:
            if holdout is None:
                found = follow_ups.cross_validate(runner, fits, str(scheme), folds, sampler)
            else:
                held = self.survey.read_new(holdout, outcomes=True, **(reading or {}))
                found = follow_ups.score_holdout(runner, fits, held.rows, sampler.seed)
                notes["account"] = "\n".join(held.account.describe())
        self._record = self._record.with_findings(cv=merge(found, self._record.findings.cv))
        frame = table(CrossValidation, found)
        frame.attrs.update(notes)
        return frame

    def bayes_factors(self, *, models: Names = None, **where: Unpack[Where]) -> pd.DataFrame:
        """Log evidence, Bayes factors and model probabilities, also with other prior scales.

        Returns
        -------
        pandas.DataFrame
            One line per model, the most probable first. It is also kept as `evidence`.

        Examples
        --------
        >>> study.bayes_factors()["probability"].round(2).tolist()
        [1.0, 0.0]
        """
        fits = self._record.chosen(models, "compute the evidence")
        with running(**where) as runner:
            found = follow_ups.bayes_factors(runner, fits, self._record.request.sampler)
        self._record = self._record.with_findings(evidence=found)
        return self.evidence

    def recover(
        self, *, surveys: int = 25, scale: float = 1.0, models: Names = None, **where: Unpack[Where]
    ) -> pd.DataFrame:
        """How often each criterion finds the model that simulated a survey of this design.

        A saved study resumes where it was interrupted.

        Parameters
        ----------
        surveys : int
            How many to simulate from each model.
        scale : float
            A factor on the number of plots.

        Returns
        -------
        pandas.DataFrame
            One line per criterion, true model and chosen model. It is also kept as `recovery`.

        Examples
        --------
        >>> shares = study.recover(surveys=1)
        """
        record, fits = self._record, self._record.chosen(models, "simulate surveys")
        require_feasible(fits, surveys, scale)
        key = derive(0, record.provenance.run_id, float(scale), [fit.name for fit in fits])
        journal = self._folder and self._folder / folders.JOURNAL / f"{key:08x}"
        with running(**where) as runner:
            found = follow_ups.recover(
                runner, fits, surveys, scale, record.request.sampler, journal
            )
        self._record = record.with_findings(recovery=found)
        return self.recovery

    def plot_effect(
        self,
        variable: str | None = None,
        *,
        groups: Sequence[object] | None = None,
        width: float = WIDTH,
    ) -> "ggplot":
        """Expected mortality along one predictor, with its interval, over binned observations.

        It shows the best model that has the predictor, as the verdict does.

        Parameters
        ----------
        variable : str, optional
            By default the first predictor.
        groups : list, optional
            Where the slope differs between groups, up to 30 that get a panel of their own. By
            default, the seven with the most rows. An empty list gives one panel of all the trees.
        width : float
            In millimetres: 170 for a journal's full page, or 85 for one column.

        Returns
        -------
        plotnine.ggplot

        Examples
        --------
        >>> study.plot_effect("tot_annual_pp", width=85).save("rain.pdf", verbose=False)
        """
        from tsuga.report.drawings import effect_figure

        return effect_figure(self._record, variable, groups, width)

    def plot_ensemble(
        self,
        predictor: str | None = None,
        *,
        groups: Sequence[object] | None = None,
        trees: int = TREES,
        models: Names = None,
        width: float = WIDTH,
    ) -> "ggplot":
        """Each model's and the ensemble's predictions along one predictor, by group.

        Parameters
        ----------
        predictor : str, optional
            By default the first.
        groups : list, optional
            Up to 30 groups. By default, the four with the most rows, or two in a narrow figure.
        trees : int
            The trees in the plot whose deaths are predicted.
        models : str or list, optional
            Those that get a row. By default all, or past six the best of each structure.
        width : float
            In millimetres: 170 for a journal's full page, or 85 for one column.

        Returns
        -------
        plotnine.ggplot

        Examples
        --------
        >>> figure = study.plot_ensemble(groups=[1998, 1999], trees=20)
        """
        from tsuga.report.drawings import ensemble_figure

        return ensemble_figure(self._record, predictor, groups, trees, models, width)

    def plot(self, name: str, *, width: float = WIDTH) -> "ggplot":
        """One of the report's figures.

        Parameters
        ----------
        name : str
            The name of its file under figures/, such as "effects" or "pit".
        width : float
            In millimetres: 170 for a journal's full page, or 85 for one column.

        Returns
        -------
        plotnine.ggplot

        Examples
        --------
        >>> figure = study.plot("weights")
        """
        from tsuga.report.drawings import figure

        return figure(self._record, name, width)

    def _ensemble(self, runner: Runner, fits: Sequence[Fit], rows: Rows) -> Ensemble[Fit]:
        """With the weights that suit the rows: leave-one-group-out if any group is unseen."""
        record, sampler = self._record, self._record.request.sampler
        if not rows.group.unseen.any():
            return Ensemble.of(fits, record.weights(fits), sampler.seed, record.request.level)
        fits = able_to_predict(fits, unseen_groups=True)
        scores = tuple(line for line in record.findings.cv if line.scheme == "group")
        scored, wanted = {line.model for line in scores}, {fit.name for fit in fits}
        if scored != wanted:
            scores = follow_ups.cross_validate(runner, fits, "group", FOLDS, sampler)
        if scored < wanted:  # scores of a few models must not replace those of others
            self._record = record.with_findings(cv=merge(scores, record.findings.cv))
        weights = {line.model: line.weight_stacking for line in scores}
        own = np.array([weights[fit.name] for fit in fits])
        return Ensemble.of(fits, own, sampler.seed, record.request.level)
