"""What a run did, in words to adapt for a paper, and the works that they cite."""

from collections.abc import Mapping, Sequence

from tsuga.engine.fit import History
from tsuga.models.catalogue import MODELS, Model, Pooling
from tsuga.report.context import Context, Tables
from tsuga.validation.splits import FOLDS
from tsuga.wording import count, listing

_REFERENCES = {
    "Carpenter et al. 2017": "Carpenter B, Gelman A, Hoffman MD, Lee D, Goodrich B, Betancourt M, "
    "Brubaker M, Guo J, Li P, Riddell A (2017). Stan: a probabilistic programming language. "
    "Journal of Statistical Software 76(1), 1-32.",
    "Kallioinen et al. 2024": "Kallioinen N, Paananen T, Bürkner P-C, Vehtari A (2024). Detecting "
    "and diagnosing prior and likelihood sensitivity with power-scaling. Statistics and Computing "
    "34, 57.",
    "Meng and Wong 1996": "Meng X-L, Wong WH (1996). Simulating ratios of normalizing constants "
    "via a simple identity: a theoretical exploration. Statistica Sinica 6(4), 831-860.",
    "Säilynoja et al. 2022": "Säilynoja T, Bürkner P-C, Vehtari A (2022). Graphical test for "
    "discrete uniformity and its applications in goodness-of-fit evaluation and multiple sample "
    "comparison. Statistics and Computing 32, 32.",
    "Vehtari et al. 2017": "Vehtari A, Gelman A, Gabry J (2017). Practical Bayesian model "
    "evaluation using leave-one-out cross-validation and WAIC. Statistics and Computing 27(5), "
    "1413-1432.",
    "Vehtari et al. 2021": "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner P-C (2021). "
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence "
    "of MCMC. Bayesian Analysis 16(2), 667-718.",
    "Vehtari et al. 2024": "Vehtari A, Simpson D, Gelman A, Yao Y, Gabry J (2024). Pareto smoothed "
    "importance sampling. Journal of Machine Learning Research 25(72), 1-58.",
    "Yao et al. 2018": "Yao Y, Vehtari A, Simpson D, Gelman A (2018). Using stacking to average "
    "Bayesian predictive distributions. Bayesian Analysis 13(3), 917-1007.",
}
_SCHEMES = {
    "kfold": "K-fold cross-validation",
    "group": "leaving out whole groups",
    "future": "predicting each group from the earlier ones",
    "holdout": "a hold-out file",
}


def describe(
    tables: Tables, context: Context, terms: Sequence[str], histories: Mapping[str, History]
) -> tuple[list[str], list[str]]:
    """The paragraphs, and the references that they cite."""
    models = [MODELS[name] for name in context.models if name in MODELS]
    built_in = [*_models(models, terms, context), _priors(models, terms, context)] if models else []
    if own := [name for name in context.models if name not in MODELS]:
        built_in.append(f"We wrote our own Stan program, with its own priors, for {_and(own)}.")
    parts = (
        built_in,
        _sampling(tables, context, histories),
        _scoring(tables, context),
        _more(tables),
    )
    paragraphs = [" ".join(sentences) for sentences in parts if sentences]
    text = " ".join(paragraphs)
    return paragraphs, [full for cited, full in _REFERENCES.items() if cited in text]


