"""What a run did, in words to adapt for a paper, and the works that they cite."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tsuga.check.faults import FALSE_ALARMS, Check
from tsuga.check.residuals import few_units
from tsuga.data.rows import Rows
from tsuga.fit.sampling import APPROXIMATION_LIMIT
from tsuga.model.families import Disturbance
from tsuga.model.formula_terms import Size, Smooth
from tsuga.model.model import Model
from tsuga.predict import changes, curves
from tsuga.predict.ensemble import DRAWS
from tsuga.record.findings import Findings
from tsuga.record.record import Record
from tsuga.report import effect_data
from tsuga.report.context import Context
from tsuga.report.trust import TOTALS
from tsuga.wording import and_list, count, listing

_REFERENCES = {
    "Carpenter et al. 2017": "Carpenter B, Gelman A, Hoffman MD, Lee D, Goodrich B, Betancourt M, "
    "Brubaker M, Guo J, Li P, Riddell A (2017). Stan: a probabilistic programming language. "
    "Journal of Statistical Software 76(1), 1-32.",
    "Hernández et al. 2017": "Hernández JA, Caicedo MA, Ferrer A (2017). Dimensional "
    "hyper-reduction of nonlinear finite element models via empirical cubature. Computer Methods "
    "in Applied Mechanics and Engineering 313, 687-722.",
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
_FAMILIES = {"disturbance": "a disturbance mixture"}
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
    parts = (
        [*_preparation(record), _data(record, context), *opening],
        _sampling(record),
        _scoring(record, context),
        _checks(record, context),
        _averages(record, context),
        _more(record.findings),
    )
    paragraphs = [" ".join(sentences) for sentences in parts if sentences]
    text = " ".join(paragraphs)
    return paragraphs, [full for cited, full in _REFERENCES.items() if cited in text]


def _preparation(record: Record) -> list[str]:
    survey, account, sentences = record.survey, record.survey.account, []
    if cases := account.cases:
        sentences.append(
            f"We followed {count(cases.trees, 'tree')} between censuses, and took predictors from "
            "the start of each interval. A tree that was missed and found again had one longer "
            f"interval ({cases.missed:,}), one recorded as dead between two living records was "
            f"alive ({cases.revived:,}), and one that was never seen again was left out of its "
            f"last interval ({cases.lost:,})."
        )
    reasons = [*account.filters, *account.dropped["reason"].value_counts(sort=False).items()]
    if left_out := [f"{rows:,} ({reason})" for reason, rows in reasons if rows]:
        sentences.append(f"Of {count(account.read, 'row')}, we left out {and_list(left_out)}.")
    if any(column.kind == "missing" for column in survey.terms):
        sentences.append(
            "A row that lacked a predictor got its mean, and a term for lacking it; curves and "
            "contrasts left that row unchanged."
        )
    return sentences


def _data(record: Record, context: Context) -> str:
    rows, noun = record.survey.rows, record.survey.account.counted
    text = f"We analysed {count(rows.trials.sum(), noun)} with {count(rows.died.sum(), 'death')}"
    text += f", in one row per {noun}." if rows.single_trees else f", in {count(len(rows), 'row')}."
    return f"The data were SIMULATED. {text}" if context.simulated else text


def _models(models: Sequence[Model], record: Record, context: Context) -> list[str]:
    rows = record.survey.rows
    columns = [context.labels.within(name) for name in rows.columns[: rows.predictors]]
    families = list(dict.fromkeys(model.family.name for model in models))
    family = and_list([_FAMILIES.get(name, name) for name in families])
    links = " or ".join(dict.fromkeys(model.link.name for model in models))
    linear = f"linear in {listing(columns, 20)}, standardised" if columns else "an intercept alone"
    if record.survey.structures:
        linear = "a sum of the terms below, in lme4's notation, with standardised predictors"
    sentences = [
        f"We modelled the deaths in each row as {' or '.join(family.rsplit(' and ', 1))}, with the "
        f"{links} of {context.rate} {linear}."
    ]
    if rows.years is not None:
        time = "years" if rows.annual else "censuses"
        sentences.append(
            f"A tree with {context.rate} m died in an interval of t {time} with probability "
            "1 - (1 - m)^t."
        )
        if Disturbance.name in families:
            sentences.append(
                "That held for undisturbed rows, and the chance of disturbance grew with t alike."
            )
    if record.survey.design.lower.any():
        sentences.append(
            "Interactions and powers were first made uncorrelated with their lower-order terms."
        )
    if any(column.kind != "basis" and column.sd == 0.5 for column in record.survey.terms):
        sentences.append("Columns of 0 and 1 were divided by 0.5 in place of their sd.")
    structures = {model.structure: _structure(model, rows) for model in models}
    used = [f"{name} ({context.labels.within(terms)})" for name, terms in structures.items()]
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
    sentences += _compression(record)
    retried = {name: fit.history for name, fit in record.fits.items() if fit.history.attempts > 1}
    if longer := [name for name, history in retried.items() if history.lengthened]:
        sentences.append(
            f"The diagnostics of {and_list(longer)} failed narrowly, so we ran each chain a second "
            "time and kept every other draw of both runs."
        )
    if again := [name for name in retried if name not in longer]:
        sentences.append(
            f"After failed diagnostics we sampled {and_list(again)} again, with a full warm-up, "
            "smaller steps and thinning."
        )
    divergences = count(sum(line.divergences for line in comparison), "divergent transition")
    sentences.append(
        f"The largest R-hat was {max(line.rhat_max for line in comparison):.3f} and the smallest "
        f"bulk effective sample size {min(line.ess_bulk_min for line in comparison):,.0f} (Vehtari "
        f"et al. 2021), with {divergences}."
    )
    return sentences + [
        f"{c.model} failed its checks ({c.warning})." for c in comparison if c.warning
    ]


def _compression(record: Record) -> list[str]:
    """Rows that only repeat are counted once with no error, which needs no mention."""
    used = [fit.history for fit in record.fits.values() if fit.history.approximation_error]
    if not used:
        return []
    fewest, most = (pick(h.sampler_rows for h in used) for pick in (min, max))
    sizes = f"{most:,}" if fewest == most else f"between {fewest:,} and {most:,}"
    which = f"{len(used)} of the {len(record.fits)} models"
    if len(used) == len(record.fits):
        which = "each model" if len(used) > 1 else "the model"
    return [
        f"To save time, Stan fitted {which} to {sizes} weighted rows in place of "
        f"the {len(record.survey.rows):,}, chosen so that their log-likelihood matched that of all "
        "the rows (empirical cubature; Hernández et al. 2017). We computed the exact "
        "log-likelihood at every kept draw: the largest difference was "
        f"{max(h.approximation_error for h in used):.2g}, and one above {APPROXIMATION_LIMIT:g} "
        "would have led to a fit on all the rows. Every score and prediction used the exact rows."
    ]


def _scoring(record: Record, context: Context) -> list[str]:
    findings, rows = record.findings, record.survey.rows
    units = f"{len(rows.units):,} in all"
    unit, high = context.unit, sum(line.n_high_k for line in findings.comparison)
    methods = Counter(np.concatenate([scores.method for scores in findings.pointwise]).tolist())
    if methods["kfold"]:
        how, repair = context.scoring, ["All models had the same folds."]
    else:
        how = (
            f"leave-one-{unit}-out cross-validation with Pareto smoothed importance sampling "
            "(Vehtari et al. 2024)"
        )
        repair = _repair(high, methods, context)
    if methods["kfold"] or methods["refit"]:
        refit = record.request.sampler.for_refit()
        repair.append(f"Each refit kept {count(refit.chains, 'chain')} of {refit.draws:,} draws.")
    sentences = [
        "We scored each model by its expected log predictive density (elpd; Vehtari et al. 2017), "
        f"estimated by {how}.",
        "" if rows.unit is None else f"All the rows of a {unit} were held out together ({units}).",
        *repair,
    ]
    if context.integration:
        sentences.append(
            f"A held-out {unit}'s own effects were integrated out by {context.integration}."
        )
    if len(record.fits) > 1:
        sentences.append(
            "The ensemble is the mixture of the models' predictive distributions with stacking "
            "weights (Yao et al. 2018)."
        )
    return list(filter(None, sentences))


def _repair(high: int, methods: Counter[str], context: Context) -> list[str]:
    unit, limit = context.unit, f"a Pareto k above {context.k_threshold:.2g}"
    ways = {
        "integral": "integrating out the effects of the row's own small group",
        "refit": f"refitting without that {unit} and bridge sampling (Meng and Wong 1996)",
    }
    used = [f"{methods[method]:,} by {way}" for method, way in ways.items() if methods[method]]
    found = f"Over all models, {count(high, unit + ' score')} had {limit}."
    sentences = [found if high else f"No {unit} had {limit}."]
    if sum(methods[method] for method in ways) > high:
        sentences.append("Others had a lower but doubtful k, in very small unpooled groups.")
    if used or high:
        sentences.append(f"We replaced {and_list(used)}." if used else "We did not repair them.")
    return sentences


def _checks(record: Record, context: Context) -> list[str]:
    findings = record.findings
    made = findings.checks_made
    totals = [TOTALS[c.check] for c in made if not c.against and c.check != "pit"]
    sentences = [
        f"We checked the held-out predictions of {count(findings.calibration[0].rows, 'row')} by "
        "their randomised probability integral transform (PIT), with a simultaneous band "
        f"(Säilynoja et al. 2022){', and by ' + and_list(totals) if totals else ''}."
    ]
    if len(record.fits) > 1:
        sentences.append(
            f"For these checks, the weights that predicted a {context.unit} were learnt without it."
        )
    if findings.calibration[0].rows > len(findings.pointwise[0].line):
        sentences.append(f"The checks' errors were clustered by {context.unit}.")
    if patterns := _patterns(made, context):
        flipped = f"each {context.unit}'s sign"
        if few_units(record.survey.rows):
            flipped = f"sign within each {context.unit}, after taking out its own mean"
        sentences.append(
            "We tested the held-out residuals (each row's mid-PIT minus one half) for "
            f"{', and for '.join(patterns)}. Their p-values came from a three-moment "
            f"approximation to the distribution under random changes of {flipped}."
        )
    if made:
        failed = [check.finding for check in made if check.failed]
        outcome = f"failed {len(failed)}: {'; '.join(failed)}" if failed else "failed none"
        sentences.append(
            f"Each of the {len(made)} checks failed only if its p-value was below "
            f"{made[0].p_limit:.2g} ({FALSE_ALARMS:g} divided by their number) and its misfit "
            "exceeded a size fixed in advance."
        )
        checked = "final ensemble" if len(record.fits) > 1 else "model"
        sentences += [*_additions(findings), f"The {checked} {outcome}."]
    if findings.sensitivity:
        sentences.append(
            "Sensitivity to the priors was measured by power scaling (Kallioinen et al. 2024)."
        )
    return sentences


def _patterns(made: Sequence[Check], context: Context) -> list[str]:
    found = []
    for kind, what in (
        ("trend", "a trend with"),
        ("curve", "a curve with"),
        ("levels", "differences by"),
    ):
        if names := [context.labels.name(check.against) for check in made if check.check == kind]:
            found.append(f"{what} {and_list(names)}")
    return found


def _additions(findings: Findings) -> list[str]:
    if not findings.added:
        return []
    models = [f"{line.model} ({line.base} with {line.added})" for line in findings.added]
    reasons = dict.fromkeys(part for line in findings.added for part in line.reason.split("; "))
    return [
        f"The first ensemble failed its checks: {'; '.join(reasons)}. By a rule fixed in the "
        f"software we then added {and_list(models)}, and repeated the comparison and the checks. "
        "The same data therefore both chose and scored the added models."
    ]


def _averages(record: Record, context: Context) -> list[str]:
    rows, findings = record.survey.rows, record.findings
    sentences = []
    if findings.mortality:
        sentences.append(
            "Mortality is the expected share of the survey's own trees that die, with each group's "
            f"estimated effects, from up to {DRAWS:,} draws."
        )
    if findings.mortality and context.annual:
        sentences.append(
            "It is given as the one annual rate that yields those deaths over the trees' intervals."
        )
    if findings.curves:
        sentences.append(
            f"For a curve (up to {curves.DRAWS} draws) or a contrast, we changed one predictor in "
            "every row, left all else as surveyed, and averaged over the trees."
        )
        limits = {"curves": curves.ROWS, "contrasts": changes.ROWS}
        if effect_data.surfaces(record):
            limits["maps"] = effect_data.MAP_ROWS
        if sampled := [f"{n:,} for {name}" for name, n in limits.items() if len(rows) > n]:
            sentences.append(
                f"The average used the rows of a systematic sample of trees ({and_list(sampled)}), "
                "and was scaled by the ratio of the whole survey's expected deaths to the sample's."
            )
        if any(line.factor for line in findings.contrasts):
            sentences.append(
                "Within a group, a contrast averaged over all its trees, and a curve over up to "
                f"{effect_data.LEVEL_ROWS} of its rows and {effect_data.DRAWS} draws."
            )
        sentences.append("We report each predictor under the model with the best elpd that has it.")
    return [*sentences, f"Intervals are central {context.level} posterior intervals."]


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
