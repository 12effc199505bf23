"""A sweep of Parquet files on a local Dask cluster whose workers can't hold them.

Run from the repository's root: python -m benchmarks.beyond_memory [ROWS]
It writes 50 correlated columns to a temporary folder, and uses two one-thread workers with 1 GB each.
It fails if the answer differs from that in memory, or changes when a worker is killed.
"""

import argparse
import logging
import sys
import tempfile
import threading
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

import glmnet_bridge as gb
from benchmarks.workloads import simulate
from glmnet_bridge.models import dask_sweep

COLUMNS, ROWS_PER_FILE, FOLDS = 50, 100_000, 5


def write_files(folder, rows):
    for index in range(rows // ROWS_PER_FILE):
        x = simulate("gaussian", ROWS_PER_FILE, COLUMNS, seed=index)[0]
        rng, eta = np.random.default_rng([index, 1]), x[:, :10] @ np.linspace(-0.4, 0.5, 10)
        frame = pd.DataFrame(x).add_prefix("x")
        frame = frame.assign(gaussian=eta + rng.normal(size=len(x)), poisson=rng.poisson(np.exp(eta - 2)))
        frame.to_parquet(folder / f"{index:04}.parquet", index=False)


def timed_sweep(frame, family, **options):
    """The sweep, its seconds, and its passes over the rows."""
    passes, total = [], dask_sweep.DaskPartitions.total
    dask_sweep.DaskPartitions.total = lambda *job: passes.append(1) or total(*job)
    start = time.perf_counter()
    sweep = gb.alpha_sweep(frame, family, family=family, nfolds=FOLDS, seed=1, **options)
    dask_sweep.DaskPartitions.total = total
    return sweep, time.perf_counter() - start, 1 + len(passes)


def gap(first, second):
    pairs = [(fit, second.fits[alpha]) for alpha, fit in first.fits.items()]
    curves = max(np.abs(a.cvm / b.cvm - 1).max() for a, b in pairs)
    return max(curves, *(np.abs(a.glmnet_fit.beta - b.glmnet_fit.beta).max() for a, b in pairs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    workers = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "memory_limit": "1GB",
        "silence_logs": logging.CRITICAL,
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(host="127.0.0.1", dashboard_address=None, **workers) as cluster,
        Client(cluster),
    ):
        write_files(Path(folder), rows)
        frame = dd.read_parquet(folder).drop(columns="poisson")
        sweep, seconds, passes = timed_sweep(frame, "gaussian")
        print(f"gaussian, {rows:,} × {COLUMNS}: {seconds:.1f} s, {passes} passes")
        killer = threading.Timer(seconds / 3, psutil.Process(cluster.workers[0].pid).kill)
        killer.start()
        after_kill, seconds, _ = timed_sweep(frame, "gaussian")
        if killer.is_alive():
            sys.exit("The sweep ended before the worker was killed. Use more rows.")
        gaps = [gap(after_kill, sweep)]
        print(f"with a worker killed: {seconds:.1f} s, largest gap {gaps[0]:.1g}")
        tenth = dd.read_parquet(sorted(Path(folder).iterdir())[: max(rows // ROWS_PER_FILE // 10, 1)])
        _, seconds, passes = timed_sweep(tenth.drop(columns="gaussian"), "poisson")
        print(f"poisson, {len(tenth):,} × {COLUMNS}: {seconds:.1f} s, {passes} passes")
        table = pd.read_parquet(folder).drop(columns="poisson")
    y, foldid = table.pop("gaussian"), gb.hashed_folds(np.arange(len(table)), FOLDS, 1)
    gaps.append(gap(sweep, gb.alpha_sweep(table, y, foldid=foldid, engine="python")))
    print(f"largest gap to the gaussian sweep in memory: {gaps[1]:.1g}")
    sys.exit(int(max(gaps) > 1e-6))


if __name__ == "__main__":
    main()
