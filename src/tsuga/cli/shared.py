"""Options and steps that several subcommands have in common."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tsuga.atomic import whole
from tsuga.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from tsuga.fit.jobs import Where
    from tsuga.study.study import Study


def add_worker_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where to run (the results are the same)")
    group.add_argument("--jobs", type=int, metavar="N", help="cores to use (default: all)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster to run on")


def add_saved_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a saved run")
    parser.add_argument("--models", metavar="A,B", help="only these of the run's models")
    add_worker_options(parser)


@contextmanager
def workers(args: argparse.Namespace) -> Iterator["Where"]:
    if args.scheduler is None:
        yield {"jobs": args.jobs}
        return
    from tsuga.fit.jobs import cluster

    with cluster(args.scheduler) as (executor, threads):
        yield {"jobs": args.jobs or threads, "executor": executor}


def show_before_saving(summary: str) -> None:
    """A reader that stops early, as `head` does, must not cost the results."""
    with suppress(BrokenPipeError):
        print(summary, flush=True)


def save_again(study: "Study", args: argparse.Namespace) -> None:
    """Save new results into their run, and into its report if it has one."""
    from tsuga.study.folder import REPORT, place

    study.save(args.folder, (place(args.folder) / REPORT).exists())


def require_replaceable(path: Path, column: str, what: str) -> None:
    """Refuse to overwrite a file unless its header shows that the same command wrote it."""
    if path.exists():
        with path.open("rb") as file:
            if column.encode() not in file.readline(4096).strip().split(b","):
                raise InputError(f"{path} exists and does not hold {what}. Choose another --out.")


def write_table(table: "pd.DataFrame", path: Path) -> None:
    """Write a CSV file whole or not at all."""
    from tsuga.spreadsheet import write_csv

    path.parent.mkdir(parents=True, exist_ok=True)
    with whole(path) as partial:
        write_csv(table, partial)
