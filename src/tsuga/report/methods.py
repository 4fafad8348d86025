"""What a run did, in words to adapt for a paper, and the works that they cite."""

from collections.abc import Sequence

from tsuga.data.rows import Rows
from tsuga.model.formula_terms import Size, Smooth
from tsuga.model.model import Model
from tsuga.record.findings import Findings
from tsuga.record.record import Record
from tsuga.report.context import Context
from tsuga.wording import and_list, count, listing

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
    "Wood 2017": "Wood SN (2017). Generalized Additive Models: An Introduction with R, 2nd "
    "edition. Chapman and Hall/CRC, Boca Raton.",
    "Yao et al. 2018": "Yao Y, Vehtari A, Simpson D, Gelman A (2018). Using stacking to average "
    "Bayesian predictive distributions. Bayesian Analysis 13(3), 917-1007.",
}
_SCHEMES = {
    "kfold": "K-fold cross-validation",
    "group": "leaving out whole groups",
    "future": "predicting each group from the earlier ones",
    "holdout": "a hold-out file",
}
_ROLES = {
    "intercept": "intercepts that were not partially pooled",
    "intercept_mean": "the mean of partially pooled intercepts",
    "slope": "shared slopes",
    "slope_mean": "the means of partially pooled slopes",
    "scale": "standard deviations between groups or plots",
    "correlation": "correlations between effects",
    "smooth": "the standard deviations of splines",
    "disturbance": "the probability of disturbance",
    "q_size": "its slope",
}


def describe(record: Record) -> tuple[list[str], list[str]]:
    """The paragraphs, and the references that they cite."""
    context, models = Context.of(record), [fit.model for fit in record.built_in]
    opening = [*_models(models, record, context), _priors(models, record)] if models else []
    if own := [name for name in record.fits if name not in context.structures]:
        opening.append(f"We wrote our own Stan program, with its own priors, for {and_list(own)}.")
    parts = opening, _sampling(record), _scoring(record.findings, context), _more(record.findings)
    paragraphs = [" ".join(sentences) for sentences in parts if sentences]
    text = " ".join(paragraphs)
    return paragraphs, [full for cited, full in _REFERENCES.items() if cited in text]


def _models(models: Sequence[Model], record: Record, context: Context) -> list[str]:
    rows = record.survey.rows
    columns = rows.columns[: rows.predictors]
    families = " or ".join(dict.fromkeys(model.family.name for model in models))
    links = " or ".join(dict.fromkeys(model.link.name for model in models))
    linear = f"linear in {listing(columns, 20)}, standardised" if columns else "an intercept alone"
    if record.survey.structures:
        linear = "a sum of the terms below, in lme4's notation, with standardised predictors"
    sentences = ["The data were SIMULATED."] if context.simulated else []
    sentences.append(
        f"We modelled the deaths in each row as {families}, with the {links} of {context.rate} "
        f"{linear}."
    )
    if context.annual:
        sentences.append(
            "A tree with annual mortality m died in an interval of t years with probability "
            "1 - (1 - m)^t."
        )
    if record.survey.design.lower.any():
        sentences.append(
            "Interactions and powers were first made uncorrelated with their lower-order terms."
        )
    if any(column.kind != "basis" and column.sd == 0.5 for column in record.survey.terms):
        sentences.append("Columns of 0 and 1 were divided by 0.5 in place of their sd.")
    structures = {model.structure: _structure(model, rows) for model in models}
    used = [f"{name} ({terms})" for name, terms in structures.items()]
    sentences.append(f"The structure{'s were' if len(used) > 1 else ' was'} {and_list(used)}.")
    if any(isinstance(term, Smooth) for model in models for term in model.terms):
        sentences.append(
            "Each s() was a straight line plus a thin-plate spline, whose penalty was estimated "
            "as the standard deviation of its coefficients (Wood 2017)."
        )
    return [*sentences, *filter(None, dict.fromkeys(model.family.description for model in models))]


def _structure(model: Model, rows: Rows) -> str:
    if not model.text:
        return and_list([term.describe(rows) for term in model.terms])
    return and_list([model.text, *(t.describe(rows) for t in model.terms if isinstance(t, Size))])


def _priors(models: Sequence[Model], record: Record) -> str:
    usual, rows = vars(record.request.priors), record.survey.rows
    every = [p for model in models for p in model.parameters if p.prior]
    used = {p.role: p.prior for p in every if usual.get(p.role, p.prior) == p.prior}
    roles = [role for role in dict.fromkeys([*_ROLES, *used]) if role in used]
    phrases = [f"{used[role]} for {_ROLES.get(role, role)}" for role in roles]
    phrases += [
        f"{p.prior} for {listing(p.labels(rows))}" for p in every if p.prior != used.get(p.role)
    ]
    return f"The priors were {and_list(list(dict.fromkeys(phrases)))}."


