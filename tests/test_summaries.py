"""How `summarize` reads its input: on threads, and from Dask."""

import threading

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from pytest import approx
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


@pytest.fixture(params=range(2))
def frame(request):
    """Weights that depend on the values, so that any other pairing gives another mean."""
    r = np.random.default_rng(request.param)
    x = r.normal(size=600)
    return pd.DataFrame({"id": r.permutation(600), "x": x, "w": np.exp(x)})


def mean(summary):
    return np.average(summary.lower, weights=summary.counts)


def test_dask_weights_stay_with_their_rows_after_a_merge(frame):
    left, right = (dd.from_pandas(frame[["id", name]], npartitions=5) for name in ("x", "w"))
    merged = left.merge(right, on="id")
    assert mean(summarize(merged.x, merged.w)) == approx(np.average(frame.x, weights=frame.w))
    with pytest.raises(ValueError, match="shuffled apart"):
        summarize(merged.x.to_dask_array(), merged.w.to_dask_array())


def test_dask_collections_of_unknown_length(frame):
    lazy = dd.from_pandas(frame, npartitions=3)
    lazy, frame = lazy[lazy.x > -1], frame[frame.x > -1]
    column = lazy[["x"]].to_dask_array()
    assert mean(summarize(column)) == approx(frame.x.mean())
    for x, weights in (
        (column, lazy.w.to_dask_array()),
        (column, lazy.w),
        (lazy[["x"]], lazy[["w"]]),
        (lazy.x, list(frame.w)),
        (da.from_array(frame.x.to_numpy(), chunks=200), lazy.w),
    ):
        assert mean(summarize(x, weights)) == approx(np.average(frame.x, weights=frame.w))


def test_bad_dask_collections(frame):
    lazy = dd.from_pandas(frame, npartitions=3)
    with pytest.raises(ValueError, match="single column"):
        summarize(lazy[["x", "w"]])
    with pytest.raises(ValueError, match="Give one per row"):
        summarize(lazy.x.to_dask_array(), lazy.w[lazy.x > 0].to_dask_array())
