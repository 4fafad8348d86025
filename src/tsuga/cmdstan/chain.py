"""One chain of one program, through cmdstanpy. It needs nothing from the caller's file system."""

import logging
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from cmdstanpy import CmdStanMCMC, CmdStanModel

from tsuga.arrays import Floats
from tsuga.cmdstan.compiler import executables
from tsuga.cmdstan.program import Program
from tsuga.errors import EngineError

SAMPLE_STATS = {
    "divergent__": "diverging",
    "energy__": "energy",
    "n_leapfrog__": "n_steps",
    "treedepth__": "tree_depth",
}
MOST_TREE_DEPTH = 10
_DIGITS = 12  # CmdStan's 8 cannot show an error of 0.01 in the deviance of a large survey
_LITTLE_SPACE = 2**20  # bytes
_FILTERS = threading.Lock()


class ProgramError(EngineError):
    """The program itself could not be sampled, or gave output that cannot be used."""


@dataclass(frozen=True, eq=False)
class Chain:
    program: Program
    data: str  # JSON, written once for all the chains of a fit
    number: int
    seed: int
    warmup: int
    draws: int
    adapt_delta: float
    inits: Mapping[str, Any] | None = None
    inv_metric: Floats | None = None
    adapt_metric: bool = True
    scored: str | None = None  # other data for the generated quantities
    unread: tuple[str, ...] = ()  # variables that are not needed, and would only fill memory


def run_chain(chain: Chain, owner: str) -> dict[str, Floats]:
    """Every output variable, draws last. `kill_samplers(owner)` stops it."""
    try:
        with tempfile.TemporaryDirectory(prefix=owner) as folder, _quietly():
            output = _sample(chain, Path(folder))
    except OSError as error:
        raise _no_room(error.strerror or str(error)) from error
    for name, values in output.items():
        if values.dtype.kind != "f":
            kind = "complex" if values.dtype.kind == "c" else "a tuple"
            raise ProgramError(
                f"{chain.program.name}: `{name}` is {kind}, which tsuga cannot summarise. Declare "
                "its parts as real variables of their own, or make it local to a block."
            )
    return {name: np.moveaxis(values, 0, -1) for name, values in output.items()}


def kill_samplers(owner: str) -> None:
    """Stop this process's samplers that `owner` started, and no others."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(owner in word for word in child.cmdline()):
                child.kill()


def _sample(chain: Chain, folder: Path) -> dict[str, Any]:
    model = CmdStanModel(exe_file=executables([chain.program])[0])
    file = folder / "data.json"
    file.write_text(chain.data)
    # With the whole warm-up as its last window, Stan tunes the step size and keeps the metric.
    windows = (None, None, None) if chain.adapt_metric else (0, 0, chain.warmup)
    try:
        fit = model.sample(
            file,
            chains=1,
            chain_ids=[chain.number + 1],
            seed=chain.seed,
            inits=chain.inits,
            inv_metric=chain.inv_metric,
            iter_warmup=chain.warmup,
            iter_sampling=chain.draws,
            adapt_delta=chain.adapt_delta,
            adapt_init_phase=windows[0],
            adapt_metric_window=windows[1],
            adapt_step_size=windows[2],
            max_treedepth=MOST_TREE_DEPTH,
            show_progress=False,
            refresh=250,  # a sampler whose parent is killed dies at its next line of progress
            output_dir=folder,
            sig_figs=_DIGITS,
        )
        output = _read(fit, chain.unread)
        if chain.scored is not None:
            file.write_text(chain.scored)
            output |= model.generate_quantities(
                file, fit, seed=chain.seed, gq_output_dir=folder / "scored", sig_figs=_DIGITS
            ).stan_variables()
    except (RuntimeError, ValueError, LookupError) as error:
        # CmdStan does not notice a full disk. It leaves a short file, which then fails to parse.
        if shutil.disk_usage(folder).free < _LITTLE_SPACE:
            raise _no_room("it is full") from error
        console = "".join(f.read_text(errors="replace") for f in folder.glob("*out.txt"))
        said = str(error).split("Command and output files")[0]
        reason = said.removeprefix("Error during sampling:").strip() or console[-300:].strip()
        raise ProgramError(f"Stan could not sample {chain.program.name}. {reason}") from error
    return output


def _read(fit: CmdStanMCMC, unread: tuple[str, ...]) -> dict[str, Any]:
    """A line at a time. `stan_variables` holds the whole text, and every column twice."""
    wanted = {name: v for name, v in fit.metadata.stan_vars.items() if name not in unread}
    wanted |= {name: fit.metadata.method_vars[column] for column, name in SAMPLE_STATS.items()}
    columns = [column for variable in wanted.values() for column in variable.columns()]
    table = np.zeros((fit.num_draws_sampling, len(fit.column_names)), order="F")
    with Path(fit.csv_files[0]).open("rb") as file:
        lines = (line for line in file if not line.startswith(b"#"))
        table[:, columns] = np.loadtxt(lines, delimiter=",", skiprows=1, usecols=columns, ndmin=2)
    return {name: variable.extract_reshape(table) for name, variable in wanted.items()}


def _no_room(reason: str) -> EngineError:
    return EngineError(
        f"Stan's draws cannot be written in the temporary folder ({reason}). Free some space "
        "there, or set TMPDIR to a folder on another disk."
    )


@contextmanager
def _quietly() -> Iterator[None]:
    """Drop cmdstanpy's warnings about this chain: tsuga judges and reports each fit itself."""
    thread = threading.get_ident()

    def from_elsewhere(record: logging.LogRecord) -> bool:
        # cmdstanpy logs a killed chain from a thread of its own, and then raises in this one.
        return record.thread != thread and "error: code" not in str(record.msg)

    logger = logging.getLogger("cmdstanpy")
    # A new list each time, because another thread may be walking the old one.
    with _FILTERS:
        logger.filters = [*logger.filters, from_elsewhere]
    try:
        yield
    finally:
        with _FILTERS:
            logger.filters = [other for other in logger.filters if other is not from_elsewhere]