def _and(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _models(models: Sequence[Model], terms: Sequence[str], context: Context) -> list[str]:
    families = " or ".join(dict.fromkeys(model.family for model in models))
    group = context.group or "group"
    linear = f"linear in {listing(terms, 20)}, standardised" if terms else "an intercept alone"
    slopes = ", with shared slopes" * bool(terms)
    poolings = {
        "pooled": f"one intercept for all rows{slopes}",
        "unpooled": f"an independent intercept for each {group}{slopes}",
        "hierarchical_intercept": f"normally distributed intercepts by {group}{slopes}",
        "hierarchical": f"normally distributed intercepts{' and slopes' * bool(terms)} by {group}",
    }
    used = [f"{p} ({text})" for p, text in poolings.items() if p in {m.program for m in models}]
    sentences = [
        "The data were SIMULATED." * context.simulated,
        f"We modelled the deaths in each row as {families}, with the logit of {context.rate} "
        f"{linear}.",
        "A tree with annual mortality m died in an interval of t years with probability "
        "1 - (1 - m)^t." * context.annual,
        "Interactions and powers were first made uncorrelated with their lower-order terms."
        * any(":" in term or "**" in term for term in terms),
        f"The structures were {_and(used)}." if len(used) > 1 else f"The structure was {used[0]}.",
        "The suffix _bb marks a beta-binomial model, with correlation rho between the trees of a "
        "row." * any(model.overdispersed for model in models),
        f"Every model had a normally distributed intercept for each plot ({context.plot})."
        * bool(context.plot),
    ]
    return list(filter(None, sentences))


def _priors(models: Sequence[Model], terms: Sequence[str], context: Context) -> str:
    intercepts = {model.intercepts is Pooling.PARTIAL for model in models}
    slopes = {model.slopes is Pooling.PARTIAL for model in models if terms}
    uses = {
        "intercept": ("intercepts that were not partially pooled", False in intercepts),
        "intercept_mean": ("the mean of partially pooled intercepts", True in intercepts),
        "slope": ("shared slopes", False in slopes),
        "slope_mean": ("the means of partially pooled slopes", True in slopes),
        "scale": (
            "standard deviations between groups or plots",
            True in intercepts or context.plot,
        ),
        "rho": ("rho", any(model.overdispersed for model in models)),
    }
    priors = [f"{context.priors[name]} for {what}" for name, (what, used) in uses.items() if used]
    return f"The priors were {_and(priors)}."


def _sampling(tables: Tables, context: Context, histories: Mapping[str, History]) -> list[str]:
    comparison, versions = tables["comparison"], dict(context.versions)
    own, stan = versions.pop("tsuga"), versions.pop("stan")
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items())
    sentences = [
        f"We fitted the models with tsuga {own} ({libraries}) and the No-U-Turn sampler of Stan "
        f"{stan} (Carpenter et al. 2017), keeping {count(context.chains, 'chain')} of "
        f"{context.draws:,} draws (seed {context.seed})."
    ]
    if error := max(history.approximation_error for history in histories.values()):
        sentences.append(
            "Weighted rows stood in for the survey during sampling where they could; the "
            f"largest error in the log-likelihood at any kept draw was {error:.2g}."
        )
    if again := [name for name, history in histories.items() if history.attempts > 1]:
        sentences.append(f"We sampled {_and(again)} again with stricter settings.")
    sentences.append(
        f"The largest R-hat was {comparison['rhat_max'].max():.3f} and the smallest bulk effective "
        f"sample size {comparison['ess_bulk_min'].min():,.0f} (Vehtari et al. 2021), with "
        f"{count(comparison['divergences'].sum(), 'divergent transition')}."
    )
    failed = comparison[comparison["warning"] != ""][["model", "warning"]].to_numpy()
    return sentences + [f"{model} failed its checks ({warning})." for model, warning in failed]


def _scoring(tables: Tables, context: Context) -> list[str]:
    method, unit = tables["pointwise"]["method"], context.unit
    high, repaired = (tables["comparison"][name].sum() for name in ("n_high_k", "n_repaired"))
    limit = f"a Pareto k above {context.k_threshold:.2g}"
    how = "Pareto smoothed importance sampling (Vehtari et al. 2024)"
    if (method == "kfold").any():
        how = f"{FOLDS}-fold cross-validation on shared folds, because {how} was unreliable"
        repair = f"It gave {count(high, unit + ' score')} {limit}."
    else:
        how = f"leave-one-{unit}-out cross-validation with {how}"
        fate = "refitting without that " + unit + " and bridge sampling (Meng and Wong 1996)"
        fate = f"each was replaced by {fate}" if repaired else "we did not repair them"
        repair = f"In all, {count(high, unit + ' score')} had {limit}; {fate}."
    return [
        "We scored each model by its expected log predictive density (elpd; Vehtari et al. 2017), "
        f"estimated by {how}.",
        repair if high else f"No {unit} had {limit}.",
        *["We also refitted those with a lower but doubtful k in very small unpooled groups."]
        * bool((method == "refit").sum() > repaired),
        *["The effect of a held-out plot was integrated out by quadrature."] * bool(context.plot),
        "The ensemble is the mixture of the models' predictive distributions with stacking "
        "weights (Yao et al. 2018).",
        "We checked held-out predictions by their randomised probability integral transform, with "
        "a simultaneous band (Säilynoja et al. 2022), and by interval coverage, total deaths"
        + (" and zeros" if context.single_trees else ", zeros and dispersion")
        + "; the ensemble's weights were cross-fitted for these checks.",
        *["Sensitivity to the priors was measured by power scaling (Kallioinen et al. 2024)."]
        * (not tables["sensitivity"].empty),
        "Intervals are central 90% intervals.",
    ]


def _more(tables: Tables) -> list[str]:
    sentences = []
    if "cv" in tables:
        schemes = [_SCHEMES[scheme] for scheme in tables["cv"]["scheme"].unique()]
        sentences.append(f"We also scored models by {_and(schemes)}.")
    if "evidence" in tables:
        sentences.append(
            "Marginal likelihoods came from bridge sampling (Meng and Wong 1996), and were "
            "computed again with every prior scale halved and doubled."
        )
    if "recovery" in tables:
        first = tables["recovery"].iloc[0]
        sentences.append(
            f"To test model recovery we simulated {count(first['surveys'], 'survey')} from each "
            f"fitted model on the same design, at {first['scale']:.0%} of its size, refitted the "
            "models and recorded each criterion's choice."
        )
    return sentences
