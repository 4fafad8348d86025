"""Models in Bambi with nutpie, under its own priors. Usage: peer.py TABLE [RHS FAMILY LINK].

With no formula it fits and compares the four models. With one it does no LOO, which favours it.
"""

import json
import sys

import arviz as az
import bambi as bmb
import pandas as pd

table = pd.read_csv(sys.argv[1])
x = " + ".join(table.filter(regex=r"^x\d+$"))
table = table.astype(dict.fromkeys(table.filter(regex="^(group|plot|by_)"), str))
FOUR = [x, f"0 + group + {x}", f"{x} + (1 | group)", f"{x} + ({x} | group)"]
formulas, family, link = (
    (sys.argv[2:3], *sys.argv[3:]) if sys.argv[2:] else (FOUR, "binomial", "logit")
)
loos, ess, rhat, divergences = {}, [], [], 0
for formula in formulas:
    outcome = "died" if family == "bernoulli" else "p(died, trials)"
    model = bmb.Model(f"{outcome} ~ {formula}", table, family=family, link=link)
    fit = model.fit(inference_method="nutpie", chains=4, random_seed=1, progressbar=False)
    summary = az.summary(fit, kind="diagnostics", round_to="none")
    if len(formulas) > 1:
        model.compute_log_likelihood(fit)
        loos[formula] = az.loo(fit, pointwise=True)
    ess.append(summary["ess_bulk"].min())
    rhat.append(summary["r_hat"].max())
    divergences += int(fit["sample_stats"]["diverging"].sum())
    del fit
if loos:
    print(az.compare(loos), file=sys.stderr)
print(json.dumps({"ess_bulk_min": min(ess), "rhat_max": max(rhat), "divergences": divergences}))