def _sampling(record: Record) -> list[str]:
    comparison, sampler = record.findings.comparison, record.request.sampler
    versions = dict(record.provenance.versions)
    own, stan = versions.pop("tsuga"), versions.pop("stan")
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items())
    sentences = [
        f"We fitted the models with tsuga {own} ({libraries}) and the No-U-Turn sampler of Stan "
        f"{stan} (Carpenter et al. 2017), keeping {count(sampler.chains, 'chain')} of "
        f"{sampler.draws:,} draws (seed {sampler.seed})."
    ]
    if error := max(fit.history.approximation_error for fit in record.fits.values()):
        sentences.append(
            "Weighted rows stood in for the survey during sampling where they could; the "
            f"largest error in the log-likelihood at any kept draw was {error:.2g}."
        )
    if again := [name for name, fit in record.fits.items() if fit.history.attempts > 1]:
        sentences.append(f"We sampled {and_list(again)} again with stricter settings.")
    divergences = count(sum(line.divergences for line in comparison), "divergent transition")
    sentences.append(
        f"The largest R-hat was {max(line.rhat_max for line in comparison):.3f} and the smallest "
        f"bulk effective sample size {min(line.ess_bulk_min for line in comparison):,.0f} (Vehtari "
        f"et al. 2021), with {divergences}."
    )
    return sentences + [
        f"{c.model} failed its checks ({c.warning})." for c in comparison if c.warning
    ]


def _scoring(findings: Findings, context: Context) -> list[str]:
    unit, high = context.unit, sum(line.n_high_k for line in findings.comparison)
    repaired = sum(line.n_repaired for line in findings.comparison)
    limit = f"a Pareto k above {context.k_threshold:.2g}"
    how = "Pareto smoothed importance sampling (Vehtari et al. 2024)"
    if findings.pointwise[0].method[0] == "kfold":
        how = context.scoring
        repair = "All models had the same folds."
    else:
        how = f"leave-one-{unit}-out cross-validation with {how}"
        fate = "refitting without that " + unit + " and bridge sampling (Meng and Wong 1996)"
        fate = f"each was replaced by {fate}" if repaired else "we did not repair them"
        repair = f"In all, {count(high, unit + ' score')} had {limit}; {fate}."
    sentences = [
        "We scored each model by its expected log predictive density (elpd; Vehtari et al. 2017), "
        f"estimated by {how}.",
        repair if high or how == context.scoring else f"No {unit} had {limit}.",
    ]
    if sum((scores.method == "refit").sum() for scores in findings.pointwise) > repaired:
        sentences.append(
            "We also refitted those with a lower but doubtful k in very small unpooled groups."
        )
    if context.integration:
        sentences.append(
            f"A held-out {unit}'s own effects were integrated out by {context.integration}."
        )
    return [
        *sentences,
        *_checks(findings, context),
        f"Intervals are central {context.level} intervals.",
    ]


def _checks(findings: Findings, context: Context) -> list[str]:
    counts = (
        "total deaths"
        if context.single_trees
        else "interval coverage, total deaths, zeros and dispersion"
    )
    sentences = [
        "The ensemble is the mixture of the models' predictive distributions with stacking "
        "weights (Yao et al. 2018).",
        f"We checked the held-out predictions of {count(findings.calibration[0].rows, 'row')} by "
        "their randomised probability integral transform, with a simultaneous band (Säilynoja et "
        f"al. 2022), and by {counts}; the ensemble's weights were cross-fitted for these checks.",
    ]
    if findings.calibration[0].rows > len(findings.pointwise[0].line):
        sentences.append(f"Their errors were clustered by {context.unit}.")
    if findings.sensitivity:
        sentences.append(
            "Sensitivity to the priors was measured by power scaling (Kallioinen et al. 2024)."
        )
    return sentences


def _more(findings: Findings) -> list[str]:
    sentences = []
    if schemes := dict.fromkeys(_SCHEMES[line.scheme] for line in findings.cv):
        sentences.append(f"We also scored models by {and_list(list(schemes))}.")
    if findings.evidence:
        sentences.append(
            "Marginal likelihoods came from bridge sampling (Meng and Wong 1996), and were "
            "computed again with every prior scale halved and doubled."
        )
    if findings.recovery:
        first = findings.recovery[0]
        sentences.append(
            f"To test model recovery we simulated {count(first.surveys, 'survey')} from each "
            f"fitted model on the same design, at {first.scale:.0%} of its size, refitted the "
            "models and recorded each criterion's choice."
        )
    return sentences
