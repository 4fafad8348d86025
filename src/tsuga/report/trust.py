"""What was checked, what failed, and what might mend it: the verdict's sentences on trust."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from tsuga.check.faults import Check
from tsuga.model.families import Binomial
from tsuga.record.record import Record
from tsuga.report.context import Context
from tsuga.wording import and_list, count, listing

TOTALS = {
    "pit": "where deaths fall within their predicted distributions",
    "coverage": "how often the intervals contain the deaths",
    "zeros": "rows with no death",
    "deaths": "total deaths",
    "overdispersion": "dispersion",
    "underdispersion": "dispersion",
}


def additions(record: Record) -> list[str]:
    """One sentence for each model that was fitted again. The last reason holds the others."""
    sentences = []
    for base, own in groupby(record.findings.added, lambda line: line.base):
        lines = list(own)
        models = and_list([f"{line.model} (with {line.added})" for line in lines])
        sentences.append(
            f"The ensemble first failed its checks: {lines[-1].reason}. So the run fitted {base} "
            f"again, and added {models}."
        )
    return sentences


def dispersion(excess: dict[str, float], context: Context) -> str:
    if not excess:
        return ""
    binomial = [name for name, family in context.families.items() if family == Binomial.name]
    named = dict(excess)
    if len(binomial) > 1 and set(binomial) <= set(named):
        named = {"the binomial models": min(map(named.pop, binomial))} | named
    who = listing([f"{name} ({ratio:.1f} times the variance)" for name, ratio in named.items()], 8)
    return (
        f"The deaths are overdispersed for {who}: they vary more than predicted, so the intervals "
        "of such a model are too narrow."
    )


def checked(record: Record, context: Context) -> Iterator[str]:
    checks, rows = record.findings.checks, record.findings.calibration[-1].rows
    made = record.findings.checks_made
    what = [TOTALS[check.check] for check in made if not check.against]
    if against := list(dict.fromkeys(context.labels.name(c.against) for c in made if c.against)):
        what.append(f"the residuals against {and_list(against)}")
    scope = f"{count(len(made), 'check')} on {count(rows, 'held-out row')}"
    if failed := [check for check in checks if check.failed]:
        yield f"The ensemble is not calibrated: {'; '.join(check.finding for check in failed)}."
        yield f"There were {scope}: {'; '.join(what)}."
    else:
        yield f"The ensemble passes all {scope}: {'; '.join(what)}."
    if rows < len(record.survey.rows):
        yield f"The survey has {len(record.survey.rows):,} rows. Run it again to check them all."
    yield f"Not checked: {'; '.join(_unchecked(record, context))}."


def _unchecked(record: Record, context: Context) -> Iterator[str]:
    checks = record.findings.checks
    if context.single_trees and context.unit == "row":
        yield "overdispersion, since every row is one tree and there is no --plot"
    elif context.single_trees:
        yield "dispersion within rows, since every row is one tree"
    if not record.findings.residuals:
        yield "the residuals, which this run did not keep"
    tested = {check.against for check in record.findings.checks_made}
    if untested := list(dict.fromkeys(c.against for c in checks if c.against not in {"", *tested})):
        names = and_list([context.labels.name(name) for name in untested])
        yield f"the residuals against {names}, for which there are too few {context.unit}s"
    yield "any column that this run does not use, so a predictor that is left out can still matter"


def remedy(record: Record, overdispersed: bool) -> str:
    """What might mend the models, if they need it."""
    failed = [check for check in record.findings.checks if check.failed]
    if overdispersed and all(fit.family == Binomial.name for fit in record.fits.values()):
        return "run again without --models and --family, to add the beta-binomial models."
    if any(check.check == "underdispersion" for check in failed):
        return (
            "check whether the counts were copied, averaged or fixed by design. Rows that are more "
            "alike than chance allows make the intervals wider than they need be, and no further "
            "predictor can mend that."
        )
    if not failed:
        return ""
    wrong_total = any(check.check == "deaths" for check in failed)
    steps = [
        "do not add up these predictions over rows"
        if wrong_total
        else "treat the intervals with caution"
    ]
    if terms := _terms(record, failed):
        steps.append(f"add {and_list(terms)} in a --formula")
    by_size = any(check.kind in ("", "trees") for check in failed)
    if by_size and not record.request.extend and not record.survey.rows.single_trees:
        steps.append(
            "run again without --models, --family and --no-extend, to add size terms or the "
            "disturbance family"
        )
    elif not terms:
        steps.append("try more predictors, curves or factors in a --formula")
    return f"{and_list(steps)}."


def _terms(record: Record, failed: Sequence[Check]) -> list[str]:
    survey, terms = record.survey, []
    for check in failed:
        name = (
            check.against if check.against.replace(":", "").isidentifier() else f"`{check.against}`"
        )
        if check.kind == "factor":
            terms.append(f"(1 | {name})")
        elif check.kind == "predictor":
            few = survey.covariates[check.against].nunique() < 3
            inside = (
                f"log({name})"
                if not few and check.check != "levels" and survey.on_log_scale(check.against)
                else name
            )
            terms.append(name if few or check.check == "levels" else f"s({inside})")
    return list(dict.fromkeys(terms))
