"""A study's results as DataFrames."""

import pandas as pd

from tsuga.record.record import Record
from tsuga.report.saved_tables import named_table, table_names


class Tables:
    """Each property builds a new table, so changing one changes nothing else."""

    _record: Record

    def _table(self, name: str) -> pd.DataFrame:
        if name not in table_names(self._record):
            raise AttributeError(f"This study has no table {name!r} yet. Run its analysis first.")
        return self._record.survey.locate(named_table(self._record, name))

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that the study has, by the name of its CSV file."""
        return {name: self._table(name) for name in table_names(self._record)}

    @property
    def comparison(self) -> pd.DataFrame:
        """One line per model, the best first: its criteria, weights and diagnostics."""
        return self._table("comparison")

    @property
    def pointwise(self) -> pd.DataFrame:
        """Each model's leave-one-out score for each row or plot, and how it was found."""
        return self._table("pointwise")

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's observed rate, and the rate that each model expects for its trees."""
        return self._table("groups")

    @property
    def effects(self) -> pd.DataFrame:
        """Each predictor's odds or hazard ratio and its interval, by model and for the ensemble."""
        return self._table("effects")

    @property
    def predictions(self) -> pd.DataFrame:
        """The deaths that each model and the ensemble predict in the survey's own rows."""
        return self._table("predictions")

    @property
    def calibration(self) -> pd.DataFrame:
        """Held-out predictions against what happened, with a p-value for each check."""
        return self._table("calibration")

    @property
    def pit(self) -> pd.DataFrame:
        """The distribution of each model's randomised LOO-PIT, and the band for a uniform one."""
        return self._table("pit")

    @property
    def rootogram(self) -> pd.DataFrame:
        """How many rows have each number of deaths, observed and expected."""
        return self._table("rootogram")

    @property
    def parameters(self) -> pd.DataFrame:
        """Every parameter's posterior summary and diagnostics."""
        return self._table("parameters")

    @property
    def estimates(self) -> pd.DataFrame:
        """For a manuscript: each model's fixed effects and variance components, named in words."""
        return self._table("estimates")

    @property
    def sensitivity(self) -> pd.DataFrame:
        """How far each survey-wide parameter moves with the priors and with the data."""
        return self._table("sensitivity")

    @property
    def mortality(self) -> pd.DataFrame:
        """The rate over all the survey's trees, as counted and by each model."""
        return self._table("mortality")

    @property
    def curves(self) -> pd.DataFrame:
        """Expected mortality along each predictor, averaged over the survey's own trees."""
        return self._table("curves")

    @property
    def contrasts(self) -> pd.DataFrame:
        """How that mortality differs after a change in each predictor."""
        return self._table("contrasts")

    @property
    def residuals(self) -> pd.DataFrame:
        """Each row's deaths, the ensemble's held-out expectation of them, and their PIT."""
        return self._table("residuals")

    @property
    def checks(self) -> pd.DataFrame:
        """Every check of the ensemble: its p-value, the size of its misfit, and its outcome."""
        return self._table("checks")

    @property
    def added(self) -> pd.DataFrame:
        """The models that the run added because a check failed, if there are any."""
        return self._table("added")

    @property
    def terms(self) -> pd.DataFrame:
        """What each term adds to the elpd, where one formula holds all the terms of another."""
        return self._table("terms")

    @property
    def cv(self) -> pd.DataFrame:
        """The scores of every scheme that `cross_validate` has run."""
        return self._table("cv")

    @property
    def evidence(self) -> pd.DataFrame:
        """The result of `bayes_factors`, once it has been run."""
        return self._table("evidence")

    @property
    def recovery(self) -> pd.DataFrame:
        """The result of `recover`, once it has been run."""
        return self._table("recovery")
