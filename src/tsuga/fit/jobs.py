"""The one executor. An analysis is a series of stages, and a stage is a flat list of jobs.

A job is a picklable call that keeps one core busy and waits for no other job, so it can run in a
local thread or on another machine.
"""

import os
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypedDict, TypeVar, Unpack

from tqdm import tqdm

from tsuga.cmdstan.chain import kill_samplers
from tsuga.errors import InputError

T = TypeVar("T")


class Where(TypedDict, total=False):
    """The keywords that say where work runs. None of them changes a result."""

    jobs: int | None
    executor: Executor | None
    progress: bool


def task_size(rows: int) -> int:
    """Rows per job. It ignores the number of cores, so that results do too."""
    return max(768, rows // 32)


def regroup(results: Iterable[T], groups: Iterable[Sized]) -> list[list[T]]:
    flat = iter(results)
    return [list(islice(flat, len(group))) for group in groups]


class _Bar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # no thread that outlives the run


@dataclass(frozen=True)
class Runner:
    executor: Executor
    jobs: int
    local: bool
    bar: _Bar
    owner: str  # marks this run's samplers, so that it stops no other run's
    subject: str = ""  # shown before each stage

    def announce(self, stage: str, total: int | None = None) -> None:
        self.bar.set_description_str(self.subject + stage, refresh=False)
        self.bar.total = total
        self.bar.reset()

    def run(self, stage: str, jobs: Iterable[Callable[[], T]]) -> list[T]:
        """The jobs' results in order. A failure or an interrupt stops all the others."""
        futures: list[Future[T]] = []
        try:
            for job in jobs:
                futures.append(self.executor.submit(job))
            if futures:
                self.announce(stage, len(futures))
            for future in as_completed(futures):
                future.result()
                self.bar.update()
        except BaseException:
            self._stop(futures)
            raise
        return [future.result() for future in futures]

    def run_groups(self, stage: str, groups: Sequence[Sequence[Callable[[], T]]]) -> list[list[T]]:
        """Several lists of jobs as one stage, with their results in the same lists."""
        return regroup(self.run(stage, (job for group in groups for job in group)), groups)

    def _stop(self, futures: list[Future[Any]]) -> None:
        running = {future for future in reversed(futures) if not future.cancel()}
        kill_samplers(self.owner)
        # A job may be about to start its sampler, so look again until all have ended.
        while self.local and (running := wait(running, timeout=0.05).not_done):
            kill_samplers(self.owner)


@contextmanager
def running(**where: Unpack[Where]) -> Iterator[Runner]:
    """A runner on `jobs` local cores (all by default), or on any executor."""
    if unknown := set(where) - set(Where.__annotations__):
        raise InputError(f"There is no option {unknown.pop()!r} here. `help` lists the keywords.")
    jobs, executor = where.get("jobs"), where.get("executor")
    if jobs is None:
        jobs = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}.")
    with ExitStack() as stack:
        bar = _Bar(
            desc="Starting",
            bar_format="{desc}: {n_fmt}/{total_fmt} [{elapsed}]",
            mininterval=0.1 if sys.stderr.isatty() else 5,  # a log gets a line now and then
            leave=False,
            disable=not where.get("progress", True),
        )
        stack.callback(bar.close)
        pool = executor or stack.enter_context(ThreadPoolExecutor(jobs))
        yield Runner(pool, jobs, executor is None, bar, f"tsuga-{secrets.token_hex(6)}-")


@contextmanager
def cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """A Dask cluster's executor, and how many jobs it runs at once."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask. Install tsuga with its `cluster` extra."
        ) from error
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 1)
