"""What a figure or a displayed table needs, besides the numbers, to make sense of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Self, TypeAlias

import pandas as pd

from tsuga.compare.splits import FOLDS
from tsuga.data.titles import Labels
from tsuga.errors import InputError
from tsuga.model.links import Link, Logit
from tsuga.model.marginal import one_effect_per_unit
from tsuga.record.record import Record
from tsuga.stats.psis import k_threshold
from tsuga.wording import percent

Tables: TypeAlias = Mapping[str, pd.DataFrame]

WIDTH = 170  # of a figure in millimetres: a journal's full page. Its single column is 85

QUESTIONS = {
    "kfold": "How well is another plot predicted, in the groups already surveyed?",
    "group": "How well is a plot predicted in a group that was never surveyed?",
    "future": "How well is the next group predicted from the earlier ones alone?",
    "holdout": "How well are the rows of the hold-out file predicted?",
}


@dataclass(frozen=True)
class Context:
    source: str  # the file's name
    species: str | None
    simulated: bool
    group: str | None  # the user's name for the grouping column
    unit: str  # what the comparison leaves out
    scoring: str  # how it does so, in words
    integration: str  # how a held-out unit's own effects are integrated out, if it has any
    annual: bool  # rates are annual, not per census
    single_trees: bool  # every row is one tree
    families: Mapping[str, str]  # of every model, in the order asked for
    structures: Mapping[str, str]  # of the built-in models; twins share one
    k_threshold: float
    link: Link
    level: str  # of intervals, such as 90%
    labels: Labels
    width: float = WIDTH

    @classmethod
    def of(cls, record: Record, width: float = WIDTH) -> Self:
        if not (isinstance(width, Real) and 85 <= width <= 600):
            raise InputError(f"A figure's width is from 85 to 600 millimetres, not {width!r}.")
        survey, sampler, rows = record.survey, record.request.sampler, record.survey.rows
        unit, folds, why = (
            record.request.labels.name(rows.unit_name),
            min(FOLDS, len(rows.units)),
            "",
        )
        models = [fit.model for fit in record.built_in]
        several = not all(one_effect_per_unit(model, rows) for model in models)
        own = any(rows.held_out.factors[name].unseen.any() for m in models for name in m.factors)
        integration = "importance sampling" if several else "quadrature"
        if record.findings.pointwise[0].method[0] == "kfold":
            why = f"too many {unit}s had a high Pareto k"
            why = f"a {unit} has several effects of its own" if several else why
        by_folds = f"{folds}-fold cross-validation of whole {unit}s, since {why}"
        scoring = by_folds if why else f"leaving out one {unit} at a time"
        return cls(
            source=survey.source,
            species=survey.options.species,
            simulated=survey.simulated,
            group=survey.options.group,
            unit=unit,
            scoring=scoring,
            integration=integration if own else "",
            annual=survey.rows.annual,
            single_trees=survey.rows.single_trees,
            families={name: fit.family for name, fit in record.fits.items()},
            structures={fit.name: fit.model.structure for fit in record.built_in},
            k_threshold=k_threshold(sampler.chains * sampler.draws),
            link=record.request.link,
            level=percent(record.request.level),
            labels=record.request.labels,
            width=width,
        )

    @property
    def inches(self) -> float:
        return self.width / 25.4

    @property
    def narrow(self) -> bool:
        return self.width < 140

    @property
    def measure(self) -> str:
        """What an effect multiplies. Unlike odds, hazards have one ratio over any time."""
        return "annual odds" if self.annual and self.link == Logit() else self.link.measure

    @property
    def rate(self) -> str:
        return "annual mortality" if self.annual else "mortality per census"
