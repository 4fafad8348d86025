"""Each kind of model on a small and a larger survey, by command line and by the Python API."""

import time

import numpy as np
from measure import TSUGA, measure

import tsuga

BINOMIAL = "pooled,hierarchical"
KINDS = {
    "binomial": (BINOMIAL, {}),
    "binomial, with repair": (BINOMIAL, {}),
    "beta-binomial": ("pooled_bb,hierarchical_bb", {}),
    "intervals": (BINOMIAL, {"interval": "interval", "interval_unit": "years"}),
    "three predictors": (BINOMIAL, {"predictor": "tot_annual_pp + log(dbh) + soil"}),
    "plots": (BINOMIAL, {"plot": "plot"}),
}
SIZES = (300, 3000)


def _survey_file(folder, rows):
    rng = np.random.default_rng(rows)
    table = tsuga.simulate(seed=7, rows=rows, groups=8, plots=rows // 10, intervals=[1, 2], rho=0.2)
    table = table.assign(dbh=rng.lognormal(3, 0.5, rows), soil=rng.choice(["clay", "sand"], rows))
    table.to_csv(folder / f"{rows}.csv", index=False)
    return folder / f"{rows}.csv"


def _seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_kinds(folder):
    """The API is timed in this process, whose imports are already paid for."""
    print("\n| Two models | " + " | ".join(f"{n:,} rows: command | API" for n in SIZES) + " |")
    print("|---|" + "--:|--:|" * len(SIZES))
    files, out = [_survey_file(folder, rows) for rows in SIZES], folder / "kind"
    tsuga.run(tsuga.read_survey(files[0]), models="pooled", progress=False)
    for kind, (models, options) in KINDS.items():
        repair, cells = "repair" in kind, []
        words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        words += ["--models", models, "--no-report", "--out", out] + ["--no-repair"] * (not repair)
        for file in files:
            cells.append(measure([*TSUGA, "run", file, *words]).seconds)
            start = time.perf_counter()
            survey = tsuga.read_survey(file, **options)
            tsuga.run(survey, models=models, repair=repair, progress=False).save(out, report=False)
            cells.append(time.perf_counter() - start)
        print(f"| {kind} | " + " | ".join(f"{seconds:.1f}" for seconds in cells) + " |", flush=True)
    print(f"\n`tsuga.load` of the last: {_seconds(lambda: tsuga.load(out)):.2f} s")
    overlap = measure([*TSUGA, "overlap", "all", "--out", folder / "overlap"])
    print(f"`tsuga overlap all`: {overlap.seconds:.0f} s")
