"""The eight named models: four structures, each binomial or beta-binomial."""

from collections.abc import Sequence

from tsuga.data.rows import GROUP, PLOT, Rows
from tsuga.errors import InputError
from tsuga.model.families import BetaBinomial, Binomial
from tsuga.model.links import Link, Logit
from tsuga.model.model import Model
from tsuga.model.priors import Priors
from tsuga.model.terms import Fixed, Term, Varying

_LOGIT = Logit()


def structures(priors: Priors, rows: Rows) -> dict[str, tuple[Term, Term]]:
    """The intercepts and slopes of the lecture's four models, by the names of their programs."""
    x = tuple(range(rows.x.shape[1]))
    shared_slopes = Fixed("b", x, None, priors.slope)
    intercepts = Varying("a", None, GROUP, priors.scale, priors.intercept_mean)
    return {
        "pooled": (Fixed("a", None, None, priors.intercept), shared_slopes),
        "unpooled": (Fixed("a", None, GROUP, priors.intercept), shared_slopes),
        "hierarchical_intercept": (intercepts, shared_slopes),
        "hierarchical": (intercepts, Varying("b", x, GROUP, priors.scale, priors.slope_mean)),
    }


def presets(priors: Priors, rows: Rows, link: Link = _LOGIT) -> dict[str, Model]:
    """The eight models for these rows. With plots, each has an intercept per plot."""
    plots = () if rows.plot is None else (Varying("u", None, PLOT, priors.scale),)
    models = (
        Model(name, family, link, (*(term for term in terms if term.columns != ()), *plots))
        for family in (Binomial(), BetaBinomial(priors.rho))
        for name, terms in structures(priors, rows).items()
    )
    return {model.name: model for model in models}


def split_names(names: str | Sequence[str]) -> list[str]:
    """Model names from a list, or from one text with commas, each once."""
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in listed))


def choose_models(
    names: str | Sequence[str] | None, priors: Priors, rows: Rows, link: Link = _LOGIT
) -> list[Model]:
    """The named models, or by default every distinct one that the rows can identify."""
    known = presets(priors, rows, link)
    if names is None:
        chosen: list[Model] = []
        for model in known.values():
            by_group = any(term.factor == GROUP for term in model.terms)
            useless = (by_group and rows.group.size == 1) or _needs_larger_rows(model, rows)
            if not useless and not any(map(model.same_as, chosen)):
                chosen.append(model)
        return chosen
    for name in split_names(names):
        if name not in known:
            raise InputError(f"There is no model {name!r}. Choose from {', '.join(known)}.")
        if _needs_larger_rows(known[name], rows):
            raise InputError(
                f"{name} cannot be fitted: every row is one tree, so the data say nothing of the "
                "correlation within a row. Use a binomial model, with --plot for shared plots."
            )
    return [known[name] for name in split_names(names)]


def _needs_larger_rows(model: Model, rows: Rows) -> bool:
    return rows.single_trees and bool(model.family.parameters)
