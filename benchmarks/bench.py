"""One line of the table of timings for each piece of work and each tool."""

import json
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from measure import TSUGA, measure

import tsuga
from tsuga.cmdstan.toolchain import toolchain

HERE = Path(__file__).parent
FOUR = "--models pooled,unpooled,hierarchical_intercept,hierarchical --priors lecture"
SAME_WORK = f"{FOUR} --no-report --no-repair".split()
BASELINE = ("Tsuga", "baseline")
HEADING = (
    "| Work | Tool | Seconds | Time ratio | Least ESS | ESS per second | R-hat | Divergences | "
    "Peak MB |\n|---|---|--:|---|--:|--:|--:|--:|--:|"
)


class Bench:
    def __init__(self, folder, patience):
        """A peer is stopped at `patience` times the multiple of tsuga's time that is the target."""
        self.folder, self.patience, self.seconds = folder, patience, {}
        self.tools = toolchain()
        self.programs = Path(shutil.copytree(HERE / "plain", folder / "plain"))
        self.stan = {"CMDSTAN": str(self.tools.home)} | (
            {"CXX": str(self.tools.conda_compiler())} if self.tools.prefix else {}
        )

    def show(self, work, tool, result, checks=None, against=None):
        self.seconds[work, tool] = result.seconds
        more, ratio, sampling = "" if result.finished else "> ", "", [""] * 4
        if against:
            whose = against[1] if against[0] == work else ", ".join(against)
            ratio = f"{more}{result.seconds / self.seconds[against]:.2f} of {whose}"
        if checks:
            ess, rhat = checks["ess_bulk_min"], f"{checks['rhat_max']:.3f}"
            sampling = [
                f"{ess:,.0f}",
                f"{ess / result.seconds:.1f}",
                rhat,
                str(checks["divergences"]),
            ]
        cells = [work, tool, f"{more}{result.seconds:.1f}", ratio, *sampling]
        print("| " + " | ".join([*cells, f"{more}{result.megabytes:,.0f}"]) + " |", flush=True)

    def ours(self, work, arguments, environment=None, repeats=1, against=None):
        out = self.folder / work
        runs = [
            measure([*TSUGA, "run", *arguments, "--out", out], environment) for _ in range(repeats)
        ]
        table = pd.read_csv(out / "comparison.csv")
        checks = table.agg({"ess_bulk_min": "min", "rhat_max": "max"}).to_dict()
        median = sorted(runs, key=lambda run: run.seconds)[repeats // 2]
        self.show(
            work, "tsuga", median, checks | {"divergences": table["divergences"].sum()}, against
        )
        return out

    def peer(self, work, tool, run, *model, multiple=10, shown=True):
        """On the rows that tsuga's `run` used. `model` is Bambi's formula, family and link."""
        rows, table = tsuga.load(run).survey.rows, self.folder / "rows.csv"
        columns = {f"x{k + 1}": x for k, x in enumerate(rows.x.T)}
        columns |= {name: factor.codes for name, factor in rows.factors.items()}
        columns |= {"died": rows.died, "trials": rows.trials, "log_years": np.log(rows.exposure)}
        pd.DataFrame(columns).to_csv(table, index=False)
        script = [HERE / "baseline.py", table, self.programs]
        if tool == "Bambi":
            script = [HERE / "peer.py", table, *model]
        patience = max(self.patience * multiple * self.seconds[work, "tsuga"], 100)
        # A stopped peer leaves gigabytes of CSV files, which go with this folder.
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            result = measure([sys.executable, *script], self.stan | {"TMPDIR": scratch}, patience)
        checks = json.loads(result.output.splitlines()[-1]) if result.finished else None
        if shown:
            self.show(work, tool, result, checks, (work, "tsuga"))

    def use_noncentred_programs(self):
        """They replace the centred ones, and are compiled before they are timed."""
        files = [Path(shutil.copy(file, self.programs)) for file in HERE.glob("noncentred/*.stan")]
        script = (
            "import sys, cmdstanpy as c; c.CmdStanModel(stan_file=sys.argv[1], force_compile=True)"
        )
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda f: measure([sys.executable, "-c", script, f], self.stan), files))

    def simulated(self, name, *options):
        measure([*TSUGA, "simulate", "--out", self.folder / name, *options])
        return self.folder / name

    def command(self, work, *words, against=None):
        self.show(work, "tsuga", measure([*TSUGA, *words]), against=against)
