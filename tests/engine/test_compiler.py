import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from cmdstanpy import CmdStanModel

from tsuga.engine import build, compiler
from tsuga.engine.compiler import executables
from tsuga.engine.source import STAN
from tsuga.engine.toolchain import toolchain
from tsuga.errors import EngineError, InputError

NORMAL = "parameters { real y; } model { y ~ normal(%s, 1); }"
CALL = (
    "import signal, sys; from tsuga.engine.compiler import executables; "
    "signal.signal(signal.SIGINT, signal.default_int_handler); "  # a background job ignores it
    "print(executables([sys.argv[1]], 1, progress=False)[0]); "
    "print(sorted({'cmdstanpy', 'numpy', 'rattler'} & set(sys.modules)))"
)

MAKEFILE = """CMDSTAN_VERSION := 2.39.0
COMPILE.cpp = ./cxx -c
LINK.cpp = ./cxx
"""
# It writes half its output, runs the test's hook and then writes the rest.
COMPILER = """#!/bin/sh
for output; do :; done
printf half > "$output"
if [ "$1" = -c ]; then echo >> compiles; . ./hook; fi
printf whole > "$output"
"""


@pytest.fixture(scope="module")
def real():
    return toolchain()


@pytest.fixture
def work(tmp_path, real, monkeypatch):
    """A folder with an awkward name that holds an empty cache."""
    folder = tmp_path / "My Field Data, 'é' 100%"
    folder.mkdir()
    monkeypatch.setenv("TSUGA_CACHE", str(folder / "cache"))
    monkeypatch.setenv("CMDSTAN", str(real.home))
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


@pytest.fixture
def program(work):
    return write(work / "my model.stan", NORMAL % 0)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def compiles(fake):
    return len((fake / "compiles").read_text())


def files_in_cache(work):
    return [p for p in (work / "cache").glob("*/**/*") if p.is_file()]


def start(program):
    command = [sys.executable, "-c", CALL, program]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_programs_of_one_batch_each_run_their_own_model(work, monkeypatch):
    twice = "generated quantities { real twice = 2 * y; }"
    write(work / "b/mean.stan", "real mean_() { return -7; }")
    programs = [
        write(work / "a/my model.stan", NORMAL % 3 + twice),
        write(work / "b/my model.stan", "functions {\n#include mean.stan\n}" + NORMAL % "mean_()"),
    ]
    before = dict(os.environ), Path.cwd()
    built = executables(programs, jobs=1)
    assert (dict(os.environ), Path.cwd()) == before

    monkeypatch.delenv("CMDSTAN")
    monkeypatch.setenv("PATH", "")
    first, second = (CmdStanModel(exe_file=exe) for exe in built)
    for model, mean in (first, 3), (second, -7):
        assert model.optimize(seed=1).stan_variable("y") == pytest.approx(mean, abs=1e-3)
        assert model.log_prob({"y": mean + 2}).iloc[0].tolist() == pytest.approx([-2, -2])
    fit = first.sample(chains=1, seed=1, show_progress=False)
    assert fit.stan_variable("y").mean() == pytest.approx(3, abs=0.2)
    again = first.generate_quantities(previous_fit=fit).stan_variable("twice")
    np.testing.assert_allclose(again, 2 * fit.stan_variable("y"), rtol=1e-6)


def test_the_density_is_compiled_for_one_container(real, program, work):
    source = build.translate(real, program, [work], work / "model")
    assert source.read_text().count("return log_prob_impl<") == 1


def test_a_second_call_compiles_nothing_and_imports_nothing_heavy(fake, program):
    first, twin = executables([program, program], 2)
    assert first == twin
    assert start(program).communicate()[0].splitlines() == [str(first), "[]"]
    assert compiles(fake) == 1


