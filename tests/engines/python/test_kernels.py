"""Compilation happens once, and changes no answer."""

import gc
import json
import os
import subprocess
import sys

import numpy as np
from numba.core import event

from glmnet_bridge.engines.python import kernels

FITS = """
import json, numpy as np, glmnet_bridge as gb
from scipy import sparse
from glmnet_bridge.engines.python import kernels
from tests.datasets import simulate
results = []
for family, n, p in [("gaussian", 60, 4), ("binomial", 30, 70), ("mgaussian", 30, 3), ("cox", 60, 3)]:
    x, y = simulate(family, n, p)
    x.flags.writeable = False
    for matrix in (x, sparse.csr_array(x), np.asfortranarray(x, dtype=np.float32)):
        fit = gb.glmnet(matrix, y, family, 0.5, lambdas=[0.3, 0.2, 0.15, 0.1], thresh=1e-16, engine="python")
        results += fit.beta.ravel().tolist()
compiled = [f for f in (kernels.advance, kernels.sparse_product) if hasattr(f, "stats")]
misses = sum(len(f.stats.cache_misses) for f in compiled)
print(json.dumps([results, [len(f.signatures) for f in compiled], misses]))
"""


def run(**environment):
    done = subprocess.run(
        [sys.executable, "-c", FITS], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return *json.loads(done.stdout), done.stderr


def test_a_second_process_compiles_nothing_and_plain_python_agrees():
    run()
    compiled, signatures, misses, messages = run()
    assert (signatures, misses, messages) == ([1, 1], 0, "")
    np.testing.assert_allclose(run(NUMBA_DISABLE_JIT="1")[0], compiled, atol=1e-7)


def test_only_the_solvers_compilation_is_announced_and_garbage_collection_resumes(capsys):
    with event.trigger_event("numba:compile", data={"dispatcher": print}):
        assert (capsys.readouterr().err, gc.isenabled()) == ("", True)
    with event.trigger_event("numba:compile", data={"dispatcher": kernels.advance}):
        assert "compiling the Python engine. This happens once." in capsys.readouterr().err
    assert gc.isenabled()
