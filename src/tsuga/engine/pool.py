"""The one pool that models, chains, folds, species and simulated surveys share.

Work is of two kinds. A *task* is a picklable function that keeps one core busy; it goes to the
executor, which may be on other machines. A *plan* only submits tasks and waits for them; it runs
in a local thread and takes no core, so plans can nest without deadlock or oversubscription.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_EXCEPTION,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, ParamSpec, TypedDict, TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from tsuga.errors import InputError

T = TypeVar("T")
U = TypeVar("U")
P = ParamSpec("P")

SCRATCH_PREFIX = f"tsuga-{os.getpid()}-"  # of samplers' output folders, which marks them as ours


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def task_size(rows: int) -> int:
    """Rows to a task. It ignores the number of cores, so that results do too."""
    return max(768, rows // 32)


class _Bar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # no thread that outlives the pool


class Pool:
    """Runs tasks on an executor, and counts the fits for the progress display."""

    def __init__(self, executor: Executor, jobs: int, local: bool, progress: bool) -> None:
        self.jobs, self.local, self.progress = jobs, local, progress
        self._executor = executor
        self._pending: set[Future[Any]] = set()
        self._lock = threading.RLock()
        self._stopped = False
        self._bar: _Bar | None = None

    def submit(self, task: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        with self._lock:
            if self._stopped:
                raise CancelledError
            future = self._executor.submit(task, *args, **kwargs)
            self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def call(self, task: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return self.submit(task, *args, **kwargs).result()

    def map(self, task: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """One task an item."""
        return [future.result() for future in [self.submit(task, item) for item in items]]

    def each(self, plan: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """One plan an item, with enough under way to keep every core supplied."""
        threads = ThreadPoolExecutor(2 * self.jobs)
        try:
            futures = [threads.submit(plan, item) for item in items]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            # After a failure the other plans still wait on tasks, until `close` cancels those.
            threads.shutdown(wait=sys.exception() is None, cancel_futures=True)

    def expect(self, fits: int) -> None:
        with self._lock:
            if self._bar is None:
                # Redrawing suits a terminal; a log gets a line now and then.
                pause = 0.1 if sys.stderr.isatty() else 10
                self._bar = _Bar(
                    total=fits,
                    desc="Fitting",
                    unit="fit",
                    mininterval=pause,
                    disable=not self.progress,
                )
            else:
                self._bar.total = (self._bar.total or 0) + fits

    def finished_one(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.update()

    def close(self) -> None:
        """Refuse new tasks, drop those waiting and kill the samplers still running."""
        with self._lock:
            self._stopped = True
            if self._bar is not None:
                self._bar.close()
        for future in list(self._pending):
            future.cancel()
        # A task may be about to start its sampler, so look again until all have ended.
        while running := [future for future in list(self._pending) if not future.done()]:
            _kill_samplers()
            if not self.local:  # another's executor may never answer
                break
            wait(running, timeout=0.05)


def _kill_samplers() -> None:
    import psutil

    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(SCRATCH_PREFIX in word for word in child.cmdline()):
                child.kill()


class Where(TypedDict, total=False):
    """The fields of `Workers`, as keywords."""

    jobs: int | None
    executor: Executor | None
    progress: bool


@dataclass(frozen=True)
class Workers:
    """Where work runs: `jobs` local cores (all by default), or any executor."""

    jobs: int | None = None
    executor: Executor | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs must be at least 1, not {self.jobs}.")

    @contextmanager
    def pool(self) -> Iterator[Pool]:
        jobs = self.jobs or cores()
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))
            # A thread that tends a sampler needs the GIL often and briefly; 5 ms waits idle a core.
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(0.0002)
            executor = self.executor or stack.enter_context(ThreadPoolExecutor(jobs))
            pool = Pool(executor, jobs, self.executor is None, self.progress)
            stack.callback(pool.close)
            yield pool
