"""`tsuga cv`: cross-validation of a saved run."""

import argparse

from tsuga.cli.data_options import add_data_options, data_options
from tsuga.cli.shared import add_saved_run, save_again, show_before_saving, workers
from tsuga.reading.options import READING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_run(parser)
    how = parser.add_mutually_exclusive_group(required=True)
    how.add_argument(
        "--scheme",
        choices=("kfold", "group", "future"),
        help="predict other plots, an unseen group, or the next group from earlier ones",
    )
    how.add_argument(
        "--holdout", metavar="FILE", action="append", help="score another file. Repeatable"
    )
    parser.add_argument("--folds", metavar="K", type=int, default=10, help="of kfold (default: 10)")
    add_data_options(parser, READING)


def execute(args: argparse.Namespace) -> None:
    from tsuga.report.summary import cv_summary
    from tsuga.study.study import load

    study = load(args.folder)
    with workers(args) as where:
        table = study.cross_validate(
            args.scheme,
            holdout=args.holdout,
            reading=data_options(args),
            folds=args.folds,
            models=args.models,
            **where,
        )
    show_before_saving(cv_summary(table, study.record))
    save_again(study, args)
