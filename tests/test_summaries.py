"""How `summarize` reads its input: on threads, and from Dask."""

import threading

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from sklearn_pdfgen import summarize
from sklearn_pdfgen._observations import summaries


@pytest.fixture
def count_readers(monkeypatch):
    """A function that summarizes two blocks, and returns how many threads read them."""
    monkeypatch.setattr(summaries, "BLOCK", 10)
    readers, meeting = set(), threading.Event()

    class Watched(np.ndarray):
        def __getitem__(self, rows):
            readers.add(threading.get_ident())
            if len(readers) > 1:
                meeting.set()
            meeting.wait(0.1)  # Keeps this thread busy, so that a second one is used if there may be one.
            return np.asarray(self)[rows]

    def count():
        assert summarize(np.arange(20.0).view(Watched)).counts.sum() == 20
        return len(readers)

    return count


@pytest.mark.parametrize(("limit", "threads"), [(1, 1), (2, 2), (4, 2)])
def test_threads_obey_threadpoolctl(count_readers, limit, threads):
    with threadpool_limits(limit):
        assert count_readers() == threads


def test_threads_obey_joblibs_nesting(count_readers):
    def in_a_worker(job):
        return lambda: joblib.Parallel(2, prefer="threads")([joblib.delayed(job)()])[0]

    def with_room():
        with threadpool_limits(2):
            return count_readers()

    # joblib allows threads inside a worker, but no more inside those.
    assert in_a_worker(in_a_worker(with_room))() == 1
