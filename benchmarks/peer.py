"""The same four models in Bambi with nutpie, under its own priors. Usage: peer.py TABLE."""

import json
import sys

import arviz as az
import bambi as bmb
import pandas as pd

table = pd.read_csv(sys.argv[1]).astype({"group": str})
x = " + ".join(table.filter(regex=r"^x\d+$"))
FORMULAS = {
    "pooled": x,
    "unpooled": f"0 + group + {x}",
    "hierarchical_intercept": f"{x} + (1 | group)",
    "hierarchical": f"{x} + ({x} | group)",
}
loos, ess, rhat, divergences = {}, [], [], 0
for name, formula in FORMULAS.items():
    model = bmb.Model(f"p(died, trials) ~ {formula}", table, family="binomial")
    fit = model.fit(inference_method="nutpie", chains=4, random_seed=1, progressbar=False)
    summary = az.summary(fit, kind="diagnostics", round_to="none")
    model.compute_log_likelihood(fit)
    loos[name] = az.loo(fit, pointwise=True)
    ess.append(summary["ess_bulk"].min())
    rhat.append(summary["r_hat"].max())
    divergences += int(fit["sample_stats"]["diverging"].sum())
    del fit
print(az.compare(loos), file=sys.stderr)
print(json.dumps({"ess_bulk_min": min(ess), "rhat_max": max(rhat), "divergences": divergences}))
