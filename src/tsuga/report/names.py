"""A model's survey-wide parameters in words, in place of names such as a_sig."""

import re

from tsuga.data.titles import Labels
from tsuga.fit.posterior import Fit
from tsuga.model.parameters import Parameter

_FAMILY = {
    "rho": "the correlation between the trees of a row",
    "q": "the chance that a row is disturbed",
    "q_size": "the change in the chance of disturbance with the number of trees",
}


def readable_names(fit: Fit, labels: Labels) -> dict[str, str]:
    """By their names in parameters.csv."""
    factors = {p.around[1]: p.factor for p in fit.model.parameters if p.around}
    found: dict[str, str] = {}
    for p in fit.model.parameters:
        if p.prior and p.factor is None:
            factor = factors.get(p.name)
            by = labels.name(fit.rows.title(factor)) if factor else ""
            entries = p.entry_names(fit.rows) or ("1",)
            words = (_words(p, entry, by, labels) for entry in entries)
            found |= dict(zip(p.labels(fit.rows), words, strict=True))
    if "q" in found and fit.rows.years is not None:
        found["q"] += " in one year" if fit.rows.annual else " in one census"
    return found


def _words(p: Parameter, entry: str, by: str, labels: Labels) -> str:
    term, _, factor = entry.rpartition("|") if p.stem in ("sd", "cor") else (entry, "", "")
    match p.role:
        case "intercept" | "intercept_mean":
            return "the intercept"
        case "slope" | "slope_mean":
            return _effect(entry, labels)
        case "scale":
            return f"the variation in {_effect(term, labels)} by {by}"
        case "smooth":
            return f"the wiggliness of {labels.within(entry)}"
        case "correlation":
            pair = (_effect(each, labels) for each in re.split(",(?! )", term, maxsplit=1))
            return f"the correlation of {' and '.join(pair)} by {labels.name(factor)}"
    return _FAMILY.get(p.name, p.name)


def _effect(term: str, labels: Labels) -> str:
    if term == "1":
        return "the intercept"
    if level := re.fullmatch(r"(?:C\(([^,()]+).*?\)|([^:(\[]+))\[([^]]*)\]", term):
        name = labels.name(level[1] or level[2])
        return f"the effect of {name} {level[3]}"
    if gap := re.fullmatch(r"missing\(([^()]+)\)", term):
        return f"the effect of lacking {labels.name(gap[1])}"
    return f"the slope of {labels.within(term)}"
