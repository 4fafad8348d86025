"""The checks of the ensemble. One fails only if its misfit is both beyond chance and large."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tsuga.arrays import Floats
from tsuga.check.calibration import DISPERSED, Calibration, Ecdf
from tsuga.check.residuals import Axis, Residuals, axes, by_bin, patterns
from tsuga.data.survey import Survey
from tsuga.data.titles import Labels
from tsuga.results import Result
from tsuga.wording import apart, percent

FALSE_ALARMS = 0.04  # the chance, at most, that a true model fails any check
SHAPE = ("pit", "coverage", "zeros", "overdispersion")
# The least misfit that changes a conclusion. docs/checks.md says how each is measured.
_LARGE = {"pit": 0.02, "coverage": 0.01, "zeros": 0.01, "deaths": 0.05}
_LARGE |= dict.fromkeys(("overdispersion", "underdispersion"), DISPERSED - 1)
_LARGE |= dict.fromkeys(("trend", "curve", "levels"), 0.1)


@dataclass(frozen=True)
class Check(Result):
    check: str
    against: str  # the predictor or factor of a check of the residuals
    kind: str  # predictor, factor or trees, for such a check
    p: float  # NaN if it could not be made
    misfit: float
    finding: str  # what was seen, in words
    p_limit: float = np.nan
    failed: bool = False


def checks(found: list[Check]) -> tuple[Check, ...]:
    """Judge them together. Each gets an equal share of FALSE_ALARMS."""
    limit = FALSE_ALARMS / sum(not np.isnan(check.p) for check in found)
    return tuple(
        replace(c, p_limit=limit, failed=bool(c.p < limit and c.misfit > _LARGE[c.check]))
        for c in found
    )


def of_totals(line: Calibration, pit: Ecdf, level: float) -> Iterator[Check]:
    gap = float(np.abs(pit.ecdf - pit.pit).max())
    text = "deaths fall unevenly within their predicted distributions (the PIT is not uniform)"
    yield Check("pit", "", "", line.pit_p, gap, text)
    seen, expected = apart(line.coverage, line.coverage_expected, "{:.{}%}", 0)
    text = f"its {percent(level)} intervals contain the deaths of {seen} of rows, not {expected}"
    yield Check(
        "coverage", "", "", line.coverage_p, abs(line.coverage - line.coverage_expected), text
    )
    seen, expected = apart(line.zeros, line.zeros_expected, "{:.{}%}", 0)
    text = f"{seen} of rows have no death, not {expected}"
    yield Check("zeros", "", "", line.zeros_p, abs(line.zeros - line.zeros_expected), text)
    seen, expected = apart(line.deaths, line.deaths_expected, "{:.{}g}", 3)
    text = f"it expects {expected} deaths per row where there are {seen}"
    yield Check("deaths", "", "", line.deaths_p, _relative(line.deaths_expected, line.deaths), text)
    ratio = line.variance_ratio
    if ratio < 1:
        text = f"deaths are underdispersed, with {ratio:.2f} of the variance that it predicts"
        yield Check("underdispersion", "", "", line.dispersion_p, _relative(1, ratio), text)
    else:
        text = f"deaths vary {ratio:.1f} times as much as it predicts"
        yield Check("overdispersion", "", "", line.dispersion_p, ratio - 1, text)


def of_residuals(
    survey: Survey, residuals: Residuals, ranks: Floats, labels: Labels
) -> Iterator[Check]:
    """The misfit is that of the bin or level whose deaths are furthest from those expected."""
    for axis in axes(survey):
        bins = by_bin(axis, survey.rows, residuals)
        gaps = (bins["observed"] - bins["expected"]).abs()
        worst = bins.iloc[int(np.argmax(gaps / np.sqrt(bins["expected"] + 1)))]
        shares = (worst[name] / worst["trees"] for name in ("observed", "expected"))
        seen, expected = apart(*shares, "{:.{}%}", 1)  # type: ignore[call-arg]
        where = _where(axis, worst["low"], worst["high"], labels)
        for pattern, p in patterns(axis, survey.rows, ranks).items():
            verb = {"trend": "rise or fall with", "curve": "curve with", "levels": "differ by"}
            text = (
                f"the residuals {verb[pattern]} {labels.name(axis.name)} ({where}, {seen} of trees "
                f"died and {expected} were expected to)"
            )
            misfit = _relative(worst["observed"], worst["expected"])
            yield Check(pattern, axis.name, axis.kind, p, misfit, text)


def _where(axis: Axis, low: float, high: float, labels: Labels) -> str:
    if axis.values is None:
        return f"in {axis.labels[int(low)]}"
    ends = [labels.amount(axis.name, float(f"{end:.4g}")) for end in (low, high)]
    if axis.kind == "trees":
        return f"in rows of {' to '.join(dict.fromkeys(ends))} tree{'' if high == 1 else 's'}"
    return f"at {ends[0]}" if low == high else f"from {ends[0]} to {ends[1]}"


def _relative(value: float, reference: float) -> float:
    return float(abs(value - reference) / max(reference, 1e-12))
