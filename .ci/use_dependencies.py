"""Use the libraries that `tsuga run` on a CSV file does not: `use_dependencies.py SURVEY RUN`."""

import sys

import numpy as np
import pandas as pd
import rdata

import tsuga
from tsuga import overlap

survey, run = sys.argv[1:]
table = pd.read_csv(survey)

study = tsuga.load(run)
assert np.isfinite(study.predict(table.head())["mean"]).all()
for fit in study.fits.values():
    assert "log_likelihood" in fit.to_datatree()

table.to_excel("survey.xlsx", index=False)
table.to_parquet("survey.parquet")
rdata.write_rds("survey.rds", table)
expected = tsuga.read_survey(survey).rows.died
for name in "survey.xlsx", "survey.parquet", "survey.rds":
    assert np.array_equal(tsuga.read_survey(name).rows.died, expected), name

x = overlap.even_design(20)
assert overlap.train_network(x, x[:, 0], 2, rng=np.random.default_rng(1))(x).shape == (20, 3)
