"""`tsuga scenario`: how expected mortality changes when predictors do."""

import argparse
from pathlib import Path

from tsuga.cli.shared import add_saved_run, require_replaceable, workers, write_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_run(parser)
    add = parser.add_argument
    add(
        "--set",
        metavar="COL=EXPRESSION",
        action="append",
        required=True,
        help="a change, as in 'temp=temp + 2' or soil=peat. Repeatable",
    )
    add("--by", metavar="COL", help="give the change for each value of this column")
    add("--out", metavar="FILE", type=Path, required=True, help="the CSV file to write")


def execute(args: argparse.Namespace) -> None:
    from tsuga.report.summary import scenario_summary
    from tsuga.study.study import load

    require_replaceable(args.out, "rows_outside_range", "an earlier scenario")
    study = load(args.folder)
    with workers(args) as where:
        table = study.scenario(args.set, by=args.by, models=args.models, **where)
    write_table(table, args.out)
    print(f"{scenario_summary(table, study.record)}\nSaved in {args.out}")
