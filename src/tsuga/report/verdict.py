"""A few sentences on whether the answer can be trusted, from the tables by fixed rules."""

from dataclasses import dataclass

import pandas as pd

from tsuga.report.context import ENSEMBLE, Context, Tables
from tsuga.wording import count, lines, listing

SMALL_ELPD = 4  # a smaller difference is no evidence, whatever its standard error
ALARM_P = 0.01  # for each of five checks, so a calibrated model trips one in about 5% of runs
OVERDISPERSED = 1.1  # times the expected variance; less changes no conclusion
NOTABLE_WEIGHT = 0.1
ROUGH_REPAIR = 0.5  # nats of Monte Carlo error in one repaired value
_MOST_EFFECTS = 8


@dataclass(frozen=True)
class Verdict:
    sentences: tuple[str, ...]
    warnings: tuple[str, ...]
    overdispersed: tuple[str, ...]  # models
    calibrated: bool  # the ensemble passes every check

    def __str__(self) -> str:
        return "\n".join([*self.sentences, *(f"Warning: {text}" for text in self.warnings)])


def judge(tables: Tables, context: Context) -> Verdict:
    comparison, calibration = tables["comparison"], tables["calibration"].set_index("model")
    excess = calibration["dispersion"] / calibration["dispersion_expected"]
    excess = excess[(calibration["dispersion_p"] < ALARM_P) & (excess > OVERDISPERSED)]
    stacked = calibration.loc[[ENSEMBLE]].iloc[0]
    faults = _faults(stacked, ENSEMBLE in excess)
    excess = excess.drop(ENSEMBLE, errors="ignore")
    leaning = _leaning_on_priors(tables)
    warnings = [*_unconverged(comparison, context), *_unreliable(tables["pointwise"], context)]
    repair = _repair(stacked, faults, excess, comparison, context)
    sentences = [
        "These data are SIMULATED and describe no real forest." if context.simulated else "",
        _ranking(comparison),
        *_effects(headline_effects(tables), context),
        _dispersion(excess, comparison, context),
        _calibration(faults),
        f"The priors move the estimate of {listing(leaning, 4)}." if leaning else "",
        "Next: " + _next_step(bool(warnings), repair, bool(leaning), context),
    ]
    return Verdict(tuple(filter(None, sentences)), tuple(warnings), tuple(excess.index), not faults)


def indistinguishable(elpd_diff: pd.Series, se_diff: pd.Series) -> pd.Series:
    """Which models the data cannot tell from the best."""
    return (-elpd_diff < SMALL_ELPD) | ~(-elpd_diff > 2 * se_diff)


def _ranking(comparison: pd.DataFrame) -> str:
    best, rest = comparison["model"].iloc[0], comparison.iloc[1:]
    if rest.empty:
        return f"Only {best} was fitted, so there is nothing to compare it with."
    tied = indistinguishable(rest["elpd_diff"], rest["se_diff"])
    text = f"{best} predicts best"
    if tied.any():
        names = listing(rest.loc[tied, "model"].tolist(), 8)
        text += f", but the data cannot tell it apart from {names}, whatever the weights"
    if not tied.all():
        worse = rest[~tied]
        gap = f"by {-worse['elpd_diff'].iloc[0]:,.0f} elpd{' or more' if len(worse) > 1 else ''}"
        text += f". It clearly beats {listing(worse['model'].tolist(), 8)} ({gap})"
    return text + "."


def headline_effects(tables: Tables) -> pd.DataFrame:
    """The effects under the best model that has any, and the equally good models that dissent.

    Stacking weights suit prediction: they can favour a model whose intervals are too narrow.
    """
    comparison, effects = tables["comparison"], tables["effects"]
    ranked = comparison[comparison["model"].isin(effects["model"])]
    best = effects[effects["model"].isin(ranked["model"].head(1))]
    tied = ranked.loc[indistinguishable(ranked["elpd_diff"], ranked["se_diff"]), "model"]
    open_ended = (effects["lower"] <= 1) & (effects["upper"] >= 1)
    as_best = effects["change"].map(dict(zip(best["change"], open_ended[best.index], strict=True)))
    others = effects[effects["model"].isin(tied) & (open_ended != as_best)]
    dissent = others.groupby("change")["model"].agg(list).to_dict()
    return best.assign(dissent=[listing(dissent.get(change, []), 2) for change in best["change"]])


def _effects(effects: pd.DataFrame, context: Context) -> list[str]:
    sentences = []
    for row in effects.head(_MOST_EFFECTS).to_dict("records"):
        open_ended = row["lower"] <= 1 <= row["upper"]
        doubt = ", which includes no effect" * open_ended
        if row["dissent"]:
            verb = "excludes" if open_ended else "includes"
            doubt += f"; the interval of {row['dissent']} {verb} no effect"
        sentences.append(
            f"{row['change']} multiplies the {'annual ' * context.annual}odds of dying by "
            f"{row['median']:.3g} (90% interval {row['lower']:.3g} to {row['upper']:.3g} under "
            f"{row['model']}{doubt})."
        )
    if len(effects) > _MOST_EFFECTS:
        sentences.append(f"effects.csv has {count(len(effects) - _MOST_EFFECTS, 'more effect')}.")
    return sentences


