"""`tsuga recover`: can this survey's design tell the models apart?"""

import argparse

from tsuga.cli.shared import add_saved_run, save_again, show_before_saving, workers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_saved_run(parser)
    add = parser.add_argument
    add("--surveys", metavar="N", type=int, default=25, help="from each model (default: 25)")
    add("--scale", metavar="X", type=float, default=1.0, help="times the plots (default: 1)")


def execute(args: argparse.Namespace) -> None:
    from tsuga.report.summary import recovery_summary
    from tsuga.study.study import load

    study = load(args.folder)
    with workers(args) as where:
        table = study.recover(surveys=args.surveys, scale=args.scale, models=args.models, **where)
    show_before_saving(recovery_summary(table, study.record))
    save_again(study, args)
