import threading
import time

import pytest

from tsuga.engine.pool import Workers


def test_nested_plans_fill_the_cores_and_no_more():
    lock, running, seen = threading.Lock(), [], []
    full = threading.Barrier(3, timeout=20)

    def task(number):
        with lock:
            running.append(number)
            seen.append(len(running))
        if len(seen) <= 3:
            full.wait()
        time.sleep(0.002)
        running.remove(number)
        return number

    with Workers(jobs=3, progress=False).pool() as pool:
        result = pool.each(
            lambda i: pool.each(lambda j: pool.call(task, 10 * i + j), range(10)), range(10)
        )
    assert [number for part in result for number in part] == list(range(100))
    assert max(seen) == 3


def test_a_failure_drops_the_waiting_work():
    started = []

    def task(number):
        started.append(number)
        time.sleep(0.01)
        return 1 / number

    with pytest.raises(ZeroDivisionError), Workers(jobs=1, progress=False).pool() as pool:
        pool.each(lambda number: pool.call(task, number), range(1000))
    assert len(started) < 500
