"""Several cores for pure Python, such as drawing, which threads cannot share out."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor

_inherited: list[Callable[[], object]] = []


def run_forked(chores: Sequence[Callable[[], object]], jobs: int) -> None:
    """Do the chores in copies of this process where that is safe, and otherwise in turn.

    A fresh process would take as long to import its libraries as it could save.
    """
    if jobs == 1 or sys.platform != "linux" or threading.active_count() > 1:
        for chore in chores:
            chore()
        return
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(min(jobs, len(chores)), context, _inherit, (chores,)) as workers:
        list(workers.map(_do, range(len(chores))))


def _inherit(chores: Sequence[Callable[[], object]]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    _inherited[:] = chores


def _do(number: int) -> None:
    _inherited[number]()
