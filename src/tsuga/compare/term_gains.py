"""Which terms earn their place, from formulas that differ only by having them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from tsuga.compare.comparison import indistinguishable
from tsuga.compare.loo import UnitScores
from tsuga.model.choice import has_size_terms
from tsuga.model.model import Model
from tsuga.results import Result
from tsuga.stats.totals import total


@dataclass(frozen=True)
class TermGain(Result):
    """What `model` gains in elpd over `without`, which lacks only `terms`."""

    terms: str
    model: str
    without: str
    elpd_gain: float
    se_gain: float
    earns_place: bool


def term_gains(models: Sequence[Model], scores: Sequence[UnitScores]) -> tuple[TermGain, ...]:
    """One line for each set of terms that is the least step from one formula to another.

    Of the pairs that differ by the same terms, the one that holds the best model speaks for them.
    """
    elpd = {own.model: own.elpd_loo for own in scores}
    formulas = [model for model in models if model.text]
    steps = [
        (large, small)
        for large, small in permutations(formulas, 2)
        if _holds(large, small) and not any(_holds(large, m) and _holds(m, small) for m in formulas)
    ]
    found: dict[str, TermGain] = {}
    for large, small in sorted(steps, key=lambda pair: -max(elpd[m.name].sum() for m in pair)):
        terms = " + ".join(term for term in large.contents if term not in small.contents)
        gain, se = total(elpd[large.name] - elpd[small.name])
        earns = not indistinguishable(-gain, se)
        found.setdefault(terms, TermGain(terms, large.name, small.name, gain, se, earns))
    return tuple(sorted(found.values(), key=lambda line: -line.elpd_gain))


def _holds(large: Model, small: Model) -> bool:
    """Size terms that a run has added are in no formula, so both must have them or neither."""
    alike = large.family == small.family and has_size_terms(large) == has_size_terms(small)
    return alike and set(small.contents) < set(large.contents)
