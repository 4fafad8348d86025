"""`tsuga run`: the main job."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from tsuga.cli.data_options import add_data, add_data_options, data_options
from tsuga.cli.shared import add_worker_options, show_before_saving, workers
from tsuga.cli.study_file import add_without_defaults, with_study_file
from tsuga.errors import InputError

if TYPE_CHECKING:
    from tsuga.record.request import RunOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_without_defaults(parser, add_options)


def add_options(parser: argparse.ArgumentParser) -> None:
    """Each is also a key of a study file."""
    add = parser.add_argument
    add_data(parser)
    add("--out", metavar="DIR", type=Path, help="the folder for the results")
    add("--default-out", type=Path, help=argparse.SUPPRESS)  # for make, under a study file's `out`
    add("--models", metavar="A,B", help="default: all that the data can identify")
    add(
        "--family",
        choices=("binomial", "beta-binomial", "disturbance"),
        action="append",
        help="default: the first two. Repeatable",
    )
    add("--link", choices=("logit", "cloglog"), default="logit", help="odds or hazard ratios")
    add("--priors", metavar="lecture|FILE", help="the lecture's wide priors, or a TOML file")
    add("--level", metavar="X", type=float, default=0.9, help="of intervals (default: 0.9)")
    add(
        "--label",
        metavar="COL=TEXT",
        action="append",
        help="a column's name and (unit). Repeatable",
    )
    add("--seed", metavar="N", type=int, default=1, help="default: 1")
    add("--chains", metavar="N", type=int, default=4, help="default: 4")
    add("--draws", metavar="N", type=int, default=1000, help="kept per chain (default: 1000)")
    add("--no-report", action="store_true", help="skip the figures and report.html")
    add("--no-repair", action="store_true", help="plain PSIS, even where Pareto k is high")
    add("--no-extend", action="store_true", help="fit no further model when a check fails")
    add("--exact", action="store_true", help="sample on every row, not on a few weighted ones")
    add("--pointwise", choices=("numpy", "stan"), default="numpy", help="who scores the rows")
    add("--stan", metavar="NAME=FILE", action="append", default=[], help="add your own program")
    add("--by", metavar="COL", help="one study for each value of this column")
    add_data_options(parser)
    add_worker_options(parser)


def run_options(args: argparse.Namespace) -> "RunOptions":
    programs = dict(text.partition("=")[::2] for text in args.stan)
    if len(programs) < len(args.stan) or not all(programs.values()):
        raise InputError("--stan takes NAME=FILE, with a different name each time.")
    return {
        "models": args.models,
        "family": args.family,
        "link": args.link,
        "priors": args.priors,
        "level": args.level,
        "label": args.label,
        "seed": args.seed,
        "chains": args.chains,
        "draws": args.draws,
        "repair": not args.no_repair,
        "extend": not args.no_extend,
        "exact": args.exact,
        "pointwise": args.pointwise,
        "stan": programs,
    }


def execute(args: argparse.Namespace) -> int:
    from tsuga.data.read import read_survey

    args = with_study_file(args, add_options)
    args.out = args.out or args.default_out
    if args.out is None:
        raise InputError("Name the folder for the results with `--out DIR`.")
    if args.by:
        return _run_by(args)
    survey = read_survey(args.data, **data_options(args))

    from tsuga.study.folder import place, require_writable
    from tsuga.study.workflow import run

    require_writable(place(args.out))
    with workers(args) as where:
        study = run(survey, **where, **run_options(args))
    show_before_saving(study.summary())
    study.save(args.out, not args.no_report)
    print(f"\nSaved in {args.out}" + ("" if args.no_report else "; open report.html there."))
    return 0


def _run_by(args: argparse.Namespace) -> int:
    from tsuga.report.summary import batch_summary
    from tsuga.study.batch import SUMMARY, run_by

    data, report = data_options(args), not args.no_report
    with workers(args) as where:
        table = run_by(
            args.data, args.by, args.out, data=data, report=report, **where, **run_options(args)
        )
    print(f"{batch_summary(table)}\n\nSaved in {args.out}; {SUMMARY} lists the folders.")
    return 0 if (table["status"] == "done").all() else 2
