"""The eight named models: four structures, each binomial or beta-binomial."""

from tsuga.data.rows import GROUP, PLOT, Rows
from tsuga.model.families import BetaBinomial, Binomial
from tsuga.model.links import Link, Logit
from tsuga.model.model import Model
from tsuga.model.priors import Priors
from tsuga.model.terms import Fixed, Term, Varying

_LOGIT = Logit()


def structures(priors: Priors, rows: Rows) -> dict[str, tuple[Term, Term]]:
    """The intercepts and slopes of the lecture's four models, by the names of their programs."""
    x = tuple(range(rows.preset_x.shape[1]))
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
