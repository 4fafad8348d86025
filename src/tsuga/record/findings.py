"""Everything that a run found, as typed results."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import get_args

import numpy as np
import pandas as pd

from tsuga.check.calibration import Calibration, Ecdf, Rootogram
from tsuga.check.extension import Addition
from tsuga.check.faults import Check
from tsuga.check.recovery import Recovery
from tsuga.check.residuals import Residuals
from tsuga.check.sensitivity import Sensitivity
from tsuga.compare.comparison import Comparison
from tsuga.compare.cross_validation import CrossValidation
from tsuga.compare.evidence import Evidence
from tsuga.compare.loo import UnitScores
from tsuga.compare.term_gains import TermGain
from tsuga.predict.changes import Change
from tsuga.predict.curves import Curve
from tsuga.predict.ensemble import Prediction
from tsuga.predict.estimates import Estimates
from tsuga.predict.rates import GroupRates, Mortality
from tsuga.predict.ratios import Effect
from tsuga.results import ENSEMBLE, Result, table


@dataclass(frozen=True)
class Findings:
    """Each field has the name of its CSV file. Those with a default may be absent."""

    comparison: tuple[Comparison, ...]  # the best first
    pointwise: tuple[UnitScores, ...]
    groups: tuple[GroupRates, ...]
    effects: tuple[Effect, ...]
    predictions: tuple[Prediction, ...]
    calibration: tuple[Calibration, ...]  # the ensemble last
    pit: tuple[Ecdf, ...]
    rootogram: tuple[Rootogram, ...]
    parameters: tuple[Estimates, ...]
    sensitivity: tuple[Sensitivity, ...]
    checks: tuple[Check, ...]
    mortality: tuple[Mortality, ...]
    curves: tuple[Curve, ...]
    contrasts: tuple[Change, ...]
    residuals: tuple[Residuals, ...] = ()
    added: tuple[Addition, ...] = ()
    terms: tuple[TermGain, ...] = ()
    cv: tuple[CrossValidation, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    recovery: tuple[Recovery, ...] = ()

    @property
    def names(self) -> list[str]:
        """Of the tables that this run has."""
        return [f.name for f in fields(self) if f.default != () or getattr(self, f.name)]

    @property
    def checks_made(self) -> list[Check]:
        return [check for check in self.checks if not np.isnan(check.p)]

    def best_of(self, models: Iterable[str]) -> str | None:
        """Of the named models, the one with the highest elpd. The ensemble has no rank."""
        among = set(models)
        return next((line.model for line in self.comparison if line.model in among), None)

    def table(self, name: str) -> pd.DataFrame:
        frame = table(KINDS[name], getattr(self, name))
        if name in ("checks", "residuals"):  # they are the ensemble's
            return self.with_warnings(frame.assign(model=ENSEMBLE)).drop(columns="model")
        return self.with_warnings(frame)

    def with_warnings(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Add a `warning` column if any fit failed its checks. The ensemble inherits them."""
        notes = {line.model: line.warning for line in self.comparison if line.warning}
        if not notes or "warning" in frame or "model" not in frame:
            return frame
        notes[ENSEMBLE] = f"stacked with {', '.join(notes)}, which failed its checks"
        return frame.assign(warning=[notes.get(name, "") for name in frame["model"]])


KINDS: dict[str, type[Result]] = {f.name: get_args(f.type)[0] for f in fields(Findings)}
