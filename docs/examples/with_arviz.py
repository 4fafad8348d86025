"""ArviZ's loo, compare and trace plots for a saved run: `python with_arviz.py DIR`."""

import sys

import arviz_plots as azp
import arviz_stats as azs

import tsuga

study = tsuga.load(sys.argv[1])
best_two = study.comparison["model"].head(2)
trees = {name: study.fits[name].to_datatree() for name in best_two}

for name, tree in trees.items():
    print(name, azs.loo(tree), sep="\n")
if len(trees) > 1:
    print(azs.compare(trees))

best = trees[best_two.iloc[0]]
scalars = [name for name, values in best["posterior"].data_vars.items() if values[0, 0].size <= 3]
azp.plot_trace(best, var_names=scalars, backend="matplotlib").savefig("trace.png")