def _dispersion(excess: pd.Series, comparison: pd.DataFrame, context: Context) -> str:
    if context.single_trees:
        if context.plot:
            return ""
        return "Every row is one tree, so overdispersion cannot be checked without --plot."
    if excess.empty:
        return ""
    binomial = comparison.loc[comparison["family"] == "binomial", "model"].tolist()
    named = {name: float(excess[name]) for name in excess.index}
    if len(binomial) > 1 and set(binomial) <= set(named):
        named = {"the binomial models": min(map(named.pop, binomial))} | named
    who = listing([f"{name} ({ratio:.1f} times the variance)" for name, ratio in named.items()], 8)
    return f"The deaths are overdispersed for {who}, whose intervals are therefore too narrow."


def _misses_total(line: pd.Series) -> bool:
    return bool(line["deaths_p"] < ALARM_P)


def _faults(line: pd.Series, overdispersed: bool) -> list[str]:
    checks = {
        "its LOO-PIT is not uniform": line["pit_p"] < ALARM_P,
        f"its 90% intervals hold {line['coverage']:.0%} of rows, "
        f"not {line['coverage_expected']:.0%}": line["coverage_p"] < ALARM_P,
        f"{line['zeros']:.0%} of rows have no death, not {line['zeros_expected']:.0%}": line[
            "zeros_p"
        ]
        < ALARM_P,
        f"it expects {line['deaths_expected']:.3g} deaths a row where there are "
        f"{line['deaths']:.3g}": _misses_total(line),
        f"deaths vary {line['dispersion']:.1f} times as much as it predicts": overdispersed,
    }
    return [fault for fault, found in checks.items() if found]


def _calibration(faults: list[str]) -> str:
    if faults:
        return f"The ensemble is not calibrated: {'; '.join(faults)}."
    return "The ensemble's held-out predictions pass every calibration check."


def _leaning_on_priors(tables: Tables) -> list[str]:
    comparison, sensitivity = tables["comparison"], tables["sensitivity"]
    notable = comparison.loc[comparison["weight_stacking"] >= NOTABLE_WEIGHT, "model"]
    moved = sensitivity["model"].isin(notable) & sensitivity["diagnosis"].str.startswith("prior")
    return list(dict.fromkeys(sensitivity.loc[moved, "parameter"]))


def _repair(
    stacked: pd.Series,
    faults: list[str],
    excess: pd.Series,
    comparison: pd.DataFrame,
    context: Context,
) -> str:
    """What might mend the models, if they need it."""
    if len(excess) and "beta-binomial" not in set(comparison["family"]):
        return "run again without --models, to add the beta-binomial models."
    if _misses_total(stacked) and not context.single_trees:
        term = f"--predictor 'log({context.trials})'" if context.trials else "its logarithm"
        return (
            "do not add up these predictions over rows. Mortality may depend on a row's number of "
            f"trees: add {term} to your predictors."
        )
    ideas = "predictors or curves" if context.plot else "predictors, curves or --plot"
    return f"treat the intervals with caution, and try more {ideas}." * bool(faults)


def _next_step(warned: bool, repair: str, leaning: bool, context: Context) -> str:
    if warned:
        return "deal with the warnings before you use these numbers."
    if repair:
        return repair
    if leaning:
        return "predict with the ensemble, and state the priors or try your own with --priors."
    if context.group:
        return "predict with the ensemble; `tsuga cv --scheme group` tests it on unseen groups."
    return "predict with the ensemble."


def _unconverged(comparison: pd.DataFrame, context: Context) -> list[str]:
    return [
        f"{row['model']} failed its checks even with stricter sampling ({row['warning']}); its "
        f"stacking weight is {row['weight_stacking']:.2f}. Try narrower --priors, or "
        f"--draws {4 * context.draws} at four times the time, or leave it out with --models."
        for row in comparison[comparison["warning"] != ""].to_dict("records")
    ]


def _unreliable(pointwise: pd.DataFrame, context: Context) -> list[str]:
    def where(units: pd.DataFrame) -> str:
        return "; ".join(
            f"{model}: {lines(part['line'].tolist())}"
            for model, part in units.groupby("model", sort=False)
        )

    warnings = []
    plain = pointwise["method"] == "psis"
    if len(high := pointwise[plain & ~(pointwise["pareto_k"] <= context.k_threshold)]):
        warnings.append(
            f"Pareto k is above {context.k_threshold:.2g} for "
            f"{count(len(high), context.unit + ' score')} ({where(high)}), so elpd_loo may be too "
            "high. Leave out --no-repair to mend them, at the cost of one refit each."
        )
    if len(
        rough := pointwise[(pointwise["method"] == "refit") & (pointwise["mcse"] > ROUGH_REPAIR)]
    ):
        warnings.append(
            f"Even refitting left {count(len(rough), context.unit + ' score')} imprecise "
            f"({where(rough)}). Check these for mistakes; --draws {4 * context.draws} halves the "
            "error at four times the time."
        )
    return warnings
