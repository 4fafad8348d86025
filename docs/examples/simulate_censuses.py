"""Write three simulated censuses and a table of plots. No row describes a real tree."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(1)
PLOTS, TREES, YEARS = 24, 720, (2010, 2015, 2020)

plots = pd.DataFrame({"plot": [f"P{number + 1}" for number in range(PLOTS)]})
plots["temp"] = rng.uniform(4, 12, PLOTS).round(1)
plots.to_csv("climate.csv", index=False)
plot_effect = rng.normal(0, 0.2, PLOTS)

home = np.arange(TREES) % PLOTS
trees = pd.DataFrame({"tag": np.arange(TREES) + 1, "plot": plots["plot"].to_numpy()[home]})
dbh = 80 + rng.exponential(150, TREES)
alive = np.ones(TREES, dtype=bool)

for year in YEARS:
    census = trees.assign(
        date=f"{year}-07-15",
        status=np.where(alive, "A", "D"),
        dbh=np.where(alive, dbh.round(), np.nan),
        simulated=True,
    )
    found = rng.random(TREES) > 0.02  # the crew misses one tree in fifty
    census[found].to_csv(f"census{year}.csv", index=False)

    # The truth: small trees die more often, and each degree multiplies the hazard by 1.25.
    warmth = plots["temp"].to_numpy()[home] - 8
    hazard = 0.025 * (dbh / 200) ** -0.8 * 1.25**warmth * np.exp(plot_effect[home])
    alive &= rng.random(TREES) < np.exp(-5 * hazard)
    dbh += rng.uniform(5, 20, TREES)
