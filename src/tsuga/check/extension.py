"""The further models that a failed check calls for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsuga.check.faults import SHAPE, Check
from tsuga.check.residuals import counts_trees
from tsuga.data.survey import Survey
from tsuga.model.choice import families, has_size_terms, why_not, with_size_terms
from tsuga.model.families import Disturbance
from tsuga.model.model import Model
from tsuga.model.priors import Priors
from tsuga.results import Result


@dataclass(frozen=True)
class Addition(Result):
    """A model that the run added of its own accord."""

    model: str
    base: str
    added: str
    reason: str


def extensions(
    best: Model, checks: Sequence[Check], survey: Survey, priors: Priors
) -> list[tuple[Model, Addition]]:
    """A wrong total may come from rows' sizes or from a few ruined rows, so it calls for both.

    The size terms are then also fitted alone, since stacking would otherwise fall back on models
    without them for the rows that the disturbance family suits least.
    """
    failed, rows = [check for check in checks if check.failed], survey.rows
    for_size = [check for check in failed if check.check == "deaths" or check.kind == "trees"]
    for_shape = [check for check in failed if check.check in ("deaths", *SHAPE)]
    if any(check.check == "underdispersion" for check in failed):
        for_shape = []  # a wider family cannot mend that
    has_size = has_size_terms(best) or bool(
        survey.design.uses[np.ix_(best.columns, counts_trees(survey))].any()
    )
    found, model, added = [], best, ""
    sized = with_size_terms(best, priors, rows)
    if for_size and not has_size and not why_not(sized, rows):
        model, added = sized, "terms for the number of trees per row"
        found.append((model, Addition(model.name, best.name, added, _reason(for_size))))
    mixed = replace(model, family=families(priors, rows)[Disturbance.name])
    if for_shape and mixed != model and not why_not(mixed, rows):
        added = f"{added} and the disturbance family".removeprefix(" and ")
        reason = _reason([*(for_size if found else ()), *for_shape])
        found.append((mixed, Addition(mixed.name, best.name, added, reason)))
    return found


def _reason(failed: Sequence[Check]) -> str:
    return "; ".join({check.against or check.check: check.finding for check in failed}.values())
