"""A few sentences on whether the answer can be trusted, from a run's findings by fixed rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tsuga.arrays import Bools
from tsuga.check.calibration import ALARM_P, Calibration
from tsuga.compare.comparison import Comparison
from tsuga.compare.loo import UnitScores
from tsuga.model.families import BetaBinomial, Binomial
from tsuga.predict.effects import Effect
from tsuga.record.findings import Findings
from tsuga.record.record import Record
from tsuga.report.context import Context
from tsuga.wording import count, lines, listing

NOTABLE_WEIGHT = 0.1
ROUGH_REPAIR = 0.5  # nats of Monte Carlo error in one repaired value
_MOST_EFFECTS = 8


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
    *own, stacked = findings.calibration
    excess = {line.model: line.variance_ratio for line in own if line.overdispersed}
    faults, leaning = _faults(stacked), _leaning_on_priors(findings)
    warnings = _warnings(record, context)
    sentences = [
        "These data are SIMULATED and describe no real forest." if context.simulated else "",
        _ranking(findings.comparison),
        *_terms(findings, len(record.survey.structures)),
        *_effects(findings, context),
        *record.survey.cautions,
        _dispersion(excess, context),
        _calibration(faults, stacked.rows, len(record.survey.rows)),
        f"The priors move the estimate of {listing(leaning, 4)}." if leaning else "",
    ]
    if warnings:
        step = "deal with the warnings before you use these numbers."
    else:
        step = _remedy(record, stacked, bool(excess)) or _next_step(bool(leaning), context)
    sentences.append(f"Next: {step}")
    return Verdict(tuple(filter(None, sentences)), tuple(warnings), tuple(excess), not faults)


def _ranking(comparison: Sequence[Comparison]) -> str:
    best, *rest = comparison
    if not rest:
        return f"Only {best.model} was fitted, so there is nothing to compare it with."
    text = f"{best.model} predicts best"
    if tied := [line.model for line in rest if line.tied]:
        text += f", but the data cannot tell it apart from {listing(tied, 8)}, whatever the weights"
    if worse := [line for line in rest if not line.tied]:
        gap = f"by {-worse[0].elpd_diff:,.0f} elpd{' or more' if len(worse) > 1 else ''}"
        text += f". It clearly beats {listing([line.model for line in worse], 8)} ({gap})"
    return text + "."


def _terms(findings: Findings, formulas: int) -> list[str]:
    if formulas > 1 and not findings.terms:
        return [
            "No formula holds all the terms of another, so the ranking cannot say which terms "
            "matter. To test a term, add the same formula without it."
        ]
    sentences = []
    for line in findings.terms[:_MOST_EFFECTS]:
        judged = "earns its place" if line.earns_place else "does not clearly improve prediction"
        sentences.append(
            f"Adding {line.terms} {judged}: elpd changes by {line.elpd_gain:+z,.1f} (standard "
            f"error {line.se_gain:,.1f}) from {line.without} to {line.model}."
        )
    if len(findings.terms) > _MOST_EFFECTS:
        sentences.append(f"terms.csv has {len(findings.terms) - _MOST_EFFECTS} more such steps.")
    return sentences


def headline_effects(findings: Findings) -> list[Effect]:
    """The effects under the best model that has any.

    Stacking weights suit prediction: they can favour a model whose intervals are too narrow.
    """
    for line in findings.comparison:
        if own := [effect for effect in findings.effects if effect.model == line.model]:
            return own
    return []


def _effects(findings: Findings, context: Context) -> list[str]:
    sentences, effects = [], headline_effects(findings)
    tied = {line.model for line in findings.comparison if line.tied}
    for effect in effects[:_MOST_EFFECTS]:
        doubt = ", which includes no effect" if effect.open_ended else ""
        others = (e for e in findings.effects if e.change == effect.change and e.model in tied)
        if dissent := [other.model for other in others if other.open_ended != effect.open_ended]:
            verb = "excludes" if effect.open_ended else "includes"
            doubt += f"; the interval of {listing(dissent, 2)} {verb} no effect"
        sentences.append(
            f"{effect.change} multiplies the {context.measure} of dying by {effect.median:.3g} "
            f"(90% interval {effect.lower:.3g} to {effect.upper:.3g} under {effect.model}{doubt})."
        )
    if len(effects) > _MOST_EFFECTS:
        sentences.append(f"effects.csv has {count(len(effects) - _MOST_EFFECTS, 'more effect')}.")
    return sentences


def _dispersion(excess: dict[str, float], context: Context) -> str:
    if context.single_trees and context.unit == "row":
        return "Every row is one tree, so overdispersion cannot be checked without --plot."
    if not excess:
        return ""
    binomial = [name for name, family in context.families.items() if family == Binomial.name]
    named = dict(excess)
    if len(binomial) > 1 and set(binomial) <= set(named):
        named = {"the binomial models": min(map(named.pop, binomial))} | named
    who = listing([f"{name} ({ratio:.1f} times the variance)" for name, ratio in named.items()], 8)
    return f"The deaths are overdispersed for {who}, whose intervals are therefore too narrow."


def _faults(line: Calibration) -> list[str]:
    faults = []
    if line.pit_p < ALARM_P:
        faults.append("its LOO-PIT is not uniform")
    if line.coverage_p < ALARM_P and abs(line.coverage - line.coverage_expected) > 0.01:
        faults.append(
            f"its 90% intervals hold {line.coverage:.0%} of rows, not {line.coverage_expected:.0%}"
        )
    if line.zeros_p < ALARM_P:
        seen, expected = _apart(line.zeros, line.zeros_expected, "{:.{}%}", 0)
        faults.append(f"{seen} of rows have no death, not {expected}")
    if line.deaths_p < ALARM_P:
        seen, expected = _apart(line.deaths, line.deaths_expected, "{:.{}g}", 3)
        faults.append(f"it expects {expected} deaths per row where there are {seen}")
    if line.overdispersed:
        faults.append(f"deaths vary {line.variance_ratio:.1f} times as much as it predicts")
    if line.underdispersed:
        faults.append(
            f"deaths are underdispersed, with {line.variance_ratio:.2f} of the variance that it "
            "predicts"
        )
    return faults


def _apart(first: float, second: float, form: str, digits: int) -> tuple[str, str]:
    """Two numbers with enough digits to differ."""
    while form.format(first, digits) == form.format(second, digits) and digits < 8:
        digits += 1
    return form.format(first, digits), form.format(second, digits)


def _calibration(faults: list[str], checked: int, rows: int) -> str:
    if faults:
        return f"The ensemble is not calibrated: {'; '.join(faults)}."
    if checked < rows:
        return (
            f"Calibration was checked on only {checked:,} of {rows:,} rows, and no fault was found "
            "in those. Run the analysis again to check them all."
        )
    return "The ensemble's held-out predictions pass every calibration check."


def _leaning_on_priors(findings: Findings) -> list[str]:
    notable = {line.model for line in findings.comparison if line.weight_stacking >= NOTABLE_WEIGHT}
    moved = (line for line in findings.sensitivity if line.leans_on_prior and line.model in notable)
    return sorted({line.parameter for line in moved})


def _remedy(record: Record, stacked: Calibration, overdispersed: bool) -> str:
    """What might mend the models, if they need it."""
    options = record.survey.options
    if overdispersed and all(fit.family != BetaBinomial.name for fit in record.fits.values()):
        return "run again without --models, to add the beta-binomial models."
    if stacked.underdispersed:
        return (
            "check whether the counts were copied, averaged or fixed by design. Rows that are more "
            "alike than chance allows make the intervals wider than they need be, and no further "
            "predictor can mend that."
        )
    if stacked.deaths_p < ALARM_P and not record.survey.rows.single_trees:
        term = f"--predictor 'log({options.trials})'" if options.trials else "its logarithm"
        return (
            "do not add up these predictions over rows. Mortality may depend on a row's number of "
            f"trees: add {term} to your predictors."
        )
    if _faults(stacked):
        ideas = "predictors or curves" if options.plot else "predictors, curves or --plot"
        return f"treat the intervals with caution, and try more {ideas}."
    return ""


def _next_step(leaning: bool, context: Context) -> str:
    if leaning:
        return "predict with the ensemble, and state the priors or try your own with --priors."
    if context.group:
        return "predict with the ensemble; `tsuga cv --scheme group` tests it on unseen groups."
    return "predict with the ensemble."


def _warnings(record: Record, context: Context) -> list[str]:
    more_draws = f"--draws {4 * record.request.sampler.draws}"
    warnings = [
        f"{line.model} failed its checks even with stricter sampling ({line.warning}); its "
        f"stacking weight is {line.weight_stacking:.2f}. Try narrower --priors, or {more_draws} "
        "at four times the time, or leave it out with --models."
        for line in record.findings.comparison
        if line.warning
    ]

    def units(which: Callable[[UnitScores], Bools]) -> tuple[str, str]:
        found = {own.model: own.line[which(own)].tolist() for own in record.findings.pointwise}
        places = "; ".join(f"{model}: {lines(own)}" for model, own in found.items() if own)
        return count(sum(map(len, found.values())), f"{context.unit} score"), places

    number, places = units(lambda s: (s.method == "psis") & ~(s.pareto_k <= context.k_threshold))
    if places:
        warnings.append(
            f"Pareto k is above {context.k_threshold:.2g} for {number} ({places}), so elpd_loo may "
            "be too high. Leave out --no-repair to mend them, at the cost of one refit each."
        )
    number, places = units(lambda s: (s.method == "refit") & (s.mcse > ROUGH_REPAIR))
    if places:
        warnings.append(
            f"Even refitting left {number} imprecise ({places}). Check these for mistakes; "
            f"{more_draws} halves the error at four times the time."
        )
    return warnings
