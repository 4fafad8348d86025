"""A model's survey-wide parameters in words, in place of names such as a_sig."""

from tsuga.fit.posterior import Fit
from tsuga.labels import Labels
from tsuga.model.parameters import Parameter

_FAMILY = {
    "rho": "the correlation between the trees of a row",
    "q": "the chance that a row is disturbed",
    "q_size": "the slope of that chance on the number of trees",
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
            words = (_words(p, labels.within(entry), by) for entry in entries)
            found |= dict(zip(p.labels(fit.rows), words, strict=True))
    return found


def _words(p: Parameter, entry: str, by: str) -> str:
    term, _, factor = entry.partition("|")
    match p.role:
        case "intercept" | "intercept_mean":
            return "the intercept"
        case "slope" | "slope_mean":
            return f"the slope of {entry}"
        case "scale":
            return f"the variation in {_effect(term)} by {by}"
        case "smooth":
            return f"the wiggliness of {entry}"
        case "correlation":
            first, _, second = term.partition(",")
            return f"the correlation of {_effect(first)} and {_effect(second)} by {factor}"
    return _FAMILY.get(p.name, p.name)


def _effect(term: str) -> str:
    return "the intercept" if term == "1" else f"the slope of {term}"
