import multiprocessing
import sys
import threading

import pytest

from mdlbench.arrays.workers import borrowed_pool


def doubled(numbers):
    with borrowed_pool(2) as pool:
        return list(pool.map(lambda number: 2 * number, numbers, timeout=30))


def test_a_later_call_gets_the_same_thread():
    def thread_of_a_call():
        with borrowed_pool(1) as pool:
            return pool.submit(threading.current_thread).result()

    assert thread_of_a_call() is thread_of_a_call()


def test_work_may_borrow_a_pool_of_its_own():
    with borrowed_pool(2) as pool:
        assert list(pool.map(doubled, [[1, 2], [3], [4]], timeout=30)) == [[2, 4], [6], [8]]


def test_no_work_goes_on_after_an_interruption():
    with pytest.raises(KeyboardInterrupt), borrowed_pool(2) as pool:
        futures = [pool.submit(threading.Event().wait, 0.02) for _ in range(50)]
        raise KeyboardInterrupt
    assert all(future.done() for future in futures)
    assert doubled([1, 2, 3]) == [2, 4, 6]


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_starts_threads_of_its_own():
    assert doubled([1, 2, 3]) == [2, 4, 6]
    child = multiprocessing.get_context("fork").Process(target=doubled, args=([1, 2, 3],))
    child.start()
    child.join()
    assert child.exitcode == 0
