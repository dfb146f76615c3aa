import math
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from veribayes import InputError
from veribayes.parallel import map_tasks, on_threads


def test_results_keep_their_order_in_other_processes():
    with ProcessPoolExecutor(2) as pool:
        assert map_tasks(math.factorial, range(6), pool, "Counting") == [1, 1, 2, 6, 24, 120]


def test_an_error_cancels_the_waiting_tasks():
    started, release = [], threading.Event()

    def task(number):
        started.append(number)
        if number == 0:
            raise ZeroDivisionError
        release.wait()

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(ZeroDivisionError):
            map_tasks(task, range(9), pool, "Failing")
        release.set()
    assert len(started) <= 2


def test_a_number_of_workers_is_not_an_executor():
    with pytest.raises(InputError, match="ProcessPoolExecutor"):
        map_tasks(abs, [1], 4, "Taking sizes")


def test_blas_has_one_thread_among_ours_and_all_of_its_own_afterwards():
    def blas_threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    list(on_threads(abs, [1, 2]))  # loads every BLAS
    with threadpool_limits(2, user_api="blas"):
        nested = on_threads(lambda _: list(on_threads(blas_threads, [1, 2])), [1, 2])
        assert list(nested) == [[{1}, {1}]] * 2
        assert blas_threads() == {2}
