"""Simulation-based calibration of every built-in model, and the verdict's false alarms.

If the sampler is right, a parameter drawn from the prior has a uniform rank among the posterior
draws of data simulated from it (Talts et al. 2018). `make validate` exits 1 unless every model
passes and every deliberately broken program fails.
"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import tsuga
from tsuga.cmdstan.program import STAN
from tsuga.engine.pool import Workers
from tsuga.engine.sampling import fit_model, prepare
from tsuga.engine.settings import Sampler
from tsuga.models import parameters
from tsuga.models.catalogue import MODELS
from tsuga.models.family import draw_deaths
from tsuga.models.priors import choose_priors
from tsuga.seeds import stream
from tsuga.stats.uniformity import uniformity_p
from tsuga.study.request import Request
from tsuga.study.workflow import analyse
from tsuga.validation.recovery import simulate

LEVEL = 0.01  # over all cases together
RANKS = 100
PRIOR = "a_sig ~ spread(sig_scale, sig_cauchy);"
BREAKS = {
    "Jacobian counted twice": f"{PRIOR} target += log(a_sig);",
    "prior half as wide": "a_sig ~ spread(sig_scale / 2, sig_cauchy);",
}


def designs():
    """One design that the sampler compresses, and one with plots and intervals."""
    plain = tsuga.simulate(rows=120, groups=4, trees=5)
    full = tsuga.simulate(rows=24, groups=3, trees=5, plots=6, intervals=[0.5, 1, 10])
    options = {"plot": "plot", "interval": "interval", "interval_unit": "years"}
    return {
        "rows": tsuga.read_survey(plain).rows,
        "plots, intervals": tsuga.read_survey(full, **options).rows,
    }


def ranks(pool, model, design, replicate):
    """The truth's rank for each parameter and for the log-likelihood, spread over (0, 1)."""
    rng, priors = stream(replicate, model.name), choose_priors(None, design.years is not None)
    truth = parameters.draw_prior(model, priors, design, 1, rng)
    died = draw_deaths(parameters.logits(truth, design), design, truth.get("rho"), rng)
    rows = replace(design, died=died[:, 0])
    # The first attempt alone is the stricter test, and one short chain often fails R-hat by chance.
    fit = fit_model(pool, model, priors, rows, Sampler(replicate, chains=1, draws=400), attempts=1)
    draws = parameters.thin(fit.draws, RANKS)
    below = [(draws[name] < value).sum(axis=-1).ravel() for name, value in truth.items()]
    below.append(
        [np.sum(parameters.total_loglik(draws, rows) < parameters.total_loglik(truth, rows))]
    )
    counts = np.concatenate(below)
    return (counts + rng.random(len(counts))) / (RANKS + 1)


def calibration_p(pool, model, design, replicates):
    table = np.array(pool.each(lambda k: ranks(pool, model, design, k), range(replicates)))
    return min(1, table.shape[1] * min(uniformity_p(column) for column in table.T))


def broken_models(folder):
    shutil.copytree(STAN / "include", folder / "include")
    model = MODELS["hierarchical_intercept"]
    source = (STAN / f"{model.program}.stan").read_text()
    for number, (fault, line) in enumerate(BREAKS.items()):
        (folder / f"broken{number}.stan").write_text(source.replace(PRIOR, line))
        yield fault, replace(model, program=str(folder / f"broken{number}"))


def false_alarms(pool, name, replicates):
    """How often the verdict faults a model, or the ensemble, on data simulated from that model."""
    table = tsuga.simulate(rows=300, groups=6, rho=0.2 * MODELS[name].overdispersed)
    survey = tsuga.read_survey(table)
    fitted = analyse(pool, survey, Request.of(survey, models=name)).fits[name]

    def alarm(replicate):
        rows = simulate(fitted, survey.rows, stream(replicate, "alarm"))
        again = tsuga.read_survey(table.assign(died=rows.died))
        models = [name, "pooled", "pooled_bb"]
        request = Request.of(again, models=models, seed=replicate, chains=2, draws=1000)
        verdict = analyse(pool, again, request).verdict
        return not verdict.calibrated or name in verdict.overdispersed

    return sum(pool.each(alarm, range(replicates)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    replicates, cases, passed = parser.parse_args().replicates, designs(), True
    print(f"{replicates} replicates a case; p is Bonferroni-corrected over its quantities.\n")
    print("| Model | " + " | ".join(f"p, {name}" for name in cases) + " |\n|---|--:|--:|")
    with Workers(progress=False).pool() as pool, tempfile.TemporaryDirectory() as folder:
        broken = dict(broken_models(Path(folder)))
        prepare(pool, [*MODELS.values(), *broken.values()])
        for model in MODELS.values():
            ps = [calibration_p(pool, model, design, replicates) for design in cases.values()]
            passed &= min(ps) > LEVEL / (len(MODELS) * len(cases))
            print(f"| `{model.name}` | " + " | ".join(f"{p:.2g}" for p in ps) + " |", flush=True)
        for fault, model in broken.items():
            p = calibration_p(pool, model, cases["rows"], replicates)
            passed &= p < LEVEL / (len(MODELS) * len(cases))
            print(f"| `{model.name}`, {fault} | {p:.2g} | |", flush=True)
        for name in ("hierarchical", "hierarchical_bb"):
            alarms = false_alarms(pool, name, replicates // 2)
            passed &= alarms <= replicates // 20
            print(f"\nFalse alarms on data from {name}: {alarms} of {replicates // 2}", flush=True)
    print("\nPassed." if passed else "\nFAILED.")
    return not passed


if __name__ == "__main__":
    sys.exit(main())
