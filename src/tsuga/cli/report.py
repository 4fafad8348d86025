"""`tsuga report`: rebuild a saved run's figures and page."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a saved run")
    text = "of the figures (default: 170, a full page; a single column is 85)"
    parser.add_argument("--width", metavar="MM", type=float, help=text)


def execute(args: argparse.Namespace) -> None:
    from tsuga.report.context import WIDTH
    from tsuga.study.folder import REPORT
    from tsuga.study.study import load

    load(args.folder).save(args.folder, width=WIDTH if args.width is None else args.width)
    print(f"Saved {args.folder / REPORT}")
