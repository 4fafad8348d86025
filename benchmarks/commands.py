"""Every command and its Python twin, on a small and a larger simulated survey."""

import time
from functools import partial

import numpy as np
import pandas as pd
from measure import TSUGA, measure

import tsuga

SIZES = (300, 3000)
FORMULA = "s(dbh) + tot_annual_pp + soil + (1 + tot_annual_pp | year)"
CENSUS = {"id": "tag", "census": "date", "status": "status", "dead": "D", "predictor": "log(dbh)"}


def _files(folder, rows):
    """A survey, and three censuses with 200 times its rows in all."""
    rng, trees = np.random.default_rng(rows), 200 * rows // 3
    table = tsuga.simulate(seed=7, rows=rows, groups=8, rho=0.2)
    table = table.assign(dbh=rng.lognormal(3, 0.5, rows), soil=rng.choice(["clay", "sand"], rows))
    table.to_csv(folder / "survey.csv", index=False)
    long = {
        "tag": np.tile(np.arange(trees), 3),
        "date": np.repeat(["2005-06-14", "2010-07-21", "2015-05-30"], trees),
        "status": np.where(np.arange(3)[:, None] < rng.geometric(0.1, trees), "A", "D").ravel(),
        "dbh": rng.lognormal(3, 0.5, 3 * trees).round(1),
    }
    pd.DataFrame(long).to_csv(folder / "long.csv", index=False)
    return folder / "survey.csv", folder / "long.csv"


def _twins(folder, rows):
    """Each command's words, and a function that does the same."""
    (file, long), out, table = _files(folder, rows), folder / "twin", folder / f"{rows}.csv"
    quiet, load = {"progress": False}, partial(tsuga.load, out)
    fit = ["--formula", FORMULA, "--family", "beta-binomial", "--no-report", "--out", out]

    def run():
        survey = tsuga.read_survey(file, formula=FORMULA)
        tsuga.run(survey, family="beta-binomial", **quiet).save(out, report=False)

    return {
        "check": ([file], lambda: tsuga.read_survey(file).describe()),
        "check, censuses": (
            [long, *(f"--{name}={value}" for name, value in CENSUS.items())],
            lambda: tsuga.read_survey(long, **CENSUS).describe(),
        ),
        "run": ([file, *fit], run),
        "predict": ([out, file, "--out", table], lambda: load().predict(file, **quiet)),
        "scenario": (
            [out, "--set", "dbh=1.2*dbh", "--out", folder / "scenario.csv"],
            lambda: load().scenario("dbh=1.2*dbh", **quiet),
        ),
        "cv": (
            [out, "--scheme=kfold", "--folds=4"],
            lambda: load().cross_validate("kfold", folds=4, **quiet),
        ),
        "evidence": ([out], lambda: load().bayes_factors(**quiet)),
        "report": ([out], lambda: load().save(out)),
    }


def time_commands(folder):
    """Python is timed in this process, whose imports are already paid for."""
    cells = {}
    for rows in SIZES:
        for name, (words, twin) in _twins(folder, rows).items():
            command = measure([*TSUGA, name.partition(",")[0], *words]).seconds
            start = time.perf_counter()
            twin()
            cells.setdefault(name, []).extend([command, time.perf_counter() - start])
    print("\n| Work | " + " | ".join(f"{n:,} rows: command | Python" for n in SIZES) + " |")
    print("|---|" + "--:|--:|" * len(SIZES))
    for name, seconds in cells.items():
        print(f"| `{name}` | " + " | ".join(f"{each:.1f}" for each in seconds) + " |")
    print(f"\n`tsuga --help`: {measure([*TSUGA, '--help']).seconds:.2f} s")
