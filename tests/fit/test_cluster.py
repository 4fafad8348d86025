import threading
import time

import pandas as pd
import psutil
import pytest
from distributed import LocalCluster

import tsuga
from tsuga.cli.main import main


def test_a_cluster_that_loses_a_worker_gives_the_same_results(tmp_path):
    data = tmp_path / "plots.csv"
    tsuga.simulate(seed=3, rows=160, groups=5).to_csv(data, index=False)
    command = ["run", str(data), "--models", "unpooled,hierarchical_bb", "--no-report", "--out"]
    assert main([*command, str(tmp_path / "local")]) == 0

    killed = []

    def kill_a_busy_worker():
        deadline = time.monotonic() + 120
        while not killed and time.monotonic() < deadline:
            for worker in (psutil.Process(nanny.pid) for nanny in cluster.workers.values()):
                if not killed and worker.children():
                    worker.kill()
                    killed.append(worker.pid)
            time.sleep(0.01)

    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        remote = [str(tmp_path / "remote"), "--scheduler", cluster.scheduler_address]
        assert main([*command, *remote]) == 0
        killer.join()
    assert killed
    local, remote = (tsuga.load(tmp_path / name).tables for name in ("local", "remote"))
    for name, table in local.items():
        pd.testing.assert_frame_equal(table, remote[name], check_exact=True)


def test_a_bad_address_is_named():
    from tsuga.fit.jobs import cluster

    with pytest.raises(tsuga.InputError, match="No Dask scheduler"), cluster("nonsense://"):
        pass
