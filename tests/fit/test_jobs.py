import gc
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import tsuga
from tsuga.fit import sampling
from tsuga.fit.jobs import running


def test_jobs_fill_the_cores_and_no_more():
    lock, busy, seen = threading.Lock(), [], []
    full = threading.Barrier(3, timeout=20)

    def job(number):
        with lock:
            busy.append(number)
            seen.append(len(busy))
        if number < 3:
            full.wait()
        time.sleep(0.002)
        busy.remove(number)
        return number

    with running(jobs=3, progress=False) as runner:
        assert runner.run("", [partial(job, number) for number in range(50)]) == list(range(50))
    assert max(seen) == 3


def test_a_failure_drops_the_waiting_work(monkeypatch):
    """The one job that follows the failure is held until the rest have been cancelled."""
    started, stopping = [], threading.Event()
    monkeypatch.setattr("tsuga.fit.jobs.kill_samplers", lambda owner: stopping.set())

    def job(number):
        started.append(number)
        return 1 / number and stopping.wait(20)

    with pytest.raises(ZeroDivisionError), running(jobs=1, progress=False) as runner:
        runner.run("", [partial(job, number) for number in range(1000)])
    assert started in ([0], [0, 1])


@pytest.mark.parametrize("fault", [ValueError, KeyboardInterrupt])
def test_a_failed_run_stops_its_own_samplers_and_no_others(survey, samplers, monkeypatch, fault):
    run_chain, under_way = sampling.run_chain, []

    def failing(chain, owner):
        if chain.draws == 40_000 and chain.number == 1:
            while len(under_way) < 2:
                under_way[:] = samplers()
            raise fault
        return run_chain(chain, owner)

    monkeypatch.setattr(sampling, "run_chain", failing)
    options = {"repair": False, "exact": True, "progress": False}
    with ThreadPoolExecutor(1) as other:
        sound = other.submit(tsuga.run, survey, models="pooled_bb", draws=3000, jobs=1, **options)
        with pytest.raises(fault):
            tsuga.run(survey, models="hierarchical_bb", draws=40_000, jobs=2, **options)
        assert len(set(under_way) & set(samplers())) <= 1
        assert sound.result().fits["pooled_bb"].n_draws == 12_000
    assert samplers() == []


@threadpool_limits.wrap(2)
def test_a_run_changes_no_setting_of_the_process(survey, monkeypatch, tmp_path):
    def settings():
        threads = [pool["num_threads"] for pool in threadpool_info()]
        return sys.getswitchinterval(), gc.isenabled(), gc.get_threshold(), threads[:1]

    before, during, run_chain = settings(), [], sampling.run_chain
    monkeypatch.setattr(
        sampling, "run_chain", lambda *a: during.append(settings()) or run_chain(*a)
    )
    tsuga.run(survey, models="pooled", draws=200, progress=False).save(tmp_path, report=False)
    assert during
    assert all(seen == before for seen in [*during, settings()])


def test_the_display_names_each_stage_with_retries_and_refits(first_attempts_diverge, capsys):
    table = tsuga.simulate(rows=30, groups=1, rho=0)
    table.loc[0, ["n", "died"]] = 40, 38  # an outlier that needs a refit
    tsuga.run(tsuga.read_survey(table), models="pooled", draws=300)
    shown = capsys.readouterr()
    stages = [
        "Fitting: sampling",
        "Fitting: retrying pooled",
        "Refitting",
        "Checking calibration",
    ]
    assert [stage for stage in stages if stage not in shown.err] == []
    assert shown.out == ""


def test_a_full_temporary_folder_is_named(survey, monkeypatch):
    """CmdStan ignores a full disk and leaves a short file, as it is made to do here."""

    def short_file(*arguments, **keywords):
        raise ValueError("Bad Stan CSV file")

    monkeypatch.setattr("cmdstanpy.CmdStanMCMC.from_files", short_file)
    monkeypatch.setattr("shutil.disk_usage", lambda path: psutil.disk_usage("/")._replace(free=0))
    with pytest.raises(tsuga.EngineError, match=r"temporary folder \(it is full\).*TMPDIR"):
        tsuga.run(survey, models="pooled", draws=100, progress=False)
