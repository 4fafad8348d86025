"""`tsuga report`: rebuild a saved run's figures and page."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a saved run")


def execute(args: argparse.Namespace) -> None:
    from tsuga.study.folder import REPORT
    from tsuga.study.study import load

    load(args.folder).save(args.folder)
    print(f"Saved {args.folder / REPORT}")
