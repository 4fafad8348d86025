"""`tsuga overlap`: experiments on Bayes factors between overlapping models."""

import argparse
from pathlib import Path

from tsuga.errors import InputError

SUMMARIES = {
    "diversity": "functions drawn from each kind of prior",
    "gaussians": "every measure of overlap between one-dimensional Gaussians",
    "classes": "lines, cubics and frozen neural networks against each other",
    "reuse": "networks trained on the data that they are scored on",
    "polynomials": "full, even and odd polynomials to degree 50",
    "angles": "lines whose slope priors are centred on different angles",
    "fourier": "nested, overlapping and disjoint Fourier models",
    "log-bayes-factors": "the mean log Bayes factor, in closed form and simulated",
    "measures": "each measure of overlap against the success rate",
    "points": "success as the data grow",
    "ranges": "success as the range of x widens",
    "dimensions": "success as x gains dimensions",
    "criteria": "Bayes factors against LOO, AIC, BIC and model averaging",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choices = {**SUMMARIES, "all": "every one of these"}
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "experiments:\n" + "\n".join(f"  {k:<19}{v}" for k, v in choices.items())
    parser.add_argument("experiment", choices=choices, metavar="EXPERIMENT", help="listed below")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="folder for tables and figures"
    )
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="default: %(default)s")


def execute(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from tsuga.study.experiments import run_experiment

    if args.out.exists() and not args.out.is_dir():
        raise InputError(f"{args.out} is a file; give --out a folder.")
    names = list(SUMMARIES) if args.experiment == "all" else [args.experiment]
    for name in tqdm(names, unit="experiment", leave=False, disable=None):
        experiment = run_experiment(name, args.seed)
        experiment.save(args.out)
        tqdm.write(f"{name}: {', '.join(f'{table}.csv' for table in experiment.tables)}")
    print(f"Tables are in {args.out} and figures in {args.out / 'figures'}.")
