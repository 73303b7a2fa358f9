import multiprocessing
import sys
import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from mdlbench import AutoN, ClusterN, SoftN
from mdlbench.arrays import blas
from mdlbench.arrays.workers import each, stop_if_called_off, taking_threads_from_blas


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2):
        yield


def doubled(numbers):
    return list(each(lambda number: 2 * number, numbers))


def threads_of_a_call():
    both = threading.Barrier(2, timeout=30)
    return set(each(lambda _: (both.wait(), threading.current_thread())[1], [0, 1]))


def test_a_later_call_gets_the_same_threads():
    assert threads_of_a_call() == threads_of_a_call()


def test_work_may_share_out_work_of_its_own():
    assert list(each(doubled, [[1, 2], [3], [4]])) == [[2, 4], [6], [8]]


def test_threads_that_blas_gives_up_still_share_the_work():
    with taking_threads_from_blas():
        assert blas.threads() == 1 and len(threads_of_a_call()) == 2
    assert blas.threads() == 2


def test_blas_gets_its_threads_back_when_the_last_caller_leaves():
    first, second = blas.one_thread(), blas.one_thread()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert blas.threads() == 1
    second.__exit__(None, None, None)
    assert blas.threads() == 2


def test_work_that_has_begun_stops_after_an_interruption():
    begun, finished = threading.Event(), []

    def work(item):
        if item == 0:
            begun.wait(30)
            raise KeyboardInterrupt
        begun.set()
        for _ in range(3000):
            stop_if_called_off()
            time.sleep(0.01)
        finished.append(item)

    with pytest.raises(KeyboardInterrupt):
        list(each(work, range(5)))
    assert not finished and doubled([1, 2, 3]) == [2, 4, 6]


@pytest.mark.parametrize(
    "model", [SoftN(4), AutoN(max_cells=4, effort=0.01), ClusterN()], ids=lambda each: type(each).__name__
)
def test_a_seed_gives_the_same_model_on_any_number_of_threads(model, monkeypatch):
    monkeypatch.setattr("mdlbench.search.search._LEAST_WORK_FOR_THREADS", 0)  # so that a small search uses its threads
    rows = np.random.default_rng(0).normal(size=(20_000 if isinstance(model, SoftN) else 300, 3))
    rows[::3] += 5
    scores = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            scores.append(model.set_params(random_state=0).fit(rows).score_samples(rows))
    np.testing.assert_array_equal(*scores)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_starts_threads_of_its_own():
    assert doubled([1, 2, 3]) == [2, 4, 6]
    child = multiprocessing.get_context("fork").Process(target=doubled, args=([1, 2, 3],))
    child.start()
    child.join()
    assert child.exitcode == 0
