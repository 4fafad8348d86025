"""Time tsuga beside a plain cmdstanpy script and Bambi: `make bench DATA=treedata.csv`.

Every figure is one whole process. Trust the ratios within one run, not the seconds.
"""

import argparse
import json
import os
import platform
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from kinds import time_kinds
from measure import TSUGA, measure
from psis import psis_times

import tsuga
from tsuga.cmdstan.toolchain import toolchain
from tsuga.study.datasets import case_study_file

HERE = Path(__file__).parent
FOUR = "--models pooled,unpooled,hierarchical_intercept,hierarchical --priors lecture"
SAME_WORK = f"{FOUR} --no-report --no-repair".split()
SCBI = {
    "status": "current_year_status",
    "dead": "DS,DC,DN",
    "alive": "A,AU",
    "where": "previous_year_status=A,AU",
    "group": "sp",
    "predictor": "log(last_main_census_dbh)",
    "missing": "indicator",
}


class Bench:
    def __init__(self, folder, patience):
        self.folder, self.patience, self.seconds = folder, patience, {}
        self.tools = toolchain()
        self.programs = Path(shutil.copytree(HERE / "plain", folder / "plain"))
        self.stan = {"CMDSTAN": str(self.tools.home)} | (
            {"CXX": str(self.tools.conda_compiler())} if self.tools.prefix else {}
        )

    def show(self, work, tool, result, checks=None, against=None):
        self.seconds[work, tool] = result.seconds
        more = "" if result.finished else "> "
        cells = [work, tool, f"{more}{result.seconds:.1f}", f"{more}{result.megabytes:,.0f}"]
        form = "{ess_bulk_min:,.0f} / {rhat_max:.3f} / {divergences}"
        cells.append(form.format_map(checks) if checks else "")
        ratio = f"{more}{result.seconds / self.seconds[against]:.1f}" if against else ""
        print("| " + " | ".join([*cells, ratio]) + " |", flush=True)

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

    def peer(self, work, tool, run):
        """On the rows that tsuga's `run` used. It is stopped once it is far enough behind."""
        rows, table = tsuga.load(run).survey.rows, self.folder / "rows.csv"
        columns = {f"x{k + 1}": x for k, x in enumerate(rows.x.T)}
        columns |= {"died": rows.died, "trials": rows.trials, "group": rows.group.codes}
        pd.DataFrame(columns).to_csv(table, index=False)
        script = (
            [HERE / "baseline.py", table, self.programs]
            if tool == "baseline"
            else [HERE / "peer.py", table]
        )
        patience = max(self.patience[tool] * self.seconds[work, "tsuga"], 120)
        # A stopped peer leaves gigabytes of CSV files, which go with this folder.
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            result = measure([sys.executable, *script], self.stan | {"TMPDIR": scratch}, patience)
        checks = json.loads(result.output.splitlines()[-1]) if result.finished else None
        return work, tool, result, checks, (work, "tsuga")

    def against_peers(self, work, arguments, repeats=1):
        run = self.ours(work, [*arguments, *SAME_WORK], repeats=repeats)
        for tool in ("baseline", "Bambi"):
            self.show(*self.peer(work, tool, run))
        return run

    def simulated(self, name, *options):
        measure([*TSUGA, "simulate", "--out", self.folder / name, *options])
        return self.folder / name

    def command(self, work, *words, against=None):
        self.show(work, "tsuga", measure([*TSUGA, *words]), against=against)


def core(bench, data):
    hemlock = [data, "--species", "Tsuga"]
    # An empty cache with the same CmdStan: only the programs have to be compiled.
    cold = {"TSUGA_CACHE": str(bench.folder / "cache"), "CMDSTAN": str(bench.tools.home)}
    run = bench.ours("Tsuga, from cold", [*hemlock, *SAME_WORK], cold)
    bench.show(*bench.peer("Tsuga, from cold", "baseline", run))
    bench.peer("Tsuga, from cold", "Bambi", run)  # fills its own compile cache
    measure([*TSUGA, "run", *hemlock, *SAME_WORK, "--out", run])
    run = bench.against_peers("Tsuga", hemlock, repeats=3)
    bench.ours("Tsuga, default run", hemlock, against=("Tsuga", "baseline"))
    return run


def sizes(bench, data):
    bench.against_peers("All 21,879 rows", [data, "--species", "all"])
    large = bench.simulated("large.csv", "--rows", "218790", "--groups", "24")
    bench.ours("218,790 simulated rows", [large, *SAME_WORK], against=("All 21,879 rows", "tsuga"))
    bench.against_peers(
        "200 groups", [bench.simulated("groups.csv", "--rows", "2000", "--groups", "200")]
    )
    scbi = data.with_name("scbi_mortality_2019.csv")
    if scbi.exists():
        bench.against_peers("SCBI", [scbi, *(f"--{name}={value}" for name, value in SCBI.items())])
    else:
        print(f"SCBI was skipped: there is no {scbi.name} beside the data.", file=sys.stderr)


def features(bench, data, run):
    read = measure([sys.executable, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", data])
    bench.show("Import pandas and read", "pandas", read)
    bench.command(
        "check", "check", data, "--species", "Tsuga", against=("Import pandas and read", "pandas")
    )
    bench.command("--help", "--help")
    new = bench.simulated("new.csv", "--rows", "1000", "--groups", "1")
    bench.command("predict, 1,000 rows", "predict", run, new, "--out", bench.folder / "new-out.csv")
    bench.command("cv, 10 folds", "cv", run, "--scheme", "kfold")
    bench.command("evidence", "evidence", run)
    bench.command("recover, 400 fits", "recover", run, against=("Tsuga", "baseline"))
    print(measure([*TSUGA, "recover", run]).output, file=sys.stderr)
    bench.command("report", "report", run)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="treedata.csv (default: download it)")
    parser.add_argument("--kinds", action="store_true", help="time each kind of model instead")
    parser.add_argument("--quick", action="store_true", help="only the hemlock rows")
    parser.add_argument(
        "--patience", type=float, default=1.2, help="stop a peer at this multiple of the target"
    )
    args = parser.parse_args()
    if args.kinds:
        with tempfile.TemporaryDirectory() as folder:
            return time_kinds(Path(folder))
    data = (args.data or case_study_file()).resolve()
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("bambi", "nutpie", "arviz", "cmdstanpy")
    )
    machine = f"{os.cpu_count()} cores, {platform.machine()}"
    print(f"{machine}, Python {platform.python_version()}, {libraries}\n")
    print("| Work | Tool | Seconds | Peak MB | Least ESS / R-hat / divergences | Time ratio |")
    print("|---|---|--:|--:|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), {"baseline": 10 * args.patience, "Bambi": 5 * args.patience})
        run = core(bench, data)
        if not args.quick:
            sizes(bench, data)
            features(bench, data, run)
    psis = psis_times()
    print(f"\nPSIS alone: {psis['tsuga']:.3f} s, ArviZ's ratio {psis['arviz'] / psis['tsuga']:.1f}")


if __name__ == "__main__":
    main()
