"""The script to beat: plain centred Stan programs, cmdstanpy's defaults and ArviZ.

Usage: baseline.py TABLE PROGRAMS. TABLE has the columns died, trials, group and x1, x2, ...;
PROGRAMS is a folder of Stan files, which are compiled there in turn if they are not yet.
"""

import json
import sys
from pathlib import Path

import arviz_stats as azs
import pandas as pd
from arviz_base import from_cmdstanpy
from cmdstanpy import CmdStanModel

table = pd.read_csv(sys.argv[1])
x = table.filter(regex=r"^x\d+$")
data = {
    "N": len(table),
    "K": x.shape[1],
    "G": table["group"].max() + 1,
    "died": table["died"],
    "trials": table["trials"],
    "group": table["group"] + 1,
    "x": x.to_numpy(),
}
loos, ess, rhat, divergences = {}, [], [], 0
for program in sorted(Path(sys.argv[2]).glob("*.stan")):
    fit = CmdStanModel(stan_file=program).sample(data, seed=1, show_progress=False)
    tree = from_cmdstanpy(fit, log_likelihood="loglik", posterior_predictive="ppd_died")
    # Left in the posterior, these would only slow ArviZ down.
    tree["posterior"] = tree["posterior"].to_dataset().drop_vars(["p", "deviance"])
    loos[program.stem] = azs.loo(tree, pointwise=True)
    summary = azs.summary(tree, kind="diagnostics", round_to="none")
    ess.append(summary["ess_bulk"].min())
    rhat.append(summary["r_hat"].max())
    divergences += int(fit.divergences.sum())
    del fit, tree
print(azs.compare(loos), file=sys.stderr)
print(json.dumps({"ess_bulk_min": min(ess), "rhat_max": max(rhat), "divergences": divergences}))
