"""`tsuga simulate`: a survey with known parameters."""

import argparse
from pathlib import Path

from tsuga.cli.shared import require_replaceable, write_table
from tsuga.reading.options import flag

_OPTIONS = {
    "seed": (int, "default: 1"),
    "rows": (int, "default: 1400"),
    "groups": (int, "years (default: 16)"),
    "trees": (float, "in an average row (default: 9)"),
    "intercept": (float, "logit of mortality in the average year (default: -2)"),
    "slope": (float, "per 170 mm of precipitation (default: -0.25)"),
    "intercept_sd": (float, "between years (default: 0.25)"),
    "slope_sd": (float, "between years (default: 0.3)"),
    "rho": (float, "correlation within a row; 0 is binomial (default: 0.35)"),
    "plots": (int, "plots that share the rows (default: none)"),
    "plot_sd": (float, "between plots (default: 0.5)"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="FILE", type=Path, required=True, help="the CSV file to write")
    for name, (kind, text) in _OPTIONS.items():
        add(flag(name), metavar="N" if kind is int else "X", type=kind, help=text)
    add("--intervals", metavar="YEARS", type=float, nargs="+", help="census intervals to mix")


def execute(args: argparse.Namespace) -> None:
    from tsuga.model.simulation import simulate

    require_replaceable(args.out, "simulated", "a simulated survey")
    given = {name: getattr(args, name) for name in (*_OPTIONS, "intervals")}
    table = simulate(**{name: value for name, value in given.items() if value is not None})
    write_table(table, args.out)
    print(f"Saved {len(table):,} simulated rows in {args.out}")
