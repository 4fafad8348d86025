import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from cmdstanpy import CmdStanModel

from tsuga.cmdstan import memory
from tsuga.cmdstan.compiler import executables
from tsuga.cmdstan.program import Program
from tsuga.cmdstan.toolchain import cache_lock, locate, silent, toolchain
from tsuga.errors import EngineError, InputError

GB = 2**30
NORMAL = "parameters { real y; } model { y ~ normal(%s, 1); }"
PROGRAM = Program("my model é", NORMAL % 3)
CALL = f"""
import signal, sys
from tsuga.cmdstan.compiler import Program, executables
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
print(executables([Program({PROGRAM.name!r}, {PROGRAM.source!r})])[0])
print(sorted({{'cmdstanpy', 'numpy', 'rattler'}} & set(sys.modules)))
"""

MAKEFILE = """CMDSTAN_VERSION := 2.39.0
%.hpp: %.stan ; bin/stanc $(STANCFLAGS) --o=$@ $<
%: %.hpp ; ./cxx $< $@
"""
# It writes half its output, runs the test's hook and then writes the C++ as its output.
COMPILER = """#!/bin/sh
printf half > "$2"
echo "$MAKEFLAGS" >> compiles
. ./hook
cp "$1" "$2"
"""


@pytest.fixture(scope="module")
def real():
    return toolchain()


@pytest.fixture
def work(tmp_path, real, monkeypatch):
    """A folder with an awkward name that holds an empty cache."""
    folder = tmp_path / "My Field Data, 'é' #$1"
    folder.mkdir()
    monkeypatch.setenv("TSUGA_CACHE", str(folder / "cache"))
    return folder


@pytest.fixture
def fake(work, real, monkeypatch):
    """A CmdStan with the real stanc and a C++ compiler that takes no time."""
    home = work / "cmdstan"
    write(home / "makefile", MAKEFILE)
    write(home / "cxx", COMPILER).chmod(0o755)
    write(home / "hook", "")
    write(home / "compiles", "")
    (home / "bin").mkdir()
    (home / "bin/stanc").symlink_to(real.stanc)
    monkeypatch.setenv("CMDSTAN", str(home))
    return home


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def compiles(fake):
    """The options of make at each compile."""
    return (fake / "compiles").read_text().splitlines()


def is_whole(executable):
    return "new_model" in executable.read_text()


def files_in_cache(work):
    return [p for p in (work / "cache").rglob("*") if p.is_file() and p.name != "lock"]


def times(folder):
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def start():
    command = [sys.executable, "-c", CALL]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_real_build_under_awkward_paths_changes_nothing_else(work, real, monkeypatch, capfd):
    if real.managed:
        (work / "cache").mkdir()
        locate().prefix.symlink_to(real.prefix)
    monkeypatch.setattr(tempfile, "tempdir", str(work))
    before = dict(os.environ), Path.cwd(), times(real.home / "src")
    [built] = executables([PROGRAM])
    assert (dict(os.environ), Path.cwd(), times(real.home / "src")) == before
    assert capfd.readouterr() == ("", "")

    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("PATH", "")
    density = CmdStanModel(exe_file=built).log_prob({"y": 5})
    assert density.iloc[0].tolist() == pytest.approx([-2, -2])


def test_each_program_gets_its_own_executable_and_only_new_ones_are_compiled(fake):
    said = []
    first, twin = Program("a", NORMAL % 11111), Program("a", NORMAL % 22222)
    other = Program("b", NORMAL % 33333)
    executables([first], announce=said.append)
    built = executables([other, first, twin, other], 2, said.append)
    for executable, mean in zip(built, ["33333", "11111", "22222", "33333"], strict=True):
        assert mean in executable.read_text()
    assert said == ["Compiling a", "Compiling b, a"]
    assert len(compiles(fake)) == 3


def test_only_a_program_that_asks_is_optimised(fake):
    plain, optimised = executables([PROGRAM, replace(PROGRAM, optimise=True)])
    assert "--O1" not in plain.read_text()
    assert "--O1" in optimised.read_text()


def test_a_second_run_changes_nothing_and_imports_nothing_heavy(fake, work):
    [built] = executables([PROGRAM])
    before = times(work)
    assert start().communicate()[0].splitlines() == [str(built), "[]"]
    assert times(work) == before


def test_a_change_to_cmdstan_or_its_settings_compiles_again(fake, monkeypatch):
    seen = executables([PROGRAM])
    for change in (
        lambda: write(fake / "makefile", MAKEFILE.replace("2.39", "2.40")),
        lambda: write(fake / "make/local", "O=1"),
        lambda: monkeypatch.setenv("CXXFLAGS", "-g"),
        lambda: monkeypatch.setenv("STANCFLAGS", "--warn-pedantic"),
    ):
        change()
        seen += executables([PROGRAM])
    assert len(set(seen)) == len(compiles(fake)) == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model {\n  y ~ normal(0, 1)\n}", r"Syntax error in 'bad.stan', line 3.*Ill-formed"),
        ("model { y ~ normal(0, 1); }", "Semantic error.*line 1.*not in scope"),
        ("model { é }", "Syntax error.*line 1"),
        ("functions { real f(real x); }", "Semantic error.*without specifying a definition"),
    ],
)
def test_a_fault_in_a_program_is_reported_before_any_compile(fake, text, message):
    with pytest.raises(
        InputError, match=f"(?s)bad is not a valid Stan program.*{message}"
    ) as caught:
        executables([PROGRAM, Program("bad", text)], 2)
    assert "make" not in str(caught.value)
    assert compiles(fake) == []


