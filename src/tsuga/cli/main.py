"""The `tsuga` command. Each subcommand imports its heavy libraries only when it runs."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from tsuga.cli.data_options import attach_negative_codes
from tsuga.errors import InputError, TsugaError

# Each is a module of this package with `add_arguments(parser)` and `execute(args)`.
COMMANDS = {
    "run": "fit, compare and stack the models on a table of tree deaths",
    "check": "show what is read from a file and what is dropped; fit nothing",
    "predict": "predict mortality in new plots from a saved run",
    "scenario": "how expected mortality changes when predictors do, from a saved run",
    "cv": "cross-validate a saved run",
    "evidence": "marginal likelihoods and Bayes factors of a saved run",
    "recover": "how often each criterion finds the true model on this survey's design",
    "report": "rebuild the figures and report.html of a saved run",
    "export": "write a saved run's draws and pointwise log-likelihood as CSV files for R",
    "overlap": "experiments on Bayes factors between overlapping models",
    "simulate": "write a simulated survey",
    "doctor": "say which toolchain is in use and what is wrong with it",
}


class _Once(argparse.Action):
    """Stores an option's value, and refuses a second one where argparse would keep the last."""

    seen = False

    def __call__(self, parser: Any, namespace: Any, values: Any, option: str | None = None) -> None:
        if self.seen:
            first = getattr(namespace, self.dest)
            raise InputError(f"{option} is given twice, as {first} and as {values}. Give it once.")
        self.seen = True
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    """Subcommands get parsers of the same class, so `_Once` is the default action in them all."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Once)


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tsuga", description="Fit, compare and stack Bayesian models of tree mortality."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            module = import_module(f"tsuga.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(execute=module.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand. Exit 2 is bad input, 1 another failure and 130 an interrupt."""
    argv = sys.argv[1:] if argv is None else argv
    try:
        args = _parser(argv).parse_args(attach_negative_codes(argv))
        return args.execute(args) or 0
    except (TsugaError, OSError) as error:
        said = error.for_shell if isinstance(error, TsugaError) else error
        print(f"tsuga: {said}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("tsuga: interrupted; earlier results are unchanged.", file=sys.stderr)
        return 130


def script() -> int:
    """`main` as a whole process, which may tune the interpreter as a library may not."""
    # Imports make a million lasting objects, which the collector would search again and again,
    # and once more at exit.
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the pool shares out the cores
    # A plain `kill` must stop the samplers too, so it takes the same path as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = main()
    gc.freeze()
    return status
