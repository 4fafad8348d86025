"""Time tsuga beside plain cmdstanpy scripts and Bambi: `make bench DATA=treedata.csv`.

Every figure is one whole process. Trust the ratios within one run, not the seconds.
"""

import argparse
import os
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from bench import BASELINE, HEADING, SAME_WORK, Bench
from commands import time_commands
from measure import TSUGA, measure
from psis import psis_times
from scipy.special import expit

from tsuga.study.datasets import case_study_file

RAIN = "tot_annual_pp"
FIA = (
    "--sheet TREE --join-sheet PLOT --on PLT_CN=CN --interval REMPER --interval-unit years "
    "--where PREV_STATUS_CD=1 --status STATUSCD --alive 1 --dead 2 --link cloglog --plot PLT_CN"
)


def hemlock(bench, data):
    options = [data, "--species", "Tsuga"]
    # An empty cache with the same CmdStan: only the programs have to be compiled.
    cold = {"TSUGA_CACHE": str(bench.folder / "cache"), "CMDSTAN": str(bench.tools.home)}
    run = bench.ours("Tsuga, from cold", [*options, *SAME_WORK], cold)
    bench.peer("Tsuga, from cold", "baseline", run)
    measure([*TSUGA, "run", *options, "--models", "pooled_bb", "--no-report", "--out", run])
    run = bench.ours("Tsuga", [*options, *SAME_WORK], repeats=3)
    bench.peer("Tsuga", "baseline", run, multiple=30)
    bench.peer("Tsuga", "Bambi", run, shown=False)  # fills its own compile cache
    bench.peer("Tsuga", "Bambi", run)
    bench.ours("Tsuga, default run", options, against=BASELINE)
    return run


def many_rows_and_groups(bench, data):
    run = bench.ours("All 21,879 rows", [data, "--species", "all", *SAME_WORK])
    bench.peer("All 21,879 rows", "baseline", run)
    large = bench.simulated("large.csv", "--rows", "218790", "--groups", "24")
    bench.ours("218,790 simulated rows", [large, *SAME_WORK], against=("All 21,879 rows", "tsuga"))
    groups = bench.simulated("groups.csv", "--rows", "2000", "--groups", "200")
    bench.peer("200 groups", "baseline", bench.ours("200 groups", [groups, *SAME_WORK]))
    small = bench.simulated("small.csv", "--rows", "1000", "--groups", "1", "--rho", "0.2")
    table = pd.read_csv(small)
    table["year"] = np.repeat(np.arange(500), np.resize([1, 2, 3, 2], 500))
    table.to_csv(small, index=False)
    bench.ours("500 groups of 1 to 3 rows, default run", [small], against=BASELINE)


def formulas(bench, data):
    def both(work, file, options, formula, *model, multiple):
        if not file.exists():
            return print(
                f"Skipped {work}: there is no {file.name} beside the data.", file=sys.stderr
            )
        arguments = [file, *options.split(), "--formula", formula, "--no-report"]
        bench.peer(
            work, "Bambi", bench.ours(work, arguments, against=BASELINE), *model, multiple=multiple
        )

    both(
        "Tsuga with plots",
        data.with_name("tsuga.rds"),
        "--plot plot_id --family binomial",
        f"{RAIN} + (1 + {RAIN} || year) + (1 | plot_id)",
        *("x1 + (x1 | by_year) + (1 | plot)", "binomial", "logit"),
        multiple=5,
    )
    both(
        "Forest inventory",
        data.with_name("fiaRI.rda"),
        f"{FIA} --family binomial",
        "log(PREVDIA) + (1 + log(PREVDIA) || SPCD) + (1 | PLT_CN)",
        *("x1 + (x1 | by_SPCD) + (1 | plot) + offset(log_years)", "bernoulli", "cloglog"),
        multiple=10,
    )
    crossed = "(1 | by_species_name) + (1 | by_year) + (1 | by_species_name__year)"
    both(
        "Crossed, 21,879 rows",
        data,
        "--family beta-binomial",
        f"{RAIN} + annual_mean_temp + log(n) + (1 | species_name / year) + (1 | year)",
        *(f"x1 + x2 + x3 + {crossed}", "beta_binomial", "logit"),
        multiple=4,
    )


def many_plots(bench):
    against = None
    for plots in (200, 2000):
        file = bench.simulated(f"{plots}.csv", f"--rows={3 * plots}", f"--plots={plots}", "--rho=0")
        options = [file, "--plot", "plot", "--models", "hierarchical_intercept", "--no-report"]
        bench.ours(f"{plots:,} plots of 3 rows", options, against=against)
        against = (f"{plots:,} plots of 3 rows", "tsuga")
    rng, size = np.random.default_rng(1), 100_000
    trees = pd.DataFrame({"plot": rng.integers(4000, size=size), "x": rng.normal(size=size)})
    trees["sp"] = rng.choice(60, size, p=rng.dirichlet(np.ones(60)))
    eta = rng.normal(0, 0.7, 4000)[trees["plot"]] + rng.normal(0, 0.6, 60)[trees["sp"]]
    trees["dead"] = (rng.random(size) < expit(eta - 2.5 - 0.4 * trees["x"])).astype(int)
    trees.to_csv(file := bench.folder / "trees.csv", index=False)
    options = "--status dead --dead 1 --plot plot --formula x+(1|sp)+(1|plot) --no-report"
    bench.ours("100,000 trees in 4,000 plots", [file, *options.split()], against=BASELINE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="treedata.csv (default: download it)")
    parser.add_argument("--quick", action="store_true", help="only the hemlock rows")
    parser.add_argument(
        "--patience", type=float, default=1.05, help="stop a peer at this multiple of the target"
    )
    args = parser.parse_args()
    data = (args.data or case_study_file()).resolve()
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("bambi", "nutpie", "arviz", "cmdstanpy")
    )
    machine = f"{os.cpu_count()} cores, {platform.machine()}"
    print(f"{machine}, Python {platform.python_version()}, {libraries}\n\n{HEADING}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), args.patience)
        run = hemlock(bench, data)
        if not args.quick:
            formulas(bench, data)
            many_rows_and_groups(bench, data)
            many_plots(bench)
            bench.command("recover, 400 fits", "recover", run, against=BASELINE)
        bench.use_noncentred_programs()
        bench.peer("Tsuga", "non-centred baseline", run, multiple=30)
        if not args.quick:
            time_commands(Path(folder))
    psis = psis_times()
    print(f"\nPSIS alone: {psis['tsuga']:.3f} s, ArviZ's ratio {psis['arviz'] / psis['tsuga']:.1f}")


if __name__ == "__main__":
    main()
