"""`tsuga export`: a saved run's draws and pointwise log-likelihood, as CSV files for R."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path, help="a saved run")
    add("--models", metavar="A,B", help="only these of the run's models")
    add("--out", metavar="FOLDER", type=Path, required=True, help="where to write the files")


def execute(args: argparse.Namespace) -> None:
    from tsuga.study.study import load

    files = load(args.folder).export(args.out, models=args.models)
    print(f"Saved {len(files)} files in {args.out}: MODEL_draws.csv and MODEL_log_lik.csv")
