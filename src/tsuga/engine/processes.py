"""Run build commands side by side, and leave none of them behind."""

import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import psutil

from tsuga.errors import EngineError

Command = Sequence[str | Path]

_POLL_SECONDS = 0.02


class CommandError(EngineError):
    """A command ended with a failure; the message is what it printed."""


def run_all(
    commands: Sequence[Command], folder: Path, environment: Mapping[str, str], jobs: int
) -> None:
    """Run `jobs` commands at a time in `folder`. A failure or an interrupt kills the rest."""
    waiting = deque(commands)
    running: dict[subprocess.Popen[bytes], IO[bytes]] = {}
    with ExitStack() as stack:
        while waiting or running:
            if waiting and len(running) < jobs:
                log = stack.enter_context(tempfile.TemporaryFile())
                process = subprocess.Popen(
                    waiting.popleft(), cwd=folder, env=environment, stdout=log, stderr=log
                )
                stack.callback(_kill_tree, process)
                running[process] = log
                continue
            time.sleep(_POLL_SECONDS)
            for process in [p for p in running if p.poll() is not None]:
                _check(process.returncode, running.pop(process))


def _kill_tree(process: subprocess.Popen[bytes]) -> None:
    """Kill a process with its descendants: a compiler driver does not pass signals on."""
    if process.poll() is None:
        _kill(psutil.Process(process.pid))
        process.wait()


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.suspend()  # so that it starts no child after they are listed
        for child in process.children():
            _kill(child)
        process.kill()


def _check(status: int, log: IO[bytes]) -> None:
    if status:
        log.seek(0)
        raise CommandError(log.read().decode(errors="replace").strip() or f"exit status {status}")
