"""Workers under threads, forks, signals and sudden death."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal

import glmnet_bridge as gb
from glmnet_bridge.engines.r import pool
from glmnet_bridge.engines.r.engine import REngine
from glmnet_bridge.engines.r.process import Worker
from glmnet_bridge.engines.r.runtime import chosen_runtime
from glmnet_bridge.models.specification import specify
from tests.datasets import simulate

pytestmark = pytest.mark.usefixtures("needs_r")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
X, Y = simulate()
# Minutes of work for R, so a test that ends has stopped it.
ENDLESS = {"lambdas": [1e-9], "thresh": 1e-30, "maxit": 2**31 - 1}
COLLINEAR = simulate(n=300, p=200, rho=1 - 1e-9)


def fit(alpha=1.0):
    return gb.glmnet(X, Y, alpha=alpha, nlambda=5, engine="r").beta


def once_busy(monkeypatch, action):
    """Call `action(worker)` when a worker has been sent a fit. Returns the workers that were."""
    receive, busy = Worker._receive, []

    def receive_after_action(worker):
        if worker._versions:
            busy.append(worker)
            if len(busy) == 1:
                threading.Timer(0.1, action, [worker]).start()
        return receive(worker)

    monkeypatch.setattr(Worker, "_receive", receive_after_action)
    return busy


def test_threads_and_n_jobs_change_no_result():
    alphas, problem = [0.2, 0.5, 0.8, 1.0], specify(X, Y, "gaussian", {"nlambda": 5}).problem
    serial = [fit(alpha) for alpha in alphas]
    with ThreadPoolExecutor(2) as threads:
        threaded = list(threads.map(fit, alphas))
    shared = [path.coefs[0, 1:] for path in REngine(n_jobs=2).fit_paths(problem, alphas)]
    for expected, *results in zip(serial, threaded, shared, strict=True):
        assert_array_equal(results, [expected, expected])


def test_a_worker_that_dies_gives_an_error_and_the_next_call_works(monkeypatch):
    expected = fit()
    with monkeypatch.context() as patch:
        once_busy(patch, lambda worker: worker.process.kill())
        with pytest.raises(gb.EngineError, match="R stopped"):
            gb.glmnet(*COLLINEAR, engine="r", **ENDLESS)
    assert_array_equal(fit(), expected)


def test_a_worker_that_died_while_idle_is_replaced_unseen():
    expected = fit()
    with pool.borrow(chosen_runtime()) as worker:
        worker.process.kill()
        worker.process.wait()
    assert_array_equal(fit(), expected)


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_fit(monkeypatch, n_jobs):
    # As after `import polars`, a wait that a signal interrupts starts again.
    signal.siginterrupt(signal.SIGINT, False)
    problem = specify(*COLLINEAR, "gaussian", ENDLESS).problem
    busy = once_busy(monkeypatch, lambda _: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        REngine(n_jobs).fit_paths(problem, [0.9, 1.0])
    assert not any(worker.is_alive() for worker in busy)


ORPHAN = """
import os, sys, threading, numpy as np, glmnet_bridge as gb
from glmnet_bridge.engines.r import pool, process
from tests.engines.r.test_pool import COLLINEAR, ENDLESS, fit

# The worker holds the test's pipe open for as long as it lives.
process.tempfile.TemporaryFile = lambda: os.fdopen(os.dup(1), "wb")
expected = fit()
if (child := os.fork()) == 0:
    sys.exit(0 if (fit() == expected).all() else 1)
assert os.waitpid(child, 0)[1] == 0 and (fit() == expected).all()
if os.fork() == 0:
    # This child outlives its parent, and must not keep the parent's worker alive.
    os.close(1), pool._inherited[0]._log.close(), sys.stdin.read(), os._exit(0)
print("ready", flush=True)
threading.Timer(0.3, os.kill, [os.getpid(), 9]).start()
gb.glmnet(*COLLINEAR, engine="r", **ENDLESS)
"""


@posix_only
def test_forks_get_their_own_r_and_none_outlives_a_killed_parent(tmp_path, request):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", ORPHAN]
    with subprocess.Popen(command, cwd=request.config.rootpath, env=environment, **pipes) as parent:
        assert b"ready" in parent.stdout.read()
        assert parent.wait() == -signal.SIGKILL
    assert list(tmp_path.glob("Rtmp*")) == []
