"""What a run found about mortality, in trees and rates: the opening sentences of its verdict."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from tsuga.predict.changes import Change
from tsuga.record.findings import Findings
from tsuga.record.record import Record
from tsuga.report.context import Context
from tsuga.wording import count, listing, percent

_MOST_CHANGES = 8
_MOST_PER_CATEGORY = 3


def mortality(record: Record, context: Context) -> str:
    rows, per = record.survey.rows, "per year" if context.annual else "per census"
    opening = (
        "In these SIMULATED data, which describe no real forest, " if context.simulated else ""
    )
    noun = record.survey.account.counted
    fate = "died" if noun == "tree" else "ended in death"
    counted = f"{rows.died.sum():,} of {count(rows.trials.sum(), noun)} {fate}"
    rates = {line.model: line for line in record.findings.mortality}
    best = rates.get(record.findings.best_of(rates) or "")
    if best is None:
        return f"{opening}{counted}."
    mean, lower, upper, observed = _rates(best.mean, best.lower, best.upper, best.observed)
    return (
        f"{opening}{'mortality' if opening else 'Mortality'} is {mean} {per} ({context.level} "
        f"interval {lower} to {upper}), under the model {best.model}. In the survey {counted}, "
        f"which is {observed} {per}."
    )


def headline_changes(findings: Findings) -> list[Change]:
    """Each predictor's changes under the best model that has it.

    Stacking weights suit prediction: they can favour a model whose intervals are too narrow.
    """
    found = []
    for _, lines in groupby(findings.contrasts, lambda line: line.variable):
        own = list(lines)
        best = findings.best_of(line.model for line in own)
        found += [line for line in own if line.model == best]
    return found


def associations(findings: Findings, context: Context) -> list[str]:
    sentences, headline, shown = [], headline_changes(findings), 0
    for variable, lines in groupby(headline, lambda line: line.variable):
        if shown >= _MOST_CHANGES:
            break
        own = list(lines)
        overall, name = [line for line in own if not line.factor], context.labels.name(variable)
        if overall[0].turns_at:
            sentences.append(_turn(name, overall[0]))
        clearest = sorted(overall, key=lambda c: -abs(c.difference) / (c.upper - c.lower + 1e-300))
        kept = [line for line in overall if line in clearest[:_MOST_PER_CATEGORY]]
        sentences += [_change(line, findings, context) for line in kept]
        shown += len(kept)
        within = (line for line in own if line.factor and line.change == clearest[0].change)
        for factor, levels in groupby(within, lambda line: line.factor):
            sentences.append(_spread(name, context.labels.name(factor), list(levels)))
    if left := sum(not line.factor for line in headline) - shown:
        sentences.append(f"contrasts.csv has {count(left, 'more contrast')}.")
    if sentences:
        sentences.append(
            "These are associations, averaged over the survey's own trees, and need not be causes."
        )
    return sentences


def _turn(name: str, before: Change) -> str:
    extreme, sides = ("lowest", "higher") if before.difference < 0 else ("highest", "lower")
    return (
        f"The curve of {name} turns: mortality is {extreme} near {before.turns_at}, and {sides} "
        "on both sides."
    )


def _change(line: Change, findings: Findings, context: Context) -> str:
    baseline, changed = _rates(line.baseline, line.changed)
    difference, lower, upper = _points(line.difference, line.lower, line.upper)
    rate = "annual mortality" if context.annual else "mortality"
    best = findings.best_of(context.structures)
    under = "" if line.model == best else f", under {line.model}"
    text = (
        f"{line.change}, expected {rate} is {changed} instead of {baseline}, a difference of "
        f"{difference} percentage points ({context.level} interval {lower} to {upper}{under})."
    )
    if line.open_ended:
        text += " The data allow a rise, a fall or no change."
    tied = {c.model for c in findings.comparison if c.tied}
    rivals = (c for c in findings.contrasts if c.change == line.change and c.model in tied)
    if dissent := [c.model for c in rivals if not c.factor and c.open_ended != line.open_ended]:
        view = "the direction is clear" if line.open_ended else "the data also allow no change"
        verb = "predicts" if len(dissent) == 1 else "predict"
        text += f" Under {listing(dissent, 2)}, which {verb} about as well, {view}."
    return text


def _spread(name: str, factor: str, levels: Sequence[Change]) -> str:
    # The levels with the surest extremes, since a small one can be extreme by chance.
    low, high = min(levels, key=lambda c: c.upper), max(levels, key=lambda c: c.lower)
    least, most = _points(low.difference, high.difference)
    kinds = {
        "clearly falls": [line.level for line in levels if line.upper < 0],
        "clearly rises": [line.level for line in levels if line.lower > 0],
        "may not change": [line.level for line in levels if line.open_ended],
    }
    seen = [f"{verb} in {listing(own, 12)}" for verb, own in kinds.items() if own]
    return (
        f"The effect of {name} differs between {_plural(factor)}: that difference is "
        f"{least} points in {low.level}, but {most} in {high.level}. "
        f"Mortality {'; it '.join(seen)}."
    )


def _plural(factor: str) -> str:
    common = ("year", "site", "plot", "stand", "region", "block", "group", "period", "quadrat")
    return f"{factor}s" if factor.lower() in common else f"levels of {factor}"


def _rates(*shares: float) -> list[str]:
    """With the same decimals: three digits of the first, or one decimal if that is more."""
    places = int(np.clip(2 - np.floor(np.log10(max(100 * shares[0], 1e-4))), 1, 4))
    return [percent(share, places) for share in shares]


def _points(*differences: float) -> list[str]:
    largest = max(100 * max(map(abs, differences)), 1e-4)
    places = int(np.clip(1 - np.floor(np.log10(largest)), 1, 4))
    rounded = [round(100 * difference, places) for difference in differences]
    return [f"{points:{'+' if points else 'z'}.{places}f}" for points in rounded]