def test_the_key_follows_content_and_settings_but_not_place_or_time(fake, work, monkeypatch):
    program = write(work / "a.stan", '#include "parts/outer.stan"\n')
    write(work / "parts/outer.stan", "#include <parts/inner.stan>\n")
    inner = write(work / "parts/inner.stan", NORMAL % 0)
    seen = executables([program], 1)
    inner.touch()
    assert executables([program], 1) == seen
    for change in (
        lambda: inner.write_text(NORMAL % 1),
        lambda: program.write_text("#include parts/inner.stan\n"),
        lambda: write(fake / "makefile", MAKEFILE.replace("2.39", "2.40")),
        lambda: write(fake / "make/local", "O=1"),
        lambda: monkeypatch.setenv("CXXFLAGS", "-g"),
        lambda: monkeypatch.setattr(compiler, "FLAGS", ()),
    ):
        change()
        seen += executables([program], 1)
    assert len(set(seen)) == compiles(fake) == 7
    moved = write(work / "new/a.stan", program.read_text())
    (work / "parts").rename(work / "new/parts")
    assert executables([moved], 1) == seen[-1:]


def test_a_copy_of_our_program_finds_our_includes(fake, work):
    copy = write(work / "mine.stan", (STAN / "hierarchical.stan").read_text())
    assert executables([copy], 1)[0].read_text() == "whole"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model {\n  y ~ normal(0, 1)\n}", r"(?s)Syntax error in 'bad.stan', line 3"),
        ("model { y ~ normal(0, 1); }", "Semantic error.*line 1"),
        ("#include absent.stan\n", "absent.stan"),
        ("#include bad.stan\n", "recursively"),
        ("#include part.stan\n", "100%/part.stan', line 1"),
    ],
)
def test_a_fault_in_a_program_is_reported_before_any_compile(fake, program, work, text, message):
    write(work / "part.stan", "model { nonsense }")
    with pytest.raises(InputError, match=message):
        executables([program, write(work / "bad.stan", text)], 2)
    assert compiles(fake) == 0


def test_a_missing_program_is_named(fake, work):
    with pytest.raises(InputError, match=r"no Stan program at .*absent\.stan"):
        executables([work / "absent.stan"], 1)


def test_threads_and_processes_on_an_empty_cache_compile_once(fake, program):
    write(fake / "hook", "sleep 0.5")
    others = [start(program) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        texts = list(pool.map(lambda _: executables([program], 1)[0].read_text(), range(3)))
    texts += [Path(other.communicate()[0].splitlines()[0]).read_text() for other in others]
    assert texts == ["whole"] * 5
    assert compiles(fake) == 1


@pytest.mark.parametrize(("memory", "batches"), [(64e9, 3), (7e9, 2), (1e9, 1)])
def test_no_more_compilers_start_than_memory_holds(fake, work, monkeypatch, memory, batches):
    reading = psutil.virtual_memory()._replace(available=int(memory))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: reading)
    built = executables([write(work / f"m{i}.stan", NORMAL % i) for i in range(4)], 3)
    assert [exe.name for exe in built] == ["m0", "m1", "m2", "m3"]
    assert compiles(fake) == batches


def test_a_full_disk_leaves_nothing_and_the_next_call_succeeds(fake, program, work):
    write(fake / "hook", "echo No space left on device >&2; exit 1")
    with pytest.raises(EngineError, match="No space left on device"):
        executables([program], 1)
    assert files_in_cache(work) == []
    write(fake / "hook", "")
    assert executables([program], 1)[0].read_text() == "whole"


def start_slow_compile(fake, program):
    """A run whose compiler is waiting for a child, and that child."""
    write(fake / "hook", "sleep 60 & echo $! > pid; mv pid child; wait")
    run = start(program)
    while not (fake / "child").exists():
        assert run.poll() is None, run.communicate()
        time.sleep(0.01)
    return run, psutil.Process(int((fake / "child").read_text()))


def test_an_interrupt_leaves_no_compiler_and_no_file(fake, program, work):
    run, child = start_slow_compile(fake, program)
    run.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in run.communicate(timeout=30)[1]
    with suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 10
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, "the compiler's child is still running"
            time.sleep(0.01)
    assert files_in_cache(work) == []


def test_a_killed_run_does_not_spoil_the_next(fake, program, work):
    run, child = start_slow_compile(fake, program)
    for process in run, child.parent(), child:
        process.kill()
    run.communicate()
    write(fake / "hook", "")
    assert files_in_cache(work) != []
    assert executables([program], 1) == files_in_cache(work)
