import io
import os
import time

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info

import glmnet_bridge as gb
from glmnet_bridge.core.errors import warn
from glmnet_bridge.tuning.parallel import spread
from tests.datasets import simulate

OPTIONS = {"alphas": (0.5, 1), "nfolds": 4, "nlambda": 10, "seed": 1}

pytestmark = pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")


def tables(**options):
    x, y = simulate()
    # The Python engine takes up to 20 repeats in one call, and only further ones reach a second worker.
    repeats = 25 if options["engine"] == "python" else 4
    search = gb.repeated_sweep(x, y, repeats=repeats, **OPTIONS, **options)
    nested = gb.nested_cv(x, y, exclude=lambda x, y, weights: [np.abs(y @ x).argmin()], **OPTIONS, **options)
    stability = gb.selection_stability(x, y, repeats=2, **OPTIONS, **options)
    return [table.to_dict() for table in (search.votes, search.table, nested.table, stability.table)]


def test_two_workers_give_identical_results(engine):
    assert tables(engine=engine, n_jobs=2) == tables(engine=engine, n_jobs=1)


def test_a_dask_cluster_gives_identical_results():
    distributed = pytest.importorskip("distributed")
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    expected = tables(engine="python")
    with distributed.Client(**cluster), joblib.parallel_config(backend="dask"):
        assert tables(engine="python") == expected
        assert os.getpid() not in spread("", lambda item, engine: os.getpid(), range(2), "python", None)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_each_task_has_one_thread(n_jobs):
    def threads(item, engine):
        return os.getpid(), {library["num_threads"] for library in threadpool_info()}

    for pid, counts in spread("", threads, range(2), "python", n_jobs):
        assert counts == {1}
        assert (pid == os.getpid()) == (n_jobs == 1)


def test_a_workers_warning_reaches_the_user():
    with pytest.warns(gb.ConvergenceWarning, match="slow"):
        spread("", lambda item, engine: warn("slow", gb.ConvergenceWarning), range(2), "python", 2)


def test_long_work_shows_a_bar_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    spread("Repeats", lambda item, engine: time.sleep(item), [1.1, 0], "python", 1)
    assert "Repeats:  50%" in terminal.getvalue()