def test_threads_and_processes_on_an_empty_cache_compile_once(fake):
    write(fake / "hook", "sleep 0.5")
    others = [start() for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        built = list(pool.map(lambda _: executables([PROGRAM])[0], range(3)))
    built += [Path(other.communicate()[0].splitlines()[0]) for other in others]
    assert all(map(is_whole, built))
    assert len(compiles(fake)) == 1


def test_a_wait_for_another_run_is_announced(fake):
    said = []
    with ThreadPoolExecutor() as pool, cache_lock(silent):
        waiting = pool.submit(executables, [PROGRAM], 1, said.append)
        while not (said or waiting.done()):
            time.sleep(0.01)
    assert said == ["Waiting for another run to finish compiling", "Compiling my model é"]


@pytest.mark.parametrize(
    ("free", "membership", "files", "jobs"),
    [
        (64, None, {}, 4),
        (7, None, {}, 2),
        (64, "0::/", {"memory.max": "max"}, 4),
        (64, "0::/", {"memory.max": 7 * GB, "memory.stat": f"anon 0\nfile {6 * GB}"}, 2),
        (64, "0::/", {"memory.max": 7 * GB, "memory.stat": f"anon {6 * GB}"}, 1),
        (64, "0::/job/step", {"job/memory.max": 10 * GB, "job/step/memory.max": "max"}, 3),
        (7, "0::/", {"memory.max": 32 * GB}, 2),
        (64, "4:memory:/\n0::/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 4),
        (64, "4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 7 * GB}, 2),
        (
            64,
            "5:cpu:/\n4:memory:/job",
            {
                "memory/job/memory.limit_in_bytes": 12 * GB,
                "memory/job/memory.stat": f"total_cache {4 * GB}\ntotal_rss {5 * GB}",
            },
            2,
        ),
    ],
)
def test_no_more_compilers_start_than_memory_holds(
    fake, work, monkeypatch, free, membership, files, jobs
):
    reading = psutil.virtual_memory()._replace(available=free * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: reading)
    monkeypatch.setattr(memory, "_MEMBERSHIP", work / "membership")
    monkeypatch.setattr(memory, "_CGROUPS", work / "cgroup")
    if membership:
        write(work / "membership", f"{membership}\n")
    for name, value in files.items():
        write(work / "cgroup" / name, f"{value}\n")
    executables([PROGRAM], jobs=4)
    assert f"-j{jobs}" in compiles(fake)[0].split()


def test_a_failed_compile_leaves_nothing_and_the_next_call_succeeds(fake, work):
    write(fake / "hook", "echo No space left on device >&2; exit 1")
    with pytest.raises(EngineError, match="No space left on device"):
        executables([PROGRAM])
    assert files_in_cache(work) == []
    write(fake / "hook", "")
    assert is_whole(executables([PROGRAM])[0])


def test_a_failure_leaves_no_other_compiler_running(fake):
    write(fake / "hook", "case $1 in *bad.hpp) exit 1;; esac; sleep 0.3; touch ended")
    with pytest.raises(EngineError):
        executables([PROGRAM, Program("bad", NORMAL % 0)], 2)
    assert (fake / "ended").exists()


def test_a_cache_that_fills_up_keeps_no_part_of_an_executable(fake, work, monkeypatch):
    def copy_half(source, target):
        target.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shutil, "copy", copy_half)
    with pytest.raises(EngineError, match="No space left on device"):
        executables([PROGRAM])
    assert files_in_cache(work) == []


def start_slow_compile(fake):
    """A run whose compiler is waiting for a child, all that it started, and its build folder."""
    write(fake / "hook", "sleep 60 & echo $1 > note; mv note source; wait")
    run = start()
    while not (fake / "source").exists():
        assert run.poll() is None, run.communicate()
        time.sleep(0.01)
    folder = Path((fake / "source").read_text()).parent.parent
    return run, psutil.Process(run.pid).children(recursive=True), folder


def test_an_interrupt_leaves_no_compiler_and_no_file(fake, work):
    run, started, folder = start_slow_compile(fake)
    run.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in run.communicate(timeout=30)[1]
    deadline = time.monotonic() + 10
    for process in started:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"{process} is still running"
                time.sleep(0.01)
    assert files_in_cache(work) == []
    assert not folder.exists()


def test_a_killed_run_does_not_spoil_the_next(fake, work):
    run, started, folder = start_slow_compile(fake)
    for process in run, *started:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    run.communicate()
    write(fake / "hook", "")
    assert executables([PROGRAM]) == files_in_cache(work)
    assert is_whole(*files_in_cache(work))
    shutil.rmtree(folder)
