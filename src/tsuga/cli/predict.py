"""`tsuga predict`: mortality in new plots."""

import argparse
from pathlib import Path

from tsuga.cli.data_options import add_data_options, data_options
from tsuga.cli.shared import add_saved_run, require_replaceable, save_again, workers, write_table
from tsuga.reading.options import READING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_run(parser)
    add = parser.add_argument
    add("new", metavar="NEW", help="a table with the run's group and predictor columns")
    add("--out", metavar="FILE", type=Path, required=True, help="the CSV file to write")
    add("--horizon", metavar="YEARS", type=float, help="for a run with census intervals")
    add(
        "--trees", metavar="N", type=int, default=10, help="if NEW has no such column (default: 10)"
    )
    add_data_options(parser, READING)


def execute(args: argparse.Namespace) -> None:
    from tsuga.report.summary import forecast_summary
    from tsuga.study.study import load

    require_replaceable(args.out, "outside_range", "earlier predictions")
    study = load(args.folder)
    before = study.record
    with workers(args) as where:
        table = study.predict(
            args.new,
            horizon=args.horizon,
            trials=args.trees,
            reading=data_options(args),
            models=args.models,
            **where,
        )
    write_table(table, args.out)
    print(f"{forecast_summary(table, before)}\nSaved in {args.out}")
    if study.record is not before:  # it has gained the weights for unseen groups
        save_again(study, args)
