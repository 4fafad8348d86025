"""A few sentences on whether the answer can be trusted, from a run's findings by fixed rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tsuga.arrays import Bools
from tsuga.compare.comparison import Comparison
from tsuga.compare.loo import UnitScores
from tsuga.predict.ratios import Effect
from tsuga.record.findings import Findings
from tsuga.record.record import Record
from tsuga.report import answers, trust
from tsuga.report.context import Context
from tsuga.report.names import readable_names
from tsuga.wording import count, lines, listing

NOTABLE_WEIGHT = 0.1
ROUGH_REPAIR = 0.5  # nats of Monte Carlo error in one repaired value
_MOST_TERMS = 8


@dataclass(frozen=True)
class Verdict:
    """What a run found, in words. `print` shows it all.

    Attributes
    ----------
    sentences, warnings : tuple of str
        The findings, and any reasons not to use the numbers yet.
    overdispersed : tuple of str
        The models whose intervals are too narrow.
    calibrated : bool
        Whether the ensemble passes every check.
    """

    sentences: tuple[str, ...]
    warnings: tuple[str, ...]
    overdispersed: tuple[str, ...]
    calibrated: bool

    def __str__(self) -> str:
        return "\n".join([*self.sentences, *(f"Warning: {text}" for text in self.warnings)])


def judge(record: Record) -> Verdict:
    findings, context = record.findings, Context.of(record)
    own = findings.calibration[:-1]
    excess = {line.model: line.variance_ratio for line in own if line.overdispersed}
    leaning, warnings = _leaning_on_priors(record, context), _warnings(record, context)
    sentences = [
        answers.mortality(record, context),
        *answers.associations(findings, context),
        *record.survey.cautions,
        _ranking(findings.comparison, context),
        *_terms(findings, context, len(record.survey.structures)),
        *trust.additions(record),
        trust.dispersion(excess, context),
        *trust.checked(record, context),
        f"The priors affect the estimate of {listing(leaning, 4)}." if leaning else "",
    ]
    if warnings:
        step = "deal with the warnings before you use these numbers."
    else:
        best_is_overdispersed = findings.comparison[0].model in excess
        step = trust.remedy(record, best_is_overdispersed) or _next_step(bool(leaning), context)
    sentences.append(f"Next: {step}")
    calibrated = not any(check.failed for check in findings.checks)
    return Verdict(tuple(filter(None, sentences)), tuple(warnings), tuple(excess), calibrated)


def _ranking(comparison: Sequence[Comparison], context: Context) -> str:
    best, *rest = comparison
    if not rest:
        return f"Only {best.model} was fitted, so there is nothing to compare it with."
    text = f"{best.model} predicts best when a {context.unit} is held out"
    if tied := [line.model for line in rest if line.tied]:
        text += f", but the data cannot tell it apart from {listing(tied, 8)}, whatever the weights"
    if worse := [line for line in rest if not line.tied]:
        beaten = listing([line.model for line in worse]) if len(worse) < 3 else "the others"
        gap = f"{-worse[0].elpd_diff:,.0f} elpd{' or more' if len(worse) > 1 else ''}"
        text += (
            f". It clearly beats {beaten} (by {gap}). The elpd is the log of the probability "
            "that a model gave to deaths it had not seen"
        )
    return text + "."


def _terms(findings: Findings, context: Context, formulas: int) -> list[str]:
    if formulas > 1 and not findings.terms:
        return [
            "No formula holds all the terms of another, so the ranking cannot say which terms "
            "matter. To test a term, add the same formula without it."
        ]
    sentences = []
    for line in findings.terms[:_MOST_TERMS]:
        judged = "earns its place" if line.earns_place else "does not clearly improve prediction"
        sentences.append(
            f"Adding {context.labels.within(line.terms)} {judged}: elpd changes by "
            f"{line.elpd_gain:+z,.1f} (standard error {line.se_gain:,.1f}) from {line.without} to "
            f"{line.model}."
        )
    if len(findings.terms) > _MOST_TERMS:
        sentences.append(f"terms.csv has {len(findings.terms) - _MOST_TERMS} more such steps.")
    return sentences


def headline_effects(findings: Findings) -> list[Effect]:
    """The effects under the best model that has any.

    Stacking weights suit prediction: they can favour a model whose intervals are too narrow.
    """
    best = findings.best_of(effect.model for effect in findings.effects)
    return [effect for effect in findings.effects if effect.model == best]


def _leaning_on_priors(record: Record, context: Context) -> list[str]:
    findings = record.findings
    notable = {line.model for line in findings.comparison if line.weight_stacking >= NOTABLE_WEIGHT}
    moved = (line for line in findings.sensitivity if line.leans_on_prior and line.model in notable)
    names = {fit.name: readable_names(fit, context.labels) for fit in record.built_in}
    return sorted({names[line.model][line.parameter] for line in moved})


def _next_step(leaning: bool, context: Context) -> str:
    if leaning:
        return "predict with the ensemble, and state the priors or try your own with --priors."
    if context.group:
        return "predict with the ensemble; `tsuga cv --scheme group` tests it on unseen groups."
    return "predict with the ensemble."


def _warnings(record: Record, context: Context) -> list[str]:
    more_draws = f"--draws {4 * record.request.sampler.draws}"
    warnings = [
        f"{line.model} failed its checks even after more sampling ({line.warning}); its "
        f"stacking weight is {line.weight_stacking:.2f}. Try narrower --priors, or {more_draws} "
        "at four times the time, or leave it out with --models."
        for line in record.findings.comparison
        if line.warning
    ]

    files = record.survey.account.files

    def units(which: Callable[[UnitScores], Bools]) -> tuple[str, str]:
        found = {own.model: own.line[which(own)].tolist() for own in record.findings.pointwise}
        places = "; ".join(f"{model}: {lines(own, files)}" for model, own in found.items() if own)
        return count(sum(map(len, found.values())), f"{context.unit} score"), places

    number, places = units(lambda s: (s.method == "psis") & ~(s.pareto_k <= context.k_threshold))
    if places:
        warnings.append(
            f"Pareto k is above {context.k_threshold:.2g} for {number} ({places}), so elpd_loo may "
            "be too high. Leave out --no-repair to mend them, at the cost of up to one refit each."
        )
    number, places = units(lambda s: (s.method == "refit") & (s.mcse > ROUGH_REPAIR))
    if places:
        warnings.append(
            f"Even refitting left {number} imprecise ({places}). Check these for mistakes; "
            f"{more_draws} halves the error at four times the time."
        )
    return warnings
