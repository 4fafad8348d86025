"""One chain of one program, through cmdstanpy. It needs nothing from the caller's file system."""

import logging
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
from cmdstanpy import CmdStanModel
from cmdstanpy.utils import get_logger

from tsuga.arrays import Floats
from tsuga.cmdstan.compiler import executables
from tsuga.cmdstan.program import STAN, Program, read_program
from tsuga.cmdstan.toolchain import silent
from tsuga.engine.pool import SCRATCH_PREFIX
from tsuga.errors import EngineError, InputError
from tsuga.models.catalogue import Model

SAMPLE_STATS = {"divergent__": "diverging", "energy__": "energy", "n_leapfrog__": "n_steps"}
_DIGITS = 12  # CmdStan's 8 cannot show an error of 0.01 in the deviance of a large survey
_FILTERS = threading.Lock()


@dataclass(frozen=True)
class Effort:
    """How hard the sampler works for the same number of kept draws."""

    warmup: int
    adapt_delta: float
    thin: int


def program_of(model: Model) -> Program:
    if model.source is None:
        return read_program(STAN / f"{model.program}.stan")
    return Program(model.program, model.source)


def compile_models(models: Sequence[Model], jobs: int, progress: bool) -> list[Path]:
    announce = partial(print, file=sys.stderr) if progress else silent
    return executables([program_of(model) for model in models], jobs, announce)


class _Program(CmdStanModel):
    """Asks the executable about itself once. cmdstanpy would start a process for each chain."""

    @cached_property
    def _info(self) -> dict[str, str]:
        return super().exe_info()

    def exe_info(self) -> dict[str, str]:
        return self._info


@cache
def _open(executable: Path) -> _Program:
    return _Program(exe_file=executable)


def _load(model: Model) -> _Program:
    return _open(compile_models([model], 1, progress=False)[0])


def stan_version(model: Model) -> str:
    info = _load(model).exe_info()
    return ".".join(info[f"stan_version_{part}"] for part in ("major", "minor", "patch"))


@contextmanager
def _quietly() -> Iterator[None]:
    """Drop cmdstanpy's warnings from this thread: tsuga judges and reports each fit itself."""
    thread = threading.get_ident()

    def from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread and record.funcName != "_run_cmdstan"

    logger = get_logger()
    # A new list each time, because another thread may be walking the old one.
    with _FILTERS:
        logger.filters = [*logger.filters, from_elsewhere]
    try:
        yield
    finally:
        with _FILTERS:
            logger.filters = [other for other in logger.filters if other is not from_elsewhere]


def run_chain(
    model: Model,
    data: str,
    scored: str | None,
    draws: int,
    effort: Effort,
    seed: int,
    chain: int,
) -> dict[str, Floats]:
    """Every output variable, draws last. `data` is JSON; `scored` replaces it for the outputs."""
    program = _load(model)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as folder, _quietly():
        file = Path(folder, "data.json")
        file.write_text(data)
        try:
            fit = program.sample(
                file,
                chains=1,
                chain_ids=[chain + 1],
                iter_warmup=effort.warmup,
                iter_sampling=draws * effort.thin,
                thin=effort.thin,
                adapt_delta=effort.adapt_delta,
                adapt_init_phase=effort.warmup // 10,
                adapt_metric_window=85,
                show_progress=False,
                refresh=10**6,
                output_dir=folder,
                sig_figs=_DIGITS,
                seed=seed,
            )
            variables = fit.stan_variables()
            if scored is not None:
                file.write_text(scored)
                again = program.generate_quantities(
                    file, fit, seed=seed, gq_output_dir=f"{folder}/scored", sig_figs=_DIGITS
                )
                variables |= again.stan_variables()
        except (RuntimeError, ValueError) as error:
            kind = EngineError if model.built_in else InputError
            console = "".join(f.read_text(errors="replace") for f in Path(folder).glob("*out.txt"))
            said = str(error).split("Command and output files")[0]
            reason = said.removeprefix("Error during sampling:").strip() or console[-300:].strip()
            raise kind(f"Stan could not sample {model.name}. {reason}") from error
        stats = fit.method_variables()
    variables |= {name: stats[column][:, 0] for column, name in SAMPLE_STATS.items()}
    return {name: np.moveaxis(values, 0, -1) for name, values in variables.items()}
