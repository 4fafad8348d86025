"""Simulation-based calibration of the presets and of formulas, and the verdict's false alarms.

If the sampler is right, a parameter drawn from the prior has a uniform rank among the posterior
draws of data simulated from it (Talts et al. 2018). `make validate` exits 1 unless every model
passes and every deliberately broken program fails.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

import tsuga
from tsuga.check.recovery import simulate
from tsuga.fit import programs
from tsuga.fit.jobs import running
from tsuga.fit.problem import Problem, Sampler
from tsuga.fit.sampling import fit_and_use
from tsuga.model.choice import choose_models, with_size_terms
from tsuga.model.draws import thin
from tsuga.model.links import Cloglog, Logit
from tsuga.model.presets import presets
from tsuga.model.priors import choose_priors
from tsuga.seeds import stream
from tsuga.stats.uniformity import uniformity_p

LEVEL = 0.01  # over all the cases of a table together
RANKS = 100
PRIOR = "a_sig ~ normal(0, sig_scale);"
BREAKS = {
    "Jacobian counted twice": f"{PRIOR} target += log(a_sig);",
    "prior half as wide": "a_sig ~ normal(0, sig_scale / 2);",
}
ANNUAL = {"interval": "years", "interval_unit": "years"}
# The formula, the family and any data options. `plot` has enough levels to be fitted in tiers.
FORMULAS = {
    "crossed": ("x + (1 | site) + (1 | year) + (1 | site:year)", "binomial", {}),
    "correlated": ("x + z + (1 + x + z | site)", "binomial", {}),
    "correlated-tiers": ("x + z + (1 + x + z | plot)", "binomial", {}),
    "smooth": ("s(x)", "beta-binomial", {}),
    "disturbance": ("x + (1 | site)", "disturbance", {}),
    "disturbance-annual": ("x + (1 | site)", "disturbance", ANNUAL),
}
PARTS = ("presets", *FORMULAS, "false-alarms")


def designs():
    """One design that is compressed and that the plain programs fit, and one for the general."""
    plain = tsuga.simulate(rows=120, groups=4, trees=5)
    full = tsuga.simulate(rows=24, groups=3, trees=5, plots=6, intervals=[0.5, 1, 10])
    options = {"plot": "plot", "interval": "interval", "interval_unit": "years"}
    timed = tsuga.read_survey(full, **options).rows
    return {
        "rows": (tsuga.read_survey(plain).rows, Logit()),
        "plots, intervals": (timed, Logit()),
        "the same, cloglog": (timed, Cloglog()),
    }


def formula_case(name):
    """A model and its rows. A disturbance model also has size terms."""
    formula, family, options = FORMULAS[name]
    rng, row = np.random.default_rng(0), np.arange(90)
    table = pd.DataFrame({"site": row % 5, "year": row // 30, "plot": row // 2, "died": row % 2})
    table = table.assign(x=rng.normal(size=90), z=rng.normal(size=90), n=rng.integers(1, 16, 90))
    table["years"] = rng.choice([0.5, 1, 10], 90)
    survey = tsuga.read_survey(table, formula=formula, **options)
    priors = choose_priors(None, annual=bool(options))
    (model,) = choose_models(survey, None, family, priors, Logit())
    if family == "disturbance":
        model = with_size_terms(model, priors, survey.rows)
    return model, survey.rows


def preset_case(name, design, link):
    return presets(choose_priors(None, design.years is not None), design, link)[name], design


def ranks(truth, rng, fit):
    """The truth's rank for each parameter and for the log-likelihood, spread over (0, 1)."""
    draws, loglik = thin(fit.draws, RANKS), partial(fit.model.total_loglik, rows=fit.rows)
    below = [(draws[name] < value).sum(axis=-1).ravel() for name, value in truth.items()]
    counts = np.concatenate([*below, [np.sum(loglik(draws) < loglik(truth))]])
    return (counts + rng.random(len(counts))) / (RANKS + 1)


