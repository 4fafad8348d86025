"""Wall time and peak memory of whole processes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass

import psutil

TSUGA = [sys.executable, "-m", "tsuga"]


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float  # the process and its children together
    output: str
    finished: bool  # otherwise `seconds` is a lower bound


def measure(command, environment=None, patience=float("inf")):
    """Run a command, and stop it after `patience` seconds."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        words = [str(word) for word in command]
        process = subprocess.Popen(
            words, stdout=output, stderr=errors, env=os.environ | (environment or {})
        )
        root = psutil.Process(process.pid)
        waiter = threading.Thread(target=process.wait)  # wakes at the exit, where polling would lag
        waiter.start()
        while waiter.is_alive() and time.perf_counter() - start < patience:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in _family(root)))
            waiter.join(0.2)
        seconds, finished = time.perf_counter() - start, not waiter.is_alive()
        if not finished:
            for member in _family(root):
                with contextlib.suppress(psutil.Error):
                    member.kill()
            waiter.join()
        elif process.returncode:
            errors.seek(0)
            raise SystemExit(f"{' '.join(words)} failed:\n{errors.read()[-2000:]}")
        output.seek(0)
        return Measured(seconds, peak / 1e6, output.read(), finished)


def _family(root):
    # Between vfork and exec a child reports its parent's memory as its own.
    size = root.memory_info().vms
    return [root, *(c for c in root.children(recursive=True) if c.memory_info().vms != size)]