def calibration_p(runner, name, case, replicates):
    (model, design), work = case, []
    for replicate in range(replicates):
        rng = stream(replicate, name)
        truth = model.draw_prior(design, 1, rng)
        rows = replace(design, died=model.draw_deaths(truth, design, rng)[:, 0])
        problem = Problem(model, rows, Sampler(replicate, chains=1, draws=400))
        work.append((problem, partial(ranks, truth, rng)))
    # The first attempt alone is the stricter test, and one short chain often fails R-hat by chance.
    table = np.array(fit_and_use(runner, name, [work], attempts=1)[0])
    return min(1, table.shape[1] * min(uniformity_p(column) for column in table.T))


def broken(line):
    """While this is open, every plain program has `line` in place of its prior on a_sig."""
    sound = programs.program_for

    def program_for(problem):
        program = sound(problem)
        assert PRIOR in program.source
        return replace(program, source=program.source.replace(PRIOR, line))

    return patch.object(programs, "program_for", program_for)


def false_alarms(name, replicates, **shape):
    """How often the verdict faults a model, or the ensemble, on data simulated from that model."""
    table = tsuga.simulate(rows=300, groups=6, rho=0.2 if name.endswith("_bb") else 0, **shape)
    options = {"plot": "plot"} if shape else {}
    survey = tsuga.read_survey(table, **options)
    fitted, alarms = tsuga.run(survey, models=name, progress=False).fits[name], 0
    for replicate in range(replicates):
        rows = simulate(fitted, survey.rows, stream(replicate, "alarm"))
        again = tsuga.read_survey(table.assign(died=rows.died), **options)
        models = [name] if shape else [name, "pooled", "pooled_bb"]
        verdict = tsuga.run(again, models=models, seed=replicate, chains=2, progress=False).verdict
        alarms += not verdict.calibrated or name in verdict.overdispersed
    return alarms


def alarms_pass(replicates):
    passed = True
    for name, shape in (("hierarchical", {}), ("hierarchical_bb", {}), ("pooled", {"plots": 20})):
        alarms = false_alarms(name, replicates // 2, **shape)
        passed &= alarms <= replicates // 40  # 5 in 100
        print(f"\nFalse alarms on data from {name} {shape or ''}: {alarms} of {replicates // 2}")
    return passed


def presets_pass(runner, replicates):
    cases, passed = designs(), True
    print("\n| Model | " + " | ".join(f"p, {name}" for name in cases) + " |\n|---|--:|--:|--:|")
    names = list(presets(choose_priors(None, False), cases["rows"][0]))
    level = LEVEL / (len(names) * len(cases))
    for name in names:
        ps = [
            calibration_p(runner, name, preset_case(name, *case), replicates)
            for case in cases.values()
        ]
        passed &= min(ps) > level
        print(f"| `{name}` | " + " | ".join(f"{p:.2g}" for p in ps) + " |", flush=True)
    name = "hierarchical_intercept"
    for fault, line in BREAKS.items():
        with broken(line):
            p = calibration_p(runner, name, preset_case(name, *cases["rows"]), replicates)
        passed &= p < level
        print(f"| `{name}`, {fault} | {p:.2g} | | |", flush=True)
    return passed


def formulas_pass(runner, names, replicates):
    print("\n| Case | p |\n|---|--:|")
    ps = []
    for name in names:
        ps.append(calibration_p(runner, name, formula_case(name), replicates))
        print(f"| `{name}` | {ps[-1]:.2g} |", flush=True)
    return min(ps) > LEVEL / len(FORMULAS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--jobs", type=int, help="cores for the calibration (default: all)")
    args = parser.parse_args()
    replicates, passed = args.replicates, True
    print(f"{replicates} replicates per case; p is Bonferroni-corrected over its quantities.")
    with running(jobs=args.jobs, progress=False) as runner:
        if "presets" in args.only:
            passed &= presets_pass(runner, replicates)
        if names := [name for name in FORMULAS if name in args.only]:
            passed &= formulas_pass(runner, names, replicates)
    if "false-alarms" in args.only:
        passed &= alarms_pass(replicates)
    print("\nPassed." if passed else "\nFAILED.")
    return not passed


if __name__ == "__main__":
    sys.exit(main())
